"""How a run ended, from whatever has arrived of it so far."""

from collections.abc import Iterable

from graphmind.runs.model import OWN_REPORTER, Status
from graphmind.runs.store.blame import MAX_ANCESTORS
from graphmind.runs.store.family import Family
from graphmind.runs.store.rows import Row

_GRAVITY: list[Status] = ["running", "ok", "aborted", "error"]


def outcome(family: Family, arrived: list[Row]) -> Status:
    facts = family.run.facts
    for row in arrived:
        rank = 2 if not row.parent else 1 if row.facts.remote_parent else 0
        if rank > facts.root_rank:
            facts.root_rank, facts.root_status = rank, row.status
        elif rank and rank == facts.root_rank:
            facts.root_status = _gravest([facts.root_status, row.status])
    if facts.declared:
        return facts.declared
    status = facts.root_status
    if facts.closed and facts.root_rank < 2:
        status = _gravest(row.status for row in family.topmost())
    return "error" if status == "ok" and facts.has_failed_steps and _crashed_below_root(family) else status


def _gravest(statuses: Iterable[Status]) -> Status:
    return max(statuses, key=_GRAVITY.index, default="ok")


def _crashed_below_root(family: Family) -> bool:
    """Some frameworks end the root well after an agent failed. Then nothing follows the failure, and none answers."""
    agents = [row for row in family.latest_failed(10) if row.facts.kind == "agent"]
    if not agents or family.run.facts.last_start >= agents[-1].finished:
        return False
    failed = ancestor = agents[-1]
    ancestors = set()
    for _ in range(MAX_ANCESTORS):
        if (parent := family.get(ancestor.parent)) is None:
            break
        # Another library's span, or one that answers, ended well because its code dealt with the failure.
        own_frame = parent.facts.reporter == failed.facts.reporter != OWN_REPORTER
        if parent.status != "error" and (parent.facts.has_output or not own_frame):
            return False
        ancestors.add(parent.key)
        ancestor = parent
    return all(row.key in ancestors or not row.parent for row in family.finishing_after(failed.finished))
