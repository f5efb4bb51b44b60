"""An OpenTelemetry span or log record, whichever format it came in."""

from typing import Any, Literal

from msgspec import Struct

Attributes = dict[str, Any]


class SpanEvent(Struct, gc=False):
    name: str
    attributes: Attributes
    time: int = 0


class OtelSpan(Struct, gc=False):
    """Ids are lower-case hex, and times nanoseconds since the epoch."""

    trace_id: str
    id: str
    parent_id: str
    name: str
    started: int
    # None while it is running.
    finished: int | None
    attributes: Attributes
    service: str = ""
    scope: str = ""
    status: Literal["unset", "ok", "error"] = "unset"
    status_message: str = ""
    events: list[SpanEvent] = []
    # Whether the parent is in another process; None if the format or the exporter does not say.
    remote_parent: bool | None = None
    # Shared by the spans of one process, so never changed.
    resource: Attributes = {}


class LogRecord(Struct, gc=False):
    trace_id: str
    span_id: str
    name: str
    time: int
    body: Any
    attributes: Attributes
    resource: Attributes = {}


def run_id(trace_id: str) -> str:
    return f"run_{trace_id}"
