"""What do the runs add up to, by app, model, tool, day, user, conversation, file, failure or label?"""

import time
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, replace

from graphmind.errors import InputError
from graphmind.providers.usage import Usage
from graphmind.runs.analysis.totals import UNITS_A_DOLLAR, Totals
from graphmind.runs.answers import (
    Change,
    ChatName,
    ConversationRow,
    Example,
    FailureRow,
    Figures,
    FileRow,
    Stats,
    StatsRow,
)
from graphmind.runs.filters import ALL_RUNS, FILE, FINDING, PARTS, FacetTest, RunFilter, label_facet
from graphmind.runs.model import Failure
from graphmind.runs.payloads.previews import latest_notes
from graphmind.runs.payloads.privacy import label
from graphmind.runs.queries.chats import conversations_named
from graphmind.runs.queries.context import (
    MAX_LIMIT,
    QueryContext,
    unknown_label,
    what_is_left_out,
    why_nothing_was_found,
)
from graphmind.runs.queries.errors import all_notes, failure_link, notes_on, notes_on_node
from graphmind.runs.queries.refresh import refresh_or_say_why
from graphmind.runs.store import Reader
from graphmind.runs.store.reading import conversations, totals
from graphmind.runs.store.reading.totals import Order, Window
from graphmind.runs.summaries import error_line
from graphmind.text import times
from graphmind.text.hints import hints
from graphmind.text.wording import sentences

GROUPINGS = ("app", *PARTS, *times.PERIOD_AROUND, "user", "conversation", FILE, "status")
DEFAULT_ROWS = 50
# A period's key is so much of the time at which it begins.
_KEY_LENGTHS = {"hour": None, "day": len("2026-09-21"), "week": len("2026-09-21"), "month": len("2026-09")}
_NOTES_SIZE = 1000
_CHATS_OF_A_FILE = 3


class _Grouped(Struct):
    totals: dict[str, Totals]
    before: dict[str, Totals] | None
    omitted: int = 0
    goes_on: bool = False


def run_stats(
    context: QueryContext,
    by: str = "app",
    run_filter: RunFilter = ALL_RUNS,
    *,
    sort: Order | None = None,
    limit: int = DEFAULT_ROWS,
    offset: int = 0,
) -> Stats:
    """Returns a row for each key, the costliest first; the commonest tools, failures and files; days in order."""
    behind = refresh_or_say_why(context.store)
    limit, offset, asked = min(limit, MAX_LIMIT), min(offset, 2**31), run_filter
    with context.store.reading() as reader:
        run_filter = reader.narrowed(reader.counted(asked))
        if by == FILE:
            run_filter = replace(run_filter, facets=(*run_filter.facets, FacetTest(FILE, None)))
        earlier = _period_before(run_filter)
        if by in times.PERIOD_AROUND:
            grouped = _by_time(reader, run_filter, by, limit)
        else:
            order = sort or ("calls" if by in ("tool", "failure", FILE) else "cost")
            grouped = _by_key(reader, run_filter, earlier, by=by, order=order, limit=limit, offset=offset)
        rows = [
            StatsRow(
                key=key or None, **_figures(each, None if grouped.before is None else grouped.before.get(key, Totals()))
            )
            for key, each in grouped.totals.items()
        ]
        if by == "failure":
            rows = [_described(context, reader, run_filter, row) for row in rows]
        elif by == "conversation":
            rows = _with_titles(context, reader, run_filter, rows)
        elif by == FILE:
            rows = _with_chats(context, reader, run_filter, rows)
        (whole,) = totals.by_window(reader.session, run_filter)
        (before,) = totals.by_window(reader.session, earlier) if earlier else (None,)
        remark = _about_unmetered(reader, run_filter) if rows else why_nothing_was_found(reader, asked)
        left_out = what_is_left_out(reader, asked)
    return Stats(
        by=by,
        rows=rows,
        total=Figures(**_figures(whole, before)),
        time_zone=str(run_filter.zone),
        since="" if run_filter.since is None else times.iso(run_filter.since),
        until="" if run_filter.until is None else times.iso(run_filter.until),
        source=run_filter.source or "",
        rows_omitted=grouped.omitted,
        note=sentences(remark, left_out, behind, _read_on(by, rows, offset) if grouped.goes_on else ""),
    )


