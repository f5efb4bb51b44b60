"""The knowledge graph, as Python programs, the tools and the commands use it.

Whatever `graphmind read` and `brief` do not need is imported where it is used.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, cast

from graphmind import graph_location, settings
from graphmind.errors import InputError, StoreError
from graphmind.memory import answers
from graphmind.memory.answers import A, noted
from graphmind.memory.closest import suggestions
from graphmind.memory.facts import credentials
from graphmind.memory.graph import Graph
from graphmind.memory.inputs import (
    Addition,
    Count,
    Deletion,
    Depth,
    Items,
    Link,
    NewEntity,
    Relation,
    Scope,
    Search,
    checked,
    checked_search,
    refuse_blank,
)
from graphmind.memory.reading import queries
from graphmind.memory.reading.brief import brief
from graphmind.memory.scopes import Scopes, refuse_personal
from graphmind.memory.storage import files, history
from graphmind.memory.storage.render import Format, export
from graphmind.memory.storage.store import GraphFile
from graphmind.memory.writing import changes, edits
from graphmind.memory.writing.writer import Edit, Writer

if TYPE_CHECKING:
    from graphmind.memory.reading.browsing import Browser
    from graphmind.memory.recall.embeddings import FactVectors
    from graphmind.memory.recall.finder import Finder
    from graphmind.memory.writing.forms import Form
    from graphmind.memory.writing.purge import Purge

PathLike = str | os.PathLike[str]

_HISTORY_OFF = "History is off (GRAPHMIND_HISTORY=0), so changes are not recorded."


class Memory:
    """A graph in a file that any number of threads and processes may share. Every call is all or nothing.

    `personal` is a second file for what is the user's own: by default GRAPHMIND_PERSONAL_FILE. A project's file is
    also joined by the private one that it has taken the place of. With `personal=False` neither is opened.
    """

    _shares = False

    def __init__(self, path: PathLike | None = None, personal: PathLike | Literal[False] | None = None) -> None:
        self.path = graph_location.find(path)
        self._store = GraphFile(self.path)
        self._scope: Scope = "project"
        self._substrings = queries.SubstringIndex()
        self._last_scopes = Scopes({"project": Graph()})
        self.own: dict[Scope, Memory] = {}
        """The user's own memories that are read with this one, by their scope."""
        if personal is not False:
            self._join("personal", settings.personal_path(personal))
            self._join("private", graph_location.private_beside(self.path))
        self.personal = self.own.get("personal")
        self._writer = Writer({"project": self._store, **{scope: each._store for scope, each in self.own.items()}})
        for each in self.own.values():
            each._writer = self._writer

    def _join(self, scope: Scope, path: Path | None) -> None:
        if path and all(os.path.realpath(path) != os.path.realpath(each.path) for each in (self, *self.own.values())):
            memory = self.own[scope] = Memory(path, personal=False)
            memory._scope, memory._store.private = scope, True

    def scoped(self, scope: Scope | None) -> "Memory":
        """Returns the memory that a tool's `scope` names: this one, or one of the user's own.

        Without a scope, a write that would copy what is the user's own to the project's file is refused.
        """
        if checked("scope", scope, Scope | None) is None:
            return self
        if scope == "project":
            return _Sharing(self) if self.own else self
        if scope in self.own:
            return self.own[scope]
        if scope == "personal":
            raise InputError(
                "There is no personal memory here, and nothing was changed. It takes --personal FILE or "
                "GRAPHMIND_PERSONAL_FILE, and a team's server never has one."
            )
        if not graph_location.is_private(self.path):
            raise InputError('This project has no private memory, and nothing was changed. Try scope "personal".')
        return self

    def remember(
        self,
        entity_name: str,
        facts: Sequence[str],
        entity_type: str | None = None,
        relations: Items[Link] | None = None,
        replaces: Sequence[str] | None = None,
        pin: bool | None = None,
        scope: Scope | None = None,
    ) -> answers.Remembered:
        """Creates or extends an entity with dated facts, and retires those that they replace, as one change."""
        from graphmind.memory.writing.remember import Remembering, remember

        request = Remembering(
            name=checked("entityName", entity_name, str),
            facts=checked("facts", facts, list[str]),
            entity_type=checked("entityType", entity_type, str | None),
            links=checked("relations", relations, list[Link] | None) or [],
            replaces=checked("replaces", replaces, list[str] | None) or [],
            pin=checked("pin", pin, bool | None),
        )
        target = self.scoped(scope)
        others = self._store.snapshot().graph if scope in self.own else Graph()
        if request.replaces and target.own and not target._shares:
            # Or the caller would be told that there is no such fact.
            replaced = [(request.name.strip(), text) for text in request.replaces]
            refuse_personal(replaced, self._store.graph(), self._writer.own_graphs())
        return target._change("remember", lambda graph: remember(graph, request, others))

    def create_entities(self, entities: Items[NewEntity]) -> answers.CreatedEntities:
        """Adds `{name, entityType, observations}` items. A name that exists is skipped."""
        items = checked("entities", entities, list[NewEntity])
        return self._change("create_entities", lambda graph: edits.create_entities(graph, items))

    def create_relations(self, relations: Items[Relation]) -> answers.CreatedRelations:
        """Adds `{from, to, relationType}` items between existing entities."""
        items = checked("relations", relations, list[Relation])
        return self._change("create_relations", lambda graph: edits.create_relations(graph, items))

    def add_observations(self, observations: Items[Addition]) -> answers.AddedObservations:
        """For each `{entityName, contents}`, appends the strings that the entity lacks."""
        items = checked("observations", observations, list[Addition])
        return self._change("add_observations", lambda graph: edits.add_observations(graph, items))

    def delete_entities(self, entity_names: Sequence[str]) -> answers.Deleted:
        """Deletes entities, and every relation that touches them."""
        names = checked("entityNames", entity_names, list[str])
        return self._change("delete_entities", lambda graph: edits.delete_entities(graph, names))

    def delete_observations(self, deletions: Items[Deletion]) -> answers.Deleted:
        """Removes the exact strings of each `{entityName, observations}`."""
        items = checked("deletions", deletions, list[Deletion])
        return self._change("delete_observations", lambda graph: edits.delete_observations(graph, items))

    def delete_relations(self, relations: Items[Relation]) -> answers.Deleted:
        """Removes exact `{from, to, relationType}` triples."""
        items = checked("relations", relations, list[Relation])
        return self._change("delete_relations", lambda graph: edits.delete_relations(graph, items))

    def update_observation(self, entity_name: str, old: str, new: str) -> answers.Done:
        """Corrects a fact in place."""
        texts = checked("entityName", entity_name, str), checked("old", old, str), checked("new", new, str)
        return self._change("update_observation", lambda graph: edits.update_observation(graph, *texts))

    def rename_entity(self, name: str, new_name: str, merge: bool = False) -> answers.Renamed:
        """Renames an entity, with its relations. With `merge`, an existing `new_name` takes it in."""
        given = checked("name", name, str), checked("newName", new_name, str), checked("merge", merge, bool)
        return self._change("rename_entity", lambda graph: edits.rename_entity(graph, *given))

    def read_graph(self, limit: int | None = None, cursor: str | None = None, names_only: bool = False) -> answers.Page:
        """Returns the whole graph, or with `limit` one page of it and the `nextCursor`."""
        paging = checked("limit", limit, Count | None), checked("cursor", cursor, str | None)
        return self._located(queries.read_graph(self._store.graph(), *paging, checked("namesOnly", names_only, bool)))

    def search_nodes(self, query: str, limit: int | None = None, *, suggest: bool = True) -> answers.Matches:
        """Returns the entities with `query` in their name, their type or one observation, ignoring case.

        When there is none, `suggest` adds the `closest` facts.
        """
        graph = self._store.graph()
        names = self._substrings.matching(graph, checked("query", query, str))
        answer = queries.matches(graph, names, checked("limit", limit, Count | None))
        if suggest and not names:
            answer["closest"] = self._finder.closest(self.graphs()[0], query)
        return self._located(answer)

    def recall(
        self,
        query: str = "",
        limit: int = 10,
        entity_type: str | None = None,
        max_chars: int = 8000,
        since: str | None = None,
        *,
        strict: bool = False,
    ) -> answers.Recalled:
        """Returns the facts that best answer a question, best first, in at most `max_chars` characters of JSON.

        `since` keeps to facts of that date or age. `strict` is for text that is no question, such as a prompt:
        it gives only facts that clearly bear on it, and usually none.
        """
        search = checked_search(query, limit, entity_type, max_chars, since)
        if checked("strict", strict, bool):
            from graphmind.memory.recall.relevance import relevant

            return relevant(self.graphs()[0], search, lambda: self._embeddings)
        return self.find(search)

    def prepare(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Downloads the embedding model if it is missing, and makes the vector of each fact that has none.

        `progress` gets how many of those vectors are made, and how many there are to make.
        """
        from graphmind.memory.recall import encoder

        model = encoder.find_model() or encoder.download_model()
        self._embeddings.complete(self.graphs()[0].graph, model, progress)

    def brief(self, max_chars: int = 4000) -> answers.Brief:
        """Returns as `text` what a new conversation should know: pinned facts, recent ones, an index of entities."""
        return brief(*self.graphs(), checked("maxChars", max_chars, Count))

    def open_nodes(self, names: Sequence[str], depth: int = 0) -> answers.Opened:
        """Returns the named entities, their neighbours up to `depth` hops away, and their relations."""
        given = checked("names", names, list[str]), checked("depth", depth, Depth)
        return self._located(queries.open_nodes(self._store.graph(), *given))

    def observations_of(self, names: Sequence[str]) -> list[str]:
        """Returns the observations of those of these exact names that exist."""
        entities = self._store.graph().entities
        return list(dict.fromkeys(text for name in names if name in entities for text in entities[name].observations))

    def overview(self, limit: int = 200) -> answers.Overview:
        """Returns a well-connected part of at most `limit` entities, with the whole's totals and count of each type."""
        return queries.overview(self._store.graph(), checked("limit", limit, Count))

    def revision(self) -> str:
        """Returns a text that changes whenever the file's content does, even while the file cannot be understood."""
        return self._store.snapshot().digest

    @contextmanager
    def attributed(self, client: str | None, run_id: str | None = None) -> Iterator[None]:
        """Has the history name this client and run for the changes that this thread or task makes inside the block."""
        token = history.author.set((checked("client", client, str | None), checked("run_id", run_id, str | None)))
        try:
            yield
        finally:
            history.author.reset(token)

    def memory_history(self, entity_name: str | None = None, limit: int = 20) -> answers.Changes:
        """Returns the changes, newest first: all, or those that touched one entity. Credentials are masked."""
        name = checked("entityName", entity_name, str | None)
        damaged: list[Path] = []
        answer: answers.Changes = {
            "changes": changes.describe(self._store.changes(damaged), name, checked("limit", limit, Count))
        }
        answer = credentials.masked_throughout(answer)
        if name is not None and not answer["changes"]:
            answer = {**answer, **suggestions(self._store.graph(), [name])}
        if not history.enabled():
            answer["note"] = _HISTORY_OFF
        return noted(answer, history.damage_note(damaged))

    def undo_change(self, change_id: int | None = None) -> answers.Undone:
        """Reverses one change, by default the last, unless something later conflicts."""
        number = checked("changeId", change_id, int | None)
        if not history.enabled():
            raise InputError(f"{_HISTORY_OFF} Nothing can be undone.")
        return self._writer.undo(self._scope, number)

    def undo_own_change(self, scope: Scope | None = None) -> answers.Undone:
        """Reverses the last change of the client that `attributed` names, or if it has made none the last of all."""
        memories = [self.scoped(scope)] if scope else [self, *self.own.values()]
        own = {memory: change for memory in memories if (change := memory._store.own_change())}
        if not own:
            return memories[0].undo_change()
        latest = max(own, key=own.__getitem__)
        latest._store.last_change()  # It raises if a later change may be in a damaged line.
        answer = latest.undo_change(own[latest].id)
        if latest not in self.own.values():
            return answer
        return noted(answer, f'That was in the {latest._scope} memory, whose ids need scope "{latest._scope}".')

    def own_change_is_personal(self) -> bool:
        """Returns whether the client that `attributed` names changed one of the user's own graphs last, or ties."""
        times = [change.time for each in self.own.values() if (change := each._store.own_change())]
        if not times:
            return False
        last = self._store.last_change()
        return last is None or max(times) >= last.time

    def check(self, fix: bool = False) -> answers.Problems:
        """Returns what is wrong or doubtful in the graph. `fix` mends what is certain."""
        from graphmind.memory.writing import check

        fixed: answers.Fixed = self._change("check", check.fix) if checked("fix", fix, bool) else {}
        damaged: list[Path] = []
        found = check.problems(self._store.graph(), self._store.changes(damaged))
        return self._located(noted(cast(answers.Problems, {**found, **fixed}), history.damage_note(damaged)))

    def import_graph(self, path: PathLike, dry_run: bool = False) -> answers.Imported:
        """Adds what another graph, notes in Markdown or Claude Code's memory folder have and this graph lacks.

        `dry_run` only tells what.
        """
        from graphmind.memory import importer

        def add(memory: Memory, source: importer.ImportedFile) -> answers.Imported:
            if checked("dry_run", dry_run, bool):
                return importer.preview(memory._store.graph(), source)
            return memory._change("import", lambda graph: importer.add(graph, source))

        source = importer.read(Path(path).expanduser())
        answer = add(self, source)
        if source.personal is None:
            return answer
        private = self.personal or (self if self._store.private else None)
        about_user = add(private, source.personal) if private else None
        return importer.together(answer, about_user, [*source.personal.graph.entities])

    def export(self, format: Format = "json") -> str:
        return export(self._store.graph(), checked("format", format, Format))

    def purge(self) -> list[Path]:
        """Erases the history and every cache, and returns the files that held them."""
        with files.reporting("purge the history of", self.path):
            return self._erase_caches() + self._store.erase_history()

    def purge_matching(self, text: str) -> answers.Purged:
        """Takes whatever holds `text` out of the retired facts and the history, and erases every cache.

        If that holds a credential, so goes whatever else holds the same one.
        """
        from graphmind.memory.writing.purge import Purge, texts_in_file

        refuse_blank("The text to purge", checked("text", text, str))
        purge = Purge.matching(text, self._texts())
        retired, edited = self._purge(purge, purge.from_retired)
        names = dict(purge.found_in(texts_in_file(self._store.graph())))
        return {
            "retired": retired,
            "changes": edited,
            "stillIn": [credentials.masked(name) or "the file" for name in names],
        }

    def purge_credentials(self, entity_name: str | None = None) -> int:
        """Erases the credentials that an entity has or once had, or all, wherever the file or the history holds them.

        Returns how many different facts, names and relations held one. `check` masks names, and such a name will do.
        """
        from graphmind.memory.writing.purge import Purge, texts_in_file, without_secrets

        wanted, texts = checked("entityName", entity_name, str | None), self._texts()
        secrets = credentials.secrets_in(
            text for name, text in texts if wanted in (None, name) or wanted == credentials.masked(name)
        )
        if not secrets:
            return 0
        purge = Purge.of_secrets(secrets)
        self._purge(purge, lambda graph: (without_secrets(graph, secrets), 0))
        if purge.found_in(texts_in_file(self._store.graph())):
            raise InputError(f"A credential is still in {self.path}, outside the entities. Take it out by hand.")
        return len({text for _, text in purge.found_in(texts)})

    # What follows is for Graphmind's own parts, and is not in the Python interface.

    @cached_property
    def browser(self) -> "Browser":
        """What the viewer shows."""
        from graphmind.memory.reading.browsing import Browser

        return Browser(self.graphs, self._writer.stores)

    def submit(self, form: "Form") -> object:
        """Makes one of the viewer's changes."""
        for scope in form.scopes:
            self.scoped(scope)
        return checked("form", form, type(form)).submit(self._writer, self.graphs()[0].graph)

    def find(self, search: Search) -> answers.Recalled:
        """Does the work of `recall`."""
        scopes, notes = self.graphs()
        return self._finder.recall(scopes, search, notes)

    def graphs(self) -> tuple[Scopes, list[str]]:
        """Returns all the graphs, and what the caller should be told of their files."""
        project, notes = self._store.graph(), []
        # Nobody names a private memory, so its absence is no mistake.
        if not (project.entities or self.path.exists() or graph_location.is_private(self.path)):
            notes.append(files.misplaced_note(self.path) or f"{self.path} is missing; the first write starts it.")
        graphs: dict[Scope, Graph] = {"project": project}
        for scope, memory in self.own.items():
            try:
                graphs[scope] = memory._store.graph()
            except StoreError as error:
                notes.append(f"The {scope} memory is left out. {error}")
        scopes = self._last_scopes
        if [*map(id, scopes.graphs.values())] != [*map(id, graphs.values())]:
            scopes = self._last_scopes = Scopes(graphs)
        return scopes, notes

    def _texts(self) -> set[tuple[str, str]]:
        """Returns each text in the file and in the history, after the name of its entity."""
        from graphmind.memory.writing.purge import texts_in_file, texts_in_history

        return {*texts_in_file(self._store.graph()), *texts_in_history(self._store.changes())}

    def _purge(self, purge: "Purge", edit: Callable[[Graph], tuple[Graph, int]]) -> tuple[int, int]:
        """Returns the result of `edit`, and how many changes in the history were purged."""
        with files.reporting("purge the history of", self.path):
            result, _ = self._store.change("purge", edit)
            edited = self._store.rewrite_history(purge.from_change)
            self._erase_caches()
        return result, edited

    def _erase_caches(self) -> list[Path]:
        from graphmind.memory.recall.embeddings import VectorCache

        vars(self).pop("_finder", None)
        vars(self).pop("_embeddings", None)
        return VectorCache([self.path]).erase()

    @cached_property
    def _finder(self) -> "Finder":
        from graphmind.memory.recall.finder import Finder

        return Finder(self._embeddings)

    @cached_property
    def _embeddings(self) -> "FactVectors":
        from graphmind.memory.recall.embeddings import FactVectors

        return FactVectors([each.path for each in (self, *self.own.values())])

    def _change(self, tool: str, edit: Edit[A]) -> A:
        return self._writer.change(tool, {self._scope: edit}, share=self._shares)

    def _located(self, answer: A) -> A:
        return (
            answer if answer.get("entities") or self.path.exists() else noted(answer, files.misplaced_note(self.path))
        )


class _Sharing(Memory):
    """The same memory, for a caller who has asked for the project's file and so may put personal things in it."""

    _shares = True

    def __init__(self, memory: Memory) -> None:
        self.__dict__ = memory.__dict__
