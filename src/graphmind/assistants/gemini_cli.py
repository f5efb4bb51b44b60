"""Gemini CLI's settings, hook events and transcripts."""

import os
from pathlib import Path

from graphmind.assistants.assistant import END, PROMPT, START, TOOL, Assistant, HookSettings


def _variable_files(folder: Path) -> list[str]:
    """It gives the variables in these to its servers and hooks."""
    return [".gemini/.env", ".env"] if os.path.isdir(folder / ".gemini") else []  # noqa: PTH112 (it may be closed to us)


ASSISTANT = Assistant(
    name="gemini-cli",
    title="Gemini CLI",
    aliases=("gemini",),
    servers_file=".gemini/settings.json",
    other_settings=_variable_files,
    paste_hint="Add this to .gemini/settings.json, or to ~/.gemini/settings.json for all projects:",
    next_step="Start Gemini CLI here. It reads .gemini only in a folder that you trust, and asks once.",
    hooks=HookSettings(
        file=".gemini/settings.json",
        events={"SessionStart": START, "BeforeAgent": PROMPT, "AfterTool": TOOL, "AfterAgent": END, "SessionEnd": END},
        # Its timeout is in milliseconds.
        fields={"name": "graphmind", "type": "command", "timeout": 3000},
    ),
    transcripts="tmp/*/chats/session-*.json*",
)