def fewer_rows(stats: Stats, count: int, offset: int) -> Stats:
    """Returns the answer with at most `count` rows, the latest of days, and with long notes cut short."""
    rows = [
        replace(row, notes=latest_notes(row.notes, _NOTES_SIZE)) if isinstance(row, FailureRow) else row
        for row in (stats.rows[len(stats.rows) - count :] if stats.by in times.PERIOD_AROUND else stats.rows[:count])
    ]
    if not (left_out := len(stats.rows) - len(rows)):
        return replace(stats, rows=rows)
    rest = stats.note.removesuffix(_read_on(stats.by, stats.rows, offset)).strip()
    note = sentences(rest, _read_on(stats.by, rows, offset))
    return replace(stats, rows=rows, rows_omitted=stats.rows_omitted + left_out, note=note)


def _read_on(by: str, rows: list[StatsRow], offset: int) -> str:
    if by in times.PERIOD_AROUND:
        return hints().read_on(until=rows[0].key) if rows else ""
    return hints().read_on(offset=offset + len(rows))


def _about_unmetered(reader: Reader, run_filter: RunFilter) -> str:
    unmetered = replace(run_filter, facets=(*run_filter.facets, FacetTest(FINDING, "unmetered")))
    if not reader.select(unmetered).page(1):
        return ""
    return (
        "Some model calls reported no tokens, so tokens and costs are too low. Their runs have the finding unmetered."
    )


def _period_before(run_filter: RunFilter) -> RunFilter | None:
    """Returns the filter for a period of the same length that ends where this one begins."""
    since, until = run_filter.since, time.time_ns() if run_filter.until is None else run_filter.until
    if not since or since >= until:
        return None
    return replace(run_filter, since=max(0, 2 * since - until), until=since)


def _by_key(
    reader: Reader, run_filter: RunFilter, earlier: RunFilter | None, *, by: str, order: Order, limit: int, offset: int
) -> _Grouped:
    grouping = by if by in GROUPINGS else _label(reader, by)
    by_key = partial(totals.by_key, reader.session, by=grouping, app_names=reader.origins.longer_names)
    groups = by_key(run_filter, order=order, limit=limit, offset=offset)
    before = None
    if earlier and groups.totals:
        before = by_key(earlier, limit=limit, keys=groups.totals).totals
    more = offset + len(groups.totals) < groups.number
    return _Grouped(groups.totals, before, omitted=groups.number - len(groups.totals), goes_on=more)


def _label(reader: Reader, name: str) -> str:
    """Returns the facet of the label to group by, if any run has it."""
    facet = label_facet(name)
    if unknown := unknown_label(reader, facet):
        raise InputError(f"{hints().argument('by')} takes {', '.join(GROUPINGS)} or a label's name. {unknown}")
    return facet


def _by_time(reader: Reader, run_filter: RunFilter, by: str, limit: int) -> _Grouped:
    """Returns the latest hours, days, weeks or months that have runs. Each is compared with the whole one before it."""
    zone, around, periods = run_filter.zone, times.PERIOD_AROUND[by], list[Window]()
    rest = run_filter
    while (latest := reader.select(rest).page(1)) and len(periods) < limit:
        periods.insert(0, around(latest[0].started, zone))
        rest = replace(run_filter, until=periods[0][0])
    asked = [(max(start, run_filter.since or 0), min(end, run_filter.until or end)) for start, end in periods]
    earlier = [(around(max(0, start - 1), zone)[0], start) for start, _ in periods]
    windows = list(dict.fromkeys(asked + earlier))
    found = dict(zip(windows, totals.by_window(reader.session, run_filter, windows) if periods else (), strict=True))
    starts = [times.moment(start).astimezone(zone) for start, _ in periods]
    keys = [start.isoformat(timespec="minutes")[: _KEY_LENGTHS[by]] for start in starts]
    return _Grouped(
        # A period is empty if its only run came after the totals were last brought up to date.
        {key: found[window] for key, window in zip(keys, asked, strict=True) if found[window].sums.runs},
        {key: found[window] for key, window in zip(keys, earlier, strict=True)},
        goes_on=bool(latest),
    )


def _figures(now: Totals, before: Totals | None) -> dict[str, Any]:
    """Returns the fields of `Figures`."""
    figures = _plain_figures(now)
    if before is not None:
        old = _plain_figures(before)
        # A period in which nothing was used cost nothing. One with only unpriced calls has no known cost.
        costs = [0 if each.cost_usd is None and not each.unpriced_calls else each.cost_usd for each in (figures, old)]
        figures.change = Change(
            calls=figures.calls - old.calls,
            errors=figures.errors - old.errors,
            tokens=figures.tokens.total - old.tokens.total,
            cost_usd=_difference(*costs),
            p50_ms=_difference(figures.p50_ms, old.p50_ms),
            p95_ms=_difference(figures.p95_ms, old.p95_ms),
            scores={
                name: round(mean - old.scores[name], 6) for name, mean in figures.scores.items() if name in old.scores
            },
        )
    return asdict(figures)


