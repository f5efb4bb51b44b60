"""What one change added and removed, with the places that let an undo put everything back where it was.

A delta has two forms. `difference` gives the one that the history keeps. There, an entity whose details changed is
removed and added whole, so that release 1.0, which knows no details, undoes the change without losing any. `by_fact`
turns that into single facts and details, which is what this version shows and undoes.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence

import msgspec

from graphmind.memory.facts.entity import Entity, Extra, extra_texts
from graphmind.memory.facts.model import Dated, Detail, Retired, texts_in
from graphmind.memory.graph import Graph, Triple, V, changed_both_ways


class Part(msgspec.Struct, omit_defaults=True):
    """What one of two graphs has and the other lacks. Each item starts with its place in its list."""

    entities: list[tuple[int, str, Entity]] = []
    observations: list[tuple[int, str, str]] = []  # Of entities that both have: place, entity name, text.
    relations: list[tuple[int, Triple, Extra]] = []
    details: list[tuple[int, str, Detail]] = []  # Likewise, and only after `by_fact`.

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

    def new_texts(self) -> Iterator[str]:
        """Yields the texts that the change writes, apart from those that it only moves."""
        moved = {text for _, text in self.removed.texts()}
        return (text for _, text in self.added.texts() if text not in moved)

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
    added, removed = Part(relations=new_relations), Part(relations=old_relations)
    split = {name for _, name, entity in new if _only_facts_differ(before.entities.get(name), entity)}
    for part, entities, others in ((added, new, before.entities), (removed, old, after.entities)):
        for place, name, entity in entities:
            if name in split:
                part.observations += _lacking(others[name].observations, name, entity.observations)
            else:
                part.entities.append((place, name, entity))
    exposed = [triple for _, triple, _ in removed.relations]
    if created := {name for _, name, _ in new if name not in before.entities}:
        exposed += [triple for triple in before.relations if triple[0] in created or triple[1] in created]
    return Delta(added, removed, [triple for triple in exposed if before.dangles(triple)])


def by_fact(delta: Delta) -> Delta:
    """Returns the delta with each entity that is on both sides split into the facts and details that differ."""
    before, after = ({name: entity for _, name, entity in part.entities} for part in (delta.removed, delta.added))
    return Delta(_split(delta.added, before), _split(delta.removed, after), delta.dangling)


def _split(part: Part, others: Mapping[str, Entity]) -> Part:
    split = Part(observations=list(part.observations), relations=part.relations)
    for place, name, entity in part.entities:
        if (other := others.get(name)) and _can_split(other, entity):
            split.observations += _lacking(other.observations, name, entity.observations)
            split.details += _lacking(other.details(), name, entity.details())
        else:
            split.entities.append((place, name, entity))
    return split


def _lacking(others: Sequence[V], name: str, items: Sequence[V]) -> list[tuple[int, str, V]]:
    known = set(others)
    return [(place, name, item) for place, item in enumerate(items) if item not in known]


def _only_facts_differ(old: Entity | None, new: Entity) -> bool:
    """Whether the facts alone are enough to undo the change. The date of an added fact goes when the fact does."""
    if old is None or not _can_split(old, new):
        return False
    held = set(old.observations)
    return old.details() == [each for each in new.details() if not isinstance(each, Dated) or each.observation in held]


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
