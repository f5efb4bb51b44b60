"""Codex's settings, hook events and transcripts."""

import json
import os
from pathlib import Path
from typing import Any

from graphmind.assistants.assistant import END, PROMPT, START, TOOL, Approvals, Assistant, HookSettings, ServerCommand
from graphmind.text.names import words_of

# Codex gives an MCP server only the environment variables that its settings name.
_SERVER_VARIABLES = [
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
# Codex's own default is 10 seconds.
_INSTALL_SECONDS = 120


def _server_table(server: ServerCommand) -> str:
    def line(key: str, value: object) -> str:
        # JSON's strings and arrays are TOML too, except that TOML also escapes DEL.
        return f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")

    lines = ["[mcp_servers.graphmind]", line("command", server.command), line("args", server.args)]
    if server.installs:
        lines.append(line("startup_timeout_sec", _INSTALL_SECONDS))
    return "\n".join([*lines, *(line(f"env.{name}", value) for name, value in server.env.items())])


def _approval(event: str, hook: dict[str, Any]) -> dict[str, str]:
    import hashlib

    identity = {"event_name": _label(event), "hooks": [hook | {"async": False}]}
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"trusted_hash": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"}


def _label(event: str) -> str:
    return "_".join(words_of(event)).lower()


ASSISTANT = Assistant(
    name="codex",
    title="Codex",
    aliases=("codex-cli",),
    servers_file=".codex/config.toml",
    section="mcp_servers",
    server_fields={"env_vars": _SERVER_VARIABLES},
    paste_hint="Add this to ~/.codex/config.toml:",
    paste_text=_server_table,
    next_step="Start Codex here. It reads .codex only in a folder that you trust, and asks once; "
    "`codex exec` takes --trust.",
    hooks=HookSettings(
        file=".codex/hooks.json",
        events={"SessionStart": START, "UserPromptSubmit": PROMPT, "PostToolUse": TOOL, "Stop": END, "SessionEnd": END},
        approvals=Approvals(
            file=lambda: Path(os.getenv("CODEX_HOME") or Path.home() / ".codex") / "config.toml",
            table=("hooks", "state"),
            key=lambda path, event, group, hook: f"{path}:{_label(event)}:{group}:{hook}",
            fields=_approval,
            how_to_review="Review them with /hooks in Codex.",
        ),
    ),
    transcripts="sessions/*/*/*/rollout-*.jsonl",
)
