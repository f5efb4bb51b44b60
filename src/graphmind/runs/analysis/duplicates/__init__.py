"""One call that several libraries reported is one execution, also where a report is a trace of its own.

`related` finds the reports that may be of one call, `same_call` judges pairs of them, and `grouping` decides among them
all. They are judged afresh whenever one arrives, from what each reported, so the order of arrival makes no difference.
"""

from graphmind.runs.analysis.changes import OpenRuns, RunChanges
from graphmind.runs.analysis.duplicates.grouping import CallReports, calls_in
from graphmind.runs.analysis.duplicates.related import related_reports
from graphmind.runs.analysis.duplicates.tools import hide_duplicate_tools
from graphmind.runs.analysis.joining import note_shared_work
from graphmind.runs.rows import Counted, Row


def hide_duplicates(runs: OpenRuns, changed: list[RunChanges]) -> None:
    for changes in changed:
        hide_duplicate_tools(changes)
    for call in calls_in(related_reports(runs, changed)):
        _apply(runs, call)
        # A call that is a trace by itself is hidden as a duplicate, and has nothing to bring along.
        note_shared_work(runs, [row for part in (call, *call.elsewhere) if part.has_parent for row in part.rows])


def _apply(runs: OpenRuns, call: CallReports) -> None:
    shown = call.shown
    _set(runs, shown, duplicate_of="", counted=call.counted, hides_failure=call.hides_failure)
    for hidden in call.hidden:
        _set(runs, hidden, duplicate_of=shown.key, counted=hidden.meta.reported)
    _set_original(runs, call, 0)
    for copy in call.elsewhere:
        # A report with messages, in a tree of its own, is needed to read that run. It stays, but its tokens go.
        stays = copy.has_parent and any(row.meta.input_digest for row in copy.rows)
        counted = copy.counted.without_tokens() if stays else copy.shown.meta.reported
        _set(runs, copy.shown, duplicate_of="" if stays else f"{shown.run}/{shown.key}", counted=counted)
        for hidden in copy.hidden:
            _set(runs, hidden, duplicate_of=copy.shown.key, counted=hidden.meta.reported)
        _set_original(runs, copy, shown.run)
    _link(runs, shown, next((row for copy in call.elsewhere for row in copy.rows if row.meta.input_digest), None))
    for row in [*call.hidden, *(row for copy in call.elsewhere for row in copy.rows)]:
        _link(runs, row, None)


def _set(runs: OpenRuns, row: Row, *, duplicate_of: str, counted: Counted, hides_failure: bool = False) -> None:
    if (row.duplicate_of, row.meta.counted, row.meta.hides_failure) != (duplicate_of, counted, hides_failure):
        runs.of(row).edit(row)
        row.duplicate_of, row.meta.hides_failure = duplicate_of, hides_failure
        row.meta.count(counted)


def _link(runs: OpenRuns, row: Row, with_content: Row | None) -> None:
    """Notes where a call without messages can find them in another run."""
    place = (with_content.run, with_content.key) if with_content and not row.meta.input_digest else None
    if row.meta.content_in != place:
        runs.of(row).edit(row).meta.content_in = place


def _set_original(runs: OpenRuns, call: CallReports, original: int) -> None:
    if not call.has_parent:
        runs.of(call.shown).run.meta.root_reported_in = original
