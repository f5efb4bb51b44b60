"""What a prompt says, in a form that is the same for a request and for any library's report of that request."""

from itertools import chain
from typing import Any

from graphmind.providers.messages import TOOL_DEFINITION, Media, Message, Text, ToolCall, ToolResult
from graphmind.text import jsontext

# Gemini takes only objects as results, so frameworks wrap any other under one of these.
_WRAPPERS = ("return_value", "output", "result", "content", "error")


def dialogue(messages: list[Message]) -> dict[str, Any]:
    """Returns the instructions, and each text, tool call and result in order. Reasoning is seldom reported."""
    instructions = [message.text for message in messages if message.role == "system"]
    said: list[dict[str, Any]] = []
    # Each by its place, which stands for its id: a library may report none, or others than were sent.
    unanswered: dict[str, ToolCall] = {}
    for message in messages:
        if message.role in ("system", TOOL_DEFINITION):
            continue
        # One API lists a turn's text before its calls, and another may mix them.
        parts = sorted(message.parts, key=lambda part: (not isinstance(part, ToolResult), not isinstance(part, Text)))
        if message.role == "assistant" and said and said[-1]["role"] != "assistant":
            unanswered.clear()
        for part in parts:
            if isinstance(part, Text) and (text := _lines(part.text)):
                if said and said[-1].keys() == {"role", "text"} and said[-1]["role"] == message.role:
                    said[-1]["text"] += f"\n{text}"
                else:
                    said.append({"role": message.role, "text": text})
            elif isinstance(part, ToolCall):
                unanswered[id := str(len(said))] = part
                said.append({"role": "assistant", "id": id, "name": part.name, "arguments": part.arguments or {}})
            elif isinstance(part, ToolResult):
                said.append({"role": "tool", "id": _call_of(part, unanswered), "content": _result(part.result)})
            elif isinstance(part, Media):
                said.append({"role": message.role, "media": part.kind})
    return {"system": _lines("\n".join(instructions)), "messages": said}


def _call_of(result: ToolResult, unanswered: dict[str, ToolCall]) -> str:
    """Takes the call that a result answers: the one with its id, or else the first of its tool."""
    by_id = (place for place, call in unanswered.items() if result.id and call.id == result.id)
    by_name = (place for place, call in unanswered.items() if call.name == result.name)
    unanswered.pop(place := next(chain(by_id, by_name, unanswered), ""), None)
    return place


def _lines(text: str) -> str:
    """Libraries join the parts of a text with one line break or two."""
    return "\n".join(filter(None, map(str.strip, text.split("\n"))))


def _result(value: Any) -> Any:
    while True:
        if isinstance(value, dict) and len(value) == 1 and next(iter(value)) in _WRAPPERS:
            (value,) = value.values()
        elif not isinstance(value, str):
            return "" if value is None else value
        else:
            try:
                value = jsontext.loads(value)
            except (ValueError, RecursionError):
                return _lines(value)
