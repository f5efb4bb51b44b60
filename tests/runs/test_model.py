"""Failures, duplicates and status, whichever way the spans arrive."""

import time
from itertools import count, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmind.runs.model import SECOND, Batch, Execution, RunUpdate
from tests.properties import examples
from tests.runs.desk import Desk, everything
from tests.spans import agent, llm, request, run_id, set_attributes, span, tool

BOOM = ("tool:search", "boom 42")


def in_every_order(desk, *spans):
    """Yields after each order has been sent, a span at a time. A span may be paired with its library's name."""
    for order in permutations(spans):
        for each in order:
            desk.send(each[0], scope=each[1]) if isinstance(each, tuple) else desk.send(each)
        yield
        desk.store.delete(run_id())


STORIES = {
    "uncaught": (
        [
            agent("root", error="boom 42"),
            span("step", "root", 1, 9, error="boom 42"),
            tool("t", "step", 2, error="boom 42"),
        ],
        "error",
        [BOOM],
    ),
    "handled": ([agent("root"), tool("t", error="boom 42"), llm("after", start=5)], "ok", [BOOM]),
    "handled last": ([agent("root"), tool("t", error="boom 42")], "ok", [BOOM]),
    "wrapped": (
        [
            agent("root", error=("RunError", "Tool failed: boom 42")),
            span("step", "root", 1, 9),
            tool("t", "step", 2, error="boom 42"),
        ],
        "error",
        [BOOM],
    ),
    "repeated without text": ([agent("root", status=""), tool("t", error="boom 42")], "error", [BOOM]),
    "repeated in other words": (
        [agent("root", status="agent run failed"), tool("t", error="boom 42")],
        "error",
        [BOOM],
    ),
    "repeated as a status": ([agent("root", status="run status: error"), tool("t", error="boom 42")], "error", [BOOM]),
    "requests without a message inside a call": (
        [
            agent("root", error="boom 42"),
            tool("t", end=900, error="boom 42"),
            span("first", "t", 2, status=""),
            span("retry", "t", 890, 899, attributes={"error.type": "401"}),
        ],
        "error",
        [BOOM],
    ),
    "the server behind a request without a message": (
        [
            tool("t", None, end=9, error="bad gateway"),
            span("get", "t", 2, 8, status=""),
            span("s", "get", 3, error="x1"),
        ],
        "error",
        [("custom:s", "x1")],
    ),
    "a client's report without a message inside a library's": (
        [
            (llm("m", None, end=9, tokens=None, error="bad key"), "library"),
            (llm("c", "m", 2, 8, tokens=None, attributes={"error.type": "invalid_request_error"}), "client"),
            span("post", "c", 3, 7, status=""),
        ],
        "error",
        [("llm:gpt-4o-mini", "bad key")],
    ),
    "unrelated": (
        [agent("root", status="Max turns exceeded"), tool("t", error="boom 42")],
        "error",
        [("agent:support", "Max turns exceeded"), BOOM],
    ),
    "a short message by chance": (
        [agent("root", error=("RateLimit", "30000 a minute")), tool("t", error=("KeyError", "0"))],
        "error",
        [("agent:support", "30000 a minute"), ("tool:search", "0")],
    ),
    "a short message wrapped": (
        [agent("root", error=("RunError", "Gave up: 0")), tool("t", error=("KeyError", "0"))],
        "error",
        [("tool:search", "0")],
    ),
    "no text, and another failure long after": (
        [agent("root", error="quota"), tool("t", status="")],
        "error",
        [("agent:support", "quota"), ("tool:search", "Failed without a message.")],
    ),
    "an agent fails and the program copes": (
        [(span("root", end=1001), "web"), agent("a", "root", error="no")],
        "ok",
        [("agent:support", "no")],
    ),
    "pause in JavaScript": (
        [agent("root", status='[{"value": "ok?"}]\n\nGraphInterrupt: [{}]\n  at interrupt')],
        "ok",
        [],
    ),
    "parallel and alike": (
        [agent("root"), tool("a", end=9, error="boom 42"), tool("b", start=2, error="boom 42")],
        "ok",
        [BOOM, BOOM],
    ),
    "middle missing": ([agent("root", error="boom 42"), tool("t", "lost", error="boom 42")], "error", [BOOM]),
    "alike in another branch": (
        [
            agent("root"),
            span("left", "root", 1, 50, error="boom 42"),
            span("right", "root", 1, 50),
            tool("t", "right", 2, error="boom 42"),
        ],
        "ok",
        [("custom:left", "boom 42"), BOOM],
    ),
    "crash below a root that ends well": (
        [span("root", end=1001), agent("a", "root", error="boom 42"), tool("t", "a", error="boom 42")],
        "error",
        [BOOM],
    ),
    "sub-agent fails and work goes on": (
        [agent("root"), agent("a", "root", 1, 9, name="sub", error="no"), llm("after", start=10)],
        "ok",
        [("agent:sub", "no")],
    ),
    "sub-agent fails and its caller answers": (
        [agent("root", output="Sorry"), agent("a", "root", 1, 9, name="sub", error="no")],
        "ok",
        [("agent:sub", "no")],
    ),
    "sub-agent fails beside one that works on": (
        [agent("root"), agent("a", "root", 2, 9, name="sub", error="no"), agent("b", "root", 1, 99, name="other")],
        "ok",
        [("agent:sub", "no")],
    ),
    "pause for approval": (
        [
            agent("root", status="GraphInterrupt((Interrupt(value='ok?'),))"),
            span("ask", "root", error=("langgraph.errors.GraphInterrupt", "ok?")),
        ],
        "ok",
        [],
    ),
    "waiting for a person in LlamaIndex": ([agent("root", error=("WaitingForEvent", ""))], "ok", []),
    "cancelled in LlamaIndex": ([agent("root", error=("WorkflowCancelledByUser", ""))], "aborted", []),
    "interrupted": ([agent("root", error=("KeyboardInterrupt", ""))], "aborted", []),
    "type alone": (
        [agent("root"), llm("m", tokens=None, attributes={"error.type": "429"})],
        "ok",
        [("llm:gpt-4o-mini", "429")],
    ),
    "parents in a circle": ([agent("root"), span("a", "b", error="x1"), span("b", "a")], "ok", [("custom:a", "x1")]),
}


