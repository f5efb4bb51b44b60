"""Where two runs part."""

import asyncio
import json
import random
import re
import uuid

import pytest
from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent
from pydantic_ai.capabilities import Instrumentation
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.instrumented import InstrumentationSettings

from graphmind.errors import InputError, NotFoundError
from graphmind.runs.model import Batch, Execution, RunUpdate
from tests.runs.desk import Desk, capture
from tests.spans import START, agent, llm, run_id, span, tool
from tests.support import DATA, cli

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
    assert answer["firstDivergence"] is None
    assert answer["added"] == []
    assert answer["gone"] == []


def test_a_changed_argument_is_named_with_its_node_and_path(desk):
    real_run(desk, [SEARCH], [REFUND])
    real_run(desk, [SEARCH], [("refund", {"order": {"id": "ORD-1042", "amount": 900}})])
    answer = desk.ask("compare_runs")
    first = answer["firstDivergence"]
    assert first["nodeId"] == "tool:refund"
    assert first["field"] == "input"
    assert first["path"] == "$.order.amount"
    assert first["a"] == 90
    assert first["b"] == 900
    assert first["link"] == f"{answer['runB']['link']}/node/tool%3Arefund"
    assert answer["earlierOutput"]["nodeId"].startswith("llm:")
    assert answer["added"] == answer["gone"] == []


@pytest.mark.parametrize("turns", [[[SEARCH, OTHER_SEARCH], [REFUND]], [[SEARCH], [OTHER_SEARCH], [REFUND]]])
def test_an_extra_call_is_named_and_shifts_nothing(desk, turns):
    real_run(desk, [SEARCH], [REFUND])
    real_run(desk, *turns)
    answer = desk.ask("compare_runs")
    first = answer["firstDivergence"]
    assert first["nodeId"] == "tool:search"
    assert first["field"] == "execution"
    assert first["a"] is None
    assert first["b"] == OTHER_SEARCH[1]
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
    assert answer["firstDivergence"]["a"] == {"page": 20}
    assert answer["firstDivergence"]["b"] is None
    assert answer["added"] == []
    assert answer["gone"][0]["executions"] == 1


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
        ({"created": 3}, {"created": 0}, "$.created"),
        ("fc-100", "fc-200", "$"),
        ({"request_id": "LEAVE-17"}, {"request_id": "LEAVE-99"}, "$.request_id"),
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
    assert answer["firstDivergence"]["field"] == "error"
    assert answer["firstDivergence"]["a"] is None
    assert answer["firstDivergence"]["b"] == "ValueError: down"
    assert answer["changes"][0]["status"] == {"a": "ok", "b": "error"}


def test_long_texts_are_shown_from_where_they_part(sqlite_desk):
    first = compared(sqlite_desk, [{"input": "x" * 9000 + " left"}], [{"input": "x" * 9000 + " right"}])[
        "firstDivergence"
    ]
    assert first["a"].endswith(" left")
    assert first["b"].endswith(" right")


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
    assert first["field"] == "execution"
    assert first["b"] == "z"


def a_against_b(desk, **arguments):
    return desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"), **arguments)


def prompt(system, question):
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


@pytest.mark.parametrize("later_turns", [[[REFUND]], [[OTHER_SEARCH], [REFUND]]], ids=["never", "later"])
@pytest.mark.parametrize("parallel_first", [True, False])
@pytest.mark.parametrize("calls", [[SEARCH, OTHER_SEARCH], [SEARCH, ("search", {"query": "zoe"})]])
def test_of_two_parallel_calls_the_one_that_the_other_run_lacks_is_named(
    sqlite_desk, calls, parallel_first, later_turns
):
    scripts = [[calls, [REFUND]], [[SEARCH], *later_turns]]
    for turns in scripts if parallel_first else reversed(scripts):
        real_run(sqlite_desk, *turns)
    first = sqlite_desk.ask("compare_runs")["firstDivergence"]
    assert first["field"] == "execution"
    assert first["a" if parallel_first else "b"] == calls[1][1]
    assert first["missing"] == ("b" if parallel_first else "a")


