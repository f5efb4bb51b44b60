"""Reading a failure's occurrences and the calls that followed them, by their columns alone."""

import json
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session

# The facet of a run in which no node that failed succeeded later. It spares a pass through the run's executions.
UNRECOVERED = "unrecovered"
# A few are read first, and are enough unless most of their runs ended there.
_LATEST_OCCURRENCES = 25, 120, 1000
_LATEST_RUNS = 100
_LATER_RUNS = 20
_FEW_FAILURES = 10
_COLUMNS = "calls.id, calls.run, runs.id, calls.key, calls.node, calls.started, calls.finished, calls.status"
# What makes `later` one of the next runs in the conversation of `runs`.
_SEQUELS = (
    "later.conversation <> '' and later.conversation = runs.conversation and later.started > runs.started "
    f"and later.app || '' = runs.app order by later.started limit {_LATER_RUNS}"
)


class Attempt(NamedTuple):
    id: int
    run: int
    run_id: str
    key: str
    node: str
    started: int
    finished: int
    status: str


class Content(NamedTuple):
    input: Any
    output: Any
    message: str


def has_occurred(session: Session, signatures: Collection[str]) -> set[str]:
    sql = "select signature from failure_counts where count > 0 and signature in ({})"
    return {signature for (signature,) in session.execute_in(sql, signatures)}


def runs_that_went_on(session: Session, app: str, signature: str) -> Iterator[int]:
    """Yields the app's latest runs with this failure in which the node later succeeded, or that had a sequel."""
    sql = f"""
        select found.run, found.times, case when (
            select 1 from runs later
            where later.conversation <> '' and later.conversation = runs.conversation and later.started > runs.started
            limit 1
        ) is not null then 1 when runs.summary_version + 0 <> 0 and (
            select 1 from facets where facets.run = found.run and facet = '{UNRECOVERED}' limit 1
        ) is not null then null else (
            select {_success("found.run", "found.node", "earliest.finished")} from (
                select min(finished) as finished from executions
                where run = found.run and node = found.node and signature <> '' and signature || '' = ?
            ) earliest
        ) end from (
            select run, node, count(*) as times, max(finished) as latest from (
                select calls.run, calls.node, calls.finished from executions calls
                where signature <> '' and signature = ? and (select app from runs where number = calls.run) = ?
                order by calls.finished desc limit {{}}
            ) occurrences group by run, node order by latest desc limit {_LATEST_RUNS}
        ) found join runs on runs.number = found.run order by found.latest desc
    """
    seen: set[int] = set()
    for most in _LATEST_OCCURRENCES:
        found = session.execute(sql.format(most), signature, signature, app)
        for run, _, went_on in found:
            if went_on and run not in seen:
                seen.add(run)
                yield run
        if len(found) == _LATEST_RUNS or sum(times for _, times, _ in found) < most:
            return


def dead_ends(session: Session, runs: Collection[int]) -> set[int]:
    """Returns those of the runs in which no node that failed succeeded later, there or in a sequel.

    A run with many failures is not looked at, since each failure would take a pass through the run.
    """
    sql = f"""
        select number from runs where errors + 0 <= {_FEW_FAILURES} and (
            select 1 from executions failed where failed.run = runs.number and failed.signature <> '' and coalesce(
                {_success("runs.number", "failed.node", "failed.finished")}, (
                    select 1 from (select later.number from runs later where {_SEQUELS}) sequels
                    where {_success("sequels.number", "failed.node", "failed.finished")} is not null limit 1
                )
            ) is not null limit 1
        ) is null and number in ({{}})
    """
    return {number for (number,) in session.execute_in(sql, runs)}


def occurrences(session: Session, run: int, signature: str, most: int) -> list[Attempt]:
    """Returns the latest first."""
    condition = "calls.run = ? and signature <> '' and signature || '' = ? order by calls.finished desc limit ?"
    return _select(session, condition, run, signature, most)


def with_sequels(session: Session, run: int) -> list[int]:
    """Returns the run and the next runs of its conversation."""
    sql = f"select later.number from runs cross join runs later where runs.number = ? and {_SEQUELS}"
    return [run, *(number for (number,) in session.execute(sql, run))]


def successes_after(session: Session, failed: Attempt, runs: list[int], most: int) -> list[Attempt]:
    """Returns the earliest first."""
    condition = (
        f"{_in(runs)} and calls.node = ? and calls.status = 'ok' and signature = '' and calls.duplicate_of = '' "
        "and calls.started >= ? order by calls.started, calls.id limit ?"
    )
    return _select(session, condition, failed.node, failed.finished, most)


def between(session: Session, failed: Attempt, worked: Attempt, runs: list[int]) -> list[Attempt]:
    """Returns the calls of tools and of the same node, and the starts of runs, between the two in their order."""
    condition = (
        f"{_in(runs)} and (calls.node like ? or calls.node = ? or calls.parent = '') and calls.duplicate_of = '' "
        "and calls.started >= ? and calls.started <= ? order by calls.started, calls.id"
    )
    found = _select(session, condition, "tool:%", failed.node, failed.finished, worked.started)
    return [each for each in found if each.id not in (failed.id, worked.id)]


def contents(session: Session, ids: Collection[int]) -> dict[int, Content]:
    found = {}
    for id, data in blobs.load(session, "content", ids).items():
        _, input, output, *error = json.loads(data)
        found[id] = Content(input, output, message=": ".join(filter(None, error[:2])))
    return found


def facet_values(session: Session, run: int, facet: str) -> list[str]:
    return [value for (value,) in session.execute("select value from facets where run = ? and facet = ?", run, facet)]


def _success(run: str, node: str, since: str) -> str:
    """Returns SQL that is 1 if the node succeeded in the run since then, and otherwise null."""
    # A subquery with a limit is run for each row. PostgreSQL would turn `exists` into a join, in an order of its own.
    return (
        f"(select 1 from executions worked where worked.run = {run} and worked.node = {node} "
        f"and worked.status = 'ok' and worked.started >= {since} limit 1)"
    )


def _in(runs: list[int]) -> str:
    return f"calls.run in ({', '.join(map(str, runs))})"


def _select(session: Session, condition: str, *parameters: object) -> list[Attempt]:
    sql = f"select {_COLUMNS} from executions calls join runs on runs.number = calls.run where {condition}"
    return [Attempt(*row) for row in session.execute(sql, *parameters)]
