"""A recording: one run as JSON Lines, laid out to be read in a diff. Exports and tests' files both have this format.

A `call` line begins each call. The lines after it each add one field, or one item of a list, to its `input`, `output`
or `attributes`. A `repeat` line adds what an earlier call had: with `true` a field's whole value, and otherwise a
list's first so many items, or those in a range. That is of the input, unless `of` names another payload, and of the
call just before, unless `back` says how many calls before.

An export has the `run` in its first line, and ids and times in its calls. A test's file has neither, so that it changes
only when the calls do.
"""

import hashlib
import os
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import takewhile
from operator import eq
from typing import Any

import msgspec
from msgspec.structs import replace
from xxhash import xxh3_64_intdigest

from graphmind.errors import InputError
from graphmind.intake.files import reading
from graphmind.project import FOLDER_LABEL
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Report, RunUpdate, Score
from graphmind.text import jsontext
from graphmind.text.times import nanoseconds

MARK = "graphmindRecording"
# Format 1 had only tests' files, and repeated only the first items of an input's lists.
VERSION = 2
# A short file could otherwise stand for any amount of text.
MAX_REPEATED_BYTES, MAX_EXPORTED_BYTES = 2**30, 16 * 2**30
# A stored call has three payloads of up to 8 MB. Past this, a call that doubles the one before would fill the memory.
_MOST_IN_AN_EXPORTED_CALL = 32 * 2**20
_DAMAGED = "It is a damaged recording"
_PAYLOADS = ("input", "output", "attributes")
_IN_A_TEST = ("kind", "name", "status", "error", "reporter", "model", "provider", "usage", "finishReason", "injected")
# A shorter value is easier to read than a line that refers to it.
_SHORTEST_REPEATED = 100
# How far back an export's lines refer, so that its reader need not keep all of it.
_WINDOW = 1000
# What a value takes in memory besides its text.
_OVERHEAD = 32
_YEARS = range(1971, 2200)

Document = dict[str, Any]
# A payload, and one of its keys or None for all of it.
_Place = tuple[str, str | None]


