"""Reading runs grouped by their conversation."""

from collections.abc import Collection

from graphmind.runs.filters import Sort
from graphmind.runs.payloads.privacy import label
from graphmind.runs.rows import RunRow
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.selection import Selection, like_pattern
from graphmind.runs.store.tables import RUNS

_MOST_TITLED = 1000


def page(
    session: Session, matching: Selection, among: Selection, *, sort: Sort, limit: int, offset: int
) -> tuple[list[str], int]:
    """Returns some of the conversations that have a matching run, ordered by their runs `among`, and their number."""
    tables, where = matching.source()
    ids = f"select distinct runs.conversation as id from {tables} where {where.text} and runs.conversation <> ''"
    largest = "" if sort == "started" else f"sum(runs.{sort}) desc, "
    found = session.execute(
        f"select matching.id, count(*) over () from ({ids}) matching cross join runs "
        f"where runs.conversation <> '' and runs.conversation = matching.id and {among.condition.text} "
        f"group by matching.id order by {largest}max(runs.started) desc, max(runs.number) desc limit ? offset ?",
        *where.parameters,
        *among.condition.parameters,
        limit,
        offset,
    )
    if found or not offset:
        return [id for id, _ in found], found[0][1] if found else 0
    return [], session.execute(f"select count(*) from ({ids}) matching", *where.parameters)[0][0]


def runs_of(session: Session, among: Selection, ids: Collection[str]) -> list[RunRow]:
    """Returns the runs of these conversations in order."""
    condition = f"{among.condition.text} and conversation <> '' and conversation in ({{}}) order by started + 0, number"
    return RUNS.select_in(session, condition, ids, *among.condition.parameters)


# A run's number and id, and then what changes whenever the run does.
RunState = tuple[int, str, *tuple[object, ...]]


def states(session: Session, among: Selection) -> list[RunState]:
    """Returns the runs in order, at a small part of what reading their rows costs."""
    tables, where = among.source()
    return session.execute(
        "select runs.number, runs.id, runs.revision, runs.status = 'running' and runs.alive_until >= ? "
        f"from {tables} where {where.text} order by runs.started, runs.number",
        session.rough_now(),
        *where.parameters,
    )


def said(session: Session, among: Selection) -> list[tuple[int, str | None]]:
    """Returns each turn's number, and its title, question and answer if it is a coding assistant's."""
    tables, where = among.source()
    text = "select title || ' ' || prompt || ' ' || answer from turns where turns.run = runs.number"
    sql = f"select runs.number, ({text}) from {tables} where {where.text} and runs.conversation <> ''"
    return session.execute(sql, *where.parameters)


def runs_titled(session: Session, among: Selection, text: str) -> list[int]:
    """Returns the numbers of the latest runs that have the text in the title which they gave their chat."""
    found = session.execute(
        "select runs.number from turns cross join runs where runs.number = turns.run + 0 "
        f"and lower(turns.title) like lower(?) escape '!' and {among.condition.text} "
        "order by turns.started desc limit ?",
        like_pattern(label(text)),
        *among.condition.parameters,
        _MOST_TITLED,
    )
    return [number for (number,) in found]
