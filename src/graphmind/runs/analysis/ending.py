"""How a run ended, from whatever has arrived of it so far, and which of its failures ended it."""

from collections.abc import Iterable

from graphmind.failures.tracebacks import TRIPWIRE
from graphmind.runs.analysis.changes import RunChanges
from graphmind.runs.analysis.root_cause import MAX_ANCESTORS, repeats
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import MILLISECOND, OWN_REPORTER, Status
from graphmind.runs.rows import Row

# A stream's span may be closed just after its agent's.
_LATE_END = 100 * MILLISECOND
_GRAVITY: list[Status] = ["running", "ok", "aborted", "error"]


def ending_failure(tree: Tree) -> Row | None:
    """Returns the execution where the failure arose that made the run fail, or None if the run did not fail."""
    if tree.run.status != "error":
        return None
    # An ancestor that ends with its child counts as the later of the two.
    last = max((row for row in tree.depth_first() if row.status == "error"), key=_finished, default=None)
    seen: set[str] = set()
    while last and not last.signature:
        if not (below := _nearest_failed(tree, last, seen)):
            # Spans between it and the cause are missing.
            below = [row for row in tree.rows if row.signature and row.finished <= last.finished]
        # A later failure, such as one while cleaning up, is not the cause if this error repeats another.
        repeated = [row for row in below if repeats(last, row)]
        last = max(repeated or below, key=_finished, default=None)
    return last


def _finished(row: Row) -> int:
    return row.finished


def _nearest_failed(tree: Tree, top: Row, seen: set[str]) -> list[Row]:
    """Returns the failed descendants that have no other between them and `top`."""
    found: list[Row] = []
    pending = [top]
    while pending:
        for child in tree.children.get(pending.pop().key, ()):
            if child.key not in seen:
                seen.add(child.key)
                (found if child.status == "error" else pending).append(child)
    return found


def run_status(changes: RunChanges) -> Status:
    meta = changes.run.meta
    for row in changes.arrived:
        rank = 2 if not row.parent else 1 if row.meta.remote_parent else 0
        standing, best = (rank, row.meta.attempt), (meta.root_rank, meta.root_attempt)
        if rank and standing > best:
            (meta.root_rank, meta.root_attempt), meta.root_status = standing, row.status
        elif rank and standing == best:
            replaced = changes.originals.get(row.key)
            is_correction = replaced is not None and replaced.meta.provisional
            meta.root_status = row.status if is_correction else _gravest([meta.root_status, row.status])
    guess = _guessed_root(changes) if not meta.root_rank else None
    if meta.declared:
        return meta.declared
    status = guess.status if guess else meta.root_status
    if meta.closed and meta.root_rank < 2:
        status = _gravest(row.status for row in changes.topmost())
    return "error" if status == "ok" and meta.has_failed_steps and _crashed_below_root(changes) else status


def _guessed_root(changes: RunChanges) -> Row | None:
    """Returns the agent that encloses the whole run, if its parent is missing and may well be in another process."""
    run = changes.run
    agents = [row for row in changes.arrived if row.meta.may_be_root]
    if run.meta.root_guess and (known := changes.get(run.meta.root_guess)):
        agents.append(known)
    if not agents:
        return None
    widest = max(agents, key=lambda row: (row.finished - row.started, row.key))
    run.meta.root_guess = widest.key
    encloses = widest.started <= run.started and run.meta.finished <= widest.finished + _LATE_END
    return widest if encloses and not changes.get(widest.parent) else None


def _gravest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_GRAVITY.index, default="ok")


def _crashed_below_root(changes: RunChanges) -> bool:
    """Some frameworks end the root well after an agent failed. Then nothing follows the failure, and none answers."""
    failed_last = changes.latest_failed(10)
    agents = [
        row for row in failed_last if row.meta.kind == "agent" or (row.meta.error and row.meta.error.name == TRIPWIRE)
    ]
    if not agents or changes.run.meta.last_start >= agents[-1].finished:
        return False
    failed = ancestor = agents[-1]
    ancestors = set()
    for _ in range(MAX_ANCESTORS):
        if (parent := changes.get(ancestor.parent)) is None:
            break
        # Another library's span, or one that answers, ended well because its code dealt with the failure.
        own_frame = parent.meta.reporter == failed.meta.reporter != OWN_REPORTER
        if parent.status != "error" and (parent.meta.has_output or not own_frame):
            return False
        ancestors.add(parent.key)
        ancestor = parent
    return all(row.key in ancestors or not row.parent for row in changes.finishing_after(failed.finished))
