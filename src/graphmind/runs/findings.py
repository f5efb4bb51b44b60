"""What stands out in a run."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from graphmind.runs.answers import Finding, NodeSummary
from graphmind.runs.model import SECOND
from graphmind.runs.tree import Tree

_LOOP = 3
_MOST_LOOPS = 5


def findings(tree: Tree, nodes: list[NodeSummary]) -> list[Finding]:
    links = {node.node_id: node.link for node in nodes}
    return [Finding(type, node, f"{node} {says}", links[node]) for type, node, says in _notable(tree, nodes)]


def hint(message: str) -> str:
    if "Error details are redacted" in message:
        return "openai-agents hides a tool's error by default. Set the tool's failure_error_function to record it."
    return ""


Notable = tuple[Literal["loop", "tokens", "cost", "time", "redacted"], str, str]


def _notable(tree: Tree, nodes: list[NodeSummary]) -> Iterator[Notable]:
    calls = Counter(
        (row.node, row.facts.input_digest) for row in tree.rows if row.facts.kind == "tool" and row.facts.input_digest
    )
    for (node_id, _), times in calls.most_common(_MOST_LOOPS):
        if times >= _LOOP:
            yield "loop", node_id, f"was called {times} times with the same input."
    for node in [node for node in nodes if node.error_count and hint(node.error_message or "")][:1]:
        yield "redacted", node.node_id, f"failed with its message hidden. {hint(node.error_message or '')}"

    tokens = {node.node_id: node.tokens.total for node in nodes if node.tokens}
    yield from _largest("tokens", tokens, lambda amount: f"used the most tokens: {amount:,.0f}")
    costs = {node.node_id: node.cost_usd for node in nodes if node.cost_usd}
    yield from _largest("cost", costs, lambda amount: f"cost the most: ${amount:.{2 if amount >= 1 else 6}f}")
    times_taken = {node_id: sum(map(tree.own_time, rows)) for node_id, rows in tree.nodes.items()}
    yield from _largest("time", times_taken, lambda amount: f"took the most time of its own: {amount / SECOND:.3f} s")


def _largest(
    type: Literal["tokens", "cost", "time"], amounts: Mapping[str, float], says: Callable[[float], str]
) -> Iterator[Notable]:
    if total := sum(amounts.values()):
        node_id = max(amounts, key=amounts.__getitem__)
        yield type, node_id, f"{says(amounts[node_id])}, {amounts[node_id] / total:.0%} of the run's."
