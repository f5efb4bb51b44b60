"""Telling a person how a request differs from the recording, in about twenty lines."""

import re

from msgspec import UNSET

from graphmind.runs.compare.differences import Difference, differences
from graphmind.runs.compare.printed import opened
from graphmind.runs.payloads.linediff import from_where_it_differs, line_diff
from graphmind.text import jsontext

LONGEST_VALUE = 400
_MOST_LINES, _MOST_LINES_OF_ONE = 14, 8
_MOST_IGNORED = 3


def with_differences(heading: str, found: list[Difference]) -> str:
    found = [inner for difference in found for inner in _inside(difference)]
    lines: list[str] = []
    for shown, difference in enumerate(found):
        more = [f"  at {difference.path}", *(f"    {line}" for line in _values(difference))]
        if len(lines + more) > _MOST_LINES:
            lines.append(f"  and in {len(found) - shown} more places")
            break
        lines += more
    return "\n".join([heading, *lines])


def paths_to_ignore(found: list[Difference]) -> list[str]:
    """Returns a few paths that cover all of the differences, or none if there are no such."""
    found = [inner for difference in found for inner in _inside(difference)]
    # Ignoring an item does not make two lists as long as each other.
    if any(UNSET in (each.a, each.b) and re.search(r"\[\d+\]$", each.path) for each in found):
        return []
    paths = list(dict.fromkeys(each.path for each in found))
    if len(paths) > _MOST_IGNORED:
        paths = list(dict.fromkeys(re.sub(r"\[\d+\]", "[*]", path) for path in paths))
    return paths if len(paths) <= _MOST_IGNORED and not {"$", "$.api", "$.digest"} & set(paths) else []


def _inside(difference: Difference) -> list[Difference]:
    """A result that is printed as a Python object differs in one of its fields."""
    a, b = opened(difference.a), opened(difference.b)
    are_opened = a is not difference.a and b is not difference.b
    return (are_opened and list(differences(a, b, difference.path))) or [difference]


def _values(difference: Difference) -> list[str]:
    a, b = difference.a, difference.b
    if isinstance(a, str) and isinstance(b, str) and "\n" in a + b:
        lines = [line[:LONGEST_VALUE] for line in line_diff(a, b).split("\n")]
        return lines if len(lines) <= _MOST_LINES_OF_ONE else [*lines[: _MOST_LINES_OF_ONE - 1], "…"]
    a, b = ("(nothing)" if value is UNSET else jsontext.text(value) for value in (a, b))
    recorded, now = from_where_it_differs(a, b, LONGEST_VALUE), from_where_it_differs(b, a, LONGEST_VALUE)
    return [f"recorded: {recorded}", f"now:      {now}"]
