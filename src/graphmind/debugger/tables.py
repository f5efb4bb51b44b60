"""The SQL of the tables `servers`, `breakpoints` and `pauses`, where servers, commands and recorders meet.

A pause's `owner` is the process that lists it and waits. It takes a decision by deleting the row.
"""

from collections.abc import Collection

import msgspec

from graphmind.debugger.model import Breakpoint, BreakpointMatcher, ListedPause, Pause
from graphmind.runs.model import KINDS
from graphmind.runs.rows import RowMeta
from graphmind.runs.store.database import Session
from graphmind.runs.store.tables import EXECUTIONS
from graphmind.text import jsontext

_LATEST_RUNS = 5
_CALLS_OF_A_RUN = 1000

_decode_matcher = msgspec.json.Decoder(BreakpointMatcher).decode
_decode_pause = msgspec.json.Decoder(Pause).decode


def servers(session: Session) -> list[str]:
    """Returns the ids of the servers that have not said goodbye, the latest first. Some may have been killed."""
    return [id for (id,) in session.execute("select id from servers order by since desc")]


def add_server(session: Session, id: str) -> None:
    session.execute("insert into servers (id, since) values (?, ?) on conflict do nothing", id, session.now())


def remove_servers(session: Session, ids: Collection[str]) -> None:
    """Their breakpoints stay, so that whoever set them can be told that they have ended."""
    session.execute_in("delete from servers where id in ({})", ids)
    session.execute_in("delete from breakpoints where from_option = 1 and server in ({})", ids)


def breakpoints(session: Session) -> list[Breakpoint]:
    rows = session.execute("select id, matcher, server, step, from_option from breakpoints order by since")
    return [
        Breakpoint(id=id, matcher=_decode_matcher(matcher), server=server, step=bool(step), from_option=bool(option))
        for id, matcher, server, step, option in rows
    ]


def save_breakpoint(session: Session, saved: Breakpoint) -> None:
    session.execute(
        "insert into breakpoints (id, matcher, server, step, from_option, since) values (?, ?, ?, ?, ?, ?) "
        "on conflict (id) do update set server = excluded.server, from_option = excluded.from_option",
        *(saved.id, jsontext.encode(saved.matcher), saved.server),
        *(int(saved.step), int(saved.from_option), session.now()),
    )


def remove_breakpoints(session: Session, removed: Collection[Breakpoint]) -> None:
    session.execute_in("delete from breakpoints where id in ({})", [each.id for each in removed])


def latest_calls(session: Session, matcher: BreakpointMatcher) -> list[RowMeta]:
    """Returns executions of the latest runs that the breakpoint matches."""
    of_app, app = ("where app = ?", [matcher.app]) if matcher.app else ("", [])
    runs = session.execute(f"select number from runs {of_app} order by started desc limit {_LATEST_RUNS}", *app)
    nodes = [f"{kind}:{matcher.name}" for kind in KINDS if matcher.kind in (None, kind)]
    test, values = "node like ?", [f"{matcher.kind or '%'}:%"]
    if matcher.name:
        test, values = f"node in ({', '.join('?' * len(nodes))})", nodes
    condition = f"run = ? and {test} limit {_CALLS_OF_A_RUN}"
    return [row.meta for (run,) in runs for row in EXECUTIONS.select(session, condition, run, *values)]


def pause_owners(session: Session) -> set[str]:
    return {owner for (owner,) in session.execute("select distinct owner from pauses")}


def waiting_pauses(session: Session, owners: Collection[str]) -> list[Pause]:
    rows = session.execute_in("select content from pauses where decision is null and owner in ({})", owners)
    return sorted((_decode_pause(content) for (content,) in rows), key=lambda pause: (pause.since, pause.id))


def waiting_pause(session: Session, id: str) -> ListedPause | None:
    rows = session.execute("select content from pauses where id = ? and decision is null", id)
    return msgspec.json.decode(rows[0][0], type=ListedPause) if rows else None


def owner_of_pause(session: Session, id: str) -> str | None:
    """Returns None once the pause is no longer listed."""
    return next((owner for (owner,) in session.execute("select owner from pauses where id = ?", id)), None)


def which_are_decided(session: Session, ids: Collection[str]) -> dict[str, bool]:
    """Returns, for each of these pauses that is listed, whether it has a decision."""
    rows = session.execute_in("select id, decision is not null from pauses where id in ({})", ids)
    return {id: bool(decided) for id, decided in rows}


def add_pause(session: Session, id: str, owner: str, content: bytes) -> None:
    sql = "insert into pauses (id, owner, content) values (?, ?, ?) on conflict do nothing"
    session.execute(sql, id, owner, content)


def decide(session: Session, id: str, decision: bytes) -> bool:
    """Returns False if the pause has ended, or has a decision already."""
    sql = "update pauses set decision = ? where id = ? and decision is null returning id"
    return bool(session.execute(sql, decision, id))


def take_decisions(session: Session, ids: Collection[str]) -> dict[str, bytes]:
    """Returns them still sealed."""
    rows = session.execute_in(
        "delete from pauses where decision is not null and id in ({}) returning id, decision", ids
    )
    return {id: bytes(decision) for id, decision in rows}


def end_pauses(session: Session, ids: Collection[str]) -> None:
    """A row whose decision came too late stays, emptied and with no owner, so that it does not read as taken."""
    session.execute_in("delete from pauses where decision is null and id in ({})", ids)
    session.execute_in("update pauses set owner = '', decision = ?, content = ? where id in ({})", ids, b"", b"")


def remove_pauses_of(session: Session, owners: Collection[str]) -> None:
    session.execute_in("delete from pauses where owner in ({})", owners)
