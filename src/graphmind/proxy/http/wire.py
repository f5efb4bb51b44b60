"""One connection: HTTP on it through h11, or bytes that are relayed unread."""

import os
import selectors
import socket
import ssl
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress

import h11

from graphmind.proxy.http.messages import CHUNK_BYTES, Headers

MAX_HEAD_BYTES = 262_144
# Unlike `select`, `poll` works in a process with many open files.
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
# How the record begins with which TLS 1.2 closes, and TLS 1.3, where only its length tells it from data.
_TLS_ALERTS = (b"\x15", b"\x17\x03\x03\x00\x13")
_NOT_YET = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


class Wire:
    def __init__(self, sock: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.sock = sock
        self.http = h11.Connection(role, max_incomplete_event_size=MAX_HEAD_BYTES)

    def next_event(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.sock.recv(CHUNK_BYTES))
        return event

    def next_head(self) -> object:
        """Like `next_event`, but leaves what follows the head on the socket, where TLS can take it."""
        while (event := self.http.next_event()) is h11.NEED_DATA:
            head, end, _ = self.sock.recv(4096, socket.MSG_PEEK).partition(b"\r\n\r\n")
            self.http.receive_data(self.sock.recv(len(head + end)))
        return event

    def body(self) -> Iterator[bytes]:
        while isinstance(event := self.next_event(), h11.Data):
            yield bytes(event.data)

    def send(self, *events: h11.Event) -> None:
        if data := b"".join(self.http.send(event) or b"" for event in events):
            self.sock.sendall(data)

    def is_idle(self) -> bool:
        """Whether the other side has neither closed nor sent anything, so that a request can follow."""
        # What a server sends past the end of one reply must not be taken for the next.
        if self.http.trailing_data[0]:
            return False
        self.sock.setblocking(False)
        try:
            self.sock.recv(1)
        except OSError as error:
            return isinstance(error, _NOT_YET)
        finally:
            self.sock.setblocking(True)
        return False


def decoded(headers: Iterable[tuple[bytes, bytes]]) -> Headers:
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in headers]


def encoded(headers: Headers) -> list[tuple[bytes, bytes]]:
    return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in headers]


def with_input(sockets: Iterable[socket.socket], seconds: float | None = None) -> list[object]:
    """Returns those that have sent something or have closed, once any has."""
    with _Selector() as selector:
        for sock in sockets:
            selector.register(sock, selectors.EVENT_READ)
        return [key.fileobj for key, _ in selector.select(seconds)]


def has_closed(sock: socket.socket) -> bool:
    """Whether the other side has closed, without waiting or taking anything. Any thread may ask."""
    try:
        if not with_input([sock], 0):
            return False
        first = socket.socket.recv(sock, 5, socket.MSG_PEEK | getattr(socket, "MSG_DONTWAIT", 0))
    except BlockingIOError:
        return False
    except (OSError, ValueError):
        return True
    return not first or (isinstance(sock, ssl.SSLSocket) and first.startswith(_TLS_ALERTS))


def hang_up(sock: socket.socket) -> None:
    """Ends whatever waits on a socket. Any thread may call this."""
    with suppress(OSError):
        # Beneath TLS, whose state belongs to the thread that is reading.
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


def reset(sock: socket.socket) -> None:
    """Makes closing the socket look like a failure to the other side."""
    with suppress(OSError):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("HH" if os.name == "nt" else "ii", 1, 0))


def relay(a: socket.socket, b: socket.socket, from_a: bytes = b"", from_b: bytes = b"") -> None:
    """Copies each side's bytes to the other until both have ended. It is one thread, since TLS cannot have two."""
    other, unsent, still_open = {a: b, b: a}, {a: from_a, b: from_b}, {a, b}
    a.setblocking(False)
    b.setblocking(False)
    with suppress(OSError):
        while still_open:
            waits = dict.fromkeys((a, b), 0)
            for source, sink in other.items():
                try:
                    while source in still_open:
                        unsent[source] = unsent[source] or source.recv(CHUNK_BYTES)
                        if unsent[source]:
                            unsent[source] = unsent[source][sink.send(unsent[source]) :]
                        elif isinstance(sink, ssl.SSLSocket):
                            return  # Python's TLS cannot close one direction only.
                        else:
                            still_open.remove(source)
                            sink.shutdown(socket.SHUT_WR)
                except _NOT_YET:
                    if unsent[source]:
                        waits[sink] |= selectors.EVENT_WRITE
                    else:
                        waits[source] |= selectors.EVENT_READ
            _wait(waits)


def _wait(events: dict[socket.socket, int]) -> None:
    with _Selector() as selector:
        for sock in filter(events.get, events):
            selector.register(sock, events[sock])
        if selector.get_map():
            selector.select()
