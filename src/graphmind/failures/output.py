"""What a command's output says: whether it reports a failure, and which line names the cause.

A failure is known again by its message. So that is the line with the cause, and not the timings, the passing tests or
the `task failed` of whatever ran the command.
"""

import re
from collections.abc import Callable, Iterator

from graphmind.failures.tracebacks import exception_in, without_colors
from graphmind.text.patterns import deferred

_BOTH_ENDS, _LONGEST_LINE = 30_000, 300
# What mise, turbo, pnpm, Docker and Cygwin put before each line of a program's.
_PREFIX = deferred(
    r"\[(?!error\]|fatal\])[a-z][\w:./-]*\] |@?[\w./-]+[: ](?:build|test|lint|typecheck|check)[\w:-]*: |#\d+ [\d.]+ "
    r"|[\w.-]+-\d+ +\| | *\d+ \[(?:main|sig)\] \S+ \(?\d+\)? (?:.*?: (?=\*\*\* ))?"
)
_FAILED_TEST = deferred(
    r"""(?:FAILED|ERROR)\ \S+(?:::|\.py) | (?:FAIL|ERROR):\ \w+\ \(     # pytest, unittest
      | ---\ FAIL:\  | test\ \S+\ \.\.\.\ FAILED                       # Go, Rust
      | ●\ (?!Console) | FAIL\ +\S+\ >\  | not\ ok\ \d                 # Jest, Vitest, TAP
      | (?:\d+\)\ \[[\w-]+\]\ )?\u203a\ \S+:\d                         # Playwright
      | rspec\ \./ | \S+\ >\ .*\ FAILED$ | Failed\ [\w.]+\ \[\d        # RSpec, Gradle, .NET""",
    re.X,
)
_TESTS_FAILED = deferred(
    r"""FAIL\t\S+\t[\d.]+s | FAILED\ \((?:failures|errors)= | test\ result:\ FAILED | [#\u2139]\ fail\ [1-9]
      | (?:=+\ |(?:Tests?|Test\ (?:Suites|Files)):?\ +)? [1-9]\d*\ (?:failed|failing) (?:$|,\ \d|\ \||\ in\ \d|\ \(\d)
      | \d+\ (?:examples?|tests?),\ [1-9]\d*\ failures? | Failed!\ +-""",
    re.X,
)
_GO_TEST = deferred(r"(?:=== (?:RUN|CONT|NAME|PAUSE)|--- \w+:) +([^\s/]+)")
_GO_LOG = deferred(r"\w+_test\.go:\d+: \S|Error: +\t|panic: ")
_EXCEPTION = deferred(
    r"(?:E +|Uncaught )?(?:[\w$]+\.)*\w*(?:Error|Exception|Exit|Interrupt|Exist)(?: \[\w+\])?(?::|$)|panic: "
)
# What a compiler or a linter found. The output of `grep -n` has no single space after the line's number.
_DIAGNOSTIC = deferred(
    r"""(?:\[ERROR\]\ |vet:\ |e:\ |[A-Za-z]:)? [^\s:]+\.\w+ (?::\d+(?::\d+)?:?|\(\d+,\d+\):|:\[\d+,\d+\])
        \ (?!in\ |\+0x)[^\s:]
      | \d+:\d+\ +error\  | error(?:\[\w+\]|\ TS\d+): | [A-Z]{1,4}\d{3,4}\ (?:\[\*\]\ )?[A-Z`]""",
    re.X,
)
_WARNING = deferred(r"(?:^|[:\d] +|\[|=)(?:\w*warn(?:ing)?|note|hint|help|info)\b", re.I)
_PLAIN_ERROR = deferred(
    r"""(?:[\w./-]+:\ |\*\*\*\ |npm\ )?(?:error|fatal|err!)\b(?!\.) | ERR_\w+\s+\w | [✖✗✘]\ +\w
      | CONFLICT\ \( | !\ \[(?:remote\ )?rejected\] | .*\([\w:]+Error\)$
      | (?:unknown|unrecognized|invalid|illegal)\ (?:\w+\ )?(?:flag|option|argument|command)
      | .*(?:command\ not\ found|no\ such\ file|permission\ denied|no\ matches\ found|\*\*\*\ fatal)""",
    re.X | re.I,
)
_ERROR_WORD = deferred(
    r"(?<![\w/.-])(?:error|fatal|panic(?:ked)?|fail(?:ed|ure)?|cannot|can't|could not|unable to|not found|no such|"
    r"not allowed|denied|refused|missing|invalid|undefined)(?![\w/-]|\.\w)",
    re.I,
)
# Lines that name no cause: what ran the command says that it failed, and tools show progress, totals and source code.
_NO_CAUSE = deferred(
    r"""husky\ - | g?make(?:\[\d+\])?:\ \*\*\*\ \[ | ERR_PNPM_RECURSIVE_(?:RUN|EXEC)_FIRST_FAIL | ELIFECYCLE
      | .*[Cc]ommand\ failed\ with\ exit\ code | .*\.\.\.Failed$ | -\ (?:hook\ id|exit\ code):
      | npm\ (?:error|ERR!)\ (?:code|path|command|workspace|location|Lifecycle|A\ complete\ log)
      | error:\ (?:could\ not\ (?:compile|apply)|aborting|failed\ to\ push|(?:[Rr]ecipe|script)\ .*\ (?:fail|exit)ed)
      | \[(?:FAILED|STARTED|COMPLETED|SKIPPED)\] | [$>]\ \S | ---\ (?:PASS|SKIP) | ===\ [A-Z]+\  | [✓✔]
      | (?:ok|FAIL|\?)\s+\S+\s*(?:[\d.]+s|\(cached\)|\[[a-z\ ]+\])?$ | \*\ \w+:\ \d+$ | ✖\ .*(?:problems?\b|:$)
      | For\ more\ information | Did\ you\ mean
      | Finished\ in\  | Node\.js\ v | Error\ Context: | undefined$ | at\ .*:\d+\)?$ | \d*\ *\|""",
    re.X,
)
_GENERIC_WORDS = frozenset(
    "all and build check checks code command err error errors exit exited fail failed failure failures file files "
    "found in issue issues lifecycle make npm of ok passed problem problems ran run script see skipped status suites "
    "task tasks test tests total warning warnings with".split()
)
_WORD = deferred(r"(?<!\w)[^\W\d]{2,}")
_BASE64 = deferred(r"[A-Za-z0-9+/=]{40,}")

