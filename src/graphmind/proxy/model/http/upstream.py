"""Passing a request on to the provider, or to whatever stands in its place."""

import http.client
import os
import socket
import ssl
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import chain
from urllib.parse import SplitResult, unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

import truststore

from graphmind.proxy.model.environment import Route
from graphmind.proxy.model.http.messages import (
    CHUNK_BYTES,
    HOP_BY_HOP,
    READABLE_ENCODINGS,
    CutOffError,
    Headers,
    Reply,
    Request,
    has_input,
)

_CONNECT_SECONDS = 30
# Where the clients in Python and Node.js take further certificates from.
_CERTIFICATE_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS")
_BROKEN = (OSError, ValueError, http.client.HTTPException)


class UnreachableError(Exception):
    """The upstream gave no reply. The message says why."""


class Upstream:
    """The connections that serve one connection of a client, and are kept alive as long as that is.

    There is no time limit on an answer: the client has its own, and `hang_up` follows when it leaves.
    """

    def __init__(self) -> None:
        self._connections: dict[Route, http.client.HTTPConnection] = {}
        self._in_use: socket.socket | None = None

    def send(self, request: Request, readable: bool) -> Reply:
        """Returns the reply once its headers have come. With `readable`, asks only for compression that we can read."""
        try:
            connection = self._connect(request.route)
            connection.putrequest(request.method, _target(request), skip_host=True, skip_accept_encoding=True)
            for name, value in _headers(request, readable):
                connection.putheader(name, value)
            # A server may refuse a request, and close, before it has all of it. Its reply says why.
            with suppress(ConnectionError):
                if request.rest is None:
                    connection.endheaders(request.body)
                else:
                    is_chunked = "content-length" not in request.headers
                    connection.endheaders(chain([request.body], request.rest), encode_chunked=is_chunked)
            response = connection.getresponse()
            while 101 < response.status < 200:
                response.headers = None  # type: ignore[assignment]
                response.begin()
        except _BROKEN as error:
            self.close()
            raise UnreachableError(f"{request.route.host} gave no answer: {_cause(error)}.") from None
        reply = Reply(status=response.status, reason=response.reason, headers=response.getheaders(), chunks=[])
        if response.status == 101 and self._in_use:
            reply.chunks, reply.send = iter(lambda: response.fp.read1(CHUNK_BYTES), b""), self._in_use.sendall
        else:
            # Chunks overrule a length.
            dropped = HOP_BY_HOP | ({"content-length"} if response.chunked else set())
            reply.headers = [(name, value) for name, value in reply.headers if name.lower() not in dropped]
            reply.chunks = _body(response, request.route)
        return reply

    def hang_up(self) -> None:
        """Ends the wait for a reply, and with it the model's work. Any thread may call this."""
        if in_use := self._in_use:
            with suppress(OSError):
                # Beneath TLS, whose state belongs to the thread that is reading.
                socket.socket.shutdown(in_use, socket.SHUT_RDWR)

    def close(self) -> None:
        self.hang_up()
        while self._connections:
            self._connections.popitem()[1].close()

    def _connect(self, route: Route) -> http.client.HTTPConnection:
        connection = self._connections.get(route)
        if connection and (connection.sock is None or has_input(connection.sock)):
            connection.close()  # The server closed it while it was idle.
            connection = None
        if connection is None:
            connection = self._connections[route] = _connection(route)
            connection.connect()
            connection.sock.settimeout(None)
        self._in_use = connection.sock
        return connection


def _body(response: http.client.HTTPResponse, route: Route) -> Iterator[bytes]:
    with response:
        try:
            while chunk := response.read1(CHUNK_BYTES):
                yield chunk
            if response.length:
                raise http.client.IncompleteRead(b"")
        except _BROKEN as error:
            raise CutOffError(f"The answer from {route.host} broke off: {_cause(error)}.") from None


def _connection(route: Route) -> http.client.HTTPConnection:
    upstream, proxy = route.upstream, _network_proxy(route)
    host, port = str(upstream.hostname), upstream.port or (443 if upstream.scheme == "https" else 80)
    address = (str(proxy.hostname), proxy.port or 80) if proxy else (host, port)
    if upstream.scheme == "http":
        return http.client.HTTPConnection(*address, timeout=_CONNECT_SECONDS)
    connection = http.client.HTTPSConnection(*address, timeout=_CONNECT_SECONDS, context=_tls())
    if proxy:
        connection.set_tunnel(host, port, dict(_credentials("Proxy-Authorization", proxy)))
    return connection


@cache
def _network_proxy(route: Route) -> SplitResult | None:
    """Returns the proxy that the client itself would have gone through."""
    proxies = getproxies()
    address = proxies.get(route.upstream.scheme) or proxies.get("all")
    if not address or proxy_bypass(route.host):
        return None
    proxy = urlsplit(address if "://" in address else f"http://{address}")
    if proxy.scheme != "http":
        raise ValueError(f"Graphmind can go through an http:// proxy, but not a {proxy.scheme}:// one")
    return proxy


@cache
def _tls() -> ssl.SSLContext:
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for file in filter(None, map(os.getenv, _CERTIFICATE_FILES)):
        context.load_verify_locations(file)
    return context


def _target(request: Request) -> str:
    upstream, path = request.route.upstream, request.path
    # Vercel's client takes the version for a part of ANTHROPIC_BASE_URL, and Anthropic's own does not.
    if upstream.hostname == "api.anthropic.com" and path == "/messages":
        path = "/v1/messages"
    query = "&".join(filter(None, (upstream.query, request.query)))
    origin = f"http://{request.route.host}" if upstream.scheme == "http" and _network_proxy(request.route) else ""
    return f"{origin}{path or '/'}{'?' * bool(query)}{query}"


def _headers(request: Request, readable: bool) -> Headers:
    route, given = request.route, request.headers
    own = [("Host", route.host), *_credentials("Authorization", route.upstream)]
    if route.upstream.scheme == "http" and (proxy := _network_proxy(route)):
        own += _credentials("Proxy-Authorization", proxy)
    if "upgrade" in given:
        own.append(("Connection", "Upgrade"))
    if "transfer-encoding" in given:
        own.append(("Transfer-Encoding", "chunked") if request.rest else ("Content-Length", str(len(request.body))))
    if readable and "accept-encoding" in given:
        offers = [offer.strip() for offer in given["accept-encoding"].split(",")]
        kept = [offer for offer in offers if offer.partition(";")[0].lower() in READABLE_ENCODINGS]
        own.append(("Accept-Encoding", ", ".join(kept) or "identity"))
    replaced = {*HOP_BY_HOP, "expect", *(name.lower() for name, _ in own)}
    return own + [(name, value) for name, value in given.items() if name.lower() not in replaced]


def _credentials(header: str, address: SplitResult) -> Headers:
    if address.username is None:
        return []
    pair = unquote(f"{address.username}:{address.password or ''}")
    return [(header, f"Basic {b64encode(pair.encode()).decode()}")]


def _cause(error: Exception) -> str:
    if isinstance(error, http.client.IncompleteRead | http.client.RemoteDisconnected):
        return "it closed the connection"
    if isinstance(error, http.client.HTTPException):
        return f"its reply or the request is not valid HTTP ({type(error).__name__})"  # The text may hold a key.
    return str(getattr(error, "strerror", None) or error).rstrip(".")
