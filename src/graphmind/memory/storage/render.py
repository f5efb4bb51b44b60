"""A graph as text: its file, laid out for people and for git, or a Mermaid diagram."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec.json import encode

from graphmind.memory.chunks import ChunkCache
from graphmind.memory.facts.entity import Entity, Extra
from graphmind.memory.facts.keys import members
from graphmind.memory.graph import Graph, Layout, Triple
from graphmind.memory.storage.parse import EMPTY_MARKER
from graphmind.text.wording import one_line


class Renderer:
    """Keeps what it encoded, so that a write encodes only the records that changed."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self._entities = ChunkCache(_entity_block if layout == "json" else _entity_line)
        self._relations = ChunkCache(_relation_block if layout == "json" else _relation_line)

    def render(self, graph: Graph) -> Iterator[bytes]:
        """Yields the file piece by piece, so that it is never in memory whole."""
        entities, relations = self._entities.pieces(graph.entities), self._relations.pieces(graph.relations)
        if self.layout == "json":
            # A document has no place of its own for the records that other programs put among JSON Lines.
            extra = graph.extra + ((("records", f"[{','.join(graph.foreign)}]"),) if graph.foreign else ())
            yield b"{" + _members(extra, b"\n  ") + b'\n  "entities": ['
            yield from _array(entities)
            yield b',\n  "relations": ['
            yield from _array(relations)
            yield b"\n}\n"
            return
        yield "".join(f"{record}\n" for record in graph.foreign).encode()
        if graph.extra:
            yield b'{"type":"_meta"' + _line_members(graph.extra) + b"}\n"
        if not entities and not relations:
            yield encode(EMPTY_MARKER) + b"\n"
        yield from entities
        yield from relations


def _array(pieces: list[bytes]) -> list[bytes]:
    return [pieces[0].removeprefix(b","), *pieces[1:], b"\n  ]"] if pieces else [b"]"]


def _entity_block(name: str, entity: Entity) -> bytes:
    texts = b",\n        ".join(map(encode, entity.observations))
    return b',\n    {\n      "name": %b,\n      "entityType": %b,\n      "observations": %b%b\n    }' % (
        encode(name),
        encode(entity.type),
        b"[\n        %b\n      ]" % texts if texts else b"[]",
        b"," + _members(more, b"\n      ")[:-1] if (more := members(entity)) else b"",
    )


def _members(extra: Extra, margin: bytes) -> bytes:
    return b"".join(margin + encode(key) + b": " + _indented(text).replace(b"\n", margin) + b"," for key, text in extra)


def _indented(text: str) -> bytes:
    if text[0] in "[{":
        with suppress(msgspec.DecodeError):  # Python programs write NaN, which is kept though it is not JSON.
            text = msgspec.json.format(text)
    return text.encode()


def _relation_block(triple: Triple, extra: Extra) -> bytes:
    more = b"".join(b", %b: %b" % (encode(key), text.encode()) for key, text in extra) if extra else b""
    return b',\n    {"from": %b, "to": %b, "relationType": %b%b}' % (*map(encode, triple), more)


def _entity_line(name: str, entity: Entity) -> bytes:
    record = {"type": "entity", "name": name, "entityType": entity.type, "observations": entity.observations}
    return encode(record)[:-1] + _line_members(members(entity)) + b"}\n"


def _relation_line(triple: Triple, extra: Extra) -> bytes:
    record = {"type": "relation", "from": triple[0], "to": triple[1], "relationType": triple[2]}
    return encode(record)[:-1] + _line_members(extra) + b"}\n"


def _line_members(extra: Extra) -> bytes:
    """Returns further keys for a line. `type` says what a line is, so a user's key of that name is renamed."""
    return b"".join(
        b",%b:%b" % (encode("originalType" if key == "type" else key), text.encode())
        for key, text in extra
        if key != "type" or text not in ('"entity"', '"relation"')
    )


Format = Literal["json", "jsonl", "mermaid"]

# Mermaid reads HTML, Markdown, icons, formulas and directives inside a quoted label.
_MARKUP = re.compile(r"[^\w .,'()/+@!?=-]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= )|(?<=direction) ")


def export(graph: Graph, format: Format) -> str:
    return _mermaid(graph) if format == "mermaid" else b"".join(Renderer(format).render(graph)).decode()


def _mermaid(graph: Graph) -> str:
    names = dict.fromkeys([*graph.entities, *(name for triple in graph.relations for name in triple[:2])])
    nodes = {name: f"n{number}" for number, name in enumerate(names)}
    lines = ["flowchart LR"]
    for name, node in nodes.items():
        entity = graph.entities.get(name)
        lines.append(f'  {node}["{_label(f"{name} ({entity.type})" if entity and entity.type else name)}"]')
    lines += [f'  {nodes[source]} -->|"{_label(kind)}"| {nodes[target]}' for source, target, kind in graph.relations]
    return "\n".join(lines) + "\n"


def _label(text: str) -> str:
    return _MARKUP.sub(lambda match: f"#{ord(match[0])};", one_line(text)) or " "
