"""What the real assistants wrote."""

import json
from contextlib import closing

import pytest

from tests.support import DATA, cli
from tests.transcripts.history import ASSISTANTS, REFUND, TROUBLES, History

each_assistant = pytest.mark.parametrize("assistant", ASSISTANTS)


@each_assistant
def test_tokens_are_those_that_the_model_reported(history, assistant):
    history.add(REFUND / assistant)
    truth = json.loads((REFUND / f"{assistant}.truth.json").read_text())
    counted = [
        {
            "input": usage.input_tokens,
            "output": usage.output_tokens,
            "cacheRead": usage.cache_read_tokens,
            "cacheWrite": usage.cache_write_tokens,
            "reasoning": usage.reasoning_tokens,
        }
        for usage in (call.usage for call in history.executions("llm"))
    ]
    assert counted == [{name: call.get(name) for name in counted[0]} for call in truth]


def test_the_cost_is_what_claude_code_itself_worked_out(history):
    history.add(REFUND / "claude-code")
    assert history.runs.run_stats("app").total.cost_usd == pytest.approx(0.021288)


@pytest.mark.parametrize("order", [1, -1])
def test_a_chat_that_was_also_traced_is_paid_for_once(history, order):
    for paths in [[REFUND / "claude-code"], sorted(DATA.glob("hard-traces/claude-code/*.pb"))][::order]:
        history.add(*paths)
    assert {run.app for run in history.turns() if run.cost_usd} == {"shop"}
    assert history.runs.run_stats("app").total.cost_usd == pytest.approx(0.021288)


@pytest.mark.parametrize("assistant", ["claude-code", "codex"])
def test_a_turn_is_a_run_a_chat_a_conversation_and_the_project_the_app(history, assistant):
    history.add(REFUND / assistant)
    first, second = history.turns()
    assert first.question == "Fix the failing refund tests"
    assert second.answer == "It was the missing REFUND_LIMIT."
    assert first.conversation_id == second.conversation_id != ""
    assert first.app == "shop"
    assert first.labels["assistant"] == assistant
    assert first.findings == []


@each_assistant
def test_a_failed_command_has_its_real_message_and_its_fix(history, assistant):
    history.add(REFUND / assistant)
    error = history.runs.find_errors().errors[0]
    assert error.message == "KeyError: 'REFUND_LIMIT'"
    assert error.run_status == "ok"
    assert error.worked_last_time["input"] == "REFUND_LIMIT=500 python3 refund.py"


def test_the_transcript_says_each_thing_once(history):
    history.add(REFUND / "claude-code")
    whole = history.runs.transcript(conversation_id=history.turns()[0].conversation_id)
    said = [(each.depth, each.name or each.text) for each in whole.entries if each.text != "Working on it."]
    assert said == [
        (0, "Fix the failing refund tests"),
        (0, "mcp__graphmind__recall"),
        (0, "Bash"),
        (0, "Agent"),
        (1, "SUBTASK: where is the limit read?"),
        (1, "Bash"),
        (1, "The limit is read in refund.py, line 2."),
        (0, "Bash"),
        (0, "mcp__graphmind__create_entities"),
        (0, "The tests pass once REFUND_LIMIT is set."),
        (0, "A second question: what was the cause?"),
        (0, "It was the missing REFUND_LIMIT."),
    ]
    assert whole.note == ""


@pytest.mark.parametrize(("assistant", "calls"), [("claude-code", 16), ("codex", 17), ("gemini-cli", 13)])
def test_forks_sub_agents_and_compaction_count_each_call_once(history, assistant, calls):
    history.add(TROUBLES / assistant)
    assert history.runs.run_stats("app").total.tokens.total == calls * 1020


@pytest.mark.parametrize(
    ("assistant", "tool"), [("claude-code", "Agent"), ("codex", "spawn_agent"), ("gemini-cli", "invoke_agent")]
)
def test_a_sub_agent_nests_under_its_call_though_only_the_chat_is_named(history, assistant, tool):
    history.add(*(path for path in (TROUBLES / assistant).rglob("*.jsonl") if "Fix it" in path.read_text()))
    (call,) = history.executions("tool", tool)
    (agent,) = (each for each in history.executions("agent") if each.parent_id)
    assert agent.parent_id == call.id
    assert agent.run_id == call.run_id
    assert agent.input == "SUBTASK look"


