"""What worked last time: a call that succeeded after a failure, with the change that made it succeed.

An assistant's hook uses this package, so it imports nothing slow.
"""

from typing import TypedDict

from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.text.wording import excerpt

_STEP = 200
# A lesson is a line of the brief, and gives so many characters to each of its parts.
_FAILED, _MESSAGE, _REMEDY = 100, 90, 260


class Between(TypedDict):
    """A call between the failure and the success that made the difference."""

    runId: str
    nodeId: str
    instanceId: str
    input: str
    status: str


class Fix(TypedDict):
    """The call that succeeded. Inputs are in short: a command, or else the start of their JSON."""

    runId: str
    nodeId: str
    instanceId: str
    input: str
    at: str
    link: str
    failedInput: str
    failedAt: str
    between: list[Between]


def describe(fix: Fix) -> str:
    """Returns a fix as a few lines of text."""
    return (
        f"What worked last time ({fix['at'][:10]}): `{fix['failedInput']}` failed, and {_remedy(fix)}.\n{fix['link']}"
    )


def as_lesson(fix: Fix, message: str, project: str) -> str:
    """Returns a fix in one sentence, for someone who has not had the failure yet."""
    texts, tool = [fix["failedInput"], message, _remedy(fix)], fix["nodeId"].removeprefix("tool:")
    if tool not in SHELL_TOOLS and project:
        # A command's paths stay as they are, since it may not have run in the project's folder.
        texts = [each.replace(f"{project}/", "") for each in texts]
    failed, message, remedy = map(excerpt, texts, (_FAILED, _MESSAGE, _REMEDY))
    return f"{_called(tool, failed)} failed ({message}), and {remedy}."


def _remedy(fix: Fix) -> str:
    """Returns what was done, as the end of a sentence."""
    steps = " and ".join(
        _called(each["nodeId"].removeprefix("tool:"), excerpt(each["input"], _STEP)) for each in fix["between"]
    )
    call = "the same call" if fix["input"] == fix["failedInput"] else f"`{fix['input']}`"
    return f"{call} succeeded after {steps}" if steps else f"{call} succeeded"


def _called(tool: str, input: str) -> str:
    return f"`{input}`" if tool in SHELL_TOOLS else f"{excerpt(tool, 60)} `{input}`"
