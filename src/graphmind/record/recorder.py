"""The thread that writes a process's calls to the database and watches for breakpoints.

It must import nothing. Imports run `eval`, after which CPython forgets an unhandled Ctrl-C and exits with 1.
"""

import logging
import random
import threading
import time
from contextlib import suppress
from itertools import count
from math import inf
from pathlib import Path
from typing import TypeVar

from graphmind.debugger.watcher import Watcher
from graphmind.errors import StoreError
from graphmind.project import current_project
from graphmind.record.call import Call
from graphmind.record.write_queue import MAX_WAITING_BYTES, QueuedWrite, WriteQueue
from graphmind.runs.model import Kind, Source, Status
from graphmind.runs.store import Store, counts
from graphmind.runs.store.database import LockedError
from graphmind.runs.store.writing.prepared import PreparedBatch

logger = logging.getLogger("graphmind")

C = TypeVar("C", bound=Call)

# In seconds. The proxies give this to `sys.setswitchinterval`. A user's process keeps its own interval.
SHORT_SWITCH_INTERVAL = 0.0001
_TICK = 0.1
_UNWATCHED_POLL = 0.5
_FIRST_POLL = 2
# Short, so that a fork or an exit never waits long for this thread.
_LOCK_WAIT = 0.4
_TURN = 0.25
_BURST_GAP, _LONGEST_BURST = 0.02, 0.5
_QUIET_FAILURE = 3
_PATIENCE = 5
_LONGEST_BEHIND_OTHERS = 55
# Even a busy machine writes faster than this, so a slower write means that the database does not answer.
_SLOWEST_BYTES_A_SECOND = 50_000
_SMALLEST_BATCH, _LARGEST_BATCH = 100, 2000