# Every line that reports a failure has one of these, which are much quicker to look for.
_ANY_SIGN = deferred(r"FAIL|[Ff]ail|ERR|[Ee]rror|issue|fatal|panic|CONFLICT|not found|ELIFE|Traceback|[✖✘●]|\*\*|\d: ")
# The verdicts of test runners, linters and build tools.
_VERDICT = deferred(
    r"""---\ FAIL:\  | FAIL(?:$|\t|\ +\S+\.\w+) | FAILED\ \S+:: | =*\ ?(?:\d+\ \w+,\ )*[1-9]\d*\ errors?\ in\ [\d.]+s
      | [1-9]\d*\ issues?:$ | Found\ [1-9]\d*\ errors?(?:\.$|\ in\ ) | ✖\ \d+\ problems?\ \([1-9]
      | (?:\[\w+\]\ )?BUILD\ FAIL(?:ED|URE) | Build\ FAILED | Failed\ to\ compile | error\ during\ build
      | error(?:\[E\d+\]:|:\ could\ not\ compile) | \S+(?:\(\d+,\d+\):|\ -)\ error\ [A-Z]+\d+: | ERROR\ task\ failed
      | g?make(?:\[\d+\])?:\ \*\*\*\ (?!.*\(ignored\)) | npm\ (?:ERR!|error)\  | (?:ELIFECYCLE|ERR_PNPM_\w+)\s
      | husky\ -\ .*\ failed | error:\ [Rr]ecipe\ .*\ failed | error\ Command\ failed""",
    re.X,
)
# These mean a failure too, unless an exit code of 0 or a verdict shows that the program got over them.
_COMPLAINT = deferred(
    r"""(?:vet:\ )?[^\s:]+\.\w+:\d+:\d+:\ (?!warning|note)\S | [^\s:]+\.\w+:\d+(?::\d+)?:?\ (?:fatal\ )?error\b
      | \d+:\d+\ +error\ \  | (?:fatal|panic|[Ee]rror):\  | mise\ ERROR | CONFLICT\ \( | \S+:\ .*command\ not\ found
      | (?:FAILED|ERROR)\ \S+\.py | ●\ .*\ \u203a\  | ✘\ | Node\.js\ v[\d.]+$""",
    re.X,
)
_PASSED = deferred(r"ok\s|PASS\b|--- PASS|test result: ok|.*\b\d+ pass(?:ed|ing)\b|0 issues|OK$")


def may_report_failure(output: str) -> bool:
    return _ANY_SIGN.search(output, 0, _BOTH_ENDS) is not None or _ANY_SIGN.search(output[-_BOTH_ENDS:]) is not None


