"""What has another name in a replay than in its recording: the ids that tools make anew, and the working folder."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from graphmind.text import jsontext
from graphmind.text.names import looks_generated, words_of

# Stands for the working folder in a test's file. It is part of the stored format.
FOLDER = "${WORKING_FOLDER}"

_TOKEN = re.compile(r"([A-Za-z0-9](?:[\w-]*\w)?)")
_ID_KEY = re.compile(r"(?:id|number|ref|reference|key)s?$", re.I)
# These look like ids, but tell of content.
_DIGEST_KEY = re.compile(r"hash|sha|md5|sum|digest|etag|version|commit", re.I)
# A counter's next value looks like any other number, so it counts as an id only from a tool that makes something.
_MAKES = frozenset(
    "add book create file insert make new open place post register reserve save schedule send start "
    "submit upload".split()
)
# In JSON text, a name begins after a character that is no part of one, or after an escape such as `\n`.
_START = r"(?:(?<![\w-])|(?<=\\[nrt]))"


class Renaming:
    def __init__(self, recorded_folder: str, folder: str) -> None:
        self.ids: dict[str, str] = {}
        # Each new id that the replay has come to depend on, by the recorded one.
        self.carried: dict[str, str] = {}
        self._folders = _folder_forms(recorded_folder, folder) if recorded_folder != folder else {}
        self._words_before: set[str] = set()
        self.forward, self.backward = self._renamer(False), self._renamer(True)

    def learn(self, recorded: Any, now: Any, tool: str = "", is_known: Callable[[str], bool] = lambda _: False) -> bool:
        """Takes note of the ids in which two results differ, apart from those that `is_known` from before them."""
        makes = not _MAKES.isdisjoint(word.lower() for word in words_of(tool))
        count = len(self.ids)
        for key, old, new in _differing_tokens(recorded, now, ""):
            is_taken = old in self.ids or new in self.ids.values()
            if not is_taken and _is_id(key, old, new, makes) and not is_known(old):
                self.ids[old] = new
                self._words_before.add(key)
        if len(self.ids) > count:
            self.forward, self.backward = self._renamer(False), self._renamer(True)
        return len(self.ids) > count

    def _renamer(self, backward: bool) -> Callable[[Any], Any]:
        """Returns a function that gives a JSON value with the other names, or the very same object if it has none."""
        ids = {new: old for old, new in self.ids.items()} if backward else self.ids
        folders = {new: old for old, new in self._folders.items()} if backward else self._folders
        numbers = "|".join(filter(str.isdigit, ids))
        names = "|".join(re.escape(id) for id in ids if not id.isdigit())
        before = "|".join(["[iI][dD]s?", "#", *(re.escape(word) for word in self._words_before if word)])
        patterns = [
            _folder_pattern(folders),
            names and rf"{_START}(?:{names})(?![\w-])",
            # A bare number may be anything, so it is an id only where it is called one.
            numbers and rf"(?P<before>(?:{before})[\\\"': =/\[]{{0,8}})(?:{numbers})(?![\w-]|\.\d)",
        ]
        if not any(patterns):
            return lambda value: value
        pattern = re.compile("|".join(filter(None, patterns)))

        def other(found: re.Match[str]) -> str:
            before = found.groupdict().get("before") or ""
            name = found[0].removeprefix(before)
            if name in ids and not backward:
                self.carried[name] = ids[name]
            return before + (ids.get(name) or folders[name])

        def renamed(value: Any) -> Any:
            text = jsontext.text(value)
            # Looking for the names themselves is many times quicker than the pattern.
            if not any(name in text for name in (*folders, *ids)):
                return value
            text, count = pattern.subn(other, text)
            return jsontext.decode(text) if count else value

        return renamed


def without_folder(folder: str) -> Callable[[Any], Any]:
    """Returns a function that puts the placeholder into a JSON value, wherever that has this folder."""
    return Renaming(folder, FOLDER).forward


def _folder_forms(old: str, new: str) -> dict[str, str]:
    """Returns a folder's other name, as it stands in JSON and in JSON that is inside a text."""
    # A root such as `/` is in every path.
    if min(len(old), len(new)) <= len("C:\\"):
        return {}
    escaped = _in_json(json.dumps(old)[1:-1])
    old, new = _in_json(old), _in_json(new)
    return {escaped: _in_json(new), _in_json(old): _in_json(new), old: new}


def _in_json(text: str) -> str:
    return jsontext.text(text)[1:-1]


def _folder_pattern(folders: dict[str, str]) -> str:
    names = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return names and rf"(?:{_START}|(?=\$))(?:{names})(?![\w-]|\.\w)"


def _differing_tokens(a: Any, b: Any, key: str) -> Iterator[tuple[str, str, str]]:
    """Yields the words that stand in the same place but differ, each pair after its key or the word before it."""
    a, b = jsontext.parsed(a), jsontext.parsed(b)
    if isinstance(a, dict) and isinstance(b, dict):
        for name in a.keys() & b.keys():
            yield from _differing_tokens(a[name], b[name], name)
    elif isinstance(a, list) and isinstance(b, list):
        for one, other in zip(a, b, strict=False):
            yield from _differing_tokens(one, other, key)
    elif type(a) is type(b) and type(a) in (str, int) and a != b:
        old, new = _TOKEN.split(str(a)), _TOKEN.split(str(b))
        for at in range(1, len(old), 2) if old[::2] == new[::2] else ():
            if old[at] != new[at]:
                yield "#" if old[at - 1].endswith("#") else old[at - 2] if at > 1 else key, old[at], new[at]


def _is_id(key: str, old: str, new: str, tool_makes: bool) -> bool:
    if _DIGEST_KEY.search(key):
        return False
    if len(old) == len(new) and all(map(_is_random, (old, new))):
        return True
    is_counted = re.sub(r"\d+", "0", old) == re.sub(r"\d+", "0", new)
    return tool_makes and is_counted and (not old.isdigit() or key in ("", "#") or bool(_ID_KEY.search(key)))


def _is_random(token: str) -> bool:
    # A short piece of hex may by chance have only digits.
    return (
        looks_generated(token)
        or re.fullmatch(r"(?:[A-Za-z]+[-_](?:[0-9a-f]{6,}|[0-9A-F]{6,}))|(?=.*[a-f])[0-9a-f]{8,}", token) is not None
    )
