"""OTLP protobuf in a file: one request alone, or many with their lengths, as the Collector's file exporter writes."""

import re
import struct
from collections.abc import Iterator
from typing import IO, Any

from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import DecodeError
from google.protobuf.unknown_fields import UnknownFieldSet

from graphmind.errors import InputError
from graphmind.intake.files.reading import MAX_DOCUMENT_BYTES
from graphmind.intake.otlp import Signal

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
# A request starts with a newline, and its next byte may be a brace; only text is free of control characters.
_ALONE = re.compile(r"\n.*?[\x00-\x08\x0e-\x1a]", re.S)
# A first length of 144 MB or more is not recognized, since it may start with a tab or a newline, as text does.
_WITH_LENGTH = re.compile(rb"(?:\0{4})*+[\x00-\x08].{3}(?:\n|%b)" % re.escape(ZSTD_MAGIC), re.S)
_LENGTH = struct.Struct(">I")
_FIXED_64 = 1
_TOO_LONG = "It is over the limit of 256 MB for one request."
ZSTD = "It is compressed with zstd. Write it without the Collector's `compression`, or with gzip."


def recognizes(head: bytes, as_text: str) -> bool:
    return bool(_WITH_LENGTH.match(head) or (head.startswith(b"\n") and _ALONE.match(as_text, endpos=512)))


def requests(stream: IO[bytes], head: bytes) -> Iterator[bytes]:
    if not _WITH_LENGTH.match(head):
        if len(body := stream.read(MAX_DOCUMENT_BYTES + 1)) > MAX_DOCUMENT_BYTES:
            raise InputError(_TOO_LONG)
        yield body
        return
    while prefix := stream.read(_LENGTH.size):
        (length,) = _LENGTH.unpack(prefix.ljust(_LENGTH.size, b"\0"))
        if length > MAX_DOCUMENT_BYTES:
            raise InputError(_TOO_LONG)
        body = stream.read(length)
        if len(prefix) + len(body) < _LENGTH.size + length:
            raise InputError("Its last request is cut short. If the Collector is still writing it, stop that first.")
        if body.startswith(ZSTD_MAGIC):
            raise InputError(ZSTD)
        yield body


def signal_of(body: bytes) -> Signal | None:
    """Returns None for metrics. Nothing in a request names its signal, but the fields of its first record differ."""
    try:
        records = (
            each for resource in _nested(body, 1) for scope in _nested(resource, 2) for each in _nested(scope, 2)
        )
        fields = _fields(next(records, b""))
    except DecodeError:
        return "traces"  # Decoding it as traces then raises the error that names the damage.
    # A span's times are its fields 7 and 8. Otherwise field 1 tells: a metric's name, or a log record's time.
    if any(field.field_number in (7, 8) and field.wire_type == _FIXED_64 for field in fields):
        return "traces"
    texts = {field.field_number: field.data for field in fields if isinstance(field.data, bytes)}
    if 1 not in texts:
        return "logs"
    return "traces" if len(texts[1]) == 16 and len(texts.get(2, b"")) == 8 else None


def _fields(message: bytes) -> list[Any]:
    fields: Any = UnknownFieldSet(Empty.FromString(message))
    return list(fields)


def _nested(message: bytes, number: int) -> Iterator[bytes]:
    return (each.data for each in _fields(message) if each.field_number == number and isinstance(each.data, bytes))
