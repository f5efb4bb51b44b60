"""The executions of one run that a write has to look at, and a record of those that it changes."""

from collections.abc import Collection
from copy import copy

from graphmind.runs.store.database import Session
from graphmind.runs.store.rows import Row, RunRow


class Family:
    """Loads relatives on demand, so that a late span costs the same in a long run as in a short one."""

    def __init__(self, session: Session, run: RunRow, is_new: bool) -> None:
        self.run = run
        self.rows: dict[str, Row] = {}
        # The changed rows as they were stored; None for a new one.
        self.originals: dict[str, Row | None] = {}
        self._session = session
        self._is_new = is_new
        self._missing: set[str] = set()

    def get(self, key: str) -> Row | None:
        if key not in self.rows:
            self.load_keys([key])
        return self.rows.get(key)

    def put(self, row: Row) -> None:
        self.originals.setdefault(row.key, self.rows.get(row.key))
        self.rows[row.key] = row

    def edit(self, row: Row) -> Row:
        """Call before changing a row."""
        if row.key not in self.originals:
            original = self.originals[row.key] = copy(row)
            original.facts = copy(row.facts)
        return row

    def load_keys(self, keys: Collection[str]) -> None:
        if not self._is_new:
            wanted = {key for key in keys if key and key not in self.rows and key not in self._missing}
            self._load_in("key in ({})", wanted)
            self._missing |= wanted

    def load_children(self, keys: Collection[str]) -> None:
        self._load_in("parent <> '' and parent in ({})", keys)

    def load_waiting_for(self, keys: Collection[str]) -> None:
        self._load_in("waits_for <> '' and waits_for in ({})", keys)

    def load_responses(self, responses: Collection[str], most_each: int) -> None:
        most = most_each * len(responses)
        self._load_in(f"response <> '' and response in ({{}}) order by response desc, id desc limit {most}", responses)

    def latest_failed(self, most: int) -> list[Row]:
        if not self._is_new:
            sql = "select * from executions where run = ? and status = 'error' order by finished desc limit ?"
            self._keep(self._session.execute(sql, self.run.number, most))
        failed = [row for row in self.rows.values() if row.status == "error"]
        return sorted(failed, key=lambda row: (row.finished, row.key))[-most:]

    def finishing_after(self, time: int) -> list[Row]:
        if not self._is_new:
            self._keep(
                self._session.execute("select * from executions where run = ? and finished > ?", self.run.number, time)
            )
        return [row for row in self.rows.values() if row.finished > time and not row.facts.logged]

    def topmost(self) -> list[Row]:
        if not self._is_new:
            orphan = "not exists (select 1 from executions where run = child.run and key = child.parent)"
            self._keep(
                self._session.execute(f"select * from executions child where run = ? and {orphan}", self.run.number)
            )
        return [row for row in list(self.rows.values()) if not row.facts.logged and not self.get(row.parent)]

    def _load_in(self, condition: str, values: Collection[str]) -> None:
        if not self._is_new:
            self._keep(
                self._session.execute_in(
                    f"select * from executions where run = ? and {condition}", values, self.run.number
                )
            )

    def _keep(self, found: list[tuple[object, ...]]) -> None:
        for columns in found:
            if columns[2] not in self.rows:
                row = Row.read(columns)
                self.rows[row.key] = row
