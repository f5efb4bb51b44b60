"""The one guard in front of every route and WebSocket."""

import re

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind.web import sign_in
from graphmind.web.access import SECRET_FILE, Access
from graphmind.web.replies import failure

_PUBLIC_PATHS = ("/health", "/sign-in")
# These only receive, so without a token any program on this machine may use them. The last is any gRPC method.
_RECEIVING = re.compile(r"/v1/.*|/ingest|/api/scores|/\w+\.[\w.]+/\w+")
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
        is_open = path in _PUBLIC_PATHS or (not self.access.token and _RECEIVING.fullmatch(path))
        if is_open or connection.state.signed_in:
            return None
        if path == "/" and connection.scope.get("method") == "GET":
            return sign_in.form(self.access, 401)
        message = (
            "This server needs its token: send `Authorization: Bearer <GRAPHMIND_TOKEN>`, or sign in."
            if self.access.token
            else "Sign in with the link that `graphmind serve` printed, or send `Authorization: Bearer <secret>`. "
            f"The secret is in the file {SECRET_FILE} in Graphmind's data folder."
        )
        return failure(connection, 401, message, {"www-authenticate": "Bearer"})


def require_writable(read_only: bool) -> None:
    if read_only:
        raise HTTPException(403, "This server was started with --read-only.")
