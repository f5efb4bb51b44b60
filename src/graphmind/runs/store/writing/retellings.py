"""A chat's title and its summaries were written from the whole chat so far. So they go with any turn before them."""

from collections.abc import Collection

from msgspec.structs import replace

from graphmind.runs.model import IS_SUMMARY
from graphmind.runs.rows import RunRow
from graphmind.runs.store import blobs, payloads
from graphmind.runs.store.database import Session
from graphmind.runs.store.tables import RUNS
from graphmind.text import jsontext


def forget(session: Session, removed: list[RunRow], turns_by_file: list[set[str]]) -> None:
    """Takes the titles and summaries out of the turns that follow the removed ones, in their chats and in forks."""
    numbers = {run.number for run in _later_turns(session, removed, turns_by_file) if run.meta.title or run.meta.recap}
    runs = RUNS.select_in(session, f"number in ({{}}) order by number {session.locking('for update')}", numbers)
    for run in runs:
        meta = replace(run.meta, title="", recap="")
        RUNS.update(session, [(run, replace(run, meta=meta, revision=run.revision + 1, summary_version=0))])
    session.execute_in("update turns set title = '', recap = '', revision = revision + 1 where run in ({})", numbers)
    _drop_summaries(session, [run.number for run in runs if run.meta.recap])


def _later_turns(session: Session, removed: list[RunRow], turns_by_file: list[set[str]]) -> list[RunRow]:
    latest_first = sorted(removed, key=lambda run: -run.started)
    since = {run.conversation: run.started for run in latest_first}
    of_chats = RUNS.select_in(session, "conversation <> '' and conversation in ({})", since)
    later = [run for run in of_chats if run.started >= since[run.conversation]]
    started, found = {run.id: run.started for run in removed}, {run.id for run in of_chats}
    for ids in turns_by_file:
        if shared := ids.intersection(started):
            first = min(started[id] for id in shared)
            later += (run for run in RUNS.select_in(session, "id in ({})", ids - found) if run.started >= first)
    return later


def _drop_summaries(session: Session, runs: Collection[int]) -> None:
    """Stores again, without it, each model call that was sent a summary. Such a call has no attributes."""
    ids = [id for (id,) in session.execute_in("select id from executions where reporter <> 0 and run in ({})", runs)]
    for id, content in blobs.load(session, "content", ids).items():
        if f'"{IS_SUMMARY}":true'.encode() not in content:
            continue
        name, input, *rest = jsontext.decode(content)
        kept = [each for each in input if IS_SUMMARY not in each] if isinstance(input, list) else input
        if kept != input:
            payloads.remove(session, [id])
            payloads.sweep(session)
            payloads.store(session, [(id, payloads.pack(jsontext.encode([name, kept or None, *rest]), True), None)])
