"""A network's delay on loopback: a relay that holds every reply back, and limits nothing else."""

import multiprocessing
import queue
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def delaying(port: int, seconds: float) -> Iterator[int]:
    """Gives a port that leads to this one, with a round trip of so many seconds. The relay is a process of its own."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = multiprocessing.Process(target=_serve, args=(listener, port, seconds), daemon=True)
        relay.start()
        try:
            yield listener.getsockname()[1]
        finally:
            relay.kill()
            relay.join()


def _serve(listener: socket.socket, port: int, seconds: float) -> None:
    while True:
        near, _ = listener.accept()
        far = socket.create_connection(("127.0.0.1", port))
        for each in near, far:
            each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        held: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        for job, *arguments in (_pass_on, near, far), (_hold, far, held, seconds), (_release, held, near):
            threading.Thread(target=job, args=arguments, daemon=True).start()


def _pass_on(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def _hold(source: socket.socket, held: queue.SimpleQueue[tuple[float, bytes]], seconds: float) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 20):
            held.put((time.monotonic() + seconds, data))
    held.put((0, b""))


def _release(held: queue.SimpleQueue[tuple[float, bytes]], target: socket.socket) -> None:
    with suppress(OSError):
        for due, data in iter(held.get, (0, b"")):
            time.sleep(max(0, due - time.monotonic()))
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)
