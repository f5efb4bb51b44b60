"""Whether a call that succeeded is a failed call, tried again. In doubt it is not: a wrong fix is worse than none."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from graphmind.failures.shell_results import command_of
from graphmind.text.names import words_of
from graphmind.text.patterns import deferred
from graphmind.text.shell import LONGEST_LINE, ShellCommand, commands_in, file_name
from graphmind.text.wording import excerpt

_SHOWN = 300
_DEEPEST = 6
_DISTINCTIVE_LENGTH = 12
# Arguments that explain a call to the user, and change nothing about it.
_REMARKS = {"description", "justification", "explanation", "instruction", "wait_for_previous"}
_FOLDERS = ("workdir", "dir_path", "directory", "cwd")
_IDENTITIES = {"id", "ids", "path", "file", "filename", "url", "uri", "name", "key", "email", "sku", "number", "table"}
_QUANTITIES = frozenset(
    "amount cents count depth length limit max min ms offset price quantity qty retries seconds size temperature "
    "timeout tokens total".split()
)
_READING_TOOL = deferred(r"tool:(?:read|grep|glob|ls|list|search|todo|update_plan)", re.I)

_TESTS = deferred(r"test|jest|spec|mocha")
# These prepare or report, and are not what a command line is for.
_INCIDENTAL = {"cd", "pushd", "export", "unset", "set", "source", ".", "echo", "printf", "sleep", "true", ":"}
# With one of these, a program does not do all of its work.
_SKIPS_WORK = frozenset(
    "--help -h --version -V --dry-run --collect-only --co --list --no-run --ignore --deselect --exit-zero "
    "--no-verify".split()
)
_READERS = {"cat", "ls", "grep", "rg", "find", "head", "tail", "wc", "pwd", "which", "tree", "nl"}

# An error that blames what it was given, where another spelling may be the cure.
_BAD_INPUT = deferred(
    r"not ?found|no such|n.t exist|not exist|unknown|invalid|unrecogni|not (?:a )?valid|malformed|syntax|expected|"
    r"(?:n.t|not|unable to|failed to) (?:find|open|parse|access|locate|resolve|match)|"
    r"no match|must be|no module|enoent",
    re.I,
)
_WRONG_FOLDER = deferred(r"no such file|enoent|not a git repo|could not find|no \w*file found", re.I)
_WORD = deferred(r"[^\W_]+")
_DIGITS = deferred(r"\d+")
# In words. A long text, such as a script, may have words added and removed.
_LONG_TEXT, _LONGEST = 12, 400
_ALIKE = 0.8


def is_retry(node_id: str, failed: Any, later: Any, message: str) -> bool:
    """Returns whether the input `later` asks for what `failed` did. `message` is the failure's."""
    failed, later = _parsed(failed), _parsed(later)
    if failed is None or later is None:
        return False  # What was not recorded is not equal.
    if isinstance(later, dict) and (later.get("run_in_background") or later.get("is_background")):
        return False  # That it started says nothing of how it ended.
    if failed == later:
        return True
    if node_id.startswith(("llm:", "agent:")):
        return False  # Prompts share most of their text, whatever they ask.
    before, after = command_of(failed), command_of(later)
    if before is not None and after is not None:
        moved = any(failed.get(key) and later.get(key) and failed[key] != later[key] for key in _FOLDERS)
        return (not moved or _suggests_wrong_folder(message)) and _is_same_command(before, after, message)
    return _is_corrected(dict(_arguments(failed)), dict(_arguments(later)), message)


def in_short(input: Any) -> str:
    """Returns a call's command, or else the start of its input."""
    input = _parsed(input)
    text = command_of(input) or input
    return excerpt(text if isinstance(text, str) else json.dumps(text, ensure_ascii=False), _SHOWN)


def only_reads(node_id: str, input: Any) -> bool:
    """Returns whether a call plainly changed nothing."""
    command = command_of(_parsed(input))
    return _command_only_reads(command) if command else _READING_TOOL.match(node_id) is not None


