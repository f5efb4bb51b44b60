"""Costs, findings, search, recurring failures and notes."""

import json
from datetime import UTC, datetime
from pathlib import Path

import genai_prices
import pytest

from tests.spans import START, agent, llm, request, run_id, tool
from tests.support import call, cli, mcp_client


@pytest.mark.parametrize(("asked", "cached"), [(9000, 0), (9000, 6000), (150_000, 6000), (300_000, 0)])
@pytest.mark.parametrize(
    ("model", "provider", "priced_as"),
    [
        ("gpt-4o-mini-2024-07-18", "openai.chat", "openai"),
        ("claude-sonnet-4-5", "Anthropic", "anthropic"),
        ("gpt-4o", "strands-agents", "openai"),
        ("gemini-2.5-pro", None, "google"),
    ],
)
def test_costs_agree_with_genai_prices(sqlite_desk, model, provider, priced_as, asked, cached):
    attributes = {"gen_ai.provider.name": provider, "gen_ai.usage.cache_read.input_tokens": cached}
    # Some models cost more from 200,000 tokens a call, which two calls of 150,000 do not reach.
    sqlite_desk.send(*(llm(f"m{n}", start=n, model=model, tokens=(asked, 700), attributes=attributes) for n in (1, 2)))
    usage = genai_prices.Usage(input_tokens=asked, output_tokens=700, cache_read_tokens=cached)
    when = datetime.fromtimestamp(START / 1e9, UTC)
    price = genai_prices.calc_price(usage, model, provider_id=priced_as, genai_request_timestamp=when).total_price
    assert (
        sqlite_desk.run()["costUsd"]
        == sqlite_desk.nodes()[f"llm:{model}"]["costUsd"]
        == pytest.approx(2 * float(price))
    )


@pytest.mark.parametrize(
    ("model", "provider", "priced"),
    [
        ("models/gemini-2.5-flash", None, True),
        ("openai/gpt-4o", "litellm", True),
        ("us.anthropic.claude-sonnet-4-20250514-v1:0", "strands-agents", True),
        ("deepseek-r1:7b", "ollama", False),
    ],
)
def test_a_model_is_priced_under_a_gateways_name_and_not_when_it_is_local(sqlite_desk, model, provider, priced):
    sqlite_desk.send(llm("m", model=model, attributes={"gen_ai.provider.name": provider}))
    assert (sqlite_desk.run().get("costUsd", 0) > 0) == priced


def test_one_failure_in_a_loop_does_not_crowd_out_the_others(desk):
    desk.send(tool("t", trace="older", error="disk full"))
    desk.send(*(tool(f"t{n}", start=5 + n, error=f"timeout {n}") for n in range(38)))
    messages = [error["message"] for error in desk.ask("find_errors")["errors"]]
    assert len(messages) == 20
    assert messages[0] == "timeout 37"
    assert messages[-1] == "disk full"


def test_an_unknown_model_has_no_cost_and_the_total_says_so(sqlite_desk):
    sqlite_desk.send(llm("a", model="home-made"))
    assert "costUsd" not in sqlite_desk.run()
    sqlite_desk.send(llm("b"))
    assert "costUsd" not in sqlite_desk.nodes()["llm:home-made"]
    assert sqlite_desk.run()["costUsd"] == pytest.approx(0.000021)
    assert sqlite_desk.run()["unpricedCalls"] == 1


def test_findings_name_what_eats_tokens_money_and_time_and_what_loops(desk):
    desk.send(
        agent("root"),
        llm("cheap", tokens=(9000, 10)),
        llm("dear", start=3, model="gpt-4o", tokens=(990, 0)),
        tool("slow", start=100, end=900, name="export"),
        *(tool(f"same{n}", start=10 + n, input={"q": 1}) for n in range(4)),
        *(tool(f"other{n}", start=20 + n, name="page", input={"q": n}) for n in range(9)),
    )
    found = desk.ask("get_run", runId=run_id())["findings"]
    assert [(each["type"], each["nodeId"]) for each in found] == [
        ("loop", "tool:search"),
        ("tokens", "llm:gpt-4o-mini"),
        ("cost", "llm:gpt-4o"),
        ("time", "tool:export"),
    ]
    assert "4 times" in found[0]["message"]
    assert "90%" in found[1]["message"]


FILLER = "".join(f"Sentence {n} says nothing. " for n in range(900))


@pytest.mark.parametrize(
    ("query", "nodes"),
    [
        ("ORD-1042", ["a"]),
        ("ord-104", []),
        ("lookupOrder", ["lookupOrder"]),
        ("timed out", ["failing"]),
        ('"out timed"', []),
        ("jose garcia", ["c"]),
        ("退款", ["c"]),
        ("second", ["c"]),
        ("opening closing", ["long"]),
        ("opening ORD-1042", []),
        ('NEAR(a b) OR * "', []),
        ("-- %", []),
    ],
)
def test_search_finds_names_inputs_outputs_and_errors(desk, query, nodes):
    desk.send(
        tool("a", name="a", input={"order": "ORD-1042"}),
        tool("b", name="lookupOrder", output="ORD-7 has 1042 parts"),
        tool("c", name="c", output={"text": "José García 申请退款了\nsecond line"}),
        tool("d", name="failing", error="The gateway timed out"),
        tool("e", name="long", input=f"opening {FILLER}", output=f"{FILLER} closing"),
    )
    matches = desk.ask("search_runs", query=query)["matches"]
    assert [match["nodeId"] for match in matches] == [f"tool:{node}" for node in nodes]
    assert all(len(match["snippet"]) < 300 for match in matches)


