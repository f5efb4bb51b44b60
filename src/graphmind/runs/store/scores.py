"""Scores, which are kept by their run's id so that they can wait for it."""

from collections.abc import Collection

from msgspec.structs import replace

from graphmind.runs.model import Score
from graphmind.runs.store.database import Database, Session
from graphmind.runs.store.tables import SCORES


def store(session: Session, scores: list[Score], *, responses: Collection[str], hidden: Collection[str]) -> set[str]:
    """Stores the scores, and returns the ids of the runs whose scores changed.

    A score that names only a model's response waits for it, and `responses` are those that have just been stored.
    A score on a run that is a duplicate goes to the run that is shown, and `hidden` are the ids of new duplicates.
    """
    taken = f"returning {SCORES.columns}"
    moving = session.execute_in(f"delete from scores where run_id = '' and response_id in ({{}}) {taken}", responses)
    moving += session.execute_in(f"delete from scores where run_id in ({{}}) {taken}", hidden)
    changed = set()
    for score in [*SCORES.read(session, moving), *scores]:
        if _keep(session, placed := _on_shown_run(session, score if score.run_id else _with_its_run(session, score))):
            changed.add(placed.run_id)
    return changed


def remove_waiting(database: Database, given_before: int) -> None:
    """Removes the old scores whose run has never come."""
    waiting = "scores where at < ? and (select 1 from runs where runs.id = scores.run_id) is null"
    with database.reading() as session:
        found = session.execute(f"select 1 from {waiting} limit 1", given_before)
    if found:
        with database.writing() as session:
            session.execute(f"delete from {waiting}", given_before)


def _with_its_run(session: Session, score: Score) -> Score:
    found = session.execute(
        "select runs.id, key from executions join runs on number = run where response <> '' and response = ? "
        "order by runs.duplicate_of, executions.duplicate_of, run desc limit 1",
        score.response_id,
    )
    return replace(score, run_id=found[0][0], execution_id=found[0][1]) if found else score


def _on_shown_run(session: Session, score: Score) -> Score:
    found = session.execute(
        "select shown.id, (select duplicate_of from executions where run = hidden.number and key = ?) "
        "from runs hidden cross join runs shown where hidden.id = ? and shown.number = hidden.duplicate_of + 0",
        score.execution_id,
        score.run_id,
    )
    if not found:
        return score
    ((run_id, stands_for),) = found
    if stands_for is None:
        return replace(score, run_id=run_id)  # The execution has moved to that run, or the score names none.
    return replace(score, run_id=run_id, execution_id=stands_for.partition("/")[2])


def _keep(session: Session, score: Score) -> bool:
    """Stores the score unless it is stored already or a later one is, and returns whether it did.

    One with no verdict only removes the earlier one.
    """
    same = "run_id = ? and response_id = ? and name = ? and execution_id = ?"
    key = score.run_id, score.response_id, score.name, score.execution_id
    if any(stored == score or stored.at > score.at for stored in SCORES.select(session, same, *key)):
        return False
    session.execute(f"delete from scores where {same}", *key)
    if score.value is not None or score.label:
        SCORES.insert(session, [score])
    return True
