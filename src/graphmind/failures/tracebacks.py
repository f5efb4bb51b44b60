"""Reading exceptions from text: stack traces of Python and Node.js, and the words that frameworks add."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from graphmind.text.literals import python_literal
from graphmind.text.patterns import deferred

# Frameworks raise these to wait for a person or to pass control on. They are no failures.
INTERRUPTS = frozenset(
    "GraphInterrupt NodeInterrupt GraphBubbleUp ParentCommand ApprovalRequired CallDeferred WaitingForEvent".split()
)
# These mean that someone stopped the work.
STOPS = frozenset("KeyboardInterrupt CancelledError GeneratorExit AbortError WorkflowCancelledByUser".split())
# A guardrail raises this to end the run.
TRIPWIRE = "GuardrailTripwireTriggered"

_TRACEBACK = "Traceback (most recent call last)"
_LONGEST_LINE, _LONGEST_MESSAGE = 500, 4000
# More lines than this after a stack trace show that the program went on, so the trace was only logged.
_MOST_LINES_AFTER = 20
_COLOR = deferred(r"\x1b\[[0-?]*[ -/]*[@-~]")
_PYTHON = deferred(
    r"^(?:Traceback \(most recent call last\):\n)?(?: +(?:File |\[Previous |\[more frames).*\n(?:    .*\n)*+)++"
    # Optional, so that frames with no end are passed over once, and not once for each of them.
    r"(?:(?P<name>[\w.<>]+)(?:: (?P<message>.*))?$)?",
    re.M,
)
# Python draws a margin beside the exceptions of a group, as from tasks that ran together.
_GROUP_MARGIN = deferred(r"^ +\| ", re.M)
# What stands between an exception and the one that it led to.
_LEADS_TO = deferred(r"^(?:The above exception was the direct cause|During handling of the above).*:\s*\Z", re.M)
# Nothing marks the end of a Python message of several lines. These lines are known to be no part of one.
_AFTER_MESSAGE = deferred(
    r"""^(?: The\ above\ exception\ was | During\ (?:handling\ of|task\ with\ name) | Traceback\ \( | \ *\+[-\ ]
        | Exception\ (?:ignored|in\ thread) | Task\ (?:was\ destroyed|exception) | Unclosed\  | -{20}
        | \S+:\d+:\ \w*Warning
        | \W?(?:\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d|DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL)\b | [\d.:]+\ -\ -\ \[ )""",
    re.M | re.X,
)
# Node.js prints an error's cause, or the errors that it gathers, after it and indented.
_NODE = deferred(
    r"^(?P<indent> *+)(?:\[cause\]: )?(?P<name>[\w.]*(?:Error|Exception))(?: \[\w+\])?(?:: |$)"
    r"(?P<message>.*(?:\n(?! +at | *(?:\[cause\]: )?[\w.]*(?:Error|Exception)\b).*){0,20}+)"
    r"(?:\n +(?:at |\.\.\. \d+ lines ).*)++",
    re.M,
)
_NODE_HAS_DIED = deferred(r"\nNode\.js v[\d.]+\s*\Z")

# What frameworks put before and after an exception when they tell the model of it. Some repeat the call's arguments.
_BEFORE = deferred(
    r"""Failed\ to\ invoke\ Tool\ `[^`]*`(?:\ with\ parameters\ \{.*?\})?\.\ Error:\s*               # Haystack
      | Failed\ to\ invoke\ function\ \S+\ with\ .*?\ because\ of\ error\s*                        # google-genai
      | An\ error\ occurred\ while\ running\ the\ tool\.\ Please\ try\ again\.\ Error:\s*          # OpenAI Agents
      | Error\ (?:invoking|executing)\ tool\ '[^']*'\ with\ kwargs\ \{.*?\}\ with\ error:\s*       # LangGraph
      | Error\ (?:executing|invoking|calling)\ tool\ \S+:\s+                                       # MCP servers
      | Error:\s+(?=[A-Z]\w*(?:Error|Exception)(?:[:(]|\ -\ ))                                     # Strands, LangGraph
    """,
    re.S | re.X,
)
_AFTER = ("Please fix your mistakes.", "Fix the errors and try again.")  # LangGraph and pydantic-ai
_NAMED = deferred(
    r"((?:[A-Za-z_][\w.]*?)?(?:Error|Exception|Interrupt|Command|Timeout|Exit))(?:(?::| -) (.*)|\((.*)\)|)", re.S
)
# Before a traceback, this is the `repr` of an exception of any name.
_REPR = deferred(r"([A-Z]\w*)()\((.*)\)", re.S)
# OpenAI Agents ends a span with a phrase, and then a Python dict that has the message.
_WITH_DETAILS = deferred(r"[^{}]*: (\{'tool_name': .*\}|\{'error': ['\"].*\})", re.S)
_SAYS_NOTHING = deferred(
    r"""(?:Error:\ )?(?:
        An\ error\ occurred(?:\ while\ running\ the\ tool\.\ Please\ try\ again)?  # OpenAI Agents, Vercel
      | Error\ (?:executing|calling|invoking)\ tool\ \S+                             # MCP servers
      | Tool\ \S+\ exceeded\ max\ retries\ count\ of\ \d+.*                          # pydantic-ai
      | unhandled\ errors\ in\ a\ TaskGroup.* | RetryError\[.*                       # asyncio, tenacity
      | (?:(?:A|The)\ )?(?:tool|step)\ (?:(?:call|execution)\ )?failed | Internal\ (?:server\ )?error
    )\.?""",
    re.X | re.I | re.S,
)


class Cause(NamedTuple):
    """What went wrong. It has the fields of a stored `Failure`, whose module is too slow for a hook to import."""

    name: str
    message: str
    stack: str = ""


class ErrorLike(Protocol):
    """A `Cause` or a `Failure`."""

    @property
    def name(self) -> str: ...
    @property
    def message(self) -> str: ...
    @property
    def stack(self) -> str: ...


class Printed(NamedTuple):
    """An exception in a program's output, and where its stack trace ends."""

    cause: Cause
    end: int


def without_colors(output: str) -> str:
    return _COLOR.sub("", output).replace("\r\n", "\n")


def exception_in(output: str, known: Sequence[str] = ()) -> Cause | None:
    """Returns the uncaught exception that the output ends with. It may have one of the `known` messages."""
    output = without_margins(output)
    if not (found := list(_printed(output))):
        return None
    trace, start, end = found[-1]
    message = trace["message"] or ""
    if _is_python(trace):
        exact = [each for each in known if message and output.startswith(each, trace.start("message"))]
        message = max(exact, key=len, default="")
        if message.partition("\n")[0] == trace["message"]:
            end = trace.start("message") + len(message)
        else:
            message = _message(trace, len(output))
    if output[end:].strip().count("\n") >= _MOST_LINES_AFTER and not _NODE_HAS_DIED.search(output):
        return None
    return Cause(short_name(trace["name"]), message, output[start:])


def logged_in(output: str) -> Iterator[Printed]:
    """Yields each failure whose stack trace a program printed before it went on."""
    for trace, start, end in _printed(output):
        # Any line may follow in a log. Those of a message are known by ending with an indented one.
        first, *further = _message(trace, min(len(output), trace.end() + _LONGEST_MESSAGE)).split("\n")
        if _is_python(trace):
            del further[max((place + 1 for place, line in enumerate(further) if line.startswith(" ")), default=0) :]
            end += sum(len(line) + 1 for line in further)
        cause = Cause(short_name(trace["name"]), "\n".join([first, *further]), output[start:end])
        line_before = output[output.rfind("\n", 0, max(start - 1, 0)) + 1 : start]
        is_harmless = cause.name in INTERRUPTS | STOPS or line_before.startswith("Exception ignored")
        # A group's members follow it.
        if not (is_harmless or cause.name.endswith("ExceptionGroup")):
            yield Printed(cause, end)


def _printed(output: str) -> Iterator[tuple[re.Match[str], int, int]]:
    """Yields each exception that led to no other, and where its stack trace starts and ends, with its causes."""
    traces = sorted([*_python_traces(output), *_NODE.finditer(output)], key=re.Match.start)
    last, start, end = None, 0, 0
    for trace in traces:
        if not _is_python(trace) and trace["indent"]:
            end = trace.end()
            continue
        if not (last and _LEADS_TO.search(output, end, trace.start())):
            if last:
                yield last, start, end
            start = trace.start()
        last, end = trace, trace.end()
    if last:
        yield last, start, end


def _is_python(trace: re.Match[str]) -> bool:
    return "indent" not in trace.re.groupindex


def _python_traces(text: str) -> list[re.Match[str]]:
    return [trace for trace in _PYTHON.finditer(text) if trace["name"]]


def without_margins(output: str) -> str:
    return _GROUP_MARGIN.sub("", output)


def raised_in(exception: ErrorLike, function: str) -> Cause | None:
    """Returns the exception, or else the nearest of its causes or members, that came out of a function of this name."""
    name, stack = re.escape(function), without_margins(exception.stack)
    frame = re.compile(rf", in {name}$|^ +at (?:async )?(?:[\w.]+\.)?{name} ", re.M)
    for trace in [*reversed(_python_traces(stack)), *_NODE.finditer(stack)]:
        if frame.search(trace[0]):
            line, message = trace["message"] or "", _message(trace, len(stack))
            if short_name(trace["name"]) == exception.name and exception.message.startswith(line):
                return Cause(exception.name, exception.message, exception.stack)
            return Cause(short_name(trace["name"]), message, trace[0] + message[len(line) :])
    return None


def begins_in(exception: ErrorLike, function: str) -> bool:
    """Returns whether this is the function that caught a Python exception, and so the first that its stack names."""
    first = re.search(r'^ +File ".*, in (.*)$', exception.stack, re.M)
    return first is not None and first[1] == function


def _message(trace: re.Match[str], before: int) -> str:
    if not _is_python(trace) or trace["message"] is None:
        return trace["message"] or ""
    after = _AFTER_MESSAGE.search(trace.string, trace.end(), before)
    return trace.string[trace.start("message") : after.start() if after else before].rstrip()


def read_error(text: str) -> Cause:
    """Returns the exception that a text tells of, such as a span's status or a tool's result. Its name may be ""."""
    message, stack = _split(text)
    if stack and not message and (raised := exception_in(stack)):
        return raised
    if (details := _WITH_DETAILS.fullmatch(message)) and isinstance(fields := python_literal(details[1]), dict):
        message = str(fields.get("error") or message)
    while (before := _BEFORE.match(message)) and before.end() < len(message):
        message = message[before.end() :]
    for ending in _AFTER:
        message = message.removesuffix(ending).rstrip() or message
    if named := _NAMED.fullmatch(message) or (stack and _REPR.fullmatch(message)):
        quoted = python_literal(named[3])
        return Cause(short_name(named[1]), quoted if isinstance(quoted, str) else named[2] or named[3] or "", stack)
    if stack and (trace := _NODE.match(stack)):
        return Cause(short_name(trace["name"]), message or trace["message"], stack)
    return Cause("", message, stack)


def _split(text: str) -> tuple[str, str]:
    """Returns the words before a stack trace, and the trace."""
    message, traceback, frames = text.partition(_TRACEBACK)
    if not traceback and " at " in text and (trace := _NODE.search(text)):
        return text[: trace.start()].strip(), text[trace.start() :]
    return message.strip(), traceback + frames


def is_wrapped_error(text: str) -> bool:
    """Returns whether a text is in the words that a framework puts around an exception."""
    return bool(_BEFORE.match(text)) or text.rstrip().endswith(_AFTER) or text.startswith(_TRACEBACK)


def hides_its_cause(error: ErrorLike) -> bool:
    """Returns whether a framework has put words of its own in the place of whatever went wrong."""
    return _SAYS_NOTHING.fullmatch(error.message.strip().strip('"')) is not None


def named_causes(stack: str) -> str:
    """Returns the lines of a stack trace that name its exceptions, which are those without indentation."""
    return "\n".join(line[:300] for line in stack.splitlines() if not line.startswith((" ", "\t", "Traceback")))


def last_words(output: str) -> str:
    """Returns the line that most likely names the cause. Node.js puts a stack and its own version after that."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or [""]
    return next((line for line in reversed(lines) if "Error:" in line or "Error [" in line), lines[-1])[:_LONGEST_LINE]


def short_name(name: str) -> str:
    """One library names an exception's class with its module, and another without."""
    return name.rpartition(".")[2]
