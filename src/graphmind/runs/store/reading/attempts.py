"""Reading a failure's occurrences and the calls that followed them, by their columns alone."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Peers, origin_test

# How many of the runs with one failure are given, the latest first.
LATEST_RUNS = 100
_LATEST_OCCURRENCES = 1000
# A fix may come so many runs later in the failure's conversation. Those runs are its sequels.
_MOST_SEQUELS = 20
_FEW_FAILURES = 10
_COLUMNS = "calls.id, calls.run, runs.id, calls.key, calls.node, calls.started, calls.finished, calls.status"
# Anyone can name a conversation, so its id alone does not join two runs.
_SAME_CONVERSATION = (
    "{0}.conversation <> '' and {0}.conversation = runs.conversation and {0}.app || '' = runs.app "
    "and {0}.project = runs.project and {0}.chat = runs.chat and {0}.source = runs.source"
)
_HAS_SEQUEL = """(
    select 1 from runs later
    where later.conversation <> '' and later.conversation = runs.conversation and later.started > runs.started limit 1
) is not null"""
# A subquery with a limit is run for each row. PostgreSQL would turn `exists` into a join, in an order of its own.
_NODE_RECOVERED = """(
    select 1 from executions worked where worked.run = failed.run and worked.node = failed.node
    and worked.status = 'ok' and worked.started >= failed.earliest limit 1
) is not null"""


class RunFailure(NamedTuple):
    """All the occurrences of one failure in one run."""

    # When the last of them ended.
    finished: int
    run: int
    signature: str
    app: str
    project: str
    chat: str


class Attempt(NamedTuple):
    id: int
    run: int
    run_id: str
    key: str
    node: str
    started: int
    finished: int
    status: str


class Content(NamedTuple):
    input: Any
    output: Any
    message: str


def has_occurred(session: Session, signatures: Collection[str]) -> set[str]:
    sql = "select signature from failure_counts where count > 0 and signature in ({})"
    return {signature for (signature,) in session.execute_in(sql, signatures)}


def noted_as_fixed(session: Session, peers: Peers, signature: str) -> list[RunFailure]:
    """Returns the latest of the runs in which a fix for this failure was found when they were summarized."""
    test, parameters = _among("fixed.app", peers)
    sql = (
        "select finished, run, signature, runs.app, project, chat from fixed_failures fixed cross join runs "
        f"where signature = ? and runs.number = fixed.run + 0 and {test} order by finished desc limit {LATEST_RUNS}"
    )
    return [RunFailure(*row) for row in session.execute(sql, signature, *parameters)]


def unsummarized(session: Session, most: int) -> list[int]:
    """Returns the numbers of some runs that have changed since they were summarized."""
    return [number for (number,) in session.execute("select number from runs where summary_version = 0 limit ?", most)]


def latest_fixable(session: Session, peers: Peers, signature: str) -> list[RunFailure]:
    """Returns those of the latest runs with this failure that have a sequel, or in which its node recovered."""
    test, parameters = _among("runs.app || ''", peers)
    latest = (
        "(select run, node, signature, finished from executions where signature <> '' and signature = ? "
        f"and (select 1 from runs where number = executions.run and {test}) is not null "
        f"order by finished desc limit {_LATEST_OCCURRENCES}) latest"
    )
    failures = f"{_grouped(latest)} order by max(finished) desc limit {LATEST_RUNS}"
    return _fixable(session, failures, "", signature, *parameters)


def fixable_by(session: Session, runs: Collection[int]) -> list[RunFailure]:
    """Returns the failures that may have a fix in these runs: their own, and those of the runs that they follow."""
    same_conversation = f"{_SAME_CONVERSATION} and {{0}}.started < runs.started"
    sql = f"""
        select number from runs where number in ({_listed(runs)}) and errors + 0 > 0
        union select earlier.number from runs cross join runs earlier
        where runs.number in ({_listed(runs)}) and earlier.errors + 0 > 0 and {same_conversation.format("earlier")}
        and earlier.started >= coalesce((
            select started from runs oldest where {same_conversation.format("oldest")}
            order by oldest.started desc limit 1 offset {_MOST_SEQUELS - 1}
        ), 0)
    """
    if not (failing := [number for (number,) in session.execute(sql)] if runs else []):
        return []
    # Testing a failure takes a pass through its run, so those of a run with many are all taken.
    failures = _grouped(f"executions where signature <> '' and run in ({_listed(failing)})")
    return _fixable(session, failures, f"runs.errors + 0 > {_FEW_FAILURES} or")


def occurrences(session: Session, run: int, signature: str, most: int) -> list[Attempt]:
    """Returns the latest first."""
    condition = "calls.run = ? and signature <> '' and signature || '' = ? order by calls.finished desc limit ?"
    return _select(session, condition, run, signature, most)


def with_sequels(session: Session, run: int) -> list[int]:
    """Returns the run and the next runs of its conversation."""
    sql = (
        "select later.number from runs cross join runs later where runs.number = ? "
        f"and {_SAME_CONVERSATION.format('later')} and later.started > runs.started "
        f"order by later.started limit {_MOST_SEQUELS}"
    )
    return [run, *(number for (number,) in session.execute(sql, run))]


def successes_after(session: Session, failed: Attempt, runs: list[int], most: int) -> list[Attempt]:
    """Returns the earliest first."""
    condition = (
        f"calls.run in ({_listed(runs)}) and calls.node = ? and calls.status = 'ok' and signature = '' "
        "and calls.duplicate_of = '' and calls.started >= ? order by calls.started, calls.id limit ?"
    )
    return _select(session, condition, failed.node, failed.finished, most)


def between(session: Session, failed: Attempt, worked: Attempt, runs: list[int]) -> list[Attempt]:
    """Returns the calls of tools and of the same node, and the starts of runs, between the two in their order."""
    condition = (
        f"calls.run in ({_listed(runs)}) and (calls.node like ? or calls.node = ? or calls.parent = '') "
        "and calls.duplicate_of = '' and calls.started >= ? and calls.started <= ? order by calls.started, calls.id"
    )
    found = _select(session, condition, "tool:%", failed.node, failed.finished, worked.started)
    return [each for each in found if each.id not in (failed.id, worked.id)]


def contents(session: Session, ids: Collection[int]) -> dict[int, Content]:
    found = {}
    for id, data in blobs.load(session, "content", ids).items():
        _, input, output, *error = json.loads(data)
        found[id] = Content(input, output, message=": ".join(filter(None, error[:2])))
    return found


def _among(app_column: str, peers: Peers) -> tuple[str, tuple[str, ...]]:
    test, origins = origin_test("runs", peers.origins)
    return f"{app_column} in ({', '.join('?' * len(peers.apps))}) and {test}", (*peers.apps, *origins)


def _grouped(occurrences: str) -> str:
    columns = "run, node, signature, min(finished) as earliest, max(finished) as latest"
    return f"select {columns} from {occurrences} group by run, node, signature"


def _fixable(session: Session, failures: str, exception: str, *parameters: object) -> list[RunFailure]:
    sql = (
        f"select failed.latest, failed.run, failed.signature, runs.app, runs.project, runs.chat "
        f"from ({failures}) failed cross join runs "
        f"where runs.number = failed.run + 0 and ({exception} {_HAS_SEQUEL} or {_NODE_RECOVERED})"
    )
    return [RunFailure(*row) for row in session.execute(sql, *parameters)]


def _listed(runs: Collection[int]) -> str:
    return ", ".join(map(str, runs))


def _select(session: Session, condition: str, *parameters: object) -> list[Attempt]:
    sql = f"select {_COLUMNS} from executions calls join runs on runs.number = calls.run where {condition}"
    return [Attempt(*row) for row in session.execute(sql, *parameters)]
