"""The questions that tools, commands and the viewer ask about runs."""

import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial

from msgspec.structs import asdict, replace

from graphmind.errors import InputError, NotFoundError
from graphmind.runs import answers, previews
from graphmind.runs.answers import iso, milliseconds
from graphmind.runs.findings import findings, hint
from graphmind.runs.links import Links
from graphmind.runs.model import Execution, Failure, Status
from graphmind.runs.previews import first_that_fits, shortened, shrinking
from graphmind.runs.search import search
from graphmind.runs.store import Reader, Store
from graphmind.runs.store.rows import Row, RunRow
from graphmind.runs.summaries import error_line, shown_parent, summarize_node, summarize_run, total_cost
from graphmind.runs.tree import Tree

DEFAULT_LIMIT = 20
MAX_LIMIT = 100
INSTANCES = 25
_FAILURES_READ = 200
_FEW_REPEATS = 3
NO_RUNS = (
    "No runs yet. Try `graphmind demo`, import a trace with `graphmind import FILE`, or start `graphmind serve` "
    "and run an instrumented agent with OTEL_EXPORTER_OTLP_ENDPOINT set to its address."
)

# What has been noted about a node, given the app and the node's id.
Notes = Callable[[str, str], list[str]]


class Runs:
    def __init__(self, store: Store, links: Links, notes: Notes) -> None:
        self.store = store
        self.links = links
        self._notes = notes

    def list_runs(
        self, limit: int = DEFAULT_LIMIT, app: str | None = None, status: Status | None = None, offset: int = 0
    ) -> answers.RunList:
        with self.store.reading() as reader:
            total = reader.count_runs(app, status)
            runs = [
                self._listed(reader, run) for run in reader.runs(app, status, min(limit, MAX_LIMIT), min(offset, total))
            ]
            note = "" if runs else _nothing_found(reader, app)

        def build(count: int) -> answers.RunList:
            return answers.RunList(
                total, runs[:count], f"Read on with offset={offset + count}." if count < len(runs) else note
            )

        return first_that_fits(build, shrinking(len(runs)))

    def get_run(self, run_id: str, offset: int = 0) -> answers.RunDetail:
        _, whole = self._whole_run(run_id)
        # If they do not all fit, the nodes where a failure arose must be among those that do.
        by_urgency = sorted(whole.nodes, key=lambda node: not node.error_count)[offset:]

        def build(count: int) -> answers.RunDetail:
            kept = {node.node_id for node in by_urgency[:count]}
            return replace(
                whole,
                nodes=[node for node in whole.nodes if node.node_id in kept],
                nodes_omitted=len(whole.nodes) - len(kept),
                note=f"Read on with offset={offset + count}." if count < len(by_urgency) else "",
            )

        return first_that_fits(build, shrinking(min(len(by_urgency), 400)))

    def get_node(
        self, run_id: str, node_id: str, offset: int = 0, instance_id: str | None = None, payload_offset: int = 0
    ) -> answers.NodeDetail:
        if payload_offset and instance_id is None:
            raise InputError("`payloadOffset` reads on in one execution, so it needs that one's `instanceId`.")
        with self.store.reading() as reader:
            run = reader.run(run_id)
            rows = _rows_of_node(reader, run, node_id)
            summary = summarize_node(run, rows, shown_parent(rows[0], partial(reader.row, run.number)), self.links)
            end = max(0, len(rows) - offset)
            page = rows[max(0, end - INSTANCES) : end] if instance_id is None else [_instance_row(rows, instance_id)]
            # A span of no known convention has nothing but attributes.
            executions = list(reader.executions(run, page, instance_id is not None or summary.kind == "custom"))
        instances = [_instance(run, row, execution) for row, execution in zip(page, executions, strict=True)]
        notes = self._notes(run.app, summary.node_id)
        older = 0 if instance_id else end - len(page)

        def build(size: int) -> answers.NodeDetail:
            return answers.NodeDetail(
                **asdict(summary),
                run_id=run.id,
                instances=[_previewed(instance, size, payload_offset) for instance in instances],
                notes=previews.latest_notes(notes, previews.PREVIEW),
                instances_omitted=len(rows) - len(page),
                note=f"{older} older executions: read on with offset={offset + len(page)}." if older else "",
            )

        return first_that_fits(build, shrinking(previews.WINDOW if instance_id else previews.PREVIEW, 20))

    def find_errors(self, limit: int = DEFAULT_LIMIT, app: str | None = None) -> answers.ErrorList:
        limit = min(limit, MAX_LIMIT)
        notes = cache(self._notes)
        with self.store.reading() as reader:
            recurrence = cache(reader.recurrence)
            found = [
                self._found_error(run, row, *recurrence(row.signature), notes(run.app, row.node))
                for run, row in _latest_failures(reader, app, limit)
            ]
            note = "" if found else _nothing_found(reader, app)

        def build(size: int) -> answers.ErrorList:
            # Texts shrink first, and then the list.
            text, count = max(size, MAX_LIMIT), min(size, MAX_LIMIT)
            errors = [
                replace(error, message=shortened(error.message, text), notes=previews.latest_notes(error.notes, text))
                for error in found[:count]
            ]
            return answers.ErrorList(
                errors, f"Only {count} fit in one answer: name an `app`." if count < len(found) else note
            )

        return first_that_fits(build, shrinking(2000))

    def search_runs(self, query: str, app: str | None = None, limit: int = DEFAULT_LIMIT) -> answers.MatchList:
        with self.store.reading() as reader:
            found = search(reader, self.links, query, app, min(limit, MAX_LIMIT))
            note = found.note or ("" if found.matches else _nothing_found(reader, app))

        def build(count: int) -> answers.MatchList:
            cut = count < len(found.matches)
            return answers.MatchList(found.matches[:count], "More match than fit in one answer." if cut else note)

        return first_that_fits(build, shrinking(len(found.matches)))

    def compare_runs(
        self, run_a: str | None = None, run_b: str | None = None, app: str | None = None
    ) -> answers.Comparison:
        from graphmind.runs.compare import Comparer

        with self.store.reading() as reader:
            if run_a is not None and run_b is not None:
                a, b = reader.run(run_a), reader.run(run_b)
            elif run_a is None and run_b is None:
                b, a = _last_two(reader, app)
            else:
                raise InputError("It takes two runs to compare. Give both, or neither for an app's last two.")
            return Comparer(reader, self.links, a, b).comparison()

    def apps(self) -> list[str]:
        with self.store.reading() as reader:
            return reader.apps()

    def revision(self) -> str:
        with self.store.reading() as reader:
            return reader.revision()

    def timeline(self, run_id: str) -> answers.Timeline:
        """All of a run but its payloads, with no limit on size."""
        tree, whole = self._whole_run(run_id)
        run, rows = tree.run, list(tree.depth_first())
        nodes = {node.node_id: place for place, node in enumerate(whole.nodes)}
        places: dict[str, int] = {}
        steps = []
        now = time.time_ns()
        for row in rows:
            status, parent = run.as_of_now(row.status), tree.parents[row.key]
            until = now if status == "running" else run.facts.finished if row.running else row.finished
            steps.append(
                answers.Step(
                    row.key,
                    nodes[row.node],
                    places.get(parent.key, -1) if parent else -1,
                    milliseconds(row.started - run.started),
                    milliseconds(max(0, until - row.started)),
                    status,
                    bool(row.signature),
                    row.facts.usage.total if row.facts.usage else 0,
                    milliseconds(row.facts.held),
                    row.facts.injected,
                )
            )
            places[row.key] = len(places)
        planned = [node for node in run.facts.planned if node not in nodes]
        return answers.Timeline(whole.run, whole.nodes, whole.findings, planned, steps)

    def instances(self, run_id: str, instance_ids: list[str] | None = None) -> list[answers.Instance]:
        """Executions with their whole payloads; all of the run's unless some are named."""
        with self.store.reading() as reader:
            run = reader.run(run_id)
            found = reader.rows(run) if instance_ids is None else [reader.row(run.number, id) for id in instance_ids]
            rows = [row for row in found if row and not row.twin_of]
            return [_instance(run, *pair) for pair in zip(rows, reader.executions(run, rows, True), strict=True)]

    def _whole_run(self, run_id: str) -> tuple[Tree, answers.RunDetail]:
        with self.store.reading() as reader:
            run = reader.run(run_id)
            tree = Tree(run, reader.rows(run))
            summary = self._listed(reader, run)
        nodes = tree.summaries(self.links)
        for node in nodes:
            node.cost_usd, unpriced = total_cost(tree.nodes[node.node_id])
            summary.unpriced_calls += unpriced
            if node.cost_usd is not None:
                summary.cost_usd = round((summary.cost_usd or 0) + node.cost_usd, 10)
        return tree, answers.RunDetail(summary, nodes, findings(tree, nodes))

    def _listed(self, reader: Reader, run: RunRow) -> answers.RunSummary:
        summary = summarize_run(run, self.links)
        for row in reader.failures(run, 1, latest_first=False) if run.errors else ():
            summary.first_error = answers.FirstError(row.node, shortened(error_line(row.facts.error or Failure()), 120))
        return summary

    def _found_error(
        self, run: RunRow, row: Row, occurrences: int, first_seen: int, notes: list[str]
    ) -> answers.FoundError:
        error = row.facts.error or Failure()
        return answers.FoundError(
            run.id,
            run.app,
            run.as_of_now(run.status),
            row.node,
            row.facts.kind,
            row.facts.name,
            row.key,
            error.name or "Error",
            error.message or error_line(error),
            iso(row.finished),
            self.links.node(run.id, row.node),
            occurrences,
            iso(first_seen),
            notes,
            hint(error.message),
        )


