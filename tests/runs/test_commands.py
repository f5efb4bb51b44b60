"""`graphmind runs`, as a person at a terminal uses it."""

import pytest

from tests.spans import agent, llm, run_id, tool
from tests.support import cli, cli_json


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
    assert (done.stdout, "graphmind demo" in done.stderr) == ("", True)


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
    assert (done.stdout, says in done.stderr, "hunter2" in done.stderr) == ("", True, False)
    assert desk.ask("list_runs")["total"] == 2


def test_delete_removes_one_run(desk):
    cli("runs", "delete", run_id("bad"))
    assert ([run["id"] for run in desk.ask("list_runs")["runs"]], desk.failures()) == ([run_id("good")], [])
