"""Decoding OTLP: one bad value never costs the others."""

import json

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from graphmind import InputError
from graphmind.intake import otlp
from graphmind.runs.model import batches
from tests.spans import agent, request, span
from tests.support import DATA

TRACE = "ab" * 16


def json_span(id, **fields):
    times = {"startTimeUnixNano": "1790000000000000001", "endTimeUnixNano": "1790000000000000009"}
    return {"traceId": TRACE, "spanId": f"{id:016x}", "name": "step"} | times | fields


def body(*spans):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}).encode()


def with_value(value, key="odd", **others):
    pairs = [{"key": name, "value": {"stringValue": text}} for name, text in ({"plain": "kept"} | others).items()]
    spans = json_span(1, attributes=[{"key": key, "value": "VALUE"}, *pairs]), json_span(2)
    return body(*spans).replace(b'"VALUE"', value)


VALUES = {
    b'{"intValue": "42"}': 42,
    b'{"intValue": 42.0}': 42,
    b'{"intValue": "9007199254740993"}': 9007199254740993,
    b'{"intValue": 1e19}': 1e19,
    b'{"intValue": "1e19"}': 1e19,
    b'{"intValue": 10000000000000000000000}': 10**22,
    b'{"intValue": 1.5}': 1.5,
    b'{"intValue": "many"}': "many",
    b'{"intValue": NaN}': None,
    b'{"doubleValue": NaN}': None,
    b'{"doubleValue": -Infinity}': None,
    b'{"doubleValue": 1e999}': None,
    b'{"doubleValue": null}': None,
    b'{"doubleValue": "0.5"}': 0.5,
    b'{"stringValue": 5}': 5,
    b'{"stringValue": "cut \\ud83d"}': "cut \ufffd",
    b'{"stringValue": "caf\xe9"}': "caf\ufffd",
    b'{"string_value": "snake"}': "snake",
    b'{"boolValue": false}': False,
    b'{"arrayValue": {"values": [{"intValue": 1e19}, {"stringValue": "a"}, {}]}}': [1e19, "a", None],
    b'{"arrayValue": [1, 2]}': [1, 2],
    b'{"kvlistValue": {"values": [{"key": "k", "value": {"doubleValue": NaN}}]}}': {"k": None},
    b'{"futureValue": "new"}': {"futureValue": "new"},
    b'"bare"': "bare",
}


@pytest.mark.parametrize("value", VALUES, ids=lambda value: ascii(value[:40]))
def test_an_odd_value_costs_neither_its_neighbours_nor_the_batch(sqlite_desk, value):
    received = otlp.from_json("traces", with_value(value))
    sqlite_desk.store.write_all(batches(received, "live"))
    first, _ = sqlite_desk.ask("get_node", runId=f"run_{TRACE}", nodeId="custom:step")["instances"]
    assert first["attributes"] == {"odd": VALUES[value], "plain": "kept"}


@pytest.mark.parametrize("count", [b"1e19", b"NaN", b"10000000000000000000000", b"-Infinity"])
def test_an_impossible_token_count_is_stored_as_no_count(desk, count):
    call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"}
    sent = with_value(b'{"intValue": %b}' % count, "gen_ai.usage.input_tokens", **call)
    desk.store.write_all(batches(otlp.from_json("traces", sent), "live"))
    run = desk.ask("get_run", runId=f"run_{TRACE}")["run"]
    assert run["eventCount"] == 4
    assert not run.get("tokens", {}).get("inputTokens")


@pytest.mark.parametrize("bad", [7, json_span(2, startTimeUnixNano="noon"), json_span(2, spanId="é"), {"name": 5}])
def test_a_span_that_cannot_be_read_is_rejected_alone(bad):
    received = otlp.from_json("traces", body(json_span(1), bad, json_span(3)))
    assert [int(execution.id, 16) for execution in received] == [1, 3]
    assert received.rejected == 1
    assert "not valid" in received.reason


def test_a_request_with_no_readable_span_is_an_error():
    with pytest.raises(InputError, match="name"):
        list(otlp.from_json("traces", body({"name": 5})))


def test_a_number_too_long_for_python_is_kept_as_text():
    first, _ = otlp.from_json("traces", with_value(b'{"intValue": %b}' % (b"9" * 5000)))
    assert first.attributes["odd"] == "9" * 5000


def test_a_time_written_as_a_float_keeps_its_digits():
    (execution,) = otlp.from_json("traces", body(json_span(1, startTimeUnixNano=1.79000000001e18)))
    assert execution.started == 1_790_000_000_010_000_000


def test_null_stands_for_a_default():
    nulls = dict.fromkeys(["parentSpanId", "kind", "attributes", "events", "status", "flags"])
    assert list(otlp.from_json("traces", body(json_span(1, **nulls)))) == list(
        otlp.from_json("traces", body(json_span(1)))
    )


@pytest.mark.parametrize("snake_case", [False, True])
def test_json_and_protobuf_of_every_capture_give_equal_executions(snake_case):
    compared = 0
    for listing in sorted((DATA / "traces").glob("*/requests.json")):
        for sent in json.loads(listing.read_text()):
            if sent["file"].endswith(".pb"):
                signal, data = sent["path"].rpartition("/")[2], listing.with_name(sent["file"]).read_bytes()
                parsed = (ExportLogsServiceRequest if signal == "logs" else ExportTraceServiceRequest).FromString(data)
                printed = MessageToJson(parsed, preserving_proto_field_name=snake_case).encode()
                assert list(otlp.from_json(signal, printed)) == list(otlp.from_protobuf(signal, data))
                compared += 1
    assert compared > 5


def test_a_protobuf_string_that_is_cut_inside_a_character_is_refused_with_the_cause():
    sent = request(agent("root"), span("cut", attributes={"note": "thumbs ###"})).replace(b"###", b"\xf0\x9f\x91")
    with pytest.raises(InputError, match="not UTF-8"):
        otlp.from_protobuf("traces", sent)
