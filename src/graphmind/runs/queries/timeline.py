"""When did each execution of a run happen? The viewer draws this."""

import time

from graphmind.runs import answers
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import PROXY_REPORTER, Failure
from graphmind.runs.queries.context import Context
from graphmind.runs.queries.run import tree_and_detail
from graphmind.runs.rows import Row
from graphmind.runs.summaries import error_line
from graphmind.text.times import milliseconds


def timeline(context: Context, run_id: str) -> answers.Timeline:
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
            answers.Step(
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
            )
        )
        places[row.key] = len(places)
    planned = [node for node in run.meta.planned if node not in nodes]
    return answers.Timeline(
        run=whole.run,
        nodes=whole.nodes,
        findings=whole.findings,
        planned=planned,
        steps=steps,
        scores=whole.scores,
        failures=_failures(tree, nodes),
        unpausable=[node for node in nodes if node not in tree.pausable_nodes],
        replayable=any(map(_may_have_prompt, tree.rows + tree.hidden)),
        command=_command(context, tree),
    )


def _may_have_prompt(row: Row) -> bool:
    meta = row.meta
    return meta.logged or (meta.kind == "llm" and bool(meta.input_digest or meta.content_in))


def _command(context: Context, tree: Tree) -> list[str]:
    if not any(row.meta.reporter == PROXY_REPORTER for row in tree.rows + tree.hidden):
        return []
    with context.store.reading() as reader:
        for input, _ in reader.inputs_and_outputs([row for row in tree.children[""] if not row.parent]):
            if isinstance(input, dict) and isinstance(command := input.get("command"), list):
                return list(map(str, command))
    return []


def _failures(tree: Tree, nodes: dict[str, int]) -> list[answers.NodeFailure]:
    """Returns the failure that ended the run, and then the first of each other node."""
    ending = ending_failure(tree)
    shown: dict[str, Row] = {ending.node: ending} if ending else {}
    for row in tree.rows:
        if row.signature:
            shown.setdefault(row.node, row)
    return [
        answers.NodeFailure(
            node=nodes[row.node],
            instance_id=row.key,
            message=error_line(row.meta.error or Failure()),
            ended_run=row is ending,
        )
        for row in shown.values()
    ]
