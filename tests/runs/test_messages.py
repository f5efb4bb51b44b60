"""Every provider's messages read alike."""

import base64
import json
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmind.providers import summary
from graphmind.providers.messages import Data, Media, Message, Reasoning, Text, ToolCall, ToolResult
from graphmind.providers.reader import read_answer, read_conversation, read_prompt

ASK, ARGUMENTS, RESULT = "Where is it?", {"order": 7}, {"city": "Porto"}
PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + random.Random(1).randbytes(300)).decode()
PNG_URL = f"data:image/png;base64,{PNG}"
USER = {"role": "user", "content": ASK}

REQUESTS = {
    "OpenAI Chat": [
        {"role": "developer", "content": "Be brief."},
        USER,
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [
                {"id": "1", "type": "function", "function": {"name": "track", "arguments": json.dumps(ARGUMENTS)}}
            ],
        },
        {"role": "tool", "tool_call_id": "1", "content": json.dumps(RESULT)},
    ],
    "OpenAI Responses": {
        "instructions": "Be brief.",
        "input": [
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": ASK}]},
            {"type": "function_call", "call_id": "1", "name": "track", "arguments": json.dumps(ARGUMENTS)},
            {"type": "function_call_output", "call_id": "1", "output": json.dumps(RESULT)},
        ],
    },
    "Anthropic": {
        "system": [{"type": "text", "text": "Be brief."}],
        "messages": [
            USER,
            {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "track", "input": ARGUMENTS}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": json.dumps(RESULT)}]},
        ],
    },
    "Gemini": {
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "contents": [
            {"parts": [{"text": ASK}]},
            {"role": "model", "parts": [{"functionCall": {"id": "1", "name": "track", "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"functionResponse": {"id": "1", "name": "track", "response": RESULT}}]},
        ],
    },
    "Bedrock": {
        "system": [{"text": "Be brief."}],
        "messages": [
            {"role": "user", "content": [{"text": ASK}]},
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "track", "input": ARGUMENTS}}]},
            {
                "role": "user",
                "content": [{"toolResult": {"toolUseId": "1", "status": "success", "content": [{"json": RESULT}]}}],
            },
        ],
    },
    "GenAI parts": [
        {"role": "system", "parts": [{"type": "text", "content": "Be brief."}]},
        {"role": "user", "parts": [{"type": "text", "content": ASK}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "1", "name": "track", "arguments": ARGUMENTS}]},
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": "1", "response": RESULT}]},
    ],
    "LangChain": {
        "messages": [
            {"type": "system", "content": "Be brief.", "additional_kwargs": {}},
            ["human", ASK],
            {
                "type": "ai",
                "data": {
                    "content": [{"type": "tool_use", "id": "1", "name": "track", "input": {}}],
                    "tool_calls": [{"id": "1", "name": "track", "args": ARGUMENTS, "type": "tool_call"}],
                },
            },
            {"lc": 1, "id": ["schema", "ToolMessage"], "kwargs": {"content": RESULT, "tool_call_id": "1"}},
        ]
    },
    "Vercel": {
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": [{"type": "text", "text": ASK}]},
            {
                "role": "assistant",
                "content": [{"type": "tool-call", "toolCallId": "1", "toolName": "track", "input": ARGUMENTS}],
            },
            {
                "role": "tool",
                "content": [{"type": "tool-result", "toolCallId": "1", "output": {"type": "json", "value": RESULT}}],
            },
        ],
    },
}
CUT_OFF = {
    "OpenAI Chat": {"choices": [{"message": {"role": "assistant", "content": "In P"}, "finish_reason": "length"}]},
    "OpenAI Completions": {"choices": [{"text": "In P", "finish_reason": "length"}]},
    "OpenAI Responses": {
        "instructions": "Be brief.",
        "incomplete_details": {"reason": "max_output_tokens"},
        "output": [{"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "In P"}]}],
    },
    "Anthropic": {"role": "assistant", "content": [{"type": "text", "text": "In P"}], "stop_reason": "max_tokens"},
    "Gemini": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "In P"}]}, "finishReason": "MAX_TOKENS"}]
    },
    "Bedrock": {
        "output": {"message": {"role": "assistant", "content": [{"text": "In P"}]}},
        "stopReason": "max_tokens",
    },
    "Ollama": {"model": "llama3", "message": {"role": "assistant", "content": "In P"}, "done_reason": "length"},
    "LangChain": {
        "generations": [
            [
                {
                    "text": "In P",
                    "generation_info": {"finish_reason": "length"},
                    "message": {"lc": 1, "id": ["schema", "AIMessageChunk"], "kwargs": {"content": "In P"}},
                }
            ]
        ]
    },
}


def part_of(content, role="user"):
    (message,) = read_prompt([{"role": role, "content": [content]}])
    (part,) = message.parts
    return part


@pytest.mark.parametrize("provider", REQUESTS)
def test_a_request_reads_the_same_from_every_provider(provider):
    assert read_conversation(REQUESTS[provider]).messages == [
        Message("system", [Text("Be brief.")]),
        Message("user", [Text(ASK)]),
        Message("assistant", [ToolCall(ARGUMENTS, name="track", id="1")]),
        Message("tool", [ToolResult(RESULT, name="track", id="1")]),
    ]


