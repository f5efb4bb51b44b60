"""Private keys, also where a file viewer numbers their lines or a program spells them as strings."""

import re
from collections.abc import Iterator

from graphmind.redaction.rule import Range, Rule
from graphmind.text.patterns import deferred

_HEADER = deferred(r"PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_FOOTER = deferred(r"-{4,5} ?END [A-Z0-9 ]{0,30}PRIVATE KEY")
_BASE64 = deferred(r"(?<!\\)[A-Za-z0-9+/]{16,}+={0,2}")
_LAST_LINE = deferred(r"(?:\s|\\+[rn]){1,9}[A-Za-z0-9+/]{1,15}={0,2}(?![^\r\n\\])")
# Between two lines of a key there may be a line number, quotes, a file's name or headers about its encryption.
_GAP = 200


def _read(text: str, position: int) -> Iterator[Range]:
    marker = _HEADER.match(text, position)
    label = text[max(0, position - 40) : position].rpartition("--")[2]
    if marker and "BEGIN " in label:
        yield from _after(text, marker.end())
    elif marker and "END " in label:
        yield from _before(text, position - len(label))


def _after(text: str, position: int) -> Iterator[Range]:
    """Yields the key that follows a header, up to its footer or to where it was cut off."""
    start = end = 0
    while line := _next_line(text, end or position):
        if _FOOTER.search(text, end or position, line.start() + 40):
            break
        start, end = start or line.start(), line.end()
    if start:
        footer = _FOOTER.search(text, end, end + _GAP)
        last = _LAST_LINE.match(text, end)
        yield start, footer.start() if footer else last.end() if last else end


def _next_line(text: str, position: int) -> re.Match[str] | None:
    for candidate in _BASE64.finditer(text, position, position + _GAP):
        if _is_encoded(candidate[0]):
            return _BASE64.match(text, candidate.start())
    return None


def _before(text: str, position: int) -> Iterator[Range]:
    """Yields the end of a key whose start was cut off."""
    lines = text[max(0, position - 4000) : position].rpartition("PRIVATE KEY")[2]
    offset, start = position - len(lines), len(lines)
    for line in reversed(list(_BASE64.finditer(lines))):
        if start - line.end() > _GAP:
            break
        if _is_encoded(line[0]) and len(line[0]) >= 40:
            start = line.start()
    if start < len(lines):
        yield offset + start, offset + len(lines.rstrip("- "))


def _is_encoded(run: str) -> bool:
    """Says whether a run of letters is base64, and not a long name or a path."""
    return len(run) >= 60 or len(run) / 5 <= sum(map(str.isupper, run)) < len(run)


def _putty(text: str, position: int) -> Iterator[Range]:
    return _after(text, position + len("private-lines:"))


RULES = [Rule("private key", _read, followed_by="(?: block)? ?----"), Rule("private-lines:", _putty)]
