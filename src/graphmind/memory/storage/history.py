"""The changes made to a graph, one JSON line each.

A change's line is written before the graph is replaced, and its newline after. A last line that has no newline
counts only if the graph is the one that the line describes, so a crash at any moment leaves the history true.
"""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.memory.facts import dates, keys
from graphmind.memory.facts.entity import Detail, Entity
from graphmind.memory.storage import files
from graphmind.memory.storage.delta import Delta, Part, with_entities
from graphmind.text.wording import counted

FORMAT = 2
# A full file becomes the older of two, and the one before it is dropped.
ROTATE_BYTES = 8 * 2**20

author: ContextVar[tuple[str | None, str | None]] = ContextVar("author", default=(None, None))


class _Versioned(msgspec.Struct):
    format: int


class RecordedRename(msgspec.Struct, omit_defaults=True):
    old: str
    new: str
    merged: bool = False


class Purpose(NamedTuple):
    """What a change was for, where its difference does not tell."""

    undoes: int | None = None
    renamed: RecordedRename | None = None
    joint: str | None = None


class RecordedChange(_Versioned, omit_defaults=True):
    id: int
    time: str
    tool: str
    after: str  # The digest of the graph's file once the change is made.
    delta: Delta
    client: str | None = None
    run: str | None = None
    undoes: int | None = None
    renamed: RecordedRename | None = None
    # A random mark that the two halves share, if the change was made to the project's file and the personal one.
    joint: str | None = None
    # Only in format 1: dates and pins whose facts were gone. They are read so that a purge finds their texts.
    leftovers: tuple[tuple[str, Detail], ...] = ()


def enabled() -> bool:
    return settings.switch("GRAPHMIND_HISTORY", default=True)


def damage_note(damaged: list[Path]) -> str:
    return (
        f"Left out, as no change can be read there: {counted(len(damaged), 'line')} of {damaged[0]}." if damaged else ""
    )


