"""What one change added and removed, with the places that let an undo put everything back where it was."""

from collections.abc import Callable, Iterator, Sequence

import msgspec

from graphmind.memory.facts.entity import Entity, Extra
from graphmind.memory.facts.model import Detail, Retired
from graphmind.memory.graph import Graph, Triple, V, changed_both_ways


class Part(msgspec.Struct, omit_defaults=True):
    """What one of two graphs has and the other lacks. Each item starts with its place in its list."""

    entities: list[tuple[int, str, Entity]] = []
    observations: list[tuple[int, str, str]] = []  # Of entities that both have: place, entity name, text.
    relations: list[tuple[int, Triple, Extra]] = []
    details: list[tuple[int, str, Detail]] = []  # Likewise of entities that both have.

    def __bool__(self) -> bool:
        return bool(self.entities or self.observations or self.relations or self.details)

    def texts(self) -> Iterator[str]:
        """Yields each name, type and fact that this part brings, retired facts too."""
        for _, name, entity in self.entities:
            yield from (name, entity.type, *entity.observations, *(record.observation for record in entity.retired))
        yield from (text for _, _, text in self.observations)
        yield from (triple[2] for _, triple, _ in self.relations)
        yield from (detail.observation for _, _, detail in self.details if isinstance(detail, Retired))

    def names(self) -> set[str]:
        named = {name for _, name, _ in (*self.entities, *self.observations, *self.details)}
        return named.union(name for _, triple, _ in self.relations for name in triple[:2])


class Delta(msgspec.Struct, omit_defaults=True):
    added: Part
    removed: Part
    # Relations that already lacked an end, so that an undo may leave them so again.
    dangling: list[Triple] = []

    def __bool__(self) -> bool:
        return bool(self.added or self.removed)

    def with_entities(self, convert: Callable[[Entity], Entity]) -> "Delta":
        """Returns the delta with each whole entity converted."""
        added, removed = (
            msgspec.structs.replace(part, entities=[(at, name, convert(entity)) for at, name, entity in part.entities])
            for part in (self.added, self.removed)
        )
        return Delta(added, removed, self.dangling)


def difference(before: Graph, after: Graph) -> Delta:
    new, old = changed_both_ways(after.entities, before.entities)
    new_relations, old_relations = changed_both_ways(after.relations, before.relations)
    added, removed = _part(new, new_relations, before), _part(old, old_relations, after)
    exposed = [triple for _, triple, _ in removed.relations]
    if added.entities:
        names = {name for _, name, _ in added.entities}
        exposed += [triple for triple in before.relations if triple[0] in names or triple[1] in names]
    return Delta(added, removed, [triple for triple in exposed if before.dangles(triple)])


def _part(entities: list[tuple[int, str, Entity]], relations: list[tuple[int, Triple, Extra]], other: Graph) -> Part:
    part = Part(relations=relations)
    for place, name, entity in entities:
        former = other.entities.get(name)
        if former is None or (former.type, former.extra) != (entity.type, entity.extra) or _reordered(entity, former):
            part.entities.append((place, name, entity))
        else:
            known = {*former.observations, *former.details()}
            part.observations += [(at, name, text) for at, text in enumerate(entity.observations) if text not in known]
            part.details += [(at, name, detail) for at, detail in enumerate(entity.details()) if detail not in known]
    return part


def _reordered(one: Entity, other: Entity) -> bool:
    first, second = ([*entity.observations, *entity.retired, *entity.contradictions] for entity in (one, other))
    shared = set(first).intersection(second)
    return [item for item in first if item in shared] != [item for item in second if item in shared]


def inserted(kept: Sequence[V], placed: Sequence[tuple[int, V]]) -> list[V]:
    """Returns `kept` with each of `placed`, which is in order, at its place."""
    result: list[V] = []
    taken = 0
    for place, item in placed:
        run = kept[taken : taken + max(place - len(result), 0)]
        taken += len(run)
        result += [*run, item]
    return [*result, *kept[taken:]]
