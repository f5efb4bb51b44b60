"""Processes that a program leaves running. They still need the proxy, and someone to read their standard error.

Open connections cannot be handed to another process. So the proxy is a second process from the start, and the one that
the user's shell waits for only passes on signals and the exit code.
"""

import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import psutil

from graphmind.proxy import programs
from graphmind.proxy.child.signals import Signals

_POLL = 1
# A process's start time is rounded.
_EARLIER = 2


class Background:
    """Forks, so it must be made before any thread is. Only the new process returns."""

    def __init__(self) -> None:
        self._began = time.time() - _EARLIER
        self._known: set[psutil.Process] = set()
        if sys.platform != "win32":
            reader, self._exit_code = os.pipe()
            if proxy := os.fork():
                os.close(self._exit_code)
                _stand_in_for(proxy, reader)
            os.close(reader)

    def outlast(self, mark: str, is_in_use: Callable[[], bool], code: int, say: Callable[[str], None]) -> None:
        """Waits while `is_in_use`, or while a process has `mark` in its variables. The user's shell gets `code` now."""
        if not (self._has_survivors(mark) or is_in_use()):
            return
        if sys.platform == "win32":
            say("Waiting for what the program left running, which needs the proxy. Ctrl-C ends the wait.")
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        else:
            os.setsid()
            _leave_the_shell(self._exit_code, code)
        while self._has_survivors(mark) or is_in_use():
            time.sleep(_POLL)

    def _has_survivors(self, mark: str) -> bool:
        def is_survivor(process: psutil.Process) -> bool:
            with suppress(psutil.Error, OSError):
                # A server that changes its title overwrites its variables, so one that was found stays known.
                return process.status() != psutil.STATUS_ZOMBIE and (
                    process in self._known
                    or (process.create_time() > self._began and mark in "".join(process.environ().values()))
                )
            return False

        # While one that is known lives, there is no need to look at all the others.
        if not any(map(is_survivor, self._known)):
            self._known = set(filter(is_survivor, psutil.process_iter()))
        return bool(self._known)


def _leave_the_shell(exit_code: int, code: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.chdir("/")
    # Whoever reads our output waits until it is closed. What is still copied there has a descriptor of its own.
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in 0, 1, 2:
        os.dup2(nowhere, descriptor)
    with suppress(OSError):
        os.write(exit_code, b"%d" % code)


def _stand_in_for(proxy: int, exit_code: int) -> NoReturn:
    def send(number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(proxy, number)

    Signals().pass_on(send)
    told = os.read(exit_code, 16)
    programs.exit_as(int(told) if told else os.waitstatus_to_exitcode(os.waitpid(proxy, 0)[1]))
