"""What worked last time: a call that succeeded after a failure, with the change that made it succeed.

An assistant's hook uses this package, so it imports nothing slow.
"""

from typing import TypedDict

from graphmind.failures.shell_results import SHELL_TOOLS
from graphmind.text.wording import excerpt

_STEP = 200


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
    return f"What worked last time ({fix['at'][:10]}): `{fix['failedInput']}` failed, and {remedy(fix)}.\n{fix['link']}"


def remedy(fix: Fix) -> str:
    """Returns what was done, as the end of a sentence."""
    steps = " and ".join(_step(each) for each in fix["between"])
    call = "the same call" if fix["input"] == fix["failedInput"] else f"`{fix['input']}`"
    return f"{call} succeeded after {steps}" if steps else f"{call} succeeded"


def _step(step: Between) -> str:
    tool = step["nodeId"].removeprefix("tool:")
    return (
        f"`{excerpt(step['input'], _STEP)}`"
        if tool in SHELL_TOOLS
        else f"{excerpt(tool, 60)} `{excerpt(step['input'], _STEP)}`"
    )
