"""A model call through the proxy, and what is stored of it."""

import hashlib
import time
from typing import Any, Self

from graphmind.providers.api import Api, ChatApi
from graphmind.providers.messages import Json
from graphmind.providers.responses import ResponseMetadata, terms_in, with_terms
from graphmind.providers.sse import Event
from graphmind.proxy.http.messages import OVER_THE_LIMIT, Reply, Request
from graphmind.proxy.model.proxied import BROKE_OFF, HEADERS, ProxiedCall, error_without, is_binary
from graphmind.proxy.model.received import Received, as_json, read_reply
from graphmind.record.snapshot import cut
from graphmind.runs.model import PROXY_REPORTER, SECOND, Execution, Failure, Status
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES
from graphmind.runs.pricing.sellers import seller_at
from graphmind.text import jsontext

# The attributes that a replay reads. They are part of the stored format.
API = "graphmind.api"
STATUS = "http.response.status_code"
# What the model said at once, if it went on in the background.
FIRST_ANSWER = "graphmind.first_answer"
CONTENT_TYPE = "graphmind.content_type"
EVENTS = "graphmind.events"
# The fields that every event has, which are stored once.
IN_EVERY_EVENT = "graphmind.in_every_event"
# The reply never reached the agent, since the call was retried at a breakpoint.
WITHHELD = "graphmind.withheld"
# For a request that may be too long to store whole.
DIGEST = "graphmind.request_digest"
# The hint of a call at which a replay stopped. It is part of the stored format too.
REFUSED = "The replay had no answer for this request."

KEPT_HEADERS = ("retry-after", "retry-after-ms", "x-should-retry", "x-request-id", "request-id", "x-amzn-errortype")
_PREVIEW = 2000


