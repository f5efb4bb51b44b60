"""A graph as text in another format."""

import re
from typing import Literal

from graphmind.memory.graph import Graph
from graphmind.memory.storage.render import Renderer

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
    return _MARKUP.sub(lambda match: f"#{ord(match[0])};", " ".join(text.split())) or " "
