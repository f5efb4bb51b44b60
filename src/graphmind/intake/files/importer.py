"""Importing files and folders, and telling failures from files that merely hold no runs."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from errno import ELOOP, ENOENT
from functools import partial
from pathlib import Path
from stat import S_ISREG
from tempfile import TemporaryDirectory
from typing import IO, Protocol

from msgspec import Struct

from graphmind.errors import InputError
from graphmind.intake.files import recordings
from graphmind.intake.files.formats import TraceFile
from graphmind.intake.files.reading import FileError, NoRunsError, UnknownFormatError
from graphmind.intake.transcripts.importer import TranscriptImport, is_companion
from graphmind.runs.model import batches
from graphmind.runs.store import Store


def import_file(
    store: Store, path: Path, stream: IO[bytes], on_stored: Callable[[float], None] | None = None
) -> list[str]:
    """Stores the runs in `stream`, which is the open file, and returns their ids. A bad file stores nothing."""
    try:
        _check_if_recording(path)
        if run_ids := store.write_all(batches(TraceFile(path).reports(stream), "import"), on_stored):
            return run_ids
        raise NoRunsError("It holds no spans, and no log records that add to one.")
    except InputError as error:
        raise FileError(path, error) from None
    except MemoryError:
        raise FileError(path, InputError("There is too little memory to read it. Split it into parts.")) from None


def _check_if_recording(path: Path) -> None:
    """A short recording may stand for gigabytes. Reading it is quick, so one that is refused costs no masking."""
    # Reading a pipe would use it up.
    if os.path.isfile(path):  # noqa: PTH113 (it may be closed to us)
        with path.open("rb") as stream:
            if recordings.MARK.encode() in stream.peek():
                deque(TraceFile(path).reports(stream), maxlen=0)


@contextmanager
def temporary_run(path: Path) -> Iterator[tuple[Store, str]]:
    """Gives a temporary store that holds the one run of a file, and that run's id."""
    with TemporaryDirectory(prefix="graphmind-") as folder, closing(Store(Path(folder, "runs.db"))) as store:
        try:
            with path.open("rb") as stream:
                run_ids = import_file(store, path, stream)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}.") from None
        if len(run_ids) != 1:
            raise InputError(f"{path} holds {len(run_ids)} runs. Import it, and name one of them.")
        yield store, run_ids[0]


class SourceFile(Struct, eq=False):
    path: Path
    size: int
    modified: int
    # Found in a folder, and not named by the user.
    found: bool


class ImportProgress(Protocol):
    def reading(self, source: SourceFile, stream: IO[bytes]) -> IO[bytes]:
        """Called as each file is opened. Returns the stream to read it through."""

    def stored(self, share: float) -> None:
        """Called with how much of that file is stored, from 0 to 1. Storing begins when all of it has been read."""

    def streamed(self, source: SourceFile, done: int) -> None:
        """Called with how many bytes of a transcript are done. It is stored as it is read."""


class Import:
    """Lists the files when it is made, and imports them in `run`."""

    def __init__(self, store: Store, paths: Iterable[Path]) -> None:
        self._store = store
        self.run_ids: dict[str, None] = {}
        self.transcripts = TranscriptImport(store)
        self.failures: list[FileError] = []
        self.skipped: list[Path] = []
        listed = [(str(source.path.absolute()), source) for path in paths for source in self._sources(path)]
        reading = self.transcripts.reading
        reading.omissions.named = {name for name, source in listed if not source.found}
        self.transcripts.removed = reading.pass_over_unchanged(
            {name: (each.size, each.modified) for name, each in listed}
        )
        self.sources = [source for name, source in listed if name not in self.transcripts.files]

    def run(self, progress: ImportProgress) -> None:
        """Goes on after a bad file. An error of the database ends it."""
        empty: list[FileError] = []
        chats = {each: None for each in self.sources if self._may_be_transcript(each)}
        with self.transcripts.reading_ahead([(source.path, source.size) for source in chats]):
            for source in self.sources:
                try:
                    if not (source in chats and self._import_transcript(source, progress)):
                        self.run_ids |= dict.fromkeys(self._import(source, progress))
                except FileError as error:
                    if isinstance(error.cause, NoRunsError) or (
                        source.found and isinstance(error.cause, UnknownFormatError)
                    ):
                        self.skipped.append(source.path)
                        empty.append(error)
                    else:
                        self.failures.append(error)
        if not (self.run_ids or self.transcripts.files):
            self.failures += empty
            self.skipped.clear()

    def _may_be_transcript(self, source: SourceFile) -> bool:
        if (source.found and is_companion(source.path)) or _is_part_of(source.path, self._store.database.name):
            return False
        # Looking at the start of a pipe would use it up.
        return os.path.isfile(source.path)  # noqa: PTH113 (it may be closed to us)

    def _import(self, source: SourceFile, progress: ImportProgress) -> list[str]:
        if source.found and is_companion(source.path):
            progress.streamed(source, source.size)
            return []
        # Closing a file drops the locks that SQLite holds on it for this process, so it must not even be opened.
        if _is_part_of(source.path, self._store.database.name):
            raise FileError(source.path, UnknownFormatError("It is the runs database that is being imported into."))
        try:
            stream = source.path.open("rb")
        except OSError as error:
            raise FileError(source.path, error) from None
        with stream:
            return import_file(self._store, source.path, progress.reading(source, stream), progress.stored)

    def _import_transcript(self, source: SourceFile, progress: ImportProgress) -> bool:
        """Returns False if the file is no assistant's."""
        try:
            is_done = self.transcripts.add(source.path, partial(progress.streamed, source))
        except (InputError, OSError) as error:
            raise FileError(source.path, error) from None
        if is_done:
            self.transcripts.add_up_if_due()
            progress.streamed(source, source.size)
        return is_done

    def _sources(self, path: Path) -> list[SourceFile]:
        try:
            if not path.is_dir():
                status = path.stat()
                return [SourceFile(path, status.st_size, status.st_mtime_ns, found=False)]
        except OSError as error:
            self.failures.append(FileError(path, error))
            return []
        if not (found := list(self._files_in(path))):
            self.failures.append(FileError(path, InputError("The folder holds no files.")))
        return found

    def _files_in(self, folder: Path) -> Iterator[SourceFile]:
        """Yields the ordinary files at any depth, in the order of their names, without hidden files and folders."""
        for parent, folders, names in os.walk(folder, onerror=self._unreadable):
            folders[:] = sorted(name for name in folders if not name.startswith("."))
            within = Path(parent)
            for path in (within / name for name in sorted(names) if not name.startswith(".")):
                try:
                    if S_ISREG((status := path.stat()).st_mode):  # Reading a named pipe would wait for ever.
                        yield SourceFile(path, status.st_size, status.st_mtime_ns, found=True)
                except OSError as error:
                    if error.errno not in (ENOENT, ELOOP):  # A link that leads nowhere is no file.
                        self._unreadable(error)

    def _unreadable(self, error: OSError) -> None:
        self.failures.append(FileError(error.filename, error))


def _is_part_of(path: Path, database: str) -> bool:
    for suffix in "", "-wal", "-shm":
        with suppress(OSError):
            if path.samefile(database + suffix):
                return True
    return False
