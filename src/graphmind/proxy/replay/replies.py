"""The reply that gives a recorded answer again."""

import re
from typing import Any

from msgspec.structs import replace

from graphmind.providers.api import ChatApi, ModelAnswer
from graphmind.providers.messages import Data, Json, Media, Text
from graphmind.providers.reader import read_answer
from graphmind.providers.summary import is_length_limit
from graphmind.proxy.http.messages import Headers, Reply, Request, cut_off, json_reply, refusal, whole_reply
from graphmind.proxy.model import call as stored
from graphmind.proxy.model.answers import reply_with
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.proxied import BROKE_OFF, HEADERS, UNALTERED, body_bytes, is_binary
from graphmind.proxy.replay.recording import RecordedCall, is_cut
from graphmind.proxy.replay.renaming import Renaming
from graphmind.redaction import MASK
from graphmind.runs.model import Execution, Failure
from graphmind.text import jsontext
from graphmind.text.literals import python_literal

ALTERED = (
    f"Masking altered its answer, so the agent would get {MASK} in place of a credential, and might save that. "
    "To replay it, record it with GRAPHMIND_REDACT=0."
)
_STATUS_IN_MESSAGE = re.compile(r"(?:^|(?:code|status|HTTP)\W{0,3})([45]\d\d)\b", re.I)
_STATUSES = {
    "RateLimit": 429,
    "Authentication": 401,
    "PermissionDenied": 403,
    "NotFound": 404,
    "BadRequest": 400,
    "Overloaded": 529,
    "Timeout": 504,
}
_FILTERED = re.compile(r"content.?filter|refusal|safety|recitation|blocklist|prohibited|spii|guardrail", re.I)
_HEADER = re.compile(r"[\w-]+\n[ -~\x80-\xff]*", re.ASCII)


def why_unusable(recorded: RecordedCall) -> str:
    """Returns why a call's answer cannot be given, or "" if it can."""
    output = recorded.execution.output
    if is_cut(output):
        return f"A size limit altered its answer, which cannot be replayed. {output.get('note', '')}".strip()
    # An error is not acted on, and often quotes the key that it refuses.
    was_masked = MASK in jsontext.text(output) and not recorded.execution.attributes.get(UNALTERED)
    if was_masked and not recorded.execution.error:
        return ALTERED
    return "Its answer was not recorded." if output is None and recorded.execution.status == "ok" else ""


def renamed(recorded: Execution, renaming: Renaming) -> Execution:
    """Returns a recorded call whose answer has this replay's ids and folder."""
    return with_output(recorded, renaming.forward(recorded.output))


def with_output(call: Execution, output: Any) -> Execution:
    """Returns a call with another output. Its stream's events would have the old one in pieces, so they are dropped."""
    if output is call.output:
        return call
    dropped = stored.EVENTS, stored.IN_EVERY_EVENT
    return replace(
        call, output=output, attributes={key: each for key, each in call.attributes.items() if key not in dropped}
    )


def verbatim_reply(recorded: RecordedCall, call: ModelCall, request: Request, was_retried: bool) -> Reply | None:
    """Returns what the proxy recorded, or None for a call that never got a reply."""
    attributes, output = recorded.execution.attributes, recorded.execution.output
    output = attributes.get(stored.FIRST_ANSWER, output)
    if not isinstance(status := attributes.get(stored.STATUS), int):
        return None
    headers = _headers(attributes.get(HEADERS), status, was_retried)
    events = stored.stored_events(attributes)
    # Masking may take a piece of an answer for a credential, though the whole has none.
    if events and MASK in jsontext.text(events) and MASK not in jsontext.text(output):
        events = None
    if isinstance(output, str) or is_binary(output):
        kind = valid_headers({"content-type": attributes.get(stored.CONTENT_TYPE, "")}).get("content-type")
        reply = whole_reply(status, body_bytes(output), [("content-type", kind or "text/plain"), *headers])
    elif status == 200 and (events is not None or (isinstance(output, dict) and call.api.is_response(output))):
        reply = reply_with(output, call, request, events, headers)
    elif output is None:
        reply = whole_reply(status, b"", headers)
    else:
        reply = json_reply(status, output, headers)
    if attributes.get(BROKE_OFF):
        reply.headers = [header for header in reply.headers if header[0] != "content-length"]
        reply.chunks = cut_off(reply.chunks, _how_it_broke(recorded.execution))
    return reply


def rebuilt_response(recorded: RecordedCall, call: ModelCall, api: ChatApi) -> Json:
    """Returns a response with the messages that a library reported, in the API that the agent calls."""
    execution = recorded.execution
    messages = read_answer(execution.output)
    parts = [part for message in messages for part in message.parts]
    answer = ModelAnswer(
        parts=[part for part in parts if not isinstance(part, Data | Media) and part != Text("")],
        model=execution.model or call.model,
        id=execution.response_id,
        serial=f"Replay{recorded.number:06}x",
        usage=execution.usage,
    )
    reasons = [execution.finish_reason, *(each.finish_reason for each in messages)]
    if any(map(is_length_limit, reasons)):
        answer.stopped_by = "length"
    elif any(map(_FILTERED.search, reasons)):
        answer.stopped_by = "filter"
    return api.build(answer, call.fields)


def rebuilt_error(error: Failure | None, call: ModelCall) -> Reply:
    """Returns the error that a library reported. It is not retried, since the report is of the client's last try."""
    error = error or Failure(message="The recorded call did not finish.")
    found = _STATUS_IN_MESSAGE.search(error.message)
    status = int(found[1]) if found else next((code for word, code in _STATUSES.items() if word in error.name), 500)
    if body := _quoted_body(error.message):
        return json_reply(status, body if "error" in body else {"error": body}, [("x-should-retry", "false")])
    return refusal(call.api.error(status, error.message or error.name), status)


def _quoted_body(message: str) -> Json | None:
    """Python's clients end an error's message with the body of the response."""
    body = python_literal(message[message.find("{") : message.rfind("}") + 1])
    return body if isinstance(body, dict) else None


def without_wait(headers: dict[str, str], status: int) -> Headers:
    """Returns a reply's headers, but with nothing to wait for before the client tries again."""
    waits = {"retry-after": "0"} if "retry-after" in headers else {}
    # The providers' clients read this first, and take 0 for no advice.
    return list((headers | waits | ({"retry-after-ms": "1"} if status >= 400 else {})).items())


def _headers(recorded: Any, status: int, was_retried: bool) -> Headers:
    headers = {name: value for name, value in valid_headers(recorded).items() if name in stored.KEPT_HEADERS}
    # A client may have given up because the wait was too long, and must do so again.
    if "retry-after" in headers and not was_retried:
        headers["x-should-retry"] = "false"
    return without_wait(headers, status)


def valid_headers(recorded: object) -> dict[str, str]:
    """A file may come from anywhere, and a header is one line."""
    given = {name: str(value).strip() for name, value in recorded.items()} if isinstance(recorded, dict) else {}
    return {name: value for name, value in given.items() if _HEADER.fullmatch(f"{name}\n{value}")}


def _how_it_broke(execution: Execution) -> str:
    return execution.error.message if execution.error else "The recorded answer ends here."
