"""`graphmind mcp`."""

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
    # Imported late: the SDK takes a second, which `graphmind --help` should not pay.
    from graphmind.mcp import build_server, serve_stdio
    from graphmind.tools import offered
    from graphmind.workspace import Workspace

    serve_stdio(build_server(Workspace(file, db, port), offered(tools, read_only)))
