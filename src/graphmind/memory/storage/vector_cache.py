"""Embeddings kept between sessions, by model and content. They are in the user's cache folder, since reading a graph
creates nothing beside it."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import platformdirs

from graphmind.memory.storage.files import digest_of


class VectorCache:
    """The vectors of graphs that are searched together. A cache that cannot be read or written is passed over."""

    def __init__(self, graphs: list[Path]) -> None:
        name = "-".join(digest_of([os.fsencode(os.path.realpath(graph))]) for graph in graphs)
        self._path = platformdirs.user_cache_path("graphmind", appauthor=False) / "vectors" / f"{name}.db"

    def read(self, model: str, keys: Iterable[int]) -> dict[int, bytes]:
        found: dict[int, bytes] = {}
        with suppress(OSError, sqlite3.Error), self._open() as database:
            for key in keys:
                found.update(
                    database.execute("SELECT key, vector FROM vectors WHERE key = ? AND model = ?", (key, model))
                )
        return found

    def write(self, model: str, vectors: dict[int, bytes]) -> None:
        with suppress(OSError, sqlite3.Error), self._open() as database:
            rows = ((key, model, vector) for key, vector in vectors.items())
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    def erase(self) -> list[Path]:
        """Erases this cache, and each that this graph shares with another."""
        erased = list(self._path.parent.glob(f"*{self._path.stem}*"))
        for path in erased:
            path.unlink()
        return erased

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        # A vector gives away much of its text.
        self._path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with closing(sqlite3.connect(self._path)) as database, database:
            database.execute("CREATE TABLE IF NOT EXISTS vectors (key INTEGER PRIMARY KEY, model TEXT, vector BLOB)")
            yield database
