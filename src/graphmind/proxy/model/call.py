"""A model call through the proxy, and what is stored of it."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from msgspec import structs

from graphmind.proxy.model.apis import Api, ChatApi, Event, Json
from graphmind.proxy.model.http.messages import MAX_BODY_BYTES, CutOffError, Reply, Request, decompressed
from graphmind.proxy.model.received import Received, as_json, read_reply
from graphmind.record.call import Call
from graphmind.record.values.snapshot import cut
from graphmind.redaction import MASK
from graphmind.runs.model import PROXY_REPORTER, SECOND, Execution, Failure, Status
from graphmind.runs.payloads import jsontext, masking
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES
from graphmind.runs.pricing.responses import ResponseMetadata

# The attributes that a replay reads. They are part of the stored format.
API = "graphmind.api"
STATUS = "http.response.status_code"
HEADERS = "graphmind.headers"
EVENTS = "graphmind.events"
# The fields that every event has, which are stored once.
IN_EVERY_EVENT = "graphmind.in_every_event"
# The reply ended early.
BROKE_OFF = "graphmind.broke_off"
# The reply never reached the agent, since the call was retried at a breakpoint.
WITHHELD = "graphmind.withheld"
# For a request that may be too long to store whole.
DIGEST = "graphmind.request_digest"
# The hint of a call at which a replay stopped. It is part of the stored format too.
REFUSED = "The replay had no answer for this request."

KEPT_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry", "x-request-id", "request-id")
_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
# A shorter key may be an ordinary word, as local servers take any. Errors are where even a short one is echoed.
_SHORTEST_KEY, _SHORTEST_KEY_IN_ERROR = 16, 6
_OVER_THE_LIMIT = "it is over the limit of 64 MB"
_PREVIEW = 2000


class ModelCall(Call):
    api: Api
    # The request's fields, or none if it is no JSON object.
    fields: Json
    streamed = False
    # Its answer came from a recording.
    replayed = False
    # A replay had no answer for it, which is no failure of the model.
    is_refused = False
    # The time of the last chunk.
    answered = 0
    # Whether masking is on where it is stored.
    is_masked = True
    # Of a request that may be too long to store whole.
    digest = ""
    _host = ""
    # The credentials that it was sent with.
    keys: list[str]
    _reply: Reply | None = None
    _chunks: list[tuple[int, bytes]]
    _reply_size = _held_before_reply = 0
    _broke_off = ""
    _is_whole = _withheld = False
    _received: Received | None = None
    # What was given in place of the model's answer.
    _injection: Received | None = None

    def read_request(self, api: Api, request: Request) -> None:
        self.api, self._host, self.keys = api, request.route.host, _keys_in(request)
        try:
            if request.rest:
                raise ValueError(_OVER_THE_LIMIT)
            chunks = decompressed([(0, request.body)], request.headers.get("content-encoding", ""))
            self.input = as_json(body := b"".join(chunk for _, chunk in chunks))
        except ValueError as error:
            body = b""
            self.input = cut(request.body[:_PREVIEW].decode(errors="replace"), str(error))
        # Gemini names the model and streaming in the path, and Azure the deployment.
        in_path = api.in_path(request.path)
        if isinstance(self.input, dict) and in_path.get("model"):
            self.input = {"model": in_path["model"]} | self.input
        self.fields = self.input if isinstance(self.input, dict) else {}
        self.streamed = isinstance(api, ChatApi) and bool(in_path.get("stream") or self.fields.get("stream"))
        self.model = str(self.fields.get("model") or "")
        self.name = api.call_name(self.model)
        if len(body) > MAX_PAYLOAD_BYTES // 2:
            self.digest = hashlib.sha256(jsontext.encode(self.input)).hexdigest()
        self.size += min(len(body), MAX_PAYLOAD_BYTES)

    def next_attempt(self, id: str) -> Self:
        again = super().next_attempt(id)
        again.api, again.fields, again.streamed, again.size = self.api, self.fields, self.streamed, self.size
        again.replayed, again.is_refused = self.replayed, self.is_refused
        again._host, again.keys, again.digest, again.is_masked = self._host, self.keys, self.digest, self.is_masked
        self._withheld = True
        return again

    def watch(self, reply: Reply) -> Reply:
        """Returns the same reply, whose chunks are noted here as they are read."""
        self._chunks = []
        self._reply = reply
        return structs.replace(reply, chunks=self._noted(reply.chunks))

    def inject(self, reply: Reply) -> None:
        chunks = [(0, chunk) for chunk in reply.chunks]
        self._injection, self.changed = read_reply(self.api, reply, chunks, self.streamed), True
        self.answered = time.time_ns()

    @property
    def response(self) -> Any:
        """What the agent got, as one response."""
        return (self._injection or self._read()).response

    def conclude(self, client_left: bool = False) -> Status:
        """Reads the reply, now that no more of it will come, and returns how the call went."""
        received = self._received = self._read()
        self.changed = True
        if self.is_refused:
            return "aborted"
        self.error = received.error or self.error
        if self.error:
            return "error"
        if received.has_ended or (self._is_whole and received.events is None):
            self._broke_off = ""
            return "ok"
        if self._is_whole or not client_left:
            self.error = Failure("BrokenAnswer", self._broke_off or f"The stream from {self._host} ended mid-answer.")
            return "error"
        self._broke_off = "The agent closed the connection before the answer was whole."
        return "aborted"

    def give_up(self) -> None:
        """Notes that the agent stopped waiting before any answer came."""
        seconds = (time.time_ns() - self.started - self.held) / SECOND
        self.error = Failure("NoAnswer", f"The agent gave up after {seconds:.1f} s, with no answer from {self._host}.")

    def execution(self) -> Execution:
        execution = super().execution()
        own = self._read()
        given = self._injection or own
        metadata = ResponseMetadata()
        metadata.read(own.response, from_model=True)
        execution.input = without_keys(self.input, self.keys)
        execution.output = without_keys(given.response, self.keys, in_error=bool(self.error))
        if error := self.error:
            execution.error = Failure(error.name, without_keys(error.message, self.keys, in_error=True))
        execution.reporter, execution.provider, execution.replayed = PROXY_REPORTER, self.api.provider, self.replayed
        execution.model, execution.response_id = metadata.model or self.model, metadata.id
        execution.usage, execution.finish_reason = metadata.usage, metadata.finish_reason
        if own.first_token_at and not self.replayed:
            execution.time_to_first_token = max(0, own.first_token_at - self.started - self._held_before_reply)
        if own.problem:
            execution.output = cut("", own.problem)
            execution.hint = f"The answer reached the agent but is not recorded: {own.problem}."
        elif execution.status == "aborted":
            execution.hint = REFUSED if self.is_refused else self._broke_off
        execution.attributes = self._attributes()
        # A credential that is split over several events would escape masking.
        if (
            given.events is not None
            and execution.status != "running"
            and self._is_kept(given.response, execution.output)
        ):
            execution.attributes |= _stored_events(given.events)
        return execution

    def _noted(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        self._held_before_reply = self.held
        try:
            for chunk in chunks:
                self.answered = time.time_ns()
                self._reply_size += len(chunk)
                if self._reply_size <= MAX_BODY_BYTES:
                    self._chunks.append((self.answered, chunk))
                    self.size += len(chunk) * (self._reply_size <= MAX_PAYLOAD_BYTES)
                    self.changed = True
                # A client leaves as soon as it has this many bytes.
                self._is_whole = self._reply is not None and self._reply.header("content-length") == str(
                    self._reply_size
                )
                yield chunk
        except CutOffError as error:
            self._broke_off = str(error)
            raise
        self._is_whole = True

    def _read(self) -> Received:
        if self._received or not self._reply:
            return self._received or Received()
        if self._reply_size > MAX_BODY_BYTES:
            return Received(problem=_OVER_THE_LIMIT)
        return read_reply(self.api, self._reply, self._chunks.copy(), self.streamed)

    def _attributes(self) -> Json:
        attributes = {API: self.api.name, "server.address": self._host, DIGEST: self.digest, WITHHELD: self._withheld}
        if self._injection:
            attributes[STATUS] = 200
        elif reply := self._reply:
            attributes[STATUS] = reply.status
            attributes[HEADERS] = {name: value for name in KEPT_HEADERS if (value := reply.header(name))}
            attributes[BROKE_OFF] = bool(self._broke_off)
        return {name: value for name, value in attributes.items() if value}

    def _is_kept(self, response: Any, output: Any) -> bool:
        """Whether the response is stored as it is."""
        if output is not response:
            return False
        return not (self.is_masked and masking.may_hold_secret(jsontext.text(output))) or masking.mask(output) == output


def without_keys(value: Any, keys: Iterable[str], in_error: bool = False) -> Any:
    """Returns the value with these keys masked, whatever they look like and even if masking is off."""
    keys = [key for key in keys if len(key) >= (_SHORTEST_KEY_IN_ERROR if in_error else _SHORTEST_KEY)]
    data = jsontext.encode(value) if keys else b""
    return _replaced(value, keys) if any(jsontext.encode(key)[1:-1] in data for key in keys) else value


def stored_events(attributes: Json) -> list[Event] | None:
    """Returns the events of a call's stream, if they were stored."""
    if not isinstance(events := attributes.get(EVENTS), list):
        return None
    common = attributes.get(IN_EVERY_EVENT, {})
    return [common | event if isinstance(event, dict) else str(event) for event in events]


