"""`graphmind replay`."""

import json
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from graphmind import settings
from graphmind.providers.usage import Usage
from graphmind.runs.model import SECOND, Batch, Execution, Failure
from graphmind.runs.store import Store
from tests.replay.driving import SHOP, agent, exported, fails, finish, prompts, record, replay, says, start
from tests.replay.scripted_model import ANSWER, SIGNATURE, THOUGHT, chat_chunk
from tests.serving import with_constants
from tests.support import DATA, cli, eventually

BROKEN = {"BROKEN": "1"}
OWN_TOOLS = "import graphmind; print(work({name: graphmind.tool(tool) for name, tool in TOOLS.items()}))"


@pytest.fixture
def shop(model, history):
    record(SHOP)
    model.seen.clear()
    return history.run()


def test_a_replay_needs_no_model_costs_nothing_and_links_to_its_original(db, shop, model, history):
    done = replay(shop, f"{SHOP}; print(os.environ['OPENAI_API_KEY'])")
    assert done.stdout == f"{ANSWER}\ngraphmind-replay-needs-no-key\n"
    assert model.seen == []
    assert "Replayed 3 of 3 model calls" in done.stderr
    assert history.runs()[0]["replayOf"] == shop["id"]
    assert history("run_stats", by="app")["total"]["costUsd"] == shop["costUsd"]


def test_the_first_difference_is_printed_and_fails_the_replay_whatever_the_agent_does(shop, model, history):
    source = "try:\n    work(TOOLS)\nexcept SystemExit as error:\n    print(error)"
    done = replay(shop, source, env={"TOTAL": "90"}, code=1)
    assert (
        "Call 2 differs from the recording:\n  at $.messages[2].content.total\n    recorded: 900\n    now:      90\n"
        in done.stderr
    )
    assert done.stdout.startswith("400 retry=false Graphmind stopped the replay.")
    assert history.runs()[0]["status"] == "error"
    assert model.seen == []


def test_a_result_that_is_added_later_still_belongs_to_its_turn(history):
    source = """
        said = [{"role": "user", "content": str(time.time())}]
        def results(texts):
            return [{"role": "tool", "tool_call_id": "c", "content": text} for text in texts]
        ask(said + results("b"))
        ask(said + results(os.environ["ORDER"]))
        ask(said + results(os.environ["ORDER"]) + [{"role": "user", "content": "More"}])
    """
    record(source, env={"ORDER": "ba"})
    assert "Replayed 3 of 3" in replay(history.run(), source, env={"ORDER": "ab"}).stderr


@pytest.mark.parametrize("clock", ["''", "str(time.time())"], ids=["the same", "with a clock"])
def test_a_prompt_that_ends_in_half_an_emoji_is_replayed(clock, history):
    source = f"ask({clock} + ' Cut here: ' + chr(0xD83D))"
    record(source)
    assert "Replayed 1 of 1" in replay(history.run(), source).stderr


def test_a_refused_agent_that_keeps_asking_makes_one_failure(shop, history):
    replay(shop, "[chat('Other').read() for _ in range(3)]; ask('Other')", code=1)
    errors = history("find_errors", source="replay")["errors"]
    assert [(error["nodeId"], error["errorName"]) for error in errors] == [("agent:agent", "ReplayError")]


@pytest.mark.parametrize("paths", [["total"], ["$.messages[*].content"], ["$.messages[2]", "$.messages[3]"]])
def test_an_ignored_path_may_differ(shop, paths):
    assert replay(shop, SHOP, *(f"--ignore={path}" for path in paths), env={"TOTAL": "90"}).stdout == f"{ANSWER}\n"


def test_parallel_results_may_come_back_in_another_order(shop):
    source = """
        in_order = ask
        def ask(messages, **more):
            return in_order([*messages[:2], *messages[2:4][::-1], *messages[4:]], **more)
        print(work(TOOLS))
    """
    assert replay(shop, source).stdout == f"{ANSWER}\n"


