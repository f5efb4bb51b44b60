"""Scores: giving them, and keeping them wherever their run goes."""

import json
import subprocess
import sys
import time

import pytest
from msgspec.structs import replace

from graphmind import InputError, tools
from graphmind.intake.files import archive
from graphmind.runs.scores import new_score
from tests.runs.desk import Desk
from tests.runs.history import chat, listed, rate, record
from tests.serving import Served
from tests.spans import agent, run_id, set_attributes
from tests.support import blocks, cli


def scores(desk, run_id="a"):
    return desk.ask("get_run", runId=run_id)["run"].get("scores")


def test_a_score_waits_for_its_run_and_is_no_run_itself(desk):
    rate(desk, "a", "helpful", 1)
    assert desk.ask("list_runs")["total"] == 0
    record(desk, chat("a"))
    assert scores(desk) == {"helpful": 1}


def test_the_latest_score_of_a_name_stands_in_either_order(desk):
    record(desk, chat("a"), chat("b"))
    for id, order in ("a", (1, 2)), ("b", (2, 1)):
        for when in order:
            rate(desk, id, "stars", 2 * when, when)
            assert listed(desk, score="stars")
        assert scores(desk, id) == {"stars": 4}


def test_scores_of_several_executions_give_the_run_their_mean(desk):
    record(desk, chat("a"))
    rate(desk, "a", "relevance", 1, execution_id="model")
    rate(desk, "a", "relevance", 0, execution_id="tool")
    assert scores(desk) == {"relevance": 0.5}
    assert [each["instanceId"] for each in desk.ask("get_run", runId="a")["scores"]] == ["model", "tool"]


@pytest.mark.parametrize("comes_first", [True, False])
def test_a_score_that_names_only_a_response_finds_its_run(desk, comes_first):
    run = chat("a")
    run[1].response_id = "chatcmpl-1"
    steps = [lambda: rate(desk, "", "relevance", 1, response_id="chatcmpl-1"), lambda: record(desk, run)]
    for step in steps if comes_first else reversed(steps):
        step()
    assert scores(desk) == {"relevance": 1}


def test_a_new_score_is_news_to_the_viewer_and_a_repeat_is_not(desk):
    record(desk, chat("a"))
    revisions = [desk.workspace.runs.revision()]
    for _ in range(2):
        rate(desk, "a", "helpful", 1)
        revisions.append(desk.workspace.runs.revision())
    assert revisions[0] != revisions[1]
    assert revisions[1] == revisions[2]


def test_a_comment_is_masked(desk):
    record(desk, chat("a"))
    rate(desk, "a", "helpful", 0, comment="It printed password=hunter2hunter2 \0")
    assert "hunter2" not in desk.ask("get_run", runId="a")["scores"][0]["comment"]


def test_a_deleted_run_takes_its_scores_along(desk):
    record(desk, chat("a"))
    rate(desk, "a", "helpful", 1)
    desk.store.delete("a")
    record(desk, chat("a"))
    assert scores(desk) is None


def test_pruning_by_age_removes_old_scores_whose_run_never_came(desk):
    record(desk, chat("kept", time.time_ns()))
    for id, when in ("kept", 1), ("old", 1), ("recent", time.time_ns()):
        rate(desk, id, "helpful", 1, when)
    desk.store.prune(older_than=86400 * 10**9)
    record(desk, chat("old"), chat("recent"))
    assert sorted(listed(desk, score="helpful")) == ["kept", "recent"]


def test_scores_user_and_labels_survive_export_import_and_copy(desk):
    record(desk, chat("a", user="ana", labels={"tags": ["eu"], "release": "v1"}))
    rate(desk, "a", "helpful", 0, comment="Wrong order")
    rate(desk, "late", "helpful", 1)
    with Desk("imported.db") as imported, Desk("copied.db") as copied:
        imported.load(b"".join(archive.lines(desk.store, "a")))
        archive.copy(desk.store, copied.store)
        for other in imported, copied:
            assert other.ask("get_run", runId="a") == desk.ask("get_run", runId="a")
        record(copied, chat("late"))
        assert scores(copied, "late") == {"helpful": 1}


