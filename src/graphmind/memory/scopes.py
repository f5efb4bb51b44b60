"""The project's graph and those that are the user's own: read as one, and kept apart."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from graphmind.errors import InputError
from graphmind.memory.closest import name_key
from graphmind.memory.facts.entity import Retired
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.inputs import Scope
from graphmind.memory.limits import quoted


class Scopes:
    """`graph` holds them all, with entities of one name united. What is in several counts as the first one's."""

    def __init__(self, graphs: Mapping[Scope, Graph]) -> None:
        self.graphs = graphs
        self.graph, *others = graphs.values()
        for other in (each for each in others if each.entities):
            entities = dict(self.graph.entities)
            for name, entity in other.entities.items():
                entities[name] = entities[name].united(entity) if name in entities else entity
            relations = {**self.graph.relations, **other.relations} if other.relations else None
            self.graph = self.graph.edited(entities, relations)

    def of_fact(self, name: str, text: str | None) -> Scope | None:
        """Returns which graph has the fact, or without a text the entity. It is None if there is only one graph."""
        return self._first(lambda it: name in it.entities and (text is None or text in it.entities[name].observations))

    def of_retired(self, name: str, record: Retired) -> Scope | None:
        def has(graph: Graph) -> bool:
            retired = graph.entities[name].retired if name in graph.entities else ()
            return any(each.observation == record.observation for each in retired)

        return self._first(has)

    def of_relation(self, triple: Triple) -> Scope | None:
        return self._first(lambda graph: triple in graph.relations)

    def _first(self, has: Callable[[Graph], bool]) -> Scope | None:
        holders = (scope for scope, graph in self.graphs.items() if has(graph))
        return next(holders, None) if len(self.graphs) > 1 else None


def mark_of(scope: Scope | None) -> str:
    """Returns the word that marks what is the user's own in a text. What is the project's has none."""
    return scope if scope and scope != "project" else ""


class PersonalError(InputError):
    """A write would put `text`, which only a memory of the user's own has, in the project's file."""

    def __init__(self, text: str, scope: Scope, *, is_name: bool) -> None:
        where, verb = ("only in", "add to") if is_name else ("in", "change")
        super().__init__(
            f'{quoted(text)} is {where} the {scope} memory. Give scope "{scope}" to {verb} it there, '
            'or scope "project" for the file that may be shared. Nothing was changed.'
        )
        self.text = text


def refuse_personal(texts: Iterable[tuple[str, str]], project: Graph, own: Mapping[Scope, Graph]) -> None:
    """Raises if a text is a fact of the user's `own` graphs, or the name before it a personal one, however spelt."""
    if not any(graph.entities for graph in own.values()):
        return
    from graphmind.memory.text.likeness import plain

    by_name = defaultdict(list)
    for name, text in texts:
        by_name[name].append(text)
    # A private memory is about the project, so its names are those that the team uses too.
    if "personal" in own and (new := {name_key(name) for name in by_name if name not in project.entities}):
        for name in own["personal"].entities:
            if name not in project.entities and name_key(name) in new:
                raise PersonalError(name, "personal", is_name=True)
    for scope, graph in own.items():
        for name in by_name.keys() & graph.entities.keys():
            shared = project.entities[name].observations if name in project.entities else ()
            unshared = {*map(plain, graph.entities[name].observations)}.difference(map(plain, shared))
            for text in by_name[name]:
                if plain(text) in unshared:
                    raise PersonalError(text, scope, is_name=False)
