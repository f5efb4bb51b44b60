"""The runs database as a SQLite file."""

import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import ClassVar

from graphmind import deadline
from graphmind.errors import StoreError
from graphmind.quoting import quoted
from graphmind.runs.store import migrations, sdk_viewer
from graphmind.runs.store.database import LOCK_SECONDS, Database, Documents, LockedError, Rows, Session, Turns
from graphmind.runs.store.engines.wal import Inodes, WriteAheadLog

logger = logging.getLogger(__name__)

APPLICATION_ID = int.from_bytes(b"GrMd")
_IDLE_READERS = 4
_MERGED_PAGES, _FREED_PAGES = 200, 1000
# A checkpoint keeps writers out while it waits for readers, so it gives up soon.
_CHECKPOINT_SECONDS = 0.5
_SHRINK_SECONDS = 10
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

    def checkpoint(self, wait: float) -> bool:
        """Moves the log's content into the database, and returns whether other connections let it finish."""
        self.wait_for_locks(wait)
        try:
            ((busy, _, _),) = self.execute("pragma wal_checkpoint(truncate)")
        finally:
            self.wait_for_locks(0)
        return not busy

    def close(self) -> None:
        self.connection.close()


@contextmanager
def empty_session() -> Iterator[Session]:
    with closing(SQLiteSession(":memory:")) as session:
        migrations.upgrade(session, 0)
        yield session


