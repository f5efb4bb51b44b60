"""Tokens, costs, finish reasons and times to the first token, in each convention's own way of giving them."""

import json
from datetime import UTC, datetime

import pytest

from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND
from tests.conventions.reading import read
from tests.spans import START

CHAT = {"gen_ai.operation.name": "chat"}


def genai(**counts):
    return CHAT | {f"gen_ai.usage.{name.replace('__', '.')}": count for name, count in counts.items()}


def openinference(**counts):
    return {"openinference.span.kind": "LLM"} | {
        f"llm.token_count.{name.replace('__', '.')}": count for name, count in counts.items()
    }


def langfuse(**details):
    return {"langfuse.observation.type": "generation", "langfuse.observation.usage_details": details}


def mlflow(**counts):
    return {"mlflow.spanType": '"LLM"', "mlflow.chat.tokenUsage": counts}


def raw(**usage):
    return {"output.value": {"role": "assistant", "content": [], "usage": usage}}


COUNTS = {
    "only the raw response has the cache, beside the input": (
        openinference(prompt=1000, completion=9) | raw(input_tokens=1000, output_tokens=9, cache_read_input_tokens=300),
        Usage(1300, 9, 300),
    ),
    "only the raw response has the cache, inside the input": (
        openinference(prompt=1000, completion=9)
        | raw(prompt_tokens=1000, completion_tokens=9, prompt_tokens_details={"cached_tokens": 800}),
        Usage(1000, 9, 800),
    ),
    "the raw response has counts where the library gives zeros": (
        openinference(prompt=0, completion=0) | raw(prompt_tokens=1000, completion_tokens=9),
        Usage(1000, 9),
    ),
    "the raw response disagrees": (
        openinference(prompt=70, completion=7) | raw(prompt_tokens=1000, completion_tokens=9),
        Usage(70, 7),
    ),
    "only the total has Gemini's thinking": (
        genai(input_tokens=1000, output_tokens=10, total_tokens=1510) | {"gen_ai.request.model": "gemini-2.5-flash"},
        Usage(1000, 510, reasoning_tokens=500),
    ),
    "the cache is inside the input": (
        genai(input_tokens=1200, output_tokens=9, cache_read__input_tokens=1000),
        Usage(1200, 9, 1000),
    ),
    "a cache larger than the input is beside it": (
        genai(input_tokens=5, output_tokens=20, cache_read_input_tokens=1000, cache_creation_input_tokens=200),
        Usage(1205, 20, 1000, 200),
    ),
    "the total shows a small cache to be beside the input": (
        genai(input_tokens=5000, output_tokens=20, cache_read_input_tokens=1000, total_tokens=6020),
        Usage(6000, 20, 1000),
    ),
    "the total shows little reasoning to be beside the output": (
        openinference(prompt=10, completion=400, completion_details__reasoning=50, total=460),
        Usage(10, 450, reasoning_tokens=50),
    ),
    "reasoning inside the output": (
        openinference(prompt=10, completion=400, completion_details__reasoning=50, total=410),
        Usage(10, 400, reasoning_tokens=50),
    ),
    "both beside": (
        genai(input_tokens=900, output_tokens=90, cache_read_input_tokens=100, reasoning_tokens=10, total_tokens=1100),
        Usage(1000, 100, 100, reasoning_tokens=10),
    ),
    "a total alone": (openinference(total=26), Usage(26, 0)),
    "counts as text": (genai(input_tokens="12", output_tokens="3"), Usage(12, 3)),
    "counts that cannot be": (genai(input_tokens=-1, output_tokens="many"), None),
    "audio in OpenInference": (
        openinference(prompt=100, completion=50, prompt_details__audio=80, completion_details__audio=40),
        Usage(100, 50, audio_input_tokens=80, audio_output_tokens=40),
    ),
    "audio in GenAI": (
        genai(input_tokens=100, output_tokens=50, audio__input_tokens=80, audio__output_tokens=40),
        Usage(100, 50, audio_input_tokens=80, audio_output_tokens=40),
    ),
    "Vercel with Gemini's thoughts beside the output": (
        {
            "ai.operationId": "ai.generateText.doGenerate",
            "ai.usage.inputTokens": 7,
            "ai.usage.outputTokens": 90,
            "ai.usage.reasoningTokens": 30,
            "ai.usage.totalTokens": 127,
        },
        Usage(7, 120, reasoning_tokens=30),
    ),
    "Langfuse's counts do not overlap": (
        langfuse(input=900, input_cache_read=100, output=40, output_reasoning=10, total=1050),
        Usage(1000, 50, 100, reasoning_tokens=10),
    ),
    "Langfuse with Anthropic's names": (
        langfuse(
            input=900,
            output=40,
            cache_read_input_tokens=100,
            cache_creation_input_tokens=50,
            cache_creation_ephemeral_5m_input_tokens=50,
        ),
        Usage(1050, 40, 100, 50),
    ),
    "Langfuse with a total that shows overlap": (
        langfuse(input=1000, input_cached_tokens=100, output=40, total=1040),
        Usage(1000, 40, 100),
    ),
    "Langfuse with OpenAI's object": (
        langfuse(prompt_tokens=100, completion_tokens=5, total_tokens=105, prompt_tokens_details={"cached_tokens": 64}),
        Usage(100, 5, 64),
    ),
    "Langfuse with Anthropic's object": (
        langfuse(input_tokens=900, output_tokens=5, cache_read_input_tokens=100),
        Usage(1000, 5, 100),
    ),
    "MLflow": (
        mlflow(input_tokens=1000, output_tokens=5, total_tokens=1005, cache_read_input_tokens=100),
        Usage(1000, 5, 100),
    ),
    "MLflow with only the raw response": (
        {
            "mlflow.spanType": '"CHAT_MODEL"',
            "mlflow.spanOutputs": {
                "candidates": [{}],
                "usage_metadata": {
                    "prompt_token_count": 9,
                    "candidates_token_count": 40,
                    "thoughts_token_count": 2,
                    "total_token_count": 51,
                },
            },
        },
        Usage(9, 42, reasoning_tokens=2),
    ),
    "LangSmith with cache writes by lifetime": (
        {
            "langsmith.span.kind": "llm",
            "langsmith.metadata.usage_metadata": {
                "input_tokens": 1000,
                "output_tokens": 5,
                "total_tokens": 1005,
                "input_token_details": {"cache_creation": 0, "ephemeral_5m_input_tokens": 800},
            },
        },
        Usage(1000, 5, cache_write_tokens=800),
    ),
    "Claude Code without GenAI attributes": (
        {"input_tokens": 3000, "output_tokens": 5, "cache_read_tokens": 100, "cache_creation_tokens": 20},
        Usage(3120, 5, 100, 20),
    ),
}


