"""Parts of a graph: by name, by substring, by page, and the part that shows it best."""

import heapq
import re
from collections import Counter
from collections.abc import Iterable
from typing import cast

import xxhash

from graphmind.errors import InputError
from graphmind.memory import answers
from graphmind.memory.answers import entity_data, relation_data
from graphmind.memory.chunks import ChunkCache
from graphmind.memory.closest import suggestions
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.limits import quoted

PAGE_SIZE = 100
MOST_OTHER_RELATIONS = 50


def subgraph(graph: Graph, names: Iterable[str]) -> answers.GraphData:
    chosen = {name: graph.entities[name] for name in names}
    return {
        "entities": [entity_data(name, entity) for name, entity in chosen.items()],
        "relations": relation_data(graph.links.between(chosen)),
    }


def _neighbourhood(graph: Graph, names: Iterable[str]) -> answers.Neighbourhood:
    """Returns the subgraph, and the relations that lead out of it. Where those are cut, each entity has its turn."""
    chosen = dict.fromkeys(names)
    part = subgraph(graph, chosen)
    answer: answers.Neighbourhood = {"entities": part["entities"], "relations": part["relations"]}
    turns: Counter[str] = Counter()
    others: list[tuple[int, int, Triple]] = []
    for triple in graph.links.touching(chosen):
        if triple[0] not in chosen or triple[1] not in chosen:
            turns[end := triple[0] if triple[0] in chosen else triple[1]] += 1
            others.append((turns[end], len(others), triple))
    if others:
        answer["otherRelations"] = relation_data(triple for *_, triple in heapq.nsmallest(MOST_OTHER_RELATIONS, others))
        answer["otherRelationsTotal"] = len(others)
    return answer


def matches(graph: Graph, names: list[str], limit: int | None) -> answers.Matches:
    answer = cast(answers.Matches, _neighbourhood(graph, names[:limit]))
    return answer if limit is None else {**answer, "total": len(names)}


def open_nodes(graph: Graph, names: list[str], depth: int) -> answers.Opened:
    """Returns the entities nearest first, and in the file's order at each distance."""
    missing = [name for name in dict.fromkeys(names) if name not in graph.entities]
    ring = {name for name in names if name in graph.entities}
    found = dict.fromkeys(_in_order(graph, ring))
    while ring and depth > 0:
        ends = (name for triple in graph.links.touching(ring) for name in triple[:2])
        ring = {name for name in ends if name not in found and name in graph.entities}
        found.update(dict.fromkeys(_in_order(graph, ring)))
        depth -= 1
    return {**_neighbourhood(graph, found), "notFound": missing, **suggestions(graph, missing)}


def _in_order(graph: Graph, names: set[str]) -> Iterable[str]:
    return sorted(names, key=graph.places.__getitem__) if len(names) > 1 else names


class SubstringIndex:
    """Keeps the text of the graph case-folded and in long chunks, most of which a search rules out in one step."""

    def __init__(self) -> None:
        self._folded = ChunkCache(_folded)

    def matching(self, graph: Graph, query: str) -> list[str]:
        wanted = query.casefold().encode()
        return [
            name
            for chunk in self._folded.chunks(graph.entities)
            if wanted in chunk.data
            for name, text in zip(chunk.keys, chunk.data.split(b"\xfe"), strict=False)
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
    """Returns where the next page starts. A cursor names both entities at the break, so it outlives edits."""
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


def totals(graph: Graph) -> answers.GraphTotals:
    observations = sum(len(entity.observations) for entity in graph.entities.values())
    return {"entities": len(graph.entities), "observations": observations, "relations": len(graph.relations)}


def overview(graph: Graph, limit: int) -> answers.Overview:
    """Returns the best-connected entities with their best-connected neighbours, so that the part hangs together."""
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
