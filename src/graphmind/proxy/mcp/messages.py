"""Reading just enough of a JSON-RPC line to follow the conversation, and making the replies that a person decides."""

from typing import Any, Literal, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from graphmind.failures.results import tool_error
from graphmind.runs.model import Failure, Kind
from graphmind.text import jsontext, unicode

T = TypeVar("T")
Id = str | int | float

_ABSENT = Raw()
_NAMED: dict[str, Kind] = {"tools/call": "tool", "resources/read": "resource", "prompts/get": "prompt"}
_SAMPLING = "sampling/createMessage"
_STATELESS = "io.modelcontextprotocol/protocolVersion"
_SERVER_INFO = "io.modelcontextprotocol/serverInfo"
_INTERNAL_ERROR = -32603
_ERROR_NAMES = {
    -32700: "ParseError",
    -32600: "InvalidRequest",
    -32601: "MethodNotFound",
    -32602: "InvalidParams",
    _INTERNAL_ERROR: "InternalError",
}


class RpcMessage(Struct, gc=False):
    """Payloads stay unread: decoding them is left to the recorder's thread."""

    jsonrpc: Literal["2.0"]
    id: Id | UnsetType | None = UNSET
    method: str | None = None
    params: Raw = _ABSENT
    result: Raw = _ABSENT
    error: dict[str, Any] | None = None


class _Params(Struct, gc=False, rename="camel"):
    name: Any = None
    uri: Any = None
    request_id: Id | None = None
    input_responses: dict[str, Raw] = {}


class _Question(Struct, gc=False):
    method: str
    params: Raw = _ABSENT


class _ResultFlags(Struct, gc=False, rename="camel"):
    is_error: bool = False
    input_requests: dict[str, _Question] = {}


_decode_line = msgspec.json.Decoder(RpcMessage | list[RpcMessage]).decode


def parse(line: bytes) -> list[RpcMessage]:
    """One message, or several in a batch. None at all if the line is not JSON-RPC."""
    try:
        try:
            found = _decode_line(line)
        except (msgspec.DecodeError, UnicodeError):
            found = _decode_line(_mended(line))
    except (ValueError, RecursionError):
        return []
    messages: list[RpcMessage] = found if isinstance(found, list) else [found]
    whole = all(each.method is not None or each.error is not None or len(each.result) for each in messages)
    return messages if whole else []


def node_of(request: RpcMessage) -> tuple[Kind, str]:
    method = request.method or ""
    if kind := _NAMED.get(method):
        params = _peek(request.params, _Params)
        if isinstance(name := params.uri if kind == "resource" else params.name, str) and name:
            return kind, name
    return ("llm", "sampling") if method == _SAMPLING else ("custom", method)


def cancelled_id(notification: RpcMessage) -> Id | None:
    return _peek(notification.params, _Params).request_id if notification.method == "notifications/cancelled" else None


def questions_in(reply: RpcMessage) -> dict[str, RpcMessage]:
    """On the stateless revision, a server asks for sampling and the like inside a result."""
    asked = _peek(reply.result, _ResultFlags).input_requests
    return {key: RpcMessage("2.0", method=each.method, params=each.params) for key, each in asked.items()}


def answers_in(request: RpcMessage) -> dict[str, RpcMessage]:
    """The client then repeats its request, with the answers inside."""
    return {key: RpcMessage("2.0", result=each) for key, each in _peek(request.params, _Params).input_responses.items()}


def input_of(request: RpcMessage) -> Any:
    params = payload(request.params)
    if not isinstance(params, dict):
        return params
    # It holds progress tokens and trace ids, which would make any two runs differ.
    params.pop("_meta", None)
    if request.method in _NAMED and params.keys() <= {"name", "arguments"}:
        return params.get("arguments")
    return params or None


def failure_of(reply: RpcMessage) -> Failure | None:
    if (error := reply.error) is not None:
        code = error.get("code")
        name = _ERROR_NAMES.get(code, "JsonRpcError") if isinstance(code, int) else "JsonRpcError"
        return Failure(name, str(error.get("message") or f"Error {code}"), jsontext.text(error))
    if not _peek(reply.result, _ResultFlags).is_error:
        return None
    content = payload(reply.result).get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    return Failure(*tool_error(None, "\n".join(str(block["text"]) for block in blocks if "text" in block)))


def announced_name(reply: RpcMessage) -> str:
    """What the server calls itself in a reply to `initialize` or `server/discover`."""
    result = payload(reply.result)
    name = _at(result, "serverInfo", "name") or _at(result, "_meta", _SERVER_INFO, "name")
    return name if isinstance(name, str) else ""


def payload(raw: Raw) -> Any:
    if not len(raw):
        return None
    try:
        return jsontext.loads(bytes(raw))
    except (ValueError, RecursionError):
        return unicode.decode(bytes(raw))


def result_for(request: RpcMessage, value: Any) -> dict[str, Any]:
    """A bare value becomes the method's result type. One that has that type already is left as it is."""
    params, method = payload(request.params), request.method or ""
    text = {"type": "text", "text": jsontext.as_text(value)}
    fields = value if isinstance(value, dict) else {}
    result: dict[str, Any] = value if isinstance(value, dict) else {"value": value}
    if method == "tools/call" and not isinstance(fields.get("content"), list):
        # Clients insist on structured content from a tool with an output schema, where SDKs wrap all but objects so.
        result = {"content": [text], "structuredContent": value if isinstance(value, dict) else {"result": value}}
    elif method == "resources/read" and not isinstance(fields.get("contents"), list):
        result = {"contents": [{"uri": _at(params, "uri"), "text": text["text"]}]}
    elif method == "prompts/get" and not isinstance(fields.get("messages"), list):
        result = {"messages": [{"role": "user", "content": text}]}
    elif method == _SAMPLING and not fields.keys() >= {"role", "content"}:
        result = {"role": "assistant", "content": text, "model": "injected", "stopReason": "endTurn"}
    if _at(params, "_meta", _STATELESS):
        cacheable = method.endswith(("/read", "/list", "/discover"))
        return {"resultType": "complete"} | ({"ttlMs": 0, "cacheScope": "private"} if cacheable else {}) | result
    return result


def result_line(request: RpcMessage, result: dict[str, Any]) -> bytes:
    return jsontext.encode({"jsonrpc": "2.0", "id": request.id, "result": result}) + b"\n"


def error_line(request: RpcMessage, error: dict[str, Any] | str) -> bytes:
    """Takes a whole error, or the message of an internal one."""
    error = {"code": _INTERNAL_ERROR, "message": error} if isinstance(error, str) else error
    return jsontext.encode({"jsonrpc": "2.0", "id": request.id, "error": error}) + b"\n"


def _mended(data: bytes) -> bytes:
    """Returns the line as strict JSON. Some clients and servers accept `NaN`, half an emoji or a stray byte."""
    return jsontext.encode(jsontext.loads(data))


def _peek(raw: Raw, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=shape)
    except (ValueError, RecursionError):
        return shape()


def _at(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
