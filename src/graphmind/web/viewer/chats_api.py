"""What the viewer asks about a conversation, and the thumbs that it gives."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.runs.queries.api import Runs
from graphmind.runs.scores import new_thumb
from graphmind.web.bodies import json_body
from graphmind.web.guard import require_writable
from graphmind.web.replies import answer
from graphmind.web.viewer.runs_api import parameter, query_of


class _Place(Struct):
    offset: Annotated[int, Meta(ge=0)] = 0
    turn: str = ""


class _Thumb(Struct, rename="camel"):
    run_id: str
    value: Literal[0, 1] | None


def routes(runs: Runs, read_only: bool) -> list[Route]:
    def conversation(request: Request) -> Response:
        place = query_of(request, _Place)
        return answer(runs.conversation(parameter(request, "conversationId"), place.offset, place.turn))

    def work(request: Request) -> Response:
        return answer(runs.work_of_turn(parameter(request, "conversationId"), parameter(request, "runId")))

    async def thumb(request: Request) -> Response:
        require_writable(read_only)
        given = await json_body(request, _Thumb)
        await run_in_threadpool(runs.store.add_score, new_thumb(given.run_id, given.value))
        return answer({})

    return [
        Route("/api/conversation", conversation),
        Route("/api/work", work),
        Route("/api/thumb", thumb, methods=["POST"]),
    ]
