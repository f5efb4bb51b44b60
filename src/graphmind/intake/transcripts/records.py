"""The records in a transcript's file."""

import gzip
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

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
# The characters that stay at each end of a text that is too long.
_KEPT = 500_000


class RecordFile:
    """A file of JSON Lines that another program may still be writing, or one JSON object over many lines."""

    def __init__(self, path: Path) -> None:
        self._raw = path.open("rb")
        try:
            self._text = unicode.decode_stream(self._unpacked())
            self.head = self._text.read(_HEAD)
            self._text.seek(0)
        except _UNREADABLE as error:
            self._raw.close()
            raise InputError(f"It cannot be read to its end: {error}.") from None
        # The records read so far, and a checksum of them.
        self.count = self.checksum = 0
        # The latest line, and the bytes before it.
        self._line, self._offset = b"", 0
        # The numbers of the lines that are not JSON, other than a last one that is not finished.
        self.damaged: list[int] = []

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

    def first_records(self) -> list[Record]:
        return [record for line in self.head.split("\n", 50)[:50] if (record := _parsed(line.encode()))]

    def __iter__(self) -> Iterator[Record]:
        try:
            for number, line in enumerate(self._lines(), 1):
                self._line, self._offset = line, self._offset + len(self._line)
                if (record := _parsed(line)) is not None:
                    self.count += 1
                    self.checksum = zlib.crc32(line.rstrip(), self.checksum)
                    yield record
                elif line.endswith(b"\n") and unicode.decode(line).strip():
                    self.damaged.append(number)
        except _UNREADABLE as error:
            raise InputError(f"It cannot be read to its end: {error}.") from None

    def _lines(self) -> Iterator[bytes]:
        """As UTF-8: while a line is kept as text, one emoji makes it four times its size."""
        if self.head.lstrip().partition("\n")[0].strip() == "{":
            whole = self._text.read(MAX_LINE + 1).encode()
            if len(whole) > MAX_LINE:
                raise InputError("It is over the limit of 64 MB for a chat that is one JSON object.")
            yield whole.rstrip() + b"\n"
            return
        while line := self._text.readline(MAX_LINE).encode():
            if len(line) >= MAX_LINE:
                while line and not line.endswith(b"\n"):
                    line = self._text.readline(_HEAD).encode()
                line = b"too long\n"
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
