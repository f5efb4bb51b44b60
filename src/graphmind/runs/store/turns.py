"""What each turn of a coding assistant's chat came down to. It is kept with the run's summary, and goes with it.

The columns are plain text, so that a hook can read them without loading anything slow.
"""

from collections.abc import Collection
from typing import NamedTuple

from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Origin


class Turn(NamedTuple):
    run: int
    revision: int
    project: str
    chat: str
    conversation: str
    started: int
    branch: str
    run_id: str
    status: str
    title: str
    files: str
    """The files that it changed, one to a line."""
    recap: str
    prompt: str
    answer: str


class ChatActivity(NamedTuple):
    conversation: str
    branch: str
    latest: int
    """When its last turn on that branch began."""


_COLUMNS = ", ".join(Turn._fields)


def save(session: Session, turns: list[Turn]) -> None:
    session.insert_rows("turns", Turn._fields, turns)


def remove(session: Session, runs: Collection[int]) -> None:
    session.execute_in("delete from turns where run in ({})", runs)


def activity(session: Session, origins: Collection[Origin]) -> list[ChatActivity]:
    """Returns each chat with each of its branches, the latest first."""
    sql = "select conversation, branch, max(started) from turns where project = ? and chat = ? group by 1, 2"
    found = (ChatActivity(*row) for origin in origins for row in session.execute(sql, *origin))
    return sorted(found, key=lambda each: each.latest, reverse=True)


def of_chat(session: Session, origins: Collection[Origin], conversation: str) -> list[Turn]:
    """Returns a chat's turns in order."""
    sql = f"select {_COLUMNS} from turns where project = ? and chat = ? and conversation = ?"
    found = (Turn(*row) for origin in origins for row in session.execute(sql, *origin, conversation))
    return sorted(found, key=lambda turn: (turn.started, turn.run))


def are_behind(session: Session) -> bool:
    """Returns whether some chat's runs have no summary yet, as after an upgrade or a copy, and so are not here."""
    return bool(session.execute("select 1 from runs where summary_version = 0 and chat = 'transcript' limit 1"))


def states(session: Session, origins: Collection[Origin]) -> dict[str, list[object]]:
    """Returns for each chat a value that changes whenever its turns do."""
    sql = "select conversation, count(*), sum(revision), sum(run) from turns where project = ? and chat = ? group by 1"
    found: dict[str, list[object]] = {}
    for origin in sorted(origins):
        for row in session.execute(sql, *origin):
            found.setdefault(row[0], []).append(row)
    return found
