"""The runs database as a SQLite file."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from graphmind import deadline
from graphmind.errors import StoreError
from graphmind.runs.store import migrations
from graphmind.runs.store.database import Database, LockedError, Pacer, Session
from graphmind.runs.store.engines.rewriting import Rewrite, free_pages
from graphmind.runs.store.engines.sqlite_session import SQLiteSession, WritingSession, empty_session, retry_while_locked
from graphmind.runs.store.engines.wal import Inodes, WriteAheadLog, warn
from graphmind.text.shell import quoted

APPLICATION_ID = int.from_bytes(b"GrMd")
_IDLE_READERS = 4
# The size of the log at which it is checkpointed, as by SQLite's default.
_LOG_BYTES = 4 * 2**20
_REWRITE_RETRY_SECONDS = 600
# This process's other writers wait meanwhile, so it gives up soon.
_CHECKPOINT_SECONDS = 0.5
_SHRINK_SECONDS = 10
_REWRITTEN_LATER = (
    "The runs are removed. Any scraps of their text go when `graphmind serve` is next idle, or at the next removal."
)


class SQLite(Database):
    def __init__(self, path: Path, lock_seconds: float) -> None:
        self.path = path
        # Now, because it imports a module on Python 3.13, which the recorder's thread must not do.
        self._uri = path.as_uri()
        # SQLite puts the log beside the file that a link leads to.
        self._log = WriteAheadLog(Path(os.path.realpath(path)))
        self._rewrite, self._next_rewrite = Rewrite(Path(os.path.realpath(path))), 0.0
        self._lock_seconds = lock_seconds
        self.name = str(path)
        self._readers: list[SQLiteSession] = []
        self._writer: WritingSession | None = None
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
        self._rewrite.note_writer()
        with self._among_threads(until):
            session = retry_while_locked(self._begin_writing, until)
            with session.connection:
                # Another program may have upgraded the file since it was opened.
                self._version(session)
                yield session
            if self._close_writer_if_moved():
                raise LockedError(f"The runs database {self.name} was moved or replaced during a write. Try again.")
            if self._log.size() > _LOG_BYTES:
                with suppress(sqlite3.Error):  # The write is committed, and the next one tries again.
                    session.checkpoint()

    def flush(self) -> None:
        with self._explained("write"):
            self._log.flush()

    @property
    def has_scraps(self) -> bool:
        return self._rewrite.is_due

    def release_space(self) -> None:
        with self._explained("write"):
            self._rewrite.make_due()
        free_pages(self)
        try:
            trouble = "" if self._rewrite_unless_wanted() else f"Another program needed to write to {self.name}."
        except StoreError as error:
            trouble = str(error)
        if trouble:
            warn("%s %s", trouble, _REWRITTEN_LATER)
        self._empty_log()

    def checkpoint_if_idle(self) -> None:
        with suppress(LockedError), self._among_threads(time.monotonic()):
            self._close_writer_if_moved()
            before, self._last_written = self._last_written, self._log.last_written()
            if before is not None and before == self._last_written and self.path.exists():
                self._opened_writer().empty_log()

    def erase_scraps_if_idle(self) -> None:
        if time.monotonic() >= self._next_rewrite and self._log.last_written() is None and self.has_scraps:
            self._next_rewrite = time.monotonic() + _REWRITE_RETRY_SECONDS
            if self.path.exists():
                self.release_space()

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._readers.pop().close()
        # Last, because only a writer can fold the log back into the file.
        with self._write_lock, suppress(sqlite3.Error, OSError, LockedError):
            if not self._close_writer_if_moved() and self._writer:
                try:
                    # SQLite itself does this only if no other process has the file open.
                    if not self._writer.empty_log():
                        self._log.flush()
                finally:
                    self._close_writer(self._writer)

    def _rewrite_unless_wanted(self) -> bool:
        until = time.monotonic() + deadline.timeout(self._lock_seconds)
        with self._among_threads(until):
            writer = retry_while_locked(self._opened_writer, until)
            return retry_while_locked(lambda: self._rewrite.run(writer.connection), until)

    def _empty_log(self) -> None:
        """Until then the files do not shrink, and hold the pages as they were."""
        pacer, until = Pacer(), time.monotonic() + deadline.timeout(_SHRINK_SECONDS)
        while time.monotonic() < until:
            with suppress(LockedError), self._among_threads(until):
                if not self._writer or self._writer.empty_log(_CHECKPOINT_SECONDS):
                    return
            pacer.give_way_if_due()
        warn(
            "%s has not shrunk yet, because another program is reading it. The removed text leaves it when Graphmind "
            "next writes after that.",
            self.name,
        )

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
        session = self._connect_to_read(deadline.timeout(self._lock_seconds))
        session.execute("pragma user_version")  # Opens the log.
        session.inodes = Inodes(database=inodes.database, log=self._log.inodes().log)
        return session

    def _connect_to_read(self, lock_seconds: float) -> SQLiteSession:
        return SQLiteSession(f"{self._uri}?mode=ro", lock_seconds)

    @contextmanager
    def _among_threads(self, until: float) -> Iterator[None]:
        if not self._write_lock.acquire(timeout=max(0, until - time.monotonic())):
            raise LockedError(f"Cannot write the runs database {self.name}: another writer keeps it locked. Try again.")
        try:
            with self._explained("write"):
                yield
        finally:
            self._write_lock.release()

    def _begin_writing(self) -> WritingSession:
        self._rewrite.note_writer()
        self._close_writer_if_moved()
        session = self._opened_writer()
        session.execute("begin immediate")
        return session

    def _opened_writer(self) -> WritingSession:
        if self._writer:
            return self._writer
        self._log.set_aside_if_foreign()
        # Closing any descriptor drops the process's locks on a file, so one that exists is left to SQLite.
        if not self.path.exists():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self.path.touch(mode=0o600)
        inode, version = self._log.inodes().database, self._stored_version(0)
        session = WritingSession(self._uri)
        with ExitStack() as on_failure:
            on_failure.callback(session.close)
            if version == 0:
                with suppress(PermissionError):
                    self.path.chmod(0o600)
                session.execute("pragma auto_vacuum = incremental")
                session.execute("pragma journal_mode = wal")
            session.execute("pragma synchronous = normal")
            session.execute("pragma secure_delete = on")
            session.execute("pragma wal_autocheckpoint = 0")
            session.execute(f"pragma journal_size_limit = {_LOG_BYTES}")
            with session.transaction("begin immediate"):
                session.guard.execute("pragma user_version")  # Opens the same log, before it can be moved.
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
        if not self._writer.empty_log(_CHECKPOINT_SECONDS):
            raise LockedError(f"The runs database {self.name} was moved or replaced, and is still in use. Try again.")
        self._close_writer(self._writer)
        self._log.set_aside_if_foreign()
        return True

    def _close_writer(self, writer: WritingSession) -> None:
        self._writer = None
        writer.close()
        self._log.tidy(writer.inodes)

    def _stored_version(self, lock_seconds: float) -> int:
        """Asked through a connection that cannot change a file that turns out not to be ours."""
        if self.path.is_dir():
            raise StoreError(f"The runs database {self.name} is a folder. Name a file in it, such as runs.db.")
        session = self._connect_to_read(lock_seconds)
        with closing(session), session.transaction("begin"):
            return self._version(session)

    def _version(self, session: Session) -> int:
        ((application,),) = session.execute("pragma application_id")
        if application != APPLICATION_ID:
            names = {name for (name,) in session.execute("select name from sqlite_master")}
            if names >= {"runs", "events"}:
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
