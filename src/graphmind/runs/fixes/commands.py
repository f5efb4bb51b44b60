"""Whether one shell command is another, tried again."""

import re
from typing import Any, NamedTuple

from graphmind.runs.fixes.spelling import file_name, is_respelled, suggests_wrong_folder

_LONGEST = 20_000
_TOKEN = re.compile(
    r"""(?P<redirection>(?:\d|&)?>>?[ ]*&?[^\s;|&)]+)
      | (?P<separator>&&|\|\||[|;&\n])
      | (?P<word>(?:"(?:\\.|[^"\\])*+"|'[^']*+'|\\.|[^\s;|&()>])+)""",
    re.X | re.S,
)
_HERE_DOCUMENT = re.compile(r"<<-? *['\"]?(\w+)['\"]?([^\n]*)\n(.*?)(?:\n\s*\1(?=\n|$)|$)", re.S)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_NUMBER = re.compile(r"[\d.]+[a-z]?")
_TESTS = re.compile(r"test|jest|spec|mocha")
_VERSION = re.compile(r"(?<=[a-z])[\d.]*(?:\.exe)?$")

# These run the command that follows them.
_LAUNCHERS = {"sudo", "env", "time", "timeout", "nice", "nohup", "exec", "npx", "bunx", "uvx", "xvfb-run"}
_RUNNERS = {"uv", "poetry", "pipenv", "pdm", "hatch", "pixi", "bundle", "pnpm"}
_INTERPRETERS = {"python", "py", "bash", "sh", "zsh", "node", "ruby", "perl", "tsx"}
_SAME_PROGRAM = {"pnpm": "npm", "yarn": "npm", "py": "python", "gmake": "make", "gradlew": "gradle", "mvnw": "mvn"}
# These prepare or report, and are not what a command line is for.
_INCIDENTAL = {"cd", "pushd", "export", "unset", "set", "source", ".", "echo", "printf", "sleep", "true", ":"}
# With one of these, a program does not do all of its work.
_SKIPS_WORK = frozenset(
    "--help -h --version -V --dry-run --collect-only --co --list --no-run --ignore --deselect --exit-zero".split()
)
_READERS = {"cat", "ls", "grep", "rg", "find", "head", "tail", "wc", "pwd", "which", "tree", "nl"}


class _Step(NamedTuple):
    program: str
    options: frozenset[str]
    operands: tuple[str, ...]
    # The separators from here to the end of the line.
    followed_by: tuple[str, ...]


def command_of(input: Any) -> str | None:
    """Returns the command line in a shell tool's input, or None for another tool's."""
    command = input.get("command", input.get("cmd")) if isinstance(input, dict) else None
    match command:
        case str():
            return command
        case [str(), "-c" | "-lc" | "-Command", str(script)]:
            return script
        case [str(), *_]:
            import shlex

            return shlex.join(map(str, command))
    return None


def is_retry(failed: str, later: str, message: str) -> bool:
    """Returns whether `later` runs all that `failed` did, on the same things, and would have shown it failing."""
    if failed.strip() == later.strip():
        return True
    if max(len(failed), len(later)) > _LONGEST:
        return False
    before, after = _steps(failed), _steps(later)
    folders = [[step.operands for step in steps if step.program == "cd"] for steps in (before, after)]
    if all(folders) and folders[0][-1] != folders[1][-1] and not suggests_wrong_folder(message):
        return False
    wanted = [step for step in before if step.program not in _INCIDENTAL] or before
    return bool(wanted) and all(any(_repeats(step, other, message) for other in after) for step in wanted)


def only_reads(command: str) -> bool:
    return ">" not in command and all(step.program in {*_READERS, "cd"} for step in _steps(command[:_LONGEST]))


def _repeats(old: _Step, new: _Step, message: str) -> bool:
    if old.program != new.program or (new.options - old.options) & _SKIPS_WORK:
        return False
    # After `| tail` or `|| true`, the exit code is another program's.
    if set(new.followed_by) - {"&&"} and new.followed_by != old.followed_by:
        return False
    if len(new.operands) < len(old.operands):
        return False
    # `pytest tests/one.py` is less than `pytest`, but `git push origin main` is no less than `git push`.
    runs_tests = any(_TESTS.search(word) for word in (old.program, *old.operands[:2]))
    if len(new.operands) > len(old.operands) and (runs_tests or not (old.operands or "." in old.program)):
        return False
    remaining = iter(new.operands)
    return all(any(each == other or is_respelled(each, other, message) for other in remaining) for each in old.operands)


def _steps(command: str) -> list[_Step]:
    """Returns the programs that a command line runs. It reads no more of the shell's grammar than it needs."""
    line = _HERE_DOCUMENT.sub(_as_operand, command.replace("\\\n", " "))
    groups: list[list[str]] = [[]]
    separators: list[str] = []
    for token in _TOKEN.finditer(line.strip().rstrip(";")):
        if token["word"]:
            groups[-1].append(token["word"].strip("'\""))
        elif token["separator"] and groups[-1]:
            groups.append([])
            separators.append(token["separator"])
    steps = (_step(words, tuple(separators[place : place + 20])) for place, words in enumerate(groups[:200]))
    return [step for step in steps if step]


def _as_operand(here_document: re.Match[str]) -> str:
    text = here_document[3].replace("'", '"')
    return f"'<< {text} >>' {here_document[2]}"


def _step(words: list[str], followed_by: tuple[str, ...]) -> _Step | None:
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
    return _Step(_SAME_PROGRAM.get(program, program), options, tuple(operands), followed_by)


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
