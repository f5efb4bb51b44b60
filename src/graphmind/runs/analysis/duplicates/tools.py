"""Hiding one of two reports of a tool call."""

from graphmind.runs.analysis.changes import RunChanges
from graphmind.runs.model import INFERRED_REPORTER, SECOND
from graphmind.runs.rows import Row

_NESTING = ("tool", "resource", "prompt")
_KINDS = ("tool", "retriever")
# An agent may start a tool while the answer that asks for it is still streaming.
_EARLY = 30 * SECOND


def hide_duplicate_tools(changes: RunChanges) -> None:
    _hide_nested_tools(changes)
    _hide_inferred_tools(changes)


def _hide_nested_tools(changes: RunChanges) -> None:
    """Hides one of two reports of a tool call, such as a framework's and an MCP client's, where one holds the other."""
    arrived = {row.key: row for row in changes.arrived if row.meta.kind in _NESTING}
    if not arrived:
        return
    changes.load_keys([row.parent for row in arrived.values()])
    changes.load_children(arrived)
    for inner in changes.rows.values():
        outer = changes.rows.get(inner.parent)
        if outer and outer.node == inner.node and (inner.key in arrived or outer.key in arrived):
            _judge_tools(changes, outer, inner)


def _judge_tools(changes: RunChanges, outer: Row, inner: Row) -> None:
    if outer is inner or outer.meta.logged or inner.meta.logged or (inner.running and not outer.running):
        return
    # From one library it is a tool that calls itself, unless the inner one is a server's side of the call.
    if outer.meta.reporter == inner.meta.reporter and not inner.meta.remote_parent:
        return
    # A failure must stay in sight.
    outer_stays = not outer.running and outer.meta.error is not None and inner.meta.error is None
    hidden, shown = (inner, outer) if outer_stays else (outer, inner)
    if shown.duplicate_of != hidden.key and (not hidden.duplicate_of or shown.key < hidden.duplicate_of):
        changes.edit(hidden).duplicate_of = shown.key


def _hide_inferred_tools(changes: RunChanges) -> None:
    """Hides a tool call that was read from the conversation, where the program also reports it."""
    meta = changes.run.meta
    arrived = [row for row in changes.arrived if row.meta.kind in _KINDS]
    meta.has_inferred_tools |= any(row.meta.reporter == INFERRED_REPORTER for row in arrived)
    if not (arrived and meta.has_inferred_tools):
        return
    earliest = min(row.started for row in arrived) - _EARLY
    tools = [row for row in changes.finishing_after(earliest) if row.meta.kind in _KINDS]
    reported = [row for row in tools if row.meta.reporter != INFERRED_REPORTER]
    keys = {row.key for row in arrived}
    new = [row for row in reported if row.key in keys]
    for inferred in (row for row in tools if row.meta.reporter == INFERRED_REPORTER):
        candidates = [row for row in (reported if inferred.key in keys else new) if _is_same(inferred, row)]
        if candidates and (known := changes.get(inferred.duplicate_of)):
            candidates.append(known)
        best = min(candidates, key=lambda row: _distance(inferred, row), default=None)
        if best and best.key != inferred.duplicate_of:
            changes.edit(inferred).duplicate_of = best.key


def _is_same(inferred: Row, reported: Row) -> bool:
    if not inferred.started - _EARLY < reported.started <= inferred.finished:
        return False
    # A function may be offered to the model under another name.
    has_same_input = inferred.meta.input_digest and inferred.meta.input_digest == reported.meta.input_digest
    return _name(inferred) == _name(reported) or bool(has_same_input and reported.started >= inferred.started)


def _name(row: Row) -> str:
    return "".join(filter(str.isalnum, row.meta.name.rpartition(".")[2].lower()))


def _distance(inferred: Row, reported: Row) -> tuple[bool, bool, int, str]:
    return (
        reported.started < inferred.started,
        reported.meta.input_digest != inferred.meta.input_digest,
        abs(reported.started - inferred.started),
        reported.key,
    )
