"""What worked last time: a call that succeeded after a failure, and is so like the failed one as to be its retry.

An assistant's hook uses this package, so it imports nothing slow.
"""

from typing import NotRequired, TypedDict

from graphmind.text.wording import excerpt

_CALL, _STEP, _ALL_STEPS = 200, 100, 350


class Between(TypedDict):
    """A call between the failure and the success, or the start of another run of the conversation."""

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
    betweenOmitted: NotRequired[int]


def describe(fix: Fix) -> str:
    """Returns a fix as a few lines of text."""
    day, failed, worked = fix["at"][:10], excerpt(fix["failedInput"], _CALL), excerpt(fix["input"], _CALL)
    if fix["input"] == fix["failedInput"]:
        lines = [f"What worked last time ({day}): `{failed}` failed, and later the same call succeeded."]
    else:
        lines = [f"What worked last time ({day}): `{failed}` failed, and `{worked}` succeeded."]
    steps: list[str] = []
    for each in reversed(fix["between"]):
        step = f"{excerpt(each['nodeId'], _STEP)} `{excerpt(each['input'], _STEP)}`"
        if sum(map(len, steps)) + len(step) > _ALL_STEPS:
            break
        steps.insert(0, step + (" (failed)" if each["status"] == "error" else ""))
    if omitted := fix.get("betweenOmitted", 0) + len(fix["between"]) - len(steps):
        steps.append(f"and {omitted} more")
    if steps:
        lines.append(f"In between: {'; '.join(steps)}.")
    return "\n".join([*lines, fix["link"]])


def cut_to(fix: Fix, size: int) -> Fix:
    """Returns a fix for an answer whose texts have about `size` characters each. The latest calls between stay."""
    kept = fix["between"][::-1][: size // _CALL][::-1]
    short = fix.copy()
    short["between"] = kept
    if omitted := fix.get("betweenOmitted", 0) + len(fix["between"]) - len(kept):
        short["betweenOmitted"] = omitted
    return short
