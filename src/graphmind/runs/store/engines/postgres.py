"""The runs database in PostgreSQL, in a schema of its own."""

import os
import random
import re
import threading
import time
import weakref
import zlib
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from itertools import chain
from typing import Any, ClassVar, TypeVar
from urllib.parse import unquote

from graphmind import deadline, settings
from graphmind.errors import StoreError
from graphmind.installation import install_command
from graphmind.runs.store import migrations
from graphmind.runs.store.database import ConflictError, Database, Documents, Job, Rows, Session
from graphmind.runs.store.engines.sqlite import APPLICATION_ID
from graphmind.runs.store.engines.sqlite_session import empty_session
from graphmind.text.wording import one_line

try:
    import psycopg
    from psycopg.abc import PQGen
    from psycopg_pool import ConnectionPool, PoolTimeout
except ImportError as error:
    raise StoreError(f"PostgreSQL needs the extra `postgres`. Run: {install_command('postgres')}") from error

T = TypeVar("T")

_SETTINGS = {
    "search_path": "graphmind",
    # An open transaction keeps old versions of rows from being vacuumed.
    "idle_in_transaction_session_timeout": "120s",
    # Every query has an index made for it. These make the planner use it, also while a table is small.
    "enable_seqscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "join_collapse_limit": "1",
    "jit": "off",
}
_MOST_CONNECTIONS = 20
_CONNECT_SECONDS = 5
_MARGIN_SECONDS = 1
# An index entry must fit a third of a page.
_LONGEST_WORD = 200
# Up to here an `insert` is quicker than a `copy`, which takes a second round trip.
_FEW_VALUES = 100
# A writer that has waited about this long for a lock gives up its own and begins again, so that nobody waits behind it.
# That also ends a deadlock, and the chance in it keeps two writers from giving up together.
_PATIENCE_SECONDS = 0.1, 0.5
# A writer that is silent for this long is frozen or cut off. It is ended if a lock is wanted, and later in any case.
_SILENT_SECONDS, _LONG_SILENT_SECONDS = 5, 120
# PostgreSQL's own timeouts do not end a session in the middle of a `copy`. Every writer holds this advisory lock.
_END_SILENT_WRITERS = f"""
select pg_terminate_backend(pid) from pg_stat_activity
where datname = current_database() and usename = session_user
and wait_event in ('ClientRead', 'ClientWrite') and state_change < clock_timestamp() - make_interval(secs => ?)
and pid in (select pid from pg_locks where locktype = 'advisory' and classid = 0 and objid = {APPLICATION_ID})
"""
_CONFLICTS = psycopg.errors.LockNotAvailable, psycopg.errors.DeadlockDetected, psycopg.errors.UniqueViolation


class _DisconnectedError(StoreError):
    """The connection was lost during a transaction."""


class _TimedConnection(psycopg.Connection[Any]):
    """Gives up on a server that does not answer. Its own timeouts cannot help if it, or the network, is frozen."""

    # How long one answer may take. None for a statement that is slow by nature.
    answer_seconds: float | None = _CONNECT_SECONDS

    def wait(self, gen: PQGen[T], interval: float = 0.1, timeout: float | None = None) -> T:
        if timeout is not None or self.answer_seconds is None:
            return super().wait(gen, interval, timeout)
        # The margin lets a server that is alive report its lock timeout first.
        began, limit = time.monotonic(), deadline.timeout(self.answer_seconds) + _MARGIN_SECONDS
        try:
            return super().wait(gen, interval, limit)
        except psycopg.Error as error:
            if error.sqlstate or time.monotonic() < began + limit:
                raise
            self.pgconn.finish()
            raise psycopg.OperationalError("the server does not answer.") from None


_Pool = ConnectionPool[_TimedConnection]


