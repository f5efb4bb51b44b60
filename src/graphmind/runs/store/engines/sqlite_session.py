"""A connection to a SQLite database: its SQL, its waits for locks and its checkpoints."""

import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import ClassVar, TypeVar

from graphmind.runs.store import migrations
from graphmind.runs.store.database import LOCK_SECONDS, Documents, Rows, Session
from graphmind.runs.store.engines.wal import Inodes

T = TypeVar("T")

_RETRY_SECONDS = 0.005


class SQLiteSession(Session):
    engine = "sqlite"
    dialect: ClassVar = {"key": "integer primary key", "bytes": "blob", "clustered": "without rowid"}

    def __init__(self, target: str, lock_seconds: float = LOCK_SECONDS) -> None:
        # The files that it has open. It keeps them even if they are moved or deleted.
        self.inodes = Inodes(database=0, log=0)
        self._lock_seconds = lock_seconds
        self.connection = sqlite3.connect(
            target, uri=True, timeout=lock_seconds, isolation_level=None, check_same_thread=False
        )

    def execute(self, sql: str, *parameters: object) -> Rows:
        return self.connection.execute(sql, parameters).fetchall()

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.connection.executemany(sql, rows)

    def insert_rows(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        self.execute_many(f"insert into {table} ({', '.join(columns)}) values ({', '.join('?' * len(columns))})", rows)

    def new_numbers(self, count: int) -> Sequence[int]:
        ((last,),) = self.execute("update counters set value = value + ? where name = 'id' returning value", count)
        return range(last - count + 1, last + 1)

    def concatenation(self, column: str) -> str:
        return f"group_concat({column}, '')"

    def index_words(self, documents: Documents) -> None:
        # FTS5 writes a new segment whenever an id is lower than the one before.
        self.connection.executemany("insert into words (rowid, text) values (?, ?)", sorted(documents))

    def unindex_words(self, documents: Documents) -> None:
        self.connection.executemany("insert into words (words, rowid, text) values ('delete', ?, ?)", sorted(documents))

    def find_words(self, words: Collection[str], before: int, limit: int) -> list[int]:
        sql = "select rowid from words where words match ? and rowid < ? order by rowid desc limit ?"
        query = " ".join(f'"{word[:-1]}"*' if word.endswith("*") else f'"{word}"' for word in words)
        return [id for (id,) in self.execute(sql, query, before, limit)]

    @contextmanager
    def transaction(self, begin: str) -> Iterator[None]:
        self.execute(begin)
        with self.connection:
            yield

    def wait_for_locks(self, seconds: float) -> None:
        if seconds != self._lock_seconds:
            self.execute(f"pragma busy_timeout = {1000 * seconds:.0f}")
            self._lock_seconds = seconds

    def close(self) -> None:
        self.connection.close()


class WritingSession(SQLiteSession):
    """Makes its own checkpoints, which move the log's content into the database.

    Up to SQLite 3.51.2, a checkpoint loses commits if another connection restarts the log meanwhile: the "WAL-reset
    bug". Automatic checkpoints allow that, and so does a truncating one that fails to get the write lock. A connection
    cannot checkpoint inside its own transaction, so a second one holds the locks that rule it out.
    """

    def __init__(self, uri: str) -> None:
        super().__init__(uri, lock_seconds=0)
        self.guard = SQLiteSession(uri, lock_seconds=0)

    def checkpoint(self, wait: float = 0) -> bool:
        """Returns whether other connections let it move everything."""
        self.guard.wait_for_locks(wait)
        with _unless_locked(), self.guard.transaction("begin immediate"):
            ((busy, logged, moved),) = self.execute("pragma wal_checkpoint(passive)")
            return not busy and logged == moved
        return False

    def empty_log(self, wait: float = 0) -> bool:
        """Returns whether other connections let it checkpoint, and cut the log to nothing."""
        until = time.monotonic() + wait
        while not self._empty_log(max(0, until - time.monotonic())):
            if time.monotonic() >= until:
                return False
            time.sleep(_RETRY_SECONDS)
        return True

    def _empty_log(self, wait: float) -> bool:
        if self.checkpoint(wait):
            # A reader that ignores the log keeps any checkpoint from moving pages, and one that uses it keeps it from
            # being restarted. So this is safe even if another writer takes the lock first.
            with _unless_locked(), self.guard.transaction("begin"):
                self.guard.execute("pragma user_version")
                ((busy, _, _),) = self.execute("pragma wal_checkpoint(truncate)")
                return not busy
        return False

    def close(self) -> None:
        self.guard.close()
        super().close()


@contextmanager
def empty_session() -> Iterator[Session]:
    with closing(SQLiteSession(":memory:")) as session:
        migrations.upgrade(session, 0)
        yield session


@contextmanager
def _unless_locked() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY:
            raise


def retry_while_locked(attempt: Callable[[], T], until: float) -> T:
    """SQLite's own wait tries only ten times a second, and would miss the gaps that a long job leaves."""
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > until:
                raise
        time.sleep(_RETRY_SECONDS)
