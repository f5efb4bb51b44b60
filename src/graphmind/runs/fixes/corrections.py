"""The corrections that a user keeps giving: alike words, with a refusal or as a prompt, in separate chats."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from graphmind.runs.fixes.calls import ParsedCall
from graphmind.runs.fixes.lessons import Evidence, Lesson, lesson_id
from graphmind.runs.links import Links
from graphmind.runs.store import blobs
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.origins import Peers
from graphmind.text.patterns import deferred
from graphmind.text.wording import excerpt

_LEAST_CHATS = 2
_LATEST = 2000
# A longer text is a task, or something pasted.
_LONGEST = 300
_EXAMPLES = 5
_FEW_WORDS = 6
_CORRECTS = deferred(r"(?i)\W*(?:no\W+|please\W+)*(?:don'?t|do not|never|always|stop \w+ing|i (?:told|asked) you)\b")
# Claude Code's own words, in the place of the user's.
_NOT_THE_USERS = "The user wants to "
_WORD = deferred(r"[^\W_]+(?:['\u2019]\w+)?")
_EMPTY_WORDS = frozenset(
    "a about actually again all also always an and any anything are as at be before but by can can't could did didn't "
    "do does doesn't doing don't dont first for from go have here hmm how i i'd i'll i'm if in instead is isn't it "
    "it's just know let let's lets like make maybe me more my need never no nope not now of oh ok okay on one only or "
    "other our please rather really said say see should so sorry stop that that's the them then there these they "
    "thing think this those to told us use using wait want was way we what when why will with would yeah yes yet you "
    "you're your".split()
)


class _Said(NamedTuple):
    conversation: str
    evidence: Evidence
    words: frozenset[str]
    # The programs of the command that was refused, with their subcommands.
    refused: frozenset[str] = frozenset()


def corrections(session: Session, peers: Peers, project: str, links: Links) -> list[Lesson]:
    """Returns the most frequent first."""
    said = sorted([*_refusals(session, peers, links), *_prompts(session, peers, links)], key=lambda each: each.evidence)
    lessons = []
    for group in _groups([each for each in said if each.words]):
        if len(chats := {each.conversation: each.evidence for each in group}) >= _LEAST_CHATS:
            ids = list(dict.fromkeys(lesson_id(project, " ".join(sorted(each.words))) for each in group))
            counts = Counter(word for each in group for word in each.words)
            typical = max(reversed(group), key=lambda each: sum(counts[word] > 1 for word in each.words))
            evidence = sorted(chats.values(), reverse=True)[:_EXAMPLES]
            lessons.append(Lesson("correction", ids, typical.evidence.words, len(chats), evidence[0].at, evidence))
    return sorted(lessons, key=lambda each: (-each.chats, -each.last_seen))


def _refusals(session: Session, peers: Peers, links: Links) -> Iterator[_Said]:
    aborted = attempts.aborted_calls(session, peers, _LATEST)
    reasons = {id: json.loads(data).get("reason") for id, data in blobs.load(session, "attributes", aborted).items()}
    reasons = {id: text for id, text in reasons.items() if isinstance(text, str) and 0 < len(text) <= _LONGEST}
    contents = attempts.contents(session, reasons)
    for id, call in attempts.by_id(session, reasons).items():
        if not reasons[id].startswith(_NOT_THE_USERS):
            commands = ParsedCall(call.node, contents[id].input).workers
            refused = frozenset(" ".join((each.program, *each.operands[:1])) for each in commands)
            evidence = Evidence(call.finished, links.execution(call.run_id, call.node, call.key), _line(reasons[id]))
            yield _Said(aborted[id], evidence, _words(reasons[id]), refused)


def _prompts(session: Session, peers: Peers, links: Links) -> Iterator[_Said]:
    for conversation, run_id, started, prompt in attempts.short_prompts(session, peers, _LONGEST, 10 * _LATEST):
        if _CORRECTS.match(prompt.replace("\u2019", "'")):
            yield _Said(conversation, Evidence(started, links.run(run_id), _line(prompt)), _words(prompt))


def _groups(said: list[_Said]) -> list[list[_Said]]:
    """Each joins the earliest group whose first member it is like. Comparing with any member lets a group drift."""
    groups: list[list[_Said]] = []
    by_word: defaultdict[str, list[int]] = defaultdict(list)
    for each in said:
        near = sorted({place for word in each.words for place in by_word[word]})
        if group := next((groups[place] for place in near if _is_alike(groups[place][0], each)), None):
            group.append(each)
            continue
        for word in each.words:
            by_word[word].append(len(groups))
        groups.append([each])
    return groups


def _is_alike(a: _Said, b: _Said) -> bool:
    shared, total = len(a.words & b.words), len(a.words) + len(b.words)
    if a.refused & b.refused and total <= _FEW_WORDS:
        return True
    return 2 * shared / total >= (0.5 if shared > 1 else 0.66)


def _words(text: str) -> frozenset[str]:
    words = (word.replace("\u2019", "'") for word in _WORD.findall(text.lower()))
    return frozenset(
        re.sub(r"(?<=\w{3})(?:ting|ted|ing|ed|es|s|e)$", "", word) for word in words if word not in _EMPTY_WORDS
    )


def _line(text: str) -> str:
    return excerpt(text, _LONGEST)
