"""How a span ended, and its error, from the several places where libraries put them."""

import ast
import re

from graphmind.intake.span import Span
from graphmind.runs.model import Failure, Status

# Frameworks raise these to pause for a person or to pass control on.
PAUSES = {"GraphInterrupt", "NodeInterrupt", "GraphBubbleUp", "ParentCommand", "ApprovalRequired", "CallDeferred"}
_STOPS = {"KeyboardInterrupt", "CancelledError", "GeneratorExit", "AbortError"}
_TRACEBACK = "Traceback (most recent call last)"
_NAMED = re.compile(r"([A-Za-z_][\w.]*?(?:Error|Exception|Interrupt|Command|Timeout))(?:: (.*)|\((.*)\)|)", re.S)
# openai-agents: a phrase, then a Python dict with the message in it.
_WITH_DETAILS = re.compile(r"[^{}]*: (\{.*\})", re.S)
_LONGEST_LITERAL = 20_000


def ending(span: Span) -> tuple[Status, Failure | None]:
    if span.finished is None:
        return "running", None
    attributes = span.attributes
    if not (span.status == "error" or span.events or "error.type" in attributes or "gen_ai.tool.status" in attributes):
        return "ok", None
    exceptions = [event for event in span.events if event.name == "exception"]
    marked = span.status == "error" or attributes.get("gen_ai.tool.status") == "error"
    # With a status of OK, the code dealt with the exception itself.
    if not marked and (span.status == "ok" or not (exceptions or attributes.get("error.type"))):
        return "ok", None

    told = _from_status(span.status_message)
    raised = {}
    if exceptions:
        raised = exceptions[-1].attributes
        span.events = [event for event in span.events if event is not exceptions[-1]]
    name = str(raised.get("exception.type") or attributes.pop("error.type", "") or told.name).rpartition(".")[2]
    # LangGraph for JavaScript puts the interrupt's value first, and its name at the head of the stack after that.
    if name in PAUSES or (not name and PAUSES.intersection(re.findall(r"^(\w+): ", told.message, re.M))):
        return "ok", None
    if name in _STOPS:
        return "aborted", None
    message = raised.get("exception.message") or told.message or attributes.get("error.message") or ""
    return "error", Failure(name, str(message), str(raised.get("exception.stacktrace") or told.stack))


def _from_status(text: str) -> Failure:
    message, traceback, stack = text.partition(_TRACEBACK)
    message = message.strip()
    if (details := _WITH_DETAILS.fullmatch(message)) and isinstance(fields := _literal(details[1]), dict):
        message = str(fields.get("error") or message)
    if named := _NAMED.fullmatch(message):
        quoted = _literal(named[3] or "")
        return Failure(named[1], quoted if isinstance(quoted, str) else named[2] or named[3] or "", traceback + stack)
    return Failure("", message, traceback + stack)


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text) if len(text) <= _LONGEST_LITERAL else None
    except (ValueError, TypeError, SyntaxError, MemoryError, RecursionError):
        return None
