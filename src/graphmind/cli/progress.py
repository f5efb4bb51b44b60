"""The progress bar of an import."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from graphmind.cli.output import printable
from graphmind.intake.files.importer import SourceFile

_LARGE_IMPORT = 5_000_000


class ImportBar:
    """Counts each byte twice: when it is read, and when it is stored."""

    def __init__(self, bars: Progress, total_bytes: int) -> None:
        self._bars = bars
        self._task = bars.add_task("Importing", total=2 * total_bytes)
        self._earlier_bytes = self._file_bytes = 0
        self._source: SourceFile | None = None

    def reading(self, source: SourceFile, stream: IO[bytes]) -> IO[bytes]:
        self._turn_to(source)
        return self._bars.wrap_file(stream, task_id=self._task)  # type: ignore[arg-type]

    def stored(self, share: float) -> None:
        self._bars.update(self._task, completed=2 * self._earlier_bytes + (1 + share) * self._file_bytes)

    def streamed(self, source: SourceFile, done: int) -> None:
        if source is not self._source:
            self._turn_to(source)
        self._bars.update(self._task, completed=2 * (self._earlier_bytes + min(done, source.size)))

    def _turn_to(self, source: SourceFile) -> None:
        self._earlier_bytes += self._file_bytes
        self._source, self._file_bytes = source, source.size
        description = f"Importing {escape(printable(source.path.name))}"
        self._bars.update(self._task, description=description, completed=2 * self._earlier_bytes)


@contextmanager
def import_progress(sources: list[SourceFile]) -> Iterator[ImportBar]:
    total = sum(source.size for source in sources)
    with Progress(console=Console(stderr=True), disable=total < _LARGE_IMPORT) as bars:
        yield ImportBar(bars, total)
