"""A rule, which finds one kind of credential, and the means by which rules find where a value starts and ends."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property

from graphmind.text.patterns import deferred

# The start and end of a credential in a text.
Range = tuple[int, int]

_COMMONEST_FIRST = " etaoinsrhldcumfpg.ywb-_vk"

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


@dataclass(frozen=True)
class Rule:
    """`read` looks closely wherever the text, in lower case, has `clue` and then the pattern `followed_by`.

    To keep the search linear, `read` may look only a bounded distance beyond the ranges that it returns.
    """

    clue: str
    read: Callable[[str, int], Iterable[Range]]
    followed_by: str = ""

    @cached_property
    def trigger(self) -> re.Pattern[str]:
        return re.compile(f"{re.escape(self.clue)}(?={self.followed_by})")


def any_trigger(rules: Iterable[Rule]) -> Callable[[str], bool]:
    """Returns a test for whether a text has any rule's trigger."""
    # A search is quick over characters that no alternative starts with, so each starts at its clue's rarest one.
    alternatives = defaultdict(list)
    of_common_letters = []
    for rule in rules:
        _, rarest, rest = rule.clue.partition(min(rule.clue, key=lambda each: _COMMONEST_FIRST[::-1].find(each)))
        if rarest in _COMMONEST_FIRST[: _COMMONEST_FIRST.index("u")]:
            of_common_letters.append(rule)
        else:
            alternatives[rarest].append(f"{re.escape(rest)}(?<={re.escape(rule.clue)})(?={rule.followed_by})")
    others = deferred("|".join(f"{re.escape(first)}(?:{'|'.join(rests)})" for first, rests in alternatives.items()))

    def has_trigger(text: str) -> bool:
        for rule in of_common_letters:
            if rule.clue in text and rule.trigger.search(text):
                return True
        return others.search(text) is not None

    return has_trigger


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
