"""The graph in memory. Nothing here is changed in place, so readers need no lock and a failed edit leaves no trace."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from operator import attrgetter
from typing import Literal, TypeVar

from graphmind.memory.facts.entity import Detail, Entity, Extra

K = TypeVar("K")
V = TypeVar("V")

Layout = Literal["json", "jsonl"]
Triple = tuple[str, str, str]  # from, to, relationType

_COMPARED_AT_ONCE = 256


class RelationIndex:
    """The relations at each name, found without a scan and given in the file's order."""

    def __init__(self, relations: Iterable[Triple]) -> None:
        self._triples = list(relations)
        self._places: dict[str, list[int]] = defaultdict(list)
        for place, (source, target, _) in enumerate(self._triples):
            self._places[source].append(place)
            if target != source:
                self._places[target].append(place)

    def degree(self, name: str) -> int:
        return len(self._places.get(name, ()))

    def touching(self, names: Iterable[str]) -> list[Triple]:
        places = {place for name in names for place in self._places.get(name, ())}
        return [self._triples[place] for place in sorted(places)]

    def between(self, names: Collection[str]) -> list[Triple]:
        return [triple for triple in self.touching(names) if triple[0] in names and triple[1] in names]


@dataclass(frozen=True)
class Graph:
    entities: Mapping[str, Entity] = field(default_factory=dict)
    relations: Mapping[Triple, Extra] = field(default_factory=dict)
    layout: Layout = "json"
    extra: Extra = ()
    foreign: tuple[str, ...] = ()  # JSON Lines records of other programs.
    repeated: tuple[str, ...] = ()  # Names that the file lists more than once.
    leftovers: tuple[tuple[str, Detail], ...] = ()  # Dates and pins whose fact is gone, each with its entity's name.

    def edited(
        self, entities: Mapping[str, Entity] | None = None, relations: Mapping[Triple, Extra] | None = None
    ) -> "Graph":
        graph = replace(
            self,
            entities=self.entities if entities is None else entities,
            relations=self.relations if relations is None else relations,
        )
        if relations is None and "links" in vars(self):
            vars(graph)["links"] = self.links
        return graph

    def sharing(self, older: "Graph") -> "Graph":
        """Returns the same graph, made of the older one's objects where equal, so that memory holds them once."""
        return self.edited(_shared(self.entities, older.entities), _shared(self.relations, older.relations))

    def as_written(self) -> "Graph":
        """Returns the graph as a write leaves it: with each name once, and without leftovers."""
        return replace(self, repeated=(), leftovers=()) if self.untidy else self

    @property
    def untidy(self) -> bool:
        return bool(self.repeated or self.leftovers)

    @property
    def dated(self) -> bool:
        return any(map(attrgetter("dates"), self.entities.values()))

    @cached_property
    def links(self) -> RelationIndex:
        return RelationIndex(self.relations)

    @cached_property
    def places(self) -> dict[str, int]:
        return dict(zip(self.entities, range(len(self.entities)), strict=True))

    def dangles(self, triple: Triple) -> bool:
        return triple[0] not in self.entities or triple[1] not in self.entities


def _shared(table: Mapping[K, V], older: Mapping[K, V]) -> Mapping[K, V]:
    if not older:
        return table
    changed = {key: value for _, key, value in changed_records(table, older)}
    shared = {**older, **changed} if changed else older
    return shared if list(shared) == list(table) else {key: shared[key] for key in table}


def changed_records(table: Mapping[K, V], other: Mapping[K, V]) -> list[tuple[int, K, V]]:
    """Returns the records of `table`, with their places, that `other` lacks or has with another value."""
    return changed_both_ways(table, other)[0]


def changed_both_ways(
    table: Mapping[K, V], other: Mapping[K, V]
) -> tuple[list[tuple[int, K, V]], list[tuple[int, K, V]]]:
    """Returns the changed records of `table`, and those of `other`."""
    ours: list[tuple[int, K, V]] = []
    theirs: list[tuple[int, K, V]] = []
    if table is other:
        return ours, theirs
    keys, values, other_keys, other_values = list(table), list(table.values()), list(other), list(other.values())
    same_keys = keys == other_keys
    for start in range(0, max(len(keys), len(other_keys)), _COMPARED_AT_ONCE):
        # An edit leaves most records as the same objects in the same places, which compare at once.
        part = slice(start, start + _COMPARED_AT_ONCE)
        if (not same_keys and keys[part] != other_keys[part]) or values[part] != other_values[part]:
            ours += (each for each in zip(count(start), keys[part], values[part]) if other.get(each[1]) != each[2])
            records = zip(count(start), other_keys[part], other_values[part])
            theirs += (each for each in records if table.get(each[1]) != each[2])
    return ours, theirs
