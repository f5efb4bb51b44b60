"""Replying in the form that the client expects: JSON, protobuf, gRPC's framing or a page.

`grpc-timeout` is not read. A client ends its own call at that time and may never send it again, so a request that has
arrived whole is better stored late than dropped.
"""

import base64
import hashlib
import struct
from collections.abc import Mapping
from urllib.parse import quote

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from graphmind.text import jsontext, unicode

GRPC = "application/grpc"
# Whether the message is compressed, and its length.
_PREFIX = struct.Struct(">BI")
_LONGEST_STATUS_MESSAGE = 500

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
RETRY_SOON = {"retry-after": "1"}
_RPC_CODES = {
    401: code_pb2.UNAUTHENTICATED,
    403: code_pb2.PERMISSION_DENIED,
    404: code_pb2.UNIMPLEMENTED,
    408: code_pb2.DEADLINE_EXCEEDED,
    413: code_pb2.RESOURCE_EXHAUSTED,
    415: code_pb2.UNIMPLEMENTED,
    500: code_pb2.INTERNAL,
    503: code_pb2.UNAVAILABLE,
}


def is_grpc_call(connection: HTTPConnection) -> bool:
    return connection.scope.get("http_version") == "2" and media_type(connection) in (GRPC, f"{GRPC}+proto")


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


class GrpcReply(Response):
    """A message, or a status code with its reason. The outcome goes in trailers, and HTTP's status is always 200."""

    def __init__(self, message: bytes | None = None, *, code: int = 0, reason: str = "") -> None:
        super().__init__(b"" if message is None else _PREFIX.pack(False, len(message)) + message)
        self.raw_headers = [(b"content-type", GRPC.encode()), (b"grpc-accept-encoding", b"identity,gzip,deflate")]
        self._trailers = [(b"grpc-status", str(code).encode())]
        if reason:
            self._trailers.append((b"grpc-message", quote(reason[:_LONGEST_STATUS_MESSAGE], safe=" ").strip().encode()))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers, "trailers": True})
        await send({"type": "http.response.body", "body": self.body})
        await send({"type": "http.response.trailers", "headers": self._trailers})


def media_type(connection: HTTPConnection) -> str:
    declared = connection.headers.get("content-type", "").partition(";")[0].strip().lower()
    return PROTOBUF if declared == "application/protobuf" else declared


def is_from_exporter(connection: HTTPConnection) -> bool:
    return connection.scope["path"].startswith("/v1/") or is_grpc_call(connection)


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(jsontext.encode(value), status, headers, JSON)


def otlp(
    connection: HTTPConnection, message: Message, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    if is_grpc_call(connection):
        return GrpcReply(message.SerializeToString())
    if media_type(connection) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return answer(json_format.MessageToDict(message), status, headers)


def failure(
    connection: HTTPConnection, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    if not is_from_exporter(connection):
        return answer({"error": message}, status, headers)
    code, reason = _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT), unicode.repair(message)
    if is_grpc_call(connection):
        return GrpcReply(code=code, reason=reason)
    return otlp(connection, Status(code=code, message=reason), status, headers)


def busy(message: str) -> HTTPException:
    """Returns the refusal that makes an exporter send its request again."""
    return HTTPException(503, message, RETRY_SOON)


def inline_policy(script: str, style: str) -> str:
    return f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style)}; img-src data:; base-uri 'none'"


def _hash(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
