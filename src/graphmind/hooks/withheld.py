"""The turns that were made under GRAPHMIND_DISABLED. They are known by their ids, since a fork copies them."""

import re
from contextlib import suppress
from pathlib import Path

from graphmind.errors import InputError
from graphmind.hooks import journal, state
from graphmind.intake.assistants.importer import turn_starts


def withheld_turns() -> set[str]:
    return {id for path in state.folder().glob(f"*{state.WITHHELD}") for id in _turns_of_chat(path)}


def _turns_of_chat(path: Path) -> list[str]:
    """The file holds, with a NUL after each: the transcript's path, the ids found, and the sizes already looked at."""
    name, *known = state.read(path).split("\0")
    transcript = Path(name)
    sizes = f"{journal.size_of(transcript)} {journal.size_of(state.of_chat(transcript, state.NOTES))}"
    if name and sizes not in known:
        with suppress(OSError, InputError):  # An import could not read it either.
            starts = turn_starts(transcript)
            parts = journal.disabled_parts(journal.read(transcript))
            found = {id for id, at in starts.items() if any(start <= at < end for start, end in parts)}
            known += (new := [*found.difference(known), sizes])
            state.write(path, "".join(f"{each}\0" for each in new), append=True)
    return [each for each in known if not re.fullmatch(r"\d+ \d+|", each)]
