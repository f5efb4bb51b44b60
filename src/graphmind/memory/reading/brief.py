"""What a new conversation should know, as text that fits a budget."""

import heapq
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from graphmind.memory import answers
from graphmind.memory.answers import json_size
from graphmind.memory.facts.entity import HeldFact
from graphmind.memory.reading.queries import totals
from graphmind.memory.scopes import Scopes, mark_of
from graphmind.text.wording import counted, excerpt, one_line

# If not everything fits: the largest share of the room for the index, and the longest fact that is shown whole.
_INDEX_SHARE = 0.35
_LONGEST, _LONGEST_PINNED = 300, 900
# Room for the heading of the pinned facts, and for the footer.
_AROUND_PINNED = 140
_SHORTEST_LINE = 8
_NEWLINE = 2  # In JSON.
_FOOTER_MARGIN = 2 * _NEWLINE + 3  # "1 fact, 1 entity" may become "0 facts, 0 entities".
_INDEX = "Entities:"


Skip = Callable[[str, str], bool]


def brief(
    scopes: Scopes, notes: list[str], max_chars: int, *, leave_free: int = 0, skip: Skip | None = None
) -> answers.Brief:
    """Returns an answer of at most `max_chars` characters of JSON: the whole memory, or else the best part of it.

    Only pinned facts may take the last `leave_free` characters. `skip` is asked of each entity's name and fact.
    """
    answer: answers.Brief = {"text": "", "note": " ".join(notes)} if notes else {"text": ""}
    writer = _BriefWriter(scopes, most=max_chars // _SHORTEST_LINE + 1, skip=skip)
    if leave_free:
        pinned = sum(map(json_size, writer.facts(writer.pinned, _LONGEST_PINNED)))
        max_chars = min(max_chars, max(max_chars - leave_free, json_size(answer) + pinned + _AROUND_PINNED))
    whole = _BriefPage(max_chars - json_size(answer))
    sections = [
        ("Pinned:", writer.facts(writer.pinned)),
        (writer.heading, writer.facts(writer.others)),
        ("Relations:", writer.relations()),
        (_INDEX, writer.index(writer.names)),
    ]
    for heading, lines in sections:
        whole.add(heading, lines)
    if whole.is_complete:
        return {**answer, "text": whole.text()}

    answer["truncated"] = True
    room = max_chars - json_size(answer)
    return {**answer, "text": _best_part(writer, totals(scopes.graph), room)}


def _best_part(writer: "_BriefWriter", count: answers.GraphTotals, room: int) -> str:
    """Returns the pinned facts, the newest ones and the main entities, and a last line that counts the rest."""
    page = _BriefPage(
        room - len(_footer(count["observations"], count["entities"], count["relations"])) - _FOOTER_MARGIN
    )
    shown = page.add("Pinned:", writer.facts(writer.pinned, _LONGEST_PINNED))
    whole_index = len(_INDEX) + 2 * _NEWLINE + sum(map(json_size, writer.index(writer.names)))
    index_room = min(int(page.room * _INDEX_SHARE), whole_index)
    page.room -= index_room
    shown += page.add(writer.heading, writer.facts(writer.others, _LONGEST))
    page.room += index_room
    names = writer.names_within(page.room - len(_INDEX) - 2 * _NEWLINE)
    page.add(_INDEX, writer.index(names))
    if not page.lines:
        # Headings and counts would leave no room for anything else.
        return _cut(next(chain(writer.facts(writer.pinned + writer.others), writer.index(writer.names)), ""), room)
    page.lines += ["", _footer(count["observations"] - shown, count["entities"] - len(names), count["relations"])]
    return page.text()


def _footer(facts: int, entities: int, relations: int) -> str:
    rest = f"{counted(facts, 'fact')}, {counted(entities, 'entity', 'entities')} and {counted(relations, 'relation')}"
    return f"Not shown: {rest}. Ask recall for them."


def _cut(line: str, room: int) -> str:
    """Returns as much of the line as takes `room` characters in JSON."""
    if json_size(line) - 2 <= room:
        return line
    kept = bisect(range(1, room), room - 1, key=lambda length: json_size(line[:length]) - 2)
    return f"{line[:kept]}…" if kept else ""


class _BriefPage:
    def __init__(self, room: int) -> None:
        self.room = room
        self.lines: list[str] = []
        self.is_complete = True

    def add(self, heading: str, lines: Iterable[str]) -> int:
        """Adds a section of those lines that fit, and returns their number."""
        added = 0
        for line in lines:
            # `json_size` counts two quotes, which take as much room as the line's escaped newline.
            size = json_size(line) + (0 if added else len(heading) + 2 * _NEWLINE)
            if size > self.room:
                self.is_complete = False
                break
            self.lines += [line] if added else ["", heading, line]
            self.room -= size
            added += 1
        return added

    def text(self) -> str:
        return "\n".join(self.lines).strip()


class _BriefWriter:
    """Puts the facts and names in order of importance, keeping at most `most` of each, and words them."""

    def __init__(self, scopes: Scopes, most: int, skip: Skip | None) -> None:
        self._scopes, self._skip = scopes, skip
        graph = scopes.graph
        entities, degree = graph.entities, graph.links.degree
        self.names = heapq.nlargest(most, entities, key=lambda name: degree(name) + len(entities[name].observations))
        pinned = [
            (name, fact) for name, each in entities.items() if each.pinned for fact in each.facts() if fact.pinned
        ]
        self.pinned = sorted(pinned, key=lambda item: item[1].date or "", reverse=True)[:most]
        # The newest facts belong to the entities that were written last.
        latest = {name: max(filter(None, each.dates)) for name, each in entities.items() if each.dates}
        recent = heapq.nlargest(most, reversed(latest), key=latest.__getitem__)
        dated = ((name, fact) for name in recent for fact in reversed(entities[name].facts()) if fact.date)
        newest = heapq.nlargest(
            most, (item for item in dated if not item[1].pinned), key=lambda item: item[1].date or ""
        )
        # Without dates, each entity's last fact is its newest.
        undated = [
            (age, name, fact)
            for name in self.names
            for age, fact in enumerate(reversed(entities[name].facts()))
            if not fact.date and not fact.pinned
        ]
        self.others = [*newest, *((name, fact) for _, name, fact in sorted(undated, key=lambda item: item[0]))][:most]
        self._contradicted = {
            (name, text)
            for name, entity in entities.items()
            for each in entity.contradictions
            for text in each.observations
        }
        self.heading = "Facts, newest first:" if newest else "Facts:"

    def facts(self, items: list[tuple[str, HeldFact]], longest: int | None = None) -> Iterator[str]:
        for name, fact in items:
            if self._skip and self._skip(name, fact.text):
                continue
            text = fact.text if longest is None else excerpt(fact.text, longest)
            marks = [
                fact.date and fact.date[:10],
                mark_of(self._scopes.of_fact(name, fact.text)),
                (name, fact.text) in self._contradicted and "contradicted",
            ]
            yield _marked(f"- {name[:longest]}: {text}", ", ".join(mark for mark in marks if mark))

    def relations(self) -> Iterator[str]:
        for triple in self._scopes.graph.relations:
            yield _marked(f"- {triple[0]} --{triple[2]}--> {triple[1]}", mark_of(self._scopes.of_relation(triple)))

    def index(self, names: Iterable[str]) -> Iterator[str]:
        by_type = defaultdict(list)
        for name in names:
            by_type[self._type(name)].append(self._label(name))
        return (f"- {kind}: {', '.join(labels)}" for kind, labels in by_type.items())

    def names_within(self, room: int) -> list[str]:
        """Returns the most important names whose index takes at most `room` characters."""
        names, types = [], set()
        for name in self.names:
            kind = self._type(name)
            size = json_size(self._label(name)) + (0 if kind in types else json_size(f"- {kind}"))
            if size <= room:
                room -= size
                names.append(name)
                types.add(kind)
        return names

    def _type(self, name: str) -> str:
        return one_line(self._scopes.graph.entities[name].type) or "no type"

    def _label(self, name: str) -> str:
        return _marked(name, mark_of(self._scopes.of_fact(name, None)))


def _marked(text: str, marks: str) -> str:
    return one_line(f"{text} ({marks})" if marks else text)
