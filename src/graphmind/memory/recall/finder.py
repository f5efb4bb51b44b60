"""From a question to its best facts."""

import threading
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
from numpy.typing import NDArray

from graphmind.memory import answers
from graphmind.memory.answers import json_size
from graphmind.memory.closest import closest
from graphmind.memory.facts.overtaking import LIKELY, POSSIBLE
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Search
from graphmind.memory.limits import quoted
from graphmind.memory.reading.hits import Hits
from graphmind.memory.recall import encoder
from graphmind.memory.recall.embeddings import FactVectors
from graphmind.memory.recall.index import Index, Places, Scores, best_places, seconds_of
from graphmind.memory.recall.question import MOST_WORDS, content_words, search_words_of
from graphmind.memory.recall.ranking import Ranking, rank
from graphmind.memory.recall.recency import TIME_WORDS, Tense, raise_news, raise_overtaking, tense_of
from graphmind.memory.scopes import Scopes
from graphmind.text.wording import counted, listed

# A fact with less than this share of the best score is left out. By meaning, every fact has some score.
_FLOOR, _FLOOR_BY_MEANING = 0.1, 0.42
# How far the best fact must be ahead of general questions: for any answer, for a full one, and for one with no hint.
_RELATED, _LIKELY, _CLEAR = 0.16, 0.19, 0.3
_MOST_UNLIKELY = 3
_NONE: Places = np.zeros(0, np.intp)
# How long after work on vectors began a question still waits for it.
_WAIT_SECONDS = 5
_MOST_OVERTAKEN = 5
_TO_BRIEF = "For an overview of what is known, call brief."
_ONLY_NEAREST = "No fact clearly answers this. These are the nearest in meaning, and may be unrelated."


class Finder:
    """Answers questions from an index, which it keeps up to date with the graph."""

    def __init__(self, embeddings: FactVectors) -> None:
        self._embeddings = embeddings
        self._index = Index()
        self._lock = threading.Lock()

    def closest(self, scopes: Scopes, query: str) -> list[answers.Fact]:
        return self.recall(scopes, Search(query=query, limit=5, max_chars=2000, by_meaning=False), [])["facts"]

    def recall(self, scopes: Scopes, search: Search, notes: list[str]) -> answers.Recalled:
        graph, query = scopes.graph, search.query
        found: answers.Recalled = {"facts": [], "relations": []}
        if not graph.entities:
            return _noted({**found, "hint": _TO_BRIEF}, notes, search)
        near = None
        if search.by_meaning and encoder.enabled() and query.strip():
            near, more = self._embeddings.nearness(graph, query, _WAIT_SECONDS)
            notes += more
        with self._lock:
            index = self._index
            index.follow(graph)
            tense = tense_of(query)
            query_words = content_words(index, tense.subject)
            near = near if query_words else None
            hits = Hits(scopes, query_words)
            allowed = _allowed(index, search, notes)
            search_words = search_words_of(index, tense.subject, query_words)
            # "What changed last month?" has no subject, only a time.
            only_time = (tense.news or bool(search.since)) and not search_words and TIME_WORDS.issuperset(query_words)
            if only_time:
                ranking = Ranking(allowed, np.zeros(len(index.relations.triples), np.float32), np.zeros(0, np.uint16))
            else:
                ranking = rank(index, query_words, search_words, near)
            limit, hint = search.limit, None
            # A fact that has every word of the question is an answer, whatever its meaning.
            complete = ranking.words >= len(query_words)
            if near and not only_time and not allowed[complete].any():
                limit, hint = _as_far_as_clear(float((ranking.facts * allowed).max()) - near.general, limit)
            if tense.news and not (only_time and search.since):
                raise_news(index, ranking.facts)
            if not only_time:
                _keep_answers(ranking.facts, allowed, index=index, hits=hits, tense=tense, search=search)
                _drop_weak(ranking.facts, complete if near else None)
            if search.first and (known := allowed * _of_entities(index, search.first)).any():
                _put_first(ranking.facts, known, keeps_others=hint is None)
                limit, hint = search.limit, None
            if len(query_words) == MOST_WORDS:
                notes.append(f"Only the first {MOST_WORDS} words of the query were looked for.")
            if search.since and only_time:
                chosen = _newest(index, ranking.facts, search.limit)
            else:
                chosen = best_places(ranking.facts, min(limit, search.max_chars)) if limit else _NONE
            if (total := int(np.count_nonzero(ranking.facts > 0))) > limit == search.limit:
                found["total"] = total
            if hint := hint if len(chosen) else _TO_BRIEF:
                found["hint"] = hint
            answer = _Filler(_noted(found, notes, search), index, scopes, search.max_chars)
            answer.add_facts(chosen, ranking.facts, hits)
            answer.add_relations(ranking)
            return answer.recalled


