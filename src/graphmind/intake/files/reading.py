"""What the readers of all formats share: the JSON values in a file, their checks, and why a file gives no runs."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, TypeVar

import msgspec

from graphmind.errors import InputError, StoreError
from graphmind.providers.usage import MOST_DOLLARS, Usage
from graphmind.runs.model import Execution
from graphmind.text.json_stream import JsonStream, Malformed, TooLong
from graphmind.text.times import LAST_TIME

MAX_DOCUMENT_BYTES = 256 * 1024 * 1024
_CHUNK = 1024 * 1024

T = TypeVar("T")

_LONGEST_CAUSE = 200
# Far beyond any real count, and small enough to add up.
_MOST_TOKENS = 10**14


class UnknownFormatError(InputError):
    """The file is not a trace file. The import of a folder skips it."""


class NoRunsError(InputError):
    """The file is empty, or holds only metrics or ordinary log records. An import of several files skips it."""


class FileError(StoreError):
    def __init__(self, path: Path | str, cause: InputError | OSError) -> None:
        reason = f"{cause.strerror}." if isinstance(cause, OSError) else cause
        super().__init__(f"Cannot import {path}. {reason}")
        self.cause = cause


def documents(stream: IO[bytes]) -> Iterator[tuple[int, Any]]:
    """Yields each JSON value with the line where it starts. Only one value at a time is held in memory."""
    values = JsonStream(iter(lambda: stream.read(_CHUNK), b""), longest=MAX_DOCUMENT_BYTES)
    try:
        while values.has_more():
            yield values.line, values.value()
    except Malformed as error:
        cause, advice = str(error), " Write one request a line instead." if isinstance(error, TooLong) else ""
        raise InputError(f"{cause[0].upper()}{cause[1:]}.{advice}") from None


def converted(value: Any, shape: type[T], *, complaint: str, strict: bool = True) -> T:
    """Returns the JSON value as `shape`. If it does not fit, the error gives the complaint, the cause and the place."""
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        cause, at, place = str(error).partition(" - at `$")
        raise InputError(f"{complaint}: {cause[:_LONGEST_CAUSE]}{at}{place[:_LONGEST_CAUSE]}.") from None


def check_version(version: object, *, supported: int, of: str) -> None:
    """Refuses a file of Graphmind's own in a later format. `of` names its kind, such as "an export"."""
    if version not in range(1, supported + 1):
        advice = "Upgrade it." if isinstance(version, int) and version > supported else "The file is damaged."
        raise InputError(f"It is {of} in format {version!r:.20}, and this Graphmind reads {supported}. {advice}")


def execution(fields: Any, *, complaint: str) -> Execution:
    """Returns an execution as Graphmind wrote it. One impossible number would break the totals of all runs."""
    found = converted(fields, Execution, complaint=complaint)
    subtotal = found.subtotal
    possible = {
        "usage": _is_possible(found.usage),
        "subtotal": not subtotal or (_is_possible(subtotal.usage) and 0 <= (subtotal.cost_usd or 0) <= MOST_DOLLARS),
        "held": abs(found.held) <= LAST_TIME,
        "timeToFirstToken": abs(found.time_to_first_token or 0) <= LAST_TIME,
        "attempt": abs(found.attempt) <= LAST_TIME,
    }
    for field, is_possible in possible.items():
        if not is_possible:
            raise InputError(f"{complaint}: `{field}` holds an impossible number.")
    return found


def _is_possible(usage: Usage | None) -> bool:
    if not usage:
        return True
    iterations = usage.billing.iterations if usage.billing else ()
    counts = usage.input_tokens, usage.output_tokens, *usage.parts
    return all(abs(count or 0) <= _MOST_TOKENS for count in counts) and all(
        _is_possible(each.usage) for each in iterations
    )
