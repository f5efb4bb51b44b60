"""The hook as a process: whatever happens, it exits with 0, and in time."""

import _thread
import gc
import os
import time

from graphmind.hooks.log import warn

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Leaves half a second of the promised two for Python's own start.
SECONDS = 1.5


def run(arguments: list[str]) -> "NoReturn":
    """Answers the event on standard input, and ends the process."""
    # The process is too short-lived for garbage to matter.
    gc.disable()
    deadline = time.monotonic() + SECONDS
    _thread.start_new_thread(_give_up_at, (deadline,))
    try:
        from graphmind.hooks.events import LARGEST_EVENT
        from graphmind.hooks.respond import respond

        with open(0, "rb", closefd=False) as source:
            event = source.read(LARGEST_EVENT + 1)
        # Not through `sys.stdout`, since `os._exit` flushes nothing.
        os.write(1, respond(arguments, event, deadline=deadline))
    except Exception as error:
        warn(error)
    finally:
        os._exit(0)


def _give_up_at(deadline: float) -> None:
    try:
        time.sleep(max(deadline - time.monotonic(), 0))
        warn(f"gave up after {SECONDS} seconds")
    finally:
        os._exit(0)
