"""What is known of a failure: its notes, and what worked last time."""

from graphmind.errors import NotFoundError
from graphmind.failures.former import former_errors, former_id
from graphmind.failures.identity import failure_id, notes_entity
from graphmind.runs.answers import KnownFailure
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.model import INFERRED_REPORTER, MESSAGES_REPORTER, Failure
from graphmind.runs.payloads.previews import shortened
from graphmind.runs.queries.context import Context
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store import Reader


def known_failure(context: Context, run_id: str, instance_id: str) -> KnownFailure:
    """Returns what is known of the failure that arose in an execution."""
    with context.store.reading() as reader:
        run = reader.run(run_id)
        row = reader.row(run.number, instance_id)
        if not (row and row.signature):
            raise NotFoundError(f"No failure arose in an execution {shortened(instance_id, 300)!r} of run {run.id}.")
        return known_of(context, reader, FixFinder(reader.session, context.links), run, row)


def known_of(context: Context, reader: Reader, finder: FixFinder, run: RunRow, row: Row) -> KnownFailure:
    subject = failure_id(row.node, row.signature)
    return KnownFailure(
        instance_id=row.key,
        note_entity=notes_entity(run.app, subject),
        notes=notes_on(context, reader, run, row),
        worked_last_time=finder.find(reader.origins.peers(run.app, run.project, run.chat), row.signature, run.number),
    )


def notes_on(context: Context, reader: Reader, run: RunRow, row: Row) -> list[str]:
    """Returns the notes on the failure that arose in a row, after any under the ids that it used to have."""
    (call,) = reader.executions(run, [row])
    error = call.error or Failure()
    ids = [former_id(row.node, *former) for former in former_errors(error, call.input, call.output)]
    # These failures were put down to the span around them.
    has_moved = row.meta.is_guardrail or row.meta.reporter in (INFERRED_REPORTER, MESSAGES_REPORTER)
    if has_moved and (parent := reader.row(run.number, row.parent)) and parent.meta.error:
        ids += [former_id(parent.node, name, parent.meta.error.message) for name in (parent.meta.error.name, "")]
    ids.append(failure_id(row.node, row.signature))
    return list(dict.fromkeys(note for id in dict.fromkeys(ids) for note in context.notes(run.app, id)))


def all_notes(of_node: list[str], of_failure: list[str]) -> list[str]:
    """The failure's come last, since an answer that is too long keeps the last notes."""
    return list(dict.fromkeys([*of_node, *of_failure]))
