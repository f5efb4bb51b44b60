"""The graph's file, kept in memory between calls and shared safely with every other reader and writer."""

import errno
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import xxhash

from graphmind import deadline, graph_location
from graphmind.errors import StoreError
from graphmind.memory.graph import Graph, Layout
from graphmind.memory.storage import files
from graphmind.memory.storage.delta import Delta, Part, difference
from graphmind.memory.storage.history import History, Purpose, RecordedChange, author, damage_note
from graphmind.memory.storage.parse import Adapter, ObjectObservations, parse
from graphmind.memory.storage.render import Renderer
from graphmind.text.json_stream import Malformed

T = TypeVar("T")
Guard = Callable[[Graph, Delta], None]  # Raises if that change to that graph must not be saved.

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


class OwnChange(NamedTuple):
    """A client's last change to one graph. Of two, the later one compares as greater."""

    made_here: float  # When, on the monotonic clock; 0 for a change by an earlier process.
    time: str
    id: int


def load(
    path: Path, blank_layout: Layout = "json", older: Graph | None = None, adapt: Adapter | None = None
) -> Snapshot:
    digest = xxhash.xxh3_128()

    def read() -> Iterator[bytes]:
        for piece in files.pieces_of(path):
            digest.update(piece)
            yield piece

    with files.reporting("read", path):
        pieces = read()
        try:
            graph = parse(pieces, blank_layout, older, adapt)
        except MemoryError:
            raise StoreError(f"Cannot read {path}: there is not enough memory for it. The file is untouched.") from None
        except Malformed as error:
            advice = "mend it and try again"
            if isinstance(error, ObjectObservations):
                advice = f"to copy it to a graph with dates, run `graphmind memory import {path} --file NEW.json`"
            for _ in pieces:  # The digest is of the whole file.
                pass
            return Snapshot(
                digest.hexdigest(), Graph(), f"Cannot read {path}: {error}. The file is untouched; {advice}."
            )
    return Snapshot(digest.hexdigest(), graph)


def load_existing(path: Path, adapt: Adapter | None = None) -> Graph:
    with files.reporting("read", path):
        path.stat()
    return load(path, adapt=adapt).checked()


def _check_readable(added: Part, layout: Layout) -> None:
    """Raises if the file could not be read again with these records, whose unknown keys are held as JSON text."""
    entities = {name: entity for _, name, entity in added.entities if entity.extra}
    relations = {triple: extra for _, triple, extra in added.relations if extra}
    if entities or relations:
        try:
            parse([b"".join(Renderer(layout).render(Graph(entities, relations)))])
        except Malformed as error:
            raise OSError(errno.EINVAL, f"the records to add could not be read back ({error})") from None


class GraphFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._blank_layout: Layout = "jsonl" if path.suffix.lower() in (".jsonl", ".ndjson") else "json"
        self._snapshot = Snapshot("", Graph())
        self._stamp: files.Stamp | None = None
        self._renderer = Renderer(self._blank_layout)
        self._looking = threading.Lock()
        self._writing = threading.Lock()
        self._made_here: dict[str | None, tuple[int, float]] = {}  # For each client, its last change's id and moment.
        self.private = graph_location.is_private(path)  # Whether a new file is for its owner alone.

    @property
    def real_path(self) -> Path:
        files.check_links(self.path)
        return Path(os.path.realpath(self.path))

    def graph(self) -> Graph:
        return self.snapshot().checked()

    def snapshot(self) -> Snapshot:
        """Returns what the file holds now."""
        with self._looking, files.reporting("read", self.path):
            stamp = files.stamp_of(self.path)
            if stamp is None or stamp != self._stamp:
                if self._digest() != self._snapshot.digest:
                    self._snapshot = self._reload()
                self._stamp = stamp
            return self._snapshot

    def change(
        self,
        tool: str,
        edit: Callable[[Graph], tuple[Graph, T]],
        purpose: Callable[[T], Purpose] = lambda _: Purpose(),
        guard: Guard = lambda _graph, _delta: None,
    ) -> tuple[T, Delta]:
        """Saves the graph that `edit` makes of the current one, and returns its result and the difference.

        `edit` runs again if someone else wrote meanwhile.
        """
        with ExitStack() as lock:
            target = self.real_path
            lock.enter_context(files.reporting("write", self.path))
            if not self._writing.acquire(timeout=deadline.timeout(2 * files.LOCK_SECONDS)):
                raise OSError(errno.EBUSY, "other writes are still waiting for it")
            lock.callback(self._writing.release)
            # A call that changes nothing must create nothing, so a missing lock file is made only for a change.
            if held := files.can_lock(target):
                lock.enter_context(files.locked(target))
            for _ in range(_ATTEMPTS):
                base = self.snapshot()
                graph, result = edit(base.checked())
                delta = difference(base.graph, graph)
                guard(base.graph, delta)
                if not delta and graph.untidy == base.graph.untidy:
                    return result, delta
                if not held:
                    lock.enter_context(files.locked(target))
                    held = True
                if self._save(target, base, graph, tool=tool, delta=delta, purpose=purpose(result)):
                    return result, delta
            raise OSError(errno.EBUSY, "another program keeps rewriting it")

    def version(self) -> str:
        """Returns a text that differs after every write, without reading the file as a graph."""
        with files.reporting("read", self.path), suppress(FileNotFoundError):
            status = self.path.stat()
            return f"{status.st_ino}-{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"
        return "missing"

    def changes(self, damaged: list[Path] | None = None) -> Iterator[RecordedChange]:
        return History(self.real_path).changes(self.snapshot().digest, damaged)

    def last_change(self) -> RecordedChange | None:
        """Raises if that may be in a damaged line, since the change before it would be taken for the last."""
        damaged: list[Path] = []
        # A purge may leave a change empty.
        last = next((change for change in self.changes(damaged) if change.delta), None)
        if damaged:
            raise StoreError(f"The last change is not known, so give the id of one. {damage_note(damaged)}")
        return last

    def own_change(self) -> OwnChange | None:
        """Returns the calling client's last change. Two assistants may share a name, so one made here comes first."""
        client = author.get()[0]
        number, moment = self._made_here.get(client, (None, 0))
        by_name = None
        for change in self.changes():
            if change.client == client and change.delta:
                if change.id == number:
                    return OwnChange(moment, change.time, change.id)
                by_name = by_name or OwnChange(0, change.time, change.id)
                if number is None:
                    break
        return by_name

    def erase_history(self) -> list[Path]:
        target = self.real_path
        if not files.side_folder(target).exists():
            return []
        with files.locked(target):
            return History(target).erase()

    def rewrite_history(self, edit: Callable[[RecordedChange], RecordedChange]) -> int:
        target = self.real_path
        if not files.side_folder(target).exists():
            return 0
        with files.locked(target):
            return History(target).rewrite(self.snapshot().digest, edit)

    def _save(self, target: Path, base: Snapshot, graph: Graph, *, tool: str, delta: Delta, purpose: Purpose) -> bool:
        _check_readable(delta.added, graph.layout)
        if self.private and not target.exists():
            target.touch(0o600)
        if self._renderer.layout != graph.layout:
            self._renderer = Renderer(graph.layout)
        with (
            files.staged(target, self._renderer.render(graph), files.side_folder(target)) as (staged, digest),
            History(target).recording(tool, delta, purpose, before=base.digest, after=digest) as confirm,
        ):
            # Editors and git ignore the lock.
            if self.snapshot() is not base:
                return False
            with self._looking:
                files.replace(target, staged)
                self._snapshot, self._stamp = Snapshot(digest, graph.as_written()), None
            if number := confirm():
                self._made_here[author.get()[0]] = number, time.monotonic()
        return True

    def _digest(self) -> str:
        return files.digest_of(files.pieces_of(self.path))

    def _reload(self) -> Snapshot:
        """Reads the file, and again for a moment if it is suddenly empty or cut short: an editor may be saving it."""
        _, last, fault = self._snapshot
        expected = last.entities or last.relations or fault or self._just_saved()
        snapshot = load(self.path, self._blank_layout, last)
        until = time.monotonic() + (_SAVE_SECONDS if expected else 0)
        while (snapshot.fault or snapshot.digest == _BLANK) and time.monotonic() < until:
            time.sleep(0.02)
            if self._digest() != snapshot.digest:
                snapshot = load(self.path, self._blank_layout, last)
        return snapshot._replace(graph=snapshot.graph.sharing(last))

    def _just_saved(self) -> bool:
        """Whether a graph that an earlier process wrote was touched a moment ago."""
        with suppress(OSError):
            return files.can_lock(self.real_path) and 0 <= time.time() - self.path.stat().st_mtime < _SAVE_SECONDS
        return False
