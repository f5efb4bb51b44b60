"""MCP over Streamable HTTP. The SDK takes a second to import, so it is loaded at the first request."""

from collections.abc import Mapping
from importlib import import_module

import anyio
from anyio.abc import TaskGroup
from starlette.types import ASGIApp, Receive, Scope, Send

from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace


class McpMount:
    def __init__(self, workspace: Workspace, tools: Mapping[str, Tool]) -> None:
        self._workspace = workspace
        self._tools = tools
        self._starting = anyio.Lock()
        self._app: ASGIApp | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._app or await self._start(scope["state"]["background"]))(scope, receive, send)

    async def _start(self, background: TaskGroup) -> ASGIApp:
        async with self._starting:
            if self._app is None:
                await anyio.to_thread.run_sync(import_module, "graphmind.mcp.http")
                from graphmind.mcp.http import serve_http

                self._app = await background.start(serve_http, self._workspace, self._tools)
            return self._app
