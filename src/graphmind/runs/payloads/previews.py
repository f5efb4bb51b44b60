"""Short forms of payloads, texts and notes."""

from typing import Any

from graphmind.text import jsontext
from graphmind.text.hints import hints
from graphmind.text.wording import shortened

PREVIEW = 4000
WINDOW = 20_000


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


def where_the_rest_is() -> str:
    return f"{hints().tool('get_node')} has all of it."


def slice_of(text: str, start: int, end: int) -> str:
    """Returns a part of the text, with "…" at each end where there is more."""
    return f"{'…' if start > 0 else ''}{text[start:end]}{'…' if end < len(text) else ''}"


def latest_notes(notes: list[str], size: int) -> list[str]:
    kept: list[str] = []
    for note in reversed(notes):
        if size <= 0:
            left_out = len(notes) - len(kept)
            return [f"({left_out} older notes are left out: {hints().tool('open_nodes')} has them.)", *kept]
        kept.insert(0, shortened(note, max(size, 100)))
        size -= len(note) + 3
    return kept
