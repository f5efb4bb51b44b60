"""Messages and their parts, whoever wrote them. `rest` always holds the fields that were not understood."""

from typing import Any, Literal

from msgspec import Struct

# The role of a message that only describes a tool on offer.
TOOL_DEFINITION = "tool definition"

Json = dict[str, Any]


class _MessagePart(Struct, kw_only=True, omit_defaults=True, rename="camel"):
    rest: dict[str, Any] = {}


class Text(_MessagePart, tag="text"):
    text: str


class Reasoning(_MessagePart, tag="reasoning"):
    text: str
    # The provider's proof that the reasoning is its own, which it wants back unchanged.
    signature: str = ""


class Media(_MessagePart, tag="media"):
    """An image, or any other file."""

    kind: Literal["image", "file"]
    media_type: str = ""
    name: str = ""
    # Standard base64, if the payload holds the content itself.
    data: str = ""
    # Where the content is kept instead. It is never fetched.
    url: str = ""


class ToolCall(_MessagePart, tag="tool_call"):
    arguments: Any
    name: str = ""
    id: str = ""


class ToolResult(_MessagePart, tag="tool_result"):
    result: Any
    name: str = ""
    # The id of the call that it answers.
    id: str = ""
    is_error: bool = False
    media: list[Media] = []


class Data(_MessagePart, tag="data"):
    """A part of no known kind, as it was recorded."""

    value: Any


Part = Text | Reasoning | Media | ToolCall | ToolResult | Data


class Message(Struct, omit_defaults=True, rename="camel"):
    # `system`, `user`, `assistant` or `tool`; any other role is as it was recorded.
    role: str
    parts: list[Part]
    name: str = ""
    # In the provider's own word.
    finish_reason: str = ""
    rest: dict[str, Any] = {}

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))


class Conversation(Struct, omit_defaults=True):
    messages: list[Message]
    rest: dict[str, Any] = {}


# A reader takes the fields that it understands, so that what remains is what nobody did.


def take(fields: Json, *keys: str) -> Any:
    """Removes and returns the first of the fields that is there and not null."""
    for key in keys:
        if fields.get(key) is not None:
            return fields.pop(key)
    return None


def take_text(fields: Json, *keys: str) -> str:
    """Removes and returns the first of the fields that is a string, or returns ""."""
    for key in keys:
        if isinstance(fields.get(key), str) and (text := fields.pop(key)):
            return str(text)
    return ""


def unwrap(fields: Json, *keys: str) -> str:
    """Puts the fields of the first of these that is an object in its place. Returns its key, or ""."""
    for key in keys:
        if isinstance(fields.get(key), dict):
            fields.update(fields.pop(key))
            return key
    return ""


def unwrapped(fields: Json, key: str) -> Json:
    """Returns a copy with the fields of the object under this key in its place."""
    unwrap(copy := dict(fields), key)
    return copy


def remaining(fields: Json) -> Json:
    """Returns the fields that hold something."""
    return {key: value for key, value in fields.items() if value not in (None, "", [], {})}
