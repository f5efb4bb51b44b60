"""Whatever is wrong, the hook exits with 0 and gives the assistant nothing that could stop it."""

import subprocess
import sys

import pytest

from tests.support import GRAPHMIND, cli


@pytest.mark.parametrize(
    ("arguments", "event", "complaint"),
    [
        (["claude-code"], "", "does not hold an event"),
        (["claude-code"], "[1]", "does not hold an event"),
        (["claude-code"], '{"hook_event_name": "SessionStart", "cwd": "/nowhere"}', "Cannot work in /nowhere"),
        pytest.param(["claude-code"], "[" * 10_000, "does not hold an event", id="deep"),
        (["claude-code"], '{"hook_event_name": "SessionStart", "cwd": "/a\\u0000"}', "embedded null"),
        (["claude-code", "--unknown"], "{}", "--unknown"),
        (["emacs"], "{}", "not a client"),
        ([], "{}", "Name the client"),
    ],
)
def test_a_mistake_is_only_logged(shop, arguments, event, complaint):
    done = cli("hook", *arguments, input=event)
    assert done.stdout == ""
    assert complaint in done.stderr


def test_an_event_past_the_limit_is_not_parsed(shop):
    assert shop.reply("UserPromptSubmit", prompt="a" * 2**24) == ""
    assert "over 16 MB" in shop.complaint


def test_an_unknown_event_is_passed_over(shop):
    assert shop.reply("SomethingNew") == ""
    assert shop.complaint == ""


def test_a_project_without_a_memory_gets_nothing_and_no_file(shop):
    assert shop.reply("SessionStart") == ""
    assert not shop.memory.path.exists()


def test_a_broken_graph_is_named(shop):
    shop.memory.path.write_text("<<<<<<< HEAD")
    assert "The project's memory cannot be read" in shop.context("SessionStart")
    assert "graphmind.json" in shop.complaint
    assert shop.reply("UserPromptSubmit", prompt="How do we deploy?") == ""


def test_the_brief_comes_without_a_data_folder(shop, tmp_path):
    shop.memory.remember("Shop", ["Sells tea"])
    (tmp_path / "data").write_text("a file where the folder should be")
    assert "Sells tea" in shop.context("SessionStart")


def test_it_gives_up_on_input_that_never_ends(shop):
    with subprocess.Popen([*GRAPHMIND, "hook", "codex"], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as hook:
        assert hook.wait(60) == 0
        assert b"gave up" in hook.stderr.read()


def test_a_prompt_loads_nothing_heavy(shop):
    shop.memory.remember("Staging", ["Deploy with make ship"])
    code = "import sys, graphmind.hooks.process as p, graphmind.__main__ as m; p.SECONDS = 60; m.main()"
    event = shop.event("UserPromptSubmit", prompt="Deploy to staging")
    command = [sys.executable, "-X", "importtime", "-c", code, "hook", "codex"]
    done = subprocess.run(command, input=event, capture_output=True, text=True)
    assert "make ship" in done.stdout
    assert [name for name in ("click", "numpy", "sqlite3", "rich") if f" {name}\n" in done.stderr] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"tool_name": "Ba\ud83dsh"},
        {"tool_input": {"command": "echo \ud83d"}},
        {"error": "fatal: \ud83d"},
        {"workspace_roots": 1.5},
        {"workspace_roots": [None]},
    ],
)
def test_half_an_emoji_or_a_field_of_another_type_stops_nothing(shop, fields):
    assert shop.reply("PostToolUseFailure", **{"tool_name": "Bash", "error": "Exit code 1"} | fields) == ""
    assert shop.complaint == ""
