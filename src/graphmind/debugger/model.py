"""Breakpoints, the pauses that they cause, and the decisions that end those."""

from typing import Any, Literal, get_args

from msgspec import UNSET, Struct, UnsetType

from graphmind.runs.model import Failure, Kind

Point = Literal["before", "after", "error"]
Action = Literal["continue", "retry", "inject", "abort"]
POINTS: tuple[Point, ...] = get_args(Point)
ACTIONS: tuple[Action, ...] = get_args(Action)


class Matcher(Struct, frozen=True, forbid_unknown_fields=True):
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
    matcher: Matcher
    # The id of the server that it ends with.
    server: str
    # Step mode is a breakpoint before everything, which is shown as a switch.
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
