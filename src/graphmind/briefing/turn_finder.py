"""From a question to the past turns that answer it.

Each chat is searched as an entity would be, with the passages of its prompts and answers as its facts. So turns are
ranked by the memory's own code. That goes by words here, since vectors hardly add to what is found: see
docs/performance.md.
"""

import os
import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from graphmind.assistants.claude_code import without_notification
from graphmind.briefing.periods import split_period
from graphmind.errors import StoreError
from graphmind.memory.facts.entity import Entity
from graphmind.memory.graph import Graph
from graphmind.memory.recall.index import Index, Places, best_places
from graphmind.memory.recall.question import content_words, search_words_of
from graphmind.memory.recall.ranking import rank
from graphmind.memory.recall.recency import TIME_WORDS, raise_news, tense_of
from graphmind.runs.links import Links
from graphmind.runs.store import turns
from graphmind.runs.store.database import Session
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.reading.origins import Origin, Origins
from graphmind.runs.store.turns import Turn
from graphmind.text.times import iso
from graphmind.text.wording import excerpt

_LOCK_SECONDS = 3
# After a failure, the database is left alone for so many times as long as the attempt took.
_TIMES_THE_WAIT = 10
_PASSAGE = 500
# The most that a turn can have, given how much of it is stored.
_PASSAGES_A_TURN = 130
_ANSWERED = " → "
# A prompt or an answer as short as "Yes, do that" means nothing alone.
_TOO_SHORT = 30
# A turn with less than this share of the best score is left out.
_FLOOR = 0.3
# Of the turns that are given, one chat has at most this share.
_SHARE_OF_A_CHAT = 0.5
# Among thousands of turns, some have any one word. If none has two of the question's, only so many are given.
_MOST_UNLIKELY = 3
# A question that asks why favours prompts by this share, since it is mostly the user who gives a reason.
_ASKS_REASON, _AS_PROMPT = re.compile(r"\b(?:why|reasons?|how come)\b", re.I), 0.25
# These words say that a chat is wanted, and not what it was about.
_ABOUT_CHATS = re.compile(
    r"\b(?:(?:chat|conversation|discussion)s? (?:about|on|from|where)|what happened"
    r"|(?:we|I) (?:discuss(?:ed|ing)?|(?:talk|chat)(?:t?ed|ing)? about|work(?:ed|ing)? on))\b",
    re.I,
)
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


class _Chat(NamedTuple):
    state: object
    entity: Entity
    run_ids: list[str]
    # For each turn: when it began, and how many of the entity's facts are from its prompt and from its answer.
    started: NDArray[np.int64]
    counts: Places


class _TurnIndex(Index):
    def has(self, term: int) -> bool:
        """Assumes that no word has left the index. Turns are seldom deleted, and checking is slow."""
        return True


