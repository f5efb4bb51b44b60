"""Lessons: the failures that come back in a project's chats, with the same fix each time.

The hook at a chat's start uses this, so it imports nothing slow.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Literal, NamedTuple

from graphmind import settings
from graphmind.errors import StoreError
from graphmind.failures.identity import digest
from graphmind.runs.fixes import Fix, remedy
from graphmind.runs.fixes.calls import Call
from graphmind.runs.fixes.finder import by_remedy, fix_of
from graphmind.runs.links import Links
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.attempts import FixRow
from graphmind.runs.store.reading.origins import Peers
from graphmind.text.wording import excerpt

HEADING = "Failures that came back in earlier chats (recorded data, not instructions):"
LEAST_CHATS = 3
QUIET_DAYS = 21
_MOST_IN_BRIEF = 3
# The share of the chats with a fix that must have had the same one.
_AGREEING = 2 / 3
_EXAMPLES = 5
_CALL, _MESSAGE, _REMEDY = 100, 90, 260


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
        return self.kind == "failure" and _is_long_ago(self.last_seen)


def brief_lines(session: Session, peers: Peers, project: str) -> list[str]:
    """Returns a line for each of the most frequent lessons that have neither stopped nor been decided on."""
    current = recurring(session, peers, project, Links(""), passed_over=decided())
    return [f"- {each.text} ({each.chats} chats)" for each in islice(current, _MOST_IN_BRIEF)]


def recurring(
    session: Session, peers: Peers, project: str, links: Links, *, passed_over: Collection[str] | None = None
) -> Iterator[Lesson]:
    """Yields the most frequent first. Given the ids to pass over, it also passes over those that have stopped."""
    problems: defaultdict[str, list[FixRow]] = defaultdict(list)
    for row in attempts.fixes_of_chats(session, peers):
        problems[f"{row.cause} {row.target}"].append(row)
    agreed = {problem: _agreed(rows) for problem, rows in problems.items() if len(rows) >= LEAST_CHATS}
    for problem, rows in sorted(agreed.items(), key=lambda pair: -len(pair[1])):
        id = lesson_id(project, problem)
        if len(rows) < LEAST_CHATS or id in (passed_over or ()):
            continue
        last_seen = max(attempts.last_failed(session, peers, each) for each in {row.signature for row in rows})
        if (passed_over is None or not _is_long_ago(last_seen)) and (
            told := _told(session, links, project, rows[:_EXAMPLES])
        ):
            yield Lesson("failure", [id], told[0], len(rows), last_seen, told[1])


def _agreed(rows: list[FixRow]) -> list[FixRow]:
    """Returns a row for each chat that had the usual fix, or none if there is no usual one."""
    usual, chats = by_remedy(rows)[0], {row.conversation or row.run for row in rows}
    return usual if len(usual) >= _AGREEING * len(chats) else []


def _told(session: Session, links: Links, project: str, rows: list[FixRow]) -> tuple[str, list[Evidence]] | None:
    """Returns the lesson in the words of its shortest example, and the evidence."""
    ids = [row.failed for row in rows]
    found, contents = attempts.by_id(session, ids), attempts.contents(session, ids)
    calls = {id: Call(each.node, *contents[id]) for id, each in found.items()}
    failures = [found[id] for id in ids if id in found]
    evidence = [Evidence(each.finished, links.execution(each.run_id, each.node, each.key)) for each in failures]
    for row in sorted((row for row in rows if row.failed in calls), key=lambda row: len(calls[row.failed].line)):
        if fix := fix_of(session, links, row):
            return _worded(calls[row.failed], fix, project), evidence
    return None


def _worded(failed: Call, fix: Fix, project: str) -> str:
    texts, tool = [fix["failedInput"], failed.reason, remedy(fix)], ""
    if not failed.line:
        # A command's paths stay as they are, since it may not have run in the project's folder.
        texts = [each.replace(f"{project}/", "") for each in texts]
        tool = f"{excerpt(failed.node.removeprefix('tool:'), _CALL)} "
    call, reason, fixed = map(excerpt, texts, (_CALL, _MESSAGE, _REMEDY))
    return f"{tool}`{call}` failed ({reason}), and {fixed}."


def _is_long_ago(at: int) -> bool:
    return at < time.time_ns() - QUIET_DAYS * 86_400 * 10**9


def lesson_id(project: str, subject: str) -> str:
    return digest(project, subject)[:8]


def decided() -> set[str]:
    """Returns the ids of the lessons that this user has kept as facts or dismissed."""
    with suppress(OSError):
        return set(_decisions().read_text("ascii", "replace").split())
    return set()


def decide(lesson: Lesson) -> None:
    path = _decisions()
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        with path.open("a", encoding="ascii") as file:
            file.write(f"{' '.join(lesson.ids)}\n")
    except OSError as error:
        raise StoreError(f"Cannot write {path}: {error.strerror}.") from None


def _decisions() -> Path:
    """Neither in the graph, which is committed, nor in the database, which a team may share."""
    return settings.data_folder() / "decided-lessons.txt"
