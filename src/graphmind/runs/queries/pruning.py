"""Which runs does a prune remove? A filter is checked first, since a mistake in it would remove too many."""

from collections.abc import Callable

from graphmind.errors import InputError
from graphmind.runs.filters import LABEL, FacetTest, RunFilter
from graphmind.runs.payloads.previews import shortened
from graphmind.runs.queries.context import Context, notes_joined, unknown_label
from graphmind.runs.queries.refresh import refresh
from graphmind.runs.store import Reader

_MOST_NAMED = 20


def prune(
    context: Context, run_filter: RunFilter, *, keep: int | None, older_than: int | None, confirm: Callable[[int], bool]
) -> int:
    """Removes runs as `Store.prune` does, and returns their number."""
    if keep is None and older_than is None and run_filter.is_empty:
        raise InputError("Say which runs to remove: --keep N, --older-than 30d, or a filter such as --app NAME.")
    if run_filter.facets:
        refresh(context.store)
        with context.store.reading() as reader:
            for test in run_filter.facets:
                # Every run lacks a label or a value that is misspelt.
                if test.negated and (unknown := unknown_label(reader, test.facet) or _unknown_value(reader, test)):
                    raise InputError(f"`where` would select every run. {unknown}")
    return context.store.prune(keep, older_than, run_filter, confirm)


def _unknown_value(reader: Reader, test: FacetTest) -> str:
    if test.value is None or not reader.apps() or reader.has_facet(test.facet, test.value):
        return ""
    values = reader.facet_values(test.facet, _MOST_NAMED + 1)
    known = ", ".join(values[:_MOST_NAMED]) + (" and more" if len(values) > _MOST_NAMED else "")
    condition = shortened(f"{test.facet.removeprefix(LABEL)}={test.value}", 100)
    return notes_joined(f"No run has {condition!r}.", f"The values are: {known}." if values else "")
