"""The proxy's side that faces the agent: HTTP on loopback, under a path that only the agent is told."""

import re
import secrets
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from string import hexdigits
from urllib.parse import urlsplit

from graphmind.proxy.model.apis import CHAT
from graphmind.proxy.model.environment import LOOPBACK, Route
from graphmind.proxy.model.http.messages import (
    CHUNK_BYTES,
    MAX_BODY_BYTES,
    CutOffError,
    Reply,
    Request,
    has_input,
    refusal,
)
from graphmind.proxy.model.http.upstream import Upstream

ADDRESS = re.compile(r"/(?P<token>graphmind-[0-9a-f]{32})/(?P<route>\w+)(?P<path>(?:/[^?]*)?)(?:\?(?P<query>.*))?")
# In seconds: how soon a client that has left is noticed, and how long its call may then take to end.
_POLL, _ENDING = 0.02, 10


class Server(ThreadingTCPServer):
    """Gives each request to `handle`, on the thread of its connection."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, routes: list[Route], handle: Callable[[Request, "Client"], None]) -> None:
        super().__init__((LOOPBACK, 0), Client)
        self.routes = {route.name: route for route in routes}
        self.handle = handle
        self.token = f"graphmind-{secrets.token_hex(16)}"
        self.clients: dict[Client, threading.Thread] = {}
        threading.Thread(target=self.serve_forever, args=[_POLL], name="graphmind-proxy", daemon=True).start()

    def address_of(self, route: Route) -> str:
        """Returns what stands for the upstream's scheme and host."""
        return f"http://{LOOPBACK}:{self.server_address[1]}/{self.token}/{route.name}"

    def service_actions(self) -> None:
        for client in list(self.clients):
            if client.is_waiting and client.has_closed():
                client.hang_up()

    def stop(self) -> None:
        """Ends the calls that are under way, and returns when they are recorded."""
        self.shutdown()
        self.server_close()
        clients = dict(self.clients)
        for client in clients:
            client.hang_up()
        for thread in clients.values():
            thread.join(_ENDING)


class Client(BaseHTTPRequestHandler):
    """One connection of the agent."""

    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    is_waiting = has_left = False
    # Ends a wait for something other than the upstream.
    on_leaving: Callable[[], None] | None = None

    def handle(self) -> None:
        self.upstream = Upstream()
        self.server.clients[self] = threading.current_thread()
        try:
            with suppress(OSError):
                super().handle()
        finally:
            self.upstream.close()
            del self.server.clients[self]

    def has_closed(self) -> bool:
        try:
            return has_input(self.connection) and not self.connection.recv(1, socket.MSG_PEEK)
        except (OSError, ValueError):
            return True

    def hang_up(self) -> None:
        self.has_left = True
        self.upstream.hang_up()
        if on_leaving := self.on_leaving:
            on_leaving()
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)

    def send(self, reply: Reply) -> None:
        """Writes each chunk as it comes. A reply that is cut off reaches the client cut off."""
        has_body = self.command != "HEAD" and reply.status not in (101, 204, 304)
        is_open_ended = has_body and not reply.header("content-length")
        is_chunked = is_open_ended and self.request_version != "HTTP/1.0"
        self.close_connection |= is_open_ended and not is_chunked
        try:
            self.send_response_only(reply.status, reply.reason)
            for name, value in reply.headers + [("Transfer-Encoding", "chunked")] * is_chunked:
                self.send_header(name, self._through_us(value) if name.lower() == "x-goog-upload-url" else value)
            self.end_headers()
            if reply.send:
                self.is_waiting, self.close_connection = False, True
                threading.Thread(target=self._pass_input, args=[reply.send], daemon=True).start()
            for chunk in filter(None, reply.chunks):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            if is_chunked:
                self.wfile.write(b"0\r\n\r\n")
        except CutOffError:
            self.close_connection = True
        except OSError:
            self.has_left = self.close_connection = True
        if reply.send:
            self.hang_up()

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing: the terminal is the agent's, and a path may hold a key."""

    def _serve(self) -> None:
        found = ADDRESS.fullmatch(self.path)
        route = (
            found
            and secrets.compare_digest(found["token"], self.server.token)
            and self.server.routes.get(found["route"])
        )
        if not (found and route):
            return self._refuse(403, "This proxy serves only the program that Graphmind started.")
        self._route = route
        try:
            body, rest = self._body()
        except ValueError:
            return self._refuse(400, "The request's length or chunks are not valid HTTP.")
        request = Request(
            route=route,
            method=self.command,
            path=found["path"],
            query=found["query"] or "",
            headers=self.headers,
            body=body,
            rest=rest,
        )
        # Some of a long body may stay unread.
        self.close_connection |= rest is not None
        self.is_waiting = True
        try:
            self.server.handle(request, self)
        finally:
            self.is_waiting, self.on_leaving = False, None
        with suppress(ValueError):
            for _ in rest or ():
                pass  # A client reads its reply only once it has sent everything.
        return None

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def _refuse(self, status: int, message: str) -> None:
        reply = refusal(CHAT, message, status)
        reply.headers.append(("Connection", "close"))
        self.send(reply)

    def _body(self) -> tuple[bytes, Iterator[bytes] | None]:
        """Returns the request's body or, if that is over the limit, its beginning and the rest."""
        encodings, lengths = (self.headers.get_all(name, []) for name in ("transfer-encoding", "content-length"))
        if encodings and (lengths or [each.strip().lower() for each in encodings] != ["chunked"]):
            raise ValueError(encodings)
        (length,) = {each.strip() for each in lengths} or {"0"}
        pieces = self._chunks() if encodings else self._read(_number(length, 10))
        kept = bytearray()
        for piece in pieces:
            kept += piece
            if len(kept) > MAX_BODY_BYTES:
                return bytes(kept), pieces
        return bytes(kept), None

    def _chunks(self) -> Iterator[bytes]:
        while size := _number(self.rfile.readline(CHUNK_BYTES).partition(b";")[0].strip().decode(), 16):
            yield from self._read(size)
            if self.rfile.readline(2).strip():
                raise ValueError(size)
        while self.rfile.readline(CHUNK_BYTES).strip():
            pass  # Trailers.

    def _read(self, size: int) -> Iterator[bytes]:
        while size:
            if not (piece := self.rfile.read(min(size, 16 * CHUNK_BYTES))):
                raise ConnectionAbortedError
            size -= len(piece)
            yield piece

    def _pass_input(self, send: Callable[[bytes], None]) -> None:
        with suppress(OSError, ValueError):
            while data := self.connection.recv(CHUNK_BYTES):
                send(data)
        self.upstream.hang_up()

    def _through_us(self, url: str) -> str:
        """Gemini's client sends an upload to this path on the host of its base URL, where it needs our prefix."""
        address = urlsplit(url)
        return f"{self.server.address_of(self._route)}{address.path}?{address.query}"


def _number(digits: str, base: int) -> int:
    """Returns a length as HTTP writes it. `int` alone would also take a sign, an underscore or `0x`."""
    if not set(digits) <= set(hexdigits):
        raise ValueError(digits)
    return int(digits, base)
