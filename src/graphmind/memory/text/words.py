"""Text as words, the same for facts and for questions."""

import re
import unicodedata
from array import array
from collections.abc import Callable
from itertools import islice

import Stemmer

from graphmind.memory.text.english import IRREGULAR
from graphmind.text.unicode import decomposed

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Myanmar, Khmer and kana have no spaces either, and Korean joins particles to its words.
_UNSPACED = f"{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Indian scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])"
_TOKEN = (
    rf"([{_UNSPACED}]+)"
    rf"|({_LETTER}+(?:[-_.]{_LETTER}+)*(?:(?:\+\+|#)(?![^\W\d{_UNSPACED}]))?)(?:['’](?i:s|t|d|m|ll|re|ve)\b)?"
    "|([\u2600-\u27bf\U0001f300-\U0001faff])"
)
# The same for ASCII, which so spares a short-lived process compiling the wide ranges above.
_ASCII_TOKEN = r"()([^\W_]+(?:[-_.][^\W_]+)*(?:(?:\+\+|#)(?![^\W\d]))?)(?:'(?i:s|t|d|m|ll|re|ve)\b)?()"
_PART_BREAK = re.compile(r"[-_.]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d]{3})(?=\d)")
_ACCENTS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "-": "", "_": ""}
)
_CACHED_CHUNKS = 100_000
# Such as TLS, 2FA and NPCs, and not a ticket's number.
_ACRONYM = re.compile(r"(?<![^\W_])((?:[A-Z]{2,6}|[A-Z]{0,4}\d[A-Z]{0,4})(?<=..))(s?)(?![^\W_])")
_stem_word: Callable[[str], str] = Stemmer.Stemmer("english", 0).stemWord


def stem(word: str) -> str:
    return _stem_word(IRREGULAR.get(word, word)) if word.isalpha() else word


def acronyms_in(text: str) -> list[tuple[str, str]]:
    """Returns each word in capitals, in lower case, and the same with its plural's `s`."""
    return [(short.lower(), short.lower() + plural) for short, plural in _ACRONYM.findall(text) if not short.isdigit()]


def words(chunk: str) -> list[str]:
    """Returns the words of text without spaces, folded and unaccented. A compound gives its parts and itself."""
    chunk = chunk.rstrip(".,:;!?")
    if not chunk.isascii():
        chunk = unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed(chunk)))
    elif chunk.isdigit() or (chunk.isalpha() and chunk[1:].islower()):
        return [chunk.lower()]
    found: list[str] = []
    for run, word, symbol in re.findall(_ASCII_TOKEN if chunk.isascii() else _TOKEN, chunk):
        if word:
            parts = _PART_BREAK.split(word)
            found += map(_folded, [*parts, word] if len(parts) > 1 else parts)
        elif len(run) > 1:
            found += [*re.findall(f"[{_HAN}]", run), *(run[at : at + 2] for at in range(len(run) - 1))]
        else:
            found.append(run or symbol)
    return found


def _folded(word: str) -> str:
    if word.isascii() and word.isalnum():
        return word.lower()
    folded = word.casefold().translate(_UNDECOMPOSED)
    # Node.js is nodejs, but 1.10 is not 110.
    return joined if (joined := folded.replace(".", "")).isalpha() else folded


class Vocabulary:
    """Numbers each stem, so that text becomes an array of integers."""

    def __init__(self) -> None:
        self.spellings: dict[str, int] = {}  # The words made of letters alone, which are those that can be misspelt.
        self.acronyms: dict[str, set[str]] = {}  # The words seen in capitals, each as it stood: singular or plural.
        self.initials = bytearray()  # Of each term.
        self._terms: dict[str, int] = {}
        self._alphabetical: list[str] = []
        self._chunks = _Chunks(self)

    def encode(self, text: str) -> bytes:
        return b"".join(map(self._chunks.__getitem__, text.split()))

    def alphabetical(self) -> list[str]:
        """Returns the spellings in order. None is ever removed, so the new ones are the last."""
        if (count := len(self._alphabetical)) < len(self.spellings):
            self._alphabetical = sorted([*self._alphabetical, *islice(self.spellings, count, None)])
        return self._alphabetical

    def find(self, word: str) -> int | None:
        return self._terms.get(stem(word))

    def add(self, word: str) -> int:
        if word in self.spellings:
            return self.spellings[word]
        term = self._terms.setdefault(stem(word), len(self._terms))
        if term == len(self.initials):
            self.initials += word.encode()[:1] or b" "
        if word.isalpha():
            self.spellings[word] = term
        return term


class _Chunks(dict[str, bytes]):
    """Caches the terms of each chunk of text, since most recur."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._add = vocabulary.add
        self._acronyms = vocabulary.acronyms

    def __missing__(self, chunk: str) -> bytes:
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        if not chunk[1:].islower() or chunk[1:2].isupper():
            for short, written in acronyms_in(chunk):
                self._acronyms.setdefault(short, set()).add(written)
        encoded = self[chunk] = array("i", map(self._add, words(chunk))).tobytes()
        return encoded
