"""What every question about runs is asked of, and the little that they share."""

from collections.abc import Callable

from graphmind.errors import InputError
from graphmind.runs.filters import LABEL, RunFilter
from graphmind.runs.links import Links
from graphmind.runs.store import Reader, Store, sdk_viewer

DEFAULT_LIMIT = 20
MAX_LIMIT = 100
NO_RUNS = (
    "No runs yet. Try `graphmind demo`, import a trace with `graphmind import FILE`, or start `graphmind serve` "
    "and run an instrumented agent with OTEL_EXPORTER_OTLP_ENDPOINT set to its address."
)

# What has been noted about a node, given the app and the node's id.
Notes = Callable[[str, str], list[str]]


class Context:
    def __init__(self, store: Store, links: Links, notes: Notes) -> None:
        self.store = store
        self.links = links
        self.notes = notes


def why_nothing_was_found(reader: Reader, run_filter: RunFilter) -> str:
    """Returns a note for an empty answer if there are no runs at all, or none with the filter's app or label."""
    apps = reader.apps()
    if not apps:
        return f"{NO_RUNS} {sdk_viewer.hint()}".strip()
    if run_filter.app not in (None, *apps):
        return f"No run has that app. The apps are: {some_of(apps)}."
    asked = [test.facet for test in run_filter.facets if test.facet.startswith(LABEL) and not test.negated]
    return notes_joined(*(unknown_label(reader, facet) for facet in asked[:1]))


def check_labels(reader: Reader, run_filter: RunFilter) -> None:
    """Raises an error if the filter asks for runs without a label that no run has. A typo there selects every run."""
    for test in run_filter.facets:
        if test.negated and test.facet.startswith(LABEL) and not reader.has_facet(test.facet) and reader.apps():
            raise InputError(f"`where` would select every run. {unknown_label(reader, test.facet)}")


def unknown_label(reader: Reader, facet: str) -> str:
    """Returns a note if no run has the label of this facet."""
    name, names = facet.removeprefix(LABEL), reader.label_names()
    if name in names:
        return ""
    return f"No run has a label {name!r}." + (f" The labels are: {some_of(names)}." if names else "")


def notes_joined(*notes: str) -> str:
    return " ".join(filter(None, notes))


def some_of(names: list[str], most: int = 60) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
