"""Having a chat recorded by another process, so that the assistant need not wait.

A marker file names each chat that is still to be recorded. A recorder may be killed, and a hook may not get as far as
its marker. So the project's next chat starts a recorder that also looks through the assistant's transcripts.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from graphmind import settings
from graphmind.assistants.assistant import END, START
from graphmind.hooks import journal, start_detached, state
from graphmind.project import project_of

# After this long, a marker's recorder is taken to be stuck or dead.
_BUSY_SECONDS = 10


def note_event(client: str, moment: str, transcript: str, database: Path | str, records: bool | None = True) -> None:
    """Notes an event in its chat's journal. At the start of a chat and the end of a turn, it starts a recorder.

    Where the settings do not tell whether it `records` turns, it does if one has been recorded here before.
    """
    if records is None:
        records = watched_since(client, Path.cwd()).exists()
    withheld = state.withheld_parts()
    is_ours = records and state.TURNS not in withheld and not _is_recorded_by_proxy(moment)
    path = settings.absolute_path(transcript) if transcript else None
    if path:
        recording = recording_key(database) if is_ours else journal.NOT_OURS
        journal.add(path, journal.Note(journal.size_of(path), moment, recording, withheld))
    watch(client, Path.cwd(), is_ours)
    if moment == END and path and (is_ours or withheld):
        # Without a marker, the recorder only finds out which turns to withhold.
        _start([write_marker(path, database)] if is_ours else [], database)
    elif moment == START and is_ours:
        for marker in markers(database):
            # So that `wait` knows that it is being recorded now.
            with suppress(FileNotFoundError):
                os.utime(marker)
        _start(["--catch-up", client, path or ""], database)


def _is_recorded_by_proxy(moment: str) -> bool:
    """Under `graphmind record`, the proxy records the turn. If it saw no model call, the hooks must."""
    folder = os.getenv("GRAPHMIND_PROXY_FOLDER")
    has_gone_around = moment == END and folder and not Path(folder, "has-model-call").exists()
    return bool(os.getenv("GRAPHMIND_OUTER_RUN")) and not has_gone_around


def watch(client: str, checkout: Path, is_recorded: bool) -> None:
    """Notes whether the assistant's chats in a checkout are being recorded."""
    since = watched_since(client, checkout)
    if is_recorded and not _is_recent(since, state.KEPT_SECONDS):
        state.write(since, "")
        if began := settings.user_set_up_time(client):
            # `init --user` turned recording on in this checkout before any hook ran in it.
            began = max(began, time.time() - state.KEPT_SECONDS / 2)
            os.utime(since, (began, began))
    elif not is_recorded and since.exists():
        # An earlier chat with no journal may also have had recording turned off, so do not catch up on it.
        since.touch()


def watched_since(client: str, checkout: Path) -> Path:
    """Returns the file whose time says since when recording has been on in a checkout."""
    return state.folder() / f"{state.digest(f'{client} {os.path.realpath(checkout)}')}.since"


def write_marker(transcript: Path, database: Path | str) -> Path:
    marker = state.folder() / f"{recording_key(database)}-{state.digest(str(transcript))}.pending"
    state.write(marker, str(transcript))
    return marker


def wait(database: Path | str, until: float) -> None:
    """Waits, at most until that moment on the monotonic clock, for a chat of this project that is being recorded."""
    while time.monotonic() < until and any(_is_recent(marker) for marker in markers(database)):
        time.sleep(0.02)


def _is_recent(path: Path, seconds: float = _BUSY_SECONDS) -> bool:
    try:
        return path.stat().st_mtime > time.time() - seconds
    except FileNotFoundError:
        return False


def recording_key(database: Path | str) -> str:
    """Returns a key for the project, database and privacy settings. A recorder takes only chats with its own key."""
    privacy = [os.getenv(f"GRAPHMIND_{name}", "") for name in ("HIDE_INPUTS", "HIDE_OUTPUTS", "REDACT")]
    return state.digest(
        "\n".join([project_of(str(Path.cwd())).folder, settings.without_password(str(database)), *privacy])
    )


def markers(database: Path | str) -> list[Path]:
    folder, prefix = state.folder(), recording_key(database)
    names = os.listdir(folder) if os.access(folder, os.R_OK) else []  # noqa: PTH208 (a glob is slow to compile)
    return [folder / name for name in names if name.startswith(prefix) and name.endswith(".pending")]


def _start(arguments: list[Path | str], database: Path | str) -> None:
    start_detached(["graphmind.hooks.recorder", *arguments], {"GRAPHMIND_DB": str(database)})
