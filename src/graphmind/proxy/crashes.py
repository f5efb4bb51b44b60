"""What a program's last output says about why it failed."""

import re

from graphmind.runs.model import Failure

_LONGEST_LINE = 500
# More lines than this after a stack trace show that the program went on, so the trace was only logged.
_MOST_LINES_AFTER = 20
_PYTHON = re.compile(
    r"^(?:Traceback \(most recent call last\):\n)?(?: +(?:File |\[Previous ).*\n(?:    .*\n)*+)++"
    r"(?P<name>[\w.<>]+)(?:: (?P<message>.*))?$",
    re.M,
)
# Python draws a margin beside the exceptions of a group, as from tasks that ran together.
_GROUP_MARGIN = re.compile(r"^ +\| ", re.M)
# What stands between an exception and the one that it led to. A message may have further lines.
_LEADS_TO = re.compile(r"^(?:The above exception was the direct cause|During handling of the above).*:\s*\Z", re.M)
# Node.js prints an error's cause, or the errors that it gathers, after it and indented.
_NODE = re.compile(
    r"^(?P<indent> *+)(?:\[cause\]: )?(?P<name>[\w.]*(?:Error|Exception))(?: \[\w+\])?(?:: |$)"
    r"(?P<message>.*(?:\n(?! +at | *(?:\[cause\]: )?[\w.]*(?:Error|Exception)\b).*){0,20}+)"
    r"(?:\n +(?:at |\.\.\. \d+ lines ).*)++",
    re.M,
)
_MESSAGE_ENDS = re.compile(
    r"^(?:The above exception was|During handling of|Traceback \(| *\+-|Exception ignored)", re.M
)
_SAYS_NOTHING = re.compile(
    r"""(?:Error:\ )?(?:
        An\ error\ occurred(?:\ while\ running\ the\ tool\.\ Please\ try\ again)?  # OpenAI Agents, Vercel
      | Error\ (?:executing|calling|invoking)\ tool\ \S+                             # MCP servers
      | Tool\ \S+\ exceeded\ max\ retries\ count\ of\ \d+.*                          # pydantic-ai
      | unhandled\ errors\ in\ a\ TaskGroup.* | RetryError\[.*                       # asyncio, tenacity
      | (?:(?:A|The)\ )?(?:tool|step)\ (?:(?:call|execution)\ )?failed | Internal\ (?:server\ )?error
    )\.?""",
    re.VERBOSE | re.I | re.S,
)
_NODE_HAS_DIED = re.compile(r"\nNode\.js v[\d.]+\s*\Z")


def exception_in(output: str) -> Failure | None:
    """Returns the uncaught exception of Python or Node.js that the output ends with. Its stack has its causes too."""
    output = _GROUP_MARGIN.sub("", output)
    python, node = list(_PYTHON.finditer(output)), list(_NODE.finditer(output))
    last = max([*python[-1:], *(trace for trace in node if not trace["indent"])], key=re.Match.end, default=None)
    if last is None:
        return None
    end = max(trace.end() for trace in (last, *node))
    if output[end:].strip().count("\n") >= _MOST_LINES_AFTER and not (last in node and _NODE_HAS_DIED.search(output)):
        return None
    first = last
    for cause in reversed(python[:-1]) if last in python else ():
        if not _LEADS_TO.search(output, cause.end(), first.start()):
            break
        first = cause
    return _failure(last, output[first.start() :])


def whole_message(exception: Failure) -> str:
    """Returns the message with its further lines, which a Python stack trace has after the one with the name."""
    stack = _GROUP_MARGIN.sub("", exception.stack)
    for trace in reversed(list(_PYTHON.finditer(stack))):
        if _failure(trace, "") == Failure(exception.name, exception.message):
            return exception.message + _MESSAGE_ENDS.split(stack[trace.end() :], maxsplit=1)[0].rstrip()
    return exception.message


def hides_its_cause(error: Failure) -> bool:
    """Whether a framework has put words of its own in the place of whatever went wrong."""
    return _SAYS_NOTHING.fullmatch(error.message.strip().strip('"')) is not None


def raised_in(exception: Failure, function: str) -> Failure | None:
    """Returns the exception, or else the nearest of its causes or members, that came out of a function of this name."""
    name, stack = re.escape(function), _GROUP_MARGIN.sub("", exception.stack)
    frame = re.compile(rf", in {name}$|^ +at (?:async )?(?:[\w.]+\.)?{name} ", re.M)
    for trace in [*reversed(list(_PYTHON.finditer(stack))), *_NODE.finditer(stack)]:
        if frame.search(trace[0]):
            rest = _MESSAGE_ENDS.split(stack[trace.end() :], maxsplit=1)[0].rstrip() if trace.re is _PYTHON else ""
            found = _failure(trace, trace[0] + rest)
            return exception if found.name == exception.name and exception.message.startswith(found.message) else found
    return None


def _failure(trace: re.Match[str], stack: str) -> Failure:
    return Failure(trace["name"].rpartition(".")[2], trace["message"] or "", stack)


def last_words(output: str) -> str:
    """Returns the line that most likely names the cause. Node.js puts a stack and its own version after that."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or [""]
    return next((line for line in reversed(lines) if "Error:" in line or "Error [" in line), lines[-1])[:_LONGEST_LINE]
