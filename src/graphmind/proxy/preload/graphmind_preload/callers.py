"""Telling the proxy which of a program's runs a request belongs to, by a header that the proxy takes off again.

A `graphmind.run` block is a run of its own. So is a service's trace, unless it is only one model call.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HEADER = "Graphmind-Caller"
_MODEL_ATTRIBUTES = ("gen_ai.request.model", "llm.model_name", "llm.request.type", "llm.system", "llm.provider")
_MOST_REMEMBERED = 100_000

# The trace of the command's run, if other runs may be set apart from it.
outer_trace = ""
is_service = False
_apart: dict[str, None] = {}


def set_apart(trace: str) -> None:
    if trace not in _apart:
        _apart[trace] = None
        if len(_apart) > _MOST_REMEMBERED:
            _apart.pop(next(iter(_apart)), None)
        _tell_proxy("runs", trace)


def _tell_proxy(name: str, line: str) -> None:
    try:
        with open(f"{os.environ['GRAPHMIND_PROXY_FOLDER']}/{name}", "a", encoding="ascii") as file:  # noqa: PTH123
            file.write(line + "\n")
    except (OSError, KeyError):
        pass  # The command has ended, and its run with it.


def is_apart(trace: str) -> bool:
    return trace in _apart or (is_service and trace != outer_trace)


def caller() -> str:
    """Returns the ids of the trace, of the call that the code is inside, and of the one around its model calls."""
    calls = sys.modules.get("graphmind.record.call")
    call = getattr(calls, "current", None) and calls.current.get()  # type: ignore[union-attr]
    if call and (call.trace != outer_trace or not is_service):
        top = list(call.lineage())[-1]
        return f"{call.trace}/{call.id}/{top.id}{'/agent' if top.kind == 'agent' else ''}"
    return _of_span() if outer_trace else ""


def _of_span() -> str:
    tracing = sys.modules.get("opentelemetry.trace")
    span = getattr(tracing, "get_current_span", lambda: None)()
    if span is None or not span.is_recording():
        return ""
    context, parent = span.get_span_context(), getattr(span, "parent", None)
    trace = f"{context.trace_id:032x}"
    if parent is None and any(key in getattr(span, "attributes", ()) for key in _MODEL_ATTRIBUTES):
        return ""
    if not is_apart(trace):
        return ""
    return f"{trace}/{context.span_id:016x}/{(parent or context).span_id:016x}"


def note_listening(holder: Any, name: str) -> None:
    listen = getattr(holder, name)

    def noted(*arguments: Any, **options: Any) -> Any:
        global is_service
        if outer_trace and not is_service:
            is_service = True
            _tell_proxy("listens", "")
        return listen(*arguments, **options)

    setattr(holder, name, noted)


def patch_http_client(http: Any) -> None:
    """urllib3, and so requests and boto3, send through this."""
    begin = http.HTTPConnection.putrequest

    def putrequest(connection: Any, *arguments: Any, **options: Any) -> None:
        begin(connection, *arguments, **options)
        if ids := caller():
            connection.putheader(HEADER, ids)

    http.HTTPConnection.putrequest = putrequest


def patch_httpx(httpx: Any) -> None:
    for transport, name in (httpx.HTTPTransport, "handle_request"), (httpx.AsyncHTTPTransport, "handle_async_request"):
        _add_header_in(transport, name)


def patch_aiohttp(aiohttp: Any) -> None:
    _add_header_in(aiohttp.TCPConnector, "connect")


def _add_header_in(holder: Any, name: str) -> None:
    send = getattr(holder, name)

    def with_header(sender: Any, request: Any, *arguments: Any, **options: Any) -> Any:
        if ids := caller():
            request.headers[HEADER] = ids
        return send(sender, request, *arguments, **options)

    setattr(holder, name, with_header)
