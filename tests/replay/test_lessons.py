"""`record` and `replay` bring a failure's lesson back, and a stopped replay is no recording."""

from pathlib import Path

from tests.replay.driving import SHOP, exported, fails, record, replay
from tests.support import cli

BROKEN = {"BROKEN": "1"}
LESSON = "Large refunds go to the finance team."
CATCHING = """
def careful(**arguments):
    try:
        return issue_refund(**arguments)
    except ValueError as error:
        return f"ValueError: {error}"

print(work(TOOLS | {"issue_refund": careful}))
"""
FAILED = "graphmind: tool:issue_refund failed: ValueError: refund limit exceeded: 900 > 500\n"
NOTE = f"Note on tool:issue_refund: {LESSON}\n"


def test_trying_the_latest_run_again_with_live_replays_the_original(model, history):
    record(SHOP, env=BROKEN, code=1)
    original = history.run()["id"]
    assert "add --live" in replay("latest", SHOP, code=1).stderr
    said = replay("latest", SHOP, "--live").stderr
    assert f"so its original is replayed: {original}" in said
    assert "Replayed 2 of 2 model calls, at no cost. The real model answered 1 more." in said
    assert "The original failure did not come again. It was" in said


def test_the_refusal_in_a_stopped_replay_is_never_given_as_the_models_answer(model, history):
    record(SHOP, env=BROKEN, code=1)
    original = history.run()["id"]
    replay(original, SHOP, code=1)
    Path("stopped.jsonl").write_text(exported({"id": "latest"}), "utf-8")
    cli("runs", "delete", original)
    for name in "latest", "stopped.jsonl":
        said = replay(name, SHOP, "--live").stderr
        assert "Replayed 2 of 2 model calls, at no cost. The real model answered 1 more." in said
        assert "ReplayError" not in said


def test_a_failure_that_the_agent_caught_is_told_with_its_lesson(db):
    cli("remember", "tool:issue_refund", LESSON)
    assert "failed" not in record(CATCHING).stderr
    assert replay("latest", CATCHING, env=BROKEN, code=1).stderr.endswith(NOTE)
    assert record(CATCHING, env=BROKEN).stderr.endswith(f"{FAILED}graphmind: {NOTE}")
    assert NOTE in cli("runs", "show", "latest").stdout


def test_a_crash_gets_its_lesson_and_keeps_its_exit_code():
    cli("remember", "tool:issue_refund", LESSON, "--file", "lessons.json")
    said = record(SHOP, "--file", "lessons.json", env=BROKEN, code=1).stderr
    assert said.endswith(NOTE)
    assert FAILED not in said


def test_a_note_on_one_of_a_nodes_failures_says_which():
    record(CATCHING, env=BROKEN)
    entity = cli("runs", "errors").stdout.split("'")[1]
    record(CATCHING.replace("ValueError: {error}", "KeyError: no such order"), env=BROKEN)
    cli("remember", entity, LESSON)
    assert f"issue_refund (ValueError: refund limit exceeded: 900 > 500): {LESSON}" in cli("runs", "errors").stdout


def test_a_retried_model_call_is_no_lesson_and_its_error_no_answer(model, history):
    model.script.append(fails(429))
    said = record("chat('Hi').read(); ask('Hi')").stderr
    assert "failed: HTTP 429" in said
    assert "What worked last time" not in said
    lines = cli("runs", "transcript", "latest").stdout.splitlines()
    assert ["HTTP 429" in line for line in lines if "Slow down" in line] == [True]


def test_a_replay_without_a_run_says_what_is_missing(db):
    assert "Name the run before the command" in cli("replay", "--", "sh", "agent.sh", code=2).stderr


def test_a_misspelt_command_gets_a_suggestion():
    assert "'record'" in cli("recrod", code=2).stderr


def test_a_comparison_with_a_run_that_was_recorded_another_way_says_so(db):
    record(SHOP)
    recorded = cli("runs", "list", "--json").stdout.partition('"id": "')[2].partition('"')[0]
    cli("demo", "--no-serve")
    done = cli("runs", "compare", recorded, "latest")
    assert "how they were recorded" in done.stdout + done.stderr
