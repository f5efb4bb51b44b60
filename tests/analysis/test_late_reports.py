"""What one span or log record changes about another, whichever of them comes first."""

from itertools import permutations

import pytest

from tests.conventions.reading import log_record, logs
from tests.spans import agent, llm, request, run_id, span, tool


def in_every_order(desk, *parts):
    """Yields after each order of the spans and log records has been sent, one at a time."""
    for order in permutations(parts):
        for part in order:
            desk.receive(logs(part), "logs") if isinstance(part, tuple) else desk.send(part)
        yield
        desk.store.delete(run_id())


def summed(id, parent=None, start=0, end=1000, *, input=100):
    attributes = {"agent_name": id, "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": 20}
    return span(id, parent, start, end, attributes=attributes)


SUBTOTALS = {
    "only the agent has tokens": ([summed("root"), llm("m", tokens=None)], 100),
    "its call has them too": ([summed("root"), span("step", "root", 1, 9), llm("m", "step", 2, tokens=(70, 7))], 70),
    "the span between them is lost": ([summed("root"), llm("m", "lost", 2, tokens=(70, 7))], 70),
    "an agent inside has a part of them": ([summed("root"), summed("sub", "root", 1, 9, input=60)], 100),
    "an agent inside has all of them": ([summed("root"), summed("sub", "root", 1, 9)], 100),
    "an agent inside has more": ([summed("root"), summed("sub", "root", 1, 9, input=150)], 250),
    "a call of the agent inside has them": (
        [summed("root"), summed("sub", "root", 1, 9, input=60), llm("m", "sub", 2, tokens=(60, 20))],
        60,
    ),
    "only an embedding has tokens of its own": (
        [summed("root"), llm("e", model="text-embedding-3-small", tokens=(8, 0))],
        108,
    ),
    "a remote agent beside a metered call": ([agent("root"), summed("far", "root", 1, 99), llm("m", start=5)], 200),
    "two agents side by side": ([agent("root"), summed("a", "root", 1, 99), summed("b", "root", 2, 9)], 200),
}


@pytest.mark.parametrize("case", SUBTOTALS)
def test_an_agents_tokens_count_only_if_no_call_inside_it_has_any(desk, case):
    spans, input_tokens = SUBTOTALS[case]
    for _ in in_every_order(desk, *spans):
        assert desk.run()["tokens"]["inputTokens"] == input_tokens


def test_an_agents_tokens_are_priced_by_the_one_model_that_it_called(sqlite_desk):
    sqlite_desk.send(llm("same", None, trace="metered", tokens=(100, 20)))
    for _ in in_every_order(sqlite_desk, summed("root"), llm("m", tokens=None)):
        assert sqlite_desk.run()["costUsd"] == sqlite_desk.run("metered")["costUsd"]


STACK = "Traceback (most recent call last):\n  File x\nopenai.RateLimitError: Rate limit reached"


def exception(of, name="openai.RateLimitError", message="Rate limit reached", **options):
    attributes = {"exception.type": name, "exception.message": message, "exception.stacktrace": STACK}
    return log_record("gen_ai.client.operation.exception", attributes, of=of, **options)


def test_an_exception_record_gives_the_failure_its_message_and_stack(desk):
    root = agent("root", error=("RunError", "Gave up: Rate limit reached"))
    failed = llm("m", tokens=None, status="", attributes={"error.type": "429"})
    for _ in in_every_order(desk, root, failed, exception("m")):
        assert desk.failures() == [("llm:gpt-4o-mini", "Rate limit reached")]
        (call,) = desk.instances("llm:gpt-4o-mini")
        assert call["error"] == {"name": "RateLimitError", "message": "Rate limit reached", "stack": STACK}


def test_an_exception_record_can_show_that_two_failures_are_unrelated(sqlite_desk):
    root, failed = agent("root", status=""), tool("t", error="boom 42")
    for _ in in_every_order(sqlite_desk, root, failed, exception("root")):
        assert sqlite_desk.failures() == [("agent:support", "Rate limit reached"), ("tool:search", "boom 42")]


def test_a_logged_exception_that_was_handled_is_no_failure(sqlite_desk):
    for _ in in_every_order(sqlite_desk, agent("root"), llm("m"), exception("m")):
        assert sqlite_desk.failures() == []


def test_another_exception_logged_in_a_failed_span_does_not_replace_its_error(sqlite_desk):
    for _ in in_every_order(sqlite_desk, agent("root"), tool("t", error="boom 42"), exception("t")):
        assert sqlite_desk.failures() == [("tool:search", "boom 42")]


def test_a_tool_call_that_the_user_rejects_in_claude_code_is_refused_and_no_failure(sqlite_desk):
    call = span("t", "root", 1, 9, name="claude_code.tool", attributes={"tool_name": "Edit"})
    decision = {"decision": "reject", "source": "user_reject"}
    waiting = span("w", "t", 1, 9, name="claude_code.tool.blocked_on_user", attributes=decision)
    for _ in in_every_order(sqlite_desk, agent("root"), call, waiting):
        assert sqlite_desk.failures() == []
        assert sqlite_desk.run()["refusedCalls"] == 1
        assert sqlite_desk.instances("tool:Edit")[0]["status"] == "aborted"


def test_a_mastra_model_call_gets_its_answer_from_the_step_around_it(sqlite_desk):
    step = {"mastra.span.type": "model_step", "mastra.model_step.output": {"text": "Hello", "toolCalls": []}}
    call = llm("m", "step", 2, attributes={"mastra.span.type": "model_inference"})
    for _ in in_every_order(sqlite_desk, agent("root"), span("step", "root", 1, 9, attributes=step), call):
        (instance,) = sqlite_desk.instances("llm:gpt-4o-mini")
        assert instance["output"] == [{"role": "assistant", "parts": [{"type": "text", "content": "Hello"}]}]


def test_an_agent_whose_parent_may_be_remote_ends_the_run_that_it_encloses(sqlite_desk):
    for _ in in_every_order(sqlite_desk, agent("root", "elsewhere", error="boom"), llm("m")):
        assert sqlite_desk.run()["status"] == "error"
        assert sqlite_desk.run()["name"] == "support"


def test_a_sub_agent_does_not_end_a_run_that_goes_on(sqlite_desk):
    for _ in in_every_order(sqlite_desk, agent("sub", "root"), llm("m", start=2000)):
        assert sqlite_desk.run()["status"] == "running"


def test_an_agent_whose_parent_is_known_to_be_local_does_not_end_the_run(sqlite_desk):
    local = agent("sub", "root")
    local.flags = 0x101
    sqlite_desk.send(local)
    assert sqlite_desk.run()["status"] == "running"


def test_a_failure_recurs_and_runs_compare_though_a_name_holds_a_fresh_id(sqlite_desk):
    ids = {"first": "6f8d2449-1c1e-4b0a-9d55-0e1f2a3b4c5d", "second": "60494115-aaaa-4b0a-9d55-0e1f2a3b4c5d"}
    for trace, id in ids.items():
        payloads = {"input.value": "go", "output.value": "no"}
        root = span("root", trace=trace, name=f"run.{id}", attributes=payloads)
        step = span("get", "root", trace=trace, name=f"GET /api/tasks/{id}", error="not found", attributes=payloads)
        sqlite_desk.load(request(root, step))
    assert [error["occurrences"] for error in sqlite_desk.ask("find_errors")["errors"]] == [2, 2]
    assert not sqlite_desk.ask("compare_runs", runA=run_id("first"), runB=run_id("second")).get("firstDivergence")
