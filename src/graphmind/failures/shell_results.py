"""The text that the assistants' shell tools return, without what each puts around a command's output."""

import json
import re
import shlex
from typing import Any, Literal, NamedTuple

from graphmind.text.patterns import deferred

# The arguments in which the assistants' tools take a file or a folder.
PATH_KEYS = ("file_path", "notebook_path", "absolute_path", "path")
# The assistants' names for the tool that runs a command. In its hooks, Codex calls its own `Bash` too.
SHELL_TOOLS = (
    "Bash",
    "PowerShell",
    "Shell",
    "exec_command",
    "shell",
    "shell_command",
    "local_shell",
    "run_shell_command",
)

_CLAUDE_CODE = deferred(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|$)")
_CODEX_HEADER = deferred(
    r"(?:(?:Chunk ID:|Wall time:|Exit code:|Process (?:exited|running)|Original token|Total output lines:).*\n)+"
    r"(?:Output:(?:\n|$))?"
)
_CODEX_CODE = deferred(r"(?:Exit code:|Process exited with code) (-?\d{1,10})")
_CODEX_SESSION = deferred(r"Process running with session ID (\d+)")
_UNTRUSTED = deferred(r"<untrusted_context>\n(.*)\n</untrusted_context>", re.S)
_GEMINI_OUTPUT = deferred(r"(?:Command: .*?\nDirectory: [^\n]*\n)?(?:Output|Stdout): ", re.S)
_GEMINI_FIELDS = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")
_GEMINI_NOTHING = deferred(r"^(?:Error: \(none\)|Stderr: \(empty\)|\(empty\))$\n?|^Stderr: ", re.M)
_GEMINI_BACKGROUND = deferred(r"Command (?:moved to|is running in) background\W+PID: (\d+)")
_CANCELLED = ("aborted by user", "Command was cancelled by user")
_TIMED_OUT = "Command was automatically cancelled"
_BY_SIGNAL = 128


class ShellResult(NamedTuple):
    output: str
    # None if the text does not say.
    exit_code: int | None = None
    # What kept the command from having an exit code.
    interruption: Literal["", "background", "cancelled", "timeout"] = ""
    # The name by which later calls ask about a command in the background.
    handle: str = ""

    @property
    def failed(self) -> bool:
        return bool(self.exit_code) or self.interruption == "timeout"


def command_of(input: Any) -> str | None:
    """Returns the command line in a shell tool's input, or None for another tool's."""
    command = input.get("command", input.get("cmd")) if isinstance(input, dict) else None
    match command:
        case str():
            return command
        case [str(), "-c" | "-lc" | "-Command", str(script)]:
            return script
        case [str(), *_]:
            return shlex.join(map(str, command))
    return None


def read_shell(text: str) -> ShellResult:
    """Reads the text of any of the assistants. Claude Code's has a form of its own only if the command failed."""
    text = unwrapped(text)
    if match := _CLAUDE_CODE.match(text):
        return ShellResult(text[match.end() :], int(match[1]))
    if match := _GEMINI_OUTPUT.match(text):
        return _gemini(text[match.end() :])
    if match := _GEMINI_BACKGROUND.match(text):
        return ShellResult(text, interruption="background", handle=match[1])
    if text.startswith(_TIMED_OUT):
        return ShellResult(text, interruption="timeout")
    return read_codex(text)


def read_codex(text: str) -> ShellResult:
    """Reads what Codex returns for any tool. Older versions wrote JSON."""
    header = match[0] if (match := _CODEX_HEADER.match(text)) else ""
    output = text[len(header) :]
    if session := _CODEX_SESSION.search(header):
        return ShellResult(output, interruption="background", handle=session[1])
    if code := _CODEX_CODE.search(header):
        return ShellResult(output, int(code[1]))
    if output.startswith(_CANCELLED):
        return ShellResult(output, interruption="cancelled")
    if text.startswith('{"output"'):
        try:
            match json.loads(text):
                case {"output": str(output), "metadata": {"exit_code": int(exit_code)}}:
                    return ShellResult(output, exit_code)
        except (ValueError, RecursionError):
            pass
    return ShellResult(output)


def unwrapped(text: str) -> str:
    """Returns a result without the tags in which Gemini CLI shows it to the model, and what hooks added."""
    text = text.partition("\n\n<hook_context>")[0]
    return match[1] if (match := _UNTRUSTED.match(text)) else text


def _gemini(text: str) -> ShellResult:
    # From the end, since a command may itself print a line such as `Exit Code: 1`.
    fields = {}
    for name in _GEMINI_FIELDS:
        rest, _, last = text.rpartition("\n")
        if last.startswith(f"{name}: "):
            text, fields[name] = rest, last.removeprefix(f"{name}: ")
    code, signal = fields.get("Exit Code", ""), fields.get("Signal", "(none)")
    exit_code = int(code) if re.fullmatch(r"-?\d{1,10}", code) else 0 if signal in ("(none)", "0") else _BY_SIGNAL
    return ShellResult(_GEMINI_NOTHING.sub("", text).rstrip("\n"), exit_code)
