"""JSON with comments and trailing commas, changed so that all the rest of its text stays as it was."""

import json
import re
from typing import Any, NamedTuple

# A string or comment that is never closed matches too, or each later quote would start a new search to the end.
_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/|\A\ufeff|(/\*.*)", re.S)
_TRAILING_COMMA = re.compile(rf"({_STRING}|[\[{{,]\s*+,)|,(?=\s*+[\]}}])")
_SEPARATORS = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()
# Python also counts others, such as a no-break space. Moved out of a comment, one of those would break the file.
_SPACE = " \t\r\n"


class _Member(NamedTuple):
    """An object's member or an array's item, and where it and its value stand in the text."""

    key: str | int
    value: Any
    start: int
    value_start: int
    end: int


def loads(text: str) -> Any:
    """Returns the value, or raises `json.JSONDecodeError`. A text without one counts as an empty object."""
    plain = _plain(text)
    return json.loads(plain) if plain.strip(_SPACE) else {}


def updated(text: str, value: Any) -> str:
    """Returns the text with as few changes as make it hold `value`."""
    newline = "\r\n" if "\r\n" in text else "\n"
    if not _plain(text).strip(_SPACE):
        if not value:
            return text
        text += ("" if text.lstrip("\ufeff")[-1:] in ("", "\n") else newline) + "{}" + newline
    plain = _plain(text)
    indent = re.search(r'^[ \t]+(?=")', plain, re.M)
    editor = _Editor(text, newline=newline, indent=indent[0] if indent else "  ")
    start = len(plain) - len(plain.lstrip(_SPACE))
    editor.change(start, value)
    return editor.text


def _plain(text: str) -> str:
    """Returns strict JSON of the same length, with spaces for what only JSONC allows."""
    return _TRAILING_COMMA.sub(_blanked, _without_comments(text))


def _without_comments(text: str) -> str:
    return _COMMENT.sub(_blanked, text)


def _blanked(match: re.Match[str]) -> str:
    """Returns spaces for a match, unless a group marks it as one to keep."""
    return match[0] if match.lastindex else re.sub(r"[^\r\n]", " ", match[0])


class _Editor:
    def __init__(self, text: str, *, newline: str, indent: str) -> None:
        self.text = text
        self._newline = newline
        self._indent = indent

    def change(self, start: int, new: Any) -> None:
        """Makes the value at `start` equal to `new`."""
        old, end = _DECODER.raw_decode(_plain(self.text), start)
        if _same(old, new):
            return
        if isinstance(old, dict) and isinstance(new, dict):
            self._change_object(start, old, new)
        elif isinstance(old, list) and isinstance(new, list):
            self._change_array(start, old, new)
        else:
            self._put(start, end, self._written(new, self._margin(start)))

    def _change_object(self, start: int, old: dict[str, Any], new: dict[str, Any]) -> None:
        for key in new:
            if key not in old:
                self._append(start, f"{json.dumps(key, ensure_ascii=False)}: ", new[key])
            elif not _same(old[key], new[key]):
                # Of two members with one key, the last counts.
                self.change({member.key: member for member in self._members(start)[0]}[key].value_start, new[key])
        for place, member in reversed(list(enumerate(self._members(start)[0]))):
            if member.key not in new:
                self._remove(start, place)

    def _change_array(self, start: int, old: list[Any], new: list[Any]) -> None:
        surplus = max(len(old) - len(new), 0)
        wanted = set(map(_canonical, new))
        for place in [place for place in reversed(range(len(old))) if _canonical(old[place]) not in wanted][:surplus]:
            self._remove(start, place)
        for place in reversed(range(len(new), len(self._members(start)[0]))):
            self._remove(start, place)
        kept = self._members(start)[0]
        for member, item in reversed(list(zip(kept, new, strict=False))):
            if not _same(member.value, item):
                self.change(member.value_start, item)
        for item in new[len(kept) :]:
            self._append(start, "", item)

    def _members(self, start: int) -> tuple[list[_Member], int]:
        """Returns the members of the object or array at `start`, and the place of its closing bracket."""
        plain = _plain(self.text)

        def next_after(place: int) -> int:
            return max(match.end() for match in [_SEPARATORS.match(plain, place)] if match)

        members: list[_Member] = []
        place = next_after(start + 1)
        while plain[place] not in "]}":
            key, value_start = len(members), place
            if plain[start] == "{":
                key, after_key = _DECODER.raw_decode(plain, place)
                value_start = next_after(after_key)
            value, end = _DECODER.raw_decode(plain, value_start)
            members.append(_Member(key, value, place, value_start, end))
            place = next_after(end)
        return members, place

    def _append(self, start: int, label: str, value: Any) -> None:
        members, closing = self._members(start)
        # After any comment, so that each stays beside what it is about.
        place = len(self.text[:closing].rstrip(_SPACE))
        last = members[-1] if members else None
        trailing = "," if last and self._comma_after(last) is not None else ""
        if last and "\n" not in self.text[start:closing]:
            added = f" {label}{json.dumps(value, ensure_ascii=False)}{trailing}"
        else:
            outer = self._margin(start)
            margin = (
                self._margin(last.start) if last and "\n" in self.text[start : last.start] else outer + self._indent
            )
            added = f"{self._newline}{margin}{label}{self._written(value, margin)}{trailing}"
            if not last and "\n" not in self.text[place:closing]:
                added += self._newline + outer
        self._put(place, place, added)
        if last and not trailing:
            self._put(last.end, last.end, ",")

    def _remove(self, start: int, place: int) -> None:
        members, closing = self._members(start)
        member = members[place]
        comma = self._comma_after(member)
        if comma is not None:
            self._put(comma, comma + 1, "")
        before = len(self.text[: member.start].rstrip(_SPACE))
        rest_of_line = self.text[member.end :].partition("\n")[0]
        if len(members) == 1 and not (self.text[start + 1 : before] + self.text[member.end : closing]).strip(_SPACE):
            self._put(start + 1, self._members(start)[1], "")
        elif "\n" in self.text[before : member.start] and rest_of_line.strip(_SPACE):
            # What follows must not join the line above, which may end in a comment.
            self._put(member.start, member.end, "")
        else:
            self._put(before, member.end, "")
        if comma is None and place and (earlier := self._comma_after(members[place - 1])) is not None:
            self._put(earlier, earlier + 1, "")

    def _comma_after(self, member: _Member) -> int | None:
        comma = re.compile(r"\s*,").match(_without_comments(self.text), member.end)
        return comma.end() - 1 if comma else None

    def _margin(self, place: int) -> str:
        line = self.text[self.text.rfind("\n", 0, place) + 1 : place]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _written(self, value: Any, margin: str) -> str:
        return json.dumps(value, ensure_ascii=False, indent=self._indent).replace("\n", self._newline + margin)

    def _put(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text + self.text[end:]


def _same(one: Any, other: Any) -> bool:
    return _canonical(one) == _canonical(other)


def _canonical(value: Any) -> str:
    """Returns the text by which values are compared. To Python, 1 equals True and NaN equals nothing."""
    return json.dumps(value, sort_keys=True)