def reports_failure(output: str, *, exit_code_is_hidden: bool) -> bool:
    """Returns whether the output of a command that exited with 0 plainly says that it failed."""
    lines = _lines(output)
    if any(_VERDICT.match(line) or _TESTS_FAILED.match(line) for line in lines):
        return True
    if not exit_code_is_hidden or any(map(_PASSED.match, lines)):
        return False
    if any(map(_COMPLAINT.match, lines)):
        return True
    # A trace that more output follows was only logged.
    raised = exception_in(without_colors(output[-_BOTH_ENDS:])) if "Traceback (" in output else None
    return raised is not None and lines[-1].split(":")[0].endswith(raised.name) and raised.name != "BrokenPipeError"


def cause_in(output: str) -> str:
    """Returns the line or two that name the cause of a command's failure, or "" if none does."""
    lines = _lines(output)
    if found := _failed_test(lines) or _python_exception(lines):
        return found
    if any(map(_TESTS_FAILED.match, lines)):
        # The failed test was cut off. What is left may be what passing tests logged.
        return _first_error(lines, _EXCEPTION.match)
    return _first_error(
        lines, _DIAGNOSTIC.match, _EXCEPTION.match, _PLAIN_ERROR.match, _ERROR_WORD.search
    ) or _last_said(lines)


def last_line(output: str) -> str:
    return "".join(_lines(output)[-1:])


def safe_to_quote(line: str) -> str:
    """Cuts between words, and drops a long word that stands alone. Part of a key would get past the masking."""
    if len(line) > _LONGEST_LINE:
        return line[:_LONGEST_LINE].rpartition(" ")[0]
    return "" if _BASE64.fullmatch(line) else line


def _lines(output: str) -> list[str]:
    ends = output if len(output) <= 2 * _BOTH_ENDS else f"{output[:_BOTH_ENDS]}\n{output[-_BOTH_ENDS:]}"
    lines = []
    for line in without_colors(ends).splitlines():
        prefix = _PREFIX.match(line, 0, _LONGEST_LINE)
        lines.append(safe_to_quote(line[prefix.end() if prefix else 0 :].strip()))
    return list(filter(None, lines))


def _failed_test(lines: list[str]) -> str:
    tests = [line for line in lines if _FAILED_TEST.match(line)]
    if not tests:
        return ""
    # Go runs tests side by side, and so reports them in any order.
    if go := [line for line in tests if line.startswith("--- FAIL: ")]:
        return "\n".join([min(go), *list(_logged_by(min(go), lines))[-1:]])
    reasons = (line for line in lines if (_EXCEPTION.match(line) or line.startswith("E  ")) and _is_telling(line))
    return f"{tests[0]}\n{next(reasons, '')}".strip()


def _logged_by(go_test: str, lines: list[str]) -> Iterator[str]:
    wanted, current = go_test.split()[2:3], None
    for line in lines:
        if header := _GO_TEST.match(line):
            current = [header[1]]
        elif current == wanted and _GO_LOG.match(line):
            yield line


def _python_exception(lines: list[str]) -> str:
    """Python prints the exception that ended the program last, where others print it first."""
    if not any(line.startswith(("Traceback (", 'File "')) for line in lines):
        return ""
    raised = list(_places(lines, _EXCEPTION.match))
    return _with_detail(lines, raised[-1]) if raised else ""


def _first_error(lines: list[str], *tests: Callable[[str], object]) -> str:
    """Returns the first line that passes the first test, or else the second, and so on."""
    places = (place for test in tests for place in _places(lines, test) if not _is_warning(lines[place]))
    return "" if (place := next(places, None)) is None else _with_detail(lines, place)


def _last_said(lines: list[str]) -> str:
    if any(line.startswith(("ok ", "FAIL")) or line == "^" for line in lines):
        return ""
    said = list(filter(_is_telling, lines))
    if usage := next((place for place, line in enumerate(said[:3]) if line.lower().startswith("usage:")), 0):
        return said[usage - 1]
    return "\n".join(said[-2:] if "".join(said[-2:-1]).endswith(":") else said[-1:])


def _with_detail(lines: list[str], place: int) -> str:
    line = lines[place]
    if _EXCEPTION.match(line) and ":" not in line:
        # A bare `AssertionError` needs the line of code that raised it.
        return "\n".join([line, *[each for each in lines[:place] if _is_telling(each)][-1:]])
    return "\n".join(lines[place : place + 2]) if line.endswith(":") else line


def _places(lines: list[str], test: Callable[[str], object]) -> Iterator[int]:
    for place, line in enumerate(lines):
        # A linter shows a line of source code above a `^`.
        if test(line) and _is_telling(line) and lines[place + 1 : place + 2] != ["^"]:
            yield place


def _is_warning(line: str) -> bool:
    return _WARNING.search(line) is not None and not _EXCEPTION.match(line) and "error" not in line.lower()


def _is_telling(line: str) -> bool:
    return not (_NO_CAUSE.match(line) or _GENERIC_WORDS.issuperset(_WORD.findall(line.lower())))
