"""A graph as arrays of numbers. Only changed entities are analysed again; a search is a few passes over the arrays."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from graphmind.memory.chunks import ChunkCache
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.text.words import Vocabulary

Scores = NDArray[np.float32]
Places = NDArray[np.intp]

# An entity is one run of terms, in which these mark where each of its strings starts.
_NAME, _TYPE, _FACT = -1, -2, -3
_NAME_MARK, _TYPE_MARK, _FACT_MARK = (array("i", [mark]).tobytes() for mark in (_NAME, _TYPE, _FACT))


class TermMatches(NamedTuple):
    rows: Places  # The strings that hold a term,
    repeats: Places  # how often each of those does,
    opening: Places  # and the strings that start with one.


class Texts(NamedTuple):
    """Many strings as spans, in order, of one array of terms."""

    terms: NDArray[np.int32]
    starts: Places
    lengths: Places

    def matches(self, terms: Sequence[int]) -> TermMatches:
        wanted = self.terms == terms[0] if terms else np.zeros(0, np.bool_)
        for term in terms[1:]:
            wanted |= self.terms == term
        places = np.flatnonzero(wanted)
        if not len(places):
            return TermMatches(places, places, places)
        rows = np.searchsorted(self.starts, places, "right") - 1
        offsets = places - self.starts[rows]
        inside = (offsets >= 0) & (offsets < self.lengths[rows])
        rows, offsets = rows[inside], offsets[inside]
        firsts = np.flatnonzero(np.concatenate(([True], rows[1:] != rows[:-1], [True])) if len(rows) else [True])
        return TermMatches(rows[firsts[:-1]], firsts[1:] - firsts[:-1], rows[offsets == 0])

    def packed(self) -> "Texts":
        """Returns the texts without what lies between the spans, which makes a few short strings quicker to search."""
        starts = np.cumsum(self.lengths) - self.lengths
        places = np.repeat(self.starts - starts, self.lengths) + np.arange(self.lengths.sum())
        return Texts(self.terms[places], starts, self.lengths)


class Entities:
    """Facts are numbered in the file's order. An entity without observations has one blank fact, to be found by."""

    def __init__(self, names: list[str], encoded: bytes) -> None:
        self.names = names
        stream = np.frombuffer(encoded, np.int32)
        marked = np.flatnonzero(stream < 0)
        marks = stream[marked]
        lengths = np.diff(marked, append=len(stream)) - 1
        name_texts, type_texts, self.fact_texts = (
            Texts(stream, marked[marks == kind] + 1, lengths[marks == kind]) for kind in (_NAME, _TYPE, _FACT)
        )
        self.name_texts, self.type_texts = name_texts.packed(), type_texts.packed()
        self.owners = (np.cumsum(marks == _NAME) - 1)[marks == _FACT]
        self.fact_counts = np.bincount(self.owners, minlength=len(names))
        self.first_facts = np.cumsum(self.fact_counts) - self.fact_counts
        self.average_length = max(float(self.fact_texts.lengths.mean()), 1) if names else 1
        # For a distance of one and of two: whether each fact and the one that far on belong to the same entity.
        self.together = [self.owners[distance:] == self.owners[:-distance] for distance in (1, 2)]

    def facts_of(self, entity: int) -> slice:
        return slice(self.first_facts[entity], self.first_facts[entity] + self.fact_counts[entity])

    def spread(self, scores: Scores) -> Scores:
        """Returns for each fact its entity's score."""
        spread: Scores = scores.take(self.owners)
        return spread


