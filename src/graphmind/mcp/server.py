"""The MCP server: a table of tools on the SDK's low-level `Server`."""

import logging
import re
from collections.abc import Mapping
from typing import Any

import anyio
import mcp_types as types
import msgspec
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.shared.exceptions import MCPError

from graphmind.errors import GraphmindError
from graphmind.mcp.declarations import SERVER, capabilities, offers_graph, tool_declaration
from graphmind.mcp.instructions import instructions
from graphmind.mcp.resource import GraphResource
from graphmind.text import unicode
from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace

logger = logging.getLogger(__name__)

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")


def build_server(workspace: Workspace, tools: Mapping[str, Tool]) -> Server[Any]:
    """Returns a server of these tools. It can hold many connections, over any transport."""
    # Writes take turns in the order that they arrived, so a relation sent just after its entity finds it.
    writing = anyio.CapacityLimiter(1)

    async def list_tools(_: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(
            tools=[types.Tool.model_validate(tool_declaration(tool)) for tool in tools.values()]
        )

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        if params.name not in tools:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool {params.name!r}. This server has: {', '.join(tools)}.")
        tool = tools[params.name]
        with workspace.memory.attributed(*_caller(context)):
            limiter = writing if tool.writes else None
            return await anyio.to_thread.run_sync(_result, tool, workspace, params.arguments, limiter=limiter)

    class DeclaredServer(Server[Any]):
        def get_capabilities(self, *_: object, **__: object) -> types.ServerCapabilities:
            return types.ServerCapabilities.model_validate(capabilities(tools))

    return DeclaredServer(
        SERVER["name"],
        version=SERVER["version"],
        title=SERVER["title"],
        instructions=instructions(workspace, tools),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        get_tool_input_schema=lambda name: tools[name].input_schema if name in tools else None,
        **(GraphResource(workspace.memory).handlers() if offers_graph(tools) else {}),
    )


def _caller(context: ServerRequestContext[Any]) -> tuple[str | None, str | None]:
    """Returns the client's name, and the run that the call is part of."""
    client = context.session.client_params
    trace = _TRACEPARENT.match(str((context.meta or {}).get("traceparent")))
    return client.client_info.name[:200] if client else None, f"run_{trace[1]}" if trace else None


def _result(tool: Tool, workspace: Workspace, arguments: Mapping[str, object] | None) -> types.CallToolResult:
    try:
        answer = tool.call(workspace, arguments)
        text = msgspec.json.encode(answer).decode()
    except GraphmindError as error:
        return _failure(str(error))
    except Exception as error:
        logger.exception("%s failed", tool.name)
        return _failure(f"{tool.name} failed on a fault in Graphmind: {error!r}. The server's log has the details.")
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=answer)


def _failure(message: str) -> types.CallToolResult:
    # A path may hold bytes that are not text, which the wire cannot carry.
    return types.CallToolResult(content=[types.TextContent(text=unicode.repair(message))], is_error=True)
