"""Answers that a model makes in the background. Their call ends with the poll that brings the whole answer."""

from collections.abc import Callable

from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.outside import OutsideCall
from graphmind.proxy.model.tool_calls import ToolCalls
from graphmind.runs.model import Status


class BackgroundAnswers:
    def __init__(self, finish: Callable[[ModelCall, Status], None]) -> None:
        self._finish = finish
        # By the answer's id.
        self._pending: dict[str, tuple[ModelCall, ToolCalls]] = {}

    def wait_for(self, id: str, call: ModelCall, tools: ToolCalls) -> None:
        self._pending[id] = call, tools

    def note_poll(self, id: str, poll: OutsideCall) -> None:
        if (pending := self._pending.get(id)) and pending[0].take_answer_from(poll):
            pending[1].asked_for_in(pending[0])
            self._end(id)

    def end_all(self) -> None:
        for id in list(self._pending):
            self._end(id)

    def _end(self, id: str) -> None:
        if pending := self._pending.pop(id, None):
            self._finish(pending[0], "error" if pending[0].error else "ok")
