"""Calls on their way to the database. Callers take no lock here: a signal or a finalizer may interrupt them."""

import time
from collections import deque
from itertools import islice

from msgspec import Struct

from graphmind.record.call import Call
from graphmind.runs.model import LEASE, Batch, RunUpdate, Score, Source

MAX_WAITING_BYTES = 64 * 1024 * 1024
_MOST_RUNNING = 100_000
_MOST_SCORES = 100_000
_BATCH_BYTES = 4 * 1024 * 1024
_HEARTBEAT = 1
# A stream is written whole each time, so a long one is written less often.
_STREAM_BYTES_A_SECOND = 500_000


class QueuedWrite(Struct, kw_only=True):
    """What one transaction takes out of the queue."""

    changed: list[Call]
    finished: list[Call]
    updates: list[RunUpdate]
    scores: list[Score]
    source: Source

    @property
    def size(self) -> int:
        return sum(call.size for call in self.changed + self.finished)

    def batch(self) -> Batch:
        batch = Batch(runs=self.updates.copy(), source=self.source, scores=self.scores.copy())
        for call in self.changed + self.finished:
            for report in call.reports():
                batch.add(report)
        return batch


class WriteQueue:
    def __init__(self, source: Source, project: str) -> None:
        self.source = source
        self._project = project
        self.running: dict[Call, None] = {}
        self.finished: deque[Call] = deque()
        self.scores: deque[Score] = deque()
        self.dropped = 0
        # The sizes of all calls ever queued, and of those that have left the queue.
        self.queued = 0
        self.cleared = 0
        self._incomplete: dict[str, None] = {}
        self._beaten = 0.0

    def start(self, call: Call) -> None:
        if len(self.running) < _MOST_RUNNING:
            self.running[call] = None

    def finish(self, call: Call) -> int:
        """Returns how many bytes were already waiting."""
        waiting = self.queued - self.cleared
        # Parents and calls already stored as running get extra room. Without their end, a run would seem to have died.
        if waiting < MAX_WAITING_BYTES * (1.5 if call.has_children or call.due else 1):
            call.offset = self.queued = self.queued + call.size
            self.finished.append(call)
        else:
            self._drop(call)
        self.running.pop(call, None)
        return waiting

    def add_score(self, score: Score) -> None:
        if len(self.scores) < _MOST_SCORES:
            self.scores.append(score)
        else:
            self.dropped += 1

    def next_write(self, most: int, closing: bool) -> QueuedWrite | None:
        """Returns the changes of up to `most` running and `most` finished calls. They stay here until `written`."""
        now = time.monotonic()
        running = list(self.running)
        changed = list(islice((call for call in running if call.changed and (closing or call.due <= now)), most))
        finished = self._next_finished(most)
        scores = [self.scores[index] for index in range(min(most, len(self.scores)))]
        incomplete = list(self._incomplete)
        beating = closing or now > self._beaten + _HEARTBEAT
        if not (changed or finished or scores or incomplete or (beating and running)):
            return None
        for call in changed:
            call.changed = False
        alive = running + finished if beating else changed + finished
        is_last = closing and len(finished) == len(self.finished)
        updates = _heartbeats(alive, 0 if is_last else LEASE, self._project)
        updates += [RunUpdate(id=run_id, incomplete=True) for run_id in incomplete]
        if beating:
            self._beaten = now
        return QueuedWrite(changed=changed, finished=finished, updates=updates, scores=scores, source=self.source)

    def written(self, write: QueuedWrite) -> None:
        for call in write.changed:
            call.due = time.monotonic() + call.size / _STREAM_BYTES_A_SECOND
        for _ in write.finished:
            self.cleared = self.finished.popleft().offset
        for _ in write.scores:
            self.scores.popleft()
        for update in write.updates:
            if update.incomplete:
                del self._incomplete[update.id]

    def not_written(self, write: QueuedWrite) -> None:
        for call in write.changed:
            call.changed = True

    def mark_incomplete(self, call: Call) -> None:
        if len(self._incomplete) < _MOST_RUNNING:
            self._incomplete[call.run_id] = None

    def drop_next(self) -> None:
        """Drops a call that cannot be written, and would keep the others waiting for ever."""
        for call in list(self.running):
            call.changed = False
        if self.finished:
            call = self.finished.popleft()
            self.cleared = call.offset
            self._drop(call)
        elif self.scores:
            self.scores.popleft()

    def _next_finished(self, most: int) -> list[Call]:
        # By index, since a deque cannot be iterated while it grows.
        calls: list[Call] = []
        for index in range(min(most, len(self.finished))):
            calls.append(call := self.finished[index])
            if call.offset - self.cleared > _BATCH_BYTES:
                break
        return calls

    def _drop(self, call: Call) -> None:
        self.dropped += 1
        if call.parent or call.has_children or call.due:
            self.mark_incomplete(call)


def _heartbeats(calls: list[Call], lease: int, project: str) -> list[RunUpdate]:
    """Returns updates that mark these calls' runs as alive. Time in a pause is no part of how long a run has lasted."""
    now = time.time_ns()
    last_seen = {call.run_id: now for call in calls}
    last_seen |= {call.run_id: since for call in calls if (since := call.paused_since)}
    return [
        RunUpdate(id=id, project=project, alive_until=now + lease, last_seen=seen) for id, seen in last_seen.items()
    ]
