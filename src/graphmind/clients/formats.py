"""The texts that `graphmind config` prints: a server, declared in each client's way."""

import json

from graphmind.clients.command import ServerCommand
from graphmind.text.shell import shell_line

# Codex's own default is 10 seconds.
_INSTALL_SECONDS = 120


def _entry(server: ServerCommand) -> dict[str, object]:
    return {"command": server.command, "args": server.args, **({"env": server.env} if server.env else {})}


def json_settings(server: ServerCommand, section: str = "mcpServers", **fields: str) -> str:
    return json.dumps({section: {"graphmind": fields | _entry(server)}}, ensure_ascii=False, indent=2)


def claude_command(server: ServerCommand) -> str:
    variables = [word for name, value in server.env.items() for word in ("--env", f"{name}={value}")]
    words = ["claude", "mcp", "add", "graphmind", *variables, "--", server.command, *server.args]
    if not "".join(words).isprintable():
        # A control character cannot be pasted into a shell, but its JSON escape can.
        words = ["claude", "mcp", "add-json", "graphmind", json.dumps({"type": "stdio"} | _entry(server))]
    return shell_line(words)


def codex_table(server: ServerCommand) -> str:
    def line(key: str, value: object) -> str:
        # JSON's strings and arrays are TOML too, except that TOML also escapes DEL.
        return f"{key} = {json.dumps(value, ensure_ascii=False)}".replace("\x7f", "\\u007f")

    lines = ["[mcp_servers.graphmind]", line("command", server.command), line("args", server.args)]
    if server.installs:
        lines.append(line("startup_timeout_sec", _INSTALL_SECONDS))
    return "\n".join([*lines, *(line(f"env.{name}", value) for name, value in server.env.items())])
