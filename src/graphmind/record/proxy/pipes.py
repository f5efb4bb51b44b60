"""Copying a stream to where it would have gone without the proxy."""

import threading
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
        self._read, self._handle, self._ended = read, handle, ended
        self._handling = False
        self.start()

    def run(self) -> None:
        with suppress(OSError):
            while data := self._read():
                self._handling = True
                if not self._handle(data):
                    break
                self._handling = False
        self._ended()

    def drain(self) -> None:
        """Waits for what the server wrote before it exited, however slowly the client takes it."""
        self.join(_IDLE_SECONDS)
        while self.is_alive() and self._handling:
            self.join(_IDLE_SECONDS)
