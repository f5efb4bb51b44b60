"""Questions that are answered up to three relations away from the entity that they name.

"Which city is the reviewer of the payments service in?" names the service. Each further word is explained by a
relation's type, by an entity on the way, or by a fact at the end. A path counts for the words that it explains.
"""

import heapq
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from graphmind.memory.recall.index import Index, Places, Scores

_MOST_STARTS = 3
_MOST_RELATIONS = 300
_MOST_PATHS = 6
# What the named entity's facts have from a word already, through their own relations.
_ALREADY_COUNTED = 0.75
# For each relation that no word of the question asks for.
_UNASKED = 0.6
_GAIN = attrgetter("gain")

Preference = Callable[[slice], Scores]


class WordMatches(NamedTuple):
    rarity: float
    facts: Places  # The facts that have the word,
    scores: Scores  # and what it is worth to each.
    named: Places  # The entities that have it in their name,
    typed: Places  # or in their type,
    kinds: Places  # and the types of relation that have it.


class _Path(NamedTuple):
    entities: tuple[int, ...]
    explained: frozenset[int]  # Places among the question's words, those of the first entity's name too.
    gain: float
    asked: bool  # Whether a word asks for the last step.


def raise_path_ends(index: Index, words: list[WordMatches], total: Scores, preference: Preference) -> dict[int, int]:
    """Raises in `total` the best fact at the end of each good path, and returns for each the path's first entity.

    Where no word picks one of the last entity's facts, `preference` does.
    """
    if len(words) < 2 or not index.relations.triples:
        return {}
    walker = _Walker(index, words)
    raised: dict[int, tuple[float, int]] = {}
    for start in walker.starts():
        floor = float(total[index.entities.facts_of(start.entities[0])].min())
        counted = walker.counted_for(start)
        paths = ring = heapq.nlargest(_MOST_PATHS, walker.steps(start, counted), key=_GAIN)
        for may_be_unasked in (True, False):
            steps = (
                step
                for path in ring
                for step in walker.steps(path, counted)
                if step.asked or (may_be_unasked and path.asked)
            )
            ring = heapq.nlargest(_MOST_PATHS, steps, key=_GAIN)
            paths = [*paths, *ring]
        for path in paths:
            if found := walker.best_fact(path, preference, counted):
                fact, gain = found
                raised[fact] = max(raised.get(fact, (0, 0)), (floor + path.gain + gain, start.entities[0]))
    higher = {fact: end for fact, end in raised.items() if end[0] > total[fact]}
    total[list(higher)] = [score for score, _ in higher.values()]
    return {fact: start for fact, (_, start) in higher.items()}


class _Walker:
    def __init__(self, index: Index, words: list[WordMatches]) -> None:
        self._index = index
        self._words = words
        self._by_kind: dict[int, set[int]] = {}
        self._describes = np.zeros((len(words), len(index.entities.names)), np.bool_)
        for place, word in enumerate(words):
            self._describes[place, word.named] = self._describes[place, word.typed] = True
            for kind in word.kinds.tolist():
                self._by_kind.setdefault(kind, set()).add(place)

    def starts(self) -> Iterator[_Path]:
        """Yields the entities whose names the question has most of."""
        lengths = self._index.entities.name_texts.lengths
        scores = np.zeros(len(lengths), np.float32)
        for word in self._words:
            scores[word.named] += word.rarity * (0.8 + 0.2 / lengths[word.named])
        likely = np.flatnonzero((scores > 0) & (scores >= 0.7 * scores.max()))
        for entity in likely[np.argsort(-scores[likely], kind="stable")[:_MOST_STARTS]].tolist():
            yield _Path((entity,), frozenset(self._describing(entity)), gain=0, asked=True)

    def counted_for(self, start: _Path) -> set[int]:
        return {word for kind, _ in self._neighbours(start.entities[0]) for word in self._by_kind.get(kind, ())}

    def steps(self, path: _Path, counted: set[int]) -> Iterator[_Path]:
        for kind, entity in self._neighbours(path.entities[-1]):
            if entity not in path.entities:
                new = self._by_kind.get(kind, set()).union(self._describing(entity)) - path.explained
                gain = sum(self._worth(word, counted) for word in new)
                gain *= 1 if path.asked else _UNASKED
                yield _Path(
                    (*path.entities, entity),
                    path.explained | new,
                    (path.gain + gain) * (1 if new else _UNASKED),
                    asked=bool(new),
                )

    def best_fact(self, path: _Path, preference: Preference, counted: set[int]) -> tuple[int, float] | None:
        """Returns the fact of the path's last entity that has most of the remaining words, and what they add."""
        facts = self._index.entities.facts_of(path.entities[-1])
        gains = np.zeros(facts.stop - facts.start, np.float32)
        for place, word in enumerate(self._words):
            if place not in path.explained:
                inside = slice(word.facts.searchsorted(facts.start), word.facts.searchsorted(facts.stop))
                if inside.start < inside.stop:
                    gains[word.facts[inside] - facts.start] += self._worth(place, counted) * word.scores[inside]
        if not (path.gain or gains.any()):
            return None
        best = int((gains if gains.any() else preference(facts)).argmax())
        return int(facts.start) + best, float(gains[best]) * (1 if path.asked else _UNASKED)

    def _worth(self, word: int, counted: set[int]) -> float:
        return self._words[word].rarity * (1 - _ALREADY_COUNTED * (word in counted))

    def _describing(self, entity: int) -> list[int]:
        return [place for place, described in enumerate(self._describes[:, entity].tolist()) if described]

    def _neighbours(self, entity: int) -> Iterator[tuple[int, int]]:
        """Yields the type and the other end of an entity's relations, first those whose type the question has."""
        relations = self._index.relations
        places = relations.touching(entity)
        if len(places) > _MOST_RELATIONS:
            unasked = ~np.isin(relations.types[places], list(self._by_kind))
            places = places[np.argsort(unasked, kind="stable")[:_MOST_RELATIONS]]
        others = relations.sources[places] + relations.targets[places] - entity
        pairs = zip(relations.types[places].tolist(), others.tolist(), strict=True)
        return ((kind, other) for kind, other in pairs if other < len(self._index.entities.names))
