"""Both halves opened together, and the place where they meet."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.failures.identity import notes_entities
from graphmind.graph_location import folder_of
from graphmind.memory import Memory, answers
from graphmind.memory.inputs import checked_search
from graphmind.project import RunScope, former_names, project_of
from graphmind.runs.links import Links

if TYPE_CHECKING:
    from graphmind.briefing.failure_notes import FailureNotes
    from graphmind.briefing.recall import RecalledWithTurns
    from graphmind.briefing.turn_finder import TurnFinder
    from graphmind.runs.queries.api import Runs


class Workspace:
    def __init__(
        self,
        file: str | None = None,
        db: str | None = None,
        port: int = settings.DEFAULT_PORT,
        host: str = "127.0.0.1",
        personal: str | Literal[False] | None = None,
        scope: RunScope | None = None,
        *,
        untouched: bool = False,
    ) -> None:
        """With `untouched`, a SQLite file of runs stays as it is, even if it has an earlier format."""
        self.memory = Memory(file, personal)
        self.database = settings.database(db)
        self._scope, self._untouched = scope, untouched
        self._apps_with_notes = lru_cache(maxsize=1)(self._find_apps_with_notes)
        self._names_a_failure = lru_cache(maxsize=1)(self._find_a_failures_name)
        self.links = Links(settings.base_url(port, host))

    @cached_property
    def runs(self) -> "Runs":
        # Imported late: a client that only uses the graph starts sooner.
        from graphmind.runs.queries.api import Runs
        from graphmind.runs.store import Store

        store = Store(self.database, scope=self._scope, untouched=self._untouched)
        return Runs(store, self.links, self.notes, self._has_failure_notes)

    def brief(self, max_chars: int = 4000, *, besides: str = "") -> answers.Brief:
        """Returns what a new chat should know, of the memory and of the project's chats `besides` that one."""
        from graphmind.briefing import brief

        look_up = partial(brief.look_up, self.database, self._project, besides=besides, untouched=self._untouched)
        try:
            if (recorded := look_up()).is_behind:
                self._add_up()
                recorded = look_up()
        except StoreError as error:
            recorded = brief.Recorded(problem=f"Recent chats cannot be read. {error}")
        return brief.brief(self.memory, recorded, self.links, max_chars)

    def recall(
        self,
        query: str = "",
        limit: int = 10,
        entity_type: str | None = None,
        max_chars: int = 8000,
        since: str | None = None,
    ) -> "RecalledWithTurns":
        """Returns the facts that best answer a question, and the project's past turns that do."""
        from graphmind.briefing.recall import recall

        search = checked_search(query, limit, entity_type, max_chars, since)
        first = self._failure_notes.entities_for(query, self.memory.graphs()[0].graph.entities)
        return recall(self.memory, self._turn_finder, replace(search, first=first))

    def _add_up(self) -> None:
        from graphmind.runs.queries.refresh import refresh_or_say_why

        refresh_or_say_why(self.runs.store)

    @cached_property
    def _failure_notes(self) -> "FailureNotes":
        from graphmind.briefing.failure_notes import FailureNotes

        return FailureNotes(self.database, untouched=self._untouched)

    @cached_property
    def _turn_finder(self) -> "TurnFinder":
        from graphmind.briefing.turn_finder import TurnFinder

        return TurnFinder(self.database, self._project, self.links, untouched=self._untouched, add_up=self._add_up)

    @cached_property
    def _project(self) -> str:
        """The folder of the project whose chats are told of, however many projects' runs may be seen."""
        with suppress(OSError):  # The current folder may be gone.
            return self._scope.project if self._scope else project_of(str(Path.cwd())).folder
        return ""

    def notes(self, app: str, node_id: str) -> list[str]:
        """Returns what the graph knows about a node or a failure, in this app and in any."""
        try:
            apps = [app]
            if app == self._project_names[0]:
                # A teammate's clone may have another folder name, and so another app.
                apps = [*self._project_names, *self._apps_with_notes(self.memory.revision()).get(node_id, [])]
            names = notes_entities(apps, node_id)
            notes = self.memory.observations_of(names)
        except StoreError as error:
            # A broken graph file must not hide why a run failed.
            return [f"(Notes cannot be read. {error})"]
        for own in self.memory.own.values():
            with suppress(StoreError):
                notes += own.observations_of(names)
        return list(dict.fromkeys(notes))

    def _has_failure_notes(self) -> bool:
        """Returns False if no graph has a note on any single failure."""
        try:
            return self._names_a_failure(tuple(each.revision() for each in (self.memory, *self.memory.own.values())))
        except StoreError:
            return True  # `notes` says why.

    def _find_a_failures_name(self, _revisions: tuple[str, ...]) -> bool:
        return any("#" in name for graph in self.memory.graphs()[0].graphs.values() for name in graph.entities)

    @cached_property
    def _project_names(self) -> list[str]:
        """The app of the chats in the graph's project, and then its former names."""
        folder = folder_of(self.memory.path)
        return [project_of(str(folder)).name, *former_names(folder)]

    def _find_apps_with_notes(self, _revision: str) -> dict[str, list[str]]:
        """Returns, for each failure that has notes, the apps that they are under."""
        found: dict[str, list[str]] = {}
        for name in self.memory.graphs()[0].graphs["project"].entities:
            if "#" in name:
                app, _, failure = name.partition("/")
                found.setdefault(failure, []).append(app)
        return found
