"""How a tool call ended."""

from typing import Any

from msgspec import Struct

from graphmind.intake.assistants.shell import ShellResult
from graphmind.intake.assistants.tool_errors import command_error, tool_error
from graphmind.runs.fixes.commands import command_of
from graphmind.runs.model import Failure, Status
from graphmind.text.shell import LONGEST_LINE, commands_in

# These exit with 1 to say that they found nothing.
_SEARCHERS = ("grep", "egrep", "fgrep", "rg")


class Outcome(Struct):
    status: Status
    output: str
    error: Failure | None = None
    exit_code: int | None = None


def failed(tool: str, input: Any, text: str) -> Outcome:
    """Returns the outcome of a call that the assistant marked as failed."""
    return Outcome("error", text, Failure(*tool_error(tool, input, text)))


def of_command(input: Any, result: ShellResult) -> Outcome:
    if result.interruption == "cancelled":
        return Outcome("aborted", result.output)
    found_nothing = result.exit_code == 1 and not result.output.strip() and _ends_with_search(command_of(input) or "")
    if not result.failed or found_nothing:
        return Outcome("ok", result.output, exit_code=result.exit_code)
    return Outcome("error", result.output, Failure(*command_error(input, result.output)), result.exit_code)


def _ends_with_search(command_line: str) -> bool:
    return any(
        not each.followed_by and (each.program in _SEARCHERS or (each.program == "git" and "grep" in each.operands[:2]))
        for each in commands_in(command_line[-LONGEST_LINE:])
    )
