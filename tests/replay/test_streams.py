"""Reading the providers' streams, and making them again."""

import json

import pytest

from graphmind.providers.api import ModelAnswer
from graphmind.providers.apis import api_at
from graphmind.providers.messages import Text
from graphmind.providers.responses import ResponseMetadata
from graphmind.providers.sse import written
from graphmind.providers.usage import Usage
from graphmind.proxy.http.messages import Reply
from graphmind.proxy.model.received import read_reply
from graphmind.runs.model import Failure

PATHS = "/v1/chat/completions", "/v1/responses", "/v1/messages", "/v1beta/models/m:streamGenerateContent"
CHAT, RESPONSES, ANTHROPIC, GEMINI = APIS = [api_at("POST", path) for path in PATHS]
OTHER_PATHS = "/model/m/converse-stream", "/api/chat", "/v1beta/interactions"
BEDROCK, OLLAMA, INTERACTIONS = (api_at("POST", path) for path in OTHER_PATHS)
STREAM = Reply(status=200, headers=[("content-type", "text/event-stream")], chunks=[])
HELLO = b'data: {"choices": [{"delta": {"content": "Hello"}}]}'


def read(api, *events):
    """Reads a stream that arrives a byte at a time. An event is its bytes, or its data."""
    body = b"".join(each if isinstance(each, bytes) else written(each, api.event_name) for each in events)
    return read_reply(api, STREAM, [(at + 1, bytes([byte])) for at, byte in enumerate(body)], streamed=True)


def read_body(api, content_type, body):
    return read_reply(api, Reply(status=200, headers=[("content-type", content_type)], chunks=[]), [(1, body)], True)


def streamed(api, events):
    return read_body(api, *api.write_stream(events, ""))


def chat_choice(*choices):
    return read(CHAT, *({"choices": [choice]} for choice in choices)).response["choices"][0]


def chat_message(*deltas):
    return chat_choice(*({"delta": delta} for delta in deltas))["message"]


def block(index, opening, *deltas, **stop):
    return [
        {"type": "content_block_start", "index": index, "content_block": opening},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index, **stop},
    ]


class TestEvents:
    @pytest.mark.parametrize("end", [b"\n\n", b"\r\n\r\n", b"\r\r", b"\n\r", b"\r\r\n", b"\r\n\n", b"\n\n\n"])
    def test_any_two_line_ends_end_an_event(self, end):
        assert read(CHAT, HELLO + end, HELLO + end).response["choices"][0]["message"]["content"] == "HelloHello"

    def test_data_may_follow_a_byte_order_mark_and_a_comment_and_span_lines(self):
        sent = b'\xef\xbb\xbf: ping\r\ndata:{"choices":\r\ndata: [{"delta": {"content": "Hi"}}]}\r\n\r\n'
        assert read(CHAT, sent).events == [{"choices": [{"delta": {"content": "Hi"}}]}]

    def test_an_id_is_given_again(self):
        (event,) = read(CHAT, sent := b"id: 7\n" + HELLO + b"\n\n").events
        assert written(event, name_field="") == sent

    @pytest.mark.parametrize("done", [b"data:[DONE]\n\n", b"data: [DONE]\r\n\r\n", b"data: [DONE]"])
    def test_the_end_mark_in_any_spelling(self, done):
        assert read(CHAT, HELLO + b"\n\n", done).has_ended

    def test_half_an_event_is_dropped(self):
        assert len(read(CHAT, HELLO + b"\n\n", HELLO[:20]).events) == 1

    def test_the_first_token_has_the_time_of_its_own_chunk(self):
        assert read(CHAT, b": ping\n\n", HELLO + b"\n\n", HELLO + b"\n\n").first_token_at == 8 + len(HELLO)


