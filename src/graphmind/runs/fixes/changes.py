"""What differs between a failed call and a later one, and what an error's message blames."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from graphmind.text.patterns import deferred
from graphmind.text.shell import file_name

# An error that blames what it was given, where another spelling may be the cure.
_BAD_INPUT = deferred(
    r"not ?found|no such|n.t exist|not exist|unknown|invalid|unrecogni|not (?:a )?valid|malformed|syntax|expected|"
    r"(?:n.t|not|unable to|failed to) (?:find|open|parse|access|locate|resolve|match)|missing|illegal|bad option|"
    r"no match|must be|no module|enoent|not defined|no rule|no tasks?\b|deprecated|n.t supported|unsupported|"
    r"not supported|not allowed|no longer|usage:|requires? |no_script",
    re.I,
)
# A test's or a compiler's verdict on the code, which says nothing against the command.
_OF_THE_CODE = deferred(
    r"FAIL|\.\w+(?::\d+)+:? |\.\w+\(\d+,\d+\)|^\w+: (?:\d+:\d+ +error|●|\u203a|\d+\) |not ok|error\[)|"
    r"Assertion|CONFLICT"
)
_TIMED_OUT = deferred(r"(?i)command (?:timed out|was automatically cancelled)")
_MENDS = deferred(r"(?<![a-z])(?:install|ci|add|sync|tidy|fix|build|up|start|seed|setup)\b|fmt|format|gen|migrat")
# A chat does these all the time.
_ROUTINE = deferred(r"git (?:-C \S+ )?(?:add|push)\b|gh (?:pr|issue|api)\b|curl\b")
_ASKS_FOR_ROUTINE = deferred(r"(?i)\badd|staged|modified|untracked|push|upstream")
_WORD = deferred(r"[^\W_]+")
_DIGITS = deferred(r"\d+")
# In words. A long text, such as a script, may have words added and removed.
_LONG_TEXT, _LONGEST = 12, 400
_ALIKE = 0.8


class CallChange(NamedTuple):
    target: str
    """What a failing call must be aimed at, to be helped by this. Empty if the error's message says that already."""
    remedy: str
    """What was done, in words that are the same wherever the same is done."""
    proof: Literal["named", "likely", "guess"]
    """`named`: the error or the call itself explains it. `likely`: it is the fix if nothing else changed.
    `guess`: only repeats can tell."""
    is_obvious: bool = False
    """Once the error is there, this adds nothing to it. Beforehand it is still worth knowing."""


def blames_input(message: str) -> bool:
    return _BAD_INPUT.search(message) is not None and not blames_code(message)


def blames_code(message: str) -> bool:
    return _OF_THE_CODE.search(message) is not None


def timed_out(message: str) -> bool:
    return _TIMED_OUT.search(message) is not None


def may_mend(step: str, message: str) -> bool:
    """A call that passes the second time may have been lucky, so not every step gets the credit for that."""
    if _ROUTINE.match(step):
        return _ASKS_FOR_ROUTINE.search(message) is not None
    return not blames_code(message) or _MENDS.search(step) is not None


def names(message: str, word: str) -> bool:
    return len(word) > 1 and word in message and bool(re.search(rf"(?<![\w-]){re.escape(word)}(?![\w/-])", message))


def is_respelled(old: str, new: str, message: str) -> bool:
    """Returns whether `new` is `old` written another way, or with a slip mended that the error complains of."""
    old_words, new_words = _WORD.findall(old.casefold()), _WORD.findall(new.casefold())
    if old_words and "".join(old_words) == "".join(new_words):
        return True
    if not blames_input(message):
        return False
    if sorted(old_words) == sorted(new_words) or ("." in file_name(old) and file_name(old) == file_name(new)):
        return True
    # The same name with more or less in front, such as a folder or a plug-in's name.
    short, long = sorted((old, new), key=len)
    if short and long.endswith((f"/{short.removeprefix('./')}", f":{short}")):
        return True
    if min(len(old_words), len(new_words)) >= _LONG_TEXT and "/" not in old.partition(" ")[0]:
        return _same_numbers(old, new) and _likeness(old_words[:_LONGEST], new_words[:_LONGEST]) >= _ALIKE
    return 0 < len(old_words) == len(new_words) <= _LONGEST and all(map(_is_same_word, old_words, new_words))


def _is_same_word(old: str, new: str) -> bool:
    return old == new or (_same_numbers(old, new) and _likeness(old[:_LONGEST], new[:_LONGEST]) >= _ALIKE)


def _same_numbers(old: str, new: str) -> bool:
    """Order 1002 is no correction of order 1001."""
    return _DIGITS.findall(old) == _DIGITS.findall(new)


def _likeness(old: Sequence[str], new: Sequence[str]) -> float:
    from difflib import SequenceMatcher  # Late, since few comparisons get this far.

    return SequenceMatcher(None, old, new, autojunk=False).ratio()
