"""Writing, reading and removing runs."""

import math
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from graphmind.errors import NotFoundError
from graphmind.project import RunScope
from graphmind.runs.filters import ALL_RUNS, RunFilter
from graphmind.runs.model import Batch, Score
from graphmind.runs.payloads.privacy import Privacy, label
from graphmind.runs.rows import PENDING
from graphmind.runs.store import scores
from graphmind.runs.store.database import LOCK_SECONDS, Pacer
from graphmind.runs.store.engines.choice import open_database

# Loaded now, since the recorder's thread may have to create or upgrade the database, and must import nothing.
from graphmind.runs.store.migrations import format_2_data  # noqa: F401
from graphmind.runs.store.reading.reader import Reader
from graphmind.runs.store.writing import corrections, removal, unchecked
from graphmind.runs.store.writing.prepared import PreparedBatch, prepare, spooled
from graphmind.runs.store.writing.writer import Refused, recheck, write


class Store:
    """One database of runs, safe to share between threads. It is opened when used, and only a write creates it."""

    def __init__(
        self,
        location: Path | str,
        lock_seconds: float = LOCK_SECONDS,
        *,
        untouched: bool = False,
        scope: RunScope | None = None,
    ) -> None:
        """With `untouched`, a SQLite file stays as it is, and what is written lasts only until the store is closed.

        With a `scope`, its readers find only the runs in that.
        """
        self.location, self.scope = location, scope
        self.database = open_database(location, lock_seconds, untouched=untouched)
        self.privacy = Privacy()
        self._is_corrected = False

    @contextmanager
    def reading(self) -> Iterator[Reader]:
        """Gives a view of the runs at one moment."""
        # The process that upgraded the database may have only written to it, or been killed.
        if not self._is_corrected:
            corrections.correct_if_due(self.database)
            self._is_corrected = True
        with self.database.reading() as session:
            yield Reader(session, self.scope)

    def write(self, batch: Batch) -> None:
        self.write_prepared(self.prepare(batch))

    def prepare(self, batch: Batch, hidden: Collection[str] = ()) -> PreparedBatch:
        """Masks and compresses a batch, which is most of the work of storing it and needs no lock."""
        self.privacy.read_variables()
        return prepare(batch, self.privacy.also_hiding(hidden) if hidden else self.privacy)

    def write_prepared(
        self, batch: PreparedBatch, *, corrects: bool = False, refused: Refused | None = None
    ) -> list[str]:
        """Does `write` in a transaction. If it fails, it can be called again with the same batch."""
        return self.database.transact(lambda session: write(session, batch, corrects=corrects, refused=refused))

    def write_all(self, batches: Iterable[Batch], on_stored: Callable[[float], None] | None = None) -> list[str]:
        """Stores the batches, and returns the ids of their runs. `on_stored` is told the share that is done.

        All are read first, so if reading them raises, nothing is stored. They are then committed one by one, so that
        other writers get their turns. If that is interrupted, writing the same batches again finishes it.
        """
        run_ids: dict[str, None] = {}
        with spooled(map(self.prepare, batches)) as (count, prepared):
            pacer = Pacer()
            for number, batch in enumerate(prepared, 1):
                pacer.give_way_if_due()
                run_ids |= dict.fromkeys(self.write_prepared(batch))
                if on_stored:
                    on_stored(number / count)
        return list(run_ids)

    def recheck(self, wait: float | None = None, *, most_seconds: float = math.inf) -> None:
        """Finds the duplicates, and the runs of scores, that were written at the same time as what they belong to."""
        stop = time.monotonic() + most_seconds
        if self.database.is_concurrent:
            with self.database.reading() as session:
                until = unchecked.latest(session)
            while until and time.monotonic() < stop and self.database.transact(partial(recheck, until=until), wait):
                pass

    def add_score(self, score: Score) -> bool:
        """Stores a score, and returns whether its run is there. If not, the score waits for it."""
        self.write(Batch(scores=[score]))
        self.database.flush()
        with self.reading() as reader:
            return any(run.status != PENDING or run.duplicate_of for run in reader.runs_named([label(score.run_id)]))

    def full_id(self, name: str) -> str:
        """Returns the id that `latest` or the start of an id stands for. Any other name is taken for a whole id."""
        with suppress(NotFoundError), self.reading() as reader:
            return reader.run(name).id
        return name

    def delete(self, run_id: str) -> None:
        with self.reading() as reader:
            run = reader.run(run_id)
        if run.id != label(run_id):
            raise NotFoundError(f"To remove a run, give its whole id: {run.id}")
        removal.remove(self.database, [run.number])

    def prune(
        self,
        keep: int | None = None,
        older_than: int | None = None,
        among: RunFilter = ALL_RUNS,
        confirm: Callable[[int], bool] = lambda _: True,
    ) -> int:
        """Removes the runs beyond the latest `keep` and those that began over `older_than` nanoseconds ago.

        It looks only `among` the runs of a filter, and given neither limit removes all of those. Returns their number.
        `confirm` is told the number first, and nothing is removed unless it agrees.
        """
        started_before = None if older_than is None else max(0, time.time_ns() - older_than)
        with self.reading() as reader:
            numbers = removal.to_prune(reader.session, reader.narrowed(among), keep, started_before)
        if confirm(len(numbers)):
            if started_before is not None and among.is_empty:
                scores.remove_waiting(self.database, started_before)
            removal.remove(self.database, numbers)
        return len(numbers)

    def close(self) -> None:
        """Closes idle connections. The store opens new ones if it is used again."""
        self.database.close()
