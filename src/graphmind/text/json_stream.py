"""Reading JSON a piece at a time, so that a large file is never in memory whole."""

import json
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from graphmind.errors import InputError
from graphmind.text import unicode

# Files joined with `cat` have a byte order mark in the middle.
_GAP = re.compile("[ \t\r\n\ufeff]*")
_SEPARATOR = re.compile("[ \t\r\n]*(,?)[ \t\r\n]*")
_BLANKS = re.compile(r"\{?[ \t\r]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_NEXT_VALUE = re.compile(r"[}\]]\s*+[{\[]")
_BATCH_CHARS = 2**19
_LONG = 2**23
# Longer than any literal or escape that the end of a piece could cut in two.
_TAIL = 16
_SLIPS = {
    "<<<<<<<": "a git conflict is unresolved: after `graphmind init`, `git checkout -m FILE` merges it fact by fact",
    "```": "remove the Markdown fence",
    **dict.fromkeys(("//", "/*", "#"), "JSON has no comments"),
}


class Malformed(InputError):
    """Why a file's content cannot be read, and where, as a clause that a caller puts into its own sentence."""


class TooLong(Malformed):
    """One value is longer than the caller allows."""


def _integer(digits: str) -> int | str:
    try:
        return int(digits)
    except ValueError:  # Python refuses thousands of digits, which take quadratic time.
        return digits


LENIENT = json.JSONDecoder(parse_int=_integer)


def text_pieces(pieces: Iterable[bytes]) -> Iterator[str]:
    """Yields a file's text, or names the line at which it is no text."""
    line = 1
    try:
        for text in unicode.decode_strictly(pieces):
            line += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise Malformed(f"line {line} is not {error.encoding.upper()} text; save the file as UTF-8") from None


class JsonStream:
    """The JSON values in a file: one alone, one a line, or back to back. Arrays and objects can be read in parts."""

    def __init__(self, pieces: Iterable[bytes], decoder: json.JSONDecoder = LENIENT, longest: float = math.inf) -> None:
        self._pieces = text_pieces(pieces)
        self._decode = decoder.raw_decode
        self._longest = longest
        self._text = ""
        self._at = self._value_start = 0
        self._has_surrogates = False
        # A place in `_text` whose line is known, from which counting goes on.
        self._counted, self._counted_line = 0, 1
        # How many characters of the first line in `_text` have been dropped.
        self._dropped_columns = 0

    @property
    def line(self) -> int:
        """The line on which the value just read, or about to be read, starts."""
        return self._line_at(self._value_start)

    def has_more(self) -> bool:
        self._at = self._value_start = self._match(_GAP).end()
        return self._at < len(self._text)

    def at_object_of_several_lines(self) -> bool:
        if not (self.has_more() and self._text[self._at] == "{"):
            return False
        end = self._match(_BLANKS).end()
        return self._text.startswith("\n", end)

    def at_array(self) -> bool:
        return self.has_more() and self._text[self._at] == "["

    def value(self) -> Any:
        self._value_start = self._at
        while True:
            try:
                value, end = self._parse(self._text, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.pos >= len(self._text) - _TAIL or error.msg.startswith("Unterminated string")
                if not (may_be_cut and self._read_on()):
                    raise self._invalid(error.pos, error.msg.removesuffix(" at")) from None
            except RecursionError:
                raise Malformed(f"the JSON from line {self.line} is nested beyond the limit of 100 levels") from None
            else:
                # A number may go on in the next piece.
                if self._text[end - 1] in '}]"' or end < len(self._text) - _TAIL or not self._read_on():
                    self._at = end
                    return value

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

    def _parse(self, text: str, start: int) -> tuple[Any, int]:
        value, end = self._decode(text, start)
        if self._has_surrogates and _SURROGATE.search(text, start, end):
            repaired = unicode.repair_escapes(text[start:end])
            value = value if text.startswith(repaired, start) else self._decode(repaired)[0]
        return value, end

    def _whole_items(self) -> list[Any]:
        """Returns in one step the items up to the last "}," that has been read, or none if that does not end one."""
        if (end := self._text.rfind("},", self._at, self._at + _BATCH_CHARS)) < 0:
            return []
        try:
            items, length = self._parse(f"[{self._text[self._at : end + 1]}]", 0)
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
            if match.end() < len(self._text) - _TAIL or not self._read_on():
                return match

    def _read_on(self) -> bool:
        """Drops what has been read and at least doubles the rest, which keeps repeated attempts at a value linear.

        Returns whether there was more.
        """
        size = pending = len(self._text) - self._at
        # With a limit, a very long value gets just one more attempt.
        has_limit = self._longest < math.inf
        wanted = self._longest if has_limit and pending > _LONG else 2 * pending
        more = []
        while pending <= self._longest and (piece := next(self._pieces, "")):
            more.append(piece)
            size += len(piece)
            # Without one, read to the end of the line, so that a file on one line is parsed only once.
            if size > wanted and (has_limit or "\n" in piece):
                break
        if pending > self._longest or (size > self._longest and not any(map(_NEXT_VALUE.search, more))):
            raise TooLong(f"the JSON at line {self.line} is over the limit of {self._longest / 2**20:.0f} MB")
        if more:
            self._line_at(self._at)
            self._dropped_columns = self._column(self._at) - 1
            self._text = "".join([self._text[self._at :], *more])
            self._at = self._value_start = self._counted = 0
            self._has_surrogates = _SURROGATE.search(self._text) is not None
        return bool(more)

    def _line_at(self, offset: int) -> int:
        """Counts on from the last offset that was asked for, which is never a later one."""
        self._counted_line += self._text.count("\n", self._counted, offset)
        self._counted = offset
        return self._counted_line

    def _column(self, offset: int) -> int:
        newline = self._text.rfind("\n", 0, offset)
        return offset - newline if newline >= 0 else self._dropped_columns + offset + 1

    def _invalid(self, offset: int, cause: str) -> Malformed:
        before = self._text[:offset].rstrip()
        if slip := next((text for start, text in _SLIPS.items() if self._text.startswith(start, offset)), None):
            cause = slip
        # Python points at the comma from 3.13 on, and before that at the bracket.
        elif "trailing comma" in cause or (before.endswith(",") and self._text.startswith(("]", "}"), offset)):
            offset = offset if "trailing comma" in cause else len(before) - 1
            cause = "a trailing comma: remove it, since no comma may follow the last item"
        return Malformed(f"line {self._line_at(offset)}, column {self._column(offset)} is not valid JSON ({cause})")
