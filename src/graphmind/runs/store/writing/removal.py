"""Removing runs, a few at a time so that intake goes on meanwhile."""

from collections.abc import Iterator
from functools import cached_property, partial

from msgspec.structs import replace

from graphmind.runs.filters import ALL_RUNS, REAL, RunFilter
from graphmind.runs.model import RunSource
from graphmind.runs.rows import PENDING, RunMeta, RunRow
from graphmind.runs.store import bookmarks, counts, payloads, summaries
from graphmind.runs.store.counts import Counts
from graphmind.runs.store.database import Database, Pacer, Session
from graphmind.runs.store.reading.selection import Selection
from graphmind.runs.store.tables import RUNS
from graphmind.runs.store.writing import retellings

_RUNS_AT_ONCE = 20
_MOST_LOADED = 10_000
_STEP, _LONG_IN_A_STEP = 400, 3


def to_prune(session: Session, among: RunFilter, keep: int | None, started_before: int | None) -> list[int]:
    """Returns the numbers of the runs to prune: with neither limit, all that the filter selects.

    One that is still being recorded is left to finish.
    """
    tables, where = Selection(session, among).source()
    columns = "runs.number, runs.status, runs.started, runs.alive_until, runs.source"
    order = "order by runs.started desc, runs.number desc"
    found = session.execute(f"select {columns} from {tables} where {where.text} {order}", *where.parameters)
    # Demo runs and replays get only the places that real runs leave.
    found.sort(key=lambda run: run[-1] not in REAL)
    if replace(among, zone=ALL_RUNS.zone) == ALL_RUNS:
        # Log records whose spans never came. They take no place among the runs that are kept.
        found += session.execute(f"select {columns} from runs where status = ? and duplicate_of = 0", PENDING)
    if keep is None and started_before is None:
        keep = 0
    now = session.rough_now()
    return [
        number
        for place, (number, status, started, alive_until, _) in enumerate(found)
        if ((keep is not None and place >= keep) or (started_before is not None and started < started_before))
        and not (status in ("running", PENDING) and now <= alive_until)
    ]


def remove(database: Database, numbers: list[int]) -> None:
    """Removes the runs, and whatever an interrupted removal has left."""
    with database.reading() as session:
        unfinished = session.execute("select number from runs where duplicate_of <> 0 and duplicate_of = number")
    # Oldest first, which is the order in which the text index is quickest to change.
    left = sorted({*numbers, *(number for (number,) in unfinished)}, reverse=True)
    if not (left or database.has_scraps):
        return
    pacer = Pacer()
    while left:
        pacer.give_way_if_due()
        left = database.transact(partial(_remove_some, left))
    database.release_space()


def _remove_some(numbers: list[int], session: Session) -> list[int]:
    """Removes runs from the end of the list until it is time to give way, and returns the rest."""
    session.take_turn("adding up")
    left, removal = list(numbers), _Removal(session)
    while left:
        left += removal.remove([left.pop() for _ in range(min(_RUNS_AT_ONCE, len(left)))])
        if removal.pacer.is_over:
            break
    removal.counts.save(session)
    counts.note_change(session)
    # At once, since the parts hold the names of the removed runs' apps and projects.
    counts.fold(session)
    return left


class _Removal:
    """One transaction's part of the work."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.counts = Counts()
        self.pacer = Pacer()

    @cached_property
    def _turns_by_file(self) -> list[set[str]]:
        return bookmarks.turns_by_file(self._session)

    def remove(self, numbers: list[int]) -> list[int]:
        """Takes the runs out of sight at once. Returns those whose executions there was no time to remove."""
        session = self._session
        # First, so that no writer can hide another run behind one of them from now on.
        lock = session.locking("for update")
        session.execute_in(f"select 1 from runs where number in ({{}}) order by number {lock}", numbers)
        hidden = session.execute_in(
            f"select number from runs where duplicate_of <> 0 and duplicate_of in ({{}}) {lock}", numbers
        )
        numbers = list({*numbers, *(number for (number,) in hidden)})
        sql = f"delete from runs where number in ({{}}) returning {RUNS.columns}"
        runs = RUNS.read(session, session.execute_in(sql, numbers))
        for run in runs:
            self.counts.count_run(run, -1)
        session.execute_in("delete from scores where run_id in ({})", [run.id for run in runs])
        if turns := [run for run in runs if run.chat == "transcript"]:
            bookmarks.note_removed(session, [run.id for run in turns])
            retellings.forget(session, turns, self._turns_by_file)
        summaries.remove(session, numbers)
        session.execute_in("delete from claims where run in ({})", numbers)
        unfinished = self._remove_executions({run.number: run.source for run in runs})
        RUNS.insert(session, [_placeholder(run) for run in runs if run.number in unfinished])
        return sorted(unfinished, reverse=True)

    def _remove_executions(self, sources: dict[int, RunSource]) -> set[int]:
        """Takes the runs' sources by their numbers. Returns the runs that still have some when time is up."""
        session, numbers = self._session, list(sources)
        found = session.execute_in(f"select id, run from executions where run in ({{}}) limit {_MOST_LOADED}", numbers)
        left: dict[int, int] = dict(found)
        for ids in _steps(session, sorted(left)):
            removed = session.execute_in("delete from executions where id in ({}) returning signature, run", ids)
            for signature, run in removed:
                self.counts.count_failure(signature, sources[run], -1)
            payloads.remove(session, ids)
            payloads.sweep(session)
            for id in ids:
                del left[id]
            if self.pacer.is_over:
                break
        return set(numbers) if len(found) >= _MOST_LOADED else set(left.values())


def _steps(session: Session, ids: list[int]) -> Iterator[list[int]]:
    """Yields the executions in groups that are quick to remove. A long payload may cost a thousand short ones."""
    for start in range(0, len(ids), _STEP):
        some = ids[start : start + _STEP]
        long = payloads.long_among(session, some)
        step: list[int] = []
        for id in some:
            step.append(id)
            if id == some[-1] or (id in long and len(long.intersection(step)) == _LONG_IN_A_STEP):
                yield step
                step = []


def _placeholder(run: RunRow) -> RunRow:
    """Returns a hidden run that owns the executions which are left. As a duplicate of itself, it is found again."""
    return RunRow(
        number=run.number,
        id=f"removing {run.number}",
        app=run.app,
        status=PENDING,
        revision=run.revision + 1,
        duplicate_of=run.number,
        meta=RunMeta(run.meta.source),
        source=run.source,
    )
