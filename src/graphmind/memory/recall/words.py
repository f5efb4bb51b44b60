"""Text as words, the same for facts and for questions."""

import re
import unicodedata
from array import array

import Stemmer

from graphmind.memory.recall.english import IRREGULAR

_HAN = "\u3005\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Myanmar, Khmer and kana have no spaces either, and Korean joins particles to its words.
_UNSPACED = f"{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc-\u30ff\uac00-\ud7af"
# `\w` leaves out the vowel signs of Indian scripts.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0900-\u0963\u0971-\u0dff])"
_TOKEN = re.compile(
    rf"([{_UNSPACED}]+)"
    rf"|({_LETTER}+(?:[-_.]{_LETTER}+)*(?:(?:\+\+|#)(?![^\W\d{_UNSPACED}]))?)(?:['’](?i:s|t|d|m|ll|re|ve)\b)?"
    "|([\u2600-\u27bf\U0001f300-\U0001faff])"
)
_PART_BREAK = re.compile(r"[-_.]|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|(?<=[^\W\d]{3})(?=\d)")
_IS_HAN = re.compile(f"[{_HAN}]")
_ACCENTS = re.compile("[\u00ad\u0300-\u036f\u0591-\u05c7\u064b-\u065f]")
_UNDECOMPOSED = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th", "-": "", "_": ""}
)
_CACHED_CHUNKS = 100_000


def words(chunk: str) -> list[str]:
    """The words of text without spaces, in lower case and without accents. A compound gives its parts and itself."""
    chunk = chunk.rstrip(".,:;!?")
    if not chunk.isascii():
        # In slices, since normalising a run of combining marks takes the square of its length.
        chunk = "".join(_unaccented(chunk[at : at + 1000]) for at in range(0, len(chunk), 1000))
    elif chunk.isdigit() or (chunk.isalpha() and chunk[1:].islower()):
        return [chunk.lower()]
    found: list[str] = []
    for run, word, symbol in _TOKEN.findall(chunk):
        if word:
            parts = _PART_BREAK.split(word)
            found += map(_folded, [*parts, word] if len(parts) > 1 else parts)
        elif len(run) > 1:
            found += [*_IS_HAN.findall(run), *(run[at : at + 2] for at in range(len(run) - 1))]
        else:
            found.append(run or symbol)
    return found


def _unaccented(text: str) -> str:
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFKD", text)))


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
        self._terms: dict[str, int] = {}
        self._stem = Stemmer.Stemmer("english", 0).stemWord
        self._chunks = _Chunks(self)

    def encode(self, text: str) -> bytes:
        return b"".join(map(self._chunks.__getitem__, text.split()))

    def find(self, word: str) -> int | None:
        return self._terms.get(self._stem(IRREGULAR.get(word, word)) if word.isalpha() else word)

    def add(self, word: str) -> int:
        if not word.isalpha():
            return self._terms.setdefault(word, len(self._terms))
        if word not in self.spellings:
            self.spellings[word] = self._terms.setdefault(self._stem(IRREGULAR.get(word, word)), len(self._terms))
        return self.spellings[word]


class _Chunks(dict[str, bytes]):
    """Most chunks of text recur, and then cost one look-up."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._add = vocabulary.add

    def __missing__(self, chunk: str) -> bytes:
        if len(self) >= _CACHED_CHUNKS:
            self.clear()
        encoded = self[chunk] = array("i", map(self._add, words(chunk))).tobytes()
        return encoded
