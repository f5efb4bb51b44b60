"""What the viewer asks about runs, totals and scores. These answers are whole, where a tool's are cut to fit."""

import re
from typing import Annotated, Any, TypeVar, get_origin

import msgspec
from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.errors import InputError
from graphmind.intake.files import archive
from graphmind.runs.analysis.findings import PROBLEM_TYPES
from graphmind.runs.filters import RunFilter, Sort, filter_arguments, parse_filter
from graphmind.runs.queries.api import Runs
from graphmind.runs.queries.context import DEFAULT_LIMIT
from graphmind.runs.queries.stats import DEFAULT_ROWS
from graphmind.runs.scores import new_score
from graphmind.runs.store.reading.totals import Order
from graphmind.text.hints import Hints, worded_by
from graphmind.text.names import camel_case
from graphmind.web.bodies import json_body
from graphmind.web.replies import answer
from graphmind.web.viewer import assets
from graphmind.web.viewer.content import content_of, with_content

S = TypeVar("S", bound=Struct)

# In bytes. Any program on this machine may post one, and JSON can grow fiftyfold when it is parsed.
_LONGEST_SCORE = 200_000


class PageHints(Hints):
    """The wording for a person in the viewer, who has a form for the filter and buttons for the next page."""

    def tool(self, name: str) -> str:
        return "The list of runs" if name == "list_runs" else name

    def left_out(self, runs: str) -> str:
        return f"{runs} are left out. To count them, choose a source under Filters."

    def read_on(self, **arguments: object) -> str:
        return "The charts leave out earlier runs." if "until" in arguments else ""


def parameter(request: Request, name: str) -> str:
    if name not in request.query_params:
        raise InputError(f"The query needs `{name}`.")
    return request.query_params[name]


def filter_of(request: Request) -> RunFilter:
    """Returns the filter in a request's query, where its arguments are named as a tool's are."""
    query = request.query_params
    given: dict[str, Any] = {
        name: query.getlist(camel_case(name)) if get_origin(type) is list else query.get(camel_case(name))
        for name, type, _ in filter_arguments()
    }
    return parse_filter(**given)


def query_of(request: Request, shape: type[S]) -> S:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(f"Bad query: {str(error).replace('`$.', '`')}.") from None


class _PageQuery(Struct):
    query: str = ""
    sort: Sort = "started"
    offset: Annotated[int, Meta(ge=0)] = 0
    limit: Annotated[int, Meta(ge=1)] = DEFAULT_LIMIT


class _StatsQuery(Struct):
    by: str = "app"
    sort: Order | None = None
    limit: Annotated[int, Meta(ge=1)] = DEFAULT_ROWS
    offset: Annotated[int, Meta(ge=0)] = 0


class _ScoreBody(Struct, rename="camel", forbid_unknown_fields=True):
    # `new_score` checks these, and says what each should be.
    run_id: Any = None
    name: Any = None
    value: Any = None
    comment: Any = None


def routes(runs: Runs) -> list[Route]:
    @worded_by(PageHints())
    def list_runs(request: Request) -> Response:
        return answer(runs.list_runs(filter_of(request), **msgspec.structs.asdict(query_of(request, _PageQuery))))

    @worded_by(PageHints())
    def list_chats(request: Request) -> Response:
        page = msgspec.structs.asdict(query_of(request, _PageQuery))
        return answer(runs.list_chats(filter_of(request), **page, said_only="said" in request.query_params))

    @worded_by(PageHints())
    def timeline(request: Request) -> Response:
        return answer(runs.timeline(parameter(request, "runId")))

    def instances(request: Request) -> Response:
        found = runs.instances(parameter(request, "runId"), request.query_params.getlist("instanceId"))
        return answer(with_content(found))

    def failure(request: Request) -> Response:
        return answer(runs.known_of_execution(parameter(request, "runId"), parameter(request, "instanceId")))

    async def content(request: Request) -> Response:
        """For the payloads of a paused call, which are not on record yet."""
        body = await json_body(request, dict[str, Any])
        return answer(await run_in_threadpool(content_of, body.get("payload")))

    def transcript(request: Request) -> Response:
        return answer(runs.transcript(parameter(request, "runId")))

    def download(request: Request) -> Response:
        run_id, as_page = parameter(request, "runId"), request.query_params.get("format") == "html"
        name = re.sub(r"[^A-Za-z0-9_-]", "_", run_id)[:100] + (".html" if as_page else ".jsonl")
        content = assets.run_page(runs, run_id) if as_page else b"".join(archive.lines(runs.store, run_id))
        return Response(
            content, 200, {"content-disposition": f'attachment; filename="{name}"'}, "application/octet-stream"
        )

    def stats(request: Request) -> Response:
        query = query_of(request, _StatsQuery)
        # Users' own programs ask here too.
        with worded_by(PageHints() if "forPage" in request.query_params else Hints()):
            return answer(
                runs.run_stats(query.by, filter_of(request), sort=query.sort, limit=query.limit, offset=query.offset)
            )

    async def score(request: Request) -> Response:
        """Takes a score from whoever may send spans, since an app's server sends both."""
        body = await json_body(request, _ScoreBody)
        given = new_score(body.run_id, body.name, body.value, body.comment)
        has_run = await run_in_threadpool(runs.store.add_score, given)
        return answer({"runId": given.run_id, "name": given.name, "value": given.value, "waitingForRun": not has_run})

    return [
        Route("/api/apps", lambda _: answer(runs.apps())),
        Route("/api/filter-choices", lambda _: answer({"labels": runs.labels(), "findings": PROBLEM_TYPES})),
        Route("/api/runs", list_runs),
        Route("/api/chats", list_chats),
        Route("/api/timeline", timeline),
        Route("/api/instances", instances),
        Route("/api/failure", failure),
        Route("/api/failure-name", lambda request: answer(runs.failure_name(parameter(request, "signature")))),
        Route("/api/content", content, methods=["POST"]),
        Route("/api/transcript", transcript),
        Route("/api/export", download),
        Route("/api/stats", stats),
        Route("/api/scores", score, methods=["POST"], max_body_size=_LONGEST_SCORE),
    ]
