"""Server-sent events, in which most APIs stream."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Any

from graphmind.text import jsontext, unicode

# The pieces of a reply, each with the time at which it came.
Chunks = list[tuple[int, bytes]]
# The data of an event in a stream. One that is no JSON object, or that has another name, is its whole text.
Event = dict[str, Any] | str

# A line may end in any of three ways, and an empty line ends an event.
_END_OF_EVENT = re.compile(rb"(?>\r\n|\r|\n){2,}+")


def read_events(chunks: Chunks, name_field: str) -> Iterator[tuple[int, Event]]:
    """Yields each event of a stream with the time of the chunk that brought its last line."""
    body = b"".join(chunk for _, chunk in chunks)
    chunk_ends = list(accumulate(len(chunk) for _, chunk in chunks))
    start = 0
    for end in _END_OF_EVENT.finditer(body):
        if text := _text(body[start : end.start()]):
            yield chunks[bisect_left(chunk_ends, end.start())][0], _event(text, name_field)
        start = end.end()
    # A last event may lack its empty line. One that the stream broke off in never reached the client.
    if (text := _text(body[start:])) and (data_of(text) is not None or is_done(text)):
        yield chunks[-1][0], _event(text, name_field)


def data_of(event: Event) -> object:
    """Returns an event's data as JSON, or None if it is not that."""
    if not isinstance(event, str):
        return event
    try:
        # Gemini writes an error into a stream as bare JSON.
        return jsontext.loads(event if event.startswith("{") else data_text(event))
    except (ValueError, RecursionError):
        return None


def data_text(event: str) -> str:
    return "\n".join(_values(event, "data"))


def is_done(event: Event) -> bool:
    """Whether it is the mark that ends a stream of Chat Completions."""
    return isinstance(event, str) and data_text(event) == "[DONE]"


def is_named_error(event: Event) -> bool:
    return isinstance(event, str) and _values(event, "event")[-1:] == ["error"]


def written(event: Event, name_field: str) -> bytes:
    """Returns an event as it is sent. What it has under `name_field` is also its name."""
    if isinstance(event, str):
        return unicode.repair(f"{event}\n\n").encode()
    name = f"event: {event[name_field]}\n" if name_field in event else ""
    return b"%bdata: %b\n\n" % (unicode.repair(name).encode(), jsontext.encode(event))


def _text(block: bytes) -> str:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("utf-8-sig", "replace").strip("\n")


def _event(text: str, name_field: str) -> Event:
    """Returns the event's data, if `written` makes the same event from that alone. Otherwise it stays text."""
    data = data_of(text)
    if not isinstance(data, dict) or not all(line.startswith(("data", "event:", ":")) for line in text.split("\n")):
        return text
    return data if _values(text, "event") == ([data[name_field]] if name_field in data else []) else text


def _values(event: str, field: str) -> list[str]:
    # Not `splitlines`, which also splits at characters that JSON may hold bare.
    lines = (line.partition(":") for line in event.split("\n"))
    return [value.strip(" ") for name, _, value in lines if name == field]