class History:
    def __init__(self, graph: Path) -> None:
        self._graph = graph
        self._path = files.side_folder(graph) / "history.jsonl"
        self._older = self._path.with_name("history.older.jsonl")

    def changes(self, digest: str, damaged: list[Path] | None = None) -> Iterator[RecordedChange]:
        """Yields the changes, newest first, given the digest of the graph's file.

        For each line that cannot be read and is passed over, its file is added to `damaged`.
        """
        newest = None
        for path in (self._path, self._older):
            files.check_links(path)
            with files.reporting("read", path), suppress(FileNotFoundError), path.open("rb") as file:
                for number, line in enumerate(_lines_backwards(file)):
                    if (change := self._decode(line)) is None:
                        if number and line.strip() and damaged is not None:
                            damaged.append(path)
                    # The files may rotate while they are read.
                    elif (number or change.after == digest) and (newest is None or change.id < newest):
                        newest = change.id
                        yield change

    @contextmanager
    def recording(
        self,
        tool: str,
        delta: Delta,
        purpose: Purpose,
        *,
        before: str,
        after: str,
    ) -> Iterator[Callable[[], int | None]]:
        """Notes a change that is about to be made. Gives a function that confirms it and returns its id.

        The caller holds the lock.
        """
        if not enabled():
            yield lambda: None
            return
        self._prepare(before)
        number = next((change.id for change in self.changes(before)), 0) + 1
        client, run = author.get()
        change = RecordedChange(
            format=FORMAT,
            id=number,
            time=dates.now(),
            tool=tool,
            after=after,
            delta=delta,
            client=client,
            run=run,
            **purpose._asdict(),
        )
        line = msgspec.json.encode(change)
        confirmed = False

        def confirm() -> int:
            nonlocal confirmed
            confirmed = True
            return number

        size = self._path.stat().st_size
        try:
            self._append(line)
            yield confirm
        finally:
            # A failure here does not change the outcome, and the next writer repairs the last line.
            with suppress(OSError):
                if confirmed:
                    self._append(b"\n")
                else:
                    os.truncate(self._path, size)

    def erase(self) -> list[Path]:
        erased = [path for path in (self._path, self._older) if path.exists()]
        for path in erased:
            files.retry_on_windows(path.unlink)
        return erased

    def rewrite(self, digest: str, edit: Callable[[RecordedChange], RecordedChange]) -> int:
        """Edits every change, drops damaged lines, and returns how many lines differ. The caller holds the lock."""
        if not (self._path.exists() or self._older.exists()):
            return 0
        self._prepare(digest)
        differing = 0
        for path in filter(Path.exists, (self._path, self._older)):
            changes = [self._decode(line) for line in path.read_bytes().split(b"\n")[:-1]]
            edited = [change and edit(change) for change in changes]
            if count := sum(new is None or new != old for old, new in zip(changes, edited, strict=True)):
                lines = (msgspec.json.encode(change) + b"\n" for change in edited if change)
                with files.staged(path, lines, path.parent) as (staged, _):
                    files.replace(path, staged)
                differing += count
        return differing

    def _append(self, data: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(data)

    def _prepare(self, digest: str) -> None:
        """Settles what a crash left open, and leaves a file with room that is as private as the graph."""
        if self._path.exists():
            with self._path.open("r+b") as file:
                unfinished = next(_lines_backwards(file))
                end = file.seek(0, os.SEEK_END)
                if (change := self._decode(unfinished)) and change.after == digest:
                    file.write(b"\n")
                elif unfinished:
                    end = file.truncate(end - len(unfinished))
            if end >= ROTATE_BYTES:
                files.retry_on_windows(lambda: self._path.replace(self._older))
        if not self._path.exists():
            files.create_with_permissions(self._graph, self._path)
        for path in (self._path, self._older):
            files.copy_permissions(self._graph, path)

    def _decode(self, line: bytes) -> RecordedChange | None:
        """Returns None for a damaged line, which costs that one change and not the history or the next write."""
        try:
            version = msgspec.json.decode(line, type=_Versioned).format
            if version > FORMAT:
                raise StoreError(
                    f"{self._path} has format {version}, and this Graphmind reads up to {FORMAT}. Upgrade Graphmind, "
                    "or erase the history with `graphmind memory purge`."
                )
            change = msgspec.json.decode(line, type=RecordedChange)
            return _from_format_1(change) if version == 1 else change
        except (msgspec.DecodeError, ValueError, RecursionError):
            return None


def _from_format_1(change: RecordedChange) -> RecordedChange:
    """Format 1 holds a changed entity whole on both sides, with its details among its unknown keys."""
    parts = change.delta.added, change.delta.removed
    new, old = ([(at, name, _with_details(entity)) for at, name, entity in part.entities] for part in parts)
    added, removed = (
        with_entities(
            Part(observations=part.observations, relations=part.relations),
            entities,
            {name: entity for _, name, entity in others},
        )
        for part, entities, others in zip(parts, (new, old), (old, new), strict=True)
    )
    return msgspec.structs.replace(change, format=FORMAT, delta=Delta(added, removed, change.delta.dangling))


def _with_details(entity: Entity) -> Entity:
    record = {key: json.loads(text) for key, text in entity.extra if keys.is_detail(key)}
    if not record:
        return entity
    details = keys.take_details(record)
    extra = tuple((key, text) for key, text in entity.extra if key in record or not keys.is_detail(key))
    return keys.attached(Entity(entity.type, entity.observations, extra), details)[0]


def _lines_backwards(file: BinaryIO) -> Iterator[bytes]:
    """Yields the lines last to first, starting with whatever follows the last newline."""
    position, rest = file.seek(0, os.SEEK_END), b""
    while position:
        size = min(position, max(2**13, len(rest)))
        position = file.seek(position - size)
        rest, *lines = (file.read(size) + rest).split(b"\n")
        yield from reversed(lines)
    yield rest
