"""Importing the WebSocket protocol's frames: as JSON Lines, or from the SQLite file of the tool that first spoke it."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from graphmind.errors import InputError
from graphmind.intake.files.reading import UnknownFormatError
from graphmind.intake.graphmind_sdk import frames
from graphmind.intake.graphmind_sdk.framed_run import FramedRun
from graphmind.intake.graphmind_sdk.frames import Frame
from graphmind.runs.model import Execution, RunUpdate
from graphmind.runs.store.engines.untouched import uri_to_read
from graphmind.text import jsontext, unicode

SQLITE_MAGIC = b"SQLite format 3\0"

Reports = Iterator[Execution | RunUpdate]


class FrameLog:
    """Frames in any order, some of them more than once."""

    def __init__(self) -> None:
        self._runs: dict[str, dict[int, Frame]] = {}
        self._app = ""

    def add(self, document: dict[str, Any]) -> None:
        frame = _checked(document)
        if frame.run_id != frames.ANY_RUN:
            self._runs.setdefault(frame.run_id, {}).setdefault(frame.seq, frame)
        elif frame.type == "hello":
            self._app = frame.text("app")

    def reports(self) -> Reports:
        for run_id, by_seq in self._runs.items():
            yield from _replayed(FramedRun(run_id, self._app), (by_seq.pop(seq) for seq in sorted(by_seq)))


def from_database(path: Path) -> Reports:
    try:
        with closing(sqlite3.connect(uri_to_read(path), uri=True)) as database:
            database.text_factory = unicode.decode
            tables = {name for (name,) in database.execute("select name from sqlite_master where type = 'table'")}
            if "executions" in tables:
                raise UnknownFormatError("It is a Graphmind runs database. Use `graphmind runs copy` for that.")
            if not tables >= {"runs", "events"}:
                raise UnknownFormatError("It is a SQLite file, but without the tables `runs` and `events`.")
            for row in database.execute("select id, app, started_at, finished_at, status, schema_version from runs"):
                yield from _stored_run(database, *row)
    # A UnicodeError arises when SQLite's own message quotes a damaged schema.
    except (sqlite3.Error, UnicodeError) as error:
        raise InputError(f"It is a SQLite file that cannot be read: {error}.") from None


def _stored_run(
    database: sqlite3.Connection, id: object, app: object, started: object, finished: object, status: object, gm: object
) -> Reports:
    def frame(seq: object, ts: object, type: object, payload: object, node: object = None) -> Frame:
        try:
            fields = jsontext.loads(payload or "{}") if isinstance(payload, str | bytes | None) else payload
            if node and isinstance(fields, dict):
                fields.setdefault("nodeId", node)
            envelope = {"gm": gm or frames.PROTOCOL, "seq": seq, "ts": ts, "runId": id, "type": type}
            return _checked(envelope | {"payload": fields})
        except (ValueError, RecursionError) as error:
            raise InputError(f"Event {seq} of run {id} cannot be read. {error}") from None

    def events() -> Iterator[Frame]:
        sql = "select seq, ts, type, payload_json, node_id from events where run_id = ? group by seq order by seq"
        # If the events lack the run's start or end, take it from the run's row.
        yield frame(0, started or 0, "run.started", {"app": app})
        yield from (frame(*event) for event in database.execute(sql, [id]))
        if not run.finished and status in frames.ENDINGS:
            yield frame(0, finished or started or 0, "run.finished", {"status": status})

    run = FramedRun(str(id))
    yield from _replayed(run, events())


def _checked(document: dict[str, Any]) -> Frame:
    """Stricter than a live connection, since a file can be mended and imported again."""
    frame = frames.from_document(document)
    status = frame.text("status")
    if frame.type in ("node.finished", "run.finished") and status not in ("", *frames.ENDINGS):
        raise InputError(f"The frame's status is {status!r:.40}, but must be one of: {', '.join(frames.ENDINGS)}.")
    return frame


def _replayed(run: FramedRun, ordered: Iterator[Frame]) -> Reports:
    for frame in ordered:
        run.take(frame)
    yield from chain(*run.news())
    yield RunUpdate(id=run.id, closed=True)
