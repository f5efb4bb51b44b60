"""Whether a server, or a program with a paused call, is still there. Without a registered server nothing is paused.

Each holds a lock that the system frees when its process ends. A heartbeat could not tell a process that has gone from
one that is busy, or is waiting for the database.
"""

import secrets
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from graphmind.debugger import tables
from graphmind.errors import StoreError
from graphmind.runs.store import Store

# PostgreSQL ends the connection of a machine that has vanished after about ten seconds.
_KEEPALIVE = "set tcp_keepalives_idle = 2; set tcp_keepalives_interval = 2; set tcp_keepalives_count = 4"


class Presence(ABC):
    """One process's lock, and a view of the others'."""

    def __init__(self) -> None:
        # It fits PostgreSQL's bigint.
        self.id = f"{secrets.randbits(60):015x}"

    @abstractmethod
    def among(self, ids: Collection[str]) -> set[str]:
        """Returns those of the ids whose locks are held."""

    @abstractmethod
    def _take(self) -> None: ...

    @abstractmethod
    def withdraw(self) -> None:
        """Frees the lock, if it is held."""

    def announce(self) -> None:
        """Takes the lock unless it is held. It can be lost with a deleted file or a restart of the database."""
        if not self.among([self.id]):
            self.withdraw()
            self._take()

    def tidy(self) -> None:  # noqa: B027 - only files leave anything behind
        """Removes what killed processes left behind."""


def presence_in(store: Store) -> Presence:
    return _FileLocks(store.location) if isinstance(store.location, Path) else _AdvisoryLocks(store)


class _FileLocks(Presence):
    """Empty files beside the database. SQLite locks them, as its locks work on every system and within one process."""

    def __init__(self, database: Path) -> None:
        super().__init__()
        database = database.resolve()
        self._folder, self._prefix = database.parent, f"{database.name}-live-"
        # Computed now, because it imports a module on Python 3.13, which the recorder's thread must not do.
        self._uri = (self._folder / self._prefix).as_uri()
        self._held: sqlite3.Connection | None = None

    def among(self, ids: Collection[str]) -> set[str]:
        return set(filter(self._is_locked, ids))

    def withdraw(self) -> None:
        held, self._held = self._held, None
        if held:
            held.close()
            self._remove(self.id)

    def tidy(self) -> None:
        for path in self._folder.glob("*-live-" + "[0-9a-f]" * len(self.id)):
            if path.name.startswith(self._prefix) and not self._is_locked(id := path.name[len(self._prefix) :]):
                self._remove(id)

    def _take(self) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._held = sqlite3.connect(self._uri + self.id, uri=True, isolation_level=None, check_same_thread=False)
            self._held.execute("pragma journal_mode = off")
            self._held.execute("begin exclusive")
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot make a lock file in {self._folder}: {error}.") from error

    def _is_locked(self, id: str) -> bool:
        try:
            with closing(sqlite3.connect(f"{self._uri}{id}?mode=ro", uri=True, timeout=0)) as probe:
                probe.execute("pragma schema_version")
        except sqlite3.Error as error:
            return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
        return False

    def _remove(self, id: str) -> None:
        with suppress(OSError):
            (self._folder / f"{self._prefix}{id}").unlink()


class _AdvisoryLocks(Presence):
    """PostgreSQL's session locks, each on a connection of its own."""

    def __init__(self, store: Store) -> None:
        import psycopg

        super().__init__()
        self._store = store
        self._psycopg = psycopg
        self._held: psycopg.Connection | None = None

    def among(self, ids: Collection[str]) -> set[str]:
        if not ids:
            return set()
        with self._store.database.reading() as session:
            # Until its first write the database is read through an empty stand-in, which has no such table.
            if session.engine != "postgres":
                return set()
            locks = session.execute(
                "select classid::bigint << 32 | objid::bigint from pg_locks where locktype = 'advisory' and granted"
            )
        return {f"{key:015x}" for (key,) in locks}.intersection(ids)

    def withdraw(self) -> None:
        held, self._held = self._held, None
        if held:
            held.close()

    def _take(self) -> None:
        try:
            self._held = self._psycopg.connect(str(self._store.location), autocommit=True, connect_timeout=5)
            self._held.execute(_KEEPALIVE)
            self._held.execute("select pg_advisory_lock(%s)", [int(self.id, 16)])
        except self._psycopg.Error:
            # libpq's own message may quote the password.
            raise StoreError(f"Cannot open another connection to {self._store.database.name}.") from None


class Registration:
    def __init__(self, store: Store) -> None:
        self._database = store.database
        self._presence = presence_in(store)
        self.id = self._presence.id

    def renew(self) -> None:
        """Registers the server, again if the database was restarted or replaced. Mostly it has nothing to write."""
        with self._database.reading() as session:
            servers, owners = tables.servers(session), tables.pause_owners(session)
        self._presence.announce()
        if self.id not in servers:
            gone = set(servers) - self._presence.among(servers)
            ended = owners - self._presence.among(owners)
            with self._database.writing() as session:
                tables.add_server(session, self.id)
                tables.remove_servers(session, gone)
                tables.remove_pauses_of(session, ended)
            self._presence.tidy()

    def end(self) -> None:
        self._presence.withdraw()
        with self._database.writing() as session:
            tables.remove_servers(session, [self.id])
            tables.remove_pauses_of(session, [self.id])
