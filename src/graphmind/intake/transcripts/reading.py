"""Reading what is new in transcripts, up to the batches that are ready to store. It writes nothing to the database."""

import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from xxhash import xxh3_64_intdigest

from graphmind.assistants import ASSISTANTS
from graphmind.assistants.transcript import TranscriptReader
from graphmind.errors import InputError
from graphmind.intake.transcripts import checkpoints, variables
from graphmind.intake.transcripts.chat import Transcript
from graphmind.intake.transcripts.checkpoints import Checkpoint
from graphmind.intake.transcripts.omissions import Omissions
from graphmind.intake.transcripts.parents import Parents, TooEarlyError
from graphmind.intake.transcripts.records import DamagedLines, RecordFile
from graphmind.runs.model import Report, batches
from graphmind.runs.store import Store, bookmarks
from graphmind.runs.store.bookmarks import Bookmark
from graphmind.runs.store.writing.prepared import PreparedBatch
from graphmind.text import jsontext

# Raise it when the readers make something else of the same lines. `import` then corrects the chats that are stored.
_VERSION = 1
# How many lines are looked at to tell whose a file is: nearly always the first few are enough.
_FIRST_LINES = 3, 50


class FileStart(NamedTuple):
    """The file is a transcript. If it has nothing to store, no other step follows."""

    path: str


class FilePart(NamedTuple):
    path: str
    batch: PreparedBatch
    bytes_read: int


class FileEnd(NamedTuple):
    path: str
    mark: Bookmark
    """What to save once the file's parts are stored. It names only the runs of earlier imports."""
    damaged: DamagedLines


Step = FileStart | FilePart | FileEnd


class _RewrittenError(Exception):
    """The records before a file's bookmark are no longer those that were imported."""


