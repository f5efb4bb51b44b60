"""An exception as a `Failure`, with a stack in Python's own layout.

An exception that passes through nested calls is recorded by each of them, and `traceback.format_exception` would format
all of its frames and causes again each time. Here a frame is formatted once, and a stack's length is bounded.
"""

import traceback
from collections.abc import Iterator
from itertools import islice
from types import TracebackType

from graphmind.runs.model import Failure

# Of a longer list of frames or causes, the middle is left out.
_OUTER_FRAMES, _INNER_FRAMES = 20, 40
_FIRST_CAUSES, _LAST_CAUSES = 3, 5
# The members of exception groups, all levels together.
_MOST_MEMBERS = 15
_MOST_REMEMBERED_FRAMES = 5000
_CAUSED = "\nThe above exception was the direct cause of the following exception:\n\n"
_DURING = "\nDuring handling of the above exception, another exception occurred:\n\n"

_RECORDER = "graphmind.record"

_formatted_frames: dict[tuple[str, str, int, int], str] = {}


def failure(error: BaseException) -> Failure:
    try:
        stack = "".join(_Formatter().chain(error))
    except Exception:
        stack = ""
    return Failure(name=type(error).__name__, message=_message(error), stack=stack)


class _Formatter:
    def __init__(self) -> None:
        self._seen: set[int] = set()
        self._members_left = _MOST_MEMBERS

    def chain(self, last: BaseException) -> Iterator[str]:
        """Yields the text of an exception, after that of the ones that led to it."""
        links: list[tuple[BaseException, str]] = []
        error: BaseException | None = last
        leads_on = ""
        while error is not None and (not links or id(error) not in self._seen):
            self._seen.add(id(error))
            links.append((error, leads_on))
            if error.__cause__ is not None:
                error, leads_on = error.__cause__, _CAUSED
            else:
                error, leads_on = None if error.__suppress_context__ else error.__context__, _DURING
        links.reverse()
        left_out = len(links) - _FIRST_CAUSES - _LAST_CAUSES
        if left_out > 0:
            del links[_FIRST_CAUSES:-_LAST_CAUSES]
        for place, (link, leads_on) in enumerate(links):
            if place == _FIRST_CAUSES and left_out > 0:
                yield f"  [{left_out} more exceptions]\n\n"
            yield from self._group(link) if isinstance(link, BaseExceptionGroup) else _single(link)
            yield leads_on

    def _group(self, group: BaseExceptionGroup[BaseException]) -> Iterator[str]:
        yield "  + Exception Group Traceback (most recent call last):\n"
        yield _indented("".join([*_frames(group.__traceback__), *_last_lines(group)]), "  | ")
        for number, member in enumerate(group.exceptions, 1):
            if not self._members_left:
                yield f"    | and {len(group.exceptions) - number + 1} more exceptions\n"
                break
            self._members_left -= 1
            yield f"  {'+-' if number == 1 else '  '}+---------------- {number} ----------------\n"
            yield _indented("".join(self.chain(member)), "  " if isinstance(member, BaseExceptionGroup) else "    | ")
        yield "    +------------------------------------\n"


def _indented(text: str, prefix: str) -> str:
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def _single(error: BaseException) -> Iterator[str]:
    if frames := _frames(error.__traceback__):
        yield "Traceback (most recent call last):\n"
        yield from frames
    yield from _last_lines(error)


def _frames(entry: TracebackType | None) -> list[str]:
    """Returns the text of the frames that are not the recorder's own."""
    entries = []
    while entry:
        entries.append(entry)
        entry = entry.tb_next
    # Only the ends of a long list are looked at.
    inner = list(islice(filter(_is_in_host, reversed(entries)), _OUTER_FRAMES + _INNER_FRAMES + 1))[::-1]
    if len(inner) <= _OUTER_FRAMES + _INNER_FRAMES:
        return list(map(_frame, inner))
    outer = islice(filter(_is_in_host, entries), _OUTER_FRAMES)
    return [*map(_frame, outer), "  [more frames]\n", *map(_frame, inner[-_INNER_FRAMES:])]


def _is_in_host(entry: TracebackType) -> bool:
    return entry.tb_frame.f_globals.get("__package__") != _RECORDER


def _frame(entry: TracebackType) -> str:
    code = entry.tb_frame.f_code
    place = code.co_filename, code.co_name, entry.tb_lineno, entry.tb_lasti
    if (text := _formatted_frames.get(place)) is None:
        if len(_formatted_frames) >= _MOST_REMEMBERED_FRAMES:
            _formatted_frames.clear()
        text = _formatted_frames[place] = "".join(traceback.format_tb(entry, limit=1))
    return text


def _last_lines(error: BaseException) -> list[str]:
    if isinstance(error, SyntaxError):
        return traceback.format_exception_only(error)
    kind, message = type(error), _message(error)
    module = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    notes = [f"{note}\n" for note in getattr(error, "__notes__", ())]
    return [f"{module}{kind.__qualname__}{': ' if message else ''}{message}\n", *notes]


def _message(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return "<unprintable>"
