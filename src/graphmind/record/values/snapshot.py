"""A bounded copy of a value, taken before its owner can change it, in little of the owner's time."""

import io
import pickle
import time
from typing import Any

from graphmind.record.values.copier import Copier, size_if_flat
from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES

# Seconds of the caller's processor time. A call's input and output together must not stall the host for 0.2 s.
_COPYING, _PICKLING, _PICKLING_OBJECTS = 0.01, 0.08, 0.055
_FEW_FIELDS = 32
_TOO_LARGE = "the limit is 8 MB or 500,000 values"
_TOO_SLOW = "copying all of it would have stalled the program"


def snapshot(value: object, room: int = MAX_PAYLOAD_BYTES) -> tuple[Any, int]:
    """Returns the copy, which `as_json` reads, and roughly its size in bytes. Iterators are not consumed."""
    if value is None:
        return None, 0
    # Most calls' arguments are like this.
    if type(value) is dict and len(value) <= _FEW_FIELDS:
        fields = value.copy()
        if (size := size_if_flat(fields)) is not None and size < room:
            return fields, size
    copier = Copier(room, _COPYING)
    copy = copier.copy(value)
    if copier.room >= 0:
        return copy, room - copier.room
    if not copier.out_of_time:
        return cut(copy), room
    try:
        pickled = _Pickled(value, room)
    except _LimitError as limit:
        return cut(copy, str(limit)), room
    except Exception:  # Such as a cycle, or a container that another thread changed.
        return cut(copy, _TOO_SLOW), room
    return pickled, min(room, pickled.size)


def as_json(copy: Any) -> Any:
    """Returns a snapshot as plain JSON values. For a large one this is the slow part of copying it."""
    return copy.as_json() if type(copy) is _Pickled else copy


def cut(beginning: object, reason: str = _TOO_LARGE) -> dict[str, object]:
    return {"truncated": True, "note": f"Cut when it was recorded: {reason}.", "preview": beginning}


class _LimitError(Exception):
    pass


class _Pickled:
    """A large value. `pickle` copies the built-in types several times as fast as Python code can."""

    def __init__(self, value: object, room: int) -> None:
        self.size = 0
        self._room = room
        self._frames: list[bytes] = []
        self._deadline = time.thread_time() + _PICKLING
        _Pickler(self, Copier(room, _PICKLING_OBJECTS)).dump(value)

    def write(self, frame: bytes) -> None:
        self.size += len(frame)
        # The copier judges the exact limit later.
        if self.size > 2 * self._room:
            raise _LimitError(_TOO_LARGE)
        if time.thread_time() > self._deadline:
            raise _LimitError(_TOO_SLOW)
        self._frames.append(bytes(frame))

    def as_json(self) -> Any:
        copier = Copier(self._room)
        copy = copier.copy(pickle.load(_YieldingReader(b"".join(self._frames))))
        return copy if copier.room >= 0 else cut(copy)


class _Pickler(pickle.Pickler):
    def __init__(self, file: _Pickled, copier: Copier) -> None:
        super().__init__(file)
        self._copier = copier
        # Pickling is twice as fast without its table of objects already seen.
        self.fast = True

    def reducer_override(self, value: object) -> Any:
        """Has the copier take all but the built-in types, so that no class's own pickling code runs."""
        if value is _copied:
            return NotImplemented
        copy = self._copier.copy(value)
        if self._copier.room < 0:
            raise _LimitError(_TOO_SLOW if self._copier.out_of_time else _TOO_LARGE)
        return _copied, (copy,)


def _copied(copy: object) -> object:
    return copy


class _YieldingReader(io.BytesIO):
    """Python code between two frames of a pickle lets the host's threads have the interpreter."""

    def read(self, size: int | None = -1, /) -> bytes:
        return super().read(size)
