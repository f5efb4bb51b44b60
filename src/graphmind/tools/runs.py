"""The tools over recorded runs. None of them writes.

Each gives its answer, or ever smaller versions of it, and `within_budget` takes the first that fits.
"""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Annotated

from msgspec import Meta, Struct
from msgspec.structs import replace

from graphmind.errors import InputError, NotFoundError
from graphmind.runs.answers import ErrorList, MatchList, RunList, Stats
from graphmind.runs.filters import RunFilter, Sort
from graphmind.runs.payloads.previews import PREVIEW, WINDOW, latest_notes
from graphmind.text.wording import shortened
from graphmind.tools.budget import Versions, first_that_may_fit, shrinking, within_budget
from graphmind.tools.filtering import filtered
from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace

Limit = Annotated[int, Meta(ge=1, description="At most 100")]
Offset = Annotated[int, Meta(ge=0)]

_MOST_NODES = 400
_MOST_ENTRIES = 200
_HIDDEN = (
    "Runs of other projects are hidden: {:,}. "
    "The user can show them by starting this server with --all-projects or GRAPHMIND_ALL_PROJECTS=1."
)


@filtered
def list_runs(
    workspace: Workspace, run_filter: RunFilter, limit: Limit = 20, offset: Offset = 0, sort: Sort | None = None
) -> Iterator[Struct]:
    """List recorded agent runs, latest first, with status, question, answer, cost and a link. The filter, also of
    run_stats, find_errors and search_runs: since/until (7d or 2026-09-21, in timeZone or UTC), where
    (["release=v42", "tool=search"]), finding (loop), score ("helpful<1"), source (real, demo, replay, all)."""
    from graphmind.runs.queries.listing import fewer_runs

    answer = workspace.runs.list_runs(run_filter, sort=sort or "started", limit=limit, offset=offset)
    return (fewer_runs(answer, count, offset) for count in shrinking(len(answer.runs)))


def get_run(workspace: Workspace, run_id: str, offset: Offset = 0) -> Versions:
    """One run's nodes (agents, model calls, tools) with status, time, tokens and cost, and findings: which node eats
    the tokens, money or time, loops, and answers cut off."""
    from graphmind.runs.queries.run import page_of_nodes

    answer = workspace.runs.get_run(run_id)
    return (page_of_nodes(answer, offset, count) for count in shrinking(min(len(answer.nodes), _MOST_NODES)))


def get_node(
    workspace: Workspace,
    run_id: str,
    node_id: Annotated[str, Meta(description="<kind>:<name>, such as tool:issueRefund")],
    offset: Annotated[Offset, Meta(description="Skip this many of the latest executions")] = 0,
    instance_id: Annotated[str | None, Meta(description="Read only this execution, in full")] = None,
    payload_offset: Annotated[Offset, Meta(description="With instanceId: where to read on")] = 0,
) -> Iterator[Struct]:
    """What a node was called with and what it returned: its 25 latest executions with input, output, error and stack,
    its notes and what worked last time. After a fix, leave a note: an observation of the entity `<app>/<nodeId>`."""
    from graphmind.runs.queries.node import previewed, without_media

    if payload_offset and instance_id is None:
        raise InputError("`payloadOffset` reads on in one execution, so it needs that one's `instanceId`.")
    answer = without_media(workspace.runs.get_node(run_id, node_id, offset, instance_id))
    places = list(range(len(answer.instances)))
    failed = [place for place in places if answer.instances[place].error]
    # The failed executions and the latest one keep their size while others shrink; then only the latest of each.
    for kept in (failed + places[-1:], failed[-1:] + places[-1:]) if len(places) > 1 else ():
        yield from (previewed(answer, size, kept=kept) for size in shrinking(PREVIEW, 100))
    yield from (previewed(answer, size, payload_offset) for size in shrinking(WINDOW if instance_id else PREVIEW, 20))


