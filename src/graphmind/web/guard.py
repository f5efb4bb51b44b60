"""The one guard in front of every route and WebSocket."""

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind.web import sign_in
from graphmind.web.access import Access
from graphmind.web.replies import failure

OPEN_PATHS = ("/health", "/sign-in")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "x-frame-options": "DENY",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-cache",
}


class Guard:
    def __init__(self, app: ASGIApp, access: Access) -> None:
        self.app = app
        self.access = access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        connection = HTTPConnection(scope)
        connection.state.signed_in = self.access.signed_in(connection)
        refusal = self._refusal(connection)
        if refusal and scope["type"] == "websocket":
            await send({"type": "websocket.close", "code": 1008})  # Before the handshake, this is a 403.
        else:
            await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, connection: HTTPConnection) -> Response | None:
        path = connection.scope["path"]
        if reason := self.access.refusal(connection):
            return failure(connection, 403, reason)
        if not self.access.token or connection.state.signed_in or path in OPEN_PATHS:
            return None
        if path == "/":
            return sign_in.form(401)
        message = "This server needs its token: send `Authorization: Bearer <GRAPHMIND_TOKEN>`, or sign in."
        return failure(connection, 401, message, {"www-authenticate": "Bearer"})


def require_owner(connection: HTTPConnection) -> None:
    """For whatever edits the memory or pauses or resumes a call."""
    if not connection.state.signed_in:
        raise HTTPException(403, "To make changes, open the link that `graphmind serve` printed when it started.")


def require_writer(connection: HTTPConnection, read_only: bool) -> None:
    # First, since signing in would not help.
    if read_only:
        raise HTTPException(403, "This server was started with --read-only.")
    require_owner(connection)
