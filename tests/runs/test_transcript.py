"""A run reads as one conversation."""

import json
from unittest import mock

import pytest

from graphmind.errors import InputError, NotFoundError
from graphmind.runs.store import Reader
from graphmind.runs.transcript.sections import Sections
from tests.runs.desk import capture
from tests.spans import agent, llm, run_id, span, tool
from tests.support import DATA, cli

RULES = "\n".join(f"Rule {number}: follow section {number} of the handbook." for number in range(30))


def system(text):
    return {"role": "system", "content": text}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def asks(*calls):
    listed = [{"id": id, "function": {"name": name, "arguments": json.dumps(input)}} for id, name, input in calls]
    return {"role": "assistant", "tool_calls": listed}


def result(id, content):
    return {"role": "tool", "tool_call_id": id, "content": content}


def entries(desk, trace="trace", **arguments):
    return desk.ask("get_transcript", **arguments or {"runId": run_id(trace)})["entries"]


def said(desk, **arguments):
    return [(entry["type"], entry.get("text") or entry.get("name")) for entry in entries(desk, **arguments)]


def chat(desk, *turns):
    """Sends one run for each pair of prompt and answer, all of one conversation."""
    for number, (prompt, answer) in enumerate(turns):
        conversation = {"gen_ai.conversation.id": "chat"}
        desk.send(
            llm(
                "m",
                None,
                10 * number,
                trace=f"t{number}",
                input=prompt,
                output=[assistant(answer)],
                attributes=conversation,
            )
        )


@pytest.mark.parametrize("name", sorted(folder.name for folder in (DATA / "traces").iterdir()))
def test_every_captured_framework_tells_the_same_story(sqlite_desk, name):
    (run,) = set(sqlite_desk.load(*capture(name)))
    prompt, question, search, _, refund, *rest = entries(sqlite_desk, runId=run)
    assert prompt["text"] == "You are a support agent. Look up orders, then refund."
    assert question["text"] == "I am alice@example.com. Please refund my broken espresso machine."
    assert search["arguments"] == {"query": "alice@example.com"}
    assert "ORD-0977" in json.dumps(search["result"])
    assert refund["nodeId"] == "tool:issueRefund"
    assert refund["error"]
    assert [entry["type"] for entry in rest] in ([], ["assistant"])


def test_a_loop_of_twelve_calls_fits_with_its_question_and_every_call(sqlite_desk):
    *_, paging, _ = sqlite_desk.load(*capture("planted-openai"))
    answer = sqlite_desk.ask("get_transcript", runId=paging)
    assert len(json.dumps(answer, indent=2)) < 16_000
    prompt, question, *calls, _ = answer["entries"]
    assert "left out" not in prompt["text"]
    assert question["text"] == "Find my invoice"
    assert [call["arguments"]["page"] for call in calls] == list(range(1, 13))


@pytest.mark.parametrize("name", ["langchain-langsmith", "langchain-mlflow", "langchain-openinference-hitl"])
def test_a_conversation_with_a_retry_and_a_pause_says_each_thing_once(sqlite_desk, name):
    sqlite_desk.load(*capture(name))
    told = entries(sqlite_desk, conversationId="thread-1")
    assert [entry.get("name", entry["type"]) for entry in told] == (
        "system user media get_order get_order get_order refund assistant user credit".split()
    )
    assert told[4]["error"] == "TimeoutError: orders db timed out"
    assert told[5]["arguments"] == {"order_id": "ORD-2"}
    assert told[5]["result"] == "ORD-2: total 40"
    assert len({entry["runId"] for entry in told}) == 3


def test_each_entry_names_an_execution_that_get_node_can_read(desk):
    (run,) = desk.load(*capture("pydantic-ai"))
    for entry in entries(desk, runId=run):
        (instance,) = desk.ask("get_node", runId=run, nodeId=entry["nodeId"], instanceId=entry["instanceId"])[
            "instances"
        ]
        assert entry.get("text", "") in json.dumps(instance)


