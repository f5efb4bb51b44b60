"""Running the agent's command so that its terminal, signals and exit code are as they would be without us."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from queue import SimpleQueue

from graphmind.proxy import programs
from graphmind.proxy.model.output import Output

_STDOUT, _STDERR = 1, 2


class Child:
    """`wanted` is a text to look out for in what the command prints."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], wanted: str = "") -> None:
        self.signals: set[int] = set()
        self._command, self._environment = command, environment
        # One pipe for both keeps their lines in order.
        self._is_merged = not os.isatty(_STDERR) and os.path.sameopenfile(_STDOUT, _STDERR)
        # Windows has no terminal to give the command in place of its own.
        reads_errors = wanted or os.name != "nt" or not os.isatty(_STDERR)
        self._stderr = Output(_STDERR, wanted) if reads_errors else None
        self._stdout = Output(_STDOUT, wanted) if wanted and not (self._is_merged or os.isatty(_STDOUT)) else None
        self._outputs = [output for output in (self._stdout, self._stderr) if output]
        if self._outputs and sys.platform == "win32":
            # Python would write to our pipes in a legacy code page, and we read UTF-8.
            self._environment = {"PYTHONIOENCODING": "utf-8", **environment}

    @property
    def printed_wanted(self) -> bool:
        return any(output.has_wanted for output in self._outputs)

    @property
    def last_errors(self) -> str:
        """The end of what it wrote to standard error."""
        return self._stderr.end if self._stderr else ""

    def run(self, on_signal: Callable[[], None]) -> int:
        """Returns the exit code, which is negative if a signal ended it. Raises OSError if it cannot be started."""
        received: SimpleQueue[int] = SimpleQueue()

        def note(number: int, _frame: object) -> None:
            self.signals.add(number)
            on_signal()
            received.put(number)

        witness = _Witness() if os.name == "posix" else None
        for number in programs.SIGNALS:
            # One that is ignored, as under `nohup`, stays so for the command.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, note)
        if sys.platform != "win32" and (stderr := self._stderr):
            signal.signal(signal.SIGWINCH, lambda *_: stderr.follow_size())
        child = self._start()
        # On Windows the console tells every process.
        if witness:
            threading.Thread(target=witness.pass_on, args=(received, child), daemon=True).start()
        code = child.wait()
        for output in self._outputs:
            output.pump.drain(hurried=lambda: self.signals)
        return code

    def _start(self) -> "subprocess.Popen[bytes]":
        stdout = self._stderr if self._is_merged else self._stdout
        try:
            return subprocess.Popen(
                programs.runnable(self._command),
                env=self._environment,
                close_fds=False,
                stdout=stdout.inlet if stdout else None,
                stderr=self._stderr.inlet if self._stderr else None,
            )
        finally:
            for output in self._outputs:
                os.close(output.inlet)


class _Witness:
    """An idle process in our group, which dies of a signal that is sent to all of the group, as Ctrl-C is.

    The command has then had the signal too, and to many programs a second one means to skip their cleaning up.
    """

    def __init__(self) -> None:
        self._process = self._spawn()

    def pass_on(self, received: SimpleQueue[int], child: "subprocess.Popen[bytes]") -> None:
        while True:
            number = received.get()
            if self._is_alive():
                child.send_signal(number)
            else:
                self._process.communicate()
                self._process = self._spawn()

    def _is_alive(self) -> bool:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(b"\n")
            return bool(self._process.stdout.read(1))
        except OSError:
            return False

    def _spawn(self) -> "subprocess.Popen[bytes]":
        pipe, script = subprocess.PIPE, "ulimit -c 0; trap exit INT QUIT; while read line; do echo; done"
        return subprocess.Popen(
            ["/bin/sh", "-c", script], bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
