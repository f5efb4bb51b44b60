"""Reading transcripts in a second process, while the first one stores what has been read.

The second process only reads, so whichever is killed, nothing is half written. It ends when its pipe is closed.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from queue import Queue
from threading import Thread
from typing import IO

from graphmind.errors import GraphmindError, StoreError
from graphmind.intake.transcripts.reading import Step, TranscriptReading
from graphmind.runs.store import Store

# A step holds about a megabyte.
_STEPS_AHEAD = 8
# The steps follow this line. A `sitecustomize` may have printed something before it.
_READY = b"graphmind steps\n"


@contextmanager
def read_ahead(
    location: Path | str, paths: list[str], reading: TranscriptReading
) -> Iterator[Callable[[str], Iterator[Step]]]:
    """Gives what stands in for `TranscriptReading.steps`. It must be called for each of the paths, in their order."""
    # With -P, no file in the working folder can stand in for a module.
    command = [sys.executable, "-P", "-m", __name__]
    # Ctrl-C is for the first process, which then ends this one.
    apart = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True, creationflags=apart
    ) as process:
        assert process.stdin
        assert process.stdout
        try:
            with suppress(OSError), process.stdin:  # If it has ended already, reading from it says so.
                known = reading.done, reading.omissions.withheld, reading.omissions.named
                pickle.dump((location, paths, known, gc.get_threshold()), process.stdin)
            while process.stdout.readline() not in (_READY, b""):
                pass
            yield partial(_received, process)
        finally:
            process.kill()


def _received(process: "subprocess.Popen[bytes]", path: str) -> Iterator[Step]:
    """Each file's steps end with None, or with the error that stopped it."""
    assert process.stdout
    while True:
        try:
            read, step = pickle.load(process.stdout)
        except (EOFError, pickle.UnpicklingError):
            process.kill()
            cause = f"The process that reads the transcripts ended early, with the status {process.wait()}."
            raise StoreError(f"{cause} Run the import again to finish it.") from None
        if read != path:
            continue  # The rest of a file that could not be stored.
        if isinstance(step, Exception):
            raise step
        if step is None:
            return
        yield step


def _send(steps: "Queue[bytes]", pipe: IO[bytes]) -> None:
    try:
        while data := steps.get():
            pipe.write(data)
            pipe.flush()
    finally:
        os._exit(0)


def main() -> None:
    try:
        location, paths, known, threshold = pickle.load(sys.stdin.buffer)
    except (EOFError, pickle.UnpicklingError):
        return  # The first process was killed.
    gc.set_threshold(*threshold)
    reading = TranscriptReading(Store(location), corrects=True)
    reading.done, reading.omissions.withheld, reading.omissions.named = known
    steps: Queue[bytes] = Queue(_STEPS_AHEAD)
    sys.stdout.flush()
    steps.put(b"\n" + _READY)
    (sender := Thread(target=_send, args=(steps, sys.stdout.buffer), daemon=True)).start()
    for path in paths:
        try:
            for step in reading.steps(path):
                steps.put(pickle.dumps((path, step)))
        except (GraphmindError, OSError) as error:
            steps.put(pickle.dumps((path, error)))
        else:
            steps.put(pickle.dumps((path, None)))
    steps.put(b"")
    sender.join()


if __name__ == "__main__":
    main()
