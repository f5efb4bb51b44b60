"""When an assistant ran in a project under GRAPHMIND_DISABLED or a GRAPHMIND_HIDE_* variable, as its MCP server saw it.

An assistant kills a hook that is slow to start, so a chat may have no journal. Its server has time, and lasts as long.
"""

import math
import os
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphmind.hooks import state
from graphmind.project import project_of

_BEAT_SECONDS = 5
# On a busy machine, the server may start this long after its chat, and a beat may be this late.
_MARGIN_SECONDS = 30


class WithheldPeriod(NamedTuple):
    parts: list[str]
    project: str
    start: float
    end: float


def testify(folder: Path, parts: Iterable[str]) -> None:
    """Notes that these parts are withheld in the folder's project, from now for as long as this process lives."""
    path = _folder() / f"{math.floor(time.time())}-{os.getpid()}"
    state.write(path, f"{' '.join(parts)}\n{project_of(str(folder)).folder}")

    def beat() -> None:
        # A server is often killed, so it cannot note its own end.
        while True:
            time.sleep(_BEAT_SECONDS)
            with suppress(OSError):
                os.utime(path)

    threading.Thread(target=beat, daemon=True).start()


def periods() -> Iterator[WithheldPeriod]:
    for path in _folder().glob("[0-9]*-*[0-9]"):
        parts, _, project = state.read(path).partition("\n")
        start, end = int(path.name.split("-")[0]), path.stat().st_mtime
        yield WithheldPeriod(parts.split(), project, start - _MARGIN_SECONDS, end + _MARGIN_SECONDS)


def _folder() -> Path:
    return state.folder() / "periods"
