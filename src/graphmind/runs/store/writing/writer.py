"""Storing a batch: loading the runs that it touches, letting the rules change them, and saving what changed.

A write locks its own runs. It only reads other runs to find duplicates, and locks one if it has to change that too.
"""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain

from msgspec.structs import replace

from graphmind.runs.analysis import arrival, joining
from graphmind.runs.analysis.arrival import Arrival
from graphmind.runs.analysis.changes import OpenRuns, RunChanges
from graphmind.runs.analysis.duplicates.related import alike_across_runs
from graphmind.runs.analysis.subtotals import agents_around
from graphmind.runs.analysis.tools_in_messages import is_due, tools_in_messages
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.model import SECOND, Batch, Execution, Score
from graphmind.runs.payloads.privacy import Privacy
from graphmind.runs.rows import COUNTS_SUBTOTAL, Row, RunMeta, RunRow
from graphmind.runs.store import counts, payloads, scores
from graphmind.runs.store.counts import Counts
from graphmind.runs.store.database import ConflictError, Rows, Session
from graphmind.runs.store.reading.reader import Reader
from graphmind.runs.store.tables import EXECUTIONS, RUNS
from graphmind.runs.store.writing import unchecked
from graphmind.runs.store.writing.prepared import Prepared, PreparedBatch, prepare, reporter_code

# Exporters send no heartbeat, and a span only when it ends.
LONG_SILENCE = 600 * SECOND
UNKNOWN_APP = "unknown_service"
# Steps from each reporter in the index to the next, without reading their calls.
_REPORTERS = """
with recursive found (reporter) as (
    select cast(0 as bigint)
    union all
    select (select min(reporter) from executions where reporter <> 0 and reporter > found.reporter)
    from found where found.reporter is not null
) select reporter from found where reporter > 0
"""
# Executions, each with its run's revision. A run that is being removed is a duplicate of itself.
_OF_ANY_RUN = f"""
select {EXECUTIONS.columns}, runs.revision from executions cross join runs
where runs.number = executions.run + 0 and runs.duplicate_of <> runs.number
"""
_IN_PERIOD = f"{_OF_ANY_RUN} and reporter <> 0 and reporter = ? and finished between ? and ?"
_PERIODS_AT_ONCE = 100
_MANY_RUNS, _FEW_EVENTS = 4, 200

# Returns those of a batch's runs that must not be written. It is asked once they are locked.
Refused = Callable[[Session, list[str]], Collection[str]]


def write(
    session: Session, batch: PreparedBatch, *, corrects: bool = False, refused: Refused | None = None
) -> list[str]:
    """Stores the batch, and returns the ids of its runs. With `corrects`, it outranks executions that have finished."""
    writing = _carry_out(session, lambda each: each.take(batch, corrects, refused))
    if inferred := writing.tools_in_messages():
        tools = prepare(Batch(inferred, source=batch.source), Privacy())
        _carry_out(session, lambda each: each.take(tools))
    return writing.run_ids


def judge_duplicates(session: Session, calls: list[Row]) -> None:
    """Hides the duplicates among stored model calls, as if these had just arrived. Nobody else may be writing."""
    writing = _Write(session, set())
    writing.take_stored(calls)
    writing.judge()
    writing.save()


def recheck(session: Session, until: int) -> bool:
    """Makes up for what some of the writes up to this one could not see. Returns whether any was left."""
    if (noted := unchecked.take(session, until)) is None:
        return False
    # Only different libraries report one call in two runs.
    if noted.calls and len(session.execute(_REPORTERS)) > 1:
        _carry_out(session, lambda each: each.take_again(noted.calls))
    hidden = [run.id for run in Reader(session).runs_named(noted.scored) if run.duplicate_of]
    if moved := scores.store(session, [], responses=unchecked.awaited_responses(session), hidden=hidden):
        counts.note_change(session)
    _mark_scored(session, {*noted.scored, *moved})
    return True


