"""Starts the stdio server so that its client gets the tool list before the SDK has loaded."""

import gc
import itertools
import os
import sys
import threading
from collections.abc import Mapping
from importlib import import_module
from typing import BinaryIO

from graphmind.mcp.declarations import instructions
from graphmind.mcp.opening import Opening
from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace

_M_ARENA_MAX = -8


def launch(workspace: Workspace, tools: Mapping[str, Tool]) -> None:
    """Serves one client on standard input and output, until its input ends."""
    _share_one_heap()
    lines = _take_standard_input()
    opening = Opening(tools, instructions(workspace, tools))
    loading = threading.Thread(target=_load_sdk)
    loading.start()
    unread = opening.serve(lines, sys.stdout.buffer)
    loading.join()

    from graphmind.mcp.server import build_server
    from graphmind.mcp.stdio import serve_stdio

    serve_stdio(build_server(workspace, tools), itertools.chain(unread, lines))


def _load_sdk() -> None:
    # What the import makes lives as long as the process, so the garbage collector need never walk through it.
    gc.disable()
    import_module("graphmind.mcp.server")
    gc.freeze()
    gc.enable()


def _take_standard_input() -> BinaryIO:
    """Returns the client's messages, and leaves an empty input in their place, so that no child process reads them."""
    messages = os.fdopen(os.dup(0), "rb")
    empty = os.open(os.devnull, os.O_RDONLY)
    os.dup2(empty, 0)
    os.close(empty)
    return messages


def _share_one_heap() -> None:
    """Stops glibc from giving each thread a heap, which adds an eighth to the memory used at 100,000 entities."""
    import ctypes

    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_ARENA_MAX, 1)
