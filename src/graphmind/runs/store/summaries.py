"""Keeping each run's summary, facets and totals, and the totals of each period of time.

They are made from a run's executions after it has changed, not while it is written, so that a span costs the same in
a long run as in a short one and a new price reaches old runs. A period's totals are always the sum of its runs'.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct
from msgspec.structs import replace

from graphmind.runs.analysis.totals import RUN, UNITS_A_DOLLAR, Totals
from graphmind.runs.model import Status
from graphmind.runs.rows import RunRow, Summary
from graphmind.runs.store import turns
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.attempts import FixRow
from graphmind.runs.store.reading.totals import COLUMNS, PERIODS, from_columns, to_columns
from graphmind.runs.store.tables import RUNS

_KEY = ("dimension", "started", "app", "project", "chat", "source", "status", "key")
# The values of those columns in a row of totals.
Key = tuple[str, int, *tuple[str, ...]]


class Facet(Struct, frozen=True):
    name: str
    value: str = ""
    score: float | None = None


class Summarized(Struct):
    """All that is worked out for a run. A run that is not shown has no facets or totals."""

    run: RunRow
    status: Status
    summary: Summary
    facets: set[Facet] = set()
    totals: dict[tuple[str, str], Totals] = {}
    turn: turns.Turn | None = None


def is_current(run: RunRow, version: int) -> bool:
    """Returns whether the run's summary holds. `version` is even, and the next marks one made while it was running."""
    return run.summary_version == version or (run.summary_version == version + 1 and time.time_ns() <= run.alive_until)


def outdated(session: Session, version: int) -> list[int]:
    """Returns the numbers of the runs whose summaries do not hold."""
    # The `min` lets PostgreSQL skip the index entries of old row versions, which it would read until a vacuum.
    found = session.execute(
        "select number from runs where (select min(summary_version) from runs) < ? and summary_version < ? "
        "union all select number from runs where summary_version > ? "
        "union all select number from runs where summary_version = ? and alive_until + 0 < ?",
        version,
        version,
        version + 1,
        version + 1,
        session.rough_now(),
    )
    return sorted(number for (number,) in found)


def save(session: Session, made: list[Summarized], version: int, *, waits: bool) -> list[Summarized]:
    """Stores the summaries, but for those of runs that have changed or gone since they were read.

    The caller has the turn for adding up. Unless it `waits` for their writers, it returns those of runs that are being
    written.
    """
    numbers = [each.run.number for each in made]
    lock = session.locking("for update" if waits else "for update skip locked")
    stored = {run.number: run for run in RUNS.select_in(session, f"number in ({{}}) {lock}", numbers)}
    skipped = [each for each in made if each.run.number not in stored and session.is_concurrent and not waits]
    made = [each for each in made if (run := stored.get(each.run.number)) and run.revision == each.run.revision]
    changes = _remove_parts(session, [each.run.number for each in made])
    facets, totals = [], []
    for each in made:
        run = each.run
        facets += [(run.number, facet.name, facet.value, run.started, facet.score) for facet in each.facets]
        for (dimension, key), part in each.totals.items():
            row = dimension, run.started, run.app, run.project, run.chat, run.source, each.status, key
            totals.append((run.number, *row, *to_columns(part)))
            changes.append((row, part, +1))
    session.insert_rows("facets", ("run", "facet", "value", "started", "score"), facets)
    session.insert_rows("run_totals", ("run", *_KEY, *COLUMNS), totals)
    turns.save(session, [each.turn for each in made if each.turn])
    RUNS.update(
        session, [(stored[each.run.number], _summarized(stored[each.run.number], each, version)) for each in made]
    )
    _update_periods(session, changes)
    return skipped


def save_fixes(session: Session, fixes: dict[int, list[FixRow]]) -> None:
    """Replaces the fixes of the runs with these numbers, but for runs that have gone meanwhile."""
    session.execute_in("delete from fixes where run in ({})", fixes)
    rows = [row for each in fixes.values() for row in each]
    runs = {number for row in rows for number in (row.run, row.worked_run)}
    stored = {0, *(number for (number,) in session.execute_in("select number from runs where number in ({})", runs))}
    session.insert_rows("fixes", FixRow._fields[:-1], [row[:-1] for row in rows if {row.run, row.worked_run} <= stored])


def remove(session: Session, numbers: Collection[int]) -> None:
    """Removes all that is kept with the runs' summaries."""
    session.execute_in("delete from fixes where run in ({})", numbers)
    session.execute_in("delete from fixes where worked_run <> 0 and worked_run in ({})", numbers)
    _update_periods(session, _remove_parts(session, numbers))


def _summarized(run: RunRow, made: Summarized, version: int) -> RunRow:
    sums = made.totals.get((RUN, ""), Totals()).sums
    return replace(
        run,
        summary_version=version + (made.status == "running"),
        summary=made.summary,
        cost=sums.cost / UNITS_A_DOLLAR,
        tokens=sums.input_tokens + sums.output_tokens,
        duration=0 if made.status == "running" else run.time_taken,
    )


def _remove_parts(session: Session, numbers: Collection[int]) -> list[tuple[Key, Totals, int]]:
    session.execute_in("delete from facets where run in ({})", numbers)
    turns.remove(session, numbers)
    sql = f"delete from run_totals where run in ({{}}) returning {', '.join((*_KEY, *COLUMNS))}"
    return [(row[: len(_KEY)], from_columns(row[len(_KEY) :]), -1) for row in session.execute_in(sql, numbers)]


def _update_periods(session: Session, changes: Iterable[tuple[Key, Totals, int]]) -> None:
    same = " and ".join(f"{column} = ?" for column in ("length", *_KEY))
    for length in PERIODS:
        by_period: defaultdict[Key, Totals] = defaultdict(Totals)
        for (dimension, started, *others), totals, sign in changes:
            by_period[dimension, started - started % length, *others].add(totals, sign)
        # Each period is a multiple of the shorter one before it, so it is added up from that one's rows.
        changes = [(key, totals, +1) for key, totals in by_period.items()]
        stored = _stored_periods(session, length, list(by_period))
        for period, totals in stored.items():
            totals.add(by_period[period])
        assignments = ", ".join(f"{column} = ?" for column in COLUMNS)
        session.execute_many(
            f"update period_totals set {assignments} where {same}",
            [(*to_columns(totals), length, *period) for period, totals in stored.items() if totals.sums.runs],
        )
        session.execute_many(
            f"delete from period_totals where {same}",
            [(length, *period) for period, totals in stored.items() if not totals.sums.runs],
        )
        session.insert_rows(
            "period_totals",
            ("length", *_KEY, *COLUMNS),
            [(length, *period, *to_columns(totals)) for period, totals in by_period.items() if period not in stored],
        )


def _stored_periods(session: Session, length: int, keys: list[Key]) -> dict[Key, Totals]:
    columns = ", ".join(f"period_totals.{column}" for column in (*_KEY, *COLUMNS))
    same = " and ".join(f"period_totals.{column} = wanted.{column}" for column in _KEY)
    one_key, found = f"({', '.join('?' * len(_KEY))})", {}
    for start in range(0, len(keys), 100):
        some = keys[start : start + 100]
        sql = (
            f"with wanted ({', '.join(_KEY)}) as (values {', '.join([one_key] * len(some))}) "
            f"select {columns} from wanted cross join period_totals where length = {length} and {same}"
        )
        for row in session.execute(sql, *(value for key in some for value in key)):
            found[row[: len(_KEY)]] = from_columns(row[len(_KEY) :])
    return found
