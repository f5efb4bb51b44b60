"""The facts that clearly bear on a text which asks nothing of the memory, such as a prompt to an assistant.

A hook runs this in a new process for each prompt, so it builds no index, and loads NumPy only if there is a model.
"""

import heapq
import math
import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice, pairwise
from typing import TYPE_CHECKING

from graphmind.memory import answers
from graphmind.memory.answers import json_size
from graphmind.memory.facts.overtaking import LIKELY
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Search
from graphmind.memory.reading.hits import Hits
from graphmind.memory.recall import encoder
from graphmind.memory.scopes import Scopes
from graphmind.memory.text.likeness import terms
from graphmind.memory.text.words import stem

if TYPE_CHECKING:
    from graphmind.memory.recall.embeddings import FactVectors, Nearness

VECTORS_MISSING = "Some facts were searched by words only: their vectors are still being made."

# Words that any request may have, whatever it is about.
_FILLER = frozenset(
    map(
        stem,
        """add answer around back bad best better big call case change check come continue create day different
        example explain find first fix full get give go good great help high idea instead keep know large last left
        let like little long look low made make mean move need new next now ok okay old one part place please point
        problem put question read really remove right say see set short show side simple small start step still stop
        sure take tell thank thing think three time today try turn two understand update use want way week work write
        wrong year yes no not never without only up down from before after above below over under off""".split(),
    )
)
# Words that any request to a programmer may have.
_PROGRAMMING_WORDS = frozenset(
    map(
        stem,
        """app argument array block bug build class code command comment constant convert data error fail file folder
        function helper implement import input item line list logic loop method module name note number object open
        order output print process project python refactor rename result return run script sort string system table
        test text thread type unused user value variable version""".split(),
    )
)
_COMMONPLACE = _FILLER | _PROGRAMMING_WORDS
# A fact must reach this many points, for the words that it or its entity's name shares with the prompt.
_ENOUGH = 2
_EMPTY, _COMMON, _ORDINARY, _PROPER, _SIDE_BY_SIDE = 0.2, 0.45, 1, 2, 0.8
# With more than this share of what the prompt says, a fact is likelier to be about the same thing.
_MUCH_OF_THE_PROMPT = 0.4
_NEAR_THE_BEST = 0.5
# By meaning, the nearest fact must be this far ahead of a share of the nearest ordinary prompt.
_LEAD, _OF_ORDINARY = 0.08, 0.5
# Among more facts, some are nearer by chance.
_FEW_FACTS, _LEAD_PER_DOUBLING = 150, 0.014
_LEAST_SIMILAR = 0.12
# The share of the nearest fact's similarity that another needs.
_NEAR_THE_NEAREST = 0.6
_ENCODED_CHARS = 1000
# A larger model, or more vectors, take longer to load than a hook has.
_LARGEST_MODEL, _MOST_VECTORS = 100 * 10**6, 60_000
_READ_CHARS, _MOST_TERMS = 4000, 100
_MOST_ENTITIES, _MOST_READ, _MOST_FACTS, _LONGEST = 20, 100, 5, 500
_PROPER_WORD = re.compile(r"(?<=[^\s.:!?] )[^\W\d]*[A-Z]\S*|\b[A-Z]\w*[A-Z]\S*|\b\w+_\w+")


def relevant(scopes: Scopes, search: Search, embeddings: Callable[[], "FactVectors"]) -> answers.Recalled:
    """Returns the facts that share enough words with the text, and then those that are near it in meaning."""
    graph = scopes.graph
    relevance = _Relevance(search.query, graph)
    hits = Hits(scopes, relevance.beginnings)
    scored = ((score, name, place) for name in relevance.likely for score, place in relevance.clear_facts(name))
    best = heapq.nlargest(_MOST_FACTS, (each for each in scored if _is_wanted(graph, *each[1:], search)))
    found = {(name, place): score for score, name, place in best if score >= _NEAR_THE_BEST * best[0][0]}
    answer: answers.Recalled = {"facts": [], "relations": []}
    if files := _model_for(graph):
        near, behind = embeddings().nearness_at_once(graph, _ends_of(search.query, _ENCODED_CHARS), files)
        if behind and search.max_chars >= json_size({**answer, "note": VECTORS_MISSING}):
            answer["note"] = VECTORS_MISSING
        for score, name, place in _nearest(graph, near, search) if near else ():
            found.setdefault((name, place), score)
    for (name, place), score in islice(found.items(), min(search.limit, _MOST_FACTS)):
        fact = hits.fact(name, place, score, later_from=LIKELY)
        fact["observation"] = hits.excerpt(fact["observation"] or "", _LONGEST)
        if json_size(answer) + json_size(fact) < search.max_chars:
            answer["facts"].append(fact)
    return answer


def _model_for(graph: Graph) -> encoder.ModelFiles | None:
    facts = sum(len(entity.observations) for entity in graph.entities.values())
    files = encoder.model_in_use() if 0 < facts <= _MOST_VECTORS else None
    return files if files and files.weights.stat().st_size <= _LARGEST_MODEL else None


