"""The knowledge graph, as Python programs, the tools and the commands use it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from graphmind import settings
from graphmind.errors import InputError
from graphmind.memory import answers, changes, check, edits, files, history, merge, queries
from graphmind.memory.closest import suggestions
from graphmind.memory.export import Format, export
from graphmind.memory.inputs import Addition, Count, Deletion, Depth, Items, NewEntity, Relation, checked
from graphmind.memory.store import Store, load_existing

if TYPE_CHECKING:
    from graphmind.memory.recall import Finder

_HISTORY_OFF = "History is off (GRAPHMIND_HISTORY=0), so changes are not recorded."


class Memory:
    """A graph in a file that any number of threads and processes may share. Every call is all or nothing."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = settings.graph_path(path)
        self._store = Store(self.path)
        self._scanner = queries.Scanner()

    def create_entities(self, entities: Items[NewEntity]) -> answers.CreatedEntities:
        """Adds `{name, entityType, observations}` items. A name that exists is skipped."""
        items = checked("entities", entities, list[NewEntity])
        return self._store.change("create_entities", lambda graph: edits.create_entities(graph, items))

    def create_relations(self, relations: Items[Relation]) -> answers.CreatedRelations:
        """Adds `{from, to, relationType}` items between existing entities."""
        items = checked("relations", relations, list[Relation])
        return self._store.change("create_relations", lambda graph: edits.create_relations(graph, items))

    def add_observations(self, observations: Items[Addition]) -> answers.AddedObservations:
        """For each `{entityName, contents}`, appends the strings that the entity lacks."""
        items = checked("observations", observations, list[Addition])
        return self._store.change("add_observations", lambda graph: edits.add_observations(graph, items))

    def delete_entities(self, entity_names: Sequence[str]) -> answers.Deleted:
        """Also removes every relation that touches them."""
        names = checked("entityNames", entity_names, list[str])
        return self._store.change("delete_entities", lambda graph: edits.delete_entities(graph, names))

    def delete_observations(self, deletions: Items[Deletion]) -> answers.Deleted:
        """Removes the exact strings of each `{entityName, observations}`."""
        items = checked("deletions", deletions, list[Deletion])
        return self._store.change("delete_observations", lambda graph: edits.delete_observations(graph, items))

    def delete_relations(self, relations: Items[Relation]) -> answers.Deleted:
        """Removes exact `{from, to, relationType}` triples."""
        items = checked("relations", relations, list[Relation])
        return self._store.change("delete_relations", lambda graph: edits.delete_relations(graph, items))

    def update_observation(self, entity_name: str, old: str, new: str) -> answers.Done:
        """Corrects a fact in place."""
        texts = checked("entityName", entity_name, str), checked("old", old, str), checked("new", new, str)
        return self._store.change("update_observation", lambda graph: edits.update_observation(graph, *texts))

    def rename_entity(self, name: str, new_name: str, merge: bool = False) -> answers.Done:
        """Relations follow. With `merge`, an existing `new_name` takes in the observations and relations."""
        given = checked("name", name, str), checked("newName", new_name, str), checked("merge", merge, bool)
        return self._store.change("rename_entity", lambda graph: edits.rename_entity(graph, *given))

    def read_graph(self, limit: int | None = None, cursor: str | None = None, names_only: bool = False) -> answers.Page:
        """The whole graph, or with `limit` one page of it and the `nextCursor`."""
        paging = checked("limit", limit, Count | None), checked("cursor", cursor, str | None)
        return queries.read_graph(self._store.graph(), *paging, checked("namesOnly", names_only, bool))

    def search_nodes(self, query: str, *, suggest: bool = True) -> answers.Matches:
        """Entities with `query` in their name, their type or one observation, ignoring case.

        When there is none, `suggest` adds the `closest` facts.
        """
        graph = self._store.graph()
        names = self._scanner.matching(graph, checked("query", query, str))
        found = queries.subgraph(graph, names)
        answer: answers.Matches = {"entities": found["entities"], "relations": found["relations"]}
        if suggest and not names:
            answer["closest"] = self._finder.recall(graph, query, 5, None, 2000, by_meaning=False)["facts"]
        return answer

    def recall(
        self, query: str, limit: int = 10, entity_type: str | None = None, max_chars: int = 8000
    ) -> answers.Recalled:
        """The single facts that best answer a question, best first, in at most `max_chars` characters of JSON."""
        return self._finder.recall(
            self._store.graph(),
            checked("query", query, str),
            checked("limit", limit, Count),
            checked("entityType", entity_type, str | None),
            checked("maxChars", max_chars, Count),
        )

    def open_nodes(self, names: Sequence[str], depth: int = 0) -> answers.Opened:
        """The named entities, their neighbours up to `depth` hops away, and the relations between all these."""
        given = checked("names", names, list[str]), checked("depth", depth, Depth)
        return queries.open_nodes(self._store.graph(), *given)

    def observations_of(self, names: Sequence[str]) -> list[str]:
        """The observations of those of these exact names that exist."""
        entities = self._store.graph().entities
        return list(dict.fromkeys(text for name in names if name in entities for text in entities[name].observations))

    def overview(self, limit: int = 200) -> answers.Overview:
        """A well-connected part of at most `limit` entities, with the totals and each type's count for the whole."""
        return queries.overview(self._store.graph(), checked("limit", limit, Count))

    def revision(self) -> str:
        """Changes whenever the file's content does, even while the file cannot be understood."""
        return self._store.snapshot().digest

    @contextmanager
    def attributed(self, client: str | None, run_id: str | None = None) -> Iterator[None]:
        """History names this client and run for the changes that this thread or task makes inside the block."""
        token = history.author.set((checked("client", client, str | None), checked("run_id", run_id, str | None)))
        try:
            yield
        finally:
            history.author.reset(token)

    def memory_history(self, entity_name: str | None = None, limit: int = 20) -> answers.Changes:
        """Changes, newest first: all, or those that touched one entity."""
        name = checked("entityName", entity_name, str | None)
        answer: answers.Changes = {"changes": changes.describe(self._changes(), name, checked("limit", limit, Count))}
        if name is not None and not answer["changes"]:
            answer = {**answer, **suggestions(self._store.graph(), [name])}
        if not history.enabled():
            answer["note"] = _HISTORY_OFF
        return answer

    def undo_change(self, change_id: int | None = None) -> answers.Undone:
        """Reverses one change, by default the last, unless something later conflicts."""
        number = checked("changeId", change_id, int | None)
        if not history.enabled():
            raise InputError(f"{_HISTORY_OFF} Nothing can be undone.")
        return self._store.change(
            "undo_change",
            lambda graph: changes.undo(graph, self._changes(), number),
            undoes=lambda answer: answer["undone"],
        )

    def check(self, fix: bool = False) -> answers.Problems:
        """Dangling relations, and duplicate and near-duplicate names. `fix` mends those that are certain."""
        if checked("fix", fix, bool):
            return self._store.change("check", check.fix)
        return check.problems(self._store.graph())

    def import_graph(self, path: str | os.PathLike[str]) -> answers.Imported:
        """Adds what the graph in another file has and this one lacks."""
        other = load_existing(Path(path).expanduser())
        return self._store.change("import", lambda graph: merge.import_graph(graph, other))

    def export(self, format: Format = "json") -> str:
        return export(self._store.graph(), checked("format", format, Format))

    def purge(self) -> list[Path]:
        """Erases the history and every cache, and returns the files that held them."""
        from graphmind.memory.vector_cache import VectorCache

        vars(self).pop("_finder", None)
        target = self._store.real_path
        with files.reporting("purge the history of", self.path):
            erased = VectorCache(target).erase()
            if files.side_folder(target).exists():
                with files.locked(target):
                    erased += history.History(target).erase()
        return erased

    @cached_property
    def _finder(self) -> "Finder":
        from graphmind.memory.recall import Finder

        return Finder(self.path)

    def _changes(self) -> Iterator[history.Change]:
        return history.History(self._store.real_path).changes(self.revision())
