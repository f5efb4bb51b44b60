"""Setting Graphmind up for one assistant in one repository, and taking it out again."""

import os
import shlex
import shutil
from collections.abc import Callable
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from graphmind import committed, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import END, Assistant
from graphmind.clients import entries, git
from graphmind.clients.command import server_command
from graphmind.clients.entries import Entry
from graphmind.clients.files import Result, Settings, SettingsError, change_settings, read_settings
from graphmind.errors import InputError
from graphmind.hooks.pending import watch, watched_since
from graphmind.text.shell import portable_line, quoted

_DRIVER, _ALIAS = "merge.graphmind.driver", "alias.graphmind"
_STORES = ("GRAPHMIND_DB", "GRAPHMIND_FILE", "GRAPHMIND_PERSONAL_FILE")
_EMPTY_GRAPH = b'{\n  "entities": [],\n  "relations": []\n}\n'


class SetUpStep(NamedTuple):
    path: Path
    # What Graphmind keeps in the file, in words.
    purpose: str
    result: Result | SettingsError


class SetUp:
    """One run of `graphmind init`. `steps` and `notes` tell afterwards what was done, or would be."""

    def __init__(self, assistant: Assistant, *, file: str | None, dry_run: bool) -> None:
        self.top = git.repository()
        self.assistant = assistant
        graph = settings.graph_path(file)
        if not file and graph.name != settings.GRAPH_NAME and graph.is_relative_to(self.top):
            file = str(graph)
        self._name = assistant.name
        self._servers_file = assistant.servers_path(self.top)
        self._earlier = dict(entries.graphs(self.top, [assistant, *ASSISTANTS.values()]))
        # An earlier `init` may have chosen a file, perhaps a teammate's or one for another assistant.
        chosen = next(iter(self._earlier.values()), None)
        if not file and chosen and chosen != self.top / settings.GRAPH_NAME:
            file = str(chosen)
        self.graph = self._from_top(file) if file else settings.GRAPH_NAME
        self.steps: list[SetUpStep] = []
        self.notes: list[str] = []
        self.database = settings.database()
        self._dry_run = dry_run
        self._personal = settings.personal_path() or settings.default_personal_path()
        self._options = ["--file", self.graph] if file else []
        self._here = server_command([], postgres=isinstance(settings.database(), str))
        # A committed file cannot say where Graphmind is on this machine, but an alias in .git/config can.
        self._on_path = bool(shutil.which("graphmind")) and not self._here.installs
        self._program = ["graphmind"] if self._on_path else ["git", "graphmind"]

    def add(self, *, record: bool) -> None:
        self._add_entries(self._own_hooks(record=record))
        self._check_options()
        self._watch(record)
        self._step(self._personal, "your personal memory", partial(self._start_graph, self._personal))
        # Git runs both commands with a POSIX shell on every system.
        program = shlex.join([self._here.command, *self._here.args])
        self._set_git(self.graph, git.merge_driver(program))
        if self.assistant.knows_projects and (names := [name for name in _STORES if os.getenv(name)]):
            self.notes.append(
                f"A committed file cannot hold {' or '.join(names)}. "
                f"Set the same where you start {self.assistant.title}."
            )
        for other, graph in self._earlier.items():
            if other != self._name and graph != self.top / self.graph:
                self.notes.append(
                    f"{ASSISTANTS[other].title} still uses {graph.relative_to(self.top)}. "
                    f"For one memory, run this too: graphmind init {other} --file {quoted(self.graph)}"
                )
        if not self._on_path and self.assistant.knows_projects:
            self._set_config(_ALIAS, f"!{program}", "the alias `git graphmind`")
            self.notes.append(
                "`graphmind` is not on your PATH, so the settings start this copy as `git graphmind`. "
                "For a team, install it with pipx and run this again."
            )

    def remove(self) -> None:
        self._step(self._servers_file, "the MCP server", self._remove_server)
        self._set_hooks({})
        self._watch(False)
        for step in self.steps:
            if step.result == "deleted" and step.path.is_relative_to(self.top) and not self._dry_run:
                with suppress(OSError):  # Only empty folders go.
                    os.removedirs(step.path.parent)
        if others := [
            each.title
            for each in ASSISTANTS.values()
            if each is not self.assistant and entries.own_server(self.top, each)
        ]:
            self.notes.append(f"The merge driver stays, for {', '.join(others)}.")
        else:
            self._set_git(None, None)
            self._set_config(_ALIAS, None, "the alias `git graphmind`")

    def _add_entries(self, wanted: dict[str, Entry]) -> None:
        path, hooks = self._servers_file, self.assistant.hooks
        if hooks and self.top / hooks.file == path:
            # One file takes both changes, or neither.
            try:
                found = read_settings(path)
                entries.is_from_init(entries.server(found, self.assistant.section))
                entries.set_hooks(found, hooks, wanted)
            except SettingsError as reason:
                self.steps.append(SetUpStep(path, "the MCP server and the hooks", reason))
                return
        self._step(path, "the MCP server", self._add_server)
        self._set_hooks(wanted)

    def _check_options(self) -> None:
        """Says which options of the entries will be ignored, and finds the database that the hooks will use."""
        hooks_files = [self.top / self.assistant.hooks.file] if self.assistant.hooks else []
        for path in dict.fromkeys([self._servers_file, *hooks_files]) if self.assistant.knows_projects else ():
            with suppress(SettingsError), chdir(self.top):
                found = read_settings(path)
                if path in hooks_files:
                    kept = committed.users_own(entries.hook_options(found), self.notes.append)
                    self.database = settings.database(os.path.expandvars(kept.get("--db", "")))
                committed.users_own(entries.server_options(found, self.assistant.section), self.notes.append)

    def _watch(self, is_recorded: bool) -> None:
        if not self._dry_run:
            with suppress(OSError):  # The first hook tries again.
                if is_recorded:
                    watch(self._name, self.top, is_recorded=True)
                else:
                    watched_since(self._name, self.top).unlink()

    def _step(self, path: Path, purpose: str, action: Callable[[], Result]) -> None:
        try:
            self.steps.append(SetUpStep(path, purpose, action()))
        except SettingsError as reason:
            self.steps.append(SetUpStep(path, purpose, reason))

    def _add_server(self) -> Result:
        assistant, path = self.assistant, self._servers_file
        command, *leading = self._program if assistant.knows_projects else [self._here.command, *self._here.args]
        folder = assistant.project_argument if assistant.knows_projects else str(self.top)
        entry: Entry = {"command": command, "args": [*leading, "mcp", "--project", folder, *self._options]}
        if not assistant.knows_projects:
            # It starts with none of the user's variables.
            database = settings.without_password(str(settings.database()))
            entry["env"] = {**self._here.env, "GRAPHMIND_DB": database}
            entry["env"]["GRAPHMIND_PERSONAL_FILE"] = str(self._personal)

        def add(found: Settings) -> None:
            entries.add_server(found, assistant.section, entry | dict(assistant.server_fields))
            if "***" in entry.get("env", {}).get("GRAPHMIND_DB", ""):
                self.notes.append(f"In {path.name}, replace *** with the database's password.")
            if not entries.is_from_init(entries.server(found, assistant.section)):
                self.notes.append(
                    f"{path.name} already had a server named graphmind, which stays as it is. "
                    f"If it uses another file than {self.graph}, delete it and run this again."
                )

        return change_settings(path, add, dry_run=self._dry_run)

    def _remove_server(self) -> Result:
        def remove(found: Settings) -> None:
            if entries.own_server(self.top, self.assistant):
                entries.remove_server(found, self.assistant.section)

        return change_settings(self._servers_file, remove, dry_run=self._dry_run)

    def _own_hooks(self, *, record: bool) -> dict[str, Entry]:
        if self.assistant.hooks is None:
            return {}
        command = portable_line([*self._program, "hook", self._name, *self._options])
        events = [event for event, moment in self.assistant.events.items() if record or moment != END]
        return {event: {"command": command + entries.NEVER_FAILS, **self.assistant.hooks.fields} for event in events}

    def _set_hooks(self, wanted: dict[str, Entry]) -> None:
        if (hooks := self.assistant.hooks) is None:
            return
        path = self.top / hooks.file
        approval = hooks.approvals and entries.ApprovalChange(hooks.approvals, path)

        def change(found: Settings) -> None:
            if approval:
                approval.before(found)
            entries.set_hooks(found, hooks, wanted)
            if approval:
                approval.after(found, wanted)

        self._step(path, "the hooks", partial(change_settings, path, change, dry_run=self._dry_run))
        if hooks.approvals and approval and not isinstance(self.steps[-1].result, SettingsError):
            user = hooks.approvals.file()
            approve = partial(change_settings, user, approval.apply, dry_run=self._dry_run)
            self._step(user, "your approval of those hooks", approve)
            if len(approval.new) < len(wanted):
                self.notes.append(f"Graphmind's hooks in {hooks.file} were edited. {hooks.approvals.how_to_review}")

    def _start_graph(self, path: Path) -> Result:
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

    def _set_git(self, graph: str | None, driver: str | None) -> None:
        attribute = partial(git.set_merge_attribute, self.top, graph, dry_run=self._dry_run)
        self._step(self.top / ".gitattributes", "which file the merge driver is for", attribute)
        self._set_config(_DRIVER, driver, "the merge driver")

    def _set_config(self, key: str, value: str | None, purpose: str) -> None:
        action = partial(git.set_config, self.top, key, value, dry_run=self._dry_run)
        self._step(self.top / ".git" / "config", purpose, action)

    def _from_top(self, file: str) -> str:
        path = settings.absolute_path(file)
        path = path.parent.resolve() / path.name
        if not path.is_relative_to(self.top):
            raise InputError(
                f"{path} is outside the repository, so a committed file cannot name it. Set GRAPHMIND_FILE instead."
            )
        return path.relative_to(self.top).as_posix()
