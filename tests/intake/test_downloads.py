"""What people download from Jaeger, Tempo and Langfuse, and what the Collector writes. The samples are made up."""

import base64
import gzip
import json
import os
import re
import shutil
from pathlib import Path

import pytest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from graphmind import StoreError
from tests.runs.desk import Desk, everything
from tests.spans import agent, request, run_id
from tests.support import DATA, cli

DOWNLOADS = DATA / "downloads"
JAEGER, GRAFANA, LANGFUSE = (
    json.loads((DOWNLOADS / f"{name}.json").read_text()) for name in ("jaeger", "grafana", "langfuse")
)
RUN = "run_0af7651916cd43dd8448eb211c80319c"
LOGGED = sorted((DATA / "traces/otel-openai-v2-logs").glob("0*"))


def dumps(*documents):
    return "\n".join(map(json.dumps, documents)).encode()


def from_tempos_api():
    """Tempo itself writes ids in base64, and calls the scopes by their present name."""
    text = (
        json.dumps(GRAFANA)
        .replace("instrumentationLibrarySpans", "scopeSpans")
        .replace("instrumentationLibrary", "scope")
    )
    for id in RUN[4:], "00f067aa0ba902b7", "b7ad6b7169203331", "53995c3f42cd8ad8":
        text = text.replace(id, base64.b64encode(bytes.fromhex(id)).decode())
    return json.loads(text)


def from_langfuses_viewer():
    def as_text(fields):
        return fields | {key: json.dumps(fields[key]) for key in ("input", "output", "metadata") if fields.get(key)}

    trace = as_text(LANGFUSE)
    return {"trace": trace, "observations": [as_text(each) for each in trace.pop("observations")]}


def from_langfuses_blob_storage(observation):
    row = {re.sub("[A-Z]", lambda upper: f"_{upper[0].lower()}", key): value for key, value in observation.items()}
    times = {key: row[key].replace("T", " ").replace("Z", "000") for key in ("start_time", "end_time")}
    return row | times | {"provided_model_name": row.pop("model", ""), "model": None, "tags": ["beta"]}


