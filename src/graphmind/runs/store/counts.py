"""Counts kept beside the runs, so that no answer has to count a long history."""

from collections import Counter

from graphmind.runs.rows import PENDING, RunRow
from graphmind.runs.store.database import Session


class Counts:
    """The changes of one transaction."""

    def __init__(self) -> None:
        self.failures: Counter[str] = Counter()
        self._runs: Counter[tuple[str, str, str, str]] = Counter()

    def count_run(self, run: RunRow, sign: int) -> None:
        if run.status != PENDING:
            self._runs[run.app, run.project, run.chat, run.status] += sign

    def save(self, session: Session) -> None:
        for (app, project, chat, status), change in self._runs.items():
            _add(session, "run_counts", {"app": app, "project": project, "chat": chat, "status": status}, change)
        for signature, change in self.failures.items():
            _add(session, "failure_counts", {"signature": signature}, change)


def _add(session: Session, table: str, key: dict[str, str], change: int) -> None:
    if change:
        upsert = (
            f"insert into {table} ({', '.join(key)}, count) values ({'?, ' * len(key)}?) "
            f"on conflict ({', '.join(key)}) do update set count = {table}.count + excluded.count returning count"
        )
        if session.execute(upsert, *key.values(), change) == [(0,)]:
            session.execute(f"delete from {table} where {' and '.join(f'{name} = ?' for name in key)}", *key.values())
