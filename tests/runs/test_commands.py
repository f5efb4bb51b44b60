"""`graphmind runs`, as a person at a terminal uses it."""

import os
import resource
import shlex
import subprocess
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from graphmind.cli import main
from graphmind.cli.output import print_table
from graphmind.errors import NotFoundError
from tests.runs.desk import Desk
from tests.runs.history import chat, record
from tests.spans import agent, llm, run_id, span_id, tool
from tests.support import GRAPHMIND, cli, cli_json


@pytest.fixture
def desk(sqlite_desk):
    for start, trace, amount, error in (0, "good", 90, None), (5, "bad", 900, "over the [bold]limit\x1b[2J"):
        refund = tool("t", start=start + 2, name="refund", input={"amount": amount}, error=error, trace=trace)
        sqlite_desk.send(agent("root", start=start, trace=trace), llm("m", start=start, trace=trace), refund)
    return sqlite_desk


@pytest.mark.parametrize(
    ("command", "tool_name", "arguments", "shown"),
    [
        (["list"], "list_runs", {}, [run_id("bad"), "support-agent", "110"]),
        (
            ["show", run_id("bad")],
            "get_run",
            {"runId": run_id("bad")},
            ["tool:refund", "$0.000021", "most tokens", "/#/run/"],
        ),
        (
            ["show", run_id("bad"), "tool:refund"],
            "get_node",
            {"runId": run_id("bad"), "nodeId": "tool:refund"},
            ['{"amount":900}'],
        ),
        (["errors"], "find_errors", {}, ["ValueError: over the [bold]limit\\u001b[2J"]),
        (["compare"], "compare_runs", {}, ["the input of tool:refund, at $.amount", "B: 900"]),
        (["search", "over", "limit"], "search_runs", {"query": "over limit"}, [run_id("bad")]),
    ],
)
def test_a_command_shows_a_table_or_exactly_what_its_tool_returns(desk, command, tool_name, arguments, shown):
    table = cli("runs", *command).stdout
    assert [text for text in shown if text not in table] == []
    assert "\x1b" not in table
    assert cli_json("runs", *command, "--json") == desk.ask(tool_name, **arguments)


def test_with_no_runs_listing_succeeds_and_says_how_to_get_some():
    done = cli("runs", "list")
    assert done.stdout == ""
    assert "graphmind demo" in done.stderr


@pytest.mark.parametrize(
    ("command", "code", "says"),
    [
        (["show", "nope"], 1, "no run 'nope'"),
        (["export", "nope"], 1, "no run 'nope'"),
        (["delete", "nope"], 1, "no run 'nope'"),
        (["copy", "missing.db", "new.db"], 1, "no runs to copy"),
        (["prune"], 2, "--keep"),
        (["prune", "--older-than", "30"], 2, "30d"),
        (["list", "--db", "mysql://ana:hunter2@127.0.0.1/x"], 2, "postgresql://"),
        (["list", "--db", "."], 1, "is a folder"),
    ],
)
def test_a_mistake_gets_its_exit_code_and_changes_nothing(desk, command, code, says):
    done = cli("runs", *command, code=code)
    assert done.stdout == ""
    assert says in done.stderr
    assert "hunter2" not in done.stderr
    assert desk.ask("list_runs")["total"] == 2


def test_delete_removes_one_run(desk):
    cli("runs", "delete", run_id("bad"))
    assert [run["id"] for run in desk.ask("list_runs")["runs"]] == [run_id("good")]
    assert desk.failures() == []


