"""How much one request may hold. An empty span takes two bytes, and hundreds once decoded, so counting comes first."""

from functools import cache
from typing import Any

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from graphmind.errors import InputError
from graphmind.intake.otlp.received import Signal
from graphmind.text import unicode

MAX_SPANS = 100_000
# Spans, attributes, events, links, items of lists and so on. Fractions in lists are free: embeddings have millions.
MAX_PARTS = 1_000_000
# No part needs more fields than this, or in JSON more objects.
_FIELDS_IN_A_PART, _OBJECTS_IN_A_PART = 8, 3
_SMALLEST_PART = 2  # In bytes of protobuf.
# A value that is a fraction: this tag, and then eight bytes.
_FRACTION_TAG, _FRACTION_SIZE = 0x21, 9
_LENGTH_DELIMITED = 2
# The numbers of the fields that hold parts. A tag's first byte has the low bits of that number, and the wire type.
_PART_FIELDS = (1, 2, 3, 4, 5, 6, 9, 11, 13, 15)
_NO_PART_BEGINS = bytes(
    byte for byte in range(256) if byte & 7 != _LENGTH_DELIMITED or byte >> 3 & 15 not in _PART_FIELDS
)
_FIXED_SIZES = {1: 8, 5: 4}
_PIECE = 256 * 1024


class TooManyError(InputError):
    """The request is past one of these limits."""


def check_counts(*, spans: int = 0, parts: int = 0) -> None:
    if spans > MAX_SPANS:
        raise TooManyError(
            f"The request is over the limit of {MAX_SPANS:,} spans or log records. Send smaller batches."
        )
    if parts > MAX_PARTS:
        raise TooManyError(
            f"The request is over the limit of {MAX_PARTS:,} spans, attributes, events and other parts in all. "
            "Send smaller batches."
        )


def check_json(body: bytes) -> None:
    """Counts the parts by the punctuation outside strings. The spans can then be parsed, and counted exactly."""
    if len(body) <= MAX_PARTS * _SMALLEST_PART:
        return
    text = unicode.decode(body).replace("\\\\", "").replace('\\"', "")
    items = objects = -text.count('"doubleValue":')
    in_string = False
    for start in range(0, len(text), _PIECE):
        pieces = text[start : start + _PIECE].split('"')
        count = "".join(pieces[in_string::2]).count
        in_string ^= len(pieces) % 2 == 0
        # A comma or an opening comes before each item of a list, and before each key.
        items += count(",") + count("[") + count("{") - count(":") - count("[]")
        objects += count("{")
        check_counts(parts=max(items, objects // _OBJECTS_IN_A_PART))


def check_protobuf(signal: Signal, body: bytes) -> None:
    """Walks the wire format, and builds nothing. Damage is left for the decoder to report."""
    spans = parts = fields = 0
    # Each part begins with such a byte, and few bytes of a text are one.
    is_large = len(body) > MAX_PARTS * _SMALLEST_PART and len(body.translate(None, _NO_PART_BEGINS)) > MAX_PARTS

    def number_at(at: int) -> tuple[int, int]:
        number = 0
        for shift in range(0, 70, 7):
            number |= ((byte := body[at]) & 0x7F) << shift
            at += 1
            if byte < 0x80:
                return number, at
        raise IndexError

    def walk(message: Any, at: int, end: int) -> None:
        nonlocal spans, parts, fields
        children = _children(message)
        try:
            while at < end:
                tag, at = (body[at], at + 1) if body[at] < 0x80 else number_at(at)
                kind = tag & 7
                if kind in (0, _LENGTH_DELIMITED):
                    size, at = (body[at], at + 1) if body[at] < 0x80 else number_at(at)
                if kind != _LENGTH_DELIMITED:
                    size = _FIXED_SIZES.get(kind, 0)
                elif child := children.get(tag >> 3):
                    name = child.name
                    spans += (is_span := name in ("Span", "LogRecord"))
                    is_fraction = name == "AnyValue" and size == _FRACTION_SIZE and body[at] == _FRACTION_TAG
                    parts += not is_fraction and (name != "AnyValue" or message.name == "ArrayValue")
                    if size and not is_fraction and (is_large or not is_span):
                        walk(child, at, min(at + size, end))
                at += size
                fields += 1
                if spans > MAX_SPANS or parts > MAX_PARTS or fields > MAX_PARTS * _FIELDS_IN_A_PART:
                    check_counts(spans=spans, parts=max(parts, fields // _FIELDS_IN_A_PART))
        except (IndexError, RecursionError):
            return

    if len(body) > MAX_SPANS * _SMALLEST_PART:
        walk((ExportLogsServiceRequest if signal == "logs" else ExportTraceServiceRequest).DESCRIPTOR, 0, len(body))


@cache
def _children(message: Any) -> dict[int, Any]:
    return {field.number: field.message_type for field in message.fields if field.message_type}
