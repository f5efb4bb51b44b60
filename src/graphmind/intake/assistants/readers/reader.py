"""What the importer needs from the reader of an assistant's transcripts."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from graphmind.intake.assistants.chat import Chat
from graphmind.intake.assistants.records import Record, RecordFile
from graphmind.intake.assistants.sub_agents import Parent, Parents
from graphmind.runs.model import Report

# An id from a transcript goes into a path only if it has this form.
SAFE_ID = re.compile(r"[\w-]{1,100}", re.A)


class TooEarlyError(Exception):
    """A sub-agent began after the last line of its parent's file, so nothing says yet where it belongs."""


class TranscriptReader(ABC):
    """Reads one file. Records and fields that it does not know are passed over."""

    assistant: str
    provider: str

    def __init__(self, path: Path, file: RecordFile, parents_in: Callable[[Path], Parents]) -> None:
        """`parents_in` reads another transcript, which is the parent of this one."""
        self.path, self.file = path, file
        self._parents_in = parents_in
        # The executions that are complete. The importer takes them away after each record.
        self.reports: list[Report] = []
        # The file's own chat, and then those of the sub-agents whose lines are in it.
        self.chats = [self.new_chat()]

    @property
    def chat(self) -> Chat:
        return self.chats[0]

    @staticmethod
    @abstractmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        """Returns whether a file is this assistant's, given its start and the records that are whole in that."""

    @staticmethod
    def is_companion(path: Path) -> bool:
        """Returns whether a file is one of the others that the assistant keeps among its transcripts."""
        return False

    def new_chat(self) -> Chat:
        return Chat(self.assistant, provider=self.provider, reports=self.reports)

    @abstractmethod
    def read(self, record: Record) -> None: ...

    @abstractmethod
    def children(self) -> list[Path]:
        """Returns the files of the chat's sub-agents, once all of it has been read."""

    def nest_under(self, parent: Path | None, *, agent_id: str, call_id: str = "") -> None:
        """Makes this the chat of a sub-agent. Without its parent's file, its turns are runs of their own."""
        if parent is None or parent == self.path:
            return
        parents = self._parents_in(parent)

        def find_parent(at: int, prompt: str) -> Parent | None:
            parent = parents.find(at, agent_id=agent_id, call_id=call_id, prompt=prompt)
            if parent is None and at > parents.last_seen > 0:
                raise TooEarlyError
            return parent

        self.chat.find_parent = find_parent
