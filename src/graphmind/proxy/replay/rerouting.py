"""Bringing this process's requests to the proxy during a test's block, whenever their clients were made or imported.

A client that was made earlier does not trust our certificate. So each request is sent to the proxy as plain HTTP, and
the proxy goes on with the client's own proxy and TLS settings.
"""

import atexit
import copy
import http.client
import os
import ssl
from base64 import b64encode
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from itertools import count
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from graphmind.providers.apis import api_at
from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.server import LOOPBACK, Server
from graphmind.proxy.preload.graphmind_preload import callers
from graphmind.proxy.preload.graphmind_preload.watching import AfterImport

_SIGN_IN = "Proxy-Authorization"
_numbers = count()
# The way to the proxy is plain HTTP. Without this, httpx would load its roots.
_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)


class Rerouting:
    """Lasts until the stack is closed."""

    def __init__(self, server: Server, stack: ExitStack) -> None:
        self._server, self._stack = server, stack
        stack.callback(server.rerouted.clear)
        patches: dict[str, Callable[[Any], None]] = {
            "httpx": self._httpx,
            "httpx2": self._httpx,
            "urllib3": self._urllib3,
            "aiohttp": self._aiohttp,
            "urllib.request": self._urllib,
        }
        stack.callback(AfterImport(patches).close)

    def _sign_in(self, method: str, url: str, way: Callable[[Destination], Destination]) -> str | None:
        """Returns the header's value that tells the proxy where a request was going, or None to leave it alone."""
        server = self._server
        try:
            destination = Destination.of(parts := urlsplit(url))
        except ValueError:
            return None
        if server.is_own(destination):
            # The client may have a proxy, which must not get this.
            return "none"
        is_to_model = api_at(method, parts.path) or destination in map(Destination.of, server.base_urls.values())
        if destination.is_local and not is_to_model:
            return None
        server.rerouted[user := str(next(_numbers))] = way(destination), callers.caller()
        return "Basic " + b64encode(f"{user}:{server.password}".encode()).decode()

    def _httpx(self, httpx: Any) -> None:
        send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request
        # For a single request, since an asynchronous connection belongs to its event loop.
        once = {"verify": _NO_TLS, "limits": httpx.Limits(max_keepalive_connections=0)}

        def way(pool: Any, destination: Destination) -> Destination:
            if url := getattr(pool, "_proxy_url", None):
                given = dict(getattr(pool, "_proxy_headers", ())).get(_SIGN_IN.encode(), b"").decode()
                user = b":".join(getattr(pool, "_proxy_auth", None) or ()).decode()
                address = f"{url.scheme.decode()}://{user}@{str(url.origin).partition('://')[2]}".replace("//@", "//")
                destination = destination.through(address, given)
            return replace(destination, tls=pool._ssl_context and (lambda: pool._ssl_context))

        def rerouted(transport: Any, request: Any) -> Any:
            pool = transport._pool
            if pool._uds or not (user := self._sign_in(request.method, str(request.url), partial(way, pool))):
                return None
            url = request.url.copy_with(scheme="http", host=LOOPBACK, port=self._server.port)
            headers = [*request.headers.raw, (_SIGN_IN, user)]
            return httpx.Request(
                request.method, url, headers=headers, stream=request.stream, extensions=request.extensions
            )

        def handle(transport: Any, request: Any) -> Any:
            other = rerouted(transport, request)
            return send(_shared_transport(httpx, os.getpid()), other) if other else send(transport, request)

        async def handle_async(transport: Any, request: Any) -> Any:
            if other := rerouted(transport, request):
                transport, request = httpx.AsyncHTTPTransport(**once), other
            return await send_async(transport, request)

        patch(self._stack, httpx.HTTPTransport, "handle_request", handle)
        patch(self._stack, httpx.AsyncHTTPTransport, "handle_async_request", handle_async)

    def _urllib3(self, urllib3: Any) -> None:
        pools = urllib3.connectionpool.HTTPConnectionPool
        urlopen = pools.urlopen

        def way(pool: Any, destination: Destination) -> Destination:
            if pool.proxy:
                given = {name.title(): value for name, value in pool.proxy_headers.items()}.get(_SIGN_IN, "")
                destination = destination.through(pool.proxy.url, given)
            return replace(destination, tls=partial(_urllib3_tls, pool))

        def rerouted(pool: Any, method: str, url: str, *arguments: Any, **options: Any) -> Any:
            whole = f"{pool.scheme}://{_bracketed(pool.host)}:{pool.port or ''}{url}" if url.startswith("/") else url
            # A retry comes here again. Docker's client has a pool of its own for a socket file.
            is_left_alone = "_get_conn" in vars(pool) or hasattr(pool, "socket_path")
            if not is_left_alone and (user := self._sign_in(method, whole, partial(way, pool))):
                # A copy, so that errors and retries still name the real host.
                pool = copy.copy(pool)
                kind = self._connection(urllib3.connection.HTTPConnection, user)
                pool._get_conn = lambda timeout=None: kind(pool.host, pool.port)
                pool._put_conn = lambda connection: connection and connection.close()
                pool._validate_conn = pool._prepare_proxy = lambda connection: None
            return urlopen(pool, method, url, *arguments, **options)

        patch(self._stack, pools, "urlopen", rerouted)

    def _urllib(self, urllib: Any) -> None:
        do_open = urllib.AbstractHTTPHandler.do_open

        def rerouted(handler: Any, kind: Any, request: Any, **options: Any) -> Any:
            def way(destination: Destination) -> Destination:
                if request.has_proxy() or request._tunnel_host:
                    destination = destination.through(request.host, request.get_header(_SIGN_IN.capitalize(), ""))
                return replace(destination, tls=options.get("context") and (lambda: options["context"]))

            if user := self._sign_in(request.get_method(), request.full_url, way):
                return do_open(handler, self._connection(http.client.HTTPConnection, user), request)
            return do_open(handler, kind, request, **options)

        patch(self._stack, urllib.AbstractHTTPHandler, "do_open", rerouted)

    def _connection(self, base: Any, user: str) -> Any:
        """Returns a kind of `http.client` connection that names its own host, but connects to the proxy."""
        address = LOOPBACK, self._server.port

        class Connection(base):  # type: ignore[misc]
            def connect(self) -> None:
                direct = base(*address, timeout=self.timeout)
                direct.connect()
                self.sock, direct.sock = direct.sock, None

            def set_tunnel(self, *_arguments: Any, **_options: Any) -> None:
                pass

            def putrequest(self, *arguments: Any, **options: Any) -> None:
                self.default_port = self.port if self.port in (80, 443) else 80
                super().putrequest(*arguments, **options)
                self.putheader(_SIGN_IN, user)

        return Connection

    def _aiohttp(self, aiohttp: Any) -> None:
        connect = aiohttp.TCPConnector.connect

        async def rerouted(connector: Any, request: Any, *arguments: Any, **options: Any) -> Any:
            def way(destination: Destination) -> Destination:
                if request.proxy:
                    given = getattr(request, "proxy_auth", None)
                    destination = destination.through(str(request.proxy), given.encode() if given else "")
                return replace(destination, tls=partial(connector._get_ssl_context, request))

            url = str(request.url).replace("ws", "http", 1) if request.url.scheme.startswith("ws") else request.url
            if user := self._sign_in(request.method, str(url), way):
                request.headers[_SIGN_IN] = user
                local = copy.copy(request)
                local.url, local.proxy = type(request.url)(f"http://{LOOPBACK}:{self._server.port}"), None
                return await connect(connector, local, *arguments, **options)
            return await connect(connector, request, *arguments, **options)

        patch(self._stack, aiohttp.TCPConnector, "connect", rerouted)


