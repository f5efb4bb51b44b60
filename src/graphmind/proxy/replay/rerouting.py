"""Getting the calls of clients that were made before a replay began, and so have not read its base URLs.

The providers' Python clients send through httpx. A client that does not is kept from looking up the provider's host.
"""

import ipaddress
import socket
import sys
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from urllib.parse import urlsplit

from graphmind.proxy.model.apis import api_at
from graphmind.proxy.model.environment import Route
from graphmind.proxy.model.http.server import ADDRESS, Server


def reroute_clients(server: Server, stack: ExitStack) -> None:
    """Sends this process's model calls to the proxy, until the stack is closed."""
    # A library that is not loaded yet has made no client.
    for library in filter(None, map(sys.modules.get, ("httpx", "httpx2"))):
        _reroute(library, server, stack)


def block_providers(server: Server, stack: ExitStack, on_attempt: Callable[[str], None]) -> None:
    """Makes looking up an upstream's host fail, until the stack is closed."""
    upstreams = [route.upstream for route in server.routes.values() if _is_name(str(route.upstream.hostname))]
    blocked = {(each.hostname, str(each.port or (443 if each.scheme == "https" else 80))) for each in upstreams}
    look_up = socket.getaddrinfo

    def guarded(host: Any, port: Any, *arguments: Any, **options: Any) -> Any:
        if (name := host.decode() if isinstance(host, bytes) else host, str(port)) in blocked:
            on_attempt(name)
            raise socket.gaierror(socket.EAI_FAIL, f"Graphmind does not let a replay reach {name}")
        return look_up(host, port, *arguments, **options)

    _replace(socket, "getaddrinfo", guarded, stack)


def _reroute(library: Any, server: Server, stack: ExitStack) -> None:
    send, send_async = library.HTTPTransport.handle_request, library.AsyncHTTPTransport.handle_async_request
    # The client's own transport may lead to a network's proxy. This one is for plain HTTP and a single request.
    once = {"verify": False, "limits": library.Limits(max_keepalive_connections=0)}

    def redirected(request: Any) -> Any:
        if (url := _through_proxy(request, server)) is None:
            return None
        return library.Request(
            request.method, url, headers=request.headers, stream=request.stream, extensions=request.extensions
        )

    def handle(transport: Any, request: Any) -> Any:
        other = redirected(request)
        return send(library.HTTPTransport(**once), other) if other else send(transport, request)

    async def handle_async(transport: Any, request: Any) -> Any:
        other = redirected(request)
        return await (
            send_async(library.AsyncHTTPTransport(**once), other) if other else send_async(transport, request)
        )

    _replace(library.HTTPTransport, "handle_request", handle, stack)
    _replace(library.AsyncHTTPTransport, "handle_async_request", handle_async, stack)


def _through_proxy(request: Any, server: Server) -> str | None:
    """Returns where to send a request in place of its own address, or None to leave it alone."""
    url = urlsplit(str(request.url))
    target: str = request.url.raw_path.decode()
    if found := ADDRESS.fullmatch(target):
        # The client was made in an earlier block, whose proxy has gone.
        route = server.routes.get(found["route"]) if found["token"] != server.token else None
        return server.address_of(route) + target[found.end("route") :] if route else None
    api = api_at(request.method, url.path)
    # A tool may post to some other service's `/messages`.
    if api is None or not (api.in_path(url.path).get("model") or b'"model"' in getattr(request, "_content", b"")):
        return None
    origin = url._replace(path="", query="", fragment="")
    name = origin.geturl().encode().hex()
    return server.address_of(server.routes.setdefault(name, Route(name, origin))) + target


def _replace(holder: object, name: str, value: object, stack: ExitStack) -> None:
    stack.callback(setattr, holder, name, getattr(holder, name))
    setattr(holder, name, value)


def _is_name(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return True
    return False
