"""A failure counts once, where it arose, however many ancestors repeat it.

Its error may arrive apart from its execution, in a log record or in a library's internal span.
"""

from collections import defaultdict

from graphmind.failures.identity import passes_on, signature
from graphmind.runs import logged
from graphmind.runs.analysis.changes import RunChanges
from graphmind.runs.model import INFERRED_REPORTER, MILLISECOND
from graphmind.runs.rows import Row

MAX_ANCESTORS = 200
_AT_ONCE = 100 * MILLISECOND
# How many of a run's last errors are compared across a gap in its tree.
_ACROSS_GAPS = 50
# And how many are compared again when a log record changes one of them.
_JUDGED_AGAIN = 1000


def find_root_causes(changes: RunChanges, explained: list[Row]) -> None:
    """Marks the errors that repeat a descendant's. `explained` are rows stored earlier, whose error has changed."""
    # What is below a row that was finished already waits for it no more.
    replaced = [
        row for row in changes.arrived if row.meta.error and (old := changes.originals.get(row.key)) and not old.running
    ]
    if explained or replaced:
        _judge_again(changes, explained + replaced)
    keys = {row.key for row in changes.arrived + changes.carriers}
    changes.load_waiting_for(keys)
    failed = [row for row in changes.rows.values() if row.meta.error and not row.meta.logged]
    for row in [row for row in failed if row.key in keys or row.waits_for in keys]:
        _climb(changes, row)
    if changes.run.meta.has_failed_steps:
        _bridge_gaps(changes)


def sign_failures(changes: RunChanges) -> None:
    """Gives a signature to each changed row where a failure arose, and to no other."""
    for key in changes.originals:
        row = changes.rows[key]
        if error := row.meta.error:
            repeats = (row.meta.repeats or row.meta.seems_to_repeat) and not row.meta.hides_failure
            is_root_cause = not (row.duplicate_of or repeats or row.meta.told_by_caller)
            row.signature = signature(row.node, error.name, error.message) if is_root_cause else ""


def _judge_again(changes: RunChanges, explained: list[Row]) -> None:
    for row in explained:
        for changed in (row, _failed_ancestor(changes, row.parent)[0]):
            if changed:
                changes.edit(changed).meta.repeats = False
    for row in changes.latest_failed(_JUDGED_AGAIN):
        ancestor, waits_for = _failed_ancestor(changes, row.parent)
        if row.waits_for != waits_for:
            changes.edit(row).waits_for = waits_for
        if ancestor and ancestor is not row:
            _judge(changes, ancestor, row)


def _climb(changes: RunChanges, failed: Row) -> None:
    changes.edit(failed)
    ancestor, failed.waits_for = _failed_ancestor(changes, failed.waits_for or failed.parent)
    if ancestor and ancestor is not failed:
        _judge(changes, ancestor, failed)


def _judge(changes: RunChanges, ancestor: Row, failed: Row) -> None:
    """Decides which of an error and the nearest one above it only repeats the other."""
    # The HTTP request inside a model call or a tool has only a status, and the call has the server's message.
    is_wordless = failed.meta.kind == "custom" and not (failed.meta.error and failed.meta.error.message)
    told_by_caller = is_wordless and ancestor.is_call and not failed.meta.repeats
    if told_by_caller != failed.meta.told_by_caller:
        changes.edit(failed).meta.told_by_caller = told_by_caller
    if not (told_by_caller or ancestor.meta.repeats) and repeats(ancestor, failed):
        changes.edit(ancestor).meta.repeats = True
        if ancestor.meta.told_by_caller:
            _climb(changes, ancestor)


def _failed_ancestor(changes: RunChanges, key: str) -> tuple[Row | None, str]:
    """Returns the first row with an error from this key upward, or the key of one that has yet to arrive or finish."""
    for _ in range(MAX_ANCESTORS):
        ancestor = changes.get(key)
        if ancestor is None or ancestor.running:
            return None, key
        if ancestor.meta.error and not ancestor.meta.logged:
            return ancestor, ""
        key = ancestor.parent
    return None, ""