class PostgresSession(Session):
    engine = "postgres"
    is_concurrent = True
    dialect: ClassVar = {"key": "bigint primary key", "bytes": "bytea", "clustered": ""}

    def __init__(self, connection: _TimedConnection, server_seconds: float) -> None:
        self.connection = connection
        # In whole seconds, so that it is 0 where the clocks agree, however long the answer took to arrive.
        self.clock_ahead = int(server_seconds - time.time()) * 10**9

    def execute(self, sql: str, *parameters: object) -> Rows:
        cursor = self.connection.execute(sql.replace("?", "%s").encode(), parameters or None)
        return cursor.fetchall() if cursor.description else []

    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        if len(rows) == 1:
            self.execute(sql, *rows[0])  # A pipeline takes one more round trip.
        elif rows:
            self.connection.cursor().executemany(sql.replace("?", "%s").encode(), rows)

    def concatenation(self, column: str) -> str:
        return f"string_agg({column}, '')"

    def insert_rows(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        target = f"{table} ({', '.join(columns)})"
        if len(rows) * len(columns) > _FEW_VALUES:
            with self.connection.cursor().copy(f"copy {target} from stdin".encode()) as copy:
                for row in rows:
                    copy.write_row(row)
        elif rows:
            values = ", ".join([f"({', '.join('?' * len(columns))})"] * len(rows))
            self.execute(f"insert into {target} values {values}", *chain(*rows))

    def new_numbers(self, count: int) -> Sequence[int]:
        return sorted(
            number for (number,) in self.execute("select nextval('numbers') from generate_series(1, ?)", count)
        )

    def take_turn(self, job: Job) -> None:
        self.execute(f"select pg_advisory_xact_lock({APPLICATION_ID}, {zlib.crc32(job.encode()) >> 1})")

    def now(self) -> int:
        return int(self.execute("select (extract(epoch from clock_timestamp()) * 1e9)::bigint")[0][0])

    def index_words(self, documents: Documents) -> None:
        self.insert_rows("words", ("id", "text"), [(id, _array(set(text.split()))) for id, text in documents])

    def unindex_words(self, documents: Documents) -> None:
        self.execute_in("delete from words where id in ({})", [id for id, _ in documents])

    def find_words(self, words: Collection[str], before: int, limit: int) -> list[int]:
        # `+ 0` keeps the planner from walking every id in the hope of an early match.
        matches = "array_to_tsvector(text) @@ ?::tsquery"
        sql = f"select id from words where {matches} and id + 0 < ? order by id + 0 desc limit ?"
        query = " & ".join(
            f"'{word.rstrip('*')[:_LONGEST_WORD]}'{':*' if word.endswith('*') else ''}" for word in words
        )
        return [id for (id,) in self.execute(sql, query, before, limit)]


def _array(words: Collection[str]) -> str:
    """Words hold only letters and digits, so none needs escaping."""
    if not words:
        return "{}"
    if max(map(len, words)) > _LONGEST_WORD:
        words = [word[:_LONGEST_WORD] for word in words]
    return '{"' + '","'.join(words) + '"}'


class PostgreSQL(Database):
    is_concurrent = True

    def __init__(self, url: str, lock_seconds: float) -> None:
        self._settings = _SETTINGS | {"lock_timeout": f"{lock_seconds * 1000:.0f}ms"}
        self.name = settings.without_password(url)
        self._url = url
        self._lock_seconds = lock_seconds
        self._pool: _Pool | None = None
        self._pool_lock = threading.Lock()
        # The tables are known to be there, in this format or a later one.
        self._ready = False
        self._looked_for_silent = time.monotonic()

    @contextmanager
    def reading(self) -> Iterator[Session]:
        if not self._ready:
            if (version := self._stored_version("read")) == 0:
                with empty_session() as empty:
                    yield empty
                return
            if version < migrations.VERSION:
                self._upgrade_for_reading()
            self._ready = True
        with self._transaction("read", "begin isolation level repeatable read read only", checked=True) as session:
            yield session

    def writing(self, wait: float | None = None) -> AbstractContextManager[Session]:
        self._bring_up_to_date(wait)
        return self._writing(wait, "pg_advisory_xact_lock_shared", checked=True)

    def writing_alone(self) -> AbstractContextManager[Session]:
        self._bring_up_to_date(None)
        return self._writing(None, "pg_advisory_xact_lock", checked=True)

    def transact(self, work: Callable[[Session], T], wait: float | None = None) -> T:
        if time.monotonic() > self._looked_for_silent + _LONG_SILENT_SECONDS:
            self._end_silent_writers(_LONG_SILENT_SECONDS)
        try:
            return self._despite_conflicts(work, wait)
        except _DisconnectedError:
            # This process may have been suspended, and its transaction ended for that.
            return self._despite_conflicts(work, wait)

    def _despite_conflicts(self, work: Callable[[Session], T], wait: float | None) -> T:
        until = time.monotonic() + deadline.timeout(self._lock_seconds if wait is None else wait)
        while True:
            try:
                with self.writing(min(until - time.monotonic(), random.uniform(*_PATIENCE_SECONDS))) as session:
                    return work(session)
            except ConflictError:
                if time.monotonic() >= until:
                    raise

    @contextmanager
    def _writing(self, wait: float | None, lock: str, *, checked: bool) -> Iterator[PostgresSession]:
        """Writers share one lock, so that an upgrade can keep them out. Beyond that they lock only rows."""
        seconds = deadline.timeout(self._lock_seconds if wait is None else wait)
        patience = f"set local lock_timeout = '{max(1, seconds * 1000):.0f}ms'"
        begin = f"begin isolation level read committed; {patience}; select {lock}({APPLICATION_ID})"
        try:
            with self._transaction("write", begin, checked) as session:
                yield session
        except ConflictError:
            self._end_silent_writers(_SILENT_SECONDS)
            raise

    def _end_silent_writers(self, seconds: float) -> None:
        self._looked_for_silent = time.monotonic()
        with suppress(StoreError), self._transaction("write", "select 1") as session:
            session.execute(_END_SILENT_WRITERS, seconds)

    def _bring_up_to_date(self, wait: float | None) -> None:
        if not self._ready and self._stored_version("write") < migrations.VERSION:
            with self._writing(wait, "pg_advisory_xact_lock", checked=False) as session:
                if (version := self._version(session)) < migrations.VERSION:
                    session.connection.answer_seconds = None
                    session.execute(f"set local lock_timeout = '{self._settings['lock_timeout']}'")
                    if not session.execute("select 1 from pg_namespace where nspname = 'graphmind'"):
                        session.execute("create schema graphmind")
                    session.execute("create table if not exists graphmind_format (version integer not null)")
                    migrations.upgrade(session, version)
                    session.execute("delete from graphmind_format")
                    session.insert_rows("graphmind_format", ["version"], [(migrations.VERSION,)])
        self._ready = True

    def release_space(self) -> None:
        with self._transaction("write", "select 1") as session:
            session.connection.answer_seconds = None
            tables = "runs, executions, payloads, pieces, piece_uses, loose_pieces, words, facets, run_totals"
            session.execute(f"vacuum (skip_locked) {tables}")

    def close(self) -> None:
        with self._pool_lock:
            pool, self._pool = self._pool, None
        if pool:
            pool.close()

    def _stored_version(self, verb: str) -> int:
        with self._transaction(verb, "begin read only") as session:
            return self._version(session)

    def _version(self, session: Session) -> int:
        tables = session.execute("select tablename from pg_tables where schemaname = 'graphmind'")
        if not tables:
            return 0
        if ("graphmind_format",) not in tables:
            raise StoreError(f"The schema `graphmind` in {self.name} is another program's. Choose another database.")
        ((version,),) = session.execute("select version from graphmind.graphmind_format")
        migrations.check(version, self.name)
        return int(version)

    @contextmanager
    def _transaction(self, verb: str, begin: str, checked: bool = False) -> Iterator[PostgresSession]:
        """`checked` refuses a format that a newer program has brought in since the last transaction."""
        lost = False
        try:
            version = "version from graphmind_format" if checked else "0"
            pool, connection, cursor = self._begin(f"{begin}; select date_part('epoch', clock_timestamp()), {version}")
            try:
                while cursor.nextset():
                    pass
                ((server_seconds, stored_version),) = cursor.fetchall()
                migrations.check(stored_version, self.name)
                yield PostgresSession(connection, server_seconds)
                connection.commit()
            except BaseException:
                lost = connection.closed
                _roll_back(connection)
                raise
            finally:
                pool.putconn(connection)
        except psycopg.Error as error:
            kind = ConflictError if isinstance(error, _CONFLICTS) else _DisconnectedError if lost else StoreError
            self._ready &= kind is ConflictError
            cause = self._scrubbed(one_line(str(error)))
            raise kind(f"Cannot {verb} the runs database {self.name}: {cause.removesuffix('.')}.") from None

    def _begin(self, begin: str, retry: bool = True) -> tuple[_Pool, _TimedConnection, psycopg.Cursor[Any]]:
        pool = self._opened_pool()
        try:
            connection = pool.getconn(deadline.timeout(2 * _CONNECT_SECONDS))
        except PoolTimeout:
            self._connect().close()  # Raises the cause, if the pool was not merely busy.
            raise
        try:
            connection.answer_seconds = max(self._lock_seconds, _CONNECT_SECONDS)
            return pool, connection, connection.execute(begin.encode())
        except BaseException:
            lost = connection.broken
            _roll_back(connection)
            if lost:
                # The server has restarted or gone, so the other idle connections are lost too.
                self._drop(pool)
            pool.putconn(connection)
            if not (lost and retry):
                raise
        return self._begin(begin, retry=False)

    def _drop(self, pool: _Pool) -> None:
        with self._pool_lock:
            if self._pool is pool:
                self._pool = None
        pool.close(timeout=0)

    def _opened_pool(self) -> _Pool:
        if pool := self._pool:
            return pool
        # A pool connects in the background, and would only log a wrong password or address.
        self._connect().close()
        with self._pool_lock:
            if self._pool is None:
                self._pool = ConnectionPool(
                    connection_class=_TimedConnection,
                    kwargs=self._options(),
                    configure=partial(_configure, self._settings),
                    min_size=1,
                    max_size=_MOST_CONNECTIONS,
                    num_workers=1,
                    open=True,
                )
                weakref.finalize(self, _close_at_exit, weakref.ref(self._pool), os.getpid())
            return self._pool

    def _connect(self) -> psycopg.Connection[Any]:
        options = self._options()
        if deadline.seconds_left() < _CONNECT_SECONDS:
            options["connect_timeout"] = round(deadline.timeout(_CONNECT_SECONDS))
        return psycopg.connect(**options)

    def _options(self) -> dict[str, Any]:
        defaults = {"connect_timeout": _CONNECT_SECONDS, "application_name": "graphmind"}
        return defaults | psycopg.conninfo.conninfo_to_dict(self._url) | {"client_encoding": "utf8", "autocommit": True}

    def _scrubbed(self, message: str) -> str:
        """libpq quotes the parts of a URL that it cannot understand, a password with a stray `@` or `%` included."""
        for password in settings.passwords_in(self._url):
            parts = {password, unquote(password), *re.split(r"[@/:?,]", password)} - {""}
            for part in sorted(parts, key=len, reverse=True):
                message = re.sub(rf"(?<![A-Za-z0-9]){re.escape(part)}(?![A-Za-z0-9])", "***", message)
        return message


def _configure(settings: dict[str, str], connection: psycopg.Connection[Any]) -> None:
    connection.execute("; ".join(f"set {name} = '{value}'" for name, value in settings.items()).encode())


def _roll_back(connection: psycopg.Connection[Any]) -> None:
    try:
        connection.rollback()
    except psycopg.Error:
        connection.close()


def _close_at_exit(pool: weakref.ref[_Pool], owner: int) -> None:
    """Stops the pool's threads, which would delay the exit. A forked child leaves its parent's connections alone."""
    if (alive := pool()) and os.getpid() == owner:
        alive.close()
