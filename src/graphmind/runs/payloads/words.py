"""The words of a payload, as the text index holds them.

Part of the stored format: SQLite removes an entry from the index only when given the same words again.
"""

import re
from functools import lru_cache

from graphmind.text.patterns import deferred
from graphmind.text.unicode import decomposed

_ASCII = bytes(ord(c.lower()) if c.isalnum() else 32 for c in map(chr, range(128))) + bytes(range(128, 256))
_ONLY_ASCII = _ASCII[:128] + b" " * 128
_ALL_ASCII = bytes(range(128))
_ESCAPES = re.compile(rb"\\(?:u[0-9a-f]{4}|.)")
_ACCENTS = deferred("[\u0300-\u036f]+")
_OTHER_MARKS = deferred(r"[^\x00-\x7f](?<!\w)")
# Scripts written without spaces are indexed a character at a time.
_UNSPACED = deferred("([\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff])")


def of_json(data: bytes) -> str:
    """The words in JSON or in a piece of it, with one or more spaces between them."""
    return _spaced(_without_escapes(data))


def unescaped(data: bytes) -> str:
    """JSON or a piece of it, with a space for each escape."""
    return _without_escapes(data).decode(errors="ignore")


def _without_escapes(data: bytes) -> bytes:
    return _ESCAPES.sub(b" ", data) if b"\\" in data else data


@lru_cache(maxsize=4096)
def _is_mark(character: str) -> bool:
    """Returns whether it only stands between words. U+FFFD may be half a character, which does not."""
    return character != "\ufffd" and _spaced_slowly(character).isspace()


def of_text(text: str) -> list[str]:
    return _spaced(text.encode(errors="replace")).split()


def folded(text: str) -> str:
    return _ACCENTS.sub("", decomposed(text).casefold())


def _spaced(data: bytes) -> str:
    # In most texts, all that is not ASCII is arrows, dashes and the like.
    if data.isascii() or all(map(_is_mark, set(data.translate(None, _ALL_ASCII).decode(errors="replace")))):
        return data.translate(_ONLY_ASCII).decode()
    return _spaced_slowly(data.decode(errors="ignore"))


def _spaced_slowly(text: str) -> str:
    text = _OTHER_MARKS.sub(" ", folded(text))
    # Its pattern is slow to compile, and a hook seldom needs it.
    return (text if text.isascii() else " ".join(_UNSPACED.split(text))).encode().translate(_ASCII).decode()
