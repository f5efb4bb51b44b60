"""Importing transcripts, and of each only what is new."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphmind.assistants import ASSISTANTS
from graphmind.assistants.transcript import TranscriptReader
from graphmind.errors import InputError, StoreError
from graphmind.intake.transcripts.chat import Parents, TooEarlyError, Transcript
from graphmind.intake.transcripts.records import RecordFile
from graphmind.runs.model import SECOND, Execution, Report, batches
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.bookmarks import Bookmark
from graphmind.runs.store.database import Turns
from graphmind.runs.store.writing.prepared import PreparedBatch
from graphmind.runs.store.writing.writer import write

# Raise it when the readers make something else of the same lines. `import` then corrects the chats that are stored.
_VERSION = 1


class _RewrittenError(Exception):
    """The records before a file's bookmark are no longer those that were imported."""


def import_chat(store: Store, transcript_path: Path, withheld: Collection[str] = ()) -> list[str]:
    """Stores what is new in one chat and its sub-agents, and returns the ids of the runs that it touched.

    A run that the user has deleted stays deleted.
    """
    from graphmind.runs.queries.refresh import refresh

    job = TranscriptImport(store, restores=False)
    job.withheld = withheld
    try:
        job.add(transcript_path)
    except OSError as error:
        raise StoreError(f"Cannot import {transcript_path}. {error.strerror}.") from None
    refresh(store)
    return list(job.run_ids)


class TurnStart(NamedTuple):
    byte: int
    seconds: float


def turn_starts(path: Path) -> dict[str, TurnStart]:
    """Returns where and when each turn of a transcript begins, by the id of its run."""
    starts: dict[str, TurnStart] = {}
    with RecordFile(path) as file:
        if reader := _reader(path, file, lambda _: Parents()):
            for record in file:
                reader.read(record)
                roots = [chat.turn.root for chat in reader.transcript.chats if chat.turn]
                for each in (*roots, *reader.transcript.reports):
                    if isinstance(each, Execution) and each.run_id not in starts:
                        starts[each.run_id] = TurnStart(file.position_of(each.run_id), each.started / SECOND)
                reader.transcript.reports.clear()
    return starts


def starting_folder(path: Path) -> str:
    """Returns the folder in which a chat began. It is empty for a sub-agent's transcript, and for any other file."""
    with RecordFile(path) as file:
        if reader := _reader(path, file, lambda _: Parents()):
            for record in file:
                reader.read(record)
                if reader.chat.cwd:
                    return "" if reader.chat.find_parent else reader.chat.cwd
    return ""


def is_companion(path: Path) -> bool:
    """Returns whether a file is one of the others that an assistant keeps among its transcripts."""
    return any(each.reader.is_companion(path) for each in ASSISTANTS.values() if each.reader)


class TranscriptImport:
    """A file that has not changed is not opened. One that has is read from its start, and stored from its bookmark."""

    def __init__(self, store: Store, *, restores: bool = True) -> None:
        """With `restores`, a file is stored again if one of its runs has been removed, or earlier readers stored it."""
        self._store = store
        self._restores = restores
        self._turns = Turns()
        self._parents: dict[Path, Parents] = {}
        self.run_ids: dict[str, None] = {}
        # The ids of turns that must not be stored, and those of them that were met.
        self.withheld: Collection[str] = ()
        self.left_out: set[str] = set()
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
            mark = Bookmark(size=stat.st_size, modified=stat.st_mtime_ns, version=known.version if known else _VERSION)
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
            if not self._restores:
                return marks
            removed = bookmarks.removed_runs(session, marks.values())
        return {
            path: mark for path, mark in marks.items() if mark.version >= _VERSION and removed.isdisjoint(mark.run_ids)
        }

    def _import(self, path: Path, mark: Bookmark, known: Bookmark | None, on_read: Callable[[int], None]) -> bool:
        """Stores the file and its new bookmark, which it fills in."""
        with RecordFile(path) as file:
            if (reader := _reader(path, file, self._parents_in)) is None:
                return False
            self.files.add(str(path))
            run_ids = dict.fromkeys(known.run_ids if known else ())
            try:
                for batch in batches(_reports(reader, known), "import"):
                    run_ids |= dict.fromkeys(self._write(self._store.prepare(batch)))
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

    def _write(self, batch: PreparedBatch) -> list[str]:
        """Returns the runs that the bookmark is to name. With a removed one among them, an import can restore it."""
        self._turns.give_way_if_due()
        ids = list(batch.executions | batch.updates)
        withheld = {id for id in ids if id in self.withheld}
        self.left_out |= withheld
        # In one transaction, so that a run which is removed just now does not come back.
        with self._store.database.writing() as session:
            for id in withheld | (set() if self._restores else bookmarks.removed_by_user(session, ids)):
                batch.executions.pop(id, None)
                batch.updates.pop(id, None)
            written = write(session, batch, corrects=self._restores)
        self.run_ids |= dict.fromkeys(written)
        return [id for id in ids if id not in withheld]

    def _parents_in(self, path: Path) -> Parents:
        if path not in self._parents:
            self._parents[path] = Parents()  # Files that name each other as their parent end here.
            with RecordFile(path) as file:
                if reader := _reader(path, file, self._parents_in):
                    for _ in _reports(reader, None):
                        pass
                    self._parents[path] = reader.chat.parents
        return self._parents[path]


def _reader(path: Path, file: RecordFile, parents_in: Callable[[Path], Parents]) -> TranscriptReader | None:
    records = file.first_records()
    for assistant in ASSISTANTS.values():
        if (reader := assistant.reader) and reader.recognizes(file.head, records):
            transcript = Transcript(
                path, file, assistant=assistant.name, provider=reader.provider, parents_in=parents_in
            )
            return reader(transcript)
    return None


def _reports(reader: TranscriptReader, known: Bookmark | None) -> Iterator[Report]:
    """Yields what the records after the bookmark complete, and then what is still open."""
    file, stored = reader.transcript.file, known.records if known else 0
    for record in file:
        if known and file.count == stored and file.checksum != known.checksum:
            raise _RewrittenError
        reader.read(record)
        if file.count > stored:
            yield from reader.transcript.reports
        reader.transcript.reports.clear()
    if file.count < stored:
        raise _RewrittenError
    for chat in reader.transcript.chats:
        chat.end_of_file()
    yield from reader.transcript.reports
