"""Finding the reports of model calls that bear on those that arrived: nested, with one response id, or at one time."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from operator import attrgetter

from graphmind.runs.analysis.changes import OpenRuns, RunChanges
from graphmind.runs.analysis.duplicates import same_call
from graphmind.runs.rows import Row

# Spans of these kinds may stand between two reports of a call. Inside a tool or an agent, a call is another call.
_BETWEEN = ("custom", "chain")
_MOST_BETWEEN = 8
# Some servers give every response the same id, so a call is compared only with its nearest namesakes.
_NEAREST = 8
# Calls that overlap and have equal tokens, as under a load test, may lead from one to the next through the whole
# history. They are followed for so many steps, and those found in the last few only help to judge the others.
_MOST_STEPS, _FRINGE_STEPS = 8, 2
# How many calls that are alike are compared with one, on either side of its end.
_MOST_ALIKE = 128
_UNNAMED_APP = "unknown_service"


class Related:
    """Reports and the ties between them, by row id. With each report it has all that are tied to it."""

    def __init__(self) -> None:
        self.rows: dict[int, Row] = {}
        # The nearest model call around each.
        self.outer: dict[int, Row] = {}
        self.same_response: set[tuple[int, int]] = set()
        self.coinciding: set[tuple[int, int]] = set()
        # Reports at the edge of the search, which may have more duplicates. They are left as they are.
        self.fringe: set[int] = set()


def related_reports(runs: OpenRuns, changed: list[RunChanges]) -> Related:
    related = Related()
    pending = [row for changes in changed for row in _affected_calls(changes)]
    # The step in which each report was found.
    searched: dict[int, int] = {}
    step = 0
    while pending := list({row.id: row for row in pending if row.id not in searched}.values()):
        step += 1
        searched |= {row.id: step for row in pending}
        by_run: defaultdict[int, list[Row]] = defaultdict(list)
        for row in pending:
            by_run[row.run].append(row)
        tied: list[Row] = []
        for calls in by_run.values():
            changes = runs.of(calls[0])
            for outer, inner in _nested(changes, calls):
                related.outer[inner.id] = outer
                tied += outer, inner
            for earlier, later in _with_same_response(changes, calls):
                related.same_response.add((earlier.id, later.id))
                tied += earlier, later
        for one, other in _coinciding(runs, pending) if step <= _MOST_STEPS else ():
            related.coinciding.add((min(one.id, other.id), max(one.id, other.id)))
            tied += one, other
        related.rows |= {row.id: row for row in tied}
        pending = tied
    if step > _MOST_STEPS and related.coinciding:
        related.fringe = {id for id, found_in in searched.items() if found_in > _MOST_STEPS - _FRINGE_STEPS}
    return related


def _affected_calls(changes: RunChanges) -> list[Row]:
    """Returns the model calls that arrived, and those around a span that arrived and may lead to another."""
    calls = [row for row in changes.arrived if row.meta.kind == "llm"]
    between = [row for row in changes.arrived if row.parent and row.meta.kind in _BETWEEN]
    return calls + [outer for outer, _ in _outer_calls(changes, between)]


def _nested(changes: RunChanges, calls: list[Row]) -> Iterator[tuple[Row, Row]]:
    yield from _outer_calls(changes, calls)
    level = {row.key: row for row in calls}
    for _ in range(_MOST_BETWEEN + 1):
        children = [(level[child.parent], child) for child in changes.children(level)]
        yield from ((outer, child) for outer, child in children if child.meta.kind == "llm" and child is not outer)
        if not (level := {child.key: outer for outer, child in children if child.meta.kind in _BETWEEN}):
            return


def _outer_calls(changes: RunChanges, rows: list[Row]) -> Iterator[tuple[Row, Row]]:
    level = [(row.parent, row) for row in rows]
    for _ in range(_MOST_BETWEEN + 1):
        if not level:
            return
        changes.load_keys([key for key, _ in level])
        parents = [(parent, row) for key, row in level if (parent := changes.rows.get(key)) and not parent.meta.logged]
        yield from ((parent, row) for parent, row in parents if parent.meta.kind == "llm" and parent is not row)
        level = [(parent.parent, row) for parent, row in parents if parent.meta.kind in _BETWEEN]


def _with_same_response(changes: RunChanges, calls: list[Row]) -> Iterator[tuple[Row, Row]]:
    by_response: dict[str, list[Row]] = {row.response: [] for row in calls if row.response}
    if not by_response:
        return
    changes.load_responses(by_response, _NEAREST)
    changes.load_keys([row.duplicate_of for row in calls if row.response])
    for row in changes.rows.values():
        if row.response in by_response and not row.running:
            by_response[row.response].append(row)
    keys = {row.key for row in calls}
    for namesakes in by_response.values():
        namesakes.sort(key=lambda row: (row.started, -row.finished, row.key))
        for place, later in enumerate(namesakes):
            for earlier in namesakes[max(0, place - _NEAREST) : place]:
                if (earlier.key in keys or later.key in keys) and same_call.same_response(earlier, later):
                    yield earlier, later


def alike_across_runs(runs: OpenRuns, calls: list[Row]) -> set[int]:
    """Returns the ids of the calls that may have another report in another run. It reads no other run."""
    return {row.id for row, other in _alike(runs, calls) if row.run != other.run}


def _coinciding(runs: OpenRuns, calls: list[Row]) -> Iterator[tuple[Row, Row]]:
    # The other's run is read only for a likely match.
    likely = list(_alike(runs, [row for row in calls if row.reporter]))
    runs.draw_in(found for _, found in likely)
    for row, found in likely:
        other = runs.current(found)
        if same_call.coincide(row, other, same_app=same_app(runs, row, other)):
            yield row, other


def _alike(runs: OpenRuns, calls: list[Row]) -> Iterator[tuple[Row, Row]]:
    """Yields each call with the other libraries' calls that coincide with it, if they are of one app."""
    periods = [(row.reporter, same_call.earliest_end(row), same_call.latest_end(row)) for row in calls]
    index: defaultdict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in sorted(runs.calls_by_others(periods), key=lambda row: row.finished):
        for heading in _headings(row, to_look_up=False):
            index[row.reporter, *heading].append(row)
    reporters = {key[0] for key in index}
    for row in calls:
        for reporter in reporters - {row.reporter}:
            for heading in _headings(row, to_look_up=True):
                for other in _near(row, index.get((reporter, *heading), [])):
                    if same_call.coincide(row, other, same_app=True):
                        yield row, other


