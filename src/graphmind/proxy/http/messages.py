"""A request and its reply, as they pass through the proxy."""

import hashlib
import re
import socket
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from msgspec import Struct

from graphmind.proxy.http.destinations import Destination
from graphmind.text import jsontext

# The most of one body that is kept in memory. A longer one passes through all the same.
MAX_BODY_BYTES = 64 * 1024 * 1024
OVER_THE_LIMIT = "it is over the limit of 64 MB"
CHUNK_BYTES = 262_144
# What a server may compress a reply with, if the reply is to be recorded.
READABLE_ENCODINGS = ("gzip", "x-gzip", "deflate", "identity")

Headers = list[tuple[str, str]]


class CutOffError(Exception):
    """A reply ended before it was whole. The message says how."""


class _HttpMessage(Struct, kw_only=True):
    headers: Headers

    def header(self, name: str) -> str:
        """Returns the first header of this name, which is given in lower case."""
        return next((value for key, value in self.headers if key.lower() == name), "")


class Request(_HttpMessage, kw_only=True):
    destination: Destination
    method: str
    # The path and the query.
    target: str
    # The body, as the client is still sending it.
    incoming: Iterator[bytes]
    # What `read` took from it: all of the body, or the first part of one that is over the limit.
    body: bytes = b""
    # Of a body that is over the limit: all of it in a file, and its digest.
    overflow: IO[bytes] | None = None
    digest: str = ""
    # It was sent to a variable's address that was pointed at us, so it is meant for a model's server.
    by_base_url: bool = False
    # Which of the program's calls made it, if the program says: see `callers.py` in the preload.
    caller: str = ""

    @property
    def path(self) -> str:
        return self.target.partition("?")[0]

    @property
    def query(self) -> str:
        return self.target.partition("?")[2]

    @property
    def host(self) -> str:
        """The host that the client means, with its port if that is not the usual one."""
        usual = ":443" if self.destination.scheme == "https" else ":80"
        return self.header("host").lower().removesuffix(usual) or self.destination.authority

    def read(self) -> None:
        """Takes the rest of the body from the client."""
        kept = bytearray(self.body)
        for chunk in self.incoming:
            if self.overflow:
                self.overflow.write(chunk)
                continue
            kept += chunk
            if len(kept) > MAX_BODY_BYTES:
                self.overflow = tempfile.TemporaryFile()  # noqa: SIM115 - the server closes it
                self.overflow.write(kept)
        self.body = bytes(kept)
        if self.overflow and not self.digest:
            digest = hashlib.sha256()
            for chunk in self.chunks():
                digest.update(chunk)
            self.digest = digest.hexdigest()
        elif not self.overflow and self.header("transfer-encoding"):
            # Not every server takes chunks, and the length is now known.
            self.headers = [header for header in self.headers if header[0].lower() != "transfer-encoding"]
            self.headers.append(("Content-Length", str(len(kept))))

    def chunks(self) -> Iterator[bytes]:
        """Yields the whole body, read or not."""
        if overflow := self.overflow:
            overflow.seek(0)
            yield from iter(lambda: overflow.read(CHUNK_BYTES), b"")
        else:
            yield self.body
            yield from self.incoming

    def without_boundary(self, body: bytes) -> bytes:
        """Returns a form's body with a fixed word in place of the random one that stands between its parts."""
        found = re.search(r'boundary="?([^";]+)', self.header("content-type"))
        return body.replace(found[1].encode("latin-1"), b"boundary") if found else body

    def content(self) -> bytes:
        """Returns the body that was read, without its compression. Raises ValueError if it cannot."""
        if self.overflow:
            raise ValueError(OVER_THE_LIMIT)
        chunks = decompressed([(0, self.body)], self.header("content-encoding"))
        return self.without_boundary(b"".join(chunk for _, chunk in chunks))


class Reply(_HttpMessage, kw_only=True):
    status: int
    reason: str = ""
    # Reading them may raise CutOffError.
    chunks: Iterable[bytes]
    # After a change of protocol: the connection to the server. `chunks` is what has already come from it.
    switched: socket.socket | None = None


def whole_reply(status: int, body: bytes, headers: Headers) -> Reply:
    return Reply(status=status, headers=[*headers, ("content-length", str(len(body)))], chunks=[body])


def json_reply(status: int, value: object, headers: Iterable[tuple[str, str]] = ()) -> Reply:
    return whole_reply(status, jsontext.encode(value), [("content-type", "application/json"), *headers])


def refusal(error: object, status: int = 400) -> Reply:
    """Returns this body as an error that the providers' clients do not retry."""
    return json_reply(status, error, [("x-should-retry", "false")])


def cut_off(chunks: Iterable[bytes], how: str) -> Iterator[bytes]:
    yield from chunks
    raise CutOffError(how)


def decompressed(chunks: Iterable[tuple[int, bytes]], encoding: str) -> Iterator[tuple[int, bytes]]:
    """Yields the chunks of a body, each with its time, without their compression. Raises ValueError if it cannot."""
    encoding = encoding.strip().lower() or "identity"
    if encoding == "identity":
        yield from chunks
        return
    inflater, room = _inflater(encoding), MAX_BODY_BYTES
    for time, chunk in chunks:
        while chunk:
            if inflater.eof:
                inflater = _inflater(encoding)
            try:
                data = inflater.decompress(chunk, room + 1)
            except Exception:  # Each library has an error of its own.
                raise ValueError(f"it is not valid {encoding}") from None
            if (room := room - len(data)) < 0:
                raise ValueError(OVER_THE_LIMIT)
            yield time, data
            chunk = inflater.unused_data


def _inflater(encoding: str) -> Any:
    if encoding in READABLE_ENCODINGS:
        return zlib.decompressobj(zlib.MAX_WBITS | 32)
    if encoding != "zstd":
        raise ValueError(f"it is compressed with {encoding}")
    # Codex compresses its requests so.
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd
    return zstd.ZstdDecompressor()
