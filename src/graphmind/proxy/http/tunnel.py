"""What a client asks for with CONNECT. It is decrypted if it carries HTTP/1 that we may read, and otherwise relayed."""

import re
import socket
import ssl
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from graphmind.proxy.http.destinations import Destination
from graphmind.proxy.http.messages import CHUNK_BYTES
from graphmind.proxy.http.upstream import UnreachableError, Upstream
from graphmind.proxy.http.wire import relay, reset, with_input

if TYPE_CHECKING:
    from graphmind.proxy.http.server import Server

# The words in the user name of a connection that a preload brings: it would have gone through no proxy, it is not
# HTTP, and it does not wait for our answer.
DIRECT, RAW, _QUIET = "direct", "raw", "quiet"
# Not `PRI * HTTP/2.0`, with which plain gRPC begins.
_HTTP = re.compile(rb"[A-Z-]{3,20} (?:/|\* HTTP/1|https?://|[\w.:\[\]-]+ HTTP/1)")
_TLS_HANDSHAKE = b"\x16"
_NOT_HTTP = "it is not HTTP"
_REFUSED_CERTIFICATE = "a client refused Graphmind's certificate"
# In seconds. A client that checks a certificate after the handshake closes at once, where a spare connection waits.
_AT_ONCE = 1


class Tunnel:
    """Each step returns whether requests are to be read from `sock`, of which `first` has been taken already."""

    first = b""

    def __init__(self, server: "Server", sock: socket.socket, upstream: Upstream, destination: Destination) -> None:
        self.sock, self.destination = sock, destination
        self._server, self._upstream = server, upstream

    def open(self, words: list[str]) -> bool:
        handler, failure = self._server.handler, None
        # A client that tunnels everything does so for a base URL that was pointed at us, too.
        is_own = self._server.is_own(self.destination)
        self._upstream.close()
        if handler.may_reach(self.destination) and not is_own:
            try:
                self._upstream.open(self.destination)
            except UnreachableError as error:
                failure = error
        if RAW in words:
            handler.note_tunnel(self.destination, "it comes from a browser or is not HTTP")
            is_admitted = self._upstream.sock is not None
        else:
            is_admitted = is_own or handler.admits(self.destination, failure)
        if _QUIET not in words:
            # Clients take a refusal for a fault of their proxy, but a broken handshake for the server's.
            is_refused = DIRECT in words and not is_admitted
            self.sock.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n" if is_refused else b"HTTP/1.1 200 OK\r\n\r\n")
        if not is_admitted:
            with_input([self.sock], _AT_ONCE)
            reset(self.sock)
            return False
        return self._relay() if RAW in words else self._listen()

    def _listen(self) -> bool:
        """Tells from the first bytes what the tunnel carries."""
        sock, upstream = self.sock, self._upstream.sock
        if isinstance(sock, ssl.SSLSocket):
            return self._pass_unread("it is inside a TLS connection to a proxy")
        # In some protocols, such as those of mail, the server speaks first.
        if sock not in with_input(filter(None, (sock, upstream))) and upstream:
            return bool(upstream.recv(1, socket.MSG_PEEK)) and self._pass_unread(_NOT_HTTP)
        if not (first := sock.recv(300, socket.MSG_PEEK)):
            return False
        if first.startswith(_TLS_HANDSHAKE):
            return self._decrypt()
        if not _HTTP.match(first):
            return self._pass_unread(_NOT_HTTP)
        self.destination = replace(self.destination, scheme="http")
        if upstream:
            self._upstream.begin(self.destination)
        return True

    def _decrypt(self) -> bool:
        server, address = self._server, self.destination.address
        if why := server.handler.why_not_read(self.destination) or server.unreadable.get(address):
            return self._pass_unread(why)
        if (hello := server.authority.read_hello(self.sock)) is None or hello.needs_http2:
            return self._pass_unread("it is HTTP/2" if hello else _NOT_HTTP)
        self.destination = replace(self.destination, server_name=hello.server_name)
        try:
            # The server's certificate is checked first, while the client can still be left to judge it.
            if self._upstream.sock:
                self._upstream.begin(self.destination)
        except UnreachableError as error:
            if error.is_about_tls:
                server.note_failure(error)
                with suppress(UnreachableError):
                    self._upstream.open(self.destination)
                return self._pass_unread(server.unreadable[address])
            if not server.handler.admits(self.destination, error):
                return False
        return self._accept_tls()

    def _accept_tls(self) -> bool:
        server, destination, began = self._server, self.destination, time.monotonic()
        context, is_refused = server.authority.context_for(destination.server_name or destination.host), False
        try:
            self.sock = context.wrap_socket(self.sock, server_side=True)
            self.first = self.sock.recv(CHUNK_BYTES)
        except OSError as error:
            is_refused = "ALERT" in str(getattr(error, "reason", ""))
        if self.first:
            server.accepted.add(destination.address)
            return bool(_HTTP.match(self.first)) or self._pass_unread(_NOT_HTTP)
        if is_refused or (destination.address not in server.accepted and time.monotonic() < began + _AT_ONCE):
            server.unreadable[destination.address] = _REFUSED_CERTIFICATE
            server.handler.note_refusal(destination, _REFUSED_CERTIFICATE)
        return False

    def _pass_unread(self, why: str) -> bool:
        self._server.handler.note_tunnel(self.destination, why)
        return self._relay()

    def _relay(self) -> bool:
        if self._upstream.sock:
            relay(self.sock, self._upstream.sock, self.first)
        return False