@pytest.mark.parametrize("story", STORIES)
def test_a_failure_counts_once_where_it_arose(desk, story):
    spans, status, failures = STORIES[story]
    for _ in in_every_order(desk, *spans):
        assert desk.run()["status"] == status
        assert desk.run()["errorCount"] == len(failures)
        assert desk.failures() == failures
    assert desk.ask("list_runs")["total"] == 0


ASKED = [{"role": "user", "content": "Hello"}]
REPORTS = {
    "nested": ([llm("a", end=9, input=ASKED), llm("b", "a", 2)], 1, 100),
    "nested, tokens outside": ([llm("a", end=9), llm("b", "a", 2, tokens=None, input=ASKED)], 1, 100),
    "nested around a transport span": (
        [llm("a", end=9, response="r", input=ASKED), span("http", "a", 2, 8), llm("b", "http", 3, response="r")],
        1,
        100,
    ),
    "siblings": ([llm("a", end=9, response="r", input=ASKED), llm("b", start=2, response="r")], 1, 100),
    "three reports": (
        [llm("a", end=9, response="r", input=ASKED), llm("b", "a", 2, 8, response="r"), llm("c", "b", 3, response="r")],
        1,
        100,
    ),
    "a wrapper around two calls": (
        [
            llm("a", end=9, tokens=(200, 20), input=ASKED),
            llm("b", "a", 2, response="r"),
            llm("c", "a", 4, response="s"),
        ],
        2,
        200,
    ),
    "a failed attempt": ([llm("a", end=9, input=ASKED), llm("b", "a", 2, tokens=None, error="busy")], 2, 100),
    "another model inside": (
        [llm("a", end=9, input=ASKED), llm("b", "a", 2, tokens=(50, 5), attributes={"gen_ai.response.model": "o3"})],
        2,
        150,
    ),
    "one id on parallel calls": (
        [llm("a", end=9, response="r", input=ASKED), llm("b", start=2, response="r", tokens=(7, 7), input=["Other"])],
        2,
        107,
    ),
    "an id that the server reuses": (
        [llm("a", response="r", input=ASKED), llm("b", start=5, response="r", tokens=(150, 10))],
        2,
        250,
    ),
}


