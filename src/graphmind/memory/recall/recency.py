"""What is true now: questions about what is new, and later facts that overtake a hit."""

import re
from typing import NamedTuple

import numpy as np

from graphmind.memory.facts.overtaking import CLEAR, LIKELY, tells_of_change
from graphmind.memory.reading.hits import Hits
from graphmind.memory.recall.index import Index, Places, Scores, best_places
from graphmind.memory.text.english import MONTHS, WEEKDAYS

_ASKS_NEWS = re.compile(
    r"\b(?:(?:most )?recent(?:ly)?|lately|latest|newest|(?:any|recent) news|^news|news(?= (?:on|about|from)\b)"
    r"|(?:what(?:['’]s| is)?|anything) new|(?:this|past) week"
    r"|(?<=the )last|last(?= \w+ed\b)|changed|(?:any|what) changes"
    r"|(?<=we )change|updates? (?:on|about|to|from)|updated)\b",
    re.I,
)
_ASKS_NOW = re.compile(r"\b(?:now|nowadays|currently|current|these days|at the moment|still|today|any ?more)\b", re.I)
_ASKS_PAST = re.compile(
    r"\b(?:previous(?:ly)?|before|used to|original(?:ly)?|former(?:ly)?|old|at first|did|was|were)\b", re.I
)
# In a question about news, these words do not name a subject.
_EMPTY = re.compile(
    r"\b(?:happen(?:ed|ing)?|changes?|news|information|info|status|updates?|going on|things?|made|tell|project)\b", re.I
)

_SENTENCE_END = re.compile(r"[.!?] +[A-Z]")
_WRITTEN_DATE = re.compile(r"\b20\d\d-[01]\d(?:-[0-3]\d)?\b")
TIME_WORDS = (
    MONTHS | WEEKDAYS | frozenset("today yesterday day days week weeks month months year last past ago since".split())
)

_MOST_READ = 200
# For a question about news: what being an entity's newest fact adds, and what telling of a change does.
_AS_NEWEST, _AS_CHANGE = 0.3, 0.35
_HALF_LIFE_DAYS = 7


class Tense(NamedTuple):
    news: bool
    now: bool
    past: bool
    subject: str  # The question without its words for news.


def tense_of(query: str) -> Tense:
    news = bool(_ASKS_NEWS.search(query))
    subject = _EMPTY.sub(" ", _ASKS_NEWS.sub(" ", query)) if news else query
    return Tense(news, now=bool(_ASKS_NOW.search(query)), past=bool(_ASKS_PAST.search(query)), subject=subject)


def raise_news(index: Index, scores: Scores) -> None:
    """Raises the newest facts, by date or else by their place in their entity, and those that tell of a change."""
    entities = index.entities
    from_end = (entities.first_facts + entities.fact_counts - 1)[entities.owners] - np.arange(len(scores))
    newness = 0.6 ** np.minimum(from_end, 30)
    times = index.times()
    if (dated := (times > -np.inf) & (scores > 0)).any():
        age = (times[dated].max() - times[dated]) / 86400
        newness *= 0.3
        newness[dated] += 1.5 * _HALF_LIFE_DAYS / (_HALF_LIFE_DAYS + age)
    scores *= 1 + _AS_NEWEST * newness
    written = {}
    for number in best_places(scores, _MOST_READ).tolist():
        _, entity, text = index.fact(number)
        if text and not dated[number] and (days := _WRITTEN_DATE.findall(text[:1000])):
            written[number] = max(days)
        if text and (tells_of_change(text) or any(text in old.replaced_by for old in entity.retired)):
            scores[number] *= 1 + _AS_CHANGE
    # Where there are no dates, people and assistants write them into the facts.
    for rank, number in enumerate(sorted(written, key=written.__getitem__, reverse=True)):
        scores[number] *= 1 + _AS_NEWEST * 0.6**rank


def raise_overtaking(index: Index, hits: Hits, best: Places, scores: Scores, tense: Tense) -> None:
    """Puts a fact that clearly overtakes one of the best just above it, and one that is likely to just below."""
    for number in best.tolist():
        name, place = index.place(number)
        score = scores[number]
        for rank, guess in enumerate(hits.overtaking(name, place)[:2]):
            above = rank == 0 and (tense.now or (guess.strength >= CLEAR and not tense.past))
            later = number - place + guess.place
            # A longer passage has words in common with many facts, and is only shown beside them.
            if guess.strength >= LIKELY and len(_SENTENCE_END.findall(index.fact(later)[2] or "")) < 2:
                scores[later] = max(scores[later], score * (1.01 if above else 0.95))
