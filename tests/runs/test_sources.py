"""Totals, failure counts, conversations and `--keep` go by real runs, not by the demo's or by replays."""

import json

import pytest

from graphmind import InputError
from graphmind.runs.filters import parse_filter
from graphmind.runs.model import Batch, RunUpdate
from tests.runs.history import chat, listed, record, rows
from tests.serving import Served
from tests.support import cli, cli_json


def demo(desk, count=3):
    runs = [
        chat(f"demo-{n}", f"2026-09-22T12:0{n}", app="demo-shop", error="slow", conversation="d") for n in range(count)
    ]
    desk.store.write(Batch([execution for run in runs for execution in run], source="demo"))


def replays(desk, count=5, error="slow", **fields):
    for n in range(count):
        run = chat(f"replay-{n}", f"2026-09-23T12:0{n}", error=error, conversation="chat-7", **fields)
        # A recorder may store a call before it says what its run replays.
        desk.store.write(Batch(run[2:]))
        desk.store.write(Batch(run[:2], [RunUpdate(id=f"replay-{n}", replay_of="real")]))


@pytest.fixture
def mixed(desk):
    demo(desk)
    record(desk, chat("real", error="slow", conversation="chat-7", user="ana"))
    replays(desk, user="ana")
    return desk


def total(desk, **arguments):
    return desk.ask("run_stats", **arguments)["total"]["runs"]


def seen(desk, **arguments):
    return [(each["runId"], each["occurrences"]) for each in desk.ask("find_errors", **arguments)["errors"]]


def test_demo_runs_count_only_while_there_are_no_real_ones(desk):
    demo(desk)
    replays(desk, 1)
    assert (total(desk), seen(desk)[0]) == (3, ("demo-2", 3))
    record(desk, chat("real"))
    assert (total(desk), seen(desk)) == (1, [])
    assert desk.ask("find_errors")["note"] == "Demo runs and replays are left out: source=all includes them."
    assert total(desk, since="2026-09-22") == 0
    assert (total(desk, app="demo-shop"), total(desk, conversationId="d")) == (3, 3)
    desk.store.delete("real")
    assert total(desk) == 3


@pytest.mark.parametrize("by", ["app", "model", "tool", "failure", "day", "month", "user", "conversation"])
@pytest.mark.parametrize("narrowing", [{}, {"since": "2026-09-01T00:07"}, {"where": ["tool=search"]}])
def test_every_total_has_only_the_real_run(mixed, by, narrowing):
    stats = mixed.ask("run_stats", by=by, **narrowing)
    assert [(row["runs"], row["calls"]) for row in stats["rows"]] == [(1, 1)]
    assert (stats["total"]["runs"], stats["total"]["tokens"]["inputTokens"], stats["source"]) == (1, 1000, "real")


def test_lists_mark_the_others_and_source_chooses(mixed):
    assert [run["source"] for run in mixed.ask("list_runs")["runs"]] == ["replay"] * 5 + ["demo"] * 3 + ["import"]
    for source, count in {"real": 1, "import": 1, "live": 0, "demo": 3, "replay": 5, "all": 9}.items():
        found = mixed.ask("list_runs", source=source, status="error")
        assert (found["total"], len(found["runs"]), total(mixed, source=source)) == (count, count, count)
        matches = mixed.ask("search_runs", query="slow", source=source, limit=100)["matches"]
        assert len({match["runId"] for match in matches}) == count
    matches = mixed.ask("search_runs", query="slow", limit=100)["matches"]
    assert {match.get("source") for match in matches} == {None, "demo", "replay"}
    with pytest.raises(InputError, match="source"):
        mixed.ask("list_runs", source="made-up")


def test_replays_add_nothing_to_a_failure_s_count(mixed):
    assert seen(mixed) == [("real", 1)]
    assert seen(mixed, source="replay")[0] == ("replay-4", 1)
    assert seen(mixed, source="demo")[0] == ("demo-2", 3)
    (row,) = rows(mixed, "failure", source="replay").values()
    assert (row["count"], row["firstSeen"][:10]) == (5, "2026-09-23")
    mixed.store.prune(among=parse_filter(source="demo"))
    mixed.store.delete("real")
    assert seen(mixed, source="replay")[0] == ("replay-4", 5)


def test_replays_are_no_turns_of_a_conversation(mixed):
    assert listed(mixed, conversationId="chat-7") == ["real"]
    assert mixed.ask("list_runs", conversationId="chat-7")["note"].startswith("Replays are left out")
    assert len(listed(mixed, conversationId="chat-7", source="all")) == 6
    whole = mixed.workspace.runs.conversation("chat-7")
    assert ([turn.run.id for turn in whole.turns], whole.chat.turns) == (["real"], 1)
    assert len(mixed.ask("get_transcript", conversationId="chat-7")["runs"]) == 1
    assert len(mixed.workspace.runs.conversation("d").turns) == 3


def test_keep_gives_its_places_to_real_runs_first(mixed, db):
    record(mixed, chat("older", "2026-09-01T12:00"))
    cli("runs", "prune", "--keep", 3, "--db", db)
    assert listed(mixed) == ["replay-4", "real", "older"]
    cli("runs", "prune", "--keep", 1, "--db", db)
    assert listed(mixed) == ["real"]


def test_removing_a_conversation_removes_its_replays_too(mixed, db):
    cli("runs", "prune", "--conversation", "chat-7", "--db", db)
    assert listed(mixed) == ["demo-2", "demo-1", "demo-0"]


def test_an_app_that_has_only_replays_is_not_offered(desk):
    replays(desk, 1, app="test_refund")
    assert desk.workspace.runs.apps() == ["test_refund"]
    record(desk, chat("real"))
    assert desk.workspace.runs.apps() == ["shop"]


def test_the_command_and_the_viewer_s_api_take_the_source(mixed, db):
    assert cli_json("runs", "stats", "--source", "demo", "--json", "--db", db)["total"]["runs"] == 3
    lines = cli("runs", "list", "--db", db).stdout.splitlines()
    assert [sum(mark in line for line in lines) for mark in ("(demo)", "(replay)")] == [3, 5]
    with Served("--db", db) as server:
        assert json.loads(server.request("GET", "/api/runs?source=replay").body)["total"] == 5
        assert server.request("GET", "/api/runs?source=nothing").status == 400


def test_a_command_names_its_own_option_for_what_is_left_out(sqlite_desk):
    demo(sqlite_desk)
    record(sqlite_desk, chat("real"))
    assert "left out: --source all includes them" in cli("runs", "errors", "--db", sqlite_desk.store.location).stderr
