"""What failed lately, where did it arise, and what is known of it?"""

from collections import Counter
from functools import cache

from msgspec import Struct
from msgspec.structs import replace

from graphmind.errors import NotFoundError
from graphmind.failures.former import former_errors, former_id
from graphmind.failures.identity import failure_id, in_brief, notes_entity, signature
from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.runs import answers
from graphmind.runs.analysis.findings import hint
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.answers import KnownFailure
from graphmind.runs.filters import ALL_RUNS, RunFilter
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.model import INFERRED_REPORTER, MESSAGES_REPORTER, Failure
from graphmind.runs.queries.context import (
    DEFAULT_LIMIT,
    MAX_LIMIT,
    QueryContext,
    what_is_left_out,
    why_nothing_was_found,
)
from graphmind.runs.queries.refresh import fill_summaries, keep_if_free, problems, refresh_as_needed
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store import Reader
from graphmind.runs.store.reading import failures
from graphmind.runs.summaries import error_line, source_mark
from graphmind.text.hints import hints
from graphmind.text.times import iso
from graphmind.text.wording import sentences, shortened

_FEW_REPEATS = 3
_FEW_FAILURES = 5
# The findings that mean a run went wrong though nothing was raised, the graver first.
_SILENT_FAILURES = ("loop", "cut_off")


class _Occurrence(Struct):
    run: RunRow
    row: Row
    ended_run: bool = False


def find_errors(
    context: QueryContext, run_filter: RunFilter = ALL_RUNS, *, limit: int = DEFAULT_LIMIT
) -> answers.ErrorList:
    """Returns the latest failures, newest runs first, or else points to a run that went wrong without any."""
    limit = min(limit, MAX_LIMIT)
    behind = refresh_as_needed(context.store, with_summaries=run_filter.needs_summaries)
    context = QueryContext(context.store, context.links, cache(context.notes), cache(context.has_failure_notes))
    with context.store.reading() as reader:
        counted = reader.counted(run_filter)
        failing = replace(counted, failing=True)
        runs = reader.select(failing).page(limit)
        summarized = _needing_summary(runs)
        summarized += [] if runs else reader.select(counted).page(MAX_LIMIT)
        made = fill_summaries(reader, summarized)
        listed, more = _chosen(_latest_failures(reader, failing, runs, limit), limit)
        recurrence = cache(reader.recurrence)
        finder = FixFinder(reader.session, context.links)
        found = [
            _described(context, reader, finder, each, recurrence(each.row.signature, each.run.source))
            for each in listed
        ]
        if found:
            advice = f"raise {hints().argument('limit')}, or narrow the filter"
            note = f"There are more distinct failures: {advice}." if more else ""
        else:
            note = _silent_failure(context, reader, summarized) or why_nothing_was_found(reader, run_filter)
            note = sentences(note, what_is_left_out(reader, run_filter))
    keep_if_free(context.store, made)
    return answers.ErrorList(found, sentences(note, behind))


def errors_of(context: QueryContext, run_id: str) -> list[answers.FoundError]:
    """Returns a few different failures of one run, and among them the one that ended it."""
    with context.store.reading() as reader:
        run = reader.run(run_id)
        made = fill_summaries(reader, _needing_summary([run]))
        found = _failures_of(reader, [run], _FEW_FAILURES)
        listed, _ = _chosen(found, min(_FEW_FAILURES, len({each.row.signature for each in found})))
        finder = FixFinder(reader.session, context.links)
        described = [
            _described(context, reader, finder, each, reader.recurrence(each.row.signature, each.run.source))
            for each in listed
        ]
    keep_if_free(context.store, made)
    return described


def _failures_of(reader: Reader, runs: list[RunRow], most: int) -> list[_Occurrence]:
    found: list[_Occurrence] = []
    by_run = failures.latest_of_runs(reader.session, runs, most)
    for run in runs:
        rows = by_run[run.number]
        ending = _ending_failure(reader, run, rows)
        rows += [ending] if ending and ending not in rows else []
        found += (_Occurrence(run, row, ended_run=row == ending) for row in rows)
    return found


