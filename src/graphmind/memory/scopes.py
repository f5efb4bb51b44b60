"""The project's graph and the personal one: read as one, and kept apart."""

from collections import defaultdict
from collections.abc import Iterable

from graphmind.errors import InputError
from graphmind.memory.closest import name_key
from graphmind.memory.facts.entity import Retired
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.inputs import Scope
from graphmind.memory.limits import quoted


class Scopes:
    """`graph` holds both, with entities of one name united. What is in both counts as the project's."""

    def __init__(self, project: Graph, personal: Graph | None = None) -> None:
        self.project = project
        self.personal = personal
        self.graph = project
        if personal and personal.entities:
            entities = dict(project.entities)
            for name, entity in personal.entities.items():
                entities[name] = entities[name].united(entity) if name in entities else entity
            relations = {**project.relations, **personal.relations} if personal.relations else None
            self.graph = project.edited(entities, relations)

    def of_fact(self, name: str, text: str | None) -> Scope | None:
        """Returns which graph has the fact, or None if there is no personal graph."""
        if self.personal is None:
            return None
        shared = self.project.entities.get(name)
        return "project" if shared and (text is None or text in shared.observations) else "personal"

    def of_retired(self, name: str, record: Retired) -> Scope | None:
        if self.personal is None:
            return None
        shared = self.project.entities.get(name)
        texts = (each.observation for each in shared.retired) if shared else ()
        return "project" if record.observation in texts else "personal"

    def of_relation(self, triple: Triple) -> Scope | None:
        if self.personal is None:
            return None
        return "project" if triple in self.project.relations else "personal"


class PersonalError(InputError):
    """A write would put `text`, which only the personal memory has, in the project's file."""

    def __init__(self, text: str, *, is_name: bool) -> None:
        where, verb = ("only in", "add to") if is_name else ("in", "change")
        super().__init__(
            f'{quoted(text)} is {where} the personal memory. Give scope "personal" to {verb} it there, '
            'or scope "project" for the file that may be shared. Nothing was changed.'
        )
        self.text = text


def refuse_personal(texts: Iterable[tuple[str, str]], project: Graph, personal: Graph) -> None:
    """Raises if a text is a personal fact, or the name before it a personal one, however either is spelt."""
    if not personal.entities:
        return
    from graphmind.memory.text.likeness import plain

    by_name = defaultdict(list)
    for name, text in texts:
        by_name[name].append(text)
    if new := {name_key(name) for name in by_name if name not in project.entities}:
        for name in personal.entities:
            if name not in project.entities and name_key(name) in new:
                raise PersonalError(name, is_name=True)
    for name in by_name.keys() & personal.entities.keys():
        private = {*map(plain, personal.entities[name].observations)}
        for text in by_name[name]:
            if plain(text) in private and plain(text) not in map(plain, project.entities[name].observations):
                raise PersonalError(text, is_name=False)
