"""Filling an answer of `recall`: facts first, then relations, while as JSON it stays within the caller's budget."""

from itertools import chain, repeat

import numpy as np

from graphmind.memory import answers
from graphmind.memory.answers import json_size
from graphmind.memory.facts.overtaking import LIKELY, POSSIBLE
from graphmind.memory.reading.hits import Hits
from graphmind.memory.recall.index import Index, Places, Scores, best_places
from graphmind.memory.recall.ranking import Ranking
from graphmind.memory.scopes import Scopes

_MOST_OVERTAKEN = 20


class Answer:
    def __init__(self, recalled: answers.Recalled, index: Index, scopes: Scopes, max_chars: int) -> None:
        self.recalled = recalled
        self._index = index
        self._scopes = scopes
        self._max_chars = max_chars
        self._room = max_chars - json_size({**recalled, "truncated": True})
        self._shown: list[int] = []

    def add_facts(self, chosen: Places, scores: Scores, hits: Hits) -> None:
        numbers = chosen[: self._max_chars].tolist()
        # Mere possibilities are worth reading only beside the best hit.
        thresholds = chain([POSSIBLE], repeat(LIKELY, _MOST_OVERTAKEN), repeat(None))
        facts = [
            hits.fact(*self._index.place(number), float(scores[number]), later_from)
            for number, later_from in zip(numbers, thresholds, strict=False)
        ]
        cut = json_size(facts) > self._room
        for number, fact in zip(numbers, facts, strict=True):
            if cut and fact["observation"]:
                # One long fact must not crowd out all the others.
                share = max(self._max_chars // min(len(facts), 4), 200)
                share = min(share, self._room - json_size({**fact, "observation": ""}) - 1)
                fact["observation"] = hits.excerpt(fact["observation"], max(share, 40))
            if self._fits(fact):
                self.recalled["facts"].append(fact)
                self._shown.append(number)
        if cut:
            self.recalled["truncated"] = True

    def add_relations(self, ranking: Ranking) -> None:
        """Adds first the relations that match the question, then those whose ends are the best facts' entities."""
        entities, relations = self._index.entities, self._index.relations
        standing = np.zeros(len(entities.names) + 1, np.float32)
        np.maximum.at(standing, entities.owners[self._shown], ranking.facts[self._shown])
        touching = standing[relations.sources] + standing[relations.targets]
        for place in best_places(touching + 10 * ranking.relations * (touching > 0), self._max_chars):
            triple = relations.triples[place]
            relation: answers.ScopedRelation = {"from": triple[0], "to": triple[1], "relationType": triple[2]}
            if scope := self._scopes.of_relation(triple):
                relation["scope"] = scope
            if not self._fits(relation):
                self.recalled["truncated"] = True
                break
            self.recalled["relations"].append(relation)

    def _fits(self, item: object) -> bool:
        """Takes the room for an item, if there is enough."""
        if (size := json_size(item) + 1) > self._room:
            return False
        self._room -= size
        return True
