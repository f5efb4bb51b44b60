"""Errors that arrive apart from their execution, in a log record or in a library's internal span."""

from collections import defaultdict

from graphmind.runs import logged
from graphmind.runs.analysis.changes import RunChanges
from graphmind.runs.rows import Row


def apply_logged_errors(changes: RunChanges) -> list[Row]:
    """Gives each execution the error that was logged for it. Returns those stored earlier whose error changed."""
    meta, carriers = changes.run.meta, [row for row in changes.carriers if row.meta.error]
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
        if row.meta.logged and row.meta.error and (key := _owner(changes, row.duplicate_of)) in keys:
            by_owner[key].append(row)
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
