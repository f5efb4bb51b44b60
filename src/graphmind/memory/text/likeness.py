"""When two facts say the same, or nearly."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

from graphmind.memory.text.english import NEGATIONS, STOP_WORDS
from graphmind.memory.text.words import stem, words
from graphmind.text.wording import one_line

# Facts are compared by their beginnings.
COMPARED_CHARS = 600

# A space between two letters or two digits stays: "1 2" is not "12".
_NEEDLESS_SPACE = re.compile(r"(?<![^\W\d]) (?!\d)|(?<!\d) (?![^\W\d])|(?<![\w]) ")
_FINAL_PUNCTUATION = " .!?,;:。"
# Without these a fact says something else.
_DECISIVE = NEGATIONS | frozenset("before after above below over under only off up down from".split())


def plain(text: str) -> str:
    """Returns the text without differences of case, spacing and final punctuation."""
    spaced = one_line(text)
    if not spaced.isascii():
        # In slices, since normalising a run of combining marks takes the square of its length.
        spaced = "".join(unicodedata.normalize("NFC", spaced[at : at + 1000]) for at in range(0, len(spaced), 1000))
    folded = spaced.casefold()
    return _NEEDLESS_SPACE.sub("", folded.rstrip(_FINAL_PUNCTUATION + "！？…")) or folded


@lru_cache(maxsize=50_000)
def _stems(chunk: str) -> tuple[str, ...]:
    if chunk.lower().endswith(("n't", "n’t")):
        return ("not",)
    return tuple(stem(word) for word in words(chunk) if word not in STOP_WORDS or word in _DECISIVE)


def terms(text: str) -> frozenset[str]:
    """Returns the stems of the words that carry the text's meaning."""
    return frozenset(term for chunk in text[:COMPARED_CHARS].split() for term in _stems(chunk))


def nearly_same(one: str, other: str) -> bool:
    return bool(near_duplicates([one, other]))


def near_duplicates(texts: Sequence[str], subject: str = "") -> list[list[str]]:
    """Returns the groups of texts that differ only in wording, one slip of spelling, or one more word.

    Such texts have the same terms once each loses at most one, which spares comparing every pair.
    """
    unsaid = terms(subject) | {"user"}
    alike: dict[object, list[tuple[str, str]]] = defaultdict(list)
    for text in texts:
        alike[plain(text)].append((text, ""))
        if len(text) <= COMPARED_CHARS and (said := terms(text) - unsaid):
            alike[said].append((text, ""))
            for term in said if 2 <= len(said) <= 20 else ():
                if term.isalpha() and term not in _DECISIVE:
                    alike[said - {term}].append((text, term))
    groups: dict[str, list[str]] = {}
    for key, members in alike.items():
        first, first_extra = min(members, key=lambda member: bool(member[1]))
        for text, extra in members:
            if text != first and _same_but_for(first_extra, extra, len(key) if isinstance(key, frozenset) else 0):
                _join(groups, first, text)
    places = {text: place for place, text in enumerate(texts)}
    distinct = {id(group): group for text in texts if (group := groups.get(text))}
    return [sorted(group, key=places.__getitem__) for group in distinct.values()]


def _same_but_for(one: str, other: str, shared: int) -> bool:
    """Whether two texts with `shared` terms in common, and these terms besides, say the same."""
    if not one:
        return not other or shared >= 3
    from rapidfuzz.distance import OSA

    return one != other and min(len(one), len(other)) >= 5 and OSA.distance(one, other, score_cutoff=1) <= 1


def _join(groups: dict[str, list[str]], one: str, other: str) -> None:
    smaller, larger = sorted((groups.setdefault(one, [one]), groups.setdefault(other, [other])), key=len)
    if smaller is not larger:
        larger += smaller
        groups.update(dict.fromkeys(smaller, larger))


def overlap(one: str, other: str) -> float:
    """Returns how much two texts have in common, from 0 to 1."""
    return _shared(terms(one), terms(other))


def _shared(first: frozenset[str], second: frozenset[str]) -> float:
    return 2 * len(first & second) / (len(first) + len(second) or 1)


def rewordings(olds: Iterable[str], candidates: Iterable[str]) -> dict[str, str]:
    """Returns for each old text the candidate that is likeliest to be that text after an edit, if any is like it."""
    candidate_terms = {text: terms(text) for text in candidates}
    found = {}
    for old in olds if candidate_terms else ():
        old_terms = terms(old)
        overlaps = {text: _shared(old_terms, each) for text, each in candidate_terms.items()}
        best = max(overlaps, key=overlaps.__getitem__)
        if overlaps[best] >= 0.5 or nearly_same(old, best):
            found[old] = best
    return found