@pytest.mark.parametrize(
    ("api", "events", "name"),
    [
        (CHAT, [{"error": {"message": "Busy", "type": "server_error"}}, b"data: [DONE]\n\n"], "server_error"),
        (CHAT, [{"choices": [{"error": {"message": "Busy", "code": 502}, "finish_reason": "error"}]}], "ModelError"),
        (RESPONSES, [{"type": "error", "code": "server_error", "message": "Busy"}], "server_error"),
        (RESPONSES, [{"type": "response.failed", "response": {"error": {"code": "c", "message": "Busy"}}}], "c"),
        (
            ANTHROPIC,
            [{"type": "error", "error": {"type": "e", "message": "Busy"}}, {"type": "ping"}],
            "e",
        ),
        (ANTHROPIC, [b"event: error\ndata: Busy\n\n"], "ModelError"),
        (GEMINI, [b'{\n  "error": {\n    "message": "Busy",\n    "status": "UNAVAILABLE"\n  }\n}\n'], "UNAVAILABLE"),
    ],
)
def test_an_error_inside_a_stream(api, events, name):
    assert read(api, *events).error == Failure(name, "Busy")


class TestChatCompletions:
    def test_azures_verdicts_replace_each_other(self):
        verdict = {"content_filter_results": {"hate": {"filtered": False, "severity": "safe"}}}
        choice = chat_choice({"delta": {"content": "Hi"}, **verdict}, verdict, {"content_filter_results": {}})
        assert choice["content_filter_results"] == verdict["content_filter_results"]

    def test_azure_names_the_deployment_in_the_path(self):
        assert CHAT.in_path("/openai/deployments/my%20model/chat/completions") == {"model": "my model"}

    def test_a_message_beside_a_delta_is_not_added_twice(self):
        pieces = [{"delta": {"content": "a"}, "message": {"content": so_far}} for so_far in ("a", "aa")]
        assert chat_choice(*pieces)["message"]["content"] == "aa"

    @pytest.mark.parametrize("names", [["get_", "order"], ["get_order", "get_order"], ["get_order", ""]])
    def test_a_tools_name_comes_in_pieces_or_whole(self, names):
        message = chat_message(*({"tool_calls": [{"index": 0, "function": {"name": name}}]} for name in names))
        assert message["tool_calls"] == [{"function": {"name": "get_order"}}]

    def test_content_may_begin_as_blocks(self):
        thinking = {"type": "thinking", "thinking": "Hm"}
        message = chat_message({"content": [thinking]}, {"content": "H"}, {"content": "i"})
        assert message["content"] == [thinking, {"type": "text", "text": "Hi"}]

    def test_log_probabilities_survive_being_streamed(self):
        message = {"role": "assistant", "content": None, "refusal": "No"}
        choice = {"index": 0, "message": message, "logprobs": {"refusal": [{"token": "No"}]}, "finish_reason": "stop"}
        assert read(CHAT, *CHAT.split({"choices": [choice]}, {})).response["choices"] == [choice]


class TestResponses:
    ITEMS = (
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": text} for text in ("a", "b")]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
        {"type": "message", "content": [{"type": "output_text", "text": "a"}, {"type": "refusal", "refusal": "No"}]},
        {"type": "function_call", "name": "f", "arguments": "{}"},
        {"type": "custom_tool_call", "name": "f", "input": "ls"},
        {"type": "mcp_call", "name": "f", "arguments": "{}"},
        {"type": "code_interpreter_call", "code": "1 + 1"},
    )

    @pytest.mark.parametrize("item", ITEMS, ids=lambda item: item["type"])
    def test_a_stream_that_stops_before_an_item_is_done_still_has_its_text(self, item):
        *begun, _item_done, _completed = RESPONSES.split({"output": [item]}, {})
        assert read(RESPONSES, *begun).response["output"] == [item]

    def test_a_compaction_is_a_model_call(self):
        assert api_at("POST", "/v1/responses/compact").call_name("gpt-5") == "compaction gpt-5"


