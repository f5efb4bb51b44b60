"""Which runs a question is about. Tools, commands and the viewer all make their filter with `parse_filter`."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, tzinfo
from typing import Annotated, Any, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from graphmind.checkout import as_recorded
from graphmind.errors import InputError
from graphmind.runs.model import STATUSES, RunSource, Status
from graphmind.runs.payloads.privacy import label
from graphmind.text import times
from graphmind.text.hints import bad_argument, hints
from graphmind.text.patterns import deferred

Sort = Literal["started", "cost", "duration", "tokens"]
SourceChoice = Literal["real", "live", "import", "demo", "replay", "all"]
# The sources of runs that really happened.
REAL: tuple[RunSource, ...] = ("live", "import")

# The facets of a run are what it can be found by, beyond its own columns. These names begin some of them.
LABEL, SCORE, VERDICT = "label.", "score.", "verdict."
FINDING = "finding"
# A file that the run changed: as `RunUpdate.files` names it, and by each other end of its absolute path.
FILE, PATH = "file", "path"
# The id of the run that a replay repeats.
REPLAY_OF = "replayOf"
# What a run used or met. Totals are kept for each of these too.
PARTS = ("model", "tool", "failure")

MAX_CONDITIONS = 20
_WHERE = deferred(r"([^=]*?)(!?=)(.*)", re.S)
_SCORE = deferred(r"([^<>=!]+)(?:(<=|>=|!=|==|<|>|=)([^<>=]+))?")
_NUMBER = deferred(r"[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.I | re.A)


class FacetTest(Struct, frozen=True):
    facet: str
    # None for any value.
    value: str | None = ""
    # For a score: a comparison such as `<`, and the number to compare with.
    comparison: tuple[str, float] | None = None
    negated: bool = False


class RunFilter(Struct, frozen=True, kw_only=True):
    """A run must meet all that is set."""

    # On the run's start, from `since` up to but not including `until`.
    since: int | None = None
    until: int | None = None
    app: str | None = None
    status: Status | None = None
    # The empty string asks for runs that have none.
    conversation: str | None = None
    user: str | None = None
    facets: tuple[FacetTest, ...] = ()
    # With none, a list has all runs, and `Reader.counted` chooses for the questions that count.
    source: SourceChoice | None = None
    # Only runs in which a failure arose.
    failing: bool = False
    # Only the runs with these numbers, as a search finds them.
    numbers: frozenset[int] | None = None
    # Only runs with one of these pairs of `project` and `chat`. The store's reader sets it, and no argument does.
    origins: frozenset[tuple[str, str]] | None = None
    # Where days begin.
    zone: tzinfo = UTC

    @property
    def sources(self) -> tuple[RunSource, ...] | None:
        """The sources that a run may have, or None for any."""
        if self.source is None or self.source == "all":
            return None
        return REAL if self.source == "real" else (self.source,)

    @property
    def needs_summaries(self) -> bool:
        """Whether it tests something that is known only once a run has been added up."""
        return bool(self.facets)

    @property
    def is_empty(self) -> bool:
        return self == RunFilter(zone=self.zone)


ALL_RUNS = RunFilter()


class FilterArgument(Struct, frozen=True):
    """How an argument of `parse_filter` is offered. Tools, commands and the viewer's API all read it from there."""

    help: str
    # What `--help` calls its value.
    metavar: str = ""
    # As JSON, for the error that a tool gives when the value has the wrong type.
    example: str = ""
    # The command's option, if it is shorter than the argument's name.
    option: str = ""


