"""What decides a cost beside the token counts. The dollars are worked out by hand, from the providers' rates."""

import json
import random
from datetime import UTC, datetime

import genai_prices
import msgspec
import pytest
from genai_prices.data import providers

from graphmind.providers.responses import ResponseMetadata, provider_usage
from graphmind.providers.usage import Usage
from graphmind.runs.pricing.cost import cost
from graphmind.runs.pricing.sellers import seller_at
from tests.conventions.reading import read
from tests.spans import START, llm, span

# The price list knows service tiers only from the autumn of 2026.
DAY = datetime(2026, 12, 20, tzinfo=UTC)
WHEN = int(DAY.timestamp()) * 10**9
COUNTS = {"input_tokens": 100_000, "output_tokens": 10_000}
FOR_AN_HOUR = {
    "input_tokens": 0,
    "output_tokens": 0,
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 20_000, "ephemeral_1h_input_tokens": 80_000},
}
ADVICE = {"type": "advisor_message", "model": "claude-opus-5"} | COUNTS
LONG = {"type": "message", "input_tokens": 150_000, "output_tokens": 0}
# A model, its usage object, and the dollars.
ANTHROPIC = {
    "plain": ("claude-opus-5", COUNTS | {"service_tier": "standard", "speed": "standard", "iterations": []}, 0.75),
    "one hour": ("claude-opus-5", FOR_AN_HOUR, 0.125 + 0.8),
    "fast": ("claude-opus-5", COUNTS | {"speed": "fast"}, 1.5),
    "fast, one hour": ("claude-opus-5", FOR_AN_HOUR | {"speed": "fast"}, 0.25 + 1.6),
    "batch": ("claude-opus-5", COUNTS | {"service_tier": "batch"}, 0.375),
    "searches": ("claude-opus-5", COUNTS | {"server_tool_use": {"web_search_requests": 3}}, 0.78),
    "advisor": (
        "claude-haiku-4-5",
        COUNTS | {"iterations": [{"type": "message"} | COUNTS, ADVICE, {"type": "message"} | COUNTS]},
        0.15 + 0.75 + 0.15,
    ),
    "only the advisor is listed, and it is not fast": (
        "claude-opus-5",
        COUNTS | {"speed": "fast", "server_tool_use": {"web_search_requests": 1}, "iterations": [ADVICE]},
        1.5 + 0.75 + 0.01,
    ),
    "two requests are not one long one": (
        "claude-sonnet-4-5",
        {"input_tokens": 300_000, "output_tokens": 0, "iterations": [LONG, LONG]},
        0.9,
    ),
    "an advisor with no price": ("claude-opus-5", COUNTS | {"iterations": [ADVICE | {"model": "acme"}]}, None),
    "a gateway's cost": ("claude-opus-5", COUNTS | {"cost": 0.123}, 0.123),
    "a local model": ("deepseek-r1:8b", COUNTS, None),
}


def chat(model="gpt-5.4", usage=None, **fields):
    counts = {"prompt_tokens": 100_000, "completion_tokens": 10_000, "total_tokens": 110_000}
    return {"object": "chat.completion", "model": model, "choices": [{}], "usage": counts | (usage or {})} | fields


def gemini(model, candidate=None, **usage):
    counts = {"promptTokenCount": 100_000, "candidatesTokenCount": 10_000, "totalTokenCount": 110_000}
    return {"modelVersion": model, "candidates": [candidate or {}], "usageMetadata": counts | usage}


