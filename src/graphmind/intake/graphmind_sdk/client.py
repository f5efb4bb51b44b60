"""One connection of an agent that speaks the WebSocket protocol: its runs, and its paused calls."""

import hashlib
import logging
import secrets
import time
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from graphmind import __version__
from graphmind.debugger.model import CONTINUE, POINTS, Breakpoint, Decision, Point
from graphmind.debugger.watcher import PausedCall, Watcher
from graphmind.intake.graphmind_sdk.framed_run import FramedRun, kind_and_name
from graphmind.intake.graphmind_sdk.frames import ANY_RUN, PROTOCOL, Frame
from graphmind.runs.model import LEASE, Batch, Execution, RunUpdate
from graphmind.runs.payloads.privacy import label
from graphmind.runs.store import Store
from graphmind.runs.store.claims import Claims
from graphmind.text import unicode

logger = logging.getLogger(__name__)

# A frame for the client: its type, run and payload.
Order = tuple[str, str, dict[str, Any]]

_CAPABILITIES = ["pause", "step", "inject", "retry", "abort", "run-claim"]
_HEARTBEAT = 1
# How many frames are remembered singly, for a client that repeats one or sends one late.
_REMEMBERED = 20_000
_MOST_PAUSES = 10_000


class _LiveRun:
    def __init__(self, framed: FramedRun, stored_seq: int) -> None:
        self.framed = framed
        # Up to the first, frames are old; the second is the highest that was taken.
        self.old_seq = self.seq = stored_seq
        self.seen: dict[int, None] = {}

    def is_new(self, seq: int) -> bool:
        if seq <= self.old_seq or seq in self.seen:
            return False
        if len(self.seen) == 2 * _REMEMBERED:
            kept = sorted(self.seen)[_REMEMBERED:]
            self.old_seq, self.seen = kept[0] - 1, dict.fromkeys(kept)
        self.seen[seq], self.seq = None, max(seq, self.seq)
        return True