def _nearest(graph: Graph, near: "Nearness", search: Search) -> Iterator[tuple[float, str, int]]:
    """Yields the score, entity and place of the nearest facts, unless the text is one that any project might get."""
    lead = _LEAD + _LEAD_PER_DOUBLING * math.log2(max(len(near.facts) / _FEW_FACTS, 1))
    if (best := float(near.facts.max())) < lead + _OF_ORDINARY * near.ordinary:
        return
    names = list(graph.entities)
    starts = [0, *accumulate(len(entity.observations) or 1 for entity in graph.entities.values())]
    (numbers,) = (near.facts >= max(_LEAST_SIMILAR, _NEAR_THE_NEAREST * best)).nonzero()
    for number in numbers[(-near.facts[numbers]).argsort(kind="stable")[:_MOST_READ]].tolist():
        owner = bisect(starts, number) - 1
        name, place = names[owner], number - starts[owner]
        if graph.entities[name].observations and _is_wanted(graph, name, place, search):
            yield float(near.facts[number]), name, place


def _ends_of(prompt: str, size: int) -> str:
    """In a long prompt, the request stands before or after what was pasted."""
    return prompt if len(prompt) <= size else f"{prompt[: size // 2]} {prompt[-size // 2 :]}"


def _is_wanted(graph: Graph, name: str, place: int, search: Search) -> bool:
    entity = graph.entities[name]
    date = (entity.dates and entity.dates[place]) or ""
    recent = not search.since or (bool(date) and date >= search.since[: len(date)])
    return recent and (search.entity_type or entity.type).casefold() == entity.type.casefold()


class _Relevance:
    def __init__(self, prompt: str, graph: Graph) -> None:
        prompt = _ends_of(prompt, _READ_CHARS)
        if len(sequence := _sequence(prompt)) > _MOST_TERMS:
            del sequence[_MOST_TERMS // 2 : -_MOST_TERMS // 2]
        self._graph = graph
        self._terms = set().union(*sequence)
        self._pairs = _pairs(sequence)
        self._proper = terms(" ".join(_PROPER_WORD.findall(prompt)))
        # A long text has some words in common with anything.
        self._enough = _ENOUGH + max(len(self._terms) - 15, 0) / 20

        # A stem, less a last letter that stemming may have changed, begins each form of its word.
        starts = {term: re.sub("(?<=...)[eiy]$", "", term) for term in sorted(self._terms - _FILLER)}
        self.beginnings = list(starts.values())
        texts = {name: " ".join([name, *each.searched_texts()]).casefold() for name, each in graph.entities.items()}
        holders = {term: [name for name, text in texts.items() if start in text] for term, start in starts.items()}
        self._rarity = {term: math.log(1 + len(texts) / len(names)) for term, names in holders.items() if names}
        # What much of a large memory speaks of is commonplace there.
        self._common = _COMMONPLACE | {term for term, names in holders.items() if len(names) > max(20, len(texts) / 20)}
        promise: Counter[str] = Counter()
        for term, names in holders.items():
            for name in names:
                promise[name] += round(100 * self._rarity[term]) * (2 if starts[term] in name.casefold() else 1)
        self.likely = [name for name, _ in promise.most_common(_MOST_ENTITIES)]

    def clear_facts(self, name: str) -> Iterator[tuple[float, int]]:
        """Yields the score and place of each of the entity's facts that clearly bears on the prompt."""
        named, of_name = terms(name), self._worth_of_name(name)
        texts = [text[:_READ_CHARS] for text in self._graph.entities[name].searched_texts()]
        held = [sum(start in text.casefold() for start in self.beginnings) for text in texts]
        for place in heapq.nlargest(_MOST_READ, reversed(range(len(texts))), key=held.__getitem__):
            sequence = _sequence(texts[place])
            said = self._terms & set().union(*sequence)
            shared = said - named
            proper = terms(" ".join(_PROPER_WORD.findall(texts[place])))
            points = of_name + sum(self._worth(term, term in proper) for term in shared)
            points += self._weight(said & named) / 2
            points += _SIDE_BY_SIDE * sum(self._weight(pair) / 2 for pair in self._pairs & _pairs(sequence))
            covered = self._weight(said | (named & self._terms)) / self._weight(self._terms)
            points *= 1 + max(covered - _MUCH_OF_THE_PROMPT, 0) / 2
            if points >= self._enough:
                yield points + sum(self._rarity.get(term, 0) for term in shared | (named & self._terms)) / 10, place

    def _weight(self, some: Iterable[str]) -> float:
        return sum(self._worth(term, is_proper=False) for term in some)

    def _worth(self, term: str, is_proper: bool) -> float:
        if term in _FILLER or len(term) < 2 or (term.isdigit() and len(term) < 3):
            return _EMPTY
        if term in self._common:
            return _COMMON
        return _PROPER if is_proper and term in self._proper else _ORDINARY

    def _worth_of_name(self, name: str) -> float:
        parts = terms(re.sub(r"[-_./]", " ", name))
        shared = (parts | terms(name)) & self._terms
        if parts and parts <= shared and (len(parts) > 1 or not parts <= _COMMONPLACE):
            return _PROPER
        return min(sum(self._worth(term, is_proper=name[:1].isupper()) for term in shared), _PROPER)


def _sequence(text: str) -> list[frozenset[str]]:
    return [found for chunk in text.split() if (found := terms(chunk))]


def _pairs(sequence: list[frozenset[str]]) -> set[tuple[str, str]]:
    return {(min(first), min(second)) for first, second in pairwise(sequence)}
