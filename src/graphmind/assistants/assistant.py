"""What the module of an assistant declares."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

# The moments at which Graphmind acts: a chat starts, the user sends a prompt, a tool may have failed, a turn ends.
START, PROMPT, TOOL, END = "start", "prompt", "tool", "end"


class ServerCommand(NamedTuple):
    """How an assistant starts Graphmind."""

    command: str
    args: Sequence[str]
    env: Mapping[str, str]
    installs: bool = False
    """Whether it may have to install Graphmind before it starts."""

    def as_entry(self) -> dict[str, object]:
        return {"command": self.command, "args": self.args, **({"env": self.env} if self.env else {})}


class Approvals(NamedTuple):
    """Where an assistant keeps the user's approval of each hook, if it runs none without."""

    file: Callable[[], Path]
    table: tuple[str, str]
    """The two keys that lead to the approvals in that file."""
    key: Callable[[Path, str, int, int], str]
    """Returns a hook's key there, given its file, its event, its group's position and its own position in that."""
    fields: Callable[[str, dict[str, Any]], dict[str, str]]
    """Returns what approves a hook, given its event and the hook."""
    how_to_review: str


class HookSettings(NamedTuple):
    file: str
    """Where `init` writes the hooks, from the repository's top."""
    events: Mapping[str, str]
    """The moment that each of the assistant's events stands for."""
    fields: Mapping[str, object] = {"type": "command", "timeout": 3}
    """What each hook has beside its command. Graphmind ends itself sooner: the timeout is for a stuck machine."""
    grouped: bool = True
    """Whether an event lists groups of hooks, and not the hooks themselves."""
    required: Mapping[str, object] = {}
    """What else the file must say."""
    approvals: Approvals | None = None


class Assistant(NamedTuple):
    name: str
    """As the user types it after `init`, `config` and `hook`."""
    title: str
    servers_file: str | Callable[[], Path]
    """Where `init` puts the MCP server: a path from the repository's top, or what finds the user's own settings."""
    paste_hint: str
    """Where `config` says to paste the server."""
    next_step: str
    """What the user must do after `init`."""
    hooks: HookSettings | None = None
    transcripts: str = ""
    """The end of every transcript's path, from the folder that holds those of all projects."""
    aliases: tuple[str, ...] = ()
    """Other names that users type for it."""
    section: str = "mcpServers"
    """The key of the servers in their file."""
    server_fields: Mapping[str, object] = {}
    """What a server has beside its command. `init` adds to a list among these, and never takes from it."""
    project_argument: str = "."
    """How the server's arguments name the project's folder."""
    paste_text: Callable[[ServerCommand], str] | None = None
    """Returns what `config` prints, if that is not the JSON of `servers_file`."""
    other_settings: Callable[[Path], Sequence[str]] = lambda _: ()
    """Returns the other files in a folder that can give its servers or hooks an option or a variable."""

    @property
    def knows_projects(self) -> bool:
        return isinstance(self.servers_file, str)

    @property
    def events(self) -> Mapping[str, str]:
        return self.hooks.events if self.hooks else {}

    def servers_path(self, top: Path) -> Path:
        return top / self.servers_file if isinstance(self.servers_file, str) else self.servers_file()

    def settings_files(self, folder: Path) -> list[str]:
        """Returns the names of all its settings files, from a project's folder or from the home folder."""
        named = self.servers_file, self.hooks and self.hooks.file, *self.other_settings(folder)
        return [name for name in named if isinstance(name, str)]
