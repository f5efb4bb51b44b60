"""Taking one text out of what the memory keeps of the past: retired facts and the history."""

from collections.abc import Iterable, Iterator

import msgspec

from graphmind.memory.facts.entity import Entity, Extra
from graphmind.memory.facts.model import Detail, Retired, texts_in
from graphmind.memory.graph import Graph
from graphmind.memory.storage.delta import Delta, Part
from graphmind.memory.storage.history import Change


class Purge:
    """Drops each fact, entity or relation that holds one of the texts, ignoring case, and keeps all others."""

    def __init__(self, texts: Iterable[str]) -> None:
        self._folded = [text.casefold() for text in texts]
        self._as_json = [msgspec.json.encode(text).decode()[1:-1] for text in self._folded]

    def from_graph(self, graph: Graph) -> tuple[Graph, int]:
        """Returns the graph without the text in its retired facts, and how many of those were dropped."""
        changed = {
            name: msgspec.structs.replace(
                entity, retired=tuple(kept for record in entity.retired if (kept := self._retired(record)))
            )
            for name, entity in graph.entities.items()
            if entity.retired
        }
        dropped = sum(len(graph.entities[name].retired) - len(entity.retired) for name, entity in changed.items())
        return graph.edited({**graph.entities, **changed}).as_written(), dropped

    def from_change(self, change: Change) -> Change:
        dangling = [triple for triple in change.delta.dangling if not self._in(*triple)]
        delta = Delta(self._part(change.delta.added), self._part(change.delta.removed), dangling)
        renamed = None if change.renamed and self._in(change.renamed.old, change.renamed.new) else change.renamed
        leftovers = tuple((name, detail) for name, detail in change.leftovers if not self._in(name, *texts_in(detail)))
        return msgspec.structs.replace(change, delta=delta, renamed=renamed, leftovers=leftovers)

    def remaining(self, graph: Graph) -> list[str]:
        """Returns the names of the entities whose current facts, relations or other keys still hold the text."""
        names = [
            name
            for name, entity in graph.entities.items()
            if self._in(name, entity.type, *entity.observations) or self._extra(entity.extra) != entity.extra
        ]
        return list(dict.fromkeys([*names, *(triple[0] for triple in graph.relations if self._in(*triple))]))

    def _in(self, *texts: str) -> bool:
        return any(wanted in text for text in map(str.casefold, texts) for wanted in self._folded)

    def _part(self, part: Part) -> Part:
        return Part(
            entities=[(at, name, self._entity(entity)) for at, name, entity in part.entities if not self._in(name)],
            observations=[item for item in part.observations if not self._in(*item[1:])],
            relations=[
                (at, triple, self._extra(extra)) for at, triple, extra in part.relations if not self._in(*triple)
            ],
        )

    def _entity(self, entity: Entity) -> Entity:
        emptied = Entity("" if self._in(entity.type) else entity.type, extra=self._extra(entity.extra))
        return emptied.holding(
            (text for text in entity.observations if not self._in(text)), self._details(entity.details())
        )

    def _details(self, details: Iterable[Detail]) -> Iterator[Detail]:
        for detail in details:
            kept = self._retired(detail) if isinstance(detail, Retired) else detail
            if kept and not self._in(*texts_in(kept)):
                yield kept

    def _retired(self, record: Retired) -> Retired | None:
        if self._in(record.observation):
            return None
        return msgspec.structs.replace(record, replaced_by=tuple(t for t in record.replaced_by if not self._in(t)))

    def _extra(self, extra: Extra) -> Extra:
        return tuple(
            (key, text)
            for key, text in extra
            if not self._in(key) and not any(map(text.casefold().__contains__, self._as_json))
        )
