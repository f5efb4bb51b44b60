"""The first format of exports, which 1.0 and 1.1 wrote."""

from collections.abc import Iterator
from typing import Any

from graphmind.errors import InputError
from graphmind.intake.files import reading, recordings
from graphmind.runs.model import Report, RunUpdate

_DAMAGED = "It is a damaged export"


def recognizes(document: dict[str, Any]) -> bool:
    return "graphmind" in document or document.keys() == {"execution"}


class FirstFormatReader:
    """Each run has a header, a line for each execution, and an end mark."""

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
