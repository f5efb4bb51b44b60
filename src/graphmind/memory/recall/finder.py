"""From a question to its best facts."""

import threading
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from graphmind import settings
from graphmind.memory import answers
from graphmind.memory.closest import closest
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Search
from graphmind.memory.limits import listed, quoted
from graphmind.memory.reading.hits import Hits
from graphmind.memory.recall.answer import Answer
from graphmind.memory.recall.index import Index, Places, Scores, best_places, seconds_of
from graphmind.memory.recall.question import MOST_WORDS, SearchWord, content_words, search_words_of
from graphmind.memory.recall.ranking import Ranking, rank
from graphmind.memory.recall.recency import TIME_WORDS, Tense, raise_news, raise_overtaking, tense_of
from graphmind.memory.scopes import Scopes

if TYPE_CHECKING:
    from graphmind.memory.recall.semantic import Embeddings

# A fact that scores less than this share of the best one only happens to have a common word.
_FLOOR = 0.1
_MOST_OVERTAKEN = 5
_TO_BRIEF = "For an overview of what is known, call brief."


class Finder:
    """Answers questions from an index, which it keeps up to date with the graph."""

    def __init__(self, graph_paths: list[Path]) -> None:
        self._graph_paths = graph_paths
        self._index = Index()
        self._lock = threading.Lock()

    def closest(self, scopes: Scopes, query: str) -> list[answers.Fact]:
        return self.recall(scopes, Search(query=query, limit=5, max_chars=2000, by_meaning=False), [])["facts"]

    def recall(self, scopes: Scopes, search: Search, notes: list[str]) -> answers.Recalled:
        graph, query = scopes.graph, search.query
        found: answers.Recalled = {"facts": [], "relations": []}
        if not graph.entities:
            return _noted({**found, "hint": _TO_BRIEF}, notes, search)
        similar = None
        if query.strip() and search.by_meaning and settings.switch("GRAPHMIND_SEMANTIC"):
            similar, more = self._embeddings.similarities(graph, query)
            notes += more
        with self._lock:
            index = self._index
            index.follow(graph)
            tense = tense_of(query)
            query_words = content_words(index, tense.subject)
            hits = Hits(scopes, query_words)
            allowed = _allowed(index, search, notes)
            search_words = search_words_of(index, tense.subject, query_words)
            # "What changed last month?" has no subject, only a time.
            only_time = (tense.news or bool(search.since)) and not search_words and TIME_WORDS.issuperset(query_words)
            if only_time:
                ranking = Ranking(allowed, np.zeros(len(index.relations.triples), np.float32), [])
            else:
                ranking = _ranked(index, search_words, similar)
            if tense.news and not (only_time and search.since):
                raise_news(index, ranking.facts)
            if not only_time:
                _keep_answers(ranking.facts, allowed, index=index, hits=hits, tense=tense, search=search)
            if len(query_words) == MOST_WORDS:
                notes.append(f"Only the first {MOST_WORDS} words of the query were looked for.")
            if search.since and only_time:
                chosen = _newest(index, ranking.facts, search.limit)
            else:
                chosen = best_places(ranking.facts, min(search.limit, search.max_chars))
            if (total := int(np.count_nonzero(ranking.facts > 0))) > search.limit:
                found["total"] = total
            if not len(chosen):
                found["hint"] = _TO_BRIEF
            answer = Answer(_noted(found, notes, search), index, scopes, search.max_chars)
            answer.add_facts(chosen, ranking.facts, hits)
            answer.add_relations(ranking)
            return answer.recalled

    @cached_property
    def _embeddings(self) -> "Embeddings":
        from graphmind.memory.recall.semantic import Embeddings

        return Embeddings(self._graph_paths)


def _ranked(index: Index, search_words: list[SearchWord], similar: Scores | None) -> Ranking:
    ranking = rank(index, search_words)
    if similar is None:
        return ranking
    from graphmind.memory.recall.semantic import fused

    return ranking._replace(facts=fused(index.entities, ranking.facts, similar, ranking.path_ends))


def _keep_answers(scores: Scores, allowed: Scores, *, index: Index, hits: Hits, tense: Tense, search: Search) -> None:
    """Raises the facts that overtake the best ones, and sets to zero those that are no answer."""
    # An old fact may lead to a new one, so facts from before `since` are dropped only afterwards.
    raise_overtaking(
        index, hits, best_places(scores if search.since else scores * allowed, _MOST_OVERTAKEN), scores, tense
    )
    scores *= allowed
    scores[scores < _FLOOR * scores.max()] = 0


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
            notes.append(f"Left out for want of a date: {answers.counted(int(undated), 'fact')}.")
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
