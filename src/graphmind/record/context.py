"""Which call the running code is inside, and so where a new one belongs."""

import sys
import threading
from typing import Any

from graphmind.record import outer_run
from graphmind.record.call import Call, current
from graphmind.record.process import process
from graphmind.record.recorder import Recorder
from graphmind.runs.model import Kind

# The current call, and OpenTelemetry's context where that is to be restored too.
Place = tuple[Call | None, Any]


def begin(recorder: Recorder, kind: Kind, name: str, is_run: bool) -> Call:
    """A run's root is named after the app, so that runs of the same code have the same nodes."""
    parent = current.get()
    if parent is None and process.configured:
        join_tracer_provider()  # The program may have set up a tracer provider since the last run began.
    tracing = process.tracing
    span = tracing.foreign_span() if tracing else None
    remote = None
    around = tracing.span_around(name, parent) if tracing and not is_run else None
    if tracing and span:
        if parent is None or parent.beneath != span.span_id:
            parent = tracing.open.get(span.span_id)
            remote = None if parent else span
    elif is_run:
        parent = None
    elif parent is None and not around:
        parent = _run_of_another_thread()
    if around and (parent is None or parent.started <= around.started):
        parent, remote = around, None
    app = parent.app if parent else process.named_app or process.default_app
    call = recorder.new_call(Call, parent, app, kind, app if is_run else name)
    if span:
        call.beneath = span.span_id
    if remote:
        call.trace, call.remote_parent = f"{remote.trace_id:032x}", f"{remote.span_id:016x}"
    if parent is None and (outer := outer_run.current()):
        # A call with a trace of its own making is a run only if it says so.
        if not (is_run or remote):
            call.trace = outer.trace
        outer.adopt(call, process.named_app, is_run)
    return call


def join_tracer_provider(make_one: bool = False) -> None:
    # Without the SDK loaded there is no provider, and no reason to pay for importing it.
    if make_one or "opentelemetry.sdk.trace" in sys.modules:
        from graphmind.record.processor import join_global_provider

        join_global_provider(make_one)


def enter(call: Call) -> Place:
    """Returns the place to go back to."""
    outer = current.get()
    current.set(call)
    return outer, process.tracing.stand_in(call) if process.tracing and not call.beneath else None


def leave(call: Call, outer: Place) -> None:
    # A generator that was dropped is closed wherever the collector happens to run.
    if (inner := current.get()) is call or (inner and call in inner.lineage()):
        _go(outer)


def here() -> Place:
    return current.get(), process.tracing.context() if process.tracing else None


def swap(place: Place) -> Place:
    """Goes to the place, and returns the one that it left."""
    left = here()
    _go(place)
    return left


def _go(place: Place) -> None:
    current.set(place[0])
    if process.tracing and place[1] is not None:
        process.tracing.restore(place[1])


def _run_of_another_thread() -> Call | None:
    """A new thread inherits no context. If just one run is open, its calls join that run."""
    runs = list(process.runs.items())
    return runs[0][0] if len(runs) == 1 and runs[0][1] != threading.get_ident() else None
