"""What is known about a tool's failure: its notes, and what worked last time."""

import json
import os
from contextlib import suppress
from pathlib import Path

from graphmind.errors import GraphmindError
from graphmind.hooks.context import OTHERWISE, Context, excerpt
from graphmind.hooks.events import Event
from graphmind.hooks.known_failure import Known, known_failure
from graphmind.hooks.log import warn
from graphmind.intake.assistants.projects import project_of
from graphmind.runs.fixes import describe
from graphmind.runs.links import Links
from graphmind.runs.signatures import notes_entity

_LONGEST_NOTE = 300
_SMALL_BYTES = 8 * 2**20
_LEFT_OUT = "{} more; find_errors has them all."


def for_failure(event: Event, text: str, *, graphs: list[Path], database: Path | str, links: Links) -> str:
    context = Context(OTHERWISE)
    cwd = event.cwd if Path(event.cwd).is_relative_to(Path.cwd()) else str(Path.cwd())
    try:
        known = known_failure(database, cwd=cwd, tool=event.tool, input=event.tool_input, text=text, links=links)
    except GraphmindError as error:
        # The tool's notes need no database.
        warn(error)
        node = f"tool:{event.tool}"
        known = Known([notes_entity(project_of(cwd).app, node), node], fix=None)
    if known.fix:
        context.add(describe(known.fix))
    notes = _notes(graphs, known.entities)
    if notes:
        context.add("Notes on this failure and this tool:")
    for place, note in enumerate(notes):
        context.room -= len(_LEFT_OUT) + 10
        fits = context.add(f"- {excerpt(note, _LONGEST_NOTE)}")
        context.room += len(_LEFT_OUT) + 10
        if not fits:
            context.add(_LEFT_OUT.format(len(notes) - place))
            break
    return context.text()


def _notes(graphs: list[Path], entities: list[str]) -> list[str]:
    """Returns the notes, those of the most specific entity first, and of each entity the newest."""
    found: list[dict[str, list[str]]] = []
    for path in graphs:
        try:
            found.append(_observations(path, entities))
        except GraphmindError as error:
            # A broken graph must not hide the fix.
            warn(error)
    return list(dict.fromkeys(note for name in entities for each in found for note in reversed(each.get(name, []))))


def _observations(path: Path, names: list[str]) -> dict[str, list[str]]:
    # Loading the memory and the runs both takes too long, so the usual file, a small JSON document, is read directly.
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        if path.is_file() and path.stat().st_size < _SMALL_BYTES:
            named = [each for each in json.loads(path.read_bytes())["entities"] if each["name"] in names]
            found = {each["name"]: each["observations"] for each in named}
            if len(found) == len(named) and all(notes == list(map(str, notes)) for notes in found.values()):
                return found
    if not os.path.lexists(path):
        return {}
    from graphmind.memory import Memory

    memory = Memory(path, personal=False)
    return {name: memory.observations_of([name]) for name in names}
