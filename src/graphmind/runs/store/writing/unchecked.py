"""Notes of what a write stored while others may have been writing too.

Two writers cannot see each other's rows before they commit. So one may store a call and the other its duplicate, or one
a score and the other its run. Each leaves a note, and whoever checks the note of the later one sees the rows of both.
"""

import msgspec

from graphmind.runs.store.database import Session

_MOST_NOTES, _MOST_BYTES = 500, 10_000
_OLDEST = f"""
select number from (
    select number, sum(length(noted)) over (order by number) - length(noted) as before
    from unchecked where number <= ? order by number limit {_MOST_NOTES}
) oldest where before < {_MOST_BYTES}
"""


class Noted(msgspec.Struct, array_like=True):
    # The rows of model calls, and of agents that count their own sum of tokens.
    calls: list[int]
    # The ids of runs that got a score.
    scored: list[str]


def note(session: Session, noted: Noted) -> None:
    if session.is_concurrent:
        session.execute("insert into unchecked values (nextval('numbers'), ?)", msgspec.msgpack.encode(noted))


def latest(session: Session) -> int | None:
    """Returns the number of the latest note, if there is any."""
    return session.execute("select max(number) from unchecked")[0][0] if session.is_concurrent else None


def take(session: Session, until: int) -> Noted | None:
    """Removes some of the notes up to a number, and returns them as one."""
    # One at a time, or a verdict from an earlier view could be saved after one from a later view.
    session.take_turn("rechecking")
    found = session.execute(f"delete from unchecked where number in ({_OLDEST}) returning noted", until)
    notes = [msgspec.msgpack.decode(noted, type=Noted) for (noted,) in found]
    calls, scored = [id for each in notes for id in each.calls], [id for each in notes for id in each.scored]
    return Noted(calls, scored) if notes else None


def awaited_responses(session: Session) -> list[str]:
    """Returns the responses that a score still waits for, though they are stored."""
    is_stored = "(select 1 from executions where response <> '' and response = response_id limit 1) is not null"
    return [id for (id,) in session.execute(f"select response_id from scores where run_id = '' and {is_stored}")]
