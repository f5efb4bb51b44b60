"""What a request holds, whichever encoding it came in."""

from collections.abc import Iterable, Iterator
from typing import Literal

from graphmind.errors import InputError
from graphmind.intake import conventions
from graphmind.intake.span import LogRecord, OtelSpan
from graphmind.runs.model import Report

Signal = Literal["traces", "logs"]

STATUSES: dict[int, Literal["unset", "ok", "error"]] = {1: "ok", 2: "error"}
_KNOWS_IF_REMOTE, _PARENT_IS_REMOTE = 0x100, 0x200
# A server's and a consumer's span.
_ENTRY_KINDS = (2, 5)


class ExportRequest:
    """A request's reports, made one at a time so that a large request is never in memory twice.

    It can be read once. An `InputError` among the items stands for a span or record that could not be decoded.
    """

    def __init__(self, items: Iterable[OtelSpan | LogRecord | InputError]) -> None:
        self._items = items
        # How many spans or records could not be kept, and why. Final once all have been read.
        self.rejected = 0
        self.reason = ""
        # The first that could not be decoded.
        self.damage: InputError | None = None

    def __iter__(self) -> Iterator[Report]:
        records: list[LogRecord] = []
        any_decoded = False
        for item in self._items:
            if isinstance(item, InputError):
                self.damage = self.damage or item
                self._reject(1, str(item))
                continue
            any_decoded = True
            if isinstance(item, LogRecord):
                records.append(item)
            elif len(item.trace_id) == 32 and len(item.id) == 16 and item.trace_id.strip("0") and item.id.strip("0"):
                yield from conventions.reports(item)
            else:
                self._reject(1, "A span needs a trace id of 16 bytes and a span id of 8, neither all zeros.")
        if self.damage and not any_decoded:
            raise self.damage
        if records:
            reports, others = conventions.log_reports(records)
            self._reject(
                others, "Only log records that add to a span, such as its messages or its exception, are kept."
            )
            yield from reports

    def _reject(self, count: int, reason: str) -> None:
        self.rejected += count
        self.reason = self.reason or reason


def has_remote_parent(*, flags: int, kind: int) -> bool | None:
    """Returns None if the span does not say. Without flags, a server's or a consumer's parent is remote by nature."""
    return bool(flags & _PARENT_IS_REMOTE) if flags & _KNOWS_IF_REMOTE else kind in _ENTRY_KINDS or None
