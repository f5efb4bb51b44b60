"""Claude Code's log records. They complete its spans; with tracing off, each prompt's records make a run."""

from graphmind.intake.conventions.fields import SpanFields, take, take_amount, take_text
from graphmind.intake.conventions.labels import run_fields
from graphmind.intake.conventions.readers.claude_code import AGENT_NAME, model_call, recorded, rejection
from graphmind.intake.span import Attributes, LogRecord, run_id
from graphmind.runs import logged
from graphmind.runs.model import MILLISECOND, Execution, Failure
from graphmind.runs.payloads.jsontext import parsed

_REPORTER = "com.anthropic.claude_code.events"
_ROOT = "prompt"


def read(record: LogRecord) -> Execution | None:
    """Returns what a record says of a run, or None if it is not Claude Code's or says nothing of one."""
    if not (isinstance(record.body, str) and record.body.startswith("claude_code.")):
        return None
    event, attributes = record.body.removeprefix("claude_code."), record.attributes
    traced = bool(record.trace_id.strip("0"))
    if not (trace_id := record.trace_id if traced else str(attributes.get("prompt.id") or "").replace("-", "")):
        return None
    run = run_id(trace_id)
    if event == "assistant_response" and (text := recorded(attributes.get("response"))):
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
        app=str(record.resource.get("service.name") or AGENT_NAME),
        conversation=described.conversation,
        user=described.user,
        labels=described.labels,
        reporter=_REPORTER,
        started=record.time - round((take_amount(attributes, "duration_ms") or 0) * MILLISECOND),
        finished=record.time,
        status="error" if error else "ok",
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
        return SpanFields("agent", AGENT_NAME, input=recorded(take_text(attributes, "prompt")))
    if event in ("api_request", "api_error"):
        return model_call(attributes)
    if event == "tool_result" or (event == "tool_decision" and attributes.get("decision") == "reject"):
        name = take_text(attributes, "tool_name")
        match parsed(attributes.get("tool_parameters")):
            case {"mcp_server_name": str(server), "mcp_tool_name": str(tool)}:
                name = f"mcp__{server}__{tool}"
        return SpanFields("tool", name, input=take(attributes, "tool_input", "tool_parameters"))
    return None


def _error(event: str, attributes: Attributes) -> Failure | None:
    if event == "tool_decision":
        return Failure(message=rejection(attributes))
    if event == "api_error" or attributes.get("success") in (False, "false"):
        return Failure(name=take_text(attributes, "error_type"), message=take_text(attributes, "error"))
    return None