PARALLEL_RESULTS = {
    "chat": """
        asked = ask(said := [{"role": "user", "content": "Hi"}], tools=list(TOOLS))
        ids = [call["id"] for call in asked["tool_calls"]]
        ask([*said, asked, *({"role": "tool", "tool_call_id": id, "content": text} for id, text in told(ids))])
    """,
    "anthropic": """
        def claude(*messages):
            body = {"model": "claude-sonnet-4-5", "tools": list(TOOLS), "messages": messages}
            return json.load(post("/v1/messages", body, over=connect("ANTHROPIC_BASE_URL"))).get("content")
        asked = claude(said := {"role": "user", "content": "Hi"})
        ids = [part["id"] for part in asked if part["type"] == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": id, "content": text} for id, text in told(ids)]
        claude(said, {"role": "assistant", "content": asked}, {"role": "user", "content": results})
    """,
    "responses": """
        body = {"model": "gpt-4o-mini", "tools": list(TOOLS)}
        asked = json.load(post("/responses", body | {"input": "Hi"}))
        ids = [item["call_id"] for item in asked["output"] if item["type"] == "function_call"]
        results = [{"type": "function_call_output", "call_id": id, "output": text} for id, text in told(ids)]
        post("/responses", body | {"previous_response_id": asked["id"], "input": results}).read()
    """,
}


@pytest.mark.parametrize("api", PARALLEL_RESULTS)
def test_parallel_results_must_answer_their_own_calls(api, history):
    def agent_that_tells(pairs):
        return f"\n        told = lambda ids: {pairs}{PARALLEL_RESULTS[api]}"

    record(agent_that_tells("zip(ids, 'ab', strict=True)"))
    run = history.run()
    assert "Replayed 2 of 2" in replay(run, agent_that_tells("zip(ids[::-1], 'ba')")).stderr
    swapped = replay(run, agent_that_tells("zip(ids, 'ba')"), code=1).stderr
    assert 'recorded: "a"\n    now:      "b"' in swapped


def test_results_without_ids_answer_their_calls_in_order(history):
    source = """
        def gemini(*contents):
            body = {"contents": contents, "tools": list(TOOLS)}
            return json.load(post("/v1/models/m:generateContent", body, over=connect("GOOGLE_GEMINI_BASE_URL")))
        asked = gemini(said := {"role": "user", "parts": [{"text": "Hi"}]})["candidates"][0]["content"]
        told = [{"functionResponse": {"name": "search_orders", "response": {"is": x}}} for x in os.environ["TOLD"]]
        gemini(said, asked, {"role": "user", "parts": told})
    """
    record(source, env={"TOLD": "ab"})
    run = history.run()
    replay(run, source, env={"TOLD": "ab"})
    assert 'recorded: "a"\n    now:      "b"' in replay(run, source, env={"TOLD": "ba"}, code=1).stderr


@pytest.mark.parametrize("kind", ["custom_tool_call", "shell_call", "function_call"])
@pytest.mark.parametrize("sent", ["[*asked, *told]", "told", "[asked[0], told[0], asked[1], told[1]]"])
def test_results_of_any_kind_and_in_any_place_must_answer_their_own_calls(kind, sent, model, history):
    calls = [{"type": kind, "call_id": f"call_{id}7Kq9x", "name": "run", "input": id, "arguments": id} for id in "AB"]
    model.script += [lambda handler: handler.reply(200, {"id": "resp_1", "object": "response", "output": calls})] * 2
    source = f"""
        asked = json.load(post("/responses", {{"model": "m", "input": "Hi"}}))["output"]
        ids = [item["call_id"] for item in asked][:: int(os.environ["STEP"])]
        told = [{{"type": "{kind}_output", "call_id": id, "output": text}} for id, text in zip(ids, "ab")]
        post("/responses", {{"model": "m", "conversation": "c", "input": {sent}}}).read()
    """
    record(source, env={"STEP": "1"})
    assert "Call 2 differs" in replay(history.run(), source, env={"STEP": "-1"}, code=1).stderr


@pytest.mark.parametrize("size", [100_000, pytest.param(66 * 2**20, marks=pytest.mark.slow)])
def test_a_request_too_long_to_hold_is_compared_to_its_last_byte(size, history):
    program = with_constants({"graphmind.proxy.http.messages.MAX_BODY_BYTES": 5000} if size < 2**20 else {})
    source = f"ask('x' * {size} + os.environ['END'])"
    record(source, env={"END": "a"}, program=program)
    run = history.run()
    replay(run, source, env={"END": "a"}, program=program)
    assert "at $.digest" in replay(run, source, env={"END": "b"}, program=program, code=1).stderr