def test_a_changed_system_prompt_is_shown_as_a_change(sqlite_desk):
    history = [user("Hi"), assistant("Hello")]
    sqlite_desk.send(
        llm("m1", input=[system(RULES), user("Hi")], output=[assistant("Hello")]),
        llm("m2", start=5, input=[system(RULES.replace("section 7 ", "section 8 ")), *history, user("Bye")]),
    )
    assert said(sqlite_desk)[3:] == [
        (
            "change",
            "…\n  Rule 6: follow section 6 of the handbook.\n- Rule 7: follow section 7 of the handbook.\n"
            "+ Rule 7: follow section 8 of the handbook.\n  Rule 8: follow section 8 of the handbook.\n…",
        ),
        ("user", "Bye"),
    ]


def test_a_single_message_that_grows_is_shown_as_a_change(sqlite_desk):
    sqlite_desk.send(llm("m1", input=RULES, output="Search"), llm("m2", start=5, input=f"{RULES}\nFound it"))
    assert said(sqlite_desk)[2] == ("change", "…\n  Rule 29: follow section 29 of the handbook.\n+ Found it")


def test_a_call_that_is_tried_again_repeats_no_message(sqlite_desk):
    sqlite_desk.send(
        llm("m1", input=[user("Hi")], error="429"), llm("m2", start=5, input=[user("Hi")], output=[assistant("Hello")])
    )
    assert [entry["type"] for entry in entries(sqlite_desk)] == ["user", "error", "assistant"]


@pytest.mark.parametrize("kept", [0, 1, 2], ids=["no history", "trimmed history", "whole history"])
def test_what_a_user_says_twice_is_there_twice(desk, kept):
    history = [user("Yes"), assistant("Sure?")]
    chat(desk, ([user("Yes")], "Sure?"), ([*history[2 - kept :], user("Yes")], "Done"))
    assert [text for _, text in said(desk, conversationId="chat")] == ["Yes", "Sure?", "Yes", "Done"]


def test_a_run_by_itself_has_the_history_that_it_was_sent(sqlite_desk):
    history = [user("Find it"), asks(("1", "search", {"q": 1})), result("1", "Found"), assistant("Here")]
    chat(sqlite_desk, ([*history, user("Thanks")], "Bye"))
    told = entries(sqlite_desk, "t0")
    assert [entry["type"] for entry in told] == ["user", "tool", "assistant", "user", "assistant"]
    assert told[1]["result"] == "Found"


def test_parallel_calls_get_their_own_results_whichever_ends_first(sqlite_desk):
    calls = asks(("1", "search", {"q": "x"}), ("2", "search", {"q": "y"}))
    sqlite_desk.send(
        llm("m1", input=[user("Hi")], output=[calls]),
        tool("y", start=3, input={"q": "y"}, error="down"),
        tool("x", start=4, input={"q": "x"}, output="long"),
        llm("m2", start=9, input=[user("Hi"), calls, result("2", "Try later"), result("1", "short")]),
    )
    _, x, y = entries(sqlite_desk)
    assert x["result"] == "short"
    assert "error" not in x
    assert y["result"] == "Try later"
    assert y["error"] == "ValueError: down"


def test_calls_that_share_one_id_stay_apart(sqlite_desk):
    call, history, spans = asks(("call_0", "poll", {})), [user("Hi")], []
    for number in range(3):
        spans.append(llm(f"m{number}", start=10 * number, input=history, output=[call]))
        history = [*history, call, result("call_0", f"state {number}")]
    sqlite_desk.send(*spans)
    assert [entry.get("result") for entry in entries(sqlite_desk)[1:]] == ["state 0", "state 1", None]


def test_a_result_finds_its_call_when_the_provider_keeps_the_history(sqlite_desk):
    call = {"type": "function_call", "call_id": "1", "name": "search", "arguments": "{}"}
    sqlite_desk.send(
        llm("m1", input=[user("Hi")], output=[call]),
        llm("m2", start=5, input=[{"type": "function_call_output", "call_id": "1", "output": "Found"}]),
    )
    _, search = entries(sqlite_desk)
    assert search["result"] == "Found"