def _is_corrected(old: dict[str, Any], new: dict[str, Any], message: str) -> bool:
    kept = [path for path, value in old.items() if path in new and new[path] == value]
    changed = [path for path, value in old.items() if path in new and new[path] != value]
    dropped, added = old.keys() - new.keys(), new.keys() - old.keys()
    renamed = {path for path in dropped if any(new[other] == old[path] for other in added)}
    if any(_is_identity(path) or not (_is_named(path, message) or _is_quantity(path)) for path in dropped - renamed):
        return False
    if not (kept or changed or renamed):
        return not old and any(_is_named(path, message) for path in added)
    is_anchored = any(_is_identity(path) or len(str(old[path])) >= _DISTINCTIVE_LENGTH for path in kept)
    for path in changed:
        before, after = old[path], new[path]
        if _is_respelled(str(before), str(after), message):
            continue
        if _is_identity(path):
            return False
        is_in_error = _is_named(path, message) or (len(str(before)) > 2 and str(before) in message)
        if isinstance(before, bool) or before in (None, 0, "") or _is_quantity(path):
            if not (kept or is_in_error):
                return False
        elif not (is_anchored and (is_in_error or _edits_the_same_text(path, changed))):
            return False
    return True


def _edits_the_same_text(path: str, changed: list[str]) -> bool:
    """The replacement changes with the text that it replaces, so that one alone is judged."""
    return "new" in _words(path) and path.replace("new", "old") in changed


def _arguments(value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Yields each plain value with the keys that lead to it."""
    if depth < _DEEPEST and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in _REMARKS or len(value) == 1:
                yield from _arguments(item, f"{path}.{key}", depth + 1)
    else:
        yield path, value


def _last_key(path: str) -> str:
    return path.rstrip(".0123456789").rpartition(".")[2]


def _words(path: str) -> list[str]:
    return [word.lower() for word in words_of(_last_key(path)) if word.isalpha()]


def _is_identity(path: str) -> bool:
    return not _IDENTITIES.isdisjoint(_words(path)[-1:])


def _is_quantity(path: str) -> bool:
    return not _QUANTITIES.isdisjoint(_words(path))


def _is_named(path: str, message: str) -> bool:
    return len(key := _last_key(path)) > 1 and key.lower() in message.lower()


def _parsed(value: Any) -> Any:
    """Returns the structure in a string of JSON, which is how some libraries record arguments."""
    if isinstance(value, str) and value.startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            return value
    return value


def _is_same_command(failed: str, later: str, message: str) -> bool:
    """Returns whether `later` runs all that `failed` did, on the same things, and would have shown it failing."""
    if failed.strip() == later.strip():
        return True
    if max(len(failed), len(later)) > LONGEST_LINE:
        return False
    before, after = commands_in(failed), commands_in(later)
    folders = [[step.operands for step in steps if step.program == "cd"] for steps in (before, after)]
    if all(folders) and folders[0][-1] != folders[1][-1] and not _suggests_wrong_folder(message):
        return False
    wanted = [step for step in before if step.program not in _INCIDENTAL] or before
    return bool(wanted) and all(any(_repeats(step, other, message) for other in after) for step in wanted)


def _command_only_reads(command: str) -> bool:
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
    return all(
        any(each == other or _is_respelled(each, other, message) for other in remaining) for each in old.operands
    )


def _suggests_wrong_folder(message: str) -> bool:
    """Returns whether a command may have failed for being run in the wrong folder."""
    return _WRONG_FOLDER.search(message) is not None


def _is_respelled(old: str, new: str, message: str) -> bool:
    """Returns whether `new` is `old` written another way, or with a slip mended that the error complains of."""
    old_words, new_words = _WORD.findall(old.casefold()), _WORD.findall(new.casefold())
    if old_words and old_words == new_words:
        return True
    if not _BAD_INPUT.search(message):
        return False
    if sorted(old_words) == sorted(new_words) or ("." in file_name(old) and file_name(old) == file_name(new)):
        return True
    if min(len(old_words), len(new_words)) >= _LONG_TEXT and "/" not in old.partition(" ")[0]:
        return _same_numbers(old, new) and _likeness(old_words[:_LONGEST], new_words[:_LONGEST]) >= _ALIKE
    return 0 < len(old_words) == len(new_words) <= _LONGEST and all(map(_is_same_word, old_words, new_words))


def _is_same_word(old: str, new: str) -> bool:
    return old == new or (_same_numbers(old, new) and _likeness(old[:_LONGEST], new[:_LONGEST]) >= _ALIKE)


def _same_numbers(old: str, new: str) -> bool:
    """Order 1002 is no correction of order 1001."""
    return _DIGITS.findall(old) == _DIGITS.findall(new)


def _likeness(old: Sequence[str], new: Sequence[str]) -> float:
    from difflib import SequenceMatcher  # Late, since few comparisons get this far.

    return SequenceMatcher(None, old, new, autojunk=False).ratio()
