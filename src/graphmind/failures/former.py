"""The ids that release 1.1 gave to failures. Users' notes are stored under them, so this is a format: never change it.

A graph file is shared, and outlives any database. So notes are not renamed, but looked up under both ids.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from graphmind.failures.identity import MAX_MESSAGE, codes_in, digest, failure_id, without_numbers
from graphmind.failures.output import safe_to_quote
from graphmind.failures.results import without_wrapping
from graphmind.failures.shell_results import command_of
from graphmind.failures.tracebacks import ErrorLike, without_colors
from graphmind.text.names import without_ids
from graphmind.text.patterns import deferred

_FAILED_TEST = deferred(r"(?:FAILED|ERROR) \S+(?:::|\.py)|(?:FAIL|ERROR): \w+ \(|--- FAIL: |test \S+ \.\.\. FAILED|● .")
_EXCEPTION = deferred(r"(?:E +|Uncaught )?(?:[\w$]+\.)*\w*(?:Error|Exception|Exit|Interrupt|Exist)(?: \[\w+\])?(?::|$)")
_ERROR = deferred(
    r"(?i)(?<![\w/.-])(?:error|fatal|panic(?:ked)?|err!|fail(?:ed|ure)?|cannot|can't|could not|unable to|not found|"
    r"no such|denied|refused|missing|invalid|undefined)(?![\w/-]|\.\w)"
)
_GENERIC_WORDS = frozenset(
    "all and build check checks code command elifecycle err error errors exit exited fail failed failure failures "
    "file files found in lifecycle make npm of ok passed problem problems ran run see skipped status suites test tests "
    "total warning warnings with".split()
)
_ARGUMENTS = deferred(
    r"(?s)^(?:Failed to invoke Tool `[^`]*` with parameters \{.*?\}\. Error: "
    r"|Error (?:invoking|executing) tool '[^']*' with kwargs \{.*?\} with error:\s*)"
)


def former_errors(error: ErrorLike, input: Any, output: Any) -> Iterator[tuple[str, str]]:
    """Yields each name and message that 1.1 may have given to this failure of a call, by one route or another."""
    yield error.name, error.message
    if error.stack:
        yield error.name, error.message.partition("\n")[0]
        yield "", f"{error.message}\n\n{error.stack}"
    if error.name == "CommandError" and isinstance(output, str):
        yield error.name, _command_message(input, output)
    elif output is not None:
        text = output if isinstance(output, str) else json.dumps(output, ensure_ascii=False, separators=(",", ":"))
        with suppress(ValueError):
            text = str(json.loads(text)) if text.startswith('"') else text
        yield "ToolError", _ARGUMENTS.sub("", text)
        yield "ToolError", without_wrapping(text).strip()


def former_id(node_id: str, name: str, message: str) -> str:
    message = message[:MAX_MESSAGE]
    return failure_id(node_id, digest(without_ids(node_id), name, without_numbers(message), *codes_in(message)))


def _command_message(input: Any, output: str) -> str:
    ends = output if len(output) <= 60_000 else f"{output[:30_000]}\n{output[-30_000:]}"
    lines = [line for each in without_colors(ends).splitlines() if (line := safe_to_quote(each.strip()))]
    timeout = next((line for line in lines if re.match("(?i)command (?:timed out|was automatically canc)", line)), "")
    if not timeout and (telling := _telling_lines(lines)):
        return "\n".join(telling)
    command, last = safe_to_quote(" ".join((command_of(input) or "").split())), timeout or "".join(lines[-1:])
    return f"`{command}` failed: {last}" if last else f"`{command}` failed with no output"


def _telling_lines(lines: list[str]) -> list[str]:
    def is_telling(line: str) -> bool:
        return not _GENERIC_WORDS.issuperset(re.findall(r"(?<!\w)[^\W\d]{2,}", line.lower()))

    def first(test: Callable[[str], object], most: int) -> list[str]:
        return list(dict.fromkeys(line for line in lines if test(line) and is_telling(line)))[:most]

    if tests := first(_FAILED_TEST.match, 3):
        return tests + first(lambda line: _EXCEPTION.match(line) or line.startswith("E  "), 1)
    if raised := [place for place, line in enumerate(lines) if _EXCEPTION.match(line) and is_telling(line)]:
        place = raised[-1 if any(line.startswith("Traceback (") for line in lines) else 0]
        return [lines[place], *([] if ":" in lines[place] else list(filter(is_telling, lines[:place]))[-1:])]
    return first(_ERROR.search, 2) or list(filter(is_telling, lines[-1:]))
