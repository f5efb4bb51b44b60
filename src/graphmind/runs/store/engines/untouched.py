"""Reading a SQLite file that must stay as it is, such as a backup."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from graphmind.runs.store import migrations
from graphmind.runs.store.database import LockedError, Session
from graphmind.runs.store.engines.sqlite import SQLite
from graphmind.runs.store.engines.sqlite_session import SQLiteSession


class UntouchedSQLite(SQLite):
    """An answer may need an upgrade or new totals. Those go into a private copy, which is read from then on.

    It is for one thread and one command, since the copy does not follow the file.
    """

    _copy: SQLiteSession | None = None

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._explained("read"):
            if not self._copy and self.path.exists():
                self._log.set_aside_if_foreign()
                if 0 < self._stored_version(self._lock_seconds) < migrations.VERSION:
                    self._copy = self._upgraded_copy()
            if self._copy:
                yield self._copy
                return
        with super().reading() as session:
            yield session

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[Session]:
        if wait == 0 and not self._copy:
            raise LockedError(f"The runs database {self.name} is only being read.")
        with self._explained("copy"):
            self._copy = self._copy or self._upgraded_copy()
            with self._copy.transaction("begin"):
                yield self._copy

    def close(self) -> None:
        super().close()
        if copy := self._copy:
            self._copy = None
            copy.close()

    def _connect_to_read(self, lock_seconds: float) -> SQLiteSession:
        return SQLiteSession(uri_to_read(self.path), lock_seconds)

    def _upgraded_copy(self) -> SQLiteSession:
        # With no name, SQLite uses a temporary file that ends with the process, even a killed one.
        copy = SQLiteSession("")
        with closing(self._connect_to_read(self._lock_seconds)) as source:
            source.connection.backup(copy.connection)
        with copy.transaction("begin"):
            migrations.upgrade(copy, self._version(copy))
        return copy


def uri_to_read(path: Path) -> str:
    """Returns how to open any SQLite file so that reading changes nothing in it, and leaves nothing beside it."""
    path = Path(os.path.realpath(path))
    if any(Path(f"{path}-{suffix}").exists() for suffix in ("wal", "journal")):
        return f"{path.as_uri()}?mode=ro"
    # Any reader makes an empty log, and only a connection that may write removes it again.
    if os.access(path, os.W_OK) and os.access(path.parent, os.W_OK):
        return f"{path.as_uri()}?mode=rw"
    return f"{path.as_uri()}?immutable=1"
