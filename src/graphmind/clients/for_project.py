"""`graphmind init`: a set-up in one repository, which its team can commit."""

import os
import shlex
import shutil
from contextlib import chdir, suppress
from functools import partial
from pathlib import Path

from graphmind import committed, graph_location, settings
from graphmind.assistants import ASSISTANTS
from graphmind.assistants.assistant import Assistant
from graphmind.clients import entries, git
from graphmind.clients.entries import Entry
from graphmind.clients.files import SettingsError, read_settings
from graphmind.clients.set_up import SetUp
from graphmind.errors import InputError
from graphmind.hooks.pending import watch, watched_since
from graphmind.text.shell import portable_line, quoted

_DRIVER, _ALIAS = "merge.graphmind.driver", "alias.graphmind"


class ProjectSetUp(SetUp):
    top: Path

    def __init__(self, assistant: Assistant, *, file: str | None, dry_run: bool) -> None:
        self.top = git.repository()
        super().__init__(assistant, dry_run=dry_run)
        graph = settings.graph_path(file)
        if not file and graph.name != settings.GRAPH_NAME and graph.is_relative_to(self.top):
            file = str(graph)
        found = {each.name: graph_location.set_up_graph(self.top, each) for each in (assistant, *ASSISTANTS.values())}
        self._earlier = {name: path for name, path in found.items() if path}
        # An earlier `init` may have chosen a file, perhaps a teammate's or one for another assistant.
        chosen = next(iter(self._earlier.values()), None)
        if not file and chosen and chosen != self.top / settings.GRAPH_NAME:
            file = str(chosen)
        self._graph_name = self._from_top(file) if file else settings.GRAPH_NAME
        self.graph = graph_location.shared(self.top / self._graph_name)
        self._options = ["--file", self._graph_name] if file else []
        self._servers_file = assistant.servers_path(self.top)
        self._hooks_file = self.top / assistant.hooks.file if assistant.hooks else None
        # A committed file cannot say where Graphmind is on this machine, but an alias in .git/config can.
        self._on_path = bool(shutil.which("graphmind")) and not self._here.installs
        self._program = ["graphmind"] if self._on_path else ["git", "graphmind"]

    def add(self, *, record: bool) -> None:
        assistant = self.assistant
        hooks = self._hooks(portable_line([*self._program, "hook", assistant.name, *self._options]), record=record)
        self._add_entries(self._servers_file, self._server(), self._hooks_file, hooks)
        for path in self._files_below():
            if self._hooks_file == self._servers_file:
                self._add_entries(path, self._server(), path, hooks)
            else:
                self._set_hooks(path, hooks)
        self._check_options()
        self._watch(record)
        self._start_personal()
        # Git runs both commands with a POSIX shell on every system.
        program = shlex.join([self._here.command, *self._here.args])
        self._set_git(self._graph_name, git.merge_driver(program))
        if assistant.knows_projects:
            self._note_variables("A committed file cannot hold")
        self._note_other_memories()
        if assistant.hooks and not assistant.hooks.hold_below and not settings.user_set_up_time(assistant.name):
            self.notes.append(
                f"{assistant.title} reads hooks only from the folder in which it starts. "
                f"For another subfolder, run this there. For all, run: graphmind init {assistant.name} --user"
            )
        if not self._on_path and assistant.knows_projects:
            self._set_config(_ALIAS, f"!{program}", "the alias `git graphmind`")
            self.notes.append(
                "`graphmind` is not on your PATH, so the settings start this copy as `git graphmind`. "
                "For a team, install it with pipx and run this again."
            )

    def remove(self) -> None:
        # Claude Desktop's one server may be another repository's.
        if self.assistant.knows_projects or self.assistant.name in self._earlier:
            self._remove_server(self._servers_file)
        self._set_hooks(self._hooks_file, {})
        for path in self._files_below():
            self._remove_server(path)
            self._set_hooks(path, {})
        self._watch(False)
        for step in self.steps:
            if step.result == "deleted" and step.path.is_relative_to(self.top) and not self._dry_run:
                # Only the assistant's own folders go, and only if they are empty.
                folders = [each for each in step.path.parents[:2] if self.top in each.parents]
                with suppress(OSError):
                    for folder in folders[: 1 if step.path.parent.name.startswith(".") else 2]:
                        folder.rmdir()
        if others := [ASSISTANTS[name].title for name in self._earlier if name != self.assistant.name]:
            self.notes.append(f"The merge driver stays, for {', '.join(others)}.")
        else:
            self._set_git(None, None)
            self._set_config(_ALIAS, None, "the alias `git graphmind`")
        if settings.user_set_up_time(self.assistant.name):
            self.notes.append("The set-up for all your projects stays, and holds here too. --user --remove ends it.")

    def _server(self) -> Entry:
        assistant = self.assistant
        command, *leading = self._program if assistant.knows_projects else [self._here.command, *self._here.args]
        folder = assistant.project_argument if assistant.knows_projects else str(self.top)
        entry: Entry = {"command": command, "args": [*leading, "mcp", "--project", folder, *self._options]}
        if not assistant.knows_projects:
            # It starts with none of the user's variables.
            database = settings.without_password(str(settings.database()))
            entry["env"] = {**self._here.env, "GRAPHMIND_DB": database, "GRAPHMIND_PERSONAL_FILE": str(self._personal)}
        return entry

    def _files_below(self) -> list[Path]:
        """Returns the hooks files of the subfolders that need their own: this one, and those set up before."""
        hooks = self.assistant.hooks
        if hooks is None or hooks.hold_below:
            return []
        paths = [Path.cwd() / hooks.file]
        for path in git.files_named(self.top, hooks.file):
            with suppress(SettingsError):
                paths += [path] if entries.has_hooks(read_settings(path)) else []
        return [path for path in dict.fromkeys(paths) if path != self._hooks_file]

    def _note_other_memories(self) -> None:
        for other, graph in self._earlier.items():
            if other != self.assistant.name and graph != self.top / self._graph_name:
                self.notes.append(
                    f"{ASSISTANTS[other].title} still uses {graph.relative_to(self.top)}. "
                    f"For one memory, run this too: graphmind init {other} --file {quoted(self._graph_name)}"
                )
        if os.path.lexists(private := graph_location.private_graph(self.top)):
            self.notes.append(
                f"New facts go to {self._graph_name}. Your private memory of this project is still searched. "
                f"To share its facts, run: graphmind memory import {quoted(str(private))} --scope project"
            )

    def _check_options(self) -> None:
        """Says which options of the entries will be ignored, and finds the database that the hooks will use."""
        paths = dict.fromkeys(filter(None, [self._servers_file, self._hooks_file]))
        for path in paths if self.assistant.knows_projects else ():
            with suppress(SettingsError), chdir(self.top):
                found = read_settings(path)
                if path == self._hooks_file:
                    kept = committed.users_own(entries.hook_options(found), self.notes.append)
                    self.database = settings.database(os.path.expandvars(kept.get("--db", "")))
                committed.users_own(entries.server_options(found, self.assistant.section), self.notes.append)

    def _watch(self, is_recorded: bool) -> None:
        if not self._dry_run:
            with suppress(OSError):  # The first hook tries again.
                if is_recorded:
                    watch(self.assistant.name, self.top, is_recorded=True)
                else:
                    watched_since(self.assistant.name, self.top).unlink()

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
