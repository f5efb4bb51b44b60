"""The proxy's side that faces the program: a forward proxy on loopback, with a password that only it is told."""

import secrets
import socket
import threading
from functools import cached_property
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import SplitResult

from graphmind.proxy.http.certificates import Authority, Roots
from graphmind.proxy.http.client import Client
from graphmind.proxy.http.destinations import Destination, UserProxies
from graphmind.proxy.http.messages import Request
from graphmind.proxy.http.upstream import UnreachableError

LOOPBACK = "127.0.0.1"
# In seconds: how soon a client that has left is noticed.
_POLL = 0.02


class Handler:
    """This one lets all of them through."""

    def handle(self, request: Request, client: Client) -> None:
        try:
            client.send(client.upstream.send(request))
        except UnreachableError as error:
            client.drop(error)

    def may_reach(self, destination: Destination) -> bool:
        """Whether a real connection may be opened before it is known what the client will ask."""
        return True

    def why_not_read(self, destination: Destination) -> str:
        """Returns "" if the connection is to be decrypted."""
        return "nothing is being recorded"

    def admits(self, destination: Destination, error: UnreachableError | None) -> bool:
        """Whether to hear the client out, given what became of the real connection. If not, its connecting fails."""
        return error is None

    def note_tunnel(self, destination: Destination, why: str) -> None:
        """Is told of a connection that cannot be read. It is relayed if it may be, and otherwise closed."""

    def note_refusal(self, destination: Destination, why: str) -> None:
        """Is told that a client refused our certificate, so that its request failed."""


class Server(ThreadingTCPServer):
    """Gives each request to `handler`, on the thread of its connection."""

    daemon_threads = True
    request_queue_size = socket.SOMAXCONN

    def __init__(self, proxies: UserProxies, roots: Roots) -> None:
        super().__init__((LOOPBACK, 0), None)  # type: ignore[arg-type]
        self.handler = Handler()
        self.proxies, self.roots = proxies, roots
        self.port: int = self.server_address[1]
        self.password = secrets.token_hex(16)
        # By the name that stands for each in an address of ours.
        self.base_urls: dict[str, SplitResult] = {}
        # By the user name with which a client in this process signs in: its request's destination and caller.
        self.rerouted: dict[str, tuple[Destination, str]] = {}
        # By address: why it is no longer decrypted, and whether a client has accepted our certificate for it.
        self.unreadable: dict[str, str] = {}
        self.accepted: set[str] = set()
        self.clients: set[Client] = set()
        threading.Thread(target=self.serve_forever, args=[_POLL], name="graphmind-proxy", daemon=True).start()

    @cached_property
    def authority(self) -> Authority:
        return Authority()

    @property
    def url(self) -> str:
        """What a client is given as its proxy."""
        return f"http://graphmind:{self.password}@{LOOPBACK}:{self.port}"

    def address_for(self, base_url: SplitResult) -> str:
        """Returns what stands for a base URL's scheme and host, for a client that ignores proxies."""
        known = (name for name, url in self.base_urls.items() if url == base_url)
        self.base_urls[name := next(known, str(len(self.base_urls)))] = base_url
        return f"http://{LOOPBACK}:{self.port}/graphmind-{self.password}/{name}"

    def is_own(self, destination: Destination) -> bool:
        return (destination.host, destination.port) == (LOOPBACK, self.port)

    def note_failure(self, error: UnreachableError) -> None:
        """After a failure at TLS, connections pass unread. The client may trust the server, or be known to it."""
        if error.is_about_tls:
            self.unreadable[error.destination.address] = f"Graphmind's own TLS connection failed: {error.cause}"

    def process_request(self, request: Any, client_address: object) -> None:
        # Its name lets a test's block tell our own connections from the program's.
        threading.Thread(target=Client(self, request).serve, name="graphmind-proxy", daemon=True).start()

    def service_actions(self) -> None:
        for client in list(self.clients):
            if client.has_given_up():
                client.hang_up()
