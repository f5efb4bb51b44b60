"""When a question says that something was talked about: "yesterday", "last week", "three days ago"."""

import re
from datetime import datetime
from typing import NamedTuple

_WEEKDAYS = "monday tuesday wednesday thursday friday saturday sunday".split()
_DAY = 86_400
_DAYS_IN = {"day": 1, "week": 7, "month": 31}
_NUMBERS = {word: number for number, word in enumerate("one two three four five six seven eight nine ten".split(), 1)}
_NUMBERS |= {"a": 1, "a couple of": 2, "a few": 3, "few": 3}
_COUNT, _UNIT = rf"\d{{1,3}}|{'|'.join(_NUMBERS)}", "|".join(_DAYS_IN)
_PERIOD = re.compile(
    rf"\b(?:(?P<today>today|this (?:morning|afternoon))|(?P<yesterday>yesterday)"
    rf"|last (?P<weekday>{'|'.join(_WEEKDAYS)})"
    rf"|(?P<which>this|past|last) (?:(?P<many>{_COUNT}) )?(?P<units>{_UNIT})s?"
    rf"|(?P<count>{_COUNT}) (?P<unit>{_UNIT})s? ago)\b(?:['’]s)?",
    re.I | re.A,
)


class Period(NamedTuple):
    # In seconds.
    start: float
    end: float


def split_period(question: str, now: float) -> tuple[str, Period | None]:
    """Returns the question without its period, and that period in whole local days. People recall times loosely."""
    if not (found := _PERIOD.search(question)):
        return question, None
    midnight = datetime.fromtimestamp(now).astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
    first, last = (midnight.timestamp() - days * _DAY for days in _days_ago(found, midnight.weekday()))
    return f"{question[: found.start()]} {question[found.end() :]}", Period(first, last + _DAY)


def _days_ago(found: re.Match[str], weekday: int) -> tuple[int, int]:
    """Returns how many days ago the period began, and how many days ago it ended."""
    said = {name: text.lower() for name, text in found.groupdict("").items()}
    if said["unit"]:
        length = _DAYS_IN[said["unit"]]
        middle, leeway = _number(said["count"]) * length, max(1, length // 2)
        return middle + leeway, max(0, middle - leeway)
    if said["units"]:
        # Last week may be the past seven days, or the week before this one.
        count = _number(said["many"]) if said["many"] else 2 if said["which"] == "last" else 1
        return count * _DAYS_IN[said["units"]], 0
    days = (weekday - _WEEKDAYS.index(said["weekday"]) - 1) % 7 + 1 if said["weekday"] else int(bool(said["yesterday"]))
    return days, days


def _number(text: str) -> int:
    return _NUMBERS.get(text) or int(text)
