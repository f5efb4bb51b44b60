"""What the console exporter of OpenTelemetry's Python SDK prints."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import IO, Any, Literal

import msgspec
from msgspec import Struct

from graphmind.errors import InputError
from graphmind.intake import conventions
from graphmind.intake.files.reading import MAX_DOCUMENT_BYTES, converted
from graphmind.intake.span import Attributes, LogRecord, OtelSpan, SpanEvent
from graphmind.runs.model import Report
from graphmind.text import unicode
from graphmind.text.json_stream import LENIENT
from graphmind.text.times import nanoseconds

# The lines by which a printed span or log record is known.
MARK = re.compile(r'^    (?:"context": \{\s+"trace_id": "0x|"observed_timestamp": ")', re.M)
_STATUSES: dict[str, Literal["unset", "ok", "error"]] = {"OK": "ok", "ERROR": "error"}


class _PrintedContext(Struct):
    trace_id: str
    span_id: str


class _PrintedStatus(Struct):
    status_code: str = "UNSET"
    description: str | None = None


class _Attributed(Struct):
    name: str = ""
    attributes: Attributes | None = None
    timestamp: datetime | None = None


class _PrintedSpan(Struct):
    name: str
    context: _PrintedContext
    start_time: datetime
    end_time: datetime | None = None
    parent_id: str | None = None
    status: _PrintedStatus = msgspec.field(default_factory=_PrintedStatus)
    attributes: Attributes | None = None
    events: list[_Attributed] = []
    resource: _Attributed = msgspec.field(default_factory=_Attributed)


class _PrintedLog(_PrintedContext):
    body: Any
    observed_timestamp: datetime
    timestamp: datetime | None = None
    event_name: str | None = None
    attributes: Attributes | None = None


def printed(text: IO[str]) -> Iterator[tuple[int, Any]]:
    """Yields each record with the number of its first line.

    The program's own output stands between them, and is passed over.
    """
    record: list[str] = []
    start = size = 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_DOCUMENT_BYTES), ""), 1):
        if record and line.startswith((" ", "}")):
            record.append(line)
            if (size := size + len(line)) > MAX_DOCUMENT_BYTES:
                raise InputError(f"The record at line {start} is over the limit of 256 MB.")
            if line.startswith(" "):
                continue
        if MARK.search(whole := "".join(record)):
            yield start, _parsed(whole, start)
        record, start, size = ["{\n"] if line.endswith("{\n") else [], number, 0
    if MARK.search(whole := "".join(record)):
        yield start, _parsed(whole, start)


def _parsed(record: str, line: int) -> Any:
    try:
        return LENIENT.raw_decode(unicode.repair_escapes(record))[0]
    except (ValueError, RecursionError):
        raise InputError(f"The record at line {line} is not valid JSON: it is cut short or damaged.") from None


def recognizes(document: dict[str, Any]) -> bool:
    return (
        ("context" in document and "start_time" in document)
        or "observed_timestamp" in document
        or "resource_metrics" in document
    )


def reports(document: dict[str, Any]) -> list[Report]:
    complaint = "It is not the console exporter's output"
    if "context" in document:
        return conventions.reports(_span(converted(document, _PrintedSpan, complaint=complaint)))
    if "observed_timestamp" in document:
        return conventions.log_reports([_record(converted(document, _PrintedLog, complaint=complaint))])[0]
    return []  # Metrics, which are printed among the spans.


def _span(span: _PrintedSpan) -> OtelSpan:
    return OtelSpan(
        trace_id=_id(span.context.trace_id),
        id=_id(span.context.span_id),
        parent_id=_id(span.parent_id or ""),
        name=span.name,
        started=nanoseconds(span.start_time),
        finished=nanoseconds(span.end_time or span.start_time),
        attributes=span.attributes or {},
        service=str((span.resource.attributes or {}).get("service.name") or ""),
        status=_STATUSES.get(span.status.status_code, "unset"),
        status_message=span.status.description or "",
        events=[
            SpanEvent(e.name, e.attributes or {}, nanoseconds(e.timestamp or span.start_time)) for e in span.events
        ],
        resource=span.resource.attributes or {},
    )


def _record(log: _PrintedLog) -> LogRecord:
    return LogRecord(
        trace_id=_id(log.trace_id),
        span_id=_id(log.span_id),
        name=log.event_name or "",
        time=nanoseconds(log.timestamp or log.observed_timestamp),
        body=log.body,
        attributes=log.attributes or {},
    )


def _id(text: str) -> str:
    return text.lower().removeprefix("0x")