@pytest.mark.parametrize("width", [40, 60, 100, 200])
def test_a_table_on_a_terminal_loses_no_word_and_splits_no_id(monkeypatch, capsys, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    words = [f"word{n}" for n in range(40)]
    print_table(["run", "node", "error"], [[run_id(), "tool:refund", " ".join(words)]])
    printed = click.unstyle(capsys.readouterr().out)
    cells = [word for word in printed.split() if word.rstrip(":") not in ("run", "node", "error")]
    assert cells == [run_id(), "tool:refund", *words]
    assert max(map(len, printed.splitlines())) <= width


def test_one_execution_is_shown_in_full(sqlite_desk):
    output = " ".join(map(str, range(30_000)))
    sqlite_desk.send(tool("t", output=output))
    command = "runs", "show", run_id(), "tool:search", "--instance", span_id("t")
    assert f'Result: "{output}"' in cli(*command).stdout
    assert cli_json(*command, "--json")["instances"][0]["output"] == output


@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\u2028", "\x85", "\x0c", " x" * 6000 + " "], ids=range(6))
def test_recorded_text_cannot_forge_a_row_in_a_pipe(sqlite_desk, line_break):
    forged = f"real{line_break}FORGED ok"
    for trace in "trace", "other":
        sqlite_desk.send(tool("t", None, name=forged, input=forged, error=forged, trace=trace), app=forged)
    (node,) = sqlite_desk.nodes()
    commands = [["list"], ["errors"], ["search", "real"], ["show", run_id()], ["stats"], ["stats", "--by", "failure"]]
    for command in [*commands, ["show", run_id(), node], ["compare"]]:
        printed = CliRunner().invoke(main, ["runs", *command], catch_exceptions=False).stdout
        assert "real" in printed
        assert [line for line in printed.splitlines() if line.startswith(("FORGED", "x "))] == [], command


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(
    "command",
    [["--help"], ["read"], ["runs", "list"], ["runs", "export", run_id("bad")], ["serve", "--no-open", "--port", "0"]],
    ids=" ".join,
)
def test_output_to_a_full_disk_is_an_error_in_one_line(desk, command):
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([*GRAPHMIND, *command], stdout=full, stderr=subprocess.PIPE, text=True, timeout=120)
    assert done.returncode == 1
    assert done.stderr.endswith("Error: Cannot write the output, so it is incomplete: No space left on device.\n")
    assert "Traceback" not in done.stderr


def test_unbuffered_output_that_only_partly_fits_is_an_error():
    with Path("out").open("wb") as file:
        done = subprocess.run(
            [*GRAPHMIND, "read"],
            stdout=file,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10)),
        )
    assert done.returncode == 1
    assert b"incomplete" in done.stderr


@pytest.mark.parametrize("name", ["latest", "3347e7df", "run_3347e7df0"])
def test_a_run_may_be_named_as_the_latest_or_by_the_start_of_its_id(db, name):
    with Desk(db) as desk:
        record(desk, chat("run_3347e7df00ff", "2026-09-22T00:00"), chat("run_3347e7dd00ff"))
        assert desk.ask("get_run", runId=name)["run"]["id"] == "run_3347e7df00ff"


@pytest.mark.parametrize(
    ("name", "says"), [("3347e7df", "Several runs begin"), ("3347", "no run"), ("ticket-1", "no run")]
)
def test_a_start_that_is_unclear_names_no_run(sqlite_desk, name, says):
    record(sqlite_desk, chat("run_3347e7df00"), chat("run_3347e7df11"), chat("ticket-12"))
    with pytest.raises(NotFoundError, match=says):
        sqlite_desk.ask("get_run", runId=name)


@pytest.mark.parametrize("name", ["latest", "3347e7df"])
def test_only_its_whole_id_removes_a_run(sqlite_desk, name):
    record(sqlite_desk, chat("run_3347e7df00"))
    with pytest.raises(NotFoundError, match="whole id: run_3347e7df00"):
        sqlite_desk.store.delete(name)


def test_a_score_for_the_latest_run_reaches_it(sqlite_desk):
    record(sqlite_desk, chat("a"))
    assert cli("runs", "score", "latest", "helpful", 1).stderr == "Scored a: helpful 1.\n"


def test_a_long_error_keeps_its_end_in_a_cell(sqlite_desk):
    record(sqlite_desk, chat("a", error="Traceback " + "frame " * 200 + "KeyError: sku"))
    row = cli("runs", "errors").stdout.splitlines()[1]
    assert "KeyError: sku" in row
    assert len(row) < 250


def test_the_command_that_the_failures_suggest_leaves_a_note_that_comes_back(sqlite_desk):
    record(sqlite_desk, chat("a", app="my shop", error="slow down"))
    suggested = cli("runs", "errors").stdout.partition(": graphmind ")[2]
    cli(*shlex.split(suggested.replace("...", "Wait a second")))
    assert "Note on tool:search: Wait a second" in cli("runs", "errors").stdout