@pytest.mark.parametrize("provider", REQUESTS)
def test_reading_leaves_the_payload_as_it_was(provider):
    before = json.dumps(REQUESTS[provider])
    read_conversation(REQUESTS[provider])
    assert json.dumps(REQUESTS[provider]) == before


@pytest.mark.parametrize("provider", REQUESTS)
def test_the_question_is_what_the_user_last_said(provider):
    assert summary.question(json.dumps(REQUESTS[provider])) == ASK


@pytest.mark.parametrize("provider", CUT_OFF)
def test_a_response_gives_its_answer_alone(provider):
    (message,) = read_answer(CUT_OFF[provider])
    assert message.role == "assistant"
    assert message.parts == [Text("In P")]
    assert summary.answer(CUT_OFF[provider]) == "In P"


@pytest.mark.parametrize("provider", CUT_OFF)
def test_an_answer_at_its_length_limit_is_cut_off(provider):
    assert summary.is_cut_off(CUT_OFF[provider])


def test_a_finished_answer_is_not_cut_off():
    assert not summary.is_cut_off([{"role": "assistant", "content": "length", "finish_reason": "stop"}])


def test_an_answer_to_an_earlier_question_is_not_the_answer():
    assert summary.answer([USER, {"role": "assistant", "content": "In Porto."}, USER]) == ""


@pytest.mark.parametrize(
    "result",
    [
        {"type": "tool_result", "tool_use_id": "1", "content": "Down", "is_error": True},
        {"toolResult": {"toolUseId": "1", "status": "error", "content": [{"text": "Down"}]}},
        {"type": "tool-result", "toolCallId": "1", "output": {"type": "error-text", "value": "Down"}},
        {"type": "tool-error", "toolCallId": "1", "error": "Down"},
    ],
)
def test_a_failed_result_says_so(result):
    assert part_of(result) == ToolResult("Down", id="1", is_error=True)


@pytest.mark.parametrize(
    "content",
    [
        {"type": "image_url", "image_url": {"url": PNG_URL}},
        {"type": "input_image", "image_url": PNG_URL},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}},
        {"inlineData": {"mimeType": "image/png", "data": PNG}},
        {"inline_data": {"mime_type": "image/png", "data": PNG.replace("+", "-").replace("/", "_")}, "text": None},
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": PNG},
        {"type": "image", "base64": PNG, "mime_type": "image/png"},
        {"type": "image", "image": PNG},
        {"type": "image", "image": {"image": {"url": PNG_URL}}},
        {"type": "file", "mediaType": "image/png", "data": PNG},
        {"image": {"source": {"bytes": PNG}}},
    ],
)
def test_an_image_reads_the_same_from_every_provider(content):
    assert part_of(content) == Media("image", media_type="image/png", data=PNG)


def test_a_file_keeps_its_name():
    content = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,JVBERi0x"}}
    assert part_of(content) == Media("file", media_type="application/pdf", name="a.pdf", data="JVBERi0x")


def test_an_image_elsewhere_has_only_its_address():
    content = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    assert part_of(content) == Media("image", url="https://example.com/a.png")


def test_an_image_in_a_result_is_set_apart_from_its_text():
    blocks = [{"type": "text", "text": "Taken"}, {"type": "image", "data": PNG, "mimeType": "image/png"}]
    result = part_of({"type": "tool_result", "content": blocks})
    assert result.result == "Taken"
    assert result.media == [Media("image", media_type="image/png", data=PNG)]


