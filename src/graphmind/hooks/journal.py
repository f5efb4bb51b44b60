"""What the hooks note of each chat: how long its transcript was at each event, and who was to record it.

A transcript does not say which of its turns were made under GRAPHMIND_DISABLED, nor whether it has been recorded.
"""

import math
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from graphmind.assistants.assistant import END, START
from graphmind.errors import InputError
from graphmind.hooks import state

# A note's `recording` is a recording key, or says that the turn must never be stored, or that no hook is to store it.
DISABLED, NOT_OURS = "disabled", "not-ours"
# A note's `moment` is this when the recorder has stored the transcript.
STORED = "stored"


class Note(NamedTuple):
    size: int
    moment: str
    recording: str


def add(transcript: Path, note: Note) -> None:
    if note.recording == DISABLED and not (path := state.of_chat(transcript, state.WITHHELD)).exists():
        state.write(path, f"{transcript}\0", append=True)
    state.write(state.of_chat(transcript, state.NOTES), " ".join(map(str, note)) + "\n", append=True)


def read(transcript: Path) -> list[Note]:
    notes = []
    for line in state.read(state.of_chat(transcript, state.NOTES)).splitlines():
        with suppress(ValueError):  # A full disk cuts a line short.
            size, moment, recording = line.split()
            notes.append(Note(int(size), moment, recording))
    return notes


def size_of(transcript: Path) -> int:
    try:
        return transcript.stat().st_size
    except OSError:
        return 0


def _disabled_parts(notes: list[Note]) -> list[tuple[int, float]]:
    """Returns the ranges of the transcript's bytes in which a turn would have begun under GRAPHMIND_DISABLED.

    Any event may have gone unnoted, so a range counts if the event at either end says so.
    """
    events = [Note(0, END, ""), *(note for note in notes if note.moment != STORED)]
    parts: list[tuple[int, float]] = [(events[-1].size, math.inf)] if events[-1].recording == DISABLED else []
    for before, after in pairwise(events):
        ended_disabled = after.recording == DISABLED and after.moment != START
        began_disabled = before.recording == DISABLED and not before.moment == after.moment == END
        if ended_disabled or began_disabled:
            parts.append((before.size, after.size))
    return parts


def withheld_turns() -> set[str]:
    """Returns the turns that were made under GRAPHMIND_DISABLED. They go by their ids, since a fork copies them."""
    return {id for path in state.folder().glob(f"*{state.WITHHELD}") for id in _turns_of_chat(path)}


def _turns_of_chat(path: Path) -> list[str]:
    """The file holds, with a NUL after each: the transcript's path, the ids found, and the sizes already looked at."""
    from graphmind.intake.transcripts.importer import turn_starts

    name, *known = state.read(path).split("\0")
    transcript = Path(name)
    sizes = f"{size_of(transcript)} {size_of(state.of_chat(transcript, state.NOTES))}"
    if name and sizes not in known:
        with suppress(OSError, InputError):  # An import could not read it either.
            starts = turn_starts(transcript)
            parts = _disabled_parts(read(transcript))
            found = {id for id, at in starts.items() if any(start <= at < end for start, end in parts)}
            known += (new := [*found.difference(known), sizes])
            state.write(path, "".join(f"{each}\0" for each in new), append=True)
    return [each for each in known if not re.fullmatch(r"\d+ \d+|", each)]
