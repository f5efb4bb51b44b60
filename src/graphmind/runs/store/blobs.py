"""The stored form of a payload, and reading it back: compressed text, or a list of the ids of its pieces."""

import sys
import threading
import zlib
from collections.abc import Collection, Iterator, Mapping

from graphmind.runs.store.database import Session

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# Up to format 2, texts were deflated, which takes over twice as long.
_ZSTD, _DEFLATED, LIST = b"z", b"t", b"l"
TEXT = _ZSTD, _DEFLATED


class _OfThread(threading.local):
    """Setting up a compressor is a third of its cost for short texts."""

    def __init__(self) -> None:
        self.compressor = zstd.ZstdCompressor(level=1)


_own = _OfThread()


def compressed(data: bytes) -> bytes:
    return _ZSTD + _own.compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)


def text_of(blob: bytes) -> bytes:
    return zstd.decompress(blob[1:]) if blob.startswith(_ZSTD) else zlib.decompress(blob[1:], wbits=-15)


def parts_of(blob: bytes) -> list[int]:
    if not blob.startswith(LIST):
        return []
    import msgspec  # Late, since it would be half of the time of a hook that reads only short payloads.

    return msgspec.msgpack.decode(blob[1:], type=list[int])


class Loaded(Mapping[int, bytes]):
    """Payloads by their executions' ids. Each is put together when it is asked for, since many share their pieces."""

    def __init__(self, blobs: dict[int, bytes], pieces: dict[int, bytes]) -> None:
        self._blobs, self._pieces = blobs, pieces
        self._texts = {id: text_of(blob) for id, blob in pieces.items() if blob.startswith(TEXT)}

    def __getitem__(self, id: int) -> bytes:
        return self._whole(self._blobs[id])

    def __iter__(self) -> Iterator[int]:
        return iter(self._blobs)

    def __len__(self) -> int:
        return len(self._blobs)

    def _whole(self, blob: bytes) -> bytes:
        if blob.startswith(TEXT):
            return text_of(blob)
        return b"".join([self._texts.get(id) or self._whole(self._pieces[id]) for id in parts_of(blob)])


def load(session: Session, column: str, ids: Collection[int]) -> Loaded:
    """Returns the JSON in `column`, `content` or `attributes`, of each execution that has any."""
    blobs = {
        id: blob
        for id, blob in session.execute_in(f"select id, {column} from payloads where id in ({{}})", ids)
        if blob
    }
    pieces: dict[int, bytes] = {}
    level = [blob for blob in blobs.values() if blob.startswith(LIST)]
    while wanted := {id for blob in level for id in parts_of(blob) if id not in pieces}:
        found: dict[int, bytes] = dict(session.execute_in("select id, data from pieces where id in ({})", wanted))
        pieces |= found
        level = list(found.values())
    return Loaded(blobs, pieces)
