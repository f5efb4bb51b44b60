"""Where a chat and its turns began, for the hooks to decide what may be stored. It needs no database."""

from pathlib import Path
from typing import NamedTuple

from graphmind.intake.transcripts.parents import Parents
from graphmind.intake.transcripts.reading import reader_of
from graphmind.intake.transcripts.records import RecordFile
from graphmind.runs.model import SECOND, Execution


class TurnStart(NamedTuple):
    byte: int
    seconds: float


def turn_starts(path: Path) -> dict[str, TurnStart]:
    """Returns where and when each turn of a transcript begins, by the id of its run."""
    starts: dict[str, TurnStart] = {}
    with RecordFile(path) as file:
        if reader := reader_of(path, file, lambda _: Parents()):
            for record in file:
                reader.read(record)
                roots = [chat.turn.root for chat in reader.transcript.chats if chat.turn]
                for each in (*roots, *reader.transcript.reports):
                    if isinstance(each, Execution) and each.run_id not in starts:
                        starts[each.run_id] = TurnStart(file.position_of(each.run_id), each.started / SECOND)
                reader.transcript.reports.clear()
    return starts


def starting_folder(path: Path) -> str:
    """Returns the folder in which a chat began. It is empty for a sub-agent's transcript, and for any other file."""
    with RecordFile(path) as file:
        if reader := reader_of(path, file, lambda _: Parents()):
            for record in file:
                reader.read(record)
                if reader.chat.cwd:
                    return "" if reader.chat.find_parent else reader.chat.cwd
    return ""