@pytest.mark.parametrize(("tries", "told"), [(2, "0 1 None\nNone None None\n"), (1, "0 1 false\n")])
def test_a_client_is_told_not_to_wait_and_gives_up_where_it_did(tries, told, model, history):
    model.script.append(fails(429, retry_after="300"))
    source = f"""
        for _ in range({tries}):
            print(*map(chat("Hi").getheader, ("retry-after", "retry-after-ms", "x-should-retry")))
    """
    record(source)
    assert replay(history.run(), source).stdout == told


def test_an_agent_that_quotes_its_base_url_passes_its_own_replay(history):
    source = 'ask(f\'Not found: {os.environ["OPENAI_BASE_URL"]}/files, through {os.environ["HTTPS_PROXY"]}\')'
    record(source)
    assert "graphmind-" not in exported(run := history.run())
    assert "Replayed 1 of 1" in replay(run, source).stderr


def test_masked_values_are_counted_and_the_mark_itself_is_no_masking(model, history):
    model.script += [says("I see [redacted] in the log.")] * 2
    source = """
        said = [{"role": "user", "content": "DB_PASSWORD=kQ7vR2mZ9xL4pT8w\\nAPI_KEY=Zx81Lm04Qr77Tt19"}]
        print(ask(said)["content"])
        ask([*said, {"role": "user", "content": "And?"}])
    """
    record(source)
    done = replay(history.run(), source)
    assert done.stdout == "I see [redacted] in the log.\n"
    assert "2 masked values in the requests could not be compared." in done.stderr


def test_no_cost_is_not_claimed_for_calls_that_were_not_seen(shop):
    assert "Replayed 0 of 3 model calls.\n" in replay(shop, "pass", code=1).stderr


def test_calls_that_are_left_over_fail_the_replay(shop):
    done = replay(shop, "ask([{'role': 'user', 'content': 'Please refund my order.'}], tools=list(TOOLS))", code=1)
    assert "2 model calls of the recording were left over: 2, 3." in done.stderr


def test_live_pays_only_from_the_difference(shop, model, history):
    done = replay(shop, SHOP, "--live", env={"TOTAL": "90"})
    assert len(model.seen) == 2
    assert "Replayed 1 of 3 model calls, at no cost. The real model answered 2 more." in done.stderr
    assert history.runs()[0]["costUsd"] == pytest.approx(shop["costUsd"] * 2 / 3)


def test_from_pays_only_from_that_call_even_if_earlier_ones_differ(shop, model):
    done = replay(shop, SHOP, "--from", "3", env={"TOTAL": "90"})
    assert prompts(model) == ['"refunded"']
    assert "It comes before call 3, so it gets the recorded answer." in done.stderr


def test_calls_may_come_in_any_order_and_equal_ones_get_their_answers_in_order(model, history):
    model.script += [says("a1"), says("b"), fails(429, retry_after="30"), says("a2")]
    source = """
        for text in os.environ["ORDER"]:
            reply = chat(f"{text} at {time.time()}")
            print(json.load(reply)["choices"][0]["message"]["content"] if reply.status == 200 else reply.status)
    """
    record(source, env={"ORDER": "abaa"})
    assert replay(history.run(), source, env={"ORDER": "aaab"}).stdout.split() == ["a1", "429", "a2", "b"]


def test_many_parallel_calls_each_get_their_own_answer(model, history):
    model.script += [lambda handler: handler.answer(json.loads(handler.body)["messages"][0]["content"])] * 40
    source = """
        from concurrent.futures import ThreadPoolExecutor
        print(*ThreadPoolExecutor(20).map(lambda number: ask(f"n{number}")["content"], range(40)))
    """
    record(source)
    assert replay(history.run(), source).stdout.split() == [f"n{number}" for number in range(40)]


def test_a_follow_up_goes_to_the_conversation_whose_id_it_has(model, history):
    model.script += map(says, ["A", "B", "after A", "after B"])
    source = """
        def respond(**request):
            return json.load(post("/responses", {"model": "m", "instructions": f"It is now {time.time()}", **request}))
        ids = {text: respond(input=text)["id"] for text in "ab"}
        for text in os.environ["ORDER"]:
            print(respond(input="Go on", previous_response_id=ids[text])["output"][0]["content"][0]["text"])
    """
    record(source, env={"ORDER": "ab"})
    assert replay(history.run(), source, env={"ORDER": "ba"}).stdout == "after B\nafter A\n"