def _bridge_gaps(changes: RunChanges) -> None:
    """Where a span in the middle is missing, an error that encloses another in time and says the same repeats it."""
    failed = changes.latest_failed(_ACROSS_GAPS)
    inferred = _known_only_from_conversation(failed)
    for outer in failed:
        if outer.meta.repeats or outer.is_call:
            continue
        seems = any(_met_the_failure_of(outer, tool) for tool in inferred) or any(
            inner.waits_for not in ("", outer.waits_for)
            and inner.node != outer.node
            and outer.started <= inner.started <= inner.finished <= outer.finished
            and (outer.started, outer.finished, bool(outer.parent)) != (inner.started, inner.finished, True)
            and repeats(outer, inner)
            and not changes.get(inner.waits_for)
            for inner in failed
        )
        if seems != outer.meta.seems_to_repeat:
            changes.edit(outer).meta.seems_to_repeat = seems


def _known_only_from_conversation(failed: list[Row]) -> list[Row]:
    """Returns the failed tool calls that the proxy read from the conversation, and that have no span of their own."""
    tools = [row for row in failed if row.meta.kind == "tool"]
    spans = [row for row in tools if row.meta.reporter != INFERRED_REPORTER]
    inferred = (row for row in tools if row.meta.reporter == INFERRED_REPORTER)
    return [tool for tool in inferred if not any(_met_the_failure_of(span, tool) for span in spans)]


def _met_the_failure_of(span: Row, tool: Row) -> bool:
    """The proxy does not know which spans were around a tool call, so their time and text must show it."""
    if not (span.parent and span.meta.error and tool.meta.error):
        return False
    overlaps = span.started <= tool.finished and tool.started <= span.finished
    return overlaps and passes_on(span.meta.error, tool.meta.error, tool.meta.name, at_once=False)


def repeats(outer: Row, inner: Row) -> bool:
    """Whether an ancestor's error is only its descendant's, passed on or wrapped."""
    if not (outer.meta.error and inner.meta.error):
        return False
    at_once = outer.finished - inner.finished < _AT_ONCE
    return passes_on(outer.meta.error, inner.meta.error, inner.meta.name, at_once=at_once)


def apply_logged_errors(changes: RunChanges) -> list[Row]:
    """Gives each execution the error that was logged for it. Returns those stored earlier whose error changed."""
    meta, carriers = changes.run.meta, [row for row in changes.carriers if row.meta.error or row.meta.declined]
    meta.has_logged_errors |= bool(carriers)
    if not meta.has_logged_errors:
        return []
    arrived = {row.key for row in changes.arrived}
    keys = arrived | {carrier.duplicate_of for carrier in changes.carriers}
    changes.load_keys(keys)
    keys = {_owner(changes, key) for key in keys}
    changes.load_keys(keys)
    changes.load_hidden_behind(keys)
    changes.load_hidden_behind(
        [row.key for row in changes.rows.values() if _is_alias(row) and row.duplicate_of in keys]
    )
    by_owner: defaultdict[str, list[Row]] = defaultdict(list)
    for row in changes.rows.values():
        if not row.meta.logged or (key := _owner(changes, row.duplicate_of)) not in keys:
            continue
        if row.meta.error:
            by_owner[key].append(row)
        elif row.meta.declined and (owner := changes.rows.get(key)) and owner.status == "ok":
            changes.edit(owner).status, owner.meta.declined = "aborted", row.meta.declined
    owners = [(changes.rows[key], found) for key, found in by_owner.items() if key in changes.rows]
    return [owner for owner, found in owners if _apply(changes, owner, found) and owner.key not in arrived]


def _owner(changes: RunChanges, key: str) -> str:
    """Returns the key of the execution that gets what is logged for this key."""
    return row.duplicate_of if (row := changes.rows.get(key)) and _is_alias(row) else key


def _is_alias(row: Row) -> bool:
    return row.meta.logged and not (row.meta.name or row.meta.error)


def _apply(changes: RunChanges, owner: Row, carriers: list[Row]) -> bool:
    failed = owner.status == "error" or (owner.status == "ok" and any(row.status == "error" for row in carriers))
    if owner.meta.logged or not failed:
        return False
    own = owner.meta.own_error or owner.meta.error or logged.NO_ERROR
    carriers.sort(key=lambda row: (row.finished, row.key))
    error = logged.explained(own, [row.meta.error for row in carriers if row.meta.error])
    if (error, "error") == (owner.meta.error, owner.status):
        return False
    changes.edit(owner)
    owner.status, owner.meta.error, owner.meta.own_error = "error", error, own
    changes.run.meta.has_errors = True
    changes.run.meta.has_failed_steps |= not owner.is_call
    return True
