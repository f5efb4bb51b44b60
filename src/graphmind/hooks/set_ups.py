"""An assistant may have hooks from `init` in the project and from `init --user`. This keeps them acting as one."""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphmind import committed, settings
from graphmind.assistants.assistant import END, Assistant
from graphmind.hooks import state
from graphmind.project import main_checkout

_HEAD_START_SECONDS = 0.3


class _SetHook(NamedTuple):
    moment: str | None
    options: str


class SetUps:
    """The hooks that are set for a chat. The current folder is the top of its checkout."""

    def __init__(self, assistant: Assistant, started_in: Path, *, is_users: bool) -> None:
        """`is_users` says that the hook which is running came from `init --user`."""
        self._assistant, self._is_users = assistant, is_users
        top = Path.cwd()
        folders = dict.fromkeys(filter(None, [started_in, top, main_checkout(top)]))
        hooks = self._hooks_in(text for folder in folders for _, text in committed.settings_in(folder))
        self._projects = [hook for hook in hooks if "--user" not in hook.options]

    def is_first(self, chat: str, event: bytes) -> bool:
        """Returns False if the other set-up's hook has taken this event.

        Settings do not tell whether a project's hooks run: that depends on trust, approvals and the starting folder.
        """
        if not (self._projects if self._is_users else settings.user_set_up_time(self._assistant.name)):
            return True
        if self._is_users and any(re.search("--(db|per|port)", hook.options) for hook in self._projects):
            # The project's hook should win, since only it has those options.
            time.sleep(_HEAD_START_SECONDS)
        path, digest = state.folder() / f"{state.digest(chat)}.taken", state.digest(event.decode(errors="replace"))
        own, other = (f"{digest} {is_users} " for is_users in (self._is_users, not self._is_users))
        line = f"{own}{os.urandom(4).hex()}\n"
        with suppress(OSError):
            state.write(path, line, append=True)
            earlier = state.read(path).partition(line)[0]
            # A chat may have the same event several times, and each is answered once.
            return earlier.count(other) <= earlier.count(own)
        return True

    def records_turns(self, moment: str) -> bool | None:
        """Returns whether a hook is set for the end of a turn, or None if the hooks are set in some other file.

        `init --no-record` leaves only the others. A project that chose so is not recorded by the user's hooks either.
        """
        if moment == END and not (self._is_users and self._projects):
            return True
        hooks = self._projects or self._hooks_in(self._users_settings())
        return any(hook.moment == END for hook in hooks) if hooks else None

    def _users_settings(self) -> list[str]:
        with suppress(OSError):
            if self._assistant.user_files:
                return [self._assistant.user_files().hooks.read_text("utf-8", "replace")]
        return []

    def _hooks_in(self, texts: Iterable[str]) -> list[_SetHook]:
        hooks, events = [], self._assistant.events
        for text in (each for each in texts if "graphmind" in each):
            moment = None
            pattern = rf'"(\w+)"\s*:\s*\[|(graphmind\S* hook [^;\n]*?{self._assistant.name}(?:\\.|[^;"\n])*)'
            for key, command in re.findall(pattern, text):
                if command:
                    hooks.append(_SetHook(moment, command))
                elif key != "hooks":
                    moment = events.get(key)
        return hooks
