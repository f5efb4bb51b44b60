"""Failures in traces whose spans do not show them."""

import random

import pytest

from tests.conventions.test_hard_captures import HARD, executions, load, truth
from tests.runs.desk import Desk, everything
from tests.runs.test_captures import files, one_at_a_time
from tests.support import cli

NO_TOOL_SPANS = [
    "anthropic-stream-retry",
    "bedrock-botocore-logs",
    "groq-openinference",
    "genai-openinference-afc",
]
ALL = [*NO_TOOL_SPANS, "agents-handoff-guardrail", "langgraphjs-fanout"]
FAILURE = "tool:issue_refund", "refund limit exceeded: 900 > 500"


def transcript(desk, answer):
    return desk.ask("get_transcript", runId=answer["run"]["id"])["entries"]


@pytest.mark.parametrize("name", ALL)
def test_the_tools_and_the_failure_are_the_true_ones(desk, name):
    answers, expected = load(desk, name), truth(name)
    assert [answer["run"]["status"] for answer in answers] == [run.split()[0] for run in expected["runs"]]
    assert [failure for failure in desk.failures() if failure[0] != "custom:on_topic"] == [FAILURE]
    tools = {node["name"]: node["executions"] for node in answers[0]["nodes"] if node["kind"] == "tool"}
    assert tools == expected["tools"]
    shown = [entry["name"] for entry in transcript(desk, answers[0]) if entry["type"] == "tool"]
    assert {tool: shown.count(tool) for tool in shown} == expected["tools"]


def test_a_note_on_the_failure_comes_back_with_every_library(sqlite_desk):
    for name in ALL:
        load(sqlite_desk, name)
    errors = [error for error in sqlite_desk.ask("find_errors")["errors"] if error["nodeId"] == FAILURE[0]]
    sqlite_desk.workspace.memory.remember(errors[0]["noteEntity"].partition("/")[2], ["Ask finance"])
    errors = [error for error in sqlite_desk.ask("find_errors")["errors"] if error["nodeId"] == FAILURE[0]]
    assert [(error["occurrences"], error["notes"]) for error in errors] == [(len(ALL), ["Ask finance"])] * len(ALL)


@pytest.mark.parametrize(
    ("name", "entity"),
    [
        ("groq-openinference", "shop/custom:ticket#6ab9cfa064b135f7"),
        ("langgraphjs-fanout", "shop/tool:issue_refund#3f84fc7ea8b480e5"),
        ("agents-handoff-guardrail", "shop/chain:turn#10750f42828574e7"),
    ],
)
def test_a_note_that_release_1_1_stored_comes_back(sqlite_desk, name, entity):
    sqlite_desk.workspace.memory.remember(entity, ["From before"])
    load(sqlite_desk, name)
    assert sqlite_desk.ask("find_errors")["errors"][0]["notes"] == ["From before"]
    assert ["From before"] in [row["notes"] for row in sqlite_desk.ask("run_stats", by="failure")["rows"]]


def test_calls_that_a_library_made_within_one_span_make_it_incomplete(sqlite_desk):
    (answer,) = load(sqlite_desk, "genai-openinference-afc")
    assert answer["run"]["findings"] == ["incomplete"]
    assert executions(sqlite_desk, [answer], "tool:get_order")[0]["input"] == {"order": "ORD-1042"}


def test_a_guardrail_speaks_aside_and_ends_the_run_that_it_blocks(sqlite_desk):
    passed, blocked = load(sqlite_desk, "agents-handoff-guardrail")
    error = sqlite_desk.ask("find_errors")["errors"][0]
    assert (error["runId"], error["nodeId"], error["endedRun"]) == (blocked["run"]["id"], "custom:on_topic", True)
    assert all(entry["depth"] for entry in transcript(sqlite_desk, blocked) if entry["type"] == "assistant")
    main = [entry["type"] for entry in transcript(sqlite_desk, passed) if not entry.get("depth")]
    assert main == ["user", "tool", "tool", "tool", "assistant"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ALL)
def test_the_order_of_arrival_does_not_matter(sqlite_desk, tmp_path, name, seed):
    parts = [("logs" if "logs." in path.name else "traces", path) for path in files(HARD / name)]
    singles = [(signal, body) for signal, path in parts for body in one_at_a_time(path)]
    with Desk(tmp_path / "in-order.db") as in_order:
        for signal, body in singles:
            in_order.receive(body, signal)
        expected = everything(in_order.ask)
    random.Random(seed).shuffle(singles)
    for signal, body in singles:
        sqlite_desk.receive(body, signal)
    assert everything(sqlite_desk.ask) == expected


@pytest.mark.parametrize("name", ALL)
def test_an_export_gives_the_same_answers(sqlite_desk, tmp_path, name):
    exports = [cli("runs", "export", answer["run"]["id"]).stdout.encode() for answer in load(sqlite_desk, name)]
    with Desk(tmp_path / "copy.db") as copy:
        copy.load(*exports)
        assert everything(copy.ask) == everything(sqlite_desk.ask)
