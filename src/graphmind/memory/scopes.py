"""The project's graph and the personal one, read as one."""

from graphmind.memory.graph import Graph, Triple
from graphmind.memory.inputs import Scope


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

    def of_relation(self, triple: Triple) -> Scope | None:
        if self.personal is None:
            return None
        return "project" if triple in self.project.relations else "personal"
