"""OTLP over gRPC, from real clients."""

import gzip
import os
import socket
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.browser.nginx import NGINX, nginx
from tests.serving import Served
from tests.spans import agent, request, span, tool
from tests.support import node_package
from tests.web.wire import TRACES, framed, grpc_call, trailers

GOOD = request(agent("root"))
TOKEN = {"GRAPHMIND_TOKEN": "a-long-random-secret"}
WITH_TOKEN_AND_GZIP = {
    "OTEL_EXPORTER_OTLP_HEADERS": "authorization=Bearer%20a-long-random-secret",
    "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip",
}
APP = """
from opentelemetry import logs, metrics, trace

attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
with trace.get_tracer("app").start_as_current_span("chat", attributes=attributes):
    logs.get_logger("app").emit(event_name="gen_ai.user.message", body={"content": "Where is my order?"})
logs.get_logger("app").emit(body="An ordinary log line.")
metrics.get_meter("app").create_counter("calls").add(1)
"""
SET_UP = """
from opentelemetry import logs, metrics, trace
from opentelemetry.exporter.otlp.proto.{transport}.log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.{transport}.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.{transport}.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

trace.set_tracer_provider(traces := TracerProvider())
traces.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
logs.set_logger_provider(records := LoggerProvider())
records.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
metrics.set_meter_provider(MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())]))
"""


def export(server, body, *, method=TRACES, options=(), **call):
    with grpc.insecure_channel(f"127.0.0.1:{server.port}", [("grpc.enable_http_proxy", 0), *options]) as channel:
        return channel.unary_unary(method)(body, timeout=60, **call)


def refusal(server, body, **call):
    with pytest.raises(grpc.RpcError) as refused:
        export(server, body, **call)
    return refused.value


def records_silently(server, command, env=None):
    env = os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url} | (env or {})
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.stdout + done.stderr == ""
    assert done.returncode == 0
    (run,) = server.tool("list_runs")["runs"]
    assert "Where is my order?" in str(server.tool("get_node", runId=run["id"], nodeId="llm:gpt-4o"))
    assert server.stderr.endswith("Ctrl-C to stop:\n")


@pytest.mark.parametrize("transport", ["grpc", "http"])
def test_pythons_stock_exporters_record_with_a_token_and_gzip_and_print_nothing(transport):
    with Served(env=TOKEN) as server:
        records_silently(server, [sys.executable, "-c", SET_UP.format(transport=transport) + APP], WITH_TOKEN_AND_GZIP)


@pytest.mark.slow
@pytest.mark.parametrize("secured", [False, True])
def test_nodes_stock_exporters_record_and_print_nothing(secured):
    node_package("@opentelemetry/exporter-trace-otlp-grpc")
    with Served(env=TOKEN if secured else {}) as server:
        command = ["node", Path(__file__).with_name("exporter.mjs")]
        records_silently(server, command, WITH_TOKEN_AND_GZIP if secured else {})


@pytest.mark.slow
def test_opentelemetry_instrument_records_with_one_variable_and_prints_nothing():
    # In an environment of its own, since the distribution pins the SDK.
    venv.create("app-env", with_pip=True)
    subprocess.run(["app-env/bin/pip", "install", "-q", "opentelemetry-distro[otlp]"], check=True)
    Path("app.py").write_text(APP)
    with Served() as server:
        records_silently(server, ["app-env/bin/opentelemetry-instrument", "app-env/bin/python", "app.py"])


def test_each_refusal_has_its_code_and_cause():
    with Served() as server:
        damaged = refusal(server, GOOD[:-3])
        assert damaged.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert "cut short" in damaged.details()
        other_service = refusal(server, GOOD, method="/other.Service/Call")
        assert other_service.code() == grpc.StatusCode.UNIMPLEMENTED
        assert "only OTLP" in other_service.details()
        for compression in grpc.Compression.NoCompression, grpc.Compression.Gzip:
            large = refusal(server, bytes(65 << 20), compression=compression)
            assert large.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            assert "64 MB" in large.details()
        other_host = refusal(server, GOOD, options=[("grpc.default_authority", "elsewhere.invalid")])
        assert other_host.code() == grpc.StatusCode.PERMISSION_DENIED
        assert server.tool("list_runs")["total"] == 0


