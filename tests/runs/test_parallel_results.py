"""Parallel results may be listed in any order, but each must answer its own call."""

import json
from itertools import permutations

import pytest

from graphmind.runs.compare.differences import differences
from graphmind.runs.compare.noise import Noise


def chat(calls, results):
    asked = [{"id": id, "type": "function", "function": {"name": "f", "arguments": json.dumps(a)}} for id, a in calls]
    told = [{"role": "tool", "tool_call_id": id, "content": text} for id, text in results]
    return [{"role": "assistant", "tool_calls": asked}, *told]


def responses(calls, results):
    asked = [{"type": "function_call", "id": f"fc{id}", "call_id": id, "name": "f", "arguments": a} for id, a in calls]
    return asked + [{"type": "function_call_output", "call_id": id, "output": text} for id, text in results]


def langchain(calls, results):
    asked = [{"type": "tool_call", "id": id, "name": "f", "args": a} for id, a in calls]
    told = [{"kwargs": {"type": "tool", "tool_call_id": id, "content": text}} for id, text in results]
    return [{"kwargs": {"type": "ai", "content": "", "tool_calls": asked}}, *told]


def opentelemetry(calls, results):
    asked = [{"type": "tool_call", "id": id, "name": "f", "arguments": a} for id, a in calls]
    told = [{"role": "tool", "parts": [{"type": "tool_call_response", "id": id, "response": t}]} for id, t in results]
    return [{"role": "assistant", "parts": asked}, *told]


def in_parts(call, result):
    return lambda calls, results: [
        {"role": "assistant", "content": [call(*each) for each in calls]},
        {"role": "user", "content": [result(*each) for each in results]},
    ]


FORMATS = {
    "chat": chat,
    "responses": responses,
    "langchain": langchain,
    "opentelemetry": opentelemetry,
    "anthropic": in_parts(
        lambda id, a: {"type": "tool_use", "id": id, "name": "f", "input": a},
        lambda id, text: {"type": "tool_result", "tool_use_id": id, "content": text},
    ),
    "gemini": in_parts(
        lambda id, a: {"functionCall": {"id": id, "name": "f", "args": a}},
        lambda id, text: {"functionResponse": {"id": id, "name": "f", "response": {"result": text}}},
    ),
    "bedrock": in_parts(
        lambda id, a: {"toolUse": {"toolUseId": id, "name": "f", "input": a}},
        lambda id, text: {"toolResult": {"toolUseId": id, "content": [{"text": text}]}},
    ),
    "vercel": in_parts(
        lambda id, a: {"type": "tool-call", "toolCallId": id, "toolName": "f", "input": a},
        lambda id, text: {"type": "tool-result", "toolCallId": id, "output": text},
    ),
}
CITIES, WEATHER = ("Rome", "Oslo", "Lima"), ("sun", "snow", "fog")


@pytest.fixture(params=FORMATS)
def cleaned(request):
    def clean(ids, cities=CITIES, weather=WEATHER, listed=(0, 1, 2)):
        calls = [(id, {"city": city}) for id, city in zip(ids, cities, strict=True)]
        return Noise([]).remove(FORMATS[request.param](calls, [(ids[n], weather[n]) for n in listed]))

    return clean


def test_neither_the_order_nor_the_ids_matter(cleaned):
    assert all(cleaned("zyx", listed=order) == cleaned("abc") for order in permutations(range(3)))


def test_results_that_answer_each_others_calls_differ(cleaned):
    assert [order for order in permutations(WEATHER) if cleaned("abc", weather=order) == cleaned("abc")] == [WEATHER]


def test_equal_calls_may_get_each_others_results(cleaned):
    cities = "Rome", "Oslo", "Rome"
    assert cleaned("abc", cities, WEATHER[::-1]) == cleaned("abc", cities)


def test_a_changed_result_is_shown_beside_its_own_calls(cleaned):
    found = differences(cleaned("abc"), cleaned("abc", weather=("drizzle", "snow", "fog"), listed=(2, 0, 1)))
    assert [(each.a, each.b) for each in found] == [("sun", "drizzle")]


def test_a_missing_result_does_not_make_the_others_differ():
    calls, results = [(city, {"city": city}) for city in CITIES], list(zip(CITIES, WEATHER, strict=True))
    found = differences(*(Noise([]).remove(chat(calls, each)) for each in (results, results[1:])))
    assert [each.path for each in found] == ["$[1]"]


def test_results_without_their_calls_may_come_in_any_order():
    results = [("a", "sun"), ("b", "snow")]
    assert Noise([]).remove(chat([], results)) == Noise([]).remove(chat([], results[::-1]))


def test_an_ignored_id_inside_a_result_is_not_taken_for_its_calls():
    def cleaned(first, second):
        calls = [("a", {"city": "Rome", "job_id": "1"}), ("b", {"city": "Oslo", "job_id": "2"})]
        results = [("a", {"sky": "sun", "job_id": first}), ("b", {"sky": "snow", "job_id": second})]
        return Noise([], ["job_id"]).remove(chat(calls, results))

    assert cleaned("1", "2") == cleaned("2", "1")