def _latest_failures(reader: Reader, failing: RunFilter, runs: list[RunRow], limit: int) -> list[_Occurrence]:
    """Returns the failures of these runs, and if they leave room for it, one of each other failure in older runs."""
    found = _failures_of(reader, runs, limit + 1)
    known = {each.row.signature for each in found}
    if len(runs) == limit and len(known) <= limit:
        others = failures.latest_others(
            reader.session,
            reader.select(failing),
            known,
            limit + 1 - len(known),
            likely_until=max(run.ended for run in runs),
        )
        older = [(reader.run_of(row), row) for row in others]
        fill_summaries(reader, _needing_summary([run for run, _ in older]))
        older.sort(key=lambda pair: (pair[0].started, pair[0].number), reverse=True)
        found += (_Occurrence(run, row, ended_run=row == _ending_failure(reader, run, [row])) for run, row in older)
    return found


def _needing_summary(runs: list[RunRow]) -> list[RunRow]:
    """Which failure ended a run is plain if it has only one. Otherwise the run's summary knows."""
    return [run for run in runs if run.status == "error" and run.errors > 1]


def _ending_failure(reader: Reader, run: RunRow, rows: list[Row]) -> Row | None:
    if run.status != "error":
        return None
    return next(iter(rows), None) if run.errors == 1 else reader.row(run.number, run.summary.ended_by)


def _chosen(found: list[_Occurrence], limit: int) -> tuple[list[_Occurrence], bool]:
    """Returns those that are listed, in their order, and whether a distinct failure is left out.

    Each distinct failure gets a place first, then its occurrence in each further run, and then its repeats within a
    run: three, and more if there is still room.
    """
    seen: set[str] = set()
    in_run: Counter[tuple[int, str]] = Counter()
    runs = {number: place for place, number in enumerate(dict.fromkeys(each.run.number for each in found))}
    ranked: list[tuple[int, int, int]] = []
    for place, each in sorted(enumerate(found), key=lambda pair: (runs[pair[1].run.number], not pair[1].ended_run)):
        failure = each.row.signature
        in_run[each.run.number, failure] += 1
        repeat = in_run[each.run.number, failure]
        rank = 0 if failure not in seen else 1 if repeat == 1 else 2 if repeat <= _FEW_REPEATS else 3
        ranked.append((rank, len(ranked), place))
        seen.add(failure)
    return [found[place] for place in sorted(place for *_, place in sorted(ranked)[:limit])], len(seen) > limit


def _described(
    context: QueryContext, reader: Reader, finder: FixFinder, found: _Occurrence, recurrence: tuple[int, int]
) -> answers.FoundError:
    run, row = found.run, found.row
    error = row.meta.error or Failure()
    occurrences, first_seen = recurrence
    known = known_of(context, reader, finder, run, row)
    return answers.FoundError(
        run_id=run.id,
        app=reader.app_of(run),
        run_status=run.as_of_now(run.status),
        node_id=row.node,
        node_kind=row.meta.kind,
        node_name=row.meta.name,
        instance_id=row.key,
        error_name=error.name or "Error",
        message=error.message or error_line(error),
        at=iso(row.finished),
        link=failure_link(context, run, row),
        occurrences=occurrences,
        first_seen=iso(first_seen),
        notes=all_notes(notes_on_node(context, run, row.node), known.notes),
        hint=hint(error.message),
        ended_run=found.ended_run,
        note_entity=known.note_entity,
        worked_last_time=known.worked_last_time,
        source=source_mark(run),
    )


def failure_link(context: QueryContext, run: RunRow, row: Row) -> str:
    """A node's page opens on one of its failures, so the link names the execution where there may be others."""
    links = context.links
    return links.execution(run.id, row.node, row.key) if run.errors > 1 else links.node(run.id, row.node)


