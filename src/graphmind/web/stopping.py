"""Answering the requests that are still open when the server stops."""

from asyncio import CancelledError

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind.web import replies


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
