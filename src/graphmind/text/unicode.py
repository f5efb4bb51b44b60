"""Turning bytes into text, and mending text. A broken character always becomes U+FFFD."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from json import detect_encoding
from typing import Any

# The first two branches step over an escaped backslash and a whole pair.
_ESCAPE = re.compile(r"\\(?:\\|u[dD][89abAB]\w\w\\u[dD][c-fC-F]\w\w|(u[dD][89a-fA-F][0-9a-fA-F]{2}))")
_PIECE = 128


def decode(data: bytes) -> str:
    """Returns the text in UTF-8, UTF-16 or UTF-32, without its byte order mark."""
    return data.decode(detect_encoding(data), "replace")


def decode_stream(stream: Any) -> io.TextIOWrapper:
    """Does what `decode` does, for a binary stream that has `peek`."""
    return io.TextIOWrapper(stream, detect_encoding(stream.peek(4)), "replace")


def decode_strictly(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yields the text of a file's pieces, or raises UnicodeDecodeError. For files where a guess would lose data."""
    rest = iter(pieces)
    first = next(rest, b"")
    yield from codecs.iterdecode(chain([first], rest), detect_encoding(first))


def repair(text: str) -> str:
    """Replaces each lone surrogate, which UTF-8 cannot hold. JavaScript leaves one when it cuts an emoji in half."""
    return text if text.isascii() else text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def repair_escapes(json_text: str) -> str:
    """Replaces each lone surrogate that a JSON text spells as an escape."""
    return _ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], json_text)


def decomposed(text: str) -> str:
    """Returns the text in NFKD. Python's own takes quadratic time to order a long run of combining marks."""
    if unicodedata.is_normalized("NFKD", text):
        return text
    text = "".join(unicodedata.normalize("NFKD", text[start : start + _PIECE]) for start in range(0, len(text), _PIECE))
    if unicodedata.is_normalized("NFKD", text):
        return text
    runs = groupby(text, key=lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
