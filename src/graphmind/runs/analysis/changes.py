"""The executions of one run that a write has to look at, and a record of those that it changes."""

from collections.abc import Collection, Iterable
from copy import copy
from functools import cached_property
from typing import Protocol

from graphmind.runs.rows import COUNTS_SUBTOTAL, Row, RunRow


class StoredRows(Protocol):
    """Lookups among the rows that one run had before the write."""

    def with_keys(self, keys: Collection[str]) -> list[Row]: ...

    def children_of(self, keys: Collection[str]) -> list[Row]: ...

    def waiting_for(self, keys: Collection[str]) -> list[Row]: ...

    def hidden_behind(self, keys: Collection[str]) -> list[Row]: ...

    def with_responses(self, responses: Collection[str], most_each: int) -> list[Row]: ...

    def latest_failed(self, most: int) -> list[Row]: ...

    def finishing_after(self, time: int) -> list[Row]: ...

    def without_parent(self) -> list[Row]: ...


class StoredRuns(Protocol):
    """Lookups across all the runs that were stored before the write."""

    def open_runs(self, numbers: Collection[int]) -> list["RunChanges"]:
        """Makes runs part of the write, if they are not yet."""

    def call_reporters(self) -> set[int]:
        """Returns the libraries that have reported model calls."""

    def calls_ending_in(self, periods: list[tuple[int, int, int]]) -> list[Row]:
        """Returns the model calls that a reporter ended from one time to another, for each such triple."""


class RunChanges:
    """Loads relatives on demand, so that a late span costs the same in a long run as in a short one."""

    def __init__(self, run: RunRow, stored: StoredRows | None) -> None:
        """`stored` is None for a new run."""
        self.run = run
        # The run as it was stored; None for a new one.
        self.original_run = _copy_of_run(run) if stored else None
        self.rows: dict[str, Row] = {}
        # The changed rows as they were stored; None for a new one.
        self.originals: dict[str, Row | None] = {}
        # The executions that this write brings, without log records.
        self.arrived: list[Row] = []
        self.carriers: list[Row] = []
        # The number and the root's key of the run that this one has turned out to be part of.
        self.host: tuple[int, str] | None = None
        self._stored = stored
        self._with_children: set[str] = set()
        self._missing: set[str] = set()

    def get(self, key: str) -> Row | None:
        if key not in self.rows:
            self.load_keys([key])
        return self.rows.get(key)

    def put(self, row: Row) -> None:
        self.originals.setdefault(row.key, self.rows.get(row.key))
        self.rows[row.key] = row

    def edit(self, row: Row) -> Row:
        """Returns the row, ready to be changed and then saved."""
        if row.key not in self.originals:
            original = self.originals[row.key] = copy(row)
            original.meta = copy(row.meta)
        return row

    def have_all(self, rows: Iterable[Row]) -> None:
        """Takes all of the stored rows, so that nothing more is looked up."""
        self._keep(rows)
        self._stored = None

    def load_keys(self, keys: Collection[str]) -> None:
        if self._stored:
            wanted = {key for key in keys if key and key not in self.rows and key not in self._missing}
            self._keep(self._stored.with_keys(wanted))
            self._missing |= wanted

    def load_children(self, keys: Collection[str]) -> None:
        if self._stored:
            wanted = {key for key in keys if key not in self._with_children}
            self._keep(self._stored.children_of(wanted))
            self._with_children |= wanted

    def children(self, keys: Collection[str]) -> list[Row]:
        self.load_children(keys)
        return [row for row in self.rows.values() if row.parent in keys]

    def load_hidden_behind(self, keys: Collection[str]) -> None:
        if self._stored:
            self._keep(self._stored.hidden_behind(keys))

    def load_waiting_for(self, keys: Collection[str]) -> None:
        if self._stored:
            self._keep(self._stored.waiting_for(keys))

    def load_responses(self, responses: Collection[str], most_each: int) -> None:
        if self._stored:
            self._keep(self._stored.with_responses(responses, most_each))

    def latest_failed(self, most: int) -> list[Row]:
        if self._stored:
            self._keep(self._stored.latest_failed(most))
        failed = [row for row in self.rows.values() if row.status == "error" and not row.meta.logged]
        return sorted(failed, key=lambda row: (row.finished, row.key))[-most:]

    def finishing_after(self, time: int) -> list[Row]:
        if self._stored:
            self._keep(self._stored.finishing_after(time))
        return [row for row in self.rows.values() if row.finished > time and not row.meta.logged]

    def topmost(self) -> list[Row]:
        if self._stored:
            self._keep(self._stored.without_parent())
        return [row for row in list(self.rows.values()) if not row.meta.logged and not self.get(row.parent)]

    def _keep(self, found: Iterable[Row]) -> None:
        for row in found:
            self.rows.setdefault(row.key, row)


class OpenRuns:
    """The runs of one write. Rules may draw in any other."""

    def __init__(self, changed: list[RunChanges], stored: StoredRuns) -> None:
        self._by_number = {changes.run.number: changes for changes in changed}
        self._stored = stored
        arrived = (row for changes in changed for row in changes.arrived)
        self.arrived_calls = [row for row in arrived if row.reporter and row.reporter != COUNTS_SUBTOTAL]

    def of(self, row: Row) -> RunChanges:
        if row.run not in self._by_number:
            self.draw_in([row])
        return self._by_number[row.run]

    def draw_in(self, rows: Iterable[Row]) -> None:
        """Reads the rows' runs together, which is quicker than one by one."""
        if numbers := {row.run for row in rows if row.run not in self._by_number}:
            self._by_number |= {changes.run.number: changes for changes in self._stored.open_runs(numbers)}

    def current(self, row: Row) -> Row:
        """Returns a stored row as this write has it."""
        return self.of(row).rows.setdefault(row.key, row)

    def calls_by_others(self, periods: list[tuple[int, int, int]]) -> list[Row]:
        """Returns at least the model calls that others ended in each period, given as a reporter and two times."""
        if not periods:
            return []
        wanted = [
            (reporter, *period)
            for reporter in self._stored_reporters - {COUNTS_SUBTOTAL}
            for period in _joined((start, end) for asker, start, end in periods if asker != reporter)
        ]
        asking = {reporter for reporter, _, _ in periods}
        arrived = [row for row in self.arrived_calls if len(asking) > 1 or row.reporter not in asking]
        return arrived + self._stored.calls_ending_in(wanted)

    def agents_ending_in(self, periods: Iterable[tuple[int, int]]) -> list[Row]:
        """Returns the stored agents that count their own sum of tokens, and ended in one of the periods."""
        if COUNTS_SUBTOTAL not in self._stored_reporters:
            return []
        return self._stored.calls_ending_in([(COUNTS_SUBTOTAL, *period) for period in _joined(periods)])

    @cached_property
    def _stored_reporters(self) -> set[int]:
        return self._stored.call_reporters()


def _joined(periods: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Returns the periods in order, with those that overlap made one."""
    joined: list[tuple[int, int]] = []
    for start, end in sorted(periods):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(end, joined[-1][1])
        else:
            joined.append((start, end))
    return joined


def _copy_of_run(run: RunRow) -> RunRow:
    duplicate = copy(run)
    duplicate.meta = copy(run.meta)
    return duplicate
