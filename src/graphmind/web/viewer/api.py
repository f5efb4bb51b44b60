"""What the viewer asks for. It calls the same tools as assistants do, and has a few views of its own."""

import os
import re
from collections.abc import Callable
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind import __version__, settings, tools
from graphmind.errors import NotFoundError, StoreError
from graphmind.failures.identity import failure_id, notes_entity
from graphmind.text.shell import quoted
from graphmind.web.bodies import json_body
from graphmind.web.guard import require_writable
from graphmind.web.replies import answer
from graphmind.web.viewer import chats_api, memory_api, runs_api
from graphmind.web.viewer.runs_api import parameter
from graphmind.workspace import Workspace


def routes(workspace: Workspace, *, read_only: bool, has_token: bool) -> list[Route]:
    runs, store, memory = workspace.runs, workspace.runs.store, workspace.memory
    offered = tools.offered()
    location = _in_a_command(store.database.name)

    def status(request: Request) -> Response:
        return answer(
            {
                "version": __version__,
                "file": str(memory.path),
                "personalFile": memory.personal and str(memory.personal.path),
                "privateFile": str(memory.own["private"].path) if "private" in memory.own else None,
                "database": store.database.name,
                "baseUrl": workspace.links.base,
                "commandOptions": f"--db {quoted(location)} --port {request.scope['server'][1]}",
                "chooseDatabase": _choice_of_database(location),
                "readOnly": read_only,
                "deletesRuns": not (read_only or has_token),
            }
        )

    def changes(_: Request) -> Response:
        """Polled. Each value changes when its store does; a store that cannot be read gives its error instead."""
        return answer({"runs": _or_error(runs.revision), "memory": _or_error(memory.browser.revision)})

    async def call_tool(request: Request) -> Response:
        if (tool := offered.get(request.path_params["name"])) is None:
            raise NotFoundError(f"There is no such tool. The tools are: {', '.join(offered)}.")
        if tool.writes:
            require_writable(read_only)
        arguments = await json_body(request, dict[str, Any])
        with memory.attributed("viewer"):
            return answer(await run_in_threadpool(tool.call, workspace, arguments))

    def notes(request: Request) -> Response:
        app, node_id = runs.stored_app(parameter(request, "app")), parameter(request, "nodeId")
        found = {"entity": notes_entity(app, node_id), "notes": workspace.notes(app, node_id)}
        return answer({**found, "personal": memory.browser.personal_facts(node_id, failure_id(node_id, ""))})

    return [
        Route("/api/status", status),
        Route("/api/changes", changes),
        Route("/api/tools/{name}", call_tool, methods=["POST"]),
        Route("/api/notes", notes),
        *runs_api.routes(runs),
        *chats_api.routes(runs, read_only=read_only, has_token=has_token),
        *memory_api.routes(workspace, read_only),
    ]


def _in_a_command(database: str) -> str:
    """The database as a command names it. A password is left to PGPASSWORD."""
    return re.sub(r":\*\*\*(?=@)|(?<=[?&])\w*password=\*\*\*&?", "", database).rstrip("?&")


def _choice_of_database(location: str) -> str:
    """The line for a shell that makes an assistant's hooks record there, unless they do so anyway."""
    if location == str(settings.data_folder() / "runs.db"):
        return ""
    in_powershell = "$env:GRAPHMIND_DB = '" + location.replace("'", "''") + "'"
    return in_powershell if os.name == "nt" else f"export GRAPHMIND_DB={quoted(location)}"


def _or_error(revision: Callable[[], str]) -> str:
    try:
        return revision()
    except StoreError as error:
        return str(error)
