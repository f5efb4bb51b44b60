"""What the hooks note of each chat: how long its transcript was at each event, and who was to record it.

A transcript does not say which of its turns were made under GRAPHMIND_DISABLED or a GRAPHMIND_HIDE_* variable,
nor whether it has been recorded.
"""

import math
import os
import time
from bisect import bisect_left
from collections import defaultdict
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
    from graphmind.hooks.witness import WithheldPeriod
    from graphmind.intake.transcripts.omissions import Withheld

# A note's `recording` is a recording key, or says that no hook is to store the turn.
NOT_OURS = "not-ours"
# A note's `moment` is this when the recorder has stored the transcript.
STORED = "stored"
_ID_WITHIN_BYTES = 100
# In a file of withheld turns, it comes before the sizes at which the transcript and its journal were looked through.
_SEEN = "seen"


class Note(NamedTuple):
    size: int
    moment: str
    recording: str
    withheld: tuple[str, ...] = ()
    """The parts of the turn that no process may store."""


def add(transcript: Path, note: Note) -> None:
    if note.withheld:
        _withhold(transcript, [])
    line = " ".join([str(note.size), note.moment, note.recording, *note.withheld])
    state.write(state.of_chat(transcript, state.NOTES), f"{line}\n", append=True)


def read(transcript: Path) -> list[Note]:
    notes = []
    for line in state.read(state.of_chat(transcript, state.NOTES)).splitlines():
        with suppress(ValueError):  # A full disk cuts a line short.
            size, moment, recording, *withheld = line.split()
            notes.append(Note(int(size), moment, recording, tuple(withheld)))
    return notes


def size_of(transcript: Path) -> int:
    try:
        return transcript.stat().st_size
    except OSError:
        return 0


def _withheld_ranges(notes: list[Note], part: str) -> list[tuple[int, float]]:
    """Returns the ranges of the transcript's bytes in which a turn would have begun with this part withheld.

    Any event may have gone unnoted, so a range counts if the event at either end says so.
    """
    events = [Note(0, END, ""), *(note for note in notes if note.moment != STORED)]
    ranges: list[tuple[int, float]] = [(events[-1].size, math.inf)] if part in events[-1].withheld else []
    for before, after in pairwise(events):
        ended_so = part in after.withheld and after.moment != START
        began_so = part in before.withheld and not before.moment == after.moment == END
        if ended_so or began_so:
            ranges.append((before.size, after.size))
    return ranges


def _vouched(notes: list[Note], starts: list[int], part: str) -> Iterator[int]:
    """Yields those of the turns' first bytes, which are in order, whose turn a hook heard of with this part on."""
    start, prompts = 0, 0
    for note in (*notes, None):
        is_on = note is not None and part not in note.withheld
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


def withheld_turns(transcripts: Iterable[Path] = ()) -> "Withheld":
    """Returns the turns that were made with a part withheld. They go by their ids, since a fork copies them.

    Of the `transcripts`, that includes each turn that no hook vouched for while a server saw a part withheld.
    """
    from graphmind.hooks import witness
    from graphmind.intake.transcripts.omissions import Withheld

    periods = list(witness.periods())
    for transcript in transcripts if periods else ():
        with suppress(OSError, InputError):  # An import could not read it either.
            _withhold_unheard(transcript, periods)
    ids: defaultdict[str, set[str]] = defaultdict(set)
    for path in state.folder().glob(f"*{state.WITHHELD}"):
        for entry in _entries(path):
            part, _, id = entry.partition(" ")
            ids[part].add(id)
    return Withheld(*(ids[part] for part in Withheld._fields))


def _withhold_unheard(transcript: Path, periods: "list[WithheldPeriod]") -> None:
    from graphmind.intake.transcripts.starts import starting_folder, turn_starts

    checked, now, status = state.of_chat(transcript, state.CHECKED), time.time(), transcript.stat()
    since = checked.stat().st_mtime if checked.exists() else 0
    periods = [each for each in periods if since <= each.end and each.start <= status.st_mtime]
    # A pipe can be read only once.
    if not (periods and transcript.is_file() and (folder := starting_folder(transcript))):
        return
    project = project_of(folder).folder
    if periods := [each for each in periods if each.project == project]:
        starts, notes = turn_starts(transcript), read(transcript)
        for part in {part for each in periods for part in each.parts}:
            vouched = set(_vouched(notes, sorted(at.byte for at in starts.values()), part))
            unheard = {id: at.seconds for id, at in starts.items() if at.byte not in vouched}
            times = [(each.start, each.end) for each in periods if part in each.parts]
            if found := [
                f"{part} {id}" for id, at in unheard.items() if any(start <= at <= end for start, end in times)
            ]:
                _withhold(transcript, found)
        state.write(checked, "")
        os.utime(checked, (now, now))


def _withhold(transcript: Path, entries: list[str]) -> None:
    """Adds to the chat's file of withheld turns. It has the transcript's path and then entries, each ended by a NUL."""
    path = state.of_chat(transcript, state.WITHHELD)
    known = state.read(path).split("\0")
    if new := [each for each in (entries if known[0] else [str(transcript.absolute()), *entries]) if each not in known]:
        state.write(path, "".join(f"{each}\0" for each in new), append=True)


def _entries(path: Path) -> list[str]:
    """Brings a file of withheld turns up to date with its journal. An entry is a part, a space and a turn's id."""
    from graphmind.intake.transcripts.starts import turn_starts

    name, *known = state.read(path).split("\0")
    transcript = Path(name)
    seen = f"{_SEEN} {size_of(transcript)} {size_of(state.of_chat(transcript, state.NOTES))}"
    if name and seen not in known:
        with suppress(OSError, InputError):  # An import could not read it either.
            starts, notes = turn_starts(transcript), read(transcript)
            found = {
                f"{part} {id}"
                for part in {part for note in notes for part in note.withheld}
                for start, end in _withheld_ranges(notes, part)
                for id, at in starts.items()
                if start <= at.byte < end
            }
            known += (new := [*found.difference(known), seen])
            state.write(path, "".join(f"{each}\0" for each in new), append=True)
    return known
