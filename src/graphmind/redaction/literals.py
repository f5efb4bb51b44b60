"""Where a value starts and ends."""

import re
from collections.abc import Iterator
from functools import cache

from graphmind.redaction.rule import Range
from graphmind.text.patterns import deferred

# In JSON inside JSON, a quote has backslashes before it.
QUOTE = r"""\\{0,7}+["'`]"""
# What file viewers, grep and diff put before a line.
LINE_PREFIX = r"(?:[ \t]*+\d{1,7}+(?:[→\t:|│-]| [|│]?)|[\w./-]{1,200}?[:-]\d{1,7}[:-]|[+>]|-(?=  ))?"

_WRAPPER = (
    r"(?:new )?(?:Secret(?:Str|Bytes|String)?|Some|String(?:::from|\.valueOf)?|\[\]byte|bytes|str|Buffer\.from)\("
)
_OPENING = deferred(rf"(?:{_WRAPPER}|Field\((?:default=)?|\(\s{{0,80}})?(?:[bBrRuUfFLN@]{{1,2}})?(\"\"\"|'''|{QUOTE})")
_CLOSING = deferred(QUOTE)
_BETWEEN_ITEMS = deferred(r"\s{0,80}+,?\s{0,80}+")
_BETWEEN_PARTS = deferred(r"[ \t]{0,9}+(?:[+\\]\s{0,80}+)?")


def quoted(text: str, position: int, limit: int | None = None) -> Range | None:
    """Returns the inside of the string literal that starts here. An unclosed one runs to the end of its line."""
    opening = _OPENING.match(text, position)
    if not opening:
        return None
    inside = _inside(opening[1]).match(text, opening.end(), opening.end() + limit if limit else len(text))
    return inside.span() if inside else None


def quoted_items(text: str, position: int) -> Iterator[Range]:
    """Yields the string literals of a list, from the first."""
    return _sequence(text, position, _BETWEEN_ITEMS)


def further_parts(text: str, end: int) -> Iterator[Range]:
    """Yields the string literals that are joined to the one whose inside ends here."""
    if closing := _CLOSING.match(text, end):
        yield from _sequence(text, closing.end(), _BETWEEN_PARTS)


def _sequence(text: str, position: int, between: re.Pattern[str]) -> Iterator[Range]:
    while (gap := between.match(text, position)) and (item := quoted(text, gap.end(), limit=4000)):
        yield item
        closing = _CLOSING.match(text, item[1])
        if not closing:
            return
        position = closing.end()


def line_before(text: str, position: int) -> str:
    """Returns what stands before a position on its line, up to 250 characters."""
    return text[max(0, position - 250) : position].rpartition("\n")[2].rpartition("\\n")[2]


@cache
def _inside(quote: str) -> re.Pattern[str]:
    mark = quote[-1]
    if quote == mark * 3:
        return re.compile(rf"(?:[^{mark}]++|(?!{quote}).)*+")
    if quote == mark:
        return re.compile(rf"(?:[^{mark}\\\n]++|\\.|(?<!{mark}){mark}{mark}(?=\w))*+")
    return re.compile(rf"(?:[^\\\n]++|(?!{re.escape(quote)})\\++.?)*+")
