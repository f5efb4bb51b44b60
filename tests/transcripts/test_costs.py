"""Every model call in a chat counts, once, at its own price."""

import pytest

from tests.conventions.test_billing import ANTHROPIC, DAY
from tests.transcripts.history import ClaudeChat, write_lines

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
    for count in range(1, len(chat.lines) + 1):
        history.add(write_lines(tmp_path / "chat.jsonl", chat.lines[:count]))
    assert inputs(history) == [1000] * 4
    assert [agent.status for agent in history.executions("agent")] == ["ok", "ok"]


def through_a_gateway(call_ids, counts):
    chat = ClaudeChat()
    for prompt, id, fails in zip(("Test", "Build"), call_ids, (False, True), strict=True):
        chat.user(prompt).call("Bash", {"command": "make"}, id)
        chat.result(id, "Exit code 2\ncc: not found" if fails else "ok", fails).model("Done")
    answers = (line["message"] for line in chat.lines if line["type"] == "assistant")
    for message, count in zip(answers, counts, strict=True):
        message |= {"id": "relay", "usage": {"input_tokens": count, "output_tokens": 0}}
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
