"""The sign-in, which trades the secret or the token for a cookie."""

import html
import re
import time
from urllib.parse import parse_qs

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response
from starlette.routing import Route

from graphmind import settings
from graphmind.text import unicode
from graphmind.web.access import SECRET_FILE, SIGN_IN_SECONDS, Access
from graphmind.web.replies import inline_policy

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


def route(access: Access) -> Route:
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
            return form(access, 401 if problem else 200, problem)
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
    return Route("/sign-in", sign_in, methods=["GET", "POST"], max_body_size=_LONGEST_FORM)


def form(access: Access, status: int, problem: str = "") -> Response:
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
