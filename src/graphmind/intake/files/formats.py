"""Recognising a trace file by its content, and reading it."""

import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any

from graphmind.errors import InputError
from graphmind.intake import otlp
from graphmind.intake.files import console, first_exports, frame_logs, jaeger, langfuse, protobuf, recordings
from graphmind.intake.files.reading import UnknownFormatError, documents
from graphmind.intake.graphmind_sdk import frames
from graphmind.runs.model import Execution, Report, RunUpdate
from graphmind.text import unicode

Reports = Iterator[Report]
Document = dict[str, Any]

_HEAD = 1024 * 1024
# Narrow enough that a log which starts with `[INFO]` is not taken for damaged JSON.
_JSON = re.compile(r"\s*(?:\{|\[\s*(?:[\[\]{]|$)|$)")
_FORMATS = (
    "OTLP in protobuf, JSON or JSON Lines, a trace from Jaeger, Tempo or Langfuse, the console exporter's output, "
    "a transcript of Claude Code, Codex or Gemini CLI, a Graphmind export or recording, "
    "or the WebSocket protocol's frames as JSON Lines or in SQLite"
)
_ARCHIVES = {
    "zip": re.compile(rb"PK\x03\x04"),
    "tar": re.compile(rb"(?s).{257}ustar(?:\x0000|  \x00)"),
    "bzip2": re.compile(rb"BZh[1-9]1AY&SY"),
    "xz": re.compile(rb"\xfd7zXZ\x00"),
}
# The keys under which the APIs of Jaeger, Langfuse and Tempo put what they answer.
_ENVELOPES = ("data", "result", "trace")


class TraceFile:
    """Reads one file, with one request or JSON value in memory at a time. Only frames are all kept, to be sorted."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._frames = frame_logs.FrameLog()
        self._export = first_exports.FirstFormatReader()
        self._recording = recordings.RecordingReader()
        self._traced: dict[str, None] = {}
        self._any_recognized = False

    def reports(self, stream: IO[bytes]) -> Reports:
        try:
            yield from self._from_stream(stream)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"It cannot be read to its end: {error}.") from None
        self._export.check_ended()
        self._recording.check_ended()
        yield from self._frames.reports()
        # Runs are closed only now, since a root span may come at the very end of the file.
        yield from (RunUpdate(id=run_id, closed=True) for run_id in self._traced)

    def _from_stream(self, stream: IO[bytes]) -> Reports:
        stream = io.BufferedReader(stream, _HEAD)  # type: ignore[type-var]
        if stream.peek().startswith(frame_logs.SQLITE_MAGIC):
            return frame_logs.from_database(self._path)
        if stream.peek().startswith(b"\x1f\x8b"):
            stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), _HEAD)
        head = stream.peek()
        if head.startswith(protobuf.ZSTD_MAGIC):
            raise InputError(protobuf.ZSTD)
        if packed := next((kind for kind, start in _ARCHIVES.items() if start.match(head)), None):
            raise UnknownFormatError(f"It is a {packed} archive. Unpack it, and import what it holds.")
        text = unicode.decode(head)
        if protobuf.recognizes(head, text):
            return self._from_protobuf(protobuf.requests(stream, head))
        if console.MARK.search(text):
            return self._from_json(console.printed(unicode.decode_stream(stream)))
        if _JSON.match(text):
            return self._from_json(documents(stream))
        raise UnknownFormatError(f"It is none of the formats that can be imported: {_FORMATS}.")

    def _from_protobuf(self, bodies: Iterable[bytes]) -> Reports:
        for body in bodies:
            if signal := protobuf.signal_of(body):
                yield from self._from_request(signal, otlp.from_protobuf(signal, body))

    def _from_json(self, found: Iterable[tuple[int, Any]]) -> Reports:
        for line, value in found:
            try:
                yield from self._from_value(value)
            except UnknownFormatError as error:
                # Once a part of the file was recognized, an unknown part means damage, and the file is not skipped.
                raise (InputError if self._any_recognized else UnknownFormatError)(f"Line {line}: {error}") from None
            except InputError as error:
                raise InputError(f"Line {line}: {error}") from None

    def _from_value(self, value: Any, *, enveloped: bool = False) -> Reports:
        for item in value if isinstance(value, list) else [value]:
            document = item if isinstance(item, dict) else {}
            if (found := self._from_document(document)) is not None:
                self._any_recognized = True
                yield from map(_with_id, found)
            elif error := _api_error(document):
                raise UnknownFormatError(f"It is no trace, but the error that an API answered: {error[:200]!r}.")
            elif not enveloped and (key := next((key for key in _ENVELOPES if key in document), None)):
                yield from self._from_value(document[key], enveloped=True)
            else:
                raise UnknownFormatError(f"It is JSON, but none of the formats that can be imported: {_FORMATS}.")

    def _from_document(self, document: Document) -> Iterable[Report] | None:
        """Returns None if the document is in no known format."""
        if self._recording.recognizes(document):
            return self._recording.read(document)
        if signal := otlp.signal_of(document):
            return self._from_request(signal, otlp.from_document(signal, document))
        for format in console, jaeger, langfuse:
            if format.recognizes(document):
                return self._spans(format.reports(document))
        if first_exports.recognizes(document):
            return self._export.read(document)
        if frames.recognizes(document):
            self._frames.add(document)
            return []
        # The Collector writes metrics to the same file.
        return [] if "resourceMetrics" in document else None

    def _from_request(self, signal: otlp.Signal, received: otlp.ExportRequest) -> Reports:
        """Stricter than the receiver, since a file can be mended and imported again."""
        yield from self._spans(received) if signal == "traces" else received
        if received.damage:
            raise received.damage
        if received.rejected and signal == "traces":
            raise InputError(f"{received.rejected} of its spans cannot be stored. {received.reason}")

    def _spans(self, reports: Iterable[Report]) -> Reports:
        for report in reports:
            if isinstance(report, Execution) and not report.logged_for:
                self._traced[report.run_id] = None
            yield report


def _with_id(report: Report) -> Report:
    # The store uses the empty id to mean "no parent".
    if isinstance(report, Execution) and not report.id:
        raise InputError(f"The span {report.name[:100]!r} has an empty id.")
    return report


def _api_error(document: Document) -> str:
    """Returns the message, if the document is what Jaeger or Langfuse answers in place of a trace."""
    match document:
        case {"data": None | [], "errors": [{"msg": str(message)}, *_]} | {"error": {"message": str(message)}}:
            return message
        case {"error": str(), "message": str(message)}:
            return message
    return ""
