"""`graphmind mcp-proxy`."""

import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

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

    exit_as(Relay(command, name, app, users_own({"--db": db}).get("--db")).run())


def exit_as(code: int) -> NoReturn:
    """Ends this process as a child ended. A negative code is a signal's number."""
    if code < 0:
        # Our parent sees the same signal as it would have without us.
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    # Windows has exit codes such as 0xC0000005, which Python can pass on only as signed numbers.
    sys.exit(code - 2**32 if code >= 2**31 else code)
