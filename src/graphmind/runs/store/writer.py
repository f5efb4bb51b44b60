"""Storing a batch. Spans may come in any order, twice, or over many batches: the result is the same."""

import time
from collections.abc import Iterator
from itertools import count

from graphmind.runs.model import SECOND, RunUpdate
from graphmind.runs.store import payloads
from graphmind.runs.store.blame import place_failures
from graphmind.runs.store.database import Session
from graphmind.runs.store.family import Family
from graphmind.runs.store.outcome import outcome
from graphmind.runs.store.prepared import Prepared, PreparedBatch
from graphmind.runs.store.reader import Reader
from graphmind.runs.store.rows import PENDING, Row, RunFacts, RunRow, columns
from graphmind.runs.store.totals import Totals
from graphmind.runs.store.twins import hide_twins

# Exporters send no heartbeat, and a span only when it ends.
LONG_SILENCE = 600 * SECOND
UNKNOWN_APP = "unknown_service"
# As the start time of whatever named an app, it outranks every execution.
_DECLARED = -1


def write(session: Session, batch: PreparedBatch) -> list[str]:
    run_ids = list(batch.executions | batch.updates)
    stored = {run.id: run for run in Reader(session).runs_named(run_ids)}
    numbers = count(session.counter("id") + 1)
    revision = session.counter("revision") + 1
    totals = Totals()
    families: list[Family] = []
    accepted: list[Prepared] = []
    changed = False

    for run_id in run_ids:
        run = stored.get(run_id) or RunRow(
            next(numbers), run_id, UNKNOWN_APP, PENDING, 0, 0, 0, 0, RunFacts(batch.source)
        )
        before, heartbeat = columns(run), run.alive_until
        totals.count_run(run, -1)
        family = Family(session, run, is_new=run_id not in stored)
        arrived = _accept(family, batch.executions.get(run_id, []), numbers)
        if arrived and batch.source == "live":
            run.alive_until = time.time_ns() + LONG_SILENCE
        for update in batch.updates.get(run_id, []):
            _apply(run, update, is_new=run_id not in stored)
        _settle(family, arrived, totals)
        totals.count_run(run, +1)

        # A heartbeat alone is no news to a viewer, unless it revives the run.
        alive_until, run.alive_until = run.alive_until, heartbeat
        if arrived or run_id not in stored or columns(run) != before or heartbeat < time.time_ns() < alive_until:
            run.revision, changed = revision, True
        run.alive_until = alive_until
        if run.revision == revision or alive_until != heartbeat:
            families.append(family)
            accepted += arrived

    if changed:
        session.execute("update counters set value = ? where name = 'id'", next(numbers))
        session.advance("revision")
    _save(session, families, accepted, stored)
    totals.save(session)
    return run_ids


def _accept(family: Family, incoming: list[Prepared], numbers: Iterator[int]) -> list[Prepared]:
    family.load_keys([prepared.row.key for prepared in incoming])
    accepted: dict[str, Prepared] = {}
    for prepared in incoming:
        row = prepared.row
        known = family.rows.get(row.key)
        if known and (not known.running or (row.running and _same_news(known, row))):
            continue
        row.id, row.run = 2 * next(numbers), family.run.number
        family.put(row)
        accepted[row.key] = prepared
    return list(accepted.values())


def _same_news(known: Row, row: Row) -> bool:
    """A running execution is sent again when it has failed or streamed output; otherwise it is a repeat."""
    return not row.facts.has_output and (row.facts.error, row.node) == (known.facts.error, known.node)


def _apply(run: RunRow, update: RunUpdate, is_new: bool) -> None:
    facts = run.facts
    if update.app:
        run.app, facts.app_since = update.app, _DECLARED
    if update.source and is_new:
        facts.source = update.source
    if update.status and facts.declared in (None, "running"):
        facts.declared = update.status
    if update.started:
        run.started = min(run.started or update.started, update.started)
    if update.alive_until is not None:
        run.alive_until = update.alive_until
    facts.name = update.name or facts.name
    facts.finished = max(facts.finished, update.finished or 0)
    facts.planned = update.planned or facts.planned
    facts.incomplete |= update.incomplete
    facts.closed |= update.closed


def _settle(family: Family, arrived: list[Prepared], totals: Totals) -> None:
    """Works out all that depends on the executions that arrived, touching only their relatives."""
    run, facts = family.run, family.run.facts
    calls = [prepared for prepared in arrived if not prepared.row.facts.logged]
    for prepared in calls:
        _include(run, prepared)
    rows = [prepared.row for prepared in calls]
    hide_twins(family, rows)
    if facts.has_errors and rows:
        place_failures(family, rows)
    for key, original in family.originals.items():
        if original:
            _count(run, original, totals, -1)
        _count(run, family.rows[key], totals, +1)
    if facts.events or facts.declared:
        run.status = outcome(family, rows)


def _include(run: RunRow, prepared: Prepared) -> None:
    row, facts = prepared.row, run.facts
    if row.started < run.started or not run.started:
        run.started = row.started
    if row.finished > facts.finished:
        facts.finished = row.finished
    if row.started > facts.last_start:
        facts.last_start = row.started
    if row.facts.error:
        facts.has_errors = True
        facts.has_failed_steps |= not row.is_call
    since = row.started if row.parent else 0
    if prepared.app and (facts.app_since is None or (since, prepared.app) < (facts.app_since, run.app)):
        run.app, facts.app_since = prepared.app, since
    if prepared.conversation and (
        facts.conversation_since is None
        or (since, prepared.conversation) < (facts.conversation_since, facts.conversation)
    ):
        facts.conversation, facts.conversation_since = prepared.conversation, since
    if row.facts.held > facts.held and not row.parent:
        facts.held = row.facts.held
    if not row.parent and not facts.name:
        facts.name = row.facts.name


def _count(run: RunRow, row: Row, totals: Totals, sign: int) -> None:
    if row.twin_of:
        return
    run.facts.events += sign * (1 + (not row.running) + (row.facts.error is not None))
    if row.facts.usage:
        run.facts.usage = run.facts.usage.plus(row.facts.usage, sign)
    if row.signature:
        run.errors += sign
        totals.failures[row.signature] += sign


def _save(session: Session, families: list[Family], accepted: list[Prepared], stored: dict[str, RunRow]) -> None:
    changes = [(original, family.rows[key]) for family in families for key, original in family.originals.items()]
    session.execute_in("delete from runs where number in ({})", [f.run.number for f in families if f.run.id in stored])
    session.execute_in("delete from executions where id in ({})", [old.id for old, _ in changes if old])
    session.insert("runs", [columns(family.run) for family in families])
    session.insert("executions", [columns(row) for _, row in changes])
    payloads.store(session, [(prepared.row.id, prepared.content, prepared.attributes) for prepared in accepted])
    # After the new ones are in, so that the pieces which they share stay.
    payloads.remove(session, [old.id for old, row in changes if old and old.id != row.id])
