"""A run and its nodes in brief, from rows alone: no payload is read."""

from collections.abc import Callable
from itertools import pairwise
from typing import Literal

from graphmind.runs.analysis.tree import Tree, total_usage
from graphmind.runs.answers import FirstError, GivenScore, NodeSummary, RunSummary
from graphmind.runs.filters import REAL
from graphmind.runs.links import Links
from graphmind.runs.model import Failure, Score, Status
from graphmind.runs.payloads.placeholders import text_with_placeholders
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.scores import THUMB
from graphmind.text.times import iso, milliseconds
from graphmind.text.wording import shortened

_NODE_STATUS: tuple[Status, ...] = ("error", "running", "aborted", "ok")
# Parents may form a circle.
_MOST_ANCESTORS = 50


def summarize_run(run: RunRow, app: str, links: Links) -> RunSummary:
    """Returns a run as lists show it. Its cost, question, answer, findings and scores are those of `run.summary`."""
    status, summary = run.as_of_now(run.status), run.summary
    return RunSummary(
        id=run.id,
        app=app,
        project=run.project,
        status=status,
        source=run.source,
        started_at=iso(run.started),
        finished_at=None if status == "running" else iso(run.ended),
        event_count=run.meta.events,
        error_count=run.errors,
        link=links.run(run.id),
        name=run.name,
        duration_ms=None if status == "running" else milliseconds(run.time_taken),
        tokens=run.meta.usage,
        conversation_id=run.conversation,
        incomplete=run.meta.incomplete,
        first_error=FirstError(*summary.first_error) if summary.first_error else None,
        cost_usd=summary.cost_usd,
        unpriced_calls=summary.unpriced_calls,
        user_id=run.user_id,
        labels=run.meta.labels,
        question=summary.question,
        answer=summary.answer,
        findings=summary.findings,
        scores=summary.scores,
        thumb=summary.thumb,
        replay_of=run.meta.replay_of,
        duration_at_least=run.fell_silent,
        abort_reason=_abort_reason(run),
        refused_calls=run.meta.refused,
        cancelled_calls=run.meta.cancelled,
    )


def given_score(score: Score) -> GivenScore:
    given = GivenScore(score.name, iso(score.at), score.value, score.label, score.comment)
    if score.execution_id == THUMB:
        given.by = "viewer"
    else:
        given.instance_id = score.execution_id
    return given


def source_mark(run: RunRow) -> str:
    """Returns `demo` or `replay` for such a run, and nothing for a real one."""
    return "" if run.source in REAL else run.source


def _abort_reason(run: RunRow) -> Literal["user", "silent"] | None:
    if run.fell_silent:
        return "silent"
    return "user" if run.status == "aborted" and run.meta.aborted_by_user else None


def summarize_nodes(tree: Tree, links: Links) -> list[NodeSummary]:
    return [
        summarize_node(tree.run, rows, lambda row: tree.parents.get(row.key), links) for rows in tree.nodes.values()
    ]


def summarize_node(run: RunRow, rows: list[Row], parent_of: Callable[[Row], Row | None], links: Links) -> NodeSummary:
    first, parent = rows[0], parent_of(rows[0])
    statuses = {run.as_of_now(status) for status in {row.status for row in rows}}
    errors = [(row.finished, error) for row in rows if (error := row.meta.error)]
    failures = retries = undecided = 0
    for row in rows:
        if row.signature:
            failures += 1
        if row.meta.attempt > 1:
            retries += 1
        if row.meta.released_undecided:
            undecided += 1
    return NodeSummary(
        first.node,
        first.meta.kind,
        first.meta.name,
        parent.node if parent else None,
        next(status for status in _NODE_STATUS if status in statuses),
        len(rows),
        milliseconds(sum(map(run.duration_of, _outermost(run, rows, parent_of)))),
        links.node(run.id, first.node),
        error_message=error_line(max(errors, key=lambda timed: timed[0])[1]) if errors else None,
        error_count=failures,
        tokens=total_usage(rows),
        duration_at_least=any(run.never_finished(row) for row in rows if row.status == "running"),
        retries=retries,
        released_undecided=undecided,
    )


def _outermost(run: RunRow, rows: list[Row], parent_of: Callable[[Row], Row | None]) -> list[Row]:
    """Leaves out a node's calls that ran inside another of them, whose time includes theirs."""
    if all(run.end_of(earlier) <= later.started for earlier, later in pairwise(rows)):
        return rows

    def is_inside(row: Row) -> bool:
        above: Row | None = row
        for _ in range(_MOST_ANCESTORS):
            if not (above := above and parent_of(above)):
                break
            if above.node == row.node and not above.duplicate_of:
                return above.key != row.key and run.end_of(above) >= run.end_of(row)
        return False

    return [row for row in rows if not is_inside(row)]


def error_line(error: Failure) -> str:
    return shortened(text_with_placeholders(error.message) or error.name or "Failed without a message.", 500)
