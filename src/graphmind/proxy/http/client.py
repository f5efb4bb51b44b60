"""One connection of the program: its requests, and the tunnels that it asks for."""

import os
import re
import secrets
import socket
import ssl
import sys
from base64 import b64decode
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, urlsplit

import h11

from graphmind.proxy.http.destinations import Destination, basic_authorization
from graphmind.proxy.http.messages import CutOffError, Headers, Reply, Request, whole_reply
from graphmind.proxy.http.tunnel import DIRECT, RAW, Tunnel
from graphmind.proxy.http.upstream import UnreachableError, Upstream
from graphmind.proxy.http.wire import Wire, decoded, encoded, hang_up, has_closed, relay, reset

if TYPE_CHECKING:
    from graphmind.proxy.http.server import Server

_BY_BASE_URL = re.compile(r"/graphmind-(?P<password>[0-9a-f]{32})/(?P<name>\d+)(?P<path>(?:/[^?]*)?)\??(?P<query>.*)")
_CALLER = "graphmind-caller"
_FOR_THE_PROXY = ("proxy-authorization", "proxy-connection", "expect", _CALLER)
_NOT_SIGNED_IN = "This proxy serves only the program that Graphmind started."


class _RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.reply = whole_reply(status, message.encode(), [("content-type", "text/plain")])


