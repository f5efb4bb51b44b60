"""The lookups that the rules make among a run's stored executions while a batch is written."""

from collections.abc import Collection
from itertools import chain

from graphmind.runs.rows import Row
from graphmind.runs.store.database import Session
from graphmind.runs.store.tables import EXECUTIONS

# Steps from each reporter in the index to the next, without reading their calls.
_REPORTERS = """
with recursive found (reporter) as (
    select cast(0 as bigint)
    union all
    select (select min(reporter) from executions where reporter <> 0 and reporter > found.reporter)
    from found where found.reporter is not null
) select reporter from found where reporter > 0
"""
_IN_PERIOD = f"""
select {EXECUTIONS.columns} from executions where reporter <> 0 and reporter = ? and finished between ? and ?
"""
_PERIODS_AT_ONCE = 100


def call_reporters(session: Session) -> set[int]:
    """Returns the libraries that have reported model calls."""
    return {reporter for (reporter,) in session.execute(_REPORTERS)}


def calls_ending_in(session: Session, periods: list[tuple[int, int, int]]) -> list[Row]:
    """Returns the model calls of any run that a reporter ended from one time to another, for each such triple."""
    found = []
    for start in range(0, len(periods), _PERIODS_AT_ONCE):
        some = periods[start : start + _PERIODS_AT_ONCE]
        found += EXECUTIONS.read(session, session.execute(" union all ".join([_IN_PERIOD] * len(some)), *chain(*some)))
    return found


class Relatives:
    def __init__(self, session: Session, run: int) -> None:
        self._session = session
        self._run = run

    def with_keys(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("key in ({})", keys)

    def children_of(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("parent <> '' and parent in ({})", keys)

    def waiting_for(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("waits_for <> '' and waits_for in ({})", keys)

    def hidden_behind(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("duplicate_of <> '' and duplicate_of in ({})", keys)

    def with_responses(self, responses: Collection[str], most_each: int) -> list[Row]:
        order = f"order by response desc, id desc limit {most_each * len(responses)}"
        return self._select_in(f"response <> '' and response in ({{}}) {order}", responses)

    def latest_failed(self, most: int) -> list[Row]:
        return self._select("status = 'error' order by finished desc limit ?", most)

    def finishing_after(self, time: int) -> list[Row]:
        return self._select("finished > ?", time)

    def without_parent(self) -> list[Row]:
        return self._select(
            "not exists (select 1 from executions parents "
            "where parents.run = executions.run and parents.key = executions.parent)"
        )

    def _select(self, condition: str, *parameters: object) -> list[Row]:
        return EXECUTIONS.select(self._session, f"run = ? and {condition}", self._run, *parameters)

    def _select_in(self, condition: str, values: Collection[str]) -> list[Row]:
        return EXECUTIONS.select_in(self._session, f"run = ? and {condition}", values, self._run)
