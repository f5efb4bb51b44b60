"""Storing the runs of one file."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from graphmind.errors import InputError
from graphmind.intake.files.errors import FileError, NoRunsError
from graphmind.intake.files.formats import TraceFile
from graphmind.runs.model import batches
from graphmind.runs.store import Store


def import_file(
    store: Store, path: Path, stream: IO[bytes], on_stored: Callable[[float], None] | None = None
) -> list[str]:
    """Stores the runs in `stream`, which is the open file, and returns their ids. A bad file stores nothing."""
    try:
        if run_ids := store.write_all(batches(TraceFile(path).reports(stream), "import"), on_stored):
            return run_ids
        raise NoRunsError("It holds no spans, and no log records that add to one.")
    except InputError as error:
        raise FileError(path, error) from None
    except MemoryError:
        raise FileError(path, InputError("There is too little memory to read it. Split it into parts.")) from None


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
