"""What a transcript is made of."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import UNSET, Struct

from graphmind.providers.messages import Media
from graphmind.runs.answers import QueryResult
from graphmind.runs.model import Status

EntryType = Literal["system", "user", "assistant", "reasoning", "tool", "media", "data", "error", "change"]


class Entry(QueryResult):
    type: EntryType
    # The execution that holds all of it.
    node_id: str
    instance_id: str
    # Only in the transcript of a conversation.
    run_id: str = ""
    # Set unless the run's one main agent speaks. A sub-agent also has a depth.
    agent: str = ""
    depth: int = 0
    # Whose message a `change`, `media` or `data` entry is from.
    role: str = ""
    # For a `change`, a line diff against the prompt before.
    text: str = ""
    cut_off: bool = False
    name: str = ""
    arguments: Any = UNSET
    result: Any = UNSET
    error: str = ""
    # For a tool call that has not ended, or never will.
    status: Status | None = None
    media: tuple[Media | str, ...] = ()
    value: Any = UNSET


class TranscriptRun(QueryResult):
    id: str
    status: Status
    link: str


class RunTranscript(QueryResult):
    runs: list[TranscriptRun]
    total: int
    entries: list[Entry]
    total_at_least: bool = False
    next_offset: int | None = None
    note: str = ""


# A list within it is a place that is kept for entries which come later, such as those of a tool's sub-agent.
Outline = list["Entry | Outline"]


class Place(Struct):
    """Where the entries of an execution go, and whose they are."""

    outline: Outline
    node_id: str
    instance_id: str
    run_id: str
    agent: str
    depth: int

    def add(self, type: EntryType, **fields: Any) -> Entry:
        entry = Entry(
            type, self.node_id, self.instance_id, run_id=self.run_id, agent=self.agent, depth=self.depth, **fields
        )
        self.outline.append(entry)
        return entry


def flattened(outline: Outline) -> Iterator[Entry]:
    # Without recursion, since tools may nest thousands deep.
    pending = outline[::-1]
    while pending:
        item = pending.pop()
        if isinstance(item, list):
            pending += reversed(item)
        else:
            yield item
