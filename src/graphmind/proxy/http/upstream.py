"""Passing a request on to where it was going."""

import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import h11

from graphmind.proxy.http.certificates import Roots
from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.messages import READABLE_ENCODINGS, CutOffError, Headers, Reply, Request
from graphmind.proxy.http.wire import Wire, decoded, encoded, hang_up, relay

_CONNECT_SECONDS = 30
_BROKEN = (OSError, ValueError, h11.ProtocolError)
# These describe one connection, and not the message.
_OF_THE_CONNECTION = ("connection", "keep-alive", "transfer-encoding")


class UnreachableError(Exception):
    """The server gave no reply. The message says why."""

    def __init__(self, destination: Destination, error: Exception) -> None:
        self.destination, self.cause = destination, _cause(error)
        super().__init__(f"{destination.authority} gave no answer: {self.cause}.")
        self.is_about_tls = isinstance(error, ssl.SSLError) and not isinstance(error, ssl.SSLEOFError)


class Upstream:
    """The connection that serves one connection of a client, and is kept alive as long as that is.

    There is no time limit on an answer: the client has its own, and `hang_up` follows when it leaves.
    """

    sock: socket.socket | None = None
    _wire: Wire | None = None
    _destination: Destination | None = None
    # The socket leads to the user's proxy, which takes whole URLs.
    _is_to_proxy = False

    def __init__(self, roots: Roots) -> None:
        self._roots = roots

    def open(self, destination: Destination) -> socket.socket:
        """Connects to the server, through the user's proxy if there is one. Raises UnreachableError."""
        self.close()
        try:
            self.sock = self._tunnel(destination) if destination.proxy else _connect(destination.host, destination.port)
        except _BROKEN as error:
            raise UnreachableError(destination, error) from None
        return self.sock

    def begin(self, destination: Destination) -> Wire:
        """Makes the open connection ready for requests: with `https`, it verifies the server's certificate."""
        sock = self.sock or self.open(destination)
        try:
            if destination.scheme == "https":
                context = destination.tls() if destination.tls else self._roots.context
                context.set_alpn_protocols(["http/1.1"])
                sock = self.sock = _secured(sock, context, destination.server_name or destination.host)
        except _BROKEN as error:
            self.close()
            raise UnreachableError(destination, error) from None
        self._destination, self._wire = destination, Wire(sock, h11.CLIENT)
        return self._wire

    def send(self, request: Request, readable: bool = False) -> Reply:
        """Returns the reply once its head has come. With `readable`, asks only for compression that we can read."""
        destination = request.destination
        try:
            wire = self._wire_to(destination)
            # A server may refuse a request, and close, before it has all of it. Its reply says why.
            with suppress(BrokenPipeError, ConnectionResetError, ssl.SSLEOFError):
                self._send_request(wire, request, readable)
            while isinstance(head := wire.next_event(), h11.InformationalResponse) and head.status_code != 101:
                pass
            if not isinstance(head, h11.Response | h11.InformationalResponse):
                raise ConnectionError("it closed the connection")
        except _BROKEN as error:
            self.close()
            raise UnreachableError(destination, error) from None
        headers, reason = decoded(head.headers.raw_items()), head.reason.decode("latin-1")
        reply = Reply(status=head.status_code, reason=reason, headers=headers, chunks=_body(wire, destination))
        if head.status_code == 101:
            reply.chunks, reply.switched = [wire.http.trailing_data[0]], wire.sock
        else:
            # Chunks overrule a length.
            dropped = (*_OF_THE_CONNECTION, "content-length" if reply.header("transfer-encoding") else "")
            reply.headers = [(name, value) for name, value in headers if name.lower() not in dropped]
        return reply

    def hang_up(self) -> None:
        """Ends the wait for a reply, and with it the model's work. Any thread may call this."""
        if sock := self.sock:
            hang_up(sock)

    def close(self) -> None:
        if self.sock:
            self.sock.close()
        self.sock = self._wire = self._destination = None
        self._is_to_proxy = False

    def _wire_to(self, destination: Destination) -> Wire:
        if (wire := self._wire) and self._destination == destination:
            if wire.http.our_state is wire.http.their_state is h11.DONE:
                wire.http.start_next_cycle()
            if wire.http.our_state is h11.IDLE and wire.is_idle():
                return wire
        self.close()
        if destination.scheme == "http" and destination.proxy.startswith("http"):
            self.sock, self._is_to_proxy = self._connect_to_proxy(destination), True
        return self.begin(destination)

    def _send_request(self, wire: Wire, request: Request, readable: bool) -> None:
        target, headers = request.target, _only_readable(request) if readable else request.headers
        if self._is_to_proxy:
            target = f"http://{request.destination.authority}{target}"
            headers = headers + _signed_in(request.destination)
        unsent: list[h11.Event] = [h11.Request(method=request.method, target=target, headers=encoded(headers))]
        for chunk in filter(None, request.chunks()):
            wire.send(*unsent, h11.Data(chunk))
            unsent = []
        wire.send(*unsent, h11.EndOfMessage())

    def _tunnel(self, destination: Destination) -> socket.socket:
        if destination.proxy.startswith("socks"):
            return _through_socks(destination)
        wire = Wire(self._connect_to_proxy(destination), h11.CLIENT)
        self.sock = wire.sock  # So that it is closed after an error.
        headers = encoded([("Host", destination.address), *_signed_in(destination)])
        wire.send(h11.Request(method="CONNECT", target=destination.address, headers=headers), h11.EndOfMessage())
        if (status := getattr(wire.next_head(), "status_code", 0)) // 100 != 2:
            raise ConnectionError(f"your proxy refused the connection with the status {status}")
        return wire.sock

    def _connect_to_proxy(self, destination: Destination) -> socket.socket:
        proxy = Destination.of(urlsplit(destination.proxy))
        sock = _connect(proxy.host, proxy.port)
        if proxy.scheme == "http":
            return sock
        # Python cannot put TLS on a TLS socket, so a plain one stands in for it.
        secured, (ours, theirs) = _secured(sock, self._roots.context, proxy.host), socket.socketpair()

        def copy() -> None:
            with secured, theirs:
                relay(secured, theirs)

        threading.Thread(target=copy, name="graphmind-proxy", daemon=True).start()
        return ours


