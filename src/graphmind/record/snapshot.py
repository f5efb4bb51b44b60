"""A bounded copy of any Python value as plain JSON values, taken before its owner can change it."""

import dataclasses
import datetime
import decimal
import enum
import os
import re
import traceback
import uuid
from collections import deque
from collections.abc import Iterable, Mapping
from math import isfinite
from typing import Any

from graphmind.runs.model import Failure
from graphmind.runs.privacy import MAX_PAYLOAD_BYTES

# What a value counts for besides its text, which makes 500,000 values the limit.
_VALUE = 16
_DEEPEST = 64
_LONGEST_REPR = 10_000
_WIDEST_INT = 2**256
_AS_TEXT = (datetime.timedelta, decimal.Decimal, uuid.UUID, os.PathLike)
# Frameworks hand these to a tool. They hold the whole agent, and are no part of the call.
_CONTEXTS = frozenset({"RunContext", "RunContextWrapper", "ToolContext", "ToolRuntime"})
# An address would make two equal runs differ.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")


def snapshot(value: object, room: int = MAX_PAYLOAD_BYTES) -> tuple[Any, int]:
    """The copy and roughly its size in bytes. Iterators are not consumed."""
    if value is None:
        return None, 0
    copier = _Copier(room)
    copy = copier.copy(value)
    if copier.room >= 0:
        return copy, room - copier.room
    return cut(copy), room


def cut(beginning: object) -> dict[str, object]:
    note = "Cut when it was recorded: the limit is 8 MB or 500,000 values."
    return {"truncated": True, "note": note, "preview": beginning}


def failure(error: BaseException) -> Failure:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") == __package__:
        frames = frames.tb_next
    try:
        message = str(error)
    except Exception:
        message = "<unprintable>"
    try:
        stack = "".join(traceback.format_exception(type(error), error, frames))
    except Exception:
        stack = ""
    return Failure(type(error).__name__, message, stack)


class _Copier:
    __slots__ = ("path", "room")

    def __init__(self, room: int) -> None:
        self.room = room
        self.path: list[int] = []

    def copy(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            self.room -= len(value)
            # Well short of the limit, so that the store need not cut it again.
            return value if self.room >= 0 else value[: max(0, (len(value) + self.room) // 2)]
        if kind is int:
            return value if -_WIDEST_INT < value < _WIDEST_INT else f"<int of {value.bit_length():,} bits>"
        if kind is float:
            return value if isfinite(value) else repr(value)
        if value is None or kind is bool:
            return value
        path = self.path
        if id(value) in path:
            return "<cycle>"
        if len(path) == _DEEPEST:
            return "<nested too deeply>"
        path.append(id(value))
        try:
            if kind is dict:
                return self._pairs(value.items())
            return self._items(value) if kind is list else self._other(value)
        except Exception:
            return f"<unprintable {kind.__name__}>"
        finally:
            path.pop()

    def _pairs(self, pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
        copied = {}
        for key, item in pairs:
            if type(key) is not str or len(key) > _LONGEST_REPR:
                key = str(self.copy(key))
            self.room -= _VALUE + len(key)
            if self.room < 0:
                break
            copied[key] = self.copy(item)
        return copied

    def _items(self, items: Iterable[Any]) -> list[Any]:
        copied = []
        for item in items:
            self.room -= _VALUE
            if self.room < 0:
                break
            copied.append(self.copy(item))
        return copied

    def _other(self, value: Any) -> Any:
        kind = type(value)
        if kind.__name__ in _CONTEXTS:
            return f"<{kind.__name__}>"
        if issubclass(kind, enum.Enum):
            return self.copy(value.value)
        if issubclass(kind, Mapping):
            return self._pairs(value.items())
        if (names := _field_names(kind)) is not None:
            return self._pairs((name, getattr(value, name, None)) for name in names)
        if issubclass(kind, list | tuple | deque):
            return self._items(value)
        if issubclass(kind, set | frozenset):
            return sorted(self._items(value), key=str)  # A set's own order differs from run to run.
        return self.copy(_plain(value))


def _field_names(kind: type) -> Iterable[str] | None:
    """A field that its class keeps out of `repr` may be a secret."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if field.repr]
    if (fields := getattr(kind, "__pydantic_fields__", None)) is not None:
        return [name for name, field in fields.items() if field.repr and not field.exclude]
    if (fields := getattr(kind, "__attrs_attrs__", None)) is not None:
        return [field.name for field in fields if field.repr]
    return getattr(kind, "_fields" if issubclass(kind, tuple) else "__struct_fields__", None)


def _plain(value: Any) -> str | int | float:
    kind = type(value)
    if issubclass(kind, str):
        return str.__str__(value)
    if issubclass(kind, int | float):
        return int(value) if issubclass(kind, int) else float(value)
    if issubclass(kind, bytes | bytearray):
        try:
            return value[: MAX_PAYLOAD_BYTES + 1].decode()  # type: ignore[no-any-return]
        except UnicodeError:
            return f"<{len(value):,} bytes>"
    if issubclass(kind, datetime.date | datetime.time):
        return value.isoformat()  # type: ignore[no-any-return]
    if issubclass(kind, _AS_TEXT):
        return str(value)
    text = repr(value)
    return _ADDRESS.sub("", text[:_LONGEST_REPR]) + "…" * (len(text) > _LONGEST_REPR)
