"""A host's labels for a run, as text."""

from collections.abc import Mapping
from enum import Enum
from itertools import islice

from graphmind.runs.model import Labels

# More than a run keeps, so that which ones it keeps is decided in one place.
_MOST = 1000


def as_labels(given: Mapping[str, object]) -> Labels:
    """Returns a copy in which each value is a text, or a list of them. None stands for no value."""
    return {str(name): _value(value) for name, value in islice(given.items(), _MOST) if value is not None}


def _value(value: object) -> str | list[str]:
    if isinstance(value, list | tuple | set | frozenset):
        return [_text(item) for item in islice(value, _MOST) if item is not None]
    return _text(value)


def _text(value: object) -> str:
    if isinstance(value, Enum):
        return _text(value.value)
    # As OpenTelemetry's attributes spell them, so that one filter finds both.
    return str(value).lower() if isinstance(value, bool) else str(value)
