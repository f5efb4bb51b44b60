"""What the console exporter of OpenTelemetry's Python SDK prints."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec
from msgspec import Struct

from graphmind.errors import InputError
from graphmind.intake import conventions
from graphmind.intake.span import Attributes, Event, LogRecord, Span
from graphmind.runs.model import Execution

_STATUSES: dict[str, Literal["unset", "ok", "error"]] = {"OK": "ok", "ERROR": "error"}


class _Context(Struct):
    trace_id: str
    span_id: str


class _Status(Struct):
    status_code: str = "UNSET"
    description: str | None = None


class _Attributed(Struct):
    name: str = ""
    attributes: Attributes | None = None


class _Span(Struct):
    name: str
    context: _Context
    start_time: datetime
    end_time: datetime | None = None
    parent_id: str | None = None
    status: _Status = msgspec.field(default_factory=_Status)
    attributes: Attributes | None = None
    events: list[_Attributed] = []
    resource: _Attributed = msgspec.field(default_factory=_Attributed)


class _Log(_Context):
    body: Any
    observed_timestamp: datetime
    timestamp: datetime | None = None
    event_name: str | None = None
    attributes: Attributes | None = None


def recognizes(document: dict[str, Any]) -> bool:
    return (
        ("context" in document and "start_time" in document)
        or "observed_timestamp" in document
        or "resource_metrics" in document
    )


def executions(document: dict[str, Any]) -> list[Execution]:
    try:
        if "context" in document:
            return [conventions.execution(_span(msgspec.convert(document, _Span)))]
        if "observed_timestamp" in document:
            return conventions.logged_messages([_record(msgspec.convert(document, _Log))])[0]
    except msgspec.ValidationError as error:
        raise InputError(f"It is not the console exporter's output: {error}.") from None
    return []  # Metrics, which are printed among the spans.


def _span(span: _Span) -> Span:
    return Span(
        _id(span.context.trace_id),
        _id(span.context.span_id),
        _id(span.parent_id or ""),
        span.name,
        _nanoseconds(span.start_time),
        _nanoseconds(span.end_time or span.start_time),
        span.attributes or {},
        service=str((span.resource.attributes or {}).get("service.name") or ""),
        status=_STATUSES.get(span.status.status_code, "unset"),
        status_message=span.status.description or "",
        events=[Event(event.name, event.attributes or {}) for event in span.events],
    )


def _record(log: _Log) -> LogRecord:
    time = _nanoseconds(log.timestamp or log.observed_timestamp)
    return LogRecord(_id(log.trace_id), _id(log.span_id), log.event_name or "", time, log.body, log.attributes or {})


def _id(text: str) -> str:
    return text.lower().removeprefix("0x")


def _nanoseconds(time: datetime) -> int:
    return (
        (time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1) * 1000
    )