@pytest.mark.parametrize("prompt", ["Today is {:%A, %B %d, %Y}.", "<date>{:%Y-%m-%d}</date>"])
def test_todays_date_does_not_break_a_later_replay(prompt, history):
    source, now, days = "ask(os.environ['PROMPT'])", datetime.now(UTC), 40
    record(source, env={"PROMPT": prompt.format(now - timedelta(days))})
    lines = [json.loads(line) for line in exported(history.run()).splitlines()]
    for fields in (line.get("run") or line.get("call") or {} for line in lines):
        fields |= {key: fields[key] - days * 86_400 * SECOND for key in ("started", "finished") if key in fields}
    Path("old.jsonl").write_text("\n".join(map(json.dumps, lines)))
    replay("old.jsonl", source, env={"PROMPT": prompt.format(now)})
    replay("old.jsonl", source, env={"PROMPT": prompt.format(now + timedelta(9))}, code=1)


def test_a_credential_is_masked_also_across_events_and_the_replay_stops_before_that_answer(model, history):
    secret = "ghp_" + "aB3dE6gH9jK2" * 3
    source = f"print(chat('Use {secret}', stream=True).read())"
    model.script.append(says(f"It is {secret}."))
    record(source)
    assert secret[14:21] not in exported(history.run())
    done = replay(history.run(), source, code=1)
    assert "It is" not in done.stdout
    assert "Call 1 is in the recording. Masking altered its answer" in done.stderr


def test_a_stream_keeps_its_events_and_can_be_asked_for_whole(model, history):
    events = [chat_chunk({"content": "one\u2028"}), "not JSON", chat_chunk({"content": "two"}, "stop"), "[DONE]"]
    model.script.append(lambda handler: (handler.begin(), [*map(handler.event, events)], handler.end()))
    source = """
        for line in chat("Hi", stream=True):
            print(json.loads(line[6:]) if line.startswith(b"data: {") else line)
    """
    recorded = record(source)
    run = history.run()
    assert replay(run, source).stdout == recorded.stdout
    assert replay(run, "print(ask('Hi')['content'])").stdout == "one\u2028two\n"


def test_events_keep_values_that_only_python_takes_for_equal(model, history):
    events = [chat_chunk({"content": "Hi"}) | {"extra": value} for value in (0, False, 0.0)]
    events += [chat_chunk({}, "stop") | {"extra": 0}, "[DONE]"]
    model.script.append(lambda handler: (handler.begin(), [*map(handler.event, events)], handler.end()))
    source = 'print([json.loads(line[6:])["extra"] for line in chat("Hi", stream=True) if b"extra" in line])'
    record(source)
    assert replay(history.run(), source).stdout == "[0, False, 0.0, 0]\n"


@pytest.mark.parametrize("source", [SHOP, OWN_TOOLS], ids=["exit code", "own tools"])
def test_it_says_whether_the_original_failure_came_again(source, history):
    record(source, env=BROKEN, code=1)
    failed = history.run()
    assert "The original failure came again" in replay(failed, source, env=BROKEN, code=1).stderr
    fixed = replay(failed, source, code=1).stderr
    assert 'It ends with the tool result: "refunded"\n' in fixed
    assert "did not come again, and the agent got past it" in fixed
    assert "The original failure did not come again. It was" in replay(failed, source, "--live").stderr


def test_a_replayed_call_is_paused_like_any_other_and_a_retry_asks_the_recording(debugger, model, history):
    record(source := "print(ask('Hi')['content'])")
    debugger.steer("break", kind="llm", point="after")
    process = start("replay", history.run()["id"], "--", *agent(source))
    first = debugger.resume("retry")
    eventually(lambda: [each for each in debugger.state()["pauses"] if each["id"] != first["id"]])
    debugger.resume("continue")
    assert finish(process).stdout == f"{ANSWER}\n"
    assert len(model.seen) == 1
    assert history.runs()[0]["costUsd"] == 0


def test_a_file_that_is_cut_off_is_refused_before_the_agent_runs(shop):
    whole = exported(shop)
    for text, reason in (whole[:-200], "is not valid JSON"), (whole[: whole.rindex("\n", 0, -1)], "cut short"):
        Path("run.jsonl").write_text(text)
        done = replay("run.jsonl", "print('ran')", code=2)
        assert reason in done.stderr
        assert done.stdout == ""


