"""The results of parallel tool calls, which a payload may list as they finished."""

from itertools import groupby, pairwise
from typing import Any

from graphmind.runs.payloads import jsontext

_TYPES = ("tool", "tool_call_response", "tool_result", "tool-result", "function_call_output")


class CallIds:
    """The ids that are taken out of one payload as noise. They still tell which call a result answers."""

    def __init__(self) -> None:
        self.seen: list[str] = []
        # For each id, its first place in `seen` and the object that had it there.
        self._first: dict[str, tuple[int, object]] = {}

    def add(self, id: str, holder: object) -> None:
        self._first.setdefault(id, (len(self.seen), holder))
        self.seen.append(id)

    def in_call_order(self, items: list[Any], bounds: list[int]) -> list[Any]:
        """Returns the items with adjacent results sorted. Item n had the ids from `bounds[n]` to `bounds[n + 1]`."""
        ordered: list[Any] = []
        for are_results, adjacent in groupby(items, is_tool_result):
            group, start = list(adjacent), len(ordered)
            ordered += self._sorted(group, bounds[start : start + len(group) + 1]) if are_results else group
        return ordered

    def _sorted(self, results: list[Any], bounds: list[int]) -> list[Any]:
        """Results of equal calls, and those whose calls are unknown, are sorted by what they hold."""
        if len(results) == 1:
            return results
        calls = [self._call(self.seen[start:end], before=bounds[0]) for start, end in pairwise(bounds)]
        places = {text: place for place, text in sorted(calls, reverse=True)}
        keys = [(places[text], jsontext.encode_sorted(each)) for (_, text), each in zip(calls, results, strict=True)]
        return [results[at] for at in sorted(range(len(results)), key=keys.__getitem__)]

    def _call(self, ids: list[str], before: int) -> tuple[int, bytes]:
        """Returns the place and the JSON of the call that has one of these ids."""
        for place, call in map(self._first.__getitem__, ids):
            if place < before:
                return place, jsontext.encode_sorted(call)
        return before, b""


def is_tool_result(item: Any) -> bool:
    return isinstance(item, dict) and (
        item.get("role") == "tool"
        or item.get("type") in _TYPES
        or any(item.get(key) for key in ("toolResult", "functionResponse", "function_response"))
        or is_tool_result(item.get("kwargs") or item.get("data"))
    )
