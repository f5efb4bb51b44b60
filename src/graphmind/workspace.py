"""Both halves opened together, and the places where they meet."""

from functools import cached_property
from typing import TYPE_CHECKING

from graphmind import settings
from graphmind.memory import Memory
from graphmind.runs.links import Links

if TYPE_CHECKING:
    from graphmind.runs.queries import Runs


class Workspace:
    def __init__(self, file: str | None = None, db: str | None = None, port: int = settings.DEFAULT_PORT) -> None:
        self.memory = Memory(file)
        self.database = settings.database(db)
        self.links = Links(settings.base_url(port))

    @cached_property
    def runs(self) -> "Runs":
        # Imported late: a client that only uses the graph starts sooner.
        from graphmind.runs.queries import Runs

        return Runs(self.database, self.links)
