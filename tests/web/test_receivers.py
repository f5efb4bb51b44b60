"""OTLP over HTTP, against a real server."""

import gzip
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.postgres import Postgres, free_port
from tests.runs.desk import Desk, everything
from tests.serving import Served
from tests.spans import agent, llm, request, run_id, span, span_id, tool
from tests.support import DATA, ROOT, cli, eventually

PROTOBUF, JSON = {"content-type": "application/x-protobuf"}, {"content-type": "application/json; charset=utf-8"}
GZIP = {"content-encoding": "gzip"}
GOOD = request(agent("root"))


def test_every_capture_gives_the_same_answers_sent_as_imported(db, tmp_path):
    with (
        Served(env={"GRAPHMIND_BASE_URL": "http://127.0.0.1:4747"}, port=free_port()) as server,
        Desk(tmp_path / "imported.db") as imported,
    ):
        for capture in sorted((DATA / "traces").iterdir()):
            server.send_capture(capture.name)
            imported.load(*sorted(capture.glob("0*")))
        assert str(everything(server.tool)).replace("'live'", "'import'") == str(everything(imported.ask))


def test_each_bad_body_gets_its_status_in_its_own_encoding_and_the_server_stays_up():
    cases = [
        (GOOD[:-3], PROTOBUF, 400),
        (b"\xff" * 99, PROTOBUF, 400),
        (b'{"resourceSpans": []}', PROTOBUF, 400),
        (GOOD, JSON, 400),
        (b'{"resourceSpans": [', JSON, 400),
        (b"[]", JSON, 400),
        (b'{"resourceSpans": "x"}', JSON, 400),
        (b'{"resourceSpans": [{"scopeSpans": [{"spans": [{"name": 5}]}]}]}', JSON, 400),
        (b'{"resourceLogs": []}', JSON, 400),
        (b"[" * 100_000, JSON, 400),
        (GOOD, PROTOBUF | GZIP, 400),
        (gzip.compress(GOOD)[:-9], PROTOBUF | GZIP, 400),
        (GOOD, PROTOBUF | {"content-encoding": "br"}, 415),
        (GOOD, {"content-type": "text/plain"}, 415),
        (GOOD, {}, 415),
    ]
    with Served() as server:
        for body, headers, status in cases:
            reply = server.request("POST", "/v1/traces", body, headers)
            in_protobuf = headers.get("content-type") == PROTOBUF["content-type"]
            message = Status.FromString(reply.body).message if in_protobuf else json.loads(reply.body)["message"]
            assert reply.status == status, (body[:30], headers)
            assert len(message) > 20
        assert server.request("GET", "/v1/traces").status == 405
        assert server.request("POST", "/v1/profiles").status == 404
        with socket.create_connection(("127.0.0.1", server.port)) as hangs_up:
            hangs_up.sendall(
                b"POST /v1/traces HTTP/1.1\r\nhost: localhost\r\n"
                b"content-type: application/json\r\ncontent-length: 99\r\n\r\n{"
            )
        assert server.tool("list_runs")["total"] == 0
        assert server.send(GOOD).status == 200


def test_good_bodies_get_an_empty_reply_in_their_encoding():
    two_members = gzip.compress(GOOD[:9]) + gzip.compress(GOOD[9:])
    cases = [
        (b"", PROTOBUF, b""),
        (b"{}", JSON, b"{}"),
        (iter([two_members[:5], two_members[5:]]), PROTOBUF | GZIP, b""),
        (zlib.compress(GOOD), PROTOBUF | {"content-encoding": "deflate"}, b""),
    ]
    with Served() as server:
        for body, headers, expected in cases:
            reply = server.request("POST", "/v1/traces", body, headers)
            assert reply.status == 200
            assert reply.body == expected
            assert reply.headers["content-type"] == headers["content-type"].partition(";")[0]
        assert server.tool("list_runs")["total"] == 1


def test_metrics_are_accepted_and_not_kept():
    with Served() as server:
        assert server.post("/v1/metrics", {"resourceMetrics": [{"scopeMetrics": []}]}).body == b"{}"
        assert server.send(b"\n\x00", "/v1/metrics").status == 200
        assert server.tool("list_runs")["total"] == 0


def test_spans_without_valid_ids_are_a_partial_success():
    nameless = span("x")
    nameless.trace_id = bytes(16)
    with Served() as server:
        outcome = ExportTraceServiceResponse.FromString(
            server.send(request(agent("root"), nameless)).body
        ).partial_success
        assert outcome.rejected_spans == 1
        assert "trace id" in outcome.error_message
        assert server.tool("list_runs")["total"] == 1
        ordinary = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{"body": {"stringValue": "started"}}]}]}]}
        assert json.loads(server.post("/v1/logs", ordinary).body)["partialSuccess"]["rejectedLogRecords"] == "1"


