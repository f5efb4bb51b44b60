import pytest

from graphmind.providers.responses import ResponseMetadata
from graphmind.providers.usage import Iteration, Usage

CHAT_USAGE = {
    "prompt_tokens": 100,
    "completion_tokens": 30,
    "prompt_tokens_details": {"cached_tokens": 60, "audio_tokens": 0},
    "completion_tokens_details": {"reasoning_tokens": 20},
}
CHAT = {"id": "r1", "model": "m", "choices": [{"finish_reason": "length"}], "usage": CHAT_USAGE}
RESPONSE = {
    "id": "r1",
    "object": "response",
    "model": "m",
    "incomplete_details": {"reason": "max_output_tokens"},
    "usage": {
        "input_tokens": 100,
        "output_tokens": 30,
        "input_tokens_details": {"cached_tokens": 60},
        "output_tokens_details": {"reasoning_tokens": 20},
    },
}
MESSAGE = {
    "id": "r1",
    "type": "message",
    "model": "m",
    "stop_reason": "max_tokens",
    "usage": {
        "input_tokens": 15,
        "cache_read_input_tokens": 60,
        "cache_creation_input_tokens": 25,
        "output_tokens": 30,
    },
}
GEMINI = {
    "responseId": "r1",
    "modelVersion": "m",
    "candidates": [{"finishReason": "MAX_TOKENS"}],
    "usageMetadata": {
        "promptTokenCount": 100,
        "cachedContentTokenCount": 60,
        "candidatesTokenCount": 10,
        "thoughtsTokenCount": 20,
    },
}
GEMINI_IN_PYTHON = {
    "response_id": "r1",
    "model_version": "m",
    "candidates": [{"finish_reason": "MAX_TOKENS"}],
    "usage_metadata": {
        "prompt_token_count": 100,
        "cached_content_token_count": 60,
        "candidates_token_count": 10,
        "thoughts_token_count": 20,
        "tool_use_prompt_token_count": None,
    },
}
REASONED = Usage(100, 30, cache_read_tokens=60, reasoning_tokens=20)
CACHED = Usage(100, 30, cache_read_tokens=60, cache_write_tokens=25)


def read(*values):
    metadata = ResponseMetadata()
    for value in values:
        metadata.read(value)
    return metadata


@pytest.mark.parametrize(
    ("events", "usage", "reason"),
    [
        ([CHAT], REASONED, "length"),
        ([CHAT | {"usage": None}, CHAT | {"choices": []}], REASONED, "length"),
        ([RESPONSE], REASONED, "max_output_tokens"),
        (
            [{"type": "response.output_text.delta"}, {"type": "response.incomplete", "response": RESPONSE}],
            REASONED,
            "max_output_tokens",
        ),
        ([MESSAGE], CACHED, "max_tokens"),
        (
            [
                {"type": "message_start", "message": MESSAGE | {"stop_reason": None}},
                {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"input_tokens": None}},
                {"type": "message_stop"},
            ],
            CACHED,
            "end_turn",
        ),
        ([GEMINI], REASONED, "MAX_TOKENS"),
        ([GEMINI | {"usageMetadata": {"promptTokenCount": 100}}, GEMINI], REASONED, "MAX_TOKENS"),
        ([GEMINI_IN_PYTHON], REASONED, "MAX_TOKENS"),
        ([{"object": "list", "id": "r1", "model": "m", "usage": {"prompt_tokens": 8}}], Usage(8, 0), ""),
    ],
)
def test_each_provider_s_response_is_read_whole_or_streamed(events, usage, reason):
    metadata = read(*events)
    assert metadata.model == "m"
    assert metadata.id == "r1"
    assert metadata.usage == usage
    assert metadata.finish_reason == reason


def test_a_response_without_counts_has_no_usage():
    assert read(CHAT | {"usage": {"prompt_tokens": "many", "completion_tokens": -1}}).usage is None


@pytest.mark.parametrize(
    "value", [None, "text", [CHAT], {"model": "Corolla", "usage": "private"}, {"model": "Corolla", "choices": ["red"]}]
)
def test_other_values_are_passed_over(value):
    assert read(value) == ResponseMetadata()


@pytest.mark.parametrize(
    "output",
    [
        {"message": {"role": "assistant"}, "done_reason": "stop", "prompt_eval_count": 100, "eval_count": 30},
        {"output": {}, "stopReason": "stop", "usage": {"inputTokens": 100, "outputTokens": 30, "totalTokens": 130}},
        {"response_metadata": {"finish_reason": "stop"}, "usage_metadata": {"input_tokens": 100, "output_tokens": 30}},
    ],
    ids=["Ollama", "Bedrock", "LangChain"],
)
def test_looser_shapes_are_read_only_from_a_model_call(output):
    assert read(output) == ResponseMetadata()
    metadata = ResponseMetadata()
    metadata.read(output, from_model=True)
    assert metadata.usage == Usage(100, 30)
    assert metadata.finish_reason == "stop"


def test_geminis_tool_prompts_and_audio_are_counted():
    counts = {"toolUsePromptTokenCount": 50, "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 40}]}
    usage = read(GEMINI | {"usageMetadata": GEMINI["usageMetadata"] | counts | {"totalTokenCount": 180}}).usage
    assert usage == Usage(150, 30, cache_read_tokens=60, reasoning_tokens=20, audio_input_tokens=40)


def test_anthropics_thinking_is_reasoning():
    counts = {"input_tokens": 10, "output_tokens": 50, "output_tokens_details": {"thinking_tokens": 40}}
    assert read({"type": "message", "usage": counts}).usage == Usage(10, 50, reasoning_tokens=40)


def test_anthropics_summary_of_a_long_conversation_is_counted():
    counts = {"input_tokens": 10, "output_tokens": 5}
    steps = [{"type": "compaction", "input_tokens": 9000, "output_tokens": 300}, {"type": "message"} | counts]
    billed = Usage(9010, 305).billed(iterations=(Iteration(Usage(10, 5)), Iteration(Usage(9000, 300))))
    assert read({"type": "message", "usage": counts | {"iterations": steps}}).usage == billed


def test_the_counts_of_a_gemini_interaction_are_read():
    names = "total_input_tokens total_output_tokens total_cached_tokens total_thought_tokens total_tokens".split()
    counts = dict(zip(names, [100, 10, 60, 20, 130], strict=True))
    metadata = ResponseMetadata()
    metadata.read({"usage": counts}, from_model=True)
    assert metadata.usage == REASONED


def test_a_prompt_that_gemini_blocked_has_that_as_its_finish_reason():
    blocked = {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}
    assert read(blocked).finish_reason == "SAFETY"
