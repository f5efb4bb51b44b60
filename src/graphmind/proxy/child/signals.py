"""Passing signals on to a process, so that it gets each of them once."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable
from queue import SimpleQueue

from graphmind.proxy import programs


class Signals:
    """Catches this process's signals. `on_signal` is told of each, and `pass_on` begins to forward them."""

    def __init__(self, on_signal: Callable[[], None] = lambda: None) -> None:
        self.received: set[int] = set()
        self._on_signal = on_signal
        self._unsent: SimpleQueue[int] = SimpleQueue()
        # On Windows the console tells every process.
        self._witness = _Witness() if os.name == "posix" else None
        for number in programs.SIGNALS:
            # One that is ignored, as under `nohup`, stays so for the command.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._note)

    def pass_on(self, send: Callable[[int], None]) -> None:
        def forward(witness: _Witness) -> None:
            while True:
                number = self._unsent.get()
                if witness.is_alive():
                    send(number)
                else:
                    witness.renew()

        if self._witness:
            threading.Thread(target=forward, args=[self._witness], daemon=True).start()

    def _note(self, number: int, _frame: object) -> None:
        self.received.add(number)
        self._on_signal()
        self._unsent.put(number)


class _Witness:
    """An idle process in our group, which dies of a signal that is sent to all of the group, as Ctrl-C is.

    The command has then had the signal too, and to many programs a second one means to skip their cleaning up.
    """

    def __init__(self) -> None:
        self._process = self._spawn()

    def renew(self) -> None:
        self._process.communicate()
        self._process = self._spawn()

    def is_alive(self) -> bool:
        assert self._process.stdin and self._process.stdout
        try:
            self._process.stdin.write(b"\n")
            return bool(self._process.stdout.read(1))
        except OSError:
            return False

    def _spawn(self) -> "subprocess.Popen[bytes]":
        pipe, script = subprocess.PIPE, "ulimit -c 0; trap exit INT QUIT; while read line; do echo; done"
        return subprocess.Popen(
            ["/bin/sh", "-c", script], bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
