"""A way to find one kind of credential."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from graphmind.text.patterns import deferred

# The start and end of a credential in a text.
Range = tuple[int, int]

_COMMONEST_FIRST = " etaoinsrhldcumfpg.ywb-_vk"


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