FORMS = {
    "Jaeger's viewer": dumps(JAEGER),
    "one Jaeger trace": dumps(JAEGER["data"][0]),
    "Jaeger without leading zeros": dumps(JAEGER).replace(b'ID": "00f0', b'ID": "f0').replace(b'"0af7', b'"af7'),
    "Jaeger from an older exporter": dumps(JAEGER).replace(b'"key": "event"', b'"key": "message"'),
    "Jaeger's API 3": dumps({"result": {"resourceSpans": from_tempos_api()["batches"]}}),
    "Grafana": dumps(GRAFANA),
    "Tempo's API": dumps(from_tempos_api()),
    "Tempo's API 2": dumps({"trace": {"resourceSpans": from_tempos_api()["batches"]}, "metrics": {}}),
    "Langfuse's API": dumps(LANGFUSE),
    "Langfuse's viewer": dumps(from_langfuses_viewer()),
    "Langfuse's observations as lines": dumps(*LANGFUSE["observations"]),
    "Langfuse's list of observations": dumps({"data": LANGFUSE["observations"], "meta": {"page": 1}}),
    "Langfuse's blob storage": dumps(*map(from_langfuses_blob_storage, LANGFUSE["observations"])),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_download_tells_the_same_story(sqlite_desk, form):
    assert sqlite_desk.load(FORMS[form]) == [RUN]
    detail = sqlite_desk.ask("get_run", runId=RUN)
    run = detail["run"]
    assert run["app"] == "shop"
    assert run["status"] == "error"
    assert run["durationMs"] == 900
    assert run["tokens"] == {"inputTokens": 1000, "outputTokens": 100, "cacheReadTokens": 800}
    assert run["costUsd"] == pytest.approx(0.0025)
    parents = {node["nodeId"]: node["parentId"] for node in detail["nodes"]}
    model = next(node for node in parents if node.startswith("llm:"))
    assert parents == {"agent:support": None, model: "agent:support", "tool:refund": "agent:support"}
    (failure,) = sqlite_desk.ask("find_errors")["errors"]
    assert failure["nodeId"] == "tool:refund"
    assert failure["errorName"] == "ValueError"
    assert failure["message"] == "card expired"
    assert sqlite_desk.ask("get_node", runId=RUN, nodeId="tool:refund")["instances"][0]["input"] == {"order": "ORD-7"}


def test_a_langfuse_trace_without_a_root_gets_one_with_its_name_input_and_ending(sqlite_desk):
    sqlite_desk.load(dumps(LANGFUSE | {"observations": LANGFUSE["observations"][1:]}))
    run = sqlite_desk.ask("get_run", runId=RUN)["run"]
    assert run["status"] == "error"
    assert run["errorCount"] == 1
    assert sqlite_desk.ask("get_node", runId=RUN, nodeId="chain:ticket")["instances"][0]["input"] == "Refund ORD-7"


def test_langfuses_zeros_are_not_taken_for_counts_or_a_price(sqlite_desk):
    unknown = {"model": "my-own", "usageDetails": {}, "usage": {"input": 0, "output": 0}, "costDetails": {"total": 0}}
    sqlite_desk.load(dumps(LANGFUSE["observations"][1] | unknown))
    run = sqlite_desk.ask("get_run", runId=RUN)["run"]
    assert "costUsd" not in run
    assert not sqlite_desk.ask("get_node", runId=RUN, nodeId="llm:answer")["instances"][0].get("usage")


def test_a_langfuse_observation_brings_its_traces_tags_and_release_and_a_lone_total_cost(sqlite_desk):
    own = {"tags": ["beta"], "release": "v42", "costDetails": {}, "calculatedTotalCost": None, "totalCost": 0.25}
    sqlite_desk.load(dumps(LANGFUSE["observations"][1] | own))
    run = sqlite_desk.ask("get_run", runId=RUN)["run"]
    assert run["labels"] == {"release": "v42", "tags": ["beta"]}
    assert run["costUsd"] == 0.25


def test_a_jaeger_log_keeps_a_message_that_is_not_its_name(sqlite_desk):
    (trace,) = JAEGER["data"]
    fields = [{"key": "message", "value": "Hello"}, {"key": "message", "value": "greeted"}]
    sqlite_desk.load(dumps(trace | {"spans": [trace["spans"][0] | {"tags": [], "logs": [{"fields": fields}]}]}))
    (node,) = sqlite_desk.ask("get_run", runId=RUN)["nodes"]
    (execution,) = sqlite_desk.ask("get_node", runId=RUN, nodeId=node["nodeId"])["instances"]
    assert execution["attributes"]["span.events"] == [{"name": "greeted", "attributes": {"message": "Hello"}}]


def with_lengths(*bodies):
    return b"".join(len(body).to_bytes(4) + body for body in bodies)


def metrics():
    made = ExportMetricsServiceRequest()
    listed = made.resource_metrics.add().scope_metrics.add().metrics
    listed.add(name="sixteen.letters.", description="Calls made").sum.data_points.add(as_int=3)
    return made.SerializeToString()


@pytest.mark.parametrize("saved", [bytes, gzip.compress])
def test_the_collectors_file_equals_its_requests_one_by_one(sqlite_desk, tmp_path, saved):
    with Desk(tmp_path / "clean.db") as clean:
        clean.load(*LOGGED)
        sqlite_desk.load(saved(with_lengths(b"", metrics(), *(file.read_bytes() for file in LOGGED))))
        assert everything(sqlite_desk.ask) == everything(clean.ask)


BAD = {
    "Jaeger with a bad time": (dumps(JAEGER).replace(b'"duration": 900000', b'"duration": "long"'), "duration"),
    "Jaeger with a bad id": (dumps(JAEGER).replace(b"b7ad6b", b"nothex"), "hex digits"),
    "Langfuse with a bad time": (dumps(LANGFUSE).replace(b"2026-09-21T", b"21/09/2026 "), "Langfuse trace"),
    "Langfuse's list": (dumps({"data": [LANGFUSE | {"observations": ["a", "b"]}]}), "Download each trace"),
    "Jaeger's error": (dumps({"data": None, "errors": [{"code": 404, "msg": "trace not found"}]}), "trace not found"),
    "the error of Jaeger's API 3": (dumps({"error": {"httpCode": 500, "message": "no trace"}}), "no trace'"),
    "Langfuse's error": (dumps({"message": "Trace not found", "error": "LangfuseNotFoundError"}), "Trace not found"),
    "a cut request": (with_lengths(request(agent("a")), request(agent("b")))[:-3], "cut short"),
    "a cut length": (with_lengths(request(agent("a"))) + b"\0\0", "cut short"),
    "an impossible length": (with_lengths(request(agent("a"))) + b"\xff" * 9, "256 MB"),
    "zstd": (with_lengths(b"\x28\xb5\x2f\xfd packed"), "zstd"),
    "only metrics": (metrics(), "no spans"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_download_is_refused_with_its_cause(sqlite_desk, case):
    content, cause = BAD[case]
    with pytest.raises(StoreError, match=cause):
        sqlite_desk.load(content)
    assert not Path("runs.db").exists()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_an_archive_is_named_as_one(sqlite_desk, kind):
    with pytest.raises(StoreError, match=r"archive\. Unpack it"):
        sqlite_desk.load(Path(shutil.make_archive("traces", kind, DOWNLOADS)))


def test_a_folder_gives_its_runs_and_passes_over_the_rest():
    Path("deep/er").mkdir(parents=True)
    Path("deep/er/trace.pb").write_bytes(request(agent("root")))
    Path("deep/.hidden.json").write_text("{")
    for name, text in {
        "README.md": "# Notes",
        "app.log": "[INFO] up",
        "a.json": '{"batches": 3}',
        "logs.pb": "",
    }.items():
        Path("deep", name).write_text(text)
    os.mkfifo("deep/pipe")
    Path("deep/loop").symlink_to(".")
    done = cli("import", "deep")
    assert done.stdout.strip().endswith(run_id())
    assert done.stderr == "Found no runs in deep/README.md, deep/a.json, deep/app.log, deep/logs.pb.\n"


def test_the_database_in_the_folder_is_passed_over():
    Path("trace.pb").write_bytes(request(agent("root")))
    cli("import", ".")
    assert "runs.db" in cli("import", ".").stderr


def test_a_damaged_file_in_a_folder_is_an_error():
    Path("cut.json").write_bytes(dumps(JAEGER)[:-9])
    Path("trace.pb").write_bytes(request(agent("root")))
    done = cli("import", ".", code=1)
    assert "Cannot import cut.json" in done.stderr
    assert run_id() in done.stdout


@pytest.mark.parametrize("empty", [b"", b'{"resourceLogs": []}', b"\n\x04\x12\x02\x12\x00"])
def test_an_empty_log_is_no_error_among_other_files(empty):
    Path("logs").write_bytes(empty)
    Path("trace.pb").write_bytes(request(agent("root")))
    assert cli("import", "logs", "trace.pb").stderr == "Found no runs in logs.\n"