def patch(stack: ExitStack, holder: Any, name: str, value: object) -> None:
    """Sets an attribute until the stack is closed."""
    if name in vars(holder):
        stack.callback(setattr, holder, name, vars(holder)[name])
    else:
        stack.callback(delattr, holder, name)
    setattr(holder, name, value)


@cache
def _shared_transport(httpx: Any, _process_id: int) -> Any:
    transport = httpx.HTTPTransport(verify=_NO_TLS, limits=httpx.Limits(max_keepalive_connections=20))
    atexit.register(transport.close)
    return transport


def _bracketed(host: str) -> str:
    return f"[{host}]" if ":" in host and not host.startswith("[") else host


def _urllib3_tls(pool: Any) -> ssl.SSLContext:
    verifies = pool.cert_reqs not in ("CERT_NONE", "NONE", ssl.CERT_NONE)
    given: ssl.SSLContext | None = pool.conn_kw.get("ssl_context")
    if given is None:
        return _context(pool.ca_certs, pool.ca_cert_dir, pool.cert_file, pool.key_file, pool.key_password, verifies)
    # botocore gives a context that is still empty, and leaves it to urllib3 to fill.
    return _filled(given, pool.ca_certs, pool.ca_cert_dir, pool.cert_file, pool.key_file, pool.key_password, verifies)


@cache
def _context(roots: Any, folder: Any, certificate: Any, key: Any, password: Any, verifies: bool) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if roots or folder else ssl.create_default_context()
    return _filled(context, roots, folder, certificate, key, password, verifies)


@cache
def _filled(
    context: ssl.SSLContext, roots: Any, folder: Any, certificate: Any, key: Any, password: Any, verifies: bool
) -> ssl.SSLContext:
    if roots or folder:
        context.load_verify_locations(roots, folder)
    if certificate:
        context.load_cert_chain(certificate, key, password)
    # urllib3 may check the name by itself, which we do not.
    context.check_hostname = verifies
    context.verify_mode = ssl.CERT_REQUIRED if verifies else ssl.CERT_NONE
    return context
