"""Every model call in a chat counts, once, at its own price."""

from contextlib import closing

import pytest

from graphmind.assistants import claude_code
from graphmind.failures.results import ToolOutcome
from graphmind.intake.transcripts import importer, reading
from graphmind.intake.transcripts.records import zstd
from graphmind.providers.usage import Usage
from tests.conventions.test_billing import ANTHROPIC, DAY, FOR_AN_HOUR
from tests.transcripts.history import ClaudeChat, History, write_lines
from tests.transcripts.test_versions import DONE, FORK, PARENT, count, item, rollout, said

IN_DECEMBER = (DAY.date() - DAY.date().replace(month=3, day=1)).total_seconds()


def inputs(history):
    return [call.usage.input_tokens for call in history.executions("llm")]


def with_last(chat, **fields):
    chat.lines[-1]["message"] |= fields
    return chat


@pytest.mark.parametrize("name", ANTHROPIC)
def test_a_call_costs_what_it_does_by_any_other_route(history, tmp_path, name):
    model, usage, dollars = ANTHROPIC[name]
    chat = with_last(ClaudeChat(start=IN_DECEMBER).user("Hi").model("Hello"), model=model, usage=usage)
    history.add(chat.write(tmp_path))
    assert history.turn("Hi").cost_usd == pytest.approx(dollars)


def with_progress(fails=False):
    """Returns a chat whose sub-agent's lines are repeated as progress, and those lines."""
    chat = ClaudeChat().user("Hi").call("Task", {"prompt": "Look", "subagent_type": "Explore"}, "toolu_1")
    agent = ClaudeChat(start=2).user("Look").bash("ls").bash("make", "cc: not found", fails=True).model("Found")
    for line in agent.lines[:-1]:
        data = {"type": "agent_progress", "agentId": "a1", "prompt": "Look"}
        data["message"] = {key: line[key] for key in ("type", "message", "uuid", "timestamp")}
        chat.line("progress", data=data, parentToolUseID="toolu_1")
    # A line may be reported again.
    chat.line("progress", data=chat.lines[-2]["data"], parentToolUseID="toolu_1")
    chat.result("toolu_1", "Found", fails, toolUseResult={"agentId": "a1"}).model("Done")
    return chat, [line | {"isSidechain": True, "agentId": "a1", "sessionId": chat.id} for line in agent.lines]


def test_a_sub_agent_that_is_only_in_progress_lines_counts(history, tmp_path):
    history.add(with_progress()[0].write(tmp_path))
    assert inputs(history) == [1000] * 4
    (agent,) = history.executions(name="Explore")
    assert (agent.parent_id, agent.status, agent.input) == ("toolu_1", "ok", "Look")
    assert [call.parent_id for call in history.executions(name="Bash")] == [agent.id] * 2
    assert history.errors() == ["CommandError: cc: not found"]
    assert history.turn("Hi").status == "ok"


@pytest.mark.parametrize("folder", ["", "{}/subagents"])
@pytest.mark.parametrize("comes_later", [False, True])
def test_progress_lines_and_the_sub_agents_own_file_count_once(history, tmp_path, folder, comes_later):
    chat, own = with_progress()
    if comes_later:
        history.add(chat.write(tmp_path / "chats"))
    write_lines(tmp_path / "chats" / folder.format(chat.id) / "agent-a1.jsonl", own)
    history.add(chat.write(tmp_path / "chats").parent)
    assert inputs(history) == [1000] * 5
    assert len(history.executions("agent")) == 2


def test_a_chat_that_grows_line_by_line_ends_up_the_same(history, tmp_path):
    chat, _ = with_progress()
    for length in range(1, len(chat.lines) + 1):
        history.add(write_lines(tmp_path / "chat.jsonl", chat.lines[:length]))
    assert inputs(history) == [1000] * 4
    assert [agent.status for agent in history.executions("agent")] == ["ok", "ok"]


def through_a_gateway(call_ids, counts):
    chat = ClaudeChat()
    for prompt, id, fails in zip(("Test", "Build"), call_ids, (False, True), strict=True):
        chat.user(prompt).call("Bash", {"command": "make"}, id)
        chat.result(id, "Exit code 2\ncc: not found" if fails else "ok", fails).model("Done")
    answers = (line["message"] for line in chat.lines if line["type"] == "assistant")
    for message, tokens in zip(answers, counts, strict=True):
        message |= {"id": "relay", "usage": {"input_tokens": tokens, "output_tokens": 0}}
    return chat


