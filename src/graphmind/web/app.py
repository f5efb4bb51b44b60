"""All routes behind the guard, and the work that goes on between requests."""

import logging
import time
from asyncio import CancelledError
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from importlib import import_module

import anyio
from anyio.abc import TaskGroup
from msgspec import Struct
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind import tools
from graphmind.errors import GraphmindError, InputError, NotFoundError, StoreError
from graphmind.intake.otlp.limits import TooManyError
from graphmind.memory.scopes import PersonalError
from graphmind.runs.model import SECOND
from graphmind.runs.queries.api import Runs
from graphmind.runs.queries.refresh import refresh_changed
from graphmind.runs.store import Store
from graphmind.tools.tool import Tool
from graphmind.web import ingest, receivers, replies, sign_in
from graphmind.web.access import Access
from graphmind.web.bodies import BodyLimits, over_the_limit
from graphmind.web.guard import Guard
from graphmind.web.viewer import api, assets
from graphmind.web.viewer.debug import Debugger
from graphmind.workspace import Workspace

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 0.2
# The server adds up changed runs once no write has come for a moment, or at the latest after a minute.
_QUIET_SECONDS, _LONGEST_BEHIND = 2, 60
# Few enough not to hold up the server's exit.
_ADDED_UP_AT_ONCE = 500


class Options(Struct, kw_only=True):
    tools: str = "all"
    read_only: bool = False
    # In nanoseconds.
    older_than: int | None = None


def create_app(workspace: Workspace, access: Access, debugger: Debugger, options: Options) -> Starlette:
    store = workspace.runs.store

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[dict[str, object]]:
        with suppress(CancelledError):  # A second Ctrl-C cancels this too.
            async with debugger.alive(), anyio.create_task_group() as background:
                background.start_soon(_keep_checkpointing, store)
                background.start_soon(_keep_adding_up, workspace.runs)
                if options.older_than is not None:
                    background.start_soon(_keep_pruning, store, options.older_than)
                yield {"background": background}
                background.cancel_scope.cancel()
        store.close()

    routes: list[BaseRoute] = [
        Route("/", lambda _: FileResponse(assets.STATIC / "index.html")),
        Route("/viewer.js", lambda _: Response(assets.script("main.js"), media_type="text/javascript")),
        Route("/viewer.css", lambda _: Response(assets.style(), media_type="text/css")),
        Route("/health", _health),
        Mount("/static", StaticFiles(directory=assets.STATIC)),
        sign_in.route(access),
        *receivers.routes(store),
        *debugger.routes(),
        ingest.route(store, debugger.id),
        *api.routes(workspace, read_only=options.read_only, has_token=bool(access.token)),
    ]
    if access.token:
        routes.append(Route("/mcp", McpMount(workspace, tools.offered(options.tools, options.read_only))))
    return Starlette(
        routes=routes,
        middleware=[Middleware(Guard, access), Middleware(AnswerWhenStopping), Middleware(BodyLimits)],
        exception_handlers=dict.fromkeys((GraphmindError, HTTPException, ClientDisconnect), _failure),
        lifespan=lifespan,
    )


async def _health(_: Request) -> Response:
    return replies.answer({"status": "ok"})


async def _failure(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        detail = over_the_limit(request.scope) if error.status_code == 413 else error.detail
        if error.status_code == 404 and replies.is_grpc_call(request):
            detail = "Over gRPC this server takes only OTLP's traces, logs and metrics."
        return replies.failure(request, error.status_code, detail, error.headers)
    if isinstance(error, TooManyError):
        return replies.failure(request, 413, str(error))
    if isinstance(error, StoreError):
        if replies.is_from_exporter(request):
            logger.warning("%s", error)  # Exporters seldom show a reply's text.
        return replies.failure(request, 503, str(error), replies.RETRY_SOON)
    if isinstance(error, PersonalError):
        return replies.answer({"error": str(error), "personal": error.text}, 400)
    message = str(error) if isinstance(error, InputError | NotFoundError) else "The request was cut short."
    return replies.failure(request, 404 if isinstance(error, NotFoundError) else 400, message)


async def _keep_checkpointing(store: Store) -> None:
    """Soon after each write the database's file is whole by itself, should someone move it or the power fail."""
    while True:
        await anyio.sleep(_IDLE_SECONDS)
        with suppress(StoreError):  # The next request reports it.
            await anyio.to_thread.run_sync(store.database.checkpoint_if_idle)
            await anyio.to_thread.run_sync(store.database.erase_scraps_if_idle)


async def _keep_adding_up(runs: Runs) -> None:
    """Keeps the totals close behind the runs, so that no question has many runs to add up first."""
    seen, caught_up = "", time.monotonic()
    while True:
        await anyio.sleep(_QUIET_SECONDS)
        # The next question meets the same error, and its answer reports it.
        with suppress(GraphmindError):
            await anyio.to_thread.run_sync(runs.store.recheck, _QUIET_SECONDS)
            before, seen = seen, await anyio.to_thread.run_sync(runs.revision)
            if seen == before or time.monotonic() > caught_up + _LONGEST_BEHIND:
                while await anyio.to_thread.run_sync(refresh_changed, runs.store, _ADDED_UP_AT_ONCE):
                    pass
                caught_up = time.monotonic()


async def _keep_pruning(store: Store, older_than: int) -> None:
    while True:
        try:
            await anyio.to_thread.run_sync(store.prune, None, older_than)
        except StoreError as error:
            logger.warning("%s", error)
        await anyio.sleep(min(max(1, older_than / SECOND / 10), 3600))


class AnswerWhenStopping:
    """Middleware that answers 503 when uvicorn cancels a request, so that an exporter sends it again.

    uvicorn itself would print a traceback and answer 500, at which an exporter drops its spans.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_answered = False

        async def send_noted(message: Message) -> None:
            nonlocal has_answered
            has_answered = True
            await send(message)

        try:
            await self._app(scope, receive, send_noted)
        except CancelledError:
            if scope["type"] == "http" and not has_answered:
                reply = replies.failure(HTTPConnection(scope), 503, "The server is stopping.", replies.RETRY_SOON)
                await reply(scope, receive, send)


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
                await anyio.to_thread.run_sync(import_module, "graphmind.mcp.server")
                from graphmind.mcp.server import serve_http

                self._app = await background.start(serve_http, self._workspace, self._tools)
            return self._app
