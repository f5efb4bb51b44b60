"""Taking texts, above all credentials, out of a graph and its history."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache

from msgspec.json import encode
from msgspec.structs import replace

from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import Detail, Entity, Extra, Retired, extra_texts, texts_in
from graphmind.memory.graph import Graph
from graphmind.memory.storage.delta import Delta, Part
from graphmind.memory.storage.history import RecordedChange
from graphmind.memory.writing.edits import renamed


def texts_in_file(graph: Graph) -> Iterator[tuple[str, str]]:
    """Yields every text in the graph's file, after its entity's name or else after none."""
    yield from Part(
        entities=[(0, name, entity) for name, entity in graph.entities.items()],
        relations=[(0, triple, extra) for triple, extra in graph.relations.items()],
        details=[(0, name, detail) for name, detail in graph.leftovers],
    ).texts()
    yield from (("", text) for text in (*graph.foreign, *extra_texts(graph.extra)))


def texts_in_history(changes: Iterable[RecordedChange]) -> Iterator[tuple[str, str]]:
    for change in changes:
        leftovers = Part(details=[(0, name, detail) for name, detail in change.leftovers])
        for part in change.delta.added, change.delta.removed, leftovers:
            yield from part.texts()


class Purge:
    """Drops each fact, relation or key whose text is `unwanted`, and keeps all others."""

    def __init__(self, unwanted: Callable[[str], bool]) -> None:
        self._unwanted = cache(unwanted)

    @classmethod
    def of_secrets(cls, secrets: Collection[str]) -> "Purge":
        return cls(lambda text: any(credentials.gives_away(text, secret) for secret in secrets))

    @classmethod
    def matching(cls, wanted: str, texts: Iterable[tuple[str, str]]) -> "Purge":
        """Goes by `wanted`, ignoring case, and by each secret in it or in those of `texts` that hold it."""
        # Other programs' keys are held as JSON.
        forms = {wanted.casefold(), encode(wanted.casefold()).decode()[1:-1]}

        def matches(text: str) -> bool:
            return any(map(text.casefold().__contains__, forms))

        by_secret = cls.of_secrets(credentials.secrets_in({wanted, *(text for _, text in texts if matches(text))}))
        return cls(lambda text: matches(text) or by_secret._in(text))

    def from_retired(self, graph: Graph) -> tuple[Graph, int]:
        """Returns the graph without the unwanted retired facts, and how many those were."""
        changed = {
            name: replace(entity, retired=tuple(kept for record in entity.retired if (kept := self._retired(record))))
            for name, entity in graph.entities.items()
            if entity.retired
        }
        dropped = sum(len(graph.entities[name].retired) - len(entity.retired) for name, entity in changed.items())
        return graph.edited({**graph.entities, **changed}).as_written(), dropped

    def from_graph(self, graph: Graph) -> Graph:
        """Returns the graph without anything unwanted. An entity with such a name goes whole."""
        entities = {name: self._entity(entity) for name, entity in graph.entities.items() if not self._in(name)}
        relations = {triple: self._extra(extra) for triple, extra in graph.relations.items() if not self._in(*triple)}
        return graph.edited(entities, relations).as_written()

    def from_change(self, change: RecordedChange) -> RecordedChange:
        dangling = [triple for triple in change.delta.dangling if not self._in(*triple)]
        delta = Delta(self._part(change.delta.added), self._part(change.delta.removed), dangling)
        rename = None if change.renamed and self._in(change.renamed.old, change.renamed.new) else change.renamed
        leftovers = tuple((name, detail) for name, detail in change.leftovers if not self._in(name, *texts_in(detail)))
        return replace(change, delta=delta, renamed=rename, leftovers=leftovers)

    def found_in(self, texts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
        return list(dict.fromkeys((name, text) for name, text in texts if self._in(text)))

    def _in(self, *texts: str) -> bool:
        return any(map(self._unwanted, texts))

    def _part(self, part: Part) -> Part:
        return Part(
            entities=[(at, name, self._entity(entity)) for at, name, entity in part.entities if not self._in(name)],
            observations=[item for item in part.observations if not self._in(*item[1:])],
            relations=[
                (at, triple, self._extra(extra)) for at, triple, extra in part.relations if not self._in(*triple)
            ],
            details=[
                (at, name, kept)
                for at, name, detail in part.details
                if not self._in(name)
                for kept in self._details([detail])
            ],
        )

    def _entity(self, entity: Entity) -> Entity:
        if not self._in(*entity.texts()):
            return entity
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
        return replace(record, replaced_by=tuple(text for text in record.replaced_by if not self._in(text)))

    def _extra(self, extra: Extra) -> Extra:
        return tuple(pair for pair, text in zip(extra, extra_texts(extra), strict=True) if not self._in(text))


def without_secrets(graph: Graph, secrets: Collection[str]) -> Graph:
    """Returns the graph without the secrets. An entity with one in its name keeps its facts, under a masked name."""
    for name in graph.entities:
        if held := [secret for secret in secrets if credentials.gives_away(name, secret)]:
            graph = renamed(graph, {name: credentials.hiding(name, held)})
    return Purge.of_secrets(secrets).from_graph(graph)
