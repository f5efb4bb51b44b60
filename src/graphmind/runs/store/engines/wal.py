"""Keeping a SQLite database and its write-ahead log together.

SQLite finds the log by name alone. If the database is moved or replaced while it has a log, the next program to open
that name applies the old log to the new file. So a writer notes which two files belong together, and whoever opens
the database first sets aside a log that belongs to another.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_LOCK_SECONDS = 5


def warn(message: str, *arguments: object) -> None:
    import logging  # Late, since a hook seldom needs it.

    logging.getLogger(__package__).warning(message, *arguments)


class Inodes(NamedTuple):
    """Which files the two names stand for. Zero is a missing file."""

    database: int
    log: int


class WriteAheadLog:
    def __init__(self, database: Path) -> None:
        self._database = database
        self._log = Path(f"{database}-wal")
        self._note = Path(f"{database}-owner")

    def inodes(self) -> Inodes:
        return Inodes(database=_inode(self._database), log=_inode(self._log))

    def last_written(self) -> int | None:
        """Returns when the log last changed, or None if it is empty, so that the database is whole without it."""
        with suppress(FileNotFoundError):
            status = self._log.stat()
            return status.st_mtime_ns if status.st_size else None
        return None

    def size(self) -> int:
        with suppress(FileNotFoundError):
            return self._log.stat().st_size
        return 0

    def flush(self) -> None:
        """Waits until the log is on the disk. SQLite holds no lock on this file, which closing it would drop."""
        # SQLite removes a log only after it has flushed the content into the database.
        with suppress(FileNotFoundError), self._log.open("r+b", buffering=0) as log:
            os.fsync(log.fileno())

    def note_owner(self, inodes: Inodes) -> None:
        if self._noted() != inodes:
            with suppress(PermissionError):  # Another user's note must not keep this one from writing.
                self._note.touch(mode=0o600)
                self._note.write_text(f"{inodes.database} {inodes.log}\n")

    def set_aside_if_foreign(self) -> None:
        """Call it before opening the database. A process that has the old log open can still fold it into its file."""
        if not self._outdated_note():
            return
        from filelock import FileLock  # Slow to import, and seldom needed.

        # Without the lock, a second process could set aside the new log that the first has just begun.
        with FileLock(f"{self._database}-lock", timeout=_LOCK_SECONDS, mode=0o600):
            if not (noted := self._outdated_note()):
                return
            # If both differ, the two were copied here together, and still match.
            if noted.log == _inode(self._log):
                Path(f"{self._database}-shm").unlink(missing_ok=True)
                if self.last_written() is None:
                    self._log.unlink()
                else:
                    self._log.rename(self._aside(noted))
                    warn(
                        "The runs database %s was moved or replaced while in use. If %s remains, it holds the last "
                        "writes to the former file: give it that file's name plus `-wal` before you open that file.",
                        self._database,
                        self._aside(noted).name,
                    )
            self._note.unlink(missing_ok=True)

    def tidy(self, former: Inodes) -> None:
        """Removes what a writer of the `former` files leaves behind, once it has closed them."""
        with suppress(FileNotFoundError):
            if not self._aside(former).stat().st_size:
                self._aside(former).unlink()
        if not self._log.exists():
            self._note.unlink(missing_ok=True)

    def _outdated_note(self) -> Inodes | None:
        """Returns what was noted, if that is about another database than the one which now has the name."""
        noted = self._noted()
        return noted if noted and noted.database != _inode(self._database) else None

    def _noted(self) -> Inodes | None:
        try:
            database, log = map(int, self._note.read_bytes().split())
        except (FileNotFoundError, NotADirectoryError, PermissionError, ValueError):
            return None
        return Inodes(database=database, log=log)

    def _aside(self, owner: Inodes) -> Path:
        return Path(f"{self._log}-{owner.database}-{owner.log}")


def _inode(path: Path) -> int:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return 0
