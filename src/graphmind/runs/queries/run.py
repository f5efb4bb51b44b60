"""What did one run do, and when did each of its executions happen?"""

import time
from collections import Counter

from msgspec.structs import replace

from graphmind.runs import answers
from graphmind.runs.analysis.ending import ending_failure
from graphmind.runs.analysis.findings import largest_shares
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import PROXY_REPORTER, TRANSCRIPT_REPORTER, Failure
from graphmind.runs.queries.context import QueryContext
from graphmind.runs.queries.refresh import fill_summary, keep_if_free, problems
from graphmind.runs.rows import Row
from graphmind.runs.summaries import error_line, given_score, summarize_nodes, summarize_run
from graphmind.runs.transcript.subjects import subjects
from graphmind.text.hints import hints
from graphmind.text.times import milliseconds


def get_run(context: QueryContext, run_id: str) -> answers.RunDetail:
    """Returns the run with all of its nodes, and its findings."""
    return tree_and_detail(context, run_id)[1]


def tree_and_detail(context: QueryContext, run_id: str) -> tuple[Tree, answers.RunDetail]:
    with context.store.reading() as reader:
        run = reader.run(run_id)
        tree = Tree(run, reader.rows(run))
        made = fill_summary(reader, tree)
        notable = [*(problems(reader, tree) if run.summary.findings else ()), *largest_shares(tree)]
        app = reader.app_of(run)
        scores = reader.scores([run.id]) if run.summary.scores else []
    keep_if_free(context.store, made)
    nodes = summarize_nodes(tree, context.links)
    for node in nodes:
        node.cost_usd, _ = tree.costs[node.node_id]
    found = [
        answers.NodeFinding(each.type, each.node, f"{each.node} {each.says}", context.links.node(run.id, each.node))
        for each in notable
    ]
    given = [given_score(score) for score in scores]
    return tree, answers.RunDetail(summarize_run(run, app, context.links), nodes, found, scores=given)


def page_of_nodes(whole: answers.RunDetail, offset: int, count: int) -> answers.RunDetail:
    """Returns the answer with only some of its nodes. Those where a failure arose are on the first page."""
    by_urgency = sorted(whole.nodes, key=lambda node: not node.error_count)[offset:]
    kept = {node.node_id for node in by_urgency[:count]}
    return replace(
        whole,
        nodes=[node for node in whole.nodes if node.node_id in kept],
        nodes_omitted=len(whole.nodes) - len(kept),
        note=hints().read_on(offset=offset + count) if count < len(by_urgency) else "",
    )


def timeline(context: QueryContext, run_id: str) -> answers.Timeline:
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
            answers.TimelineStep(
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
    return answers.Timeline(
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


def _failures(tree: Tree, nodes: dict[str, int]) -> list[answers.RunFailure]:
    """Returns the failure that ended the run, and then the first occurrence of each other one."""
    ending = ending_failure(tree)
    shown: dict[str, Row] = {ending.signature: ending} if ending else {}
    for row in tree.rows:
        if row.signature:
            shown.setdefault(row.signature, row)
    counts = Counter(row.signature for row in tree.rows)
    return [
        answers.RunFailure(
            node=nodes[row.node],
            instance_id=row.key,
            message=error_line(row.meta.error or Failure()),
            count=counts[row.signature],
            ended_run=row is ending,
        )
        for row in shown.values()
    ]
