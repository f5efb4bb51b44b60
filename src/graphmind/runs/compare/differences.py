"""Where two payloads differ."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from msgspec import UNSET, Struct

from graphmind.providers.apis import words
from graphmind.providers.recognize import is_result_item
from graphmind.runs.compare.paths import extended
from graphmind.runs.payloads.linediff import split_by_matches
from graphmind.text import jsontext

_INSTRUCTION_KEYS = words("instructions")
_INSTRUCTION_ROLES = ("system", "developer")


class Difference(Struct, frozen=True):
    path: str
    # UNSET on the side that has nothing at this path.
    a: Any
    b: Any
    in_system_prompt: bool = False


def differences(a: Any, b: Any, path: str = "$", in_system_prompt: bool = False) -> Iterator[Difference]:
    """Yields every difference between two payloads whose noise has been removed."""
    if isinstance(a, dict) and isinstance(b, dict):
        in_system_prompt = in_system_prompt or _is_system_message(a) or _is_system_message(b)
        for key in sorted(a.keys() | b.keys()):
            inside = in_system_prompt or key in _INSTRUCTION_KEYS
            yield from differences(a.get(key, UNSET), b.get(key, UNSET), extended(path, key), inside)
    elif isinstance(a, list) and isinstance(b, list):
        for index, left, right in _unequal_items(a, b):
            yield from differences(left, right, extended(path, index), in_system_prompt)
    elif a != b or isinstance(a, bool) != isinstance(b, bool):
        yield Difference(path, a, b, in_system_prompt or _is_system_message(a) or _is_system_message(b))


def _unequal_items(a: list[Any], b: list[Any]) -> Iterator[tuple[int, Any, Any]]:
    """Pairs the items that have no equal, so that one more message does not make all that follow differ."""
    for equal, in_a, in_b in split_by_matches(*(_keys(side, by_place=len(a) == len(b)) for side in (a, b))):
        if equal:
            continue
        left, right = list(enumerate(a[in_a], in_a.start)), list(enumerate(b[in_b], in_b.start))
        # A message is compared with one of its own role.
        for _, of_left, of_right in split_by_matches(*([_role(item) for _, item in side] for side in (left, right))):
            for (index_a, item_a), (index_b, item_b) in zip_longest(
                left[of_left], right[of_right], fillvalue=(0, UNSET)
            ):
                yield index_b if item_a is UNSET else index_a, item_a, item_b


def _keys(items: list[Any], by_place: bool) -> list[tuple[int, bytes]]:
    """Returns what items are matched by. With `by_place`, a tool result matches only the one for the same call."""
    keys, place = [], 0
    for item in items:
        place = place + 1 if by_place and is_result_item(item) else 0
        keys.append((place, jsontext.encode_sorted(item)))
    return keys


def _role(item: Any) -> str:
    role = item.get("role", item.get("type")) if isinstance(item, dict) else ""
    return role if isinstance(role, str) else ""


def _is_system_message(item: Any) -> bool:
    return _role(item) in _INSTRUCTION_ROLES
