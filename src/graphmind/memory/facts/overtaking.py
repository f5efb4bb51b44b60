"""Which later facts of an entity may have made an earlier one untrue. It is a guess from their wording."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from typing import NamedTuple

from graphmind.memory.facts.entity import Entity
from graphmind.memory.text.english import CHANGES, MONTHS, NEGATIONS, SUBSTITUTIONS, WEEKDAYS
from graphmind.memory.text.likeness import COMPARED_CHARS, terms

# How sure a guess is.
CLEAR = 0.6  # The later fact speaks of the same thing, and says that it changed or gives another value.
LIKELY = 0.3  # It has much in common, or tells of a substitution that fits no other fact.
POSSIBLE = 0.1

# Of an entity with very many facts, only the newest are considered as later ones.
_MOST_FACTS = 300
_CHANGE = re.compile(rf"\b(?:{'|'.join([*SUBSTITUTIONS, *CHANGES])})\b", re.I)
_SUBSTITUTION = re.compile(rf"\b(?:{'|'.join(SUBSTITUTIONS)})\b")
_OPENINGS = frozenset(phrase.split()[0] for phrase in (*SUBSTITUTIONS, *CHANGES))
_LETTERS = re.compile("[a-z]+")
_CHOICE = re.compile(r"\b(?:us(?:es?|ing)|prefers?|with|on|in|at|by|via|through|is)\b")
_USE = re.compile(r"\b(?:us(?:es?|ing)|prefers?)\b")
_FILLER = terms("use user team from after before only up over") | NEGATIONS
_REASON = re.compile(r"(?<=.{10})(?:;|\b(?:because|since|after|due to|so that|which|to avoid|to save)\b)")
_TERSE = 10
_NUMBER_WORDS = frozenset("two three four five six seven eight nine ten twelve twice".split())


class _Statement(NamedTuple):
    terms: frozenset[str]
    values: frozenset[str]  # Those terms that are numbers, days, months or names,
    kinds: frozenset[str]  # and which of these four it has.
    names_subject: bool
    tells_of_change: bool
    substitutes: bool
    is_terse: bool  # Apart from the reasons that it gives.
    names_choice: bool
    names_use: bool


class Guess(NamedTuple):
    strength: float
    place: int


@lru_cache(maxsize=4096)
def _statement(text: str, subject: str) -> _Statement:
    about = terms(subject)
    said, values, kinds = set[str](), set[str](), set()
    lower = text.lower()
    changed = _has_sign_of_change(lower)
    for place, chunk in enumerate((_CHANGE.sub(" _ ", text) if changed else text).split()):
        own, kind = _read_chunk(chunk, place == 0)
        said |= own
        if kind and not own <= about:
            values |= own
            kinds.add(kind)
    return _Statement(
        terms=frozenset(said - about - _FILLER),
        values=frozenset(values - about),
        kinds=frozenset(kinds),
        names_subject=not about.isdisjoint(said),
        tells_of_change=changed,
        substitutes=changed and bool(_SUBSTITUTION.search(lower)),
        is_terse=changed and len(terms(_REASON.split(lower, maxsplit=1)[0])) <= _TERSE,
        names_choice="name" in kinds and bool(_CHOICE.search(lower)),
        names_use=bool(_USE.search(lower)),
    )


@lru_cache(maxsize=20_000)
def _read_chunk(chunk: str, opening: bool) -> tuple[frozenset[str], str | None]:
    return terms(chunk), _kind_of_value(chunk, opening)


def _has_sign_of_change(lower: str) -> bool:
    # The first test is only a quick way to rule most facts out.
    return not _OPENINGS.isdisjoint(_LETTERS.findall(lower)) and bool(_CHANGE.search(lower))


def _kind_of_value(chunk: str, opening: bool) -> str | None:
    word = chunk.strip(".,;:!?()\"'").lower()
    if word in _NUMBER_WORDS or any(map(str.isdigit, word)):
        return "number"
    if word.removesuffix("s") in WEEKDAYS:
        return "day"
    if chunk[int(opening) :] == chunk[int(opening) :].lower():
        return "name" if chunk.startswith("`") else None
    return "month" if word in MONTHS else "name"


def tells_of_change(text: str) -> bool:
    return _has_sign_of_change(text[:COMPARED_CHARS].lower())


class FactSequence:
    """The facts of one entity."""

    def __init__(self, subject: str, entity: Entity) -> None:
        self._subject = subject[:COMPARED_CHARS]
        self.facts = facts = entity.facts()
        self._successors = {text for record in entity.retired for text in record.replaced_by}
        self._newest = range(max(len(facts) - _MOST_FACTS, 0), len(facts))
        self._statements: dict[int, _Statement] = {}
        self._explained: dict[int, bool] = {}

    def overtaking(self, place: int) -> list[Guess]:
        """Returns the later facts that may overtake the one at `place`: the likeliest, then the newest, first."""
        return self._guesses(
            (other, self._strength(place, other)) for other in self._newest if self._follows(other, place)
        )

    def overtaken_by(self, place: int) -> list[Guess]:
        """Returns the earlier facts that the one at `place` may overtake."""
        said = self._read(place).terms
        # An old fact of a long list counts if it has a word in common.
        older = (at for at in range(self._newest.start) if not said.isdisjoint(terms(self.facts[at].text)))
        earlier = (other for other in (*older, *self._newest) if self._follows(place, other))
        return self._guesses((other, self._strength(other, place)) for other in earlier)

    def _guesses(self, strengths: Iterable[tuple[int, float]]) -> list[Guess]:
        return sorted((Guess(strength, place) for place, strength in strengths if strength), reverse=True)

    def _follows(self, later: int, earlier: int) -> bool:
        """By date where both have one, and otherwise by their order in the file."""
        first, second = self.facts[earlier].date, self.facts[later].date
        return second > first if first and second and first != second else later > earlier

    def _read(self, place: int) -> _Statement:
        if place not in self._statements:
            said = _statement(self.facts[place].text[:COMPARED_CHARS], self._subject)
            self._statements[place] = said._replace(terms=said.terms - self._usual) if self._usual else said
        return self._statements[place]

    @cached_property
    def _usual(self) -> set[str]:
        """The terms that so many of the facts have that they tell nothing of which belong together."""
        counts = Counter(
            term for place in self._newest if len(self._newest) >= 10 for term in terms(self.facts[place].text)
        )
        return {term for term, count in counts.items() if count >= max(5, len(self._newest) / 4)}

    def _strength(self, earlier: int, later: int) -> float:
        old, new = self._read(earlier), self._read(later)
        if strength := _by_shared_words(old, new):
            return strength
        if self.facts[later].text in self._successors:  # What it replaced is known.
            return 0
        if not new.substitutes:
            return POSSIBLE if new.names_use and old.names_choice and not self._is_explained(later) else 0
        # "Switched to uv" does not say from what: from something that an earlier fact names.
        fit = 0.05 * bool(old.kinds & new.kinds) + 0.05 * (old.names_choice or old.names_use)
        return (POSSIBLE if self._is_explained(later) or not new.is_terse else LIKELY) + fit

    def _is_explained(self, later: int) -> bool:
        """Whether the fact clearly overtakes some earlier one."""
        if later not in self._explained:
            new = self._read(later)
            earlier = (self._read(other) for other in self._newest if self._follows(later, other))
            self._explained[later] = any(_by_shared_words(old, new) >= CLEAR for old in earlier)
        return self._explained[later]


def _by_shared_words(old: _Statement, new: _Statement) -> float:
    shared = old.terms & new.terms
    if not shared:
        # Under the entity "deploys", the only news in "We deploy on Fridays" is the day.
        only_values = all(each.names_subject and each.terms == each.values for each in (old, new))
        return CLEAR if only_values and (old.kinds & new.kinds) - {"name"} else 0
    share = 2 * len(shared) / (len(old.terms) + len(new.terms))
    # "Moved off Poetry, since it was slow on..." names what it replaces, however much else it says.
    names_old_value = new.substitutes and len(new.terms) <= 25 and any(map(str.isalpha, shared & old.values))
    if names_old_value or (new.tells_of_change and share >= 0.2 and (new.is_terse or len(new.terms) <= 12)):
        return CLEAR + (1 - CLEAR) * share
    frames = old.terms - old.values, new.terms - new.values
    same_frame = len(frames[0] & frames[1]) >= max(1, 0.5 * min(map(len, frames)), 0.4 * max(map(len, frames)))
    if same_frame and old.kinds & new.kinds and old.values - new.values and new.values - old.values:
        return CLEAR + (1 - CLEAR) * share / 2
    return LIKELY + (CLEAR - LIKELY) * share / 2 if share >= 0.4 else 0
