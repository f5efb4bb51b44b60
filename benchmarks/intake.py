"""Spans over HTTP into both engines, beside a bare loop: python -m benchmarks.intake [REQUESTS]

Each request goes to the loop and to each server in turn, so other load on the machine falls on all alike. A request
counts when its 200 has come, which is after the commit. Masking and the text index are on.
"""

import os
import sys
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path

import grpc
import psutil

from benchmarks import load
from benchmarks.report import Report, seconds
from tests.postgres import Postgres
from tests.serving import Served
from tests.spans import agent, llm, request, tool


def send(server: Served, body: bytes) -> None:
    assert server.send(body).status == 200


def throughput(report: Report, postgres: Postgres, name: str, bodies: list[bytes], judged: bool) -> None:
    spans = len(bodies) * load.SPANS_A_REQUEST
    taken: Counter[str] = Counter()
    with (
        closing(load.bare_database(Path(f"bare {name}.db"))) as bare,
        Served("--db", f"{name}.db") as sqlite,
        Served("--db", postgres.new_database()) as shared,
    ):
        idle = psutil.Process(sqlite.process.pid).memory_info().rss / 1e6
        for body in bodies:
            taken["bare"] += seconds(load.bare_store, bare, body)
            taken["sqlite"] += seconds(send, sqlite, body)
            taken["postgres"] += seconds(send, shared, body)
        assert sqlite.tool("list_runs")["total"] == shared.tool("list_runs")["total"] == spans // 20
    size = sum(file.stat().st_size for file in Path().glob(f"{name}.db*")) // spans
    of_bare, of_sqlite = taken["bare"] / taken["sqlite"], taken["sqlite"] / taken["postgres"]
    figures = [
        ("bare loop", f"{spans / taken['bare']:,.0f} spans/s", "", True),
        ("SQLite", f"{spans / taken['sqlite']:,.0f} spans/s, {of_bare:.2f} of the loop", "0.4", of_bare >= 0.4),
        (
            "PostgreSQL",
            f"{spans / taken['postgres']:,.0f} spans/s, {of_sqlite:.2f} of SQLite",
            "half",
            of_sqlite >= 0.5,
        ),
        ("on disk", f"{size:,} bytes a span", "800", size <= 800),
        ("idle server", f"{idle:.0f} MB", "120", idle < 120),
    ]
    for what, value, target, met in figures:
        report.figure(f"{name}, {what}", value, target * judged, met)


def encodings(report: Report, bodies: list[bytes]) -> None:
    def send_json(server: Served, body: bytes) -> None:
        assert server.request("POST", "/v1/traces", body, {"content-type": "application/json"}).status == 200

    taken: Counter[str] = Counter()
    with (
        Served("--db", "protobuf.db") as protobuf,
        Served("--db", "json.db") as json,
        Served("--db", "grpc.db") as over_grpc,
        grpc.insecure_channel(f"127.0.0.1:{over_grpc.port}") as channel,
    ):
        export = channel.unary_unary("/opentelemetry.proto.collector.trace.v1.TraceService/Export")
        for body in bodies:
            taken["protobuf"] += seconds(send, protobuf, body)
            taken["JSON"] += seconds(send_json, json, load.as_json(body))
            taken["gRPC"] += seconds(export, body)
        assert {server.tool("list_runs")["total"] for server in (protobuf, json, over_grpc)} == {len(bodies) * 25}
    for name, target in ("JSON", "0.6"), ("gRPC", ""):
        rate, ratio = len(bodies) * load.SPANS_A_REQUEST / taken[name], taken["protobuf"] / taken[name]
        report.figure(name, f"{rate:,.0f} spans/s, {ratio:.2f} of protobuf over HTTP", target, ratio >= 0.6)


def long_trace(report: Report, postgres: Postgres, length: int = 6000) -> None:
    """If a span cost more in a longer trace, the last ones would be slower than a short trace's sent between them."""
    for engine, db in ("SQLite", "long.db"), ("PostgreSQL", postgres.new_database()):
        with Served("--db", db) as server:

            def body(number: int, trace: str) -> bytes:
                call = {"id": str(number), "start": 2 * number, "trace": trace}
                return request(tool(**call, error="no") if number % 3 else llm(**call, response=str(number)))

            for number in range(length - 500):
                send(server, body(number, "long"))
            late = short = 0.0
            for number in range(length - 500, length):
                late += seconds(send, server, body(number, "long"))
                short += seconds(send, server, body(number, f"short {number // 100}"))
            send(server, request(agent("root", trace="long")))
        value = f"{late / 500 * 1000:.1f} ms a span at {length:,} spans, {late / short:.2f} times that at 100"
        report.figure(f"one span a request, {engine}", value, "1.5", late / short < 1.5)


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 40
    report = Report()
    with tempfile.TemporaryDirectory() as folder, Postgres(durable=True) as postgres:
        os.chdir(folder)
        os.environ["XDG_DATA_HOME"] = folder
        throughput(report, postgres, "few words", list(load.requests(count)), judged=True)
        throughput(report, postgres, "prose", list(load.requests(count, load.prose)), judged=False)
        encodings(report, list(load.requests(count)))
        long_trace(report, postgres)
    sys.exit(report.missed)


if __name__ == "__main__":
    main()
