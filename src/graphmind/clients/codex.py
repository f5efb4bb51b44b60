"""Codex runs a hook only if the user's own settings hold its hash. This module works those out."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from graphmind.clients.entries import Entry, group_of
from graphmind.clients.files import Settings, part, put

# Codex gives an MCP server only the environment variables that its settings name.
SERVER_VARIABLES = [
    "GRAPHMIND_ALL_PROJECTS",
    "GRAPHMIND_BASE_URL",
    "GRAPHMIND_DB",
    "GRAPHMIND_FILE",
    "GRAPHMIND_HISTORY",
    "GRAPHMIND_PERSONAL_FILE",
    "GRAPHMIND_PRICES",
    "GRAPHMIND_SEMANTIC",
    "GRAPHMIND_SEMANTIC_MODEL",
    "MEMORY_FILE_PATH",
    "XDG_DATA_HOME",
]


def user_settings() -> Path:
    return Path(os.getenv("CODEX_HOME") or Path.home() / ".codex") / "config.toml"


def approvals(path: Path, settings: Settings, own: Mapping[str, Entry]) -> dict[str, str]:
    """Returns Codex's key and hash for each hook in a file's `settings` that is exactly one of `own`."""
    found = {}
    for event, hook in own.items():
        label = _label(event)
        groups = part(part(settings, "hooks", dict), event, list)
        if (group := {"hooks": [hook]}) in groups:
            found[f"{path}:{label}:{groups.index(group)}:0"] = _hash(label, hook)
    return found


def hooks_by_key(path: Path, settings: Settings) -> Iterator[tuple[str, Entry]]:
    """Yields every hook in a file's `settings`, after the key of its approval. A key names the hook's position."""
    for event, groups in part(settings, "hooks", dict).items():
        for position, group in enumerate(groups if isinstance(groups, list) else ()):
            for inner, hook in enumerate(group_of(group) or ()):
                yield f"{path}:{_label(event)}:{position}:{inner}", hook


def moved_keys(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> dict[str, str | None]:
    """Returns the new key of each hook that has changed its position, and None for each that is gone."""
    keys = {id(hook): key for key, hook in after.items()}
    return {key: keys.get(id(hook)) for key, hook in before.items() if after.get(key) is not hook}


def set_approvals(user: Settings, *, moved: Mapping[str, str | None], new: Mapping[str, str]) -> None:
    state = part(part(user, "hooks", dict), "state", dict)
    taken = {key: dict(state.pop(key)) for key in moved if part(state, key, dict)}
    for key, approval in taken.items():
        if new_key := moved[key]:
            state[new_key] = approval
    if taken and not state:
        del user["hooks"]["state"]
        if not user["hooks"]:
            del user["hooks"]
    for key, digest in new.items():
        if part(state, key, dict).get("trusted_hash") != digest:
            put(user, ["hooks", "state", key, "trusted_hash"], digest)


def _label(event: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()


def _hash(label: str, hook: Entry) -> str:
    identity = json.dumps(
        {"event_name": label, "hooks": [hook | {"async": False}]},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"
