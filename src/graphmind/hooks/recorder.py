"""The process that records chats: python -m graphmind.hooks.recorder [MARKER | --catch-up CLIENT TRANSCRIPT]"""

import gc
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from graphmind import settings
from graphmind.assistants import ASSISTANTS
from graphmind.errors import InputError, StoreError
from graphmind.hooks import journal, pending, state
from graphmind.project import project_of

_LOCK_SECONDS = 120
# An assistant may write the end of a turn to its transcript just after it has called the hook.
_SETTLE_SECONDS = 0.3


def record(marker: Path) -> None:
    with _locked(marker.with_suffix(".lock")), suppress(FileNotFoundError):
        # A turn that ends meanwhile writes the marker again, and starts a recorder that waits for this one.
        written = marker.stat().st_mtime_ns
        transcript = Path(os.fsdecode(marker.read_bytes()))
        try:
            _import(transcript, not_before=written / 1e9 + _SETTLE_SECONDS)
        except Exception as error:
            state.write(state.folder() / "last-error.txt", f"{time.ctime()}: {transcript} was not recorded: {error}\n")
            # Keep the marker, so that the next chat tries the database again.
            if isinstance(error, StoreError) and transcript.exists():
                return
        if marker.stat().st_mtime_ns == written:
            marker.unlink()


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """SQLite's lock works on every system, and `filelock` would add a tenth to the time of recording a turn."""
    with closing(sqlite3.connect(path, timeout=_LOCK_SECONDS)) as connection:
        connection.executescript("pragma journal_mode = off; begin exclusive")
        yield


def catch_up(client: str, transcript: str) -> None:
    """Records the project's chats that have turns missing. They are looked for around the given chat's transcript."""
    database, since, began = settings.database(), pending.watched_since(client, Path.cwd()), time.time()
    if transcript and (reader := ASSISTANTS[client].reader):
        for path in _missing(client, reader.pattern, Path(transcript), since.stat().st_mtime):
            pending.write_marker(path, database)
        # The margin is for file systems whose clock is coarse.
        os.utime(since, (began, max(began - 3, since.stat().st_mtime)))
    for marker in pending.markers(database):
        record(marker)


def _missing(client: str, pattern: str, transcript: Path, since: float) -> Iterator[Path]:
    key = pending.recording_key(settings.database())
    # If the transcript is not in its usual place, look only in its own folder.
    pattern = pattern if transcript.match(pattern) else "*.json*"
    for path in transcript.parents[pattern.count("/")].glob(pattern):
        with suppress(OSError, InputError):
            if notes := journal.read(path):
                last = next((note for note in reversed(notes) if state.TURNS not in note.withheld), None)
                if last and last.recording == key and last != journal.Note(path.stat().st_size, journal.STORED, key):
                    yield path
            elif path.stat().st_mtime >= since and _had_hooks(client, path):
                yield path


def _had_hooks(client: str, transcript: Path) -> bool:
    """Returns whether a chat is this project's, and began where hooks would have noted GRAPHMIND_DISABLED."""
    from graphmind.intake.transcripts.starts import starting_folder

    if not (folder := starting_folder(transcript)):
        return False
    if 0 < settings.user_set_up_time(client) <= transcript.stat().st_mtime:
        return project_of(folder) == project_of(str(Path.cwd()))
    return Path.cwd().samefile(folder)


def _import(transcript: Path, not_before: float) -> None:
    from graphmind.intake.transcripts.importer import import_chat
    from graphmind.runs.pricing.price_list import listings
    from graphmind.runs.store import Store

    time.sleep(min(max(not_before - time.time(), 0), _SETTLE_SECONDS))
    # A chat that ends before its first prompt has no transcript.
    if size := journal.size_of(transcript):
        listings.keep_in(state.folder() / "prices.json")
        checkpoint_of = partial(state.of_chat, ending=state.CHECKPOINT)
        with closing(Store(settings.database())) as store:
            import_chat(store, transcript, journal.withheld_turns([transcript]), checkpoint_of)
        journal.add(transcript, journal.Note(size, journal.STORED, pending.recording_key(store.location)))


def main(arguments: list[str]) -> None:
    match arguments:
        case ["--catch-up", client, transcript]:
            catch_up(client, transcript)
        case [marker]:
            record(Path(marker))
        case []:
            # Find their ids now. By the time that a fork's copy is imported, this transcript may be gone.
            time.sleep(_SETTLE_SECONDS)
            journal.withheld_turns()


if __name__ == "__main__":
    # Most of the process's life is imports, which leave no garbage, and need not be undone at its end.
    gc.set_threshold(200_000)
    main(sys.argv[1:])
    os._exit(0)
