"""gRPC's framing of one request and one reply. uvicorn speaks the HTTP/2 below it.

`grpc-timeout` is not read. A client ends its own call at that time and may never send it again, so a request that has
arrived whole is better stored late than dropped.
"""

import struct
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

MEDIA_TYPE = "application/grpc"
# Whether the message is compressed, and its length.
_PREFIX = struct.Struct(">BI")
_LONGEST_STATUS_MESSAGE = 500


def is_call(connection: HTTPConnection) -> bool:
    declared = connection.headers.get("content-type", "").partition(";")[0].strip().lower()
    return connection.scope.get("http_version") == "2" and declared in (MEDIA_TYPE, f"{MEDIA_TYPE}+proto")


def unframed(body: bytes, encoding: str) -> tuple[bytes, str]:
    """Returns the body's one message and its encoding. The call's `encoding` holds only if the message says so."""
    # gRPC asks for the code INTERNAL where the framing is broken, and that is what a 500 becomes.
    if len(body) < _PREFIX.size or _PREFIX.unpack_from(body)[1] != len(body) - _PREFIX.size:
        raise HTTPException(500, "The body is not one whole gRPC message.")
    flag, message = body[0], body[_PREFIX.size :]
    if flag == 0:
        return message, "identity"
    if flag == 1 and encoding != "identity":
        return message, encoding
    raise HTTPException(500, "The message's Compressed-Flag must be 0, or 1 with a grpc-encoding that compresses.")


class Reply(Response):
    """A message, or a status code with its reason. The outcome goes in trailers, and HTTP's status is always 200."""

    def __init__(self, message: bytes | None = None, *, code: int = 0, reason: str = "") -> None:
        super().__init__(b"" if message is None else _PREFIX.pack(False, len(message)) + message)
        self.raw_headers = [(b"content-type", MEDIA_TYPE.encode()), (b"grpc-accept-encoding", b"identity,gzip,deflate")]
        self._trailers = [(b"grpc-status", str(code).encode())]
        if reason:
            self._trailers.append((b"grpc-message", quote(reason[:_LONGEST_STATUS_MESSAGE], safe=" ").strip().encode()))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers, "trailers": True})
        await send({"type": "http.response.body", "body": self.body})
        await send({"type": "http.response.trailers", "headers": self._trailers})
