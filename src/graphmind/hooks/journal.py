"""What the hooks note of each chat: how long its transcript was at each event, and who was to record it.

A transcript does not say which of its turns were made under GRAPHMIND_DISABLED, nor whether it has been recorded.
"""

import math
import os
import re
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from graphmind.assistants.assistant import END, PROMPT, START
from graphmind.errors import InputError
from graphmind.hooks import state
from graphmind.project import project_of

if TYPE_CHECKING:
    from graphmind.hooks.witness import DisabledPeriod

# A note's `recording` is a recording key, or says that the turn must never be stored, or that no hook is to store it.
DISABLED, NOT_OURS = "disabled", "not-ours"
# A note's `moment` is this when the recorder has stored the transcript.
STORED = "stored"
_ID_WITHIN_BYTES = 100


class Note(NamedTuple):
    size: int
    moment: str
    recording: str


def add(transcript: Path, note: Note) -> None:
    if note.recording == DISABLED:
        _withhold(transcript, [])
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


def _vouched(notes: list[Note], starts: list[int]) -> Iterator[int]:
    """Yields those of the turns' first bytes, which are in order, whose turn a hook heard of with recording on."""
    start, prompts = 0, 0
    for note in (*notes, None):
        is_on = note is not None and note.recording != DISABLED
        if note and note.moment in (PROMPT, STORED):
            if is_on and note.moment == PROMPT:
                prompts += 1
                # Gemini CLI tells of a resumed chat's start under another transcript, but writes the prompt next.
                yield from starts[bisect_left(starts, note.size) : bisect_left(starts, note.size + _ID_WITHIN_BYTES)]
            continue
        turns = starts[bisect_left(starts, start) : bisect_left(starts, note.size) if note else None]
        if len(turns) <= prompts:
            yield from turns
        elif note and is_on and note.moment == END:
            # The chat may have been resumed in between, so this speaks for the last turn alone.
            yield turns[-1]
        start, prompts = note.size if note else 0, 0


def withheld_turns(transcripts: Iterable[Path] = ()) -> set[str]:
    """Returns the turns that were made under GRAPHMIND_DISABLED. They go by their ids, since a fork copies them.

    Of the `transcripts`, that includes each turn that no hook vouched for while a server saw recording turned off.
    """
    from graphmind.hooks import witness

    periods = witness.periods()
    for transcript in transcripts if periods else ():
        with suppress(OSError, InputError):  # An import could not read it either.
            _withhold_unheard(transcript, periods)
    return {id for path in state.folder().glob(f"*{state.WITHHELD}") for id in _turns_of_chat(path)}


def _withhold_unheard(transcript: Path, periods: "list[DisabledPeriod]") -> None:
    from graphmind.intake.transcripts.importer import starting_folder, turn_starts

    checked, now, status = state.of_chat(transcript, state.CHECKED), time.time(), transcript.stat()
    since = checked.stat().st_mtime if checked.exists() else 0
    periods = [each for each in periods if since <= each.end and each.start <= status.st_mtime]
    # A pipe can be read only once.
    if not (periods and transcript.is_file() and (folder := starting_folder(transcript))):
        return
    project = project_of(folder).folder
    if periods := [each for each in periods if each.project == project]:
        starts = turn_starts(transcript)
        vouched = set(_vouched(read(transcript), sorted(at.byte for at in starts.values())))
        unheard = {id: at.seconds for id, at in starts.items() if at.byte not in vouched}
        if found := [id for id, at in unheard.items() if any(each.start <= at <= each.end for each in periods)]:
            _withhold(transcript, found)
        state.write(checked, "")
        os.utime(checked, (now, now))


def _withhold(transcript: Path, ids: list[str]) -> None:
    path = state.of_chat(transcript, state.WITHHELD)
    known = state.read(path).split("\0")
    if new := [each for each in (ids if known[0] else [str(transcript.absolute()), *ids]) if each not in known]:
        state.write(path, "".join(f"{each}\0" for each in new), append=True)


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
            found = {id for id, at in starts.items() if any(start <= at.byte < end for start, end in parts)}
            known += (new := [*found.difference(known), sizes])
            state.write(path, "".join(f"{each}\0" for each in new), append=True)
    return [each for each in known if not re.fullmatch(r"\d+ \d+|", each)]
