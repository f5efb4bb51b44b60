"""Reading failures, the calls that followed them, and the fixes that were found among those."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Peers, origin_test, peers_test

# How many runs, or fixes of one failure, a question looks at.
LATEST = 100
_LATEST_OCCURRENCES = 1000
# A fix may come so many runs later in the failure's conversation. Those runs are its sequels.
_MOST_SEQUELS = 3
_COLUMNS = (
    "calls.id, calls.run, runs.id, runs.chat, runs.project, calls.key, calls.parent, calls.node, calls.started, "
    "calls.finished, calls.status, calls.signature"
)
_FIX_COLUMNS = "fixes.run, failed, worked, steps, fixes.signature, target, remedy, is_guess, fixes.finished"
# Anyone can name a conversation, so its id alone does not join two runs.
_SAME_CONVERSATION = (
    "{0}.conversation <> '' and {0}.conversation = runs.conversation and {0}.app || '' = runs.app "
    "and {0}.project = runs.project and {0}.chat = runs.chat and {0}.source = runs.source"
)
# A subquery with a limit is run for each row. PostgreSQL would turn `exists` into a join, in an order of its own.
_MAY_HAVE_RECOVERED = """coalesce((
    select 1 from runs later
    where later.conversation <> '' and later.conversation = runs.conversation and later.started > runs.started limit 1
), (
    select 1 from executions worked where worked.run = failed.run and worked.node = failed.node
    and worked.status = 'ok' and worked.started >= failed.earliest limit 1
)) is not null"""
_FEW_FAILURES = 10


class Attempt(NamedTuple):
    id: int
    run: int
    run_id: str
    chat: str
    project: str
    key: str
    parent: str
    node: str
    started: int
    finished: int
    status: str
    signature: str


class Content(NamedTuple):
    input: Any
    output: Any
    message: str


class FixRow(NamedTuple):
    """A row of the table `fixes`."""

    run: int
    # The ids of executions, and in `steps` several with spaces between them.
    failed: int
    worked: int
    steps: str
    signature: str
    # Digests of what the call was aimed at and of what was done about it.
    target: str
    remedy: str
    is_guess: int
    finished: int
    # Only in a chat: a digest of the cause and the target that is the same with every assistant, the fix in a sentence,
    # and the run of the success, with which that sentence must go too.
    problem: str = ""
    lesson: str = ""
    worked_run: int = 0
    # Not stored, since it is the run's.
    conversation: str = ""


def has_occurred(session: Session, signatures: Collection[str]) -> set[str]:
    sql = "select signature from failure_counts where count > 0 and signature in ({})"
    return {signature for (signature,) in session.execute_in(sql, signatures)}


def has_fix(session: Session, signature: str) -> bool:
    return bool(session.execute("select 1 from fixes where signature = ? limit 1", signature))


def stored_fixes(session: Session, peers: Peers, signature: str, targets: Collection[str]) -> list[FixRow]:
    """Returns the latest first."""
    test, parameters = peers_test(peers)
    found = session.execute(
        f"select {_FIX_COLUMNS}, runs.conversation from fixes cross join runs where runs.number = fixes.run + 0 "
        f"and {test} and fixes.signature = ? and target in ({', '.join('?' * len(targets))}) "
        f"order by fixes.finished desc limit {LATEST}",
        *parameters,
        signature,
        *targets,
    )
    return [FixRow(*row)._replace(conversation=chat) for *row, chat in found]


def stored_in(session: Session, run: int, signature: str) -> list[FixRow]:
    sql = f"select {_FIX_COLUMNS} from fixes where run = ? and signature || '' = ? order by finished desc"
    return [FixRow(*row) for row in session.execute(sql, run, signature)]


def aborted_calls(session: Session, peers: Peers, most: int) -> dict[int, str]:
    """Returns the conversations of the latest tool calls that never ran or were stopped, by their ids."""
    test, parameters = peers_test(peers)
    sql = (
        f"select calls.id, runs.conversation from runs cross join executions calls where {test} "
        "and calls.run = runs.number + 0 and calls.status = 'aborted' and substr(calls.node, 1, 5) = 'tool:' "
        "order by calls.started desc limit ?"
    )
    return dict(session.execute(sql, *parameters, most))


def short_prompts(session: Session, peers: Peers, longest: int, most: int) -> list[tuple[str, str, int, str]]:
    """Returns the conversation, run's id, time and prompt of the latest turns."""
    test, parameters = origin_test("turns", peers.origins)
    sql = f"select conversation, run_id, started, prompt from turns where {test} and length(prompt) <= ? "
    return session.execute(f"{sql} order by started desc limit ?", *parameters, longest, most)


