"""A bounded copy of any Python value as plain JSON values, taken quickly, before its owner can change it.

Reading a container or an attribute can run the host's code, which may reorder a cache or query a database. So values
are read through the built-in types, and a container that cannot be read that way is recorded by its class's name.
"""

import dataclasses
import datetime
import decimal
import enum
import gc
import io
import os
import pickle
import re
import time
import uuid
from collections import ChainMap, OrderedDict, UserDict, UserList, UserString, deque
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from itertools import islice
from math import inf, isfinite
from types import MappingProxyType, MemberDescriptorType, SimpleNamespace
from typing import Any

from graphmind.runs.payloads.privacy import MAX_PAYLOAD_BYTES
from graphmind.text.wording import shortened

# The bytes counted for each value besides its text. This limits a copy to 500,000 values.
_VALUE = 16
_DEEPEST = 64
_LONGEST_REPR = 10_000
_LEAST_INT, _GREATEST_INT = -(2**256), 2**256
# Most values are small, and their copy never reads the clock.
_OBJECTS_BETWEEN_LOOKS = 64
_MANY_ITEMS = 20_000
_PICKLED_FAST = frozenset({dict, list, tuple, set})
# Frameworks hand these to a tool. They hold the whole agent, and are no part of the call.
_CONTEXTS = frozenset({"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"})
# Reading these packages' containers changes nothing.
_READABLE = frozenset("builtins array numpy pandas torch httpx httpx2 requests starlette multidict frozendict".split())
# A memory address in a `repr` would make two equal runs differ.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")

# Seconds of the caller's processor time. A call's input and output together must not stall the host for 0.2 s.
_COPYING, _PICKLING, _PICKLING_OBJECTS = 0.01, 0.08, 0.055
_FEW_FIELDS = 32
_TOO_LARGE = "the limit is 8 MB or 500,000 values"
_TOO_SLOW = "copying all of it would have stalled the program"


def size_if_flat(fields: dict[Any, Any]) -> int | None:
    """Returns the size of a dict that holds only texts, integers, booleans and None, and so needs no `Copier`."""
    size = 0
    for key, item in fields.items():
        kind = type(item)
        if type(key) is not str:
            return None
        if kind is str:
            size += len(item)
        elif not ((kind is int and _LEAST_INT < item < _GREATEST_INT) or kind is bool or item is None):
            return None
        size += _VALUE + len(key)
    return size


