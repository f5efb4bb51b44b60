"""A found fact as callers see it: with its date, its scope, and the facts before and after it."""

from collections.abc import Iterator

from graphmind.memory import answers
from graphmind.memory.answers import json_size
from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import Retired
from graphmind.memory.facts.overtaking import FactSequence, Guess
from graphmind.memory.scopes import Scopes
from graphmind.memory.text.likeness import overlap

# The facts shown beside a hit: how many of each kind, and how long.
_MOST_BESIDE, _BESIDE_CHARS = 3, 300


class Hits:
    """Describes found facts. A fact is given by its entity's name and its place among that entity's facts."""

    def __init__(self, scopes: Scopes, query_words: list[str]) -> None:
        self._scopes = scopes
        self._entities = scopes.graph.entities
        self._words = query_words
        self._timelines: dict[str, FactSequence] = {}
        self._pasts: dict[str, dict[str, list[Retired]]] = {}

    def overtaking(self, name: str, place: int) -> list[Guess]:
        if len(self._entities[name].observations) < 2:
            return []
        if name not in self._timelines:
            self._timelines[name] = FactSequence(name, self._entities[name])
        return self._timelines[name].overtaking(place)

    def fact(self, name: str, place: int, score: float, later_from: float | None = None) -> answers.Fact:
        """Returns a hit. With `later_from`, it has the later facts that are at least so likely to overtake it."""
        entity = self._entities[name]
        text = entity.observations[place] if entity.observations else None
        fact: answers.Fact = {
            "entityName": name,
            "entityType": entity.type,
            "observation": text,
            "score": float(f"{score:.3g}"),
        }
        if entity.dates and (date := entity.dates[place]):
            fact["date"] = date
        if text in entity.pinned:
            fact["pinned"] = True
        if scope := self._scopes.of_fact(name, text):
            fact["scope"] = scope
        if text is not None and (past := self._previously(name, text)):
            fact["previously"] = past
        groups = (each.observations for each in entity.contradictions if text in each.observations)
        if rivals := [rival for group in groups for rival in group if rival != text][:_MOST_BESIDE]:
            fact["contradictedBy"] = [self._beside(name, entity.observations.index(rival)) for rival in rivals]
        if later_from is not None:
            guesses = [guess for guess in self.overtaking(name, place) if guess.strength >= later_from]
            if guesses:
                fact["later"] = [self._beside(name, guess.place) for guess in guesses[:_MOST_BESIDE]]
        return fact

    def excerpt(self, text: str, size: int) -> str:
        """Returns at most `size` characters of JSON, from a little before the first word of the question."""
        if json_size(text) - 2 <= size:
            return text
        lowered = text.lower()
        start = max(min((at for word in self._words if (at := lowered.find(word)) >= 0), default=0) - size // 4, 0)
        excerpt = ("…" if start else "") + text[start : start + size]
        while (excess := json_size(excerpt) - 1 - size) > 0:
            excerpt = excerpt[: -max(excess // 6, 1)]
        return excerpt + ("" if text.endswith(excerpt.removeprefix("…")) else "…")

    def _previously(self, name: str, text: str) -> list[answers.DatedFact]:
        """Returns the retired facts that led to `text`, the latest first. Of many, those most like the question."""
        if name not in self._pasts:
            self._pasts[name] = self._entities[name].predecessors()
        records = list(_once_each(self._pasts[name].get(text, [])))
        kept = sorted(records, key=lambda record: -overlap(record.observation, " ".join(self._words)))[:_MOST_BESIDE]
        shown = []
        for record in (record for record in records if record in kept):
            # A retired fact may hold a credential, which is then why it was replaced.
            old = credentials.masked(record.observation)
            shown.append(answers.dated_fact(self.excerpt(old, _BESIDE_CHARS), record.date))
            if record.retired:
                shown[-1]["retired"] = record.retired
            if (scope := self._scopes.of_retired(name, record)) and scope != "project":
                shown[-1]["scope"] = scope
        return shown

    def _beside(self, name: str, place: int) -> answers.DatedFact:
        entity = self._entities[name]
        text = entity.observations[place]
        fact = answers.dated_fact(self.excerpt(text, _BESIDE_CHARS), entity.dates[place] if entity.dates else None)
        if scope := self._scopes.of_fact(name, text):
            fact["scope"] = scope
        return fact


def _once_each(latest_first: list[Retired]) -> Iterator[Retired]:
    """Leaves out the copy when two git branches retired the same fact. A fact that came back in between stays twice."""
    written: dict[str, str | None] = {}
    for record in latest_first:
        for text in record.replaced_by:
            written.pop(text, None)
        if (record.observation, record.date) not in written.items():
            yield record
        written[record.observation] = record.date
