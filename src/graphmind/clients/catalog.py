"""The clients that Graphmind can set up: where each keeps its MCP servers and hooks, and how it writes them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import platformdirs

from graphmind.clients import codex, formats
from graphmind.clients.command import ServerCommand


@dataclass(frozen=True, kw_only=True)
class Hooks:
    file: str
    # What each hook has beside its command. Graphmind ends itself sooner: the timeout is for a machine that is stuck.
    fields: Mapping[str, object] = field(default_factory=lambda: {"type": "command", "timeout": 3})
    # Whether an event lists groups of hooks, and not the hooks themselves.
    grouped: bool = True
    # What else the file must say.
    required: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Client:
    title: str
    # What `config` prints: where to paste, and what.
    paste_hint: str
    paste_text: Callable[[ServerCommand], str] = formats.json_settings
    # Where `init` puts the server, from the repository's top. None for a client that knows no projects.
    servers_file: str | None
    section: str = "mcpServers"
    server_fields: Mapping[str, object] = field(default_factory=dict)
    # How the server's arguments name the project's folder.
    project: str = "."
    hooks: Hooks | None = None
    # What the user must do after `init`.
    next_step: str


def desktop_settings() -> Path:
    return platformdirs.user_config_path("Claude", appauthor=False, roaming=True) / "claude_desktop_config.json"


CLIENTS = {
    "claude-code": Client(
        title="Claude Code",
        paste_hint="Run this, or put its command and arguments in .mcp.json:",
        paste_text=formats.claude_command,
        servers_file=".mcp.json",
        server_fields={"type": "stdio"},
        hooks=Hooks(file=".claude/settings.json"),
        next_step="Start Claude Code here. It asks once whether to use this project's MCP server.",
    ),
    "claude-desktop": Client(
        title="Claude Desktop",
        paste_hint="Add this to claude_desktop_config.json (Settings > Developer > Edit Config):",
        servers_file=None,
        next_step="Restart Claude Desktop.",
    ),
    "cursor": Client(
        title="Cursor",
        paste_hint="Add this to .cursor/mcp.json, or to ~/.cursor/mcp.json for all projects:",
        paste_text=partial(formats.json_settings, type="stdio"),
        servers_file=".cursor/mcp.json",
        server_fields={"type": "stdio"},
        project="${workspaceFolder}",
        # On Windows, Cursor first spends a second on starting PowerShell.
        hooks=Hooks(file=".cursor/hooks.json", fields={"timeout": 5}, grouped=False, required={"version": 1}),
        next_step="Open this folder in Cursor, and turn the server on in its MCP settings.",
    ),
    "vscode": Client(
        title="VS Code",
        paste_hint="Add this to .vscode/mcp.json:",
        paste_text=partial(formats.json_settings, section="servers", type="stdio"),
        servers_file=".vscode/mcp.json",
        section="servers",
        server_fields={"type": "stdio"},
        project="${workspaceFolder}",
        hooks=Hooks(file=".github/hooks/graphmind.json", grouped=False, required={"version": 1}),
        next_step="Open this folder in VS Code. It asks once whether to trust the server.",
    ),
    "codex": Client(
        title="Codex",
        paste_hint="Add this to ~/.codex/config.toml:",
        paste_text=formats.codex_table,
        servers_file=".codex/config.toml",
        section="mcp_servers",
        server_fields={"env_vars": codex.SERVER_VARIABLES},
        hooks=Hooks(file=".codex/hooks.json"),
        next_step="Start Codex here. It reads .codex only in a folder that you trust, and asks once; "
        "`codex exec` takes --trust.",
    ),
    "gemini-cli": Client(
        title="Gemini CLI",
        paste_hint="Add this to .gemini/settings.json, or to ~/.gemini/settings.json for all projects:",
        servers_file=".gemini/settings.json",
        # Its timeout is in milliseconds.
        hooks=Hooks(file=".gemini/settings.json", fields={"name": "graphmind", "type": "command", "timeout": 3000}),
        next_step="Start Gemini CLI here. It reads .gemini only in a folder that you trust, and asks once.",
    ),
}
