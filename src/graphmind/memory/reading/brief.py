"""What a new conversation should know, as text that fits a budget."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain

from graphmind.memory import answers
from graphmind.memory.answers import counted, json_size
from graphmind.memory.facts.model import Fact
from graphmind.memory.reading.queries import totals
from graphmind.memory.scopes import Scopes

# Where not everything fits: the most of the room that the index keeps from the facts, and the longest fact shown whole.
_INDEX_SHARE = 0.35
_LONGEST = 300
_SHORTEST_LINE = 8
_NEWLINE = 2  # In JSON.


def brief(scopes: Scopes, max_chars: int, note: str | None) -> answers.Brief:
    """Returns an answer of at most `max_chars` characters of JSON: the whole memory, or else the best part of it."""
    answer: answers.Brief = {"text": ""}
    if note:
        answer["note"] = note
    writer = _Writer(scopes, most=max_chars // _SHORTEST_LINE + 1)
    whole = _Page(max_chars - json_size(answer))
    sections = [
        ("Pinned:", writer.facts(writer.pinned)),
        (writer.heading, writer.facts(writer.others)),
        ("Relations:", writer.relations()),
        ("Entities:", writer.index(writer.names)),
    ]
    if all(whole.add(heading, lines, all_or_none=True) is not None for heading, lines in sections):
        return {**answer, "text": whole.text()}

    answer["truncated"] = True
    count = totals(scopes.graph)
    footer = "Not shown: {}, {} and {}. Ask recall for them."
    page = _Page(max_chars - json_size(answer) - len(footer) - 33 - sum(len(str(n)) for n in count.values()))
    shown = page.add("Pinned:", writer.facts(writer.pinned, _LONGEST * 3)) or 0
    index_room = min(int(page.room * _INDEX_SHARE), sum(json_size(line) for line in writer.index(writer.names)) + 16)
    page.room -= index_room
    shown += page.add(writer.heading, writer.facts(writer.others, _LONGEST)) or 0
    page.room += index_room
    names = writer.names_within(page.room - len("Entities:") - 2 * _NEWLINE)
    page.add("Entities:", writer.index(names))
    rest = counted(count["observations"] - shown, "fact"), counted(count["entities"] - len(names), "entity")
    if page.room >= 0:
        page.lines += ["", footer.format(*rest, counted(count["relations"], "relation"))]
    return {**answer, "text": page.text()}


class _Page:
    def __init__(self, room: int) -> None:
        self.room = room
        self.lines: list[str] = []

    def add(self, heading: str, lines: Iterable[str], all_or_none: bool = False) -> int | None:
        """Adds a section of those lines that fit, and returns their number, or None if `all_or_none` fails."""
        added = 0
        for line in lines:
            # The quotes that `json_size` counts pay for the line's newline.
            size = json_size(line) + (0 if added else len(heading) + 2 * _NEWLINE)
            if size > self.room:
                return None if all_or_none else added
            self.lines += [line] if added else ["", heading, line]
            self.room -= size
            added += 1
        return added

    def text(self) -> str:
        return "\n".join(self.lines).strip()


class _Writer:
    """Puts the facts and names in order of importance, keeping at most `most` of each, and words them."""

    def __init__(self, scopes: Scopes, most: int) -> None:
        self._scopes = scopes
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
        self.heading = "Facts, newest first:" if newest else "Facts:"

    def facts(self, items: list[tuple[str, Fact]], longest: int | None = None) -> Iterator[str]:
        for name, fact in items:
            text = fact.text if longest is None or len(fact.text) <= longest else fact.text[:longest] + "…"
            disputed = any(fact.text in each.observations for each in self._scopes.graph.entities[name].contradictions)
            marks = [
                fact.date and fact.date[:10],
                self._scopes.of_fact(name, fact.text) == "personal" and "personal",
                disputed and "contradicted",
            ]
            suffix = ", ".join(mark for mark in marks if mark)
            yield _line(f"- {name[:longest]}: {text}" + (f" ({suffix})" if suffix else ""))

    def relations(self) -> Iterator[str]:
        for triple in self._scopes.graph.relations:
            mark = " (personal)" if self._scopes.of_relation(triple) == "personal" else ""
            yield _line(f"- {triple[0]} --{triple[2]}--> {triple[1]}{mark}")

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
            if (
                size := sum(map(json_size, chain([self._label(name)], () if kind in types else [f"- {kind}"])))
            ) <= room:
                room -= size
                names.append(name)
                types.add(kind)
        return names

    def _type(self, name: str) -> str:
        return _line(self._scopes.graph.entities[name].type) or "no type"

    def _label(self, name: str) -> str:
        return _line(name) + (" (personal)" if self._scopes.of_fact(name, None) == "personal" else "")


def _line(text: str) -> str:
    """Returns the text on one line, so that stored text cannot pass for a heading or another fact."""
    return " ".join(text.split())
