"""Masking a variable's value in a chat also when the process that reads on lacks the variable.

A chat's last turn is stored again when the chat goes on. So its bookmark notes where the file has such values.
"""

import zlib
from contextlib import suppress
from pathlib import Path

from graphmind.redaction.known import KnownSecrets
from graphmind.runs.store.bookmarks import Bookmark
from graphmind.text import jsontext

# So many bytes before a value show that it is still in its place.
_BEFORE = 64
_CHUNK = 2**20


def learn(secrets: KnownSecrets, path: Path, known: Bookmark | None, mark: Bookmark) -> None:
    """Adds the values that `known` points to. Notes in `mark` where they are, and any that the new lines have."""
    places, since = (known.secret_places, known.size) if known else ([], 0)
    found: dict[bytes, int] = {}
    with path.open("rb") as file:

        def read(start: int, end: int) -> bytes:
            return file.read(end - file.seek(max(0, start)))

        for start, length, check in places:
            with suppress(ValueError):
                value = read(start, start + length)
                if len(value) == length and zlib.crc32(read(start - _BEFORE, start)) == check:
                    secrets.add(jsontext.decode(b'"%b"' % value))
                    found[value] = start
        wanted = [form for form in secrets.forms if form not in found]
        overlap = max(map(len, wanted), default=0)
        for offset in range(max(0, since - overlap), mark.size, _CHUNK) if wanted else ():
            chunk = read(offset, offset + _CHUNK + overlap)
            found = {form: offset + at for form in wanted if (at := chunk.find(form)) >= 0} | found
        mark.secret_places = [(at, len(value), zlib.crc32(read(at - _BEFORE, at))) for value, at in found.items()]