@pytest.mark.parametrize("case", REPORTS)
def test_a_model_call_counts_once(desk, case):
    spans, calls, input_tokens = REPORTS[case]
    for _ in in_every_order(desk, *spans):
        desk.send(agent("root"))
        node = desk.nodes()["llm:gpt-4o-mini"]
        assert node["executions"] == calls
        assert desk.run()["tokens"]["inputTokens"] == input_tokens
        assert ASKED in [instance["input"] for instance in desk.instances("llm:gpt-4o-mini")]
        assert node["parentId"] in ("agent:support", "custom:http")


def test_a_response_id_joins_calls_only_within_a_trace(desk):
    desk.send(llm("a", response="r"), llm("b", response="r", trace="other"))
    assert [desk.run(trace)["tokens"]["inputTokens"] for trace in ("trace", "other")] == [100, 100]


def test_a_tool_seen_by_two_libraries_is_one_call_and_one_that_calls_itself_is_two(desk):
    for _ in in_every_order(
        desk, (tool("a", end=9, error="boom 42"), "framework"), (tool("b", "a", 2, error="boom 42"), "ours")
    ):
        assert desk.nodes()["tool:search"]["executions"] == 1
        assert desk.failures() == [BOOM]
    desk.send(tool("a", end=9), tool("b", "a", 2))
    assert desk.nodes()["tool:search"]["executions"] == 2


def test_events_are_starts_finishes_and_errors(desk):
    desk.send(agent("root", error="boom"), tool("t", error="boom"), llm("m"))
    assert desk.run()["eventCount"] == 8
    assert desk.run()["errorCount"] == 1


def test_a_run_is_running_until_its_root_comes_and_an_import_does_not_wait(desk):
    desk.send(tool("t", error="boom"))
    assert desk.run()["status"] == "running"
    assert desk.run()["finishedAt"] is None
    desk.load(request(span("top", "lost", trace="cut"), tool("t", "top", trace="cut", error="boom")))
    desk.load(request(span("top", "lost", trace="failed", error="boom")))
    assert [desk.run(trace)["status"] for trace in ("cut", "failed")] == ["ok", "error"]


def test_a_root_that_names_its_agent_and_repeats_the_tokens_is_no_model_call(desk):
    old = {"gen_ai.agent.name": "support", "gen_ai.request.model": "gpt-4o", "gen_ai.usage.prompt_tokens": 100}
    desk.send(span("root", attributes=old), llm("m"))
    assert list(desk.nodes()) == ["agent:support", "llm:gpt-4o-mini"]
    assert desk.run()["tokens"]["inputTokens"] == 100


@pytest.mark.parametrize(("flags", "kind"), [(0x301, 1), (0, 2)])
def test_a_span_with_a_remote_parent_is_a_root(desk, flags, kind):
    root = agent("root", "elsewhere")
    root.flags, root.kind = flags, kind
    desk.send(root)
    assert desk.run()["status"] == "ok"


