"""Where two runs part."""

import asyncio
import uuid

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from tests.spans import agent, llm, run_id, span, tool

SEARCH, OTHER_SEARCH = ("search", {"query": "ana"}), ("search", {"query": "ORD-1042"})
REFUND = ("refund", {"order": {"id": "ORD-1042", "amount": 90}})


def real_run(desk, *turns, slow=None):
    """A pydantic-ai agent whose scripted model asks for the calls of each turn."""
    script = iter(turns)

    def model(*_):
        calls = [ToolCallPart(name, arguments, f"id{uuid.uuid4().hex}") for name, arguments in next(script, [])]
        return ModelResponse(calls or [TextPart("Done")], provider_response_id=uuid.uuid4().hex)

    async def search(query: str):
        await asyncio.sleep(0.03 if query == slow else 0.005)
        return {"found": query}

    async def refund(order: dict):
        return "refunded"

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    traced = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    asyncio.run(Agent(FunctionModel(model), name="support", tools=[search, refund], capabilities=[traced]).run("Help"))
    desk.load(encode_spans(exporter.get_finished_spans()).SerializeToString())


def test_the_same_script_shows_no_divergence_however_parallel_calls_finish(desk):
    real_run(desk, [SEARCH, OTHER_SEARCH], [REFUND], slow="ana")
    real_run(desk, [SEARCH, OTHER_SEARCH], [REFUND], slow="ORD-1042")
    answer = desk.ask("compare_runs")
    assert (answer["firstDivergence"], answer["added"], answer["gone"]) == (None, [], [])


def test_a_changed_argument_is_named_with_its_node_and_path(desk):
    real_run(desk, [SEARCH], [REFUND])
    real_run(desk, [SEARCH], [("refund", {"order": {"id": "ORD-1042", "amount": 900}})])
    answer = desk.ask("compare_runs")
    first = answer["firstDivergence"]
    assert [first[key] for key in ("nodeId", "field", "path", "a", "b")] == [
        "tool:refund",
        "input",
        "$.order.amount",
        90,
        900,
    ]
    assert first["link"] == f"{answer['runB']['link']}/node/tool%3Arefund"
    assert answer["earlierOutput"]["nodeId"].startswith("llm:")
    assert answer["added"] == answer["gone"] == []


@pytest.mark.parametrize("turns", [[[SEARCH, OTHER_SEARCH], [REFUND]], [[SEARCH], [OTHER_SEARCH], [REFUND]]])
def test_an_extra_call_is_named_and_shifts_nothing(desk, turns):
    real_run(desk, [SEARCH], [REFUND])
    real_run(desk, *turns)
    answer = desk.ask("compare_runs")
    first = answer["firstDivergence"]
    assert [first[key] for key in ("nodeId", "field", "a", "b")] == ["tool:search", "execution", None, OTHER_SEARCH[1]]
    assert [(node["nodeId"], node["executions"]) for node in answer["added"] if "llm:" not in node["nodeId"]] == [
        ("tool:search", 1)
    ]
    assert answer["gone"] == []


def compared(desk, a, b):
    """Each run is a list of tool calls, as keyword arguments."""
    for trace, calls in ("a", a), ("b", b):
        desk.send(
            agent("root", trace=trace),
            *(tool(f"t{n}", start=2 * n + 1, trace=trace, **call) for n, call in enumerate(calls)),
        )
    return desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))


def test_one_call_fewer_among_many_alike_is_found_where_it_is(sqlite_desk):
    calls = [{"input": {"page": n % 50}} for n in range(400)]
    answer = compared(sqlite_desk, calls, calls[:170] + calls[171:])
    assert (answer["firstDivergence"]["a"], answer["firstDivergence"]["b"]) == ({"page": 20}, None)
    assert (answer["added"], answer["gone"][0]["executions"]) == ([], 1)


