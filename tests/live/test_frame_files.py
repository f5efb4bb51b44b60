import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.live.frames import START, assert_story, frame, story
from tests.support import cli


def lines(frames):
    return "".join(json.dumps(each) + "\n" for each in frames)


def their_database(runs, frames):
    with closing(sqlite3.connect("theirs.db")) as database, database:
        database.execute("create table runs (id, app, started_at, finished_at, status, schema_version, source)")
        database.execute("create table events (run_id, seq, ts, type, node_id, payload_json)")
        database.executemany("insert into runs values (?, ?, ?, ?, ?, ?, 'live')", runs)
        events = [(f["runId"], f["seq"], f["ts"], f["type"], None, json.dumps(f["payload"])) for f in frames]
        database.executemany("insert into events values (?, ?, ?, ?, ?, ?)", events)
    return "theirs.db"


def test_frames_import_in_any_order_and_a_second_import_changes_nothing(history):
    Path("shuffled.gz").write_bytes(gzip.compress(lines([frame(0, "hello", "*"), *story()[::-1], *story()]).encode()))
    Path("plain.jsonl").write_text(lines(story()))
    for name in "shuffled.gz", "plain.jsonl":
        assert cli("import", name).stdout.strip().endswith("/#/run/run_a")
        assert_story(history, "import")


def test_the_other_tool_s_database_imports_and_is_left_as_it_was(history):
    path = Path(their_database([("run_a", "shop", START, START + 13, "error", 1)], story()))
    before = path.read_bytes()
    cli("import", path)
    assert_story(history, "import")
    assert path.read_bytes() == before


def test_a_run_s_row_tells_what_its_events_leave_out(history):
    runs = [("done", "shop", START, START + 50, "ok", 1), ("cut", "shop", START, None, "running", 1)]
    cli("import", their_database(runs, story("cut")[:3]))
    assert {run["id"]: (run["status"], run["durationMs"]) for run in history.runs()} == {
        "done": ("ok", 50),
        "cut": ("aborted", 3),
    }


def import_call(*events, **started):
    frames = [("node.started", {"kind": "llm"} | started), *events]
    stamped = [frame(10 * seq, type, nodeId="llm:step", **payload) for seq, (type, payload) in enumerate(frames)]
    Path("frames").write_text(lines(stamped))
    cli("import", "frames")


@pytest.mark.parametrize(
    "usage",
    [
        {"inputTokens": 100, "cacheCreationTokens": 10_000, "cacheReadTokens": 0},
        {"inputTokens": 10_100, "cacheCreationTokens": 10_000, "inclusive": True},
        {"inputTokens": 10_100, "cacheCreationTokens": 10_000, "cacheWriteTokens": 10_000, "inclusive": True},
    ],
)
def test_tokens_written_to_the_cache_are_counted_once_and_priced(history, usage):
    import_call(("node.finished", {"usage": usage | {"outputTokens": 100}}), model="claude-sonnet-4-5")
    assert history.call("llm:step")["usage"]["inputTokens"] == 10_100
    assert history("get_run", runId="run_a")["run"]["costUsd"] == pytest.approx(
        (100 * 3 + 10_000 * 3.75 + 100 * 15) / 1e6
    )


def test_the_older_name_of_cache_reads_is_read(history):
    import_call(("node.finished", {"usage": {"inputTokens": 100, "cachedInputTokens": 60, "outputTokens": 1}}))
    assert history.call("llm:step")["usage"] == {"inputTokens": 100, "outputTokens": 1, "cacheReadTokens": 60}


def test_each_error_of_one_call_is_kept(history):
    errors = [("node.error", {"error": {"message": message}}) for message in ("overloaded", "timed out")]
    import_call(*errors, ("node.finished", {"status": "error"}))
    assert [call["error"]["message"] for call in history.calls("llm:step")] == ["overloaded", "timed out"]


def test_a_retry_is_an_execution_of_its_own_without_the_pause_before_it(history):
    import_call(
        ("node.error", {"error": {"message": "overloaded"}}),
        ("exec.paused", {"pauseId": "p", "point": "error"}),
        ("exec.resumed", {"pauseId": "p", "action": "retry"}),
        ("node.finished", {"status": "ok", "durationMs": 40, "heldMs": 10}),
    )
    first, second = history.calls("llm:step")
    assert first["status"] == "error"
    assert first["durationMs"] == 10
    assert second["status"] == "ok"
    assert second["durationMs"] == 10
    assert not second.get("error")
    assert not second.get("heldMs")


def test_the_other_tool_s_database_given_as_ours_names_the_import():
    path = Path(their_database([], [])).absolute()
    assert f"graphmind import {path}" in cli("runs", "list", "--db", path, code=1).stderr


def test_an_error_that_only_the_run_reports_is_found(history):
    ending = frame(2, "run.finished", status="error", error={"name": "Timeout", "message": "too slow"})
    Path("frames").write_text(lines([story()[0], ending]))
    cli("import", "frames")
    assert history.errors() == [("agent:shop", "Timeout", "too slow")]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"gm": 2}, "has gm 2"),
        ({"seq": "7"}, "`$.seq`"),
        ({"ts": -1}, "$.ts"),
        ({"gm": "1"}, "has gm '1'"),
        (frame(1, "run.finished", status="Error"), "status is 'Error'"),
    ],
)
def test_a_bad_frame_is_named_and_nothing_is_stored(history, damage, cause):
    Path("frames").write_text(lines([*story(), story()[0] | damage]))
    complaint = cli("import", "frames", code=1).stderr
    assert "Line 14" in complaint
    assert cause in complaint
    assert history.runs() == []


def test_other_sqlite_files_are_refused_with_the_cause(history):
    with closing(sqlite3.connect("notes.db")) as database:
        database.execute("create table notes (text)")
    assert "without the tables" in cli("import", "notes.db", code=1).stderr
    Path("cut.db").write_bytes(Path("notes.db").read_bytes()[:50])
    assert "cannot be read" in cli("import", "cut.db", code=1).stderr
    newer = their_database([("run_a", "shop", START, None, "ok", 2)], story())
    assert "has gm 2" in cli("import", newer, code=1).stderr
    assert history.runs() == []


def test_a_database_with_a_damaged_schema_is_refused_with_its_cause():
    with closing(sqlite3.connect("old.db")) as database:
        database.execute("create table runs (id)")
    Path("old.db").write_bytes(Path("old.db").read_bytes().replace(b"CREATE TABLE", b"CREATE T\xc3BLE"))
    assert "SQLite file that cannot be read" in cli("import", "old.db", code=1).stderr
