"""A cache of limited size, for the messages that each call of a conversation sends again."""

from typing import Generic, TypeVar

T = TypeVar("T")

# Roughly what an entry takes beside its text.
_ENTRY_BYTES = 200


class Recent(Generic[T]):
    """Keeps what was used within the last `most_bytes` or so. Threads need no lock: at worst they repeat some work."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.clear()

    def clear(self) -> None:
        self._newer: dict[bytes, tuple[T, int]] = {}
        self._older: dict[bytes, tuple[T, int]] = {}
        self._bytes = 0

    def get(self, key: bytes) -> T | None:
        if found := self._newer.get(key):
            return found[0]
        if found := self._older.get(key):
            self.put(key, *found)
            return found[0]
        return None

    def put(self, key: bytes, value: T, size: int) -> None:
        self._newer[key] = value, size
        self._bytes += size + _ENTRY_BYTES
        if self._bytes > self._most_bytes:
            self._older, self._newer, self._bytes = self._newer, {}, 0
