"""How a tool call ended."""

import re
from typing import Any

from msgspec import Struct

from graphmind.intake.assistants.shell import ShellResult
from graphmind.intake.assistants.tool_errors import command_error, tool_error
from graphmind.runs.fixes.commands import command_of
from graphmind.runs.model import Failure, Status

# These exit with 1 to say that they found nothing.
_SEARCH = re.compile(r"(?:^|&& |[|;] ?)(?:git grep|[ef]?grep|rg) (?:\"[^\"]*+\"|'[^']*+'|[^|;&\"'])*+$")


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
    found_nothing = result.exit_code == 1 and not result.output.strip() and _SEARCH.search(_end_of_command(input))
    if not result.failed or found_nothing:
        return Outcome("ok", result.output, exit_code=result.exit_code)
    return Outcome("error", result.output, Failure(*command_error(input, result.output)), result.exit_code)


def _end_of_command(input: Any) -> str:
    return (command_of(input) or "")[-1000:]
