"""Command lines: which programs one runs, and how to quote the words of one that Graphmind writes."""

import re
import shlex
import sys
from collections.abc import Sequence
from typing import NamedTuple

from graphmind.text.patterns import deferred

LONGEST_LINE = 20_000
_TOKEN = deferred(
    r"""(?P<redirection>(?:\d|&)?>>?[ ]*&?[^\s;|&)]+)
      | (?P<separator>&&|\|\||[|;&\n])
      | (?P<word>(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\.|[^\s;|&()>])+)""",
    re.X | re.S,
)
_HERE_DOCUMENT = deferred(r"<<-? *['\"]?(\w++)['\"]?([^\n]{,1000}+)\n(.*?)(?:\n[ \t]*+\1(?=\n|$)|$)", re.S)
_ASSIGNMENT = deferred(r"[A-Za-z_]\w*=")
_NUMBER = deferred(r"[\d.]+[a-z]?")
_VERSION = deferred(r"(?<=[a-z])[\d.]*(?:\.exe)?$")

# These run the command that follows them.
_LAUNCHERS = {"sudo", "env", "time", "timeout", "nice", "nohup", "exec", "npx", "bunx", "uvx", "xvfb-run"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "bundle", "pnpm"}
_INTERPRETERS = {"python", "py", "bash", "sh", "zsh", "node", "ruby", "perl", "tsx"}
_SAME_PROGRAM = {"pnpm": "npm", "yarn": "npm", "py": "python", "gmake": "make", "gradlew": "gradle", "mvnw": "mvn"}

# sh or PowerShell acts on these within double quotes.
_ACTIVE = deferred(r'[$`"“”„]')


class ShellCommand(NamedTuple):
    program: str
    """Without its folder, version and launcher: `pytest` for `CI=1 uv run .venv/bin/python3 -m pytest`."""
    options: frozenset[str]
    operands: tuple[str, ...]
    followed_by: tuple[str, ...]
    """The separators from here to the end of the line."""
    launch: tuple[str, ...]
    """The words up to the program's, as they are written: variables, launchers and the program's folder."""
    arguments: tuple[str, ...]

    @property
    def is_exit_code_hidden(self) -> bool:
        """After `| tail` or `|| true`, the line's exit code is another program's."""
        return bool(set(self.followed_by) - {"&&"})


def commands_in(command_line: str) -> list[ShellCommand]:
    """Returns the commands of a command line. It reads no more of the shell's grammar than it needs."""
    line = _HERE_DOCUMENT.sub(_as_operand, command_line[:LONGEST_LINE].replace("\\\n", " "))
    groups: list[list[str]] = [[]]
    separators: list[str] = []
    for token in _TOKEN.finditer(line.strip().rstrip(";")):
        if token["word"]:
            groups[-1].append(token["word"].strip("'\""))
        elif token["separator"] and groups[-1]:
            groups.append([])
            separators.append(token["separator"])
    found = (_command(words, tuple(separators[place : place + 20])) for place, words in enumerate(groups[:200]))
    return [command for command in found if command]


def _as_operand(here_document: re.Match[str]) -> str:
    # It may itself stand within quotes of either kind.
    text = re.sub("['\"]", "`", here_document[3])
    return f"'<< {text} >>' {here_document[2]}"


def _command(words: list[str], followed_by: tuple[str, ...]) -> ShellCommand | None:
    start = _program_place(words)
    if start == len(words):
        return None
    program, arguments = _program(words[start]), words[start + 1 :]
    operands = [
        word
        for previous, word in zip(["", *arguments], arguments, strict=False)
        if not (
            word.startswith("-") or _ASSIGNMENT.match(word) or (previous.startswith("-") and _NUMBER.fullmatch(word))
        )
    ]
    options = frozenset(word.partition("=")[0] for word in arguments if word.startswith("-"))
    launch, program = tuple(words[: start + 1]), _SAME_PROGRAM.get(program, program)
    return ShellCommand(program, options, tuple(operands), followed_by, launch, tuple(arguments))


def _program_place(words: list[str]) -> int:
    """Returns where the program is, behind variables, launchers and an interpreter."""
    place = 0
    while place < len(words):
        word, following = words[place], words[place + 1] if place + 1 < len(words) else "-"
        program = _program(word)
        is_launchers_argument = place and (word.startswith("-") or _NUMBER.fullmatch(word))
        if _ASSIGNMENT.match(word) or program in _LAUNCHERS or is_launchers_argument:
            place += 1
        elif (program in _RUNNERS - {"pnpm"} and following == "run") or (program in _RUNNERS and following == "exec"):
            place += 2
        elif (program, following) == ("uv", "pip") or (program in _INTERPRETERS and _names_a_script(following)):
            place += 1
        else:
            break
    return place


def _names_a_script(word: str) -> bool:
    return word in ("-m", "-u", "-B") or not word.startswith(("-", "<"))


def _program(word: str) -> str:
    """Returns `python` for `.venv/bin/python3.12`. A script keeps its whole name."""
    name = file_name(word)
    return _VERSION.sub("", name) if name.startswith(("python", "pip")) or name.endswith(".exe") else name


def file_name(path: str) -> str:
    """Returns the last part of a path, whichever system wrote it."""
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def quoted(word: str) -> str:
    """Returns one argument of a command, for the shells of this system."""
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w./\\:=-]+", word):
        return word
    if _ACTIVE.search(word):
        # cmd knows only double quotes, but PowerShell would run a `$(...)` within them, and a name can be any text.
        return "'" + re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", word) + "'"
    # A backslash before the closing quote would escape it.
    return '"' + word + word[len(word.rstrip("\\")) :] + '"'


def shell_line(words: Sequence[str]) -> str:
    """Returns a command to paste into a shell of this system."""
    return " ".join(map(quoted, words))


def portable_line(words: Sequence[str]) -> str:
    """Returns a command for a committed file, which teammates run with sh, PowerShell or cmd."""
    return " ".join(map(_quoted_anywhere, words))


def _quoted_anywhere(word: str) -> str:
    if re.fullmatch(r"[\w./-]+", word):
        return word
    # Only double quotes work in all three shells.
    return shlex.quote(word) if _ACTIVE.search(word) or "\\" in word else f'"{word}"'
