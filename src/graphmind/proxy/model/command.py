"""An agent's command, run behind the proxy as one run."""

import os
import sys
from collections.abc import Mapping, Sequence

from msgspec import Struct

from graphmind.proxy import programs
from graphmind.proxy.model.child import Child
from graphmind.proxy.model.session import Session
from graphmind.record.switch_interval import SHORT_SWITCH_INTERVAL
from graphmind.runs.model import Failure, Status

COMMAND_FAILED = "CommandFailed"


class Ending(Struct, kw_only=True):
    """How an agent ended."""

    status: Status
    error: Failure | None = None
    # Negative if a signal ended it.
    code: int = 0
    has_started: bool = True
    # Whether it printed the text that was looked for.
    printed_it: bool = False


def run_command(session: Session, command: Sequence[str], variables: Mapping[str, str], wanted: str = "") -> Ending:
    """Runs the command with these further variables, and stops the proxy. The caller ends the session."""
    # A chunk that arrives while the recorder is busy would otherwise wait 5 ms for its turn.
    sys.setswitchinterval(SHORT_SWITCH_INTERVAL)
    session.root.set_input({"command": list(command)})
    child = Child(command, {**os.environ, **variables, **session.start()}, wanted)
    try:
        code = child.run(on_signal=lambda: setattr(session, "interrupted", True))
    except OSError as error:
        code, message = programs.start_failure(command, error)
        return Ending(status="error", error=Failure("CannotStart", message), code=code, has_started=False)
    finally:
        session.server.stop()
    ending = Ending(status="ok", code=code, printed_it=child.printed_it)
    if programs.was_stopped(code, child.signals):
        ending.status = "aborted"
    elif code:
        ending.status, ending.error = "error", Failure(COMMAND_FAILED, f"The command {programs.how_it_ended(code)}.")
    return ending
