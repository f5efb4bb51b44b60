"""Keeping an answer small enough for an assistant's context."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from graphmind.runs import jsontext

T = TypeVar("T")

# Clients refuse about 25,000 tokens. In bytes, because text outside ASCII takes more tokens a character.
MAX_ANSWER_BYTES = 54_000
PREVIEW = 4000
WINDOW = 20_000


def first_that_fits(build: Callable[[int], T], sizes: Iterable[int]) -> T:
    for size in sizes:
        answer = build(size)
        if len(jsontext.encode(answer)) <= MAX_ANSWER_BYTES:
            break
    return answer


def shrinking(size: int, least: int = 1) -> Iterable[int]:
    while size > least:
        yield size
        size = size * 3 // 4
    yield min(size, least) or size


def preview(value: Any, size: int, read_on: str, offset: int = 0) -> Any:
    """The value itself if its JSON is short, or else a window on that JSON. `read_on` has `{}` for the next offset."""
    text = "" if value is None else jsontext.text(value)
    if not text or (len(text) <= size and not offset):
        return value
    start, end = min(offset, len(text)), min(offset + size, len(text))
    note = f"Characters {start} to {end} of {len(text)}."
    if end == len(text):
        return {"truncated": True, "note": note, "preview": text[start:]}
    note += " " + read_on.replace("{}", str(end))
    return {"truncated": True, "note": note, "preview": text[start:end], "nextOffset": end}


def shortened(text: str, size: int) -> str:
    """Both ends are kept: Python puts the telling part of a stack last, and JavaScript first."""
    return text if len(text) <= size else f"{text[: size // 2]} … {text[len(text) - size // 2 :]}"


def latest_notes(notes: list[str], size: int) -> list[str]:
    kept: list[str] = []
    for note in reversed(notes):
        if size <= 0:
            return [f"({len(notes) - len(kept)} older notes are left out: open_nodes has them.)", *kept]
        kept.insert(0, shortened(note, max(size, 100)))
        size -= len(note) + 3
    return kept
