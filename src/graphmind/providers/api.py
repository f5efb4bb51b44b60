"""What a module says of its API: how it writes messages and usage, where it is called, and how it streams.

Libraries and gateways mix these shapes freely. So a payload is read with the words of all dialects at once, and what
most of them have in common stands in the readers.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal
from urllib.parse import unquote

from msgspec import Struct

from graphmind.providers import sse
from graphmind.providers.messages import Json, Part, Text, ToolCall
from graphmind.providers.sse import Chunks, Event
from graphmind.providers.usage import Usage, UsageKeys
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

# What is raised when JSON from outside does not have its API's shape.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Words(Struct, kw_only=True):
    """A dialect's own names for things. Each field lists names, with spaces between them."""

    message_lists: str = ""
    """Keys of a request or response under which there are always messages."""
    other_lists: str = ""
    """Keys under which there are messages only if they look the part."""
    instructions: str = ""
    """Keys of a request's system prompt."""
    contents: str = ""
    """Keys of a message's parts."""
    call_lists: str = ""
    """Keys of the tool calls that a message lists beside its parts."""
    reasoning: str = ""
    """Keys of the reasoning that a message has beside its parts."""
    finish_reasons: str = ""
    """Keys of the reason why a model stopped."""
    length_limits: str = ""
    """Finish reasons, in lower case, that say that the answer ran out of tokens."""
    marks: str = ""
    """Keys that a message may have, and an application's own record seldom has."""
    text_types: str = ""
    """Types of a part that is text."""
    reasoning_types: str = ""
    """Types of a part that is reasoning."""
    signatures: str = ""
    """Keys of the provider's proof that reasoning is its own."""
    call_ids: str = ""
    """Keys of a tool call's id, in the call and in its result."""
    tool_names: str = ""
    """Keys of a tool's name."""
    media_parts: str = ""
    """Keys that make a part with no type an image or a file."""
    media_wrappers: str = ""
    """Keys of the objects inside such a part."""
    response_ids: str = ""
    models: str = ""
    usages: str = ""
    """Keys of a response's id, model and usage object."""
    service_tiers: str = ""
    """Keys of the service tier, in a request, a response or its usage object."""
    result_parts: str = ""
    """Keys that make a part with no type a tool's result."""
    id_prefixes: str = ""
    """How the ids of messages and responses begin."""


class Dialect:
    """How one API or framework writes messages and usage. Each method returns None for what is not its own."""

    words = Words()
    roles: ClassVar[Mapping[str, str]] = {}
    """Its roles, with `system`, `user`, `assistant` or `tool` for each."""
    counts = UsageKeys()
    """The fields of its usage object. One inside another is written `outer.inner`."""
    adds_up_usage = False
    """Whether the events of a stream each give some of the counts."""

    def plain_part(self, part: Json) -> Json | None:
        """Rewrites a part in the shape of Anthropic's `text`, `tool_use` or `tool_result`. An empty one is left out."""
        return None

    def plain_item(self, item: Json) -> Json | None:
        """Rewrites an item of a conversation as a message with a `role`, or takes one wrapping off it."""
        return None

    def finish_reason(self, fields: Json) -> str | None:
        """Returns the finish reason of a message or response, if it is not simply under a key."""
        return None

    def read_usage(self, reported: Json, counts: dict[str, int]) -> Usage | None:
        """Returns the usage, if the `counts` that the dialects' keys found in it do not mean what they usually do."""
        return None

    def stated_cost(self, reported: Json) -> float | None:
        """Returns the US dollars that a usage object says were charged."""
        return None

    def billed_tools(self, response: Json) -> dict[str, int] | None:
        """Returns the fields of `Billing` that count the provider's own tools, if its usage object lacks them."""
        return None

    def response_parts(self, response: Json) -> list[Any] | None:
        """Returns the objects in a response, or in an event of a stream, that may have its id, model and usage."""
        return None

    def is_sure(self, value: Json) -> bool:
        """Whether a function's result is certainly such a response, though nothing says that a model was called."""
        return False


class ModelAnswer(Struct, kw_only=True):
    """What a model said, in no API's shape."""

    parts: list[Part]
    model: str
    # Each API makes one of its own kind from `serial` where there is none.
    id: str = ""
    serial: str
    usage: Usage | None = None
    # Whether it ended early: at the limit of tokens, or because the provider refused to go on.
    stopped_by: Literal["length", "filter"] | None = None

    @property
    def text(self) -> str:
        return "".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def calls_tools(self) -> bool:
        return any(isinstance(part, ToolCall) for part in self.parts)

    def call_id(self, call: ToolCall, place: int) -> str:
        return call.id or f"call_{self.serial}{place}"


