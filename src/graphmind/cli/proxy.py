"""`graphmind mcp-proxy`."""

import click

from graphmind.cli.options import db_option, users_own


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
