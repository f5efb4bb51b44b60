"""The brief: the memory, and what the project's recorded chats add to it, within one budget.

Pinned facts have the first claim on the room. What is recorded gets about half, and more if the memory is small.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from graphmind.briefing import recent_chats
from graphmind.briefing.excerpts import masked, size
from graphmind.briefing.instructions import Instructions
from graphmind.checkout import branch_of
from graphmind.memory import Memory, answers
from graphmind.memory.answers import json_size
from graphmind.memory.reading.brief import brief as memory_brief
from graphmind.project import checkout_around
from graphmind.runs.links import Links
from graphmind.runs.store.reading.origins import Origins
from graphmind.runs.store.turns import Turn, are_behind

_RECORDED_SHARE = 0.55
_LOCK_SECONDS = 0.5
_NOT_REPEATED = "What {} already says is left out."


class Recorded(NamedTuple):
    """What the runs database has for the brief."""

    sections: Sequence[tuple[str, list[str]]] = ()
    """Masked lines under their headings. They come before the chats, and have the first claim on their room."""
    chats: Sequence[list[Turn]] = ()
    is_behind: bool = False
    """Whether some turns must be added up before they can be told."""
    problem: str = ""
    """Why the database cannot be read."""


def look_up(database: Path | str, project: str, *, besides: str, untouched: bool = False) -> Recorded:
    """Reads what a chat in the current folder is to be told. `besides` is the id of that chat."""
    if isinstance(database, Path) and not os.path.lexists(database):
        return Recorded()
    # Imported late, so that the command starts quickly for someone who records nothing.
    from graphmind.runs.fixes import lessons
    from graphmind.runs.store.engines.choice import open_database

    with closing(open_database(database, _LOCK_SECONDS, untouched=untouched)) as opened, opened.reading() as session:
        peers = Origins(session).transcripts(project)
        chats = recent_chats.recent_chats(session, peers.origins, branch=branch_of(str(Path.cwd())), besides=besides)
        mistakes = list(map(masked, lessons.brief_lines(session, peers, project)))
        return Recorded(sections=[(lessons.HEADING, mistakes)], chats=chats, is_behind=are_behind(session))


def brief(
    memory: Memory | None, recorded: Recorded, links: Links, max_chars: int, *, masks_facts: bool = False
) -> answers.Brief:
    """Returns an answer of at most `max_chars` characters of JSON. What is recorded is always masked."""
    instructions = Instructions(checkout_around(Path.cwd()) or Path.cwd())
    writer = recent_chats.ChatWriter(recorded.chats, links, instructions)

    def recorded_lines(room: int) -> list[str]:
        lines: list[str] = []
        for heading, given in recorded.sections:
            news = [line for line in given if not instructions.says(line)]
            while news and sum(map(size, [*lines, "", heading, *news])) > room:
                news.pop()
            lines += ["", heading, *news] if news else []
        chats = writer.lines(room - sum(map(size, [*lines, "", recent_chats.HEADING])))
        return [*lines, "", recent_chats.HEADING, *chats] if chats else lines

    answer: answers.Brief = {"text": ""}
    if memory:
        wanted = sum(map(size, recorded_lines(int(max_chars * _RECORDED_SHARE))))
        answer = _of_memory(memory, instructions, max_chars, leave_free=wanted, masks=masks_facts)
    lines = [answer["text"], *recorded_lines(max_chars - json_size(answer))]
    answer["text"] = "\n".join(lines).strip()
    noted = answers.noted(answer, recorded.problem)
    return noted if json_size(noted) <= max_chars else answer


def _of_memory(
    memory: Memory, instructions: Instructions, max_chars: int, *, leave_free: int, masks: bool
) -> answers.Brief:
    def is_known(entity: str, fact: str) -> bool:
        return instructions.says(fact, subject=entity)

    instructions.relied_on.clear()
    room = max_chars
    while room > 0:
        answer = memory_brief(*memory.graphs(), room, leave_free=leave_free, skip=is_known)
        lines = [masked(line) if masks else line for line in answer["text"].split("\n")]
        if instructions.relied_on:
            # An assistant that reads another of these files must still be able to find the facts.
            lines += ["", _NOT_REPEATED.format(" or ".join(instructions.relied_on))]
        answer["text"] = "\n".join(lines).strip()
        # If that line or the masking does not fit, the memory is asked for less.
        if (excess := json_size(answer) - max_chars) <= 0 or not answer["text"]:
            return answer
        room -= max(excess, room // 20)
    return {"text": "", "truncated": True}