class TestAnthropic:
    def test_a_message_survives_being_streamed(self):
        message = {
            "type": "message",
            "role": "assistant",
            "content": [
                {"type": "redacted_thinking", "data": "abc"},
                {"type": "server_tool_use", "id": "s", "name": "web_search", "input": {"query": "q"}},
                {"type": "text", "text": "Hi", "citations": [{"cited_text": "a"}, {"cited_text": "b"}]},
            ],
            "stop_reason": "refusal",
            "stop_details": {"type": "refusal"},
            "usage": {"input_tokens": 3, "output_tokens": 2},
        }
        events = ANTHROPIC.split(message, {})
        assert read(ANTHROPIC, *events).response == message
        # The client takes it only from there.
        assert events[-2]["delta"]["stop_details"] == {"type": "refusal"}

    def test_a_compaction_comes_whole(self):
        deltas = [{"type": "compaction_delta", "content": text} for text in ("So", "So far")]
        assert read(ANTHROPIC, *block(0, {"type": "compaction"}, *deltas)).response["content"][0]["content"] == "So far"

    def test_an_incomplete_tool_call_is_no_part_of_the_answer(self):
        events = block(0, {"type": "tool_use"}, {"type": "input_json_delta", "partial_json": '{"a'}, incomplete=True)
        assert read(ANTHROPIC, *events).response["content"] == []

    def test_a_fallback_names_the_model_that_answered(self):
        start = {"type": "message_start", "message": {"model": "first"}}
        assert read(ANTHROPIC, start, *block(0, {"type": "fallback", "to": {"model": "b"}})).response["model"] == "b"

    def test_the_end_keeps_what_only_the_start_told(self):
        start = {"type": "message_start", "message": {"container": {"id": "c"}, "usage": {"input_tokens": 3}}}
        end = {"type": "message_delta", "delta": {"container": None}, "usage": {"input_tokens": None}}
        response = read(ANTHROPIC, start, end | {"context_management": {"applied_edits": []}}).response
        assert response["container"] == {"id": "c"}
        assert response["usage"] == {"input_tokens": 3}
        assert response["context_management"] == {"applied_edits": []}


class TestGemini:
    def test_arguments_that_come_in_pieces_make_one_call(self):
        arguments = [
            {"jsonPath": "$.stops[0]['the city']", "stringValue": "Os", "willContinue": True},
            {"jsonPath": "$.stops[0]['the city']", "stringValue": "lo"},
            {"jsonPath": "$.days", "numberValue": 2},
        ]
        middle = [{"partialArgs": [each], "willContinue": True} for each in arguments]
        calls = [{"name": "plan", "willContinue": True}, *middle, {}, {"name": "pay", "args": {}}]
        events = [{"candidates": [{"content": {"parts": [{"functionCall": call}]}}]} for call in calls]
        assert read(GEMINI, *events).response["candidates"][0]["content"]["parts"] == [
            {"functionCall": {"name": "plan", "args": {"stops": [{"the city": "Oslo"}], "days": 2}}},
            {"functionCall": {"name": "pay", "args": {}}},
        ]

    def test_a_blocked_prompt_is_a_whole_answer(self):
        received = read(GEMINI, blocked := {"promptFeedback": {"blockReason": "SAFETY"}})
        assert received.response == blocked
        assert received.has_ended


