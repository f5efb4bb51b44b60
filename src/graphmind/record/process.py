"""The one recorder of a process: when it starts, and what becomes of it at a fork and at exit."""

import atexit
import os
import sys
import threading
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from graphmind import settings
from graphmind.record.call import Call
from graphmind.record.recorder import Recorder, logger
from graphmind.runs.model import Source

if TYPE_CHECKING:
    from graphmind.record.tracing import Tracing


def disabled() -> bool:
    return settings.switch("GRAPHMIND_DISABLED")


class HostProcess:
    def __init__(self) -> None:
        self.recorder: Recorder | None = None
        self.tracing: Tracing | None = None
        self.configured = False
        self.named_app = ""
        self.default_app = os.getenv("OTEL_SERVICE_NAME") or _script_name()
        # The open `graphmind.run` blocks, with the thread of each.
        self.runs: dict[Call, int] = {}
        # Whether the process may end without running exit handlers.
        self.ends_abruptly = False
        # No recorder will be started.
        self.is_inert = False
        self._location: Path | str | None = None
        self._source: Source = "live"
        self._lock = threading.RLock()
        self._forked = self._fork_is_unsafe = self._fault_told = False
        # Exit handlers run in reverse order. This registers weakref's, which closes PostgreSQL's pool, before ours.
        weakref.finalize(self, lambda: None)
        atexit.register(self.close, release=False)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=self._before_fork, after_in_parent=self._in_parent, after_in_child=self._in_child
            )

    def configure(self, app: str | None, db: str | os.PathLike[str] | None, source: Source = "live") -> None:
        with self._lock:
            self.configured = True
            self.named_app = str(app) if app else self.named_app
            try:
                location = settings.database(db) if db or not self._location else self._location
            except Exception as error:
                self._give_up(error)
                return
            if self.recorder and (self._location, self._source) != (location, source):
                self.recorder.close()
                self.recorder, self.runs = None, {}
            self._location, self._source, self.is_inert = location, source, self._fork_is_unsafe
            self.start()

    def start(self) -> Recorder | None:
        """Returns the recorder, which it starts if need be. None if nothing is to be recorded."""
        if self.is_inert:
            return None
        with self._lock:
            self.is_inert = self.is_inert or disabled()
            if not (self.recorder or self.is_inert):
                try:
                    self._location = self._location or settings.database()
                    self.recorder = Recorder(self._location, self._source)
                    self._prepare_exit()
                except Exception as error:
                    self._give_up(error)
            return self.recorder

    def close(self, release: bool = True) -> None:
        recorder, self.recorder, self.is_inert = self.recorder, None, True
        if recorder:
            recorder.close(release)

    def fault(self, error: Exception) -> None:
        """Logs the first fault in recording, none of which must reach the host."""
        # At the host's recursion limit there is no room even for logging.
        if not (self._fault_told or isinstance(error, RecursionError)):
            self._fault_told = True
            logger.warning("Graphmind could not record a call: %r", error)

    def _give_up(self, error: Exception) -> None:
        self.close()
        logger.warning("Graphmind is not recording. %s", error)

    def _prepare_exit(self) -> None:
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.parent_process():
            from multiprocessing.util import Finalize

            Finalize(None, self.close, exitpriority=0)
            # A pool terminates its workers.
            self.ends_abruptly = multiprocessing.current_process().daemon
        else:
            self.ends_abruptly = self._forked

    def _before_fork(self) -> None:
        self._lock.acquire()
        # A child that inherits an open SQLite connection believes that it holds its parent's locks.
        self._fork_is_unsafe = bool(self.recorder and not self.recorder.suspend() and isinstance(self._location, Path))

    def _in_parent(self) -> None:
        self._fork_is_unsafe = False
        if self.recorder:
            self.recorder.resume()
        self._lock.release()

    def _in_child(self) -> None:
        self._lock = threading.RLock()
        self.recorder, self.runs, self._forked = None, {}, True
        if self._fork_is_unsafe:
            self.is_inert = True
            logger.warning("Graphmind is not recording in a child that was forked while the database did not answer.")


def _script_name() -> str:
    script = Path(sys.argv[0] if sys.argv else "")
    name = script.parent.name if script.stem == "__main__" else script.stem
    return name if name and not name.startswith("-") else "python"


process = HostProcess()
