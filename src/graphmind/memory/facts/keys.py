"""The keys beside `observations` that hold an entity's details, such as `"date: Uses uv": "2026-03-01"`.

A key names its fact by the text, so an editor or a program that knows nothing of these keys cannot give one fact
another's date.
"""

import re
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import msgspec

from graphmind.memory.facts import dates
from graphmind.memory.facts.entity import (
    Contradiction,
    Dated,
    Detail,
    Entity,
    Extra,
    Pinned,
    Retired,
    following,
    texts_in,
)

DATE_PREFIX = "date: "

# A number in brackets tells apart two keys that would otherwise be the same.
_KEY = re.compile(
    r"(?P<kind>date|pinned|contradicted|retired(?: (?P<time>[0-9]\S*?))?)(?: \([0-9]+\))?: (?P<text>.*)", re.S
)
# Each fact that was edited by hand is compared with each that could be its new text.
_MOST_COMPARISONS = 2500


class _RetiredValue(msgspec.Struct, rename="camel", omit_defaults=True, forbid_unknown_fields=True):
    date: str | None = None
    replaced_by: tuple[str, ...] = ()


def is_detail(key: str) -> bool:
    return bool(_KEY.fullmatch(key))


def plain_dates(record: dict[str, Any], observations: tuple[str, ...]) -> tuple[str, ...]:
    """Returns each fact's date, or nothing unless every fact has one. This is the common case, and is read quickly."""
    try:
        return dates.all_normalized([record[DATE_PREFIX + text] for text in observations])
    except (KeyError, ValueError, TypeError):
        return ()


def take_details(record: dict[str, Any]) -> list[Detail]:
    """Takes the details out of an entity's record. A value of another form stays, to be kept like any unknown key."""
    details: list[Detail] = []
    for key in [*filter(None, map(_KEY.fullmatch, record))]:
        with suppress(ValueError, msgspec.ValidationError):
            details += _read(key, record[key[0]])
            del record[key[0]]
    return details


def _read(key: re.Match[str], value: object) -> list[Detail]:
    text = key["text"]
    match key["kind"]:
        case "date":
            return [Dated(text, dates.normalized(msgspec.convert(value, str)))]
        case "pinned":
            return [Pinned(text)] if msgspec.convert(value, bool) else []
        case "contradicted":
            return [Contradiction((text, *msgspec.convert(value, list[str])))]
    past = msgspec.convert(value, _RetiredValue)
    date, retired = (None if each is None else dates.normalized(each) for each in (past.date, key["time"]))
    return [Retired(text, date=date, retired=retired, replaced_by=past.replaced_by)]


def attached(entity: Entity, details: list[Detail]) -> tuple[Entity, list[Detail]]:
    """Returns the entity with its details, and the leftovers: those details that name a fact which is gone."""
    details = _following_edits(details, entity.observations)
    held = set(entity.observations)
    on_record = held.union(detail.observation for detail in details if isinstance(detail, Retired))
    leftovers = [
        each for each in details if not (on_record if isinstance(each, Retired) else held).issuperset(texts_in(each))
    ]
    return entity.holding(entity.observations, details), leftovers


def _following_edits(details: list[Detail], observations: Sequence[str]) -> list[Detail]:
    """Returns the details with those of a fact that was edited by hand moved to its new text.

    A date moves only if the new text still says the same.
    """
    on_record = {*observations, *(detail.observation for detail in details if isinstance(detail, Retired))}
    named = dict.fromkeys(text for detail in details for text in texts_in(detail))
    lost = [text for text in named if text not in on_record]
    unnamed = [text for text in observations if text not in named]
    if not 0 < len(lost) * len(unnamed) <= _MOST_COMPARISONS:
        return details
    from graphmind.memory.text import likeness

    edits = likeness.rewordings(lost, unnamed)
    same = {old: new for old, new in edits.items() if likeness.nearly_same(old, new)}
    return [
        Dated(same.get(each.observation, each.observation), each.date)
        if isinstance(each, Dated)
        else following(each, edits)
        for each in details
    ]


def members(entity: Entity) -> Extra:
    """Returns all the keys that follow `observations` in the file, each with its value as JSON text."""
    if not entity.has_details:
        return entity.extra
    written = {
        DATE_PREFIX + text: f'"{date}"' for text, date in zip(entity.observations, entity.dates, strict=False) if date
    }
    numbers = count(2)
    for label, text, value in _other_details(entity):
        key = f"{label} ({next(numbers)}): {text}" if f"{label}: {text}" in written else f"{label}: {text}"
        written[key] = msgspec.json.encode(value).decode()
    taken = {*written, *(key for key, _ in entity.extra)} if entity.extra else ()
    return (*written.items(), *((_aside(key, taken) if key in written else key, text) for key, text in entity.extra))


def _other_details(entity: Entity) -> Iterator[tuple[str, str, object]]:
    """Yields the label, the fact and the value of each detail but the dates."""
    for text in entity.pinned:
        yield "pinned", text, True
    for record in entity.retired:
        label = f"retired {record.retired}" if record.retired else "retired"
        yield label, record.observation, _RetiredValue(record.date, record.replaced_by)
    for each in entity.contradictions:
        yield "contradicted", each.observations[0], each.observations[1:]


def _aside(key: str, taken: Container[str]) -> str:
    """Returns another key for a value that could not be read, so that ours does not overwrite it."""
    while key in taken:
        key = f"unread {key}"
    return key
