"""From a question to an answer that fits the caller's budget."""

import threading
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec
import numpy as np

from graphmind import settings
from graphmind.memory import answers
from graphmind.memory.closest import closest
from graphmind.memory.graph import Graph
from graphmind.memory.limits import listed, quoted
from graphmind.memory.recall.index import Index, Places, Scores
from graphmind.memory.recall.question import MOST_WORDS, content_words, understand
from graphmind.memory.recall.ranking import rank
from graphmind.memory.recall.semantic import Meanings, fused

# A fact that scores less than this share of the best one only happens to have a common word.
_FLOOR = 0.1


class Finder:
    def __init__(self, graph_path: Path) -> None:
        self._index = Index()
        self._meanings = Meanings(graph_path)
        self._lock = threading.Lock()

    def recall(
        self, graph: Graph, query: str, limit: int, entity_type: str | None, max_chars: int, by_meaning: bool = True
    ) -> answers.Recalled:
        answer: answers.Recalled = {"facts": [], "relations": []}
        if not graph.entities or not query.strip():
            return answer
        similar = None
        notes: list[str] = []
        if by_meaning and settings.switch("GRAPHMIND_SEMANTIC"):
            similar, notes = self._meanings.similarities(graph, query)
        with self._lock:
            index = self._index
            index.follow(graph)
            spoken = content_words(index, query)
            scores, relation_scores = rank(index, understand(index, spoken))
            if len(spoken) == MOST_WORDS:
                notes.append(f"Only the first {MOST_WORDS} words of the query were looked for.")
            if similar is not None:
                scores = fused(index.entities, scores, similar)
            if entity_type:
                scores *= index.entities.spread(_of_type(graph, entity_type, notes))
            if notes:
                answer["note"] = " ".join(notes)
            chosen = _best(np.where(scores >= _FLOOR * scores.max(), scores, 0), min(limit, max_chars))
            _fill(answer, index, chosen, scores, relation_scores, spoken, max_chars)
        return answer


def _of_type(graph: Graph, entity_type: str, notes: list[str]) -> Scores:
    types = [entity.type for entity in graph.entities.values()]
    known = dict.fromkeys(types)
    wanted = {kind for kind in known if kind.casefold() == entity_type.casefold()}
    if not wanted:
        close = closest(entity_type, known) or list(known)
        notes.append(f"No entity has the type {quoted(entity_type)}. Try {listed([*map(quoted, close)])}.")
    return np.fromiter(map(wanted.__contains__, types), np.float32)


def _best(scores: Scores, limit: int) -> Places:
    """The places of the highest scores above zero; equal ones keep their order."""
    places = np.flatnonzero(scores > 0)
    if len(places) > limit:
        # Sorting copes with many equal scores, on which partitioning slows down.
        places = places[scores[places] >= np.sort(scores[places])[-limit]]
    return places[np.argsort(-scores[places], kind="stable")[:limit]]


def _fill(
    answer: answers.Recalled,
    index: Index,
    chosen: Places,
    scores: Scores,
    relation_scores: Scores,
    spoken: list[str],
    max_chars: int,
) -> None:
    """Facts first, then relations, while the answer as JSON stays within `max_chars`."""
    room = max_chars - _size({**answer, "truncated": True})
    facts = list(_facts(index, chosen, scores))
    cut = _size(facts) > room
    shown = []
    for number, fact in zip(chosen, facts, strict=True):
        if cut and fact["observation"]:
            # One long fact must not crowd out all the others.
            share = min(max(max_chars // min(len(facts), 4), 200), room - _size({**fact, "observation": ""}) - 1)
            fact["observation"] = _excerpt(fact["observation"], spoken, max(share, 40))
        if (size := _size(fact) + 1) <= room:
            room -= size
            answer["facts"].append(fact)
            shown.append(number)

    # Relations that match the question come first, then those whose ends are the best facts' entities.
    standing = np.zeros(len(index.entities.names) + 1, np.float32)
    np.maximum.at(standing, index.entities.owners[shown], scores[shown])
    touching = standing[index.relations.sources] + standing[index.relations.targets]
    places = _best(touching + 10 * relation_scores * (touching > 0), max_chars)
    for place in places:
        (relation,) = answers.relation_data([index.relations.triples[place]])
        if (room := room - _size(relation) - 1) < 0:
            break
        answer["relations"].append(relation)
    if cut or len(answer["relations"]) < len(places):
        answer["truncated"] = True


def _facts(index: Index, numbers: Iterable[int], scores: Scores) -> Iterator[answers.Fact]:
    for number in numbers:
        name, entity, text = index.fact(number)
        score = float(f"{scores[number]:.3g}")
        yield {"entityName": name, "entityType": entity.type, "observation": text, "score": score}


def _size(value: object) -> int:
    return len(msgspec.json.encode(value).decode())


def _excerpt(text: str, spoken: list[str], size: int) -> str:
    """At most `size` characters of JSON, from a little before the first word of the question."""
    if _size(text) - 2 <= size:
        return text
    lowered = text.lower()
    start = max(min((at for word in spoken if (at := lowered.find(word)) >= 0), default=0) - size // 4, 0)
    excerpt = ("…" if start else "") + text[start : start + size]
    while (excess := _size(excerpt) - 1 - size) > 0:
        excerpt = excerpt[: -max(excess // 6, 1)]
    return excerpt + ("" if text.endswith(excerpt.removeprefix("…")) else "…")
