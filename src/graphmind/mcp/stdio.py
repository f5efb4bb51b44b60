"""Serving one client over standard input and output."""

from typing import Any

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

_LAST_ANSWERS_SECONDS = 30


def serve_stdio(server: Server[Any]) -> None:
    async def serve() -> None:
        unanswered: set[types.RequestId] = set()
        async with stdio_server() as (incoming, outgoing):
            streams = _Requests(incoming, unanswered), _Answers(outgoing, unanswered)
            await server.run(*streams, server.create_initialization_options())

    anyio.run(serve)


class _Requests(ObjectReceiveStream[SessionMessage | Exception]):
    """Holds back the end of input, at which the SDK drops the calls in flight, so that a pipe gets all its answers."""

    def __init__(self, stream: Any, unanswered: set[types.RequestId]) -> None:
        self._stream = stream
        self._unanswered = unanswered

    async def receive(self) -> SessionMessage | Exception:
        try:
            item: SessionMessage | Exception = await self._stream.receive()
        except anyio.EndOfStream:
            with anyio.move_on_after(_LAST_ANSWERS_SECONDS):
                while self._unanswered:
                    await anyio.sleep(0.01)
            raise
        match item.message if isinstance(item, SessionMessage) else None:
            case types.JSONRPCRequest(id=request, method=method) if method != "subscriptions/listen":
                self._unanswered.add(request)
            case types.JSONRPCNotification(method="notifications/cancelled", params={"requestId": int() | str() as id}):
                self._unanswered.discard(id)
        return item

    async def aclose(self) -> None:
        await self._stream.aclose()


class _Answers(ObjectSendStream[SessionMessage]):
    def __init__(self, stream: Any, unanswered: set[types.RequestId]) -> None:
        self._stream = stream
        self._unanswered = unanswered

    async def send(self, item: SessionMessage) -> None:
        await self._stream.send(item)
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            self._unanswered.discard(item.message.id)

    async def aclose(self) -> None:
        await self._stream.aclose()
