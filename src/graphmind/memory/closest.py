"""What a caller may have meant by a name or an observation that is not there."""

import re
from collections.abc import Iterable

from graphmind.errors import NotFoundError
from graphmind.memory.answers import Suggesting
from graphmind.memory.graph import Graph
from graphmind.memory.limits import quoted
from graphmind.text.unicode import decomposed
from graphmind.text.wording import listed

# Each unknown name costs a pass over all names, and each comparison the product of two lengths.
_MOST_NAMES = 10
_COMPARED_CHARS = 200
_LONGEST_KEYED = 1000
# Not `+`, `#`, a sign or a mark between digits: C, C++ and C# differ, as do -5 and 5, and 1.10 and 11.0.
_IGNORED = r"[\u0300-\u036f'’]|(?<=[^\d\s_.,-])[\s_.,-]+|[\s_.,-]+(?![\d\s_.,-])"


def name_key(name: str) -> str:
    """Returns the name without differences of case, accents and punctuation."""
    if len(name) > _LONGEST_KEYED:
        return name
    return re.sub(_IGNORED, "", decomposed(name).casefold()) or name


def similar_names(name: str, names: list[str]) -> list[str]:
    """Returns up to three names that may mean the same thing: spelt a little differently, or with a word more."""
    from rapidfuzz import fuzz, process
    from rapidfuzz.distance import OSA

    def words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]+[+#]*", text.casefold())) - {"the"}

    name = name[:_COMPARED_CHARS]
    folded = [other[:_COMPARED_CHARS].casefold() for other in names]
    wanted, key, parts = name.casefold(), name_key(name), words(name)
    likely = [place for *_, place in process.extract(wanted, folded, scorer=fuzz.ratio, limit=30, score_cutoff=35)]
    likely += [place for place, other in enumerate(folded) if wanted in other][:30]
    found = {}
    for other in dict.fromkeys(names[place] for place in likely):
        other_key, other_parts = name_key(other[:_COMPARED_CHARS]), words(other[:_COMPARED_CHARS])
        # "Ticket 1001" is not a slip for "Ticket 1002".
        if other == name or re.findall(r"[\d+#]+", key) != re.findall(r"[\d+#]+", other_key):
            continue
        slips, shorter = OSA.distance(key, other_key), min(len(key), len(other_key))
        within = bool(parts and other_parts) and (parts <= other_parts or other_parts <= parts)
        if slips <= (0 if shorter < 5 else 1 if shorter < 8 else 2) or within:
            found[other] = slips
    return sorted(found, key=found.__getitem__)[:3]


def closest(text: str, choices: Iterable[str], cutoff: int = 70) -> list[str]:
    from rapidfuzz import fuzz, process

    choices = list(choices)
    folded = [choice[:_COMPARED_CHARS].casefold() for choice in choices]
    wanted = text[:_COMPARED_CHARS].casefold()
    # The quick measure finds misspellings; "Alice" for "Alice Fernandes da Silva" needs the thorough one.
    likely = {place for *_, place in process.extract(wanted, folded, scorer=fuzz.ratio, limit=200)}
    likely.update([place for place, choice in enumerate(folded) if wanted in choice][:200])
    shortlist = {place: folded[place] for place in sorted(likely)}
    best = process.extract(wanted, shortlist, scorer=fuzz.WRatio, limit=3, score_cutoff=cutoff)
    return [choices[place] for *_, place in best]


def suggestions(graph: Graph, names: Iterable[str]) -> Suggesting:
    unknown = [name for name in dict.fromkeys(names) if name not in graph.entities]
    found = {name: close for name in unknown[:_MOST_NAMES] if (close := closest(name, graph.entities))}
    return {"didYouMean": found} if found else {}


def require(graph: Graph, names: Iterable[str], creator: str = "create_entities") -> None:
    unknown = [name for name in dict.fromkeys(names) if name not in graph.entities]
    if unknown:
        close = suggestions(graph, unknown).get("didYouMean", {})
        parts = [
            quoted(name) + (f" (closest: {', '.join(map(quoted, close[name]))})" if name in close else "")
            for name in unknown
        ]
        raise NotFoundError(
            f"No entity is named {listed(parts)}. Use an exact name, or create it first with {creator}. "
            "Nothing was changed."
        )