def send_random_run(desk, chance, trace):
    spans, history, time = [agent("root", start=chance.randrange(2), trace=trace)], [chance.choice("pq")], 10
    for turn in range(chance.randrange(4)):
        queries = chance.choices("wxyz", k=chance.randrange(4))
        model = chance.choice(["small", "small", "large"])
        spans.append(llm(f"m{turn}", start=time, trace=trace, model=model, input=history, output=queries))
        for number, query in enumerate(queries):
            start, name = time + chance.choice([5, 5, 10, 15]), chance.choice(["search", "search", "fetch"])
            ending = chance.choice([{"output": 1}, {"output": 1}, {"output": "a\nb"}, {"error": "down"}])
            spans.append(
                tool(f"t{turn}{number}", "root", start, start + 4, trace=trace, name=name, input=query, **ending)
            )
        history, time = [*history, *queries], time + 30
    desk.send(*spans)


def mirrored(found):
    swapped = {"a": found["b"], "b": found["a"], "instanceA": found["instanceB"], "instanceB": found["instanceA"]}
    return found | swapped | ({"missing": "ba"["ab".index(found["missing"])]} if "missing" in found else {})


def test_swapping_the_runs_only_mirrors_the_answer(sqlite_desk):
    def sides_only(found):
        """The link, and with it the name of a model's node, is B's; a diff has its own test."""
        return {key: value for key, value in found.items() if key not in ("link", "nodeId", "diff")}

    chance = random.Random(0)
    for number in range(20):
        send_random_run(sqlite_desk, chance, str(number))
    for _ in range(150):
        a, b = (run_id(str(number)) for number in chance.sample(range(20), 2))
        there, back = sqlite_desk.ask("compare_runs", runA=a, runB=b), sqlite_desk.ask("compare_runs", runA=b, runB=a)
        for key in "firstDivergence", "earlierOutput":
            assert (there.get(key) and sides_only(mirrored(there[key]))) == (back.get(key) and sides_only(back[key]))
        assert [sides_only(mirrored(each)) for each in there["differences"]] == list(
            map(sides_only, back["differences"])
        )
        assert there["added"] == back["gone"]
        assert there["gone"] == back["added"]


def test_equal_calls_with_their_results_in_another_order_are_the_same(sqlite_desk):
    for trace, results in ("a", "xy"), ("b", "yx"):
        calls = (
            tool(result, "root", 5 + n, 20, trace=trace, input="next", output=result)
            for n, result in enumerate(results)
        )
        sqlite_desk.send(*calls)
    assert a_against_b(sqlite_desk)["firstDivergence"] is None


def test_a_rerun_of_llamaindex_shows_no_difference(sqlite_desk):
    def by_name(name):
        runs = sqlite_desk.load(*capture(name))
        return {sqlite_desk.ask("get_run", runId=run)["run"]["name"]: run for run in runs}

    first, second = by_name("llamaindex-good"), by_name("llamaindex-good-rerun")
    for name in first:
        assert sqlite_desk.ask("compare_runs", runA=first[name], runB=second[name])["differences"] == []


def stored_again(desk, run, name, old="", new=""):
    """Stores a copy of a run with fresh call ids, and with one text in place of another."""
    with desk.store.reading() as reader:
        update, exported = reader.export(reader.run(run))
        executions = list(exported)
    text = json.dumps([[each.input, each.output] for each in executions])
    text = re.sub(r"call_(\d_\d)", lambda found: f"call_{uuid.uuid5(uuid.NAMESPACE_URL, name + found[1]).hex}", text)
    copies = [
        replace(each, run_id=name, response_id="", input=input, output=output)
        for each, (input, output) in zip(executions, json.loads(text.replace(old, new)), strict=True)
    ]
    desk.store.write(Batch(copies, [replace(update, id=name)]))


