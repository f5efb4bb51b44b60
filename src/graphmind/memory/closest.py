"""What a caller may have meant by a name or an observation that is not there."""

from collections.abc import Iterable

from graphmind.errors import NotFoundError
from graphmind.memory.answers import Suggesting
from graphmind.memory.graph import Graph
from graphmind.memory.limits import listed, quoted

# Each unknown name costs a pass over all names, and each comparison the product of two lengths.
_MOST_NAMES = 10
_COMPARED_CHARS = 200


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


def require(graph: Graph, names: Iterable[str]) -> None:
    unknown = [name for name in dict.fromkeys(names) if name not in graph.entities]
    if unknown:
        close = suggestions(graph, unknown).get("didYouMean", {})
        parts = [
            quoted(name) + (f" (closest: {', '.join(map(quoted, close[name]))})" if name in close else "")
            for name in unknown
        ]
        raise NotFoundError(
            f"No entity is named {listed(parts)}. Use an exact name, or create it first with create_entities. "
            "Nothing was changed."
        )