def test_silence_reads_as_aborted_and_a_late_span_reverses_it(desk, monkeypatch):
    def listed():
        answers = {status: desk.ask("list_runs", status=status) for status in ("running", "aborted", "ok")}
        assert all(answer["total"] == len(answer["runs"]) for answer in answers.values())
        return [status for status, answer in answers.items() if answer["runs"]]

    desk.send(tool("t"))
    assert listed() == ["running"]
    later = time.time_ns() + 601 * SECOND
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert listed() == ["aborted"]
    assert desk.run()["status"] == "aborted"
    desk.send(tool("late"))
    assert listed() == ["running"]
    desk.send(agent("root"))
    assert listed() == ["ok"]


def test_a_running_execution_is_replaced_and_a_finished_one_is_final(desk):
    def report(**fields):
        execution = Execution(run_id=run_id(), id="1", kind="llm", name="m", started=1, **fields)
        desk.store.write(Batch([execution], [RunUpdate(id=run_id(), status="running")]))
        (instance,) = desk.instances("llm:m")
        return instance

    for sent, status, output, events in [
        ({}, "running", None, 1),
        ({"output": "Hel " * 900}, "running", "Hel " * 900, 1),
        ({"output": "Hello", "status": "ok", "finished": 2}, "ok", "Hello", 2),
        ({"output": "Hel"}, "ok", "Hello", 2),
    ]:
        instance = report(**sent)
        assert instance["status"] == status
        assert instance["output"] == output
        assert desk.run()["eventCount"] == events
    assert desk.ask("search_runs", query="Hel")["matches"] == []


def test_an_unknown_span_is_a_custom_node_that_keeps_its_attributes_and_events(desk):
    unknown = span("root", name="GET /orders", attributes={"http.status": 200})
    set_attributes(unknown.events.add(name="retry"), {"attempt": 2})
    desk.send(unknown)
    events = [{"name": "retry", "attributes": {"attempt": 2}}]
    assert desk.instances("custom:GET /orders")[0]["attributes"] == {"http.status": 200, "span.events": events}


def test_the_root_names_the_app_and_the_conversation(desk):
    for order in permutations([("root", None, 5, "shop", "outer"), ("inner", "root", 1, "worker", "own")]):
        for id, parent, start, app, conversation in order:
            desk.send(span(id, parent, start, attributes={"session.id": conversation}), app=app)
        assert desk.run()["app"] == "shop"
        assert desk.run()["conversationId"] == "outer"
        assert [desk.ask("list_runs", app=app)["total"] for app in ("shop", "worker")] == [1, 0]
        desk.store.delete(run_id())


@st.composite
def traces(draw):
    spans = [("root", agent("root", error=draw(st.sampled_from([None, "red"]))), 0, 1000)]
    for number in range(draw(st.integers(1, 9))):
        parent, _, begins, ends = draw(st.sampled_from(spans))
        start = draw(st.integers(begins, ends))
        end = draw(st.integers(start, ends))
        options = {"error": draw(st.sampled_from([None, None, "red", "blue"]))}
        build = draw(st.sampled_from([llm, llm, tool, agent]))
        if build is llm:
            options |= {
                "response": draw(st.sampled_from([None, "r", "s"])),
                "tokens": draw(st.sampled_from([None, (5, 1)])),
            }
        spans.append((f"s{number}", build(f"s{number}", parent, start, end, **options), start, end))
    return [made for _, made, *_ in spans]


def test_any_order_of_any_trace_gives_the_same_answers(tmp_path):
    numbers = count()

    @examples(150)
    @given(traces(), st.randoms(use_true_random=False))
    def check(spans, random):
        with Desk(tmp_path / f"{next(numbers)}.db") as whole, Desk(tmp_path / f"{next(numbers)}.db") as piecemeal:
            whole.send(*spans)
            for each in random.sample(spans * 2, 2 * len(spans)):
                piecemeal.send(each)
            assert everything(piecemeal.ask) == everything(whole.ask)
            # Whatever is judged a duplicate or a repeat, one report of it stays.
            assert ("llm:gpt-4o-mini" in whole.nodes()) == any("chat" in str(each) for each in spans)
            assert bool(whole.failures()) == any(each.status.code for each in spans)

    check()