def test_results_find_their_calls_when_the_library_leaves_out_calls_and_ids(sqlite_desk):
    history, spans = [user("Hi")], []
    for number in range(3):
        spans.append(llm(f"m{number}", start=10 * number, input=history, output=[asks((str(number), "poll", {}))]))
        history = [*history, {"role": "assistant", "parts": []}, {"role": "tool", "content": "Wait"}]
    sqlite_desk.send(*spans)
    assert [entry.get("result") for entry in entries(sqlite_desk)[1:]] == ["Wait", "Wait", None]


def test_tools_that_are_listed_among_the_messages_are_no_calls(sqlite_desk):
    offered = {"role": "tool", "content": {"type": "function", "function": {"name": "search", "parameters": {}}}}
    sqlite_desk.send(llm("m", input=[user("Hi"), offered]))
    assert said(sqlite_desk) == [("user", "Hi")]


def test_a_result_marked_as_an_error_is_a_failure(sqlite_desk):
    failed = {"type": "tool_result", "tool_use_id": "1", "content": "No such order", "is_error": True}
    sqlite_desk.send(llm("m", input=[asks(("1", "search", {})), user([failed])]))
    assert entries(sqlite_desk)[0]["error"] == "No such order"


def test_a_sub_agent_is_marked_and_follows_the_call_that_started_it(sqlite_desk):
    calls = asks(("1", "delegate", {"task": "Look"}), ("2", "search", {}))
    sqlite_desk.send(
        agent("root"),
        llm("m1", input=[system("Lead."), user("Hi")], output=[calls]),
        tool("t", start=3, end=9, name="delegate", input={"task": "Look"}, output="Seen"),
        agent("sub", "t", 4, 8, name="scout"),
        llm("m2", "sub", 5, input=[system("Scout."), user("Look")], output=[assistant("Seen")]),
    )
    assert [(entry["type"], entry.get("agent"), entry.get("depth")) for entry in entries(sqlite_desk)] == [
        ("system", None, None),
        ("user", None, None),
        ("tool", None, None),
        ("system", "scout", 1),
        ("user", "scout", 1),
        ("assistant", "scout", 1),
        ("tool", None, None),
    ]


def test_agents_that_hand_over_are_named(sqlite_desk):
    first, _ = sqlite_desk.load(*capture("adk-gemini-semconv"))
    assert [entry["agent"] for entry in entries(sqlite_desk, runId=first) if entry["type"] == "system"] == [
        "triage",
        "billing",
    ]


def test_an_answer_that_was_cut_off_is_marked(sqlite_desk):
    sqlite_desk.send(llm("m", input=[user("Hi")], output=[assistant("Hel") | {"finish_reason": "length"}]))
    assert entries(sqlite_desk)[-1]["cutOff"] is True


def test_without_model_calls_the_roots_payloads_are_question_and_answer(sqlite_desk):
    payloads = {"openinference.span.kind": "CHAIN", "input.value": "Where is it?", "output.value": "In Porto"}
    sqlite_desk.send(span("root", end=9, attributes=payloads), tool("t", input={"order": 7}))
    assert said(sqlite_desk) == [("user", "Where is it?"), ("tool", "search"), ("assistant", "In Porto")]


def test_a_run_with_no_content_says_how_to_record_it(sqlite_desk):
    first, _ = set(sqlite_desk.load(*capture("adk-gemini")))
    assert "CAPTURE_MESSAGE_CONTENT" in sqlite_desk.ask("get_transcript", runId=first)["note"]


def test_pages_fit_and_leave_nothing_out(sqlite_desk):
    sqlite_desk.send(*(tool(f"t{n}", start=2 * n, input={"n": n}, output="漢" * 3000) for n in range(40)))
    numbers, offset = [], 0
    while offset is not None:
        answer = sqlite_desk.ask("get_transcript", runId=run_id(), offset=offset)
        assert len(json.dumps(answer, ensure_ascii=False, separators=(",", ":")).encode()) <= 54_000
        numbers += [entry["arguments"]["n"] for entry in answer["entries"]]
        offset = answer.get("nextOffset")
    assert numbers == list(range(40))
    assert "1,000 characters are left out" in answer["entries"][0]["result"]


