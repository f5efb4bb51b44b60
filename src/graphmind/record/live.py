"""The one place where a live call is paused, and a person's decision is applied to it.

A call reaches up to three points: `before` it runs, and `after` or `error` when it has. At each, a `LiveCall` looks for
a breakpoint, waits if there is one, records the decision, and tells its caller the next `Step`. The caller, be it a
decorated function or a proxy, only carries that out. A replayed call comes through here like any other: running it
means asking the recording instead of the model.
"""

import time
from typing import Generic, Literal, TypeVar, cast

from graphmind.debugger.model import CONTINUE, Breakpoint, Decision, Point
from graphmind.debugger.watcher import PausedCall
from graphmind.record.call import Call
from graphmind.record.recorder import Recorder

C = TypeVar("C", bound=Call)

# Run the call, perhaps again; pass on its own result or error; give the decision's output instead; or abort it.
Step = Literal["run", "pass", "answer", "abort"]


class LiveCall(Generic[C]):
    """A started call, through all of its attempts. The caller finishes `call`, which is the latest attempt."""

    decision = CONTINUE
    _paused: PausedCall | None = None

    def __init__(self, recorder: Recorder, call: C) -> None:
        self.call = call
        self._recorder = recorder
        call.pausable = True

    @property
    def is_paused(self) -> bool:
        return self._paused is not None

    def is_watched(self, point: Point) -> bool:
        """Whether the call may be paused at this point. If not, its result can be passed on as it comes."""
        return self._breakpoint_at(point) is not None

    def reach(self, point: Point) -> Step | None:
        """Returns the next step, or None if the call is paused: `wait` or `wait_async` then gives the step."""
        call = self.call
        if (found := self._breakpoint_at(point)) is None:
            self.decision = CONTINUE
            return "run" if point == "before" else "pass"
        # The person must see the call as it is now, however large it is.
        call.due = min(call.due, time.monotonic())
        self._paused = self._recorder.watcher.pause(call.execution, point, found.server, appends=call.has_streamed)
        self._recorder.wake()
        call.count_pause(+1)
        return None

    def wait(self) -> Step:
        paused = cast(PausedCall, self._paused)
        try:
            decision = paused.wait()
        finally:
            self.cancel()
        return self._obey(decision, paused.point)

    async def wait_async(self) -> Step:
        paused = cast(PausedCall, self._paused)
        try:
            decision = await paused.wait_async()
        finally:
            self.cancel()
        return self._obey(decision, paused.point)

    def release(self) -> None:
        """Lets a paused call go on without a decision. Any thread may do this."""
        if paused := self._paused:
            paused.release()

    def cancel(self) -> None:
        """Ends a pause that nothing waits for any longer."""
        if self._paused:
            self.release()
            self._paused = None
            self.call.count_pause(-1)

    def _breakpoint_at(self, point: Point) -> Breakpoint | None:
        return self._recorder.watcher.matching(self.call.app, self.call.kind, self.call.name, point)

    def _obey(self, decision: Decision, point: Point) -> Step:
        call, self.decision = self.call, decision
        if call.status != "running":
            return "abort"  # It was cancelled while it waited.
        call.released_undecided |= decision.by == "nobody"
        if decision.action == "abort":
            call.aborted_by_user = True
            return "abort"
        if decision.action == "inject":
            call.injected = True
            return "answer"
        if point == "before":
            return "run"
        if decision.action == "continue":
            return "pass"
        self.call = call.next_attempt(self._recorder.new_id())
        self._recorder.finish(call, "error" if point == "error" else "ok")
        self.call.started = time.time_ns()
        self._recorder.queue.start(self.call)
        return "run"
