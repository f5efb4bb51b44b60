"""Starts the stdio server, and answers a client's first requests while the SDK loads, which takes about a second.

Only the handshake and the lists are answered, and only when plainly well formed on a known revision. The first line
that is anything else ends the opening, and the SDK serves the rest. A test holds these answers equal to the SDK's.
"""

import gc
import itertools
import os
import sys
import threading
from collections.abc import Iterable, Mapping
from importlib import import_module
from typing import Any, BinaryIO, Literal

import msgspec

from graphmind.mcp.declarations import (
    GRAPH_RESOURCE,
    REPEATED_ID,
    SERVER,
    capabilities,
    instructions,
    offers_graph,
    tool_declaration,
)
from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace

_M_ARENA_MAX = -8

_HANDSHAKE_REVISIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_STATELESS_REVISION = "2026-07-28"
_PREFIX = "io.modelcontextprotocol/"

Result = dict[str, Any]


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


class _OpeningClient(msgspec.Struct):
    name: str
    version: str


class _OpeningMeta(msgspec.Struct):
    revision: str | None = msgspec.field(default=None, name=f"{_PREFIX}protocolVersion")
    capabilities: dict[str, dict[str, Any]] | None = msgspec.field(default=None, name=f"{_PREFIX}clientCapabilities")
    client: _OpeningClient | None = msgspec.field(default=None, name=f"{_PREFIX}clientInfo")


class _OpeningParams(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    protocol_version: str | None = None
    capabilities: dict[str, dict[str, Any]] | None = None
    client_info: _OpeningClient | None = None
    meta: _OpeningMeta = msgspec.field(default_factory=_OpeningMeta, name="_meta")


class _OpeningMessage(msgspec.Struct):
    jsonrpc: Literal["2.0"]
    method: str
    id: int | str | msgspec.UnsetType = msgspec.UNSET
    params: _OpeningParams = msgspec.field(default_factory=_OpeningParams)


class Opening:
    def __init__(self, tools: Mapping[str, Tool], instructions: str) -> None:
        self._about = {"capabilities": capabilities(tools), "instructions": instructions}
        self._lists: dict[str, Result] = {"tools/list": {"tools": [tool_declaration(tool) for tool in tools.values()]}}
        if offers_graph(tools):
            self._lists["resources/list"] = {"resources": [GRAPH_RESOURCE]}
            self._lists["resources/templates/list"] = {"resourceTemplates": []}

    def serve(self, lines: Iterable[bytes], output: BinaryIO) -> list[bytes]:
        """Answers until a line needs the SDK. Returns what the SDK must read first, which ends with that line."""
        for_sdk: list[bytes] = []
        revision = None
        for line in lines:
            try:
                message = msgspec.json.decode(line, type=_OpeningMessage)
            except (msgspec.DecodeError, RecursionError, UnicodeError):
                return [*for_sdk, line]
            if message.id is msgspec.UNSET and message.method == "notifications/initialized":
                for_sdk.append(line)
                continue
            if message.id is msgspec.UNSET or (result := self._result(message, revision)) is None:
                return [*for_sdk, line]
            output.write(msgspec.json.encode({"jsonrpc": "2.0", "id": message.id, "result": result}) + b"\n")
            output.flush()
            if revision is None:
                # The first request tells the SDK the connection's revision and client.
                revision = result.get("protocolVersion", _STATELESS_REVISION)
                request = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
                for_sdk.append(msgspec.json.encode({**request, "id": REPEATED_ID}))
        return for_sdk

    def _result(self, request: _OpeningMessage, revision: str | None) -> Result | None:
        params = request.params
        if request.method == "initialize":
            return self._handshake(params) if revision is None else None
        if revision in _HANDSHAKE_REVISIONS:
            return self._lists.get(request.method) if params.meta.revision is None else None
        if params.meta.revision == _STATELESS_REVISION and params.meta.capabilities is not None:
            return self._stateless(request.method)
        return None

    def _handshake(self, params: _OpeningParams) -> Result | None:
        if params.protocol_version not in _HANDSHAKE_REVISIONS or params.capabilities is None or not params.client_info:
            return None
        return {"protocolVersion": params.protocol_version, "serverInfo": SERVER, **self._about}

    def _stateless(self, method: str) -> Result | None:
        discovery = {"supportedVersions": [_STATELESS_REVISION], **self._about}
        result = discovery if method == "server/discover" else self._lists.get(method)
        envelope = {"resultType": "complete", "cacheScope": "private", "ttlMs": 0}
        return result and {**result, **envelope, "_meta": {f"{_PREFIX}serverInfo": SERVER}}
