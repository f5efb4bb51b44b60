"""Replies that no model gives: recorded and injected ones, in the form that the agent asks for."""

from typing import Any

from graphmind.errors import InputError
from graphmind.providers.api import MISSHAPEN, ChatApi, ModelAnswer
from graphmind.providers.messages import Json, Part, Text, ToolCall
from graphmind.providers.parts import read_call
from graphmind.providers.reader import read_answer, read_conversation
from graphmind.providers.sse import Event
from graphmind.proxy.http.messages import Headers, Reply, Request, json_reply, whole_reply
from graphmind.proxy.model.call import ModelCall
from graphmind.text import jsontext


def reply_with(
    response: Json, call: ModelCall, request: Request, events: list[Event] | None = None, headers: Headers | None = None
) -> Reply:
    """Returns a response whole or, if the agent asks for a stream, as these events or ones made from it."""
    api, headers = call.api, headers or []
    if not (call.streamed and isinstance(api, ChatApi)):
        return json_reply(200, response, headers)
    events = api.split(response, call.fields) if events is None else events
    content_type, body = api.write_stream(events, request.query)
    return whole_reply(200, body, [("content-type", content_type), *headers])


def injected_reply(output: Any, call: ModelCall, request: Request) -> Reply:
    """Returns the reply for what a person injected: text, tool calls, a message or a whole response."""
    api = call.api
    if isinstance(output, dict) and api.is_response(output):
        try:
            return reply_with(output, call, request)
        except MISSHAPEN:
            raise InputError(f"The injected response does not have the shape of the {api.name} API.") from None
    if not isinstance(api, ChatApi):
        raise InputError(f"What is injected for {api.name} must be a whole response of that API.")
    answer = ModelAnswer(parts=_parts(output), model=call.model, serial=call.id)
    return reply_with(api.build(answer, call.fields), call, request)


def _parts(output: Any) -> list[Part]:
    if not isinstance(output, str) and read_conversation(output):
        return [part for message in read_answer(output) for part in message.parts]
    items = output if isinstance(output, list) else [output]
    if isinstance(output, dict) and isinstance(output.get("tool_calls"), list):
        items = output["tool_calls"]
    calls = [call for item in items if (call := _tool_call(item))]
    if calls and len(calls) + sum(isinstance(item, str) for item in items) == len(items):
        return [*(Text(item) for item in items if isinstance(item, str)), *calls]
    # Any other JSON is a structured answer.
    return [Text(jsontext.as_text(output))]


def _tool_call(item: Any) -> ToolCall | None:
    if not isinstance(item, dict):
        return None
    call = read_call({"name" if key == "tool" else key: value for key, value in item.items()})
    return call if call.name and (call.arguments is not None or "tool" in item) else None
