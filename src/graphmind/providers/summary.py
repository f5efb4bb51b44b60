"""What a payload comes down to: the question, the answer, whether that was cut off, or a tool's result."""

import re
from typing import Any

from graphmind.providers.apis import words
from graphmind.providers.messages import Message, Text, ToolResult
from graphmind.providers.parts import read_result
from graphmind.providers.reader import read_answer, read_conversation
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

_QUESTION_KEYS = ("question", "query", "prompt", "input", "user_msg", "user_input", "message", "task", "text")
_ANSWER_KEYS = ("answer", "output", "final_output", "response", "result", "reply", "text")
_PRINTED_OBJECT = deferred(
    r"""[\[(]?(?:
        [A-Z][\w.]{1,100}\((?:\)$|\w{1,100}=)                    # StopEvent(result=...)
      | <[\w.]{1,200}(?:\(|\ [^<>]{0,300}at\ 0x)                # <Handler object at 0x...>
      | \w{1,100}=['"\[{(<A-Z].{0,5000}?\ \w{1,100}=            # content='...' id=...
      | object\ Object\]
    )""",
    re.VERBOSE | re.DOTALL,
)
# Coding assistants put such blocks of their own into the user's message.
_ADDED_CONTEXT = deferred(
    r"\s*<(system-reminder|environment_context|session_context|user_instructions)>.*</\1>\s*", re.S
)
_LENGTH_LIMITS = frozenset(words("length_limits"))


def question(payload: Any) -> str:
    """Returns what the user last said in an input, or "". Text that is no conversation is itself the question."""
    return _last_text(payload, "user", _QUESTION_KEYS)


def answer(payload: Any) -> str:
    """Returns what the assistant said after the user's last turn, or "". Other text is itself the answer."""
    return _last_text(payload, "assistant", _ANSWER_KEYS)


def is_printed_object(text: str) -> bool:
    """Whether a text is a framework's object as Python or JavaScript prints it, and not words for a person."""
    return _PRINTED_OBJECT.match(text) is not None


def tool_result(output: Any) -> ToolResult:
    """Returns a tool's output without the message or the content blocks that a framework put around it."""
    if conversation := read_conversation(output):
        match [part for message in conversation.messages for part in message.parts]:
            case [ToolResult() as result]:
                return result
    return read_result({"result": output})


def is_length_limit(finish_reason: str) -> bool:
    """Whether a provider's finish reason says that the answer ran out of tokens."""
    # Some instrumentations write an enum's name, `FinishReason.MAX_TOKENS`.
    return finish_reason.rpartition(".")[2].lower() in _LENGTH_LIMITS


def is_cut_off(payload: Any) -> bool:
    """Whether the output of a model call says that it ended at its length limit."""
    return any(is_length_limit(message.finish_reason) for message in read_answer(payload))


def _last_text(payload: Any, role: str, keys: tuple[str, ...]) -> str:
    value = jsontext.parsed(payload)
    # A list that starts with a system message is a prompt, whatever other fields its messages have.
    is_prompt = isinstance(value, list) and any(
        isinstance(item, dict) and item.get("role") == "system" for item in value[:1]
    )
    if conversation := read_conversation({"messages": value} if is_prompt else value):
        for message in reversed(conversation.messages):
            if message.role == role and (text := _own_text(message)):
                return text
            if message.role == "user" and role == "assistant":
                break  # What came before answered an earlier question.
        return ""
    if isinstance(value, dict):
        value = next((value[key] for key in keys if isinstance(value.get(key), str)), None)
    return value if isinstance(value, str) and not is_printed_object(value) else ""


def _own_text(message: Message) -> str:
    texts = (part.text for part in message.parts if isinstance(part, Text))
    return "\n".join(text for text in texts if not _ADDED_CONTEXT.fullmatch(text))
