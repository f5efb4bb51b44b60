"""One run's executions as a tree, grouped into nodes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from graphmind.providers.usage import Usage
from graphmind.runs.model import INFERRED_REPORTER, PROXY_REPORTER
from graphmind.runs.pricing.cost import cost
from graphmind.runs.pricing.own_prices import Price, own_prices
from graphmind.runs.rows import Row, RunRow

_MOST_DUPLICATES = 20


class Tree:
    def __init__(self, run: RunRow, all_rows: list[Row]) -> None:
        by_key = {row.key: row for row in all_rows}
        self.run = run
        # By start time, as are the lists below.
        self.rows = [row for row in all_rows if not row.duplicate_of]
        self._all_rows = all_rows
        self.hidden = [row for row in all_rows if row.duplicate_of]
        self.parents = {row.key: shown_parent(row, by_key.get) for row in self.rows}
        self._place_proxied_calls(by_key)
        self.children: defaultdict[str, list[Row]] = defaultdict(list)
        self.nodes: defaultdict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            parent = self.parents[row.key]
            self.children[parent.key if parent else ""].append(row)
            self.nodes[row.node].append(row)

    def _place_proxied_calls(self, by_key: dict[str, Row]) -> None:
        """The proxy knows only that the command made a call. A span of the same call knows which agent did."""
        by_end: dict[int, Row] = {}
        for row in self.hidden:
            call = by_key.get(row.duplicate_of)
            if call and call.key in self.parents and call.meta.reporter == PROXY_REPORTER and not row.meta.logged:
                parent = shown_parent(row, by_key.get)
                if parent and parent.parent and parent.meta.kind != "llm":
                    self.parents[call.key] = by_end[call.finished] = parent
        # A tool call that was read from the conversation begins when the answer that asks for it ends.
        for row in self.rows if by_end else ():
            if row.meta.reporter == INFERRED_REPORTER and row.started in by_end:
                self.parents[row.key] = by_end[row.started]

    @cached_property
    def prices(self) -> Mapping[str, Price]:
        """The user's own prices. Their file is checked once, so that one list prices all of the run."""
        return own_prices()

    @cached_property
    def costs(self) -> dict[str, tuple[float | None, int]]:
        """Each node's cost, and its number of calls with no price."""
        return {node_id: total_cost(rows, self.prices) for node_id, rows in self.nodes.items()}

    @cached_property
    def pausable_nodes(self) -> set[str]:
        """The nodes that a breakpoint may pause. The report that says so can be a hidden duplicate."""
        return {row.node for row in self._all_rows if not row.meta.is_only_observed}

    def depth_first(self) -> Iterator[Row]:
        seen: set[str] = set()
        # The second pass reaches rows whose parents form a circle.
        for top in self.children[""] + self.rows:
            pending = [top]
            while pending:
                row = pending.pop()
                if row.key not in seen:
                    seen.add(row.key)
                    yield row
                    pending += reversed(self.children.get(row.key, ()))

    def in_guardrails(self) -> set[str]:
        """Returns the keys of the executions that a guardrail made."""
        found: set[str] = set()
        pending = [row for row in self.rows if row.meta.is_guardrail]
        while pending:
            children = [child for child in self.children.get(pending.pop().key, ()) if child.key not in found]
            found.update(child.key for child in children)
            pending += children
        return found

    def own_time(self, row: Row) -> int:
        """The time in which none of its children ran."""
        if row.status != "running" and row.key not in self.children:
            return self.run.duration_of(row)
        busy, reached = 0, row.started
        for child in self.children.get(row.key, ()):
            ended = self.run.end_of(child)
            if ended > reached:
                busy += max(0, ended - max(reached, child.started))
                reached = ended
        return max(0, min(self.run.duration_of(row), self.run.end_of(row) - row.started - busy))


def total_usage(rows: Iterable[Row]) -> Usage | None:
    counts = [(usage.input_tokens, usage.output_tokens, *usage.parts) for row in rows if (usage := row.meta.usage)]
    if not counts:
        return None
    input, output, *details = (sum(filter(None, column)) for column in zip(*counts, strict=True))
    parts: list[Any] = [count or None for count in details]
    return Usage(input, output, *parts)


def total_cost(rows: Iterable[Row], own: Mapping[str, Price]) -> tuple[float | None, int]:
    """Returns the cost of the calls that have a price, and the number that have none."""
    priced = [row for row in rows if row.meta.usage or row.meta.cost_usd is not None]
    if not priced:
        return None, 0
    costs = [_cost(row, own) for row in priced]
    known = [each for each in costs if each is not None]
    return round(sum(known), 10) if known else None, len(costs) - len(known)


def _cost(row: Row, own: Mapping[str, Price]) -> float | None:
    meta = row.meta
    if meta.replayed:
        return 0.0
    if meta.usage is None or meta.cost_usd == 0:
        return meta.cost_usd
    # A library's cost is its own estimate, and a gateway's is what was charged.
    if meta.cost_usd and not (meta.usage.billing and meta.usage.billing.cost_usd is not None):
        return meta.cost_usd
    return cost(meta.model, meta.provider, meta.usage, row.started, own, is_sum=meta.kind != "llm")


def shown_parent(row: Row, find: Callable[[str], Row | None]) -> Row | None:
    """Returns the row's parent. A duplicate passes its children to the execution that stands for it."""
    parent = find(row.parent)
    for _ in range(_MOST_DUPLICATES):
        if parent is None or not parent.duplicate_of:
            break
        shown = find(parent.duplicate_of)
        # Skip a hidden wrapper that stands for this call, or for another call of the same node.
        parent = find(parent.parent) if shown is None or shown.node == row.node else shown
    return None if parent is None or parent.duplicate_of or parent.key == row.key else parent
