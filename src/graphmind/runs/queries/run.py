"""What did one run do?"""

from msgspec.structs import replace

from graphmind.runs import answers
from graphmind.runs.analysis.findings import largest_shares
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.queries.context import QueryContext
from graphmind.runs.queries.refresh import fill_summary, keep_if_free, problems
from graphmind.runs.summaries import given_score, summarize_nodes, summarize_run
from graphmind.text.hints import hints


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