SEARCHES = [{"type": "web_search_call", "action": {"type": kind}} for kind in ("search", "open_page", "search")]
GROUNDED = {"groundingMetadata": {"webSearchQueries": ["a", "b", "a"]}}
RESPONSES = {
    name: ({"type": "message", "model": model, "usage": usage}, dollars)
    for name, (model, usage, dollars) in ANTHROPIC.items()
} | {
    "default": (chat(service_tier="default"), 0.4),
    "flex": (chat(service_tier="flex"), 0.2),
    "priority": (chat(service_tier="priority"), 0.8),
    "OpenAI's own tools": (
        {
            "object": "response",
            "model": "gpt-5.4",
            "usage": COUNTS,
            "output": [*SEARCHES, {"type": "file_search_call"}],
        },
        0.4 + 0.02 + 0.0025,
    ),
    "an image to edit": (
        {"model": "gpt-image-1", "usage": COUNTS | {"input_tokens_details": {"image_tokens": 80_000}}},
        0.1 + 0.8 + 0.4,
    ),
    "an image made": (
        gemini("gemini-2.5-flash-image", candidatesTokensDetails=[{"modality": "IMAGE", "tokenCount": 9000}]),
        0.03 + 0.0025 + 0.27,
    ),
    "Gemini 3 searches": (gemini("gemini-3-flash-preview", GROUNDED), 0.05 + 0.03 + 2 * 0.014),
    "Gemini 2.5 searches": (gemini("gemini-2.5-flash", GROUNDED), 0.03 + 0.025 + 0.035),
    "OpenRouter": (chat("acme/unknown", {"cost": 0.25}), 0.25),
    "a free model": (chat(usage={"cost": 0}), 0),
    "OpenRouter with the user's key": (
        chat(usage={"cost": 0.02, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.3}}),
        0.32,
    ),
    "Perplexity": (chat("sonar", {"cost": {"total_cost": 0.5}}), 0.5),
    "xAI": (chat("grok-4", {"cost_in_usd_ticks": 5_000_000_000}), 0.5),
    "no cost at all": (chat(usage={"cost": -1}), 0.4),
    "the cache beside the counts": (chat(usage={"cached_tokens": 100_000}), 0.025 + 0.15),
    "reasoning beside the counts": (chat(usage={"reasoning_tokens": 5000, "total_tokens": 115_000}), 0.25 + 0.225),
    "the end of Groq's stream": (chat() | {"usage": None, "x_groq": {"usage": chat()["usage"]}}, 0.4),
    "a model that is billed by the hour": (chat("whisper-1"), None),
    "Ollama by its mark": (chat("deepseek-r1", system_fingerprint="fp_ollama"), None),
}


def dollars_of(call):
    return cost(call.model, call.provider, call.usage, WHEN)


@pytest.mark.parametrize("name", RESPONSES)
def test_a_response_costs_the_same_by_itself_and_in_a_span(name):
    response, dollars = RESPONSES[name]
    (metadata := ResponseMetadata()).read(response, from_model=True)
    traced = read({"openinference.span.kind": "LLM", "output.value": json.dumps(response)})
    assert [dollars_of(metadata), dollars_of(traced)] == [pytest.approx(dollars)] * 2


@pytest.mark.parametrize(("tier", "dollars"), [("default", 0.08 + 0.032), ("flex", None), ("priority", None)])
def test_bedrocks_tiers_do_not_get_the_standard_price(tier, dollars):
    named = {"serviceTier": {"type": tier}}
    response = {"stopReason": "end_turn", "usage": {"inputTokens": 100_000, "outputTokens": 10_000}}
    attributes = {"openinference.span.kind": "LLM", "llm.model_name": "us.amazon.nova-pro-v1:0"}
    for asked, answered in (named, {}), ({"serviceTier": {"type": "flex"}}, named):
        call = read(attributes | {"input.value": json.dumps(asked), "output.value": json.dumps(response | answered)})
        assert dollars_of(call) == pytest.approx(dollars)
    for settings in named, json.dumps(named):
        call = read(attributes | {"llm.invocation_parameters": settings, "output.value": json.dumps(response)})
        assert dollars_of(call) == pytest.approx(dollars)


def test_the_cache_of_amazons_own_models_is_part_of_the_input():
    counts = {"inputTokens": 9, "outputTokens": 5, "totalTokens": 134}
    usage = provider_usage(counts | {"cacheReadInputTokenCount": 100, "cacheWriteInputTokenCount": 20})
    assert usage == Usage(129, 5, 100, 20)


