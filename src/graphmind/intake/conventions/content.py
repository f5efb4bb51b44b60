"""Inputs and outputs in the GenAI conventions' attributes and events, which other conventions borrow too."""

import re
from typing import Any

from graphmind.intake.conventions.fields import SpanFields, either, take, take_list
from graphmind.intake.span import Attributes, Event, Span
from graphmind.runs.model import Kind
from graphmind.runs.payloads.jsontext import parsed

_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_NOT_CONTENT = ("event.name", "gen_ai.system", "gen_ai.provider.name", "gen_ai.message.index")


def read_content(span: Span, fields: SpanFields) -> None:
    """Fills in the input and the output where they are still missing."""
    if fields.input is not None and fields.output is not None:
        return
    attributes = span.attributes
    input, output = _take_messages(attributes)
    if fields.kind == "tool":
        input = either(take(attributes, "gen_ai.tool.call.arguments", "tool_arguments"), input)
        output = either(take(attributes, "gen_ai.tool.call.result", "tool_response"), output)
    elif fields.kind == "retriever":
        input = either(take(attributes, "gen_ai.retrieval.query.text"), input)
        output = either(take(attributes, "gen_ai.retrieval.documents"), output)
    elif fields.kind == "agent":
        output = either(take(attributes, "final_result"), output)
        if isinstance(history := parsed(attributes.get("pydantic_ai.all_messages")), list):
            input = [*(input or []), *_up_to_last_prompt(history)] if isinstance(input, list | None) else input
    if input is None or output is None:
        in_events = _take_event_content(span, fields.kind)
        input, output = either(input, in_events[0]), either(output, in_events[1])
    fields.input, fields.output = either(fields.input, input), either(fields.output, output)


def event_messages(name: str, fields: Attributes) -> tuple[list[Any], list[Any]]:
    """Returns the input and output messages in a span event or a log record."""
    fields = {key: value for key, value in fields.items() if key not in _NOT_CONTENT}
    if role := _MESSAGE_EVENT.fullmatch(name):
        return [{"role": role[1]} | _opened(fields)], []
    if name == "gen_ai.choice":
        message = parsed(fields.pop("message", None))
        return [], [{"role": "assistant"} | (message if isinstance(message, dict) else {"content": message}) | fields]
    input, output = _take_messages(fields) if name.startswith("gen_ai.") else (None, None)
    return _listed(input), _listed(output)


def _take_messages(attributes: Attributes) -> tuple[Any, Any]:
    input = either(take(attributes, "gen_ai.input.messages", "gen_ai.prompt"), take_list(attributes, "gen_ai.prompt"))
    output = either(
        take(attributes, "gen_ai.output.messages", "gen_ai.completion"), take_list(attributes, "gen_ai.completion")
    )
    if isinstance(input, list | None) and (instructions := take(attributes, "gen_ai.system_instructions")):
        system = {"role": "system", "parts" if isinstance(instructions, list) else "content": instructions}
        # OpenLIT gives the instructions among the messages as well.
        input = input if input and system in input[:1] else [system, *(input or [])]
    return input, output


def _take_event_content(span: Span, kind: Kind) -> tuple[Any, Any]:
    inputs: list[Any] = []
    outputs: list[Any] = []
    # The first format of pydantic-ai keeps its events in an attribute.
    match parsed(span.attributes.get("events")):
        case [{"event.name": str()}, *_] as listed:
            del span.attributes["events"]
            span.events = [Event(str(e.get("event.name")), e) for e in listed if isinstance(e, dict)] + span.events
    others = []
    for event in span.events:
        asked, answered = event_messages(event.name, event.attributes)
        inputs += asked
        outputs += answered
        if not (asked or answered):
            others.append(event)
    span.events = others
    if kind == "tool":
        return _tool_payload(inputs), _tool_payload(outputs)
    return inputs or None, outputs or None


def _tool_payload(messages: list[Any]) -> Any:
    """Returns a tool's arguments or result, out of the message that carried them."""
    match messages:
        case [{"parts": [{"arguments": payload}]}] | [{"parts": [{"response": payload}]}] | [{"content": payload}]:
            return parsed(payload)
    return messages or None


def _up_to_last_prompt(history: list[Any]) -> list[Any]:
    """Returns an agent's conversation without the steps that it took itself, which are not its input."""
    for index in reversed(range(len(history))):
        match history[index]:
            case {"role": "user", "parts": [*_, {"type": kind}]} if kind != "tool_call_response":
                return history[: index + 1]
    return history[:1]


def _opened(fields: Attributes) -> Attributes:
    return fields | {"content": parsed(fields["content"])} if "content" in fields else fields


def _listed(messages: Any) -> list[Any]:
    return messages if isinstance(messages, list) else [] if messages is None else [messages]
