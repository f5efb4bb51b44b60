"""How well each fact matches the words of a question: BM25, helped by what surrounds the fact."""

import math
from typing import NamedTuple

import numpy as np

from graphmind.memory.recall.index import Entities, Index, Places, Scores
from graphmind.memory.recall.question import Sought

# BM25's k1 and b. Facts are short, so their length matters less than a document's.
_SATURATION, _LENGTH_EFFECT = 1.2, 0.4
# What a word is worth outside the fact, where inside it is worth about 1. Each word counts where it is worth most.
_IN_NAME, _IN_TYPE, _IN_RELATION_TYPE, _IN_RELATED_NAME = 1.2, 0.6, 0.6, 0.35
# By distance: a fact often goes on from the ones before it, and less often leads up to the ones after.
_IN_EARLIER_FACT, _IN_LATER_FACT = (0.6, 0.45), (0.35, 0.2)
# Shares of other facts' whole scores.
_OF_NEIGHBOUR, _OF_ENTITYS_BEST = 0.15, 0.2
# A fact or a name that opens with a word of the question is about that thing, and does not just mention it.
_AS_SUBJECT = 0.3
_AS_FAR_END = 0.7


class Ranking(NamedTuple):
    facts: Scores
    relations: Scores


def rank(index: Index, sought: list[Sought]) -> Ranking:
    entities, relations = index.entities, index.relations
    texts = entities.fact_texts
    count = len(entities.owners)
    total, own_total = np.zeros((2, count), np.float32)
    relation_total = np.zeros((3, len(relations.triples)), np.float32)  # For the source, the type and the target.
    words_matched = np.zeros(count, np.uint8)
    subject = np.zeros(count, np.bool_)
    named_subject = np.zeros(len(entities.names), np.bool_)
    average_length = max(texts.lengths.mean(), 1)

    for word in sought:
        rows, repeats, opening = texts.matches(word.terms)
        damping = _SATURATION * (1 - _LENGTH_EFFECT + _LENGTH_EFFECT * texts.lengths[rows] / average_length)
        own = np.zeros(count, np.float32)
        own[rows] = repeats * (_SATURATION + 1) / (repeats + damping)
        subject[opening] = True

        named, _, opening = entities.name_texts.matches(word.terms)
        named_subject[opening] = True
        heading, linked, relation_scores = _entity_scores(index, word, named)
        direct = np.maximum(own, entities.spread(heading))
        holders = np.count_nonzero(direct)
        rarity = word.weight * math.log(1 + (count - holders + 0.5) / (holders + 0.5))
        if len(named):
            np.maximum(direct, entities.spread(linked), out=direct)

        words_matched += direct > 0
        total += rarity * np.maximum(direct, around(entities, own))
        own_total += rarity * own
        relation_total += rarity * relation_scores

    best = np.maximum.reduceat(own_total, entities.first_facts)
    total += _OF_NEIGHBOUR * around(entities, own_total) + _OF_ENTITYS_BEST * entities.spread(best)
    total *= 1 + np.float32(_AS_SUBJECT) * (subject | named_subject[entities.owners])
    if words_matched.max() == len(sought):
        # Once some fact has every word, those that have none and merely stand nearby are noise.
        total *= words_matched > 0
    _raise_far_ends(index, total, relation_total)
    return Ranking(total, relation_total.sum(axis=0))


def _raise_far_ends(index: Index, total: Scores, relation_total: Scores) -> None:
    """A question such as "Who mentors Alice?" names a relation's type and one end, and asks for the other end.

    One fact of that entity then goes just above those of Alice's that say nothing of mentoring.
    """
    entities, relations = index.entities, index.relations
    source, kind, target = relation_total
    for near, far, far_ends in ((source, target, relations.targets), (target, source, relations.sources)):
        asked = np.flatnonzero((kind > 0) & (near > far) & (far_ends < len(entities.names)))
        scores = (1 + _AS_SUBJECT) * (_IN_NAME * near[asked] + _AS_FAR_END * kind[asked])
        np.maximum.at(total, entities.first_facts[far_ends[asked]], scores)


def _entity_scores(index: Index, word: Sought, named: Places) -> tuple[Scores, Scores, Scores]:
    """What a word is worth to each entity itself, to each through a related entity's name, and to each relation."""
    entities, relations = index.entities, index.relations
    heading, in_name = np.zeros((2, len(entities.names) + 1), np.float32)
    # Of two names that hold the word, the shorter is the likelier one.
    in_name[named] = 0.8 + 0.2 / entities.name_texts.lengths[named]
    heading[entities.type_texts.matches(word.terms).rows] = _IN_TYPE
    typed = np.isin(relations.types, relations.type_texts.matches(word.terms).rows, kind="table")
    heading[relations.sources[typed]] = heading[relations.targets[typed]] = _IN_RELATION_TYPE
    np.maximum(heading, _IN_NAME * in_name, out=heading)
    at_source, at_target = in_name[relations.sources], in_name[relations.targets]
    linked = np.zeros_like(heading)
    linked[relations.targets[at_source > 0]] = linked[relations.sources[at_target > 0]] = _IN_RELATED_NAME
    return heading, linked, np.stack([at_source, typed, at_target])


def around(entities: Entities, scores: Scores) -> Scores:
    """For each fact, the best score among its neighbours in the same entity, discounted by distance."""
    best = np.zeros_like(scores)
    steps = zip(entities.together, _IN_EARLIER_FACT, _IN_LATER_FACT, strict=True)
    for distance, (together, earlier, later) in enumerate(steps, 1):
        np.maximum(best[distance:], earlier * scores[:-distance] * together, out=best[distance:])
        np.maximum(best[:-distance], later * scores[distance:] * together, out=best[:-distance])
    return best
