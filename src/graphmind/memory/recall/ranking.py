"""How well each fact answers a question: its nearness in meaning, plus a small multiple of its score for words.

The score for words is BM25, helped by what surrounds the fact.
"""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, SupportsInt

import numpy as np
from numpy.typing import NDArray

from graphmind.memory.recall.index import Entities, Index, Places, Scores, TermMatches
from graphmind.memory.recall.paths import WordMatches, raise_path_ends
from graphmind.memory.recall.question import SearchWord, besides_names

if TYPE_CHECKING:
    from graphmind.memory.recall.embeddings import Nearness

# BM25's k1 and b. Facts are short, so their length matters less than a document's.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.4
# What a word is worth outside the fact, where inside it is worth about 1. Each word counts where it is worth most.
_IN_NAME, _IN_TYPE, _IN_RELATION_TYPE = 1.2, 0.6, 0.6
# By distance: a fact often goes on from the ones before it, and less often leads up to the ones after.
_IN_EARLIER_FACT, _IN_LATER_FACT = (0.6, 0.45), (0.35, 0.2)
# Shares of other facts' whole scores.
_OF_NEIGHBOUR, _OF_ENTITYS_BEST = 0.15, 0.2
# The share of a word's worth in the fact that counts on top, when its entity's name has the word too.
_IN_BOTH = 0.15
# A fact or a name that opens with a word of the question is about that thing, and does not just mention it.
_AS_SUBJECT = 0.3
# What one rare word adds to a similarity, once some fact has this share of the question's words, or so many.
_OF_RARE_WORD, _ENOUGH_OF_QUESTION, _ENOUGH_WORDS = 0.26, 0.55, 3


class Ranking(NamedTuple):
    facts: Scores
    relations: Scores
    words: NDArray[np.uint16]  # How many of the question's words each fact has.


def rank(index: Index, query_words: list[str], search_words: list[SearchWord], near: "Nearness | None") -> Ranking:
    """Returns a score for every fact and every relation."""
    ranking, matches = _by_words(index, search_words)
    scores = ranking.facts
    if near is None:
        raise_path_ends(index, matches, scores, preference=scores.__getitem__)
        return ranking
    # The whole question is mostly about where a path starts. What it asks of the end is in its other words.
    rest = besides_names(index, query_words) if any(len(word.kinds) for word in matches) else ""
    starts = raise_path_ends(index, matches, scores, partial(near.to_other, rest) if rest else near.facts.__getitem__)
    # If no fact has much of the question, the words that some do have are likely to be chance.
    share = min(int(ranking.words.max()) / min(len(query_words) * _ENOUGH_OF_QUESTION, _ENOUGH_WORDS), 1)
    meaning = near.facts.copy()
    # A fact at the end of a path is unlike the question, so it takes the similarity of the path's start.
    for end, start in starts.items():
        meaning[end] = max(meaning[end], share * near.facts[index.entities.facts_of(start)].max())
    # The score of a rare word grows with the logarithm of the graph's size.
    scores *= _OF_RARE_WORD * share**4 / math.log(max(len(scores), 30))
    if len(near.waiting) and scores.any():
        # Until a fact has its vector, its words stand in for its meaning.
        scores[near.waiting] *= 1 + max(near.facts.max(), _OF_RARE_WORD) / scores.max()
    scores += meaning
    return ranking


