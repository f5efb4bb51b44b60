"""Which runs are there?"""

from msgspec.structs import replace

from graphmind.runs import answers
from graphmind.runs.filters import ALL_RUNS, RunFilter, Sort
from graphmind.runs.queries import refresh, search
from graphmind.runs.queries.context import DEFAULT_LIMIT, MAX_LIMIT, Context, notes_joined, why_nothing_was_found
from graphmind.runs.store.reading import totals
from graphmind.runs.summaries import summarize_run

_LAST_OFFSET = 2**62


def list_runs(
    context: Context,
    run_filter: RunFilter = ALL_RUNS,
    *,
    sort: Sort = "started",
    limit: int = DEFAULT_LIMIT,
    offset: int = 0,
    query: str = "",
) -> answers.RunList:
    """Returns a page of the runs that meet the filter, the latest or the largest first.

    `query` keeps those that have the text in their name, id, conversation or user, or its words in an execution.
    """
    limit = min(limit, MAX_LIMIT)
    behind = refresh.refresh_or_say_why(context.store) if run_filter.facets or sort != "started" else ""
    with context.store.reading() as reader:
        found = search.matching_runs(reader, query, run_filter) if query.strip() else None
        selection = reader.select(replace(run_filter, numbers=frozenset(found.matches)) if found else run_filter)
        total, is_exact = selection.count()
        page = selection.page(limit + (not is_exact), min(offset, total if is_exact else _LAST_OFFSET), sort)
        if not is_exact and (page or not offset):
            # A page that is not full is the last.
            total, is_exact = max(total, offset + len(page)), len(page) <= limit
            del page[limit:]
        is_in_totals = not (is_exact or found) and totals.is_kept_by_period(run_filter)
        if is_in_totals and refresh.is_up_to_date(reader):
            total, is_exact = totals.count_runs(reader.session, run_filter), True
        made = refresh.fill_summaries(reader, page)
        runs = [summarize_run(run, context.links) for run in page]
        nothing = "" if runs else why_nothing_was_found(reader, run_filter)
    refresh.keep_if_free(context.store, made)
    if found is None:
        if is_in_totals and not is_exact and not refresh.refresh_or_say_why(context.store):
            with context.store.reading() as reader:
                total, is_exact = totals.count_runs(reader.session, run_filter), True
        return answers.RunList(total, runs, note=notes_joined(nothing, behind), total_at_least=not is_exact)
    for run, summary in zip(page, runs, strict=True):
        summary.match = found.matches[run.number]
    more = "" if found.complete else "More runs may match: add words or a filter to reach them."
    return answers.RunList(
        total, runs, note=notes_joined(nothing, more, behind), total_at_least=not (is_exact and found.complete)
    )


def apps(context: Context) -> list[str]:
    with context.store.reading() as reader:
        return reader.apps()


def labels(context: Context) -> list[str]:
    """Returns the names of the labels that runs have."""
    refresh.refresh_or_say_why(context.store)
    with context.store.reading() as reader:
        return reader.label_names()


def revision(context: Context) -> str:
    """Returns a value that changes whenever an answer may have."""
    with context.store.reading() as reader:
        return reader.revision()
