"""Graphmind's own export: JSON Lines, with a run's header, its executions as they were reported, and an end mark."""

import os
from collections.abc import Iterator
from typing import Any

from graphmind.errors import InputError, NotFoundError
from graphmind.intake.files import reading
from graphmind.project import FOLDER_LABEL
from graphmind.runs.model import Report, RunUpdate, Score, batches
from graphmind.runs.store import Store
from graphmind.text import jsontext

VERSION = 1
_DAMAGED = "It is a damaged export"


def lines(store: Store, run_id: str) -> Iterator[bytes]:
    """Yields the lines of a run's export."""
    with store.reading() as reader:
        run, executions = reader.export(reader.run(run_id))
        # In the header, where a release that knows no scores passes over them.
        scores = {"scores": found} if (found := reader.scores([run.id])) else {}
        yield jsontext.encode({"graphmind": VERSION, "run": run, **scores}) + b"\n"
        for execution in executions:
            yield jsontext.encode({"execution": execution}) + b"\n"
        yield jsontext.encode({"graphmind": VERSION, "end": run.id}) + b"\n"


def recognizes(document: dict[str, Any]) -> bool:
    return "graphmind" in document or document.keys() == {"execution"}


class Export:
    """Reads the lines of one file, which may hold several exports one after another."""

    def __init__(self) -> None:
        self._open_run: str | None = None

    def read(self, document: dict[str, Any]) -> Iterator[Report]:
        reading.check_version(document.get("graphmind", VERSION), supported=VERSION, of="an export")
        if "execution" in document:
            yield reading.execution(document["execution"], complaint=_DAMAGED)
        elif "end" in document:
            self._open_run = None
        else:
            self.check_ended()
            run = reading.converted(document.get("run"), RunUpdate, complaint=_DAMAGED)
            self._open_run = run.id
            run.project = _project_here(run)
            yield run
            yield from reading.converted(document.get("scores", []), list[Score], complaint=_DAMAGED)

    def check_ended(self) -> None:
        if self._open_run is not None:
            raise InputError(f"The export of {self._open_run:.300} is cut short: its end mark is missing.")


def _project_here(run: RunUpdate) -> str:
    """Returns the project of an exported run. An agent's run from another machine, such as CI's, has none here."""
    # Release 1.1 kept a chat's project only as a label.
    if run.source == "import" and "assistant" in run.labels:
        return run.project or str(run.labels.get(FOLDER_LABEL, ""))
    return run.project if os.path.isdir(run.project) else ""  # noqa: PTH112 (it may be closed to us)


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