class ModelCall(ProxiedCall):
    api: Api
    # The request's fields, or none if it is no JSON object.
    fields: Json
    streamed = False
    # Of a request that may be too long to store whole, or that could not be read.
    digest = ""
    is_unread = _withheld = False
    _received: Received | None = None
    _first_answer: Any = None
    # What was given in place of the model's answer.
    _injection: Received | None = None

    def read_request(self, api: Api, request: Request) -> None:
        self.api, self._host = api, request.host
        try:
            self.input = as_json(body := request.content())
            if is_binary(self.input):
                raise ValueError("it is no text")
        except ValueError as error:
            body, self.is_unread = b"", True
            self.digest = request.digest or hashlib.sha256(request.without_boundary(request.body)).hexdigest()
            self.input = cut(request.without_boundary(request.body[:_PREVIEW]).decode(errors="replace"), str(error))
        # Gemini names the model and streaming in the path, and Azure the deployment.
        in_path = api.in_path(request.path)
        if isinstance(self.input, dict) and in_path.get("model"):
            self.input = {"model": in_path["model"]} | self.input
        self.fields = self.input if isinstance(self.input, dict) else {}
        if isinstance(api, ChatApi):
            self.streamed = bool(in_path.get("stream") or self.fields.get(api.stream_flag, api.streams_by_default))
        self.model = str(self.fields.get("model") or "")
        self.name = api.call_name(self.model)
        if len(body) > MAX_PAYLOAD_BYTES // 2:
            self.digest = hashlib.sha256(jsontext.encode(self.input)).hexdigest()
        self.size += min(len(body), MAX_PAYLOAD_BYTES)

    def next_attempt(self, id: str) -> Self:
        again = super().next_attempt(id)
        again.api, again.fields, again.streamed, again.size = self.api, self.fields, self.streamed, self.size
        again.replayed, again.is_refused = self.replayed, self.is_refused
        again._host, again.digest, again.is_unread = self._host, self.digest, self.is_unread
        again.secrets, again.is_masked, again.top = self.secrets, self.is_masked, self.top
        again.for_replay = self.for_replay
        self._withheld = True
        return again

    def inject(self, reply: Reply) -> None:
        chunks = [(0, chunk) for chunk in reply.chunks]
        self._injection, self.changed = read_reply(self.api, reply, chunks, self.streamed), True
        self.answered = time.time_ns()

    @property
    def response(self) -> Any:
        """What the agent got, as one response."""
        return (self._injection or self._read()).response

    @property
    def pending_id(self) -> str:
        """The id of its answer, if the model is still making that in the background."""
        response = self.response
        return str(response.get("id", "")) if isinstance(response, dict) and self.api.is_pending(response) else ""

    def take_answer_from(self, poll: ProxiedCall) -> bool:
        """Takes the whole answer, with its tokens, from a later request that asked for it. False if that lacks it."""
        received = poll.received_by(lambda reply, chunks: read_reply(self.api, reply, chunks, streamed=False))
        response = received and received.response
        is_answer = isinstance(response, dict) and self.api.is_response(response) and not self.api.is_pending(response)
        if not (received and is_answer):
            return False
        self._first_answer, self._received = self.response, Received(response=response)
        self.error, self.answered, self.changed = received.error, poll.answered, True
        return True

    def conclude(self, client_left: bool = False) -> Status:
        """Reads the reply, now that no more of it will come, and returns how the call went."""
        received = self._received = self._read()
        self.changed = True
        if self.is_refused:
            return "aborted"
        self.error = received.error or self.error
        if self.error:
            return "error"
        if received.has_ended or (self.is_whole and received.events is None):
            self._broke_off = ""
            return "ok"
        if self.is_whole or not client_left:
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
        execution.input = self.without_secrets(self.input)
        execution.output = self.without_secrets(given.response, in_error=bool(self.error))
        execution.error = self.error and error_without(self.secrets, self.error)
        execution.reporter, execution.replayed = PROXY_REPORTER, self.replayed
        execution.model, execution.response_id = metadata.model or self.model, metadata.id
        execution.provider = metadata.provider or seller_at(self._host, self.api.provider, execution.model)
        headers = {name.lower(): value for name, value in self._reply.headers} if self._reply else {}
        execution.usage = with_terms(metadata.usage, terms_in(self.fields) | terms_in(headers) | metadata.terms)
        execution.finish_reason = metadata.finish_reason
        if own.first_token_at and not self.replayed:
            execution.time_to_first_token = max(0, own.first_token_at - self.started - self._held_before_reply)
        if problem := own.problem or ("it holds a credential" if self.hides_credential(own.response) else ""):
            execution.output = cut("", problem)
            execution.hint = f"The answer reached the agent but is not recorded: {problem}."
        elif execution.status == "aborted":
            execution.hint = REFUSED if self.is_refused else self._broke_off
        execution.attributes = self._attributes(own) | self.shared_attributes(given.response)
        # A credential that is split over several events would escape masking.
        if given.events is not None and execution.status != "running" and self._has_events_to_keep(given, execution):
            execution.attributes |= _events_to_store(given.events)
        return execution

    def _read(self) -> Received:
        if self._received or not self._reply:
            return self._received or Received()
        if self._reply_size > self._most_kept:
            return Received(problem=OVER_THE_LIMIT)
        return read_reply(self.api, self._reply, self._chunks.copy(), self.streamed)

    def _attributes(self, received: Received) -> Json:
        attributes: Json = {API: self.api.name, DIGEST: self.digest, WITHHELD: self._withheld}
        attributes[FIRST_ANSWER] = self.without_secrets(self._first_answer)
        if self._injection:
            attributes[STATUS] = 200
        elif reply := self._reply:
            attributes[STATUS] = reply.status
            attributes[HEADERS] = {name: value for name in KEPT_HEADERS if (value := reply.header(name))}
            is_kept_as_it_came = not isinstance(self.api, ChatApi) or isinstance(received.response, str)
            if is_kept_as_it_came and "application/json" not in reply.header("content-type"):
                attributes[CONTENT_TYPE] = reply.header("content-type")
            attributes[BROKE_OFF] = bool(self._broke_off)
        return {name: value for name, value in attributes.items() if value}

    def _has_events_to_keep(self, received: Received, execution: Execution) -> bool:
        return execution.output is received.response and self.is_kept(received.response)


def share_items(request: Any, known: dict[bytes, object]) -> None:
    """Each request repeats the conversation so far, which would otherwise be in memory once for each call."""
    for items in request.values() if isinstance(request, dict) else [request]:
        if isinstance(items, list):
            items[:] = [known.setdefault(jsontext.encode(item), item) for item in items]


def stored_events(attributes: Json) -> list[Event] | None:
    """Returns the events of a call's stream, if they were stored."""
    if not isinstance(events := attributes.get(EVENTS), list):
        return None
    common = attributes.get(IN_EVERY_EVENT, {})
    return [common | event if isinstance(event, dict) else str(event) for event in events]


def _events_to_store(events: list[Event]) -> Json:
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
