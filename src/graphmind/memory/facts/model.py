"""A fact, and the details that an entity keeps about its facts."""

from typing import NamedTuple

import msgspec


class Fact(NamedTuple):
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
