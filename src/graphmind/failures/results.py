"""Whether a tool's result is a failure, and with what name and message."""

import json
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from graphmind.failures import output
from graphmind.failures.shell_results import (
    PATH_KEYS,
    SHELL_TOOLS,
    ShellResult,
    command_of,
    read_codex,
    read_shell,
    unwrapped,
)
from graphmind.failures.tracebacks import Cause, is_wrapped_error, read_error
from graphmind.text.patterns import deferred
from graphmind.text.shell import LONGEST_LINE, ShellCommand, commands_in
from graphmind.text.wording import one_line

# Why a call was never run: the user or their rules said no, or another call beside it failed.
Declined = Literal["", "refused", "cancelled"]

_REFUSED = deferred(
    r"The user doesn't want to|Claude requested permissions|Permission (?:to use|for this)|.{0,40}rejected by user|"
    r"Tool execution .{0,80}denied|This command requires approval|User (?:did not allow|denied|rejected)|"
    r"\[Operation Cancelled\] Reason: User (?:did not allow|denied)"
)
_USERS_REASON = deferred(r"(?s)(?:[Tt]he user said|following reason for the rejection|rejected by user):\s*(.*)")
_CANCELLED = deferred(r"Sibling tool call errored|Cancelled: parallel tool call|Streaming fallback - tool execution")
_TIMEOUT = deferred(r"(?im)^ *command (?:timed out|was automatically cancelled).*")
# Only some APIs have a flag for a failed result. Elsewhere the text must begin like an error.
_BEGINS_AS_ERROR = deferred(
    r"An error occurred while running the tool\.|Error (?:executing|invoking|calling) tool |Error: +\S|Unknown tool: "
    r"|Invalid input for tool |Model tried to call unavailable tool "
    r"|(?:\w+\.)*[A-Z]\w*(?:Error|Exception)[:(]"
)
_CLAUDE_CODE_TAGS = deferred(r"</?tool_use_error>")
_GEMINI_MCP = deferred(r"(?s)MCP tool '[^']*' reported tool error for function call: (?>.*? with response: (?=\[))(.*)")
# These leave out which file they mean. What follows them is advice, which varies.
_WITHOUT_PATH = deferred(
    r"(?s)(File does not exist|File not found|EISDIR: illegal operation on a directory)[.,](?: .*)?"
)

# These exit with 1 to say that they found nothing.
_SEARCHES = {"grep", "egrep", "fgrep", "rg"}
# What these print was written by something else, so a failure in it is not theirs.
_SHOW_TEXT = frozenset(
    ": awk bat cat cd column curl cut date diff do done echo egrep else export fgrep fi find for gh grep head if jq "
    "journalctl less ls nl printf pwd read rg sed set sleep sort ssh tac tail tee test then tr true uniq wc which "
    "while xargs [ { } # get-content select-string type".split()
)
_SHOWING_SUBCOMMANDS = {"blame", "cat-file", "diff", "grep", "log", "logs", "show", "status", "capture-pane"}


class ToolOutcome(NamedTuple):
    status: Literal["ok", "error", "aborted"]
    output: str
    cause: Cause | None = None
    exit_code: int | None = None
    declined: Declined = ""
    # What the user said when they refused.
    reason: str = ""


def of_result(tool: str, input: Any, result: Any, *, is_error: bool = False) -> ToolOutcome:
    """Returns how a call ended, given the result that the model was told and whether that was marked as an error."""
    match result:
        case {"error": error, **others} if error and (is_error or not others):  # As Gemini asks for.
            result, is_error = error.get("message", error) if isinstance(error, dict) else error, True
    text = unwrapped(_as_text(result))
    said = without_wrapping(text).strip()
    runs_command = tool in SHELL_TOOLS and not text.startswith("<tool_use_error>")
    shell = read_shell(text) if runs_command else ShellResult(text)
    if is_error and shell.exit_code is None and (declined := _declined(text, said)):
        return declined
    if runs_command and (is_error or command_of(input)):
        return of_command(input, shell, is_error=is_error)
    if is_error or (isinstance(result, str) and (_BEGINS_AS_ERROR.match(said) or is_wrapped_error(said))):
        return ToolOutcome("error", text, tool_error(input, said))
    return ToolOutcome("ok", text)


