"""OTLP over HTTP and gRPC. Success is reported only after the commit is on the disk."""

from collections.abc import Awaitable, Callable
from functools import partial

import anyio
from google.protobuf.message import Message
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind import deadline
from graphmind.errors import InputError
from graphmind.intake import otlp
from graphmind.intake.otlp import limits
from graphmind.runs.model import batches
from graphmind.runs.store import Store
from graphmind.web import bodies, replies

_ONE_WRITE_BYTES = 4 * 2**20
_GRPC_SERVICES = {
    "traces": "trace.v1.TraceService",
    "logs": "logs.v1.LogsService",
    "metrics": "metrics.v1.MetricsService",
}
# Each signal's reply, and its field for the count of what was not kept.
_REPLIES: dict[otlp.Signal, tuple[Callable[..., Message], str]] = {
    "traces": (ExportTraceServiceResponse, "rejected_spans"),
    "logs": (ExportLogsServiceResponse, "rejected_log_records"),
}


class _Flusher:
    """Flushes the database once for all the requests that are waiting."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = anyio.Lock()
        self._last_begun = self._last_done = 0

    async def wait(self) -> None:
        # A flush that is under way may have begun before this request's commit.
        too_early = self._last_begun
        async with self._lock:
            if self._last_done <= too_early:
                self._last_begun += 1
                await anyio.to_thread.run_sync(self._store.database.flush)
                self._last_done = self._last_begun


def routes(store: Store) -> list[Route]:
    # One request is decoded while another commits. More would only take memory, and the threads that readers need.
    turns = anyio.Semaphore(2)
    flusher = _Flusher(store)

    def keep(signal: otlp.Signal, body: bytes, is_json: bool) -> otlp.ExportRequest:
        try:
            if not is_json:
                limits.check_protobuf(signal, body)
            received = (otlp.from_json if is_json else otlp.from_protobuf)(signal, body)
            store.write_all(batches(received, "live", are_small=len(body) <= _ONE_WRITE_BYTES))
        except limits.TooManyError:
            raise
        except InputError as error:
            raise InputError(f"The body cannot be read. {error}") from None
        return received

    async def receive(signal: otlp.Signal, request: Request) -> Response:
        body = await _message(request)
        try:
            with anyio.fail_after(deadline.seconds_left()):
                await turns.acquire()
        except TimeoutError:
            raise replies.busy("The server is still storing earlier requests. Try again.") from None
        try:
            received = await anyio.to_thread.run_sync(keep, signal, body, replies.media_type(request) == replies.JSON)
        finally:
            turns.release()
        await flusher.wait()
        reply, count = _REPLIES[signal]
        outcome = {count: received.rejected, "error_message": received.reason} if received.rejected else None
        return replies.otlp(request, reply(partial_success=outcome))

    endpoints: dict[str, Callable[[Request], Awaitable[Response]]] = {
        "traces": partial(receive, "traces"),
        "logs": partial(receive, "logs"),
        "metrics": _drop_metrics,
    }
    return [
        Route(path, endpoint, methods=["POST"])
        for signal, endpoint in endpoints.items()
        for path in (f"/v1/{signal}", f"/opentelemetry.proto.collector.{_GRPC_SERVICES[signal]}/Export")
    ]


async def _drop_metrics(request: Request) -> Response:
    """Keeps nothing. One variable points all of an SDK's exporters here, and a refused one prints errors."""
    await _message(request)
    return replies.otlp(request, ExportMetricsServiceResponse())


async def _message(request: Request) -> bytes:
    """Returns the export request that the body holds, decompressed."""
    if replies.is_grpc_call(request):
        encoding = bodies.encoding_of(request, header="grpc-encoding")
        message, encoding = replies.unframed(await bodies.received(request), encoding)
        return await bodies.decompressed(request, message, encoding)
    if replies.media_type(request).startswith(replies.GRPC):
        raise HTTPException(415, "gRPC must come in protobuf over HTTP/2, also from a proxy in between.")
    if replies.media_type(request) not in (replies.PROTOBUF, replies.JSON):
        raise HTTPException(415, f"The Content-Type must be {replies.PROTOBUF} or {replies.JSON}.")
    return await bodies.read(request)
