"""`graphmind.SpanProcessor`, which hands a tracer provider's spans to the process's recorder."""

import os
import threading

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.sdk import trace as sdk

from graphmind.record.process import process
from graphmind.record.tracing import ObservedCall, Tracing


class SpanProcessor(sdk.SpanProcessor):
    """Writes a tracer provider's spans to the runs database. `app` and `db` are as for `graphmind.configure`."""

    def __init__(self, app: str | None = None, *, db: str | os.PathLike[str] | None = None) -> None:
        if app or db:
            process.configure(app, db)
        self._tracing = Tracing()
        if process.start():
            self._tracing = process.tracing = process.tracing or self._tracing

    def on_start(self, span: sdk.Span, parent_context: otel_context.Context | None = None) -> None:
        try:
            recorder = process.recorder or process.start()
            # An instrumented database driver would otherwise have each write cause the next.
            if recorder and recorder.thread is not threading.current_thread():
                call = self._tracing.observe(span, parent_context, _app(span))
                if call:
                    recorder.queue.start(call)
        except Exception as error:
            process.fault(error)

    def on_end(self, span: sdk.ReadableSpan) -> None:
        try:
            recorder = process.recorder or process.start()
            if recorder and recorder.thread is not threading.current_thread():
                call = self._tracing.open.pop(span.context.span_id, None) or ObservedCall(span, None, _app(span))
                if call.pid == os.getpid():
                    recorder.finish(call, call.end(span))
        except Exception as error:
            process.fault(error)

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return process.recorder is None or process.recorder.flush(longest=timeout_millis / 1000)

    def shutdown(self) -> None:
        if process.recorder and not process.recorder.failing:
            process.recorder.flush(patience=1)


def join_global_provider(make_one: bool) -> None:
    provider = trace.get_tracer_provider()
    if make_one and isinstance(provider, trace.ProxyTracerProvider):
        trace.set_tracer_provider(sdk.TracerProvider())
        provider = trace.get_tracer_provider()
    # Test for the method and not the class, since some vendors' providers wrap the SDK's.
    if hasattr(provider, "add_span_processor") and not (process.tracing and process.tracing.joined is provider):
        provider.add_span_processor(SpanProcessor())
        if process.tracing:
            process.tracing.joined = provider


def _app(span: sdk.ReadableSpan) -> str:
    service = str(span.resource.attributes.get("service.name", ""))
    return process.named_app or ("" if service.startswith("unknown_service") else service) or process.default_app