def test_a_stream_gives_its_tier_and_its_cache_before_its_last_counts():
    openai, anthropic = ResponseMetadata(), ResponseMetadata()
    openai.read(chat(service_tier="flex") | {"usage": None})
    openai.read(chat(choices=[]))
    begun = {"type": "message", "model": "claude-opus-5", "usage": FOR_AN_HOUR}
    anthropic.read({"type": "message_start", "message": begun})
    anthropic.read({"type": "message_delta", "usage": {"output_tokens": 10_000}})
    assert [dollars_of(openai), dollars_of(anthropic)] == pytest.approx([0.2, 0.925 + 0.25])


GENAI = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-5.4"} | {
    f"gen_ai.usage.{name}": count for name, count in COUNTS.items()
}
CLAUDE = GENAI | {"gen_ai.request.model": "claude-opus-5"}
LANGCHAIN_FLEX = COUNTS | {"input_token_details": {"flex": 50_000, "flex_cache_read": 50_000}}
LANGFUSE = {"input": 100_000, "output": 0, "input_priority": 50_000, "input_priority_cache_read": 50_000}
VERCEL = {"ai.operationId": "ai.generateText.doGenerate", "ai.usage.inputTokens": 100_000, "ai.usage.outputTokens": 0}


@pytest.mark.parametrize(
    ("attributes", "dollars"),
    [
        (GENAI | {"openai.response.service_tier": "flex"}, 0.2),
        (GENAI | {"gen_ai.openai.request.service_tier": "priority"}, 0.8),
        (GENAI | {"openai.request.service_tier": "priority", "openai.response.service_tier": "default"}, 0.4),
        (CLAUDE | {"llm.invocation_parameters": '{"speed": "fast"}'}, 1.5),
        (CLAUDE | {"gen_ai.usage.details.web_search_requests": 2}, 0.77),
        (
            CLAUDE
            | {f"gen_ai.usage.details.{name}": 100_000 for name in ("cache_write_tokens", "ephemeral_1h_input_tokens")},
            1.25,
        ),
        (
            GENAI | {"langsmith.span.kind": "llm", "langsmith.metadata.usage_metadata": json.dumps(LANGCHAIN_FLEX)},
            0.0625 + 0.0065 + 0.075,
        ),
        (
            {"langfuse.observation.model.name": "gpt-5.4", "langfuse.observation.usage_details": json.dumps(LANGFUSE)},
            0.25 + 0.025,
        ),
        (
            VERCEL | {"ai.model.id": "gpt-5.4", "ai.response.providerMetadata": '{"openai":{"serviceTier":"flex"}}'},
            0.125,
        ),
        (GENAI | {"gen_ai.request.model": "deepseek-r1", "server.address": "localhost", "server.port": 11434}, None),
    ],
)
def test_a_spans_own_attributes_are_priced(attributes, dollars):
    assert dollars_of(read(attributes)) == pytest.approx(dollars)


def test_claude_codes_spans_name_their_speed_and_their_caches_lifetime():
    counts = {"input_tokens": 0, "output_tokens": 0, "cache_creation_tokens": 100_000}
    said = {"model": "claude-opus-5", "speed": "fast", "cache_ttl": "1h"}
    assert dollars_of(read(counts | said, name="claude_code.llm_request")) == pytest.approx(2)


def test_a_gateways_cost_outranks_a_librarys_estimate_and_is_in_no_sum_of_tokens(sqlite_desk):
    response = json.dumps(chat(usage={"cost": 0.25}))
    attributes = {"openinference.span.kind": "LLM", "output.value": response, "llm.cost.total": 9.0}
    sqlite_desk.send(span("m", "", 0, 5, attributes=attributes))
    assert sqlite_desk.run()["costUsd"] == 0.25
    assert sqlite_desk.run()["tokens"] == {"inputTokens": 100_000, "outputTokens": 10_000}