@pytest.mark.parametrize("name", sorted(folder.name for folder in (DATA / "traces").iterdir()))
def test_in_every_captured_framework_a_change_is_found_and_fresh_ids_are_not(sqlite_desk, name):
    (run,) = set(sqlite_desk.load(*capture(name)))
    stored_again(sqlite_desk, run, "first")
    stored_again(sqlite_desk, run, "rerun")
    stored_again(sqlite_desk, run, "changed", "then refund.", "never refund.")
    assert sqlite_desk.ask("compare_runs", runA="first", runB="rerun")["differences"] == []
    (only,) = sqlite_desk.ask("compare_runs", runA="first", runB="changed")["differences"]
    assert only["b"].endswith("never refund.")


def test_names_with_a_fresh_id_are_one_node(sqlite_desk):
    for trace in "ab":
        root = span("root", end=9, name=f"run.{uuid.uuid4()}", trace=trace)
        sqlite_desk.send(root, tool("t", trace=trace, input="x"))
    answer = sqlite_desk.ask("compare_runs")
    assert answer["firstDivergence"] is None
    assert answer["added"] == []


@pytest.mark.parametrize(
    ("other", "field", "a", "b"),
    [
        ({"model": "gpt-4o"}, "model", "gpt-4o-mini", "gpt-4o"),
        ({"attributes": {"gen_ai.response.model": "gpt-4o-mini-2025"}}, "model", "gpt-4o-mini", "gpt-4o-mini-2025"),
        ({"attributes": {"gen_ai.request.max_tokens": 5}}, "settings", None, 5),
    ],
)
def test_another_model_or_setting_is_a_difference(sqlite_desk, other, field, a, b):
    for trace, options in ("a", {}), ("b", other):
        sqlite_desk.send(llm("m", trace=trace, input=prompt("Be brief.", "Hi"), output="Hello", **options))
    (only,) = a_against_b(sqlite_desk)["differences"]
    assert only["field"] == field
    assert only["a"] == a
    assert only["b"] == b


def test_an_answer_that_was_cut_off_differs_though_its_text_was_not_recorded(sqlite_desk):
    for trace, reason in ("a", "stop"), ("b", "length"):
        sqlite_desk.send(llm("m", trace=trace, attributes={"gen_ai.response.finish_reasons": [reason]}))
    assert a_against_b(sqlite_desk)["firstDivergence"]["b"] == "cut off"


@pytest.mark.parametrize("aborted", ["the execution", "the run"])
def test_ok_against_aborted_is_a_difference(sqlite_desk, aborted):
    for run, status in ("a", "ok"), ("b", "aborted"):
        own = status if aborted == "the execution" else "ok"
        call = Execution(run_id=run, id="t", kind="tool", name="x", input={}, started=START, finished=START, status=own)
        sqlite_desk.store.write(Batch([call], [RunUpdate(id=run, status=status)]))
    (only,) = sqlite_desk.ask("compare_runs", runA="a", runB="b")["differences"]
    assert only["field"] == "status"
    assert only["b"] == "aborted"


@pytest.mark.parametrize("other", ["adk-gemini-changed", "adk-gemini-semconv"])
def test_content_that_was_not_recorded_is_neither_the_same_nor_different(sqlite_desk, other):
    sqlite_desk.load(*capture("adk-gemini"))
    a, b = (sqlite_desk.load(*capture(name))[0] for name in ("adk-gemini", other))
    answer = sqlite_desk.ask("compare_runs", runA=a, runB=b)
    assert answer["firstDivergence"] is None
    assert "could not be compared" in answer["note"]
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in answer["note"]
    assert "same" not in answer["note"]


@pytest.mark.parametrize("hidden", ["hides_inputs", "hides_outputs"])
def test_hidden_content_is_not_called_the_same(sqlite_desk, hidden):
    setattr(sqlite_desk.store.privacy, hidden, True)
    answer = compared(sqlite_desk, [{"input": "x", "output": "y"}], [{"input": "x", "output": "y"}])
    assert "could not be compared" in answer["note"]


