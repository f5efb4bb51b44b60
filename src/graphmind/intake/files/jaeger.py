"""Jaeger's JSON: what its viewer downloads and its query API answers."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Literal

from msgspec import Struct, field

from graphmind.errors import InputError
from graphmind.intake import conventions
from graphmind.intake.files.reading import converted
from graphmind.intake.span import Attributes, OtelSpan, SpanEvent
from graphmind.runs.model import Report
from graphmind.text.jsontext import parsed

_INVALID = "It is not a valid Jaeger trace"
_MICROSECOND = 1000
# OpenTracing's names for the parts of a logged error.
_ERROR_FIELDS = {"error.kind": "exception.type", "message": "exception.message", "stack": "exception.stacktrace"}


class _JaegerTag(Struct):
    key: str
    value: Any = None
    type: str = "string"


class _JaegerLog(Struct):
    timestamp: int = 0
    fields: list[_JaegerTag] | None = None


class _JaegerProcess(Struct, rename="camel"):
    service_name: str = ""
    tags: list[_JaegerTag] | None = None


class _JaegerReference(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    ref_type: str = "CHILD_OF"


class _JaegerSpan(Struct, rename="camel"):
    trace_id: str = field(name="traceID")
    span_id: str = field(name="spanID")
    start_time: int
    duration: int
    operation_name: str = ""
    references: list[_JaegerReference] | None = None
    # Older versions of Jaeger name the parent here, and not in `references`.
    parent_span_id: str = field(name="parentSpanID", default="")
    tags: list[_JaegerTag] | None = None
    logs: list[_JaegerLog] | None = None
    process_id: str = field(name="processID", default="")
    process: _JaegerProcess | None = None


class _JaegerTrace(Struct):
    spans: list[_JaegerSpan]
    processes: dict[str, _JaegerProcess] | None = None


def recognizes(document: dict[str, Any]) -> bool:
    return "spans" in document and ("traceID" in document or "processes" in document)


def reports(document: dict[str, Any]) -> Iterator[Report]:
    trace = converted(document, _JaegerTrace, complaint=_INVALID, strict=False)
    resources = {id: _resource(process) for id, process in (trace.processes or {}).items()}
    for span in trace.spans:
        resource = _resource(span.process) if span.process else resources.get(span.process_id, {})
        yield from conventions.reports(_span(span, resource))


def _resource(process: _JaegerProcess) -> Attributes:
    return _attributes(process.tags) | {"service.name": process.service_name}


def _span(span: _JaegerSpan, resource: Attributes) -> OtelSpan:
    # Jaeger stores some of a span's fields as tags.
    attributes = _attributes(span.tags)
    attributes.pop("internal.span.format", None)
    scopes = [attributes.pop(f"otel.{word}.name", None) for word in ("scope", "library")]
    for word in "scope", "library":
        attributes.pop(f"otel.{word}.version", None)
    return OtelSpan(
        trace_id=_id(span.trace_id, digits=32),
        id=_id(span.span_id, digits=16),
        parent_id=_parent(span),
        name=span.operation_name,
        started=span.start_time * _MICROSECOND,
        finished=(span.start_time + span.duration) * _MICROSECOND,
        service=resource.get("service.name", ""),
        scope=str(scopes[0] or scopes[1] or ""),
        status=_take_status(attributes),
        status_message=str(attributes.pop("otel.status_description", "")),
        events=[_event(log) for log in span.logs or []],
        remote_parent=attributes.pop("span.kind", None) in ("server", "consumer") or None,
        attributes=attributes,
        resource=resource,
    )


def _id(text: str, *, digits: int) -> str:
    """Returns the id with the leading zeros that Jaeger leaves out."""
    if not text.strip("0") or len(text) > digits or text.lower().strip("0123456789abcdef"):
        raise InputError(f"{_INVALID}: the id {text[:50]!r} must be 1 to {digits} hex digits, and not 0.")
    return text.lower().zfill(digits)


def _parent(span: _JaegerSpan) -> str:
    """A reference to another trace is a link, and not a parent."""
    trace_id = span.trace_id.lower().lstrip("0")
    within = [each for each in span.references or [] if each.trace_id.lower().lstrip("0") == trace_id]
    within.sort(key=lambda each: each.ref_type != "CHILD_OF")
    parent = within[0].span_id if within else span.parent_span_id
    return _id(parent, digits=16) if parent.strip("0") else ""


def _take_status(attributes: Attributes) -> Literal["unset", "ok", "error"]:
    code = attributes.pop("otel.status_code", None)
    if attributes.get("error") in (True, "true"):
        del attributes["error"]
        return "error"
    return "error" if code == "ERROR" else "ok" if code == "OK" else "unset"


def _event(log: _JaegerLog) -> SpanEvent:
    fields = log.fields or []
    # Older exporters add the event's name as `message`, after its attributes, which may have a `message` too.
    named = [tag for key in ("message", "event") for tag in fields if tag.key == key]
    name = str(named[-1].value) if named else "log"
    attributes = _attributes([tag for tag in fields if not named or tag is not named[-1]])
    if name == "error":
        name, attributes = "exception", {_ERROR_FIELDS.get(key, key): value for key, value in attributes.items()}
    return SpanEvent(name=name, attributes=attributes, time=log.timestamp * _MICROSECOND)


def _attributes(tags: list[_JaegerTag] | None) -> Attributes:
    return {tag.key: _value(tag) for tag in tags or []}


def _value(tag: _JaegerTag) -> Any:
    """Jaeger writes a large integer as text, and an array as JSON in a string."""
    if tag.type == "int64" and isinstance(tag.value, str):
        with suppress(ValueError):
            return int(tag.value)
    return parsed(tag.value) if tag.key.endswith(("finish_reasons", "stop_sequences", "tags")) else tag.value
