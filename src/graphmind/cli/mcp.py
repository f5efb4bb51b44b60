"""`graphmind mcp`."""

import signal

import click

from graphmind import settings
from graphmind.cli.options import (
    assistants_file_option,
    db_option,
    personal_option,
    port_option,
    read_only_option,
    tools_option,
)
from graphmind.project import Scope, current_project, enter_checkout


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
    # Imported here, so that `graphmind --help` does not pay for them.
    from graphmind.mcp.launch import launch
    from graphmind.tools import offered
    from graphmind.workspace import Workspace

    # Ctrl-C would otherwise wait for the thread that reads standard input. Stopping at any moment loses nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if project:
        enter_checkout(project)
    own = current_project()
    scope = None if all_projects or settings.switch("GRAPHMIND_ALL_PROJECTS") else Scope(own.folder if own else "")
    launch(Workspace(file, db, port, personal=personal, scope=scope), offered(tools, read_only))