def _carry_out(session: Session, begin: Callable[["_Write"], None]) -> "_Write":
    locked: set[int] = set()
    # Nothing is saved until all locks are held, and they stay held. So each run can cause only one restart.
    while True:
        begin(writing := _Write(session, locked))
        writing.judge()
        if writing.lock_others():
            writing.save()
            return writing


def _mark_scored(session: Session, run_ids: Collection[str]) -> None:
    session.execute_in("update runs set revision = revision + 1, summary_version = 0 where id in ({})", run_ids)


class _Write:
    def __init__(self, session: Session, locked: set[int]) -> None:
        """`locked` has the numbers of the runs that no other transaction can change, and gets more."""
        self._session, self._locked = session, locked
        self.run_ids: list[str] = []
        self._corrects = False
        self._numbers: Iterator[int] = iter(())
        # By the run's id.
        self._opened: dict[str, RunChanges] = {}
        self._arrivals: defaultdict[str, list[Arrival]] = defaultdict(list)
        # The revision that each run had when one of its rows was first found, by its number.
        self._found_at: dict[int, int] = {}
        self._accepted: list[Prepared] = []
        self._scores: list[Score] = []
        self._counts = Counts()

    def take(self, batch: PreparedBatch, corrects: bool = False, refused: Refused | None = None) -> None:
        run_ids = list(batch.executions | batch.updates)
        stored = {run.id: run for run in self._lock("id", run_ids)}
        left_out = refused(self._session, run_ids) if refused else ()
        self.run_ids = [id for id in run_ids if id not in left_out]
        self._corrects, self._scores = corrects, batch.scores
        if needed := len(run_ids) - len(stored) + sum(map(len, batch.executions.values())):
            self._numbers = iter(self._session.new_numbers(needed))
        # Hooks offer what a transcript's run holds, so no sender may add to one.
        closed = {id for id, run in stored.items() if batch.source == "live" and run.chat == "transcript"}
        run_ids = [id for id in self.run_ids if id not in closed]
        self._read_whole([self.open(stored[id]) for id in run_ids if id in stored and id in batch.executions])
        for run_id in run_ids:
            changes = self.open(stored[run_id]) if run_id in stored else self._create(run_id, batch)
            incoming = batch.executions.get(run_id, [])
            if changes.run.meta.joined_under:
                self._pass_on(changes, incoming)
                continue
            accepted = self._accept(changes, incoming)
            if accepted and batch.source == "live":
                changes.run.alive_until = time.time_ns() + LONG_SILENCE
            for update in batch.updates.get(run_id, []):
                arrival.apply_update(changes, update)
            self._arrivals[run_id] += [prepared.arrival for prepared in accepted]

    def take_stored(self, calls: list[Row]) -> None:
        for changes, call in self._with_runs(calls):
            changes.edit(call).reporter = 0 if call.running else reporter_code(call.meta.reporter)
            changes.arrived.append(call)

    def take_again(self, ids: list[int]) -> None:
        """Takes stored calls and sums, as far as another run may bear on them."""
        found = self._session.execute_in(f"{_OF_ANY_RUN} and executions.id in ({{}})", ids)
        rows = self._with_runs([row for row in self._read(found) if row.reporter])
        runs = OpenRuns(list(self._opened.values()), self)
        calls = [row for _, row in rows if row.reporter != COUNTS_SUBTOTAL]
        self._with_runs(agents_around(runs, calls))
        suspects = alike_across_runs(runs, calls)
        for changes, row in rows:
            if row.id in suspects:
                changes.arrived.append(row)
        self._read_whole(changes for changes in self._opened.values() if changes.arrived)

    def join(self, guest_number: int, host_number: int, root: str) -> None:
        """Moves a stored trace into the run that it is part of, where its rows are judged as if they had just come."""
        session, (guest,), (host,) = self._session, self.open_runs([guest_number]), self.open_runs([host_number])
        if guest.run.meta.joined_under:
            return
        rows = Reader(session).rows(guest.run)
        moved = {row.key: part for row in rows if (part := joining.as_part_of(host.run, root, row))}
        host.load_keys(moved)
        known = {key: host.rows[key] for key in moved if key in host.rows}
        # Ids need only differ within a trace. A span that is there already came with an export of the host.
        if any(row.started != moved[key].started for key, row in known.items()):
            return
        guest.rows |= {row.key: row for row in rows if row.key not in moved}
        joining.leave_behind(guest, host.run, root)
        session.execute_in("delete from executions where id in ({})", [row.id for row in moved.values()])
        for row in rows:
            if row.key in moved:
                self._counts.count_failure(row.signature, guest.run.source, -1)
        payloads.remove(session, [moved.pop(key).id for key in known])
        said = guest.run
        for row in moved.values():
            host.put(row)
            described = Arrival(row, "", "", said.conversation, said.user_id, said.meta.labels)
            self._arrivals[host.run.id].append(_in_host(host.run, described, row))
        self.judge()
        if not self.lock_others():
            raise ConflictError(f"Run {host.run.id} shares calls with a run that keeps changing. Try again.")
        self.save()

    def judge(self) -> None:
        for run_id, arrivals in self._arrivals.items():
            arrival.apply_arrivals(self._opened[run_id], arrivals)
        arrival.find_duplicates(list(self._opened.values()), self)
        for changes in self._opened.values():
            arrival.conclude(changes)

    def lock_others(self) -> bool:
        """Locks the other runs that it changes, joins or hides a run behind. Returns whether they are as read."""
        if not self._session.is_concurrent:
            return True
        read = {each.run.number: each.original_run for each in self._opened.values() if each.original_run}
        needed: set[int] = set()
        for each in self._opened.values():
            if each.originals or each.run != each.original_run or each.host:
                needed |= {each.run.number, each.run.duplicate_of, each.host[0] if each.host else 0}
        needed = needed.intersection(read) - self._locked
        current = self._lock("number", needed)
        return len(current) == len(needed) and all(
            run == read[run.number] and run.revision == self._found_at.get(run.number, run.revision) for run in current
        )

    def save(self) -> None:
        session = self._session
        news = [changes for changes in self._opened.values() if _has_news(changes)]
        for changes in news:
            changes.run.revision, changes.run.summary_version = changes.run.revision + 1, 0
        runs = [(each.original_run, each.run) for each in self._opened.values() if each.run != each.original_run]
        rows = [(original, each.rows[key]) for each in news for key, original in each.originals.items()]
        self._count(runs)
        created = [run for old, run in runs if not old]
        if session.is_concurrent:
            created.sort(key=lambda run: run.id)  # Two writers that create the same runs then cannot deadlock.
        RUNS.insert(session, created)
        RUNS.update(session, [(old, run) for old, run in runs if old])
        EXECUTIONS.update(session, [(old, row) for old, row in rows if old])
        EXECUTIONS.insert(session, [row for old, row in rows if not old])
        payloads.store(session, [(each.arrival.row.id, each.content, each.attributes) for each in self._accepted])
        payloads.remove(session, [old.id for old, row in rows if old and old.id != row.id])
        responses = {response for each in self._accepted if (response := each.arrival.row.response)}
        hidden = [each.run.id for each in self._opened.values() if each.run.duplicate_of]
        scored = scores.store(session, self._scores, responses=responses, hidden=hidden)
        _mark_scored(session, scored)
        if news or scored:
            counts.note_change(session)
        calls = [row.id for old, row in rows if row.reporter and not (old and old.reporter and old.id == row.id)]
        if calls or responses or scored:
            unchecked.note(session, unchecked.Noted(calls, list(scored)))
        for changes in self._opened.values():
            if changes.host:
                _Write(session, self._locked).join(changes.run.number, *changes.host)

    def tools_in_messages(self) -> list[Execution]:
        """Returns the tool calls that only messages show, for the runs that this write has ended or added to since."""
        reader, found = Reader(self._session), []
        for run in (changes.run for changes in self._opened.values() if is_due(changes)):
            found += tools_in_messages(Tree(run, reader.rows(run)), partial(reader.executions, run))
        return found

    def open(self, run: RunRow) -> RunChanges:
        """Makes a stored run part of this write, so that whatever is changed in it is counted and saved."""
        if run.id not in self._opened:
            self._opened[run.id] = RunChanges(run, _Relatives(self._session, run.number))
        elif self._opened[run.id].run.number != run.number:
            raise ConflictError(f"Another writer has just begun run {run.id}. Try again.")
        return self._opened[run.id]

    def open_runs(self, numbers: Collection[int]) -> list[RunChanges]:
        opened = self._open_if_there(Reader(self._session).runs_numbered(numbers), len(numbers))
        self._read_whole(opened)
        return opened

    def call_reporters(self) -> set[int]:
        return {reporter for (reporter,) in self._session.execute(_REPORTERS)}

    def calls_ending_in(self, periods: list[tuple[int, int, int]]) -> list[Row]:
        session, found = self._session, []
        for start in range(0, len(periods), _PERIODS_AT_ONCE):
            some = periods[start : start + _PERIODS_AT_ONCE]
            sql = " union all ".join([_IN_PERIOD] * len(some))
            found += self._read(session.execute(sql, *chain(*some)))
        return found

    def _read(self, found: Rows) -> list[Row]:
        rows = EXECUTIONS.read(self._session, (each[:-1] for each in found))
        for row, each in zip(rows, found, strict=True):
            self._found_at.setdefault(row.run, each[-1])
        return rows

    def _with_runs(self, rows: list[Row]) -> list[tuple[RunChanges, Row]]:
        found = Reader(self._session).runs_numbered({row.run for row in rows})
        runs = {run.number: self.open(run) for run in found if run.duplicate_of != run.number}
        return [(runs[row.run], runs[row.run].rows.setdefault(row.key, row)) for row in rows if row.run in runs]

    def _lock(self, column: str, values: Collection[object]) -> list[RunRow]:
        condition = f"{column} in ({{}}) order by number {self._session.locking('for update')}"
        runs = RUNS.select_in(self._session, condition, values)
        self._locked.update(run.number for run in runs)
        return runs

    def _open_if_there(self, found: list[RunRow], expected: int) -> list[RunChanges]:
        if len(found) < expected or any(run.duplicate_of == run.number for run in found):
            raise ConflictError("A run that shares calls with this one is being removed. Try again.")
        return [self.open(run) for run in found]

    def _read_whole(self, runs: Iterable[RunChanges]) -> None:
        """Reads many short runs with one query. Looking up their relatives would take several round trips for each."""
        short = {each.run.number: each for each in runs if each.run.meta.events <= _FEW_EVENTS}
        if self._session.is_concurrent and len(short) >= _MANY_RUNS:
            for number, rows in Reader(self._session).rows_of_runs([each.run for each in short.values()]).items():
                short[number].have_all(rows)

    def _create(self, run_id: str, batch: PreparedBatch) -> RunChanges:
        run = RunRow(number=next(self._numbers), id=run_id, app=UNKNOWN_APP, meta=RunMeta(batch.source))
        self._opened[run_id] = RunChanges(run, None)
        self._locked.add(run.number)
        return self._opened[run_id]

    def _pass_on(self, guest: RunChanges, incoming: list[Prepared]) -> None:
        """Stores the later spans of a trace that has become part of another run."""
        (host,) = self._open_if_there(self._lock("number", [guest.run.duplicate_of]), 1)
        parts, staying = [], []
        for prepared in incoming:
            if row := joining.as_part_of(host.run, guest.run.meta.joined_under, prepared.arrival.row):
                parts.append(replace(prepared, arrival=_in_host(host.run, prepared.arrival, row)))
            else:
                staying.append(prepared)
        self._accept(guest, staying)
        self._arrivals[host.run.id] += [prepared.arrival for prepared in self._accept(host, parts)]

    def _accept(self, changes: RunChanges, incoming: list[Prepared]) -> list[Prepared]:
        changes.load_keys([prepared.arrival.row.key for prepared in incoming])
        accepted: dict[str, Prepared] = {}
        for prepared in incoming:
            reported = prepared.arrival.row
            is_news = arrival.is_news(reported, changes.rows.get(reported.key))
            if is_news or (self._corrects and arrival.correct(changes, reported)):
                # A copy, since the rules change it and the batch is written again if this transaction fails.
                row = replace(reported, id=2 * next(self._numbers), run=changes.run.number, meta=replace(reported.meta))
                changes.put(row)
                accepted[row.key] = replace(prepared, arrival=replace(prepared.arrival, row=row))
        self._accepted += accepted.values()
        return list(accepted.values())

    def _count(self, runs: list[tuple[RunRow | None, RunRow]]) -> None:
        """Takes the changed runs as they were and are. It comes before their rows are saved."""
        session, counted = self._session, self._counts
        for old, run in runs:
            if old:
                counted.count_run(old, -1)
            counted.count_run(run, +1)
            if old and old.source != run.source:
                sql = "select signature from executions where run = ? and signature <> ''"
                for (signature,) in session.execute(sql, run.number):
                    counted.count_failure(signature, old.source, -1)
                    counted.count_failure(signature, run.source, +1)
        for changes in self._opened.values():
            for key, original in changes.originals.items():
                if original:
                    counted.count_failure(original.signature, changes.run.source, -1)
                counted.count_failure(changes.rows[key].signature, changes.run.source, +1)
        counted.save(session)


