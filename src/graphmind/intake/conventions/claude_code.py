"""Claude Code's spans and log records, which the Claude Agent SDK sends too."""

from typing import Any

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, take, take_amount, take_text
from graphmind.intake.conventions.labels import run_fields
from graphmind.intake.span import Attributes, LogRecord, OtelSpan, run_id
from graphmind.providers.responses import terms_in, with_terms
from graphmind.providers.usage import UsageKeys
from graphmind.runs import logged
from graphmind.runs.model import MILLISECOND, Execution, Failure
from graphmind.text.jsontext import parsed

_AGENT_NAME = "claude-code"
_REPORTER = "com.anthropic.claude_code.events"
_ROOT = "prompt"
_USAGE = UsageKeys(
    input="input_tokens", output="output_tokens", cache_read="cache_read_tokens", cache_write="cache_creation_tokens"
)
# What a span says of a tool's input, by the name that the tool gives it. The whole input is in a log record.
_INPUTS = {"full_command": "command", "file_path": "file_path", "subagent_type": "subagent_type", "skill_name": "skill"}


def read(span: OtelSpan) -> SpanFields | None:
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
            return SpanFields("agent", _AGENT_NAME, input=_recorded(take_text(attributes, "user_prompt")))
        case "llm_request":
            return _model_call(attributes)
        case "tool":
            name = take_text(attributes, "tool_name", "gen_ai.tool.name") or span.name
            input = {own: attributes.pop(key) for key, own in _INPUTS.items() if key in attributes}
            return SpanFields("tool", name, input=input or None, output=_take_output(span))
        case "tool.execution" | "tool.blocked_on_user":
            return SpanFields("tool", span.name, internal=True, is_refused=attributes.get("decision") == "reject")
    return SpanFields("custom", span.name)


def _model_call(attributes: Attributes) -> SpanFields:
    """Reads a request to the model. Its span and its log record have the same attributes."""
    model = take_text(attributes, "model", "gen_ai.request.model")
    waited = take_amount(attributes, "ttft_ms")
    usage = _USAGE.take(attributes, cache_apart=True)
    if usage and attributes.get("cache_ttl") == "1h":
        usage = usage.billed(cache_write_1h=usage.cache_write_tokens or 0)
    return SpanFields(
        "llm",
        model,
        model=model,
        provider="anthropic",
        usage=with_terms(usage, terms_in(attributes)),
        cost_usd=take_amount(attributes, "cost_usd"),
        finish_reason=take_text(attributes, "stop_reason"),
        time_to_first_token=None if waited is None else round(waited * MILLISECOND),
    )


def _call_id_carriers(tool: Execution) -> list[Execution]:
    """Returns what leads from a tool call's id to its span. The log record with its input names only that id."""
    call_id = tool.attributes.get("tool_use_id")
    is_call = tool.kind == "tool" and not tool.logged_for
    return [logged.alias(tool, call_id)] if is_call and isinstance(call_id, str) and call_id else []


def _recorded(text: Any) -> Any:
    """Returns a prompt or an answer, or None where Claude Code was not told to record it."""
    return None if text in ("", "<REDACTED>") else text


def _take_output(span: OtelSpan) -> Any:
    outputs = [event.attributes for event in span.events if event.name == "tool.output"]
    if not outputs:
        return None
    span.events = [event for event in span.events if event.name != "tool.output"]
    output = {key: value for key, value in outputs[-1].items() if key not in ("bash_command", "file_path")}
    return parsed(*output.values()) if len(output) == 1 else output or None


def _read_log(record: LogRecord) -> Execution | None:
    """The records complete the spans. With tracing off, each prompt's records make a run."""
    if not (isinstance(record.body, str) and record.body.startswith("claude_code.")):
        return None
    event, attributes = record.body.removeprefix("claude_code."), record.attributes
    traced = bool(record.trace_id.strip("0"))
    if not (trace_id := record.trace_id if traced else str(attributes.get("prompt.id") or "").replace("-", "")):
        return None
    run = run_id(trace_id)
    if event == "assistant_response" and (text := _recorded(attributes.get("response"))):
        answer = record.time, {"role": "assistant", "content": text}
        return logged.carrier(run, record.span_id if traced else _ROOT, [], [answer])
    if not traced:
        return _execution(run, event, record)
    if event == "tool_result" and (call_id := take_text(attributes, "tool_use_id")):
        input = take(attributes, "tool_input")
        return None if input is None else logged.input_carrier(run, call_id, time=record.time, input=input)
    return None


def _execution(run: str, event: str, record: LogRecord) -> Execution | None:
    attributes = record.attributes
    if not (fields := _fields(event, attributes)):
        return None
    described, is_root = run_fields(attributes, record.resource), event == "user_prompt"
    error = _error(event, attributes)
    return Execution(
        run_id=run,
        id=_ROOT if is_root else f"{event}/{attributes.get('event.sequence', '')}/{record.time}",
        parent_id="" if is_root else _ROOT,
        kind=fields.kind,
        name=fields.name or "unnamed",
        app=str(record.resource.get("service.name") or _AGENT_NAME),
        conversation=described.conversation,
        user=described.user,
        labels=described.labels,
        reporter=_REPORTER,
        started=record.time - round((take_amount(attributes, "duration_ms") or 0) * MILLISECOND),
        finished=record.time,
        status="aborted" if event == "tool_decision" else "error" if error else "ok",
        declined="refused" if event == "tool_decision" else "",
        error=error,
        input=fields.input,
        model=fields.model,
        provider=fields.provider,
        usage=fields.usage,
        cost_usd=fields.cost_usd,
        finish_reason=fields.finish_reason,
        time_to_first_token=fields.time_to_first_token,
        attributes=attributes,
    )


def _fields(event: str, attributes: Attributes) -> SpanFields | None:
    if event == "user_prompt":
        attributes.pop("prompt_text", None)  # The prompt again.
        return SpanFields("agent", _AGENT_NAME, input=_recorded(take_text(attributes, "prompt")))
    if event in ("api_request", "api_error"):
        return _model_call(attributes)
    if event == "tool_result" or (event == "tool_decision" and attributes.get("decision") == "reject"):
        name = take_text(attributes, "tool_name")
        match parsed(attributes.get("tool_parameters")):
            case {"mcp_server_name": str(server), "mcp_tool_name": str(tool)}:
                name = f"mcp__{server}__{tool}"
        return SpanFields("tool", name, input=take(attributes, "tool_input", "tool_parameters"))
    return None


def _error(event: str, attributes: Attributes) -> Failure | None:
    if event == "api_error" or attributes.get("success") in (False, "false"):
        return Failure(name=take_text(attributes, "error_type"), message=take_text(attributes, "error"))
    return None


CONVENTION = Convention("claude_code", Rank.INSTRUMENTATION, read, read_log=_read_log, carriers=_call_id_carriers)