def _by_words(index: Index, search_words: list[SearchWord]) -> tuple[Ranking, list[WordMatches]]:
    entities, relations = index.entities, index.relations
    count = len(entities.owners)
    total, own_total = np.zeros((2, count), np.float32)
    relation_total = np.zeros(len(relations.triples), np.float32)
    words_matched = np.zeros(count, np.uint16)
    subject = np.zeros(count, np.bool_)
    named_subject = np.zeros(len(entities.names), np.bool_)
    matches = []

    for word in search_words:
        own, rows, opening = _fact_scores(entities, word)
        subject[opening] = True
        named, _, opening = entities.name_texts.matches(word.terms)
        named_subject[opening] = True
        if word.long_forms:
            named = np.union1d(named, word.long_forms[1])
            named_subject[word.long_forms[1]] = True
        any_form = (*word.terms, *word.related)
        typed, kinds = entities.type_texts.matches(word.terms).rows, relations.type_texts.matches(any_form).rows
        heading, relation_scores = _entity_scores(index, named=named, typed=typed, kinds=kinds)
        direct = np.maximum(own, entities.spread(heading)) if len(named) + len(typed) + len(kinds) else own
        rarity = word.weight * _rarity(np.count_nonzero(direct > 0), count)
        if len(named):
            direct[rows] += _IN_BOTH * own[rows] * np.isin(entities.owners[rows], named, kind="table")
        words_matched += np.uint16(word.spans) * (direct > 0)
        total += rarity * np.maximum(direct, around(entities, own, rows))
        own_total[rows] += rarity * own[rows]
        relation_total += rarity * relation_scores
        matches.append(WordMatches(rarity, facts=rows, scores=own[rows], named=named, typed=typed, kinds=kinds))

    best = np.maximum.reduceat(own_total, entities.first_facts)
    total += _OF_NEIGHBOUR * around(entities, own_total) + _OF_ENTITYS_BEST * entities.spread(best)
    total *= 1 + np.float32(_AS_SUBJECT) * (subject | named_subject[entities.owners])
    if words_matched.max() == sum(word.spans for word in search_words):
        # If some fact has every word, leave out the facts that have none and only stand near one.
        total *= words_matched > 0
    return Ranking(total, relation_total, words_matched), matches


def _fact_scores(entities: Entities, word: SearchWord) -> tuple[Scores, Places, Places]:
    """Returns what the word is worth to each fact by its own text, the facts that have it, and those it opens."""
    own = np.zeros(len(entities.owners), np.float32)
    exact = entities.fact_texts.matches(word.terms)
    rows, scores = _saturated(entities, exact)
    own[rows] = scores
    if word.long_forms:
        # Where the graph has the abbreviation itself, a phrase with its initials is likelier to be chance.
        own[word.long_forms[0]] = np.maximum(own[word.long_forms[0]], 0.8 if word.terms else 1.2)
    return own, np.flatnonzero(own > 0) if word.long_forms else rows, exact.opening


def _saturated(entities: Entities, matches: TermMatches) -> tuple[Places, Scores]:
    length = entities.fact_texts.lengths[matches.rows] / entities.average_length
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length)
    return matches.rows, (matches.repeats * (_SATURATION + 1) / (matches.repeats + damping)).astype(np.float32)


def _rarity(holders: SupportsInt, count: int) -> float:
    held = min(int(holders), count)
    return math.log(1 + (count - held + 0.5) / (held + 0.5))


def _entity_scores(index: Index, *, named: Places, typed: Places, kinds: Places) -> tuple[Scores, Scores]:
    """Returns what a word is worth to each entity, and to each relation."""
    entities, relations = index.entities, index.relations
    heading, in_name = np.zeros((2, len(entities.names) + 1), np.float32)
    # Of two names that hold the word, the shorter is the likelier one.
    in_name[named] = 0.8 + 0.2 / entities.name_texts.lengths[named]
    heading[typed] = _IN_TYPE
    scores = np.zeros(len(relations.triples), np.float32)
    if len(kinds):
        of_kind = np.isin(relations.types, kinds, kind="table")
        heading[relations.sources[of_kind]] = heading[relations.targets[of_kind]] = _IN_RELATION_TYPE
        scores += of_kind
    np.maximum(heading, _IN_NAME * in_name, out=heading)
    if len(named):
        scores += in_name.take(relations.sources) + in_name.take(relations.targets)
    return heading, scores


def around(entities: Entities, scores: Scores, rows: Places | None = None) -> Scores:
    """Returns for each fact the best score among its neighbours in the same entity, discounted by distance.

    `rows` are the places of the scores above zero, if they are known.
    """
    best = np.zeros_like(scores)
    rows = np.flatnonzero(scores > 0) if rows is None else rows
    steps = zip(entities.together, _IN_EARLIER_FACT, _IN_LATER_FACT, strict=True)
    for distance, (together, earlier, later) in enumerate(steps, 1):
        if len(rows) > len(scores) // 16:
            np.maximum(best[distance:], earlier * scores[:-distance] * together, out=best[distance:])
            np.maximum(best[:-distance], later * scores[distance:] * together, out=best[:-distance])
            continue
        # Few facts have a rare word, and it is quicker to visit only those.
        before, after = rows[rows < len(together)], rows[rows >= distance]
        before, after = before[together[before]], after[together[after - distance]]
        best[before + distance] = np.maximum(best[before + distance], earlier * scores[before])
        best[after - distance] = np.maximum(best[after - distance], later * scores[after])
    return best
