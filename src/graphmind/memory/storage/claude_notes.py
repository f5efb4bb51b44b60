"""Claude Code's own memory folder as a graph. It has a Markdown file for each topic, and MEMORY.md as their index."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from graphmind.memory.facts import dates
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.limits import MARKDOWN_LIMIT, MAX_MARKDOWN_BYTES, STRING_LIMIT, too_long
from graphmind.memory.storage import files, markdown
from graphmind.text import unicode
from graphmind.text.json_stream import Malformed, text_pieces

_INDEX = "memory.md"
# A key, its value, and the further lines of that. Much of this front matter is not valid YAML, so no parser takes it.
_FIELD = re.compile(r"^( *)(name|description|type|modified) *:(.*(?:\n\1 +.*)*)", re.M)
_LINK = re.compile(r"\[\[([^\[\]|\n]+)(?:\|[^\[\]\n]*)?\]\]")
_BOLD_LABEL = re.compile(r"^\*\*([\w ]+:)\*\*", re.M)
_POINTER = re.compile(r"\[[^\[\]]*\]\((?:\./)?([^()]+)\)")


class Topics(NamedTuple):
    graph: Graph
    about_user: Graph
    """The topics of the type `user`, which say who the user is."""


class _Topic(NamedTuple):
    name: str
    entity: Entity
    links: list[str]


def read(folder: Path) -> Topics:
    """Reads a memory folder, or the project's folder that holds it."""
    folder = folder / "memory" if (folder / "memory").is_dir() else folder
    if not any(map(_is_note, folder.iterdir())):
        raise Malformed("it has no Markdown file. Claude Code keeps a project's in ~/.claude/projects/NAME/memory")
    paths = sorted(filter(_is_note, folder.rglob("*")))
    if sum(path.stat().st_size for path in paths) > MAX_MARKDOWN_BYTES:
        raise Malformed(f"its Markdown files together are over {MARKDOWN_LIMIT}")
    names = {path.relative_to(folder).as_posix() for path in paths}
    entities: dict[str, Entity] = {}
    # A link names a topic or its file.
    known: dict[str, str] = {}
    links: list[tuple[str, str]] = []
    for path in paths:
        try:
            for name, entity, linked in _topics(path, names):
                earlier = entities.get(name)
                entities[name] = earlier.adding(entity.observations, date=entity.dates[0]) if earlier else entity
                known |= {path.stem: name, path.name: name, name: name}
                links += ((name, each) for each in linked)
        except Malformed as error:
            raise Malformed(f"in {path.name}, {error}") from None

    def graph(*, of_user: bool) -> Graph:
        own = {name: each for name, each in entities.items() if (each.type == "user") == of_user}
        pairs = ((source, known.get(target, "")) for source, target in links)
        return Graph(own, {(a, b, "relates_to"): () for a, b in pairs if a != b and a in own and b in own})

    return Topics(graph(of_user=False), graph(of_user=True))


def _is_note(path: Path) -> bool:
    # macOS leaves a `._` file beside each one that it copies.
    return path.suffix.lower() == ".md" and not path.name.startswith(".") and path.is_file()


def _topics(path: Path, all_files: set[str]) -> Iterator[_Topic]:
    text = re.sub(r"\r\n?", "\n", "".join(text_pieces(files.pieces_of(path)))).lstrip()
    head = markdown.FRONT_MATTER.match(text)
    fields = {key: _scalar(value) for _, key, value in _FIELD.findall(head[0] if head else "")}
    name, date = fields.get("name") or unicode.repair(path.stem), _date(fields.get("modified", ""), path)
    sections = markdown.read(_BOLD_LABEL.sub(r"\1", text), title=name, with_prose=True).graph.entities
    if path.name.lower() == _INDEX:
        # It may also hold notes of its own. A line that points at a topic only repeats it.
        for heading, section in sections.items():
            if facts := [fact for fact in section.observations if not _points_at(all_files, fact)]:
                yield _topic(heading, markdown.TYPE, facts, date)
        return
    facts = [fields["description"]] if fields.get("description") else []
    for heading, section in sections.items():
        facts += (fact if heading == name else f"{heading}: {fact}" for fact in section.observations)
    if facts:
        yield _topic(name, fields.get("type", "").lower() or markdown.TYPE, facts, date)


def _topic(name: str, type: str, facts: list[str], date: str) -> _Topic:
    if any(map(too_long, [name, type, *facts])):
        raise Malformed(f"a name or paragraph is over {STRING_LIMIT}")
    links = [link.strip() for fact in facts for link in _LINK.findall(fact)]
    return _Topic(name, Entity(type).adding(facts, date=date), links)


def _points_at(all_files: set[str], line: str) -> bool:
    pointer = _POINTER.match(line.lstrip("*"))
    return pointer is not None and unquote(pointer[1]) in all_files


def _scalar(written: str) -> str:
    text = " ".join(re.sub(r"^ *[>|][+-]? *\n", "", written).split())
    if len(text) > 1 and text[0] == text[-1] == '"':
        return re.sub(r'\\(["\\])', r"\1", text[1:-1])
    return text[1:-1].replace("''", "'") if len(text) > 1 and text[0] == text[-1] == "'" else text


def _date(written: str, path: Path) -> str:
    with suppress(ValueError):
        return dates.normalized(written)
    return dates.written(datetime.fromtimestamp(path.stat().st_mtime, UTC))
