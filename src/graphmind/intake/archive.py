"""Graphmind's own export: JSON Lines, a run's header and then its executions as they were reported."""

from collections.abc import Iterator
from typing import Any

import msgspec

from graphmind.errors import InputError, NotFoundError
from graphmind.runs import jsontext
from graphmind.runs.model import Execution, RunUpdate, batches
from graphmind.runs.store import Store

VERSION = 1


def lines(store: Store, run_id: str) -> Iterator[bytes]:
    with store.reading() as reader:
        run, executions = reader.export(reader.run(run_id))
        yield jsontext.encode({"graphmind": VERSION, "run": run}) + b"\n"
        for execution in executions:
            yield jsontext.encode({"execution": execution}) + b"\n"


def recognizes(document: dict[str, Any]) -> bool:
    return "graphmind" in document or document.keys() == {"execution"}


def read(document: dict[str, Any]) -> Execution | RunUpdate:
    try:
        if "execution" in document:
            return msgspec.convert(document["execution"], Execution)
        if document["graphmind"] != VERSION:
            raise InputError(
                f"It is an export in format {document['graphmind']!r}, and this Graphmind reads {VERSION}. Upgrade it."
            )
        return msgspec.convert(document.get("run"), RunUpdate)
    except msgspec.ValidationError as error:
        raise InputError(f"It is a damaged export: {error}.") from None


def copy(source: Store, target: Store) -> int:
    """Copies each run whole, and returns their number. What the target already has stays as it is."""
    with source.reading() as reader:
        run_ids = reader.run_ids()
    if not run_ids:
        raise NotFoundError(f"There are no runs to copy in {source.database.name}.")
    for start in range(0, len(run_ids), 50):
        target.write_all(batches(_reports(source, run_ids[start : start + 50]), "import"))
    return len(run_ids)


def _reports(source: Store, run_ids: list[str]) -> Iterator[Execution | RunUpdate]:
    with source.reading() as reader:
        for stored in reader.runs_named(run_ids):
            run, executions = reader.export(stored)
            yield run
            yield from executions
