"""`graphmind serve`."""

import threading
import webbrowser
from contextlib import suppress
from html import escape
from typing import TYPE_CHECKING

import click

from graphmind import settings
from graphmind.cli.options import (
    db_option,
    file_option,
    older_than_option,
    personal_option,
    port_option,
    read_only_option,
    tools_option,
)
from graphmind.cli.output import print_text, printable

if TYPE_CHECKING:
    from graphmind.web.server import WebServer

no_open_option = click.option("--no-open", is_flag=True, help="Do not open a browser.")


@click.command()
@port_option
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="Any but a loopback address needs GRAPHMIND_TOKEN."
)
@db_option
@file_option
@personal_option
@no_open_option
@click.option("--pause-on-error", is_flag=True, help="Pause every live call that fails.")
@older_than_option
@tools_option
@read_only_option
def serve(
    port: int,
    host: str,
    db: str | None,
    file: str | None,
    personal: str | None,
    no_open: bool,
    pause_on_error: bool,
    older_than: int | None,
    tools: str,
    read_only: bool,
) -> None:
    """Serve the viewer, and receive runs from agents."""
    from graphmind.debugger.model import Matcher
    from graphmind.web.app import Options
    from graphmind.web.server import WebServer

    server = WebServer(host, port, file, db, personal)
    server.debugger.start([Matcher(point="error")] if pause_on_error else [])
    announce(server, f"{server.workspace.links.base}/", no_open)
    server.run(Options(tools=tools, read_only=read_only, older_than=older_than))


def announce(server: "WebServer", link: str, no_open: bool) -> None:
    workspace = server.workspace
    lines = [
        f"Memory:  {workspace.memory.path}",
        *([f"Personal: {workspace.memory.personal.path}"] if workspace.memory.personal else []),
        *(
            ["The personal memory is left out, since others can reach this server."]
            if server.withholds_personal
            else []
        ),
        f"Runs:    {workspace.runs.store.database.name}",
        f"Record:  OTEL_EXPORTER_OTLP_ENDPOINT={workspace.links.base}",
        *([f"MCP:     {workspace.links.base}/mcp"] if server.access.token else []),
        "Open the viewer here, and press Ctrl-C to stop:",
    ]
    click.echo(printable("\n".join(lines)), err=True)
    print_text(link := server.owners_link(link))
    if not no_open:
        # A text browser would hold up the server.
        threading.Thread(
            target=webbrowser.open if server.access.token else _open_privately, args=[link], daemon=True
        ).start()


def _open_privately(link: str) -> None:
    """Opens a link with the secret through a private file, since every account can read the browser's command line."""
    page = settings.data_folder() / "open-viewer.html"
    with suppress(OSError):  # The printed link is still there.
        page.touch(mode=0o600)
        page.chmod(0o600)
        page.write_text(f'<meta charset="utf-8"><meta http-equiv="refresh" content="0; url={escape(link)}">', "utf-8")
        webbrowser.open(page.as_uri())
