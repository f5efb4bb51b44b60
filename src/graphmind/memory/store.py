"""The graph's file, kept in memory between calls and shared safely with every other reader and writer."""

import errno
import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

from graphmind.errors import StoreError
from graphmind.memory import files
from graphmind.memory.delta import Delta, Part, difference
from graphmind.memory.graph import Graph, Layout
from graphmind.memory.history import History
from graphmind.memory.parse import Malformed, decode, parse
from graphmind.memory.render import Renderer

T = TypeVar("T")

_BLANK = files.digest_of(())
_ATTEMPTS = 20
# How long an editor may take between emptying a file and filling it again.
_SAVE_SECONDS = 1


class Snapshot(NamedTuple):
    digest: str
    graph: Graph
    fault: str | None = None

    def checked(self) -> Graph:
        if self.fault:
            raise StoreError(self.fault)
        return self.graph


def load(path: Path, blank_layout: Layout = "json") -> Snapshot:
    with files.reporting("read", path):
        data = b"".join(files.pieces_of(path))
    digest = files.digest_of([data])
    try:
        text = decode(data)
        del data  # Parsing is the peak of a server's memory.
        return Snapshot(digest, parse(text, blank_layout))
    except MemoryError:
        raise StoreError(f"Cannot read {path}: there is not enough memory for it. The file is untouched.") from None
    except Malformed as error:
        return Snapshot(digest, Graph(), f"Cannot read {path}: {error}. The file is untouched; mend it and try again.")


def load_existing(path: Path) -> Graph:
    with files.reporting("read", path):
        path.stat()
    return load(path).checked()


def _check_readable(added: Part, layout: Layout) -> None:
    """Other programs' values arrive as text from an import or the history, and must not spoil the file."""
    entities = {name: entity for _, name, entity in added.entities if entity.extra}
    relations = {triple: extra for _, triple, extra in added.relations if extra}
    if entities or relations:
        try:
            parse(decode(b"".join(Renderer(layout).render(Graph(entities, relations)))))
        except Malformed as error:
            raise OSError(errno.EINVAL, f"the records to add could not be read back ({error})") from None


class Store:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._blank_layout: Layout = "jsonl" if path.suffix.lower() in (".jsonl", ".ndjson") else "json"
        self._snapshot = Snapshot("", Graph())
        self._stamp: files.Stamp | None = None
        self._renderer = Renderer(self._blank_layout)
        self._looking = threading.Lock()
        self._writing = threading.Lock()

    @property
    def real_path(self) -> Path:
        return Path(os.path.realpath(self._path))

    def graph(self) -> Graph:
        return self.snapshot().checked()

    def snapshot(self) -> Snapshot:
        """What the file holds now."""
        with self._looking, files.reporting("read", self._path):
            stamp = files.stamp_of(self._path)
            if stamp is None or stamp != self._stamp:
                if self._digest() != self._snapshot.digest:
                    self._snapshot = self._reload()
                self._stamp = stamp
            return self._snapshot

    def change(
        self, tool: str, edit: Callable[[Graph], tuple[Graph, T]], undoes: Callable[[T], int | None] = lambda _: None
    ) -> T:
        """Saves the graph that `edit` makes of the current one. It runs again if someone else wrote meanwhile."""
        with self._writing, ExitStack() as lock:
            target = self.real_path
            lock.enter_context(files.reporting("write", self._path))
            # A call that changes nothing must create nothing, so the first try goes without a lock that is not there.
            if held := files.can_lock(target):
                lock.enter_context(files.locked(target))
            for _ in range(_ATTEMPTS):
                base = self.snapshot()
                graph, result = edit(base.checked())
                delta = difference(base.graph, graph)
                if not delta and graph.repeated == base.graph.repeated:
                    return result
                if not held:
                    lock.enter_context(files.locked(target))
                    held = True
                if self._save(target, base, graph, tool, delta, undoes(result)):
                    return result
            raise OSError(errno.EBUSY, "another program keeps rewriting it")

    def _save(self, target: Path, base: Snapshot, graph: Graph, tool: str, delta: Delta, undoes: int | None) -> bool:
        _check_readable(delta.added, graph.layout)
        if self._renderer.layout != graph.layout:
            self._renderer = Renderer(graph.layout)
        with (
            files.staged(target, self._renderer.render(graph), files.side_folder(target)) as (staged, digest),
            History(target).recording(tool, delta, undoes, before=base.digest, after=digest) as confirm,
        ):
            # Editors and git ignore the lock.
            if self.snapshot() is not base:
                return False
            with self._looking:
                files.replace(target, staged)
                self._snapshot, self._stamp = Snapshot(digest, graph.as_written()), None
            confirm()
        return True

    def _digest(self) -> str:
        return files.digest_of(files.pieces_of(self._path, 2**18))

    def _reload(self) -> Snapshot:
        """A graph that is suddenly empty or cut short may be in the middle of being saved, so look again."""
        _, last, fault = self._snapshot
        expected = last.entities or last.relations or fault or self._just_saved()
        snapshot = load(self._path, self._blank_layout)
        deadline = time.monotonic() + (_SAVE_SECONDS if expected else 0)
        while (snapshot.fault or snapshot.digest == _BLANK) and time.monotonic() < deadline:
            time.sleep(0.02)
            if self._digest() != snapshot.digest:
                snapshot = load(self._path, self._blank_layout)
        return snapshot._replace(graph=snapshot.graph.sharing(last))

    def _just_saved(self) -> bool:
        """Whether a graph that an earlier process wrote was touched a moment ago."""
        with suppress(OSError):
            return files.can_lock(self.real_path) and 0 <= time.time() - self._path.stat().st_mtime < _SAVE_SECONDS
        return False