@pytest.mark.parametrize("call_ids", [("toolu_1", "toolu_2"), ("call_0", "call_0")])
@pytest.mark.parametrize("counts", [[1000, 2000, 3000, 4000], [5] * 4, [0] * 4])
def test_a_repeated_id_drops_nothing(history, tmp_path, call_ids, counts):
    chat = through_a_gateway(call_ids, counts)
    # A resumed chat may copy its lines under new ids of their own.
    chat.lines.append(chat.lines[1] | {"uuid": "copied"})
    history.add(chat.write(tmp_path))
    assert [(run.question, run.status) for run in history.turns()] == [("Test", "ok"), ("Build", "ok")]
    assert inputs(history) == counts
    assert history.errors() == ["CommandError: cc: not found"]


def test_a_result_between_the_lines_of_one_answer_does_not_split_it(history, tmp_path):
    chat = with_last(ClaudeChat().user("Hi").call("Read", {}, "toolu_1"), id="msg_1").result("toolu_1", "a")
    with_last(chat.call("Read", {}, "toolu_2"), id="msg_1").result("toolu_2", "b").model("Done")
    history.add(chat.write(tmp_path))
    assert inputs(history) == [1000, 1000]


def test_codex_is_priced_by_its_tier_and_its_searches(history, tmp_path):
    def tier(name):
        return "event_msg", {"type": "thread_settings_applied", "thread_settings": {"service_tier": name}}

    first = tier("priority"), said("user", "One"), item("web_search_call"), DONE, count(100_000, 100_000)
    path = rollout(tmp_path, *first, tier("default"), said("user", "Two"), DONE, count(200_000, 100_000))
    path.write_text(path.read_text().replace("2026-03-01", "2026-12-20").replace("gpt-5", "gpt-5.4"))
    history.add(path)
    assert [run.cost_usd for run in history.turns()] == pytest.approx([0.8 + 0.01, 0.4])


def test_a_chat_that_codex_has_compressed_is_the_same_chat(history, tmp_path):
    def compressed(path):
        (packed := path.with_suffix(".jsonl.zst")).write_bytes(zstd.compress(path.read_bytes()))
        path.unlink()
        return packed

    spawned = item("function_call", name="spawn_agent", call_id="c1", arguments='{"message": "Look"}')
    answered = item("function_call_output", call_id="c1", output=f'{{"agent_id": "{FORK}"}}')
    parent = rollout(tmp_path, said("user", "Hi"), spawned, count(100, 100), answered, DONE, count(300, 200))
    history.add(parent)
    compressed(rollout(tmp_path, said("user", "Look"), DONE, count(50, 50), id=FORK, parent_thread_id=PARENT))
    history.add(compressed(parent))
    assert [run.tokens.input_tokens for run in history.turns()] == [350]


@pytest.fixture
def stored_by_earlier_readers(tmp_path, monkeypatch):
    def store(history):
        chat, _ = with_progress()
        with_last(chat.user("More").bash("make", "cc: not found", fails=True).model("Sorry"), usage=FOR_AN_HOUR)
        path = chat.user("Bye").model("Bye").write(tmp_path)
        with monkeypatch.context() as earlier:
            earlier.setattr(reading, "_VERSION", 0)
            earlier.setattr(claude_code.ClaudeCodeReader, "_read_progress", lambda *_: None)
            earlier.setattr(claude_code, "of_result", lambda *_, **__: ToolOutcome("ok", ""))
            earlier.setattr(Usage, "billed", lambda usage, **_: usage)
            history.add(path)
        assert (history.turn("Hi").tokens.input_tokens, history.errors()) == (2000, [])
        assert history.turn("More").cost_usd == pytest.approx(0.0033 + 0.375)
        return chat, path

    return store


def test_importing_again_corrects_what_earlier_readers_stored(history_on_each_engine, stored_by_earlier_readers):
    history = history_on_each_engine
    _, path = stored_by_earlier_readers(history)
    history.add(path)
    assert history.turn("Hi").tokens.input_tokens == 4000
    assert history.turn("More").cost_usd == pytest.approx(0.0033 + 0.075 + 0.48)
    assert [run.error_count for run in history.turns()] == [1, 1, 0]
    assert history.add(path).run_ids == {}


def test_a_hook_leaves_the_correction_to_the_next_import(history, stored_by_earlier_readers, tmp_path):
    chat, path = stored_by_earlier_readers(history)
    importer.import_chat(history.runs.store, chat.user("Again").model("Yes").write(tmp_path))
    assert history.turn("Hi").tokens.input_tokens == 2000
    history.add(path)
    assert history.turn("Hi").tokens.input_tokens == 4000


def test_a_correction_with_inputs_hidden_erases_none(history, stored_by_earlier_readers, monkeypatch):
    _, path = stored_by_earlier_readers(history)
    before = [call.input for call in history.executions(name="Bash")]
    monkeypatch.setenv("GRAPHMIND_HIDE_INPUTS", "1")
    with closing(History(history.runs.store.location)) as hiding:
        hiding.add(path)
    assert [call.input for call in history.executions(name="Bash") if call.parent_id == "turn"] == before
    assert history.turn("More").cost_usd == pytest.approx(0.0033 + 0.075 + 0.48)