class TestBedrock:
    @pytest.mark.parametrize(
        ("block", "kinds"),
        [
            (
                {"citationsContent": {"content": [{"text": "Hi"}], "citations": [{"title": "a"}, {"title": "b"}]}},
                ["text", "citation", "citation"],
            ),
            ({"toolResult": {"toolUseId": "t", "content": [{"text": "a"}, {"json": {}}]}}, ["toolResult"]),
            ({"image": {"format": "png", "source": {"bytes": "AAAA"}}}, ["image"]),
        ],
    )
    def test_a_block_survives_being_streamed_in_deltas_that_the_client_knows(self, block, kinds):
        response = {"output": {"message": {"role": "assistant", "content": [block]}}, "stopReason": "end_turn"}
        events = BEDROCK.split(response, {})
        assert [kind for event in events for kind in event.get("contentBlockDelta", {}).get("delta", ())] == kinds
        assert streamed(BEDROCK, events).response == response

    def test_an_error_that_is_told_in_headers(self):
        content_type, body = BEDROCK.write_stream([{"error": {"code": "InternalError", "message": "Busy"}}], "")
        assert body.endswith(b":error-message\x07\x00\x04Busy\x0d:message-type\x07\x00\x05error", 0, -4)
        assert read_body(BEDROCK, content_type, body).error == Failure("InternalError", "Busy")

    @pytest.mark.parametrize("key", ["message", "Message"])
    def test_an_exception(self, key):
        assert streamed(BEDROCK, [{"throttlingException": {key: "Busy"}}]).error == Failure(
            "throttlingException", "Busy"
        )


class TestOllama:
    def test_log_probabilities_add_up(self):
        lines = [{"message": {"content": each}, "logprobs": [{"token": each}], "done": False} for each in "ab"]
        assert streamed(OLLAMA, lines).response["logprobs"] == [{"token": "a"}, {"token": "b"}]

    @pytest.mark.parametrize(
        ("content_type", "body", "response"),
        [
            ("text/event-stream", 'data: {"done": true}\n\n', 'data: {"done": true}\n\n'),
            ("text/plain", "Hello", "Hello"),
            ("application/json", '{"reply": "Hello"}', {"reply": "Hello"}),
        ],
    )
    def test_an_applications_own_route_of_that_path_keeps_its_answer(self, content_type, body, response):
        received = read_body(OLLAMA, content_type, body.encode())
        assert (received.response, received.events, received.error) == (response, None, None)


class TestInteractions:
    def test_annotations_come_in_deltas_of_their_own(self):
        text = {"type": "text", "text": "Hi", "annotations": [{"url": "a"}]}
        events = INTERACTIONS.split({"status": "completed", "steps": [{"type": "model_output", "content": [text]}]}, {})
        assert events[3]["delta"] == {"type": "text_annotation_delta", "annotations": [{"url": "a"}]}
        (step,) = streamed(INTERACTIONS, [*events[:4], *events[3:]]).response["steps"]
        assert step == {"type": "model_output", "content": [text | {"annotations": [{"url": "a"}] * 2}]}

    @pytest.mark.parametrize(
        ("told", "failure"),
        [
            ({"errors": [{"code": "internal", "message": "Busy"}]}, Failure("internal", "Busy")),
            ({"steps": [{"type": "model_output", "error": {"message": "Busy"}}]}, Failure("ModelError", "Busy")),
            ({}, Failure("ModelError", "The interaction failed.")),
        ],
    )
    def test_a_failed_one_is_a_failure_whole_or_streamed(self, told, failure):
        response = {"id": "i", "status": "failed"} | told
        assert read_body(INTERACTIONS, "application/json", json.dumps(response).encode()).error == failure
        assert streamed(INTERACTIONS, INTERACTIONS.split(response, {})).error == failure


@pytest.mark.parametrize(("api", "reason"), [*zip(APIS, ["content_filter"] * 2 + ["refusal", "SAFETY"], strict=True)])
def test_a_rebuilt_answer_says_that_it_was_filtered(api, reason):
    answer = ModelAnswer(parts=[Text("I")], model="m", serial="1", stopped_by="filter")
    assert f'"{reason}"' in json.dumps(api.build(answer, {}))


@pytest.mark.parametrize("api", [CHAT, RESPONSES, ANTHROPIC])
def test_a_rebuilt_answer_keeps_its_cached_tokens(api):
    usage, metadata = Usage(10, 2, cache_read_tokens=3, cache_write_tokens=4), ResponseMetadata()
    metadata.read(api.build(ModelAnswer(parts=[Text("I")], model="m", serial="1", usage=usage), {}))
    assert metadata.usage == usage
