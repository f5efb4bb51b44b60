"""What reads an assistant's transcript, and the values in its records. Any may be missing or of another type."""

import re
from abc import ABC, abstractmethod
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xxhash import xxh3_64_intdigest

from graphmind.text.patterns import deferred
from graphmind.text.times import nanoseconds

if TYPE_CHECKING:
    from graphmind.intake.transcripts.chat import Transcript

Record = dict[str, Any]

# An id from a transcript goes into a path only if it has this form.
SAFE_ID = deferred(r"[\w-]{1,100}", re.A)


class TranscriptReader(ABC):
    """Reads one file, and tells `chat` each step. Records and fields that it does not know are passed over.

    It is pickled between the turns of a chat, so it must not hold a lambda, an open file or a value of `hash`.
    """

    pattern: str
    """The end of every transcript's path, from the folder that holds those of all projects."""
    provider: str
    """Whose models the assistant calls."""

    def __init__(self, transcript: "Transcript") -> None:
        self.transcript, self.path, self.chat = transcript, transcript.path, transcript.chat

    @staticmethod
    @abstractmethod
    def recognizes(head: str, records: list[Record]) -> bool:
        """Returns whether a file is this assistant's, given its start and the records that are whole in that."""

    @abstractmethod
    def read(self, record: Record) -> None: ...

    def children(self) -> list[Path]:
        """Returns the files of the chat's sub-agents, once all of it has been read."""
        return []

    def resume(self) -> None:  # noqa: B027
        """Forgets what it knew of other files, since time has passed."""

    @staticmethod
    def is_companion(path: Path) -> bool:
        """Returns whether a file is one of the others that the assistant keeps among its transcripts."""
        return False


def fingerprint(text: str) -> int:
    """Returns a number to remember a text by. Unlike `hash`, it is the same in every process."""
    return xxh3_64_intdigest(text.encode(errors="surrogatepass"))


def text_at(value: Any, *keys: str) -> str:
    """Returns the string that these keys lead to, or else the empty string."""
    # Not through `_at`, since this is called twenty times for each line.
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value if type(value) is str else ""


def object_at(record: Any, *keys: str) -> Record:
    return value if isinstance(value := _at(record, keys), dict) else {}


def objects_at(record: Any, *keys: str) -> list[Record]:
    value = _at(record, keys)
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def count_at(record: Any, *keys: str) -> int:
    value = _at(record, keys)
    if isinstance(value, str) and value.isdecimal() and len(value) < 16:
        return int(value)
    return int(value) if type(value) in (int, float) and 0 <= value < 2**53 else 0


def time_at(record: Record, key: str = "timestamp") -> int:
    """Returns nanoseconds since the epoch, or else 0."""
    try:
        moment = datetime.fromisoformat(text_at(record, key))
    except ValueError:
        return 0
    return max(0, nanoseconds(moment))


def text_of(content: Any) -> str:
    """Returns the text of a message's or a result's parts. An image or a file leaves only a mark."""
    if isinstance(content, str):
        return content
    return "\n".join(filter(None, map(_text_of_part, content if isinstance(content, list) else [content])))


def _text_of_part(part: Any) -> str:
    if isinstance(part, str):
        return part
    if text := text_at(part, "text") or text_at(part, "tool_name"):
        return text
    if "image" in text_at(part, "type") or text_at(part, "inlineData", "mimeType").startswith("image/"):
        return "[image]"
    return "[file]" if text_at(part, "type") == "document" or object_at(part, "inlineData") else ""


def _at(value: Any, keys: tuple[str, ...]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
