"""JSON values that follow one another in a file."""

from collections.abc import Iterator
from typing import IO, Any

from graphmind.errors import InputError
from graphmind.text.json_stream import JsonStream, Malformed, TooLong

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
_CHUNK = 1024 * 1024


def documents(stream: IO[bytes], _encoding: str = "") -> Iterator[tuple[int, Any]]:
    """Yields each JSON value with the line where it starts. Only one value at a time is held in memory."""
    values = JsonStream(iter(lambda: stream.read(_CHUNK), b""), longest=MAX_DOCUMENT_BYTES)
    try:
        while values.has_more():
            yield values.line, values.value()
    except Malformed as error:
        cause, advice = str(error), " Write one request a line instead." if isinstance(error, TooLong) else ""
        raise InputError(f"{cause[0].upper()}{cause[1:]}.{advice}") from None
