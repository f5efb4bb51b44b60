"""What the module of an assistant declares."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from graphmind.assistants.transcript import TranscriptReader
from graphmind.errors import InputError
from graphmind.text import unicode

# The moments at which Graphmind acts: a chat starts, the user sends a prompt, a tool may have failed, a turn ends.
START, PROMPT, TOOL, END = "start", "prompt", "tool", "end"
_TAIL_BYTES = 2 * 2**20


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


class HookEvent:
    """An event in the form that most assistants share. One that differs overrides a method."""

    project_variable = ""
    """The environment variable that names the project's folder, if there is one."""
    output_keys: tuple[str, ...] = ("stdout", "stderr")
    """Where a tool's response may have a command's output."""

    def __init__(self, moments: Mapping[str, str], data: bytes) -> None:
        try:
            self.fields: dict[str, Any] = dict(json.loads(data, strict=False))
        except (ValueError, TypeError, RecursionError):
            raise InputError("Standard input does not hold an event, as a JSON object.") from None
        self.name = self.text("hook_event_name", "hookEventName")
        self.moment = moments.get(self.name) if self.is_own() else None
        self.chat = self.text("session_id", "sessionId", "conversation_id")
        self.transcript = self.text("transcript_path")
        self.is_resumed = self.text("source") == "resume"
        self.tool = self.text("tool_name")
        self.tool_input = self.fields.get("tool_input")

    def is_own(self) -> bool:
        """Returns False if another assistant is running this one's hooks."""
        return True

    def project_folder(self) -> str:
        folder = os.getenv(self.project_variable) or self.working_folder() or "."
        # On Windows it may be written as in a URL: /c:/Users.
        return re.sub(r"^/(?=[A-Za-z]:)", "", folder) if sys.platform == "win32" else folder

    def working_folder(self) -> str:
        return self.text("cwd")

    def prompt(self) -> str:
        return self.text("prompt").strip()

    def failure(self) -> str | None:
        """Returns the text of the tool's failure, or None if the tool did not fail."""
        if self.name.endswith("Failure"):
            return None if self.fields.get("is_interrupt") else self.text("error", "error_message")
        match self.fields.get("tool_response"):
            case {"error": error} if error:
                return str(error.get("message", "") if isinstance(error, dict) else error)
        return None

    def command_output(self) -> str:
        """Returns what a command printed that did not fail by its exit code. That may report a failure all the same."""
        if isinstance(response := self.fields.get("tool_response"), dict):
            return "\n".join(text for key in self.output_keys if isinstance(text := response.get(key), str))
        return self.text("tool_response")

    def last_compaction(self) -> str | None:
        """Returns the latest summary of the chat, if the assistant sends no event when it makes one."""
        return None

    def reply(self, context: str) -> dict[str, object]:
        """Returns the output that makes the assistant add `context` to the model's next request."""
        return {"hookSpecificOutput": {"hookEventName": self.name, "additionalContext": context}}

    def text(self, *keys: str) -> str:
        """Returns the first of these fields that is a text."""
        return unicode.repair(next((value for key in keys if isinstance(value := self.fields.get(key), str)), ""))

    def transcript_tail(self) -> bytes:
        if not os.path.isfile(self.transcript):  # noqa: PTH113 (it may be closed to us)
            return b""
        with open(self.transcript, "rb") as file:  # noqa: PTH123
            file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
            return file.read()


class HookSettings(NamedTuple):
    file: str
    """Where `init` writes the hooks, from the repository's top."""
    events: Mapping[str, str]
    """The moment that each of the assistant's events stands for."""
    event: type[HookEvent] = HookEvent
    fields: Mapping[str, object] = {"type": "command", "timeout": 3}
    """What each hook has beside its command. Graphmind ends itself sooner: the timeout is for a stuck machine."""
    matchers: Mapping[str, str] = {}
    """The tools that an event's hook is for, if not for all."""
    grouped: bool = True
    """Whether an event lists groups of hooks, and not the hooks themselves."""
    required: Mapping[str, object] = {}
    """What else the file must say."""
    approvals: Approvals | None = None
    hold_below: bool = True
    """Whether the hooks at a repository's top also run in a chat that starts in a subfolder."""


class UserFiles(NamedTuple):
    """The user's own settings, which hold in every project."""

    servers: Path
    hooks: Path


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
    user_files: Callable[[], UserFiles] | None = None
    """Finds the files that `init --user` writes."""
    reader: type[TranscriptReader] | None = None
    """Without one, its chats are not recorded."""
    transcripts: Callable[[], Path] | None = None
    """Finds the folder in which it keeps the user's chats."""
    apps: tuple[str, ...] = ()
    """What it is called under `record`, and in its own telemetry."""
    originator: str = ""
    """Its `originator` header, if it calls a model over a WebSocket but turns to HTTP when that is refused."""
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
