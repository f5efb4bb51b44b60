"""What the viewer asks about runs. These answers are whole, where a tool's would be cut to fit."""

import re
from typing import Annotated, Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.intake.files import archive
from graphmind.runs.analysis.findings import PROBLEM_TYPES
from graphmind.runs.filters import Sort
from graphmind.runs.queries import Runs
from graphmind.runs.queries.context import DEFAULT_LIMIT
from graphmind.web.bodies import json_body
from graphmind.web.replies import answer
from graphmind.web.viewer import assets
from graphmind.web.viewer.content import content_of, with_content
from graphmind.web.viewer.query import filter_of, parameter, query_of


class _PageQuery(msgspec.Struct):
    query: str = ""
    sort: Sort = "started"
    offset: Annotated[int, msgspec.Meta(ge=0)] = 0
    limit: Annotated[int, msgspec.Meta(ge=1)] = DEFAULT_LIMIT


def routes(runs: Runs) -> list[Route]:
    def list_runs(request: Request) -> Response:
        return answer(runs.list_runs(filter_of(request), **msgspec.structs.asdict(query_of(request, _PageQuery))))

    def timeline(request: Request) -> Response:
        return answer(runs.timeline(parameter(request, "runId")))

    def instances(request: Request) -> Response:
        found = runs.instances(parameter(request, "runId"), request.query_params.getlist("instanceId"))
        return answer(with_content(found))

    def failure(request: Request) -> Response:
        return answer(runs.known_failure(parameter(request, "runId"), parameter(request, "instanceId")))

    async def content(request: Request) -> Response:
        """For the payloads of a paused call, which are not on record yet."""
        body = await json_body(request, dict[str, Any])
        return answer(await run_in_threadpool(content_of, body.get("payload")))

    def transcript(request: Request) -> Response:
        return answer(runs.transcript(request.query_params.get("runId"), request.query_params.get("conversationId")))

    def conversation(request: Request) -> Response:
        return answer(runs.conversation(parameter(request, "conversationId")))

    def download(request: Request) -> Response:
        run_id, as_page = parameter(request, "runId"), request.query_params.get("format") == "html"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", run_id)[:100] + (".html" if as_page else ".jsonl")
        content = assets.run_page(runs, run_id) if as_page else b"".join(archive.lines(runs.store, run_id))
        return Response(
            content, 200, {"content-disposition": f'attachment; filename="{name}"'}, "application/octet-stream"
        )

    return [
        Route("/api/apps", lambda _: answer(runs.apps())),
        Route("/api/filter-choices", lambda _: answer({"labels": runs.labels(), "findings": PROBLEM_TYPES})),
        Route("/api/runs", list_runs),
        Route("/api/timeline", timeline),
        Route("/api/instances", instances),
        Route("/api/failure", failure),
        Route("/api/content", content, methods=["POST"]),
        Route("/api/transcript", transcript),
        Route("/api/conversation", conversation),
        Route("/api/export", download),
    ]
