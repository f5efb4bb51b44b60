"""A question as the terms to look for, forgiving misspelt, shortened, joined and parted words."""

import re
import sys
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from graphmind.memory.recall import abbreviations
from graphmind.memory.recall.index import Index, Places
from graphmind.memory.text.english import STOP_WORDS
from graphmind.memory.text.words import acronyms_in, words

# Each word costs a pass over the graph.
MOST_WORDS = 64

_GUESS = 0.7
_MOST_GUESSES = 8
_MOST_ABBREVIATIONS = 4
_DOER = re.compile(r"(.{3,}?)(?:rator|[eo]rship|[eo]r|ant|ee)s?")
_LONGEST_GUESSED = 40
_OPERATORS = ("AND", "OR", "NOT")
# Chinese particles, pronouns and question words.
_STOP_CHARACTERS = frozenset("的了是在和与我你他她它们这那哪有吗呢吧么什谁何个一不也都就很怎样里为")


class SearchWord(NamedTuple):
    """One word of the question."""

    terms: tuple[int, ...]  # Any of these is a match,
    weight: float = 1
    related: tuple[int, ...] = ()  # these are one in a relation's type,
    long_forms: tuple[Places, Places] | None = None  # and so are these facts and entities, for an abbreviation.
    spans: int = 1  # How many of the question's words it stands for.


def content_words(index: Index, query: str) -> list[str]:
    def meaningful() -> Iterator[str]:
        chunks = query.split()
        shouted = query.isupper() and len(chunks) > 1
        for chunk in dict.fromkeys(chunks):
            # "IT" and "US" are not "it" and "us".
            acronym = chunk.isupper() and not shouted and chunk not in _OPERATORS
            for word in words(chunk):
                named = word.title() in index.graph.entities or word.upper() in index.graph.entities
                if named or (acronym and len(word) > 1) or not _says_nothing(word):
                    yield word

    found = list(islice(dict.fromkeys(meaningful()), MOST_WORDS))
    # A name such as "The Who" has no other words.
    if not found and (query.strip() in index.graph.entities or query.strip().title() in index.graph.entities):
        return list(dict.fromkeys(word for chunk in query.split() for word in words(chunk)))[:MOST_WORDS]
    return found


def _says_nothing(word: str) -> bool:
    return word in STOP_WORDS or _STOP_CHARACTERS.issuperset(word)


def search_words_of(index: Index, query: str, query_words: list[str], *, by_initials: bool = True) -> list[SearchWord]:
    """Returns the terms to look for: each word of the question, its other forms, and guesses at a misspelt one.

    With `by_initials`, an abbreviation and a phrase with its letters find each other.
    """
    capitals = {} if query.isupper() and " " in query else {full: short for short, full in acronyms_in(query[:5000])}
    kinds = index.relations.type_texts.terms
    abbreviated = 0 if by_initials else _MOST_ABBREVIATIONS
    search_words = []
    for word in query_words:
        # One Chinese character is seldom a word.
        weight = 0.3 if len(word) == 1 and not word.isascii() else 1
        forms = [word, *abbreviations.numeronym_meanings(index, word)]
        forms += sorted(index.vocabulary.acronyms.get(capitals.get(word, word), ()))
        terms = _all_present(index, forms)
        related = tuple(term for term in _all_present(index, _derivations(word)) if term in kinds)
        long_forms = None
        if abbreviated < _MOST_ABBREVIATIONS and (short := _abbreviation(word, capitals, bool(terms))):
            abbreviated += 1
            long_forms = found if any(map(len, found := abbreviations.long_forms(index, short))) else None
        guesses = _guesses(index, word) if not terms else []
        if terms or long_forms or (related and len(guesses) != 1):
            search_words.append(SearchWord(terms, weight, related, long_forms))
        search_words += [guess._replace(related=related) for guess in guesses] if len(guesses) == 1 else guesses
    joined = _all_present(index, (first + second for first, second in pairwise(query_words)))
    search_words += [SearchWord((term,), _GUESS) for term in joined]
    for short, length, spans in abbreviations.short_forms_in(index, query) if by_initials else ():
        if terms := _all_present(index, [short]):
            search_words.append(SearchWord(terms, min(0.5 + length / 2, 2), spans=spans))
    unique: dict[object, SearchWord] = {}
    for place, one in enumerate(search_words):
        unique.setdefault(one.terms or place, one)
    return list(unique.values())


def besides_names(index: Index, query_words: list[str]) -> str:
    """Returns the words that are in no entity's name and no relation's type: "city" in "the city of Ana's boss"."""
    named = (index.entities.name_texts.terms, index.relations.type_texts.terms)
    return " ".join(
        word
        for word in query_words
        if not any(term in terms for term in _all_present(index, [word, *_derivations(word)]) for terms in named)
    )


def _abbreviation(word: str, capitals: dict[str, str], is_known: bool) -> str | None:
    """Returns the word if it may be an abbreviation: it is in capitals, or is short, unknown and unlike a word."""
    if word in capitals:
        return capitals[word] if len(capitals[word]) > 2 or not is_known else None
    is_odd = re.fullmatch("[a-z0-9]{3}|[^aeiouy]{4,5}", word) and word.isascii() and word.isalnum()
    return word if is_odd and not is_known and not word.isdigit() else None


def _derivations(word: str) -> list[str]:
    """Returns "review" for "reviewer", and "owner" for "own": a question and a relation often differ so."""
    if doer := _DOER.fullmatch(word):
        return [doer[1], doer[1] + "e", doer[1] + "er", doer[1] + "rate"]
    return [word.removesuffix("s").removesuffix("ed") + "er"] if len(word) > 2 else []


def _all_present(index: Index, candidates: Iterable[str]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(term for word in candidates if (term := _present(index, word)) is not None))


def _present(index: Index, word: str) -> int | None:
    term = index.vocabulary.find(word)
    return term if term is not None and index.has(term) else None


def _guesses(index: Index, word: str) -> list[SearchWord]:
    if not word.isalpha() or not 4 <= len(word) <= _LONGEST_GUESSED:
        return []
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    known = index.vocabulary.alphabetical()
    near = process.extract(word, known, scorer=OSA.distance, score_cutoff=1 if len(word) < 9 else 2, limit=None)
    misspelt = [other for other, _, _ in near if _likely_slip(index, word, other)]
    longer = sorted(known[bisect_left(known, word) : bisect_left(known, word + chr(sys.maxunicode))], key=len)
    present = (term for other in (*misspelt, *longer) if (term := _present(index, other)) is not None)
    if terms := sorted(set(islice(present, _MOST_GUESSES))):
        return [SearchWord(tuple(terms), _GUESS)]
    for at in range(3, len(word) - 2):
        halves = [_present(index, half) for half in (word[:at], word[at:]) if half not in STOP_WORDS]
        if len(terms := [term for term in halves if term is not None]) == 2:
            return [SearchWord((term,), _GUESS) for term in terms]
    return []


def _likely_slip(index: Index, typed: str, meant: str) -> bool:
    """Whether `typed` is likely a slip. Short words one letter apart mostly differ, as "horse" and "house" do."""
    if meant in STOP_WORDS:
        return False
    if sorted(typed) == sorted(meant) or len(typed) >= 8:
        return True
    if typed[0] != meant[0]:
        return False
    if len(typed) >= 6 or (len(typed) == 5 and len(meant) == 6):
        return True
    return len(meant) >= 5 and index.vocabulary.spellings[meant] in index.entities.name_texts.terms
