"""The frames of the WebSocket protocol that the published GraphMind SDKs speak."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from graphmind.errors import InputError
from graphmind.runs.model import Status
from graphmind.text import jsontext

T = TypeVar("T")

PROTOCOL = 1
ANY_RUN = "*"
ENDINGS: tuple[Status, ...] = ("ok", "error", "aborted")


class Frame(Struct, rename="camel"):
    gm: int
    seq: Annotated[int, Meta(ge=0, le=2**62)]
    run_id: Annotated[str, Meta(min_length=1)]
    type: str
    # Milliseconds since the epoch.
    ts: Annotated[float, Meta(ge=0, le=4e12)]
    # Read field by field, so that one of an unexpected type does not spoil the others.
    payload: dict[str, Any] = {}

    def text(self, field: str) -> str:
        value = self.payload.get(field)
        return str(value) if isinstance(value, str | int) else ""

    def choice(self, field: str, choices: tuple[T, ...], default: T) -> T:
        return next((choice for choice in choices if choice == self.payload.get(field)), default)

    def number(self, field: str) -> float | None:
        value = self.payload.get(field)
        return value if isinstance(value, int | float) and 0 <= value < 1e12 else None

    def fields(self, field: str) -> dict[str, Any]:
        value = self.payload.get(field)
        return value if isinstance(value, dict) else {}

    def items(self, field: str) -> list[dict[str, Any]]:
        value = self.payload.get(field)
        return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class OtherProtocolError(InputError):
    pass


def recognizes(document: dict[str, Any]) -> bool:
    return "gm" in document


def parse(text: str | bytes) -> Frame:
    try:
        document = jsontext.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The frame is not JSON: {error}.") from None
    return from_document(document)


def from_document(document: object) -> Frame:
    if isinstance(document, dict) and (version := document.get("gm", PROTOCOL)) != PROTOCOL:
        raise OtherProtocolError(f"The frame has gm {version!r:.20}, and this Graphmind speaks protocol {PROTOCOL}.")
    try:
        return msgspec.convert(document, Frame)
    except msgspec.ValidationError as error:
        raise InputError(f"The frame is not valid: {error}.") from None