@pytest.mark.parametrize(
    "content",
    [
        {"type": "thinking", "thinking": "Hmm", "signature": "s"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hmm"}], "encrypted_content": "s"},
        {"text": "Hmm", "thought": True, "thoughtSignature": "s"},
        {"reasoningContent": {"reasoningText": {"text": "Hmm", "signature": "s"}}},
    ],
)
def test_reasoning_keeps_its_signature(content):
    assert part_of(content, "assistant") == Reasoning("Hmm", signature="s")


def test_what_is_not_understood_is_kept():
    parts = [{"type": "text", "text": ASK, "language": "en"}, {"type": "hologram", "depth": 3}]
    search = {"type": "web_search_call", "status": "completed"}
    read = read_conversation({"seed": 1, "messages": [{"role": "user", "content": parts, "mood": 2}, search]})
    assert msgspec.to_builtins(read) == {
        "messages": [
            {
                "role": "user",
                "parts": [
                    {"type": "text", "text": ASK, "rest": {"language": "en"}},
                    {"type": "data", "value": parts[1]},
                ],
                "rest": {"mood": 2},
            },
            {"role": "assistant", "parts": [{"type": "data", "value": search}]},
        ],
        "rest": {"seed": 1},
    }


@pytest.mark.parametrize(
    "record",
    [
        {"role": "admin", "content": "all"},
        {"role": "user", "content": "Likes tea", "email": "ana@example.com"},
        {"id": 7, "role": "user", "content": "Likes tea"},
        {"role": "user", "content": {"plan": "free"}},
        {"role": "user", "content": 5},
        [{"role": "user", "content": "read"}, {"role": "admin", "content": "all"}],
        [{"role": "user", "content": "hi"}, 5],
        {"output": [{"role": "user", "content": "Likes tea", "since": 2020}]},
        {"type": "user", "content": "Likes tea", "since": 2020},
        {"choices": [{"text": "Yes"}, {"text": "No"}]},
        [["user", "ana"], ["system", "linux"]],
        {"type": {"toString": 1}, "id": [{"toString": 2}]},
        "text",
        [],
    ],
)
def test_a_record_that_only_looks_like_a_message_is_none(record):
    assert read_conversation(record) is None


def test_what_a_model_was_given_is_a_message_whatever_its_form():
    assert read_prompt("Hello") == [Message("user", [Text("Hello")])]
    assert read_answer({"score": 1}) == [Message("assistant", [Data({"score": 1})])]
    assert read_prompt(None) == []


_WORDS = st.sampled_from(
    "role content parts type text message messages data kwargs lc id tool_calls function image source output response "
    "finish_reason config system summary status user tool ai reasoning tool_use tool_result value json".split()
)
_ODD = st.recursive(
    st.none() | st.integers(0, 1) | _WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_WORDS, inner, max_size=4),
    max_leaves=12,
)


@settings(max_examples=150, derandomize=True, deadline=None)
@given(_ODD, _WORDS, _WORDS)
def test_any_json_can_be_read(value, type, key):
    for payload in value, [{"role": "user", "content": [{"type": type, key: value}], key: value}]:
        read = read_prompt(payload)
        assert msgspec.json.decode(msgspec.json.encode(read), type=list[Message]) == read


@pytest.mark.parametrize(
    "printed",
    [
        "StopEvent(result=AgentOutput(response=ChatMessage(role=<MessageRole.ASSISTANT: 'assistant'>)))",
        "<workflows.handler.WorkflowHandler object at 0x7f38aa01bc10>",
        "content='Hi' additional_kwargs={}",
        "[object Object]",
    ],
)
def test_a_printed_object_is_no_answer(printed):
    assert summary.answer(printed) == ""


@pytest.mark.parametrize("text", ["x=3 and y=4", "f(x) is 3", "<b>Done</b>", "Paris (France)", "SUM(A1:A3)"])
def test_an_answer_may_resemble_code(text):
    assert summary.answer(text) == text


@pytest.mark.parametrize(
    "odd",
    [
        {"role": "assistant"},
        {"role": "tool", "tool_call_id": "c1"},
        {"role": "developer", "type": "additional_tools", "tools": [{"name": "search"}]},
        {"type": "compaction", "encrypted_content": "gAAA"},
        {"role": "user", "attachment": {"id": 7}},
    ],
)
def test_one_odd_item_leaves_the_rest_of_a_prompt_readable(odd):
    first, _, last = read_prompt([USER, odd, USER])
    assert first.text == last.text == ASK


def test_autogens_results_in_one_message_are_each_a_result():
    listed = ['{"name": "search", "content": "Found", "call_id": "c1", "is_error": false}']
    _, results = read_prompt([USER, {"role": "function", "function": listed}])
    assert results.parts == [ToolResult("Found", name="search", id="c1")]


def test_geminis_answer_is_cut_off_when_thinking_left_no_room_for_it():
    assert summary.is_cut_off({"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]})


@pytest.mark.parametrize(
    "content",
    [
        [{"text": ASK}, {"cachePoint": {"type": "default"}}],
        [{"guardContent": {"text": {"text": ASK}}}],
        [{"citationsContent": {"content": [{"text": ASK}]}}],
    ],
)
def test_bedrocks_other_blocks_of_text_are_text(content):
    (message,) = read_prompt([{"role": "user", "content": content}])
    assert message.parts == [Text(ASK)]


def test_bedrocks_audio_in_a_bucket_has_its_address():
    audio = {"audio": {"format": "mp3", "source": {"s3Location": {"uri": "s3://calls/1.mp3"}}}}
    (message,) = read_prompt([{"role": "user", "content": [audio]}])
    assert message.parts[0].url == "s3://calls/1.mp3"


def test_a_failure_of_anthropics_own_tool_says_so():
    error = {"type": "web_search_tool_result_error", "error_code": "max_uses_exceeded"}
    (message,) = read_answer([{"role": "assistant", "content": [{"type": "web_search_tool_result", "content": error}]}])
    assert message.parts[0].is_error


def test_the_question_is_found_where_messages_name_their_speaker():
    assert summary.question([{"role": "system", "content": "Be brief."}, USER | {"name": "ana"}]) == ASK


def test_what_an_assistant_adds_to_the_users_message_is_not_the_question():
    blocks = [{"type": "text", "text": text} for text in ("<system-reminder>\nNotes\n</system-reminder>\n", ASK)]
    assert summary.question([{"role": "user", "content": blocks}]) == ASK
