"""Copying a stream to where it would have gone without the proxy."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import IO

MAX_LINE_BYTES = 64 * 1024 * 1024
# A child of the server may keep a pipe open for ever.
_IDLE_SECONDS = 1


class Outlet:
    """Each write arrives whole, whichever thread makes it."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.lock = threading.RLock()
        self.broken = False

    def write(self, data: bytes) -> None:
        with self.lock:
            try:
                self._stream.write(data)
                self._stream.flush()
            except (OSError, ValueError):
                self.broken = True

    def close(self) -> None:
        with self.lock, suppress(OSError):
            self._stream.close()


class Pump(threading.Thread):
    def __init__(self, read: Callable[[], bytes], handle: Callable[[bytes], bool], ended: Callable[[], None]) -> None:
        """`handle` returns whether to go on."""
        super().__init__(daemon=True)
        self._read, self._on_data, self._ended = read, handle, ended
        # The seconds spent waiting for data, and since when it has been waiting now.
        self._idle: tuple[float, float | None] = (0, time.monotonic())
        self.start()

    def run(self) -> None:
        with suppress(OSError):
            while data := self._read():
                idle = self._idle_seconds()
                self._idle = (idle, None)
                if not self._on_data(data):
                    break
                self._idle = (idle, time.monotonic())
        self._ended()

    def drain(self, hurried: Callable[[], object]) -> None:
        """Waits for what the server wrote before it exited, however slowly the client takes it."""
        enough = self._idle_seconds() + _IDLE_SECONDS
        self.join(_IDLE_SECONDS)
        while self.is_alive() and self._idle_seconds() < enough and not hurried():
            self.join(_IDLE_SECONDS / 10)

    def _idle_seconds(self) -> float:
        total, since = self._idle
        return total if since is None else total + time.monotonic() - since