class Client:
    is_waiting = has_left = False
    # Ends a wait for something other than the upstream.
    on_leaving: Callable[[], None] | None = None
    # Where the tunnel leads that the requests are coming through.
    _tunnel: Destination | None = None
    # The base URL that the current request was sent to.
    _base_url: SplitResult | None = None

    def __init__(self, server: "Server", sock: socket.socket) -> None:
        self._server, self._wire = server, Wire(sock, h11.SERVER)
        self.upstream = Upstream(server.roots)

    def serve(self) -> None:
        self._server.clients.add(self)
        try:
            with suppress(OSError, h11.ProtocolError):
                self._wire.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while self._serve_next() and not self.has_left:
                    pass
        finally:
            self.upstream.close()
            self._wire.sock.close()
            self._server.clients.discard(self)

    def has_given_up(self) -> bool:
        """Whether it has closed the connection while it was waiting for a reply. Any thread may ask."""
        return self.is_waiting and has_closed(self._wire.sock) and self.is_waiting

    def hang_up(self) -> None:
        self.has_left = True
        self.upstream.hang_up()
        if on_leaving := self.on_leaving:
            on_leaving()
        hang_up(self._wire.sock)

    def drop(self, error: UnreachableError | None = None) -> None:
        """Resets the connection, which is the nearest that a proxy comes to a server that cannot be reached."""
        if error:
            self._server.note_failure(error)
        self.is_waiting = False
        reset(self._wire.sock)

    def send(self, reply: Reply) -> None:
        """Writes each chunk as it comes. A reply that is cut off reaches the client cut off."""
        wire, headers = self._wire, encoded([(name, self._through_us(name, value)) for name, value in reply.headers])
        head = h11.InformationalResponse if reply.switched else h11.Response
        try:
            wire.send(head(status_code=reply.status, reason=reply.reason.encode("latin-1"), headers=headers))
            if reply.switched:
                self.is_waiting = False
                relay(wire.sock, reply.switched, wire.http.trailing_data[0], b"".join(reply.chunks))
                return
            for chunk in filter(None, reply.chunks):
                wire.send(h11.Data(chunk))
            self.is_waiting = False
            wire.send(h11.EndOfMessage())
        except (CutOffError, h11.LocalProtocolError):
            pass
        except OSError:
            self.has_left = True

    def _serve_next(self) -> bool:
        """Serves one request, and returns whether another may follow."""
        wire = self._wire
        try:
            is_first = wire.http.their_http_version is None and not isinstance(wire.sock, ssl.SSLSocket)
            if not isinstance(head := wire.next_head() if is_first else wire.next_event(), h11.Request):
                return False
            if head.method == b"CONNECT":
                wire.next_event()
                return self._connect(head)
            self._serve_request(head)
        except (h11.RemoteProtocolError, ValueError):
            self.send(_RefusedError(400, "The request is not valid HTTP.").reply)
            return False
        except _RefusedError as refused:
            if refused.reply.status == 407:
                # git sends its password only when it is asked for it.
                refused.reply.headers.append(("Proxy-Authenticate", 'Basic realm="Graphmind"'))
            refused.reply.headers.append(("Connection", "close"))
            self.send(refused.reply)
            return False
        if is_reusable := wire.http.our_state is wire.http.their_state is h11.DONE:
            wire.http.start_next_cycle()
        return is_reusable

    def _serve_request(self, head: h11.Request) -> None:
        request = self._request(head)
        if request.header("transfer-encoding") and request.header("content-length"):
            raise ValueError("The length is in doubt.")
        if self._wire.http.they_are_waiting_for_100_continue:
            self._wire.send(h11.InformationalResponse(status_code=100, headers=[]))
        try:
            self._server.handler.handle(request, self)
        finally:
            self.is_waiting, self.on_leaving = False, None
            if request.overflow:
                request.overflow.close()
        if self._wire.http.our_state is not h11.SEND_RESPONSE:
            for _ in request.incoming:
                pass  # A client reads its reply only once it has sent everything.

    def _request(self, head: h11.Request) -> Request:
        """Returns the request as the client would have sent it to the server itself."""

        def incoming() -> Iterator[bytes]:
            yield from self._wire.body()
            self.is_waiting = self._wire.http.our_state is h11.SEND_RESPONSE

        given, target = decoded(head.headers.raw_items()), head.target.decode("latin-1")
        named = None
        if not target.startswith(("/", "*")):
            named = Destination.of(url := urlsplit(target))
            target = "/" + target.partition(f"//{url.netloc}")[2].removeprefix("/")
        self._base_url, caller = None, next((value for name, value in given if name.lower() == _CALLER), "")
        headers = [(name, value) for name, value in given if name.lower() not in _FOR_THE_PROXY]
        if found := _BY_BASE_URL.fullmatch(target):
            destination, target, headers = self._by_base_url(found, headers)
        elif self._tunnel:
            destination = self._through_own_proxy(named, given) if named else self._tunnel
        elif rerouted := self._server.rerouted.get(self._user(given, status=407 if named else 403)):
            destination, caller = rerouted
        elif named:
            destination = self._server.proxies.route(named)
        else:
            raise _RefusedError(403, _NOT_SIGNED_IN)
        if self._server.is_own(destination):
            raise _RefusedError(403, _NOT_SIGNED_IN)
        request = Request(
            destination=destination, method=head.method.decode(), target=target, headers=headers, incoming=incoming()
        )
        request.by_base_url, request.caller = self._base_url is not None, caller
        if not request.header("host"):
            headers.insert(0, ("Host", destination.authority))
        return request

    def _by_base_url(self, found: re.Match[str], headers: Headers) -> tuple[Destination, str, Headers]:
        base = self._base_url = self._server.base_urls.get(found["name"])
        if not (base and secrets.compare_digest(found["password"], self._server.password)):
            raise _RefusedError(403, _NOT_SIGNED_IN)
        destination = self._server.proxies.route(Destination.of(base))
        own = {"host": destination.authority, "authorization": basic_authorization(base)}
        kept = [(name, value) for name, value in headers if not own.get(name.lower())]
        query = "&".join(filter(None, (base.query, found["query"])))
        target = f"{found['path'] or '/'}?{query}".removesuffix("?")
        return destination, target, [(name.title(), value) for name, value in own.items() if value] + kept

    def _through_us(self, header: str, value: str) -> str:
        """Gemini's client sends an upload to this path on the host of its base URL, where it needs our prefix."""
        if not (self._base_url and header.lower() == "x-goog-upload-url"):
            return value
        url = urlsplit(value)
        return f"{self._server.address_for(self._base_url)}{url.path}?{url.query}"

    def _user(self, headers: Headers, status: int = 407) -> str:
        """Returns the name with which the client signed in."""
        given = next((value for name, value in headers if name.lower() == "proxy-authorization"), "")
        if not given and _is_own_browser(headers, self._wire.sock):
            # Nor would it accept our certificate.
            return RAW
        user, _, password = b64decode(given.rpartition(" ")[2]).partition(b":")
        if not secrets.compare_digest(password, self._server.password.encode()):
            raise _RefusedError(status, _NOT_SIGNED_IN)
        return user.decode()

    def _through_own_proxy(self, destination: Destination, headers: Headers) -> Destination:
        """The tunnel leads to a proxy that the program chose itself, and the client is now talking to that."""
        assert self._tunnel
        if self._server.is_own(self._tunnel):
            return self._server.proxies.route(destination)
        authorization = next((value for name, value in headers if name.lower() == "proxy-authorization"), "")
        return destination.through(f"{self._tunnel.scheme}://{self._tunnel.address}", authorization)

    def _connect(self, head: h11.Request) -> bool:
        """Opens a tunnel, and returns whether requests will come through it that we can read."""
        headers, words = decoded(head.headers.raw_items()), []
        destination = Destination.of(urlsplit(f"https://{head.target.decode()}"))
        if self._tunnel:
            destination = self._through_own_proxy(destination, headers)
        elif DIRECT not in (words := self._user(headers).split()):
            destination = self._server.proxies.route(destination)
        tunnel = Tunnel(self._server, self._wire.sock, self.upstream, destination)
        try:
            is_read = tunnel.open(words)
        finally:
            self._wire = Wire(tunnel.sock, h11.SERVER)
        if is_read:
            self._tunnel = tunnel.destination
            if tunnel.first:
                self._wire.http.receive_data(tunnel.first)
        return is_read


def _is_own_browser(headers: Headers, sock: socket.socket) -> bool:
    """On Linux a browser takes its proxy from the variables, but not the password. The system says whose it is."""
    if sys.platform != "linux" or not any(value.startswith("Mozilla/") for _, value in headers):
        return False
    ends = [f"0100007F:{address[1]:04X}" for address in (sock.getpeername(), sock.getsockname())]
    sockets = map(str.split, Path("/proc/net/tcp").read_text("ascii").splitlines())
    return any(each[1:4] == [*ends, "01"] and each[7] == str(os.getuid()) for each in sockets)
