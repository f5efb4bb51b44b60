"""The process that records the chats that marker files name: python -m graphmind.hooks.recorder MARKER..."""

import os
import sys
import time
from contextlib import suppress
from pathlib import Path

import filelock

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.hooks import state

_LOCK_SECONDS = 120
# An assistant may write the end of a turn to its transcript just after it has called the hook.
_SETTLE_SECONDS = 0.3


def record(marker: Path) -> None:
    with filelock.FileLock(marker.with_suffix(".lock"), timeout=_LOCK_SECONDS), suppress(FileNotFoundError):
        # A turn that ends meanwhile writes the marker again, and starts a recorder that waits for this one.
        written = marker.stat().st_mtime_ns
        transcript = Path(os.fsdecode(marker.read_bytes()))
        try:
            _import(transcript, not_before=written / 1e9 + _SETTLE_SECONDS)
        except Exception as error:
            state.write(state.folder() / "last-error.txt", f"{time.ctime()}: {transcript} was not recorded: {error}\n")
            # A database may be back for the next chat.
            if isinstance(error, StoreError) and transcript.exists():
                return
        if marker.stat().st_mtime_ns == written:
            marker.unlink()


def _import(transcript: Path, not_before: float) -> None:
    from graphmind.intake.assistants.importer import import_chat
    from graphmind.runs.store import Store

    time.sleep(min(max(not_before - time.time(), 0), _SETTLE_SECONDS))
    # A chat that ends before its first prompt has no transcript.
    if transcript.exists():
        import_chat(Store(settings.database()), transcript)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        record(Path(name))
