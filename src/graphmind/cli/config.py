"""`graphmind config`: the set-up for an MCP client, ready to paste."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click

from graphmind import settings
from graphmind.cli.graph import remark
from graphmind.cli.options import db_option, file_option, port_option, read_only_option, tools_option
from graphmind.cli.output import print_json, print_text

_WHERE = {
    "claude-code": "Run this, or put its command and arguments in .mcp.json:",
    "claude-desktop": "Add this to claude_desktop_config.json (Settings > Developer > Edit Config):",
    "cursor": "Add this to .cursor/mcp.json, or to ~/.cursor/mcp.json for all projects:",
    "vscode": "Add this to .vscode/mcp.json:",
    "codex": "Add this to ~/.codex/config.toml:",
}


def _client_name(given: str) -> str:
    """So that a name such as "Claude Code" or "VS Code" is understood too."""
    return re.sub(r"[\s_]+", "-", given.lower()).replace("vs-code", "vscode")


@click.command(context_settings={"token_normalize_func": _client_name})
@click.argument("client", type=click.Choice(list(_WHERE)))
@file_option
@db_option
@port_option
@tools_option
@read_only_option
def config(client: str, file: str | None, db: str | None, port: int, tools: str, read_only: bool) -> None:
    """Print the set-up for an MCP client, with absolute paths."""
    database = str(settings.database(db))
    shown = settings.without_password(database)
    stores = ["--file", str(settings.graph_path(file)), "--db", shown]
    stores += ["--port", str(port)] if port != settings.DEFAULT_PORT else []
    limits = (["--tools", tools] if tools != "all" else []) + (["--read-only"] if read_only else [])
    program = _program()
    command, arguments = program[0], [*program[1:], "mcp", *stores, *limits]
    server = {"command": command, "args": arguments}

    remark(_WHERE[client])
    if client == "claude-code":
        print_text(_shell(["claude", "mcp", "add", "graphmind", "--", command, *arguments]))
    elif client == "codex":
        # JSON strings and arrays are TOML too.
        lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in server.items())
        print_text("\n".join(["[mcp_servers.graphmind]", *lines]))
    elif client == "vscode":
        print_json({"servers": {"graphmind": {"type": "stdio", **server}}})
    else:
        print_json({"mcpServers": {"graphmind": server}})
    if shown != database:
        remark("\nReplace *** with the database's password, or leave it out and keep it in ~/.pgpass.")
    remark(f"\nTo open the same stores in the viewer:\n{_shell([*program, 'serve', *stores])}")


def _program() -> list[str]:
    """Clients start servers with a bare PATH, so the command is named by its place."""
    script = Path(sys.executable).with_name("graphmind.exe" if sys.platform == "win32" else "graphmind")
    return [str(script)] if script.exists() else [sys.executable, "-m", "graphmind"]


def _shell(arguments: list[str]) -> str:
    return subprocess.list2cmdline(arguments) if sys.platform == "win32" else shlex.join(arguments)
