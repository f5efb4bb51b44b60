"""A question as the terms to look for, forgiving misspelt, shortened, joined and parted words."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from graphmind.memory.recall.english import STOP_WORDS
from graphmind.memory.recall.index import Index
from graphmind.memory.recall.words import words

# Each word costs a pass over the graph.
MOST_WORDS = 64

_GUESS = 0.7
_MOST_GUESSES = 8
_LONGEST_GUESSED = 40
_OPERATORS = ("AND", "OR", "NOT")
# Chinese particles, pronouns and question words.
_STOP_CHARACTERS = frozenset("的了是在和与我你他她它们这那哪有吗呢吧么什谁何个一不也都就很怎样里为")


class Sought(NamedTuple):
    """One word of the question: any of these terms is a match."""

    terms: list[int]
    weight: float = 1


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


def understand(index: Index, spoken: list[str]) -> list[Sought]:
    sought = []
    for word in spoken:
        if (term := _present(index, word)) is not None:
            # One Chinese character is seldom a word.
            sought.append(Sought([term], 0.3 if len(word) == 1 and not word.isascii() else 1))
        elif word.isalpha() and 4 <= len(word) <= _LONGEST_GUESSED:
            sought += _guesses(index, word)
    joined = (_present(index, first + second) for first, second in pairwise(spoken))
    sought += [Sought([term], _GUESS) for term in joined if term is not None]
    unique: dict[tuple[int, ...], Sought] = {}
    for one in sought:
        unique.setdefault(tuple(one.terms), one)
    return list(unique.values())


def _present(index: Index, word: str) -> int | None:
    """The vocabulary also remembers the words of deleted facts."""
    term = index.vocabulary.find(word)
    entities = index.entities
    texts = (entities.name_texts, index.relations.type_texts, entities.fact_texts)  # The last has all of an entity.
    return term if term is not None and any(term in part.terms for part in texts) else None


def _guesses(index: Index, word: str) -> list[Sought]:
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    known = list(index.vocabulary.spellings)
    near = process.extract(word, known, scorer=OSA.distance, score_cutoff=1 if len(word) < 9 else 2, limit=None)
    misspelt = [other for other, _, _ in near if _likely_slip(index, word, other)]
    longer = sorted((other for other in known if other.startswith(word)), key=len)
    present = (term for other in (*misspelt, *longer) if (term := _present(index, other)) is not None)
    if terms := sorted(set(islice(present, _MOST_GUESSES))):
        return [Sought(terms, _GUESS)]
    for at in range(3, len(word) - 2):
        halves = [_present(index, half) for half in (word[:at], word[at:]) if half not in STOP_WORDS]
        if len(terms := [term for term in halves if term is not None]) == 2:
            return [Sought([term], _GUESS) for term in terms]
    return []


def _likely_slip(index: Index, typed: str, meant: str) -> bool:
    """Short words one letter apart are mostly different words, such as "horse" and "house"."""
    if meant in STOP_WORDS:
        return False
    if sorted(typed) == sorted(meant) or len(typed) >= 8:
        return True
    if typed[0] != meant[0]:
        return False
    if len(typed) >= 6 or (len(typed) == 5 and len(meant) == 6):
        return True
    return len(meant) >= 5 and index.vocabulary.spellings[meant] in index.entities.name_texts.terms
