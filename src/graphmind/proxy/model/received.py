"""Reading what came back from a model call."""

from contextlib import suppress
from typing import Any

from msgspec import Struct

from graphmind.providers.api import MISSHAPEN, Api, ChatApi
from graphmind.providers.sse import Event, data_of, data_text, is_done, is_named_error
from graphmind.proxy.http.messages import Reply, decompressed
from graphmind.proxy.model.proxied import stored_body
from graphmind.runs.model import Failure
from graphmind.text import jsontext

_LONGEST_MESSAGE = 2000


class Received(Struct, kw_only=True):
    # The body as JSON, or as text if it is not that. For a stream, the response that it adds up to.
    response: Any = None
    events: list[Event] | None = None
    first_token_at: int | None = None
    # A stream that got to the end of its answer.
    has_ended: bool = False
    error: Failure | None = None
    # Why the body could not be read.
    problem: str = ""


def read_reply(api: Api, reply: Reply, chunks: list[tuple[int, bytes]], streamed: bool) -> Received:
    """Returns what the chunks say. Each comes with the time of its arrival, and they may be only the first ones."""
    try:
        chunks = list(decompressed(chunks, reply.header("content-encoding")))
    except ValueError as error:
        return Received(problem=str(error), error=_failure(reply.status, None))
    if isinstance(api, ChatApi) and reply.status < 300:
        try:
            if (events := api.read_stream(chunks, reply.header("content-type"), streamed)) is not None:
                return _read_stream(api, events)
        except MISSHAPEN:
            return Received(problem="its stream could not be read")
    response = as_json(b"".join(chunk for _, chunk in chunks))
    failure = _failure(reply.status, response)
    if isinstance(api, ChatApi):
        failure = failure or _failure_in(api, {}, response)
    return Received(response=response, error=failure)


def as_json(body: bytes) -> Any:
    """Returns a body as JSON, or else as text or base64. None if it is empty."""
    try:
        return jsontext.loads(body)
    except (ValueError, RecursionError):
        return stored_body([body]) or None


def _read_stream(api: ChatApi, timed: list[tuple[int, Event]]) -> Received:
    events = [event for _, event in timed]
    received = Received(events=events, has_ended=any(map(is_done, events)))
    data = [data_of(event) for event in events]
    timed_objects = [(time, each) for (time, _), each in zip(timed, data, strict=True) if isinstance(each, dict)]
    objects = [each for _, each in timed_objects]
    try:
        received.response = api.assemble(objects) if objects else None
        received.first_token_at = next((time for time, each in timed_objects if api.has_token(each)), None)
        received.has_ended |= any(map(api.ends_answer, reversed(objects)))
    except MISSHAPEN:
        # They are kept as they came, and can be replayed so.
        received.response, received.has_ended = objects, True
    failures = (_failure_in(api, event, each) for event, each in zip(events, data, strict=True))
    received.error = next(filter(None, failures), None) or _failure(200, received.response)
    received.error = received.error or _failure_in(api, {}, received.response)
    return received


def _failure_in(api: ChatApi, event: Event, data: object) -> Failure | None:
    """Returns the error that one event of a stream reports, or a whole response."""
    if isinstance(data, dict):
        with suppress(*MISSHAPEN):
            if error := data.get("error") or api.error_in(data) or (data.get("type") == "error" and data):
                return _failure(200, {"error": error})
    if isinstance(event, str) and is_named_error(event):
        return _failure(200, {"error": data or data_text(event) or "The stream reported an error."})
    return None


def _failure(status: int, body: Any) -> Failure | None:
    """Returns the error that a status or a body reports. Streams and some gateways report one under 200."""
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") if isinstance(body, dict) else None
    if status < 400 and not error:
        return None
    fields = error if isinstance(error, dict) else body if isinstance(body, dict) and not error else {}
    message = str(fields.get("message") or error or body or "The answer has no message.")[:_LONGEST_MESSAGE]
    kind = next((fields[key] for key in ("status", "code", "type") if isinstance(fields.get(key), str)), "")
    if status < 400:
        return Failure(kind or "ModelError", message)
    return Failure(f"HTTP {status}", f"{kind}: {message}" if kind else message)
