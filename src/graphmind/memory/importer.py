"""Reading a file to import, and adding what it has to a graph."""

import os
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from graphmind.errors import StoreError
from graphmind.memory import answers
from graphmind.memory.facts import credentials, dates, keys
from graphmind.memory.graph import Graph
from graphmind.memory.limits import MARKDOWN_LIMIT, MAX_MARKDOWN_BYTES, quoted
from graphmind.memory.merge import union
from graphmind.memory.reading.queries import totals
from graphmind.memory.storage import files
from graphmind.memory.storage.delta import difference
from graphmind.memory.storage.store import load_existing
from graphmind.memory.writing.changes import part_data
from graphmind.memory.writing.purge import Purge, texts_in_file
from graphmind.text import unicode
from graphmind.text.json_stream import Malformed, text_pieces
from graphmind.text.wording import counted, listed


class ImportedFile(NamedTuple):
    graph: Graph
    is_notes: bool = False
    note: str | None = None
    # What belongs in the personal memory, and not in a file that a team may share.
    personal: "ImportedFile | None" = None


def read(path: Path) -> ImportedFile:
    """Returns what a file holds. It is taken for Markdown by its name, or else when it does not start like JSON."""
    if os.path.isdir(path):  # noqa: PTH112 (it may be closed to us)
        return _claude_notes(path)
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl", ".ndjson"):
        return ImportedFile(load_existing(path, _flatten))
    with files.reporting("read", path):
        size = path.stat().st_size
        try:
            pieces = text_pieces(files.pieces_of(path))
            start = next((piece for piece in pieces if piece.strip()), "")
            if suffix not in (".md", ".markdown", ".mdc") and start.lstrip()[:1] in "{[":
                return ImportedFile(load_existing(path, _flatten))
            if size > MAX_MARKDOWN_BYTES:
                raise Malformed(f"it is not a graph in JSON, and it is over {MARKDOWN_LIMIT}; split it")
            # The error is raised only afterwards, when the parser's memory is free again.
            with suppress(MemoryError):
                return _notes("".join(chain([start], pieces)), path)
            raise Malformed("there is not enough memory for it")
        except Malformed as error:
            raise StoreError(f"Cannot read {path}: {error}. Nothing was imported.") from None


def _claude_notes(folder: Path) -> ImportedFile:
    from graphmind.memory.storage import claude_notes

    with files.reporting("read", folder):
        try:
            graph, about_user = claude_notes.read(folder)
        except Malformed as error:
            raise StoreError(f"Cannot read {folder}: {error}. Nothing was imported.") from None
    return ImportedFile(graph, True, personal=ImportedFile(about_user, True) if about_user.entities else None)


def together(project: answers.Imported, personal: answers.Imported | None, names: list[str]) -> answers.Imported:
    """Returns one answer for both memories. Without a personal one, the topics with these names were left out."""
    topics = listed([credentials.masked(name) for name in names], most=20)
    if personal is None:
        remark = f"Left out, since it is about you and there is no personal memory: {topics}. `init` starts one."
    else:
        facts = counted(personal["added"]["observations"], "more fact")
        remark = (
            f"Your personal memory {'would get' if 'wouldAdd' in personal else 'got'} {facts}, about you: {topics}."
        )
    others = personal or project | {"note": "", "warning": "", "conflicts": []}
    answer = project | {"note": " ".join(filter(None, [project.get("note"), remark, others.get("note")]))}
    answer["conflicts"] = [*project["conflicts"], *others["conflicts"]]
    if warning := " ".join(filter(None, [project.get("warning"), others.get("warning")])):
        answer["warning"] = warning
    return answer


def _notes(text: str, path: Path) -> ImportedFile:
    from graphmind.memory.storage import markdown

    graph, left_out = markdown.read(text, title=unicode.repair(path.stem))
    if not graph.entities:
        raise Malformed("it is not a graph in JSON, and as Markdown it has no bullets, which would become facts")
    note = f"Only bullets become facts. Other text was left out, at line {listed([*map(str, left_out)], most=20)}."
    return ImportedFile(graph, is_notes=True, note=note if left_out else None)


def preview(graph: Graph, source: ImportedFile) -> answers.Imported:
    """Returns what `add` would answer, and what it would add."""
    after, answer = add(graph, source)
    added = difference(graph, after).added
    answer["wouldAdd"] = part_data(added)
    return answer


def add(graph: Graph, source: ImportedFile) -> tuple[Graph, answers.Imported]:
    """Returns the graph with what the source adds, and the answer.

    Credentials are skipped, and a fact that `graph` has retired does not come back. A heading
    takes the type of the entity that it names.
    """
    purge = Purge(lambda text: bool(credentials.found_in([text])))
    offered = purge.from_graph(source.graph)
    entities = dict(offered.entities)
    still_retired = 0
    for name in entities.keys() & graph.entities.keys():
        ours, entity = graph.entities[name], entities[name]
        retired = {record.observation for record in ours.retired}.difference(ours.observations)
        still_retired += len(retired.intersection(entity.observations))
        entity = entity.holding(text for text in entity.observations if text not in retired)
        entities[name] = msgspec.structs.replace(entity, type=ours.type) if source.is_notes else entity
    merged, conflicts = union(graph, offered.edited(entities))
    before, after = totals(graph), totals(merged)
    added: answers.GraphTotals = {
        "entities": after["entities"] - before["entities"],
        "observations": after["observations"] - before["observations"],
        "relations": after["relations"] - before["relations"],
    }
    answer: answers.Imported = {"added": added, "conflicts": [*map(credentials.masked, conflicts)]}
    retired_note = still_retired and f"Left out as retired here: {counted(still_retired, 'fact')}."
    if notes := [note for note in (source.note, retired_note) if note]:
        answer["note"] = " ".join(notes)
    if skipped := credentials.shown(text for _, text in purge.found_in(texts_in_file(source.graph))):
        answer["warning"] = f"Skipped, since this holds a credential: {skipped}."
    return merged, answer


_TEXT_KEYS = ("text", "content", "observation")
_TIME_KEYS = ("timestamp", "createdAt", "created_at", "date")
# As seconds this is the year 5138, and as milliseconds 1973.
_MILLISECONDS_FROM = 10**11


def _flatten(record: dict[str, Any]) -> None:
    """Turns observations that are objects, as forks of the official server write them, into strings and dates."""
    items = record.get("observations")
    if not isinstance(items, list) or not any(isinstance(item, dict) for item in items):
        return
    texts = []
    for item in items:
        if not isinstance(item, dict):
            texts.append(item)
            continue
        text = next((item[key] for key in _TEXT_KEYS if key in item), None)
        if not isinstance(text, str):
            raise Malformed('an observation that is an object needs a "text" that is a string')
        texts.append(text)
        if time := next((item[key] for key in _TIME_KEYS if item.get(key)), None):
            record.setdefault(keys.DATE_PREFIX + text, _date(time, text))
    record["observations"] = texts


def _date(time: object, text: str) -> str:
    written = str(bytes(time), "ascii") if isinstance(time, msgspec.Raw) else str(time).strip()
    try:
        if len(written) > 8 and written.replace(".", "", 1).isdigit():
            seconds = float(written)
            return dates.written(
                datetime.fromtimestamp(seconds / 1000 if seconds > _MILLISECONDS_FROM else seconds, UTC)
            )
        return dates.normalized(written)
    except (ValueError, OverflowError, OSError):
        raise Malformed(
            f"the time {quoted(written)} of {quoted(text)} is neither ISO 8601, such as 2026-03-01T09:30:00Z, "
            "nor seconds or milliseconds since 1970"
        ) from None
