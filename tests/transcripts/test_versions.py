"""What other versions of the assistants write."""

import hashlib
import json

import pytest

from tests.transcripts.history import ClaudeChat, moment, write_lines

PARENT, FORK = "0199aaaa-0000-7000-8000-000000000001", "0199cccc-0000-7000-8000-000000000002"


def tokens(history):
    return [(call.usage.input_tokens, call.usage.output_tokens) for call in history.executions("llm") if call.usage]


def test_the_last_line_of_an_answer_has_its_usage(history, tmp_path):
    chat = ClaudeChat().user("Hi").model({"type": "thinking", "thinking": "Hm"}, "msg_1", output=1)
    history.add(chat.write(tmp_path))
    history.add(chat.model("Hello", "msg_1", output=50).write(tmp_path))
    assert tokens(history) == [(1000, 50)]
    assert history.turn("Hi").status == "ok"


def test_a_turn_that_seemed_over_goes_on(history, tmp_path):
    chat = ClaudeChat().user("Hi").model("Let me look.", "msg_1")
    history.add(chat.write(tmp_path))
    chat.bash("ls").user([{"type": "text", "text": "[Request interrupted by user]"}])
    history.add(chat.write(tmp_path))
    assert history.turn("Hi").status == "aborted"


@pytest.mark.parametrize("where", ["inline", "beside", "both"])
def test_a_sub_agent_counts_once_wherever_its_lines_are(history, tmp_path, where):
    chat = ClaudeChat().user("Hi").call("Task", {"prompt": "Look", "subagent_type": "Explore"}, "toolu_1")
    chat.user("Look", isSidechain=True, agentId="a1").model("Found", isSidechain=True, agentId="a1")
    chat.result("toolu_1", "Found", toolUseResult={"agentId": "a1"}).model("Done")
    if where != "inline":
        write_lines(tmp_path / "agent-a1.jsonl", chat.lines[2:4])
    if where == "beside":
        del chat.lines[2:4]
    history.add(chat.write(tmp_path))
    assert len(tokens(history)) == 3
    assert [agent.parent_id for agent in history.executions("agent")] == ["", "toolu_1"]


def test_an_agent_that_ran_between_turns_is_a_run_of_its_own(history, tmp_path):
    chat = ClaudeChat().user("One").model("Done").user("Warmup", isSidechain=True).model("Ready", isSidechain=True)
    write_lines(tmp_path / "agent-a1.jsonl", chat.user("Two").model("Done").lines[2:4])
    del chat.lines[2:4]
    chat.write(tmp_path)
    history.add(tmp_path / "agent-a1.jsonl", tmp_path / f"{chat.id}.jsonl")
    assert [run.question for run in history.turns()] == ["One", "Warmup", "Two"]


def test_lines_that_a_resumed_chat_repeats_count_once(history, tmp_path):
    chat = ClaudeChat().user("One").bash("ls").model("Done").user("Two")
    chat.lines += chat.lines[:4]
    history.add(chat.model("Done again").write(tmp_path))
    assert [run.tokens.input_tokens for run in history.turns()] == [2000, 1000]


def test_compaction_and_commands_to_the_assistant_begin_no_run(history, tmp_path):
    chat = (
        ClaudeChat()
        .user("<command-name>/model</command-name>")
        .user("<local-command-stdout>Set</local-command-stdout>")
    )
    chat.user(
        "<command-message>review</command-message><command-name>/review</command-name><command-args>7</command-args>"
    )
    chat.user("Review it well.", isMeta=True).bash("ls").line("system", subtype="compact_boundary")
    history.add(chat.user("Summary", isCompactSummary=True).model("Done").write(tmp_path))
    assert [(run.question, run.status) for run in history.turns()] == [("/review 7", "ok")]


def test_an_api_error_fails_the_turn_and_a_retried_one_does_not(history, tmp_path):
    overloaded = {"status": 529, "error": {"error": {"message": "Overloaded"}}}
    chat = ClaudeChat().user("One").line("system", subtype="api_error", error=overloaded).model("Done")
    history.add(chat.user("Two").model("API Error: 400 Prompt is too long", isApiErrorMessage=True).write(tmp_path))
    assert history.errors() == ["APIError: 529 Overloaded", "APIError: API Error: 400 Prompt is too long"]
    assert [run.status for run in history.turns()] == ["ok", "error"]
    assert len(tokens(history)) == 1