def _as_far_as_clear(lead: float, limit: int) -> tuple[int, str | None]:
    """Returns how many facts to show, and a hint if they are in doubt. Some fact is always the nearest."""
    if lead < _LIKELY:
        limit = 0 if lead < _RELATED else min(limit, _MOST_UNLIKELY)
    return limit, _ONLY_NEAREST if lead < _CLEAR else None


def _drop_weak(scores: Scores, complete: NDArray[np.bool_] | None) -> None:
    """Sets to zero the facts that are far behind the best. By meaning, the `complete` ones stay."""
    if complete is None:
        scores[scores < _FLOOR * scores.max()] = 0
    else:
        scores[(scores < _FLOOR_BY_MEANING * scores.max()) & ~complete] = 0


def _of_entities(index: Index, names: Sequence[str]) -> Scores:
    return index.entities.spread(np.fromiter(map(set(names).__contains__, index.entities.names), np.float32))


def _put_first(scores: Scores, known: Scores, *, keeps_others: bool) -> None:
    lead = 1.01 * scores.max() or 1
    if not keeps_others:
        scores *= known
    scores += lead * known


def _keep_answers(scores: Scores, allowed: Scores, *, index: Index, hits: Hits, tense: Tense, search: Search) -> None:
    """Raises the facts that overtake the best ones, and sets to zero those that are not allowed."""
    # An old fact may lead to a new one, so facts from before `since` are dropped only afterwards.
    raise_overtaking(
        index, hits, best_places(scores if search.since else scores * allowed, _MOST_OVERTAKEN), scores, tense
    )
    scores *= allowed


def _allowed(index: Index, search: Search, notes: list[str]) -> Scores:
    """Returns 1 for each fact of the wanted type and time, and 0 for the others."""
    allowed = np.ones(len(index.entities.owners), np.float32)
    if search.entity_type:
        allowed *= index.entities.spread(_of_type(index.graph, search.entity_type, notes))
    if search.since:
        times = index.times()
        observed = index.entities.spread(
            np.fromiter((bool(e.observations) for e in index.graph.entities.values()), np.float32)
        )
        if undated := np.count_nonzero((times == -np.inf) * allowed * observed):
            notes.append(f"Left out for want of a date: {counted(int(undated), 'fact')}.")
        start = seconds_of(search.since)
        # A fact dated by its day alone counts from any time of that day.
        allowed *= (times >= start) | (times == start - start % 86400)
    return allowed


def _of_type(graph: Graph, entity_type: str, notes: list[str]) -> Scores:
    types = [entity.type for entity in graph.entities.values()]
    known = dict.fromkeys(types)
    wanted = {kind for kind in known if kind.casefold() == entity_type.casefold()}
    if not wanted:
        close = closest(entity_type, known) or list(known)
        notes.append(f"No entity has the type {quoted(entity_type)}. Try {listed([*map(quoted, close)])}.")
    return np.fromiter(map(wanted.__contains__, types), np.float32)


def _newest(index: Index, allowed: Scores, limit: int) -> Places:
    places = np.flatnonzero(allowed)
    return places[np.argsort(index.times()[places], kind="stable")[::-1][: min(limit, len(places))]]


def _noted(answer: answers.Recalled, notes: list[str], search: Search) -> answers.Recalled:
    """Returns the answer with the notes, or bare if they alone would break the budget."""
    noted: answers.Recalled = {**answer, "note": " ".join(notes)} if notes else answer
    return noted if answers.json_size(noted) <= search.max_chars else {"facts": [], "relations": []}


_MOST_WITH_LATER = 20


class _Filler:
    """Fills an answer with facts and then relations, while as JSON it stays within the caller's budget."""

    def __init__(self, recalled: answers.Recalled, index: Index, scopes: Scopes, max_chars: int) -> None:
        self.recalled = recalled
        self._index = index
        self._scopes = scopes
        self._max_chars = max_chars
        self._room = max_chars - json_size({**recalled, "truncated": True})
        self._shown: list[int] = []

    def add_facts(self, chosen: Places, scores: Scores, hits: Hits) -> None:
        numbers = chosen[: self._max_chars].tolist()
        # Weak guesses at a later fact are shown only beside the best hit.
        thresholds = chain([POSSIBLE], repeat(LIKELY, _MOST_WITH_LATER), repeat(None))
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
