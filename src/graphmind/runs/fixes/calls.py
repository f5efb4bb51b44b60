"""A recorded call: what kind of thing it does, and how it is shown in short."""

import json
import re
from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise, takewhile
from typing import Any

from graphmind.failures.shell_results import PATH_KEYS, command_of
from graphmind.text.names import words_of
from graphmind.text.patterns import deferred
from graphmind.text.shell import ShellCommand, commands_in
from graphmind.text.wording import excerpt, one_line

_SHOWN, _VALUE_SHOWN = 300, 60
_DEEPEST = 6
# Arguments that explain a call to the user, and change nothing about it.
_REMARKS = {"description", "justification", "explanation", "instruction", "wait_for_previous"}
_TIME_LIMITS = ("timeout", "timeout_ms")

_EDITING_TOOL = deferred(r"tool:(?:(?:Multi|Notebook)?Edit|Write|apply_patch|replace|write_file|edit_file)$")
# A sub-agent may have changed anything.
_DELEGATING_TOOL = deferred(r"tool:(?:Task|Agent|spawn_agent)$")
_LOOKING_WORDS = frozenset(
    "ask check fetch find get glob grep list lookup ls plan query read search show skill task todo todos view".split()
)

_READERS = frozenset(
    "awk cat column command cut date diff du egrep fd file find grep head jq less ls lsof nl printenv ps pwd rg sed "
    "sort stat tail tee tr tree type uniq wc whereis which".split()
)
_READING_SUBCOMMANDS = frozenset(
    "blame branch checks describe diff doc env help info inspect list log logs ls ls-files ls-tree ps remote "
    "rev-parse search show status tasks version view why".split()
)
# These prepare, report or are the shell's grammar. They are not what a command line is for.
_INCIDENTAL = frozenset(
    "# . : [ { } cd do done echo else eval exit export false fi for popd printf pushd set sleep source then true "
    "unset".split()
)
# With one of these, a program does not do its work.
_ONLY_TELLS = frozenset("--help -h --version -V --dry-run --collect-only --co --list --no-run".split())
_SUBCOMMAND = deferred(r"[a-z][a-z\d:_-]*")
_PLACE_OPTIONS = {"-C", "--filter", "--prefix", "--workspace", "--dir", "--cwd"}
_CHECK = deferred(
    r"test|jest|spec\b|mocha|lint|check|\bvet\b|\btsc\b|mypy|ruff|clippy|verify|audit|scan|leaks|pre-commit|\bci\b"
)
_WRITES_FILE = deferred(r"(?<![\d&=<>-])>>?(?![&=]) *(?!/dev/null)[\w./~$\"']|\b(?:sed|perl) +-\w*i")
_CHANGING_GIT = frozenset("am apply checkout cherry-pick commit merge mv rebase revert stash switch".split())
_HERE_DOCUMENT = deferred(r"(<<-? *['\"]?(\w++)['\"]?[^\n]{,1000}+)\n.*?(?:\n[ \t]*+\2\b|$)", re.S)
_QUOTED = deferred(r"""(?<!\\)"(?:\\.|[^"\\])*+"|'[^']*+'""", re.S)


