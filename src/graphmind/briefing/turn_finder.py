"""From a question to the past turns that answer it.

Each chat is searched as an entity would be, with the passages of its prompts and answers as its facts. So turns are
ranked by the memory's own code. That goes by words here, since vectors hardly add to what is found: see
docs/performance.md.
"""

import re
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np

from graphmind.briefing.excerpts import excerpt
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.recall.index import Index, best_places
from graphmind.memory.recall.question import content_words, search_words_of
from graphmind.memory.recall.ranking import rank
from graphmind.memory.recall.recency import tense_of
from graphmind.runs.links import Links
from graphmind.runs.store import turns
from graphmind.runs.store.database import Session
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.reading.origins import Origin, Origins
from graphmind.text.times import iso

_LOCK_SECONDS = 3
_PASSAGE = 500
# The most that a turn can have, given how much of it is stored.
_PASSAGES_A_TURN = 130
_ANSWERED = " → "
# A prompt or an answer as short as "Yes, do that" means nothing alone.
_TOO_SHORT = 30
# A turn with less than this share of the best score is left out.
_FLOOR = 0.3
# Among thousands of turns, some have any one word. The best must have this share of the question's, or so many.
_ENOUGH_OF_QUESTION, _ENOUGH_WORDS = 0.5, 2
# Files and logs that were pasted or quoted, and what an assistant adds to a prompt. A short block of code stays.
_DUMP = re.compile(
    r"^ *```[^\n]*\n(?P<code>(?:(?! *```)[^\n]*\n)*+) *(?:```)?"
    r"|<(?P<tag>system-reminder|task-notification|ide_\w+|bash-std\w+)>.*?(?:</(?P=tag)>|\Z)"
    r"|--- Content from referenced files ---.*",
    re.M | re.S,
)
_MOST_LINES_OF_CODE = 8
_MONTHS = "January February March April May June July August September October November December".split()


class PastTurn(TypedDict):
    runId: str
    conversationId: str
    at: str
    snippet: str
    link: str


class _SaidTurn(NamedTuple):
    revision: int
    started: int
    run_id: str
    conversation: str
    title: str
    passages: tuple[str, ...]


class TurnFinder:
    """Keeps an index of one project's turns, and reads only those that have changed."""

    def __init__(self, database: Path | str, project: str, links: Links, *, untouched: bool) -> None:
        self._database = open_database(database, _LOCK_SECONDS, untouched=untouched)
        self._project, self._links = project, links
        self._lock = threading.Lock()
        self._index = Index(searches_names=False)
        self._state: object = None
        # By their runs' numbers; and in order, with for each passage of the index the place of its turn.
        self._turns: dict[int, _SaidTurn] = {}
        self._in_order: list[_SaidTurn] = []
        self._owners = np.zeros(0, np.intp)
        self._times = np.zeros(0)

    def find(self, query: str, limit: int, since: float) -> list[PastTurn] | None:
        """Returns the best turns first, or None if the project has none at all. `since` is in seconds."""
        with self._lock:
            with self._database.reading() as session:
                self._catch_up(session, Origins(session).chats(self._project, ["transcript", "live"]).origins)
            if not self._in_order:
                return None
            index, subject = self._index, tense_of(query).subject
            query_words = content_words(index, subject)
            if not (search_words := search_words_of(index, subject, query_words)):
                return []
            ranking = rank(index, query_words, search_words, None)
            scores = ranking.facts * (self._times >= since)
            if ranking.words[scores > 0].max(initial=0) < min(len(query_words) * _ENOUGH_OF_QUESTION, _ENOUGH_WORDS):
                return []
            scores[scores < _FLOOR * scores.max()] = 0
            # Backwards, so that the latest of equal turns comes first.
            best: dict[int, int] = {}
            for passage in (len(scores) - 1 - best_places(scores[::-1], _PASSAGES_A_TURN * limit)).tolist():
                best.setdefault(int(self._owners[passage]), passage)
            return [self._hit(passage) for passage in list(best.values())[:limit]]

    def _catch_up(self, session: Session, origins: Collection[Origin]) -> None:
        if (state := turns.state(session, origins)) == self._state:
            return
        revisions, known = turns.revisions(session, origins), self._turns
        self._turns = {run: turn for run, turn in known.items() if revisions.get(run) == turn.revision}
        for turn in turns.numbered(session, revisions.keys() - self._turns.keys()):
            passages = _passages(turn.prompt, turn.answer)
            said = _SaidTurn(turn.revision, turn.started, turn.run_id, turn.conversation, turn.title, passages)
            self._turns[turn.run] = said
        chats: defaultdict[str, list[_SaidTurn]] = defaultdict(list)
        for said in sorted(self._turns.values(), key=lambda each: (each.started, each.run_id)):
            if said.passages:
                chats[said.conversation].append(said)
        self._index.follow(Graph({id: _as_entity(chat) for id, chat in chats.items()}))
        self._in_order = [said for chat in chats.values() for said in chat]
        counts = [len(said.passages) for said in self._in_order]
        self._owners = np.repeat(np.arange(len(counts)), counts)
        self._times = np.array([said.started / 1e9 for said in self._in_order])[self._owners]
        self._state = state

    def _hit(self, passage: int) -> PastTurn:
        owner = self._owners[passage]
        turn = self._in_order[owner]
        return {
            "runId": turn.run_id,
            "conversationId": turn.conversation,
            "at": iso(turn.started),
            "snippet": _snippet(turn.passages, passage - int(self._owners.searchsorted(owner))),
            "link": self._links.run(turn.run_id),
        }


def _as_entity(chat: list[_SaidTurn]) -> Entity:
    """Its type is its title and its days, which so count for each of its turns."""
    title = next((turn.title for turn in reversed(chat) if turn.title), "")
    days = dict.fromkeys(time.gmtime(turn.started // 10**9)[:3] for turn in (chat[0], chat[-1]))
    about = " ".join([title, *(f"{day} {_MONTHS[month - 1]} {year}" for year, month, day in days)])
    return Entity(about, tuple(passage for turn in chat for passage in turn.passages))


def _snippet(passages: tuple[str, ...], best: int) -> str:
    """Returns the best passage, and as much around it as fits."""
    start = best - 1 if best and sum(map(len, passages[best - 1 : best + 1])) < _PASSAGE else best
    text = excerpt("".join(passages[start : start + 3]), _PASSAGE + len(_ANSWERED))
    return f"…{text}" if start else text


def _passages(prompt: str, answer: str) -> tuple[str, ...]:
    """Returns a turn's own words in parts which, joined, give all of them."""
    prompt, answer = (_DUMP.sub(_unless_dump, text).strip() for text in (prompt, answer))
    texts = [prompt, f"{_ANSWERED}{answer}"] if prompt and answer else [prompt or answer]
    if min(len(prompt), len(answer)) < _TOO_SHORT:
        texts = ["".join(texts)]
    return tuple(passage for text in texts for passage in _parts(text) if passage.strip())


def _unless_dump(found: re.Match[str]) -> str:
    return found[0] if found["code"] is not None and found["code"].count("\n") <= _MOST_LINES_OF_CODE else "…"


def _parts(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _PASSAGE:
        window = start + _PASSAGE // 2, start + _PASSAGE
        breaks = (text.rfind(mark, *window) for mark in ("\n\n", "\n", ". ", " "))
        end = next((at + 1 for at in breaks if at > 0), window[1])
        yield text[start:end]
        start = end
    yield text[start:]
