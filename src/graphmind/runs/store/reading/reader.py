"""Reading runs and executions. No query here grows with the number of runs."""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any

from msgspec.structs import replace

from graphmind.errors import NotFoundError
from graphmind.project import RunScope
from graphmind.runs import logged
from graphmind.runs.filters import ALL_RUNS, FILE, LABEL, PATH, REAL, FacetTest, RunFilter, SourceChoice
from graphmind.runs.model import Execution, Failure, RunSource, RunUpdate, Score
from graphmind.runs.payloads.privacy import label
from graphmind.runs.rows import PENDING, Row, RunRow
from graphmind.runs.store import blobs, counts
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading.origins import Origins, origin_test, source_test
from graphmind.runs.store.reading.selection import Selection, Sql
from graphmind.runs.store.tables import EXECUTIONS, RUNS, SCORES
from graphmind.text import jsontext
from graphmind.text.hints import hints
from graphmind.text.names import is_uuid

_AT_ONCE = 100
_BY_RANK: tuple[SourceChoice, ...] = ("real", "demo", "replay")
_START_OF_ID = re.compile(r"(?:run_)?[0-9a-f]{8,}|[0-9a-f]{8}-[0-9a-f-]*")


class Reader:
    def __init__(self, session: Session, scope: RunScope | None = None) -> None:
        """With a `scope`, no run outside it is found by its name or by a filter, nor counted."""
        self.session = session
        self._scope = scope

    @cached_property
    def origins(self) -> Origins:
        return Origins(self.session, self._scope)

    def app_of(self, run: RunRow) -> str:
        """Returns the name by which answers show the run's app."""
        return self.origins.app_name(run.app, run.project, run.chat) if run.chat else run.app

    def narrowed(self, run_filter: RunFilter) -> RunFilter:
        """Returns the filter as the tables need it: within the scope, and with the app and conversation as stored."""
        if run_filter.conversation:
            run_filter = replace(run_filter, conversation=self.conversation_id(run_filter.conversation))
        if any(test.facet == FILE for test in run_filter.facets):
            run_filter = replace(run_filter, facets=tuple(map(self._by_whole_name_first, run_filter.facets)))
        # If no run has another source, drop the test: the indexes do not have that column.
        if run_filter.source and not self.sources_left_out(run_filter):
            run_filter = replace(run_filter, source=None)
        if run_filter.origins is not None or not (self._scope or run_filter.app):
            return run_filter
        app, origins = self.origins.selected_by(run_filter.app)
        return replace(run_filter, app=app, origins=origins)

    def counted(self, run_filter: RunFilter) -> RunFilter:
        """Returns the filter with the runs that count, unless it names a source.

        Those are the real runs, and the demo's only while the filter's app, or its conversation, has no real one.
        """
        if run_filter.source:
            return run_filter
        if run_filter.conversation:
            turns = RunFilter(conversation=run_filter.conversation)
            found = (source for source in _BY_RANK if self.select(replace(turns, source=source)).page(1))
            return replace(run_filter, source=next(found, "real"))
        sources = self.origins.sources(run_filter.app)
        return replace(run_filter, source="demo" if "demo" in sources and sources.isdisjoint(REAL) else "real")

    def sources_left_out(self, run_filter: RunFilter) -> set[str]:
        """Returns the sources that the runs of the filter's app have, and the filter does not take."""
        return self.origins.sources(run_filter.app).difference(run_filter.sources) if run_filter.sources else set()

    def revision(self) -> str:
        """Returns a value that changes with every write, and when a silent run starts to read as aborted."""
        sql = "select count(*) from runs where status = 'running' and alive_until >= ?"
        ((alive,),) = self.session.execute(sql, self.session.rough_now())
        return f"{counts.changes(self.session)}.{alive}"

    def run(self, name: str) -> RunRow:
        """Returns the run with this id, or else the one whose id begins so. `latest` is the run that began last."""
        name = label(name)
        found = list(filter(self._shows, RUNS.select(self.session, "id = ?", name))) or self.runs_meant_by(name)
        if not found or (found[0].status == PENDING and found[0].duplicate_of in (0, found[0].number)):
            raise NotFoundError(f"There is no run {name!r}. {hints().tool('list_runs')} shows the recorded runs.")
        if len(found) > 1:
            raise NotFoundError(f"Several runs begin with {name!r}, such as {found[0].id} and {found[1].id}.")
        (run,) = found
        if run.status == PENDING:
            (shown,) = self.runs_numbered([run.duplicate_of])
            if run.meta.joined_under:
                return self.run(shown.id)
            raise NotFoundError(f"Run {run.id} only reports a model call of run {shown.id} again. See that run.")
        return run

    def runs_meant_by(self, name: str) -> list[RunRow]:
        """Returns the run `latest`, or up to two whose ids begin with the name."""
        if name == "latest":
            return self.select(ALL_RUNS).page(1)
        # Only a generated id may be abbreviated: `ticket-1` must not find `ticket-12`.
        if not _START_OF_ID.fullmatch(name):
            return []
        shown = self.select(ALL_RUNS).condition
        condition = f"id >= ? and id < ? and {shown.text} order by id limit 2"
        return [
            run
            for start in dict.fromkeys([name, f"run_{name.removeprefix('run_')}"])
            for run in RUNS.select(self.session, condition, start, f"{start}z", *shown.parameters)
            if run.id.startswith(start) and ("-" not in name or is_uuid(run.id))
        ]

    def conversation_id(self, name: str) -> str:
        """Returns the UUID of the conversation that begins with the name, or else the name as it is."""
        if not _START_OF_ID.fullmatch(name) or is_uuid(name):
            return name
        shown = self.select(ALL_RUNS).condition
        sql = "select distinct conversation from runs where conversation <> '' and conversation between ? and ?"
        found = self.session.execute(f"{sql} and {shown.text} order by 1 limit 9", name, f"{name}z", *shown.parameters)
        ids: list[str] = [id for (id,) in found if id.startswith(name) and is_uuid(id)]
        if not ids or (name,) in found:
            return name
        if len(ids) > 1:
            raise NotFoundError(f"Several conversations begin with {name!r}, such as {ids[0]} and {ids[1]}.")
        return ids[0]

    def select(self, run_filter: RunFilter) -> Selection:
        """Returns the runs that meet a filter. Its tests of facets hold for runs as they were last summarized."""
        return Selection(self.session, self.narrowed(run_filter))

    def run_ids(self) -> list[str]:
        return [id for (id,) in self.session.execute("select id from runs where status <> ? order by number", PENDING)]

    def runs_named(self, run_ids: Collection[str]) -> list[RunRow]:
        return RUNS.select_in(self.session, "id in ({}) order by number", run_ids)

    def runs_numbered(self, numbers: Collection[int]) -> list[RunRow]:
        return RUNS.select_in(self.session, "number in ({}) order by number", numbers)

    def run_of(self, row: Row) -> RunRow:
        return RUNS.select(self.session, "number = ?", row.run)[0]

    def scores(self, run_ids: Collection[str]) -> list[Score]:
        return SCORES.select_in(self.session, "run_id in ({}) order by name, at, execution_id", run_ids)

    def all_scores(self) -> Iterator[Score]:
        """Yields every score, those that wait for their run too."""
        key = "run_id, response_id, name, execution_id"
        after = "", "", "", ""
        while page := SCORES.select(self.session, f"({key}) > (?, ?, ?, ?) order by {key} limit 1000", *after):
            yield from page
            after = page[-1].run_id, page[-1].response_id, page[-1].name, page[-1].execution_id

    def apps(self) -> list[str]:
        return self.origins.apps()

    def has_facet(self, facet: str, value: str | None = None) -> bool:
        test, parameters = ("facet = ?", [facet]) if value is None else ("facet = ? and value = ?", [facet, value])
        in_scope = self._in_scope("facets.run")
        sql = f"select 1 from facets where {test} and {in_scope.text} limit 1"
        return bool(self.session.execute(sql, *parameters, *in_scope.parameters))

    def facet_values(self, facet: str, most: int) -> list[str]:
        sql = "select distinct value from facets where facet = ? order by value limit ?"
        return [value for (value,) in self.session.execute(sql, facet, most)]

    def label_names(self, most: int = 200) -> list[str]:
        """Returns the names of labels. It steps from each to the next, however many runs have them."""
        # Facets of labels begin with `label.`. A locale may ignore the dot in sorting, so the bounds are `l` and `m`.
        sql = "select min(facet) from facets where facet > ? and facet < 'm'"
        names: list[str] = []
        facet = "l"
        while len(names) < most and (facet := self.session.execute(sql, facet)[0][0]):
            if self._scope is None or self.has_facet(facet):
                names.append(facet.removeprefix(LABEL))
        return sorted(names)

    def rows(self, run: RunRow) -> list[Row]:
        """Returns all of a run's rows by their start, hidden ones too."""
        return self._rows("run = ?", run.number)

    def rows_of_runs(self, runs: Sequence[RunRow]) -> dict[int, list[Row]]:
        """Returns what `rows` would for each run, by its number."""
        rows: dict[int, list[Row]] = {run.number: [] for run in runs}
        for row in sorted(EXECUTIONS.select_in(self.session, "run in ({})", rows), key=_by_start):
            rows[row.run].append(row)
        return rows

    def rows_of_node(self, run: RunRow, node_id: str) -> list[Row]:
        return self._rows("run = ? and node = ? and duplicate_of = ''", run.number, label(node_id))

    def row(self, run: int, key: str) -> Row | None:
        return EXECUTIONS.first(self.session, "run = ? and key = ?", run, label(key))

    def first_row(self, run: RunRow) -> Row | None:
        """Returns the run's root, or while there is none its earliest execution."""
        condition = "run = ? and duplicate_of = '' order by parent <> '', started, key limit 1"
        return EXECUTIONS.first(self.session, condition, run.number)

    def node_ids(self, run: RunRow) -> list[str]:
        sql = "select node from executions where run = ? and duplicate_of = '' group by node order by min(started)"
        return [node for (node,) in self.session.execute(sql, run.number)]

    def recurrence(self, signature: str, source: RunSource) -> tuple[int, int]:
        """Returns how often a failure of a run with this source has occurred, and when first.

        Real runs and the demo's count apart. A replay adds nothing to a failure that either has.
        """
        own: SourceChoice = "real" if source in REAL else source
        for choice in _BY_RANK if source == "replay" else [own]:
            among = RunFilter(source=choice)
            if self.narrowed(ALL_RUNS).origins is None:
                test = Sql(source_test("failure_counts", among.sources or ()))
                sql = f"select sum(count) from failure_counts where signature = ? and {test.text}"
            else:
                test = self._in_scope("executions.run", among)
                sql = f"select count(*) from executions where signature <> '' and signature = ? and {test.text}"
            ((count,),) = self.session.execute(sql, signature, *test.parameters)
            if count and (first := self.first_occurrence(signature, among)):
                return int(count), first.finished
        return 0, 0

    def first_occurrence(self, signature: str, among: RunFilter) -> Row | None:
        """Returns a failure's first time in the runs of the filter's source, whatever else the filter asks."""
        in_scope = self._in_scope("executions.run", RunFilter(source=among.source))
        condition = f"signature <> '' and signature = ? and {in_scope.text} order by finished limit 1"
        return EXECUTIONS.first(self.session, condition, signature, *in_scope.parameters)

    def last_occurrence(self, signature: str, run: RunRow) -> Row | None:
        condition = "run = ? and signature <> '' and signature || '' = ? order by finished desc limit 1"
        return EXECUTIONS.first(self.session, condition, run.number, signature)

    def executions(self, run: RunRow, rows: Sequence[Row], attributes: bool = False) -> Iterator[Execution]:
        """Yields the rows with their payloads, filled in from their duplicates and log records."""
        for start in range(0, len(rows), _AT_ONCE // 4):
            some = rows[start : start + _AT_ONCE // 4]
            duplicates = self._duplicates(run, some)
            hidden = [duplicate for group in duplicates.values() for duplicate in group]
            loaded = {each.id: each for each in self._loaded(run, hidden, True)}
            for row, execution in zip(some, self._loaded(run, some, attributes), strict=True):
                if row.key in duplicates or row.meta.content_in:
                    others = [loaded[duplicate.key] for duplicate in duplicates.get(row.key, [])]
                    yield _completed(execution, others + self._reported_elsewhere(run, row))
                else:
                    yield execution

    def export(self, run: RunRow) -> tuple[RunUpdate, Iterator[Execution]]:
        """Returns the run as it was reported. Writing it to another store gives the same answers."""
        meta = run.meta
        update = RunUpdate(
            id=run.id,
            app=run.app,
            project=run.project,
            name=run.name,
            conversation=run.conversation,
            user=run.user_id,
            labels=meta.labels,
            replay_of=meta.replay_of,
            source=meta.source,
            status=meta.declared,
            started=run.started,
            finished=meta.finished,
            alive_until=run.alive_until,
            last_seen=run.last_seen or None,
            incomplete=meta.incomplete,
            aborted_by_user=meta.aborted_by_user,
            closed=meta.closed,
            planned=meta.planned,
            title=meta.title,
            recap=meta.recap,
            remarks=meta.remarks,
            files=meta.files,
        )
        rows = self.rows(run)
        pages = (rows[start : start + _AT_ONCE] for start in range(0, len(rows), _AT_ONCE))
        # Messages that another run holds come along, since that run is not exported.
        return update, (
            _completed(execution, self._reported_elsewhere(run, row))
            for page in pages
            for row, execution in zip(page, self._loaded(run, page, True), strict=True)
        )

    def content(self, row: Row) -> bytes:
        return blobs.load(self.session, "content", [row.id])[row.id]

    def inputs_and_outputs(self, rows: Sequence[Row]) -> Iterator[tuple[Any, Any]]:
        """Yields each row's own input and output. The rows may belong to different runs."""
        for start in range(0, len(rows), _AT_ONCE // 4):
            ids = [row.id for row in rows[start : start + _AT_ONCE // 4]]
            contents = blobs.load(self.session, "content", ids)
            for id in ids:
                _, input, output, *_ = jsontext.decode(contents[id])
                yield input, output

    def _by_whole_name_first(self, test: FacetTest) -> FacetTest:
        """`file=app.py` is the file at the top if any run changed that, and otherwise any whose path ends so."""
        return replace(test, facet=PATH) if test.facet == FILE and not self.has_facet(FILE, test.value) else test

    def _shows(self, run: RunRow) -> bool:
        return self._scope is None or self.origins.shows(run.project, run.chat)

    def _in_scope(self, number: str, among: RunFilter = ALL_RUNS) -> Sql:
        """Returns the test of a column that holds a run's number, for the scope and the filter's source."""
        among = self.narrowed(among)
        test, parameters = ("1 = 1", ()) if among.origins is None else origin_test("runs", among.origins)
        if among.sources:
            test += f" and {source_test('runs', among.sources)}"
        elif among.origins is None:
            return Sql(test)
        return Sql(f"(select 1 from runs where runs.number = {number} and {test}) is not null", parameters)

    def _rows(self, condition: str, *parameters: object) -> list[Row]:
        return sorted(EXECUTIONS.select(self.session, condition, *parameters), key=_by_start)

    def _reported_elsewhere(self, run: RunRow, row: Row) -> list[Execution]:
        """Returns the report in another run that has the messages which this call lacks, if there is one."""
        if not row.meta.content_in:
            return []
        in_scope = self._in_scope("executions.run")
        found = EXECUTIONS.select(
            self.session, f"run = ? and key = ? and {in_scope.text}", *row.meta.content_in, *in_scope.parameters
        )
        return list(self._loaded(run, found, False))

    def _duplicates(self, run: RunRow, rows: Sequence[Row]) -> dict[str, list[Row]]:
        """Returns the hidden rows behind each of these, directly or through another hidden row."""
        duplicates: dict[str, list[Row]] = {}
        level = {row.key: row.key for row in rows}
        shown = dict(level)
        condition = "run = ? and duplicate_of <> '' and duplicate_of in ({})"
        while found := EXECUTIONS.select_in(self.session, condition, level, run.number):
            level = {duplicate.key: shown[duplicate.duplicate_of] for duplicate in found if duplicate.key not in shown}
            shown.update(level)
            for duplicate in sorted(found, key=lambda duplicate: (duplicate.started, duplicate.key)):
                duplicates.setdefault(shown[duplicate.key], []).append(duplicate)
        return duplicates

    def _loaded(self, run: RunRow, rows: Sequence[Row], with_attributes: bool) -> Iterator[Execution]:
        if not rows:
            return
        ids = [row.id for row in rows]
        contents = blobs.load(self.session, "content", ids)
        attributes = blobs.load(self.session, "attributes", ids) if with_attributes else {}
        for row in rows:
            yield _execution(run, row, contents[row.id], attributes.get(row.id, b"{}"))


def _by_start(row: Row) -> tuple[int, int, str]:
    return row.started, -row.finished, row.key


def _execution(run: RunRow, row: Row, content: bytes, attributes: bytes) -> Execution:
    _, input, output, *error = jsontext.decode(content)
    meta = row.meta
    return Execution(
        run_id=run.id,
        id=row.key,
        kind=meta.kind,
        name=meta.name,
        node_id=row.node,
        parent_id=row.parent,
        started=row.started,
        finished=None if row.running else row.finished,
        status=row.status,
        conversation=run.conversation,
        input=input,
        output=output,
        error=Failure(*error) if error else None,
        attributes=jsontext.decode(attributes),
        remote_parent=meta.remote_parent,
        reporter=meta.reporter,
        model=meta.model,
        provider=meta.provider,
        response_id=row.response,
        usage=meta.usage,
        cost_usd=meta.cost_usd,
        subtotal=meta.subtotal,
        finish_reason=meta.finish_reason,
        time_to_first_token=meta.time_to_first_token,
        replayed=meta.replayed,
        may_be_root=meta.may_be_root,
        ends_early=meta.ends_early,
        hint=meta.hint,
        held=meta.held,
        injected=meta.injected,
        released_undecided=meta.released_undecided,
        attempt=meta.attempt,
        pausable=meta.pausable,
        provisional=meta.provisional,
        declined=meta.declined,
        is_guardrail=meta.is_guardrail,
        logged_for=row.duplicate_of if meta.logged else "",
    )


def _completed(execution: Execution, duplicates: list[Execution]) -> Execution:
    for report in duplicates:
        if not report.logged_for:
            execution.input = report.input if execution.input is None else execution.input
            execution.output = report.output if execution.output is None else execution.output
            execution.attributes = report.attributes | execution.attributes
    if carriers := [duplicate for duplicate in duplicates if duplicate.logged_for]:
        logged.complete(execution, carriers)
    return execution