def test_search_finds_every_run_that_resent_a_text_and_filters_by_app(desk):
    for number, app in enumerate(["shop", "mail", "shop"]):
        desk.send(llm("m", start=number, trace=str(number), input=f"{FILLER} about ORD-1042. {FILLER}"), app=app)
    matches = desk.ask("search_runs", query="ORD-1042", app="shop")["matches"]
    assert [match["runId"] for match in matches] == [run_id("2"), run_id("0")]
    assert "about ORD-1042" in matches[0]["snippet"]
    desk.store.delete(run_id("0"))
    assert len(desk.ask("search_runs", query="ORD-1042")["matches"]) == 2


def test_search_finds_a_phrase_wherever_a_long_text_is_cut(desk):
    sentences = [f"Step {number} failed. Retrying with plan {number}. " for number in range(150)]
    desk.send(llm("m", input="".join(sentences)))
    for number in range(149):
        assert desk.ask("search_runs", query=f'"plan {number}. Step {number + 1} failed. Retrying"')["matches"]
    assert not desk.ask("search_runs", query='"plan 7. Step 9 failed"')["matches"]
    assert not desk.ask("search_runs", query='"failed with plan"')["matches"]


def test_search_finds_common_words_that_lie_far_apart_in_one_old_text(desk):
    desk.send(tool("both", trace="old", input=f"apples. {FILLER} pears"))
    for word in "apples", "pears":
        desk.send(*(tool(f"{word}{number}", trace=word, input=word) for number in range(2100)))
    assert [match["runId"] for match in desk.ask("search_runs", query="apples pears")["matches"]] == [run_id("old")]


def test_search_spends_its_limit_on_runs_before_more_nodes_of_one(desk):
    for number in range(5):
        desk.send(*(tool(f"t{n}", start=number, name=f"n{n}", trace=str(number), input="needle") for n in range(9)))
    answer = desk.ask("search_runs", query="needle", limit=4)
    assert [match["runId"] for match in answer["matches"]] == [run_id(trace) for trace in "4321"]
    assert "more" in answer["note"]


def test_a_failure_recurs_whatever_its_numbers_and_ids(desk):
    messages = [
        "order ORD-1042 over limit: 900 > 500 (req 0af7651916cd43dd)",
        "order ORD-7 over limit: 1,200.50 > 500 (req 6ba7b810-9dad-11d1-80b4-00c04fd430c8)",
        "order ORD-7 is closed",
    ]
    for number, message in enumerate(messages):
        desk.send(tool("t", start=number, trace=str(number), error=message))
    desk.send(tool("t", start=9, name="other", error=messages[0]))
    errors = desk.ask("find_errors")["errors"]
    assert [error["occurrences"] for error in errors] == [1, 1, 2, 2]
    assert errors[2]["firstSeen"] == errors[3]["at"] != errors[2]["at"]
    desk.store.delete(run_id("0"))
    assert desk.ask("find_errors")["errors"][2]["occurrences"] == 1


@pytest.mark.anyio
async def test_a_note_left_after_a_failure_comes_back_when_it_recurs(db):
    def fail(trace, start):
        Path("trace.pb").write_bytes(
            request(
                agent("root", start=start, trace=trace), tool("t", start=start, trace=trace, error=f"limit {start}")
            )
        )
        cli("import", "trace.pb")

    async with mcp_client() as client:
        fail("first", 1)
        (failure,) = (await call(client, "find_errors"))["errors"]
        assert failure["occurrences"] == 1
        assert failure["notes"] == []
        notes = {
            f"{failure['app']}/{failure['nodeId']}": "Ours",
            failure["nodeId"]: "Anyone's",
            "other/tool:search": "Theirs",
        }
        entities = [{"name": name, "entityType": "note", "observations": [text]} for name, text in notes.items()]
        traceparent = f"00-{failure['runId'].removeprefix('run_')}-00f067aa0ba902b7-01"
        await client.call_tool("create_entities", {"entities": entities}, meta={"traceparent": traceparent})
        fail("second", 2)
        latest = (await call(client, "find_errors"))["errors"][0]
        assert latest["runId"] == run_id("second")
        assert latest["occurrences"] == 2
        assert latest["notes"] == ["Ours", "Anyone's"]
        assert (await call(client, "get_node", runId=latest["runId"], nodeId="tool:search"))["notes"] == latest["notes"]
        (change,) = (await call(client, "memory_history"))["changes"]
        assert change["link"] == (await call(client, "get_run", runId=run_id("first")))["run"]["link"]


def test_a_broken_graph_file_does_not_hide_a_failure(sqlite_desk):
    Path("graphmind.json").write_text("{oops")
    sqlite_desk.send(tool("t", error="boom"))
    (failure,) = sqlite_desk.ask("find_errors")["errors"]
    assert failure["message"] == "boom"
    assert "graphmind.json" in failure["notes"][0]


@pytest.mark.anyio
async def test_on_the_demo_each_question_takes_one_short_answer():
    cli("demo", "--no-serve")
    async with mcp_client() as client:
        errors = await call(client, "find_errors")
        run = errors["errors"][0]["runId"]
        comparison = await call(client, "compare_runs", app="support-agent")
        node = await call(client, "get_node", runId=run, nodeId="tool:searchOrders")
        detail = await call(client, "get_run", runId=run)
        mentions = await call(client, "search_runs", query="ORD-1042")
    assert max(len(json.dumps(answer)) for answer in (errors, comparison, node, detail, mentions)) < 8000
    assert errors["errors"][0]["nodeId"] == "tool:issueRefund" != comparison["firstDivergence"]["nodeId"]
    assert node["instances"][0]["input"]
    assert [each["nodeId"][:4] for each in detail["findings"] if each["type"] == "tokens"] == ["llm:"]
    assert len({match["runId"] for match in mentions["matches"]}) == 2