def _latest_failures(reader: Reader, app: str | None, limit: int) -> list[tuple[RunRow, Row]]:
    """A failure that a run repeats over and over gets more than a few places only where no other wants them."""
    found: list[tuple[RunRow, Row]] = []
    repeats: list[int] = []
    for run in reader.failing_runs(app, limit):
        seen: Counter[str] = Counter()
        for row in reader.failures(run, _FAILURES_READ, latest_first=True):
            if len(found) - len(repeats) < limit:
                seen[row.signature] += 1
                repeats += [len(found)] * (seen[row.signature] > _FEW_REPEATS)
                found.append((run, row))
    dropped = set(repeats[limit - len(found) + len(repeats) :])
    return [each for place, each in enumerate(found) if place not in dropped]


def _nothing_found(reader: Reader, app: str | None) -> str:
    apps = reader.apps()
    if not apps:
        return NO_RUNS
    return "" if app is None or app in apps else f"No run has that app. The apps are: {_some(apps)}."


def _some(names: list[str], most: int = 60) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _last_two(reader: Reader, app: str | None) -> list[RunRow]:
    if app is None:
        app = next((run.app for run in reader.runs(None, None, 1)), None)
    runs = reader.runs(app, None, 2)
    if len(runs) < 2:
        raise NotFoundError(
            _nothing_found(reader, app) or f"The app {app!r} has only one run, and it takes two to compare."
        )
    return runs


