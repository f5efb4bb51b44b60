"""Langfuse's JSON: a trace as its viewer downloads it or its API answers, or single observations from an export.

Each observation becomes the span that Langfuse's SDK would have sent, so that one convention reads both.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import Struct

from graphmind.errors import InputError
from graphmind.intake import conventions
from graphmind.intake.conventions.fields import unquoted
from graphmind.intake.files.reading import converted
from graphmind.intake.span import Attributes, OtelSpan, run_id
from graphmind.runs.model import Report, Score
from graphmind.text.jsontext import parsed
from graphmind.text.names import with_camel_case
from graphmind.text.times import nanoseconds

_INVALID = "It is not a valid Langfuse trace"


class _LangfuseObservation(Struct, rename="camel"):
    id: str
    start_time: datetime
    type: str
    trace_id: str | None = None
    parent_observation_id: str | None = None
    name: str | None = None
    end_time: datetime | None = None
    completion_start_time: str | None = None
    level: str | None = None
    status_message: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    model: str | None = None
    provided_model_name: str | None = None
    model_parameters: Any = None
    usage_details: Any = None
    # The older form of `usage_details`.
    usage: dict[str, Any] | None = None
    cost_details: Any = None
    # The older forms of `cost_details`.
    total_cost: float | None = None
    calculated_total_cost: float | None = None
    # Fields of the trace, which the newer API and exports repeat in each observation.
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None
    tags: list[str] | None = None


class _LangfuseScore(Struct, rename="camel"):
    name: str
    value: float | str | None = None
    string_value: str | None = None
    data_type: str | None = None
    comment: str | None = None
    observation_id: str | None = None
    timestamp: datetime | None = None


class _LangfuseTrace(Struct, rename="camel"):
    observations: list[_LangfuseObservation]
    id: str | None = None
    name: str | None = None
    timestamp: datetime | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    session_id: str | None = None
    user_id: str | None = None
    release: str | None = None
    environment: str | None = None
    tags: list[str] | None = None
    scores: list[_LangfuseScore] | None = None


def recognizes(document: dict[str, Any]) -> bool:
    fields = _trace_fields(document)
    listed = fields.get("observations")
    return isinstance(listed, list) and ({"id", "timestamp"} <= fields.keys() or any(map(_is_observation, listed[:1])))


def reports(document: dict[str, Any]) -> Iterator[Report]:
    trace = _trace(document)
    spans = [_span(observation, trace) for observation in trace.observations]
    if trace.id:
        _give_root(spans, trace)
    for span in spans:
        yield from conventions.reports(span)
    if spans:
        yield from (_score(score, spans[0]) for score in trace.scores or [])


def _is_observation(value: object) -> bool:
    return isinstance(value, dict) and {"id", "traceId", "type", "startTime"} <= value.keys()


def _trace_fields(document: dict[str, Any]) -> dict[str, Any]:
    """Returns the document in the API's shape. The viewer puts the trace beside its observations."""
    if "trace_id" in document:  # An export to blob storage names its fields in snake case.
        document = with_camel_case(document)
    if _is_observation(document):
        return {"observations": [document]}
    if isinstance(about := document.get("trace"), dict):
        return about | {key: value for key, value in document.items() if value or key not in about}
    return document


def _trace(document: dict[str, Any]) -> _LangfuseTrace:
    fields = _trace_fields(document)
    if any(isinstance(each, str) for each in fields["observations"]):
        raise InputError("It is Langfuse's list of traces, which only names their observations. Download each trace.")
    return converted(fields, _LangfuseTrace, complaint=_INVALID, strict=False)


