"""Recording what OpenTelemetry instrumentation emits, nested with the decorated calls."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, cast

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.sdk import trace as sdk

from graphmind.intake import conventions
from graphmind.intake.span import OtelSpan, SpanEvent
from graphmind.record import outer_run
from graphmind.record.call import Call, current, status_after
from graphmind.record.process import process
from graphmind.record.snapshot import as_json, snapshot
from graphmind.runs.model import Execution, Report, Status

_SAMPLED = trace.TraceFlags(trace.TraceFlags.SAMPLED)
_STATUSES: dict[trace.StatusCode, Any] = {trace.StatusCode.OK: "ok", trace.StatusCode.ERROR: "error"}
_MOST_OPEN = 100_000
# This library makes none of its spans current in OpenTelemetry, but keeps track of the current one itself.
_LANGCHAIN = "openinference.instrumentation.langchain"


class _StandIn(trace.NonRecordingSpan):
    """Makes the spans that start inside a call join its trace."""

    def __init__(self, call: Call) -> None:
        super().__init__(trace.SpanContext(int(call.trace, 16), int(call.id, 16), False, _SAMPLED))
        self.call = call


class Tracing:
    """Where the two kinds of call meet. A span that is current stays so: others export it and set its attributes."""

    def __init__(self) -> None:
        self.open: dict[int, ObservedCall] = {}
        self.joined: object = None
        self._latest: ContextVar[ObservedCall | None] = ContextVar("graphmind.span", default=None)

    def observe(self, span: sdk.Span, parent_context: otel_context.Context | None, app: str) -> Call | None:
        """None if another processor has already seen the span."""
        if span.context.span_id in self.open or len(self.open) >= _MOST_OPEN:
            return None
        parent, outer = current.get(), trace.get_current_span(parent_context)
        if isinstance(outer, _StandIn):
            parent = outer.call
        elif span.parent is None:
            parent = None
        elif parent is None or parent.beneath != span.parent.span_id:
            parent = self.open.get(span.parent.span_id)
        call = self.open[span.context.span_id] = ObservedCall(span, parent, app)
        self._latest.set(call)
        return call

    def span_around(self, name: str, outer: Call | None) -> Call | None:
        """An open span inside `outer` that surrounds a call of this name, though it was not made current."""
        span = self._latest.get()
        if not (span and span.status == "running" and span.span_name == name):
            span = None
            if langchain := sys.modules.get(_LANGCHAIN):
                with suppress(Exception):  # It also has None for no span.
                    span = self.open.get(langchain.get_current_span().get_span_context().span_id)
        return span if span and (outer is None or outer in span.lineage()) else None

    def foreign_span(self) -> trace.SpanContext | None:
        span = trace.get_current_span()
        return None if isinstance(span, _StandIn) or not (ids := span.get_span_context()).is_valid else ids

    def stand_in(self, call: Call) -> otel_context.Context:
        """Returns the context that was current."""
        outer = otel_context.get_current()
        otel_context.attach(trace.set_span_in_context(_StandIn(call), outer))
        return outer

    def context(self) -> otel_context.Context:
        return otel_context.get_current()

    def restore(self, outer: otel_context.Context) -> None:
        # `detach` would log an error when a block ends in another task than it began in.
        otel_context.attach(outer)


class ObservedCall(Call):
    def __init__(self, span: sdk.ReadableSpan, parent: Call | None, app: str) -> None:
        app = parent.app if parent else app
        super().__init__(f"{span.context.trace_id:032x}", f"{span.context.span_id:016x}", parent, app, "custom", "")
        if outer := outer_run.current():
            outer.adopt(self, process.named_app)
        self.pid = os.getpid()
        self.span_name = span.name
        self._span = span
        self._handling = id(sys.exception())

    def end(self, span: sdk.ReadableSpan) -> Status:
        """Returns whether it was aborted. Any other outcome is read from the span."""
        self._span = span
        for attributes in (span.attributes, *(event.attributes for event in span.events)):
            self.size += sum(100 + (len(value) if type(value) is str else 0) for value in (attributes or {}).values())
        # OpenTelemetry takes no note of Ctrl-C or a cancellation, but ends the span while that is being raised.
        leaving = sys.exception()
        return "aborted" if id(leaving) != self._handling and status_after(leaving) == "aborted" else "ok"

    def reports(self) -> list[Report]:
        status, span = self.status, self._span
        reported_parent = f"{span.parent.span_id:016x}" if span.parent else ""
        reported = OtelSpan(
            trace_id=self.trace,
            id=self.id,
            parent_id=self.parent.id if self.parent else self.remote_parent or reported_parent,
            name=span.name,
            started=span.start_time or self.started,
            finished=None if status == "running" else span.end_time,
            attributes=_plain(span.attributes),
            service=self.app,
            scope=span.instrumentation_scope.name if span.instrumentation_scope else "",
            status=_STATUSES.get(span.status.status_code, "unset"),
            status_message=span.status.description or "",
            events=[
                SpanEvent(name=each.name, attributes=_plain(each.attributes), time=each.timestamp)
                for each in span.events
            ],
            remote_parent=bool(span.parent and span.parent.is_remote),
            resource=_plain(span.resource.attributes),
        )
        reports = conventions.reports(reported)
        execution = cast(Execution, reports[0])
        execution.held = self.held
        if status == "aborted":
            execution.status, execution.error = "aborted", None
        return [*(reports[:1] if status == "running" else reports), *self.run_updates()]


def _plain(attributes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {
        key: value if type(value) is str else as_json(snapshot(value)[0]) for key, value in (attributes or {}).items()
    }
