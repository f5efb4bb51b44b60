"""Finding the messages in a payload."""

from typing import Any

from graphmind.providers.apis import DIALECTS, having, words
from graphmind.providers.messages import (
    Conversation,
    Data,
    Json,
    Message,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    remaining,
    take,
    take_text,
    unwrap,
)
from graphmind.providers.parts import CALL_TYPE, RESULT_TYPE, read_call, read_parts, read_result
from graphmind.text import jsontext

_PLAIN_ROLES = ("system", "user", "assistant")
_ROLES = {role: role for role in (*_PLAIN_ROLES, "tool")} | {
    name: role for dialect in DIALECTS for name, role in dialect.roles.items()
}
_MESSAGE_LISTS = ("messages", *words("message_lists"))
_OTHER_HOLDERS = (*words("other_lists"), "input", "output", "prompt", "message")
_INSTRUCTIONS = words("instructions")
_CONTENT_KEYS = ("parts", "content", "contents", *words("contents"))
_CALL_LISTS, _REASONING_KEYS, _FINISH_KEYS = map(words, ("call_lists", "reasoning", "finish_reasons"))
_PROVIDER_KEYS = frozenset(words("marks", "tool_call_id usage"))
_ID_PREFIXES = words("id_prefixes")


def read_conversation(payload: Any) -> Conversation | None:
    """Returns the messages that any payload holds, and the fields beside them; None if it is no conversation."""
    return _read(jsontext.parsed(payload), of_model=False)


def read_prompt(payload: Any) -> list[Message]:
    """Returns the input of a model call as messages. What is no conversation counts as one message of the user."""
    return _read_model_payload(payload, "user")


def read_answer(payload: Any) -> list[Message]:
    """Returns the output of a model call as messages. What is no conversation counts as one answer."""
    # A response of the Responses API repeats its instructions.
    return [message for message in _read_model_payload(payload, "assistant") if message.role != "system"]


def _read_model_payload(payload: Any, role: str) -> list[Message]:
    if payload in (None, "", []):
        return []
    if conversation := _read(jsontext.parsed(payload), of_model=True):
        return conversation.messages
    parts = read_parts(payload)
    return [Message(role, [Data(payload)] if all(isinstance(part, Data) for part in parts) else parts)]


def _read(payload: Any, of_model: bool) -> Conversation | None:
    if messages := _read_messages(payload, expected=of_model):
        return Conversation(messages)
    if not isinstance(payload, dict):
        return None
    rest = dict(payload)
    instructions = _take_instructions(rest)
    is_request = bool(instructions) or "model" in payload
    for key in (*_MESSAGE_LISTS, *_OTHER_HOLDERS):
        value = rest.get(key)
        if isinstance(value, str) and key in ("input", "prompt", "contents") and (is_request or of_model):
            messages = [Message("user", [Text(value)])]
        elif isinstance(value, dict) and list(value) == ["message"]:
            messages = _read_messages(value["message"], expected=True)
        else:
            messages = _read_messages(value, expected=of_model or is_request or key in _MESSAGE_LISTS)
        if messages:
            del rest[key]
            messages[-1].finish_reason = messages[-1].finish_reason or _take_finish_reason(rest)
            return Conversation([Message("system", instructions), *messages] if instructions else messages, rest)
    return None


def _take_instructions(request: Json) -> list[Part]:
    instructions = take(request, *_INSTRUCTIONS)
    if instructions is None and isinstance(request.get("config"), dict):
        request["config"] = dict(request["config"])
        instructions = take(request["config"], *_INSTRUCTIONS)
    return read_parts(instructions.get("parts", instructions) if isinstance(instructions, dict) else instructions)


def _read_messages(value: Any, expected: bool) -> list[Message] | None:
    """Returns the message or list of messages that the value is. Unless they are `expected`, they must prove it."""
    match value:
        case [[dict(), *_] as items]:
            pass  # LangChain wraps a conversation in a batch of one.
        case list(items):
            pass
        case dict():
            items = [value]
        case _:
            return None
    messages = []
    for item in items:
        message = _read_message(item, expected) or (_unknown_item(item, expected) if len(items) > 1 else None)
        if message is None:
            return None
        messages.append(message)
    if not any(message.role in _ROLES for message in messages):
        return None
    if not (expected or _is_conversation(items, messages)):
        return None
    _name_results(messages)
    return _without_repeats(messages)


def _is_conversation(items: list[Any], messages: list[Message]) -> bool:
    """Whether these are messages, and not records that merely have a role and content, as a table of users may."""
    if {"user", "assistant"} <= {message.role for message in messages} or any(map(_has_provider_marks, messages)):
        return True
    return all(
        isinstance(item, dict) and message.role in _ROLES and not message.rest and not message.name
        for item, message in zip(items, messages, strict=True)
    ) and not any(isinstance(part, Data) for message in messages for part in message.parts)


def _has_provider_marks(message: Message) -> bool:
    id = message.rest.get("id")
    return (
        bool(message.finish_reason)
        or not _PROVIDER_KEYS.isdisjoint(message.rest)
        or (isinstance(id, str) and id.startswith(_ID_PREFIXES))
        or any(part.id if isinstance(part, ToolResult) else not isinstance(part, Text | Data) for part in message.parts)
    )


