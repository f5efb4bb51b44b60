"""The one guard in front of every route and WebSocket, and the sign-in that trades a secret for a cookie."""

import html
import re
import time
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection, Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from graphmind import settings
from graphmind.text import unicode
from graphmind.web.access import SECRET_FILE, SIGN_IN_SECONDS, Access
from graphmind.web.replies import failure, inline_policy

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

_STYLE = """
:root { color-scheme: light dark; font: 15px/1.5 system-ui, sans-serif }
body { display: grid; place-content: center; min-height: 90vh }
main, form { display: grid; gap: 10px; width: min(420px, 90vw) }
h1, p { margin: 0 }
input, button { font: inherit; padding: 8px 10px; border-radius: 6px; border: 1px solid #8888 }
button { background: #4f46e5; color: white; border: 0; cursor: pointer }
code { font-size: 13px; overflow-wrap: anywhere }
[role=alert] { color: light-dark(#b91c1c, #fca5a5) }
"""
# The page that was asked for opens after signing in: by this form, or by the printed link in any tab.
_SCRIPT = """
onhashchange = () => {
  document.forms[0].action = `sign-in${location.hash}`;
  if (location.hash) localStorage.setItem("graphmind-wanted", location.hash);
};
setInterval(async () => {
  const reply = await fetch("sign-in", { redirect: "manual" }).catch(() => null);
  if (reply?.type === "opaqueredirect") location.replace(`sign-in?${location.hash}`);
}, 1000);
onhashchange();
"""
_PRINTED_LINK = re.compile(r"/sign-in\?key=([^#]*)")
_LONGEST_FORM = 10_000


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
            return sign_in_form(self.access, 401)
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


def sign_in_routes(access: Access) -> list[Route]:
    async def sign_in(request: Request) -> Response:
        if request.method == "POST":
            typed = parse_qs(unicode.decode(await request.body())).get("token", [""])[0].strip()
            offered = link[1] if (link := _PRINTED_LINK.search(typed)) else typed
            problem = f"That is not this server's {'token' if access.token else 'link or secret'}."
        elif "key" in request.query_params and not access.token:
            offered, problem = request.query_params["key"], "This link is out of date."
        else:
            offered = problem = ""
        if not access.is_key(offered):
            if request.state.signed_in and request.method != "POST":
                return RedirectResponse("./", 303)
            return sign_in_form(access, 401 if problem else 200, problem)
        response = RedirectResponse("./", 303)
        response.set_cookie(
            access.cookie_name,
            access.cookie(time.time()),
            max_age=SIGN_IN_SECONDS,
            httponly=True,
            # Links to runs are clicked on other sites too.
            samesite="lax",
            secure=access.over_tls(request),
        )
        return response

    # Anyone may post here, so it gets a far lower limit than other routes.
    return [Route("/sign-in", sign_in, methods=["GET", "POST"], max_body_size=_LONGEST_FORM)]


def sign_in_form(access: Access, status: int, problem: str = "") -> Response:
    advice = f"""<p>Open the link that <code>graphmind serve</code> or <code>graphmind demo</code> printed when it
started, or paste it here. You then go on to your page.</p>
<p>No link at hand? Paste the secret from <code>{html.escape(str(settings.data_folder() / SECRET_FILE))}</code></p>"""
    content = f"""<form method="post" action="sign-in"><h1>Sign in to Graphmind</h1>{"" if access.token else advice}
<label for="token">{"Token" if access.token else "Link or secret"}</label>
<input id="token" name="token" type="password" required autofocus>
<p role="alert">{problem}</p><button>Sign in</button></form>"""
    page = f"""<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>Sign in · Graphmind</title><link rel="icon" href="data:,"><style>{_STYLE}</style>
<main>{content}</main><script>{_SCRIPT}</script></html>"""
    rules = f"{inline_policy(_SCRIPT, _STYLE)}; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
    return HTMLResponse(unicode.repair(page), status, {"content-security-policy": rules, "www-authenticate": "Bearer"})
