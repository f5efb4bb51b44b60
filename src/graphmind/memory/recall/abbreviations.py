"""An abbreviation and its long form find each other, by their letters alone."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice, product

import numpy as np

from graphmind.memory.recall.index import Index, Places, Texts
from graphmind.memory.text.english import STOP_WORDS
from graphmind.text.names import WORD

_MOST_WORDS = 6
_MOST_CHECKED = 2000
_SEARCHED_CHARS = 5000
_DIGITS = dict(zip("one two three four five six seven eight nine".split(), "123456789", strict=True))
_SOUNDS = {"to": "2", "for": "4"}
# "Single sign-on" ends as it does, but no term ends in "the".
_NEVER_LAST = STOP_WORDS - {"on", "in", "off", "out", "up", "down", "over"}
_NEVER_FIRST = STOP_WORDS - {"out", "over", "just", "no", "not", "do", "off"}
_PRONOUNCEABLE = re.compile("[a-z]*[aeiouy][a-z]*")
_NUMERONYM = re.compile(r"([a-z])([1-9][0-9]?)([a-z])")
_WORD = re.compile(rf"{WORD}|[.,;:!?()]", re.A)


def _parts(text: str) -> list[str]:
    """Returns the words, with compounds apart, and the marks that end a phrase."""
    return [part.lower() for part in _WORD.findall(text[:_SEARCHED_CHARS])]


def _short_forms(phrase: Sequence[str]) -> set[str]:
    """Returns the ways to abbreviate a phrase."""
    if not all(map(str.isalnum, phrase)) or phrase[0] in _NEVER_FIRST or phrase[-1] in _NEVER_LAST:
        return set()
    options = []
    for word in phrase:
        letters = {word[0], _DIGITS.get(word, word[0]), _SOUNDS.get(word, word[0])}
        letters |= {""} if word in STOP_WORDS else {"x"} if word.startswith(("ex", "cross")) else set()
        options.append(letters)
    forms = {"".join(letters) for letters in product(*options)}
    # Simple Storage Service is S3.
    forms |= {re.sub(r"(.)\1+", lambda run: f"{run[1]}{len(run[0])}", form) for form in forms}
    return {form for form in forms if len(form) > 1}


def short_forms_in(index: Index, query: str) -> Iterator[tuple[str, int, int]]:
    """Yields each word of the graph that may abbreviate a phrase of the question.

    With it come the phrase's length in words, and how many of those it surely stands for.
    """
    vocabulary = index.vocabulary
    parts = _parts(query)[:100]
    for start, word in enumerate(parts):
        if len(word) >= 6 and word.isalpha():
            yield f"{word[0]}{len(word) - 2}{word[-1]}", 1, 1
        for end in range(start + 1, min(start + _MOST_WORDS, len(parts)) + 1):
            phrase = parts[start:end]
            # A phrase with stop words has many short forms, so one often matches by chance.
            sure = len(phrase) if STOP_WORDS.isdisjoint(phrase) else 1
            for form in sorted(_short_forms(phrase)):
                yield from ((written, len(phrase), sure) for written in sorted(vocabulary.acronyms.get(form, ())))
                # Without capitals, only a word that cannot be an ordinary one.
                if len(form) > 2 and not _PRONOUNCEABLE.fullmatch(form):
                    yield form, len(phrase), sure


def numeronym_meanings(index: Index, word: str) -> list[str]:
    """Returns the words of the graph that one such as i18n or k8s may stand for."""
    if not (match := _NUMERONYM.fullmatch(word)) or int(match[2]) < 4:
        return []
    first, last, length = match[1], match[3], int(match[2]) + 2
    return [each for each in index.vocabulary.spellings if len(each) == length and each[0] + each[-1] == first + last]


def long_forms(index: Index, short: str) -> tuple[Places, Places]:
    """Returns the facts, and the entities by their names, that hold a phrase which `short` abbreviates."""
    entities = index.entities
    initials = np.frombuffer(bytes(index.vocabulary.initials) + b"|||", np.uint8)  # Marks count from the end.
    return (
        _holding(entities.fact_texts, initials, short, lambda number: index.fact(number)[2] or ""),
        _holding(entities.name_texts, initials, short, entities.names.__getitem__),
    )


def _holding(texts: Texts, initials: np.ndarray, short: str, text_of: Callable[[int], str]) -> Places:
    """Returns the texts with such a phrase. The initials of their terms rule out most, and the few others are read."""
    letters = _spelt_out(short)
    pattern = "|".join("[^|]{0,2}?".join(each) for each in letters).encode()
    starts = [match.start() for match in islice(re.finditer(pattern, initials[texts.terms].tobytes()), _MOST_CHECKED)]
    rows = np.unique(np.searchsorted(texts.starts, starts, "right") - 1)
    return np.array([row for row in rows.tolist() if row >= 0 and _has_phrase(text_of(row), short)], np.intp)


def _spelt_out(short: str) -> list[list[str]]:
    """Returns the runs of initials that `short` may stand for, each as a list of patterns."""
    words = {digit: word[0] for word, digit in _DIGITS.items()}
    repeated = re.sub(r"([a-z])([2-4])", lambda match: match[1] * int(match[2]), short)
    return [
        [f"[{letter}{words.get(letter, 'ec' if letter == 'x' else '')}]" for letter in form]
        for form in dict.fromkeys([short, repeated])
    ]


def _has_phrase(text: str, short: str) -> bool:
    parts = _parts(text)
    return any(
        short in _short_forms(parts[start:end])
        for start, word in enumerate(parts)
        if short[0] in (word[0], _DIGITS.get(word), "x")
        for end in range(start + 2, min(start + _MOST_WORDS, len(parts)) + 1)
    )
