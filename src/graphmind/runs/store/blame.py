"""A failure counts once, where it arose, however many ancestors repeat it."""

from graphmind.runs import failures
from graphmind.runs.store.family import Family
from graphmind.runs.store.rows import Row

MAX_ANCESTORS = 200
# How many of a run's last errors are compared across a gap in its tree.
_ACROSS_GAPS = 50


def place_failures(family: Family, arrived: list[Row]) -> None:
    keys = {row.key for row in arrived}
    family.load_waiting_for(keys)
    for row in [row for row in family.rows.values() if row.facts.error and (row.key in keys or row.waits_for in keys)]:
        _climb(family, row)
    if family.run.facts.has_failed_steps:
        _bridge_gaps(family)
    for key in family.originals:
        row = family.rows[key]
        if error := row.facts.error:
            arose_here = not (row.twin_of or row.facts.repeats or row.facts.seems_to_repeat)
            row.signature = failures.signature(row.node, error) if arose_here else ""


def _climb(family: Family, failed: Row) -> None:
    """Goes up to the next ancestor with an error, or leaves word of the one that has yet to arrive or finish."""
    family.edit(failed)
    key, failed.waits_for = failed.waits_for or failed.parent, ""
    for _ in range(MAX_ANCESTORS):
        ancestor = family.get(key)
        if ancestor is failed:
            return
        if ancestor is None or ancestor.running:
            failed.waits_for = key
            return
        if ancestor.facts.error:
            if _repeats(ancestor, failed):
                family.edit(ancestor).facts.repeats = True
            return
        key = ancestor.parent


def _bridge_gaps(family: Family) -> None:
    """Where a span in the middle is missing, an error that encloses another in time and says the same repeats it."""
    failed = family.latest_failed(_ACROSS_GAPS)
    for outer in failed:
        if outer.facts.repeats or outer.is_call:
            continue
        seems = any(
            inner.waits_for not in ("", outer.waits_for)
            and inner.node != outer.node
            and outer.started <= inner.started <= inner.finished <= outer.finished
            and (outer.started, outer.finished, bool(outer.parent)) != (inner.started, inner.finished, True)
            and _repeats(outer, inner)
            and not family.get(inner.waits_for)
            for inner in failed
        )
        if seems != outer.facts.seems_to_repeat:
            family.edit(outer).facts.seems_to_repeat = seems


def _repeats(outer: Row, inner: Row) -> bool:
    if not (outer.facts.error and inner.facts.error):
        return False
    return failures.repeats(outer.facts.error, inner.facts.error, inner.facts.name, outer.finished - inner.finished)