class Api(Dialect):
    """An API whose answers are stored as they come."""

    previous = ""
    """The field with which a request goes on from a response that the provider has kept."""

    def __init__(self, name: str, provider: str, path: str, field: str = "model") -> None:
        """`field` tells a call from another service's request to such a path, unless the path names the model."""
        self.name = name
        self.provider = provider
        self._path = deferred(path)
        self._fields = [f'"{each}"'.encode() for each in field.split("|") if each]

    def is_asked_by(self, path: str, body: bytes) -> bool:
        return not self._fields or any(map(body.__contains__, self._fields)) or bool(self.in_path(path).get("model"))

    def serves(self, path: str) -> bool:
        return self._path.search(unquote(path)) is not None

    def in_path(self, path: str) -> Json:
        """Returns what a request's path says in place of its body: the `model`, and whether to `stream`."""
        return found.groupdict() if (found := self._path.search(unquote(path))) else {}

    def call_name(self, model: str) -> str:
        """Returns the name under which a call of this model is recorded."""
        return f"{self.name} {model}".strip()

    def error(self, status: int, message: str) -> Json:
        """Returns the body of an error."""
        return {"error": {"message": message, "type": "graphmind_error", "param": None, "code": None}}

    def is_response(self, value: Json) -> bool:
        return True

    def is_pending(self, response: Json) -> bool:
        """Whether the model is still at work in the background, so that a later poll brings the answer."""
        return False


class EmbeddingsApi(Api):
    def call_name(self, model: str) -> str:
        return model if "embed" in model.lower() else f"embeddings {model}".strip()

    def is_response(self, value: Json) -> bool:
        return not value.keys().isdisjoint(("data", "embedding", "embeddings"))


class ChatApi(Api):
    """An API that answers a conversation, whole or as a stream."""

    history = "messages"
    """The field of a request that holds the conversation."""
    event_name = ""
    """The field of an event that is also its name in a stream, if events have names."""
    stream_flag = "stream"
    """The field with which a request asks for a stream, unless the path's pattern has a group named `stream`."""
    streams_by_default = False

    def call_name(self, model: str) -> str:
        return model or self.name

    def build(self, answer: ModelAnswer, request: Json) -> Json:
        """Returns the response that gives this answer."""
        raise NotImplementedError

    def split(self, response: Json, request: Json) -> list[Event]:
        """Returns a stream that adds up to the response."""
        raise NotImplementedError

    def assemble(self, events: list[Json]) -> Json:
        """Returns the response that a stream adds up to, or as much of it as has come."""
        raise NotImplementedError

    def has_token(self, event: Json) -> bool:
        """Whether the event brings something that the model wrote."""
        raise NotImplementedError

    def ends_answer(self, event: Json) -> bool:
        raise NotImplementedError

    def error_in(self, event: Json) -> Any:
        """Returns the error that an event or a response reports, if that is not simply under `error`."""
        return None

    def read_stream(self, chunks: Chunks, content_type: str, is_asked_for: bool) -> list[tuple[int, Event]] | None:
        """Returns a reply's events, each with its time, or None if the reply is no stream."""
        first = b"".join(chunk[:6] for _, chunk in chunks[:6])
        is_stream = "event-stream" in content_type or first.startswith((b"data:", b"event:"))
        return list(sse.read_events(chunks, self.event_name)) if is_stream else None

    def write_stream(self, events: list[Event], query: str) -> tuple[str, bytes]:
        """Returns the content type and the body of a stream."""
        return "text/event-stream", b"".join(sse.written(event, self.event_name) for event in events)


class Pieces(list[str]):
    """A text that grows in linear time. `joined` finishes it."""


def append_text(holder: Json, key: str, piece: str) -> None:
    if not isinstance(known := holder.get(key), Pieces):
        holder[key] = Pieces([known] if isinstance(known, str) else [])
    holder[key].append(piece)


def joined(value: Any) -> Any:
    if isinstance(value, Pieces):
        return "".join(value)
    if isinstance(value, dict):
        return {key: joined(item) for key, item in value.items()}
    return list(map(joined, value)) if isinstance(value, list) else value


def known(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value is not None}


def arguments_text(call: ToolCall) -> str:
    """Returns a call's arguments as JSON. Text that the model got wrong stays as it was."""
    return call.arguments if isinstance(call.arguments, str) else jsontext.text(call.arguments or {})


def arguments_object(call: ToolCall) -> Json:
    return call.arguments if isinstance(call.arguments, dict) else {}
