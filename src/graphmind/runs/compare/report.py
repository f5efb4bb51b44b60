"""The answer to a comparison."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from msgspec import UNSET

from graphmind.runs.analysis.findings import how_to_record
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.answers import Comparison, Divergence, NodeChange, NodeCount, NodeSummary, Pair
from graphmind.runs.compare.calls import Cleaner, ComparedCall, Side
from graphmind.runs.compare.divergences import Divergences, Found
from graphmind.runs.links import Links
from graphmind.runs.model import OWN_REPORTER, PROXY_REPORTER, SECOND
from graphmind.runs.payloads.linediff import from_where_it_differs, line_diff
from graphmind.runs.payloads.placeholders import with_placeholders
from graphmind.runs.payloads.previews import preview, where_the_rest_is
from graphmind.runs.rows import RunRow
from graphmind.runs.store import Reader
from graphmind.runs.summaries import summarize_nodes, summarize_run
from graphmind.text.hints import hints
from graphmind.text.names import without_ids
from graphmind.text.wording import counted, sentences, shortened

_VALUE_SIZE = 600
_DIFF_SIZE = 2000
_MOST_NODES = 15


def compare(a: tuple[Reader, RunRow], b: tuple[Reader, RunRow], links: Links, ignore: Sequence[str] = ()) -> Comparison:
    """Returns how two runs differ. Each comes with its own reader, since they may be in different databases."""
    cleaner = Cleaner([run.started / SECOND for _, run in (a, b)], ignore)
    trees = [Tree(run, reader.rows(run)) for reader, run in (a, b)]
    if sum(map(_has_wrapper, trees)) == 1:
        trees = [_unwrapped(tree) if tree.run.source == "replay" and _has_wrapper(tree) else tree for tree in trees]
    return _Report(Side(a[0], trees[0], cleaner), Side(b[0], trees[1], cleaner), cleaner, links).comparison()


def _has_wrapper(tree: Tree) -> bool:
    """Whether the root only holds a `run` block, as a replay's does. In the recording, that block was the root."""
    match tree.children[""]:
        case [root] if len(inside := tree.children.get(root.key, [])) == 1:
            is_block = inside[0].meta.kind == "agent" and inside[0].meta.reporter == OWN_REPORTER
            # A failure outside the block is a difference.
            return is_block and (root.status != "error" or inside[0].status == "error")
    return False


def _unwrapped(tree: Tree) -> Tree:
    return Tree(tree.run, [row for row in tree.rows if tree.parents[row.key]] + tree.hidden)