@pytest.mark.parametrize(
    ("given", "says"),
    [
        ((None, "helpful", 1), "run's id"),
        (("a", " ", 1), "`name`"),
        (("a", "a<b", 1), "`name`"),
        (("a", "helpful", "yes"), "`value`"),
        (("a", "helpful", float("nan")), "`value`"),
        (("a", "helpful", 10**400), "`value`"),
        (("a", "helpful", 1, "x" * 10_001), "`comment`"),
    ],
)
def test_a_bad_score_says_what_is_wrong(given, says):
    with pytest.raises(InputError, match=says):
        new_score(*given)


def test_the_command_scores_a_run_and_says_when_it_is_not_there(sqlite_desk):
    assert "no such run yet" in cli("runs", "score", "a", "mood", "-1", "--comment", "Too curt").stderr
    record(sqlite_desk, chat("a"))
    assert "Score: mood=-1  Too curt" in cli("runs", "show", "a").stdout


def test_the_manuals_program_gives_its_run_a_user_labels_and_a_score(desk):
    (example,) = blocks("totals.md", "python")
    subprocess.run([sys.executable, "-c", example], check=True)
    (run,) = desk.ask("list_runs", userId="ana", conversationId="chat-7", where=["tag=eu"])["runs"]
    assert run["labels"] == {"release": "v42", "tags": ["eu"]}
    assert run["scores"] == {"helpful": 1}


def test_a_program_may_only_score_and_its_labels_may_be_any_values(sqlite_desk):
    program = """if True:
        import decimal, graphmind
        graphmind.score(None, "helpful", 1)
        for n in range(500):
            graphmind.score(f"run {n}", "helpful", decimal.Decimal(n))
        with graphmind.run(user=7, labels={"canary": True, "build": 12, "tenant": None, "tags": {"eu"}}):
            pass
    """
    subprocess.run([sys.executable, "-c", program], check=True)
    record(sqlite_desk, chat("run 499"))
    assert scores(sqlite_desk, "run 499") == {"helpful": 499}
    (run,) = sqlite_desk.ask("list_runs", userId="7")["runs"]
    assert run["labels"] == {"canary": "true", "build": "12", "tags": ["eu"]}


def test_an_evaluation_event_scores_its_run(desk):
    root = agent("root")
    result = {"gen_ai.evaluation.name": "relevance", "gen_ai.evaluation.score.value": 0.25}
    set_attributes(root.events.add(name="gen_ai.evaluation.result"), result)
    desk.send(root)
    assert listed(desk, score="relevance<0.5") == [run_id()]


def test_the_routes_take_a_score_and_give_totals_and_labels(sqlite_desk):
    record(sqlite_desk, chat("a", labels={"release": "v1"}), chat("b"))
    with Served() as server:

        def score(**body):
            return json.loads(server.post("/api/scores", body).body)

        def get(path):
            return json.loads(server.request("GET", path).body)

        assert score(runId="a", name="helpful", value=True)["waitingForRun"] is False
        assert score(runId="c", name="helpful", value=0)["waitingForRun"] is True
        assert "`value`" in score(runId="a", name="helpful")["error"]
        (row,) = get("/api/stats?by=model&where=release%3Dv1&score=helpful%3E0&sort=duration")["rows"]
        assert row["scores"] == {"helpful": 1}
        assert "`since`" in get("/api/stats?since=soon")["error"]
        assert get("/api/filter-choices")["labels"] == ["release"]


def test_no_run_tool_writes():
    assert [tool.name for tool in tools.GROUPS["runs"] if tool.writes] == []


@pytest.mark.parametrize("comes_first", [True, False])
@pytest.mark.parametrize("duplicate_first", [True, False])
def test_a_score_on_a_duplicate_trace_goes_to_the_run_that_is_shown(desk, comes_first, duplicate_first):
    shown = chat("a")
    shown[1].reporter = "framework"
    duplicate = [replace(shown[1], run_id="client", id="request", parent_id="", reporter="client")]
    runs = [duplicate, shown] if duplicate_first else [shown, duplicate]
    record(desk, runs[0])
    if comes_first:
        rate(desk, "client", "helpful", 0, execution_id="request")
    record(desk, runs[1])
    assert listed(desk) == ["a"]
    if not comes_first:
        rate(desk, "client", "helpful", 0, execution_id="request")
    assert listed(desk, score="helpful<1") == ["a"]
    assert desk.ask("get_run", runId="a")["scores"][0]["instanceId"] == "model"
