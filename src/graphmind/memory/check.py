"""Finding and mending what creeps into a graph: relations without an end, and one thing under several names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from graphmind.memory import answers
from graphmind.memory.answers import relation_data
from graphmind.memory.edits import renamed
from graphmind.memory.graph import Graph
from graphmind.memory.limits import quoted

# Not `+`, `#`, a sign or a mark between digits: C, C++ and C# differ, as do -5 and 5, and 1.10 and 11.0.
_IGNORED = re.compile(r"[\u0300-\u036f'’]|(?<=[^\d\s_.,-])[\s_.,-]+|[\s_.,-]+(?![\d\s_.,-])")
# Shorter names that are a letter apart are mostly different names.
_MISSPELLABLE = re.compile(r"[^\W\d]{7,40}")
_LONGEST_COMPARED = 1000


def problems(graph: Graph) -> answers.Problems:
    spellings = _spellings(graph.entities)
    groups = [names for names in spellings.values() if len(names) > 1]
    groups += [[spellings[key][0] for key in keys] for keys in _one_letter_apart(spellings)]
    return {
        "dangling": relation_data(filter(graph.dangles, graph.relations)),
        "duplicates": list(graph.repeated),
        "nearDuplicates": groups,
        "ignored": [record for record in graph.foreign if '"entityType":' in record or '"relationType":' in record],
    }


def fix(graph: Graph) -> tuple[Graph, answers.Problems]:
    """Unites only names that differ in case, accents or punctuation and have one type. Returns what is left."""
    fixed = [f"Listed {quoted(name)} once, with all its observations." for name in graph.repeated]
    moves: dict[str, str] = {}
    for names in _spellings(graph.entities).values():
        firsts: dict[str, str] = {}
        for name in names:
            if (first := firsts.setdefault(graph.entities[name].type.casefold(), name)) != name:
                moves[name] = first
                fixed.append(f"Merged {quoted(name)} into {quoted(first)}.")
    graph = renamed(graph, moves)

    spellings = _spellings(graph.entities)
    ends = dict.fromkeys(name for triple in graph.relations for name in triple[:2] if name not in graph.entities)
    moves = {name: meant[0] for name in ends if len(meant := spellings.get(_key(name), [])) == 1}
    fixed += [f"Pointed the relations of {quoted(name)} at {quoted(meant)}." for name, meant in moves.items()]
    graph = renamed(graph, moves)

    fixed += [
        f"Removed the relation {' '.join(map(quoted, (t[0], t[2], t[1])))}."
        for t in graph.relations
        if graph.dangles(t)
    ]
    graph = graph.edited(
        relations={t: extra for t, extra in graph.relations.items() if not graph.dangles(t)}
    ).as_written()
    return graph, {**problems(graph), "fixed": fixed}


def _key(name: str) -> str:
    if len(name) > _LONGEST_COMPARED:
        return name
    return _IGNORED.sub("", unicodedata.normalize("NFKD", name).casefold()) or name


def _spellings(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[_key(name)].append(name)
    return spellings


def _one_letter_apart(keys: Iterable[str]) -> list[tuple[str, ...]]:
    """Two such names are equal once each loses at most one letter, which spares comparing every pair."""
    alike: dict[str, list[str]] = defaultdict(list)
    for key in filter(_MISSPELLABLE.fullmatch, keys):
        for shortened in dict.fromkeys(key[:at] + key[at + 1 :] for at in range(len(key) + 1)):
            alike[shortened].append(key)
    return list(dict.fromkeys(tuple(group) for group in alike.values() if len(group) > 1))
