"""What was a node called with, and what did it return?"""

from collections.abc import Collection
from functools import cache, partial
from typing import Any

from msgspec.structs import asdict, astuple, replace

from graphmind.errors import NotFoundError
from graphmind.runs import answers
from graphmind.runs.analysis.tree import shown_parent
from graphmind.runs.fixes.finder import FixFinder
from graphmind.runs.model import Execution, Failure
from graphmind.runs.payloads import previews
from graphmind.runs.payloads.placeholders import may_hold_media, text_with_placeholders, with_placeholders
from graphmind.runs.payloads.previews import PREVIEW
from graphmind.runs.queries.context import MOST_NAMED, QueryContext
from graphmind.runs.queries.errors import known_of, notes_on_node
from graphmind.runs.rows import Row, RunRow
from graphmind.runs.store import Reader
from graphmind.runs.summaries import summarize_node
from graphmind.text import jsontext
from graphmind.text.hints import hints
from graphmind.text.times import iso, milliseconds
from graphmind.text.wording import counted, listed, sentences, shortened

INSTANCES = 25
_MOST_FAILURES = 5
_RESENT = "What a prompt repeats of the one before is skipped. {} gives the messages, each once."


def get_node(
    context: QueryContext, run_id: str, node_id: str, offset: int = 0, instance_id: str | None = None
) -> answers.NodeDetail:
    """Returns the node with its latest executions, or the one that is named, and their whole payloads."""
    with context.store.reading() as reader:
        run = reader.run(run_id)
        rows = _rows_of_node(reader, run, node_id)
        find = cache(partial(reader.row, run.number))
        summary = summarize_node(run, rows, partial(shown_parent, find=find), context.links)
        end = max(0, len(rows) - offset)
        page = rows[max(0, end - INSTANCES) : end] if instance_id is None else [_row_named(rows, instance_id)]
        # A span of no known convention has nothing but attributes.
        executions = list(reader.executions(run, page, instance_id is not None or summary.kind == "custom"))
        distinct = {row.signature: row for row in page if row.signature}.values()
        latest = sorted(distinct, key=lambda row: row.started)[-_MOST_FAILURES:]
        finder = FixFinder(reader.session, context.links)
        failures = [known_of(context, reader, finder, run, row) for row in latest]
    older = 0 if instance_id else end - len(page)
    return answers.NodeDetail(
        **asdict(summary),
        run_id=run.id,
        instances=[_instance(run, row, execution) for row, execution in zip(page, executions, strict=True)],
        notes=notes_on_node(context, run, summary.node_id),
        failures=failures,
        instances_omitted=len(rows) - len(page),
        note=f"{counted(older, 'older execution')}. {hints().read_on(offset=offset + len(page))}" if older else "",
    )


def without_media(detail: answers.NodeDetail) -> answers.NodeDetail:
    """Returns the answer with a placeholder for each image or file."""
    if not may_hold_media(detail.instances):
        return detail
    instances = [
        replace(
            instance,
            input=with_placeholders(instance.input),
            output=with_placeholders(instance.output),
            attributes=with_placeholders(instance.attributes),
            error=instance.error and Failure(*map(text_with_placeholders, astuple(instance.error))),
        )
        for instance in detail.instances
    ]
    return replace(detail, instances=instances)


def previewed(
    detail: answers.NodeDetail, size: int, payload_offset: int = 0, kept: Collection[int] = ()
) -> answers.NodeDetail:
    """Returns the answer with a window of `size` characters on each payload. Those at `kept` places get a full one."""
    from rapidfuzz.distance import Prefix

    instances = []
    resends_history = False
    for place, instance in enumerate(detail.instances):
        shown = _previewed(instance, PREVIEW if place in kept else size, payload_offset)
        if detail.kind == "llm" and place and shown.input is not instance.input:
            text, before = jsontext.text(instance.input), jsontext.text(detail.instances[place - 1].input)
            # The start of a prompt is the same as in the call before, so it tells the least.
            if text != before and (repeated := Prefix.similarity(text, before)) > len(shown.input["preview"]):
                resends_history = True
                start = min(repeated, len(text) - PREVIEW) if place in kept else repeated
                shown.input = _window(instance, instance.input, len(shown.input["preview"]), start)
        instances.append(shown)
    return replace(
        detail,
        instances=instances,
        notes=previews.latest_notes(detail.notes, PREVIEW),
        failures=[
            replace(each, notes=previews.latest_notes(each.notes, min(size, PREVIEW // _MOST_FAILURES)))
            for each in detail.failures
        ],
        note=sentences(_RESENT.format(hints().tool("get_transcript")) if resends_history else "", detail.note),
    )


def instances(context: QueryContext, run_id: str, instance_ids: list[str] | None = None) -> list[answers.Instance]:
    """Returns executions with their whole payloads: all of the run's, unless some are named."""
    with context.store.reading() as reader:
        run = reader.run(run_id)
        found = reader.rows(run) if instance_ids is None else [reader.row(run.number, id) for id in instance_ids]
        rows = [row for row in found if row and not row.duplicate_of]
        return [_instance(run, *pair) for pair in zip(rows, reader.executions(run, rows, True), strict=True)]


def _rows_of_node(reader: Reader, run: RunRow, node_id: str) -> list[Row]:
    if rows := reader.rows_of_node(run, node_id):
        return rows
    nodes = listed(reader.node_ids(run), MOST_NAMED)
    raise NotFoundError(f"Run {run.id} has no node {shortened(node_id, 300)!r}. Its nodes are: {nodes}.")


def _row_named(rows: list[Row], instance_id: str) -> Row:
    for row in rows:
        if row.key == instance_id:
            return row
    latest = listed([row.key for row in reversed(rows)], INSTANCES)
    raise NotFoundError(f"{rows[0].node} has no instance {shortened(instance_id, 300)!r}. Its instances are: {latest}.")


def _instance(run: RunRow, row: Row, execution: Execution) -> answers.Instance:
    waited = execution.time_to_first_token
    status = run.as_of_now(row.status)
    return answers.Instance(
        instance_id=row.key,
        started_at=iso(row.started),
        status=status,
        duration_ms=None if status == "running" else milliseconds(run.duration_of(row)),
        input=execution.input,
        output=execution.output,
        model=execution.model,
        usage=execution.usage,
        finish_reason=execution.finish_reason,
        time_to_first_token_ms=None if waited is None else milliseconds(waited),
        error=execution.error and replace(execution.error, name=execution.error.name or "Error"),
        held_ms=milliseconds(execution.held) or 0,
        injected=execution.injected,
        duration_at_least=run.never_finished(row),
        attempt=row.meta.attempt,
        released_undecided=row.meta.released_undecided,
        declined=row.meta.declined,
        attributes=execution.attributes or None,
    )


def _previewed(instance: answers.Instance, size: int, offset: int) -> answers.Instance:
    error = instance.error
    # Most executions are short, and one look at the whole spares a look at each part.
    if not (error or offset) and len(jsontext.encode(instance)) <= size:
        return instance
    return replace(
        instance,
        input=_window(instance, instance.input, size, offset),
        output=_window(instance, instance.output, size, offset),
        attributes=_window(instance, instance.attributes, size, offset),
        error=error
        and Failure(shortened(error.name, 200), shortened(error.message, size), shortened(error.stack, size)),
    )


def _window(instance: answers.Instance, payload: object, size: int, offset: int) -> Any:
    if payload is None:
        return None
    read_on = hints().read_on(instanceId=instance.instance_id, payloadOffset="{}")
    return previews.preview(payload, size, read_on, offset)