def _stored_events(events: list[Event]) -> Json:
    objects = [event for event in events if isinstance(event, dict)]
    first = objects[0] if len(objects) > 1 else {}
    common = {key: value for key, value in first.items() if all(_holds(each, key, value) for each in objects)}
    own = [
        {key: value for key, value in event.items() if key not in common} if isinstance(event, dict) else event
        for event in events
    ]
    stored = ({IN_EVERY_EVENT: common} if common else {}) | {EVENTS: own}
    # Past the limit all attributes would be cut. The stream can be made again from the response.
    return stored if len(jsontext.encode(stored)) < MAX_PAYLOAD_BYTES // 2 else {}


def _holds(event: Json, key: str, value: object) -> bool:
    # In Python, 0 equals False and 0.0, but in JSON they differ.
    return key in event and event[key] == value and repr(event[key]) == repr(value)


def _keys_in(request: Request) -> list[str]:
    upstream = request.route.upstream
    keys = [request.headers.get(name, "").rpartition(" ")[2] for name in _KEY_HEADERS]
    keys += [
        value
        for name, value in parse_qsl(f"{upstream.query}&{request.query}")
        if name.lower().endswith(("key", "token"))
    ]
    return list(filter(None, [*keys, unquote(upstream.password or "")]))


def _replaced(value: Any, keys: list[str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(name, keys): _replaced(item, keys) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, keys) for item in value]
    for key in keys if isinstance(value, str) else ():
        value = value.replace(key, MASK)
    return value