def test_values_are_shown_as_they_were_recorded(sqlite_desk):
    first = compared(sqlite_desk, [{"input": {"v": {"z": 10.0, "a": 1}}}], [{"input": {"v": 5}}])["firstDivergence"]
    assert json.dumps(first["a"]) == '{"z": 10.0, "a": 1}'


def test_a_missing_key_is_told_from_null(sqlite_desk):
    assert compared(sqlite_desk, [{"input": {"x": None}}], [{"input": {}}])["firstDivergence"]["missing"] == "b"


def test_another_question_does_not_hide_a_changed_system_prompt(sqlite_desk):
    good, _, other, *_ = sqlite_desk.load(*capture("planted-openai"))
    question, system, *_ = sqlite_desk.ask("compare_runs", runA=good, runB=other)["differences"]
    assert question["b"] == "How much is B?"
    assert [line for line in system["diff"].splitlines() if line[0] in "+-"] == [
        "- Prices from tools are in cents: divide by 100."
    ]


def test_a_changed_system_prompt_is_listed_however_many_differences_come_before(sqlite_desk):
    for trace in "ab":
        calls = (tool(f"t{n}", start=2 * n, trace=trace, input=f"{trace} number {n}") for n in range(30))
        sqlite_desk.send(*calls, llm("m", start=99, trace=trace, input=prompt(f"You are {trace}.", "Hi")))
    answer = a_against_b(sqlite_desk)
    assert [each["a"] for each in answer["differences"]] == [*(f"a number {n}" for n in range(9)), "You are a."]
    assert answer["differencesOmitted"] is True


def test_an_added_message_is_one_difference(sqlite_desk):
    history = [{"role": role, "content": str(n)} for n, role in enumerate(["user", "assistant"] * 5)]
    for trace, extra in ("a", []), ("b", [{"role": "system", "content": "Be brief."}]):
        sqlite_desk.send(llm("m", trace=trace, input=extra + history))
    (only,) = a_against_b(sqlite_desk)["differences"]
    assert only["path"] == "$[0]"
    assert only["missing"] == "a"


@pytest.mark.parametrize("path", ["$.order.amount", "amount", "order.amount", "$..amount", "$.*.amount", "$['order']"])
def test_an_ignored_path_is_ignored_in_the_messages_that_repeat_it_too(sqlite_desk, path):
    real_run(sqlite_desk, [REFUND])
    real_run(sqlite_desk, [("refund", {"order": {"id": "ORD-1042", "amount": 900}})])
    assert sqlite_desk.ask("compare_runs", ignore=[path])["differences"] == []


def test_ignoring_one_path_leaves_the_others(sqlite_desk):
    compared(sqlite_desk, *([{"input": {"n": n, "rows": [{"n": n, "m": n}]}}] for n in (1, 2)))
    answer = a_against_b(sqlite_desk, ignore=["$.n", "$.rows[*].m"])
    assert [each["path"] for each in answer["differences"]] == ["$.rows[0].n"]


@pytest.mark.parametrize("path", ["", "$", "$.a[", "$.a[?(@.b)]", '$["\\x"]', "a" * 600])
def test_a_bad_path_is_refused_with_an_example(sqlite_desk, path):
    compared(sqlite_desk, [], [])
    with pytest.raises(InputError, match=r"Write \$\.order\.id"):
        a_against_b(sqlite_desk, ignore=[path])


def test_the_default_pair_has_one_root_node(desk):
    for number, trace in enumerate("ab"):
        desk.send(agent("root", start=100 * number, trace=trace))
        desk.send(llm("e", None, 100 * number + 50, trace=f"index {trace}", model="text-embedding-3-small"))
    desk.send(agent("root", start=500, name="other", trace="c"))
    answer = desk.ask("compare_runs")
    assert answer["runA"]["id"] == run_id("a")
    assert answer["runB"]["id"] == run_id("b")


