"""Moved to `graphmind.text.times`."""

from graphmind.text.times import (
    LAST_TIME,
    PERIOD_AROUND,
    clamped,
    day_around,
    hour_around,
    iso,
    milliseconds,
    moment,
    parse_age,
    parse_time,
    parse_zone,
)

__all__ = [
    "LAST_TIME",
    "PERIOD_AROUND",
    "clamped",
    "day_around",
    "hour_around",
    "iso",
    "milliseconds",
    "moment",
    "parse_age",
    "parse_time",
    "parse_zone",
]
