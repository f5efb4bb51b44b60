"""What one change added and removed, with the places that let an undo put everything back where it was."""

from collections.abc import Sequence

import msgspec

from graphmind.memory.graph import Entity, Extra, Graph, Triple, V, unlike


class Part(msgspec.Struct, omit_defaults=True):
    """What one of two graphs has and the other lacks. Each item starts with its place in its list."""

    entities: list[tuple[int, str, Entity]] = []
    observations: list[tuple[int, str, str]] = []  # Of entities that both have: place, entity name, text.
    relations: list[tuple[int, Triple, Extra]] = []

    def __bool__(self) -> bool:
        return bool(self.entities or self.observations or self.relations)

    def names(self) -> set[str]:
        named = {name for _, name, _ in (*self.entities, *self.observations)}
        return named.union(name for _, triple, _ in self.relations for name in triple[:2])


class Delta(msgspec.Struct, omit_defaults=True):
    added: Part
    removed: Part
    # Relations that already lacked an end, so that an undo may leave them so again.
    dangling: list[Triple] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)


def difference(before: Graph, after: Graph) -> Delta:
    added, removed = _part(after, before), _part(before, after)
    exposed = [triple for _, triple, _ in removed.relations]
    if added.entities:
        new = {name for _, name, _ in added.entities}
        exposed += [triple for triple in before.relations if triple[0] in new or triple[1] in new]
    return Delta(added, removed, [triple for triple in exposed if before.dangles(triple)])


def _part(graph: Graph, other: Graph) -> Part:
    part = Part(relations=list(unlike(graph.relations, other.relations)))
    for place, name, entity in unlike(graph.entities, other.entities):
        twin = other.entities.get(name)
        if twin is None or (twin.type, twin.extra) != (entity.type, entity.extra) or _reordered(entity, twin):
            part.entities.append((place, name, entity))
        else:
            known = set(twin.observations)
            part.observations += [(at, name, text) for at, text in enumerate(entity.observations) if text not in known]
    return part


def _reordered(one: Entity, other: Entity) -> bool:
    shared = set(one.observations).intersection(other.observations)
    return [text for text in one.observations if text in shared] != [t for t in other.observations if t in shared]


def inserted(kept: Sequence[V], placed: Sequence[tuple[int, V]]) -> list[V]:
    """`kept` with each of `placed`, which is in order, at its place."""
    result: list[V] = []
    taken = 0
    for place, item in placed:
        run = kept[taken : taken + max(place - len(result), 0)]
        taken += len(run)
        result += [*run, item]
    return [*result, *kept[taken:]]