class _Report:
    def __init__(self, a: Side, b: Side, cleaner: Cleaner, links: Links) -> None:
        noise, self._has_masks = cleaner.noise, cleaner.met_a_mask
        self._a, self._b, self._links = a, b, links
        # The search always goes from the earlier run to the later, so that swapping them only mirrors the answer.
        self._mirrored = (a.run.started, a.run.id) > (b.run.started, b.run.id)
        self._divergences = Divergences(b, a, noise) if self._mirrored else Divergences(a, b, noise)

    def comparison(self) -> Comparison:
        first, earlier = self._divergences.first()
        found, more = self._divergences.listed(first) if first else ([], False)
        listed = [self._described(each) for each in found]
        pairs = [pair[::-1] if self._mirrored else pair for pair in self._divergences.pairs]
        only_a, only_b = [a for a, b in pairs if a and not b], [b for a, b in pairs if b and not a]
        added, gone = self._counted(self._b, only_b, only_a), self._counted(self._a, only_a, only_b)
        changes = self._changes()
        uncompared = self._divergences.uncompared()
        notes = [self._verdict(bool(first), uncompared)]
        if first and _is_from_proxy(self._a) != _is_from_proxy(self._b):
            notes.append(
                "Only one of the runs was recorded by `graphmind record` or `replay`, so much of this may be how they "
                "were recorded, and not what the agent did."
            )
        if self._has_masks and not first:
            notes.append("Credentials were masked, so those could not be compared.")
        if self._a.run.meta.incomplete or self._b.run.meta.incomplete:
            notes.append("A recorder had to drop executions, so a call may be missing that was made.")
        if max(len(added), len(gone), len(changes)) > _MOST_NODES:
            notes.append(f"Each list of nodes is cut at {_MOST_NODES}: {hints().tool('get_run')} has them all.")
        return Comparison(
            run_a=summarize_run(self._a.run, self._a.app, self._links),
            run_b=summarize_run(self._b.run, self._b.app, self._links),
            first_divergence=listed[0] if listed else None,
            earlier_output=self._described(earlier) if earlier else None,
            differences=listed,
            differences_omitted=more,
            uncompared=len(uncompared),
            no_content=not (self._a.has_content and self._b.has_content),
            added=added[:_MOST_NODES],
            gone=gone[:_MOST_NODES],
            changes=changes[:_MOST_NODES],
            note=sentences(*notes),
        )

    def _verdict(self, differ: bool, uncompared: list[ComparedCall]) -> str:
        if not uncompared:
            return (
                "" if differ else "The runs made the same calls with the same inputs and outputs, ids and times aside."
            )
        if self._a.has_content and self._b.has_content:
            calls = counted(len(uncompared), "call")
            unknown = f"The content of {calls} could not be compared, since not all of it was recorded."
        else:
            unknown = "The content could not be compared, since no content was recorded"
            unknown += " in one of the runs." if self._a.has_content or self._b.has_content else "."
        known = "" if differ else " No difference shows in what was recorded."
        return f"{unknown}{known} {how_to_record(uncompared[0].row)}"

    def _described(self, found: Found) -> Divergence:
        sides = list(zip(found.pair, (found.difference.a, found.difference.b), strict=True))
        (call_a, value_a), (call_b, value_b) = sides[::-1] if self._mirrored else sides
        run, shown = next((side.run, call) for side, call in ((self._b, call_b), (self._a, call_a)) if call)
        a, b = (None if value is UNSET else with_placeholders(value) for value in (value_a, value_b))
        diff = ""
        if isinstance(a, str) and isinstance(b, str):
            if (shown.kind == "llm" and found.field == "input") or "\n" in a + b:
                diff = shortened(line_diff(a, b), _DIFF_SIZE)
            if max(len(a), len(b)) > _VALUE_SIZE:
                a, b = from_where_it_differs(a, b, _VALUE_SIZE // 2), from_where_it_differs(b, a, _VALUE_SIZE // 2)
        return Divergence(
            node_id=shown.row.node,
            field=found.field,
            path=shortened(found.difference.path, 300),
            a=_previewed(a),
            b=_previewed(b),
            link=self._links.node(run.id, shown.row.node),
            instance_a=call_a.row.key if call_a else None,
            instance_b=call_b.row.key if call_b else None,
            missing="a" if value_a is UNSET else "b" if value_b is UNSET else None,
            diff=diff,
        )

    def _counted(self, side: Side, unpaired: list[ComparedCall], others: list[ComparedCall]) -> list[NodeCount]:
        """Counts the calls that only this run made. One that the other run made at another point is not among them."""
        elsewhere = Counter(map(_what_was_called, others))
        counts: Counter[str] = Counter()
        for call in unpaired:
            elsewhere[called := _what_was_called(call)] -= 1
            if elsewhere[called] < 0:
                counts[call.row.node] += 1
        return [NodeCount(node, count, self._links.node(side.run.id, node)) for node, count in counts.items()]

    def _changes(self) -> list[NodeChange]:
        nodes_a, nodes_b = (_by_lasting_id(summarize_nodes(side.tree, self._links)) for side in (self._a, self._b))
        changes = [change for key in nodes_b if key in nodes_a and (change := _change(nodes_a[key], nodes_b[key]))]
        return sorted(changes, key=lambda change: (change.status is None, change.tokens is None, change.node_id))


def _what_was_called(call: ComparedCall) -> tuple[str, bytes]:
    """The input of a model or a step holds all that came before it, so only a tool's tells its calls apart."""
    return call.node, call.input if call.kind == "tool" else b""


def _previewed(value: Any) -> Any:
    return preview(value, _VALUE_SIZE, where_the_rest_is())


def _by_lasting_id(nodes: list[NodeSummary]) -> dict[tuple[str, int], NodeSummary]:
    """Nodes whose names differ only in a generated id are told apart by their order."""
    seen: Counter[str] = Counter()
    found = {}
    for node in nodes:
        name = without_ids(node.node_id)
        found[name, seen[name]] = node
        seen[name] += 1
    return found


def _change(a: NodeSummary, b: NodeSummary) -> NodeChange | None:
    change = NodeChange(b.node_id, b.link)
    tokens_a, tokens_b = (node.tokens.total if node.tokens else 0 for node in (a, b))
    quicker, slower = sorted([a.duration_ms, b.duration_ms])
    if a.status != b.status:
        change.status = Pair(a.status, b.status)
    if tokens_a != tokens_b:
        change.tokens = Pair(tokens_a, tokens_b)
    # No two runs take the same time, so only a marked change is one.
    # Nor is one known if the quicker may have gone on for longer.
    is_known = not min(a, b, key=lambda node: node.duration_ms).duration_at_least
    if is_known and slower > 1.5 * quicker and slower - quicker > 100:
        change.duration_ms = Pair(a.duration_ms, b.duration_ms)
    return change if change.status or change.tokens or change.duration_ms else None


def _is_from_proxy(side: Side) -> bool:
    return any(row.meta.reporter == PROXY_REPORTER for row in side.tree.rows)
