"""The runs that a filter selects: counting them, and reading a page of them.

Neither engine knows which of a filter's conditions is the rarest. So one condition is chosen here to drive the query
through its index, and the others are written in forms that no index serves, such as `app || ''` and `started + 0`.
The same `+ 0` in a join fixes which table is read first.
"""

import re
from functools import cached_property
from itertools import compress
from typing import Literal, NamedTuple

from msgspec.structs import replace

from graphmind.runs.filters import FacetTest, RunFilter, Sort
from graphmind.runs.model import STATUSES
from graphmind.runs.payloads.privacy import label
from graphmind.runs.rows import PENDING, RunRow
from graphmind.runs.store.database import Rows, Session
from graphmind.runs.store.reading.origins import origin_test, source_test
from graphmind.runs.store.tables import RUNS

# Up to this many runs are quick to look up one by one, and to sort.
_FEW = 1000
# Counting stops here where one facet's index alone gives the count.
_MANY = 10_000
# With a parameter in their place, SQLite plans the query anew each time, to see whether a partial index fits.
_STATUS_LITERALS = {status: f"'{status}'" for status in STATUSES}

# `columns` stands for the app, the status and the time together, which have indexes in every combination.
Driver = FacetTest | Literal["numbers", "conversation", "user", "columns", "order"]


class Sql(NamedTuple):
    text: str
    parameters: tuple[object, ...] = ()


def joined(separator: str, parts: list[Sql]) -> Sql:
    texts: list[str] = []
    parameters: list[object] = []
    for text, own in parts:
        texts.append(text)
        parameters += own
    return Sql(separator.join(texts), tuple(parameters))


def like_pattern(text: str) -> str:
    """Returns the pattern for `like … escape '!'` that finds the text anywhere."""
    return "%" + re.sub(r"[!%_]", r"!\g<0>", text) + "%"


class FromWhere(NamedTuple):
    """The tables of a query, with `runs` among them, and its conditions."""

    tables: str
    where: Sql


