"""The proxy's HTTP, byte for byte, between a client and a server that are both plain sockets."""

import http.client
import socket
import socketserver
import threading
from base64 import b64encode

import pytest

from graphmind.proxy.http.certificates import Roots
from graphmind.proxy.http.destinations import UserProxies
from graphmind.proxy.http.server import Server

OK = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"


class Origin(socketserver.StreamRequestHandler):
    def handle(self):
        while head := b"".join(iter(lambda: self.rfile.readline().removeprefix(b"\r\n"), b"")):
            self.server.heads.append(head)
            self.wfile.write(self.server.replies.pop(0) if self.server.replies else OK)


@pytest.fixture
def origin():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Origin) as server:
        server.daemon_threads, server.heads, server.replies = True, [], []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def ask(origin):
    """Sends a request over the one connection, and returns the reply's status and body."""
    address = f"127.0.0.1:{origin.server_address[1]}"
    with Server(UserProxies({}), Roots([])) as proxy, socket.create_connection(("127.0.0.1", proxy.port), 20) as sock:
        password = b64encode(f"graphmind:{proxy.password}".encode()).decode()

        def send(target="/", method="GET", headers=""):
            line = f"{method} http://{address}{target} HTTP/1.1"
            sock.sendall(
                f"{line}\r\nHost: {address}\r\nProxy-Authorization: Basic {password}\r\n{headers}\r\n".encode()
            )
            with http.client.HTTPResponse(sock, method=method) as reply:
                reply.begin()
                return reply.status, reply.read()

        yield send
        proxy.shutdown()


@pytest.mark.parametrize(("given", "sent"), [("", "/"), ("?q=1", "/?q=1"), ("//a/../%2f?", "//a/../%2f?")])
def test_a_target_is_passed_on_as_it_is_but_for_an_empty_path(given, sent, ask, origin):
    assert ask(given) == (200, b"ok")
    assert origin.heads[0].startswith(f"GET {sent} HTTP/1.1\r\n".encode())
    assert b"Proxy-Authorization" not in origin.heads[0]


@pytest.mark.parametrize(
    ("method", "reply"),
    [("HEAD", OK), ("GET", b"HTTP/1.1 204 No Content\r\n\r\n{}"), ("GET", OK + OK.replace(b"ok", b"no"))],
)
def test_what_a_server_sends_past_a_reply_is_no_part_of_the_next(method, reply, ask, origin):
    origin.replies.append(reply)
    ask(method=method)
    assert ask() == (200, b"ok")


def test_chunks_overrule_a_length_and_hints_come_before_the_reply(ask, origin):
    head = b"HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"
    origin.replies.append(head + b"2;a=b\r\nok\r\n0\r\nChecksum: 1\r\n\r\n")
    assert [ask(), ask()] == [(200, b"ok")] * 2


@pytest.mark.parametrize(
    "headers",
    ["Content-Length: 1\r\nTransfer-Encoding: chunked", "Content-Length: 1\r\nContent-Length: 2", "Host: b", "A : b"],
)
def test_a_request_that_can_be_read_in_two_ways_is_refused(headers, ask, origin):
    assert ask(method="POST", headers=headers + "\r\n")[0] == 400
    assert origin.heads == []


def test_a_url_with_an_unescaped_letter_is_refused(ask):
    assert ask("/?q=café")[0] == 400
