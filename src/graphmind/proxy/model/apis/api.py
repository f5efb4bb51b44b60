"""What the proxy must know of a provider's API."""

import re
from typing import Any, Literal
from urllib.parse import unquote

from msgspec import Struct

from graphmind.runs.messages import Part, Text, ToolCall
from graphmind.runs.model import Usage
from graphmind.text import jsontext

Json = dict[str, Any]
# The data of an event in a stream. One that is no JSON object, or that its `type` does not name, is its whole text.
Event = Json | str
# What is raised when JSON from outside does not have its API's shape.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Answer(Struct, kw_only=True):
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


class Api:
    """An API whose answers are never streamed, and are stored as they come."""

    def __init__(self, name: str, provider: str, path: str, field: str = "model") -> None:
        """`field` tells a call from another service's request to such a path, unless the path names the model."""
        self.name = name
        self.provider = provider
        self._path = re.compile(path)
        self._field = re.compile(f'"(?:{field})"'.encode() if field else b"")

    def is_asked_by(self, path: str, body: bytes) -> bool:
        return bool(self.in_path(path).get("model") or self._field.search(body))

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
        return "output" in value


class PlainApi(Api):
    """An API that Graphmind knows only to be a model's. Its answers, streamed or not, are given again as they came."""

    def call_name(self, model: str) -> str:
        return model or self.name

    def is_response(self, value: Json) -> bool:
        return True


class Embeddings(Api):
    def call_name(self, model: str) -> str:
        return model if "embed" in model.lower() else f"embeddings {model}".strip()

    def is_response(self, value: Json) -> bool:
        return not value.keys().isdisjoint(("data", "embedding", "embeddings"))


class ChatApi(Api):
    """An API that answers a conversation, whole or as a stream."""

    # The field of a request that holds the conversation.
    history = "messages"
    # Whether each event of a stream has its `type` as its name.
    names_events = False

    def call_name(self, model: str) -> str:
        return model or self.name

    def build(self, answer: Answer, request: Json) -> Json:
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
