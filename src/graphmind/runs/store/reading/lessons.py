"""Reading the fixes that recur in a project's chats. The hook at a chat's start uses this, so it reads no payload."""

from typing import NamedTuple

from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Peers, peers_test

_FIXES = "from fixes cross join runs where problem <> '' and runs.number = fixes.run + 0"
_CHATS = "count(distinct coalesce(nullif(runs.conversation, ''), runs.id))"


class FixExample(NamedTuple):
    conversation: str
    finished: int
    signature: str
    lesson: str
    # The execution that failed.
    run_id: str
    node: str
    key: str


def repeated(session: Session, peers: Peers, least_chats: int) -> list[tuple[str, str, int]]:
    """Returns each problem and remedy that so many chats had, with their number. The most frequent come first."""
    test, parameters = peers_test(peers)
    sql = f"select problem, remedy, {_CHATS} {_FIXES} and {test} group by problem, remedy having {_CHATS} >= ?"
    return session.execute(f"{sql} order by 3 desc, problem", *parameters, least_chats)


def chats_with(session: Session, peers: Peers, problem: str) -> int:
    """Returns how many chats fixed a problem, by any remedy."""
    test, parameters = peers_test(peers)
    ((count,),) = session.execute(f"select {_CHATS} {_FIXES} and problem = ? and {test}", problem, *parameters)
    return int(count)


def examples(session: Session, peers: Peers, problem: str, remedy: str, most: int) -> list[FixExample]:
    """Returns the latest first."""
    test, parameters = peers_test(peers)
    of_failure = "(select node from executions where id = failed), (select key from executions where id = failed)"
    sql = (
        f"select runs.conversation, fixes.finished, signature, lesson, runs.id, {of_failure} {_FIXES} "
        f"and problem = ? and remedy = ? and {test} order by fixes.finished desc limit ?"
    )
    return [FixExample(*row) for row in session.execute(sql, problem, remedy, *parameters, most) if row[-1] is not None]


def last_failed(session: Session, peers: Peers, signature: str) -> int:
    test, parameters = peers_test(peers)
    sql = (
        "select finished from executions where signature <> '' and signature = ? "
        f"and (select 1 from runs where number = executions.run and {test}) is not null order by finished desc limit 1"
    )
    return max((finished for (finished,) in session.execute(sql, signature, *parameters)), default=0)
