"""Running the agent's command so that its terminal, signals and exit code are as they would be without us."""

import os
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from queue import SimpleQueue
from typing import IO

from graphmind.proxy import programs
from graphmind.proxy.model.http.messages import CHUNK_BYTES

_STDOUT, _STDERR = 1, 2
# In seconds. A process that the command left behind may keep its output open.
_LAST_OUTPUT = 2


class Child:
    """`wanted` is a text to look out for in what the command prints, which then has to go through a pipe."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], wanted: str = "") -> None:
        self.signals: set[int] = set()
        self.printed_it = False
        self._command, self._environment, self._wanted = command, environment, wanted.encode(errors="replace")

    def run(self, on_signal: Callable[[], None]) -> int:
        """Returns the exit code, which is negative if a signal ended it. Raises OSError if it cannot be started."""
        received: SimpleQueue[int] = SimpleQueue()

        def note(number: int, _frame: object) -> None:
            self.signals.add(number)
            on_signal()
            received.put(number)

        witness = _Witness() if os.name == "posix" else None
        for number in programs.SIGNALS:
            # One that is ignored, as under `nohup`, stays so for the command.
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, note)
        child = subprocess.Popen(
            programs.runnable(self._command),
            env=self._environment,
            close_fds=False,
            stdout=subprocess.PIPE if self._wanted and not os.isatty(_STDOUT) else None,
            stderr=subprocess.PIPE if self._wanted else None,
        )
        # On Windows the console tells every process.
        if witness:
            _start(witness.pass_on, received, child)
        pipes = (child.stdout, _STDOUT), (child.stderr, _STDERR)
        readers = [_start(self._pass_output, pipe, descriptor) for pipe, descriptor in pipes if pipe]
        code = child.wait()
        for reader in readers:
            reader.join(_LAST_OUTPUT)
        return code

    def _pass_output(self, pipe: IO[bytes], descriptor: int) -> None:
        recent = b""
        with suppress(OSError), pipe, open(descriptor, "wb", closefd=False) as output:
            while data := os.read(pipe.fileno(), CHUNK_BYTES):
                recent = recent[-len(self._wanted) :] + data
                self.printed_it |= self._wanted in recent
                output.write(data)
                output.flush()


class _Witness:
    """An idle process in our group, which dies of a signal that is sent to all of the group, as Ctrl-C is.

    The command has then had the signal too, and to many programs a second one means to skip their cleaning up.
    """

    def __init__(self) -> None:
        self._process = self._spawn()

    def pass_on(self, received: SimpleQueue[int], child: "subprocess.Popen[bytes]") -> None:
        while True:
            number = received.get()
            if self._is_alive():
                child.send_signal(number)
            else:
                self._process.communicate()
                self._process = self._spawn()

    def _is_alive(self) -> bool:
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


def _start(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
