"""Going through a text with every rule."""

from collections.abc import Iterator
from functools import lru_cache

from graphmind.redaction import assignments, commands, shapes, unquoted
from graphmind.redaction.rule import Range, any_trigger
from graphmind.redaction.values import MASK
from graphmind.text.patterns import deferred

_RULES = [
    *assignments.RULES,
    *shapes.TOKEN_RULES,
    *shapes.URL_RULES,
    *commands.RULES,
    *shapes.PRIVATE_KEY_RULES,
    *unquoted.RULES,
]
_has_trigger = any_trigger(_RULES)

# A search holds Python's interpreter until it ends, so a long text is searched a window at a time.
_WINDOW = 32_000
# No trigger looks further than this, forward or back.
_MARGIN = 600
# Short, since the last window of a growing conversation is searched again at each call.
_REMEMBERED_WINDOW = 8000
# Its last letter would seem to begin the word after it. Spaces take its place, so that no position changes.
_TERMINAL_CODE = deferred(r"(?:\x1b|\\u001b)(?:\[[0-9;?]{0,30}+|\()[A-Za-z](?=\w)")


def may_hold_secret(text: str) -> bool:
    """Says whether plain text or a payload's JSON needs the full search. Most do not."""
    if len(text) <= _REMEMBERED_WINDOW:
        return _has_trigger(_lowered(text))
    starts = range(0, len(text), _REMEMBERED_WINDOW)
    return any(_window_has_trigger(text[at : at + _REMEMBERED_WINDOW + _MARGIN]) for at in starts)


# Cached, since each call of a conversation repeats the messages of the one before.
@lru_cache(maxsize=128)
def _window_has_trigger(window: str) -> bool:
    return _has_trigger(_lowered(window))


def holds_credential(text: str) -> bool:
    return next(_credentials(text), None) is not None


def credentials_in(text: str) -> list[str]:
    return [text[start:end] for start, end in _credentials(text) if start < end]


def mask_text(text: str, *, seldom: bool = False) -> str:
    """Returns the text with a mark in the place of each credential.

    `seldom` gives the same result, and is quicker for a process that masks only a few lines in all its life.
    """
    if len(text) < 8:
        return text
    parts: list[str] = []
    done = 0
    for start, end in sorted(_credentials(text, sifted=not seldom)):
        if start > done or not parts:
            parts += text[done:start], MASK
        done = max(done, end)
    return "".join([*parts, text[done:]])


def _credentials(text: str, *, sifted: bool = True) -> Iterator[Range]:
    if "\x1b" in text or "\\u001b" in text:
        text = _TERMINAL_CODE.sub(lambda code: " " * len(code[0]), text)
    read_up_to = [0] * len(_RULES)
    for start in range(0, len(text), _WINDOW):
        offset = max(0, start - _MARGIN)
        window = _lowered(text[offset : start + _WINDOW + _MARGIN])
        if sifted and not _has_trigger(window):
            continue
        for index, rule in enumerate(_RULES):
            if rule.clue not in window:
                continue
            for match in rule.trigger.finditer(window, start - offset):
                position = offset + match.start()
                if read_up_to[index] <= position < start + _WINDOW:
                    for found in rule.read(text, position):
                        read_up_to[index] = max(read_up_to[index], found[1])
                        yield found


def _lowered(text: str) -> str:
    # The one letter whose lower case is longer would shift every position after it.
    return text.replace("İ", "i").lower()