class Relations:
    """The ends of each relation as places among the entities; a missing end is one past the last."""

    def __init__(self, graph: Graph, vocabulary: Vocabulary) -> None:
        self.triples = list(graph.relations)
        self.sources, self.targets = (
            np.fromiter(map(graph.places.get, map(itemgetter(end), self.triples), repeat(len(graph.entities))), np.intp)
            for end in (0, 1)
        )
        numbers: dict[str, int] = defaultdict(lambda: len(numbers))
        self.types = np.fromiter(map(numbers.__getitem__, map(itemgetter(2), self.triples)), np.intp)
        encoded = [vocabulary.encode(kind) for kind in numbers]
        lengths = np.array([len(terms) // 4 for terms in encoded], np.intp)
        self.type_texts = Texts(np.frombuffer(b"".join(encoded), np.int32), np.cumsum(lengths) - lengths, lengths)

    def touching(self, entity: int) -> Places:
        ends, places = self._by_end
        return places[ends.searchsorted(entity) : ends.searchsorted(entity, "right")]

    @cached_property
    def _by_end(self) -> tuple[Places, Places]:
        ends = np.concatenate([self.sources, self.targets])
        order = np.argsort(ends, kind="stable")
        return ends[order], order % max(len(self.triples), 1)


class Index:
    def __init__(self, *, searches_names: bool = True) -> None:
        self._searches_names = searches_names
        self.vocabulary = Vocabulary()
        self.graph = Graph()
        self.entities = Entities([], b"")
        self.relations = Relations(self.graph, self.vocabulary)
        self._encoded = ChunkCache(self._encode)
        self._present: NDArray[np.bool_] | None = None
        self._times = ChunkCache(_times)

    def has(self, term: int) -> bool:
        """Whether the graph has the term now. The vocabulary also keeps the words of deleted facts."""
        if self._present is None:
            self._present = np.zeros(len(self.vocabulary.initials) + 3, np.bool_)  # Marks count from the end.
            self._present[self.entities.fact_texts.terms] = self._present[self.relations.type_texts.terms] = True
        return bool(self._present[term])

    def follow(self, graph: Graph) -> None:
        if graph is self.graph:
            return
        self._present = None
        followed, names = self.graph, self.entities.names
        # Emptied first, so that the old arrays are freed early and a failure leaves nothing stale.
        self.graph = Graph()
        if graph.entities is not followed.entities:
            self.entities = Entities([], b"")
            self.entities = Entities(list(graph.entities), b"".join(self._encoded.pieces(graph.entities)))
        if graph.relations is not followed.relations or self.entities.names != names:
            self.relations = Relations(graph, self.vocabulary)
        self.graph = graph

    def times(self) -> NDArray[np.float64]:
        """Returns each fact's date in seconds since 1970, or minus infinity if it has none."""
        return np.frombuffer(b"".join(self._times.pieces(self.graph.entities)), np.float64)

    def fact(self, number: int) -> tuple[str, Entity, str | None]:
        name, place = self.place(number)
        entity = self.graph.entities[name]
        return name, entity, entity.observations[place] if entity.observations else None

    def place(self, number: int) -> tuple[str, int]:
        """Returns the name of a fact's entity, and the fact's place there."""
        owner = self.entities.owners[number]
        return self.entities.names[owner], int(number - self.entities.first_facts[owner])

    def _encode(self, name: str, entity: Entity) -> bytes:
        encode = self.vocabulary.encode
        facts = _FACT_MARK.join(map(encode, entity.searched_texts()))
        named = encode(name) if self._searches_names else b""
        return b"".join((_NAME_MARK, named, _TYPE_MARK, encode(entity.type), _FACT_MARK, facts))


def seconds_of(date: str) -> float:
    return datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()


def _times(_: str, entity: Entity) -> bytes:
    dates = entity.dates or [None] * max(len(entity.observations), 1)
    return array("d", [seconds_of(date) if date else -np.inf for date in dates]).tobytes()


def best_places(scores: Scores, limit: int) -> Places:
    """Returns the places of the highest scores above zero; equal ones keep their order."""
    # Most scores are far below the best, and need no sorting.
    places = np.flatnonzero(scores > scores.max(initial=0) / 4)
    if len(places) < limit:
        places = np.flatnonzero(scores > 0)
    if len(places) > limit:
        # Sorting copes with many equal scores, on which partitioning slows down.
        places = places[scores[places] >= np.sort(scores[places])[-limit]]
    return places[np.argsort(-scores[places], kind="stable")[: min(limit, len(places))]]
