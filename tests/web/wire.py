"""gRPC calls made by hand, for what a real client would not send."""

import socket
from contextlib import contextmanager
from urllib.parse import unquote

import h2.connection
import h2.events

TRACES = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"


def framed(message, flag=0):
    return bytes([flag]) + len(message).to_bytes(4) + message


@contextmanager
def grpc_call(server, body, *, encoding="identity", ends=True):
    client = h2.connection.H2Connection()
    client.initiate_connection()
    headers = {":method": "POST", ":scheme": "http", ":path": TRACES, ":authority": "localhost", "te": "trailers"}
    client.send_headers(1, list((headers | {"content-type": "application/grpc", "grpc-encoding": encoding}).items()))
    client.send_data(1, body, end_stream=ends)
    with socket.create_connection(("127.0.0.1", server.port), 60) as wire:
        # Byte by byte, since the network may split the preface too.
        wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for byte in client.data_to_send():
            wire.sendall(bytes([byte]))
        yield client, wire


def trailers(call):
    client, wire = call
    while data := wire.recv(65536):
        for event in client.receive_data(data):
            if isinstance(event, h2.events.TrailersReceived):
                return {name.decode(): unquote(value) for name, value in event.headers}
    raise AssertionError("The connection was closed without an answer.")
