"""When did each of a run's executions happen? Only the viewer asks this."""

import time
from collections import Counter

from msgspec import Struct, field

from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.answers import GivenScore, NodeFinding, NodeSummary, QueryResult, RunSummary
from graphmind.runs.model import PROXY_REPORTER, TRANSCRIPT_REPORTER, Failure, Status
from graphmind.runs.queries.context import QueryContext
from graphmind.runs.queries.run import tree_and_detail
from graphmind.runs.rows import Row
from graphmind.runs.summaries import error_line
from graphmind.runs.transcript.subjects import subjects
from graphmind.text.times import milliseconds


class TimelineStep(Struct, array_like=True):
    """An execution on the viewer's timeline. An array, since a run may have very many."""

    instance_id: str
    # Places in the timeline's lists; -1 for no parent.
    node: int
    parent: int
    start_ms: float
    duration_ms: float
    status: Status
    failure_arose: bool
    tokens: int
    # Part of the duration above.
    held_ms: float
    injected: bool
    duration_at_least: bool
    attempt: int
    released_undecided: bool
    declined: str


class RunFailure(QueryResult):
    """A distinct failure in the viewer's summary of a run, with one execution where it arose."""

    # A place in the timeline's nodes.
    node: int
    instance_id: str
    message: str
    count: int
    ended_run: bool = False


class Timeline(QueryResult):
    run: RunSummary
    nodes: list[NodeSummary]
    findings: list[NodeFinding]
    planned: list[str]
    steps: list[TimelineStep]
    failures: list[RunFailure]
    scores: list[GivenScore]
    # For a coding assistant's turn, what each tool call was about, by its execution.
    subjects: dict[str, str] = field(default_factory=dict)
    # The ids of the nodes that no breakpoint can pause.
    unpausable: list[str] = field(default_factory=list)
    # Whether it has a model call whose prompt was recorded, and the command that `graphmind record` ran for it.
    replayable: bool = False
    command: list[str] = field(default_factory=list)


def timeline(context: QueryContext, run_id: str) -> Timeline:
    """Returns all of a run but its payloads."""
    tree, whole = tree_and_detail(context, run_id)
    run = tree.run
    nodes = {node.node_id: place for place, node in enumerate(whole.nodes)}
    places: dict[str, int] = {}
    steps = []
    now = time.time_ns()
    for row in tree.depth_first():
        status, parent = run.as_of_now(row.status), tree.parents[row.key]
        until = now if status == "running" else run.end_of(row)
        steps.append(
            TimelineStep(
                instance_id=row.key,
                node=nodes[row.node],
                parent=places.get(parent.key, -1) if parent else -1,
                start_ms=milliseconds(row.started - run.started),
                duration_ms=milliseconds(max(0, until - row.started)),
                status=status,
                failure_arose=bool(row.signature),
                tokens=row.meta.usage.total if row.meta.usage else 0,
                held_ms=milliseconds(row.meta.held),
                injected=row.meta.injected,
                duration_at_least=run.never_finished(row),
                attempt=row.meta.attempt,
                released_undecided=row.meta.released_undecided,
                declined=row.meta.declined,
            )
        )
        places[row.key] = len(places)
    planned = [node for node in run.meta.planned if node not in nodes]
    with context.store.reading() as reader:
        about = subjects(reader, tree) if run.chat else {}
    return Timeline(
        run=whole.run,
        nodes=whole.nodes,
        findings=whole.findings,
        planned=planned,
        steps=steps,
        subjects=about,
        scores=whole.scores,
        failures=_failures(tree, nodes),
        unpausable=[node for node in nodes if node not in tree.pausable_nodes],
        replayable=_is_replayable(tree),
        command=_command(context, tree),
    )


def _is_replayable(tree: Tree) -> bool:
    """An assistant's transcript lacks the full prompts, unless the proxy saw the same calls."""
    metas = [row.meta for row in tree.rows + tree.hidden]
    reporters = {meta.reporter for meta in metas}
    if TRANSCRIPT_REPORTER in reporters and PROXY_REPORTER not in reporters:
        return False
    return any(meta.logged or (meta.kind == "llm" and (meta.input_digest or meta.content_in)) for meta in metas)


def _command(context: QueryContext, tree: Tree) -> list[str]:
    if not any(row.meta.reporter == PROXY_REPORTER for row in tree.rows + tree.hidden):
        return []
    with context.store.reading() as reader:
        for input, _ in reader.inputs_and_outputs([row for row in tree.children[""] if not row.parent]):
            if isinstance(input, dict) and isinstance(command := input.get("command"), list):
                return list(map(str, command))
    return []


def _failures(tree: Tree, nodes: dict[str, int]) -> list[RunFailure]:
    """Returns the failure that ended the run, and then the first occurrence of each other one."""
    ending = ending_failure(tree)
    shown: dict[str, Row] = {ending.signature: ending} if ending else {}
    for row in tree.rows:
        if row.signature:
            shown.setdefault(row.signature, row)
    counts = Counter(row.signature for row in tree.rows)
    return [
        RunFailure(
            node=nodes[row.node],
            instance_id=row.key,
            message=error_line(row.meta.error or Failure()),
            count=counts[row.signature],
            ended_run=row is ending,
        )
        for row in shown.values()
    ]
