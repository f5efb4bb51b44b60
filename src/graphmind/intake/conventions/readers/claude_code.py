"""Claude Code's spans, which the Claude Agent SDK sends too. Its log records are read in `claude_code_logs`."""

from typing import Any

from graphmind.intake.conventions.fields import SpanFields, take_amount, take_text
from graphmind.intake.span import Attributes, Span
from graphmind.runs import logged
from graphmind.runs.model import MILLISECOND, Execution
from graphmind.runs.payloads.jsontext import parsed
from graphmind.runs.pricing.usage import UsageKeys

AGENT_NAME = "claude-code"
TOOL = "claude_code.tool"
_USAGE = UsageKeys(
    input="input_tokens", output="output_tokens", cache_read="cache_read_tokens", cache_write="cache_creation_tokens"
)
# What a span says of a tool's input, by the name that the tool gives it. The whole input is in a log record.
_INPUTS = {"full_command": "command", "file_path": "file_path", "subagent_type": "subagent_type", "skill_name": "skill"}


def read(span: Span) -> SpanFields | None:
    if not span.name.startswith("claude_code."):
        return None
    attributes = span.attributes
    attributes.pop("gen_ai.operation.name", None)
    if attributes.get("success") in (False, "false"):
        span.status = "error"
        span.status_message = take_text(attributes, "error") or span.status_message
        if name := take_text(attributes, "error_class"):
            attributes["error.type"] = name
    match span.name.removeprefix("claude_code."):
        case "interaction":
            return SpanFields("agent", AGENT_NAME, input=recorded(take_text(attributes, "user_prompt")))
        case "llm_request":
            return model_call(attributes)
        case "tool":
            name = take_text(attributes, "tool_name", "gen_ai.tool.name") or span.name
            input = {own: attributes.pop(key) for key, own in _INPUTS.items() if key in attributes}
            return SpanFields("tool", name, input=input or None, output=_take_output(span))
        case "tool.execution" | "tool.blocked_on_user":
            if attributes.get("decision") == "reject":
                span.status, span.status_message = "error", rejection(attributes)
            return SpanFields("tool", span.name, internal=True)
    return SpanFields("custom", span.name)


def model_call(attributes: Attributes) -> SpanFields:
    """Reads a request to the model. Its span and its log record have the same attributes."""
    model = take_text(attributes, "model", "gen_ai.request.model")
    waited = take_amount(attributes, "ttft_ms")
    return SpanFields(
        "llm",
        model,
        model=model,
        provider="anthropic",
        usage=_USAGE.take(attributes, cache_apart=True),
        cost_usd=take_amount(attributes, "cost_usd"),
        finish_reason=take_text(attributes, "stop_reason"),
        time_to_first_token=None if waited is None else round(waited * MILLISECOND),
    )


def call_id_carriers(tool: Execution) -> list[Execution]:
    """Returns what leads from a tool call's id to its span. The log record with its input names only that id."""
    call_id = tool.attributes.get("tool_use_id")
    return [logged.alias(tool, call_id)] if isinstance(call_id, str) and call_id else []


def recorded(text: Any) -> Any:
    """Returns a prompt or an answer, or None where Claude Code was not told to record it."""
    return None if text in ("", "<REDACTED>") else text


def rejection(attributes: Attributes) -> str:
    return f"The call was not allowed ({attributes.get('source') or 'no reason given'})."


def _take_output(span: Span) -> Any:
    outputs = [event.attributes for event in span.events if event.name == "tool.output"]
    if not outputs:
        return None
    span.events = [event for event in span.events if event.name != "tool.output"]
    output = {key: value for key, value in outputs[-1].items() if key not in ("bash_command", "file_path")}
    return parsed(*output.values()) if len(output) == 1 else output or None