@pytest.mark.parametrize(
    ("a", "b", "path"),
    [
        ({"id": "ORD-1"}, {"id": "ORD-2"}, "$.id"),
        ({"on": "2026-01-01"}, {"on": "2026-01-02"}, "$.on"),
        ({"leaves": "2027-04-03T09:00:00"}, {"leaves": "2026-03-04T09:00:00"}, "$.leaves"),
        ({"start_time": "2026-09-21T15:00:00Z"}, {"start_time": "2026-09-21T21:00:00Z"}, "$.start_time"),
        ({"task_id": "T-1"}, {"task_id": "T-2"}, "$.task_id"),
        ({"id": "7", "role": "admin"}, {"id": "8", "role": "admin"}, "$.id"),
        ({"created": True}, {"created": False}, "$.created"),
        ("call_log_2024.csv", "call_notes_2025.csv", "$"),
        ({"thread_id": str(uuid.UUID(int=1))}, {"thread_id": str(uuid.UUID(int=2))}, None),
        ({"requestedAt": "2020-01-01T10:00:00Z"}, {"requestedAt": "2020-01-02T10:00:00Z"}, None),
        ({"x": 1}, {"x": True}, "$.x"),
        ({"x": None}, {}, "$.x"),
        ({"a b": [1]}, {"a b": [1, 2]}, '$["a b"][1]'),
        ({"body": '{"n": 1}'}, {"body": '{"n": 2}'}, "$.body.n"),
        ({"do": "call_center"}, {"do": "call_manager"}, "$.do"),
        ({"x": 1, "y": 2.0}, {"y": 2, "x": 1}, None),
        ({"tool_call_id": "a", "timestamp": 1}, {"tool_call_id": "b", "timestamp": 2}, None),
        ("At 2026-09-21T14:13:21Z in call_9fK2", "At 2026-01-02T11:00:05.5Z in call_Zz01", None),
    ],
)
def test_only_real_differences_count(sqlite_desk, a, b, path):
    first = compared(sqlite_desk, [{"input": a}], [{"input": b}])["firstDivergence"]
    assert (first and first["path"]) == path


def test_with_equal_inputs_the_first_other_outcome_is_the_divergence(sqlite_desk):
    answer = compared(sqlite_desk, [{"output": "yes"}], [{"error": "down"}])
    assert [answer["firstDivergence"][key] for key in ("field", "a", "b")] == ["error", None, "ValueError: down"]
    assert answer["changes"][0]["status"] == {"a": "ok", "b": "error"}


def test_long_texts_are_shown_from_where_they_part(sqlite_desk):
    first = compared(sqlite_desk, [{"input": "x" * 9000 + " left"}], [{"input": "x" * 9000 + " right"}])[
        "firstDivergence"
    ]
    assert (first["a"][-5:], first["b"][-6:]) == (" left", " right")


def test_a_step_that_only_carries_the_models_decision_is_passed_over(sqlite_desk):
    for trace, amount in ("a", 1), ("b", 2):
        step = {"openinference.span.kind": "CHAIN", "input.value": {"state": amount}}
        sqlite_desk.send(
            agent("root", trace=trace),
            llm("m", trace=trace, input=["Hi"], output=[amount]),
            span("tools", "root", 5, 9, trace=trace, attributes=step),
            tool("t", "tools", 6, trace=trace, input={"amount": amount}),
        )
    assert (
        sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"]["nodeId"]
        == "tool:search"
    )


def test_starts_rounded_to_the_millisecond_change_no_order(sqlite_desk):
    times = {"a": [(0, 10.2), (11, 11.3), (12, 30)], "b": [(0, 10.6), (10, 10.3), (10, 30)]}
    for trace, (ask, call, answer) in times.items():
        sqlite_desk.send(
            llm("ask", "root", *ask, trace=trace, input=[1]),
            tool("call", "root", *call, trace=trace),
            llm("answer", "root", *answer, trace=trace, input=[2]),
        )
    assert sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"] is None


@pytest.mark.parametrize(("asked_by_a_model", "differs"), [(True, False), (False, True)])
def test_the_order_of_calls_counts_unless_one_answer_asked_for_them(sqlite_desk, asked_by_a_model, differs):
    for trace, order in ("a", "xy"), ("b", "yx"):
        spans = [llm("m", trace=trace)] * asked_by_a_model
        for start, query in zip((10, 20), order, strict=True):
            spans.append(span(f"step {query}", "root", start, start + 5, name="tools", trace=trace))
            spans.append(tool(query, f"step {query}", start + 1, trace=trace, input=query))
        sqlite_desk.send(*spans)
    assert bool(sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"]) == differs


def test_an_extra_turn_is_found_though_earlier_calls_swapped_places(sqlite_desk):
    for trace, turns in ("a", ["yx", "r"]), ("b", ["xy", "z", "r"]):
        for turn, queries in enumerate(turns):
            history = [sorted(each) for each in turns[:turn]]
            calls = [
                tool(query, start=100 * turn + 10 * n, trace=trace, input=query) for n, query in enumerate(queries, 1)
            ]
            sqlite_desk.send(llm(f"m{turn}", start=100 * turn, trace=trace, input=history), *calls)
    first = sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"]
    assert (first["field"], first["b"]) == ("execution", "z")