def _near(row: Row, by_end: list[Row]) -> list[Row]:
    """Returns those of the calls that may overlap this one, and of very many the ones that end closest to it."""
    first, middle, last = (
        bisect_left(by_end, time, key=attrgetter("finished"))
        for time in (same_call.earliest_end(row), row.finished, same_call.latest_end(row) + 1)
    )
    return by_end[max(first, middle - _MOST_ALIKE) : min(last, middle + _MOST_ALIKE)]


def _headings(row: Row, *, to_look_up: bool) -> Iterator[tuple[object, ...]]:
    """Yields the headings to list a call under, or to look under for its other reports, so that few are compared."""
    if row.response:
        yield "response", row.response
    if (usage := same_call.usage(row)) and usage.total:
        yield from (("output", count) for count in same_call.outputs(usage))
        yield "unmetered" if to_look_up else "metered", same_call.model(row)
    else:
        yield "unmetered", same_call.model(row)
        if to_look_up:
            yield "metered", same_call.model(row)


def same_app(runs: OpenRuns, one: Row, other: Row) -> bool:
    # A library that makes its own tracer provider may not know the app's name.
    apps = runs.of(one).run.app, runs.of(other).run.app
    return apps[0] == apps[1] or any(app.startswith(_UNNAMED_APP) or app == "langsmith" for app in apps)
