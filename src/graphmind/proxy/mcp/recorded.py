"""The calls of an MCP server's tools that a replay answers from its recording, so that they never reach the server."""

from collections.abc import Callable

from graphmind.proxy.mcp import messages
from graphmind.proxy.mcp.messages import Id, RpcMessage
from graphmind.record.recorded_tools import ToolLink, ToolMessage
from graphmind.text import jsontext


class RecordedCalls:
    """`answer` is given a request, and the line to send the client in reply."""

    def __init__(self, link: ToolLink, answer: Callable[[RpcMessage, bytes], None]) -> None:
        self._link, self._answer = link, answer
        # The calls that the server runs after all, since they are being recorded.
        self._running: dict[Id, ToolMessage] = {}

    def passes(self, line: bytes, from_client: bool) -> bool:
        found = messages.parse(line)
        if not from_client:
            for reply in found:
                self._tell(reply)
            return True
        asked = [
            each for each in found if each.method == "tools/call" and messages.node_of(each)[1] in self._link.tools
        ]
        for request in asked:
            question = ToolMessage(messages.node_of(request)[1], messages.input_of(request))
            answer = self._link.ask(question)
            if answer.must_run and isinstance(request.id, Id):
                self._running[request.id] = question
                continue
            # A batch cannot be taken apart, so none of it may run.
            answer = answer if len(found) == 1 else ToolMessage(refusal="It is in a batch.")
            for each in found:
                if isinstance(each.id, Id):
                    self._answer(each, _reply(each, answer))
            return False
        return True

    def _tell(self, reply: RpcMessage) -> None:
        if reply.method is None and isinstance(reply.id, Id) and (question := self._running.pop(reply.id, None)):
            question.output, question.error = messages.payload(reply.result), messages.failure_of(reply)
            question.has_run = True
            self._link.ask(question)


def _reply(request: RpcMessage, answer: ToolMessage) -> bytes:
    if answer.output is not None:
        return messages.result_line(request, messages.result_for(request, answer.output))
    # The stack of a protocol's error is that error's JSON.
    recorded = answer.error and jsontext.parsed(answer.error.stack)
    message = answer.refusal or (answer.error.message if answer.error else "")
    return messages.error_line(request, recorded if isinstance(recorded, dict) else message)
