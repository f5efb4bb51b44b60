"""Which runs does a prune remove? A filter is checked first, since a mistake in it would remove too many."""

from graphmind.errors import InputError
from graphmind.runs.filters import RunFilter
from graphmind.runs.queries.context import Context, unknown_label
from graphmind.runs.queries.refresh import refresh


def prune(context: Context, run_filter: RunFilter, *, keep: int | None, older_than: int | None) -> int:
    """Removes runs as `Store.prune` does, and returns their number."""
    if keep is None and older_than is None and run_filter.is_empty:
        raise InputError("Say which runs to remove: --keep N, --older-than 30d, or a filter such as --app NAME.")
    if run_filter.facets:
        refresh(context.store)
        with context.store.reading() as reader:
            for test in run_filter.facets:
                # Every run lacks a label whose name is misspelt.
                if test.negated and (unknown := unknown_label(reader, test.facet)):
                    raise InputError(f"`where` would select every run. {unknown}")
    return context.store.prune(keep, older_than, run_filter)
