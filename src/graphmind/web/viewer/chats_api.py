"""What the viewer asks about a conversation, and what it changes: it gives thumbs, and deletes runs and chats."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from graphmind.runs.filters import parse_filter
from graphmind.runs.queries.api import Runs
from graphmind.runs.scores import new_thumb
from graphmind.web.bodies import json_body
from graphmind.web.guard import require_writable
from graphmind.web.replies import answer
from graphmind.web.viewer.runs_api import parameter, query_of


class _Place(Struct):
    offset: Annotated[int, Meta(ge=0)] = 0
    turn: str = ""


class _Chat(Struct, rename="camel"):
    conversation_id: str


class _Run(Struct, rename="camel"):
    run_id: str


class _Thumb(_Run):
    value: Literal[0, 1] | None


def routes(runs: Runs, *, read_only: bool, has_token: bool) -> list[Route]:
    def require_owner() -> None:
        require_writable(read_only)
        # Every agent that sends runs has the team's token, and a deletion cannot be undone.
        if has_token:
            raise HTTPException(404, "A team's server deletes no runs on request. Use `graphmind runs delete` there.")

    def has_only_chats(_: Request) -> Response:
        with runs.store.reading() as reader:
            return answer(reader.origins.are_all_chats)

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

    async def delete_run(request: Request) -> Response:
        require_owner()
        await run_in_threadpool(runs.store.delete, (await json_body(request, _Run)).run_id)
        return answer({})

    async def delete_chat(request: Request) -> Response:
        require_owner()
        turns = parse_filter(conversation_id=(await json_body(request, _Chat)).conversation_id)
        deleted = await run_in_threadpool(runs.prune, turns, keep=None, older_than=None, confirm=lambda _: True)
        return answer({"deleted": deleted, "running": (await run_in_threadpool(runs.list_runs, turns)).total})

    return [
        Route("/api/has-only-chats", has_only_chats),
        Route("/api/conversation", conversation),
        Route("/api/work", work),
        Route("/api/thumb", thumb, methods=["POST"]),
        Route("/api/delete-run", delete_run, methods=["POST"]),
        Route("/api/delete-chat", delete_chat, methods=["POST"]),
    ]
