"""Decoding OTLP in JSON: as the specification has it, and as protobuf's own printer and Tempo write it."""

import base64
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from opentelemetry.proto.trace.v1 import trace_pb2

from graphmind.errors import InputError
from graphmind.intake.otlp import limits
from graphmind.intake.otlp.received import STATUSES, ExportRequest, Signal, has_remote_parent
from graphmind.intake.span import Attributes, LogRecord, OtelSpan, SpanEvent
from graphmind.text import jsontext
from graphmind.text.names import camel_case, with_camel_case

T = TypeVar("T")
Fields = dict[str, Any]
Number = int | float | str

_KEYS: dict[Signal, tuple[str, ...]] = {
    "traces": ("resourceSpans", "resource_spans"),
    "logs": ("resourceLogs", "resource_logs"),
}
_STATUS_CODES: dict[str, int] = dict(trace_pb2.Status.StatusCode.items())
_SPAN_KINDS: dict[str, int] = dict(trace_pb2.Span.SpanKind.items())
_HEX = re.compile("[0-9a-fA-F]*")


class _OtlpRequest(Struct, rename="camel"):
    resource_spans: list[Fields] = []
    resource_logs: list[Fields] = []
    # Tempo's name for `resourceSpans`.
    batches: list[Fields] = []


class _OtlpResource(Struct, rename="camel"):
    resource: Fields = {}
    scope_spans: list[Fields] = []
    scope_logs: list[Fields] = []
    # The name of `scopeSpans` before OTLP 0.15, which Tempo and Grafana still write.
    instrumentation_library_spans: list[Fields] = []


class _OtlpScope(Struct, rename="camel"):
    scope: Fields = {}
    instrumentation_library: Fields = {}
    spans: list[Any] = []
    log_records: list[Any] = []


class _OtlpStatus(Struct):
    code: int | str | None = None
    message: str | None = None


class _OtlpEvent(Struct, rename="camel"):
    time_unix_nano: Number = 0
    name: str = ""
    attributes: Any = None


class _OtlpSpan(Struct, rename="camel", gc=False):
    trace_id: str = ""
    span_id: str = ""
    parent_span_id: str = ""
    name: str = ""
    kind: int | str = 0
    flags: int = 0
    start_time_unix_nano: Number = 0
    end_time_unix_nano: Number = 0
    attributes: Any = None
    events: list[Fields] = []
    status: _OtlpStatus | None = None


class _OtlpRecord(Struct, rename="camel"):
    trace_id: str = ""
    span_id: str = ""
    event_name: str = ""
    time_unix_nano: Number = 0
    observed_time_unix_nano: Number = 0
    body: Any = None
    attributes: Any = None


def from_json(signal: Signal, body: bytes) -> ExportRequest:
    """Reads a request's body. Unlike `from_document`, which reads files, it applies the limits on requests."""
    limits.check_json(body)
    try:
        document = jsontext.loads(body)
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not valid JSON: {error}.") from None
    if not isinstance(document, dict) or signal_of(document) not in (signal, None):
        raise InputError(f"It is not OTLP {signal} in JSON: that is an object with `{_KEYS[signal][0]}`.")
    scopes = _scopes(signal, document)
    limits.check_counts(spans=sum(len(scope.spans) + len(scope.log_records) for _, scope in scopes))
    return ExportRequest(_items(signal, scopes))


def from_document(signal: Signal, document: Fields) -> ExportRequest:
    return ExportRequest(_items(signal, _scopes(signal, document)))