def test_a_background_command_fails_when_a_later_call_says_so(history, tmp_path):
    chat = ClaudeChat().user("Hi").call("Bash", {"command": "make", "run_in_background": True}, "toolu_1")
    chat.result("toolu_1", "Running", toolUseResult={"backgroundTaskId": "b1"})
    chat.call("BashOutput", {"bash_id": "b1"}, "toolu_2")
    chat.result("toolu_2", "<status>failed</status>\n<exit_code>2</exit_code>\n<stderr>\ncc: not found\n</stderr>")
    history.add(chat.write(tmp_path))
    assert history.errors() == ["CommandError: cc: not found"]
    assert history.runs.find_errors().errors[0].node_id == "tool:Bash"


def item(type, **fields):
    return "response_item", {"type": type} | fields


def said(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def count(total, last):
    usages = {"total_token_usage": total, "last_token_usage": last}
    info = {name: {"input_tokens": input, "output_tokens": input // 10} for name, input in usages.items()}
    return "event_msg", {"type": "token_count", "info": info}


def rollout(folder, *steps, id=PARENT, copied=(), **header):
    start = [("session_meta", {"id": id, "cwd": "C:\\Users\\dev\\shop"} | header), ("turn_context", {"model": "gpt-5"})]
    timed = [(0, step) for step in (*start, *copied)] + list(enumerate(steps, 1))
    lines = [{"timestamp": moment(at), "type": type, "payload": payload} for at, (type, payload) in timed]
    return write_lines(folder / f"rollout-{id}.jsonl", lines)


CALL = item("function_call", name="shell", call_id="c1", arguments='{"command": ["bash", "-lc", "make"]}')
AS_JSON = item(
    "function_call_output", call_id="c1", output='{"output": "cc: not found\\n", "metadata": {"exit_code": 2}}'
)
AS_TEXT = item(
    "function_call_output", call_id="c1", output="Exit code: 2\nWall time: 1 seconds\nOutput:\ncc: not found"
)
DONE = said("assistant", "Done")


@pytest.mark.parametrize(
    "steps",
    [
        [count(100, 100), CALL, AS_JSON, count(300, 200), DONE],
        [CALL, count(100, 100), AS_TEXT, count(100, 100), DONE, count(300, 200), count(300, 200)],
        [CALL, AS_TEXT, count(100, 100), DONE, count(300, 200)],
    ],
    ids=["counts first", "counts repeated", "counts after the result"],
)
def test_codex_with_running_totals_alone(history, tmp_path, steps):
    context = said("user", "<environment_context>\n</environment_context>")
    history.add(rollout(tmp_path, context, said("user", "Build it"), *steps))
    assert tokens(history) == [(100, 10), (200, 20)]
    assert len(history.executions("llm")) == 2
    assert history.errors() == ["CommandError: cc: not found"]
    assert history.turn("Build it").app == "shop"
    assert history.turn("Build it").status == "ok"


@pytest.mark.parametrize("has_turn_ids", [True, False])
def test_what_a_codex_fork_copied_counts_once(history, tmp_path, has_turn_ids):
    def turn(id, prompt, *steps):
        return [("event_msg", {"type": "task_started", "turn_id": id})] * has_turn_ids + [said("user", prompt), *steps]

    first = turn(PARENT.replace("aaaa", "bbbb"), "One", DONE, count(100, 100))
    second = turn(PARENT.replace("aaaa", "dddd"), "Two", count(100, 100), DONE, count(300, 200))
    history.add(rollout(tmp_path, *first), rollout(tmp_path, *second, id=FORK, copied=first, forked_from_id=PARENT))
    assert sorted(tokens(history)) == [(100, 10), (200, 20)]
    assert len(history.turns()) == 2


def test_codex_patches_mcp_tools_and_searches(history, tmp_path):
    refused = {"Ok": {"content": [{"type": "text", "text": "No such page"}], "isError": True}}
    steps = [
        item("custom_tool_call", name="apply_patch", call_id="c1", input="*** Begin Patch"),
        item("custom_tool_call_output", call_id="c1", output="apply_patch verification failed: no a.py"),
        item("function_call", name="mcp__wiki__read", call_id="c2", arguments="{}"),
        ("event_msg", {"type": "mcp_tool_call_end", "call_id": "c2", "result": refused}),
        item("function_call_output", call_id="c2", output="No such page"),
        item("function_call", name="shell_command", call_id="c3", arguments='{"command": "rg \'a|b\' src"}'),
        item("function_call_output", call_id="c3", output="Exit code: 1\nWall time: 0 seconds\nOutput:\n"),
    ]
    history.add(rollout(tmp_path, said("user", "Hi"), *steps))
    assert history.errors() == ["ToolError: apply_patch verification failed: no a.py", "ToolError: No such page"]


def test_the_first_codex_wrote_items_bare(history, tmp_path):
    items = [payload for _, payload in (said("user", "Build it"), CALL, AS_JSON, DONE)]
    header = {"id": PARENT, "timestamp": moment(0), "instructions": None}
    history.add(write_lines(tmp_path / "rollout.jsonl", [header, {"record_type": "state"}, *items]))
    assert history.errors() == ["CommandError: cc: not found"]
    assert history.turn("Build it").answer == "Done"


@pytest.mark.parametrize("indent", [2, None])
def test_a_gemini_chat_that_is_one_json_object_and_is_then_converted(history, tmp_path, indent):
    digest = hashlib.sha256(b"/home/dev/shop").hexdigest()
    output = (
        "Command: make\nDirectory: (root)\nOutput: /home/dev/shop/a.c: error: no main\nError: (none)\nExit Code: 2\n"
        "Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7"
    )
    call = {"id": "c1", "name": "run_shell_command", "args": {"command": "make"}, "status": "success"}
    call["result"] = [{"functionResponse": {"response": {"output": output}}}]
    answer = {"type": "gemini", "model": "gemini-2.5-pro"}
    messages = [
        {"type": "user", "content": "Build it"},
        answer
        | {"content": "I will read /home/dev/shop/a.c first.", "tokens": {"input": 100, "output": 5, "thoughts": 5}},
        answer | {"content": "", "toolCalls": [call]},
        answer | {"content": "Done", "tokens": {"input": 200, "output": 20}},
    ]
    messages = [each | {"id": f"m{number}", "timestamp": moment(number)} for number, each in enumerate(messages)]
    header, path = {"sessionId": PARENT, "projectHash": digest}, tmp_path / digest / "chats" / "session-1.json"
    path.parent.mkdir(parents=True)
    for written in 2, 4:
        path.write_text(json.dumps(header | {"messages": messages[:written]}, indent=indent))
        history.add(path)
    history.add(write_lines(path.with_suffix(".jsonl"), [header, *messages]))
    assert tokens(history) == [(100, 10), (200, 20)]
    assert len(history.executions("llm")) == 2
    assert history.errors() == ["CommandError: /home/dev/shop/a.c: error: no main"]
    assert history.turn("Build it").answer == "Done"
    assert history.turn("Build it").app == "shop"


def test_calls_that_an_older_gemini_put_in_one_message_follow_one_another(history, tmp_path):
    def call(at, command, ending):
        result = [{"functionResponse": {"response": {"output": f"Output: Set the limit.{ending}" if ending else "ok"}}}]
        fields = {"name": "run_shell_command", "args": {"command": command}, "status": "success", "result": result}
        return fields | {"id": f"c{at}", "timestamp": moment(at)}

    calls = [call(1, "ls", ""), call(2, "make", "\nExit Code: 2"), call(3, "LIMIT=5 make", "")]
    messages = [
        {"id": "m1", "timestamp": moment(0), "type": "user", "content": "Build it"},
        {"id": "m2", "timestamp": moment(1), "type": "gemini", "model": "gemini-2.5-pro", "toolCalls": calls},
    ]
    history.add(write_lines(tmp_path / "chat.json", [{"sessionId": PARENT, "projectHash": "0", "messages": messages}]))
    assert history.runs.find_errors().errors[0].worked_last_time["input"] == "LIMIT=5 make"


def test_a_turn_that_ended_in_an_api_error_has_one_failure_also_when_the_chat_goes_on(history, tmp_path):
    chat = ClaudeChat().user("One").model("API Error: 529 Overloaded", isApiErrorMessage=True)
    history.add(chat.write(tmp_path))
    history.add(chat.user("Two").model("Done").write(tmp_path))
    assert history.turn("One").error_count == 1


def test_a_turn_has_the_branch_of_its_last_step(history, tmp_path):
    chat = ClaudeChat().user("One", gitBranch="a").model("Switching", gitBranch="a")
    history.add(chat.write(tmp_path))
    history.add(chat.model("Done", gitBranch="b").user("Two", gitBranch="c").model("Ok", gitBranch="c").write(tmp_path))
    assert [run.labels["branch"] for run in history.turns()] == ["b", "c"]
