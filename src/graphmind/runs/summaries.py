"""A run and its nodes in brief, from rows alone: no payload is read."""

from collections.abc import Callable, Iterable

from graphmind.runs.answers import NodeSummary, RunSummary, iso, milliseconds
from graphmind.runs.cost import cost
from graphmind.runs.links import Links
from graphmind.runs.model import NO_USAGE, Failure, Status, Usage
from graphmind.runs.previews import shortened
from graphmind.runs.store.rows import Row, RunRow

_MOST_TWINS = 20
_NODE_STATUS: tuple[Status, ...] = ("error", "running", "aborted", "ok")


def summarize_run(run: RunRow, links: Links) -> RunSummary:
    status = run.as_of_now(run.status)
    finished = max(run.started, run.facts.finished)
    return RunSummary(
        run.id,
        run.app,
        status,
        run.facts.source,
        iso(run.started),
        None if status == "running" else iso(finished),
        run.facts.events,
        run.errors,
        links.run(run.id),
        name=run.facts.name,
        duration_ms=None if status == "running" else milliseconds(max(0, finished - run.started - run.facts.held)),
        tokens=run.facts.usage,
        conversation_id=run.facts.conversation,
        incomplete=run.facts.incomplete,
    )


def summarize_node(run: RunRow, rows: list[Row], parent: Row | None, links: Links) -> NodeSummary:
    first = rows[0]
    statuses = {run.as_of_now(status) for status in {row.status for row in rows}}
    errors = [(row.finished, error) for row in rows if (error := row.facts.error)]
    return NodeSummary(
        first.node,
        first.facts.kind,
        first.facts.name,
        parent.node if parent else None,
        next(status for status in _NODE_STATUS if status in statuses),
        len(rows),
        milliseconds(sum(row.duration for row in rows)),
        links.node(run.id, first.node),
        error_message=error_line(max(errors, key=lambda timed: timed[0])[1]) if errors else None,
        error_count=sum(1 for row in rows if row.signature),
        tokens=total_usage(rows),
    )


def error_line(error: Failure) -> str:
    return shortened(error.message or error.name or "Failed without a message.", 500)


def total_usage(rows: Iterable[Row]) -> Usage | None:
    total = None
    for row in rows:
        if row.facts.usage:
            total = (total or NO_USAGE).plus(row.facts.usage)
    return total


def total_cost(rows: Iterable[Row]) -> tuple[float | None, int]:
    """The cost of the calls that have a price, and the number that have none."""
    costs = [cost(row.facts.model, row.facts.provider, row.facts.usage, row.started) for row in rows if row.facts.usage]
    known = [each for each in costs if each is not None]
    return round(sum(known), 10) if known else None, len(costs) - len(known)


def shown_parent(row: Row, find: Callable[[str], Row | None]) -> Row | None:
    """A hidden twin passes its children to the execution that stands for it."""
    parent = find(row.parent)
    for _ in range(_MOST_TWINS):
        if parent is None or not parent.twin_of:
            break
        twin = find(parent.twin_of)
        # The wrapper around this very call, or around it and its like, is skipped.
        parent = find(parent.parent) if twin is None or twin.node == row.node else twin
    return None if parent is None or parent.twin_of or parent.key == row.key else parent