def _scopes(signal: Signal, document: Fields) -> list[tuple[Attributes, _OtlpScope]]:
    """A fault in the structure around the spans is raised now, before any of them is stored."""
    try:
        request = _typed(document, _OtlpRequest)
        listed = request.resource_logs if signal == "logs" else request.resource_spans + request.batches
        scopes = []
        for resource in (_typed(fields, _OtlpResource) for fields in listed):
            about = _attributes(resource.resource.get("attributes"))
            for fields in resource.scope_spans + resource.instrumentation_library_spans + resource.scope_logs:
                scopes.append((about, _typed(fields, _OtlpScope)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"It is not OTLP {signal} in JSON: {error}.") from None
    return scopes


def signal_of(document: Fields) -> Signal | None:
    if isinstance(document.get("batches"), list):
        return "traces"
    return next((signal for signal, keys in _KEYS.items() if any(key in document for key in keys)), None)


def _items(signal: Signal, scopes: list[tuple[Attributes, _OtlpScope]]) -> Iterator[OtelSpan | LogRecord | InputError]:
    for resource, scope in scopes:
        library = str((scope.scope or scope.instrumentation_library).get("name") or "")
        for fields in scope.log_records if signal == "logs" else scope.spans:
            try:
                if signal == "logs":
                    yield _record(_typed(fields, _OtlpRecord), resource)
                else:
                    yield _span(_typed(fields, _OtlpSpan), resource, library)
            except (ValueError, OverflowError, RecursionError) as error:
                yield InputError(f"A {'log record' if signal == 'logs' else 'span'} is not valid: {error!s:.300}.")


def _typed(fields: Any, shape: type[T]) -> T:
    """In protobuf's JSON a name may be in snake case, and null stands for a field's default."""
    if isinstance(fields, dict) and ("_" in "".join(fields) or None in fields.values()):
        fields = with_camel_case(fields)
    return msgspec.convert(fields, shape, strict=False)


def _span(span: _OtlpSpan, resource: Attributes, library: str) -> OtelSpan:
    parent, status = _id(span.parent_span_id, digits=16), span.status or _OtlpStatus()
    finished = _integer(span.end_time_unix_nano)
    return OtelSpan(
        trace_id=_id(span.trace_id, digits=32),
        id=_id(span.span_id, digits=16),
        parent_id=parent if parent.strip("0") else "",
        name=span.name,
        started=_integer(span.start_time_unix_nano) or finished,
        finished=finished,
        attributes=_attributes(span.attributes),
        service=str(resource.get("service.name") or ""),
        scope=library,
        status=STATUSES.get(_enum(status.code or 0, _STATUS_CODES), "unset"),
        status_message=status.message or "",
        events=[_event(_typed(fields, _OtlpEvent)) for fields in span.events],
        remote_parent=has_remote_parent(flags=span.flags, kind=_enum(span.kind, _SPAN_KINDS)),
        resource=resource,
    )


def _event(event: _OtlpEvent) -> SpanEvent:
    return SpanEvent(name=event.name, attributes=_attributes(event.attributes), time=_integer(event.time_unix_nano))


def _record(record: _OtlpRecord, resource: Attributes) -> LogRecord:
    trace_id, span_id = _id(record.trace_id, digits=32), _id(record.span_id, digits=16)
    return LogRecord(
        trace_id=trace_id if len(trace_id) == 32 and len(span_id) == 16 else "",
        span_id=span_id,
        name=record.event_name,
        time=min(_integer(record.time_unix_nano) or _integer(record.observed_time_unix_nano), 2**62),
        body=_value(record.body),
        attributes=_attributes(record.attributes),
        resource=resource,
    )


def _id(text: str, *, digits: int) -> str:
    """Returns the id in hex, which OTLP asks for. protobuf's printer and Tempo write base64."""
    # Grafana leaves a trace id of 8 bytes at that length.
    if len(text) in (digits, 16) and _HEX.fullmatch(text):
        return text.lower().zfill(digits)
    try:
        return base64.urlsafe_b64decode(f"{text}==").hex()
    except ValueError:
        raise ValueError(f"the span id or trace id {text!r:.50} is neither hex nor base64") from None


def _enum(value: int | str, numbers: dict[str, int]) -> int:
    if isinstance(value, int):
        return value
    return int(value) if value.isdecimal() else numbers.get(value, 0)


def _integer(number: Number) -> int:
    if isinstance(number, int) or (isinstance(number, str) and number.isdecimal()):
        return int(number)
    # Use the printed digits. The float itself is rounded, and may fall into the millisecond before.
    return int(Decimal(repr(float(number))))


def _attributes(pairs: Any) -> Attributes:
    """Keeps whatever is not a list of keys and values as it was written, so that the span is not rejected."""
    if not isinstance(pairs, list):
        return {} if pairs is None else pairs if isinstance(pairs, dict) else {"attributes": pairs}
    attributes = {}
    for pair in pairs:
        if isinstance(pair, dict):
            attributes[str(pair.get("key", ""))] = _value(pair.get("value"))
        else:
            attributes[f"attributes.{len(attributes)}"] = pair
    return attributes


def _value(value: Any) -> Any:
    """Returns an `AnyValue` as a plain one. What is not of its declared type is kept as it was written."""
    if not isinstance(value, dict):
        return value
    for kind, content in value.items():
        if content is not None and (read := _READERS.get(kind) or _READERS.get(camel_case(kind))):
            try:
                return read(content)
            except (ValueError, TypeError, AttributeError, OverflowError):
                return content
    return value if any(value.values()) else None


def _int_value(number: Number) -> int | float:
    """JavaScript's exporter writes any whole number as `intValue`, even a float such as 1e19."""
    if isinstance(number, float) or not str(number).lstrip("-").isdecimal():
        real = float(number)
        return int(real) if real.is_integer() and abs(real) < 2**63 else real
    return int(number)


_READERS: dict[str, Callable[[Any], Any]] = {
    "stringValue": lambda text: text,
    "intValue": _int_value,
    "doubleValue": float,
    "boolValue": lambda flag: flag,
    "bytesValue": lambda encoded: encoded,
    "arrayValue": lambda array: [_value(item) for item in array.get("values") or []],
    "kvlistValue": lambda pairs: _attributes(pairs.get("values")),
}