@pytest.mark.parametrize("case", COUNTS)
def test_the_input_includes_the_cache_and_the_output_the_reasoning(case):
    attributes, usage = COUNTS[case]
    name = "claude_code.llm_request" if "Claude Code" in case else "call"
    assert read(attributes, name=name).usage == usage


LITELLM = {"litellm.call_id": "1", "gen_ai.request.model": "acme"}


@pytest.mark.parametrize(
    ("attributes", "cost"),
    [
        (openinference() | {"llm.cost.total": "0.25"}, 0.25),
        (openinference() | {"llm.cost.prompt": "0.25", "llm.cost.completion": "0.5"}, 0.75),
        (CHAT | {"gen_ai.usage.cost": "0.25"}, 0.25),
        (CHAT | {"operation.cost": "0.25"}, 0.25),
        (CHAT | {"gen_ai.usage.cost": "NaN"}, None),
        (CHAT | {"gen_ai.usage.cost": -1}, None),
        (langfuse() | {"langfuse.observation.cost_details": {"input": 0.25, "output": 0.5}}, 0.75),
        (langfuse() | {"langfuse.observation.cost_details": {"input": 0.25, "total": 0.5}}, 0.5),
        (langfuse() | {"langfuse.observation.cost_details": {"total": 0}}, 0),
        (mlflow() | {"mlflow.llm.cost": {"input_cost": 0.1, "total_cost": 0.25}}, 0.25),
        ({"langsmith.span.kind": "llm", "langsmith.metadata.usage_metadata": {"total_cost": 0.25}}, 0.25),
        (LITELLM | {"litellm.cost.total": "0.25"}, 0.25),
        (LITELLM | {"hidden_params": {"response_cost": 0.25}}, 0.25),
        # LiteLLM's word for a price that it does not know.
        (LITELLM | {"gen_ai.cost.total_cost": 0}, None),
    ],
)
def test_a_cost_that_the_span_reports_is_read(attributes, cost):
    assert read(attributes, name="litellm_request").cost_usd == cost


