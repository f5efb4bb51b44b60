"""A test's recording: the executions of one run as JSON Lines, laid out to be read in a diff.

An execution is a line of its own, followed by lines that each add one field, or one item of a list, to its `input`,
`output` or `attributes`. A `repeat` line stands for the items with which a list of the input begins as it did in the
execution before. There are no ids, and no times but the run's start, which is left out where it does not matter.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import takewhile
from typing import Any

import msgspec

from graphmind.errors import InputError
from graphmind.intake.files import validation
from graphmind.intake.span import nanoseconds
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Report, RunUpdate
from graphmind.runs.payloads import jsontext

MARK = "graphmindRecording"
VERSION = 1
_DAMAGED = "It is a damaged recording"
_PAYLOADS = ("input", "output", "attributes")
_KEPT = ("kind", "name", "status", "error", "reporter", "model", "provider", "usage", "finishReason", "injected")

Document = dict[str, Any]


def lines(executions: Iterable[Execution], started: int | None) -> Iterator[bytes]:
    """Yields the lines of a recording. The first execution is the root."""
    when = {"started": datetime.fromtimestamp(started // SECOND, UTC)} if started else {}
    yield _line({MARK: VERSION, **when})
    previous: Any = None
    for execution in executions:
        fields = msgspec.to_builtins(execution)
        yield _line({"call": {key: fields[key] for key in _KEPT if key in fields}})
        for payload in _PAYLOADS:
            earlier = previous if payload == "input" and isinstance(previous, dict) else {}
            yield from map(_line, _additions(payload, fields.get(payload), earlier))
        previous = fields.get("input")
    yield _line({MARK: VERSION, "end": True})


def _additions(payload: str, value: Any, earlier: Document) -> Iterator[Document]:
    if not isinstance(value, dict):
        yield from [] if value is None else [{payload: value}]
        return
    for key, field in value.items():
        if not (isinstance(field, list) and field):
            yield {payload: {key: field}}
            continue
        pairs = zip(field, earlier[key] if isinstance(earlier.get(key), list) else [], strict=False)
        if same := sum(1 for _ in takewhile(lambda pair: jsontext.encode(pair[0]) == jsontext.encode(pair[1]), pairs)):
            yield {"repeat": {key: same}}
        yield from ({payload: {key: [item]}} for item in field[same:])


def _line(document: Document) -> bytes:
    return msgspec.json.format(jsontext.encode(document), indent=0) + b"\n"


class Reader:
    """Reads the lines of one file, and gives a recording's reports at its end mark."""

    def __init__(self) -> None:
        self._header: Document | None = None
        self._calls: list[Document] = []
        # The run's id follows from the content, so that a second import changes nothing.
        self._content = hashlib.blake2b(digest_size=16)

    def recognizes(self, document: Document) -> bool:
        return MARK in document or self._header is not None

    def read(self, document: Document) -> list[Report]:
        validation.check_version(document.get(MARK, VERSION), supported=VERSION, of="a recording")
        self._content.update(jsontext.encode(document))
        try:
            if MARK not in document:
                self._add(document)
            elif "end" in document:
                return self._reports()
            else:
                self.check_ended()
                self._header, self._calls = document, []
        except (AttributeError, LookupError, TypeError):
            raise InputError(f"{_DAMAGED}: this line does not fit those before it.") from None
        return []

    def check_ended(self) -> None:
        if self._header is not None:
            raise InputError("The recording is cut short: its end mark is missing.")

    def _add(self, document: Document) -> None:
        match list(document.items()):
            case [("call", dict(fields))]:
                self._calls.append(fields)
            case [("repeat", counts)]:
                for key, count in counts.items():
                    self._calls[-1].setdefault("input", {})[key] = self._calls[-2]["input"][key][:count]
            case [(payload, dict(fields))] if payload in _PAYLOADS:
                whole = self._calls[-1].setdefault(payload, {})
                for key, field in fields.items():
                    if isinstance(field, list):
                        whole.setdefault(key, []).extend(field)
                    else:
                        whole[key] = field
            case [(payload, value)] if payload in _PAYLOADS:
                self._calls[-1][payload] = value
            case _:
                raise LookupError

    def _reports(self) -> list[Report]:
        header, self._header = self._header or {}, None
        when = header.get("started")
        started = nanoseconds(validation.converted(when, datetime, complaint=_DAMAGED)) if when else time.time_ns()
        run_id = f"run_{self._content.hexdigest()}"
        executions: list[Execution] = []
        for number, fields in enumerate(self._calls):
            # A millisecond apart, which keeps them in order.
            times = {
                "started": started + number * MILLISECOND,
                "finished": started + (number or len(self._calls)) * MILLISECOND,
            }
            place = {"runId": run_id, "id": str(number), "parentId": "0" if number else ""}
            executions.append(validation.execution(fields | place | times, complaint=_DAMAGED))
        return [RunUpdate(id=run_id, app=executions[0].name), *executions]
