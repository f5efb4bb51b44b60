"""Reading request bodies, within a size limit, the request's deadline and memory that all requests share."""

import zlib
from collections.abc import Iterator
from typing import TypeVar

import anyio
import anyio.lowlevel
import msgspec
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import MAX_BODY_SIZE_SCOPE_KEY, RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind import deadline
from graphmind.errors import InputError
from graphmind.web import replies

T = TypeVar("T")

MEGABYTE = 1024 * 1024
MAX_BODY_BYTES = 64 * MEGABYTE
BUDGET_BYTES = 160 * MEGABYTE
# Only bodies of up to a megabyte may use this part of the budget, so that large uploads cannot shut them out.
_RESERVED_BYTES = 32 * MEGABYTE
_GZIP_OR_ZLIB = zlib.MAX_WBITS | 32
_PIECE = 8 * 1024


class BodyLimits:
    """Middleware that gives each request its deadline, and counts its body's memory until it is answered."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = RequestBodyLimitMiddleware(app, MAX_BODY_BYTES)
        self._held_bytes = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        connection = HTTPConnection(scope)
        size = 0
        arrived = too_large = False

        def reserve(count: int) -> None:
            nonlocal size
            if count and self._held_bytes + count > BUDGET_BYTES - _RESERVED_BYTES * (size + count > MEGABYTE):
                raise replies.busy("The server holds as many request bodies as it has memory for. Try again.")
            size += count
            self._held_bytes += count

        async def receive_in_time() -> Message:
            nonlocal arrived
            # After the body, a handler may wait as long as it likes for the client to leave.
            with anyio.move_on_after(None if arrived else deadline.seconds_left()):
                message = await receive()
                arrived = not message.get("more_body")
                reserve(len(message.get("body", b"")))
                return message
            raise HTTPException(408, f"The body did not arrive within {deadline.SECONDS:g} s.", {"connection": "close"})

        async def send_explained(message: Message) -> None:
            """Replaces Starlette's 413 for a declared length, which is plain text and names no limit."""
            nonlocal too_large
            if message.get("status") == 413 and Headers(scope=message)["content-type"].startswith("text/plain"):
                too_large = True
                await replies.failure(connection, 413, over_the_limit(scope))(scope, receive, send)
            elif not too_large:
                await send(message)

        connection.state.reserve_memory = reserve
        try:
            with deadline.limited():
                await self._app(scope, receive_in_time, send_explained)
        finally:
            self._held_bytes -= size


async def json_body(request: Request, shape: type[T]) -> T:
    if replies.media_type(request) != replies.JSON:
        raise HTTPException(415, f"The Content-Type must be {replies.JSON}.")
    try:
        return msgspec.json.decode(await read(request) or b"{}", type=shape)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise InputError(f"The body is not the JSON that this route takes: {error}.") from None


async def read(request: Request) -> bytes:
    """Returns the body, decompressed."""
    encoding = encoding_of(request, header="Content-Encoding")
    return await decompressed(request, await received(request), encoding)


async def received(request: Request) -> bytes:
    """Returns the body as it was sent. Nothing is decompressed before all has come, so a stalled one stays small."""
    return b"".join([chunk async for chunk in request.stream()])


def encoding_of(request: Request, *, header: str) -> str:
    """Returns the compression that a header names, and refuses one that cannot be undone here."""
    encoding = request.headers.get(header, "").strip().lower() or "identity"
    if encoding not in ("identity", "gzip", "deflate"):
        raise HTTPException(415, f"The {header} must be gzip, deflate or none, and not {encoding!r:.30}.")
    return encoding


async def decompressed(request: Request, data: bytes, encoding: str) -> bytes:
    if encoding == "identity" or not data:
        return data
    pieces, size = [], 0
    for piece in _inflated(data, encoding):
        if (size := size + len(piece)) > request.scope.get(MAX_BODY_SIZE_SCOPE_KEY, MAX_BODY_BYTES):
            raise HTTPException(413)
        request.state.reserve_memory(len(piece))
        pieces.append(piece)
        await anyio.lowlevel.checkpoint()  # A large body must not hold up other requests.
    return b"".join(pieces)


def _inflated(data: bytes, encoding: str) -> Iterator[bytes]:
    """Yields what each piece of the data inflates to, which is at most about a thousand times its size."""
    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)
    try:
        for start in range(0, len(data), _PIECE):
            rest, inflated = data[start : start + _PIECE], bytearray()
            while rest:
                if inflater.eof:
                    inflater = zlib.decompressobj(_GZIP_OR_ZLIB)  # A gzip stream may have several members.
                inflated += inflater.decompress(rest)
                rest = inflater.unused_data
            yield bytes(inflated)
        yield inflater.flush()
    except zlib.error:
        raise InputError(f"The body is not valid {encoding}.") from None
    if not inflater.eof:
        raise InputError(f"The {encoding} body is cut short.")


def over_the_limit(scope: Scope) -> str:
    """Returns the message of a 413."""
    limit = scope.get(MAX_BODY_SIZE_SCOPE_KEY, MAX_BODY_BYTES)
    if limit < MAX_BODY_BYTES:
        return f"The body is over this route's limit of {limit:,} bytes."
    return f"The body is over the limit of {limit // MEGABYTE} MB. Send smaller batches."
