"""Whether a call that succeeded is a failed call, tried again. In doubt it is not: a wrong fix is worse than none."""

import json
import re
from collections.abc import Iterator
from typing import Any

from graphmind.failures.shell_results import command_of
from graphmind.runs.fixes import commands
from graphmind.runs.fixes.spelling import is_respelled, suggests_wrong_folder
from graphmind.text.names import words_of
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
_READING_TOOL = re.compile(r"tool:(?:read|grep|glob|ls|list|search|todo|update_plan)", re.I)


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
        return (not moved or suggests_wrong_folder(message)) and commands.is_retry(before, after, message)
    return _is_corrected(dict(_arguments(failed)), dict(_arguments(later)), message)


def in_short(input: Any) -> str:
    """Returns a call's command, or else the start of its input."""
    input = _parsed(input)
    text = command_of(input) or input
    return excerpt(text if isinstance(text, str) else json.dumps(text, ensure_ascii=False), _SHOWN)


def only_reads(node_id: str, input: Any) -> bool:
    """Returns whether a call plainly changed nothing."""
    command = command_of(_parsed(input))
    return commands.only_reads(command) if command else _READING_TOOL.match(node_id) is not None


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
        if is_respelled(str(before), str(after), message):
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
