"""The run of `graphmind record` or of a replay, which the calls of the program inside it join."""

import os
import re
import sys
from typing import Any

from msgspec import Struct

from graphmind.record.call import Call

_VARIABLE = "GRAPHMIND_OUTER_RUN"
_VALUE = re.compile(r"([0-9a-f]{32})/([0-9a-f]{16})/(guessed|chosen)/(.*)", re.S)


class OuterRun(Struct):
    trace: str
    root_id: str
    app: str
    # Nobody chose the app, so the program may name it.
    app_is_guessed: bool

    def adopt(self, call: Call, named_app: str, is_run: bool = False) -> None:
        """Moves a call into this run, unless its own is set apart. `named_app` is what the program calls itself."""
        call.app = named_app if self.app_is_guessed and named_app else self.app
        # Only this can tell the proxy which run a model call is for.
        callers: Any = sys.modules.get("graphmind_preload.callers")
        if callers and callers.outer_trace == self.trace and (is_run or callers.is_apart(call.trace)):
            if is_run:
                callers.set_apart(call.trace)
                call.name = call.app
            return
        call.trace, call.remote_parent = self.trace, "" if call.parent else self.root_id
        call.names_app = call.app != self.app and not call.parent


def variables(root: Call, app_is_guessed: bool) -> dict[str, str]:
    """Returns the environment that makes a program's calls join the run of this root."""
    return {_VARIABLE: f"{root.trace}/{root.id}/{'guessed' if app_is_guessed else 'chosen'}/{root.app}"}


def current() -> OuterRun | None:
    found = _VALUE.fullmatch(os.getenv(_VARIABLE, ""))
    return found and OuterRun(trace=found[1], root_id=found[2], app=found[4], app_is_guessed=found[3] == "guessed")