@pytest.mark.parametrize(("calls", "dollars"), [(10, 0.9), (0, 0.9), (1, 1.725)])
def test_an_agents_sum_is_long_only_if_its_calls_must_have_been(sqlite_desk, calls, dollars):
    summed = GENAI | {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 300_000}
    inside = [llm(f"m{place}", start=1 + 2 * place, model="gpt-5.4", tokens=None) for place in range(calls)]
    sqlite_desk.send(span("root", "", 0, 100, attributes=summed), *inside)
    assert sqlite_desk.run()["costUsd"] == pytest.approx(dollars)
    assert [row["calls"] for row in sqlite_desk.ask("run_stats", by="model")["rows"]] == [calls or 1]


@pytest.mark.parametrize(
    ("model", "address", "is_priced"),
    [
        ("deepseek-r1:8b", "", False),
        ("deepseek-r1:latest", "", False),
        ("gpt-oss:20b", "", False),
        ("mistral-small:24b-instruct-2501-q4_K_M", "", False),
        ("ollama_chat/deepseek-r1", "", False),
        ("hosted_vllm/gpt-oss-20b", "", False),
        ("deepseek-r1", "http://localhost:11434/v1", False),
        ("openai/gpt-oss-20b", "127.0.0.1:1234", False),
        ("gpt-oss-120b", "192.168.1.20:8000", False),
        ("deepseek-r1", "", True),
        ("gpt-4o", "localhost:4000", True),
        ("openai/gpt-oss-120b", "api.groq.com", True),
        ("ft:gpt-4o-mini-2024-07-18:acme:7b:q3_a", "", True),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "", True),
    ],
)
def test_a_local_model_has_no_price(model, address, is_priced):
    assert (cost(model, seller_at(address, "openai", model), Usage(1000, 100), START) is not None) == is_priced


def test_every_listed_model_costs_what_the_price_list_says():
    chance = random.Random(1)
    for provider in providers:
        for model in provider.models if provider.id in ("anthropic", "google", "openai", "perplexity") else ():
            if provider.find_model(model.id) is not model or ":" in model.id:
                continue
            fresh, read, short, long, output = (chance.randrange(chance.choice([20_000, 200_000])) for _ in range(5))
            tier, input = chance.choice(["", "flex", "priority"]), fresh + read + short + long
            counts = {"cache_read_tokens": read, "cache_write_tokens": short + long, "cache_write_1h_tokens": long}
            listed = model.calc_price(
                genai_prices.Usage(input_tokens=input, output_tokens=output, **counts),
                provider,
                genai_request_timestamp=DAY,
                price_context={"service_tier": tier},
            )
            usage = Usage(input, output, read, short + long).billed(cache_write_1h=long, service_tier=tier)
            if not listed.total_price and any(vars(listed.model_price).values()):
                # It is billed by something other than tokens.
                assert cost(model.id, provider.id, usage, WHEN) is None, model.id
                continue
            assert cost(model.id, provider.id, usage, WHEN) == pytest.approx(float(listed.total_price)), model.id
            # Parts that cannot all be true must not leave a call without a price.
            media = ("image_input", "image_output", "video_input", "video_output", "cached_audio", "cached_image")
            mixed = Usage(input, output, read, short + long, *(chance.randrange(input) for _ in range(3)))
            mixed = mixed.billed(cache_write_1h=long, **{name: chance.randrange(input) for name in media})
            assert cost(model.id, provider.id, mixed, WHEN) is not None, model.id


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def test_a_field_of_any_other_type_still_gives_a_usage_that_can_be_stored():
    for response, _ in RESPONSES.values():
        for holder, key in places(changed := json.loads(json.dumps(response))):
            kept = holder[key]
            for holder[key] in (None, True, -1, 10**400, float("nan"), "x\ud83d", [], [[]], {}, {"type": []}):
                (metadata := ResponseMetadata()).read(changed, from_model=True)
                usage = metadata.usage or Usage(0, 0)
                assert msgspec.json.decode(msgspec.json.encode(usage), type=Usage) == usage
                assert (cost("claude-opus-5", "", usage, WHEN) or 0) >= 0
            holder[key] = kept
