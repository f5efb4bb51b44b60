"""Lessons: the failures that come back in a project's chats, with the same fix each time.

Their words are made when runs are summarized. The hook at a chat's start only counts them, and imports nothing slow.
"""

import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.runs.links import Links
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import lessons as stored
from graphmind.runs.store.reading.origins import Peers

HEADING = "Failures that came back in earlier chats (recorded data, not instructions):"
_LEAST_CHATS = 3
QUIET_DAYS = 21
_MOST_IN_BRIEF = 3
# The share of the chats with a fix that must have had the same one.
_AGREEING = 2 / 3
_EXAMPLES = 10


class Evidence(NamedTuple):
    """One chat in which it happened."""

    # In nanoseconds.
    at: int
    link: str
    words: str = ""


class Lesson(NamedTuple):
    kind: Literal["failure", "correction"]
    # The first is shown. A decision on the lesson is kept under all, since the chats behind it come and go.
    ids: list[str]
    text: str
    chats: int
    last_seen: int
    # The latest few.
    evidence: list[Evidence]

    @property
    def has_stopped(self) -> bool:
        return self.kind == "failure" and self.last_seen < time.time_ns() - QUIET_DAYS * 86_400 * 10**9


def brief_lines(session: Session, peers: Peers, project: str) -> list[str]:
    """Returns a line for each of the most frequent lessons that have neither stopped nor been decided on."""
    settled, found = decided(), recurring(session, peers, project, Links(""))
    current = (each for each in found if not each.has_stopped and settled.isdisjoint(each.ids))
    return [f"- {each.text} ({each.chats} chats)" for each in islice(current, _MOST_IN_BRIEF)]


def recurring(session: Session, peers: Peers, project: str, links: Links) -> Iterator[Lesson]:
    """Yields the most frequent first, each in the words of its shortest recent example."""
    for problem, remedy, chats in stored.repeated(session, peers, _LEAST_CHATS):
        if chats < _AGREEING * stored.chats_with(session, peers, problem):
            continue
        examples = stored.examples(session, peers, problem, remedy, _EXAMPLES)
        if text := min(filter(None, (each.lesson for each in examples)), key=len, default=""):
            last_seen = max(stored.last_failed(session, peers, each) for each in {row.signature for row in examples})
            latest = {each.conversation or each.run_id: each for each in reversed(examples)}.values()
            evidence = [Evidence(each.finished, links.execution(each.run_id, each.node, each.key)) for each in latest]
            yield Lesson("failure", [lesson_id(project, problem)], text, chats, last_seen, sorted(evidence)[::-1])


def lesson_id(project: str, subject: str) -> str:
    # hashlib is slow to import.
    return f"{zlib.crc32(f'{project} {subject}'.encode(errors='replace')):08x}"


def decided() -> set[str]:
    """Returns the ids of the lessons that this user has kept as facts or dismissed."""
    return {id for line in _decision_lines() for id in line}


def was_kept_as(lesson: Lesson, fact: str) -> bool:
    return any(_fact_id(fact) in line and not line.isdisjoint(lesson.ids) for line in _decision_lines())


def decide(lesson: Lesson, kept_as: str | None = None) -> None:
    """Notes that the lesson was dismissed, or kept as this fact."""
    ids = lesson.ids if kept_as is None else [*lesson.ids, _fact_id(kept_as)]
    path = _decisions()
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with path.open("a", encoding="ascii") as file:
            file.write(f"{' '.join(ids)}\n")
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from None


def _fact_id(fact: str) -> str:
    """The fact's text is not noted, so that purging the memory leaves no copy."""
    return f"fact:{lesson_id('', fact)}"


def _decision_lines() -> list[set[str]]:
    with suppress(OSError):
        return [set(line.split()) for line in _decisions().read_text("ascii", "replace").splitlines()]
    return []


def _decisions() -> Path:
    """Decisions are the user's own, so they are kept outside the graph and the database, which a team may share."""
    return settings.data_folder() / "decided-lessons.txt"
