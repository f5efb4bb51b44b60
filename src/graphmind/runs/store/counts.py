"""The counts that spare an answer from reading a long history: of runs, of failures, and of changes.

Each is the sum of its parts. A write only adds parts, so it waits for no other, and the sum is right as soon as it
commits. The step that adds runs up folds the parts into one. `run_counts` and `failure_counts` are views of the sums.
"""

from collections import Counter

from graphmind.runs.rows import PENDING, RunRow
from graphmind.runs.store.database import Session

_MOST_PARTS = 200
_Parts = Counter[tuple[str, ...]]
# Each table of parts, and the columns that say what is counted.
_KEYS = {
    "run_count_parts": ("app", "project", "chat", "source", "status"),
    "failure_count_parts": ("signature", "source"),
}


class Counts:
    """What one transaction changes in the counts."""

    def __init__(self) -> None:
        self._runs: _Parts = Counter()
        self._failures: _Parts = Counter()

    def count_run(self, run: RunRow, sign: int) -> None:
        if run.status != PENDING:
            self._runs[run.app, run.project, run.chat, run.source, run.status] += sign

    def count_failure(self, signature: str, source: str, change: int) -> None:
        if signature:
            self._failures[signature, source] += change

    def save(self, session: Session) -> None:
        _insert(session, "run_count_parts", self._runs, folded=0)
        _insert(session, "failure_count_parts", self._failures, folded=0)


def note_change(session: Session) -> None:
    """Tells the viewer that there is something new to see. It comes after the counts are saved."""
    session.execute("insert into change_count_parts values (1)")
    # A program that only records never adds up. A lone writer can fold without keeping anyone waiting.
    if not session.is_concurrent and session.execute("select last_insert_rowid()")[0][0] > _MOST_PARTS:
        fold(session)


def changes(session: Session) -> int:
    """Returns a number that each change raises when it is committed, in whatever order the changes began."""
    return int(session.execute("select sum(count) from change_count_parts")[0][0])


def fold(session: Session) -> None:
    """Makes one part of each count's parts. The caller has the turn for adding up."""
    for table, key in _KEYS.items():
        columns = ", ".join(key)
        unfolded = f"({columns}) in (select {columns} from {table} where folded = 0)"
        sums: _Parts = Counter()
        for *counted, count in session.execute(f"delete from {table} where {unfolded} returning {columns}, count"):
            sums[tuple(counted)] += count
        _insert(session, table, sums, folded=1)
    total = sum(count for (count,) in session.execute("delete from change_count_parts returning count"))
    session.execute("insert into change_count_parts values (?)", total)


def _insert(session: Session, table: str, parts: _Parts, *, folded: int) -> None:
    rows = [(*key, count, folded) for key, count in parts.items() if count]
    session.insert_rows(table, (*_KEYS[table], "count", "folded"), rows)
