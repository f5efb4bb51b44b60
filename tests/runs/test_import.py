"""Trace files as people have them, and exports."""

import gzip
import json
import resource
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from graphmind import StoreError
from graphmind.intake.files import archive, reading
from graphmind.runs.model import Batch, Execution, Failure, RunUpdate
from tests.runs.desk import Desk, everything
from tests.spans import agent, request, run_id, span, tool
from tests.support import DATA, cli

TEXT = (DATA / "traces/vercel-ai-7/01.json").read_text("utf-8")
DOCUMENT = json.loads(TEXT)
LINE = json.dumps(DOCUMENT)
PROTOBUF = (DATA / "traces/pydantic-ai/01.pb").read_bytes()
CONSOLE = (DATA / "traces/pydantic-ai/console.txt").read_bytes()
SAVED = {
    "indented": json.dumps(DOCUMENT, indent=2).encode(),
    "after blank lines": b"\n\n" + LINE.encode(),
    "by Notepad": json.dumps(DOCUMENT, indent=2).replace("\n", "\r\n").encode("utf-8-sig"),
    "by PowerShell": LINE.encode("utf-16"),
    "as an array": json.dumps([DOCUMENT]).encode(),
    "by the Collector": "\n".join(['{"resourceMetrics": []}', LINE, '{"resourceLogs": []}', LINE, ""]).encode(),
    "gzipped in two members": gzip.compress(LINE[:99].encode()) + gzip.compress(LINE[99:].encode()),
    "with upper-case ids": LINE.replace(
        "17870d1607c503d9c1efd3a352ff0b29", "17870D1607C503D9C1EFD3A352FF0B29"
    ).encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_gives_the_same_run_however_it_was_saved(sqlite_desk, tmp_path, monkeypatch, way):
    with Desk(tmp_path / "clean.db") as clean:
        clean.load(TEXT.encode())
        monkeypatch.setattr(reading, "_CHUNK", 7)
        sqlite_desk.load(SAVED[way])
        assert everything(sqlite_desk.ask) == everything(clean.ask)


def test_json_from_protobufs_stock_printer_is_read_too(sqlite_desk):
    printed = MessageToJson(
        ExportTraceServiceRequest.FromString(request(agent("root", error="x"))), preserving_proto_field_name=True
    )
    assert sqlite_desk.load(printed.encode()) == [run_id()]
    assert sqlite_desk.run()["status"] == "error"


def test_protobuf_that_starts_like_json_is_still_protobuf(sqlite_desk):
    (body,) = (body for n in range(99) if (body := request(span("a", name="x" * n))).startswith(b"\n{"))
    assert sqlite_desk.load(body) == [run_id()]


def test_half_an_emoji_does_not_spoil_a_file(sqlite_desk):
    (run,) = sqlite_desk.load(LINE.replace("espresso machine", "espresso \\ud83d").encode())
    assert sqlite_desk.ask("get_run", runId=run)["run"]["tokens"]["inputTokens"] == 1132


def test_a_second_import_changes_nothing(desk):
    files = [PROTOBUF, *sorted((DATA / "traces/otel-openai-v2-logs").glob("0*"))]
    desk.load(*files)
    answers, revision = everything(desk.ask), desk.workspace.runs.revision()
    desk.load(*files)
    assert everything(desk.ask) == answers
    assert desk.workspace.runs.revision() == revision


BAD = {
    "empty": (b"", "no spans"),
    "no spans": (b'{"resourceSpans": []}', "no spans"),
    "prose": (b"Dear diary", "none of the formats"),
    "other JSON": (b'{"name": "my-app"}', "none of the formats"),
    "cut protobuf": (PROTOBUF[:-9], "cut short"),
    "cut gzip": (gzip.compress(PROTOBUF)[:-20], "to its end"),
    "cut console output": (CONSOLE[:-200], "not valid JSON"),
    "bad last line": (f"{LINE}\n\n{{oops}}".encode(), "Line 3"),
    "wrong type": (b'{"resourceSpans": [{"scopeSpans": 7}]}', "scopeSpans"),
    "bad id": (LINE.replace("17870d1607c503d9c1efd3a352ff0b29", "1787").encode(), "trace id"),
    "not UTF-8": (LINE.encode().replace(b"espresso", b"caf\xe9"), "UTF-8"),
    "too deep": (b"[" * 100_000, "nested"),
    "newer export": (b'{"graphmind": 2, "run": {}}', "Upgrade"),
    "an export with no version": (b'{"graphmind": "x", "run": {}}', "damaged"),
    "half an emoji in a recording": (
        b'[{"graphmindRecording": 1}, {"call": {"kind": "\\ud800"}}, {"graphmindRecording": 1, "end": true}]',
        "Invalid enum value '\ufffd' - at `..kind`",
    ),
    "half an emoji for a status": (b'{"graphmind": 1, "run": {"id": "r", "status": "\\ud800"}}', "damaged"),
    "half an emoji for a time": (b'{"name": "n", "context": {}, "start_time": "\\ud800"}', "console"),
    "an empty id in console output": (
        b'{"name": "n", "context": {"trace_id": "0x1", "span_id": ""}, "start_time": "2026-01-01T00:00:00Z"}',
        "empty id",
    ),
    "an empty id in an export": (
        b'[{"graphmind": 1, "run": {"id": "r"}},'
        b' {"execution": {"runId": "r", "id": "", "kind": "tool", "name": "n", "started": 1}}]',
        "empty id",
    ),
    "damaged export": (b'{"graphmind": 1, "run": {"id": 5}}', "damaged"),
}


@pytest.mark.parametrize("case", BAD)
def test_a_bad_file_is_refused_with_its_cause_and_stores_nothing(sqlite_desk, case):
    content, cause = BAD[case]
    with pytest.raises(StoreError, match=cause):
        sqlite_desk.load(content)
    assert not Path("runs.db").exists()


CALL = {"runId": run_id(), "id": "1", "kind": "llm", "name": "m", "started": 1}
HUGE = {"inputTokens": 10**400, "outputTokens": 0}


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("usage", HUGE),
        ("subtotal", {"usage": HUGE}),
        ("subtotal", {"usage": {"inputTokens": 1, "outputTokens": 0}, "costUsd": float("inf")}),
        ("held", 10**400),
        ("timeToFirstToken", -(10**400)),
        ("attempt", 2**64),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_export_with_an_impossible_number_is_refused(sqlite_desk, field, value):
    with pytest.raises(StoreError, match=f"`{field}` holds an impossible number"):
        sqlite_desk.load(json.dumps({"execution": CALL | {field: value}}).encode())


@pytest.mark.parametrize("line", [{"graphmind": "x" * 9000}, {"execution": CALL | {"kind": "x" * 9000}}])
def test_an_error_quotes_only_the_start_of_a_long_value(sqlite_desk, line):
    with pytest.raises(StoreError) as refused:
        sqlite_desk.load(json.dumps(line).encode())
    assert len(str(refused.value)) < 400


def test_a_fault_late_in_a_long_file_undoes_all_of_it(desk):
    many = ExportTraceServiceRequest.FromString(request(*(span(str(n)) for n in range(9100))))
    with pytest.raises(StoreError, match="Line 2"):
        desk.load(f"{MessageToJson(many, indent=None)}\nnonsense".encode())
    assert desk.ask("list_runs")["total"] == 0


def test_the_command_imports_the_good_files_and_names_the_bad_ones(db):
    Path("good.pb").write_bytes(request(agent("root")))
    Path("bad.json").write_text("{")
    Path("nothing").mkdir()
    done = cli("import", "missing.pb", "nothing", "bad.json", "good.pb", code=1)
    assert done.stdout == f"http://127.0.0.1:4747/#/run/{run_id()}\n"
    for name, line in zip(["missing.pb", "nothing", "bad.json"], done.stderr.splitlines(), strict=True):
        assert name in line


def test_a_pipe_can_be_imported():
    assert "run_17870d" in cli("import", "/dev/stdin", input=TEXT).stdout


def test_a_large_file_shows_progress():
    Path("[red]large.pb").write_bytes(request(*(tool(str(n), input="x" * 60_000) for n in range(100))))
    assert "Importing [red]large.pb" in cli("import", "[red]large.pb").stderr


def fill(desk, captures=None):
    for capture in [DATA / "traces" / name for name in captures] if captures else sorted((DATA / "traces").iterdir()):
        desk.load(*sorted(capture.glob("0*")))
    desk.send(tool("unfinished", input="\x1b[2J\u202e\u2028\0"))
    held = Execution(
        run_id="run/é", id="1", kind="tool", name="t", node_id="own id", started=5, finished=9_000_000, status="ok",
        error=Failure("E", "m", "s"), held=2_000_000, injected=True,
    )  # fmt: skip
    desk.store.write(Batch([held], [RunUpdate(id="run/é", app="a", status="aborted", incomplete=True)], "demo"))


def test_an_export_imports_back_to_equal_answers(desk, tmp_path):
    fill(desk)
    expected = everything(desk.ask)
    run_ids = [run["id"] for run in expected["list"]["runs"]]
    with Desk(tmp_path / "other.db") as other:
        other.load(*(b"".join(archive.lines(desk.store, id)) for id in run_ids if id != run_id()))
        other.load(cli("runs", "export", run_id()).stdout.encode())
        assert everything(other.ask) == expected


def test_an_export_that_lost_its_end_is_refused(sqlite_desk, tmp_path):
    (run,) = sqlite_desk.load(PROTOBUF)
    with Desk(tmp_path / "other.db") as other, pytest.raises(StoreError, match="cut short"):
        other.load(b"".join(list(archive.lines(sqlite_desk.store, run))[:-1]))


def test_a_history_copies_either_way_and_again(postgres, tmp_path):
    url = postgres.new_database()
    with Desk(tmp_path / "runs.db") as first, Desk(url) as shared, Desk(tmp_path / "back.db") as back:
        fill(first)
        for source, target in ("runs.db", url), ("runs.db", url), (url, "back.db"):
            assert "15 runs" in cli("runs", "copy", source, target).stderr
        assert everything(first.ask) == everything(shared.ask) == everything(back.ask)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_console_output_is_found_among_the_programs_own(sqlite_desk, tmp_path, encoding):
    own = f"\n\x1b[1mThinking {{about}} it\n{json.dumps({'name': 'mine'}, indent=4)}\nno newline here"
    mixed = own + CONSOLE.decode().replace("}\n{", f"}}\n{own}{{") + "Traceback (most recent call last):\n  File"
    with Desk(tmp_path / "clean.db") as clean:
        clean.load(CONSOLE)
        sqlite_desk.load(mixed.replace("\n", "\r\n").encode(encoding))
        assert everything(sqlite_desk.ask) == everything(clean.ask)


def test_an_export_edited_into_nonsense_still_reads(sqlite_desk):
    call = {"runId": run_id(), "id": "1", "kind": "llm", "name": "m", "started": 1, "status": "ok", "model": "gpt-4o"}
    logged = call | {"id": "2", "loggedFor": "1", "input": ["Hello"], "attributes": {"input": ["soon"], "output": 7}}
    lines = [{"execution": each} for each in (call | {"usage": {"inputTokens": -1, "outputTokens": 0}}, logged)]
    sqlite_desk.load(json.dumps(lines).encode())
    assert "costUsd" not in sqlite_desk.run()
    assert sqlite_desk.instances("llm:m")[0]["input"] == ["Hello"]


@pytest.mark.parametrize("start", [b'{"resourceSpans": [', b"\n\x01"])
@pytest.mark.slow
def test_a_request_over_the_limit_is_refused_within_a_memory_cap(start):
    Path("bomb.gz").write_bytes(gzip.compress(start) + gzip.compress(b"{}," * 2**20) * 700)
    done = cli("import", "bomb.gz", code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9)))
    assert "256 MB" in done.stderr


def test_half_an_emoji_beside_a_number_that_json_lacks_is_stored(sqlite_desk):
    call = {"runId": run_id(), "id": "1", "kind": "tool", "name": "t", "started": 1, "input": ["\ud800", float("nan")]}
    sqlite_desk.load(json.dumps({"execution": call}).encode())
    assert sqlite_desk.instances("tool:t")[0]["input"] == ["\ufffd", None]
