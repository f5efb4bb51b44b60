"""One call counts once and two count twice, whichever way their reports arrive."""

from contextlib import closing
from itertools import count, permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmind.intake.files import archive
from graphmind.runs.filters import ALL_RUNS
from graphmind.runs.store import Store
from tests.properties import examples
from tests.runs.desk import Desk, everything
from tests.spans import agent, llm, request, run_id, span, tool
from tests.support import cli

ASKED = [{"role": "user", "content": "Hello"}]
CACHED = {"gen_ai.usage.cache_read.input_tokens": 60}
STREAM = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "gpt-4o-mini",
    "llm.token_count.prompt": 100,
    "llm.token_count.completion": 10,
}
MADE_UP = "chatcmpl-f92492fb-4ebd-480f-a12c-7704d8f8aeed"


def by(library, made, app="support-agent"):
    return made, {"scope": library, "app": app}


def framework(id="f", start=10, end=900, parent="root", **options):
    return by("framework", llm(id, parent, start, end, **options))


def client(id="c", start=20, end=890, *, parent=None, app="support-agent", **options):
    """A client library's report, as a trace of its own unless it has a parent."""
    return by("client", llm(id, parent, start, end, **({} if parent else {"trace": id}) | options), app)


def said(text):
    return [{"role": "assistant", "content": text}]


