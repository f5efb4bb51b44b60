"""Taking runs out of a store whole: as a recording, or into another store. Also reads the first format of exports."""

from collections.abc import Iterator
from typing import Any

from graphmind.errors import InputError, NotFoundError
from graphmind.intake.files import reading, recordings
from graphmind.runs.model import Report, RunUpdate, Score, batches
from graphmind.runs.store import Store

_DAMAGED = "It is a damaged export"


def lines(store: Store, *run_ids: str) -> Iterator[bytes]:
    """Yields the lines of these runs' export."""
    with store.reading() as reader:
        for run_id in run_ids:
            run, executions = reader.export(reader.run(run_id))
            yield from recordings.lines_of_export(run, executions, reader.scores([run.id]))


def recognizes(document: dict[str, Any]) -> bool:
    return "graphmind" in document or document.keys() == {"execution"}


class FirstFormatReader:
    """Reads what 1.0 and 1.1 exported: for each run a header, a line for each execution, and an end mark."""

    def __init__(self) -> None:
        self._open_run: str | None = None

    def read(self, document: dict[str, Any]) -> Iterator[Report]:
        reading.check_version(document.get("graphmind", 1), supported=1, of="an export")
        if "execution" in document:
            yield reading.execution(document["execution"], complaint=_DAMAGED)
        elif "end" in document:
            self._open_run = None
        else:
            self.check_ended()
            run, *_ = reports = recordings.exported_run(document, complaint=_DAMAGED)
            assert isinstance(run, RunUpdate)
            self._open_run = run.id
            yield from reports

    def check_ended(self) -> None:
        if self._open_run is not None:
            raise InputError(f"The export of {self._open_run:.300} is cut short: its end mark is missing.")


def copy(source: Store, target: Store) -> int:
    """Copies each run whole, and returns their number. What the target already has stays as it is."""
    with source.reading() as reader:
        run_ids = reader.run_ids()
    if not run_ids:
        raise NotFoundError(f"There are no runs to copy in {source.database.name}.")
    for start in range(0, len(run_ids), 50):
        target.write_all(batches(_reports(source, run_ids[start : start + 50]), "import"))
    target.write_all(batches(_scores(source), "import"))
    return len(run_ids)


def _scores(source: Store) -> Iterator[Score]:
    with source.reading() as reader:
        yield from reader.all_scores()


def _reports(source: Store, run_ids: list[str]) -> Iterator[Report]:
    with source.reading() as reader:
        for stored in reader.runs_named(run_ids):
            run, executions = reader.export(stored)
            yield run
            yield from executions