def _in_host(host: RunRow, given: Arrival, row: Row) -> Arrival:
    """A trace gives a command's run its conversation, user and labels, and a transcript's run nothing."""
    return Arrival(row, "", "", "", "", {}) if host.chat == "transcript" else replace(given, row=row, app="")


def _has_news(changes: RunChanges) -> bool:
    """Returns whether a reader would see a change. A heartbeat alone is none, while the run stays alive."""
    before, run, now = changes.original_run, changes.run, time.time_ns()
    if before is None or changes.originals or before.alive_until < now < run.alive_until:
        return True
    if before.alive_until < now and run.last_seen != before.last_seen:
        return True  # It lasted longer than it seemed to.
    return replace(run, alive_until=before.alive_until, last_seen=before.last_seen) != before


class _Relatives:
    """The lookups that the rules make among a run's stored executions."""

    def __init__(self, session: Session, run: int) -> None:
        self._session = session
        self._run = run

    def with_keys(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("key in ({})", keys)

    def children_of(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("parent <> '' and parent in ({})", keys)

    def waiting_for(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("waits_for <> '' and waits_for in ({})", keys)

    def hidden_behind(self, keys: Collection[str]) -> list[Row]:
        return self._select_in("duplicate_of <> '' and duplicate_of in ({})", keys)

    def with_responses(self, responses: Collection[str], most_each: int) -> list[Row]:
        order = f"order by response desc, id desc limit {most_each * len(responses)}"
        return self._select_in(f"response <> '' and response in ({{}}) {order}", responses)

    def latest_failed(self, most: int) -> list[Row]:
        return self._select("status = 'error' order by finished desc limit ?", most)

    def finishing_after(self, time: int) -> list[Row]:
        return self._select("finished > ?", time)

    def without_parent(self) -> list[Row]:
        return self._select(
            "not exists (select 1 from executions parents "
            "where parents.run = executions.run and parents.key = executions.parent)"
        )

    def _select(self, condition: str, *parameters: object) -> list[Row]:
        return EXECUTIONS.select(self._session, f"run = ? and {condition}", self._run, *parameters)

    def _select_in(self, condition: str, values: Collection[str]) -> list[Row]:
        return EXECUTIONS.select_in(self._session, f"run = ? and {condition}", values, self._run)