class Copier:
    """Copies until it has used up its room, in bytes, or the thread's processor time, in seconds."""

    __slots__ = ("deadline", "objects", "out_of_time", "path", "room", "seconds")

    def __init__(self, room: int, seconds: float = inf) -> None:
        # Negative once something has been left out.
        self.room = room
        self.seconds = seconds
        self.deadline = 0.0
        self.out_of_time = False
        self.objects = 0
        self.path: list[int] = []

    def copy(self, value: Any) -> Any:
        kind: type = type(value)
        if kind is str:
            self.room -= len(value)
            # Well short of the limit, so that the store need not cut it again.
            return value if self.room >= 0 else value[: max(0, (len(value) + self.room) // 2)]
        if kind is int:
            return value if _LEAST_INT < value < _GREATEST_INT else f"<int of {value.bit_length():,} bits>"
        if kind is float:
            return value if isfinite(value) else repr(value)
        if value is None or kind is bool:
            return value
        path = self.path
        if id(value) in path:
            return "<cycle>"
        if len(path) == _DEEPEST:
            return "<nested too deeply>"
        self.objects += 1
        if not self.objects % _OBJECTS_BETWEEN_LOOKS:
            self._look_at_clock()
        path.append(id(value))
        try:
            if kind is dict and (len(value) <= _MANY_ITEMS or self.seconds == inf):
                return self.pairs(value.items())
            if kind in _PICKLED_FAST and len(value) > _MANY_ITEMS and self.seconds < inf:
                return self._beginning(value)
            return self.items(value) if kind is list else _reader(kind)(self, value)
        except Exception:
            return f"<unprintable {kind.__name__}>"
        finally:
            path.pop()

    # These two loops take short texts and numbers without a call, which halves the time for a large value.

    def pairs(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        copied = {}
        room = self.room
        for key, item in pairs:
            if type(key) is not str or len(key) > _LONGEST_REPR:
                self.room = room
                key = str(key) if type(key) is int and _LEAST_INT < key < _GREATEST_INT else str(self.copy(key))
                room = self.room
            room -= _VALUE + len(key)
            if room < 0:
                break
            kind = type(item)
            if kind is str and len(item) < room:
                room -= len(item)
            elif not (
                (kind is int and _LEAST_INT < item < _GREATEST_INT)
                or kind is bool
                or item is None
                or (kind is float and isfinite(item))
            ):
                self.room = room
                item = self.copy(item)
                room = self.room
            copied[key] = item
        self.room = room
        return copied

    def items(self, items: Iterable[Any]) -> list[Any]:
        copied = []
        room = self.room
        for item in items:
            room -= _VALUE
            if room < 0:
                break
            kind = type(item)
            if kind is str and len(item) < room:
                room -= len(item)
            elif not ((kind is float and isfinite(item)) or (kind is int and _LEAST_INT < item < _GREATEST_INT)):
                self.room = room
                item = self.copy(item)
                room = self.room
            copied.append(item)
        self.room = room
        return copied

    def _beginning(self, long: Any) -> Any:
        """Gives up on a container so long that the clock would not be read in time."""
        some = islice(long.items() if type(long) is dict else long, _MANY_ITEMS)
        copied = self.pairs(some) if type(long) is dict else self.items(some)
        self._give_up()
        return copied

    def _look_at_clock(self) -> None:
        now = time.thread_time()
        self.deadline = self.deadline or now + self.seconds
        if now > self.deadline:
            self._give_up()

    def _give_up(self) -> None:
        if self.room >= 0:
            self.room, self.out_of_time = -1, True


_Reader = Callable[[Copier, Any], Any]

# The first base class that fits decides.
_BY_BASE: list[tuple[type | tuple[type, ...], _Reader]] = [
    (OrderedDict, lambda copier, value: copier.pairs(OrderedDict.items(value))),
    (dict, lambda copier, value: copier.pairs(dict.items(value))),
    (list, lambda copier, value: copier.items(list.__iter__(value))),
    (tuple, lambda copier, value: copier.items(tuple.__iter__(value))),
    ((type({}.keys()), type({}.values()), type({}.items())), lambda copier, value: copier.items(value)),
    (deque, lambda copier, value: copier.items(deque.__iter__(value))),
    # A set's own order differs from run to run.
    (set, lambda copier, value: sorted(copier.items(set.__iter__(value)), key=str)),
    (frozenset, lambda copier, value: sorted(copier.items(frozenset.__iter__(value)), key=str)),
    ((UserDict, UserList, UserString), lambda copier, value: copier.copy(_field(value, "data"))),
    (ChainMap, lambda copier, value: _merged(copier.items(_field(value, "maps")))),
    # The mapping behind a proxy is the one object that it refers to.
    (MappingProxyType, lambda copier, value: copier.copy(*gc.get_referents(value))),
    (SimpleNamespace, lambda copier, value: copier.pairs(vars(value).items())),
    (str, lambda copier, value: copier.copy(str.__str__(value))),
    (int, lambda copier, value: copier.copy(int.__int__(value))),
    (float, lambda copier, value: copier.copy(float.__float__(value))),
    ((bytes, bytearray), lambda copier, value: copier.copy(_decoded(value))),
    ((datetime.date, datetime.time), lambda copier, value: copier.copy(value.isoformat())),
    ((datetime.timedelta, decimal.Decimal, uuid.UUID, os.PathLike), lambda copier, value: copier.copy(str(value))),
]


@lru_cache(maxsize=1000)
def _reader(kind: type) -> _Reader:
    """Returns the function that copies this class's instances."""

    def by_name(copier: Copier, _value: object) -> Any:
        return copier.copy(f"<{kind.__name__}>")

    if kind.__name__ in _CONTEXTS:
        return by_name
    if issubclass(kind, enum.Enum):
        return lambda copier, value: copier.copy(value.value)
    if (names := _field_names(kind)) is not None:
        return lambda copier, value: copier.pairs(_fields(value, names))
    if issubclass(kind, tuple) and (labels := getattr(kind, "_fields", None)):
        return lambda copier, value: copier.pairs(zip(labels, tuple.__iter__(value), strict=False))
    for base, read in _BY_BASE:
        if issubclass(kind, base):
            return read
    is_container = hasattr(kind, "__len__") and (hasattr(kind, "__getitem__") or hasattr(kind, "__iter__"))
    if is_container and kind.__module__.partition(".")[0] not in _READABLE:
        return by_name
    if issubclass(kind, Mapping):
        return lambda copier, value: copier.pairs(value.items())
    return lambda copier, value: copier.copy(_described(value))


def _field_names(kind: type) -> list[str] | None:
    """Returns a model class's fields, less those that it keeps out of `repr`, which may be secrets."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.repr]
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        return [name for name, field in fields.items() if field.repr and not field.exclude]
    if (fields := getattr(kind, "__attrs_attrs__", None)) is not None:
        return [field.name for field in fields if field.repr]
    return getattr(kind, "__struct_fields__", None)


def _fields(value: object, names: list[str]) -> list[tuple[str, Any]]:
    stored = _stored(value)
    return [(name, stored[name] if name in stored else _field(value, name)) for name in names]


def _field(value: object, name: str) -> Any:
    """Returns what an attribute holds, without running a property or a lazy loader."""
    declared = getattr(type(value), name, None)
    if type(declared) is MemberDescriptorType:
        return getattr(value, name, None)
    return _stored(value).get(name, "<not read>" if hasattr(type(declared), "__get__") else declared)


def _stored(value: object) -> dict[str, Any]:
    return object.__getattribute__(value, "__dict__") if type(value).__dictoffset__ else {}


def _merged(maps: list[Any]) -> object:
    if all(isinstance(each, dict) for each in maps):
        return {key: item for each in reversed(maps) for key, item in each.items()}
    return maps


def _decoded(data: bytes) -> str:
    try:
        return data[: MAX_PAYLOAD_BYTES + 1].decode()
    except UnicodeError:
        return f"<{len(data):,} bytes>"


def _described(value: object) -> str:
    return _ADDRESS.sub("", shortened(repr(value), _LONGEST_REPR))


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