class SQLite(Database):
    def __init__(self, path: Path, lock_seconds: float) -> None:
        self.path = path
        # Now, because it imports a module on Python 3.13, which the recorder's thread must not do.
        self._uri = path.as_uri()
        # SQLite puts the log beside the file that a link leads to.
        self._log = WriteAheadLog(Path(os.path.realpath(path)))
        self._lock_seconds = lock_seconds
        self.name = str(path)
        self._readers: list[SQLiteSession] = []
        self._writer: SQLiteSession | None = None
        self._write_lock = threading.Lock()
        self._last_written: int | None = None

    @contextmanager
    def reading(self) -> Iterator[Session]:
        with self._explained("read"):
            session = self._reader()
            if session is None:
                with empty_session() as empty:
                    yield empty
                return
            try:
                session.wait_for_locks(deadline.timeout(self._lock_seconds))
                with session.transaction("begin"):
                    migrations.check(session.execute("pragma user_version")[0][0], self.name)
                    yield session
            finally:
                if len(self._readers) < _IDLE_READERS:
                    self._readers.append(session)
                else:
                    session.close()

    @contextmanager
    def writing(self, wait: float | None = None) -> Iterator[Session]:
        until = time.monotonic() + deadline.timeout(self._lock_seconds if wait is None else wait)
        with self._among_threads(until):
            session = _retry_while_locked(self._begin_writing, until)
            with session.connection:
                # Another program may have upgraded the file since it was opened.
                self._version(session)
                yield session
            if self._close_writer_if_moved():
                raise LockedError(f"The runs database {self.name} was moved or replaced during a write. Try again.")

    def release_space(self) -> None:
        # In short steps, so that intake goes on between them. A negative merge starts to fold the index into one.
        turns, pages = Turns(), -_MERGED_PAGES
        while True:
            with self.writing() as session:
                ((before,),) = session.execute("select total_changes()")
                session.execute("insert into words (words, rank) values ('merge', ?)", pages)
                if session.execute("select total_changes()")[0][0] - before < 2:
                    ((free,),) = session.execute("pragma freelist_count")
                    break
            pages = _MERGED_PAGES
            turns.give_way_if_due()
        for _ in range(0, free, _FREED_PAGES):
            with self.writing() as session:
                # Python steps a statement that returns no rows only once, and each step frees one page.
                for _ in range(_FREED_PAGES):
                    session.execute("pragma incremental_vacuum(1)")
            turns.give_way_if_due()
        self._shrink_files()

    def checkpoint_if_idle(self) -> None:
        with suppress(LockedError), self._among_threads(time.monotonic()):
            self._close_writer_if_moved()
            before, self._last_written = self._last_written, self._log.last_written()
            if before is not None and before == self._last_written and self.path.exists():
                self._opened_writer().checkpoint(0)

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._readers.pop().close()
        # Last, because only a writer can fold the log back into the file.
        with self._write_lock, suppress(sqlite3.Error, OSError, LockedError):
            if not self._close_writer_if_moved() and self._writer:
                try:
                    # SQLite itself does this only if no other process has the file open.
                    self._writer.checkpoint(0)
                finally:
                    self._close_writer(self._writer)

    def _shrink_files(self) -> None:
        """The files shrink only at a checkpoint. SQLite refuses one, without waiting, while another is under way."""
        turns, until = Turns(), time.monotonic() + deadline.timeout(_SHRINK_SECONDS)
        while time.monotonic() < until:
            with suppress(LockedError), self._among_threads(until):
                if not self._writer or self._writer.checkpoint(_CHECKPOINT_SECONDS):
                    return
            time.sleep(_RETRY_SECONDS)
            turns.give_way_if_due()
        logger.warning("%s has not shrunk yet, because another program is using it. It will shrink later.", self.name)

    def _reader(self) -> SQLiteSession | None:
        inodes = self._log.inodes()
        with suppress(IndexError):
            while (session := self._readers.pop()).inodes != inodes:
                session.close()
            return session
        self._log.set_aside_if_foreign()
        if not inodes.database or (version := self._stored_version(deadline.timeout(self._lock_seconds))) == 0:
            return None
        if version < migrations.VERSION:
            self._upgrade_for_reading()
        session = SQLiteSession(f"{self._uri}?mode=ro", deadline.timeout(self._lock_seconds))
        session.execute("pragma user_version")  # Opens the log.
        session.inodes = Inodes(database=inodes.database, log=self._log.inodes().log)
        return session

    @contextmanager
    def _among_threads(self, until: float) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=max(0, until - time.monotonic())):
            raise LockedError(f"Cannot write the runs database {self.name}: another writer keeps it locked. Try again.")
        try:
            with self._explained("write"):
                yield
        finally:
            self._write_lock.release()

    def _begin_writing(self) -> SQLiteSession:
        self._close_writer_if_moved()
        session = self._opened_writer()
        session.execute("begin immediate")
        return session

    def _opened_writer(self) -> SQLiteSession:
        if self._writer:
            return self._writer
        self._log.set_aside_if_foreign()
        # Closing any descriptor drops the process's locks on a file, so one that exists is left to SQLite.
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        inode, version = self._log.inodes().database, self._stored_version(0)
        session = SQLiteSession(self._uri, lock_seconds=0)
        with ExitStack() as on_failure:
            on_failure.callback(session.close)
            if version == 0:
                with suppress(PermissionError):
                    self.path.chmod(0o600)
                session.execute("pragma auto_vacuum = incremental")
                session.execute("pragma journal_mode = wal")
            session.execute("pragma synchronous = normal")
            session.execute("pragma journal_size_limit = 33554432")
            with session.transaction("begin immediate"):
                session.inodes = Inodes(database=inode, log=self._log.inodes().log)
                self._log.note_owner(session.inodes)
                if (version := self._version(session)) < migrations.VERSION:
                    migrations.upgrade(session, version)
                    session.execute(f"pragma application_id = {APPLICATION_ID}")
                    session.execute(f"pragma user_version = {migrations.VERSION}")
            on_failure.pop_all()
        self._writer = session
        return session

    def _close_writer_if_moved(self) -> bool:
        """Returns whether the writer's files had lost their names. Its log is first folded into its database."""
        if not self._writer or self._writer.inodes == self._log.inodes():
            return False
        if not self._writer.checkpoint(_CHECKPOINT_SECONDS):
            raise LockedError(f"The runs database {self.name} was moved or replaced, and is still in use. Try again.")
        self._close_writer(self._writer)
        self._log.set_aside_if_foreign()
        return True

    def _close_writer(self, writer: SQLiteSession) -> None:
        self._writer = None
        writer.close()
        self._log.tidy(writer.inodes)

    def _stored_version(self, lock_seconds: float) -> int:
        """Asked through a connection that cannot change a file that turns out not to be ours."""
        if self.path.is_dir():
            raise StoreError(f"The runs database {self.name} is a folder. Name a file in it, such as runs.db.")
        session = SQLiteSession(f"{self._uri}?mode=ro", lock_seconds)
        with closing(session), session.transaction("begin"):
            return self._version(session)

    def _version(self, session: Session) -> int:
        ((application,),) = session.execute("pragma application_id")
        if application != APPLICATION_ID:
            names = {name for (name,) in session.execute("select name from sqlite_master")}
            if names >= sdk_viewer.TABLES:
                raise StoreError(
                    f"{self.name} is another program's database: that of the GraphMind SDKs' own viewer. Leave it out "
                    f"of --db and GRAPHMIND_DB, and bring its runs over: graphmind import {quoted(self.name)}"
                )
            if application or names:
                raise StoreError(
                    f"{self.name} is another program's database, not Graphmind's. Choose another with --db."
                )
            return 0
        ((version,),) = session.execute("pragma user_version")
        migrations.check(version, self.name)
        return int(version)

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            cause = error.strerror if isinstance(error, OSError) else _CAUSES.get(code)
            kind = LockedError if code == sqlite3.SQLITE_BUSY else StoreError
            raise kind(f"Cannot {verb} the runs database {self.name}: {cause or error}.") from error


_CAUSES = {
    sqlite3.SQLITE_NOTADB: "it is not a SQLite database. Choose another with --db",
    sqlite3.SQLITE_BUSY: "another process keeps it locked. Try again",
    sqlite3.SQLITE_FULL: "the disk is full. Free some space and try again",
    sqlite3.SQLITE_IOERR: "disk I/O error. The disk may be full, or a file size limit reached",
    sqlite3.SQLITE_READONLY: "no permission to write to it or to its folder",
    sqlite3.SQLITE_CANTOPEN: "it cannot be opened. Check the permissions of the file and its folder",
}


def _retry_while_locked(attempt: Callable[[], SQLiteSession], until: float) -> SQLiteSession:
    """SQLite's own wait tries only ten times a second, and would miss the gaps that a long job leaves."""
    while True:
        try:
            return attempt()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > until:
                raise
        time.sleep(_RETRY_SECONDS)
