"""Dates as the file holds them: ISO 8601 in UTC, to the second or to the day, so that they sort as text."""

import re
from datetime import UTC, datetime

from graphmind.text.times import parse_moment

_WRITTEN = re.compile("....-..-..T..:..:..Z")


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
    start = parse_moment("since", since, UTC, datetime.now().astimezone())
    # The first and the last day there are may have no time in UTC.
    return written(min(max(start, datetime(1, 1, 2, tzinfo=UTC)), datetime(9999, 12, 31, tzinfo=UTC)))