def _span(observation: _LangfuseObservation, trace: _LangfuseTrace) -> OtelSpan:
    if not (trace_id := observation.trace_id or trace.id):
        raise InputError(f"{_INVALID}: the observation {observation.id!r:.50} has no `traceId`.")
    metadata = _opened(observation.metadata)
    metadata = dict(metadata) if isinstance(metadata, dict) else {"value": metadata}
    # Where Langfuse keeps the rest of a span that came over OTLP.
    resource, scope = (_object(metadata.pop(key, None)) for key in ("resourceAttributes", "scope"))
    fields = {
        "type": observation.type.lower(),
        "input": _opened(observation.input),
        "output": _opened(observation.output),
        "level": observation.level if observation.level != "DEFAULT" else None,
        "status_message": observation.status_message or None,
        "model.name": observation.model or observation.provided_model_name,
        "model.parameters": _object(observation.model_parameters) or None,
        "usage_details": _usage(observation),
        "cost_details": _cost(observation),
        "completion_start_time": observation.completion_start_time,
    } | {f"metadata.{key}": value for key, value in metadata.items()}
    attributes: Attributes = {
        f"langfuse.observation.{key}": value for key, value in fields.items() if value is not None
    }
    of_run = {
        "session.id": observation.session_id or trace.session_id,
        "user.id": observation.user_id or trace.user_id,
        "langfuse.release": observation.release or trace.release,
        "langfuse.environment": observation.environment or trace.environment,
        "langfuse.trace.tags": observation.tags or trace.tags,
    }
    # An event has no end, and older SDKs left the end out of a call that gave its output.
    has_ended = observation.type == "EVENT" or observation.output is not None or observation.level == "ERROR"
    ended = observation.end_time or (observation.start_time if has_ended else None)
    return OtelSpan(
        trace_id=trace_id,
        id=observation.id,
        parent_id=observation.parent_observation_id or "",
        name=observation.name or observation.type.lower(),
        started=nanoseconds(observation.start_time),
        finished=nanoseconds(ended) if ended else None,
        attributes=attributes,
        service=str(resource.get("service.name") or ""),
        scope=str(scope.get("name") or ""),
        resource=resource | {key: value for key, value in of_run.items() if value},
    )


def _give_root(spans: list[OtelSpan], trace: _LangfuseTrace) -> None:
    """Gives the trace's input and output to its one topmost span, or to a new span above several."""
    known = {span.id for span in spans}
    topmost = [span for span in spans if span.parent_id not in known]
    if len(topmost) == 1 and topmost[0].attributes["langfuse.observation.type"] in ("span", "agent", "chain"):
        root = topmost[0]
        root.parent_id = ""
    elif topmost or trace.timestamp:
        root = _span_above(topmost, trace)
        for span in topmost:
            span.parent_id = root.id
        spans.append(root)
    else:
        return
    for side, value in ("input", trace.input), ("output", trace.output):
        if value is not None:
            root.attributes.setdefault(f"langfuse.observation.{side}", _opened(value))


def _span_above(spans: list[OtelSpan], trace: _LangfuseTrace) -> OtelSpan:
    whole = _LangfuseObservation(
        id=f"t-{trace.id}",
        type="CHAIN",
        name=trace.name or "trace",
        start_time=trace.timestamp or trace.observations[0].start_time,
        metadata=trace.metadata,
    )
    root = _span(whole, trace)
    root.started = min([root.started, *(span.started for span in spans)])
    root.finished = max([root.started, *(span.finished or span.started for span in spans)])
    if spans:
        last = max(spans, key=lambda span: span.finished or span.started)
        root.service = last.service
        # A trace has no status of its own. If it has no output, take its last observation's status.
        if trace.output is None and last.attributes.get("langfuse.observation.level") == "ERROR":
            root.status, root.status_message = "error", last.attributes.get("langfuse.observation.status_message", "")
    return root


def _usage(observation: _LangfuseObservation) -> dict[str, Any] | None:
    """Langfuse writes zeros where nothing was reported."""
    older = observation.usage or {}
    counts = _object(observation.usage_details) or {key: value for key, value in older.items() if key != "unit"}
    return counts if any(counts.values()) and older.get("unit") in ("TOKENS", None) else None


def _cost(observation: _LangfuseObservation) -> dict[str, Any] | None:
    """Langfuse writes zero for a model that it has no price for."""
    costs = _object(observation.cost_details) or {"total": observation.calculated_total_cost or observation.total_cost}
    return costs if any(costs.values()) else None


def _score(score: _LangfuseScore, span: OtelSpan) -> Score:
    is_number = isinstance(score.value, float) and score.data_type != "CATEGORICAL"
    return Score(
        run_id=run_id(span.trace_id),
        name=score.name,
        value=float(score.value or 0) if is_number else None,
        at=nanoseconds(score.timestamp) if score.timestamp else span.started,
        label=score.string_value or (score.value if isinstance(score.value, str) else ""),
        comment=score.comment or "",
        execution_id=score.observation_id or "",
    )


def _opened(value: Any) -> Any:
    """The viewer's download holds each payload as JSON in a string, a text with its quotes."""
    return parsed(unquoted(value) if isinstance(value, str) and value.startswith('"') else value)


def _object(value: Any) -> dict[str, Any]:
    return opened if isinstance(opened := parsed(value), dict) else {}
