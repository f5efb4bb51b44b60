"""Adding up the totals of the runs that a filter selects.

A filter on time, app and status alone is answered from the totals kept for periods of several lengths: the longest that
fit, shorter ones toward the ends, and single runs for the last minutes. Any other filter adds up its runs' own totals.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec.structs import astuple, replace

from graphmind.runs.analysis.totals import RUN, Sums, Totals
from graphmind.runs.filters import PARTS, RunFilter
from graphmind.runs.model import SECOND
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Origin, origin_test, source_test
from graphmind.runs.store.reading.selection import Selection, Sql, joined
from graphmind.text import jsontext
from graphmind.text.times import LAST_TIME

# Part of the stored format. The shortest fits the days of every time zone.
PERIODS = (900 * SECOND, 3 * 3600 * SECOND, *(days * 86400 * SECOND for days in (1, 4, 16, 64)))
_SUMS: tuple[str, ...] = Sums.__struct_fields__
COLUMNS = (*_SUMS, "durations", "scores")
_READ = ("app", "project", "chat", *COLUMNS)

Order = Literal["cost", "calls", "errors", "tokens", "duration", "median"]
_ORDERS: dict[Order, str] = {
    "cost": "sum(cost)",
    "calls": "sum(calls)",
    "errors": "sum(errors)",
    "tokens": "sum(input_tokens) + sum(output_tokens)",
    "duration": "sum(milliseconds) / sum(calls)",
    # Only for ties. The database cannot work out a median, so all groups are read and then sorted.
    "median": "sum(calls)",
}
# From a time up to but not including another.
Window = tuple[int, int]


class Groups(NamedTuple):
    # By key, the largest first. The key of the runs that have no user, conversation or such label is "".
    totals: dict[str, Totals]
    # The number of groups, including those beyond the limit.
    number: int


def to_columns(totals: Totals) -> tuple[object, ...]:
    """Returns the values of `COLUMNS`. The two texts are made so that those of many rows can be joined and read."""
    durations = "".join(f"{duration}*{count} " for duration, count in totals.durations.items() if count)
    scores = "".join(f"{jsontext.text((name, *sums))}," for name, sums in totals.scores.items() if sums[1])
    return *astuple(totals.sums), durations, scores


def from_columns(values: Sequence[Any]) -> Totals:
    *sums, durations, scores = values
    totals = Totals(Sums(*sums))
    for entry, times in Counter(durations.split()).items():
        duration, _, count = entry.partition("*")
        totals.durations[duration] += times * int(count)
    for name, total, count in jsontext.decode(f"[{scores[:-1]}]") if scores else ():
        totals.add_scores(name, total, count)
    return totals


def by_key(
    session: Session,
    run_filter: RunFilter,
    by: str,
    *,
    order: Order = "cost",
    limit: int,
    offset: int = 0,
    keys: Collection[str] | None = None,
    app_names: Mapping[tuple[str, Origin], str] | None = None,
) -> Groups:
    """Returns the totals for each app, status, user, conversation, model, tool or failure, or value of a facet."""
    rows = _rows(session, run_filter, by, [_window(run_filter)])
    if by == "app" and app_names:
        cases = " ".join(["when app = ? and project = ? and chat = ? then ?"] * len(app_names))
        rows = Sql(
            f"select case {cases} else app end as grouping_key, {', '.join(COLUMNS)} from ({rows.text}) stored",
            (*(each for (app, origin), name in app_names.items() for each in (app, *origin, name)), *rows.parameters),
        )
    only = "" if keys is None else f"where grouping_key in ({', '.join('?' * len(keys))})"
    # PostgreSQL would order text by the rules of its locale.
    by_bytes = ' collate "C"' if session.engine == "postgres" else ""
    found = session.execute(
        f"select grouping_key, count(*) over (), {_aggregates(session)} from ({rows.text}) parts {only} "
        f"group by grouping_key order by {_ORDERS[order]} desc, sum(calls) desc, grouping_key{by_bytes} "
        "limit ? offset ?",
        *rows.parameters,
        *(keys or ()),
        *((2**31, 0) if order == "median" else (limit, offset)),
    )
    groups = [(key, from_columns(values)) for key, _, *values in found]
    if order == "median":
        groups = sorted(groups, key=lambda group: -(group[1].percentiles(0.5)[0] or 0))[offset : offset + limit]
    return Groups(dict(groups), found[0][1] if found else 0)


def by_window(session: Session, run_filter: RunFilter, windows: list[Window] | None = None) -> list[Totals]:
    """Returns the totals of whole runs for each window, which stands in for the filter's own `since` and `until`."""
    windows = windows or [_window(run_filter)]
    rows = _rows(session, run_filter, None, windows)
    sql = f"select grouping_key, {_aggregates(session)} from ({rows.text}) parts group by grouping_key"
    found = {place: from_columns(values) for place, *values in session.execute(sql, *rows.parameters)}
    return [found.get(place) or Totals() for place in range(len(windows))]


