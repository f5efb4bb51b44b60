"""A request and its reply, as they pass through the proxy."""

import select
import socket
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from email.message import Message

from msgspec import Struct

from graphmind.proxy.model.apis import Api
from graphmind.proxy.model.environment import Route
from graphmind.runs.payloads import jsontext

# The most of one body that is kept in memory. A longer one passes through all the same.
MAX_BODY_BYTES = 64 * 1024 * 1024
CHUNK_BYTES = 65536
READABLE_ENCODINGS = ("gzip", "x-gzip", "deflate", "identity")
# These describe one connection, and not the message.
HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-authorization proxy-connection te trailer transfer-encoding".split()
)

Headers = list[tuple[str, str]]


class CutOffError(Exception):
    """A reply ended before it was whole. The message says how."""


class Request(Struct, kw_only=True):
    route: Route
    method: str
    # The upstream's own, without the proxy's prefix.
    path: str
    query: str
    headers: Message
    body: bytes
    # What follows `body`, if that is over the limit.
    rest: Iterator[bytes] | None = None


class Reply(Struct, kw_only=True):
    status: int
    reason: str | None = None
    headers: Headers
    # Reading them may raise CutOffError.
    chunks: Iterable[bytes]
    # After a change of protocol: takes the bytes that the client sends.
    send: Callable[[bytes], None] | None = None

    def header(self, name: str) -> str:
        return next((value for key, value in self.headers if key.lower() == name), "")


def whole_reply(status: int, body: bytes, headers: Headers) -> Reply:
    return Reply(status=status, headers=[*headers, ("content-length", str(len(body)))], chunks=[body])


def json_reply(status: int, value: object, headers: Iterable[tuple[str, str]] = ()) -> Reply:
    return whole_reply(status, jsontext.encode(value), [("content-type", "application/json"), *headers])


def refusal(api: Api, message: str, status: int = 400) -> Reply:
    """Returns an error that the providers' clients do not retry."""
    return json_reply(status, api.error(status, message), [("x-should-retry", "false")])


def cut_off(chunks: Iterable[bytes], how: str) -> Iterator[bytes]:
    yield from chunks
    raise CutOffError(how)


def decompressed(chunks: Iterable[tuple[int, bytes]], encoding: str) -> Iterator[tuple[int, bytes]]:
    """Yields the chunks of a body, each with its time, without their compression. Raises ValueError if it cannot."""
    encoding = encoding.strip().lower() or "identity"
    if encoding not in READABLE_ENCODINGS:
        raise ValueError(f"it is compressed with {encoding}")
    if encoding == "identity":
        yield from chunks
        return
    inflater, room = None, MAX_BODY_BYTES
    for time, chunk in chunks:
        while chunk:
            if inflater is None or inflater.eof:
                inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
            try:
                data = inflater.decompress(chunk, room + 1)
            except zlib.error:
                raise ValueError(f"it is not valid {encoding}") from None
            if (room := room - len(data)) < 0:
                raise ValueError("it is over the limit of 64 MB")
            yield time, data
            chunk = inflater.unused_data


def has_input(connection: socket.socket) -> bool:
    """Whether reading would not block, as it would not once the other side has closed."""
    if sys.platform == "win32":
        return bool(select.select([connection], [], [], 0)[0])
    # `select` fails in a process with many open files.
    poll = select.poll()
    poll.register(connection, select.POLLIN)
    return bool(poll.poll(0))
