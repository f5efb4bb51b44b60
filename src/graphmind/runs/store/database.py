"""What the store needs from a database engine. Queries are written once, with `?` for parameters."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar, Literal, TypeVar

from graphmind.errors import StoreError

T = TypeVar("T")
Rows = list[tuple[Any, ...]]
Documents = Sequence[tuple[int, str]]
# What only one transaction does at a time. Storing spans waits for none of them.
Job = Literal["adding up", "rechecking", "breakpoints"]

# How long a writer waits for its turn, unless a request's deadline comes first.
LOCK_SECONDS = 20
_STRETCH_SECONDS = 0.2
_GIVE_WAY_SECONDS = 0.03
_MOST_PARAMETERS = 500


class LockedError(StoreError):
    """Another writer has its turn, so trying again soon may work."""


class ConflictError(LockedError):
    """Another writer came in between, so the transaction must begin again."""


class Session(ABC):
    """One transaction."""

    engine: ClassVar[Literal["sqlite", "postgres"]]
    # What `{key}`, `{bytes}` and `{clustered}` stand for in a script.
    dialect: ClassVar[dict[str, str]]
    # Whether other transactions may be writing at the same time.
    is_concurrent: ClassVar[bool] = False
    # How far the database's clock is ahead of this machine's, in nanoseconds.
    clock_ahead = 0

    @abstractmethod
    def execute(self, sql: str, *parameters: object) -> Rows: ...

    @abstractmethod
    def execute_many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Runs `sql` once with each row's parameters."""

    @abstractmethod
    def insert_rows(self, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None: ...

    @abstractmethod
    def concatenation(self, column: str) -> str:
        """Returns the aggregate that joins the texts of a group, with nothing between them."""

    @abstractmethod
    def index_words(self, documents: Documents) -> None: ...

    @abstractmethod
    def unindex_words(self, documents: Documents) -> None: ...

    @abstractmethod
    def find_words(self, words: Collection[str], before: int, limit: int) -> list[int]:
        """Returns the highest ids below `before` of the documents that have all of the words.

        A word that ends in `*` stands for any that begins so.
        """

    def execute_script(self, statements: str) -> None:
        for statement in statements.format_map(self.dialect).split(";"):
            self.execute(statement)

    def execute_in(self, sql: str, values: Collection[object], *parameters: object) -> Rows:
        """Runs `sql` with the values in place of `{}`, which must come after its other parameters."""
        rows: Rows = []
        listed = list(values)
        for start in range(0, len(listed), _MOST_PARAMETERS):
            some = listed[start : start + _MOST_PARAMETERS]
            rows += self.execute(sql.format(", ".join("?" * len(some))), *parameters, *some)
        return rows

    def now(self) -> int:
        """By the database's clock, on which all machines agree."""
        return time.time_ns()

    def rough_now(self) -> int:
        """Returns `now` to within a second, without asking the database. `runs.alive_until` is compared with this."""
        return time.time_ns() + self.clock_ahead

    @abstractmethod
    def new_numbers(self, count: int) -> Sequence[int]:
        """Returns rising numbers that no run, execution or piece has had."""

    def locking(self, clause: str) -> str:
        """Returns the end of a `select` that locks its rows, such as `for update`, where the engine needs one."""
        return clause if self.is_concurrent else ""

    def take_turn(self, job: Job) -> None:  # noqa: B027 - a lone writer always has its turn
        """Waits until no other transaction is doing this job, and keeps them from it until this one ends."""


class Database(ABC):
    # Safe to show: it holds no password.
    name: str
    # Whether several transactions can write at the same time.
    is_concurrent: ClassVar[bool] = False
    # Called once a read has had to upgrade the database.
    after_upgrade: "Callable[[Database], None] | None" = None

    @abstractmethod
    def reading(self) -> AbstractContextManager[Session]:
        """A database that does not exist yet reads as an empty one, and is not created."""

    @abstractmethod
    def writing(self, wait: float | None = None) -> AbstractContextManager[Session]:
        """Commits at the end. On SQLite it first waits until no other thread or process is writing.

        `wait` is the most seconds to wait, for a write that matters less than its caller's time.
        """

    def writing_alone(self) -> AbstractContextManager[Session]:
        """Keeps out all other writers, on any engine."""
        return self.writing()

    def transact(self, work: Callable[[Session], T], wait: float | None = None) -> T:
        """Does the work in one transaction. If it meets another writer, it may be undone and done again."""
        with self.writing(wait) as session:
            return work(session)

    @abstractmethod
    def release_space(self) -> None:
        """Gives back the space of removed rows, and erases them as far as the engine can."""

    @property
    def has_scraps(self) -> bool:
        """Whether `release_space` is under way, or could not finish."""
        return False

    def erase_scraps_if_idle(self) -> None:  # noqa: B027 - only SQLite leaves that for later
        """Finishes what `release_space` could not."""

    @abstractmethod
    def close(self) -> None: ...

    def _upgrade_for_reading(self) -> None:
        """Brings an older format up to date, which any write does. An error says why a read had to write."""
        try:
            with self.writing():
                pass
        except LockedError as error:
            raise LockedError(
                f"The runs database {self.name} is from an older Graphmind, and another program keeps it locked. "
                "That one is probably upgrading it, which can take minutes. Try again."
            ) from error
        except StoreError as error:
            raise StoreError(
                f"{error} It is from an older Graphmind, and must be upgraded before it can be read. "
                "Nothing was changed. If it must stay as it is, open a copy."
            ) from error
        if self.after_upgrade:
            self.after_upgrade(self)

    def flush(self) -> None:  # noqa: B027 - a database server does this at each commit
        """Waits until all that is committed would outlast a power cut."""

    def checkpoint_if_idle(self) -> None:  # noqa: B027 - a database server does this by itself
        """Makes the database's file whole by itself, if nothing was written since the last call."""


class Pacer:
    """Paces a long job of many transactions, so that no other writer waits long."""

    def __init__(self) -> None:
        self._began = time.monotonic()

    @property
    def is_over(self) -> bool:
        return time.monotonic() > self._began + _STRETCH_SECONDS

    def give_way_if_due(self) -> None:
        """Call it between transactions. SQLite has no queue: a waiting writer must find the lock free when it tries."""
        if self.is_over:
            time.sleep(_GIVE_WAY_SECONDS)
            self._began = time.monotonic()