def summing_agent(input=300, output=30, **options):
    """An agent that alone reports its tokens."""
    counts = {"agent_name": "helper", "gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output}
    return by("framework", span("a", "root", 5, 950, attributes=counts, **options))


def in_every_order(desk, reports):
    """Yields after each order has been sent, a span at a time, and then the root."""
    for order in permutations(reports):
        for made, options in order:
            desk.send(made, **options)
        desk.send(agent("root"), scope="framework")
        yield
        for run in desk.ask("list_runs")["runs"]:
            desk.store.delete(run["id"])


def counts(desk):
    runs = desk.ask("list_runs")["runs"]
    nodes = [node for run in runs for node in desk.ask("get_run", runId=run["id"])["nodes"]]
    return {
        "runs": len(runs),
        "calls": sum(node["executions"] for node in nodes if node["kind"] == "llm"),
        "input": sum(run["tokens"]["inputTokens"] for run in runs),
    }


ONE = {"runs": 1, "calls": 1, "input": 100}
TWO = {"runs": 1, "calls": 2, "input": 200}
APART = {"runs": 2, "calls": 2, "input": 200}
CASES = {
    "siblings with no id": ([framework(), client(parent="root")], ONE),
    "a trace of its own": ([framework(), client(response="r")], ONE),
    "a trace of its own with a span inside": (
        [framework(), client(), by("http", span("post", "c", 30, 800, trace="c"))],
        ONE,
    ),
    "three libraries": ([framework(), client(), by("gateway", llm("g", None, 15, 895, trace="g"))], ONE),
    "tokens only from the client": ([framework(tokens=None), client()], ONE),
    "a stream's input only from the client": ([framework(tokens=(0, 10)), client()], ONE),
    "the cache only from the client": ([framework(tokens=(40, 10)), client(attributes=CACHED)], ONE),
    "the model's release only from the client": ([framework(), client(model="gpt-4o-mini-2024-07-18")], ONE),
    "Bedrock's name for the model": (
        [framework(model="claude-sonnet-4-5"), client(model="us.anthropic.claude-sonnet-4-5-20250929-v1:0")],
        ONE,
    ),
    "a deployment's name and its model": (
        [framework(model="support"), client(model="support", attributes={"gen_ai.response.model": "gpt-4o"})],
        ONE,
    ),
    "only a deployment's name": ([framework(model="support-eu"), client(model="gpt-4o-2024-08-06")], ONE),
    "a deployment named after its model": ([framework(model="gpt-4o"), client(model="gpt-4o-prod")], ONE),
    "a deployment's name and no tokens": (
        [framework(model="support-eu", tokens=None), client()],
        APART | {"input": 100},
    ),
    "one answer in two forms": (
        [
            framework(output=said("It is **on its way** to you, and comes on Monday.")),
            client(output=[{"role": "model", "parts": [{"type": "text", "content": "It is on its way to you…"}]}]),
        ],
        ONE,
    ),
    "an answer that one library hid": (
        [framework(output=said("Yes")), client(output=said("redacted-by-litellm"))],
        ONE,
    ),
    "parallel calls with other answers": ([framework(output=said("Yes")), client(output=said("No"))], APART),
    "an agent's sum beside the client's traces": (
        [summing_agent(), client(end=400), client("d", 500, tokens=(200, 20))],
        {"runs": 3, "calls": 2, "input": 300},
    ),
    "an agent's sum while another agent calls too": (
        [summing_agent(100, 10), client(end=400), client("d", 500, tokens=(200, 20))],
        {"runs": 3, "calls": 2, "input": 300},
    ),
    "an agent's sum and the client's call beside it": ([summing_agent(100, 10), client(parent="root")], ONE),
    "an agent's sum, its call without tokens, and the client's trace": (
        [summing_agent(100, 10), framework(parent="a", tokens=None), client()],
        ONE,
    ),
    "an agent's sum and an unrelated call": ([summing_agent(), client()], {"runs": 2, "calls": 1, "input": 400}),
    "an agent's sum and another app's call": ([summing_agent(100, 10), client(app="billing")], APART | {"calls": 1}),
    "a LlamaIndex stream, which ends before it is sent": (
        [by("framework", span("f", "root", 1, 2, name="OpenAI.astream_chat", attributes=STREAM)), client(end=60_000)],
        ONE,
    ),
    "an id that the framework made up": ([framework(response=MADE_UP), client(response="msg_1")], ONE),
    "another app with the same response": ([framework(response="r"), client(response="r", app="gateway")], ONE),
    "a provider with no app name": ([framework(), client(app="unknown_service:python")], ONE),
    "the client below another trace's root": (
        [framework(), client(parent="get", trace="web"), by("web", span("get", None, 0, 999, trace="web"))],
        ONE | {"runs": 2},
    ),
    "parallel calls of one library": ([framework(), framework("g", 11, 899)], TWO),
    "parallel calls, each reported twice": ([framework(), framework("g", 11, 899), client(), client("d", 21)], TWO),
    "a direct call beside a reported one": ([framework(), client(), client("d", 25, 700)], APART),
    "parallel traces of one library": ([framework(), by("framework", llm("g", None, 20, 890, trace="g"))], APART),
    "other tokens": ([framework(), client(tokens=(100, 11))], APART),
    "other output and no input": ([framework(tokens=(0, 11)), client()], APART | {"input": 100}),
    "another model": ([framework(), client(model="gpt-4o")], APART),
    "another response": ([framework(response="r"), client(response="s")], APART),
    "another app": ([framework(), client(app="billing")], APART),
    "one after the other": ([framework(end=400), client(start=401)], APART),
    "half at the same time": ([framework(end=500), client(start=300)], APART),
    "nested around a span, with no id": (
        [framework(), by("http", span("post", "f", 12, 899)), framework("g", 20, 890, parent="post")],
        ONE,
    ),
    "the middle of three has no id": (
        [
            framework(response="r"),
            framework("m", 11, 899, parent="f", attributes=CACHED),
            framework("g", 12, 898, parent="m", response="r"),
        ],
        ONE,
    ),
    "a wrapper with the sum and the last id": (
        [
            framework(tokens=(200, 20), response="s"),
            framework("a", 20, 400, parent="f", response="r"),
            framework("b", 500, 890, parent="f", response="s"),
        ],
        TWO,
    ),
    "a wrapper with the last call's tokens and id": (
        [
            framework(response="s"),
            framework("a", 20, 400, parent="f"),
            framework("b", 500, 890, parent="f"),
        ],
        TWO,
    ),
    "a call inside a tool inside a call": (
        [framework(), by("framework", tool("t", "f", 15, 895)), framework("g", 20, 890, parent="t")],
        TWO,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_call_counts_once(sqlite_desk, case):
    reports, expected = CASES[case]
    for _ in in_every_order(sqlite_desk, reports):
        assert counts(sqlite_desk) == expected


def test_the_frameworks_report_is_shown_with_what_only_the_client_knew(desk):
    details = CACHED | {"gen_ai.response.finish_reasons": ["length"], "gen_ai.usage.cost": "0.25"}
    details["gen_ai.response.time_to_first_chunk"] = "0.25"
    for _ in in_every_order(desk, [framework(), client(input=ASKED, attributes=details)]):
        (call,) = desk.instances("llm:gpt-4o-mini")
        assert desk.nodes()["llm:gpt-4o-mini"]["parentId"] == "agent:support"
        assert call["input"] == ASKED
        assert call["finishReason"] == "length"
        # The client began 10 ms after the framework.
        assert call["timeToFirstTokenMs"] == 260
        assert desk.run()["tokens"]["cacheReadTokens"] == 60
        assert desk.run()["costUsd"] == 0.25


def test_a_call_to_a_deployment_is_priced_by_its_model(sqlite_desk):
    for _ in in_every_order(sqlite_desk, [framework(model="support-eu"), client()]):
        assert sqlite_desk.run()["costUsd"] == pytest.approx((100 * 0.15 + 10 * 0.6) / 1e6)


def test_a_run_whose_tokens_count_in_other_runs_says_so(desk):
    for _ in in_every_order(desk, [summing_agent(100, 10), client()]):
        assert "incomplete" in desk.run()["findings"]


def test_a_failed_call_that_is_also_a_trace_of_its_own_is_one_failure(desk):
    for _ in in_every_order(desk, [framework(tokens=None, error="overloaded"), client(tokens=None, status="529")]):
        assert desk.failures() == [("llm:gpt-4o-mini", "overloaded")]
        assert desk.ask("list_runs")["total"] == 1


def test_two_whole_traces_of_one_agent_both_stay_readable_and_count_the_tokens_once(sqlite_desk):
    second = [client(parent="top", trace="second", input=ASKED), by("client", agent("top", trace="second"))]
    for _ in in_every_order(sqlite_desk, [framework(input=ASKED), *second]):
        assert counts(sqlite_desk)["input"] == 100
        assert sqlite_desk.instances("llm:gpt-4o-mini", "second")[0]["input"] == ASKED


def test_deleting_a_run_takes_its_duplicate_traces_along(desk):
    for made, options in (framework(), client(), by("framework", agent("root"))):
        desk.send(made, **options)
    desk.store.delete(run_id())
    made, options = client()
    desk.send(made, **options)
    assert counts(desk) == ONE


def test_an_import_counts_only_the_runs_that_are_shown(tmp_path):
    (tmp_path / "both.pb").write_bytes(b"".join(request(made, **options) for made, options in (framework(), client())))
    done = cli("import", "both.pb")
    assert run_id() in done.stdout
    assert run_id("c") not in done.stdout + done.stderr


def test_an_mcp_call_seen_by_its_client_and_its_server_is_one(desk):
    attributes = {"mcp.method.name": "resources/read", "mcp.resource.uri": "db://orders"}
    served = span("server", "client", 2, 8, attributes=attributes)
    served.kind = 2
    desk.send(agent("root"), span("client", "root", 1, 9, attributes=attributes), served)
    assert desk.nodes()["resource:db://orders"]["executions"] == 1


@st.composite
def traces(draw):
    """Reports from three libraries in a few traces, so alike that many can be taken for one another."""
    reports = [(agent("root"), "framework")]
    parents = [("trace", "root")]
    for number in range(draw(st.integers(2, 7))):
        trace, parent = draw(st.sampled_from([*parents, (f"own{number}", None)]))
        id, start, end = f"s{number}", draw(st.integers(1, 4)), draw(st.sampled_from([100, 101, 102, 300]))
        options = {"trace": trace, "error": draw(st.sampled_from([None, None, None, "red"]))}
        tokens = draw(st.sampled_from([None, (100, 10), (100, 10), (200, 20)]))
        build = draw(st.sampled_from([llm, llm, llm, llm, span, agent]))
        if build is llm:
            options |= {"tokens": tokens, "response": draw(st.sampled_from([None, None, "r", "s"]))}
            options |= {"attributes": draw(st.sampled_from([{}, CACHED])), "input": draw(st.sampled_from([None, [id]]))}
        elif build is agent and tokens:
            build, options["attributes"] = span, {"agent_name": id, "gen_ai.usage.input_tokens": tokens[0]}
        reports.append(
            (build(id, parent, start, end, **options), draw(st.sampled_from(["framework", "client", "other"])))
        )
        parents.append((trace, id))
    return reports


def test_any_order_of_any_reports_gives_the_same_answers(tmp_path):
    numbers = count()

    def answers(desk):
        told = everything(desk.ask)
        # Runs that start at the same moment are listed in the order of their arrival.
        told["list"]["runs"].sort(key=lambda run: run["id"])
        told["errors"] = desk.failures()
        return told

    @examples(80)
    @given(traces(), st.randoms(use_true_random=False))
    def check(reports, random):
        with Desk(tmp_path / f"{next(numbers)}.db") as whole, Desk(tmp_path / f"{next(numbers)}.db") as piecemeal:
            whole.receive(b"".join(request(made, scope=library) for made, library in reports))
            for made, library in random.sample(reports * 2, 2 * len(reports)):
                piecemeal.send(made, scope=library)
            assert answers(piecemeal) == answers(whole)
            # Whatever is judged a duplicate, one report of it stays.
            assert bool(whole.failures()) == any(made.status.code for made, _ in reports)
            assert bool(counts(whole)["calls"]) == any("chat" in str(made) for made, _ in reports)

    check()


def send_with_messages_only_in_a_trace_of_its_own(desk):
    question = [{"role": "user", "content": "Where is it?"}]
    for made, options in (framework(), client(input=question), by("framework", agent("root"))):
        desk.send(made, **options)


def test_messages_in_a_duplicate_trace_count_as_the_runs_content(sqlite_desk):
    send_with_messages_only_in_a_trace_of_its_own(sqlite_desk)
    (run,) = sqlite_desk.ask("list_runs")["runs"]
    assert run["question"] == "Where is it?"
    assert "findings" not in run


def test_messages_in_a_duplicate_trace_are_exported_and_copied(sqlite_desk, tmp_path):
    send_with_messages_only_in_a_trace_of_its_own(sqlite_desk)
    assert b"Where is it?" in b"".join(archive.lines(sqlite_desk.store, run_id()))
    with closing(Store(tmp_path / "copy.db")) as copy:
        archive.copy(sqlite_desk.store, copy)
        with copy.reading() as reader:
            assert [run.id for run in reader.select(ALL_RUNS).page(10)] == [run_id()]
