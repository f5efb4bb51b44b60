"""`graphmind.replay`, for tests."""

import os
import threading
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Literal, Self

from graphmind import settings
from graphmind.errors import InputError, NotFoundError, ReplayError
from graphmind.proxy.child import environment
from graphmind.proxy.model.call import ModelCall
from graphmind.proxy.model.ending import NO_CALLS, Ending
from graphmind.proxy.model.session import ProxySession
from graphmind.proxy.replay import files, in_process
from graphmind.proxy.replay.player import Player
from graphmind.proxy.replay.recording import load_file
from graphmind.proxy.replay.rerouting import Rerouting
from graphmind.proxy.replay.verdict import conclude, unmatched_ignores
from graphmind.record.call import status_after
from graphmind.record.process import process
from graphmind.record.recorder import logger
from graphmind.record.stack import failure
from graphmind.runs.model import Status
from graphmind.text import jsontext

# The environment is the whole process's.
_open = threading.Lock()
_MODES = dict.fromkeys(("", "0", "false", "no", "off"), "") | dict.fromkeys(("1", "true", "yes", "on", "all"), "all")
_MODES |= {"changed": "changed", "accept": "accept"}


def replay(
    path: str | os.PathLike[str],
    *,
    record: bool | Literal["all", "changed", "accept"] = False,
    ignore: str | Iterable[str] = (),
    allow: str | Iterable[str] = (),
    recorded: str | Iterable[str] = (),
) -> "Replay":
    """A `with` block whose model calls and requests to other machines are answered from a recording or an exported run.

    It raises ReplayError if a request differs, apart from the paths in `ignore`, or if recorded calls are left over.
    A request that the recording lacks is really sent only to the hosts in `allow`. The tools in `recorded` are not run.

    `record`, or else GRAPHMIND_RECORD, updates the file, but never in CI. With True it calls the real model. With
    "changed" it does so from the first difference on. With "accept" it takes the new requests and keeps the answers.
    """
    return Replay(settings.absolute_path(path), _mode(record), _listed(ignore), _listed(allow), _listed(recorded))


class Replay:
    """What `replay` returns. It works with `with` and `async with`."""

    # The id of the run that the block makes, unless the Python API is disabled.
    run_id: str | None = None
    # Once a replay has ended: what `graphmind replay` would have said of it.
    summary = ""
    _player: Player | None = None
    _has_ended = False

    def __init__(self, path: Path, mode: str, ignore: list[str], allow: list[str], recorded: list[str]) -> None:
        self._path, self._mode, self._ignore, self._allow, self._recorded = path, mode, ignore, allow, recorded

    def __enter__(self) -> Self:
        __tracebackhide__ = True  # For pytest.
        if not _open.acquire(blocking=False):
            raise InputError("Another graphmind.replay block is open in this process, and only one can be.")
        with ExitStack() as stack:
            stack.callback(_open.release)
            is_new = self._mode == "all" or (self._mode == "changed" and not self._path.exists())
            player = self._player = None if is_new else self._load()
            app = process.named_app or (player.recording.app if player else self._path.stem)
            session = self._session = ProxySession(process.start(), app, player, bool(self._mode), self._recorded)
            if app == self._path.stem and not process.named_app:
                session.root.app = "tests"  # The file's name is the run's, and makes no app of each test.
            server = in_process.proxy_for_block(stack)
            variables = environment.base_urls(server, os.environ) | (player.keys(os.environ) if player else {})
            variables |= session.start(server, os.environ.copy(), say=partial(logger.warning, "%s"))
            stack.callback(session.stop)
            in_process.set_variables(variables, stack)
            Rerouting(server, stack)
            in_process.cover_subprocesses(server, session, stack)
            if player:
                in_process.refuse_other_connections(server, player.world, stack)
            self.run_id = session.root.run_id if session.recorder else None
            self._stack = stack.pop_all()
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        __tracebackhide__ = True
        with self._stack:
            self.conclude(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        __tracebackhide__ = True
        self.__exit__(_type, error, _traceback)

    def conclude(self, error: BaseException | None) -> None:
        """Ends the run, given the exception that left the block, and raises ReplayError if the replay failed."""
        __tracebackhide__ = True
        session, player = self._session, self._player
        # `pytest.fail` and `pytest.raises` raise no Exception, so they would pass for an interruption.
        status: Status = "error" if type(error).__name__ == "Failed" else status_after(error)
        # The block may have loaded a `.env` file.
        session.learn_secrets(os.environ)
        session.stop()
        self._has_ended = True
        ending = Ending(status=status, error=failure(error) if error and status == "error" else None)
        if player is None:
            session.end(ending)
            return self._save(ending, error)
        verdict = conclude(session, player, ending, drops_left_over=self._mode == "changed")
        self.summary = "\n".join(verdict.lines)
        for warning in player.refusals + unmatched_ignores(player):
            logger.warning("%s", warning)
        if error and not player.problem:
            # Calls are left over because of it, so it is the better thing to show.
            if verdict.problem:
                error.add_note(verdict.problem)
        elif verdict.problem and status != "aborted":
            # What a client made of the refusal is a long way to say the same.
            raise ReplayError(f"The replay of {self._path} failed. {verdict.problem}\n{_advice(player)}") from None
        if self._mode and not verdict.problem and player.has_changed and (player.live_calls or not error):
            self._save(ending, error)
        return None

    def close(self) -> None:
        """Puts the process back as it was."""
        if not self._has_ended:
            self._session.stop()
            self._session.end(Ending(status="aborted"))
        self._stack.close()

    def _load(self) -> Player:
        __tracebackhide__ = True
        try:
            recording = load_file(self._path, self._recorded)
        except NotFoundError as error:
            how = (
                "Nothing is recorded in CI, so record it elsewhere and commit it"
                if settings.switch("CI")
                else "Record it"
            )
            raise NotFoundError(f"{error} {how}: run the test with GRAPHMIND_RECORD=1.") from None
        return Player(
            recording,
            lambda _: None,
            ignore=self._ignore,
            allow=self._allow,
            recorded=self._recorded,
            live=self._mode == "changed",
            accepts=self._mode == "accept",
        )

    def _save(self, ending: Ending, error: BaseException | None) -> None:
        session = self._session
        calls = [call for call in session.calls if isinstance(call, ModelCall)]
        real = [call for call in calls if not call.replayed]
        # A run that never reached the model, as for want of a key, must not replace a good recording.
        has_failed_to_reach = real and not any(call.status == "ok" for call in real) and error and self._path.exists()
        if not calls and ending.status == "ok":
            raise ReplayError(f"Nothing was recorded in {self._path}. {NO_CALLS}")
        if not calls or has_failed_to_reach or ending.status == "aborted":
            return
        if self._player:
            files.update(self._path, session, self._player)
        else:
            files.save(self._path, session)
        if error:
            error.add_note(f"The block failed, and {self._path} now holds this failing run's model calls.")


def _advice(player: Player) -> str:
    lines = []
    if player.to_ignore:
        lines.append(f"If that does not matter, add ignore={jsontext.text(player.to_ignore)}.")
        lines.append("To keep the recorded answers for the new requests, run it with GRAPHMIND_RECORD=accept.")
    return "\n".join([*lines, "To ask the real model from there on, run it with GRAPHMIND_RECORD=changed."])


def _mode(record: object) -> str:
    """Returns "" to only replay."""
    given = str(record or os.getenv("GRAPHMIND_RECORD", "")).strip().lower()
    if given not in _MODES:
        raise InputError(f"Cannot record in the mode {given!r}. Give 1, changed or accept.")
    return "" if settings.switch("CI") else _MODES[given]


def _listed(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
