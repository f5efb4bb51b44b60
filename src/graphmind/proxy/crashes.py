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
_NODE = re.compile(r"^(?P<name>[\w.]*(?:Error|Exception))(?: \[\w+\])?: (?P<message>.*)(?:\n    at .*)++", re.M)


def exception_in(output: str) -> Failure | None:
    """Returns the uncaught exception of Python or Node.js that the output ends with. Its stack has its causes too."""
    output = _GROUP_MARGIN.sub("", output)
    traces = _traces(output)
    if not traces or output[traces[-1].end() :].strip().count("\n") >= _MOST_LINES_AFTER:
        return None
    first = last = traces.pop()
    while traces and _LEADS_TO.search(output, traces[-1].end(), first.start()):
        first = traces.pop()
    return _failure(last, output[first.start() :])


def raised_in(exception: Failure, function: str) -> Failure | None:
    """Returns the exception, or else the nearest of its causes, that came out of a function with this name."""
    name = re.escape(function)
    frame = re.compile(rf", in {name}$|^ +at (?:async )?(?:[\w.]+\.)?{name} ", re.M)
    causes = _traces(exception.stack)[:-1]
    if frame.search(exception.stack, causes[-1].end() if causes else 0):
        return exception
    return next((_failure(cause, cause[0]) for cause in reversed(causes) if frame.search(cause[0])), None)


def _traces(output: str) -> list[re.Match[str]]:
    return sorted([*_PYTHON.finditer(output), *_NODE.finditer(output)], key=re.Match.end)


def _failure(trace: re.Match[str], stack: str) -> Failure:
    return Failure(trace["name"].rpartition(".")[2], trace["message"] or "", stack)


def last_words(output: str) -> str:
    """Returns the line that most likely names the cause. Node.js puts a stack and its own version after that."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or [""]
    return next((line for line in reversed(lines) if "Error:" in line or "Error [" in line), lines[-1])[:_LONGEST_LINE]
