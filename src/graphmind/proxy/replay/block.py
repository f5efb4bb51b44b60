"""`graphmind.replay`, for tests."""

import os
import threading
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from graphmind import settings
from graphmind.errors import InputError, NotFoundError, ReplayError
from graphmind.proxy.model import environment
from graphmind.proxy.model.session import NO_CALLS, Ending, Session
from graphmind.proxy.replay import files
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import load_file
from graphmind.proxy.replay.rerouting import block_providers, reroute_clients
from graphmind.proxy.replay.verdict import conclude
from graphmind.record.call import status_after
from graphmind.record.process import process
from graphmind.record.recorder import logger
from graphmind.record.values.stack import failure

# The environment is the whole process's.
_open = threading.Lock()


def replay(path: str | os.PathLike[str], *, record: bool = False, ignore: str | Iterable[str] = ()) -> "Replay":
    """A `with` block whose model calls are answered from a recording or an exported run.

    It raises ReplayError if a request differs, apart from the paths in `ignore`, or if recorded calls are left over.
    With `record=True` or GRAPHMIND_RECORD=1 it calls the real model and writes the file instead, but never in CI.
    """
    return Replay(settings.absolute_path(path), record, [ignore] if isinstance(ignore, str) else list(ignore))


class Replay:
    """What `replay` returns. It works with `with` and `async with`."""

    # The id of the run that the block makes, unless the Python API is disabled.
    run_id: str | None = None
    # Once a replay has ended: what `graphmind replay` would have said of it.
    summary = ""
    _player: Player | None = None

    def __init__(self, path: Path, record: bool, ignore: list[str]) -> None:
        self._path, self._ignore = path, ignore
        self._in_ci = settings.switch("CI")
        self._records = (record or settings.switch("GRAPHMIND_RECORD")) and not self._in_ci
        self._went_around: list[str] = []

    def __enter__(self) -> Self:
        if not _open.acquire(blocking=False):
            raise InputError("Another graphmind.replay block is open in this process, and only one can be.")
        with ExitStack() as stack:
            stack.callback(_open.release)
            player = self._player = None if self._records else self._load()
            app = process.named_app or (player.recording.app if player else self._path.stem)
            session = self._session = Session(process.start(), app, player, keep=self._records)
            stack.callback(session.server.stop)
            _set_variables(session.start() | (environment.placeholder_keys(os.environ) if player else {}), stack)
            reroute_clients(session.server, stack)
            if player:
                block_providers(session.server, stack, self._went_around.append)
            self.run_id = session.root.run_id if session.recorder else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        __tracebackhide__ = True  # For pytest.
        self._stack.close()
        status = status_after(error)
        ending = Ending(status=status, error=failure(error) if error and status == "error" else None)
        if self._player is None:
            if self._save(ending) and error:
                error.add_note(f"The block failed, and {self._path} now holds this failing run's model calls.")
            return
        verdict = conclude(self._session, self._player, ending)
        self.summary = "\n".join(verdict.lines)
        if self._player.masked:
            logger.warning("%s", self.summary)
        problem = verdict.problem
        if self._went_around:
            problem = f"A client tried to reach {self._went_around[0]} directly. Make the client inside the block."
        elif error and not self._player.problem:
            # Calls are left over because of it, so it is the better thing to show.
            if problem:
                error.add_note(problem)
            return
        if problem and status != "aborted":
            advice = "If that is as it should be, record it again with GRAPHMIND_RECORD=1."
            raise ReplayError(f"The replay of {self._path} failed. {problem}\n{advice}") from error

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        self.__exit__(_type, error, _traceback)

    def _load(self) -> Player:
        try:
            return Player(load_file(self._path), say=lambda _: None, ignore=self._ignore)
        except NotFoundError as error:
            how = "Nothing is recorded in CI, so record it elsewhere and commit it" if self._in_ci else "Record it"
            raise NotFoundError(f"{error} {how}: run the test with GRAPHMIND_RECORD=1.") from None

    def _save(self, ending: Ending) -> bool:
        """Returns whether the file holds the run."""
        session = self._session
        session.end(ending)
        # A run that never reached the model, as for want of a key, must not replace a good recording.
        reached_model = any(call.status == "ok" for call in session.calls)
        if (
            ending.status != "aborted"
            and session.calls
            and (reached_model or not ending.error or not self._path.exists())
        ):
            files.save(self._path, session)
            return True
        if ending.status == "ok":
            raise ReplayError(f"Nothing was recorded in {self._path}. {NO_CALLS}")
        return False


def _set_variables(variables: Mapping[str, str], stack: ExitStack) -> None:
    for name, value in variables.items():
        if name in os.environ:
            stack.callback(os.environ.__setitem__, name, os.environ[name])
        else:
            stack.callback(os.environ.pop, name, None)
        os.environ[name] = value
