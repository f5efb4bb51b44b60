"""Whether a value is another one, corrected."""

import re
from collections.abc import Sequence

from graphmind.text.shell import file_name

# An error that blames what it was given, where another spelling may be the cure.
_BAD_INPUT = re.compile(
    r"not ?found|no such|n.t exist|not exist|unknown|invalid|unrecogni|not (?:a )?valid|malformed|syntax|expected|"
    r"(?:n.t|not|unable to|failed to) (?:find|open|parse|access|locate|resolve|match)|"
    r"no match|must be|no module|enoent",
    re.I,
)
_WRONG_FOLDER = re.compile(r"no such file|enoent|not a git repo|could not find|no \w*file found", re.I)
_WORD = re.compile(r"[^\W_]+")
_DIGITS = re.compile(r"\d+")
# In words. A long text, such as a script, may have words added and removed.
_LONG_TEXT, _LONGEST = 12, 400
_ALIKE = 0.8


def suggests_wrong_folder(message: str) -> bool:
    """Returns whether a command may have failed for being run in the wrong folder."""
    return _WRONG_FOLDER.search(message) is not None


def is_respelled(old: str, new: str, message: str) -> bool:
    """Returns whether `new` is `old` written another way, or with a slip mended that the error complains of."""
    old_words, new_words = _WORD.findall(old.casefold()), _WORD.findall(new.casefold())
    if old_words and old_words == new_words:
        return True
    if not _BAD_INPUT.search(message):
        return False
    if sorted(old_words) == sorted(new_words) or ("." in file_name(old) and file_name(old) == file_name(new)):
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
