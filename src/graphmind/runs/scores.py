"""What makes a score valid."""

import time
from math import inf
from typing import SupportsFloat

from msgspec.structs import replace

from graphmind.errors import InputError
from graphmind.runs.model import Score
from graphmind.runs.payloads.privacy import MAX_LABEL

MAX_COMMENT = 10_000
# Scores are summed and subtracted, and a larger one would cost the others their precision.
MAX_VALUE = 1e9
# A filter such as `helpful<1` could not name a score with one of these.
_COMPARISONS = frozenset("<>=!")
# A thumb given in the viewer is kept under this in place of an execution's id, so that it replaces no other score.
THUMB = "(viewer)"


def new_score(run_id: object, name: object, value: object, comment: object = "") -> Score:
    """Returns the score that a person or a program gives now, or raises an error that says what is wrong with it."""
    if not (isinstance(run_id, str) and run_id.strip() and len(run_id) <= MAX_LABEL):
        raise InputError(
            f"A score needs its run's id, of at most {MAX_LABEL} characters. It was given {_shown(run_id)}."
        )
    if not (isinstance(name, str) and name.strip() and len(name) <= MAX_LABEL and _COMPARISONS.isdisjoint(name)):
        raise InputError(
            f"A score's `name` is text such as helpful, of at most {MAX_LABEL} characters and without <, >, = or !. "
            f"It was given {_shown(name)}."
        )
    if not (isinstance(value, SupportsFloat) and abs(_as_float(value)) <= MAX_VALUE):
        raise InputError(
            f"A score's `value` is a number within ±{MAX_VALUE:,.0f}, such as 1 for good and 0 for bad. "
            f"It was given {_shown(value)}."
        )
    if not isinstance(comment, str | None) or len(comment or "") > MAX_COMMENT:
        raise InputError(f"A score's `comment` is text of at most {MAX_COMMENT:,} characters.")
    return Score(run_id=run_id.strip(), name=name.strip(), value=float(value), at=time.time_ns(), comment=comment or "")


def new_thumb(run_id: object, value: float | None) -> Score:
    """Returns the score of a thumb in the viewer. One without a value takes the earlier one back."""
    return replace(new_score(run_id, "helpful", 0), value=value, execution_id=THUMB)


def is_storable(score: Score) -> bool:
    """Returns whether a reported score says what it judges, under which name, and with what verdict."""
    is_withdrawal = score.execution_id == THUMB
    has_verdict = bool(score.label or is_withdrawal) if score.value is None else abs(score.value) <= MAX_VALUE
    return has_verdict and bool(score.name.strip() and (score.run_id or score.response_id))


def _as_float(value: SupportsFloat) -> float:
    """Takes NumPy's numbers and `Decimal` too. What has no float is out of every range."""
    try:
        return float(value)
    except (OverflowError, TypeError, ValueError):
        return inf


def _shown(value: object) -> str:
    return repr(value)[:100]
