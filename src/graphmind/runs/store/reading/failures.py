"""Reading failures so that the repeats of one cannot crowd out the others."""

from collections.abc import Collection, Sequence

from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.selection import Selection
from graphmind.runs.store.tables import EXECUTIONS


def latest_of_runs(session: Session, runs: Sequence[RunRow], most: int) -> dict[int, list[Row]]:
    """Returns each run's failures by its number, latest first. Of too many, each distinct one precedes any repeat."""
    with_few = [run.number for run in runs if run.errors <= most]
    rows = EXECUTIONS.select_in(session, "signature <> '' and run in ({})", with_few)
    numbered = "row_number() over (partition by signature order by finished desc, key) as repeat"
    distinct_first = (
        f"id in (select id from (select id, finished, key, {numbered} from executions "
        f"where run = ? and signature <> '') found order by repeat, finished desc, key limit {most})"
    )
    for run in runs:
        if run.errors > most:
            rows += EXECUTIONS.select(session, distinct_first, run.number)
    by_run: dict[int, list[Row]] = {run.number: [] for run in runs}
    for row in sorted(rows, key=lambda row: (-row.finished, row.key)):
        by_run[row.run].append(row)
    return by_run


def latest_others(
    session: Session, runs: Selection, known: Collection[str], most: int, *, likely_until: int
) -> list[Row]:
    """Returns the latest occurrence in these runs of each failure whose signature is not known, latest first.

    It takes time for each distinct failure in the database, but none for the repeats of the known ones.
    What came after `likely_until` is looked at last, so that a filter for older runs need not pass over all newer.
    """
    where = runs.condition
    in_runs = f"(select 1 from runs where runs.number = failed.run and {where.text} limit 1) is not null"
    latest = (
        "select failed.id from executions failed where failed.signature <> '' "
        f"and failed.signature = counts.signature and failed.finished {{}} {likely_until} and {in_runs} "
        "order by failed.finished desc limit 1"
    )
    either = f"coalesce(({latest.format('<=')}), ({latest.format('>')}))"
    signatures = "(select distinct signature from failure_counts)"
    unknown = f"counts.signature not in ({', '.join('?' * len(known))})"
    condition = f"id in (select {either} from {signatures} counts where {unknown}) order by finished desc, key limit ?"
    return EXECUTIONS.select(session, condition, *where.parameters * 2, *known, most)
