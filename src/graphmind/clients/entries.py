"""Graphmind's own entries among a client's MCP servers and hooks."""

import re
from collections.abc import Iterator, Mapping
from itertools import dropwhile, pairwise
from typing import Any

from graphmind.clients.files import Settings, part, put

NAME = "graphmind"
# Ends every hook's command. Without it, a teammate who has no Graphmind, or 1.0, would have each prompt blocked: the
# assistants take an exit code of 2, and Gemini CLI any above 1, for a refusal. PowerShell 5 has `;`, but no `||`.
NEVER_FAILS = " ; exit 0"
_OWN_HOOK = re.compile(r"(git )?graphmind hook ")
_WORD = r"""'[^']*'|"[^"]*"|[^\s;]+"""

Entry = dict[str, Any]


def server(settings: Settings, section: str) -> Settings:
    return part(part(settings, section, dict), NAME, dict)


def is_from_init(entry: Settings) -> bool:
    return "--project" in part(entry, "args", list)


def graph_of(entry: Settings) -> str | None:
    """Returns the graph that `init` gave a server, if it named one."""
    match list(dropwhile(lambda argument: argument != "--project", part(entry, "args", list))):
        case [_, _, "--file", str(file), *_]:
            return file
    return None


def server_options(settings: Settings, section: str) -> dict[str, str]:
    return dict(_options(part(server(settings, section), "args", list)))


def hook_options(settings: Settings) -> dict[str, str]:
    events = (listed for listed in part(settings, "hooks", dict).values() if isinstance(listed, list))
    commands = (re.findall(_WORD, hook["command"]) for listed in events for _, hook in _own_hooks(listed))
    return dict(option for words in commands for option in _options(words))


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
        # Codex passes on only these, and a release may read new ones.
        passed = part(entry, "env_vars", list)
        if new := [name for name in wanted.get("env_vars", []) if name not in passed]:
            entry["env_vars"] = [*passed, *new]


def remove_server(settings: Settings, section: str) -> None:
    if is_from_init(server(settings, section)):
        del settings[section][NAME]
        if not settings[section]:
            del settings[section]


def set_hooks(settings: Settings, wanted: Mapping[str, Entry], *, grouped: bool) -> None:
    """Makes `wanted`, a hook for each event, the only hooks of Graphmind's. Others keep their places."""
    hooks = part(settings, "hooks", dict)
    had_any = bool(hooks)
    for event in [*wanted, *(event for event in hooks if event not in wanted and isinstance(hooks[event], list))]:
        listed = part(hooks, event, list)
        own = list(_own_hooks(listed))
        if event in wanted and own:
            _update(own.pop(0)[1], wanted[event])
        elif event in wanted:
            hooks[event] = [*listed, {"hooks": [wanted[event]]} if grouped else wanted[event]]
        for holder, hook in reversed(own):
            del holder[next(place for place, each in enumerate(holder) if each is hook)]
            listed[:] = [each for each in listed if holder or group_of(each) is not holder]
            if not listed:
                del hooks[event]
    if hooks:
        settings["hooks"] = hooks
    elif had_any:
        del settings["hooks"]


def _own_hooks(listed: list[Any]) -> Iterator[tuple[list[Any], Entry]]:
    """Yields each of Graphmind's hooks for an event, after the list that holds it."""
    for item in listed:
        if (group := group_of(item)) is not None:
            yield from _own_hooks(group)
        elif isinstance(item, dict) and _OWN_HOOK.match(str(item.get("command"))):
            yield listed, item


def group_of(item: object) -> list[Any] | None:
    group = item.get("hooks") if isinstance(item, dict) else None
    return group if isinstance(group, list) else None


def _update(hook: Entry, wanted: Entry) -> None:
    # Options that the user added stay.
    if not hook["command"].startswith(wanted["command"].removesuffix(NEVER_FAILS)):
        hook.update(wanted)