def test_an_oversized_body_is_refused_before_it_fills_memory():
    megabyte = bytes(1 << 20)
    with Served(fresh=True) as server:
        idle = psutil.Process(server.pid).memory_info().rss
        assert server.request("POST", "/v1/traces", gzip.compress(megabyte) * 2000, PROTOBUF | GZIP).status == 413
        assert server.request("POST", "/v1/traces", iter([megabyte] * 65), PROTOBUF).status == 413
        assert server.request("POST", "/v1/traces", None, PROTOBUF | {"content-length": str(10**10)}).status == 413
        peak = next(line for line in Path(f"/proc/{server.pid}/status").read_text().splitlines() if "VmHWM" in line)
        assert int(peak.split()[1]) * 1024 < idle + 250e6
        assert server.send(GOOD).status == 200


def test_all_that_was_acknowledged_survives_a_kill_and_tools_answer_meanwhile(desk):
    bodies = [request(*(llm(str(n), trace=str(batch), input=["x" * 500]) for n in range(500))) for batch in range(10)]
    with Served() as server, ThreadPoolExecutor() as pool:
        sending = pool.submit(lambda: [server.send(body).status for body in bodies])
        totals = set()
        while not sending.done():
            totals.add(server.tool("list_runs")["total"])
        server.kill()
    assert sending.result() == [200] * 10
    assert len(totals) > 2
    assert sum(run["eventCount"] for run in desk.ask("list_runs")["runs"]) == 2 * 5000


def test_two_servers_take_interleaved_spans_of_the_same_traces(desk):
    story = [
        (agent, "root", {"error": "boom"}),
        (tool, "t", {"error": "boom"}),
        *((llm, f"m{n}", {}) for n in range(8)),
    ]
    spans = [build(id, trace=str(trace), **options) for trace in range(20) for build, id, options in story]

    def send(seed):
        shuffled = random.Random(seed).sample(spans, len(spans))
        return {servers[(seed + n) % 2].send(request(*shuffled[n * 5 : n * 5 + 5])).status for n in range(40)}

    with Served() as one, Served() as two, ThreadPoolExecutor(4) as pool:
        servers = one, two
        assert list(pool.map(send, range(4))) == [{200}] * 4
    listed = desk.ask("list_runs")
    totals = {
        (run["status"], run["eventCount"], run["errorCount"], run["tokens"]["inputTokens"]) for run in listed["runs"]
    }
    assert listed["total"] == 20
    assert totals == {("error", 22, 1, 800)}
    assert {error["occurrences"] for error in desk.ask("find_errors")["errors"]} == {20}


def test_while_postgres_restarts_senders_are_told_to_retry_and_nothing_acknowledged_is_lost(postgres):
    replies, done = [], threading.Event()

    def keep_sending():
        while not done.wait(0.005):
            replies.append(server.send(request(llm(str(len(replies))))))

    def last_is(status):
        return lambda: [reply.status for reply in replies[-3:]] == [status] * 3

    with Postgres() as own, Served("--db", own.new_database()) as server, ThreadPoolExecutor() as pool:
        sending = pool.submit(keep_sending)
        try:
            eventually(last_is(200))
            own.stop()
            eventually(last_is(503))
            own.start()
            eventually(last_is(200))
        finally:
            done.set()
        sending.result()
        stored = {
            step[0] for step in json.loads(server.request("GET", f"/api/timeline?runId={run_id()}").body)["steps"]
        }
        assert "hunter2" not in server.stderr + str(replies) + str(server.request("GET", "/api/status"))
    assert {(reply.status, reply.headers["retry-after"]) for reply in replies} == {(200, None), (503, "1")}
    assert {span_id(str(n)) for n, reply in enumerate(replies) if reply.status == 200} <= stored


def test_retention_keeps_pruning_and_is_off_unless_asked(desk):
    desk.send(agent("root"))
    with Served() as server:
        time.sleep(0.2)
        assert server.tool("list_runs")["total"] == 1
    with Served("--older-than", "1s") as server:
        for _ in range(2):
            eventually(lambda: server.tool("list_runs")["total"] == 0)
            assert server.send(GOOD).status == 200


def test_a_busy_port_is_named():
    with Served() as server:
        assert (
            f"Port {server.port} is already in use" in cli("serve", "--no-open", "--port", server.port, code=1).stderr
        )


def test_a_real_framework_records_with_one_variable():
    with Served() as server:
        example = [sys.executable, ROOT / "examples/otlp_agent.py"]
        subprocess.run(example, env=os.environ | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}, check=True)
        (failure,) = server.tool("find_errors")["errors"]
    assert failure["app"] == "refund-agent"
    assert failure["runStatus"] == "error"
    assert failure["nodeId"] == "tool:issue_refund"
