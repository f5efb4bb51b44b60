"""A test's recording: the calls of one run as JSON Lines, laid out to be read in a diff.

A `call` line begins each call. The lines after it each add one field, or one item of a list, to its `input`, `output`
or `attributes`. A `repeat` line takes a field of the input from an earlier call: the first so many items of a list, or
with `true` the whole value. That is the call just before, unless `back` says how many calls before. There are no ids,
and no times but the run's start, which is left out where it does not matter.
"""

import hashlib
import time
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Any

import msgspec
from xxhash import xxh3_128

from graphmind.errors import InputError
from graphmind.intake.files import reading
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Report, RunUpdate
from graphmind.text import jsontext
from graphmind.text.times import nanoseconds

MARK = "graphmindRecording"
VERSION = 1
# Without a limit, a short file of `repeat` lines could expand to any size.
MAX_REPEATED_BYTES = 1024**3
_DAMAGED = "It is a damaged recording"
_PAYLOADS = ("input", "output", "attributes")
_KEPT = ("kind", "name", "status", "error", "reporter", "model", "provider", "usage", "finishReason", "injected")
# A shorter value is easier to read than a line that refers to it.
_SHORTEST_REPEATED = 100
# What a value takes in memory besides its text.
_OVERHEAD = 32
_YEARS = range(1971, 2200)

Document = dict[str, Any]


