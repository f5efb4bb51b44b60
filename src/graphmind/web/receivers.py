"""OTLP over HTTP. A 200 is sent only after the commit."""

from functools import partial

import anyio
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceResponse
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.errors import InputError
from graphmind.intake import otlp
from graphmind.runs.model import batches
from graphmind.runs.store import Store
from graphmind.web import replies


def routes(store: Store) -> list[Route]:
    # One request is decoded while another commits. More would only take memory, and the threads that readers need.
    turns = anyio.CapacityLimiter(2)

    def keep(signal: otlp.Signal, body: bytes, is_json: bool) -> otlp.Received:
        try:
            received = (otlp.from_json if is_json else otlp.from_protobuf)(signal, body)
        except InputError as error:
            raise InputError(f"The body cannot be read. {error}") from None
        store.write_all(batches(received, "live"))
        return received

    async def receive(signal: otlp.Signal, request: Request) -> Response:
        media_type = replies.media_type(request)
        if media_type not in (replies.PROTOBUF, replies.JSON):
            raise HTTPException(415, f"The Content-Type must be {replies.PROTOBUF} or {replies.JSON}.")
        body = await replies.body(request)
        received = await anyio.to_thread.run_sync(keep, signal, body, media_type == replies.JSON, limiter=turns)
        reply, count = _REPLIES[signal]
        outcome = {count: received.rejected, "error_message": received.reason} if received.rejected else None
        return replies.otlp(request, reply(partial_success=outcome))

    return [Route(f"/v1/{signal}", partial(receive, signal), methods=["POST"]) for signal in _REPLIES]


_REPLIES: dict[otlp.Signal, tuple[type, str]] = {
    "traces": (ExportTraceServiceResponse, "rejected_spans"),
    "logs": (ExportLogsServiceResponse, "rejected_log_records"),
}
