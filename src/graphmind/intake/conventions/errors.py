"""How a span ended, and its error, from the several places where libraries put them."""

import re

from graphmind.failures.tracebacks import INTERRUPTS, STOPS, read_error, short_name
from graphmind.intake.span import Attributes, OtelSpan
from graphmind.runs.model import Failure, Status

EXCEPTION_EVENTS = ("exception", "gen_ai.client.operation.exception")


def ending(span: OtelSpan) -> tuple[Status, Failure | None]:
    """Returns the span's status and its error. The event that gave the error is taken out of the span."""
    if span.finished is None:
        return "running", None
    attributes = span.attributes
    if not (span.status == "error" or span.events or "error.type" in attributes or "gen_ai.tool.status" in attributes):
        return "ok", None
    exceptions = [event for event in span.events if event.name in EXCEPTION_EVENTS]
    marked = span.status == "error" or attributes.get("gen_ai.tool.status") == "error"
    # With a status of OK, the code dealt with the exception itself.
    if not marked and (span.status == "ok" or not (exceptions or attributes.get("error.type"))):
        return "ok", None

    told = read_error(span.status_message)
    raised = Failure()
    if exceptions:
        raised = exception(exceptions[-1].attributes)
        span.events = [event for event in span.events if event is not exceptions[-1]]
    name = short_name(raised.name or str(attributes.pop("error.type", "")) or told.name)
    # LangGraph for JavaScript puts the interrupt's value first, and its name at the head of the stack after that.
    if name in INTERRUPTS or (not name and INTERRUPTS.intersection(re.findall(r"^(\w+): ", span.status_message, re.M))):
        return "ok", None
    if name in STOPS:
        return "aborted", None
    message = raised.message or told.message or attributes.get("error.message") or ""
    return "error", Failure(name, str(message), raised.stack or told.stack)


def exception(attributes: Attributes) -> Failure:
    """Returns the error in the `exception.*` attributes of a span event or a log record."""
    name, message, stack = (str(attributes.get(f"exception.{key}") or "") for key in ("type", "message", "stacktrace"))
    told = read_error(message)
    # LangSmith records a bare Exception, whose message is the real one's `repr` and traceback. LangChain for JavaScript
    # records no name, and puts the stack in the message.
    if name in ("", "Exception", "Error") and (told.name or told.stack):
        return Failure(told.name or name, told.message, told.stack or stack)
    return Failure(short_name(name), message, stack)