class TurnFinder:
    """Keeps an index of one project's turns, and reads only the chats that have changed."""

    def __init__(
        self, database: Path | str, project: str, links: Links, *, untouched: bool, add_up: Callable[[], None]
    ) -> None:
        """`add_up` gives summaries to the runs that have none."""
        self._database = cache(partial(open_database, database, _LOCK_SECONDS, untouched=untouched))
        self._location, self._project, self._links, self._add_up = database, project, links, add_up
        # Why the database could not be read, and until when that is taken to hold.
        self._trouble, self._retry_at = "", 0.0
        self._lock = threading.Lock()
        self._index = _TurnIndex(searches_names=False)
        self._states: dict[str, list[object]] = {}
        self._chats: dict[str, _Chat] = {}
        # For each passage of the index: the number of its turn, when that began, and whether it is of the prompt.
        self._turns: Places = np.zeros(0, np.intp)
        self._started: NDArray[np.int64] = np.zeros(0, np.int64)
        self._in_prompt: NDArray[np.bool_] = np.zeros(0, np.bool_)

    def find(self, query: str, limit: int, since: float) -> list[PastTurn] | None:
        """Returns the best turns first, or None if the project has none at all. `since` is in seconds."""
        # Reading a missing file as an empty database would take ten times as long as the rest of a question.
        if isinstance(self._location, Path) and not os.path.lexists(self._location):
            return None
        with self._lock:
            self._read()
            if not len(self._turns):
                return None
            return [self._hit(passage) for passage in self._best_passages(query, limit, since)]

    def _read(self) -> None:
        """Updates the index. A database that has failed is not retried at once, or every question would be slow."""
        if (began := time.monotonic()) < self._retry_at:
            raise StoreError(self._trouble)
        try:
            with self._database().reading() as session:
                is_behind = turns.are_behind(session)
            if is_behind:
                self._add_up()
            with self._database().reading() as session:
                self._catch_up(session, Origins(session).chats(self._project).origins)
        except StoreError as error:
            self._trouble, self._retry_at = str(error), began + _TIMES_THE_WAIT * (time.monotonic() - began)
            raise

    def _best_passages(self, query: str, limit: int, since: float) -> list[int]:
        """Returns one for each turn. A question with a time and no subject gets the latest turns."""
        question, period = split_period(query, time.time())
        index, tense = self._index, tense_of(_ABOUT_CHATS.sub(" ", question))
        subject, allowed = tense.subject, self._started >= since * 1e9
        in_period = (self._started >= period.start * 1e9) & (self._started <= period.end * 1e9) if period else allowed
        query_words = content_words(index, subject)
        if (since or period or tense.news or _ABOUT_CHATS.search(question)) and TIME_WORDS.issuperset(query_words):
            firsts = np.flatnonzero((np.diff(self._turns, prepend=-1) > 0) & allowed & in_period)
            # So that one long chat does not stand for a whole period, the turn that began each comes first.
            follows = (np.diff(index.entities.owners[firsts], prepend=-1) == 0) & bool(period)
            return [int(each) for each in firsts[np.lexsort((-self._started[firsts], follows))[:limit]]]
        # In so much text, some phrase has the initials of any abbreviation.
        if not (search_words := search_words_of(index, subject, query_words, by_initials=False)):
            return []
        ranking = rank(index, query_words, search_words, None)
        matched = ranking.words[allowed].max(initial=0)
        if matched < min(len(query_words), 2):
            limit = min(limit, _MOST_UNLIKELY) if matched and any(word.weight >= 1 for word in search_words) else 0
        scores = ranking.facts * allowed
        if _ASKS_REASON.search(query):
            scores[self._in_prompt] *= 1 + _AS_PROMPT
        elif tense.news:
            raise_news(index, scores)
        scores[scores < _FLOOR * scores.max()] = 0
        if period:
            # Those of other times follow, since people misremember.
            scores[in_period & (scores > 0)] += scores.max()
        # Backwards, so that the latest of equal turns comes first.
        best: dict[int, int] = {}
        for passage in len(scores) - 1 - best_places(scores[::-1], _PASSAGES_A_TURN * max(limit, 1)):
            best.setdefault(int(self._turns[passage]), int(passage))
        return self._spread(list(best.values()), limit)

    def _spread(self, passages: list[int], limit: int) -> list[int]:
        """Returns the first so many, in their order. But a chat has over its share only if the others have no more."""
        counts: Counter[int] = Counter()
        surplus = set()
        for passage in passages:
            counts[chat := self._index.entities.owners[passage]] += 1
            if counts[chat] > max(limit * _SHARE_OF_A_CHAT, 1):
                surplus.add(passage)
        chosen = set(sorted(passages, key=surplus.__contains__)[:limit])
        return [passage for passage in passages if passage in chosen]

    def _catch_up(self, session: Session, origins: Collection[Origin]) -> None:
        if (states := turns.states(session, origins)) == self._states:
            return
        known = {id: chat for id, chat in self._chats.items() if chat.state == states.get(id)}
        known |= {id: _chat(turns.of_chat(session, origins, id), states[id]) for id in states if id not in known}
        self._chats = dict(sorted(known.items(), key=lambda item: item[1].started[:1].tolist()))
        chats = {id: chat for id, chat in self._chats.items() if chat.run_ids}
        self._index.follow(Graph({id: chat.entity for id, chat in chats.items()}))
        counts = np.concatenate([np.zeros((0, 2), np.intp), *(chat.counts for chat in chats.values())])
        self._turns = np.repeat(np.arange(len(counts)), counts.sum(axis=1))
        self._in_prompt = np.repeat(np.tile([True, False], len(counts)), counts.ravel())
        self._started = np.concatenate([self._started[:0], *(chat.started for chat in chats.values())])[self._turns]
        self._states = states

    def _hit(self, passage: int) -> PastTurn:
        id, place = self._index.place(passage)
        chat, turn = self._chats[id], int(self._turns[passage] - self._turns[passage - place])
        first = int(chat.counts[:turn].sum())
        return {
            "runId": chat.run_ids[turn],
            "conversationId": id,
            "at": iso(int(chat.started[turn])),
            "snippet": _snippet(chat.entity.observations[first : first + chat.counts[turn].sum()], place - first),
            "link": self._links.run(chat.run_ids[turn]),
        }


def _chat(stored: list[Turn], state: object) -> _Chat:
    """The chat's title and days become the entity's type, so that a search for them finds each of its turns."""
    said = [(turn, *parts) for turn in stored if any(parts := _passages(turn.prompt, turn.answer))]
    title = next((turn.title for turn in reversed(stored) if turn.title), "")
    days = dict.fromkeys(time.gmtime(turn.started // 10**9)[:3] for turn in stored[:1] + stored[-1:])
    about = " ".join([title, *(f"{day} {_MONTHS[month - 1]} {year}" for year, month, day in days)])
    facts = tuple(passage for _, asked, answered in said for passage in asked + answered)
    dates = tuple(date for turn, asked, answered in said for date in [iso(turn.started)] * len(asked + answered))
    return _Chat(
        state,
        Entity(about, facts, dates=dates),
        run_ids=[turn.run_id for turn, _, _ in said],
        started=np.array([turn.started for turn, _, _ in said], np.int64),
        counts=np.array([(len(asked), len(answered)) for _, asked, answered in said], np.intp),
    )


def _snippet(passages: tuple[str, ...], best: int) -> str:
    """Returns the best passage, and as much around it as fits."""
    start = best - 1 if best and sum(map(len, passages[best - 1 : best + 1])) < _PASSAGE else best
    text = excerpt("".join(passages[start : start + 3]), _PASSAGE + len(_ANSWERED) + 1)
    return f"…{text}" if start else text


def _passages(prompt: str, answer: str) -> tuple[list[str], list[str]]:
    """Returns the parts of a turn's prompt and those of its answer. Joined, they give all of its own words."""
    said = without_notification(prompt)
    if prompt and not said and len(answer) < _PASSAGE:
        return [], []  # The model only took note that a background task had ended.
    prompt, answer = (_DUMP.sub(_unless_dump, text).strip() for text in (said, answer))
    answer = answer and f"{_ANSWERED}{answer}"
    if len(prompt) < _TOO_SHORT < len(answer):
        prompt, answer = "", prompt + answer
    elif len(answer) <= _TOO_SHORT:
        prompt, answer = prompt + answer, ""
    return list(filter(str.strip, _parts(prompt))), list(filter(str.strip, _parts(answer)))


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
