"""Log records that add to a span: its messages, its exception, and verdicts on it."""

from collections import defaultdict
from collections.abc import Iterable

from graphmind.intake.conventions.content import event_messages
from graphmind.intake.conventions.errors import exception
from graphmind.intake.conventions.fields import number
from graphmind.intake.conventions.readers import claude_code_logs
from graphmind.intake.span import Attributes, LogRecord, run_id
from graphmind.runs import logged
from graphmind.runs.model import Report, Score
from graphmind.runs.payloads.jsontext import parsed

EVALUATION = "gen_ai.evaluation.result"


def log_reports(records: Iterable[LogRecord]) -> tuple[list[Report], int]:
    """Returns what the records say of runs, and the number of records that say nothing of one."""
    reports: list[Report] = []
    messages: defaultdict[tuple[str, str], tuple[logged.Timed, logged.Timed]] = defaultdict(lambda: ([], []))
    unused = 0
    for record in records:
        name = record.name or str(record.attributes.get("event.name", ""))
        if report := _report(name, record):
            reports.append(report)
        elif _in_span(record) and any(sides := event_messages(name, _message_fields(name, record))):
            for timed, logged_now in zip(messages[record.trace_id, record.span_id], sides, strict=True):
                timed += [(record.time, message) for message in logged_now]
        else:
            unused += 1
    reports += [logged.carrier(run_id(trace), span, *sides) for (trace, span), sides in messages.items()]
    return reports, unused


def score(attributes: Attributes, *, trace_id: str, span_id: str, time: int) -> Score | None:
    """Returns the verdict in an evaluation event, or None if it gives none or does not say what it judges."""
    name, label, comment = (
        str(attributes.get(f"gen_ai.evaluation.{key}") or "") for key in ("name", "score.label", "explanation")
    )
    value = number(attributes.get("gen_ai.evaluation.score.value"))
    response_id = str(attributes.get("gen_ai.response.id") or "")
    if not (name and (label or value is not None) and (trace_id or response_id)):
        return None
    return Score(
        run_id=run_id(trace_id) if trace_id else "",
        name=name,
        value=value,
        at=time,
        label=label,
        comment=comment,
        execution_id=span_id if trace_id else "",
        response_id=response_id,
    )


def _report(name: str, record: LogRecord) -> Report | None:
    if name == EVALUATION:
        trace_id = record.trace_id if _in_span(record) else ""
        return score(record.attributes, trace_id=trace_id, span_id=record.span_id, time=record.time)
    if _in_span(record) and ("exception.type" in record.attributes or "exception.message" in record.attributes):
        error = exception(record.attributes)
        return logged.exception_carrier(run_id(record.trace_id), record.span_id, time=record.time, error=error)
    return claude_code_logs.read(record)


def _in_span(record: LogRecord) -> bool:
    return bool(record.trace_id.strip("0") and record.span_id.strip("0"))


def _message_fields(name: str, record: LogRecord) -> Attributes:
    # Semantic Kernel writes the body as JSON text. Any other JSON in a body is what was said.
    match parsed(record.body):
        case {"role": str()} | {"message": dict()} as opened:
            return dict(opened)
    body = record.body if isinstance(record.body, dict) else {} if record.body is None else {"content": record.body}
    return (record.attributes | body) if "operation" in name else body or record.attributes