def test_a_server_with_a_token_needs_it():
    with Served(env=TOKEN) as server:
        assert refusal(server, GOOD).code() == grpc.StatusCode.UNAUTHENTICATED
        wrong = refusal(server, GOOD, metadata=[("authorization", "Bearer other")])
        assert wrong.code() == grpc.StatusCode.UNAUTHENTICATED
        assert server.tool("list_runs")["total"] == 0


def test_a_span_without_ids_is_a_partial_success():
    nameless = span("x")
    nameless.trace_id = bytes(16)
    with Served() as server:
        reply = export(server, request(agent("root"), nameless), compression=grpc.Compression.Deflate)
    assert ExportTraceServiceResponse.FromString(reply).partial_success.rejected_spans == 1


def test_large_calls_share_one_connection():
    bodies = [request(*(tool(str(n), trace=str(call), input="x" * 50_000) for n in range(40))) for call in range(8)]
    with (
        Served() as server,
        grpc.insecure_channel(f"127.0.0.1:{server.port}") as channel,
        ThreadPoolExecutor(8) as pool,
    ):
        assert list(pool.map(channel.unary_unary(TRACES), bodies)) == [b""] * 8
        assert [run["eventCount"] for run in server.tool("list_runs")["runs"]] == [80] * 8


def test_framing_and_compression_get_the_codes_that_grpc_specifies():
    packed = gzip.compress(GOOD)
    cases = [
        (framed(GOOD), "gzip", "0", ""),
        (framed(packed, flag=1), "gzip", "0", ""),
        (framed(b""), "identity", "0", ""),
        (framed(packed, flag=1), "identity", "13", "Compressed-Flag"),
        (framed(packed, flag=2), "gzip", "13", "Compressed-Flag"),
        (framed(GOOD)[:-1], "identity", "13", "one whole"),
        (framed(GOOD) * 2, "identity", "13", "one whole"),
        (framed(packed, flag=1), "zstd", "12", "gzip, deflate or none, and not 'zstd'"),
    ]
    with Served() as server:
        for body, encoding, code, cause in cases:
            with grpc_call(server, body, encoding=encoding) as call:
                answer = trailers(call)
            assert answer["grpc-status"] == code, (body[:5], encoding)
            assert cause in answer.get("grpc-message", "")


def test_grpc_that_a_proxy_turned_into_http_1_is_told_so():
    with Served() as server:
        reply = server.request("POST", TRACES, framed(GOOD), {"content-type": "application/grpc"})
    assert reply.status == 415
    assert b"HTTP/2" in reply.body


def test_the_http_2_parser_is_loaded_only_for_a_client_that_speaks_it():
    with Served(fresh=True) as server:

        def is_loaded():
            return any("zttp" in mapped.path for mapped in psutil.Process(server.pid).memory_maps())

        assert server.send(GOOD).status == 200
        assert not is_loaded()
        export(server, GOOD)
        assert is_loaded()


@pytest.mark.skipif(not NGINX, reason="nginx is not installed")
def test_a_call_passes_through_the_nginx_that_the_manual_sets_up(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Served(env=TOKEN) as server, nginx(tmp_path / "nginx", port, server.port):
        trusted = grpc.ssl_channel_credentials((tmp_path / "nginx/graphmind.pem").read_bytes())
        with grpc.secure_channel(f"localhost:{port}", trusted, [("grpc.enable_http_proxy", 0)]) as channel:
            channel.unary_unary(TRACES)(GOOD, timeout=60, metadata=list(server.credentials.items()))
        assert server.tool("list_runs")["total"] == 1