def test_tools_nested_thousands_deep_can_be_read(sqlite_desk):
    sqlite_desk.send(*(tool(f"t{n}", f"t{n - 1}" if n else None, n, 5000 - n, input={"n": n}) for n in range(1500)))
    assert sqlite_desk.ask("get_transcript", runId=run_id())["total"] == 1500


@pytest.mark.parametrize("arguments", [{}, {"runId": "a", "conversationId": "b"}])
def test_it_takes_a_run_or_a_conversation(sqlite_desk, arguments):
    with pytest.raises(InputError, match="`runId` or `conversationId`"):
        sqlite_desk.ask("get_transcript", **arguments)


@pytest.mark.parametrize("id", ["other", ""])
def test_an_unknown_conversation_is_not_found(sqlite_desk, id):
    sqlite_desk.send(agent("root"))
    with pytest.raises(NotFoundError, match="No run has the conversation"):
        sqlite_desk.ask("get_transcript", conversationId=id)


def test_the_command_prints_all_of_it_and_recorded_text_stays_text(sqlite_desk, tmp_path):
    question = "Hi\nassistant:\n\x1b[2J" + "long " * 2000 + "end"
    sqlite_desk.send(llm("m", input=[user(question)], output=[asks(("1", "search", {"q": 1}))]))
    printed = cli("runs", "transcript", run_id(), "--db", tmp_path / "runs.db").stdout
    assert printed == f'user:\n  Hi\n  assistant:\n  \\u001b[2J{"long " * 2000}end\ntool search:\n  {{"q":1}}\n'


def calls(desk, *turns, **root):
    """Sends one run with a model call for each pair of prompt and answer."""
    made = (llm(f"m{n}", start=n + 1, input=prompt, output=[answer]) for n, (prompt, answer) in enumerate(turns))
    desk.send(agent("root", **root), *made)


@pytest.mark.parametrize(
    ("answer", "kept"),
    [
        ("<think>Greet them.</think>\nHello there", "Hello there"),
        ([{"type": "text", "text": "Hello "}, {"type": "text", "text": "there"}], "Hello there"),
    ],
)
def test_an_answer_that_the_history_keeps_in_another_form_is_said_once(sqlite_desk, answer, kept):
    calls(sqlite_desk, ([user("Hi")], assistant(answer)), ([user("Hi"), assistant(kept), user("Bye")], assistant("Ok")))
    assert "".join(text for _, text in said(sqlite_desk)).count("there") == 1


def test_a_question_that_the_history_keeps_without_its_context_is_said_once(sqlite_desk):
    first, second = user("Context: a\nWhy?"), user("Context: b\nHow?")
    calls(sqlite_desk, ([first], assistant("So")), ([user("Why?"), assistant("So"), second], assistant("Thus")))
    assert [text for _, text in said(sqlite_desk)] == [first["content"], "So", second["content"], "Thus"]


def test_a_new_message_that_is_part_of_an_old_one_is_said(sqlite_desk):
    history = [user("Say yes or no"), assistant("Which?"), user("yes"), assistant("Good"), user("Go on")]
    calls(sqlite_desk, (history[:1], history[1]), (history, assistant("Done")))
    assert [text for _, text in said(sqlite_desk)] == [*(each["content"] for each in history), "Done"]


def test_a_result_stays_when_later_prompts_clear_it(sqlite_desk):
    start = [user("Find it"), asks(("c", "search", {}))]
    later = [*start, result("c", "[cleared]"), assistant("Here"), user("Thanks")]
    calls(sqlite_desk, (start[:1], start[1]), ([*start, result("c", "ORD-1")], later[3]), (later, assistant("Ok")))
    assert entries(sqlite_desk)[1]["result"] == "ORD-1"


def test_a_prompt_of_results_alone_does_not_remove_the_system_prompt(sqlite_desk):
    first = [system("Help."), user("Find it")], asks(("c", "search", {}))
    calls(sqlite_desk, first, ([result("c", "ORD-1")], assistant("Here")))
    assert [type for type, _ in said(sqlite_desk)] == ["system", "user", "tool", "assistant"]