def _unknown_item(item: Any, expected: bool) -> Message | None:
    """Keeps an item that cannot be read in its place, so that the messages around it can be."""
    match item:
        # An item of the Responses API that is no message, such as a web search.
        case {"type": str(type)} if "_" in type or (expected and "role" not in item):
            role = "tool" if type.endswith("_output") else "assistant" if "_call" in type else type
            return Message(role, [Data(item)])
        # Libraries leave out a content that is empty, and some have fields of their own in its place.
        case {"role": str(role)} if expected:
            others = remaining(item | {"role": None})
            return Message(_ROLES.get(role.lower(), role), [Data(others)] if others else [])
    return None


def _read_message(item: Any, expected: bool) -> Message | None:
    match item:
        case [str(role), content] if role in _ROLES:
            item = {"role": role, "content": content}
        case {"role": str()}:
            pass
        # Some APIs list calls and results beside the messages, with no role.
        case {"type": str(type)} if CALL_TYPE.fullmatch(type):
            return Message("assistant", read_parts(item))
        case {"type": str(type)} if RESULT_TYPE.fullmatch(type):
            return Message("tool", read_parts(item))
    if not isinstance(item, dict):
        return None
    fields = _plain(item)
    role = _take_role(fields, expected)
    calls = take(fields, *_CALL_LISTS)
    finish_reason = _take_finish_reason(fields)
    if not role or not (calls or finish_reason or any(key in fields for key in (*_CONTENT_KEYS, "tool_call_id"))):
        return None
    if role == "tool" and not any(isinstance(part, ToolResult) for part in read_parts(_content(fields))):
        return Message(role, [read_result({"content": take(fields, *_CONTENT_KEYS)} | fields)])
    reasoning = take_text(fields, *_REASONING_KEYS)
    parts = _with_calls(read_parts(take(fields, *_CONTENT_KEYS)), calls)
    if reasoning:
        parts.insert(0, Reasoning(reasoning))
    if parts and all(isinstance(part, ToolResult) for part in parts):
        role = "tool"
    name = take_text(fields, "name")
    return Message(role, parts, name=name, finish_reason=finish_reason, rest=remaining(fields))


def _content(fields: Json) -> Any:
    return next((fields[key] for key in _CONTENT_KEYS if fields.get(key) is not None), None)


def _plain(item: Json) -> Json:
    """Returns the fields of a message together with those of the choice or other object around it."""
    fields = dict(item)
    while fields.get("role") not in _PLAIN_ROLES:
        if "role" not in fields and isinstance(fields.get("message"), dict):
            # What is around a message may repeat its text.
            fields.pop("text", None)
            unwrap(fields, "message")
        elif plain := next(filter(None, (dialect.plain_item(fields) for dialect in having("plain_item"))), None):
            fields = plain
        else:
            break
    return fields


def _take_role(fields: Json, expected: bool) -> str:
    if role := take_text(fields, "role"):
        if fields.get("type") in ("message", role):
            del fields["type"]
        return _ROLES.get(role.lower(), role)
    if type := take_text(fields, "type"):
        # LangChain's `ai`, or its class, `AIMessageChunk`.
        return _ROLES.get(type.partition("Message")[0].lower(), "")
    # Gemini lets the user's role go unsaid.
    return "user" if expected and isinstance(fields.get("parts"), list) else ""


def _take_finish_reason(fields: Json) -> str:
    for dialect in having("finish_reason"):
        if reason := dialect.finish_reason(fields):
            return reason
    inner = (
        dict(held) for key in ("response_metadata", "generation_info") if isinstance(held := fields.get(key), dict)
    )
    return next(filter(None, (take_text(holder, *_FINISH_KEYS) for holder in (fields, *inner))), "")


def _with_calls(parts: list[Part], listed: Any) -> list[Part]:
    """Adds the calls that are listed beside the content. One that is in both places is taken from the list."""
    items = listed if isinstance(listed, list) else [] if listed is None else [listed]
    calls: list[Part] = [read_call(item) if isinstance(item, dict) else Data(item) for item in items]
    ids = {call.id for call in calls if isinstance(call, ToolCall)}
    return [part for part in parts if not (isinstance(part, ToolCall) and part.id in ids)] + calls


def _without_repeats(messages: list[Message]) -> list[Message]:
    """botocore logs each result alone, and then the message that holds them, which alone says if one failed."""
    kept: list[Message] = []
    for message in messages:
        if message.role == "tool":
            results = [(part.id, part.result) for part in message.parts if isinstance(part, ToolResult) and part.id]
            while kept and kept[-1].role == "tool" and _is_among(kept[-1], results):
                kept.pop()
        kept.append(message)
    return kept


def _is_among(message: Message, results: list[tuple[str, Any]]) -> bool:
    return all(isinstance(part, ToolResult) and (part.id, part.result) in results for part in message.parts)


def _name_results(messages: list[Message]) -> None:
    """Gives a result that carries only its call's id the name of that call."""
    names: dict[str, str] = {}
    for message in messages:
        for part in message.parts:
            if isinstance(part, ToolCall) and part.id:
                names[part.id] = part.name
            elif isinstance(part, ToolResult):
                part.name = part.name or names.get(part.id, "")
