"""`graphmind mcp` and `mcp-proxy`."""

import signal
from contextlib import suppress
from pathlib import Path

import click

from graphmind import graph_location, settings
from graphmind.cli.options import (
    assistants_file_option,
    db_option,
    personal_option,
    port_option,
    read_only_option,
    tools_option,
    users_own,
)
from graphmind.project import RunScope, current_project, enter_checkout


@click.command()
@click.option("--project", metavar="FOLDER", help="Take relative paths from the top of this folder's git repository.")
@assistants_file_option
@personal_option
@db_option
@port_option
@tools_option
@read_only_option
@click.option("--all-projects", is_flag=True, help="Show other projects' runs too.  [default: GRAPHMIND_ALL_PROJECTS]")
def mcp(
    project: str | None,
    file: str | None,
    personal: str | None,
    db: str | None,
    port: int,
    tools: str,
    read_only: bool,
    all_projects: bool,
) -> None:
    """Serve the tools to an MCP client over stdio."""
    # Ctrl-C would otherwise wait for the thread that reads standard input. Stopping at any moment loses nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    started_in = None
    with suppress(OSError):  # The current folder may be gone.
        started_in = Path.cwd()
    if project:
        enter_checkout(users_own({"--project": project}).get("--project", "."))
    from graphmind.hooks import state, witness

    if parts := state.withheld_parts():
        with suppress(OSError):  # The tools need no data folder.
            witness.testify(Path.cwd(), parts)
    # Imported here, so that neither the witness nor `graphmind --help` waits for them.
    from graphmind.mcp.launch import launch
    from graphmind.tools import offered
    from graphmind.workspace import Workspace

    given = {"--file": file, "--db": db, "--personal": personal, "--all-projects": "" if all_projects else None}
    kept = users_own(given, started_in)
    file, db, personal = kept.get("--file"), kept.get("--db"), settings.personal_for_commands(kept.get("--personal"))
    if project:
        is_below = started_in is not None and started_in.is_relative_to(Path.cwd())
        file = str(graph_location.for_assistant(file, started_in if started_in and is_below else Path.cwd()))
    else:
        file = str(graph_location.find(file, starts_private=True))
    all_projects = "--all-projects" in kept
    own = current_project()
    scope = None if all_projects or settings.switch("GRAPHMIND_ALL_PROJECTS") else RunScope(own.folder if own else "")
    launch(Workspace(file, db, port, personal=personal, scope=scope), offered(tools, read_only))


@click.command("mcp-proxy", context_settings={"allow_interspersed_args": False})
@click.option("--name", help="The server's name.  [default: what it calls itself]")
@click.option("--app", help="The run's app.  [default: --name, or the command's script or package]")
@db_option
@click.argument("command", nargs=-1, required=True, type=click.UNPROCESSED)
def mcp_proxy(name: str | None, app: str | None, db: str | None, command: tuple[str, ...]) -> None:
    """Run a stdio MCP server and record its conversation: graphmind mcp-proxy -- COMMAND..."""
    from graphmind.proxy.mcp.relay import Relay
    from graphmind.proxy.programs import exit_as

    exit_as(Relay(command, name, app, users_own({"--db": db}).get("--db")).run())
