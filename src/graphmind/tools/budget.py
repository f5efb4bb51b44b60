"""Keeping the answer of every run tool small enough for an assistant's context."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from graphmind.errors import GraphmindError
from graphmind.runs.payloads.placeholders import json_may_hold_media, with_placeholders
from graphmind.text import jsontext
from graphmind.text.wording import shortened
from graphmind.tools.tool import Answer

# Clients refuse about 25,000 tokens. In bytes, because text outside ASCII takes more tokens a character.
MAX_ANSWER_BYTES = 54_000
_LONG_TEXT = 4000
_ROOM_FOR_THE_REST = 4000
_CUT = "Lists and texts were cut to fit one answer. Ask for less, or use the viewer or `graphmind runs`."

T = TypeVar("T")
# An answer, or ever smaller versions of it.
Versions = Struct | Iterable[Struct]


def within_budget(function: Callable[..., Versions]) -> Callable[..., Answer]:
    """Wraps a tool's function so that it returns the first version that fits. If none does, the last one is cut."""

    @wraps(function)
    def fitted(*arguments: object, **named: object) -> Answer:
        try:
            versions = function(*arguments, **named)
            return _first_that_fits([versions] if isinstance(versions, Struct) else versions)
        except GraphmindError as error:
            error.args = (shortened(str(error), 2 * _LONG_TEXT),)
            raise

    return fitted


def shrinking(size: int, least: int = 1) -> Iterator[int]:
    """Yields `size`, and then ever smaller sizes down to `least`."""
    while size > least:
        yield size
        size = size * 3 // 4
    yield min(size, least) or size


def first_that_may_fit(items: Iterable[T]) -> list[T]:
    """Returns the items that one answer has room for, and at least one. It takes no more of them than it must."""
    taken: list[T] = []
    room = MAX_ANSWER_BYTES - _ROOM_FOR_THE_REST
    for item in items:
        if (room := room - len(jsontext.encode(item))) < 0 and taken:
            break
        taken.append(item)
    return taken


def _first_that_fits(versions: Iterable[Struct]) -> Answer:
    for version in versions:
        answer: Answer = msgspec.to_builtins(version)
        if json_may_hold_media(encoded := jsontext.encode(answer)):
            answer = with_placeholders(answer)
            encoded = jsontext.encode(answer)
        if len(encoded) <= MAX_ANSWER_BYTES:
            return answer
    return next(cut for cut in _cut_versions(answer) if len(jsontext.encode(cut)) <= MAX_ANSWER_BYTES)


def _cut_versions(answer: Answer) -> Iterator[Answer]:
    # Lists are shortened before names are, since a name that is cut cannot be asked for again.
    limits = [(items, _LONG_TEXT) for items in shrinking(100)] + [(1, text) for text in shrinking(_LONG_TEXT, 20)]
    for items, text in [*limits, (0, 20)]:
        cut = {key: _cut(value, items, text) for key, value in answer.items()}
        yield cut | {"note": f"{cut.get('note', '')} {_CUT}".strip()}


def _cut(value: Any, items: int, text: int) -> Any:
    if isinstance(value, str):
        return shortened(value, text)
    if isinstance(value, list | tuple):
        return [_cut(item, items, text) for item in value[:items]]
    if isinstance(value, dict):
        # An answer's own objects have few fields and keep them all; a recorded one may have any number.
        fields = list(value.items())[: 40 * items]
        return {shortened(key, max(text, 40)): _cut(item, items, text) for key, item in fields}
    return value
