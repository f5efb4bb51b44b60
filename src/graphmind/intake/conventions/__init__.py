"""Spans and log records as executions. Each module in `readers` knows one convention."""

from collections.abc import Callable

from graphmind.intake.conventions.errors import ending
from graphmind.intake.conventions.fields import SpanFields, take
from graphmind.intake.conventions.labels import run_fields
from graphmind.intake.conventions.logs import EVALUATION, log_reports, score
from graphmind.intake.conventions.readers import (
    adk,
    claude_code,
    genai,
    langfuse,
    langsmith,
    litellm,
    logfire,
    mastra,
    mcp,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    vercel,
)
from graphmind.intake.span import Span, run_id
from graphmind.runs.model import NO_USAGE, Execution, Report, Subtotal
from graphmind.runs.names import without_ids

__all__ = ["execution", "log_reports", "reports"]

# GenAI comes after the conventions that put some of its attributes beside their own. Logfire reads what is left.
_READERS: dict[str, Callable[[Span], SpanFields | None]] = {
    "openinference": openinference.read,
    "claude_code": claude_code.read,
    "vercel": vercel.read,
    "openllmetry": openllmetry.read,
    "langsmith": langsmith.read,
    "mlflow": mlflow.read,
    "langfuse": langfuse.read,
    "litellm": litellm.read,
    "mastra": mastra.read,
    "mcp": mcp.read,
    "adk": adk.read,
    "openlit": openlit.read,
    "genai": genai.read,
    "logfire": logfire.read,
}
# Stands for the parent of an internal span that has none.
_NO_PARENT = "none"


def reports(span: Span) -> list[Report]:
    """Returns the span's own execution, and then whatever else the span holds: other calls, and scores."""
    overwritten = litellm.take_calls(span)
    from_mastra = mastra.SPAN_TYPE in span.attributes
    if not (overwritten or from_mastra or span.events or span.name == claude_code.TOOL):
        return [execution(span)]
    verdicts = [event for event in span.events if event.name == EVALUATION]
    own = execution(span)
    found: list[Report] = [own]
    if overwritten:
        own.hint = litellm.HINT
        found += map(execution, overwritten)
    if span.name == claude_code.TOOL:
        found += claude_code.call_id_carriers(own)
    if from_mastra:
        found += mastra.answer_carriers(own)
    for event in verdicts:
        if verdict := score(event.attributes, trace_id=span.trace_id, span_id=span.id, time=event.time or span.started):
            found.append(verdict)
    return found


def execution(span: Span) -> Execution:
    """Returns the span as an execution. What is understood is taken out of its attributes, and the rest is kept."""
    attributes = span.attributes
    run = run_fields(attributes, span.resource)
    if run.conversation:
        for key in ("gen_ai.conversation.id", "session.id"):
            if attributes.get(key) == run.conversation:
                del attributes[key]
    fields, convention = _read(span)
    if convention and (attributes or span.events):
        genai.complete(span, fields)
    status, error = ending(span)
    if span.events:
        attributes["span.events"] = [{"name": event.name, "attributes": event.attributes} for event in span.events]
    name, is_model_call = fields.name or "unnamed", fields.kind == "llm"
    # A model's or a deployment's id is the same in every run.
    stable_name = name if is_model_call else without_ids(name)
    return Execution(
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
        reporter=span.scope or (convention if is_model_call else ""),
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
        logged_for=(span.parent_id or _NO_PARENT) if fields.internal else "",
    )


def _subtotal(fields: SpanFields) -> Subtotal | None:
    if (fields.usage and fields.usage.total) or fields.cost_usd:
        return Subtotal(fields.usage or NO_USAGE, fields.cost_usd)
    return None


def _read(span: Span) -> tuple[SpanFields, str]:
    """Returns the span's fields, and the name of the convention that gave them."""
    for convention, read in _READERS.items():
        if fields := read(span):
            return fields, convention
    attributes = span.attributes
    return SpanFields("custom", span.name, take(attributes, "input.value"), take(attributes, "output.value")), ""
