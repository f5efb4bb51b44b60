"""The OpenTelemetry GenAI conventions, old and new: pydantic-ai, Strands, Vercel AI SDK 7, providers' own SDKs."""

import re
from typing import Any

from graphmind.intake.conventions.reading import Reading, UsageKeys, take, take_list, take_text
from graphmind.intake.span import Attributes, Event, Span
from graphmind.runs.jsontext import parsed
from graphmind.runs.model import Kind

_KINDS: dict[str, Kind] = {
    "chat": "llm",
    "completion": "llm",
    "embeddings": "llm",
    "generate_content": "llm",
    "text_completion": "llm",
    "create_agent": "agent",
    "invoke_agent": "agent",
    "execute_tool": "tool",
    "retrieval": "retriever",
    "rerank": "retriever",
}
_USAGE = UsageKeys(
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens"),
    (
        "gen_ai.usage.cache_read.input_tokens",
        "gen_ai.usage.cache_read_input_tokens",
        "gen_ai.usage.details.cache_read_tokens",
        "gen_ai.usage.input_tokens.cached",
    ),
    (
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.cache_creation_input_tokens",
        "gen_ai.usage.cache_write.input_tokens",
        "gen_ai.usage.cache_write_input_tokens",
        "gen_ai.usage.details.cache_write_tokens",
    ),
    (
        "gen_ai.usage.reasoning.output_tokens",
        "gen_ai.usage.reasoning_tokens",
        "gen_ai.usage.details.reasoning_tokens",
        "llm.usage.reasoning_tokens",
    ),
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
_NOT_CONTENT = ("event.name", "gen_ai.system", "gen_ai.provider.name", "gen_ai.message.index")


def read(span: Span) -> Reading | None:
    attributes = span.attributes
    if operation := take_text(attributes, "gen_ai.operation.name"):
        kind = _KINDS.get(operation, "chain")
    elif "gen_ai.tool.name" in attributes:
        kind = "tool"
    elif "gen_ai.agent.tools" in attributes or ("gen_ai.agent.name" in attributes and not span.parent_id):
        kind = "agent"  # Though it may name a model, and repeat the run's tokens.
    elif (
        "gen_ai.request.model" in attributes
        or "gen_ai.response.model" in attributes
        or "llm.request.type" in attributes
    ):
        kind = "llm"
    elif "agent_name" in attributes:
        kind = "agent"
    else:
        return None
    reading = Reading(kind, _name(span, kind, operation))
    if kind == "llm":
        read_model_call(span, reading)
    else:
        read_content(span, reading)
    return reading


def read_model_call(span: Span, reading: Reading) -> None:
    """Fills in what is still missing, since other conventions borrow these attributes."""
    attributes = span.attributes
    reading.model = reading.model or take_text(attributes, "gen_ai.response.model", "gen_ai.request.model")
    reading.provider = reading.provider or take_text(attributes, "gen_ai.provider.name", "gen_ai.system")
    reading.response_id = take_text(attributes, "gen_ai.response.id") or reading.response_id
    reading.usage = reading.usage or _USAGE.take(attributes)
    read_content(span, reading)


def read_content(span: Span, reading: Reading) -> None:
    if reading.input is not None and reading.output is not None:
        return
    attributes = span.attributes
    input, output = _take_messages(attributes)
    if reading.kind == "tool":
        input = _either(take(attributes, "gen_ai.tool.call.arguments", "tool_arguments"), input)
        output = _either(take(attributes, "gen_ai.tool.call.result", "tool_response"), output)
    elif reading.kind == "retriever":
        input = _either(take(attributes, "gen_ai.retrieval.query.text"), input)
        output = _either(take(attributes, "gen_ai.retrieval.documents"), output)
    elif reading.kind == "agent":
        output = _either(take(attributes, "final_result"), output)
        if isinstance(history := parsed(attributes.get("pydantic_ai.all_messages")), list):
            input = [*(input or []), *_up_to_last_prompt(history)] if isinstance(input, list | None) else input
    if input is None or output is None:
        in_events = _take_event_content(span, reading.kind)
        input, output = _either(input, in_events[0]), _either(output, in_events[1])
    reading.input, reading.output = _either(reading.input, input), _either(reading.output, output)


def event_messages(name: str, fields: Attributes) -> tuple[list[Any], list[Any]]:
    """The input and output messages in a span event or a log record."""
    fields = {key: value for key, value in fields.items() if key not in _NOT_CONTENT}
    if role := _MESSAGE_EVENT.fullmatch(name):
        return [{"role": role[1]} | _opened(fields)], []
    if name == "gen_ai.choice":
        message = parsed(fields.pop("message", None))
        return [], [{"role": "assistant"} | (message if isinstance(message, dict) else {"content": message}) | fields]
    input, output = _take_messages(fields) if name.startswith("gen_ai.") else (None, None)
    return _listed(input), _listed(output)


def _name(span: Span, kind: Kind, operation: str) -> str:
    attributes = span.attributes
    keys = {
        "agent": ("gen_ai.agent.name", "agent_name"),
        "tool": ("gen_ai.tool.name",),
        "retriever": ("gen_ai.data_source.id",),
        "chain": ("gen_ai.workflow.name",) if operation == "invoke_workflow" else (),
    }
    if kind == "llm":
        # The model that was asked for: a failed call has no other, and the answer's changes with each release.
        return str(attributes.get("gen_ai.request.model") or attributes.get("gen_ai.response.model") or span.name)
    # Steps are numbered in their span's name, and are one node all the same.
    return take_text(attributes, *keys[kind]) or re.sub(r" \d+$", "", span.name.removeprefix(f"{operation} "))


def _take_messages(attributes: Attributes) -> tuple[Any, Any]:
    input = _either(take(attributes, "gen_ai.input.messages", "gen_ai.prompt"), take_list(attributes, "gen_ai.prompt"))
    output = _either(
        take(attributes, "gen_ai.output.messages", "gen_ai.completion"), take_list(attributes, "gen_ai.completion")
    )
    if isinstance(input, list | None) and (instructions := take(attributes, "gen_ai.system_instructions")):
        input = [
            {"role": "system", "parts" if isinstance(instructions, list) else "content": instructions},
            *(input or []),
        ]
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
    """A tool's arguments or result, out of the message that carried them."""
    match messages:
        case [{"parts": [{"arguments": payload}]}] | [{"parts": [{"response": payload}]}] | [{"content": payload}]:
            return parsed(payload)
    return messages or None


def _up_to_last_prompt(history: list[Any]) -> list[Any]:
    """An agent's whole conversation holds its own steps too, and those are not its input."""
    for index in reversed(range(len(history))):
        match history[index]:
            case {"role": "user", "parts": [*_, {"type": kind}]} if kind != "tool_call_response":
                return history[: index + 1]
    return history[:1]


def _opened(fields: Attributes) -> Attributes:
    return fields | {"content": parsed(fields["content"])} if "content" in fields else fields


def _listed(messages: Any) -> list[Any]:
    return messages if isinstance(messages, list) else [] if messages is None else [messages]


def _either(first: Any, second: Any) -> Any:
    return second if first is None else first
