"""The results of parallel tool calls, which a payload may list as they finished."""

from itertools import groupby, pairwise
from typing import Any

from graphmind.runs.messages.parts import RESULT_TYPE
from graphmind.text import jsontext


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
        ids = [self.seen[start:end] for start, end in pairwise(bounds)]
        calls = [self._call(each, before=bounds[0]) for each in ids]
        if not any(map(any, ids)) or (calls[0][1] and len(set(map(tuple, ids))) == 1):
            # With no ids to tell them apart, the results of one tool answer its calls in order.
            return sorted(results, key=_tool_name)
        places = {text: place for place, text in sorted(calls, reverse=True)}
        keys = [(places[text], jsontext.encode_sorted(each)) for (_, text), each in zip(calls, results, strict=True)]
        return [results[at] for at in sorted(range(len(results)), key=keys.__getitem__)]

    def _call(self, ids: list[str], before: int) -> tuple[int, bytes]:
        """Returns the place and the JSON of the call that has one of these ids."""
        for place, call in map(self._first.__getitem__, ids):
            if place < before:
                return place, jsontext.encode_sorted(call)
        return before, b""


def _tool_name(result: dict[str, Any]) -> str:
    inner = result.get("functionResponse") or result.get("function_response") or result
    return str(inner.get("name") or inner.get("tool_name") or "") if isinstance(inner, dict) else ""


def is_result_type(type: object) -> bool:
    # The Responses API has one for each of its own tools, such as `shell_call_output`.
    return isinstance(type, str) and (type.endswith("_call_output") or RESULT_TYPE.fullmatch(type) is not None)


def is_tool_result(item: Any) -> bool:
    return isinstance(item, dict) and (
        item.get("role") == "tool"
        or item.get("type") == "tool"
        or is_result_type(item.get("type"))
        or any(item.get(key) for key in ("toolResult", "functionResponse", "function_response"))
        or is_tool_result(item.get("kwargs") or item.get("data"))
    )
