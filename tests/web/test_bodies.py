"""Uploads that stall or pile up, against a real server."""

import gzip
import signal
import socket
import time
from contextlib import ExitStack, contextmanager

import psutil
import pytest
from websockets.sync.client import connect

from tests.serving import Served
from tests.spans import agent, request, tool
from tests.support import eventually
from tests.web.wire import framed, grpc_call, trailers

GOOD = request(agent("root"))
SHORT_DEADLINE = {"graphmind.deadline.SECONDS": 1}


@contextmanager
def stalled_upload(server, part, *, path="/v1/traces", **headers):
    """A connection that has sent all of a body but its last byte."""
    headers = {"host": "localhost", "content-type": "application/x-protobuf", "content-length": len(part) + 1} | headers
    head = "".join(f"{name}: {value}\r\n" for name, value in (headers | server.credentials).items())
    with socket.create_connection(("127.0.0.1", server.port), timeout=60) as connection:
        connection.sendall(f"POST {path} HTTP/1.1\r\n{head}\r\n".encode() + part)
        yield connection


def test_stalled_gzip_uploads_hold_only_what_they_sent():
    part = gzip.compress(bytes(63 << 20), 1)[:-9]
    with Served(fresh=True) as server, ExitStack() as uploads:
        assert server.send(GOOD).status == 200
        idle = psutil.Process(server.pid).memory_info().rss
        for _ in range(6):
            uploads.enter_context(stalled_upload(server, part, **{"content-encoding": "gzip"}))
        assert server.send(GOOD).status == 200
        assert psutil.Process(server.pid).memory_info().rss < idle + 20e6


@pytest.mark.parametrize("path", ["/v1/traces", "/api/tools/list_runs", "/sign-in"])
def test_a_stalled_upload_is_answered_and_closed_at_the_deadline(path):
    with (
        Served(constants=SHORT_DEADLINE) as server,
        stalled_upload(server, b"{", path=path, **{"content-type": "application/json"}) as connection,
    ):
        reply = connection.makefile("rb").read()
    assert reply.startswith(b"HTTP/1.1 408")
    assert b"did not arrive" in reply


def test_a_stalled_grpc_call_is_answered_at_the_deadline():
    with Served(constants=SHORT_DEADLINE) as server, grpc_call(server, b"\0\0\0\0\x63", ends=False) as call:
        assert trailers(call)["grpc-status"] == "4"


def test_a_silent_connection_is_closed_unless_it_has_a_request_open():
    starts = [b"", b"PRI * HT", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", b"GET /health HTTP/1.1\r\nho"]
    with Served(constants={"graphmind.web.server._IDLE_SECONDS": 2}) as server, ExitStack() as stack:
        upload = stack.enter_context(stalled_upload(server, GOOD[:-1]))
        client, wire = stack.enter_context(grpc_call(server, framed(GOOD), ends=False))
        websocket = stack.enter_context(connect(f"ws://127.0.0.1:{server.port}/ingest", proxy=None))
        websocket.send('{"gm": 1, "seq": 0, "ts": 0, "runId": "*", "type": "hello"}')
        silent = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30)) for _ in starts]
        for connection, start in zip(silent, starts, strict=True):
            connection.sendall(start)
        for connection in silent:
            connection.makefile("rb").read()

        upload.sendall(GOOD[-1:])
        assert upload.recv(100).startswith(b"HTTP/1.1 200")
        client.end_stream(1)
        wire.sendall(client.data_to_send())
        assert trailers((client, wire))["grpc-status"] == "0"
        assert websocket.ping().wait(30)


@pytest.mark.parametrize("signals", [[signal.SIGTERM], [signal.SIGINT, signal.SIGINT]])
def test_requests_that_are_open_when_the_server_stops_are_told_to_retry(signals):
    with (
        Served() as server,
        stalled_upload(server, b"{") as connection,
        grpc_call(server, b"\0\0\0\0\x63", ends=False) as call,
    ):
        assert server.send(GOOD).status == 200
        for each in signals:
            server.send_signal(each)
            time.sleep(0.3)
        assert connection.makefile("rb").read().startswith(b"HTTP/1.1 503")
        assert trailers(call)["grpc-status"] == "14"
        server.wait(60)
        assert "Traceback" not in server.stderr


def test_large_bodies_share_a_budget_that_leaves_room_for_small_ones_and_is_given_back():
    large = request(tool("large", input="x" * 3_000_000))
    with Served() as server:
        with stalled_upload(server, bytes(63 << 20)), stalled_upload(server, bytes(63 << 20)):
            # Each request lets the server read more of them. Until it has all, it might refuse one of them instead.
            for _ in range(50):
                server.request("GET", "/health")
            refused = server.send(large)
            assert refused.status == 503
            assert refused.headers["retry-after"] == "1"
            assert server.send(GOOD).status == 200
        eventually(lambda: server.send(large).status == 200)


@pytest.mark.parametrize("declared", [True, False])
def test_a_body_over_the_limit_is_told_the_limit_in_its_encoding(declared):
    headers = {"content-type": "application/json"} | ({"content-length": str(10**10)} if declared else {})
    with Served() as server:
        reply = server.request("POST", "/v1/traces", None if declared else iter([bytes(1 << 20)] * 65), headers)
    assert reply.status == 413
    assert reply.body == b'{"code":8,"message":"The body is over the limit of 64 MB. Send smaller batches."}'