class TranscriptReading:
    """A file that has not changed is not opened. Of one that has, only what follows its bookmark is given."""

    def __init__(self, store: Store, *, corrects: bool, checkpoint_of: Callable[[Path], Path] | None = None) -> None:
        """With `corrects`, a file is read again if earlier readers stored it.

        `checkpoint_of` names the file for a transcript's checkpoint. Without one, it is read from its start.
        """
        self._store, self._corrects, self._checkpoint_of = store, corrects, checkpoint_of
        self.omissions = Omissions(store)
        # Whether the chat that is being read gets its removed turns back.
        self._restores = False
        self._parents: dict[Path, Parents] = {}
        # The absolute paths of the transcripts that are done, as text, since a history has thousands.
        self.done: set[str] = set()

    def pass_over_unchanged(self, files: dict[str, tuple[int, int]]) -> set[str]:
        """Counts as done the transcripts with nothing new. It is given each file's size and time of change.

        Returns the turns that were stored from the files, and have been removed.
        """
        marks = self._bookmarks(files)
        removed = self._removed(marks)
        for path, mark in marks.items():
            is_unchanged = (mark.size, mark.modified) == files[path] and all(child in files for child in mark.children)
            if is_unchanged and (not self.omissions.named or removed.isdisjoint(mark.run_ids)):
                self.done.add(path)
        return removed

    def steps(self, path: str) -> Iterator[Step]:
        """Yields what there is to store of a transcript and those of its sub-agents, and nothing for any other file."""
        self._restores = path in self.omissions.named
        return self._steps(path, self._bookmarks([path]).get(path))

    def _steps(self, path: str, known: Bookmark | None) -> Iterator[Step]:
        if path in self.done:
            return
        stat = Path(path).stat()
        if known and (known.size, known.modified) == (stat.st_size, stat.st_mtime_ns):
            self.done.add(path)
            yield FileStart(path)
            mark = known
        else:
            mark = Bookmark(size=stat.st_size, modified=stat.st_mtime_ns, version=known.version if known else _VERSION)
            try:
                yield from self._read(Path(path), mark, known)
            except _RewrittenError:
                yield from self._read(Path(path), mark, None)
        marks = self._bookmarks(mark.children) if mark.children else {}
        for child in mark.children:
            with suppress(FileNotFoundError):
                yield from self._steps(child, marks.get(child))

    def _bookmarks(self, paths: Iterable[str]) -> dict[str, Bookmark]:
        with self._store.database.reading() as session:
            marks = bookmarks.load(session, paths)
        oldest, wanted = _VERSION if self._corrects else 0, self._removed(marks) if self._restores else set()
        return {
            path: mark for path, mark in marks.items() if mark.version >= oldest and wanted.isdisjoint(mark.run_ids)
        }

    def _removed(self, marks: dict[str, Bookmark]) -> set[str]:
        with self._store.database.reading() as session:
            return bookmarks.removed_runs(session, marks.values())

    def _read(self, path: Path, mark: Bookmark, known: Bookmark | None) -> Iterator[Step]:
        """Fills in the file's new bookmark."""
        with RecordFile(path) as file:
            if (reader := reader_of(path, file, self._parents_in)) is None:
                return
            self.done.add(str(path))
            yield FileStart(str(path))
            variables.learn(self._store.privacy.known, path, known, mark)
            stored_open: set[int] = set()
            if known and (checkpoint := self._checkpoint(reader)) and checkpoint.position.records <= known.records:
                reader = checkpoint.reader(reader)
                stored_open = checkpoint.open_reports if file.count == known.records else set()
            reader.transcript.keep_out(partial(self.omissions.are_among, restores=self._restores))
            try:
                for batch in batches(self._reports(reader, known, stored_open), "import"):
                    for part in self.omissions.prepared(batch):
                        yield FilePart(str(path), part, file.bytes_read)
            except TooEarlyError:
                return
            except MemoryError:
                raise InputError("There is too little memory to read one of its lines.") from None
        if file.damaged and not file.count:
            causes = " or ".join(file.damaged)
            raise InputError(f"It is {causes}. If the assistant is writing it just now, try again.")
        mark.records, mark.checksum, mark.run_ids = file.count, file.checksum, known.run_ids if known else []
        mark.copied_run_ids = reader.chat.copied_run_ids
        mark.children = list(map(str, reader.children()))
        if mark.children:
            self._parents[path] = reader.chat.parents
        yield FileEnd(str(path), mark, file.damaged)

    def _reports(self, reader: TranscriptReader, known: Bookmark | None, stored_open: set[int]) -> Iterator[Report]:
        """Yields what the records after the bookmark complete, and then what is still open and not stored as it is."""
        transcript, file = reader.transcript, reader.transcript.file
        stored, checksum = (known.records, known.checksum) if known else (0, 0)
        if file.count == stored and file.checksum != checksum:
            raise _RewrittenError
        for record in file:
            if file.count == stored and file.checksum != checksum:
                raise _RewrittenError
            reader.read(record)
            if transcript.reports:
                if file.count > stored:
                    yield from transcript.reports
                transcript.reports.clear()
        if file.count < stored:
            raise _RewrittenError
        # A sub-agent's reader depends on its parent's, and its file seldom grows for long.
        if self._checkpoint_of is None or file.end is None or transcript.is_of_sub_agent:
            yield from transcript.open_reports()
            return
        pickled = pickle.dumps(reader)
        still_open = {xxh3_64_intdigest(jsontext.encode(report)): report for report in transcript.open_reports()}
        checkpoints.save(self._checkpoint_of(reader.path), reader, Checkpoint(file.end, pickled, set(still_open)))
        yield from (report for key, report in still_open.items() if key not in stored_open)

    def _checkpoint(self, reader: TranscriptReader) -> Checkpoint | None:
        return checkpoints.load(self._checkpoint_of(reader.path), reader) if self._checkpoint_of else None

    def _parents_in(self, path: Path) -> Parents:
        if path not in self._parents:
            self._parents[path] = Parents()  # Files that name each other as their parent end here.
            with RecordFile(path) as file:
                if reader := reader_of(path, file, self._parents_in):
                    if checkpoint := self._checkpoint(reader):
                        reader = checkpoint.reader(reader)
                    for record in file:
                        reader.read(record)
                        reader.transcript.reports.clear()
                    self._parents[path] = reader.chat.parents
        return self._parents[path]


def reader_of(path: Path, file: RecordFile, parents_in: Callable[[Path], Parents]) -> TranscriptReader | None:
    for records in map(file.first_records, _FIRST_LINES):
        for assistant in ASSISTANTS.values():
            if (reader := assistant.reader) and reader.recognizes(file.head, records):
                return reader(
                    Transcript(path, file, assistant=assistant.name, provider=reader.provider, parents_in=parents_in)
                )
    return None