class ParsedCall:
    def __init__(self, node: str, input: Any, output: Any = None, message: str = "", status: str = "ok") -> None:
        """`message` is that of its failure, after the name of the exception."""
        self.node, self.input, self.output, self.message, self.status = node, _parsed(input), output, message, status
        self.line = command_of(self.input) or ""

    @property
    def reason(self) -> str:
        """The failure's message without the name of its exception."""
        return self.message.partition(": ")[2] or self.message

    @cached_property
    def commands(self) -> list[ShellCommand]:
        return commands_in(self.line)

    @cached_property
    def workers(self) -> list[ShellCommand]:
        """The commands that the line is for, without those that only filter what the others print."""
        piped = [False, *(each.followed_by[:1] == ("|",) for each in self.commands)]
        return [
            each
            for each, is_piped in zip(self.commands, piped, strict=False)
            if each.program not in _INCIDENTAL and not (is_piped and each.program in _READERS)
        ]

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """Each plain value, by the keys that lead to it."""
        return dict(_arguments(self.input))

    @property
    def path(self) -> str:
        """The file or folder that a tool works on."""
        given = self.input if isinstance(self.input, dict) else {}
        return next((given[key] for key in PATH_KEYS if isinstance(given.get(key), str)), "")

    @cached_property
    def edits(self) -> bool:
        """Whether it may have changed the files that other calls work on."""
        if not self.line:
            return is_editing(self.node) or _DELEGATING_TOOL.match(self.node) is not None
        return _WRITES_FILE.search(_QUOTED.sub("x", self.line)) is not None or any(
            each.program == "apply_patch" or (each.program == "git" and _CHANGING_GIT & {*subcommands(each)[:1]})
            for each in self.commands
        )

    @cached_property
    def prepares(self) -> bool:
        """Whether it may have changed how a later call ends, as looking and checking do not."""
        if not self.line:
            name = self.node.rpartition("__")[2].removeprefix("tool:")
            return self.node.startswith("tool:") and _LOOKING_WORDS.isdisjoint(map(str.lower, words_of(name)))
        return any(map(prepares, self.workers)) or any(map(sets_up_shell, self.commands))

    def in_short(self, first: Collection[str] = ()) -> str:
        """Returns the command or the input with its long texts cut, and the arguments `first` in front."""
        if self.line:
            line = _HERE_DOCUMENT.sub(r"\1 … \2", self.line[: 100 * _SHOWN]).replace("\\\n", " ")
            text = _QUOTED.sub(lambda found: _quotation(found[0], is_cut=len(line) > _SHOWN // 2), line)
            limits = [f"# {key}: {self.input[key]}" for key in _TIME_LIMITS if key in first and key in self.input]
            return " ".join([excerpt(text.strip().replace("\n", " ; "), _SHOWN), *(each[:40] for each in limits)])
        if not isinstance(self.input, dict):
            return excerpt(self.input if isinstance(self.input, str) else _as_json(self.input), _SHOWN)
        keys = sorted(self.input, key=lambda key: key not in first)
        return excerpt(_as_json({key: _cut_value(self.input[key]) for key in keys}), _SHOWN)


def is_editing(node: str) -> bool:
    return _EDITING_TOOL.match(node) is not None


def subcommands(command: ShellCommand) -> list[str]:
    """Returns `pr` and `edit` for `gh pr edit 12`, and `status` for `git -C web status`."""
    places = places_of(command)
    return list(takewhile(_SUBCOMMAND.fullmatch, [each for each in command.operands if each not in places][:2]))


def places_of(command: ShellCommand) -> set[str]:
    """Returns the folders and packages in which options tell a command to work."""
    return {word for previous, word in pairwise(command.arguments) if previous in _PLACE_OPTIONS}


def only_reads(command: ShellCommand) -> bool:
    is_request = command.program == "curl" or (command.program, *command.operands[:1]) == ("gh", "api")
    if is_request:
        return not any(re.match(r"-[XfFd]|--(?:method|request|(?:raw-)?field|data|input)", o) for o in command.options)
    return command.program in _READERS or only_tells(command) or bool(_READING_SUBCOMMANDS & {*subcommands(command)})


def only_tells(command: ShellCommand) -> bool:
    return not _ONLY_TELLS.isdisjoint(command.options)


def is_check(command: ShellCommand) -> bool:
    words = " ".join((command.program, *subcommands(command)))
    mends = {"--fix", "--write"} & command.options or re.search(r"\b(?:install|add|fix|format|fmt)\b|npm ci", words)
    return _CHECK.search(words) is not None and not mends


def prepares(command: ShellCommand) -> bool:
    return not (only_reads(command) or is_check(command))


def sets_up_shell(command: ShellCommand) -> bool:
    return command.program in ("export", "source", ".", "eval", "unset")


def _quotation(text: str, *, is_cut: bool) -> str:
    start = one_line(text)[:_VALUE_SHOWN].rpartition(" ")[0]
    return f"{start} …{text[0]}" if is_cut and start and len(text) > _VALUE_SHOWN + 20 else one_line(text)


def _cut_value(value: Any) -> Any:
    return excerpt(value, _VALUE_SHOWN) if isinstance(value, str) and " " in value else value


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _arguments(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    if depth < _DEEPEST and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _REMARKS or len(value) == 1:
                yield from _arguments(item, f"{path}.{key}", depth + 1)
    else:
        yield path, value


def _parsed(value: Any) -> Any:
    """Some libraries record arguments as a string of JSON. `jsontext.parsed` is too slow for a hook to import."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value
