"""Claude Desktop. It knows no projects, and has no hooks."""

from pathlib import Path

from graphmind.assistants.assistant import Assistant


def _user_settings() -> Path:
    import platformdirs

    return platformdirs.user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json"


ASSISTANT = Assistant(
    name="claude-desktop",
    title="Claude Desktop",
    servers_file=_user_settings,
    paste_hint="Add this to claude_desktop_config.json (Settings > Developer > Edit Config):",
    next_step="Restart Claude Desktop.",
)