def unsummarized(session: Session, most: int) -> list[int]:
    """Returns the numbers of some runs that have changed since they were summarized."""
    return [number for (number,) in session.execute("select number from runs where summary_version = 0 limit ?", most)]


def latest_fixable(session: Session, peers: Peers, signature: str) -> list[int]:
    """Returns those of the latest runs with this failure that have a sequel, or in which its node recovered."""
    test, parameters = peers_test(peers)
    latest = (
        "(select run, node, signature, finished from executions where signature <> '' and signature = ? "
        f"and (select 1 from runs where number = executions.run and {test}) is not null "
        f"order by finished desc limit {_LATEST_OCCURRENCES}) latest"
    )
    failures = f"{_grouped(latest)} order by max(finished) desc limit {LATEST}"
    return [run for run, _ in _fixable(session, failures, "", signature, *parameters)]


def fixable_by(session: Session, runs: Collection[int]) -> list[tuple[int, str]]:
    """Returns the run and signature of each failure that may have a fix in these runs, the latest first."""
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


def conversations_among(session: Session, runs: Collection[int], peers: Peers) -> dict[int, str]:
    """Returns the conversations of those of the runs that are among the peers."""
    test, parameters = peers_test(peers)
    sql = f"select number, conversation from runs where number in ({_listed(runs)}) and {test}"
    return dict(session.execute(sql, *parameters)) if runs else {}


def calls_from(session: Session, run: int) -> list[Attempt]:
    """Returns the calls in a run and its sequels, in their order. Those of models and agents are left out."""
    sql = (
        "select later.number from runs cross join runs later where runs.number = ? "
        f"and {_SAME_CONVERSATION.format('later')} and later.started > runs.started "
        f"order by later.started limit {_MOST_SEQUELS}"
    )
    runs = [run, *(number for (number,) in session.execute(sql, run))]
    condition = (
        f"calls.run in ({_listed(runs)}) and substr(calls.node, 1, 4) <> 'llm:' "
        "and substr(calls.node, 1, 6) <> 'agent:' and calls.duplicate_of = '' order by calls.started, calls.id"
    )
    return _select(session, condition)


def by_id(session: Session, ids: Collection[int]) -> dict[int, Attempt]:
    return {each.id: each for each in _select(session, f"calls.id in ({_listed(ids)})")} if ids else {}


def contents(session: Session, ids: Collection[int]) -> dict[int, Content]:
    found = dict.fromkeys(ids, Content(None, None, ""))
    for id, data in blobs.load(session, "content", ids).items():
        _, input, output, *error = json.loads(data)
        found[id] = Content(input, output, message=": ".join(filter(None, error[:2])))
    return found


def _grouped(occurrences: str) -> str:
    columns = "run, node, signature, min(finished) as earliest, max(finished) as latest"
    return f"select {columns} from {occurrences} group by run, node, signature"


def _fixable(session: Session, failures: str, exception: str, *parameters: object) -> list[tuple[int, str]]:
    sql = (
        f"select failed.run, failed.signature from ({failures}) failed cross join runs "
        "where runs.number = failed.run + 0 and substr(failed.node, 1, 4) <> 'llm:' "
        f"and ({exception} {_MAY_HAVE_RECOVERED}) order by failed.latest desc"
    )
    return [(run, signature) for run, signature in session.execute(sql, *parameters)]


def _listed(runs: Collection[int]) -> str:
    return ", ".join(map(str, runs))


def _select(session: Session, condition: str) -> list[Attempt]:
    sql = f"select {_COLUMNS} from executions calls join runs on runs.number = calls.run where {condition}"
    return [Attempt(*row) for row in session.execute(sql)]
