"""Observations that are objects with a text and a time, as forks of the official memory server write them."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from graphmind.memory.facts import dates, keys
from graphmind.memory.limits import quoted
from graphmind.memory.storage.stream import Malformed

_TEXT_KEYS = ("text", "content", "observation")
_TIME_KEYS = ("timestamp", "createdAt", "created_at", "date")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 10**11


def flatten(record: dict[str, Any]) -> None:
    """Turns an entity's observations into strings, and their times into its dates."""
    items = record.get("observations")
    if not isinstance(items, list) or not any(isinstance(item, dict) for item in items):
        return
    texts = []
    for item in items:
        if not isinstance(item, dict):
            texts.append(item)
            continue
        text = next((item[key] for key in _TEXT_KEYS if key in item), None)
        if not isinstance(text, str):
            raise Malformed('an observation that is an object needs a "text" that is a string')
        texts.append(text)
        if time := next((item[key] for key in _TIME_KEYS if item.get(key)), None):
            record.setdefault(keys.DATE_PREFIX + text, _date(time, text))
    record["observations"] = texts


def _date(time: object, text: str) -> str:
    written = str(bytes(time), "ascii") if isinstance(time, msgspec.Raw) else str(time).strip()
    try:
        if len(written) > 8 and written.replace(".", "", 1).isdigit():
            seconds = float(written)
            return dates.written(
                datetime.fromtimestamp(seconds / 1000 if seconds > _MILLISECONDS_FROM else seconds, UTC)
            )
        return dates.normalized(written)
    except (ValueError, OverflowError, OSError):
        raise Malformed(
            f"the time {quoted(written)} of {quoted(text)} is neither ISO 8601, such as 2026-03-01T09:30:00Z, "
            "nor seconds or milliseconds since 1970"
        ) from None
