"""Spans and log records as executions. Each library's convention is in a module here, and in `CONVENTIONS`."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from graphmind.intake.conventions import (
    claude_code,
    extensions,
    genai,
    langfuse,
    langsmith,
    litellm,
    mlflow,
    openinference,
    openllmetry,
    vercel,
)
from graphmind.intake.conventions.errors import ending, exception
from graphmind.intake.conventions.fields import Convention, SpanFields, take
from graphmind.intake.conventions.labels import run_fields
from graphmind.intake.span import Attributes, LogRecord, OtelSpan, run_id
from graphmind.providers.usage import NO_USAGE
from graphmind.runs import logged
from graphmind.runs.model import Execution, Report, Subtotal
from graphmind.text.jsontext import parsed
from graphmind.text.names import without_ids

# In any order: each one's rank says when it is asked.
CONVENTIONS = (
    claude_code.CONVENTION,
    extensions.ADK,
    extensions.LOGFIRE,
    extensions.MASTRA,
    extensions.MCP,
    extensions.OPENLIT,
    genai.CONVENTION,
    langfuse.CONVENTION,
    langsmith.CONVENTION,
    litellm.CONVENTION,
    mlflow.CONVENTION,
    openinference.CONVENTION,
    openllmetry.CONVENTION,
    vercel.CONVENTION,
)
# Stands for the parent of an internal span that has none.
_NO_PARENT = "none"


@cache
def _ranked() -> list[Convention]:
    return sorted(CONVENTIONS, key=lambda convention: (-convention.rank, convention.name))


@cache
def _overwriting() -> list[Convention]:
    return [convention for convention in _ranked() if convention.take_calls]


def reports(span: OtelSpan) -> list[Report]:
    """Returns the span's own execution, and then whatever else the span holds: other calls, and scores."""
    hint, others = "", []
    for each in _overwriting():
        if each.take_calls and (calls := each.take_calls(span)):
            hint = each.overwritten_hint
            others += [_execution(call)[0] for call in calls]
    verdicts = [event for event in span.events if event.name == genai.EVALUATION]
    own, convention = _execution(span)
    own.hint = hint or own.hint
    found: list[Report] = [own, *others]
    if convention and convention.carriers:
        found += convention.carriers(own)
    for event in verdicts:
        time = event.time or span.started
        if verdict := genai.score(event.attributes, trace_id=span.trace_id, span_id=span.id, time=time):
            found.append(verdict)
    return found


def _execution(span: OtelSpan) -> tuple[Execution, Convention | None]:
    """Returns the span as an execution. What is understood is taken out of its attributes, and the rest is kept."""
    attributes = span.attributes
    run = run_fields(attributes, span.resource)
    if run.conversation:
        for key in ("gen_ai.conversation.id", "session.id"):
            if attributes.get(key) == run.conversation:
                del attributes[key]
    fields, convention = _read(span)
    if convention and (attributes or span.events or fields.kind == "llm"):
        genai.complete(span, fields)
    status, error = ending(span)
    if fields.is_refused:
        status, error = "aborted", None
    if span.events:
        attributes["span.events"] = [{"name": event.name, "attributes": event.attributes} for event in span.events]
    name, is_model_call = fields.name or "unnamed", fields.kind == "llm"
    # A model's or a deployment's id is the same in every run.
    stable_name = name if is_model_call else without_ids(name)
    execution = Execution(
        run_id=run_id(span.trace_id),
        id=span.id,
        parent_id=span.parent_id,
        remote_parent=bool(span.remote_parent),
        may_be_root=span.remote_parent is None and fields.kind == "agent" and bool(span.parent_id),
        kind=fields.kind,
        name=name,
        node_id="" if stable_name == name else f"{fields.kind}:{stable_name}",
        app=span.service,
        conversation=run.conversation,
        user=run.user,
        labels=run.labels,
        # The console exporter leaves the library out, but two conventions still mean two libraries.
        reporter=span.scope or (convention.name if convention and is_model_call else ""),
        started=span.started,
        finished=span.finished,
        status=status,
        error=error,
        input=fields.input,
        output=fields.output,
        model=fields.model,
        provider=fields.provider,
        response_id=fields.response_id,
        usage=fields.usage if is_model_call else None,
        cost_usd=fields.cost_usd if is_model_call else None,
        subtotal=None if is_model_call else _subtotal(fields),
        finish_reason=fields.finish_reason,
        time_to_first_token=fields.time_to_first_token,
        ends_early=fields.ends_early,
        attributes=attributes,
        pausable=False,
        declined="refused" if fields.is_refused else "",
        is_guardrail=fields.is_guardrail,
        hint=fields.hint,
        logged_for=(span.parent_id or _NO_PARENT) if fields.internal else "",
    )
    return execution, convention


def _subtotal(fields: SpanFields) -> Subtotal | None:
    if (fields.usage and fields.usage.total) or fields.cost_usd:
        return Subtotal(fields.usage or NO_USAGE, fields.cost_usd)
    return None


def _read(span: OtelSpan) -> tuple[SpanFields, Convention | None]:
    """Returns the span's fields, and the convention that gave them."""
    for convention in _ranked():
        if fields := convention.read(span):
            return fields, convention
    attributes = span.attributes
    return SpanFields("custom", span.name, take(attributes, "input.value"), take(attributes, "output.value")), None


def log_reports(records: Iterable[LogRecord]) -> tuple[list[Report], int]:
    """Returns what the records say of runs, and the number of records that say nothing of one."""
    reports: list[Report] = []
    messages: defaultdict[tuple[str, str], tuple[logged.Timed, logged.Timed]] = defaultdict(lambda: ([], []))
    unused = 0
    for record in records:
        name = record.name or str(record.attributes.get("event.name", ""))
        if report := _log_report(name, record):
            reports.append(report)
        elif _in_span(record) and any(sides := genai.event_messages(name, _message_fields(name, record))):
            for timed, logged_now in zip(messages[record.trace_id, record.span_id], sides, strict=True):
                timed += [(record.time, message) for message in logged_now]
        else:
            unused += 1
    reports += [logged.carrier(run_id(trace), span, *sides) for (trace, span), sides in messages.items()]
    return reports, unused


def _log_report(name: str, record: LogRecord) -> Report | None:
    if name == genai.EVALUATION:
        trace_id = record.trace_id if _in_span(record) else ""
        return genai.score(record.attributes, trace_id=trace_id, span_id=record.span_id, time=record.time)
    if _in_span(record) and ("exception.type" in record.attributes or "exception.message" in record.attributes):
        error = exception(record.attributes)
        return logged.exception_carrier(run_id(record.trace_id), record.span_id, time=record.time, error=error)
    for convention in _ranked():
        if convention.read_log and (execution := convention.read_log(record)):
            return execution
    return None


def _in_span(record: LogRecord) -> bool:
    return bool(record.trace_id.strip("0") and record.span_id.strip("0"))


def _message_fields(name: str, record: LogRecord) -> Attributes:
    # Semantic Kernel writes the body as JSON text. Any other JSON in a body is what was said.
    match parsed(record.body):
        case {"role": str()} | {"message": dict()} as opened:
            return dict(opened)
    body = record.body if isinstance(record.body, dict) else {} if record.body is None else {"content": record.body}
    return (record.attributes | body) if "operation" in name else body or record.attributes