class Selection:
    def __init__(self, session: Session, run_filter: RunFilter) -> None:
        self._session = session
        self._filter = run_filter
        self._now = session.rough_now()
        self._sizes: dict[Driver, int] = {}

    def count(self) -> tuple[int, bool]:
        """Returns the number of runs and whether that is all of them. It stops where going on would be slow."""
        wanted, driver = self._filter, self._driver
        if replace(wanted, app=None, status=None, origins=None, source=None).is_empty:
            return self._from_counters(), True
        if wanted == self._only(driver) and isinstance(driver, FacetTest):
            found = self._count_to(_MANY + 1, driver)
            return min(found, _MANY), found <= _MANY
        is_all = self._size_of(driver) <= _FEW
        if wanted == self._only(driver):
            return min(self._size_of(driver), _FEW), is_all
        tables, where = self.source()
        most = _FEW if is_all else _FEW // 5
        sql = f"select count(*) from (select 1 from {tables} where {where.text} limit ?) found"
        ((found,),) = self._session.execute(sql, *where.parameters, most)
        return found, is_all or found < most

    def page(self, limit: int, offset: int = 0, sort: Sort = "started") -> list[RunRow]:
        """Returns some of the runs, the latest or largest first."""
        driver = self._driver
        by_score = isinstance(driver, FacetTest) and driver.comparison is not None
        order = (
            ["runs.started", "runs.number"] if sort == "started" else [f"runs.{sort}", "runs.started", "runs.number"]
        )
        if (sort != "started" or by_score) and self._size_of(driver) <= _FEW:
            sources, order = [self.source()], [f"{column} + 0" for column in order]
        elif sort != "started":
            sources = [self._source("order")]
        elif isinstance(driver, FacetTest):
            sources, order = [self._source(driver, in_order=True)], ["driver.started", "driver.run"]
        elif driver == "columns":
            # One query for each stored status, since each can then follow an index.
            sources = [self._source(driver, status=status) for status in self._statuses(indexed=True)]
        else:
            sources = [self.source()]
        ordered = f"order by {', '.join(f'{column} desc' for column in order)} limit ? offset ?"
        skipped = offset if len(sources) == 1 else 0
        found: list[RunRow] = []
        for tables, where in sources:
            sql = f"select {RUNS.columns} from {tables} where {where.text} {ordered}"
            found += RUNS.read(
                self._session, self._session.execute(sql, *where.parameters, limit + offset - skipped, skipped)
            )
        if len(sources) == 1:
            return found
        return sorted(found, key=lambda run: (run.started, run.number), reverse=True)[offset : offset + limit]

    def run_numbered(self, number: int) -> RunRow | None:
        """Returns the run with this number, if it is one of them."""
        where = self.condition
        return RUNS.first(self._session, f"number = ? and {where.text}", number, *where.parameters)

    def identified_by(self, text: str, most: int) -> list[RunRow]:
        """Returns the latest of the runs whose id, conversation or user is the text. A trace's id names its run."""
        text = label(text)
        tests = "id in (?, 'run_' || ?)", "conversation <> '' and conversation = ?", "user_id <> '' and user_id = ?"
        # Most searches are not for an id, a conversation or a user, so one quick query rules those out first.
        anywhere = ", ".join(f"(select 1 from runs where {test} limit 1)" for test in tests)
        (has_runs,) = self._session.execute(f"select {anywhere}", *[text] * anywhere.count("?"))
        return [
            run
            for test in compress(tests, has_runs)
            for run in RUNS.select(
                self._session,
                f"{test} and {self.condition.text} order by started desc limit {most}",
                *[text] * test.count("?"),
                *self.condition.parameters,
            )
        ]

    def containing(self, text: str, most: int) -> list[int]:
        """Returns the numbers of the latest runs that have the text in their name, id, conversation or user."""
        tables, where = self.source()
        pattern = like_pattern(label(text))
        columns = "name", "id", "conversation", "user_id"
        test = " or ".join(f"lower(runs.{column}) like lower(?) escape '!'" for column in columns)
        sql = f"select runs.number from {tables} where {where.text} and ({test}) order by runs.started desc limit ?"
        found = self._session.execute(sql, *where.parameters, *[pattern] * len(columns), most) if text else []
        return [number for (number,) in found]

    @cached_property
    def condition(self) -> Sql:
        """The test of one row of `runs` that has been found some other way."""
        return self._source("order").where

    def source(self) -> FromWhere:
        """Returns the SQL that yields all of the runs, in no order."""
        return self._source(self._driver)

    @cached_property
    def _driver(self) -> Driver:
        wanted = self._filter
        if wanted.numbers is not None:
            return "numbers"
        if wanted.conversation:
            return "conversation"
        candidates: list[Driver] = [test for test in wanted.facets if not test.negated and test.value is not None]
        if wanted.user:
            candidates.append("user")
        if wanted.app is not None or wanted.status or wanted.failing or not candidates:
            candidates.append("columns")
        if len(candidates) == 1:
            return candidates[0]
        return min(candidates, key=self._size_of)

    def _only(self, driver: Driver) -> RunFilter:
        """Returns the part of the filter that the driver's index answers."""
        wanted = self._filter
        period = RunFilter(since=wanted.since, until=wanted.until, zone=wanted.zone)
        if isinstance(driver, FacetTest):
            return replace(period, facets=(driver,))
        if driver == "columns":
            return replace(period, app=wanted.app, status=wanted.status, failing=wanted.failing)
        if driver == "numbers":
            return replace(period, numbers=wanted.numbers)
        if driver == "user":
            return replace(period, user=wanted.user)
        return replace(period, conversation=wanted.conversation)

    def _size_of(self, driver: Driver) -> int:
        """Returns how many runs the driver's index yields, or one more than `_FEW` if there are more."""
        if driver not in self._sizes:
            self._sizes[driver] = self._count_to(_FEW + 1, driver)
        return self._sizes[driver]

    def _count_to(self, most: int, driver: Driver) -> int:
        if isinstance(driver, FacetTest):
            tables, where = "facets driver", joined(" and ", [_test(driver, "driver"), *self._period("driver.started")])
        else:
            tables, where = Selection(self._session, self._only(driver))._source(driver)
        # Without an order, PostgreSQL may read the whole period. No index has the aborted runs in order.
        order = "order by runs.started" if driver == "columns" and self._filter.status != "aborted" else ""
        sql = f"select count(*) from (select 1 from {tables} where {where.text} {order} limit ?) found"
        return int(self._session.execute(sql, *where.parameters, most)[0][0])

    def _from_counters(self) -> int:
        app, status, origins = self._filter.app, self._filter.status, self._filter.origins
        sources = self._filter.sources

        def counted(rows: Rows) -> list[tuple[str, int]]:
            return [
                (stored_status, count)
                for name, project, chat, source, stored_status, count in rows
                if app in (None, name)
                and (origins is None or (project, chat) in origins)
                and (sources is None or source in sources)
            ]

        key = "app, project, chat, source, status"
        counts = counted(self._session.execute(f"select {key}, count from run_counts"))
        if status not in ("running", "aborted"):
            return sum(count for stored_status, count in counts if status in (None, stored_status))
        sql = f"select {key}, count(*) from runs where status = 'running' and alive_until >= ? group by {key}"
        alive = sum(count for _, count in counted(self._session.execute(sql, self._now)))
        if status == "running":
            return int(alive)
        return int(sum(count for stored_status, count in counts if stored_status in ("running", "aborted")) - alive)

    def _source(self, driver: Driver, in_order: bool = False, status: Sql | None = None) -> FromWhere:
        wanted = self._filter
        by_columns = driver == "columns"
        if status is None:
            either = joined(" or ", self._statuses(indexed=by_columns))
            status = Sql(f"({either.text})", either.parameters)
        conditions = [status]
        if wanted.app is not None:
            conditions.append(Sql("runs.app = ?" if by_columns else "runs.app || '' = ?", (wanted.app,)))
        if wanted.origins is not None:
            conditions.append(Sql(*origin_test("runs", wanted.origins)))
        if wanted.sources:
            conditions.append(Sql(source_test("runs", wanted.sources)))
        if wanted.failing:
            conditions.append(Sql("runs.errors > 0" if by_columns else "runs.errors + 0 > 0"))
        if wanted.numbers is not None:
            conditions.append(Sql(f"runs.number in ({', '.join(map(str, [0, *sorted(wanted.numbers)]))})"))
        for name, column, value in (
            ("conversation", "conversation", wanted.conversation),
            ("user", "user_id", wanted.user),
        ):
            if value is not None:
                test = f"runs.{column} <> '' and runs.{column} = ?" if driver == name else f"runs.{column} || '' = ?"
                conditions.append(Sql(test, (value,)))
        conditions += [_exists(test) for test in wanted.facets if test != driver]
        if isinstance(driver, FacetTest):
            conditions += [
                _test(driver, "driver", in_order),
                *self._period("driver.started"),
                Sql("runs.number = driver.run + 0"),
            ]
            return FromWhere("facets driver cross join runs", joined(" and ", conditions))
        conditions += self._period("runs.started + 0" if driver in ("order", "numbers") else "runs.started")
        return FromWhere("runs", joined(" and ", conditions))

    def _statuses(self, indexed: bool) -> list[Sql]:
        """Returns the conditions, any one of which gives a run the status asked for."""
        status, column = self._filter.status, "runs.status" if indexed else "runs.status || ''"
        if status is None:
            return [Sql(f"runs.status <> '{PENDING}'")]
        if status == "running":
            return [Sql(f"{column} = 'running' and runs.alive_until >= ?", (self._now,))]
        silent = [Sql(f"{column} = 'running' and runs.alive_until + 0 < ?", (self._now,))]
        return [Sql(f"{column} = {_STATUS_LITERALS[status]}"), *(silent if status == "aborted" else [])]

    def _period(self, column: str) -> list[Sql]:
        bounds = (">=", self._filter.since), ("<", self._filter.until)
        return [Sql(f"{column} {operator} ?", (bound,)) for operator, bound in bounds if bound is not None]


def _test(test: FacetTest, table: str, in_order: bool = False) -> Sql:
    """Returns the condition on a facet's row. A score has one index by its value, and another `in_order` of time."""
    if test.value is None:
        return Sql(f"{table}.facet = ?", (test.facet,))
    if test.comparison is None:
        return Sql(f"{table}.facet = ? and {table}.value = ?", (test.facet, test.value))
    operator, number = test.comparison
    score = f"{table}.value = '' and {table}.score + 0" if in_order else f"{table}.score"
    return Sql(f"{table}.facet = ? and {score} {operator} ?", (test.facet, number))


def _exists(test: FacetTest) -> Sql:
    """Returns the test as a condition on a run."""
    # A subquery with a limit is run for each row. PostgreSQL would turn `exists` into a join, in an order of its own.
    condition = _test(test, "facets", in_order=True)
    found = f"(select 1 from facets where facets.run = runs.number and {condition.text} limit 1)"
    return Sql(f"{found} is {'null' if test.negated else 'not null'}", condition.parameters)