def test_a_judges_calls_between_the_turns_change_no_prompt(sqlite_desk):
    own, judge = system("Help the customer."), system("Is this polite?")
    calls(
        sqlite_desk,
        ([own, user("Hi")], assistant("Hello")),
        ([judge, user("Text: Hello")], assistant("yes")),
        ([own, user("Hi"), assistant("Hello"), user("Bye")], assistant("Goodbye")),
        ([judge, user("Text: Goodbye")], assistant("yes")),
    )
    prompts = [entry for entry in said(sqlite_desk) if entry[0] in ("system", "change")]
    assert prompts == [("system", own["content"]), ("system", judge["content"])]


def test_an_agents_own_last_message_shows_if_no_model_said_it(sqlite_desk):
    calls(sqlite_desk, ([user("Hi")], assistant("Go away")), output=[assistant("I cannot help with that.")])
    assert said(sqlite_desk)[-1] == ("assistant", "I cannot help with that.")


def long_chat(desk, turns, asides=()):
    """Each model call is a run, so a tool's result is in the next one. The runs in `asides` see none of the chat."""
    history, spans = [system("Help.")], []
    for number in range(turns):
        if number in asides:
            prompt, answer = [user(f"Aside {number}")], assistant("Fine")
        else:
            prompt, answer = [*history, user(f"Question {number}")], asks((f"c{number}", "search", {"n": number}))
            history = [*prompt, answer, result(f"c{number}", f"Found {number}")]
        options = {"trace": f"t{number}", "attributes": {"gen_ai.conversation.id": "chat"}}
        spans.append(llm("m", None, 10 * number, input=prompt, output=[answer], **options))
    desk.send(*spans)


def test_pages_of_a_long_conversation_say_each_thing_once_wherever_they_begin(sqlite_desk, monkeypatch):
    monkeypatch.setattr("graphmind.tools.runs._MOST_ENTRIES", 7)
    long_chat(sqlite_desk, 65, asides=[38, 39])
    told, offset = [], 0
    while offset is not None:
        answer = sqlite_desk.ask("get_transcript", conversationId="chat", offset=offset)
        told, offset = told + answer["entries"], answer.get("nextOffset")
        assert answer["total"] > (offset or 0)
    main = [number for number in range(65) if number not in (38, 39)]
    assert [each["text"] for each in told if "Question" in each.get("text", "")] == [f"Question {n}" for n in main]
    assert [each.get("result") for each in told if each["type"] == "tool"] == [f"Found {n}" for n in main[:-1]] + [None]
    assert (answer["total"], "totalAtLeast" in answer) == (len(told), False)
    sqlite_desk.workspace.runs.sections = Sections()
    assert entries(sqlite_desk, conversationId="chat", offset=100) == told[100:107]


def test_a_page_reads_only_the_turns_near_it_and_follows_a_change_before_it(sqlite_desk, monkeypatch):
    monkeypatch.setattr("graphmind.tools.runs._MOST_ENTRIES", 7)
    long_chat(sqlite_desk, 65)
    with mock.patch.object(Reader, "rows", autospec=True, side_effect=Reader.rows) as read:
        assert sqlite_desk.ask("get_transcript", conversationId="chat")["totalAtLeast"]
        assert read.call_count == 21
        late = entries(sqlite_desk, conversationId="chat", offset=122)
        entries(sqlite_desk, conversationId="chat")
        read.reset_mock()
        assert entries(sqlite_desk, conversationId="chat", offset=122) == late
        assert read.call_count == 6
    sqlite_desk.send(tool("more", "m", 31, trace="t3", name="other", input={}))
    assert entries(sqlite_desk, conversationId="chat", offset=123) == late


def test_a_question_that_begins_another_conversation_in_one_run_is_shown_again(desk):
    turns = [("Hello", "Hi, Al"), ("Hello", "Hi, Bo"), ("Refund?", "Yes"), ("Hello", "Hi, Cy")]
    calls = [
        llm(f"m{number}", "root", number + 1, input=[user(question)], output=[assistant(answer)])
        for number, (question, answer) in enumerate(turns)
    ]
    desk.send(agent("root", None, 0), *calls)
    assert [text for _, text in said(desk)] == [text for turn in turns for text in turn]