def of_command(input: Any, result: ShellResult, *, is_error: bool = False) -> ToolOutcome:
    """Returns how a shell command ended. A pipe into `tail` hides its exit code, but not what it printed."""
    if result.interruption == "cancelled":
        return ToolOutcome("aborted", result.output)
    command_line = command_of(input) or ""
    if result.failed or is_error:
        failed = not (result.exit_code == 1 and not result.output.strip() and _ends_with_search(command_line))
    else:
        failed = _printed_failure(command_line, result.output)
    if not failed:
        return ToolOutcome("ok", result.output, exit_code=result.exit_code)
    return ToolOutcome("error", result.output, _command_error(command_line, result.output), result.exit_code)


def _declined(text: str, said: str) -> ToolOutcome | None:
    if _REFUSED.match(said):
        reason = _USERS_REASON.search(said)
        return ToolOutcome("aborted", text, declined="refused", reason=reason[1] if reason else "")
    return ToolOutcome("aborted", text, declined="cancelled") if _CANCELLED.match(said) else None


def _ends_with_search(command_line: str) -> bool:
    return any(
        not each.followed_by and (each.program in _SEARCHES or (each.program == "git" and "grep" in each.operands[:2]))
        for each in commands_in(command_line[-LONGEST_LINE:])
    )


def _printed_failure(command_line: str, printed: str) -> bool:
    # Most commands succeed, and this is the quicker test.
    if not output.may_report_failure(printed):
        return False
    workers = [command for command in commands_in(command_line) if not _shows_text(command)]
    is_hidden = any(command.is_exit_code_hidden for command in workers)
    return bool(workers) and output.reports_failure(printed, exit_code_is_hidden=is_hidden)


def _shows_text(command: ShellCommand) -> bool:
    return command.program.lower() in _SHOW_TEXT or not _SHOWING_SUBCOMMANDS.isdisjoint(command.operands[:3])


def _command_error(command_line: str, printed: str) -> Cause:
    """Where the output names no cause, the message names the command."""
    timeout = _TIMEOUT.search(printed)
    if not timeout and (cause := output.cause_in(printed)):
        return Cause("CommandError", cause)
    command = output.safe_to_quote(one_line(command_line[:10_000]))
    last = output.last_line(timeout[0] if timeout else printed)
    return Cause("CommandError", f"`{command}` failed: {last}" if last else f"`{command}` failed with no output")


def tool_error(input: Any, said: str) -> Cause:
    """Returns the failure of a call that is known to have failed, given what the tool said."""
    paths = [input[key] for key in PATH_KEYS if key in input] if isinstance(input, dict) else []
    if paths and (vague := _WITHOUT_PATH.fullmatch(said)):
        return Cause("ToolError", f"{vague[1]}: {paths[0]}")
    cause = read_error(said)
    return cause._replace(name="ToolError") if cause.name in ("", "Error") else cause


def _as_text(result: Any) -> str:
    if not isinstance(result, str):
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"), default=str)
    # Many agents send every result as JSON, even a text.
    with suppress(ValueError):
        return str(json.loads(result)) if result.startswith('"') else result
    return result


def without_wrapping(text: str) -> str:
    """Returns what a tool itself said, without what an assistant put around it."""
    text = read_codex(text).output
    if match := _GEMINI_MCP.fullmatch(text):
        with suppress(ValueError, RecursionError):
            match json.loads(match[1]):
                case [{"functionResponse": {"response": {"content": [{"text": str(said)}, *_]}}}, *_]:
                    return said
    return _CLAUDE_CODE_TAGS.sub("", text)