def _connect(host: str, port: int) -> socket.socket:
    sock = socket.create_connection((host, port), _CONNECT_SECONDS)
    sock.settimeout(None)
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sock


def _secured(sock: socket.socket, context: ssl.SSLContext, name: str) -> socket.socket:
    sock.settimeout(_CONNECT_SECONDS)
    secured = context.wrap_socket(sock, server_hostname=name)
    secured.settimeout(None)
    return secured


def _through_socks(destination: Destination) -> socket.socket:
    import python_socks.sync

    try:
        proxy = python_socks.sync.Proxy.from_url(destination.proxy.replace("socks5h:", "socks5:", 1))
        sock: socket.socket = proxy.connect(destination.host, destination.port, _CONNECT_SECONDS)
    except (python_socks.ProxyError, python_socks.ProxyTimeoutError) as error:
        raise ConnectionError(f"your proxy refused the connection: {error}") from None
    sock.settimeout(None)
    return sock


def _signed_in(destination: Destination) -> Headers:
    return [("Proxy-Authorization", destination.proxy_authorization)] if destination.proxy_authorization else []


def _only_readable(request: Request) -> Headers:
    offers = [offer.strip() for offer in request.header("accept-encoding").split(",") if offer]
    kept = [offer for offer in offers if offer.partition(";")[0].lower() in READABLE_ENCODINGS]
    if kept == offers:
        return request.headers
    accepted = ", ".join(kept) or "identity"
    return [(name, accepted if name.lower() == "accept-encoding" else value) for name, value in request.headers]


def _body(wire: Wire, destination: Destination) -> Iterator[bytes]:
    try:
        yield from wire.body()
    except _BROKEN as error:
        raise CutOffError(f"The answer from {destination.authority} broke off: {_cause(error)}.") from None


def _cause(error: Exception) -> str:
    if isinstance(error, h11.ProtocolError):
        # Its own text may quote a key.
        has_closed = "peer" in str(error) or "ConnectionClosed" in str(error)
        return "it closed the connection" if has_closed else "its reply or the request is not valid HTTP"
    return str(getattr(error, "strerror", None) or error).rstrip(".")
