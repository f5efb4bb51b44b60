"""Serving one client over standard input and output."""

import json
import logging
import sys
from collections.abc import AsyncIterator, Iterator
from typing import Any, cast

import anyio
import mcp_types as types
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from graphmind.mcp.declarations import REPEATED_ID
from graphmind.text import unicode

logger = logging.getLogger(__name__)

_LAST_ANSWERS_SECONDS = 30


def serve_stdio(server: Server[Any], lines: Iterator[bytes] | None = None) -> None:
    """Answers `lines`, by default those of standard input, on standard output."""
    anyio.run(_serve, server, lines or sys.stdin.buffer)


async def _serve(server: Server[Any], lines: Iterator[bytes]) -> None:
    async def well_formed_lines() -> AsyncIterator[str]:
        while line := await anyio.to_thread.run_sync(next, lines, b""):
            if not (text := unicode.decode(line).strip()):
                continue
            if error := _malformed(text):
                await outgoing.send(SessionMessage(error))
            else:
                yield text

    unanswered: set[types.RequestId] = set()
    async with stdio_server(stdin=cast("anyio.AsyncFile[str]", well_formed_lines())) as (incoming, outgoing):
        streams = _Requests(incoming, unanswered), _Answers(outgoing, unanswered)
        await server.run(*streams, server.create_initialization_options())


def _malformed(line: str) -> types.JSONRPCError | None:
    """Returns the error for a line that is no JSON-RPC message, which the SDK would drop while the client waits."""
    try:
        message = json.loads(line)
    except (ValueError, RecursionError) as error:
        return _error(types.PARSE_ERROR, f"Parse error: {error}. Each line must be one JSON-RPC message.")
    match message:
        case {"method": str()} | {"result": _} | {"error": _}:
            return None
        case {"id": int() | str() as request} if not isinstance(request, bool) and str(request).isprintable():
            return _error(types.INVALID_REQUEST, "Invalid request: it has no method.", request)
        case list():
            return _error(types.INVALID_REQUEST, "Invalid request: batches are not taken. Send one message a line.")
        case _:
            return _error(types.INVALID_REQUEST, "Invalid request: a message is an object with a method.")


def _error(code: int, message: str, request: types.RequestId | None = None) -> types.JSONRPCError:
    return types.JSONRPCError(jsonrpc="2.0", id=request, error=types.ErrorData(code=code, message=message))


class _Requests(ObjectReceiveStream[SessionMessage | Exception]):
    """Delays the end of input, at which the SDK drops the calls in flight, so that a pipe gets all its answers."""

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
    """Notes which requests have been answered, and drops the answer that the opening has already given."""

    def __init__(self, stream: Any, unanswered: set[types.RequestId]) -> None:
        self._stream = stream
        self._unanswered = unanswered

    async def send(self, item: SessionMessage) -> None:
        match item.message:
            case types.JSONRPCError(id=request, error=error) if request == REPEATED_ID:
                logger.error("The client's first request was answered, but is not valid: %s", error.message)
            case types.JSONRPCResponse(id=request) if request == REPEATED_ID:
                pass
            case _:
                await self._stream.send(item)
        if isinstance(item.message, types.JSONRPCResponse | types.JSONRPCError):
            self._unanswered.discard(item.message.id)

    async def aclose(self) -> None:
        await self._stream.aclose()
