"""How well each fact matches the words of a question: BM25, helped by what surrounds the fact."""

import math
from typing import NamedTuple, SupportsInt

import numpy as np

from graphmind.memory.recall.index import Entities, Index, Matches, Places, Scores
from graphmind.memory.recall.paths import WordMatches, raise_path_ends
from graphmind.memory.recall.question import SearchWord

# BM25's k1 and b. Facts are short, so their length matters less than a document's.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.4
# What a word is worth outside the fact, where inside it is worth about 1. Each word counts where it is worth most.
_IN_NAME, _IN_TYPE, _IN_RELATION_TYPE, _IN_RELATED_NAME = 1.2, 0.6, 0.6, 0.35
# By distance: a fact often goes on from the ones before it, and less often leads up to the ones after.
_IN_EARLIER_FACT, _IN_LATER_FACT = (0.6, 0.45), (0.35, 0.2)
# Shares of other facts' whole scores.
_OF_NEIGHBOUR, _OF_ENTITYS_BEST = 0.15, 0.2
# The share of a word's worth in the fact that counts on top, when its entity's name has the word too.
_IN_BOTH = 0.15
# A fact or a name that opens with a word of the question is about that thing, and does not just mention it.
_AS_SUBJECT = 0.3
# A synonym or another derivation, in place of the word itself.
_AS_RELATED = 0.5


class Ranking(NamedTuple):
    facts: Scores
    relations: Scores
    path_ends: list[int]  # The facts that the question reaches over relations.


def rank(index: Index, search_words: list[SearchWord]) -> Ranking:
    """Returns a score for every fact and every relation."""
    entities, relations = index.entities, index.relations
    count = len(entities.owners)
    total, own_total = np.zeros((2, count), np.float32)
    relation_total = np.zeros(len(relations.triples), np.float32)
    words_matched = np.zeros(count, np.uint8)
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
        heading, linked, relation_scores = _entity_scores(index, named=named, typed=typed, kinds=kinds)
        direct = np.maximum(own, entities.spread(heading)) if len(named) + len(typed) + len(kinds) else own.copy()
        holders = np.count_nonzero(direct > 0)
        rarity = _rarity(holders, count)
        if word.related:
            # A word is no less rare for having synonyms, and they are no rarer than they are together.
            related, scores = _saturated(entities, entities.fact_texts.matches(word.related))
            rarity = rarity if holders else _rarity(len(related), count)
            own[related] = np.maximum(
                own[related], _AS_RELATED * _rarity(holders + len(related), count) / rarity * scores
            )
            np.maximum(direct, own, out=direct)
            rows = np.flatnonzero(own > 0)
        rarity *= word.weight
        if len(named):
            direct[rows] += _IN_BOTH * own[rows] * np.isin(entities.owners[rows], named, kind="table")
            np.maximum(direct, entities.spread(linked), out=direct)

        words_matched += direct > 0
        total += rarity * np.maximum(direct, around(entities, own, rows))
        own_total[rows] += rarity * own[rows]
        relation_total += rarity * relation_scores
        matches.append(WordMatches(rarity, facts=rows, scores=own[rows], named=named, typed=typed, kinds=kinds))

    best = np.maximum.reduceat(own_total, entities.first_facts)
    total += _OF_NEIGHBOUR * around(entities, own_total) + _OF_ENTITYS_BEST * entities.spread(best)
    total *= 1 + np.float32(_AS_SUBJECT) * (subject | named_subject[entities.owners])
    if words_matched.max() == len(search_words):
        # Once some fact has every word, those that have none and merely stand nearby are noise.
        total *= words_matched > 0
    return Ranking(total, relation_total, raise_path_ends(index, matches, total))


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


def _saturated(entities: Entities, matches: Matches) -> tuple[Places, Scores]:
    length = entities.fact_texts.lengths[matches.rows] / entities.average_length
    damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * length)
    return matches.rows, (matches.repeats * (_SATURATION + 1) / (matches.repeats + damping)).astype(np.float32)


def _rarity(holders: SupportsInt, count: int) -> float:
    held = min(int(holders), count)
    return math.log(1 + (count - held + 0.5) / (held + 0.5))


def _entity_scores(index: Index, *, named: Places, typed: Places, kinds: Places) -> tuple[Scores, Scores, Scores]:
    """Returns what a word is worth to each entity itself, to each by a related entity's name, and to each relation."""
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
    linked = np.zeros_like(heading)
    if len(named):
        at_source, at_target = in_name.take(relations.sources), in_name.take(relations.targets)
        linked[relations.targets[at_source > 0]] = linked[relations.sources[at_target > 0]] = _IN_RELATED_NAME
        scores += at_source + at_target
    return heading, linked, scores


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