def _rows_of_node(reader: Reader, run: RunRow, node_id: str) -> list[Row]:
    if rows := reader.rows_of_node(run, node_id):
        return rows
    raise NotFoundError(
        f"Run {run.id} has no node {shortened(node_id, 300)!r}. Its nodes are: {_some(reader.node_ids(run))}."
    )


def _instance_row(rows: list[Row], instance_id: str) -> Row:
    for row in rows:
        if row.key == instance_id:
            return row
    latest = _some([row.key for row in reversed(rows)], INSTANCES)
    raise NotFoundError(f"{rows[0].node} has no instance {shortened(instance_id, 300)!r}. Its instances are: {latest}.")


def _instance(run: RunRow, row: Row, execution: Execution) -> answers.Instance:
    return answers.Instance(
        row.key,
        iso(row.started),
        run.as_of_now(row.status),
        None if row.running else milliseconds(row.duration),
        execution.input,
        execution.output,
        model=execution.model,
        usage=execution.usage,
        error=execution.error and replace(execution.error, name=execution.error.name or "Error"),
        held_ms=milliseconds(execution.held) or 0,
        injected=execution.injected,
        attributes=execution.attributes or None,
    )


def _previewed(instance: answers.Instance, size: int, offset: int) -> answers.Instance:
    read_on = f"Read on with instanceId={instance.instance_id} and payloadOffset={{}}."
    error = instance.error
    return replace(
        instance,
        input=previews.preview(instance.input, size, read_on, offset),
        output=previews.preview(instance.output, size, read_on, offset),
        attributes=previews.preview(instance.attributes, size, read_on, offset),
        error=error
        and Failure(shortened(error.name, 200), shortened(error.message, size), shortened(error.stack, size)),
    )
