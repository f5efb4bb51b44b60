"""What a call costs: by its own report, the user's prices, or the price list."""

import json
import sys
from datetime import UTC, datetime

import genai_prices
import pytest

from graphmind.errors import InputError
from graphmind.providers.usage import Usage
from graphmind.runs.pricing import price_list
from graphmind.runs.pricing.cost import cost
from tests.spans import START, llm
from tests.support import cli

MILLION = 1_000_000


@pytest.fixture
def prices(tmp_path, monkeypatch):
    path = tmp_path / "prices.json"
    monkeypatch.setenv("GRAPHMIND_PRICES", str(path))
    return path


def test_own_prices_apply_to_calls_that_are_already_stored(sqlite_desk, prices):
    prices.write_text("{}")
    sqlite_desk.send(llm("m", model="acme-7b", tokens=(MILLION, MILLION)))
    assert sqlite_desk.run()["unpricedCalls"] == 1
    prices.write_text('{"acme-7b": {"input": 0.5, "output": 1.5}}')
    assert sqlite_desk.run()["costUsd"] == 2
    assert sqlite_desk.ask("list_runs")["runs"][0]["costUsd"] == 2


def test_a_reported_cost_outranks_own_prices(sqlite_desk, prices):
    prices.write_text('{"acme-7b": {"input": 0.5, "output": 1.5}}')
    sqlite_desk.send(llm("m", model="acme-7b", attributes={"gen_ai.usage.cost": "0.25"}))
    assert sqlite_desk.run()["costUsd"] == 0.25


def test_a_reported_cost_counts_without_tokens(sqlite_desk):
    sqlite_desk.send(llm("m", tokens=None, attributes={"gen_ai.usage.cost": "0.25"}))
    assert sqlite_desk.run()["costUsd"] == 0.25


@pytest.mark.parametrize(
    ("model", "provider", "rate"),
    [
        ("gpt-4o", "openai", 1),
        ("gpt-4o-2024-08-06", "openai", 1),
        ("gpt-4o", "azure", 2),
        ("ACME-7B", "", 3),
        ("gateway/acme-7b", "litellm", 3),
        ("acme-70b", "ollama", 4),
        ("acme-vision-1", "", 5),
    ],
)
def test_the_most_exact_name_gives_the_price(prices, model, provider, rate):
    rates = {"gpt-4o": 1, "azure/gpt-4o": 2, "acme-7b": 3, "acme-*": 4, "acme-vision-*": 5}
    prices.write_text(json.dumps({name: {"input": rate, "output": 0} for name, rate in rates.items()}))
    assert cost(model, provider, Usage(MILLION, 0), START) == rate


def test_cached_and_audio_tokens_have_their_own_rates_where_given(prices):
    prices.write_text('{"acme": {"input": 10, "output": 20, "cacheRead": 1, "audioOutput": 100}}')
    usage = Usage(4 * MILLION, 2 * MILLION, MILLION, MILLION, audio_output_tokens=MILLION)
    assert cost("acme", "", usage, START) == 3 * 10 + 1 + 20 + 100


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_prices_saved_by_windows_are_read(prices, encoding):
    prices.write_text('{\r\n"acme": {"input": 1, "output": 2}}', encoding)
    assert cost("acme", "", Usage(MILLION, 0), START) == 1


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ('{"acme": {"input": 1,}}', "line 1"),
        ("[]", "not a JSON object"),
        ('{"acme": {"input": -1, "output": 1}}', "for acme"),
        ('{"acme": {"input": NaN, "output": 1}}', "for acme"),
        ('{"acme": {"input": 1}}', "output"),
        ('{"acme": {"input": 1, "output": 1, "cache": 1}}', "unknown field `cache`"),
    ],
)
def test_unusable_prices_are_an_error_that_names_the_cause(prices, content, cause):
    if content:
        prices.write_text(content)
    with pytest.raises(InputError, match=cause):
        cost("acme", "", Usage(1, 1), START)


def test_unusable_prices_stop_a_question_but_no_intake(sqlite_desk, prices):
    prices.write_text("{")
    sqlite_desk.send(llm("m"))
    assert "GRAPHMIND_PRICES" in cli("runs", "list", code=2).stderr
    prices.write_text("{}")
    assert sqlite_desk.run()["costUsd"] > 0


@pytest.mark.parametrize("cached", [0, 100])
def test_audio_tokens_are_priced_as_audio(cached):
    counts = {"input_tokens": 1000, "output_tokens": 500, "cache_read_tokens": cached, "cache_audio_read_tokens": 0}
    audio = genai_prices.Usage(**counts, input_audio_tokens=800, output_audio_tokens=400)
    when = datetime.fromtimestamp(START / 1e9, UTC)
    listed = genai_prices.calc_price(audio, "gpt-realtime", provider_id="openai", genai_request_timestamp=when)
    spoken = Usage(1000, 500, cached, audio_input_tokens=800, audio_output_tokens=400)
    assert cost("gpt-realtime", "openai", spoken, START) == pytest.approx(float(listed.total_price))
    assert cost("gpt-realtime", "openai", Usage(1000, 500, cached), START) < listed.total_price


def test_a_provider_before_a_colon_is_no_part_of_the_models_name():
    usage = Usage(1000, 100)
    assert cost("openai:gpt-4o", "", usage, START) == cost("gpt-4o", "openai", usage, START) > 0


@pytest.mark.parametrize("model", ["claude-sonnet-4-5", "claude-opus-4-6", "o3", "deepseek-chat", "gemini-2.5-pro"])
def test_a_price_that_is_remembered_holds_only_for_its_time_and_size(model):
    for month, hour, tokens in (1, 3, 1000), (1, 20, 200_000), (12, 20, 200_001), (24, 3, 900_000), (1, 3, 900_000):
        at = datetime(2025 + (month - 1) // 12, (month - 1) % 12 + 1, 15, hour, tzinfo=UTC)
        usage = genai_prices.Usage(input_tokens=tokens, output_tokens=500)
        listed = genai_prices.calc_price(usage, model, genai_request_timestamp=at).total_price
        assert cost(model, "", Usage(tokens, 500), int(at.timestamp()) * 10**9) == pytest.approx(float(listed))


def test_prices_that_are_kept_in_a_file_need_no_price_list_until_that_changes(tmp_path, monkeypatch):
    def listing():
        (listings := price_list._Listings()).keep_in(tmp_path / "prices.json")
        return listings.find(price_list.Offer("gpt-4o", "openai", "", ""), START)

    first = listing()
    monkeypatch.setitem(sys.modules, "genai_prices.types", None)
    assert listing() == first
    monkeypatch.setattr(price_list, "version", lambda: "another")
    with pytest.raises(ImportError):
        listing()
