"""Replying in the encoding that the client expects."""

from collections.abc import Mapping

from google.protobuf import json_format
from google.protobuf.message import Message
from google.rpc import code_pb2
from google.rpc.status_pb2 import Status
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response

from graphmind.text import jsontext, unicode
from graphmind.web import grpc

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


def media_type(connection: HTTPConnection) -> str:
    declared = connection.headers.get("content-type", "").partition(";")[0].strip().lower()
    return PROTOBUF if declared == "application/protobuf" else declared


def is_from_exporter(connection: HTTPConnection) -> bool:
    return connection.scope["path"].startswith("/v1/") or grpc.is_call(connection)


def answer(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(jsontext.encode(value), status, headers, JSON)


def otlp(
    connection: HTTPConnection, message: Message, status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    if grpc.is_call(connection):
        return grpc.Reply(message.SerializeToString())
    if media_type(connection) == PROTOBUF:
        return Response(message.SerializeToString(), status, headers, PROTOBUF)
    return answer(json_format.MessageToDict(message), status, headers)


def failure(
    connection: HTTPConnection, status: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    if not is_from_exporter(connection):
        return answer({"error": message}, status, headers)
    code, reason = _RPC_CODES.get(status, code_pb2.INVALID_ARGUMENT), unicode.repair(message)
    if grpc.is_call(connection):
        return grpc.Reply(code=code, reason=reason)
    return otlp(connection, Status(code=code, message=reason), status, headers)


def busy(message: str) -> HTTPException:
    """Returns the refusal that makes an exporter send its request again."""
    return HTTPException(503, message, RETRY_SOON)
