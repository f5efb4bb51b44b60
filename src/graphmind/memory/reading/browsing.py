"""What a person browsing the memory sees: all its graphs as one, with each fact's details."""

import heapq
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import msgspec

from graphmind.errors import StoreError
from graphmind.memory import answers
from graphmind.memory.closest import closest
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Scope
from graphmind.memory.reading import queries
from graphmind.memory.scopes import Scopes, mark_of
from graphmind.memory.storage import files
from graphmind.memory.storage.store import GraphFile
from graphmind.memory.writing import check

View = dict[str, Any]

MOST_NEIGHBOURS = 60
_OVERVIEW = 200
# How far back in the history a missing entity is looked for under a new name.
_CHANGES_FOLLOWED = 200
_NUMBER = re.compile(r"[0-9]+")


class Browser:
    def __init__(self, scopes: Callable[[], tuple[Scopes, list[str]]], stores: Mapping[Scope, GraphFile]) -> None:
        self._scopes = scopes
        self._stores = stores

    def revision(self) -> str:
        """Returns a text that changes with every write, also one that brings back an earlier content, or a purge."""
        return " ".join(f"{store.version()}-{_history_version(store)}" for store in self._stores.values())

    def overview(self) -> View:
        scopes, notes = self._scopes()
        whole = queries.overview(scopes.graph, _OVERVIEW)
        return {**whole, **_drawn(scopes, whole), "notes": notes}

    def entities(self, kind: str | None, limit: int) -> View:
        """Returns the first entities by name, of one type or of all, and how many there are."""
        scopes, _ = self._scopes()
        entities = scopes.graph.entities
        names = [name for name, entity in entities.items() if kind in (None, entity.type)]
        listed = [
            {
                "name": name,
                "entityType": entities[name].type,
                "facts": len(entities[name].observations),
                "scope": scopes.of_fact(name, None),
            }
            for name in heapq.nsmallest(limit, names, key=_natural_order)
        ]
        return {"entities": listed, "total": len(names)}

    def part(self, names: list[str]) -> View:
        """Returns those of these entities that exist, and the relations between them."""
        scopes, _ = self._scopes()
        return _drawn(scopes, queries.subgraph(scopes.graph, filter(scopes.graph.entities.__contains__, names)))

    def personal_facts(self, *parts: str) -> list[str]:
        """Returns the facts that only the user's own files have, of the entities with one of these in their name."""
        with suppress(StoreError):
            scopes, _ = self._scopes()
            own = (each for scope, graph in scopes.graphs.items() if mark_of(scope) for each in graph.entities.items())
            facts = (
                (name, text)
                for name, entity in own
                if any(map(name.__contains__, parts))
                for text in entity.observations
            )
            return [text for name, text in facts if mark_of(scopes.of_fact(name, text))]
        return []

    def mendable(self, scope: Scope) -> answers.Fixed:
        """Returns what `check --fix` would do."""
        return check.fix(self._stores[scope].graph())[1] if scope in self._stores else {"fixed": []}

    def entity(self, name: str) -> View:
        """Returns all about an entity, or if there is none its `renamedTo` or the `closest` names."""
        scopes, _ = self._scopes()
        graph = scopes.graph
        if (entity := graph.entities.get(name)) is None:
            return {"renamedTo": self._renamed_to(name, graph), "closest": closest(name, graph.entities)}
        rivals = {text: each.observations for each in entity.contradictions for text in each.observations}
        triples = graph.links.touching([name])
        ends = dict.fromkeys(end for triple in triples for end in triple[:2] if end != name and end in graph.entities)
        found = {
            "name": name,
            "entityType": entity.type,
            "scopes": [scope for scope, holder in scopes.graphs.items() if name in holder.entities],
            "facts": [
                {
                    "observation": fact.text,
                    "date": fact.date,
                    "pinned": fact.pinned,
                    "scope": scopes.of_fact(name, fact.text),
                    "contradictedBy": [text for text in rivals.get(fact.text, ()) if text != fact.text],
                }
                for fact in entity.facts()
            ],
            "retired": [
                {**msgspec.to_builtins(record), "scope": scopes.of_retired(name, record)}
                for record in reversed(entity.retired)
            ],
            "relations": [
                {
                    **relation,
                    "scope": scopes.of_relation(triple),
                    "otherType": other.type if (other := graph.entities.get(triple[triple[0] == name])) else None,
                }
                for triple, relation in zip(triples, answers.relation_data(triples), strict=True)
            ],
            "neighbours": len(ends),
            "around": _drawn(scopes, queries.subgraph(graph, [name, *islice(ends, MOST_NEIGHBOURS)])),
        }
        return {"entity": found}

    def _renamed_to(self, name: str, graph: Graph) -> str | None:
        """Returns the present name of the entity, if the last that the history says of `name` is a rename."""
        for store in self._stores.values():
            try:
                recent = list(islice(store.changes(), _CHANGES_FOLLOWED))
            except StoreError:
                continue
            last = next((at for at, change in enumerate(recent) if name in change.delta.removed.names()), None)
            present = name
            for change in recent[last::-1] if last is not None else ():
                if change.renamed and change.renamed.old == present:
                    present = change.renamed.new
            if present in graph.entities:
                return present
        return None


def _drawn(scopes: Scopes, part: answers.GraphData) -> View:
    """Returns what the picture needs of a part: no facts, but what is personal."""
    return {
        "entities": [
            {"name": each["name"], "entityType": each["entityType"], "scope": scopes.of_fact(each["name"], None)}
            for each in part["entities"]
        ],
        "relations": [
            {**each, "scope": scopes.of_relation((each["from"], each["to"], each["relationType"]))}
            for each in part["relations"]
        ],
    }


def _natural_order(name: str) -> str:
    """Returns a key that puts "Service 9" before "Service 10"."""
    return _NUMBER.sub(lambda number: number[0].zfill(12), name[:300].casefold())


def _history_version(store: GraphFile) -> int:
    """A purge replaces or removes the history's files, which changes their folder."""
    with suppress(OSError):
        return files.side_folder(store.real_path).stat().st_mtime_ns
    return 0
