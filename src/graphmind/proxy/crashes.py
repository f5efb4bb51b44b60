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
_NODE = re.compile(r"^(?P<name>[\w.]*(?:Error|Exception))(?: \[\w+\])?: (?P<message>.*)(?:\n    at .*)++", re.M)


def exception_in(output: str) -> Failure | None:
    """Returns the uncaught exception of Python or Node.js that the output ends with."""
    output = _GROUP_MARGIN.sub("", output)
    traces = [*_PYTHON.finditer(output), *_NODE.finditer(output)]
    last = max(traces, key=re.Match.end, default=None)
    if last is None or output[last.end() :].strip().count("\n") >= _MOST_LINES_AFTER:
        return None
    return Failure(last["name"].rpartition(".")[2], last["message"] or "", output[last.start() :])


def passes_through(exception: Failure, function: str) -> bool:
    """Whether the exception's stack has a call of a function with this name."""
    name = re.escape(function)
    return re.search(rf", in {name}$|^    at (?:async )?(?:[\w.]+\.)?{name} ", exception.stack, re.M) is not None


def last_words(output: str) -> str:
    """Returns the line that most likely names the cause. Node.js puts a stack and its own version after that."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or [""]
    return next((line for line in reversed(lines) if "Error:" in line or "Error [" in line), lines[-1])[:_LONGEST_LINE]
