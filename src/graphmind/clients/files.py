"""Changing other programs' settings files, and keeping the rest of each as it was."""

import json
import os
import tomllib
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, TypeVar

import tomlkit
from tomlkit.exceptions import TOMLKitError

from graphmind import committed
from graphmind.errors import StoreError
from graphmind.memory.storage import files
from graphmind.project import checkout_around
from graphmind.text import jsonc

T = TypeVar("T")
Settings = MutableMapping[str, Any]
Result = Literal["created", "updated", "deleted", "unchanged"]

# Claude Code keeps the user's servers among all that it notes of each project.
_MAX_USERS_BYTES = 32 * 2**20
_TRIES = 3
_BOM = "\ufeff"


class SettingsError(StoreError):
    """A settings file cannot be changed safely, and is left as it was. The message is the reason."""


def read_text(path: Path) -> str:
    """Returns the file's text with its own line endings, or none for a missing file."""
    try:
        if problem := committed.link_problem(path):
            raise SettingsError(problem)
        if not os.path.lexists(path):
            return ""
        if not path.is_file():
            raise SettingsError("it is not a file, nor a link to one")
        limit = _MAX_USERS_BYTES if _is_users(path) and path.suffix == ".json" else committed.MAX_SETTINGS_BYTES
        if path.stat().st_size > limit:
            raise SettingsError(f"it is over {limit // 2**20} MB")
        return path.read_bytes().decode()
    except UnicodeDecodeError:
        raise SettingsError("it is not UTF-8 text") from None
    except OSError as error:
        raise SettingsError(f"it cannot be read: {error.strerror}") from None


def _is_users(path: Path) -> bool:
    return checkout_around(path.parent) is None


def read_settings(path: Path) -> Settings:
    return _parsed(path, read_text(path))


def change_settings(path: Path, change: Callable[[Settings], None], *, dry_run: bool) -> Result:
    """Has `change` alter the settings in a JSON or TOML file. A file that is left with nothing is deleted."""

    def changed(text: str) -> str:
        settings = _parsed(path, text)
        change(settings)
        if json.dumps(settings, default=str) == json.dumps(_parsed(path, text), default=str):
            return text
        if path.suffix == ".toml":
            return _toml_like(text, _as_toml(settings))
        new = jsonc.updated(text, settings)
        return "" if "".join(new.split()) == "{}" and not path.is_symlink() else new

    return change_text(path, changed, dry_run=dry_run)


def change_text(path: Path, change: Callable[[str], str], *, dry_run: bool) -> Result:
    # A running assistant writes its settings too, and a large file takes seconds to change.
    for _ in range(_TRIES):
        old = read_text(path)
        new = change(old)
        if new == old:
            return "unchanged"
        if read_text(path) == old:
            break
    else:
        raise SettingsError("another program keeps changing it; close the assistant")
    result: Result = "created" if not path.exists() else "updated" if new or path.is_symlink() else "deleted"
    try:
        if result == "deleted" and not dry_run:
            path.unlink()
        elif not dry_run:
            target = path.resolve()
            target.parent.mkdir(parents=True, exist_ok=True)
            if result == "created" and _is_users(path):
                target.touch(0o600)  # The assistant may add its keys to it.
            with files.staged(target, [new.encode()], target.parent) as (staged, _):
                files.replace(target, staged)
    except OSError as error:
        raise SettingsError(f"it cannot be written: {error.strerror}") from None
    return result


def put(settings: Settings, keys: list[str], value: object) -> None:
    """Sets a nested value. Missing tables are added in one piece, so that TOML gets no headings without content."""
    body = settings.body if isinstance(settings, tomlkit.TOMLDocument) else []
    dotted = any(key and key.key == keys[0] and key.is_dotted() for key, _ in body)
    while len(keys) > 1 and settings.get(keys[0]) is not None:
        settings, keys = settings[keys[0]], keys[1:]
    for key in reversed(keys[1:]):
        value = {key: value}
    if dotted and isinstance(value, dict):
        # A heading among dotted keys would take in the keys after it.
        (inline := tomlkit.inline_table()).update(value)
        value = inline
    settings[keys[0]] = value


def part(settings: Settings, key: str, kind: type[T]) -> T:
    """Returns the object or list under `key`, or an empty one that is not yet part of the settings."""
    value = settings.get(key)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        raise SettingsError(f'its "{key}" is not {"a list" if kind is list else "a table of settings"}')
    return value


def _parsed(path: Path, text: str) -> Settings:
    try:
        settings = tomlkit.parse(text.removeprefix(_BOM)) if path.suffix == ".toml" else jsonc.loads(text)
    except (ValueError, TOMLKitError, RecursionError) as error:
        raise SettingsError(f"it is not valid {path.suffix[1:].upper()}: {error}") from None
    if not isinstance(settings, dict):
        raise SettingsError("it does not hold a JSON object")
    return settings


def _as_toml(settings: Settings) -> str:
    text = tomlkit.dumps(settings)
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(text) == settings:
            return text
    raise SettingsError("its tables are written in a way that Graphmind cannot add to safely")


def _toml_like(old: str, new: str) -> str:
    """Returns `new` with the byte order mark and line endings of `old`, and as many of those at its end."""
    if not new.strip():
        return ""
    if "\r\n" in old and "\n" not in old.replace("\r\n", ""):
        new = new.replace("\r\n", "\n").replace("\n", "\r\n")
    ending = old[len(old.rstrip("\r\n")) :] if old else "\n"
    return (_BOM if old.startswith(_BOM) else "") + new.rstrip("\r\n") + ending
