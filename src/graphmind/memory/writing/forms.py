"""The viewer's changes that no tool makes: those that span both files, or take several steps as one."""

from functools import partial
from typing import Annotated, Any

import msgspec

from graphmind.errors import InputError, NotFoundError
from graphmind.memory.closest import require
from graphmind.memory.facts import credentials
from graphmind.memory.facts.entity import Pinned
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import Addition, Relation, Scope, refuse_blank
from graphmind.memory.limits import quoted
from graphmind.memory.scopes import PersonalError
from graphmind.memory.writing import check, edits
from graphmind.memory.writing.remember import Remembering, remember
from graphmind.memory.writing.writer import Writer

Edited = tuple[Graph, Any]


class _Form(msgspec.Struct, tag_field="form", tag=str.lower, rename="camel", kw_only=True, forbid_unknown_fields=True):
    scopes: Annotated[list[Scope], msgspec.Meta(min_length=1)]
    """The files to write."""
    share: bool = False
    """Whether the user has agreed to something personal going into the project's file."""

    @property
    def tool(self) -> str:
        """What the history calls the change."""
        raise NotImplementedError

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        """Edits the `graph` of one of `scopes`. `both` is what the two files held before."""
        raise NotImplementedError

    def submit(self, writer: Writer, both: Graph) -> Any:
        each = {scope: partial(self.edit, scope, both) for scope in self.scopes}
        return writer.change(self.tool, each, share=self.share)


class Add(_Form):
    tool = "add_observations"
    name: str
    fact: str

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        addition = Addition(entity_name=self.name, contents=[self.fact])
        return edits.add_observations(edits.borrowing(graph, both, [self.name]), [addition])


class Relate(_Form):
    tool = "create_relations"
    relation: Relation

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        return edits.create_relations(edits.borrowing(graph, both, self.relation.triple[:2]), [self.relation])


class Rename(_Form):
    tool = "rename_entity"
    name: str
    new_name: str
    merge: bool

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        return edits.rename_entity(graph, self.name, self.new_name, self.merge)


class Delete(_Form):
    tool = "delete_entities"
    name: str

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        require(graph, [self.name])
        return edits.delete_entities(graph, [self.name])


class Retype(_Form):
    tool = "remember"
    name: str
    entity_type: str

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        require(graph, [self.name])
        return remember(graph, Remembering(name=self.name, entity_type=self.entity_type), Graph())


class Revise(_Form):
    """Puts a new text in a fact's place. With two scopes, it goes to the first and the old one leaves the second."""

    name: str
    old: str
    new: str
    retire: bool
    """Whether the old text stays on record, as one that used to be true."""

    @property
    def tool(self) -> str:
        return "remember" if self.retire and len(self.scopes) == 1 else "update_observation"

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        refuse_blank("A fact", self.new)
        if scope != self.scopes[-1]:
            return self._arrive(scope, both, graph)
        _require_facts(graph, self.name, [self.old])
        stays = scope == self.scopes[0]
        if self.retire and self.new != self.old:
            request = Remembering(name=self.name, facts=[self.new] if stays else [], replaces=[self.old])
            return remember(graph, request, Graph())
        if stays:
            return edits.update_observation(graph, self.name, self.old, self.new)
        entity = graph.entities[self.name]
        kept = entity.holding(text for text in entity.observations if text != self.old)
        return graph.edited({**graph.entities, self.name: kept}), {}

    def _arrive(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        if scope == "project" and not self.share:
            raise PersonalError(self.old, self.scopes[-1], is_name=False)
        _require_facts(both, self.name, [self.old])
        old = next(fact for fact in both.entities[self.name].facts() if fact.text == self.old)
        graph = edits.borrowing(graph, both, [self.name])
        date = old.date if self.new == self.old else edits.date_for(both)
        entity = graph.entities[self.name].adding([self.new], date)
        if old.pinned:
            entity = entity.holding(entity.observations, [*entity.details(), Pinned(self.new)])
        return graph.edited({**graph.entities, self.name: entity}), {}


class Keep(_Form):
    """Keeps one of several facts, which takes over any pin. They may be given as `check` masks them."""

    tool = "delete_observations"
    name: str
    kept: str
    others: list[str]
    retire: bool

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        require(graph, [self.name])
        held = graph.entities[self.name].observations
        credentials.refuse(credentials.unmasked([self.kept], held))
        others = credentials.unmasked(self.others, held)
        _require_facts(graph, self.name, [self.kept, *others])
        # A retired fact stays in the file, which is no place for a credential.
        retired = [text for text in others if self.retire and not credentials.found_in([text])]
        for text in others:
            if text not in retired:
                graph, _ = edits.update_observation(graph, self.name, text, self.kept)
        if retired:
            graph, _ = remember(graph, Remembering(name=self.name, facts=[self.kept], replaces=retired), Graph())
        return graph, {}


class Mend(_Form):
    tool = "check"
    expected: list[str]
    """What the user was shown would be done."""

    def edit(self, scope: Scope, both: Graph, graph: Graph) -> Edited:
        graph, answer = check.fix(graph)
        if answer["fixed"] != self.expected:
            raise InputError("The memory has changed meanwhile, so nothing was done. Cancel, and look again.")
        return graph, answer


Form = Add | Relate | Rename | Delete | Retype | Revise | Keep | Mend


def _require_facts(graph: Graph, name: str, texts: list[str]) -> None:
    require(graph, [name])
    for text in texts:
        if text not in graph.entities[name].observations:
            raise NotFoundError(f"{quoted(name)} has no fact {quoted(credentials.masked(text))}.")
