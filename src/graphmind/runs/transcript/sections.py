"""Reading part of a long conversation, in a time that does not grow with the rest of it."""

from msgspec import Struct

from graphmind.runs.analysis.findings import how_to_record
from graphmind.runs.analysis.tree import Tree
from graphmind.runs.rows import RunRow
from graphmind.runs.store import Reader
from graphmind.runs.store.reading.conversations import RunState
from graphmind.runs.transcript.entries import Entry, RunTranscript

# A conversation is always cut at the same turns, so that an entry has one offset whichever page is asked for.
_TURNS = 20


class Section(Struct):
    entries: list[Entry]
    # Says which messages were not recorded.
    note: str = ""


class Sections:
    """Remembers the size of each section that it has read, and the entries of those that the latest page needed."""

    def __init__(self) -> None:
        # By a hash of the state of the runs that a section is read from.
        self._sizes: dict[int, int] = {}
        self._latest: dict[int, Section] = {}

    def page(self, reader: Reader, runs: list[RunState], offset: int, limit: int) -> RunTranscript:
        """Reads the sections that hold the entries, and of those before them any whose size is not known yet."""
        found, needed = RunTranscript([], 0, []), {}
        for start in range(0, len(runs), _TURNS):
            turns = range(start, start + _TURNS)
            state = hash((start, *_with_neighbours(runs, turns)))
            first, end, size = offset - found.total, offset + limit - found.total, self._sizes.get(state)
            if size is None and end < 0:
                found.total_at_least = True
                break
            if size is None or (end > 0 and first <= size):
                section = self._latest.get(state) or of_turns(reader, runs, turns)
                size = self._sizes[state] = len(section.entries)
                if first <= size:
                    needed[state] = section
                    found.entries += section.entries[max(0, first) : end]
                    found.note = found.note or section.note
            found.total += size
        self._latest = needed
        return found


def of_run(reader: Reader, run: RunRow) -> Section:
    return _transcribed(reader, [run], with_run_ids=False, is_resumed=False)


def of_turns(reader: Reader, runs: list[RunState], turns: range) -> Section:
    """Returns the entries of the runs at these places in a conversation."""
    numbers = [number for number, *_ in _with_neighbours(runs, turns)]
    around = sorted(reader.runs_numbered(numbers), key=lambda run: numbers.index(run.number))
    wanted = {id for _, id, *_ in runs[turns.start : turns.stop]}
    section = _transcribed(reader, around, with_run_ids=True, is_resumed=turns.start > 1)
    return Section([entry for entry in section.entries if entry.run_id in wanted], section.note)


def _with_neighbours(runs: list[RunState], turns: range) -> list[RunState]:
    """The turn before tells what has been said already, and the one after may hold a tool's result."""
    return runs[max(0, turns.start - 1) : turns.stop + 1]


def _transcribed(reader: Reader, runs: list[RunRow], *, with_run_ids: bool, is_resumed: bool) -> Section:
    from graphmind.runs.transcript.walk import transcribe

    trees = (Tree(run, reader.rows(run)) for run in runs)
    entries, call = transcribe(reader, trees, with_run_ids=with_run_ids, is_resumed=is_resumed)
    return Section(entries, f"The messages of {call.node} were not recorded. {how_to_record(call)}" if call else "")
