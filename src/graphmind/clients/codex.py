"""Codex runs a hook only if the user's own settings hold its hash. This module works those out."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from graphmind.clients.entries import Entry
from graphmind.clients.files import Settings, part, put

# Codex gives an MCP server only the environment variables that its settings name.
SERVER_VARIABLES = [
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
        label = re.sub(r"(?<=.)(?=[A-Z])", "_", event).lower()
        groups = part(part(settings, "hooks", dict), event, list)
        if (group := {"hooks": [hook]}) in groups:
            found[f"{path}:{label}:{groups.index(group)}:0"] = _hash(label, hook)
    return found


def set_approvals(user: Settings, *, old: Mapping[str, str], new: Mapping[str, str]) -> None:
    state = part(part(user, "hooks", dict), "state", dict)
    withdrawn = [key for key in old if key not in new and key in state]
    for key in withdrawn:
        del state[key]
    if withdrawn and not state:
        del user["hooks"]["state"]
        if not user["hooks"]:
            del user["hooks"]
    for key, digest in new.items():
        if part(state, key, dict).get("trusted_hash") != digest:
            put(user, ["hooks", "state", key, "trusted_hash"], digest)


def _hash(label: str, hook: Entry) -> str:
    identity = json.dumps(
        {"event_name": label, "hooks": [hook | {"async": False}]},
        sort_keys=True,
        separators=(",", ":"),
        ensure_ascii=False,
    )
    return f"sha256:{hashlib.sha256(identity.encode()).hexdigest()}"
