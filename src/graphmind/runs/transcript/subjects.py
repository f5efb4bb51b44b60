"""What each tool call was about, in a line. An assistant's hundred calls of `Bash` look alike without it."""

from typing import Any

from graphmind.runs.analysis.tree import Tree
from graphmind.runs.store import Reader
from graphmind.text import jsontext
from graphmind.text.wording import excerpt

_MOST_CALLS = 2000
_LENGTH = 160
# The arguments that say the most, best first.
_TELLING = ("command", "cmd", "file_path", "pattern", "path", "url", "query", "subject", "description")


def subjects(reader: Reader, tree: Tree) -> dict[str, str]:
    """Returns them by the executions' ids."""
    calls = [row for row in tree.rows if row.meta.kind == "tool"][:_MOST_CALLS]
    found = {}
    for row, (input, _) in zip(calls, reader.inputs_and_outputs(calls), strict=True):
        if text := _subject(jsontext.parsed(input)):
            found[row.key] = excerpt(text.replace(f"{tree.run.project}/", "") if tree.run.project else text, _LENGTH)
    return found


def _subject(input: Any) -> str:
    values = [*map(input.get, _TELLING), *input.values()] if isinstance(input, dict) else [input]
    for value in values:
        is_words = isinstance(value, list) and all(isinstance(word, str) for word in value)
        if value and (is_words or isinstance(value, str)):
            return " ".join(value) if is_words else str(value)
    return ""
