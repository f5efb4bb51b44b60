"""Breakpoints, the pauses that they cause, and the decisions that end those, with the values that they inject."""

from typing import Any, Literal, get_args

from msgspec import UNSET, Struct, UnsetType

from graphmind.errors import InputError
from graphmind.redaction import MASK
from graphmind.runs.model import Failure, Kind

Point = Literal["before", "after", "error"]
Action = Literal["continue", "retry", "inject", "abort"]
POINTS: tuple[Point, ...] = get_args(Point)
ACTIONS: tuple[Action, ...] = get_args(Action)


class BreakpointMatcher(Struct, frozen=True, forbid_unknown_fields=True):
    """Which calls to pause, and when. A field that is left out matches anything."""

    app: str | None = None
    kind: Kind | None = None
    name: str | None = None
    point: Point = "before"

    def covers(self, app: str) -> bool:
        return self.app in (None, app)

    def matches(self, app: str, kind: str, name: str, point: Point) -> bool:
        return self.point == point and self.kind in (None, kind) and self.name in (None, name) and self.covers(app)


class Breakpoint(Struct, frozen=True, kw_only=True):
    id: str
    matcher: BreakpointMatcher
    # The id of the server that it ends with.
    server: str
    # Step mode is stored as a breakpoint before every call. The viewer shows it as a switch.
    step: bool = False
    # Set by an option of the server's command, so nobody expects it to outlast that command.
    from_option: bool = False


class Pause(Struct, kw_only=True, rename="camel"):
    id: str
    run_id: str
    app: str
    node_id: str
    instance_id: str
    point: Point
    # ISO 8601.
    since: str
    input: Any = None
    output: Any = None
    error: Failure | None = None
    attempt: int | UnsetType = UNSET
    # The caller has already received `output`, so an injected value comes after it and does not replace it.
    appends: bool | UnsetType = UNSET


class ListedPause(Pause, kw_only=True):
    """A pause as its row has it."""

    # The decision is sealed with this.
    public_key: bytes


class Decision(Struct, frozen=True):
    action: Action
    output: Any = None
    # `nobody` when a pause had to end without a decision.
    by: Literal["user", "nobody"] = "user"


CONTINUE = Decision("continue")
UNDECIDED = Decision("continue", by="nobody")


class ShownBreakpoint(Struct, omit_defaults=True):
    id: str
    app: str | None
    kind: Kind | None
    name: str | None
    point: Point
    step: bool = False
    # The latest runs have calls that it matches, and all of those were only observed.
    unpausable: bool = False


class State(Struct, omit_defaults=True, rename="camel"):
    """What a person who is debugging sees."""

    breakpoints: list[ShownBreakpoint]
    step: bool
    pauses: list[Pause]
    # None stands for every app.
    step_apps: list[str | None] = []
    # Breakpoints that ended with their server.
    dropped: list[ShownBreakpoint] = []
    # In the answer to a decision: it is stored, but the program has not taken it yet.
    pending: bool = False


def with_originals(edited: Any, shown: Any, original: Any) -> Any:
    """Returns `edited`, with each part that still equals its part of `shown` taken from `original` instead.

    `shown` is `original` as the person saw it: masked, or as JSON. A mask that is left over is an InputError.
    """
    return _restored(edited, shown, original, "$")


def _restored(edited: Any, shown: Any, original: Any, path: str) -> Any:
    # A hidden output is shown as null.
    if shown is not None and _same(edited, shown):
        return original
    if isinstance(edited, dict):
        if isinstance(shown, dict) and edited.get("truncated") is shown.get("truncated") is True and "preview" in shown:
            raise InputError(f"{path} is only the beginning of a value that was cut. Give the whole value instead.")
        if any(MASK in key for key in edited):
            raise _left_over(f"A key of {path}")
        counterparts = shown if isinstance(shown, dict) else {}
        originals = original if type(original) is dict else counterparts
        return {
            key: _restored(item, counterparts.get(key), originals.get(key, counterparts.get(key)), f"{path}.{key}")
            for key, item in edited.items()
        }
    if isinstance(edited, list):
        items = shown if isinstance(shown, list) else []
        real = original if type(original) in (list, tuple) and len(original) == len(items) else items
        pairs = [(None, None) if at is None else (items[at], real[at]) for at in _places(edited, items)]
        return [_restored(edited[at], was, own, f"{path}[{at}]") for at, (was, own) in enumerate(pairs)]
    if isinstance(edited, str) and MASK in edited:
        raise _left_over(path)
    return edited


def _places(edited: list[Any], shown: list[Any]) -> list[int | None]:
    """Returns where each item was in the shown list, or None where that is not certain."""
    texts, shown_texts = list(map(_text, edited)), list(map(_text, shown))
    if len(edited) == len(shown) and sum(a != b for a, b in zip(texts, shown_texts, strict=True)) <= 1:
        return list(range(len(edited)))
    # Items have moved, come or gone, or several were edited. Two that look alike may hide different secrets.
    only_place: dict[str, int | None] = {}
    for place, text in enumerate(shown_texts):
        only_place[text] = None if text in only_place else place
    return [only_place.get(text) for text in texts]


def _same(a: Any, b: Any) -> bool:
    return bool(a == b) and _text(a) == _text(b)


def _text(value: Any) -> str:
    """Returns text that is equal for equal JSON values: 1 is 1.0 but not true, and the order of keys is nothing."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{key!r}:{_text(value[key])}" for key in sorted(value)) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_text, value)) + "]"
    return repr(int(value) if isinstance(value, float) and value.is_integer() else value)


def _left_over(place: str) -> InputError:
    return InputError(
        f"{place} holds {MASK}, and what it stands for is not certain. A masked value is put back only if it is left "
        "unchanged and in its place. Type the real value, or remove it."
    )
