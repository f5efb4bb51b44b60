"""Paths into a payload, such as `$.order.items[0]`: writing them, and matching the ones that a user wants ignored."""

import re
from collections.abc import Iterable
from types import EllipsisType

from graphmind.errors import InputError
from graphmind.text import jsontext
from graphmind.text.wording import shortened

Step = str | int
# What is left to match of each path. `...` stands for any one step, and None for any number of them.
# It ends with the path as the user wrote it.
_Pattern = tuple[Step | EllipsisType | tuple[str] | None, ...]
Matches = frozenset[_Pattern]

_STEP = re.compile(
    r"""(?P<anywhere>\.\.)?(?:
        \.?(?P<key>[^.\[\]\s$][^.\[\]]*)
      | \[(?: (?P<index>[0-9]{1,9}) | (?P<star>\*) | (?P<json>"(?:[^"\\]|\\.)*") | '(?P<quoted>[^']*)' )\]
    )""",
    re.VERBOSE,
)
_LONGEST = 500


def extended(path: str, step: Step) -> str:
    if isinstance(step, int):
        return f"{path}[{step}]"
    return f"{path}.{step}" if step.isidentifier() else f"{path}[{jsontext.text(step)}]"


def parse(paths: Iterable[str]) -> Matches:
    """Returns the matches at the top of a payload. A path that does not start with `$` may start at any depth."""
    return frozenset(map(_parse, paths))


def after(matches: Matches, step: Step) -> Matches:
    """Returns the matches one step further in."""
    if not matches:
        return matches
    searching = [pattern for pattern in matches if pattern[:1] == (None,)]
    heads = [pattern[1:] if pattern[:1] == (None,) else pattern for pattern in matches]
    return frozenset([*searching, *(pattern[1:] for pattern in heads if pattern[:1] in ((step,), (...,)))])


def complete(matches: Matches) -> list[str]:
    """Returns the paths that end here."""
    return [pattern[0][0] for pattern in matches if isinstance(pattern[0], tuple)]


def _parse(path: str) -> _Pattern:
    text = path.strip()
    pattern: list[Step | EllipsisType | None] = [] if text.startswith(("$", "..")) else [None]
    position = int(text.startswith("$"))
    while found := _STEP.match(text[:_LONGEST], position):
        try:
            pattern += [None, _step(found)] if found["anywhere"] else [_step(found)]
        except ValueError:
            break
        position = found.end()
    if position < len(text) or pattern in ([], [None]):
        raise InputError(
            f"Cannot ignore {shortened(path, 100)!r}, which is no path into a payload. "
            "Write $.order.id, $.items[*].price, or a key alone for that key at any depth."
        )
    return (*pattern, (path,))


def _step(found: re.Match[str]) -> Step | EllipsisType:
    if found["star"] or found["key"] == "*":
        return ...
    if found["index"]:
        return int(found["index"])
    return str(jsontext.decode(found["json"]) if found["json"] else found["key"] or found["quoted"])
