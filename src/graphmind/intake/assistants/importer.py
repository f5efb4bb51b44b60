"""Importing transcripts, and of each only what is new."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from graphmind.errors import InputError, StoreError
from graphmind.intake.assistants.readers import READERS
from graphmind.intake.assistants.readers.reader import TooEarlyError, TranscriptReader
from graphmind.intake.assistants.records import RecordFile
from graphmind.intake.assistants.sub_agents import Parents
from graphmind.runs.model import Report, batches
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.bookmarks import Bookmark
from graphmind.runs.store.database import Turns


class _RewrittenError(Exception):
    """The records before a file's bookmark are no longer those that were imported."""


def import_chat(store: Store, transcript_path: Path) -> list[str]:
    """Stores what is new in one chat and its sub-agents, and returns the ids of the runs that it touched.

    A run that the user has deleted stays deleted.
    """
    from graphmind.runs.queries.refresh import refresh

    job = TranscriptImport(store, restores=False)
    try:
        job.add(transcript_path)
    except OSError as error:
        raise StoreError(f"Cannot import {transcript_path}. {error.strerror}.") from None
    refresh(store)
    return list(job.run_ids)


def is_companion(path: Path) -> bool:
    """Returns whether a file is one of the others that an assistant keeps among its transcripts."""
    return any(reader.is_companion(path) for reader in READERS)


class TranscriptImport:
    """A file that has not changed is not opened. One that has is read from its start, and stored from its bookmark."""

    def __init__(self, store: Store, *, restores: bool = True) -> None:
        """With `restores`, a file is stored again if one of its runs has been removed."""
        self._store = store
        self._restores = restores
        self._turns = Turns()
        self._parents: dict[Path, Parents] = {}
        self.run_ids: dict[str, None] = {}
        # The absolute paths of the transcripts that are done, as text, since a history has thousands.
        self.files: set[str] = set()
        # The numbers of the lines that could not be read.
        self.damaged: dict[Path, list[int]] = {}

    def pass_over_unchanged(self, files: dict[str, tuple[int, int]]) -> None:
        """Counts as done the transcripts with nothing new. It is given each file's size and time of change."""
        for path, mark in self._bookmarks(files).items():
            if (mark.size, mark.modified) == files[path] and all(child in files for child in mark.children):
                self.files.add(path)

    def add(self, path: Path, on_read: Callable[[int], None] = lambda _: None) -> bool:
        """Imports a transcript and those of its sub-agents. Returns False for any other file.

        `on_read` is told how many of its bytes are done.
        """
        path = path.absolute()
        if (name := str(path)) in self.files:
            return True
        stat, known = path.stat(), self._bookmarks([name]).get(name)
        if known and (known.size, known.modified) == (stat.st_size, stat.st_mtime_ns):
            self.files.add(name)
            children = known.children
        else:
            mark = Bookmark(size=stat.st_size, modified=stat.st_mtime_ns)
            try:
                if not self._import(path, mark, known, on_read):
                    return False
            except _RewrittenError:
                self._import(path, mark, None, on_read)
            children = mark.children
        for child in map(Path, children):
            with suppress(FileNotFoundError):
                self.add(child)
        return True

    def _bookmarks(self, paths: Iterable[str]) -> dict[str, Bookmark]:
        with self._store.database.reading() as session:
            marks = bookmarks.load(session, paths)
            removed = bookmarks.removed_runs(session, marks.values()) if self._restores else set()
        return {path: mark for path, mark in marks.items() if removed.isdisjoint(mark.run_ids)}

    def _import(self, path: Path, mark: Bookmark, known: Bookmark | None, on_read: Callable[[int], None]) -> bool:
        """Stores the file and its new bookmark, which it fills in."""
        with RecordFile(path) as file:
            if (reader := self._reader(path, file)) is None:
                return False
            self.files.add(str(path))
            run_ids = dict.fromkeys(known.run_ids if known else ())
            try:
                for batch in batches(_reports(reader, known), "import"):
                    prepared = self._store.prepare(batch)
                    self._turns.give_way_if_due()
                    written = dict.fromkeys(self._store.write_prepared(prepared))
                    run_ids |= written
                    self.run_ids |= written
                    on_read(file.bytes_read)
            except TooEarlyError:
                return True
            except MemoryError:
                raise InputError("There is too little memory to read one of its lines.") from None
        if file.damaged:
            if not file.count:
                raise InputError("It is not valid JSON. If the assistant is writing it just now, try again.")
            self.damaged[path] = file.damaged
        mark.records, mark.checksum, mark.run_ids = file.count, file.checksum, list(run_ids)
        mark.children = list(map(str, reader.children()))
        if mark.children:
            self._parents[path] = reader.chat.parents
        with self._store.database.writing() as session:
            bookmarks.save(session, str(path), mark)
        return True

    def _reader(self, path: Path, file: RecordFile) -> TranscriptReader | None:
        records = file.first_records()
        reader = next((each for each in READERS if each.recognizes(file.head, records)), None)
        return reader(path, file, self._parents_in) if reader else None

    def _parents_in(self, path: Path) -> Parents:
        if path not in self._parents:
            self._parents[path] = Parents()  # Files that name each other as their parent end here.
            with RecordFile(path) as file:
                if reader := self._reader(path, file):
                    for _ in _reports(reader, None):
                        pass
                    self._parents[path] = reader.chat.parents
        return self._parents[path]


def _reports(reader: TranscriptReader, known: Bookmark | None) -> Iterator[Report]:
    """Yields what the records after the bookmark complete, and then what is still open."""
    file, stored = reader.file, known.records if known else 0
    for record in file:
        if known and file.count == stored and file.checksum != known.checksum:
            raise _RewrittenError
        reader.read(record)
        if file.count > stored:
            yield from reader.reports
        reader.reports.clear()
    if file.count < stored:
        raise _RewrittenError
    for chat in reader.chats:
        chat.end_of_file()
    yield from reader.reports
