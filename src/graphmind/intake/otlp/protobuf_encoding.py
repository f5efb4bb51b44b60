"""Decoding OTLP in protobuf."""

import base64
from collections.abc import Iterable, Iterator
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from graphmind.errors import InputError
from graphmind.intake.otlp.received import STATUSES, ExportRequest, Signal, has_remote_parent
from graphmind.intake.span import Attributes, LogRecord, OtelSpan, SpanEvent


def from_protobuf(signal: Signal, body: bytes) -> ExportRequest:
    try:
        if signal == "logs":
            return ExportRequest(_records(ExportLogsServiceRequest.FromString(body)))
        return ExportRequest(_spans(ExportTraceServiceRequest.FromString(body)))
    except DecodeError:
        causes = "it is cut short, damaged or of another kind, or one of its strings is not UTF-8"
        raise InputError(f"It is not OTLP {signal} in protobuf: {causes}.") from None


def _spans(request: ExportTraceServiceRequest) -> Iterator[OtelSpan]:
    for resource in request.resource_spans:
        process = _attributes(resource.resource.attributes)
        service = str(process.get("service.name") or "")
        for scope in resource.scope_spans:
            library = scope.scope.name
            for span in scope.spans:
                parent, status, events = span.parent_span_id.hex(), span.status, span.events
                yield OtelSpan(
                    trace_id=span.trace_id.hex(),
                    id=span.span_id.hex(),
                    parent_id=parent if parent.strip("0") else "",
                    name=span.name,
                    started=span.start_time_unix_nano or span.end_time_unix_nano,
                    finished=span.end_time_unix_nano,
                    attributes=_attributes(span.attributes),
                    service=service,
                    scope=library,
                    status=STATUSES.get(status.code, "unset"),
                    status_message=status.message,
                    events=list(map(_event, events)) if events else [],
                    remote_parent=has_remote_parent(flags=span.flags, kind=span.kind),
                    resource=process,
                )


def _event(event: trace_pb2.Span.Event) -> SpanEvent:
    return SpanEvent(name=event.name, attributes=_attributes(event.attributes), time=event.time_unix_nano)


def _records(request: ExportLogsServiceRequest) -> Iterator[LogRecord]:
    for resource in request.resource_logs:
        process = _attributes(resource.resource.attributes)
        for scope in resource.scope_logs:
            for record in scope.log_records:
                valid = len(record.trace_id) == 16 and len(record.span_id) == 8
                yield LogRecord(
                    trace_id=record.trace_id.hex() if valid else "",
                    span_id=record.span_id.hex(),
                    name=record.event_name,
                    time=min(record.time_unix_nano or record.observed_time_unix_nano, 2**62),
                    body=_value(record.body),
                    attributes=_attributes(record.attributes),
                    resource=process,
                )


def _attributes(pairs: Iterable[KeyValue]) -> Attributes:
    return {pair.key: (value := pair.value).string_value or _value(value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    match kind := value.WhichOneof("value"):
        case None:
            return None
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "bytes_value":
            return base64.b64encode(value.bytes_value).decode()
    return getattr(value, kind)
