"""Finding and mending what creeps into a graph: loose ends, doubles, contradictions, credentials and unread lines."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from graphmind.memory import answers
from graphmind.memory.answers import relation_data
from graphmind.memory.closest import name_key
from graphmind.memory.facts import credentials, keys
from graphmind.memory.facts.entity import Entity, Retired, texts_in
from graphmind.memory.graph import Graph
from graphmind.memory.limits import quoted
from graphmind.memory.storage.history import RecordedChange
from graphmind.memory.text.likeness import near_duplicates
from graphmind.memory.writing.edits import renamed
from graphmind.memory.writing.purge import texts_in_file, texts_in_history

# Shorter names that are a letter apart are mostly different names.
_MISSPELLABLE = re.compile(r"[^\W\d]{7,40}")
# Keys under which someone may have written facts, entities or relations by mistake.
_MEANT_AS_FACTS = re.compile(r"ob[a-z]{4,8}ions?|facts?|contents?|notes|relations(hips)?", re.I)
_MEANT_AS_RECORDS = re.compile(r"ent[a-z]{2,4}(y|s)|rel[a-z]{2,5}ns?(hips?)?|nodes|edges|observations|facts", re.I)


def problems(graph: Graph, changes: Iterable[RecordedChange]) -> answers.Problems:
    """Returns what is wrong or doubtful. It is printed, in a hook's log too, so every credential in it is masked."""
    spellings = _spellings(graph.entities)
    groups = [names for names in spellings.values() if len(names) > 1]
    groups += [[spellings[key][0] for key in alike] for alike in _one_letter_apart(spellings)]
    found: answers.Problems = {
        "dangling": relation_data(filter(graph.dangles, graph.relations)),
        "duplicates": list(graph.repeated),
        "nearDuplicates": groups,
        "ignored": [record for record in graph.foreign if not _is_marker(record)],
    }
    entities = graph.entities.items()
    if leaks := _credentials(graph, changes):
        found["credentials"] = leaks
    if rivals := _listed((name, each.observations) for name, entity in entities for each in entity.contradictions):
        found["contradictions"] = rivals
    if doubles := _listed((name, group) for name, entity in entities for group in _doubles(name, entity)):
        found["nearDuplicateFacts"] = doubles
    if unread := list(_unread(graph)):
        found["unread"] = unread
    return credentials.masked_throughout(found)


def is_clean(found: answers.Problems) -> bool:
    """Whether nothing is certainly wrong. Names and facts that are alike may well be meant so."""
    certain = ("dangling", "duplicates", "ignored", "credentials", "contradictions", "unread")
    return not any(map(found.get, certain))


def _listed(groups: Iterable[tuple[str, Iterable[str]]]) -> list[answers.Observations]:
    return [{"entityName": name, "observations": list(texts)} for name, texts in groups]


def _doubles(name: str, entity: Entity) -> list[list[str]]:
    return near_duplicates(entity.observations, name) if len(entity.observations) > 1 else []


def _credentials(graph: Graph, changes: Iterable[RecordedChange]) -> list[answers.Leak]:
    """Returns the texts in the file that hold a credential, and those in the history that hold another."""
    leaks: list[answers.Leak] = []
    reported: set[str] = set()
    # The history repeats most of the file.
    secrets_in = cache(lambda text: tuple(credentials.secrets_in([text])))
    for in_history, texts in (False, texts_in_file(graph)), (True, texts_in_history(changes)):
        found: dict[str, list[str]] = defaultdict(list)
        for name, text in dict.fromkeys(texts):
            if not reported.issuperset(secrets_in(text)):
                found[name].append(text)
        for name, held in found.items():
            reported |= credentials.secrets_in(held)
            leaks.append({"entityName": name, "observations": held})
            if in_history:
                leaks[-1]["inHistory"] = True
    return leaks


def _is_marker(record: str) -> bool:
    """Whether a JSON Lines record is some program's own header, which holds no facts."""
    fields = json.loads(record, parse_int=str)
    return str(fields.get("type")).startswith("_") and fields.keys().isdisjoint(("entityType", "relationType"))


def _unread(graph: Graph) -> Iterator[str]:
    for key, _ in graph.extra:
        if _MEANT_AS_RECORDS.fullmatch(key.strip()):
            yield f'The graph has the key {quoted(key)}, but only "entities" and "relations" are read.'
    for name, entity in graph.entities.items():
        for key, value in entity.extra:
            if keys.is_detail(key):
                shown = quoted(credentials.masked(key))
                yield f"{shown} of {quoted(name)} is not read, since its value has another form or a bad date."
            elif _MEANT_AS_FACTS.fullmatch(key.strip()) and value not in ("[]", '""', "null"):
                yield f'{quoted(name)} has the key {quoted(key)}, but only "observations" are read.'
    held = {name: set(graph.entities[name].observations) for name in dict(graph.leftovers)}
    named = (
        (name, each.replaced_by if isinstance(each, Retired) else texts_in(each)) for name, each in graph.leftovers
    )
    for name, text in dict.fromkeys((name, text) for name, texts in named for text in texts):
        if text not in held[name]:
            yield f"{quoted(name)} still has a date or pin for a fact that is gone: {quoted(credentials.masked(text))}."


def fix(graph: Graph) -> tuple[Graph, answers.Fixed]:
    """Returns the graph with what is certain mended, and what was done."""
    fixed = [f"Listed {quoted(name)} once, with all its observations." for name in graph.repeated]
    fixed += [f"Removed what {quoted(name)} kept of facts that are gone." for name in dict(graph.leftovers)]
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
    moves = {name: meant[0] for name in ends if len(meant := spellings.get(name_key(name), [])) == 1}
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
    return graph, {"fixed": credentials.masked_throughout(fixed)}


def _spellings(names: Iterable[str]) -> dict[str, list[str]]:
    spellings = defaultdict(list)
    for name in names:
        spellings[name_key(name)].append(name)
    return spellings


def _one_letter_apart(names: Iterable[str]) -> list[tuple[str, ...]]:
    """Returns groups of such names. Each is the same once it loses at most one letter, so no pairs are compared."""
    alike: dict[str, list[str]] = defaultdict(list)
    for key in filter(_MISSPELLABLE.fullmatch, names):
        for shortened in dict.fromkeys(key[:at] + key[at + 1 :] for at in range(len(key) + 1)):
            alike[shortened].append(key)
    return list(dict.fromkeys(tuple(group) for group in alike.values() if len(group) > 1))
