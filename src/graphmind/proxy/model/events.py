"""Server-sent events, in which all the providers stream."""

import re
from collections.abc import Iterable, Iterator

from graphmind.intake import lenient_json
from graphmind.proxy.model.apis import Event
from graphmind.runs.payloads import jsontext

_END_OF_EVENT = re.compile(rb"\r?\n\r?\n|\r\r")


def read_events(chunks: Iterable[tuple[int, bytes]], named: bool) -> Iterator[tuple[int, Event]]:
    """Yields each event of a stream with the time of the chunk that completed it."""
    pending, time = bytearray(), 0
    for time, chunk in chunks:
        start, searched = 0, max(0, len(pending) - 3)
        pending += chunk
        for end in list(_END_OF_EVENT.finditer(bytes(pending[searched:]))):
            if block := pending[start : searched + end.start()].strip():
                yield time, _event(block.decode("utf-8-sig", "replace"), named)
            start = searched + end.end()
        del pending[:start]
    if pending.strip():
        yield time, _event(pending.strip().decode("utf-8-sig", "replace"), named)


def data_of(event: Event) -> object:
    """Returns an event's data as JSON, or None if it is not that."""
    if not isinstance(event, str):
        return event
    try:
        return lenient_json.DECODER.decode("\n".join(_fields(event, "data:")))
    except (ValueError, RecursionError):
        return None


def written(event: Event, named: bool) -> bytes:
    if isinstance(event, str):
        return f"{event}\n\n".encode()
    name = f"event: {event['type']}\n" if named and "type" in event else ""
    return b"%bdata: %b\n\n" % (name.encode(), jsontext.encode(event))


def _event(block: str, named: bool) -> Event:
    data = data_of(block)
    if isinstance(data, dict) and _fields(block, "event:") == ([data["type"]] if named and "type" in data else []):
        return data
    return block


def _fields(block: str, name: str) -> list[str]:
    # Not `splitlines`, which also splits at characters that JSON may hold bare.
    return [line[len(name) :].strip() for line in block.replace("\r", "\n").split("\n") if line.startswith(name)]
