"""Parts of a graph: by name, by substring, by page, and the part that shows it best."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable

import xxhash

from graphmind.errors import InputError
from graphmind.memory import answers
from graphmind.memory.answers import entity_data, relation_data
from graphmind.memory.closest import suggestions
from graphmind.memory.derived import Derived
from graphmind.memory.graph import Entity, Graph
from graphmind.memory.limits import quoted

PAGE_SIZE = 100


def subgraph(graph: Graph, names: Iterable[str]) -> answers.GraphData:
    chosen = {name: graph.entities[name] for name in names}
    return {
        "entities": [entity_data(name, entity) for name, entity in chosen.items()],
        "relations": relation_data(graph.links.between(chosen)),
    }


def open_nodes(graph: Graph, names: list[str], depth: int) -> answers.Opened:
    """Nearest first, and in the file's order at each distance."""
    missing = [name for name in dict.fromkeys(names) if name not in graph.entities]
    ring = {name for name in names if name in graph.entities}
    found = dict.fromkeys(_in_order(graph, ring))
    while ring and depth > 0:
        ends = (name for triple in graph.links.touching(ring) for name in triple[:2])
        ring = {name for name in ends if name not in found and name in graph.entities}
        found.update(dict.fromkeys(_in_order(graph, ring)))
        depth -= 1
    return {**subgraph(graph, found), "notFound": missing, **suggestions(graph, missing)}


def _in_order(graph: Graph, names: set[str]) -> Iterable[str]:
    return sorted(names, key=graph.places.__getitem__) if len(names) > 1 else names


class Scanner:
    """Keeps the text of the graph case-folded and in long runs, most of which a search rules out in one step."""

    def __init__(self) -> None:
        self._folded = Derived(_folded)

    def matching(self, graph: Graph, query: str) -> list[str]:
        wanted = query.casefold().encode()
        return [
            name
            for run in self._folded.runs(graph.entities)
            if wanted in run.data
            for name, text in zip(run.keys, run.data.split(b"\xfe"), strict=False)
            if wanted in text
        ]


def _folded(name: str, entity: Entity) -> bytes:
    # No UTF-8 text holds the bytes 0xFE and 0xFF, so no match runs from one string into the next.
    return b"\xff".join([text.casefold().encode() for text in (name, entity.type, *entity.observations)]) + b"\xfe"


def read_graph(graph: Graph, limit: int | None, cursor: str | None, names_only: bool) -> answers.Page:
    names = list(graph.entities)
    if limit is None and not cursor:
        return {"entities": _entities(graph, names, names_only), "relations": relation_data(graph.relations)}
    start = _resume(names, cursor) if cursor else 0
    end = start + (limit or PAGE_SIZE)
    chosen = dict.fromkeys(names[start:end])
    # A relation comes with the later of its ends, so both are known by then and an old hub does not flood one page.
    relations = [
        triple
        for triple in graph.links.touching(chosen)
        if max(graph.places.get(triple[0], 0), graph.places.get(triple[1], 0)) < end
    ]
    if end >= len(names):
        relations += [t for t in graph.relations if t[0] not in graph.entities and t[1] not in graph.entities]
    page: answers.Page = {"entities": _entities(graph, chosen, names_only), "relations": relation_data(relations)}
    if not cursor:
        page["totals"] = totals(graph)
    if end < len(names):
        page["nextCursor"] = f"{end}-{_mark(names[end - 1])}-{_mark(names[end])}"
    return page


def _entities(graph: Graph, names: Iterable[str], names_only: bool) -> list[answers.EntityData]:
    if names_only:
        return [{"name": name, "entityType": graph.entities[name].type} for name in names]
    return [entity_data(name, graph.entities[name]) for name in names]


def _mark(name: str) -> str:
    return xxhash.xxh3_64_hexdigest(name.encode())[:12]


def _resume(names: list[str], cursor: str) -> int:
    """A cursor names the entities on both sides of the page break, so it outlives changes to the graph."""
    if not (parts := re.fullmatch(r"([0-9]{1,9})-(\w{12})-(\w{12})", cursor)):
        raise InputError(f"The cursor {quoted(cursor)} is not the nextCursor of a page. Leave it out to start again.")
    place, last, following = int(parts[1]), parts[2], parts[3]
    if place < len(names) and _mark(names[place]) == following:
        return place
    places = {_mark(name): place for place, name in enumerate(names)}
    if following in places:
        return places[following]
    if last in places:
        return places[last] + 1
    raise InputError("The entities at this cursor were deleted or renamed. Leave the cursor out to start again.")


def totals(graph: Graph) -> answers.Totals:
    observations = sum(len(entity.observations) for entity in graph.entities.values())
    return {"entities": len(graph.entities), "observations": observations, "relations": len(graph.relations)}


def overview(graph: Graph, limit: int) -> answers.Overview:
    """The best-connected entities with their best-connected neighbours, so that the part hangs together."""
    links = graph.links
    chosen: dict[str, None] = {}
    for hub in heapq.nlargest(limit, graph.entities, key=links.degree):
        ends = dict.fromkeys(name for triple in links.touching([hub]) for name in triple[:2])
        neighbours = (name for name in ends if name != hub and name not in chosen and name in graph.entities)
        # One hub must not fill the picture.
        chosen.update(dict.fromkeys([hub, *heapq.nlargest(max(limit // 10, 3), neighbours, key=links.degree)]))
        if len(chosen) >= limit:
            break
    types = Counter(entity.type for entity in graph.entities.values())
    part = subgraph(graph, _in_order(graph, set(list(chosen)[:limit])))
    return {**part, "totals": totals(graph), "types": dict(types.most_common())}
