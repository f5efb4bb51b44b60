"""The exceptions of a recorded program that its conversation does not show: those that it prints, or tells us of."""

import json
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from weakref import WeakSet

from graphmind.failures import tracebacks
from graphmind.failures.identity import is_same, tells_of
from graphmind.failures.tracebacks import Cause
from graphmind.record.call import Call
from graphmind.text import unicode

# The name of the node that has the logged exceptions which came from no known call.
LOGGED = "logged exception"
# In seconds. A program that is still running so long after a stack trace has only logged it.
_LIVES_ON, _POLL = 2, 0.25
_MOST_UNREAD, _LONGEST_TRACE = 1_000_000, 32_000
_MOST_KEPT = 256
_SIGNS = (b"Traceback (", b"    at ")


class ProgramExceptions:
    """`on_logged` gets those that were only logged, each after the time at which it was printed."""

    # The file to which the preloads add a line for each exception that they see.
    told_in: Path | None = None

    def __init__(self, on_logged: Callable[[list[tuple[int, Cause]]], None]) -> None:
        self._on_logged = on_logged
        # The tool calls that wait for a result, in any run of the program.
        self._waiting: defaultdict[str, WeakSet[Call]] = defaultdict(WeakSet)
        # Those that ran beside another call of their tool, so that a stack trace may be either's.
        self._crowded: WeakSet[Call] = WeakSet()
        self._position = 0
        # Each after the name of the tool that raised it, or "" if it ended a process.
        self._told: deque[tuple[str, Cause]] = deque(maxlen=_MOST_KEPT)
        self._unread = b""
        # When the first stack trace in what is unread came, or 0 if there is none.
        self._news_at = 0
        self._printed: list[tuple[int, Cause]] = []
        self._lock, self._is_over = threading.Lock(), threading.Event()
        self._watcher: threading.Thread | None = None

    def add_output(self, data: bytes) -> None:
        """Takes more of standard error. It only looks for a sign, since the program waits meanwhile."""
        with self._lock:
            recent = self._unread[-20:] + data
            if not self._news_at and any(sign in recent for sign in _SIGNS):
                self._news_at = time.time_ns()
            self._unread = (self._unread + data)[-(_MOST_UNREAD if self._news_at else _LONGEST_TRACE) :]
            if self._news_at and not self._watcher:
                self._watcher = threading.Thread(target=self._watch, name="graphmind-proxy", daemon=True)
                self._watcher.start()

    def add_call(self, call: Call) -> None:
        with self._lock:
            # Where several wait, they are marked already.
            if other := next(iter(self._waiting[call.name]), None):
                self._crowded.update((call, other))
            self._waiting[call.name].add(call)

    def remove_call(self, call: Call) -> None:
        with self._lock:
            self._waiting[call.name].discard(call)
            self._crowded.discard(call)

    def take_for(self, call: Call, result: str) -> Cause | None:
        """Returns the exception of a tool's call that was caught, and of which the agent made this result."""
        with self._lock:
            self._read_told()
            self._read_printed()
            for told in self._told:
                if told[0] == call.name and (told[1].message in result or tells_of(result, told[1])):
                    self._told.remove(told)
                    return told[1]
            for printed in [each for each in self._printed if each[0] >= call.started]:
                cause = tracebacks.raised_in(printed[1], call.name)
                # A trace that begins in the tool was caught there, and the tool went on.
                escaped = cause and call not in self._crowded and not tracebacks.begins_in(cause, call.name)
                if cause and (escaped or tells_of(result, cause)):
                    self._printed.remove(printed)
                    return cause
            return None

    def crash_in(self, output: str) -> Cause | None:
        """Returns the exception that the program's output ends with, and which then does not count as logged."""
        with self._lock:
            self._read_told()
            self._read_printed()
            crash = tracebacks.exception_in(output, known=[cause.message for name, cause in self._told if not name])
            if crash and self._printed and is_same(crash, self._printed[-1][1]):
                self._printed.pop()
            return crash

    def stop(self) -> None:
        self._is_over.set()
        if self._watcher:
            self._watcher.join()

    def report(self, until: int | None = None) -> None:
        """Passes on the exceptions that were printed before this time, or else all."""
        with self._lock:
            self._read_printed()
            due = [each for each in self._printed if until is None or each[0] < until]
            del self._printed[: len(due)]
        if due:
            self._on_logged(due)

    def _watch(self) -> None:
        while not self._is_over.wait(_POLL):
            self.report(time.time_ns() - _LIVES_ON * 10**9)

    def _read_printed(self) -> None:
        if not self._news_at:
            return
        text = tracebacks.without_margins(tracebacks.without_colors(self._unread.decode(errors="replace")))
        found = list(tracebacks.logged_in(text[: text.rfind("\n") + 1]))
        self._printed += [(self._news_at, each.cause) for each in found]
        rest = text[found[-1].end if found else 0 :][-_LONGEST_TRACE:]
        # A trace may be only half written.
        self._unread, self._news_at = rest.encode(), time.time_ns() if "Traceback (" in rest else 0

    def _read_told(self) -> None:
        if not self.told_in:
            return
        with suppress(OSError), self.told_in.open("rb") as file:
            file.seek(self._position)
            for line in filter(lambda line: line.endswith(b"\n"), file):
                self._position += len(line)
                with suppress(ValueError, TypeError):
                    tool, name, message, stack = (unicode.repair(str(part)) for part in json.loads(line))
                    self._told.append((tool, Cause(name, message, stack)))
