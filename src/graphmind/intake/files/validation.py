"""Checking what a file holds against what it should hold."""

from typing import Any, TypeVar

import msgspec

from graphmind.errors import InputError
from graphmind.providers.usage import Usage
from graphmind.runs.model import Execution
from graphmind.text.times import LAST_TIME

T = TypeVar("T")

_LONGEST_CAUSE = 200
# Far beyond any real count or cost, and small enough to add up.
_MOST_TOKENS, _MOST_DOLLARS = 10**14, 1e9


def converted(value: Any, shape: type[T], *, complaint: str, strict: bool = True) -> T:
    """Returns the JSON value as `shape`. If it does not fit, the error gives the complaint, the cause and the place."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        cause, at, place = str(error).partition(" - at `$")
        raise InputError(f"{complaint}: {cause[:_LONGEST_CAUSE]}{at}{place[:_LONGEST_CAUSE]}.") from None


def check_version(version: object, *, supported: int, of: str) -> None:
    """Refuses a file of Graphmind's own in any other format. `of` names its kind, such as "an export"."""
    if version != supported:
        advice = "Upgrade it." if isinstance(version, int) and version > supported else "The file is damaged."
        raise InputError(f"It is {of} in format {version!r:.20}, and this Graphmind reads {supported}. {advice}")


def execution(fields: Any, *, complaint: str) -> Execution:
    """Returns an execution as Graphmind wrote it. One impossible number would break the totals of all runs."""
    found = converted(fields, Execution, complaint=complaint)
    subtotal = found.subtotal
    possible = {
        "usage": _is_possible(found.usage),
        "subtotal": not subtotal or (_is_possible(subtotal.usage) and 0 <= (subtotal.cost_usd or 0) <= _MOST_DOLLARS),
        "held": abs(found.held) <= LAST_TIME,
        "timeToFirstToken": abs(found.time_to_first_token or 0) <= LAST_TIME,
        "attempt": abs(found.attempt) <= LAST_TIME,
    }
    for field, is_possible in possible.items():
        if not is_possible:
            raise InputError(f"{complaint}: `{field}` holds an impossible number.")
    return found


def _is_possible(usage: Usage | None) -> bool:
    return not usage or all(abs(count or 0) <= _MOST_TOKENS for count in msgspec.structs.astuple(usage))
