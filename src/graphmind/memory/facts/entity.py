"""An entity, its facts, and the details that it keeps about them."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import NamedTuple

import msgspec


class HeldFact(NamedTuple):
    text: str
    date: str | None
    pinned: bool


class _Detail(msgspec.Struct, frozen=True, gc=False, tag=True, rename="camel", omit_defaults=True):
    """One statement about an entity's facts. History, undo and merging treat an entity's details as an ordered set."""


class Dated(_Detail, frozen=True):
    observation: str
    date: str


class Pinned(_Detail, frozen=True):
    observation: str


class Retired(_Detail, frozen=True):
    """A fact that was true from `date` until `retired`."""

    observation: str
    date: str | None = None
    retired: str | None = None
    replaced_by: tuple[str, ...] = ()


class Contradiction(_Detail, frozen=True):
    """Different corrections of one fact, which a merge brought together."""

    observations: tuple[str, ...]


Detail = Dated | Pinned | Retired | Contradiction


def texts_in(detail: Detail) -> tuple[str, ...]:
    if isinstance(detail, Contradiction):
        return detail.observations
    return (detail.observation, *detail.replaced_by) if isinstance(detail, Retired) else (detail.observation,)


def following(detail: Detail, corrections: dict[str, str]) -> Detail:
    """Returns the detail as it stands once facts are corrected in place. A date stays with the old text."""
    match detail:
        case Pinned(text):
            return Pinned(corrections.get(text, text))
        case Contradiction(texts):
            return Contradiction(tuple(dict.fromkeys(corrections.get(text, text) for text in texts)))
        case Retired():
            successors = dict.fromkeys(corrections.get(text, text) for text in detail.replaced_by)
            return msgspec.structs.replace(detail, replaced_by=tuple(successors))
    return detail


Extra = tuple[tuple[str, str], ...]  # Keys that other programs wrote, each with its value as JSON text.

DEFAULT_TYPE = "thing"

_MOST_PAST = 20


class Entity(msgspec.Struct, frozen=True, gc=False, omit_defaults=True):
    type: str
    observations: tuple[str, ...] = ()
    extra: Extra = ()
    dates: tuple[str | None, ...] = ()  # One for each observation, or none at all.
    pinned: tuple[str, ...] = ()
    retired: tuple[Retired, ...] = ()
    contradictions: tuple[Contradiction, ...] = ()

    @property
    def has_details(self) -> bool:
        return bool(self.dates or self.pinned or self.retired or self.contradictions)

    def facts(self) -> list[HeldFact]:
        pinned = set(self.pinned)
        return [HeldFact(text, date, text in pinned) for text, date in zip_longest(self.observations, self.dates)]

    def details(self) -> list[Detail]:
        dated = (Dated(text, date) for text, date in zip(self.observations, self.dates, strict=False) if date)
        return [*self.retired, *self.contradictions, *map(Pinned, self.pinned), *dated]

    def texts(self) -> list[str]:
        """Returns all that the file says of the entity, but its name and dates."""
        retired = (text for record in self.retired for text in texts_in(record))
        return [self.type, *self.observations, *retired, *extra_texts(self.extra)]

    def holding(self, observations: Iterable[str], details: Iterable[Detail] | None = None) -> "Entity":
        """Returns the entity with these facts, and with those details, by default its own, that still apply.

        Of two dates for one fact the first wins.
        """
        held = dict.fromkeys(observations)
        dates: dict[str, str] = {}
        pinned, retired, contradictions = set(), [], []
        for detail in self.details() if details is None else details:
            if isinstance(detail, Dated):
                dates.setdefault(detail.observation, detail.date)
            elif isinstance(detail, Pinned):
                pinned.add(detail.observation)
            elif isinstance(detail, Retired):
                retired.append(detail)
            elif len(rivals := tuple(text for text in dict.fromkeys(detail.observations) if text in held)) > 1:
                contradictions.append(Contradiction(rivals))
        # A deleted fact must not live on as a successor.
        known = held.keys() | {record.observation for record in retired} if retired else set()
        retired = [
            msgspec.structs.replace(record, replaced_by=tuple(filter(known.__contains__, record.replaced_by)))
            for record in retired
        ]
        return Entity(
            type=self.type,
            observations=tuple(held),
            extra=self.extra,
            dates=() if dates.keys().isdisjoint(held) else tuple(map(dates.get, held)),
            pinned=tuple(text for text in held if text in pinned),
            retired=tuple(dict.fromkeys(retired)),
            contradictions=tuple(dict.fromkeys(contradictions)),
        )

    def adding(self, texts: Iterable[str], date: str | None) -> "Entity":
        """Returns the entity with those of these facts that it lacks, dated if `date` is given."""
        held = set(self.observations)
        new = [text for text in texts if text not in held]
        dated = [Dated(text, date) for text in new] if date else []
        return self.holding([*self.observations, *new], [*self.details(), *dated])

    def united(self, *others: "Entity") -> "Entity":
        """Returns one entity with the facts and details of all. For anything else the first value wins."""
        parts = (self, *others)
        kind = next((part.type for part in parts if part.type), "")
        return Entity(kind, extra=united_extra(*(part.extra for part in parts))).holding(
            (text for part in parts for text in part.observations),
            (detail for part in parts for detail in part.details()),
        )

    def searched_texts(self) -> Sequence[str]:
        """Returns each fact with those that it replaced, so that a question about an old fact finds the new one."""
        if not self.retired:
            return self.observations
        past = self.predecessors()
        return [
            " ".join([text, *(old.observation for old in past.get(text, [])[:_MOST_PAST])])
            for text in self.observations
        ]

    def predecessors(self) -> dict[str, list[Retired]]:
        """Returns for each current fact the retired ones that led to it, the latest first."""
        held = set(self.observations)
        successors: dict[str, list[str]] = {}
        found: dict[str, list[Retired]] = {}
        for record in reversed(self.retired):
            current = (
                successor
                for text in record.replaced_by
                for successor in ([text] if text in held else successors.get(text, ()))
            )
            successors[record.observation] = list(dict.fromkeys(current))
            if record.observation not in held:
                for successor in successors[record.observation]:
                    found.setdefault(successor, []).append(record)
        return found


def extra_texts(extra: Extra) -> list[str]:
    return [f'"{key}": {value}' for key, value in extra]


def united_extra(*extras: Extra) -> Extra:
    united: dict[str, str] = {}
    for extra in extras:
        for key, value in extra:
            united.setdefault(key, value)
    return tuple(united.items())
