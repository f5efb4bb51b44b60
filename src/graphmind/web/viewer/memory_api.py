"""What the viewer asks about the memory, and the forms that it submits."""

from functools import lru_cache
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind import tools
from graphmind.memory.inputs import Count, Scope
from graphmind.memory.writing.forms import Form
from graphmind.text import unicode
from graphmind.text.shell import quoted
from graphmind.web.bodies import json_body
from graphmind.web.guard import require_writable
from graphmind.web.replies import answer
from graphmind.workspace import Workspace


# These come as bodies, since a name may be too long for an address.
class _Listing(msgspec.Struct):
    limit: Count
    type: str | None = None


class _Named(msgspec.Struct):
    name: str
    scope: Scope | None = None


class _Names(msgspec.Struct):
    names: list[str]


class _Scoped(msgspec.Struct):
    scope: Scope | None = None


class _Submitted(msgspec.Struct):
    change: Form


def routes(workspace: Workspace, read_only: bool) -> list[Route]:
    memory = workspace.memory
    browser = memory.browser

    def overview(_: Request) -> Response:
        return answer({**browser.overview(), "fileOption": unicode.repair(f"--file {quoted(str(memory.path))}")})

    async def entities(request: Request) -> Response:
        listing = await json_body(request, _Listing)
        return answer(await run_in_threadpool(browser.entities, listing.type, listing.limit))

    async def entity(request: Request) -> Response:
        return answer(await run_in_threadpool(browser.entity, (await json_body(request, _Named)).name))

    async def part(request: Request) -> Response:
        return answer(await run_in_threadpool(browser.part, (await json_body(request, _Names)).names))

    async def recall(request: Request) -> Response:
        """Of facts only, where the usual tool also searches past chats."""
        arguments = await json_body(request, dict[str, Any])
        return answer(await run_in_threadpool(tools.offered("memory")["recall"].call, workspace, arguments))

    @lru_cache(maxsize=2)
    def problems(scope: Scope, _revision: str) -> object:
        return memory.scoped(scope).check()

    async def check(request: Request) -> Response:
        scope = (await json_body(request, _Scoped)).scope or "project"
        return answer(await run_in_threadpool(lambda: problems(scope, browser.revision())))

    async def mendable(request: Request) -> Response:
        scope = (await json_body(request, _Scoped)).scope or "project"
        return answer(await run_in_threadpool(browser.mendable, scope))

    async def submit(request: Request) -> Response:
        require_writable(read_only)
        form = (await json_body(request, _Submitted)).change
        with memory.attributed("viewer"):
            return answer(await run_in_threadpool(memory.submit, form))

    async def purge_credentials(request: Request) -> Response:
        require_writable(read_only)
        named = await json_body(request, _Named)
        with memory.attributed("viewer"):
            return answer({"purged": await run_in_threadpool(memory.scoped(named.scope).purge_credentials, named.name)})

    posted = (entities, entity, part, recall, check, mendable, submit, purge_credentials)
    return [
        Route("/api/overview", overview),
        *(Route(f"/api/memory/{each.__name__.replace('_', '-')}", each, methods=["POST"]) for each in posted),
    ]