def lines(executions: Iterable[Execution], started: int | None) -> Iterator[bytes]:
    """Yields the lines of a recording. The first execution is the root."""
    when = {"started": datetime.fromtimestamp(started // SECOND, UTC)} if started else {}
    yield _line({MARK: VERSION, **when})
    earlier = _EarlierInputs()
    for number, execution in enumerate(executions):
        fields = msgspec.to_builtins(execution)
        yield _line({"call": {key: fields[key] for key in _KEPT if key in fields}})
        for payload in _PAYLOADS:
            if not (isinstance(value := fields.get(payload), dict) and value):
                yield from [] if value is None else [_line({payload: value})]
                continue
            for key, field in value.items():
                additions = earlier.lines_for(number, key, field) if payload == "input" else _added(payload, key, field)
                yield from map(_line, additions)
    yield _line({MARK: VERSION, "end": True})


class _EarlierInputs:
    """Finds what an input shares with earlier ones, also when the calls of several conversations take turns."""

    def __init__(self) -> None:
        # For the digest of a field, or of the first items of a list, the number of the latest call that had it.
        self._latest: dict[bytes, int] = {}

    def lines_for(self, number: int, key: str, field: Any) -> list[Document]:
        is_list = isinstance(field, list)
        if not is_list and len(jsontext.encode(field)) < _SHORTEST_REPEATED:
            return _added("input", key, field)
        digest, same, back = xxh3_128(jsontext.encode([key, is_list])), 0, 0
        for count, item in enumerate(field if is_list else [field], 1):
            digest.update(jsontext.encode(item) + b"\n")
            if (source := self._latest.get(digest.digest())) is not None:
                same, back = count, number - source
            self._latest[digest.digest()] = number
        if not same:
            return _added("input", key, field)
        repeat: Document = {"repeat": {key: same if is_list else True}}
        rest = [{"input": {key: [item]}} for item in field[same:]] if is_list else []
        return [repeat | {"back": back} if back > 1 else repeat, *rest]


def _added(payload: str, key: str, field: Any) -> list[Document]:
    pieces = [[item] for item in field] if isinstance(field, list) and field else [field]
    return [{payload: {key: piece}} for piece in pieces]


def _line(document: Document) -> bytes:
    return msgspec.json.format(jsontext.encode(document), indent=0) + b"\n"


class RecordingReader:
    """Reads the lines of one file, and gives a recording's reports at its end mark."""

    def __init__(self) -> None:
        self._started: int | None = None
        self._calls: list[Document] = []
        # For each call and each field of its input: the size of the value, or of each item of a list.
        self._sizes: list[dict[str, list[int]]] = []
        self._repeated = 0
        # The run's id follows from the content, so that a second import changes nothing.
        self._content = hashlib.blake2b(digest_size=16)

    def recognizes(self, document: Document) -> bool:
        return MARK in document or self._started is not None

    def read(self, document: Document) -> list[Report]:
        reading.check_version(document.get(MARK, VERSION), supported=VERSION, of="a recording")
        try:
            self._content.update(jsontext.encode(document))
            if MARK not in document:
                self._add(document)
            elif "end" in document:
                return self._reports()
            else:
                self.check_ended()
                self._started, self._calls, self._sizes = _start_time(document), [], []
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise InputError(f"{_DAMAGED}: this line does not fit those before it.") from None
        return []

    def check_ended(self) -> None:
        if self._started is not None:
            raise InputError("The recording is cut short: its end mark is missing.")

    def _add(self, document: Document) -> None:
        if "repeat" in document and document.keys() <= {"repeat", "back"}:
            if (back := reading.converted(document.get("back", 1), int, complaint=_DAMAGED)) < 1:
                raise LookupError
            for key, count in document["repeat"].items():
                self._repeat(key, count, source=-1 - back)
            return
        match list(document.items()):
            case [("call", dict(fields))]:
                self._calls.append({key: fields[key] for key in _KEPT if key in fields})
                self._sizes.append({})
                _execution(self._calls[-1])  # So that an error names this line.
            case [(payload, dict(fields))] if payload in _PAYLOADS:
                whole = self._calls[-1].setdefault(payload, {})
                sizes = self._sizes[-1] if payload == "input" else {}
                for key, field in fields.items():
                    if isinstance(field, list):
                        whole.setdefault(key, []).extend(field)
                        sizes.setdefault(key, []).extend(map(_size, field))
                    else:
                        whole[key], sizes[key] = field, [_size(field)]
            case [(payload, value)] if payload in _PAYLOADS:
                self._calls[-1][payload] = value
            case _:
                raise LookupError

    def _repeat(self, key: str, count: Any, source: int) -> None:
        field, sizes = self._calls[source]["input"][key], self._sizes[source][key]
        if count is not True and not (isinstance(field, list) and 0 < count <= len(field)):
            raise LookupError
        end = None if count is True else count
        self._sizes[-1][key] = sizes[:end]
        self._repeated += sum(self._sizes[-1][key])
        if self._repeated > MAX_REPEATED_BYTES:
            raise InputError("The recording's requests add up to more than the limit of 1 GB. Record a shorter run.")
        self._calls[-1].setdefault("input", {})[key] = field[:end] if isinstance(field, list) else field

    def _reports(self) -> list[Report]:
        started, self._started = self._started, None
        if started is None:
            raise LookupError
        run_id = f"run_{self._content.hexdigest()}"
        executions = list(map(_execution, self._calls))
        for number, execution in enumerate(executions):
            execution.run_id, execution.id, execution.parent_id = run_id, str(number), "0" if number else ""
            # A millisecond apart, which keeps them in order.
            execution.started = started + number * MILLISECOND
            execution.finished = started + (number or len(self._calls)) * MILLISECOND
        return [RunUpdate(id=run_id, app=executions[0].name), *executions]


def _size(value: Any) -> int:
    return len(jsontext.encode(value)) + _OVERHEAD


def _execution(fields: Document) -> Execution:
    return reading.execution(fields | {"runId": "", "id": "", "started": 0}, complaint=_DAMAGED)


def _start_time(header: Document) -> int:
    if "started" not in header:
        return time.time_ns()
    when = reading.converted(header["started"], datetime, complaint=_DAMAGED)
    if when.year not in _YEARS:
        raise InputError(f"{_DAMAGED}: it cannot have started in the year {when.year}.")
    return nanoseconds(when)
