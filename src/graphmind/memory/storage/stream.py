"""Reads JSON a few lines at a time, so that a large file is never in memory whole."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from graphmind.memory.limits import DEPTH_LIMIT
from graphmind.text import unicode

# Files joined with `cat` have a byte order mark in the middle.
_GAP = re.compile("[ \t\r\n\ufeff]*")
_SEPARATOR = re.compile("[ \t\r\n]*(,?)[ \t\r\n]*")
_OPENS_LINES = re.compile(r"\{[ \t\r]*\n")
_BATCH_CHARS = 2**19
_SLIPS = {
    "<<<<<<<": "a git conflict is unresolved (with the merge driver set up, `git checkout -m FILE` resolves it)",
    "```": "remove the Markdown fence",
    **dict.fromkeys(("//", "/*", "#"), "JSON has no comments"),
}


class Malformed(Exception):
    """Why the bytes are not a graph, and where."""


def decoded(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yields the text in pieces of whole lines."""
    decoder = None
    line = 1
    unfinished: list[str] = []
    for piece in chain(pieces, [b""]):
        decoder = decoder or codecs.getincrementaldecoder(json.detect_encoding(piece))()
        try:
            lines, newline, rest = decoder.decode(piece, final=not piece).rpartition("\n")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise Malformed(f"line {line} is not {error.encoding.upper()} text; save the file as UTF-8") from None
        if newline:
            yield "".join([*unfinished, lines, newline])
            line += lines.count("\n") + 1
            unfinished = []
        unfinished.append(rest)
    yield "".join(unfinished)


class JsonStream:
    def __init__(self, pieces: Iterable[bytes], decoder: json.JSONDecoder) -> None:
        self._pieces = map(unicode.repair_escapes, decoded(pieces))
        self._decode = decoder.raw_decode
        self._text = ""
        self._first_line = 1
        self._at = self._value_start = 0

    @property
    def line(self) -> int:
        """The line on which the value just read, or about to be read, starts."""
        return self._line(self._value_start)

    def has_more(self) -> bool:
        self._at = self._value_start = self._match(_GAP).end()
        return self._at < len(self._text)

    def at_object_of_several_lines(self) -> bool:
        return self.has_more() and bool(_OPENS_LINES.match(self._text, self._at))

    def at_array(self) -> bool:
        return self.has_more() and self._text[self._at] == "["

    def value(self) -> Any:
        while True:
            try:
                self._value_start = self._at
                value, self._at = self._decode(self._text, self._at)
                return value
            except json.JSONDecodeError as error:
                # No string or number spans two lines, so only an error at the very end can be for want of more.
                if error.pos < len(self._text) or not self._read_on():
                    raise self._invalid(error.pos, error.msg) from None
            except RecursionError:
                raise Malformed(f"the JSON from line {self.line} is over {DEPTH_LIMIT}") from None

    def items(self) -> Iterator[Any]:
        """Yields the values of the array that starts here."""
        more = self._open("]")
        tried = None
        while more:
            if self._text is tried:
                yield self.value()
            else:
                tried = self._text
                yield from self._whole_items() or [self.value()]
            more = self._next("]")

    def keys(self) -> Iterator[str]:
        """Yields the keys of the object that starts here. The caller reads each one's value."""
        more = self._open("}")
        while more:
            if not self._text.startswith('"', self._at):
                raise self._invalid(self._at, "Expecting property name enclosed in double quotes")
            key = self.value()
            if not self.has_more() or self._text[self._at] != ":":
                raise self._invalid(self._at, "Expecting ':' delimiter")
            self._at += 1
            self.has_more()
            yield key
            more = self._next("}")

    def _whole_items(self) -> list[Any]:
        """Returns in one step the items up to the last "}," that has been read, or none if that does not end one."""
        if (end := self._text.rfind("},", self._at, self._at + _BATCH_CHARS)) < 0:
            return []
        try:
            items, length = self._decode(f"[{self._text[self._at : end + 1]}]")
        except (json.JSONDecodeError, RecursionError):
            return []
        self._at += length - 2
        return list(items)

    def _open(self, closing: str) -> bool:
        """Steps into an array or object, and returns whether it has a first part."""
        self._at += 1
        empty = self.has_more() and self._text[self._at] == closing
        self._at += empty
        return not empty

    def _next(self, closing: str) -> bool:
        """Steps to the next part of an array or object and returns True, or past its end."""
        separator = self._match(_SEPARATOR)
        self._at = separator.end()
        if self._text.startswith(closing, self._at) == bool(separator[1]):
            raise self._invalid(self._at, "Expecting ',' delimiter")
        self._at += not separator[1]
        return bool(separator[1])

    def _match(self, pattern: re.Pattern[str]) -> re.Match[str]:
        while True:
            match = pattern.match(self._text, self._at)
            assert match  # The patterns match the empty string.
            if match.end() < len(self._text) or not self._read_on():
                return match

    def _read_on(self) -> bool:
        """Drops the lines already read and at least doubles the rest. Returns whether there was more."""
        done = self._text.rfind("\n", 0, self._at) + 1
        more, size = [], 0
        while size <= len(self._text) - done and (piece := next(self._pieces, "")):
            more.append(piece)
            size += len(piece)
        if more:
            self._first_line = self._line(done)
            self._text = "".join([self._text[done:], *more])
            self._at -= done
        return bool(more)

    def _line(self, offset: int) -> int:
        return self._first_line + self._text.count("\n", 0, offset)

    def _invalid(self, offset: int, cause: str) -> Malformed:
        before = self._text[:offset].rstrip()
        if slip := next((text for start, text in _SLIPS.items() if self._text.startswith(start, offset)), None):
            cause = slip
        # Python points at the comma from 3.13 on, and before that at the bracket.
        elif "trailing comma" in cause or (before.endswith(",") and self._text.startswith(("]", "}"), offset)):
            offset = offset if "trailing comma" in cause else len(before) - 1
            cause = "a trailing comma: remove it, since no comma may follow the last item"
        column = offset - self._text.rfind("\n", 0, offset)
        return Malformed(f"line {self._line(offset)}, column {column} is not valid JSON ({cause})")
