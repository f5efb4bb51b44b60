"""A trace that reports a model call of a recorded command, or of a chat's turn, is part of that run.

The command's or the turn's run is the host. The trace's own run stays behind, hidden, and leads to the host. Spans that
come for it later go there too, so it makes no difference which of the two is stored first.
"""

from msgspec.structs import replace

from graphmind.providers.usage import NO_USAGE
from graphmind.runs.analysis.changes import OpenRuns, RunChanges
from graphmind.runs.analysis.root_cause import MAX_ANCESTORS
from graphmind.runs.model import MESSAGES_REPORTER, PROXY_REPORTER
from graphmind.runs.rows import PENDING, Row, RunRow


def note_shared_work(runs: OpenRuns, reports: list[Row]) -> None:
    """Takes reports of the same model calls, and notes a host for each trace among their runs that can have one."""
    hosting = (row for row in reports if row.parent and _is_host(runs.of(row).run, row))
    if host_call := next(hosting, None):
        for row in reports:
            guest = runs.of(row)
            if row.run != host_call.run and _is_trace(guest.run) and not guest.run.meta.joined_under:
                guest.host = guest.host or (host_call.run, _root_above(runs.of(host_call), host_call))


def _is_host(run: RunRow, call: Row) -> bool:
    # A sender can give its spans any reporter, so the reporter alone does not show that the proxy made the call.
    return run.chat == "transcript" or (call.meta.reporter == PROXY_REPORTER and not _is_trace(run))


def _is_trace(run: RunRow) -> bool:
    """Returns whether only spans tell of the run. A recorder also says that it is alive, or how the run ended."""
    return not (run.last_seen or run.meta.declared or run.chat == "transcript")


def _root_above(changes: RunChanges, row: Row) -> str:
    """Returns the key of the row's topmost ancestor, which may not have come yet."""
    key = row.parent
    for _ in range(MAX_ANCESTORS):
        if not ((ancestor := changes.get(key)) and ancestor.parent):
            break
        key = ancestor.parent
    return key


def as_part_of(host: RunRow, root: str, row: Row) -> Row | None:
    """Returns a trace's row as it arrives in the host, or None if it stays behind."""
    if row.meta.reporter == MESSAGES_REPORTER:
        return None  # The host has read the same tool call from the conversation.
    if host.chat != "transcript":
        parent = row.parent or ("" if row.meta.logged else root)
    # A transcript has all of a turn but the side calls, such as one for a title. And hooks offer its tool calls as
    # fixes, so no sender may add one.
    elif row.meta.kind == "llm" and row.status == "ok" and not row.meta.logged:
        parent = root
    else:
        return None
    moved = replace(row, run=host.number, parent=parent, signature="", meta=replace(row.meta, content_in=None))
    if row.meta.kind == "llm" and not row.meta.logged:
        moved.duplicate_of = ""
        moved.meta.count(row.meta.reported)
    return moved


def leave_behind(guest: RunChanges, host: RunRow, root: str) -> None:
    """Makes a trace's run a hidden one that counts nothing. All of its rows must have been loaded."""
    run = guest.run
    run.duplicate_of, run.status, run.errors = host.number, PENDING, 0
    run.meta.joined_under, run.meta.usage = root, NO_USAGE
    for row in guest.rows.values():
        if row.signature:
            guest.edit(row).signature = ""
