"""Dates as the file holds them: ISO 8601 in UTC, to the second or to the day, so that they sort as text."""

import re
from datetime import UTC, datetime, timedelta

from graphmind.errors import InputError
from graphmind.memory.limits import quoted

_WRITTEN = re.compile("....-..-..T..:..:..Z")
_AGE = re.compile(r"([0-9]{1,6}) ?(m|min|minute|h|hour|d|day|w|week|month|y|year)s?(?: ago)?")
_HOURS = {"m": 1 / 60, "h": 1, "d": 24, "w": 7 * 24, "month": 31 * 24, "y": 366 * 24}


def now() -> str:
    return written(datetime.now(UTC))


def written(moment: datetime) -> str:
    """Returns the moment in the file's form. A time without a zone is taken to be in UTC."""
    utc = moment.astimezone(UTC) if moment.tzinfo else moment
    return utc.isoformat(timespec="seconds")[:19] + "Z"


def normalized(text: str) -> str:
    """Returns any ISO 8601 date or time in the file's form. Raises ValueError."""
    moment = datetime.fromisoformat(text)
    try:
        return moment.date().isoformat() if len(text) <= 10 else written(moment)
    except OverflowError as error:
        raise ValueError(error) from None


def all_normalized(texts: list[str]) -> tuple[str, ...]:
    """Does what `normalized` does to each text, and more quickly if all are in the file's form already."""
    if all(map(_WRITTEN.fullmatch, texts)) and all(map(datetime.fromisoformat, texts)):
        return tuple(texts)
    return tuple(map(normalized, texts))


def start_of(since: str) -> str:
    """Returns the date that a caller's `since` means: a date, a time, or an age such as `7d`."""
    phrase = re.sub(r"^(this|last|past) (?=[a-z])", "1 ", since.strip().lower()).replace("yesterday", "today-1")
    if phrase in ("today", "today-1"):
        midnight = datetime.now().astimezone().replace(hour=0, minute=0, second=0)
        return written(midnight - timedelta(days=phrase != "today"))
    try:
        if age := _AGE.fullmatch(phrase):
            return written(datetime.now(UTC) - timedelta(hours=int(age[1]) * _HOURS.get(age[2], _HOURS[age[2][0]])))
        return normalized(since.strip())
    except (ValueError, OverflowError):
        raise InputError(
            f"Bad since: {quoted(since)}. Give a date such as 2026-03-01, an ISO 8601 time, or an age such as 7d."
        ) from None