def lines_of_test(executions: Sequence[Execution], started: int | None) -> Iterator[bytes]:
    """Yields the lines of a test's file. The first execution is the root."""
    when = {"started": datetime.fromtimestamp(started // SECOND, UTC)} if started else {}
    yield _line({MARK: VERSION, **when})
    writer = _RecordingWriter(repeated=("input",))
    for execution in executions:
        fields = {key: value for key, value in _own_fields(execution).items() if key in _IN_A_TEST}
        yield from writer.lines(fields, execution)
    yield _line({MARK: VERSION, "end": True})


def lines_of_export(run: RunUpdate, executions: Iterable[Execution], scores: list[Score]) -> Iterator[bytes]:
    yield _line({MARK: VERSION, "run": run} | ({"scores": scores} if scores else {}))
    writer = _RecordingWriter(repeated=_PAYLOADS)
    for execution in executions:
        fields = _own_fields(execution)
        del fields["runId"]
        yield from writer.lines(fields, execution)
    yield _line({MARK: VERSION, "end": True})


def _own_fields(execution: Execution) -> Document:
    return dict(msgspec.to_builtins(replace(execution, input=None, output=None, attributes={})))


def _line(document: Document) -> bytes:
    return msgspec.json.format(jsontext.encode(document), indent=0) + b"\n"


class _RecordingWriter:
    """Finds what a call shares with earlier ones, also when the calls of several conversations take turns."""

    def __init__(self, repeated: Sequence[str]) -> None:
        self._repeated, self._number = repeated, 0
        # For each place and item's digest: the latest call that had it, its index there, and that list's digests.
        self._latest: dict[tuple[_Place, bool, int], tuple[int, int, array[int]]] = {}

    def lines(self, fields: Document, execution: Execution) -> Iterator[bytes]:
        self._number += 1
        yield _line({"call": fields})
        for payload, value in zip(
            _PAYLOADS, (execution.input, execution.output, execution.attributes or None), strict=True
        ):
            if isinstance(value, dict) and value:
                for key, field in value.items():
                    yield from map(_line, self._additions((payload, key), field))
            elif value is not None:
                yield from map(_line, self._additions((payload, None), value))

    def _additions(self, place: _Place, value: Any) -> Iterator[Document]:
        payload, key = place
        is_list = isinstance(value, list) and bool(value)
        items = value if is_list else [value]
        texts = list(map(jsontext.encode, items))
        digests, start = array("Q", map(xxh3_64_intdigest, texts)), 0
        while start < len(items):
            number, first, earlier = self._latest.get((place, is_list, digests[start]), (0, 0, array("Q")))
            length = sum(takewhile(bool, map(eq, memoryview(digests)[start:], memoryview(earlier)[first:])))
            is_worth_it = length > 1 or (is_list and not start) or len(texts[start]) >= _SHORTEST_REPEATED
            if length and is_worth_it and (back := self._number - number) <= _WINDOW:
                span = ([first, first + length] if first else length) if is_list else True
                details = {"of": payload if payload != "input" else None, "back": back if back > 1 else None}
                yield {"repeat": span if key is None else {key: span}} | {
                    name: each for name, each in details.items() if each
                }
            else:
                added, length = [items[start]] if is_list else value, 1
                yield {payload: added if key is None else {key: added}}
            start += length
        if payload in self._repeated:
            for index in reversed(range(len(items))):
                self._latest[place, is_list, digests[index]] = self._number, index, digests


class _OpenCall:
    def __init__(self, execution: Execution) -> None:
        self.execution = execution
        self.payloads: Document = {}
        # The bytes of JSON that it takes from earlier calls.
        self.repeated = 0
        # For each place: the size of its value, or of each item of its list.
        self.sizes: dict[_Place, array[int]] = {}

    def get(self, place: _Place) -> Any:
        payload, key = place
        return self.payloads[payload] if key is None else self.payloads[payload][key]

    def add(self, place: _Place, value: Any, sizes: Sequence[int]) -> None:
        payload, key = place
        holder, name = (self.payloads, payload) if key is None else (self.payloads.setdefault(payload, {}), key)
        if isinstance(value, list):
            holder.setdefault(name, []).extend(value)
            self.sizes.setdefault(place, array("I")).extend(sizes)
        else:
            holder[name], self.sizes[place] = value, array("I", sizes)

    def whole(self) -> Execution:
        if not isinstance(self.payloads.get("attributes", {}), dict):
            raise TypeError
        return replace(self.execution, **self.payloads)


class RecordingReader:
    """Reads the lines of one file, which may hold several recordings one after another."""

    def __init__(self) -> None:
        self._is_open = False
        self._repeated = 0

    def recognizes(self, document: Document) -> bool:
        return MARK in document or self._is_open

    def read(self, document: Document) -> list[Report]:
        reading.check_version(document.get(MARK, VERSION), supported=VERSION, of="a recording")
        try:
            if MARK in document and "end" not in document:
                return self._begin(document)
            if not self._is_open:
                raise LookupError
            self._content.update(jsontext.encode(document))
            return self._end() if MARK in document else self._add(document)
        except (AttributeError, LookupError, TypeError, RecursionError):
            raise InputError(f"{_DAMAGED}: this line does not fit those before it.") from None

    def check_ended(self) -> None:
        if self._is_open:
            raise InputError("The recording is cut short: its end mark is missing.")

    def _begin(self, header: Document) -> list[Report]:
        self.check_ended()
        self._is_open, self._run_id, self._started = True, "", _start_time(header)
        self._calls: list[_OpenCall] = []
        # A test's run gets its id from the content, so that a second import changes nothing.
        self._content = hashlib.blake2b(jsontext.encode(header), digest_size=16)
        if "run" not in header:
            return []
        run, *_ = reports = exported_run(header, complaint=_DAMAGED)
        assert isinstance(run, RunUpdate)
        self._run_id = run.id
        return reports

    def _add(self, document: Document) -> list[Report]:
        if "repeat" in document and document.keys() <= {"repeat", "back", "of"}:
            if (back := reading.converted(document.get("back", 1), int, complaint=_DAMAGED)) < 1:
                raise LookupError
            spans = document["repeat"]
            for key, span in spans.items() if isinstance(spans, dict) else [(None, spans)]:
                self._repeat((document.get("of", "input"), key), span, self._calls[-1 - back])
            return []
        match list(document.items()):
            case [("call", dict(fields))]:
                return self._next_call(fields)
            case [(payload, dict(fields))] if payload in _PAYLOADS and fields:
                for key, field in fields.items():
                    self._calls[-1].add((payload, key), field, _sizes(field))
            case [(payload, value)] if payload in _PAYLOADS:
                self._calls[-1].add((payload, None), value, _sizes(value))
            case _:
                raise LookupError
        return []

    def _next_call(self, fields: Document) -> list[Report]:
        if not self._run_id:
            fields = {key: fields[key] for key in _IN_A_TEST if key in fields} | {"id": "", "started": 0}
        execution = reading.execution(fields | {"runId": self._run_id}, complaint=_DAMAGED)
        self._calls.append(_OpenCall(execution))
        if not self._run_id:
            return []
        del self._calls[: -_WINDOW - 1]
        return [call.whole() for call in self._calls[-2:-1]]

    def _repeat(self, place: _Place, span: Any, source: _OpenCall) -> None:
        value, sizes = source.get(place), source.sizes[place]
        if span is not True:
            start, end = span if isinstance(span, list) and len(span) == 2 else (0, span)
            if not (isinstance(value, list) and 0 <= start < end <= len(value)):
                raise LookupError
            value, sizes = value[start:end], sizes[start:end]
        self._repeated += sum(sizes)
        if self._repeated > (limit := MAX_EXPORTED_BYTES if self._run_id else MAX_REPEATED_BYTES):
            raise InputError(f"What the recording repeats adds up to more than the limit of {limit >> 30} GB.")
        call = self._calls[-1]
        call.repeated += sum(sizes) - (_OVERHEAD - len(",")) * len(sizes)
        if self._run_id and call.repeated > _MOST_IN_AN_EXPORTED_CALL:
            raise InputError("What one call repeats adds up to more than the limit of 32 MB.")
        call.add(place, value, sizes)

    def _end(self) -> list[Report]:
        self._is_open = False
        if self._run_id:
            return [call.whole() for call in self._calls[-1:]]
        run_id, executions = f"run_{self._content.hexdigest()}", [call.whole() for call in self._calls]
        for number, execution in enumerate(executions):
            execution.run_id, execution.id, execution.parent_id = run_id, str(number), "0" if number else ""
            # A millisecond apart, which keeps them in order.
            execution.started = self._started + number * MILLISECOND
            execution.finished = self._started + (number or len(executions)) * MILLISECOND
        return [RunUpdate(id=run_id, app=executions[0].name), *executions]


def exported_run(header: Document, complaint: str) -> list[Report]:
    """Returns the run and the scores in an export's first line."""
    run = reading.converted(header.get("run"), RunUpdate, complaint=complaint)
    if run.source == "import" and "assistant" in run.labels:
        # Release 1.1 kept a chat's project only as a label.
        run.project = run.project or str(run.labels.get(FOLDER_LABEL, ""))
    elif not os.path.isdir(run.project):  # noqa: PTH112 (it may be closed to us)
        # An agent's run from another machine, such as CI's, has no project here.
        run.project = ""
    return [run, *reading.converted(header.get("scores", []), list[Score], complaint=complaint)]


def _sizes(value: Any) -> list[int]:
    return [len(jsontext.encode(item)) + _OVERHEAD for item in (value if isinstance(value, list) else [value])]


def _start_time(header: Document) -> int:
    if "started" not in header:
        return time.time_ns()
    when = reading.converted(header["started"], datetime, complaint=_DAMAGED)
    if when.year not in _YEARS:
        raise InputError(f"{_DAMAGED}: it cannot have started in the year {when.year}.")
    return nanoseconds(when)
