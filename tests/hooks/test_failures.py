"""Recording a turn, and what the hook gives when the same failure comes again."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from graphmind import Memory, settings
from graphmind.hooks import pending, state
from tests.support import DATA, cli, cli_json, eventually

FIX = "REFUND_LIMIT=500 python3 refund.py"
TRACEBACK = "Traceback (most recent call last):\n  File \"refund.py\", line 2, in <module>\nKeyError: 'REFUND_LIMIT'"
CALL = {"tool_name": "Bash", "tool_input": {"command": "python3 refund.py"}}


@pytest.fixture
def transcript(shop, tmp_path):
    """A real chat of Claude Code's in this project, in which the script failed and then passed."""
    folder = shutil.copytree(DATA / "transcripts/refund/claude-code/-home-dev-shop", tmp_path / "chats")
    for path in folder.rglob("*.jsonl"):
        path.write_text(path.read_text("utf-8").replace("/home/dev/shop", str(shop.folder)), "utf-8")
    return str(next(folder.glob("*.jsonl")))


def is_recorded():
    return not list(state.folder().glob("*.pending"))


@pytest.fixture
def recorded(shop, transcript):
    assert shop.reply("Stop", transcript_path=transcript) == ""
    eventually(is_recorded, seconds=120)


def fail(shop, error=TRACEBACK, **fields):
    return shop.context("PostToolUseFailure", **CALL, error=f"Exit code 1\n{error}", **fields)


def test_the_end_of_a_turn_records_it(recorded):
    assert [run["app"] for run in cli_json("runs", "list", "--json")["runs"]] == ["shop", "shop"]


def test_only_the_same_failure_in_the_same_project_gets_the_fix(shop, recorded, tmp_path):
    assert FIX in fail(shop)
    assert fail(shop, "ModuleNotFoundError: No module named 'tea'") == ""
    assert fail(shop, is_interrupt=True) == ""
    (namesake := tmp_path / "other/shop").mkdir(parents=True)
    assert fail(shop, cwd=str(namesake)) == ""


def test_gemini_cli_tells_of_a_failure_only_in_its_text(shop, recorded):
    def after(ending):
        response = {"llmContent": f"<untrusted_context>\nOutput: {TRACEBACK}\n{ending}\n</untrusted_context>"}
        return shop.context(
            "AfterTool", "gemini-cli", **CALL | {"tool_name": "run_shell_command"}, tool_response=response
        )

    assert FIX in after("Exit Code: 1\nProcess Group PGID: 67")
    assert after("Process Group PGID: 67") == ""


def test_codex_tells_of_a_failure_only_in_its_transcript(shop, recorded, tmp_path):
    def after(status):
        item = {"type": "CommandExecution", "id": "call_1", "status": status, "aggregated_output": TRACEBACK}
        (rollout := tmp_path / "rollout.jsonl").write_text(json.dumps({"payload": {"item": item}}))
        fields = {"tool_response": TRACEBACK, "tool_use_id": "call_1", "transcript_path": str(rollout)}
        return shop.context("PostToolUse", "codex", **CALL, **fields)

    assert FIX in after("failed")
    assert after("completed") == ""


def test_notes_follow_the_fix_and_those_without_room_are_counted(shop, recorded):
    notes = [f"Note {number} " + "on the shell " * 10 for number in range(30)]
    shop.memory.create_entities([{"name": "shop/tool:Bash", "entityType": "note", "observations": notes}])
    given = fail(shop)
    assert given.index(FIX) < given.index("Note 29") < given.index("more; find_errors")
    assert len(given) <= 1500


@pytest.mark.parametrize(
    ("app", "personal", "is_given"),
    [("shop-main/", False, True), ("", False, True), ("", True, True), ("blog/", True, False)],
)
def test_a_note_on_the_failure_holds_in_a_clone_of_any_name(shop, recorded, app, personal, is_given):
    (entity,) = {
        each["noteEntity"] for each in cli_json("runs", "errors", "--json")["errors"] if "REFUND" in each["message"]
    }
    memory = Memory(settings.default_personal_path()) if personal else shop.memory
    memory.remember(app + entity.removeprefix("shop/"), ["Export the limit first"])
    assert ("Export the limit first" in fail(shop)) == is_given


