"""Graphmind's own entries among an assistant's MCP servers and hooks, and the user's approvals of its hooks."""

import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from graphmind.assistants.assistant import Approvals, HookSettings
from graphmind.clients.files import Settings, part, put

NAME = "graphmind"
# Ends every hook's command. Without it, a teammate who has no Graphmind, or 1.0, would have each prompt blocked: the
# assistants take an exit code of 2, and Gemini CLI any above 1, for a refusal. PowerShell 5 has `;`, but no `||`.
NEVER_FAILS = " ; exit 0"
_OWN_HOOK = re.compile(r"(git )?graphmind hook |.*graphmind\S* hook \S+ --user\b")
_WORD = r"""'[^']*'|"[^"]*"|[^\s;]+"""

Entry = dict[str, Any]


def server(settings: Settings, section: str) -> Settings:
    return part(part(settings, section, dict), NAME, dict)


def is_from_init(entry: Settings) -> bool:
    return "--project" in part(entry, "args", list)


def server_options(settings: Settings, section: str) -> dict[str, str]:
    return dict(_options(part(server(settings, section), "args", list)))


def has_hooks(settings: Settings) -> bool:
    return bool(_own_commands(settings))


def hook_options(settings: Settings) -> dict[str, str]:
    return dict(option for command in _own_commands(settings) for option in _options(re.findall(_WORD, command)))


def _own_commands(settings: Settings) -> list[str]:
    events = (listed for listed in part(settings, "hooks", dict).values() if isinstance(listed, list))
    return [hook["command"] for listed in events for _, hook in _own_hooks(listed)]


def _options(words: list[Any]) -> Iterator[tuple[str, str]]:
    """Yields each option with its value, which is empty for a flag."""
    for word, following in pairwise([*(str(each).strip("'\"") for each in words), ""]):
        name, has_value, value = word.partition("=")
        if name.startswith("--"):
            yield name, value if has_value or following.startswith("--") else following


def add_server(settings: Settings, section: str, wanted: Entry) -> None:
    """Adds the server, or brings it up to date. What the user added to it stays, as does one that they wrote."""
    entry = server(settings, section)
    if not entry:
        put(settings, [section, NAME], wanted)
    elif is_from_init(entry):
        if entry.get("command") != wanted["command"] or entry["args"][: len(wanted["args"])] != wanted["args"]:
            entry.update(command=wanted["command"], args=wanted["args"])
        # A release may need more in a list, such as that of the variables which the server is given.
        for key in (key for key, value in wanted.items() if isinstance(value, list) and key != "args"):
            listed = part(entry, key, list)
            if new := [item for item in wanted[key] if item not in listed]:
                entry[key] = [*listed, *new]


def remove_server(settings: Settings, section: str) -> None:
    if is_from_init(server(settings, section)):
        del settings[section][NAME]
        if not settings[section]:
            del settings[section]


def set_hooks(settings: Settings, form: HookSettings, wanted: Mapping[str, Entry]) -> None:
    """Makes `wanted`, a hook for each event, the only hooks of Graphmind's. Others keep their places."""
    for key, value in form.required.items() if wanted else ():
        settings.setdefault(key, value)
    had_section, hooks = "hooks" in settings, part(settings, "hooks", dict)
    had_any = bool(hooks)
    for event in [*wanted, *(event for event in hooks if event not in wanted and isinstance(hooks[event], list))]:
        listed = part(hooks, event, list)
        own = list(_own_hooks(listed))
        if event in wanted and own:
            _update(own.pop(0)[1], wanted[event])
        elif event in wanted:
            matcher = {"matcher": form.matchers[event]} if event in form.matchers else {}
            hooks[event] = [*listed, {**matcher, "hooks": [wanted[event]]} if form.grouped else wanted[event]]
        for holder, hook in reversed(own):
            del holder[next(place for place, each in enumerate(holder) if each is hook)]
            listed[:] = [each for each in listed if holder or _group_of(each) is not holder]
            if not listed:
                del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif had_any:
        del settings["hooks"]
    if had_section and settings == form.required:
        settings.clear()


def _own_hooks(listed: list[Any]) -> Iterator[tuple[list[Any], Entry]]:
    """Yields each of Graphmind's hooks for an event, after the list that holds it."""
    for item in listed:
        if (group := _group_of(item)) is not None:
            yield from _own_hooks(group)
        elif isinstance(item, dict) and isinstance(command := item.get("command"), str) and _OWN_HOOK.match(command):
            yield listed, item


def _group_of(item: object) -> list[Any] | None:
    group = item.get("hooks") if isinstance(item, dict) else None
    return group if isinstance(group, list) else None


def _update(hook: Entry, wanted: Entry) -> None:
    # Options that the user added stay.
    if not hook["command"].startswith(wanted["command"].removesuffix(NEVER_FAILS)):
        hook.update(wanted)


class ApprovalChange:
    """Keeps the user's approvals right while a file's hooks change. An approval's key names the hook's position."""

    def __init__(self, approvals: Approvals, path: Path) -> None:
        self._approvals, self._path = approvals, path
        self._before: dict[str, Entry] = {}
        # The new key of each hook that has changed its position, and None for each that is gone.
        self._moved: dict[str, str | None] = {}
        # By their keys, the approvals of the hooks that are exactly as Graphmind writes them.
        self.new: dict[str, dict[str, str]] = {}

    def before(self, settings: Settings) -> None:
        self._before = dict(self._hooks_by_key(settings))

    def after(self, settings: Settings, own: Mapping[str, Entry]) -> None:
        now = dict(self._hooks_by_key(settings))
        keys = {id(hook): key for key, hook in now.items()}
        self._moved = {key: keys.get(id(hook)) for key, hook in self._before.items() if now.get(key) is not hook}
        for event, hook in own.items():
            groups = part(part(settings, "hooks", dict), event, list)
            if (group := {"hooks": [hook]}) in groups:
                key = self._approvals.key(self._path, event, groups.index(group), 0)
                self.new[key] = self._approvals.fields(event, hook)

    def apply(self, user: Settings) -> None:
        """Changes the user's own settings."""
        outer, inner = self._approvals.table
        table = part(part(user, outer, dict), inner, dict)
        taken = {key: dict(table.pop(key)) for key in self._moved if part(table, key, dict)}
        for key, approval in taken.items():
            if new_key := self._moved[key]:
                table[new_key] = approval
        if taken and not table:
            del user[outer][inner]
            if not user[outer]:
                del user[outer]
        for key, approval in self.new.items():
            for field, value in approval.items():
                if part(table, key, dict).get(field) != value:
                    put(user, [outer, inner, key, field], value)

    def _hooks_by_key(self, settings: Settings) -> Iterator[tuple[str, Entry]]:
        for event, groups in part(settings, "hooks", dict).items():
            for position, group in enumerate(groups if isinstance(groups, list) else ()):
                for inner, hook in enumerate(_group_of(group) or ()):
                    yield self._approvals.key(self._path, event, position, inner), hook
