"""Times, which are stored as nanoseconds since the epoch, from and to the forms that people use."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo

from graphmind.text.hints import bad_argument
from graphmind.text.patterns import deferred

_MILLISECOND = 10**6
_SECOND = 10**9
# Far beyond any real time, and safe to add to in a 64-bit column.
LAST_TIME = 2**62
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Formatting a time takes twice as long if it has a zone.
_BARE_EPOCH = _EPOCH.replace(tzinfo=None)
_ONE_MILLISECOND = timedelta(milliseconds=1)
_AGE = deferred(
    r"(?:([0-9]{1,9}(?:\.[0-9]{1,9})?) ?|(?:this|last|past) (?:([0-9]{1,9}) ?)?)"
    r"(s|m|h|d|w|y|(?:sec|second|min|minute|hr|hour|day|week|month|year)s?)(?: ago)?"
)
# A month and a year are the longest there are, so that `since` leaves out nothing and `--older-than` removes no more.
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "month": 31 * 86400, "y": 366 * 86400}
_MONTH = deferred(r"[0-9]{4}-(?:0[1-9]|1[0-2])")
_LONG_NUMBER = deferred(r"\s*[0-9]{9}")
_OFFSET = deferred(r"([+-])([01][0-9]):?([0-5][0-9])")
# `ZoneInfo` tries to import an unknown name as a package, so only names of this form are passed to it.
_ZONE_NAME = deferred(r"[A-Za-z][\w+-]{0,40}(?:/[A-Za-z][\w+-]{0,40}){0,3}", re.A)


def moment(nanoseconds: int) -> datetime:
    return _EPOCH + timedelta(microseconds=nanoseconds // 1000)


def nanoseconds(time: datetime) -> int:
    """Returns the time since the epoch. One without a zone is taken to be in UTC."""
    return (time - (_EPOCH if time.tzinfo else _BARE_EPOCH)) // timedelta.resolution * 1000


def iso(nanoseconds: int) -> str:
    return (_BARE_EPOCH + nanoseconds // _MILLISECOND * _ONE_MILLISECOND).isoformat("T", "milliseconds") + "Z"


def milliseconds(nanoseconds: int) -> float:
    return round(nanoseconds / _MILLISECOND, 3)


def clamped(nanoseconds: int) -> int:
    """Returns the nearest time that can be stored."""
    return nanoseconds if 0 <= nanoseconds <= LAST_TIME else max(0, min(nanoseconds, LAST_TIME))


def day_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the day that holds `time` begins and ends. It has 23 or 25 hours when the clocks change."""
    midnight = datetime.combine(moment(time).astimezone(zone), datetime.min.time(), zone)
    return _storable(midnight), _storable(midnight + timedelta(days=1))


def hour_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the hour that holds `time` begins and ends."""
    start = _storable(moment(time).astimezone(zone).replace(minute=0, second=0, microsecond=0))
    return start, start + 3600 * _SECOND


def week_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the week that holds `time` begins, on a Monday, and when it ends."""
    day = moment(time).astimezone(zone).date()
    monday = datetime.combine(day - timedelta(days=day.weekday()), datetime.min.time(), zone)
    return _storable(monday), _storable(monday + timedelta(days=7))


def month_around(time: int, zone: tzinfo) -> tuple[int, int]:
    """Returns when the month that holds `time` begins and ends."""
    first = datetime.combine(moment(time).astimezone(zone).replace(day=1), datetime.min.time(), zone)
    return _storable(first), _storable((first + timedelta(days=31)).replace(day=1))


# The groupings by time, each with the function that gives a time's period.
PERIOD_AROUND = {"hour": hour_around, "day": day_around, "week": week_around, "month": month_around}


def parse_age(text: str) -> int | None:
    """Returns the nanoseconds in an age such as `30d`, `1.5 hours` or `last week`, or None for other text."""
    if not (match := _AGE.fullmatch(text.strip().lower())):
        return None
    unit = "month" if match[3].startswith("month") else match[3][0]
    return int(float(match[1] or match[2] or 1) * _UNIT_SECONDS[unit] * _SECOND)


def parse_time(argument: str, text: str, zone: tzinfo, now: int) -> int:
    """Returns the nearest time that can be stored to the one that `parse_moment` finds."""
    return _storable(parse_moment(argument, text, zone, moment(now).astimezone(zone)))


def parse_moment(argument: str, text: str, zone: tzinfo, now: datetime) -> datetime:
    """Returns the time that an age, a date or a date with a time names. A date means the midnight that begins it.

    A date is read in `zone`, and `today` and `yesterday` in the zone of `now`. An error names the `argument`.
    """
    if (word := text.strip().lower()) in ("today", "yesterday"):
        return datetime.combine(now - timedelta(days=word == "yesterday"), datetime.min.time(), now.tzinfo)
    try:
        if (age := parse_age(text)) is not None:
            return now.astimezone(UTC) - timedelta(microseconds=age // 1000)
        if _MONTH.fullmatch(word):
            text = f"{word}-01"
        # Python would read some counts of milliseconds, such as 1790010112345, as a time in the year 1790.
        given = datetime.fromisoformat("" if _LONG_NUMBER.match(text) else text.strip())
    except (ValueError, OverflowError):
        takes = "an age such as 7d or 12h, or a date such as 2026-09-21 or 2026-09-21T14:30"
        raise bad_argument(argument, text, takes) from None
    return given if given.tzinfo else given.replace(tzinfo=zone)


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
    raise bad_argument("timeZone", name, "a name such as Europe/Berlin, or an offset such as +05:30")


def _storable(when: datetime) -> int:
    return clamped(nanoseconds(when))