class SdkClient:
    """Its methods use the database, and must be called one at a time. After a StoreError, call the same again."""

    def __init__(self, store: Store, server: str, hello: Frame) -> None:
        self._app = hello.text("app")
        # The client's token only proves that it owns the runs that were first written with that token.
        self._token = hello.text("resumeToken")[:200] or secrets.token_urlsafe(24)
        self._claims = Claims(store, hashlib.sha256(unicode.repair(self._token).encode()).hexdigest())
        self._watcher = Watcher(store, server)
        # None for a run that is someone else's.
        self._runs: dict[str, _LiveRun | None] = {}
        self._unwritten = Batch()
        self._seqs: dict[str, int] = {}
        self._paused: dict[tuple[str, str], PausedCall] = {}
        self._undecided: set[tuple[str, str]] = set()
        self._orders: list[Order] = []
        self._armed: list[dict[str, str]] = []
        self._mode = "run"
        self._beaten = 0.0

    def acknowledgement(self) -> Order:
        self._watcher.poll()
        self._armed, self._mode = self._wanted()
        payload = {
            "versions": {"protocol": PROTOCOL, "viewer": __version__},
            "capabilities": _CAPABILITIES,
            "breakpoints": self._armed,
            "mode": self._mode,
            "sessionToken": self._token,
        }
        return "hello.ack", ANY_RUN, payload

    def take(self, frames: list[Frame], leaving: bool = False) -> None:
        for frame in frames:
            if (run := self._run(frame.run_id)) and run.is_new(frame.seq):
                self._seqs[run.framed.id] = run.seq
                if frame.type == "exec.resumed":
                    self._end_pause(run.framed, frame)
                run.framed.take(frame)
                if frame.type == "exec.paused":
                    self._pause(run.framed, frame)
            elif run and frame.type == "exec.paused":
                self._pause_repeated(run.framed, frame)
        if leaving:
            # A client that loses its connection releases its calls.
            for run_id, pause_id in self._paused:
                if run := self._runs.get(label(run_id)):
                    run.framed.mark_undecided(pause_id)
        self._write(leaving)
        # A finished run is read back from the store if more should come.
        for run_id in {label(frame.run_id) for frame in frames}:
            if (run := self._runs.get(run_id)) and run.framed.finished:
                del self._runs[run_id]

    def steer(self, leaving: bool = False) -> None:
        """Stores the client's pauses, and reads the user's decisions and breakpoints."""
        if leaving:
            self._watcher.release_all()
        self._watcher.poll(self._watcher.paused())

    def orders(self) -> Iterator[Order]:
        """Yields the frames to send. It does not use the database, so paused calls can go on while that is down."""
        # Read decisions before breakpoints, so that a released call meets the breakpoints set during its pause.
        decided = [(key, decision) for key, paused in list(self._paused.items()) if (decision := paused.decision())]
        armed, mode = self._wanted()
        yield from (("breakpoint.clear", ANY_RUN, {"matcher": each}) for each in self._armed if each not in armed)
        yield from (("breakpoint.set", ANY_RUN, {"matcher": each}) for each in armed if each not in self._armed)
        if mode != self._mode:
            yield "mode.set", ANY_RUN, {"mode": mode}
        self._armed, self._mode = armed, mode
        while self._orders:
            yield self._orders.pop(0)
        for key, decision in decided:
            self._paused.pop(key, None)
            if decision.by == "nobody":
                self._undecided.add(key)
            yield _resume(key, decision)

    def _run(self, run_id: str) -> _LiveRun | None:
        if run_id == ANY_RUN:
            return None
        if (run_id := label(run_id)) not in self._runs:
            run = None
            if progress := self._claims.progress(run_id):
                run = _LiveRun(FramedRun(run_id, self._app), progress.seq)
                run.framed.resume(progress.ids, progress.running, progress.has_error)
                run.framed.finished = progress.finished
            else:
                logger.warning("A client may not write to the run %r, which it did not start.", run_id)
            self._runs[run_id] = run
        return self._runs[run_id]

    def _write(self, leaving: bool) -> None:
        batch, now = self._unwritten, time.monotonic()
        beating = leaving or now > self._beaten + _HEARTBEAT
        updates = []
        for run_id in self._runs if beating else self._seqs:
            if run := self._runs[run_id]:
                executions, declared = run.framed.news()
                batch.executions += executions
                batch.runs += declared
                # A client that disconnects may reconnect, so its runs are not ended now. Their lease runs out.
                alive_until = time.time_ns() + (0 if run.framed.finished else LEASE)
                updates.append(RunUpdate(id=run_id, alive_until=alive_until, last_seen=time.time_ns()))
        if updates:
            self._claims.write(Batch(batch.executions, batch.runs + updates), self._seqs)
        self._unwritten, self._seqs = Batch(), {}
        if beating:
            self._beaten = now

    def _pause(self, run: FramedRun, frame: Frame) -> None:
        """Lists the pause if a breakpoint asked for it. Any other is continued, since nobody is waiting to decide."""
        key = _pause_key(frame)
        point: Point = frame.choice("point", POINTS, "before")
        kind, name = kind_and_name(frame)
        known = run.open_execution(frame)
        guessed = Execution(run_id=run.id, id="", kind=kind, name=name, node_id=frame.text("nodeId"), started=0)
        execution = structs.replace(run.as_of_now(known or guessed), app=run.app)
        found = self._watcher.matching(self._app, execution.kind, execution.name, point)
        if not (found or known or _is_sdks_own(frame)):
            # The call's start was lost, so only the SDK knows its name, and it has matched one of the breakpoints.
            found = next((each for each in self._breakpoints() if each.matcher.point == point), None)
        if not found or len(self._paused) >= _MOST_PAUSES:
            self._orders.append(_resume(key, CONTINUE))
            return
        if earlier := self._paused.get(key):
            earlier.release()
        self._paused[key] = self._watcher.pause(lambda: execution, point, found.server)

    def _pause_repeated(self, run: FramedRun, frame: Frame) -> None:
        """Notes a pause that a client sends again after a reconnect. If its end is still to come, nobody decided it."""
        if len(self._undecided) < _MOST_PAUSES and run.recall_pause(frame):
            self._undecided.add(_pause_key(frame))

    def _end_pause(self, run: FramedRun, frame: Frame) -> None:
        key = _pause_key(frame)
        # If it is still paused here, the client went on by itself.
        if paused := self._paused.pop(key, None):
            paused.release()
        if paused or (key in self._undecided and frame.text("action") in ("continue", "")):
            run.mark_undecided(frame.text("pauseId"))
        self._undecided.discard(key)

    def _breakpoints(self) -> list[Breakpoint]:
        return [
            each
            for each in self._watcher.breakpoints
            if each.matcher.covers(self._app) and self._watcher.is_alive(each.server)
        ]

    def _wanted(self) -> tuple[list[dict[str, str]], str]:
        mine = self._breakpoints()
        matchers = dict.fromkeys(structs.replace(each.matcher, app=None) for each in mine if not each.step)
        armed = [{field: value for field, value in structs.asdict(each).items() if value} for each in matchers]
        return armed, "step" if any(each.step for each in mine) else "run"


def _is_sdks_own(pause: Frame) -> bool:
    """The SDKs pause by themselves at a call that repeats, and from 0.6 on at a result that looks like a failure."""
    return pause.text("reason") == "loop" or "smart" in pause.payload


def _pause_key(frame: Frame) -> tuple[str, str]:
    return frame.run_id, frame.text("pauseId")


def _resume(key: tuple[str, str], decision: Decision) -> Order:
    output = {"output": decision.output} if decision.action == "inject" else {}
    return "exec.resume", key[0], {"pauseId": key[1], "action": decision.action, **output}
