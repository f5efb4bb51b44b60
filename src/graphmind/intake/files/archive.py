"""Taking runs out of a store whole: as a recording, or into another store."""

from collections.abc import Iterator

from graphmind.errors import NotFoundError
from graphmind.intake.files import recordings
from graphmind.runs.model import Report, Score, batches
from graphmind.runs.store import Store


def lines(store: Store, *run_ids: str) -> Iterator[bytes]:
    """Yields the lines of these runs' export."""
    with store.reading() as reader:
        for run_id in run_ids:
            run, executions = reader.export(reader.run(run_id))
            yield from recordings.lines_of_export(run, executions, reader.scores([run.id]))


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
