"""Importing transcripts, and of each only what is new."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from graphmind.assistants import ASSISTANTS
from graphmind.errors import GraphmindError, StoreError
from graphmind.intake.transcripts.omissions import NOTHING_WITHHELD, Withheld
from graphmind.intake.transcripts.reading import FileEnd, FilePart, FileStart, Step, TranscriptReading
from graphmind.intake.transcripts.records import DamagedLines
from graphmind.runs.queries.refresh import refresh, refresh_changed
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.database import Pacer, Session
from graphmind.runs.store.writing.prepared import PreparedBatch

# Fewer bytes are read in the time that a second process takes to start.
_WORTH_A_PROCESS = 10_000_000
_ADDED_UP_AT_ONCE = 50


def import_chat(
    store: Store, path: Path, withheld: Withheld = NOTHING_WITHHELD, checkpoint_of: Callable[[Path], Path] | None = None
) -> list[str]:
    """Stores what is new in one chat and its sub-agents, and returns the ids of the runs that it touched.

    A run that the user has deleted stays deleted.
    """
    job = TranscriptImport(store, corrects=False, checkpoint_of=checkpoint_of)
    job.reading.omissions.withheld = withheld
    try:
        job.add(path)
    except OSError as error:
        raise StoreError(f"Cannot import {path}. {error.strerror}.") from None
    refresh(store)
    return list(job.run_ids)


def is_companion(path: Path) -> bool:
    """Returns whether a file is one of the others that an assistant keeps among its transcripts."""
    return any(each.reader.is_companion(path) for each in ASSISTANTS.values() if each.reader)


class TranscriptImport:
    """Stores what `TranscriptReading` gives, and after each file its bookmark."""

    def __init__(
        self, store: Store, *, corrects: bool = True, checkpoint_of: Callable[[Path], Path] | None = None
    ) -> None:
        self._store, self._corrects = store, corrects
        self.reading = TranscriptReading(store, corrects=corrects, checkpoint_of=checkpoint_of)
        self._steps: Callable[[str], Iterator[Step]] = self.reading.steps
        self._pacer = Pacer()
        self.run_ids: dict[str, None] = {}
        self._added_up = 0
        # The withheld turns that were met.
        self.left_out: set[str] = set()
        # The files' turns that the user has removed, and that have not come back.
        self.removed: set[str] = set()
        # Those that have come back, since their transcripts were named.
        self.restored: set[str] = set()
        self.files = self.reading.done
        self.damaged: dict[Path, DamagedLines] = {}

    @contextmanager
    def reading_ahead(self, sizes: list[tuple[Path, int]]) -> Iterator[None]:
        """Has another process read these files, if that is quicker. Each must then be added, in this order."""
        if sum(size for _, size in sizes) < _WORTH_A_PROCESS or os.cpu_count() == 1:
            yield
            return
        from graphmind.intake.transcripts.ahead import read_ahead

        with read_ahead(self._store.location, [str(path.absolute()) for path, _ in sizes], self.reading) as self._steps:
            yield

    def add(self, path: Path, on_read: Callable[[int], None] = lambda _: None) -> bool:
        """Imports a transcript and those of its sub-agents. Returns False for any other file.

        `on_read` is told how many of its bytes are done.
        """
        name = str(path.absolute())
        run_ids: defaultdict[str, list[str]] = defaultdict(list)
        for step in self._steps(name):
            match step:
                case FileStart(file):
                    self.files.add(file)
                case FilePart(file, batch, bytes_read):
                    run_ids[file] += self._write(batch, restores=name in self.reading.omissions.named)
                    if file == name:
                        on_read(bytes_read)
                case FileEnd(file, mark, damaged):
                    if damaged:
                        self.damaged[Path(file)] = damaged
                    mark.run_ids = list(dict.fromkeys(mark.run_ids + run_ids[file]))
                    self._store.database.transact(partial(bookmarks.save, path=file, bookmark=mark))
        return name in self.files

    def add_up_if_due(self) -> None:
        """Works out the totals of the runs so far, while the other process reads on. At the end it would be idle."""
        if (count := len(self.run_ids) - self._added_up) >= _ADDED_UP_AT_ONCE:
            self._added_up += count
            with suppress(GraphmindError):  # The next question says why.
                refresh_changed(self._store, count)

    def _write(self, batch: PreparedBatch, *, restores: bool) -> list[str]:
        """Returns the runs that the bookmark is to name. With a removed one among them, an import can restore it."""
        self._pacer.give_way_if_due()
        ids = list(batch.executions | batch.updates)
        withheld = {id for id in ids if id in self.reading.omissions.withheld.turns}
        self.left_out |= withheld

        def refused(session: Session, ids: list[str]) -> set[str]:
            """Asked in the write's transaction, so that a run which is removed just now does not come back."""
            removed = bookmarks.removed_by_user(session, ids) - withheld
            (self.restored if restores else self.removed).update(removed)
            return withheld if restores else withheld | removed

        written = self._store.write_prepared(batch, corrects=self._corrects, refused=refused)
        self.removed.difference_update(written)
        self.run_ids |= dict.fromkeys(written)
        return [id for id in ids if id not in withheld]
