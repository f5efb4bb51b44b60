"""The words of a payload, as the text index holds them.

Part of the stored format: SQLite removes an entry from the index only when given the same words again.
"""

import re
import unicodedata

_ASCII = bytes(ord(c.lower()) if c.isascii() and c.isalnum() else 32 for c in map(chr, range(256)))
_ESCAPES = re.compile(rb"\\(?:u[0-9a-f]{4}|.)")
_ACCENTS = re.compile("[\u0300-\u036f]+")
# Scripts written without spaces are indexed a character at a time.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")


def of_json(data: bytes) -> str:
    """The words in JSON or in a piece of it, with one or more spaces between them."""
    if b"\\" in data:
        data = _ESCAPES.sub(b" ", data)
    if data.isascii():
        return data.translate(_ASCII).decode()
    return " ".join(of_text(data.decode(errors="ignore")))


def of_text(text: str) -> list[str]:
    return _WORD.findall(folded(text))


def folded(text: str) -> str:
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