def test_a_run_without_content_is_refused_with_the_setting_that_records_it(history):
    record(SHOP, env={"GRAPHMIND_HIDE_OUTPUTS": "1"})
    assert "unset GRAPHMIND_HIDE_INPUTS and GRAPHMIND_HIDE_OUTPUTS" in replay(history.run(), SHOP, code=2).stderr


class TestRebuiltAnswers:
    def store(self, question=({"role": "user", "content": "Hi"},), **fields):
        now, question = time.time_ns(), list(question)
        call = Execution(
            run_id="run", id="1", kind="llm", name="m", started=now, finished=now, input=question, **fields
        )
        (store := Store(settings.database())).write(Batch([call]))
        store.close()

    def test_come_in_the_api_and_mode_that_is_asked_for(self, history):
        calls = [{"id": "call_1", "function": {"name": "search", "arguments": '{"for": "café"}'}}]
        self.store(
            status="ok", usage=Usage(7, 3), output=[{"role": "assistant", "content": "Looking.", "tool_calls": calls}]
        )
        hi = [{"role": "user", "content": "Hi"}]
        for variable, path, body in [
            ("OPENAI_BASE_URL", "/responses", {"input": "Hi", "stream": True}),
            ("ANTHROPIC_BASE_URL", "/v1/messages", {"messages": hi, "stream": True}),
            (
                "GOOGLE_GEMINI_BASE_URL",
                "/v1/models/m:streamGenerateContent",
                {"contents": [{"parts": [{"text": "Hi"}]}]},
            ),
        ]:
            replay("run", f"post({path!r}, {body | {'model': 'm'}}, over=connect({variable!r})).read()")
            _, said, called = history("get_transcript", runId=history.runs()[0]["id"])["entries"]
            assert said["text"] == "Looking."
            assert called["arguments"] == {"for": "café"}
            assert history.runs()[0]["tokens"] == {"inputTokens": 7, "outputTokens": 3}

    @pytest.mark.parametrize("has_ids", [True, False])
    def test_need_each_result_to_answer_its_own_call(self, has_ids):
        def conversation(results, has_ids=True):
            calls = [{"id": id * has_ids, "function": {"name": "weather", "arguments": {"in": id}}} for id in "AB"]
            told = [{"role": "tool", "tool_call_id": id * has_ids, "content": text} for id, text in results]
            return [{"role": "user", "content": "Hi"}, {"role": "assistant", "tool_calls": calls}, *told]

        self.store(conversation([("A", "sun"), ("B", "fog")], has_ids), status="ok", output="Mixed.")
        replay("run", f"ask({conversation([('B', 'fog'), ('A', 'sun')])})")
        swapped = replay("run", f"ask({conversation([('A', 'fog'), ('B', 'sun')])})", code=1)
        assert 'recorded: "sun"\n    now:      "fog"' in swapped.stderr

    def test_keep_thinking_with_its_signature(self):
        thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
        self.store(status="ok", output={"role": "assistant", "content": [thinking, {"type": "text", "text": "Hello"}]})
        source = """
            request = {"model": "m", "messages": [{"role": "user", "content": [{"type": "text", "text": "Hi"}]}]}
            print(post("/v1/messages", request, over=connect("ANTHROPIC_BASE_URL")).read().decode())
        """
        assert json.loads(replay("run", source).stdout)["content"][0] == thinking

    def test_give_a_reported_error_again(self):
        self.store(status="error", error=Failure("RateLimitError", "Error code: 429 - {'error': {'message': 'Wait.'}}"))
        done = replay("run", "ask('Hi')", code=1)
        assert "429 retry=false Wait.\n" in done.stderr
        assert "The original failure came again: llm:m: RateLimitError" in done.stderr

    def test_need_more_than_an_assistants_transcript(self):
        self.store(status="ok", output="Hello", reporter="transcript")
        assert "under `graphmind record`" in replay("run", "", code=2).stderr

    def test_need_content(self, history):
        cli("import", DATA / "hard-traces" / "claude-code")
        assert "OTEL_LOG_USER_PROMPTS=1" in replay(history.runs()[-1], "", code=2).stderr
