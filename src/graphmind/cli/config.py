"""`graphmind config`: the set-up for an MCP client, ready to paste."""

import json
import re

import click

from graphmind import settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import Assistant, ServerCommand
from graphmind.cli.graph import remark
from graphmind.cli.options import db_option, file_option, personal_option, port_option, read_only_option, tools_option
from graphmind.cli.output import print_text
from graphmind.clients.command import server_command
from graphmind.text.shell import shell_line


def client_name(given: str) -> str:
    """Returns a client's name as it is listed, so that "Claude Code" or "VS Code" is understood too."""
    name = re.sub(r"[\s_]+", "-", given.lower())
    return next((each.name for each in ASSISTANTS.values() if name in each.aliases), name)


@click.command(context_settings={"token_normalize_func": client_name})
@click.argument("client", type=click.Choice(list(ASSISTANTS)))
@file_option
@personal_option
@db_option
@port_option
@tools_option
@read_only_option
def config(
    client: str, file: str | None, personal: str | None, db: str | None, port: int, tools: str, read_only: bool
) -> None:
    """Print the set-up for an MCP client, with absolute paths and the settings in force."""
    database = settings.database(db)
    postgres = isinstance(database, str)
    shown = settings.without_password(str(database))
    stores = ["--file", str(settings.graph_path(file)), "--db", shown]
    stores += ["--personal", str(settings.personal_path(personal))] if personal else []
    stores += ["--port", str(port)] if port != settings.DEFAULT_PORT else []
    limits = (["--tools", tools] if tools != "all" else []) + (["--read-only"] if read_only else [])
    server = server_command(["mcp", *stores, *limits], postgres=postgres)
    viewer = server_command(["serve", *stores], postgres=postgres)

    remark(ASSISTANTS[client].paste_hint)
    print_text(_paste_text(ASSISTANTS[client], server))
    if shown != str(database):
        remark("\nReplace *** with the database's password, or leave it out and keep it in ~/.pgpass.")
    remark(f"\nTo open the same stores in the viewer:\n{shell_line([viewer.command, *viewer.args])}")


def _paste_text(assistant: Assistant, server: ServerCommand) -> str:
    if assistant.paste_text:
        return assistant.paste_text(server)
    entry = {**assistant.server_fields, **server.as_entry()}
    return json.dumps({assistant.section: {"graphmind": entry}}, ensure_ascii=False, indent=2)
