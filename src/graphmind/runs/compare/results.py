"""Which call each tool result of a payload answers, told by a number in place of the generated id."""

from collections.abc import Callable
from itertools import groupby, pairwise
from typing import Any

from msgspec import Struct

from graphmind.providers.recognize import is_result_item
from graphmind.text import jsontext


class Mention(Struct, eq=False):
    """A tool call or a result."""

    is_call: bool
    id: str
    # Its fields, without their noise.
    fields: dict[str, Any]
    # Calls are numbered in their turn from 1, by first appearance. Equal calls share a number.
    number: int = 0

    @property
    def name(self) -> object:
        function = self.fields.get("function")
        return (function if isinstance(function, dict) else self.fields).get("name")


class CallNumbers:
    """Collects one payload's calls and results as it is cleaned. `call_of` describes a call that the payload lacks."""

    def __init__(self, call_of: Callable[[str], str | None] | None) -> None:
        self.mentions: list[Mention] = []
        self._call_of = call_of
        self._unanswered: list[Mention] = []
        # Each list that has results, with the first mention in each of its items.
        self._lists: list[tuple[list[Any], list[Mention | None]]] = []

    def add(self, mention: Mention, inner_from: int) -> None:
        """Of an object and those inside it, the outermost with an id counts, or else the innermost."""
        if mention.id or inner_from == len(self.mentions):
            self.mentions[inner_from:] = [mention]

    def add_list(self, items: list[Any], starts: list[int]) -> None:
        """The mentions in item n are those from `starts[n]` up to `starts[n + 1]`."""
        if len(items) > 1 and any(not mention.is_call for mention in self.mentions[starts[0] :]):
            first = [self.mentions[start] if start < end else None for start, end in pairwise(starts)]
            self._lists.append((items, first))

    def finish(self) -> None:
        """Gives each result its call's number, and sorts the results of parallel calls, which come as they finish."""
        for are_calls, group in groupby(self.mentions, lambda mention: mention.is_call):
            if are_calls:
                calls, numbers = list(group), dict[bytes, int]()
                for call in calls:
                    call.number = numbers.setdefault(jsontext.encode_sorted(call.fields), len(numbers) + 1)
                self._unanswered = calls
            else:
                for result in group:
                    self._number(result)
        for items, mentions in self._lists:
            numbered = zip(items, (mention.number if mention else 0 for mention in mentions), strict=True)
            groups = groupby(numbered, lambda pair: is_result_item(pair[0]))
            items[:] = [
                item
                for are_results, group in groups
                for item, _ in (sorted(group, key=_by_number_and_content) if are_results else group)
            ]

    def _number(self, result: Mention) -> None:
        calls = self._unanswered
        if result.id and any(call.id for call in calls):
            candidates = [call for call in calls if call.id == result.id]
        else:
            # With no ids, the results of one tool answer its calls in order.
            candidates = [call for call in calls if call.name == result.name] or calls
        if candidates:
            result.number = candidates[0].number
            calls.remove(candidates[0])
            # Most turns have one call, and their results stay as they are.
            if result.number > 1:
                result.fields["answers"] = result.number
        elif described := (self._call_of and self._call_of(result.id)) or (calls and "another call"):
            result.fields["answers"] = described


def _by_number_and_content(pair: tuple[Any, int]) -> tuple[int, bytes]:
    return pair[1], jsontext.encode_sorted(pair[0])
