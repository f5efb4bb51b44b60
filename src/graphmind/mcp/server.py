"""The MCP server on the SDK's low-level `Server`: the tools, the graph as a resource, and the HTTP transport."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

import anyio
import mcp_types as types
import msgspec
from anyio.abc import TaskStatus
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ResourceUpdated
from mcp.shared.exceptions import MCPError
from mcp_types.version import MODERN_PROTOCOL_VERSIONS
from starlette.types import ASGIApp

from graphmind.errors import GraphmindError
from graphmind.mcp.declarations import (
    GRAPH_RESOURCE,
    SERVER,
    capabilities,
    instructions,
    offers_graph,
    tool_declaration,
)
from graphmind.memory import Memory
from graphmind.text import unicode
from graphmind.tools.tool import Tool
from graphmind.workspace import Workspace

logger = logging.getLogger(__name__)

_TRACEPARENT = re.compile(r"[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-[0-9a-f]{16}-[0-9a-f]{2}")

URI = GRAPH_RESOURCE["uri"]

_POLL_SECONDS = 0.2
_RESOURCE_NOT_FOUND = -32002  # The error code in the revisions of MCP that begin with a handshake.
_SUBSCRIPTION = "graphmind.subscription"

Context = ServerRequestContext[Any]

_MAX_REQUEST_BYTES = 64 * 1024 * 1024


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


class GraphResource:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def handlers(self) -> dict[str, Any]:
        return {
            "on_list_resources": self._list,
            "on_list_resource_templates": self._list_templates,
            "on_read_resource": self._read,
            "on_subscribe_resource": self._subscribe,
            "on_unsubscribe_resource": self._unsubscribe,
            "on_subscriptions_listen": self._listen,
        }

    async def _list(self, context: Context, params: object) -> types.ListResourcesResult:
        return types.ListResourcesResult(resources=[types.Resource.model_validate(GRAPH_RESOURCE)])

    async def _list_templates(self, context: Context, params: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def _read(self, context: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
        _check(context, params.uri)
        try:
            text = await anyio.to_thread.run_sync(lambda: msgspec.json.encode(self._memory.read_graph()).decode())
        except GraphmindError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        contents = types.TextResourceContents(uri=URI, mime_type="application/json", text=text)
        return types.ReadResourceResult(contents=[contents])

    async def _subscribe(self, context: Context, params: types.SubscribeRequestParams) -> types.EmptyResult:
        _check(context, params.uri)
        # The SDK shows low-level handlers the connection's state and teardown only through this attribute.
        connection = context.session._connection
        if _SUBSCRIPTION not in connection.state:
            subscription = connection.state[_SUBSCRIPTION] = AsyncExitStack()
            connection.exit_stack.push_async_callback(subscription.aclose)
            await subscription.enter_async_context(self._watching(lambda: connection.send_resource_updated(URI)))
        return types.EmptyResult()

    async def _unsubscribe(self, context: Context, params: types.UnsubscribeRequestParams) -> types.EmptyResult:
        _check(context, params.uri)
        if subscription := context.session._connection.state.pop(_SUBSCRIPTION, None):
            await subscription.aclose()
        return types.EmptyResult()

    async def _listen(
        self, context: Context, params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """Serves a subscription of revision 2026-07-28 or later, which is a request that stays open."""
        bus = InMemorySubscriptionBus()
        async with AsyncExitStack() as subscription:
            if URI in (params.notifications.resource_subscriptions or ()):
                await subscription.enter_async_context(self._watching(lambda: bus.publish(ResourceUpdated(URI))))
            return await ListenHandler(bus)(context, params)

    @asynccontextmanager
    async def _watching(self, notify: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
        async def watch(seen: str | None) -> None:
            while True:
                await anyio.sleep(_POLL_SECONDS)
                if (revision := await self._revision()) != seen:
                    seen = revision
                    await notify()

        # A plain task, since it outlives the request that starts it.
        task = asyncio.create_task(watch(await self._revision()))
        try:
            yield
        finally:
            task.cancel()

    async def _revision(self) -> str | None:
        try:
            return await anyio.to_thread.run_sync(self._memory.revision)
        except GraphmindError:
            return None


def _check(context: Context, uri: str) -> None:
    if uri != URI:
        code = types.INVALID_PARAMS if context.protocol_version in MODERN_PROTOCOL_VERSIONS else _RESOURCE_NOT_FOUND
        raise MCPError(code, f"Unknown resource {uri!r}. This server has: {URI}.", {"uri": uri})


async def serve_http(workspace: Workspace, tools: Mapping[str, Tool], *, task_status: TaskStatus[ASGIApp]) -> None:
    """Serves MCP through the ASGI app given to `task_status`. It needs the web server's guard before it."""
    sessions = StreamableHTTPSessionManager(build_server(workspace, tools), max_request_body_size=_MAX_REQUEST_BYTES)
    async with sessions.run():
        task_status.started(sessions.handle_request)
        await anyio.sleep_forever()
