"""What every question about runs is asked of, and the little that they share."""

from collections.abc import Callable

from msgspec.structs import replace

from graphmind.runs.filters import LABEL, RunFilter, SourceChoice
from graphmind.runs.links import Links
from graphmind.runs.store import Reader, Store
from graphmind.runs.transcript.sections import Sections
from graphmind.text.hints import hints
from graphmind.text.wording import listed, sentences, shortened

DEFAULT_LIMIT = 20
MAX_LIMIT = 100
MOST_NAMED = 60
_NOT_REAL: dict[SourceChoice, str] = {"demo": "demo runs", "replay": "replays"}
NO_RUNS = (
    "No runs yet. Try `graphmind demo`, record an agent with `graphmind record -- COMMAND`, or chat with your "
    "assistant after `graphmind init`. For traces, use `graphmind import FILE`, or start `graphmind serve` and run "
    "an instrumented agent with OTEL_EXPORTER_OTLP_ENDPOINT set to its address."
)

# What has been noted about a node, given the app and the node's id.
Notes = Callable[[str, str], list[str]]


class QueryContext:
    def __init__(self, store: Store, links: Links, notes: Notes, has_failure_notes: Callable[[], bool]) -> None:
        self.store = store
        self.links = links
        self.notes = notes
        self.has_failure_notes = has_failure_notes
        self.sections = Sections()


def why_nothing_was_found(reader: Reader, run_filter: RunFilter) -> str:
    """Returns a note for an empty answer if there are no runs at all, or none with the filter's app or label."""
    apps = reader.apps()
    if not apps:
        return "" if reader.origins.hidden_runs else NO_RUNS
    if run_filter.app not in (None, *apps, *(app for app, _ in reader.origins.longer_names)):
        return f"No run has that app. The apps are: {listed(apps, MOST_NAMED)}."
    notes = (unknown_label(reader, test.facet) for test in run_filter.facets if not test.negated)
    return next(filter(None, notes), "")


def what_is_left_out(reader: Reader, asked: RunFilter) -> str:
    """Returns a note if demo runs or replays are not counted, though nobody asked for that."""
    counted = reader.counted(asked)
    left_out = set() if asked.source else reader.sources_left_out(counted)
    names = [
        name
        for source, name in _NOT_REAL.items()
        if source in left_out and (not asked.conversation or reader.select(replace(asked, source=source)).page(1))
    ]
    return hints().left_out(" and ".join(names).capitalize()) if names else ""


def unknown_label(reader: Reader, facet: str) -> str:
    """Returns a note if the facet is a label's, and there are runs, but none has that label."""
    if not facet.startswith(LABEL) or reader.has_facet(facet) or not reader.apps():
        return ""
    names = reader.label_names(MOST_NAMED + 1)
    known = f"The labels are: {', '.join(names[:MOST_NAMED])}{' and more' if len(names) > MOST_NAMED else ''}."
    return sentences(f"No run has a label {shortened(facet.removeprefix(LABEL), 100)!r}.", known if names else "")