def count_runs(session: Session, run_filter: RunFilter) -> int:
    rows = _rows(session, run_filter, None, [_window(run_filter)])
    return int(session.execute(f"select sum(runs) from ({rows.text}) parts", *rows.parameters)[0][0] or 0)


def is_kept_by_period(run_filter: RunFilter) -> bool:
    """Returns whether the totals of periods answer the filter, which takes the same time however many runs it has."""
    return replace(run_filter, since=None, until=None, app=None, status=None, origins=None, source=None).is_empty


def _window(run_filter: RunFilter) -> Window:
    """Returns the filter's period. An open end lies on a border of the longest periods, so it needs no shorter ones."""
    open_end = LAST_TIME - LAST_TIME % PERIODS[-1] + PERIODS[-1]
    return run_filter.since or 0, open_end if run_filter.until is None else run_filter.until


def _aggregates(session: Session) -> str:
    return ", ".join([*(f"sum({name})" for name in _SUMS), *map(session.concatenation, ("durations", "scores"))])


def _rows(session: Session, run_filter: RunFilter, by: str | None, windows: list[Window]) -> Sql:
    """Returns a query for the rows to add up. Their `grouping_key` is that of `by`, or else their window's place."""
    kept_by_period = by in (None, "app", "status", *PARTS) and is_kept_by_period(run_filter)
    spans = [
        (place, *span)
        for place, window in enumerate(windows)
        for span in (_cover(*window, len(PERIODS)) if kept_by_period else [(0, *window)])
    ]
    queries = [
        _run_rows(Selection(session, replace(run_filter, since=since, until=until)), by, place)
        for place, length, since, until in spans
        if not length
    ]
    if whole_periods := [span for span in spans if span[1]]:
        queries.append(_period_rows(session, run_filter, by, whole_periods))
    return joined(" union all ", queries)


def _cover(since: int, until: int, lengths: int) -> Iterator[tuple[int, int, int]]:
    """Yields the length, start and end of spans of whole periods that make up a window. Length 0 means single runs."""
    if not lengths:
        yield 0, since, until
        return
    length = PERIODS[lengths - 1]
    first, last = since + -since % length, until - until % length
    if first >= last:
        yield from _cover(since, until, lengths - 1)
        return
    yield length, first, last
    for start, end in (since, first), (last, until):
        if start < end:
            yield from _cover(start, end, lengths - 1)


def _period_rows(
    session: Session, run_filter: RunFilter, by: str | None, spans: list[tuple[int, int, int, int]]
) -> Sql:
    key = "spans.column1" if by is None else "key" if by in PARTS else by
    tests = {"dimension": by if by in PARTS else RUN, "app": run_filter.app, "status": run_filter.status}
    tests = {column: value for column, value in tests.items() if value is not None}
    of_origins, origins = (
        ("1 = 1", ()) if run_filter.origins is None else origin_test("period_totals", run_filter.origins)
    )
    if run_filter.sources:
        of_origins += f" and {source_test('period_totals', run_filter.sources)}"
    periods = (
        "period_totals where length = spans.column2 and started >= spans.column3 and started < spans.column4 "
        f"and {' and '.join(f'{column} = ?' for column in tests)} and {of_origins}"
    )
    if session.engine == "postgres":
        # `offset 0` makes PostgreSQL look up each span's periods, where it might read all periods and test each.
        periods = f"lateral (select * from {periods} offset 0) periods"
    values = ", ".join(map(str, spans))
    return Sql(
        f"select {key} as grouping_key, {', '.join(_READ)} from (values {values}) spans cross join {periods}",
        (*tests.values(), *origins),
    )


def _run_rows(selection: Selection, by: str | None, place: int) -> Sql:
    tables, where = selection.source()
    columns = {
        "app": "totals.app",
        "status": "totals.status",
        "user": "runs.user_id",
        "conversation": "runs.conversation",
    }
    key = str(place) if by is None else "totals.key" if by in PARTS else columns.get(by)
    facet = Sql("")
    if key is None:
        key = "coalesce(grouped.value, '')"
        facet = Sql("left join facets grouped on grouped.run = runs.number and grouped.facet = ?", (by,))
    return Sql(
        f"select {key} as grouping_key, {', '.join(f'totals.{column}' for column in _READ)} "
        f"from {tables} cross join run_totals totals {facet.text} "
        f"where totals.run = runs.number + 0 and totals.dimension = ? and {where.text}",
        (*facet.parameters, by if by in PARTS else RUN, *where.parameters),
    )
