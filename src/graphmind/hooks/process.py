"""The hook as a process: whatever happens, it exits with 0, and in time."""

import _thread
import gc
import os
import time

from graphmind.hooks import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Leaves half a second of the promised two for Python's own start.
SECONDS = 1.5
# Parsing cannot be interrupted when the time is up.
LARGEST_EVENT = 16 * 2**20


def run(arguments: list[str]) -> "NoReturn":
    """Answers the event on standard input, and ends the process."""
    # The process is too short-lived for garbage to matter.
    gc.disable()
    deadline = time.monotonic() + SECONDS
    must_finish = _thread.allocate_lock()
    _thread.start_new_thread(_give_up_at, (deadline, must_finish))
    try:
        with open(0, "rb", closefd=False) as source:
            event = source.read(LARGEST_EVENT + 1)
        if len(event) > LARGEST_EVENT:
            raise ValueError("The event is over 16 MB.")
        # The note decides whether the turn is stored, so it is written even after the time is up.
        with must_finish:
            from graphmind.hooks.respond import Hook

            hook = Hook(arguments, event, deadline=deadline)
            hook.note()
        # Not through `sys.stdout`, since `os._exit` flushes nothing.
        os.write(1, hook.reply())
    except Exception as error:
        warn(error)
    finally:
        os._exit(0)


def _give_up_at(deadline: float, must_finish: _thread.LockType) -> None:
    try:
        time.sleep(max(deadline - time.monotonic(), 0))
        must_finish.acquire()
        warn(f"gave up after {SECONDS} seconds")
    finally:
        os._exit(0)