@pytest.mark.parametrize("assistant", ["claude-code", "codex"])
def test_a_fork_is_a_conversation_of_its_own_whichever_file_comes_first(history, assistant):
    history.add(*sorted((TROUBLES / assistant).rglob("*.jsonl"), reverse=True))
    assert history.turn("Fix it").conversation_id == history.turn("Second").conversation_id
    assert history.turn("Fix it").conversation_id != history.turn("Forked").conversation_id


@each_assistant
def test_an_interrupted_turn_is_aborted_and_no_failure(history, assistant):
    history.add(TROUBLES / assistant)
    assert history.turn("Interrupt me").status == "aborted"
    assert history.turn("Interrupt me").error_count == 0


def test_codex_failures(history):
    history.add(TROUBLES / "codex")
    assert history.errors() == [
        "CommandError: KeyError: 'REFUND_LIMIT'",
        # It outlived its call, and was waited for by another.
        "CommandError: KeyError: 'REFUND_LIMIT'",
        "ToolError: unsupported call: nope",
        "CommandError: `false` failed with no output",
        "APIError: The scripted model refuses this request.",
    ]
    assert history.turn("Second").status == "error"


def test_claude_code_failures(history):
    history.add(TROUBLES / "claude-code")
    assert [error[:70] for error in history.errors()] == [
        "CommandError: KeyError: 'REFUND_LIMIT'",
        'CommandError: Background command "sleep 1; python3 refund.py" failed w',
        "CommandError: `false` failed with no output",
    ]


def test_gemini_cli_failures(history):
    history.add(REFUND / "gemini-cli", TROUBLES / "gemini-cli")
    assert [error[:50] for error in history.errors()] == [
        "ToolError: Bad arguments for recall: unknown argum",
        "CommandError: KeyError: 'REFUND_LIMIT'",
        "CommandError: KeyError: 'REFUND_LIMIT'",
        "ToolError: File not found: /home/dev/shop/nope",
        "CommandError: `false` failed with no output",
        "ToolError: params/result must be object",
        'CommandError: Tool "run_shell_command" not found. ',
    ]


@pytest.mark.parametrize("folder", [REFUND, TROUBLES], ids=lambda folder: folder.name)
@each_assistant
def test_files_imported_while_they_grow_give_the_same_runs(history, tmp_path, folder, assistant):
    source, growing = folder / assistant, tmp_path / assistant
    lines = []
    for path in sorted(source.rglob("*.json*"), key=lambda path: (len(path.parts), path)):
        (copy := growing / path.relative_to(source)).parent.mkdir(parents=True, exist_ok=True)
        lines += [(copy, line) for line in path.read_bytes().splitlines(keepends=True)]
    for number, (path, line) in enumerate(sorted(lines, key=lambda pair: pair[0].suffix == ".jsonl")):
        with path.open("ab") as file:
            file.write(line[:40])
            file.flush()
            if path.suffix == ".jsonl" and path.stat().st_size > 3000 and (folder == REFUND or number % 3 == 0):
                assert history.add(growing).damaged == {}
            file.write(line[40:])
    history.add(growing)
    with closing(History(tmp_path / "whole.db")) as whole:
        whole.add(source)
        assert history.executions() == whole.executions()
        assert history.turns() == whole.turns()


def test_the_command_says_what_it_stored_and_then_that_nothing_is_new(db):
    folders = [REFUND / assistant for assistant in ASSISTANTS]
    first = cli("import", *folders)
    assert len(first.stdout.splitlines()) == 5
    assert first.stderr == "Stored 5 turns from 4 transcripts.\n"
    again = cli("import", *folders)
    assert again.stdout == ""
    assert again.stderr == "Nothing is new in 4 transcripts.\n"
    assert "`REFUND_LIMIT=500 python3 refund.py` succeeded" in cli("runs", "errors").stdout