def parse_filter(
    *,
    since: Annotated[
        str | None, FilterArgument("Only runs that began then or later: 7d, 12h, today, 2026-09-21.", "WHEN", '"7d"')
    ] = None,
    until: Annotated[str | None, FilterArgument("Only runs that began before then.", "WHEN", '"2026-09-21"')] = None,
    time_zone: Annotated[
        str | None,
        FilterArgument("Where dates and days begin: Europe/Berlin.  [default: UTC]", "ZONE", '"Europe/Berlin"'),
    ] = None,
    app: Annotated[str | None, FilterArgument("Only this app's runs.", "NAME")] = None,
    status: Annotated[Status | None, FilterArgument("Only runs with this status.")] = None,
    conversation_id: Annotated[
        str | None, FilterArgument("Only this conversation's runs.", "ID", '"chat-7"', option="--conversation")
    ] = None,
    user_id: Annotated[str | None, FilterArgument("Only this user's runs.", "ID", '"42"', option="--user")] = None,
    where: Annotated[
        list[str] | None,
        FilterArgument(
            "Such as release=v42, or file=PATH for a changed file. It can be repeated.",
            "LABEL=VALUE",
            '["release=v42"]',
        ),
    ] = None,
    finding: Annotated[
        str | None, FilterArgument("Only runs with this finding, such as loop.", "TYPE", '"loop"')
    ] = None,
    score: Annotated[
        str | None, FilterArgument("Only runs whose score passes, such as 'helpful<1'.", "TEST", '"helpful<1"')
    ] = None,
    source: Annotated[
        str | None,
        FilterArgument("live, import, demo, replay, all, or real for the first two. Totals count real runs.", "NAME"),
    ] = None,
) -> RunFilter:
    """Returns the filter that the arguments describe, or raises an error that names the bad one.

    An empty text counts as left out, since models send that for what they do not mean to set.
    """
    zone, now = times.parse_zone(time_zone or "UTC"), time.time_ns()
    conditions = where or []
    if len(conditions) > MAX_CONDITIONS:
        name = hints().argument("where")
        raise InputError(f"{name} may have {MAX_CONDITIONS} conditions, and has {len(conditions):,}.")
    found = RunFilter(
        since=times.parse_time("since", since, zone, now) if since else None,
        until=times.parse_time("until", until, zone, now) if until else None,
        app=label(app) if app else None,
        status=_status("status", status) if status else None,
        conversation=label(conversation_id) if conversation_id else None,
        user=label(user_id) if user_id else None,
        facets=(*([_finding(finding)] if finding else []), *([_score(score)] if score else [])),
        source=_source(source) if source else None,
        zone=zone,
    )
    if found.since is not None and found.until is not None and found.since >= found.until:
        named, given = hints().argument, hints().given
        raise InputError(
            f"{named('since')} ({times.iso(found.since)}) must be before {named('until')} ({times.iso(found.until)}), "
            f"which is not included. One day is {given(since='2026-09-21', until='2026-09-22')}, "
            f"and last week {given(since='14d', until='7d')}."
        )
    for condition in conditions:
        found = _narrowed(found, condition)
    return found


def filter_arguments() -> Iterator[tuple[str, Any, FilterArgument]]:
    """Yields the name, the type and the description of each argument of `parse_filter`."""
    for name, annotation in parse_filter.__annotations__.items():
        if name != "return":
            optional, argument = get_args(annotation)
            yield name, get_args(optional)[0], argument


def label_facet(name: str) -> str:
    """Returns the facet of a label. `label.` before its name tells it from a word of our own, such as `model`."""
    return LABEL + label("tags" if name == "tag" else name.removeprefix(LABEL))


def _narrowed(found: RunFilter, condition: str) -> RunFilter:
    """Returns the filter with one condition of `where` added. Every key of `run_stats` can be asked for this way."""
    match = _WHERE.fullmatch(condition)
    if not match or not match[1].strip():
        raise bad_argument("where", condition, "a label and its value, such as release=v42 or tenant!=acme")
    name, negated, value = match[1].strip(), match[2] == "!=", label(match[3].strip())
    if name not in ("app", "status", "user", "conversation", *times.PERIOD_AROUND):
        facet = name if name in (*PARTS, FINDING, FILE, REPLAY_OF) else label_facet(name)
        if facet == FILE and value:
            value = label(as_recorded(value))
        # With no value, `release=` asks for the runs that have no release, and `release!=` for those that have one.
        test = FacetTest(facet, value, negated=negated) if value else FacetTest(facet, None, negated=not negated)
        return replace(found, facets=(*found.facets, test))
    if negated:
        raise bad_argument("where", condition, f"`{name}` only with `=`, such as {name}={value}")
    if around := times.PERIOD_AROUND.get(name):
        start, end = around(times.parse_time("where", value, found.zone, time.time_ns()), found.zone)
        return replace(
            found, since=max(start, found.since or 0), until=min(end, end if found.until is None else found.until)
        )
    if getattr(found, name) not in (None, value):
        return replace(found, numbers=frozenset())
    return replace(found, **{name: _status("where", value) if name == "status" else value})


def _source(text: str) -> SourceChoice:
    choices: tuple[SourceChoice, ...] = get_args(SourceChoice)
    for choice in choices:
        if text == choice:
            return choice
    raise bad_argument("source", text, f"one of {', '.join(choices)}, such as demo")


def _status(argument: str, text: str) -> Status:
    for status in STATUSES:
        if text == status:
            return status
    raise bad_argument(argument, text, f"a status of {', '.join(STATUSES)}")


def _finding(text: str) -> FacetTest:
    from graphmind.runs.analysis.findings import PROBLEM_TYPES

    if text not in PROBLEM_TYPES:
        raise bad_argument("finding", text, f"one of {', '.join(PROBLEM_TYPES)}, such as loop")
    return FacetTest(FINDING, text)


def _score(text: str) -> FacetTest:
    match = _SCORE.fullmatch(text)
    if match and (name := label(match[1].strip())):
        operator, value = {"==": "=", "!=": "<>"}.get(match[2], match[2]), (match[3] or "").strip()
        if operator is None:
            return FacetTest(SCORE + name)
        if _NUMBER.fullmatch(value):
            return FacetTest(SCORE + name, comparison=(operator, float(value)))
        if operator == "=" and value:
            return FacetTest(VERDICT + name, label(value))
    raise bad_argument("score", text, "a score's name, a comparison and a number, such as helpful<1")
