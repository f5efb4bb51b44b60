"""Server-sent events, in which all the providers stream."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate

from graphmind.proxy.model.apis import Event
from graphmind.text import jsontext

# A line may end in any of three ways, and an empty line ends an event.
_END_OF_EVENT = re.compile(rb"(?>\r\n|\r|\n){2,}+")


def read_events(chunks: list[tuple[int, bytes]], named: bool) -> Iterator[tuple[int, Event]]:
    """Yields each event of a stream with the time of the chunk that brought its last line."""
    body = b"".join(chunk for _, chunk in chunks)
    chunk_ends = list(accumulate(len(chunk) for _, chunk in chunks))
    start = 0
    for end in _END_OF_EVENT.finditer(body):
        if text := _text(body[start : end.start()]):
            yield chunks[bisect_left(chunk_ends, end.start())][0], _event(text, named)
        start = end.end()
    # A last event may lack its empty line. One that the stream broke off in never reached the client.
    if (text := _text(body[start:])) and (data_of(text) is not None or is_done(text)):
        yield chunks[-1][0], _event(text, named)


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


def written(event: Event, named: bool) -> bytes:
    """Returns an event as it is sent. With `named`, its `type` is also its name."""
    if isinstance(event, str):
        return f"{event}\n\n".encode(errors="replace")
    name = f"event: {event['type']}\n" if named and "type" in event else ""
    return b"%bdata: %b\n\n" % (name.encode(errors="replace"), jsontext.encode(event))


def _text(block: bytes) -> str:
    return block.replace(b"\r\n", b"\n").replace(b"\r", b"\n").decode("utf-8-sig", "replace").strip("\n")


def _event(text: str, named: bool) -> Event:
    """Returns the event's data, if `written` makes the same event from that alone. Otherwise it stays text."""
    data = data_of(text)
    if not isinstance(data, dict) or not all(line.startswith(("data", "event:", ":")) for line in text.split("\n")):
        return text
    return data if _values(text, "event") == ([data["type"]] if named and "type" in data else []) else text


def _values(event: str, field: str) -> list[str]:
    # Not `splitlines`, which also splits at characters that JSON may hold bare.
    lines = (line.partition(":") for line in event.split("\n"))
    return [value.strip(" ") for name, _, value in lines if name == field]