def _plain_figures(found: Totals) -> Figures:
    sums = found.sums
    p50, p95 = found.percentiles(0.5, 0.95)
    return Figures(
        calls=int(sums.calls),
        errors=int(sums.errors),
        tokens=Usage(
            input_tokens=int(sums.input_tokens),
            output_tokens=int(sums.output_tokens),
            cache_read_tokens=int(sums.cache_read_tokens) or None,
            cache_write_tokens=int(sums.cache_write_tokens) or None,
            reasoning_tokens=int(sums.reasoning_tokens) or None,
            audio_input_tokens=int(sums.audio_input_tokens) or None,
            audio_output_tokens=int(sums.audio_output_tokens) or None,
        ),
        cost_usd=sums.cost / UNITS_A_DOLLAR if sums.priced_runs else None,
        unpriced_calls=int(sums.unpriced_calls),
        replayed_calls=int(sums.replayed_calls),
        refused_calls=int(sums.refused_calls),
        cancelled_calls=int(sums.cancelled_calls),
        p50_ms=p50,
        p95_ms=p95,
        runs=int(sums.runs),
        failed_runs=int(sums.failed_runs),
        scores={name: round(total / count, 6) for name, (total, count) in sorted(found.scores.items())},
    )


def _difference(now: float | None, before: float | None) -> float | None:
    return None if now is None or before is None else round(now - before, 10)


def _with_titles(context: QueryContext, reader: Reader, run_filter: RunFilter, rows: list[StatsRow]) -> list[StatsRow]:
    chats = conversations_named(context, reader, [row.key for row in rows if row.key], run_filter)
    return [
        ConversationRow(**asdict(row), title=chat.title, started_at=chat.started_at, branch=chat.branch)
        if (chat := chats.get(row.key or ""))
        else row
        for row in rows
    ]


def _with_chats(context: QueryContext, reader: Reader, run_filter: RunFilter, rows: list[StatsRow]) -> list[StatsRow]:
    """Returns the rows of files, each with the chats that changed it last."""
    pages = []
    for row in rows:
        changed = reader.select(replace(run_filter, facets=(*run_filter.facets, FacetTest(FILE, row.key))))
        pages.append(
            conversations.page(reader.session, changed, changed, sort="started", limit=_CHATS_OF_A_FILE, offset=0)
        )
    chats = conversations_named(context, reader, {id for ids, _ in pages for id in ids}, run_filter)
    names = {id: ChatName(id, chat.title, chat.started_at, chat.branch) for id, chat in chats.items()}
    return [
        FileRow(**asdict(row), chats=[names[id] for id in ids], chats_omitted=total - len(ids))
        for row, (ids, total) in zip(rows, pages, strict=True)
    ]


def _described(context: QueryContext, reader: Reader, run_filter: RunFilter, row: StatsRow) -> StatsRow:
    """Returns a failure's row with its latest occurrence as the example."""
    signature = row.key or ""
    selection = reader.select(replace(run_filter, facets=(*run_filter.facets, FacetTest("failure", signature))))
    runs = selection.page(1)
    latest = runs and reader.last_occurrence(signature, runs[0])
    first = reader.first_occurrence(signature, run_filter)
    if not (latest and first):
        return row  # A late span has just moved it to another node.
    run, error = runs[0], latest.meta.error or Failure()
    is_narrowed = run_filter.since is not None or bool(run_filter.facets)
    return FailureRow(
        **asdict(row),
        node_id=latest.node,
        error_name=error.name or "Error",
        message=error_line(error),
        count=row.calls,
        first_seen=times.iso(first.finished),
        last_seen=times.iso(latest.finished),
        example=Example(run.id, reader.app_of(run), latest.key, failure_link(context, run, latest)),
        notes=all_notes(notes_on_node(context, run, latest.node), notes_on(context, reader, run, latest)),
        new=is_narrowed and selection.run_numbered(first.run) is not None,
    )


def failure_name(context: QueryContext, signature: str) -> str:
    """Returns a failure's node and message, or the signature if no run has it."""
    with context.store.reading() as reader:
        row = reader.first_occurrence(label(signature), ALL_RUNS)
    return f"{row.meta.name}: {error_line(row.meta.error or Failure())}" if row else signature
