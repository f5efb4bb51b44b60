"""When an assistant ran in a project under GRAPHMIND_DISABLED, as its MCP server saw it.

An assistant kills a hook that is slow to start, so a chat may have no journal. Its server has time, and lasts as long.
"""

import math
import os
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphmind.hooks import state
from graphmind.project import project_of

_BEAT_SECONDS = 5
# On a busy machine, the server may start this long after its chat, and a beat may be this late.
_MARGIN_SECONDS = 30


class DisabledPeriod(NamedTuple):
    project: str
    start: float
    end: float


def testify(folder: Path) -> None:
    """Notes that recording is off in the folder's project, from now for as long as this process lives."""
    path = _folder() / f"{math.floor(time.time())}-{os.getpid()}"
    state.write(path, project_of(str(folder)).folder)

    def beat() -> None:
        # A server is often killed, so it cannot note its own end.
        while True:
            time.sleep(_BEAT_SECONDS)
            with suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, daemon=True).start()


def periods() -> list[DisabledPeriod]:
    return [
        DisabledPeriod(
            state.read(path), int(path.name.split("-")[0]) - _MARGIN_SECONDS, path.stat().st_mtime + _MARGIN_SECONDS
        )
        for path in _folder().glob("[0-9]*-*[0-9]")
    ]


def _folder() -> Path:
    return state.folder() / "disabled"
