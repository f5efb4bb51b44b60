"""The records in a transcript's file."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

from xxhash import xxh3_64_intdigest

from graphmind.assistants.transcript import Record
from graphmind.errors import InputError
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES, Privacy
from graphmind.text import jsontext, unicode

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_UNREADABLE = OSError, EOFError, zlib.error, zstd.ZstdError
MAX_LINE = 64 * 1024 * 1024
_HEAD = 256 * 1024
_ONE_OBJECT = re.compile(r"\s*\{[^\S\n]*(?:\n|\Z)")
# The characters that stay at each end of a text that is too long.
_KEPT = 500_000
# Stands in for a line over the limit.
_TOO_LONG = b"too long\n"

# The numbers of lines, by what is wrong with them.
DamagedLines = dict[str, list[int]]


class Position(NamedTuple):
    """A place between two lines."""

    byte: int
    records: int
    checksum: int


class RecordFile:
    """A file of JSON Lines that another program may still be writing, or one JSON object over many lines."""

    def __init__(self, path: Path) -> None:
        self._raw = io.BufferedReader(io.FileIO(path), _HEAD)
        try:
            self._text = unicode.decode_stream(self._unpacked())
            self.head = self._text.read(_HEAD)
            self._is_one_object = _ONE_OBJECT.match(self.head) is not None
            # As the assistants write it. Such a file need not be decoded, and can be read from the middle.
            is_utf_8 = self._text.buffer is self._raw and self._text.encoding == "utf-8"
            self._is_plain = is_utf_8 and self._text.newlines in (None, "\n", "\r\n") and not self._is_one_object
            self._text.seek(0)
        except _UNREADABLE as error:
            self._raw.close()
            raise InputError(f"It cannot be read to its end: {error}.") from None
        # The records read so far, and a checksum of them.
        self.count = self.checksum = 0
        # The latest line, and the bytes before it.
        self._line, self._offset = b"", 0
        # The lines that cannot be read, other than a last one that is not finished.
        self.damaged: DamagedLines = {}
        # Once all is read: where reading can go on when the file has grown, if it can.
        self.end: Position | None = None

    def _unpacked(self) -> Any:
        start = self._raw.peek()
        if start.startswith(b"\x1f\x8b"):
            return gzip.GzipFile(fileobj=self._raw)
        return zstd.ZstdFile(self._raw) if start.startswith(b"\x28\xb5\x2f\xfd") else self._raw

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._raw.close()

    @property
    def bytes_read(self) -> int:
        return self._raw.tell()

    def position_of(self, id: str) -> int:
        """Returns where the latest record has an id, or else where it starts. A record may be a whole chat."""
        return self._offset + max(self._line.find(id.encode(errors="replace")), 0)

    def first_records(self, most: int) -> list[Record]:
        return [record for line in self.head.split("\n", most)[:most] if (record := _parsed(line.encode()))]

    def identity(self, byte: int) -> bytes:
        """Returns what tells the part before a byte from one that was written anew: the inode, and the part's ends."""
        status, back = os.fstat(self._raw.fileno()), self._raw.tell()
        byte = min(byte, status.st_size)
        self._raw.seek(0)
        start = self._raw.read(min(byte, _HEAD))
        self._raw.seek(max(byte - _HEAD, 0))
        end = self._raw.read(min(byte, _HEAD))
        self._raw.seek(back)
        return b"%d %b%b" % (status.st_ino, start, end)

    def skip_to(self, position: Position) -> None:
        self._offset, self.count, self.checksum = position
        self._raw.seek(position.byte)

    def __iter__(self) -> Iterator[Record]:
        # The bytes of a last line that has no end yet, and whether that was a record all the same.
        unfinished, is_used = 0, False
        try:
            for number, line in enumerate(self._lines(), 1):
                self._line, self._offset = line, self._offset + len(self._line)
                if (record := _parsed(line)) is not None:
                    self.count += 1
                    self.checksum = xxh3_64_intdigest(line.rstrip(), self.checksum)
                    yield record
                elif line.endswith(b"\n") and unicode.decode(line).strip():
                    self.damaged.setdefault("over 64 MB" if line is _TOO_LONG else "not valid JSON", []).append(number)
                if not line.endswith(b"\n"):
                    # What is written meanwhile is the rest of this line.
                    unfinished, is_used = len(line), record is not None
                    break
        except _UNREADABLE as error:
            raise InputError(f"It cannot be read to its end: {error}.") from None
        # A reader may have drawn conclusions from the head, so that must be whole.
        if self._is_plain and not is_used and len(self.head) == _HEAD:
            self.end = Position(self._raw.tell() - unfinished, self.count, self.checksum)

    def _lines(self) -> Iterator[bytes]:
        """As UTF-8: while a line is kept as text, one emoji makes it four times its size."""
        if self._is_one_object:
            whole = self._text.read(MAX_LINE + 1).encode()
            if len(whole) > MAX_LINE:
                raise InputError("It is over the limit of 64 MB for a chat that is one JSON object.")
            yield whole.rstrip() + b"\n"
            return
        read = self._raw.readline if self._is_plain else lambda most: self._text.readline(most).encode()
        while line := read(MAX_LINE):
            if len(line) >= MAX_LINE:
                while line and not line.endswith(b"\n"):
                    line = read(_HEAD)
                line = _TOO_LONG
            yield line


def _parsed(line: bytes) -> Record | None:
    try:
        value = jsontext.loads(line.lstrip(b"\0"))
        if len(line) > MAX_PAYLOAD_BYTES:
            _shorten_texts(value)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else {}


def _shorten_texts(value: Any) -> None:
    """Cuts each text in a value that is too long to store. It works in place, since a copy would double the memory."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if isinstance(item, str) and len(item) > MAX_PAYLOAD_BYTES:
            value[key] = _without_middle(item)
        elif item:
            _shorten_texts(item)


def _without_middle(text: str) -> str:
    """Returns both ends of a text. A command's error is at its end."""
    # More is masked than is kept, since half a credential is not found.
    masked = Privacy().text
    start, end = masked(text[: 2 * _KEPT])[:_KEPT], masked(text[-2 * _KEPT :])[-_KEPT:]
    return f"{start}\n[Cut when it was recorded: it had {len(text):,} characters and the limit is 8 MB.]\n{end}"