def get_transcript(
    workspace: Workspace, run_id: str | None = None, conversation_id: str | None = None, offset: Offset = 0
) -> Versions:
    """What was said in a run, or in a conversation's runs: the system prompt and each message once, tool calls with
    their results and failures, sub-agents, and changes of the prompt."""
    from graphmind.runs.queries.transcript import page, previewed

    found = workspace.runs.transcript(run_id, conversation_id, offset=offset, limit=_MOST_ENTRIES)
    entries = first_that_may_fit(map(previewed, found.entries))
    return (page(found, entries[:count], offset) for count in shrinking(len(entries)))


@filtered
def find_errors(workspace: Workspace, run_filter: RunFilter, limit: Limit = 20) -> Iterator[Struct]:
    """Why did a run fail? Recent failures, newest runs first, each once at the node where it arose, with whether it
    ended the run, how often it has occurred, its notes and what worked last time. After a fix, leave a note: an
    observation of its `noteEntity`, or for the whole node of `<app>/<nodeId>`, or `<nodeId>` for any app."""
    answer = workspace.runs.find_errors(run_filter, limit=limit)
    for size in shrinking(2000):
        # Texts shrink first, and then the list.
        text, count = max(size, 100), min(size, 100)
        errors = [
            replace(error, message=shortened(error.message, text), notes=latest_notes(error.notes, text))
            for error in answer.errors[:count]
        ]
        note = f"Only {count} fit in one answer: narrow the filter." if count < len(answer.errors) else answer.note
        yield replace(answer, errors=errors, note=note)


def compare_runs(
    workspace: Workspace,
    run_a: str | None = None,
    run_b: str | None = None,
    app: str | None = None,
    ignore: Annotated[list[str] | None, Meta(description="Paths such as $.order.id, or keys")] = None,
) -> Versions:
    """Where do two runs differ? Give runA (before) and runB (after), or an app for its last two alike. Names the first
    divergence and ten differences, calls added or gone, and changes in tokens and time. Generated ids and timestamps
    are ignored."""
    return workspace.runs.compare_runs(run_a, run_b, app, ignore or ())


@filtered
def search_runs(workspace: Workspace, query: str, run_filter: RunFilter, limit: Limit = 20) -> Iterator[Struct]:
    """Which runs mention something? Finds executions with all the words or "quoted phrases" in their name, input,
    output or error, and runs by id, conversation or user."""
    answer = workspace.runs.search_runs(query, run_filter, limit=limit)
    for count in shrinking(len(answer.matches)):
        note = "More match than fit in one answer." if count < len(answer.matches) else answer.note
        yield replace(answer, matches=answer.matches[:count], note=note)


@filtered
def run_stats(
    workspace: Workspace, run_filter: RunFilter, by: str = "app", limit: Limit = 50, offset: Offset = 0
) -> Iterator[Struct]:
    """Totals across runs: calls, errors, tokens, cost, p50/p95 time, mean scores and, with since, the change from the
    period before. by: app, model, tool, day, week, month, user, conversation, file, failure (marks new) or a label."""
    from graphmind.runs.queries.stats import fewer_rows

    answer = workspace.runs.run_stats(by, run_filter, limit=limit, offset=offset)
    return (fewer_rows(answer, count, offset) for count in shrinking(len(answer.rows)))


def _telling_what_is_hidden(function: Callable[..., Versions]) -> Callable[..., Versions]:
    """Without this, a model would take a part of the runs for all of them."""

    @wraps(function)
    def telling(workspace: Workspace, **named: object) -> Iterator[Struct]:
        hidden = workspace.runs.hidden_runs()
        try:
            versions = function(workspace, **named)
            for answer in [versions] if isinstance(versions, Struct) else versions:
                if hidden and isinstance(answer, RunList | ErrorList | MatchList | Stats):
                    yield replace(answer, hidden_runs=hidden, note=f"{answer.note} {_HIDDEN.format(hidden)}".strip())
                else:
                    yield answer
        except NotFoundError as error:
            raise NotFoundError(f"{error} {_HIDDEN.format(hidden)}") if hidden else error from None

    return telling


TOOLS = [
    Tool(within_budget(_telling_what_is_hidden(function)))
    for function in (list_runs, get_run, get_node, get_transcript, find_errors, compare_runs, search_runs, run_stats)
]
