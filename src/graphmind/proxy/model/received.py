"""Reading what came back from a model call."""

from typing import Any

from msgspec import Struct

from graphmind.proxy.http.messages import Reply, decompressed
from graphmind.proxy.model.apis import MISSHAPEN, Api, ChatApi, Event
from graphmind.proxy.model.events import data_of, data_text, is_done, is_named_error, read_events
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
    if isinstance(api, ChatApi) and reply.status < 300 and _is_event_stream(reply, chunks):
        return _read_stream(api, list(read_events(chunks, api.names_events)))
    response = as_json(b"".join(chunk for _, chunk in chunks))
    if isinstance(api, ChatApi) and reply.status < 300 and streamed and isinstance(response, list):
        # Without `alt=sse`, Gemini streams one JSON array.
        return _read_stream(api, [(chunks[0][0], item) for item in response if isinstance(item, dict)])
    return Received(response=response, error=_failure(reply.status, response))


def as_json(body: bytes) -> Any:
    """Returns a body as JSON, or else as text or base64. None if it is empty."""
    try:
        return jsontext.loads(body)
    except (ValueError, RecursionError):
        return stored_body([body]) or None


def _is_event_stream(reply: Reply, chunks: list[tuple[int, bytes]]) -> bool:
    first = b"".join(chunk[:6] for _, chunk in chunks[:6])
    return "event-stream" in reply.header("content-type") or first.startswith((b"data:", b"event:"))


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
    received.error = next(filter(None, map(_failure_in, events, data)), None) or _failure(200, received.response)
    return received


def _failure_in(event: Event, data: object) -> Failure | None:
    """Returns the error that one event of a stream reports."""
    match data:
        case {"error": error} | {"choices": [{"error": error}, *_]} if error:
            return _failure(200, {"error": error})
        case {"type": "error"}:
            return _failure(200, {"error": data})
    if isinstance(event, str) and is_named_error(event):
        return _failure(200, {"error": data or data_text(event) or "The stream reported an error."})
    return None


def _failure(status: int, body: Any) -> Failure | None:
    """Returns the error that a status or a body reports. Streams and some gateways report one under 200."""
    body = body[0] if isinstance(body, list) and body else body
    error = body.get("error") if isinstance(body, dict) else None
    if status < 400 and not error:
        return None
    fields = error if isinstance(error, dict) else {}
    message = str(fields.get("message") or error or body or "The answer has no message.")[:_LONGEST_MESSAGE]
    kind = next((fields[key] for key in ("status", "code", "type") if isinstance(fields.get(key), str)), "")
    if status < 400:
        return Failure(kind or "ModelError", message)
    return Failure(f"HTTP {status}", f"{kind}: {message}" if kind else message)
