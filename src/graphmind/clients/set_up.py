"""Setting Graphmind up for one assistant, and taking it out again: what a repository's and a user's set-up share."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphmind import settings
from graphmind.assistants.assistant import END, Assistant
from graphmind.clients import entries
from graphmind.clients.command import server_command
from graphmind.clients.entries import Entry
from graphmind.clients.files import Result, Settings, SettingsError, change_settings, read_settings

_STORES = ("GRAPHMIND_DB", "GRAPHMIND_FILE", "GRAPHMIND_PERSONAL_FILE")
_EMPTY_GRAPH = b'{\n  "entities": [],\n  "relations": []\n}\n'


class SetUpStep(NamedTuple):
    path: Path
    # What Graphmind keeps in the file, in words.
    purpose: str
    result: Result | SettingsError


class SetUp(ABC):
    """One run of `graphmind init`. `steps` and `notes` tell afterwards what was done, or would be."""

    # The repository that it is for, if not for all.
    top: Path | None = None
    # The memory that is in use here.
    graph: Path

    def __init__(self, assistant: Assistant, *, dry_run: bool) -> None:
        self.assistant = assistant
        self.steps: list[SetUpStep] = []
        self.notes: list[str] = []
        self.database = settings.database()
        self._dry_run = dry_run
        self._personal = settings.personal_path() or settings.default_personal_path()
        self._here = server_command([], postgres=isinstance(self.database, str))

    @abstractmethod
    def add(self, *, record: bool) -> None: ...

    @abstractmethod
    def remove(self) -> None: ...

    def _step(self, path: Path, purpose: str, action: Callable[[], Result]) -> None:
        try:
            self.steps.append(SetUpStep(path, purpose, action()))
        except SettingsError as reason:
            self.steps.append(SetUpStep(path, purpose, reason))

    def _change(self, path: Path, purpose: str, change: Callable[[Settings], None]) -> None:
        self._step(path, purpose, partial(change_settings, path, change, dry_run=self._dry_run))

    def _hooks(self, command: str, *, record: bool) -> dict[str, Entry]:
        fields = self.assistant.hooks.fields if self.assistant.hooks else {}
        events = [event for event, moment in self.assistant.events.items() if record or moment != END]
        return {event: {"command": command + entries.NEVER_FAILS, **fields} for event in events}

    def _add_entries(self, servers_file: Path, server: Entry, hooks_file: Path | None, hooks: dict[str, Entry]) -> None:
        if self.assistant.hooks and hooks_file == servers_file:
            # One file takes both changes, or neither. So both are first tried on a copy.
            try:
                found = read_settings(servers_file)
                entries.add_server(found, self.assistant.section, server | dict(self.assistant.server_fields))
                entries.set_hooks(found, self.assistant.hooks, hooks)
            except SettingsError as reason:
                self.steps.append(SetUpStep(servers_file, "the MCP server and the hooks", reason))
                return
        self._change(servers_file, "the MCP server", partial(self._add_server, servers_file, server))
        self._set_hooks(hooks_file, hooks)

    def _add_server(self, path: Path, server: Entry, found: Settings) -> None:
        section = self.assistant.section
        entries.add_server(found, section, server | dict(self.assistant.server_fields))
        if "***" in server.get("env", {}).get("GRAPHMIND_DB", ""):
            self.notes.append(f"In {path.name}, replace *** with the database's password.")
        if not entries.is_from_init(entries.server(found, section)):
            self.notes.append(
                f"{path.name} already had a server named graphmind, which stays as it is. "
                "If it names another memory than the hooks use, delete it and run this again."
            )

    def _remove_server(self, path: Path) -> None:
        self._change(path, "the MCP server", lambda found: entries.remove_server(found, self.assistant.section))

    def _set_hooks(self, path: Path | None, wanted: dict[str, Entry]) -> None:
        if path is None or (hooks := self.assistant.hooks) is None:
            return
        approval = hooks.approvals and entries.ApprovalChange(hooks.approvals, path)

        def change(found: Settings) -> None:
            if approval:
                approval.before(found)
            entries.set_hooks(found, hooks, wanted)
            if approval:
                approval.after(found, wanted)

        self._change(path, "the hooks", change)
        if hooks.approvals and approval and not isinstance(self.steps[-1].result, SettingsError):
            self._change(hooks.approvals.file(), "your approval of those hooks", approval.apply)
            if len(approval.new) < len(wanted):
                self.notes.append(f"Graphmind's hooks in {path} were edited. {hooks.approvals.how_to_review}")

    def _note_variables(self, reason: str) -> None:
        if names := [name for name in _STORES if os.getenv(name)]:
            self.notes.append(f"{reason} {' or '.join(names)}. Set the same where you start {self.assistant.title}.")

    def _start_personal(self) -> None:
        path = self._personal

        def start() -> Result:
            if os.path.lexists(path):
                return "unchanged"
            if not self._dry_run:
                try:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.touch(0o600)
                    path.write_bytes(b"" if path.suffix.lower() in (".jsonl", ".ndjson") else _EMPTY_GRAPH)
                except OSError as error:
                    raise SettingsError(f"it cannot be created: {error.strerror}") from None
            return "created"

        self._step(path, "your personal memory", start)
