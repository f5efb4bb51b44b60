"""The routes for the totals of many runs, and for giving a run a score."""

from typing import Annotated, Any

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.runs.queries import Runs
from graphmind.runs.queries.stats import DEFAULT_ROWS
from graphmind.runs.scores import new_score
from graphmind.runs.store.reading.totals import Order
from graphmind.web.bodies import json_body
from graphmind.web.replies import answer
from graphmind.web.viewer.query import filter_of, query_of

# In bytes. Any program on this machine may post one, and JSON can grow fiftyfold when it is parsed.
_LONGEST_SCORE = 200_000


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
    def stats(request: Request) -> Response:
        query = query_of(request, _StatsQuery)
        return answer(
            runs.run_stats(query.by, filter_of(request), sort=query.sort, limit=query.limit, offset=query.offset)
        )

    async def score(request: Request) -> Response:
        """Takes a score from whoever may send spans, since an app's server sends both."""
        body = await json_body(request, _ScoreBody)
        given = new_score(body.run_id, body.name, body.value, body.comment)
        has_run = await run_in_threadpool(runs.store.add_score, given)
        return answer({"runId": given.run_id, "name": given.name, "value": given.value, "waitingForRun": not has_run})

    return [Route("/api/stats", stats), Route("/api/scores", score, methods=["POST"], max_body_size=_LONGEST_SCORE)]
