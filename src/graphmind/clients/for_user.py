"""`graphmind init --user`: one set-up in the user's own settings, for all projects. It changes none of them."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from graphmind import graph_location, settings
from graphmind.assistants.assistant import Assistant
from graphmind.clients import entries
from graphmind.clients.files import Result, SettingsError, read_settings
from graphmind.clients.set_up import SetUp
from graphmind.errors import InputError
from graphmind.text.shell import quoted, shell_line


class UserSetUp(SetUp):
    def __init__(self, assistant: Assistant, *, dry_run: bool) -> None:
        if assistant.user_files is None:
            raise InputError(
                f"{assistant.title} does not know which project you are in. "
                "Run this without --user, in the repository that it is to use."
            )
        super().__init__(assistant, dry_run=dry_run)
        self._files = assistant.user_files()
        self.graph = graph_location.find()

    def add(self, *, record: bool) -> None:
        assistant, here = self.assistant, self._here
        server = {"command": here.command, "args": [*here.args, "mcp", "--project", assistant.project_argument]}
        hooks = self._hooks(shell_line([*self._program(), "hook", assistant.name, "--user"]), record=record)
        self._add_entries(self._files.servers, server, self._files.hooks, hooks)
        if any(isinstance(step.result, str) for step in self.steps):
            self._mark(is_set_up=True)
        with suppress(SettingsError):
            given = entries.hook_options(read_settings(self._files.hooks)).get("--db", "")
            self.database = settings.database(os.path.expandvars(given))
        self._start_personal()
        self._note_variables("The settings do not hold")

    def remove(self) -> None:
        self._remove_server(self._files.servers)
        self._set_hooks(self._files.hooks, {})
        if all(isinstance(step.result, str) for step in self.steps):
            self._mark(is_set_up=False)

    def _program(self) -> list[str]:
        """Returns this copy's full path, since an assistant that the desktop starts may have another PATH."""
        command, *arguments = self._here.command, *self._here.args
        if sys.platform == "win32":
            # Git Bash drops backslashes, and PowerShell takes a command in quotes for a text.
            command = Path(command).as_posix()
            if quoted(command) != command:
                return [Path(command).stem, *arguments]
        return [command, *arguments]

    def _mark(self, *, is_set_up: bool) -> None:
        def mark() -> Result:
            if bool(settings.user_set_up_time(self.assistant.name)) == is_set_up:
                return "unchanged"
            if not self._dry_run:
                try:
                    settings.mark_user_set_up(self.assistant.name, is_set_up=is_set_up)
                except OSError as error:
                    raise SettingsError(f"it cannot be written: {error.strerror}") from None
            return "created" if is_set_up else "deleted"

        self._step(settings.user_set_up_mark(self.assistant.name), "a note that it is set up for all projects", mark)
