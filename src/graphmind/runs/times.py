"""Times, which are stored as nanoseconds since the epoch, from and to the forms that people use."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from graphmind.errors import InputError
from graphmind.runs.model import MILLISECOND, SECOND

# Far beyond any real time, and safe to add to in a 64-bit column.
LAST_TIME = 2**62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Without a zone, which would double the time that writing it takes.
_BARE_EPOCH = _EPOCH.replace(tzinfo=None)
_MILLISECOND = timedelta(milliseconds=1)
_AGE = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?) ?(s|m|h|d|w|(?:second|minute|hour|day|week)s?)(?: ago)?")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_LONG_NUMBER = re.compile(r"\s*[0-9]{9}")
_OFFSET = re.compile(r"([+-])([01][0-9]):?([0-5][0-9])")
# Python imports a package for each part of a name that the system lacks, which fails in many ways on other text.
_ZONE_NAME = re.compile(r"[A-Za-z][\w+-]{0,40}(?:/[A-Za-z][\w+-]{0,40}){0,3}", re.A)


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def iso(nanoseconds: int) -> str:
    return (_BARE_EPOCH + nanoseconds // MILLISECOND * _MILLISECOND).isoformat("T", "milliseconds") + "Z"


def milliseconds(nanoseconds: int) -> float:
    return round(nanoseconds / MILLISECOND, 3)


def clamped(nanoseconds: int) -> int:
    """Returns the nearest time that can be stored."""
    return nanoseconds if 0 <= nanoseconds <= LAST_TIME else max(0, min(nanoseconds, LAST_TIME))


def day_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the day that holds `time` begins and ends. It has 23 or 25 hours when the clocks change."""
    midnight = datetime.combine(moment(time).astimezone(zone), datetime.min.time(), zone)
    return _nanoseconds(midnight), _nanoseconds(midnight + timedelta(days=1))


def hour_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the hour that holds `time` begins and ends."""
    start = _nanoseconds(moment(time).astimezone(zone).replace(minute=0, second=0, microsecond=0))
    return start, start + 3600 * SECOND


# The groupings by time, each with the function that gives a time's period.
PERIOD_AROUND = {"day": day_around, "hour": hour_around}


def parse_age(text: str) -> int | None:
    """Returns the nanoseconds in an age such as `30d`, or None for other text."""
    match = _AGE.fullmatch(text.strip().lower())
    return int(float(match[1]) * _UNIT_SECONDS[match[2][0]] * SECOND) if match else None


def parse_time(argument: str, text: str, zone: tzinfo, now: int) -> int:
    """Returns the time that an age, a date or a date with a time names. A date means the midnight that begins it."""
    if (age := parse_age(text)) is not None:
        return clamped(now - age)
    if (word := text.strip().lower()) in ("today", "yesterday"):
        today, _ = day_around(now, zone)
        return today if word == "today" else day_around(today - 1, zone)[0]
    try:
        # Python would read some counts of milliseconds, such as 1790010112345, as a time in the year 1790.
        given = datetime.fromisoformat("" if _LONG_NUMBER.match(text) else text.strip())
    except ValueError:
        raise InputError(
            f"`{argument}` takes an age such as 7d or 12h, or a date such as 2026-09-21 or 2026-09-21T14:30. "
            f"It was given {text[:100]!r}."
        ) from None
    return _nanoseconds(given if given.tzinfo else given.replace(tzinfo=zone))


def parse_zone(name: str) -> tzinfo:
    """Returns the time zone with a name such as `Europe/Berlin`, or an offset such as `+05:30`."""
    if name.upper() == "UTC":
        return UTC
    if match := _OFFSET.fullmatch(name):
        return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3])))
    if _ZONE_NAME.fullmatch(name):
        from zoneinfo import ZoneInfo

        with suppress(LookupError, ValueError, OSError):
            return ZoneInfo(name)
    raise InputError(
        f"`timeZone` takes a name such as Europe/Berlin, or an offset such as +05:30. It was given {name[:100]!r}."
    )


def _nanoseconds(when: datetime) -> int:
    return clamped((when - _EPOCH) // timedelta(microseconds=1) * 1000)