def _silent_failure(context: QueryContext, reader: Reader, runs: list[RunRow]) -> str:
    """Returns a note on the latest of these runs that loops, and the latest whose answer was cut off, or ""."""
    notes = []
    for type in _SILENT_FAILURES:
        if having := [run for run in runs if type in run.summary.findings]:
            run, tree = having[0], Tree(having[0], reader.rows(having[0]))
            for finding in [each for each in problems(reader, tree) if each.type == type][:1]:
                listing = f"{hints().tool('list_runs')} with {hints().given(finding=type)}"
                others = f" {listing} lists the others." if len(having) > 1 else ""
                link = context.links.node(run.id, finding.node)
                notes.append(f"Run {run.id} has the finding `{type}`: {finding.node} {finding.says}{others} See {link}")
    return " ".join(["Nothing raised an error.", *notes]) if notes else ""


def known_of_execution(context: QueryContext, run_id: str, instance_id: str) -> KnownFailure:
    """Returns what is known of the failure that arose in an execution."""
    with context.store.reading() as reader:
        run = reader.run(run_id)
        row = reader.row(run.number, instance_id)
        if not (row and row.signature):
            raise NotFoundError(f"No failure arose in an execution {shortened(instance_id, 300)!r} of run {run.id}.")
        return known_of(context, reader, FixFinder(reader.session, context.links), run, row)


def known_of(context: QueryContext, reader: Reader, finder: FixFinder, run: RunRow, row: Row) -> KnownFailure:
    subject = failure_id(row.node, row.signature)
    peers = reader.origins.peers(run.app, run.project, run.chat)
    return KnownFailure(
        instance_id=row.key,
        note_entity=notes_entity(run.app, subject),
        notes=notes_on(context, reader, run, row),
        worked_last_time=finder.for_execution(peers, row.node, row.signature, row.id, run.number),
    )


def notes_on(context: QueryContext, reader: Reader, run: RunRow, row: Row) -> list[str]:
    """Returns the notes on the failure that arose in a row, after any under the ids that it used to have."""
    # Working out those ids is most of the time of listing failures.
    if not context.has_failure_notes():
        return []
    (call,) = reader.executions(run, [row])
    error = call.error or Failure()
    formers = list(former_errors(error, call.input, call.output))
    ids = [former_id(row.node, *former) for former in formers]
    # These failures were put down to the span around them.
    has_moved = row.meta.is_guardrail or row.meta.reporter in (INFERRED_REPORTER, MESSAGES_REPORTER)
    if has_moved and (parent := reader.row(run.number, row.parent)) and parent.meta.error:
        ids += [former_id(parent.node, name, parent.meta.error.message) for name in (parent.meta.error.name, "")]
    for node in _other_names(run, row.node):
        ids += [former_id(node, *former) for former in formers]
        ids.append(failure_id(node, signature(node, *in_brief(error)[:2])))
    return _notes_under(context, run, [*ids, failure_id(row.node, row.signature)])


def notes_on_node(context: QueryContext, run: RunRow, node: str) -> list[str]:
    return _notes_under(context, run, [*_other_names(run, node), node])


def _other_names(run: RunRow, node: str) -> list[str]:
    """Each assistant has its own name for the shell, and a note that was left in one's chat holds in all."""
    shells = [f"tool:{name}" for name in SHELL_TOOLS]
    return [each for each in shells if each != node] if run.chat and node in shells else []


def _notes_under(context: QueryContext, run: RunRow, ids: list[str]) -> list[str]:
    return list(dict.fromkeys(note for id in dict.fromkeys(ids) for note in context.notes(run.app, id)))


def all_notes(of_node: list[str], of_failure: list[str]) -> list[str]:
    """The failure's come last, since an answer that is too long keeps the last notes."""
    return list(dict.fromkeys([*of_node, *of_failure]))
