"""Bytes that are made from each record of a graph, and made again only around the records that change."""

from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple

from graphmind.memory.graph import K, V

_CHUNK_BYTES = 2**14


class Chunk(NamedTuple, Generic[K, V]):
    """Records that follow each other, with their bytes joined."""

    keys: list[K]
    values: list[V]
    data: bytes


class ChunkCache(Generic[K, V]):
    def __init__(self, make: Callable[[K, V], bytes]) -> None:
        self._make = make
        self._last: tuple[Mapping[K, V], list[Chunk[K, V]]] = {}, []

    def chunks(self, table: Mapping[K, V]) -> list[Chunk[K, V]]:
        old_table, chunks = self._last
        if table is not old_table:
            chunks = self._updated(chunks, list(table), list(table.values()))
            self._last = table, chunks
        return chunks

    def pieces(self, table: Mapping[K, V]) -> list[bytes]:
        return [chunk.data for chunk in self.chunks(table)]

    def _updated(self, old: list[Chunk[K, V]], keys: list[K], values: list[V]) -> list[Chunk[K, V]]:
        # A last chunk that has room is made again, or every appended record would start a chunk of its own.
        known = {chunk.keys[0]: chunk for chunk in old if chunk is not old[-1] or len(chunk.data) >= _CHUNK_BYTES}
        # Likewise a short chunk is taken in by the one before it, when that is made again.
        stops = {key for key, chunk in known.items() if len(chunk.data) >= _CHUNK_BYTES // 2}
        chunks = []
        start = 0
        while start < len(keys):
            chunk = known.get(keys[start])
            end = start + (len(chunk.keys) if chunk else 0)
            if not chunk or chunk.keys != keys[start:end] or chunk.values != values[start:end]:
                data, end = bytearray(self._make(keys[start], values[start])), start + 1
                while end < len(keys) and len(data) < _CHUNK_BYTES and keys[end] not in stops:
                    data += self._make(keys[end], values[end])
                    end += 1
                chunk = Chunk(keys[start:end], values[start:end], bytes(data))
            chunks.append(chunk)
            start = end
        return chunks
