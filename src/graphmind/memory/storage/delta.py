"""What one change added and removed, with the places that let an undo put everything back where it was."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import msgspec

from graphmind.memory.facts.entity import Detail, Entity, Extra, Retired, extra_texts, texts_in
from graphmind.memory.graph import Graph, Triple, V, changed_both_ways


class Part(msgspec.Struct, omit_defaults=True):
    """What one of two graphs has and the other lacks. Each item starts with its place in its list."""

    entities: list[tuple[int, str, Entity]] = []
    observations: list[tuple[int, str, str]] = []  # Of entities that both have: place, entity name, text.
    relations: list[tuple[int, Triple, Extra]] = []
    details: list[tuple[int, str, Detail]] = []  # Likewise.

    def __bool__(self) -> bool:
        return bool(self.entities or self.observations or self.relations or self.details)

    def texts(self) -> Iterator[tuple[str, str]]:
        """Yields each text in this part, after the name of its entity."""
        for _, name, entity in self.entities:
            yield from ((name, text) for text in (name, *entity.texts()))
        yield from ((name, text) for _, name, text in self.observations)
        for _, (source, target, kind), extra in self.relations:
            yield from ((source, text) for text in (source, kind, *extra_texts(extra)))
            yield target, target
        yield from ((name, text) for _, name, detail in self.details for text in texts_in(detail))

    def retired_texts(self) -> Iterator[str]:
        """Yields each fact that this part retires."""
        return (detail.observation for _, _, detail in self.details if isinstance(detail, Retired))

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

    def new_texts(self) -> Iterator[tuple[str, str]]:
        """Yields the texts that the change writes and does not only move, each after the name of its entity."""
        moved = {text for _, text in self.removed.texts()}
        # A date, a pin or a contradiction only names a fact that the entity has.
        written = msgspec.structs.replace(self.added, details=[]).texts()
        retired = ((name, each.observation) for _, name, each in self.added.details if isinstance(each, Retired))
        return ((name, text) for name, text in (*written, *retired) if text not in moved)


def difference(before: Graph, after: Graph) -> Delta:
    new, old = changed_both_ways(after.entities, before.entities)
    new_relations, old_relations = changed_both_ways(after.relations, before.relations)
    added = with_entities(Part(relations=new_relations), new, before.entities)
    removed = with_entities(Part(relations=old_relations), old, after.entities)
    exposed = [triple for _, triple, _ in old_relations]
    if created := {name for _, name, _ in new if name not in before.entities}:
        exposed += [triple for triple in before.relations if triple[0] in created or triple[1] in created]
    return Delta(added, removed, [triple for triple in exposed if before.dangles(triple)])


def with_entities(part: Part, entities: Iterable[tuple[int, str, Entity]], others: Mapping[str, Entity]) -> Part:
    """Adds entities to the part. Of one that the other graph has too, it takes the facts and details that differ."""
    for place, name, entity in entities:
        if (other := others.get(name)) and _can_split(other, entity):
            part.observations += _lacking(other.observations, name, entity.observations)
            part.details += _lacking(other.details(), name, entity.details())
        else:
            part.entities.append((place, name, entity))
    return part


def _lacking(others: Sequence[V], name: str, items: Sequence[V]) -> list[tuple[int, str, V]]:
    known = set(others)
    return [(place, name, item) for place, item in enumerate(items) if item not in known]


def _can_split(one: Entity, other: Entity) -> bool:
    return (one.type, one.extra) == (other.type, other.extra) and not _reordered(one, other)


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
