"""The runs that a recorded program begins itself, such as one for each request of a service."""

import threading
from collections.abc import Callable
from typing import Protocol, TypeVar

from graphmind.proxy.model.tool_calls import ToolCalls
from graphmind.runs.model import Execution, Failure, Status
from graphmind.runs.store import Reader

T = TypeVar("T")
# In seconds.
_POLL = 1


class ReadStored(Protocol):
    def __call__(self, read: Callable[[Reader], T]) -> T | None: ...


class InnerRuns:
    """The program stores their roots. So only the database tells when one has ended, and whether a tool ended it."""

    def __init__(self, new_tools: Callable[[], ToolCalls], read_stored: ReadStored) -> None:
        self._new_tools, self._read_stored = new_tools, read_stored
        self._ids: dict[str, None] = {}
        self._open: dict[str, ToolCalls] = {}
        self._lock, self._is_over = threading.Lock(), threading.Event()
        self._watcher: threading.Thread | None = None

    @property
    def ids(self) -> list[str]:
        return list(self._ids)

    @property
    def open_tools(self) -> list[ToolCalls]:
        return list(self._open.values())

    def add(self, run_id: str) -> None:
        self._ids[run_id] = None

    def tools_of(self, run_id: str) -> ToolCalls:
        with self._lock:
            self.add(run_id)
            if not self._watcher:
                self._watcher = threading.Thread(target=self._watch, name="graphmind-proxy", daemon=True)
                self._watcher.start()
            return self._open.get(run_id) or self._open.setdefault(run_id, self._new_tools())

    def end(self, status: Status) -> list[Failure]:
        """Ends what is still open as the program ended, and returns the error of the latest run, if it has one."""
        self._is_over.set()
        if self._watcher:
            self._watcher.join()
        self._end_finished()
        for tools in self._open.values():
            _end(tools, status, None)
        return [root.error for root in self._finished_roots(self.ids[-1:]).values() if root.error]

    def _watch(self) -> None:
        while not self._is_over.wait(_POLL):
            self._end_finished()

    def _end_finished(self) -> None:
        for run_id, root in self._finished_roots(list(self._open)).items():
            _end(self._open.pop(run_id), root.status, root.error)

    def _finished_roots(self, run_ids: list[str]) -> dict[str, Execution]:
        def read(reader: Reader) -> dict[str, Execution]:
            roots = {}
            for run in reader.runs_named(run_ids):
                if run.status != "running" and (tops := [row for row in reader.rows(run) if not row.parent]):
                    roots[run.id] = next(reader.executions(run, tops[:1]))
            return roots

        return (run_ids and self._read_stored(read)) or {}


def _end(tools: ToolCalls, status: Status, error: Failure | None) -> None:
    if status == "ok":
        tools.end_makers()
    else:
        tools.end_unanswered(error)