def test_runs_with_different_roots_are_no_default_pair(sqlite_desk):
    sqlite_desk.load(*capture("llamaindex-good"))
    with pytest.raises(NotFoundError, match="Name the two runs"):
        sqlite_desk.ask("compare_runs")


@pytest.mark.parametrize(("amount", "options", "code"), [(1, [], 0), (2, [], 1), (2, ["--ignore", "amount"], 0)])
def test_check_compares_a_run_with_an_exported_file(sqlite_desk, tmp_path, amount, options, code):
    compared(sqlite_desk, [{"input": {"amount": 1}}], [{"input": {"amount": amount}}])
    db, file = ["--db", tmp_path / "runs.db"], tmp_path / "golden.jsonl"
    file.write_text(cli("runs", "export", run_id("a"), *db).stdout, "utf-8")
    sqlite_desk.store.delete(run_id("a"))
    printed = cli("runs", "compare", file, run_id("b"), "--check", "--json", *options, *db, code=code).stdout
    assert len(json.loads(printed)["differences"]) == code
    assert sqlite_desk.ask("list_runs")["total"] == 1


def test_check_does_not_pass_runs_that_have_no_content(sqlite_desk, tmp_path):
    compared(sqlite_desk, [{}], [{}])
    assert "could not be compared" in cli("runs", "compare", "--check", "--db", tmp_path / "runs.db", code=2).stderr


def test_check_does_not_pass_runs_whose_outputs_were_left_out(monkeypatch):
    monkeypatch.setenv("GRAPHMIND_HIDE_OUTPUTS", "1")
    with Desk("runs.db") as desk:
        compared(desk, [{"input": {"order": 1}, "output": 84.5}], [{"input": {"order": 1}, "output": 8450}])
    assert "could not be compared" in cli("runs", "compare", "--check", code=2).stderr


def test_a_file_must_hold_one_run():
    (file,) = capture("planted-openai")
    assert "holds 6 runs" in cli("runs", "compare", file, file, code=2).stderr


def test_masked_credentials_are_not_claimed_to_be_the_same(sqlite_desk):
    answer = compared(sqlite_desk, [{"input": {"password": "hunter2"}}], [{"input": {"password": "swordfish"}}])
    assert answer["firstDivergence"] is None
    assert "could not be compared" in answer["note"]


@pytest.mark.parametrize(
    ("key", "a", "b"), [("db.query.text", "select 1", "select 2"), ("http.response.status_code", 200, 304)]
)
def test_a_plain_spans_query_and_status_are_compared(sqlite_desk, key, a, b):
    for trace, value in ("a", a), ("b", b):
        sqlite_desk.send(agent("root", trace=trace), span("request", "root", trace=trace, attributes={key: value}))
    first = sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"]
    assert first["a"] == a
    assert first["b"] == b


@pytest.mark.parametrize(("ignore", "path"), [([], "$.provider"), (["provider"], None)])
def test_another_provider_of_the_same_model_is_a_difference(sqlite_desk, ignore, path):
    for trace, provider in ("a", "openai"), ("b", "azure.ai.openai"):
        sqlite_desk.send(llm("m", None, trace=trace, input="Hi", attributes={"gen_ai.provider.name": provider}))
    first = sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"), ignore=ignore)["firstDivergence"]
    assert (first and first["path"]) == path


def test_errors_that_differ_only_far_into_their_message_differ(sqlite_desk):
    for trace, cause in ("a", "no disk"), ("b", "no memory"):
        sqlite_desk.send(tool("t", None, error="Building...\n" * 300 + cause, trace=trace))
    found = sqlite_desk.ask("compare_runs", runA=run_id("a"), runB=run_id("b"))["firstDivergence"]
    assert found["field"] == "error"
    assert found["diff"].endswith("- no disk\n+ no memory")