def test_a_personal_note_comes_back_in_the_commands_too_but_not_in_an_export(shop, recorded):
    Memory(settings.default_personal_path()).remember("tool:Bash", ["Use my own shell"])
    error = next(each for each in cli_json("runs", "errors", "--json")["errors"] if each["nodeId"] == "tool:Bash")
    assert error["notes"] == ["Use my own shell"]
    for options in [], ["--html"]:
        assert "my own shell" not in cli("runs", "export", error["runId"], *options).stdout


def test_notes_are_found_in_json_lines_too(shop):
    shop.memory.path.write_text('{"type":"entity","name":"tool:Bash","entityType":"","observations":["Use sh"]}\n')
    assert "- Use sh" in fail(shop)


def test_a_broken_graph_does_not_hide_the_fix(shop, recorded):
    shop.memory.path.write_text("{")
    assert FIX in fail(shop)


def test_a_broken_database_does_not_hide_the_notes(shop, tmp_path):
    (tmp_path / "runs.db").write_text("This is not a database. " * 100)
    Memory(settings.default_personal_path()).remember("tool:Bash", ["My shell is fish"])
    assert "My shell is fish" in fail(shop)


def test_a_turn_ends_at_once_though_the_database_is_locked_and_is_recorded_later(shop, transcript, tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as holder:
        holder.execute("BEGIN EXCLUSIVE")
        shop.reply("Stop", transcript_path=transcript)
        assert not is_recorded()
    eventually(is_recorded, seconds=120)
    assert cli_json("runs", "list", "--json")["runs"]


def test_a_chat_whose_recorder_was_killed_is_recorded_when_the_next_starts(shop, transcript, monkeypatch):
    monkeypatch.chdir(shop.folder)
    monkeypatch.setattr(pending, "_start", lambda *_: None)
    pending.note_event("claude-code", "end", transcript, settings.database())
    shop.reply("SessionStart")
    eventually(is_recorded, seconds=120)
    assert FIX in fail(shop)


@pytest.mark.parametrize(
    ("error", "lesson"),
    [
        (TRACEBACK, "Set REFUND_LIMIT to 500 on a laptop"),
        ("ModuleNotFoundError: No module named 'yaml'", "yaml comes from the dev extra"),
        ("Error: connect ECONNREFUSED 127.0.0.1:5432", "On ECONNREFUSED, run make db"),
        ("cp: cannot stat config/local.toml: No such file", "Copy local.toml from the wiki"),
    ],
)
def test_a_lesson_that_mentions_a_name_in_the_error_comes_with_the_failure(shop, error, lesson):
    shop.memory.remember("Set-up", [lesson, "A KeyError is an error", "Uses pyyaml and MAX_REFUND_LIMIT"])
    assert fail(shop, error).splitlines()[1:-1] == ["Facts that mention a name in this error:", f"- Set-up: {lesson}"]


def test_a_name_that_many_facts_mention_brings_none(shop):
    shop.memory.remember("Limits", [f"REFUND_LIMIT is {number} in region {number}" for number in range(6)])
    assert fail(shop) == ""


def test_a_note_that_mentions_the_error_is_given_once(shop):
    shop.memory.remember("tool:Bash", ["Export REFUND_LIMIT first"])
    assert fail(shop).count("Export REFUND_LIMIT first") == 1


def test_a_turn_that_the_model_failed_is_recorded(shop, transcript):
    shop.reply("StopFailure", transcript_path=transcript)
    eventually(is_recorded, seconds=120)
    assert cli_json("runs", "list", "--json")["runs"]


@pytest.mark.parametrize(
    ("event", "client", "tool", "response"),
    [
        ("PostToolUse", "claude-code", "Bash", {"stdout": TRACEBACK, "stderr": ""}),
        ("PostToolUse", "codex", "Bash", TRACEBACK),
        ("AfterTool", "gemini-cli", "run_shell_command", {"llmContent": f"Output: {TRACEBACK}\nProcess Group PGID: 6"}),
    ],
)
def test_a_failure_that_a_pipe_hides_gets_the_fix(shop, recorded, event, client, tool, response):
    def after(command):
        return shop.context(event, client, tool_name=tool, tool_input={"command": command}, tool_response=response)

    assert FIX in after("python3 refund.py 2>&1 | tail")
    assert after("tail old.log") == ""


def test_a_refusal_gets_no_notes(shop):
    shop.memory.remember("tool:Bash", ["My shell is fish"])
    assert shop.context("PostToolUseFailure", **CALL, error="The user doesn't want to proceed.") == ""
