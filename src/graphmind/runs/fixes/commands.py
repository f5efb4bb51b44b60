"""Whether one shell command is another, tried again."""

import re

from graphmind.runs.fixes.spelling import is_respelled, suggests_wrong_folder
from graphmind.text.shell import LONGEST_LINE, ShellCommand, commands_in

_TESTS = re.compile(r"test|jest|spec|mocha")
# These prepare or report, and are not what a command line is for.
_INCIDENTAL = {"cd", "pushd", "export", "unset", "set", "source", ".", "echo", "printf", "sleep", "true", ":"}
# With one of these, a program does not do all of its work.
_SKIPS_WORK = frozenset(
    "--help -h --version -V --dry-run --collect-only --co --list --no-run --ignore --deselect --exit-zero".split()
)
_READERS = {"cat", "ls", "grep", "rg", "find", "head", "tail", "wc", "pwd", "which", "tree", "nl"}


def is_retry(failed: str, later: str, message: str) -> bool:
    """Returns whether `later` runs all that `failed` did, on the same things, and would have shown it failing."""
    if failed.strip() == later.strip():
        return True
    if max(len(failed), len(later)) > LONGEST_LINE:
        return False
    before, after = commands_in(failed), commands_in(later)
    folders = [[step.operands for step in steps if step.program == "cd"] for steps in (before, after)]
    if all(folders) and folders[0][-1] != folders[1][-1] and not suggests_wrong_folder(message):
        return False
    wanted = [step for step in before if step.program not in _INCIDENTAL] or before
    return bool(wanted) and all(any(_repeats(step, other, message) for other in after) for step in wanted)


def only_reads(command: str) -> bool:
    return ">" not in command and all(step.program in {*_READERS, "cd"} for step in commands_in(command))


def _repeats(old: ShellCommand, new: ShellCommand, message: str) -> bool:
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
