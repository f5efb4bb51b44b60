"""Which runs are there, and which of them does a prune remove?"""

from collections.abc import Callable

from msgspec.structs import replace

from graphmind.errors import InputError, NotFoundError
from graphmind.runs import answers
from graphmind.runs.filters import ALL_RUNS, LABEL, FacetTest, RunFilter, Sort, parse_filter
from graphmind.runs.model import COMMAND_LABEL, MILLISECOND
from graphmind.runs.queries import refresh, search
from graphmind.runs.queries.context import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    QueryContext,
    unknown_label,
    what_is_left_out,
    why_nothing_was_found,
)
from graphmind.runs.queries.transcript import conversation_named
from graphmind.runs.rows import RunRow
from graphmind.runs.store import Reader
from graphmind.runs.store.reading import totals
from graphmind.runs.store.reading.selection import Selection
from graphmind.runs.summaries import summarize_run
from graphmind.text.hints import hints
from graphmind.text.times import iso
from graphmind.text.wording import sentences, shortened

_LAST_OFFSET = 2**62
_MOST_NAMED = 20


def list_runs(
    context: QueryContext,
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
    behind = refresh.refresh_as_needed(context.store, with_summaries=run_filter.needs_summaries or sort != "started")
    with context.store.reading() as reader:
        # A conversation's runs are its turns, and a replay is not one more.
        left_out = what_is_left_out(reader, run_filter) if run_filter.conversation else ""
        run_filter = reader.counted(run_filter) if run_filter.conversation else run_filter
        found = search.matching_runs(reader, query, run_filter) if query.strip() else None
        selection = reader.select(replace(run_filter, numbers=frozenset(found.matches)) if found else run_filter)
        page, total, is_exact = _page_and_total(selection, sort=sort, limit=limit, offset=offset)
        made = refresh.fill_summaries(reader, page)
        answer = answers.RunList(total, [summarize_run(run, reader.app_of(run), context.links) for run in page])
        if page and offset + len(page) < total:
            newest = page[:1] if sort == "started" and not offset else []
            answer.next_page = answers.NextPage(offset + len(page), _end_of_list(reader, run_filter, newest))
        for run, summary in zip(page, answer.runs, strict=True):
            summary.match = found.matches[run.number]() if found else None
        nothing = "" if page else why_nothing_was_found(reader, run_filter)
    refresh.keep_if_free(context.store, made)
    more = ""
    if found:
        more = found.why_incomplete
    elif not is_exact and totals.is_kept_by_period(run_filter) and not refresh.refresh_or_say_why(context.store):
        with context.store.reading() as reader:
            answer.total, is_exact = totals.count_runs(reader.session, reader.narrowed(run_filter)), True
    answer.note, answer.total_at_least = sentences(nothing, left_out, more, behind), bool(more) or not is_exact
    return answer


def fewer_runs(whole: answers.RunList, count: int, offset: int) -> answers.RunList:
    """Returns the answer with only its first `count` runs."""
    if count == len(whole.runs):
        return whole
    next_page = whole.next_page and replace(whole.next_page, offset=offset + count)
    note = sentences(whole.note, hints().read_on(offset=offset + count))
    return replace(whole, runs=whole.runs[:count], next_page=next_page, note=note)


def _page_and_total(selection: Selection, *, sort: Sort, limit: int, offset: int) -> tuple[list[RunRow], int, bool]:
    """Returns a page, the number of all the runs, and whether that number is exact and not a lower bound."""
    total, is_exact = selection.count()
    page = selection.page(limit + (not is_exact), min(offset, total if is_exact else _LAST_OFFSET), sort)
    if is_exact or (offset and not page):
        return page, total, is_exact
    # One more run was asked for. Without it, this page is the last.
    return page[:limit], max(total, offset + len(page)), len(page) <= limit


def _end_of_list(reader: Reader, run_filter: RunFilter, newest: list[RunRow]) -> str:
    """Returns an `until` that keeps all of the list's runs, and no later one. `newest` is its latest run, if known."""
    if run_filter.until is not None:
        return iso(run_filter.until + MILLISECOND - 1)
    return iso((newest or reader.select(ALL_RUNS).page(1))[0].started + MILLISECOND)


def apps(context: QueryContext) -> list[str]:
    with context.store.reading() as reader:
        # Each recording of a test may name an app of its own.
        return reader.origins.apps(with_replays=False) or reader.apps()


def hidden_runs(context: QueryContext) -> int:
    if context.store.scope is None:
        return 0
    with context.store.reading() as reader:
        return reader.origins.hidden_runs


def stored_app(context: QueryContext, name: str) -> str:
    """Returns `api` for `acme/api`, which is how answers tell two projects of that name apart."""
    with context.store.reading() as reader:
        return reader.origins.selected_by(name)[0] or name


def labels(context: QueryContext) -> list[str]:
    """Returns the names of the labels that runs have."""
    refresh.refresh_or_say_why(context.store)
    with context.store.reading() as reader:
        return reader.label_names()


def revision(context: QueryContext) -> str:
    """Returns a value that changes whenever an answer may have."""
    with context.store.reading() as reader:
        return reader.revision()


def prune(
    context: QueryContext,
    run_filter: RunFilter,
    *,
    keep: int | None,
    older_than: int | None,
    confirm: Callable[[int], bool],
) -> int:
    """Removes runs as `Store.prune` does, and returns their number. A misspelt filter is refused."""
    if keep is None and older_than is None and run_filter.is_empty:
        raise InputError("Say which runs to remove: --keep N, --older-than 30d, or a filter such as --app NAME.")
    with context.store.reading() as reader:
        if (name := run_filter.conversation) and (whole := reader.conversation_id(name)) != name:
            raise NotFoundError(f"To remove a conversation's runs, give its whole id: {whole}")
    if run_filter.needs_summaries:
        refresh.refresh(context.store)
        with context.store.reading() as reader:
            for test in run_filter.facets:
                # With a misspelt label or value, `!=` would select every run.
                if test.negated and (unknown := unknown_label(reader, test.facet) or _unknown_value(reader, test)):
                    raise InputError(f"{hints().argument('where')} would select every run. {unknown}")
    return context.store.prune(keep, older_than, run_filter, confirm)


def _unknown_value(reader: Reader, test: FacetTest) -> str:
    if test.value is None or not reader.apps() or reader.has_facet(test.facet, test.value):
        return ""
    values = reader.facet_values(test.facet, _MOST_NAMED + 1)
    known = ", ".join(values[:_MOST_NAMED]) + (" and more" if len(values) > _MOST_NAMED else "")
    condition = shortened(f"{test.facet.removeprefix(LABEL)}={test.value}", 100)
    return sentences(f"No run has {condition!r}.", f"The values are: {known}." if values else "")


def runs_named(context: QueryContext, name: str, whole_command: bool = False) -> list[str]:
    """Returns the ids of the runs that a name stands for: a run, a conversation, or a command that made several runs.

    With `whole_command`, `latest` stands for all that the latest run's command made.
    """
    if conversation := conversation_named(context, name):
        return _all_ids(context, parse_filter(conversation_id=conversation))
    try:
        with context.store.reading() as reader:
            run = reader.run(name)
    except NotFoundError:
        if name and (found := _all_ids(context, _of_command(name))):
            return found
        raise
    command = run.meta.labels.get(COMMAND_LABEL)
    is_whole = command == run.id or (command and whole_command and name == "latest")
    return _all_ids(context, _of_command(str(command))) if is_whole else [run.id]


def _of_command(run_id: str) -> RunFilter:
    return parse_filter(where=[f"{COMMAND_LABEL}={run_id}"])


def _all_ids(context: QueryContext, run_filter: RunFilter) -> list[str]:
    ids: list[str] = []
    while page := list_runs(context, run_filter, limit=MAX_LIMIT, offset=len(ids)).runs:
        ids += [run.id for run in page]
    return ids[::-1]