class Recorder:
    def __init__(self, location: Path | str, source: Source = "live") -> None:
        project = current_project() if source == "live" else None
        self.queue = WriteQueue(source, project.folder if project else "")
        self._store = Store(location, _LOCK_WAIT)
        self.location, self.privacy = location, self._store.privacy
        self._wake = threading.Event()
        self.watcher = Watcher(self._store)
        # A generator of our own leaves the host's seeded random sequence alone.
        self._random = random.Random().getrandbits
        # Rising ids keep calls in order where the clock is coarse, as on Windows.
        self.new_id = map("{:016x}".format, count(self._random(63) + 1)).__next__
        self._turned = threading.Condition()
        self._turns = self._last_good_turn = 0
        # When this process last wrote, when another did, and when this one last failed to.
        self._wrote = self._others_wrote = self._failed = 0.0
        # When the database should have answered what the thread is asking it.
        self._answer_due = inf
        self._revision: int | None = None
        self._database_in_use = threading.Lock()
        self._suspended = self._closing = False
        self._batch = 200
        self._unwritten: tuple[QueuedWrite, PreparedBatch] | None = None
        self._polled = self._burst_until = 0.0
        self._failing_since: float | None = None
        self._failure: StoreError | None = None
        self._warned: set[str] = set()
        self.thread = threading.Thread(target=self._work, name="graphmind", daemon=True)
        self.thread.start()
        # The very first call may have a breakpoint.
        with self._turned:
            self._turned.wait_for(lambda: self._turns, _FIRST_POLL)

    def new_call(self, sort: type[C], parent: Call | None, app: str, kind: Kind, name: str) -> C:
        trace = parent.trace if parent else f"{self._random(128):032x}"
        return sort(trace, self.new_id(), parent, app, kind, name)

    def finish(self, call: Call, status: Status, at: int | None = None) -> None:
        call.finished = at or time.time_ns()
        call.status = status
        if self.queue.finish(call) > MAX_WAITING_BYTES // 4 and not (self.failing or self._closing):
            # Python runs one thread at a time: a loop of nothing but calls has to let the writer have its turn.
            time.sleep(0.001)

    def wake(self) -> None:
        """Starts the next write now, and not at the next tick."""
        self._wake.set()

    def give_way(self) -> None:
        """Puts off the next write for a moment, since a proxy is passing bytes on and needs the interpreter."""
        self._burst_until = time.monotonic() + _BURST_GAP

    @property
    def failing(self) -> bool:
        return self._failing_since is not None

    @property
    def has_stored_all(self) -> bool:
        return not (self.failing or self.queue.finished or self.queue.dropped)

    @property
    def trouble(self) -> str:
        return str(self._failure or f"The runs database {self._store.database.name} does not answer.")

    def flush(self, patience: float = _PATIENCE, longest: float = inf) -> bool:
        """Waits for all that has been recorded so far, while writes succeed. Returns False if they stop."""
        queue, began = self.queue, time.monotonic()
        # The turn that is under way may have missed the latest calls.
        wanted, turn = queue.queued, self._turns + 2
        with self._turned:
            while self._last_good_turn < turn or (queue.finished and queue.cleared < wanted) or queue.scores:
                now = time.monotonic()
                progress = max(began, self._wrote, min(self._others_wrote, began + _LONGEST_BEHIND_OTHERS))
                broken = self._turns >= turn and self.failing and not isinstance(self._failure, LockedError)
                locked_out = self._failed > progress + patience
                unanswered = now > max(began, self._answer_due) + patience
                if broken or locked_out or unanswered or now > began + longest or not self.thread.is_alive():
                    return False
                self._wake.set()
                self._turned.wait(_TICK)
        return True

    def close(self, release: bool = True) -> None:
        """Writes what is left. Without `release`, paused calls stay as they are, since the process is ending."""
        if release:
            self.watcher.release_all()
        self._closing = True
        if not self.flush():
            lost = len(self.queue.finished) or "some"
            self.warn("lost", f"Graphmind could not record {lost} of this process's calls. {self.trouble}")
        self.suspend(_LOCK_WAIT)

    def suspend(self, seconds: float = _PATIENCE) -> bool:
        """Leaves the database closed until `resume`, as a fork needs it. False if the thread is stuck in it."""
        self._suspended = True
        if not self._database_in_use.acquire(timeout=seconds):
            return False
        try:
            self.watcher.close()
            self._store.close()
        finally:
            self._database_in_use.release()
        return True

    def resume(self) -> None:
        self._suspended = False

    def warn(self, topic: str, message: str) -> None:
        """Logs the message, unless one on this topic has been logged."""
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("%s", message)

    def _work(self) -> None:
        while not (self._closing and self._suspended):
            self._wait_out_burst()
            self._wake.clear()
            turned = self._turn()
            with self._turned:
                self._turns += turned
                self._turned.notify_all()
            if not turned or self.failing or max(len(self.queue.finished), len(self.queue.scores)) < self._batch:
                self._wake.wait(_TICK)

    def _wait_out_burst(self) -> None:
        latest, queue = time.monotonic() + _LONGEST_BURST, self.queue
        while (
            time.monotonic() < min(self._burst_until, latest) and queue.queued - queue.cleared < MAX_WAITING_BYTES // 4
        ):
            if self._wake.wait(_BURST_GAP):
                return

    def _turn(self) -> bool:
        """Writes one batch and polls the breakpoints. False if the recorder is suspended."""
        began, paused = time.monotonic(), self.watcher.paused()
        # The slow part comes first, so that neither other writers nor a fork wait for it.
        is_fresh = self._unwritten is None and not self._suspended and self._prepare()
        with self._database_in_use:
            if self._suspended:
                return False
            if self._write(began) and is_fresh:
                self._last_good_turn = self._turns + 1
            now = self._answer_due = time.monotonic()
            if paused or now > self._polled + (_TICK / 2 if self.watcher.watched else _UNWATCHED_POLL):
                self._polled = now
                with suppress(Exception):  # The watcher lets its pauses end if this goes on.
                    self.watcher.poll(paused if is_fresh else [])
            self._answer_due = inf
        if self.queue.dropped:
            self.warn("dropped", "Graphmind had to drop calls, so some runs are marked as incomplete.")
        return True

    def _prepare(self) -> bool:
        """Makes the queue's next batch ready to store. False if it cannot."""
        if write := self.queue.next_write(self._batch, self._closing):
            try:
                self._unwritten = write, self._store.prepare(write.batch())
            except Exception as error:
                self._isolate(write, error)
                return False
        return True

    def _write(self, began: float) -> bool:
        """Returns whether the prepared batch, if there is one, is now in the database."""
        if not self._unwritten:
            return True
        write, prepared = self._unwritten
        self._answer_due = time.monotonic() + write.size / _SLOWEST_BYTES_A_SECOND
        try:
            self._store.write_prepared(prepared)
        except StoreError as error:
            self._note_failure(error, began)
            return False
        except Exception as error:
            self._isolate(write, error)
            return False
        self.queue.written(write)
        self._unwritten = self._failure = self._failing_since = None
        self._wrote = time.monotonic()
        # Turns stay short even when the host leaves this thread little time, since others wait for the lock.
        if self._wrote - began > _TURN:
            self._batch = max(_SMALLEST_BATCH, self._batch // 2)
        elif len(write.finished) >= self._batch:
            self._batch = min(_LARGEST_BATCH, self._batch * 2)
        return True

    def _note_failure(self, error: StoreError, began: float) -> None:
        self._failure, self._failing_since, self._failed = error, self._failing_since or began, time.monotonic()
        if isinstance(error, LockedError) and (self._store.database.has_scraps or self._has_another_written()):
            self._failing_since, self._others_wrote = None, self._failed
        elif began > self._failing_since + _QUIET_FAILURE and not self._closing:
            self.warn("store", f"Graphmind is not recording, and keeps trying. {error}")

    def _isolate(self, write: QueuedWrite, error: Exception) -> None:
        """Halves the batches until the call that cannot be written is alone, and then drops it."""
        self._unwritten = None
        self.queue.not_written(write)
        if self._batch == 1:
            self.queue.drop_next()
            self.warn("fault", f"Graphmind could not record a call: {error!r}")
        self._batch = max(1, self._batch // 2)

    def _has_another_written(self) -> bool:
        with suppress(StoreError), self._store.reading() as reader:
            seen, self._revision = self._revision, counts.changes(reader.session)
            return seen not in (None, self._revision)
        return False
