"""`graphmind.replay`, for tests."""

import os
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from graphmind import settings
from graphmind.errors import InputError, NotFoundError, ReplayError
from graphmind.proxy.child import environment
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.session import NO_CALLS, Ending, Session
from graphmind.proxy.replay import files, in_process
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import load_file
from graphmind.proxy.replay.rerouting import Rerouting
from graphmind.proxy.replay.verdict import conclude
from graphmind.record.call import status_after
from graphmind.record.process import process
from graphmind.record.recorder import logger
from graphmind.record.stack import failure

# The environment is the whole process's.
_open = threading.Lock()


def replay(
    path: str | os.PathLike[str],
    *,
    record: bool = False,
    ignore: str | Iterable[str] = (),
    allow: str | Iterable[str] = (),
) -> "Replay":
    """A `with` block whose model calls and requests to other machines are answered from a recording or an exported run.

    It raises ReplayError if a request differs, apart from the paths in `ignore`, or if recorded calls are left over.
    A request that the recording lacks is really sent only to the hosts in `allow`.
    With `record=True` or GRAPHMIND_RECORD=1 it calls the real model and writes the file instead, but never in CI.
    """
    return Replay(settings.absolute_path(path), record, _listed(ignore), _listed(allow))


class Replay:
    """What `replay` returns. It works with `with` and `async with`."""

    # The id of the run that the block makes, unless the Python API is disabled.
    run_id: str | None = None
    # Once a replay has ended: what `graphmind replay` would have said of it.
    summary = ""
    _player: Player | None = None

    def __init__(self, path: Path, record: bool, ignore: list[str], allow: list[str]) -> None:
        self._path, self._ignore, self._allow = path, ignore, allow
        self._in_ci = settings.switch("CI")
        self._records = (record or settings.switch("GRAPHMIND_RECORD")) and not self._in_ci

    def __enter__(self) -> Self:
        if not _open.acquire(blocking=False):
            raise InputError("Another graphmind.replay block is open in this process, and only one can be.")
        with ExitStack() as stack:
            stack.callback(_open.release)
            player = self._player = None if self._records else self._load()
            app = process.named_app or (player.recording.app if player else self._path.stem)
            session = self._session = Session(process.start(), app, player, keep=self._records)
            if app == self._path.stem and not process.named_app:
                session.root.app = "tests"  # The file's name is the run's, and makes no app of each test.
            server = in_process.proxy_for_block(stack)
            variables = environment.base_urls(server, os.environ) | (player.keys(os.environ) if player else {})
            variables |= session.start(server, os.environ.copy(), say=partial(logger.warning, "%s"))
            stack.callback(session.stop)
            in_process.set_variables(variables, stack)
            Rerouting(server, session.root.trace, stack)
            in_process.cover_subprocesses(server, session, stack)
            if player:
                in_process.refuse_other_connections(server, player.world, stack)
            self.run_id = session.root.run_id if session.recorder else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        __tracebackhide__ = True  # For pytest.
        # The block may have loaded a `.env` file.
        self._session.learn_secrets(os.environ)
        self._stack.close()
        status = status_after(error)
        ending = Ending(status=status, error=failure(error) if error and status == "error" else None)
        if self._player is None:
            if self._save(ending) and error:
                error.add_note(f"The block failed, and {self._path} now holds this failing run's model calls.")
            return
        verdict = conclude(self._session, self._player, ending)
        self.summary = "\n".join(verdict.lines)
        for refusal in self._player.refusals:
            logger.warning("%s", refusal)
        problem = verdict.problem
        if error and not self._player.problem:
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
            return Player(load_file(self._path), lambda _: None, ignore=self._ignore, allow=self._allow)
        except NotFoundError as error:
            how = "Nothing is recorded in CI, so record it elsewhere and commit it" if self._in_ci else "Record it"
            raise NotFoundError(f"{error} {how}: run the test with GRAPHMIND_RECORD=1.") from None

    def _save(self, ending: Ending) -> bool:
        """Returns whether the file holds the run."""
        session = self._session
        session.end(ending)
        # A run that never reached the model, as for want of a key, must not replace a good recording.
        calls = [call for call in session.calls if isinstance(call, ModelCall)]
        reached_model = any(call.status == "ok" for call in calls)
        if ending.status != "aborted" and calls and (reached_model or not ending.error or not self._path.exists()):
            files.save(self._path, session)
            return True
        if ending.status == "ok":
            raise ReplayError(f"Nothing was recorded in {self._path}. {NO_CALLS}")
        return False


def _listed(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
