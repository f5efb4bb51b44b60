"""Requests that are small to send and huge to decode."""

import gzip
import json
from pathlib import Path

import grpc
import psutil
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from graphmind.intake import otlp
from graphmind.intake.otlp import limits
from tests.serving import Served
from tests.spans import agent, request
from tests.web.test_grpc import TRACES, refusal

MANY = 4_000_000
SPANS, PARTS = "100,000 spans or log records", "1,000,000 spans, attributes"
LOGS = "/opentelemetry.proto.collector.logs.v1.LogsService/Export"


def nested(*numbers, count=MANY, item=b""):
    """Protobuf with that many of a message at this path of field numbers."""
    content = (bytes([numbers[-1] << 3 | 2, len(item)]) + item) * count
    for number in reversed(numbers[:-1]):
        size = [len(content) >> shift & 0x7F | 0x80 for shift in (0, 7, 14)] + [len(content) >> 21]
        content = bytes([number << 3 | 2, *size]) + content
    return content


def listed(*keys, item="{}", count=MANY):
    return "".join(f'{{"{key}":[' for key in keys) + ",".join([item] * count) + "]}" * len(keys)


IN_JSON = "resourceSpans", "scopeSpans", "spans"
HUGE = {
    "spans": ("traces", lambda: nested(1, 2, 2), SPANS),
    "log records": ("logs", lambda: nested(1, 2, 2), SPANS),
    "resources": ("traces", lambda: nested(1), PARTS),
    "events": ("traces", lambda: nested(1, 2, 2, 11), PARTS),
    "items of a list": ("logs", lambda: nested(1, 2, 2, 5, 5, 1), PARTS),
    "spans in JSON": ("traces", lambda: listed(*IN_JSON).encode(), PARTS),
    "fewer spans in JSON": ("traces", lambda: listed(*IN_JSON, count=100_001).encode(), SPANS),
    "log records in JSON": ("logs", lambda: listed("resourceLogs", "scopeLogs", "logRecords").encode(), PARTS),
    "numbers for spans": ("traces", lambda: listed(*IN_JSON, item="0").encode(), PARTS),
    "events in UTF-16": ("traces", lambda: listed('\\"•', *IN_JSON, "events").encode("utf-16"), PARTS),
}


def peak_megabytes(server):
    status = Path(f"/proc/{server.pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


@pytest.mark.skipif(not psutil.LINUX, reason="reads the peak of memory from /proc")
def test_a_request_of_too_many_parts_is_refused_before_it_is_decoded():
    with Served(fresh=True) as server:
        assert server.send(request(agent("root"))).status == 200
        idle = peak_megabytes(server)
        for what, (signal, make, limit) in HUGE.items():
            body = make()
            kind = "x-protobuf" if body.startswith(b"\n") else "json"
            headers = {"content-type": f"application/{kind}", "content-encoding": "gzip"}
            reply = server.request("POST", f"/v1/{signal}", gzip.compress(body, 1), headers)
            assert reply.status == 413, what
            assert limit.encode() in reply.body, what
            assert peak_megabytes(server) < idle + 120, what
        for method, last, limit in (TRACES, (), SPANS), (LOGS, (), SPANS), (TRACES, (11,), PARTS):
            refused = refusal(server, nested(1, 2, 2, *last), method=method, compression=grpc.Compression.Gzip)
            assert refused.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
            assert limit in refused.details()
        headers = {"content-type": "application/json", "content-encoding": "gzip"}
        assert server.request("POST", "/api/scores", gzip.compress(listed("value").encode()), headers).status == 413
        assert peak_megabytes(server) < idle + 120
        assert server.tool("list_runs")["total"] == 1


def test_the_limit_on_spans_is_exact():
    limits.check_protobuf("traces", nested(1, 2, 2, count=100_000))
    otlp.from_json("traces", listed(*IN_JSON, count=100_000).encode())
    with pytest.raises(limits.TooManyError):
        limits.check_protobuf("traces", nested(1, 2, 2, count=50_000) + nested(1, 2, 2, count=50_001))


def test_what_only_resembles_a_fraction_counts(monkeypatch):
    monkeypatch.setattr(limits, "MAX_PARTS", 1000)
    with pytest.raises(limits.TooManyError):
        limits.check_protobuf("logs", nested(1, 2, 2, 5, 5, 1, count=20_000, item=b"\x0a\x07letters"))
    with pytest.raises(limits.TooManyError):
        limits.check_json(listed("values", item='"doubleValue"', count=2000).encode())


def test_embeddings_and_texts_full_of_punctuation_are_not_too_many():
    sent = ExportTraceServiceRequest()
    span = sent.resource_spans.add().scope_spans.add().spans.add()
    span.attributes.add(key="vector").value.array_value.values.add(double_value=0.5)
    vector = span.attributes[0].value.array_value
    vector.MergeFromString(vector.SerializeToString() * 1_100_000)
    span.attributes.add(key="text").value.string_value = "\x12\x00" * 1_100_000
    limits.check_protobuf("traces", sent.SerializeToString())
    limits.check_json(listed("values", item='{"doubleValue":0.5}', count=1_100_000).encode())
    limits.check_json(json.dumps(["\\", '"' + "{},[" * 1_100_000]).encode())


@pytest.mark.parametrize("damage", [b"\xff" * 11, b"\x0a\xff\xff\xff\x7f", b"\x0a"])
def test_damage_is_left_for_the_decoder_to_name(damage):
    body = nested(1, 2, 2, 11, count=200_000) + damage
    limits.check_protobuf("traces", body)
    with pytest.raises(ValueError, match="cut short"):
        otlp.from_protobuf("traces", body)
