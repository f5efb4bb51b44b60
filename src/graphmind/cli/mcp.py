"""`graphmind mcp`."""

import gc
import signal
import sys

import click

from graphmind.cli.options import db_option, file_option, port_option, read_only_option, tools_option

_M_ARENA_MAX = -8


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
    _share_one_heap()
    serve_stdio(build_server(Workspace(file, db, port), offered(tools, read_only)))


def _share_one_heap() -> None:
    """With glibc each worker thread keeps what it frees, which on a large graph adds a quarter to the memory used."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
