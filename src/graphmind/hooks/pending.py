"""Having a chat recorded by another process, so that the assistant need not wait.

A marker file names each chat that is still to be recorded. If the recorder is killed, as when a container ends with
the assistant, the marker stays, and the project's next chat starts it again.
"""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from graphmind import settings
from graphmind.hooks import state

# After this long, a marker's recorder is taken to be stuck or dead.
_BUSY_SECONDS = 10


def record(transcript: str, database: Path | str) -> None:
    """Starts the recording of a chat, unless `graphmind record` or `replay` is recording it already."""
    if transcript and not settings.switch("GRAPHMIND_DISABLED") and not os.getenv("GRAPHMIND_OUTER_RUN"):
        marker = state.folder() / f"{_project(database)}-{state.digest(transcript)}.pending"
        state.write(marker, str(settings.absolute_path(transcript)))
        _start([marker], database)


def catch_up(database: Path | str) -> None:
    """Starts again the recording of this project's chats that were not finished."""
    if (markers := _markers(database)) and not settings.switch("GRAPHMIND_DISABLED"):
        for marker in markers:
            # So that `wait` knows that it is being recorded now.
            with suppress(FileNotFoundError):
                os.utime(marker)
        _start(markers, database)


def wait(database: Path | str, until: float) -> None:
    """Waits, at most until that moment on the monotonic clock, for a chat of this project that is being recorded."""
    while time.monotonic() < until and any(_is_recent(marker) for marker in _markers(database)):
        time.sleep(0.02)


def _is_recent(marker: Path) -> bool:
    try:
        return marker.stat().st_mtime > time.time() - _BUSY_SECONDS
    except FileNotFoundError:
        return False


def _project(database: Path | str) -> str:
    return state.digest(f"{Path.cwd()}\n{settings.without_password(str(database))}")


def _markers(database: Path | str) -> list[Path]:
    folder, prefix = state.folder(), _project(database)
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []  # noqa: PTH208 (a glob is slow to compile)
    return [folder / name for name in names if name.startswith(prefix) and name.endswith(".pending")]


def _start(markers: list[Path], database: Path | str) -> None:
    import subprocess

    subprocess.Popen(
        # With -P, no file of the project can stand in for a module.
        [sys.executable, "-P", "-m", "graphmind.hooks.recorder", *markers],
        env=os.environ | {"GRAPHMIND_DB": str(database)},
        # An assistant waits until the hook's pipes are closed, and may then kill its process group.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
        # With no console at all, the Python of a virtual environment on Windows would open a window for one.
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
