"""One run's executions as a tree, grouped into nodes."""

from collections import defaultdict
from collections.abc import Iterator

from graphmind.runs.answers import NodeSummary
from graphmind.runs.links import Links
from graphmind.runs.store.rows import Row, RunRow
from graphmind.runs.summaries import shown_parent, summarize_node


class Tree:
    def __init__(self, run: RunRow, all_rows: list[Row]) -> None:
        by_key = {row.key: row for row in all_rows}
        self.run = run
        # By start time, as are the lists below.
        self.rows = [row for row in all_rows if not row.twin_of]
        self.parents = {row.key: shown_parent(row, by_key.get) for row in self.rows}
        self.children: defaultdict[str, list[Row]] = defaultdict(list)
        self.nodes: defaultdict[str, list[Row]] = defaultdict(list)
        for row in self.rows:
            parent = self.parents[row.key]
            self.children[parent.key if parent else ""].append(row)
            self.nodes[row.node].append(row)

    def summaries(self, links: Links) -> list[NodeSummary]:
        return [summarize_node(self.run, rows, self.parents[rows[0].key], links) for rows in self.nodes.values()]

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

    def own_time(self, row: Row) -> int:
        """The time in which none of its children ran."""
        busy, reached = 0, row.started
        for child in self.children.get(row.key, ()):
            busy += max(0, child.finished - max(reached, child.started))
            reached = max(reached, child.finished)
        return max(0, min(row.duration, row.finished - row.started - busy))
