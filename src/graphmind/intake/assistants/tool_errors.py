"""The name and message of a tool's failure, the same from a transcript as from a hook.

A failure is known again by these two. So the message of a command is the few lines of its output that tell it from
other failures, and not the timings, progress and passing tests around them.
"""

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from graphmind.intake.assistants.shell import SHELL_TOOLS, read_codex, read_shell, unwrapped
from graphmind.runs.fixes.commands import command_of
from graphmind.runs.fixes.model import one_line

_BOTH_ENDS = 30_000
_LINE, _LINES = 300, 3
_COLORS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
_FAILED_TEST = re.compile(
    r"(?:FAILED|ERROR) \S+(?:::|\.py)|(?:FAIL|ERROR): \w+ \(|--- FAIL: |test \S+ \.\.\. FAILED|● ."
)
_EXCEPTION = re.compile(
    r"(?:E +|Uncaught )?(?:[\w$]+\.)*\w*(?:Error|Exception|Exit|Interrupt|Exist)(?: \[\w+\])?(?::|$)"
)
_ERROR = re.compile(
    r"(?<![\w/.-])(?:error|fatal|panic(?:ked)?|err!|fail(?:ed|ure)?|cannot|can't|could not|unable to|not found|no such|"
    r"denied|refused|missing|invalid|undefined)(?![\w/-]|\.\w)",
    re.I,
)
_TIMEOUT = re.compile(r"command (?:timed out|was automatically cancelled)", re.I)
_WORD = re.compile(r"(?<!\w)[^\W\d]{2,}")
# A line of these alone, such as `1 failed, 3 passed in 0.2s`, fits any failure.
_GENERIC_WORDS = frozenset(
    "all and build check checks code command elifecycle err error errors exit exited fail failed failure failures "
    "file files found in lifecycle make npm of ok passed problem problems ran run see skipped status suites test tests "
    "total warning warnings with".split()
)
_CLAUDE_CODE_TAGS = re.compile(r"</?tool_use_error>")
_GEMINI_MCP = re.compile(
    r"MCP tool '[^']*' reported tool error for function call: (?>.*? with response: (?=\[))(.*)", re.S
)
_DENIED = re.compile(
    r"The user doesn't want to|Claude requested permissions|Permission (?:to use|for this)|.{0,40}rejected by user|"
    r"Tool execution .{0,80}denied|This command requires approval"
)


class ToolError(NamedTuple):
    name: str
    message: str


def tool_error(tool: str, input: Any, text: str) -> ToolError:
    """Returns the failure of a tool, given the text that it failed with."""
    text = unwrapped(text)
    if _DENIED.match(text):
        return ToolError("PermissionDenied", text.strip())
    if tool in SHELL_TOOLS and not text.startswith("<tool_use_error>"):
        return command_error(input, read_shell(text).output)
    return ToolError("ToolError", _without_wrapping(read_codex(text).output).strip())


def command_error(input: Any, output: str) -> ToolError:
    """Returns the failure of a command that printed this. Where that tells nothing, the message names the command."""
    ends = output if len(output) <= 2 * _BOTH_ENDS else f"{output[:_BOTH_ENDS]}\n{output[-_BOTH_ENDS:]}"
    lines = [line for each in _COLORS.sub("", ends).splitlines() if (line := _shortened(each.strip()))]
    timeout = next(filter(_TIMEOUT.match, lines), "")
    if not timeout and (telling := _distinctive_lines(lines)):
        return ToolError("CommandError", "\n".join(telling))
    command, last = _shortened(one_line(command_of(input) or "", 10 * _LINE)), timeout or "".join(lines[-1:])
    return ToolError("CommandError", f"`{command}` failed: {last}" if last else f"`{command}` failed with no output")


def _distinctive_lines(lines: list[str]) -> list[str]:
    def first(test: Callable[[str], object], most: int) -> list[str]:
        return list(dict.fromkeys(line for line in lines if test(line) and _is_distinctive(line)))[:most]

    if tests := first(_FAILED_TEST.match, _LINES):
        return tests + first(lambda line: _EXCEPTION.match(line) or line.startswith("E  "), 1)
    if raised := [place for place, line in enumerate(lines) if _EXCEPTION.match(line) and _is_distinctive(line)]:
        # Python prints the exception that ended the program last, and others print it first.
        place = raised[-1 if any(line.startswith("Traceback (") for line in lines) else 0]
        # A bare `AssertionError` needs the line of code that raised it.
        source = [] if ":" in lines[place] else [line for line in lines[:place] if _is_distinctive(line)][-1:]
        return [lines[place], *source]
    return first(_ERROR.search, _LINES - 1) or [line for line in lines[-1:] if _is_distinctive(line)]


def _is_distinctive(line: str) -> bool:
    return not _GENERIC_WORDS.issuperset(_WORD.findall(line.lower()))


def _shortened(line: str) -> str:
    """Cuts between words, and drops a long word that stands alone. Part of a key would get past the masking."""
    if len(line) > _LINE:
        return line[:_LINE].rpartition(" ")[0]
    return "" if len(line) >= 40 and re.fullmatch(r"[A-Za-z0-9+/=]+", line) else line


def _without_wrapping(text: str) -> str:
    """Returns what a tool itself said, without what the assistant put around it."""
    if match := _GEMINI_MCP.fullmatch(text):
        try:
            match json.loads(match[1]):
                case [{"functionResponse": {"response": {"content": [{"text": str(said)}, *_]}}}, *_]:
                    return said
        except (ValueError, RecursionError):
            pass
    return _CLAUDE_CODE_TAGS.sub("", text)
