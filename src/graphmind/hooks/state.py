"""What the hooks keep between events, in the data folder: which facts a chat was given, and what to record."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import xxhash

from graphmind import settings

KEPT_SECONDS = 30 * 86400
# The endings of a chat's files.
NOTES, WITHHELD, CHECKED, CHECKPOINT = ".notes", ".withheld", ".checked", ".checkpoint"
# The parts of a chat that can be withheld from the record, each with the variable that does so.
TURNS = "turns"
_WITHHELD_BY = {TURNS: "GRAPHMIND_DISABLED", "inputs": "GRAPHMIND_HIDE_INPUTS", "outputs": "GRAPHMIND_HIDE_OUTPUTS"}


def withheld_parts() -> tuple[str, ...]:
    """Returns the parts of a chat that this process's variables withhold."""
    return tuple(part for part, variable in _WITHHELD_BY.items() if settings.switch(variable))


def folder() -> Path:
    return settings.data_folder() / "hooks"


def digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode(errors="replace"))


def of_chat(transcript: Path, ending: str) -> Path:
    return folder() / f"{digest(os.path.realpath(transcript))}{ending}"


def read(path: Path) -> str:
    try:
        return path.read_text("utf-8", "surrogateescape")
    except FileNotFoundError:
        return ""


def write(path: Path, text: str, *, append: bool = False) -> None:
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with path.open("a" if append else "w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)


def remove_old() -> None:
    """A chat with withheld turns can be resumed or imported at any later time, so its journal stays."""
    with suppress(OSError), os.scandir(folder()) as entries:
        for entry in entries:
            is_old = entry.is_file() and entry.stat().st_mtime < time.time() - KEPT_SECONDS
            path = Path(entry)
            if is_old and (path.suffix == CHECKPOINT or not path.with_suffix(WITHHELD).exists()):
                path.unlink()


class SentTexts:
    """The texts that one chat was given. Where they cannot be kept, a fact may come twice."""

    def __init__(self, chat: str) -> None:
        self._path = folder() / f"{digest(chat)}.given" if chat else None
        self._digests: set[str] = set()
        with suppress(OSError):
            self._digests.update(self._path.read_text("utf-8", "replace").split() if self._path else ())

    def __contains__(self, text: str) -> bool:
        return digest(text) in self._digests

    def add(self, texts: Iterable[str]) -> None:
        new = {digest(text) for text in texts} - self._digests
        self._digests |= new
        if new and self._path:
            with suppress(OSError):
                write(self._path, "".join(f"{each}\n" for each in new), append=True)

    def clear(self) -> None:
        self._digests.clear()
        if self._path:
            with suppress(OSError):
                self._path.unlink()
