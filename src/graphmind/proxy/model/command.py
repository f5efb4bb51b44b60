"""An agent's command, run behind the proxy as one run."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from graphmind.proxy import crashes, programs
from graphmind.proxy.model.child import Child
from graphmind.proxy.model.session import NO_CALLS, Ending, Session
from graphmind.record.process import process
from graphmind.record.switch_interval import SHORT_SWITCH_INTERVAL
from graphmind.runs.links import Links
from graphmind.runs.model import Failure

COMMAND_FAILED = "CommandFailed"

# Tells the user something, beside the command's own output.
Say = Callable[[str], None]


class Exit(Struct, kw_only=True):
    # Negative if a signal ended the command.
    code: int
    ending: Ending
    has_started: bool = True


class Outcome(NamedTuple):
    exit_code: int
    # The id of the stored run if anything in it failed, and otherwise "".
    run_with_failures: str = ""


def record_command(command: Sequence[str], *, app: str | None, db: str | None, links: Links, say: Say) -> Outcome:
    """Runs the command, and stores its model calls as a run."""
    process.configure(None, db)
    named = app or os.getenv("OTEL_SERVICE_NAME")
    session = Session(process.recorder, named or programs.program_name(command))
    session.app_is_guessed = not app
    exited = run_command(session, command, say=say)
    session.end(exited.ending)
    if exited.has_started and not session.call_count:
        say(NO_CALLS + f" {session.other_count} other requests did, and were passed on." * bool(session.other_count))
    with_failures = run_with_failures(session)
    if stored := close_and_link(session, links):
        say(f"Recorded {model_calls(session.call_count)} as {stored}")
    return Outcome(exited.code, with_failures)


def run_command(
    session: Session, command: Sequence[str], *, say: Say, variables: Mapping[str, str] = {}, wanted: str = ""
) -> Exit:
    """Runs the command with these further variables, and stops the proxy. The caller ends the session."""
    # A chunk that arrives while the recorder is busy would otherwise wait 5 ms for its turn.
    sys.setswitchinterval(SHORT_SWITCH_INTERVAL)
    session.root.set_input({"command": list(command)})
    child = Child(command, {**os.environ, **variables, **session.start()}, wanted)
    try:
        code = child.run(on_signal=lambda: setattr(session, "interrupted", True))
    except OSError as error:
        code, message = programs.start_failure(command, error)
        say(message)
        return Exit(code=code, ending=Ending(status="error", error=Failure("CannotStart", message)), has_started=False)
    finally:
        session.server.stop()
    ending = Ending(status="ok", printed_wanted=child.printed_wanted)
    if programs.was_stopped(code, child.signals):
        ending.status = "aborted"
    elif code:
        ending.status, ending.error = "error", _failure(code, session.without_keys(child.last_errors))
    return Exit(code=code, ending=ending)


def run_with_failures(session: Session) -> str:
    run = session.read_stored(lambda reader: reader.run(session.root.run_id))
    return run.id if run and run.errors else ""


def close_and_link(session: Session, links: Links) -> str:
    """Waits until the run is stored, and returns its id and link. If it cannot be, the recorder itself says so."""
    process.close()
    is_stored = session.recorder and session.recorder.has_stored_all
    return f"{session.root.run_id}: {links.run(session.root.run_id)}" if is_stored else ""


def model_calls(count: int) -> str:
    return f"{count} model call{'s' * (count != 1)}"


def _failure(code: int, stderr: str) -> Failure:
    if code > 0 and (exception := crashes.exception_in(stderr)):
        return exception
    words = f" Its last words: {crashes.last_words(stderr)}" if stderr.strip() else ""
    return Failure(COMMAND_FAILED, f"The command {programs.how_it_ended(code)}.{words}", stderr)
