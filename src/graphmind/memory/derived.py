"""Bytes made from each record of a table, such as its JSON, and made again only near the records that changed."""

from collections.abc import Callable, Mapping
from typing import Generic, NamedTuple

from graphmind.memory.graph import K, V

_RUN_BYTES = 2**14


class Run(NamedTuple, Generic[K, V]):
    """Records that follow each other, with their bytes joined."""

    keys: list[K]
    values: list[V]
    data: bytes


class Derived(Generic[K, V]):
    def __init__(self, make: Callable[[K, V], bytes]) -> None:
        self._make = make
        self._last: tuple[Mapping[K, V], list[Run[K, V]]] = {}, []

    def runs(self, table: Mapping[K, V]) -> list[Run[K, V]]:
        old_table, runs = self._last
        if table is not old_table:
            runs = self._updated(runs, list(table), list(table.values()))
            self._last = table, runs
        return runs

    def pieces(self, table: Mapping[K, V]) -> list[bytes]:
        return [run.data for run in self.runs(table)]

    def _updated(self, old: list[Run[K, V]], keys: list[K], values: list[V]) -> list[Run[K, V]]:
        # A last run that has room is made again, or every appended record would start a run of its own.
        known = {run.keys[0]: run for run in old if run is not old[-1] or len(run.data) >= _RUN_BYTES}
        # Likewise a short run is taken in by the one before it, when that is made again.
        stops = {key for key, run in known.items() if len(run.data) >= _RUN_BYTES // 2}
        runs = []
        start = 0
        while start < len(keys):
            run = known.get(keys[start])
            end = start + (len(run.keys) if run else 0)
            if not run or run.keys != keys[start:end] or run.values != values[start:end]:
                data, end = bytearray(self._make(keys[start], values[start])), start + 1
                while end < len(keys) and len(data) < _RUN_BYTES and keys[end] not in stops:
                    data += self._make(keys[end], values[end])
                    end += 1
                run = Run(keys[start:end], values[start:end], bytes(data))
            runs.append(run)
            start = end
        return runs