@pytest.mark.parametrize(
    "attributes",
    [
        CHAT | {"gen_ai.response.finish_reasons": ["length"]},
        CHAT | {"gen_ai.completion.0.finish_reason": "length", "gen_ai.completion.0.content": "Once"},
        openinference() | {"llm.finish_reason": "length"},
        openinference() | {"output.value": {"choices": [{"finish_reason": "length"}]}},
        {"ai.operationId": "ai.streamText.doStream", "ai.response.finishReason": "length"},
        {"mlflow.spanType": '"LLM"', "mlflow.spanOutputs": {"choices": [{"finish_reason": "length"}]}},
        {
            "langsmith.span.kind": "llm",
            "gen_ai.completion": {"generations": [[{"generation_info": {"finish_reason": "length"}}]]},
        },
    ],
)
def test_the_finish_reason_is_read(attributes):
    assert read(attributes).finish_reason == "length"


QUARTER_SECOND_IN = datetime.fromtimestamp(START / 1e9 + 0.25, UTC).isoformat()


@pytest.mark.parametrize(
    ("attributes", "events"),
    [
        (CHAT | {"gen_ai.response.time_to_first_chunk": "0.25"}, []),
        ({"ai.operationId": "ai.streamText.doStream", "ai.response.msToFirstChunk": 250}, []),
        (langfuse() | {"langfuse.observation.completion_start_time": json.dumps(QUARTER_SECOND_IN)}, []),
        (CHAT | {"mastra.span.type": "model_inference", "mastra.completion_start_time": QUARTER_SECOND_IN}, []),
        (openinference(), [("First Token Stream Event", 250, {})]),
        (mlflow() | {"mlflow.spanOutputs": '"Hi"'}, [("new_token", 250, {}), ("new_token", 300, {})]),
    ],
)
def test_the_time_to_the_first_token_is_read(attributes, events):
    assert read(attributes, events=events).time_to_first_token == 250 * MILLISECOND


def test_a_structured_answer_is_not_taken_for_a_providers_response():
    call = read(langfuse() | {"langfuse.observation.output": {"id": "ORD-1", "model": "Model Y"}})
    assert call.response_id == ""
    assert call.model == ""


@pytest.mark.parametrize(
    "reported",
    [
        {"llm.cost.total": 0.5},
        {"gen_ai.usage.cost_usd": 0.5},
        {"gen_ai.usage.input_cost": 0.375, "gen_ai.usage.output_cost": 0.125},
    ],
)
def test_a_cost_under_a_rarer_name_is_read(reported):
    assert read(CHAT | reported).cost_usd == 0.5


def test_one_cut_answer_among_several_is_the_calls_finish_reason():
    assert read(CHAT | {"gen_ai.response.finish_reasons": ["stop", "length"]}).finish_reason == "length"
