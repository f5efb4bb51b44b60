"""What the project's instruction files already tell an assistant, so that the brief need not repeat it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from graphmind.text import unicode
from graphmind.text.patterns import deferred

_FILES = "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md"
_MOST_BYTES = 200_000
# The end of a sentence, a paragraph, a heading or an item. Any other line break only wraps a sentence.
_BREAK = deferred(r"[.!?]\s|\n(?=[^\S\n]*(?:[\n#|]|[-*+] |\d+\. ))")
_WORD = deferred(r"\w+(?:[.'’+#]\w+)*")
_FILLERS = frozenset("a an the is are be we you please always should must".split())
_NEGATION = deferred(r" (?:no|not|never|avoid|without|instead|formerly|\w+n['’]t) ")
# With fewer words, a text is said only by a sentence that names its subject or has no other words.
_ENOUGH_WORDS = 4


class Instructions:
    """Compares words in their order, whatever the case, the punctuation and the Markdown."""

    def __init__(self, folder: Path) -> None:
        self._texts: dict[str, str] = {}
        # The files for whose sake something was left out.
        self.relied_on: dict[str, None] = {}
        for name in _FILES:
            with suppress(OSError):
                if os.path.isfile(folder / name):  # noqa: PTH113 (it may be closed to us)
                    with (folder / name).open("rb") as file:
                        self._texts[name] = unicode.decode(file.read(_MOST_BYTES))
        self._sentences: dict[str, str] = {}

    def says(self, text: str, subject: str = "") -> bool:
        """Returns whether one of the files has each sentence of the text."""
        wanted = _sentences(text) if self._texts else []
        for name in self._texts if wanted else ():
            if name not in self._sentences:
                self._sentences[name] = "\n".join(["", *_sentences(self._texts[name]), ""])
            if all(_has(self._sentences[name], sentence, subject) for sentence in wanted):
                self.relied_on[name] = None
                return True
        return False


def _has(sentences: str, wanted: str, subject: str) -> bool:
    if wanted not in sentences:
        return False
    for match in re.finditer(re.escape(wanted), sentences):
        start, end = sentences.rfind("\n", 0, match.start()) + 1, sentences.find("\n", match.end())
        sentence, before = sentences[start:end], sentences[start : match.start() + 1]
        is_specific = len(wanted.split()) >= _ENOUGH_WORDS or sentence == wanted or _words(subject) in sentence
        if is_specific and not _NEGATION.search(before):
            return True
    return False


def _sentences(text: str) -> list[str]:
    return [words for sentence in _BREAK.split(text) if (words := _words(sentence)).strip()]


def _words(text: str) -> str:
    """Returns the words with a space on both sides of each."""
    return f" {' '.join(word for word in _WORD.findall(text.casefold()) if word not in _FILLERS)} "
