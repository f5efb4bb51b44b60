"""An agent's command, run behind the proxy as one run."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, NoReturn

from msgspec import Struct

from graphmind.failures.tracebacks import last_words
from graphmind.proxy import programs
from graphmind.proxy.child import environment
from graphmind.proxy.child.process import Child
from graphmind.proxy.child.survivors import Background
from graphmind.proxy.http.destinations import Hosts
from graphmind.proxy.http.server import Server
from graphmind.proxy.model.ending import COMMAND_FAILED, Ending, why_no_calls
from graphmind.proxy.model.session import ProxySession
from graphmind.record.process import process
from graphmind.record.recorder import SHORT_SWITCH_INTERVAL
from graphmind.runs.links import Links
from graphmind.runs.model import COMMAND_LABEL, Failure
from graphmind.text.wording import counted

_ONE_RUN = (
    "All of this service's requests are in one run. For a run of each, which can be replayed alone, "
    "handle it inside `with graphmind.run(user=...):`."
)
# How many of a command's runs are read for the failures that it tells of.
_MOST_FAILED_RUNS = 20

# Tells the user something, beside the command's own output.
Say = Callable[[str], None]


class Exit(Struct, kw_only=True):
    # Negative if a signal ended the command.
    code: int
    ending: Ending
    has_started: bool = True
    # It listened on a port until it was told to stop.
    is_service: bool = False


class Outcome(NamedTuple):
    exit_code: int
    # The ids of the stored runs in which anything failed, latest first.
    runs_with_failures: Sequence[str] = ()
    # What a replay has said of the original failure.
    verdict: str = ""


class Command:
    """A command behind the proxy. This forks, so it must be made before any thread is."""

    _child: Child | None = None

    def __init__(self, words: Sequence[str], say: Say) -> None:
        self.words, self.say = words, say
        self._background = Background()
        # Those that the command has, or is likely to load.
        self.variables = environment.with_dotenv(os.environ)
        self._server = Server(environment.user_proxies(self.variables), environment.user_roots(self.variables))

    def run(
        self,
        session: ProxySession,
        *,
        passed: Hosts | None = None,
        keys: Mapping[str, str] = {},
        wanted: Sequence[str] = (),
    ) -> Exit:
        """Runs it, with `keys` in place of its own, and stops the session. The caller ends that."""
        # A chunk that arrives while the recorder is busy would otherwise wait 5 ms for its turn.
        sys.setswitchinterval(SHORT_SWITCH_INTERVAL)
        files = self._files = environment.ProxyFiles(self._server)
        given = {**os.environ, **keys, **environment.base_urls(self._server, os.environ)}
        session.secrets.add(str(files.folder), "graphmind")
        session.root.set_input({"command": list(self.words)})
        given |= session.start(self._server, self.variables, self.say, passed)
        session.root.input = session.secrets.masked(session.root.input)
        given = files.added_to(given, ["split" if session.splits else "replay"])
        session.on_model_call, session.exceptions.told_in = files.note_model_call, files.folder / "exceptions"
        child = self._child = Child(self.words, given, wanted, on_errors=session.exceptions.add_output)
        try:
            code = child.run(on_signal=lambda: setattr(session, "interrupted", True))
        except OSError as error:
            code, message = programs.start_failure(self.words, error)
            self.say(message)
            ending = Ending(status="error", error=Failure("CannotStart", message))
            return Exit(code=code, ending=ending, has_started=False)
        finally:
            session.stop()
            for trace in files.traces_set_apart():
                session.inner_runs.add(f"run_{trace}")
        ending = Ending(status="ok", printed_wanted=child.printed_wanted)
        if programs.was_stopped(code, child.signals):
            ending.status = "aborted"
        elif code:
            ending.status, ending.error = "error", _failure(code, child.last_errors, session)
        return Exit(code=code, ending=ending, is_service=files.has_listened and session.interrupted)

    def exit(self, code: int) -> NoReturn:
        """Ends with this code for the user's shell, but goes on serving what the command left running."""
        if child := self._child:
            try:
                self._background.outlast(self._server.password, lambda: child.is_still_written_to, code, self.say)
            finally:
                self._files.remove()
        programs.exit_as(code)


def record_command(command: Command, *, app: str | None, passed: Hosts, db: str | None, links: Links) -> Outcome:
    """Runs the command, and stores its model calls and its requests to other machines as a run."""
    process.configure(None, db)
    named, say = app or os.getenv("OTEL_SERVICE_NAME"), command.say
    session = ProxySession(process.recorder, named or programs.program_name(command.words))
    session.app_is_guessed, session.splits = not app, True
    exited = command.run(session, passed=passed)
    run_ids = session.end(exited.ending)
    if exited.has_started and not session.call_count:
        say(why_no_calls(exited.ending))
    for address, why in session.gate.unread.items():
        say(f"What went to {address} is not recorded, since {why}. A replay needs --allow {address} to reach it.")
    with_failures = runs_with_failures(session, run_ids)
    if stored := close_and_link(session, run_ids, links):
        others = f" and {counted(session.other_count, 'other request')}" if session.other_count else ""
        say(f"Recorded {counted(session.call_count, 'model call')}{others} as {stored}")
        if exited.is_service and session.call_count > 1 and run_ids == [session.root.run_id]:
            say(_ONE_RUN)
    return Outcome(exited.code, with_failures)


def runs_with_failures(session: ProxySession, run_ids: list[str]) -> list[str]:
    """Returns the latest of these runs in which anything failed."""
    runs = session.read_stored(lambda reader: reader.runs_named(run_ids)) or []
    return [run.id for run in reversed(runs) if run.errors][:_MOST_FAILED_RUNS]


def close_and_link(session: ProxySession, run_ids: list[str], links: Links) -> str:
    """Waits until the runs are stored, and returns where to find them. If they cannot be, the recorder says so."""
    process.close()
    if not (session.recorder and session.recorder.has_stored_all):
        return ""
    if len(run_ids) == 1:
        return f"{run_ids[0]}: {links.run(run_ids[0])}"
    return f"{len(run_ids)} runs: graphmind runs list --where {COMMAND_LABEL}={session.root.run_id}"


def _failure(code: int, stderr: str, session: ProxySession) -> Failure:
    if code > 0 and (exception := session.exceptions.crash_in(stderr)):
        return Failure(*exception)
    stderr = session.secrets.masked_text(stderr, in_error=True)
    words = f" Its last words: {last_words(stderr)}" if stderr.strip() else ""
    return Failure(COMMAND_FAILED, f"The command {programs.how_it_ended(code)}.{words}", stderr)
