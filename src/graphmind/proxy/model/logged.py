"""The exceptions that a program logged and outlived. Each is stored unless a call has the same failure already."""

from collections.abc import Callable, Iterable

from graphmind.failures.identity import is_same
from graphmind.proxy.model.exceptions import LOGGED
from graphmind.proxy.model.tool_calls import ToolCalls
from graphmind.runs.model import SECOND, Failure
from graphmind.runs.rows import Row
from graphmind.runs.store import Reader
from graphmind.runs.store.reading.failures import latest_of_runs

# An exception is compared with so many failures of so many runs, if it came no later than this after them.
_RECENT, _LOGGED_LATE = 20, 10 * SECOND


def latest_failures(reader: Reader, run_id: str, inner_run_ids: list[str]) -> list[Row]:
    runs = reader.runs_named([run_id, *inner_run_ids[-_RECENT:]])
    rows = (row for rows in latest_of_runs(reader.session, runs, _RECENT).values() for row in rows)
    return [row for row in rows if row.meta.name != LOGGED]


class LoggedFailures:
    def __init__(self, open_tools: Callable[[], Iterable[ToolCalls]], store: Callable[[int, Failure], None]) -> None:
        self._open_tools, self._store = open_tools, store
        # The ids of the failed calls whose exception the program has logged.
        self._were_logged: set[str] = set()

    def add(self, logged: Iterable[tuple[int, Failure]], known: list[Row]) -> None:
        ended: list[Failure] = []
        for at, error in logged:
            recent = (row for row in known if row.finished > at - _LOGGED_LATE)
            same = {row.key for row in recent if row.meta.error and is_same(row.meta.error, error)}
            # If each of these has been logged already, this is another call's exception, or it is logged twice.
            if keys := same - self._were_logged:
                self._were_logged.add(min(keys))
            elif tool := next(filter(None, (each.end_with_logged(error, at) for each in self._open_tools())), None):
                self._were_logged.add(tool.id)
                ended.append(error)
            elif not (same or any(is_same(error, each) for each in ended)):
                self._store(at, error)
