"""`graphmind mcp`."""

import gc
import signal

import click

from graphmind.cli.options import db_option, file_option, port_option, read_only_option, tools_option


@click.command()
@file_option
@db_option
@port_option
@tools_option
@read_only_option
def mcp(file: str | None, db: str | None, port: int, tools: str, read_only: bool) -> None:
    """Serve the tools to an MCP client over stdio."""
    # The SDK is imported late, since it takes a second that `graphmind --help` should not pay. What it makes lives
    # as long as the process, so the garbage collector need never walk through it.
    gc.disable()
    from graphmind.mcp import build_server, serve_stdio
    from graphmind.tools import offered
    from graphmind.workspace import Workspace

    gc.freeze()
    gc.enable()
    # Ctrl-C would otherwise wait for the thread that reads standard input. Stopping at any moment loses nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    serve_stdio(build_server(Workspace(file, db, port), offered(tools, read_only)))
