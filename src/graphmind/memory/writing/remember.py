"""The rules of `remember`: one write that creates or extends an entity, dates its facts and retires old ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import msgspec

from graphmind.errors import InputError, NotFoundError
from graphmind.memory import answers
from graphmind.memory.closest import closest, require, similar_names
from graphmind.memory.facts import credentials, dates
from graphmind.memory.facts.entity import DEFAULT_TYPE, Entity, Extra, Pinned, Retired
from graphmind.memory.facts.overtaking import LIKELY, FactSequence
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.inputs import Link, refuse_blank
from graphmind.memory.limits import quoted
from graphmind.memory.text.likeness import overlap, plain
from graphmind.memory.writing.edits import borrowing

_MOST_SIMILAR = 5
# Of a bulk write, only the first facts are compared with the old ones.
_MOST_COMPARED = 20


@dataclass(frozen=True, kw_only=True)
class Remembering:
    name: str
    facts: list[str] = field(default_factory=list)
    entity_type: str | None = None
    links: list[Link] = field(default_factory=list)
    replaces: list[str] = field(default_factory=list)
    pin: bool | None = None

    def __post_init__(self) -> None:
        refuse_blank("An entity's name", self.name)
        for text in self.facts:
            refuse_blank("A fact", text)
        if self.entity_type is not None:
            refuse_blank("An entity's type", self.entity_type)
        for link in self.links:
            refuse_blank("A relation's type", link.relation_type)
            if link.source is None and link.target is None:
                raise InputError(f"The relation {quoted(link.relation_type)} needs `to` or `from`.")
        credentials.refuse(
            [self.name, self.entity_type or "", *self.facts, *(each.relation_type for each in self.links)]
        )


def remember(graph: Graph, request: Remembering, others: Graph) -> tuple[Graph, answers.Remembered]:
    """Returns the next graph and the answer.

    When `graph` is the personal one, `others` is the project's, since a personal relation may lead to its entities.
    """
    name = request.name if request.name in graph.entities else request.name.strip()
    before = graph.entities.get(name) or Entity(others.entities[name].type if name in others.entities else "")
    # `check` masks credentials, and what it prints is given back to settle a contradiction.
    credentials.refuse({*credentials.unmasked(request.facts, before.observations)}.difference(request.facts))
    replaced = _to_retire(graph, name, before, credentials.unmasked(request.replaces, before.observations))
    stored, skipped = _stored_and_skipped(before, request.facts, replaced)
    replaced = [text for text in replaced if text not in stored]
    added = [text for text, is_new in stored.items() if is_new]
    kind, note = _type_of(before, request)
    entity = _edited(msgspec.structs.replace(before, type=kind), list(stored), replaced, request.pin)
    after, relations = _linked(graph.edited({**graph.entities, name: entity}), name, request.links, others)

    answer: answers.Remembered = {"entityName": name, "added": added, "skipped": skipped, "similar": {}}
    remark = ""
    if note:
        answer["note"] = note
    if facts := _maybe_outdated(name, entity, added, set(stored)):
        answer["similar"]["facts"] = facts
        remark += " If a similar fact is no longer true, call remember again with the new fact and `replaces`."
    if name not in graph.entities:
        answer["created"] = True
        if names := similar_names(name, [*graph.entities, *others.entities]):
            answer["similar"]["entities"] = names
            remark += " If a similar entity is the same thing, unite the two with rename_entity and `merge`."
    if replaced:
        answer["retired"] = [*map(credentials.masked, replaced)]
    if relations:
        answer["relations"] = answers.relation_data(relations)
    if remark:
        answer["message"] = remark.strip()
    return after, answer


def _to_retire(graph: Graph, name: str, entity: Entity, texts: list[str]) -> list[str]:
    """Returns the entity's facts that `texts` name. One already retired is passed over, so a call can repeat."""
    if not texts:
        return []
    held = set(entity.observations)
    known: dict[str, str | None] = {plain(record.observation): None for record in entity.retired}
    known |= {plain(text): text for text in reversed(entity.observations)}
    for text in texts:
        if plain(text) not in known:
            close = ", ".join(quoted(each, 500) for each in closest(text, entity.observations, cutoff=0))
            holder = next((other for other, each in graph.entities.items() if text in each.observations), None)
            advice = f"It is a fact of {quoted(holder)}. " if holder else f"Closest: {close}. " if close else ""
            raise NotFoundError(f"{quoted(name)} has no fact {quoted(text)} to replace. {advice}Nothing was changed.")
    found = dict.fromkeys(text if text in held else known[plain(text)] for text in texts)
    return [text for text in found if text is not None]


def _stored_and_skipped(entity: Entity, facts: list[str], replaced: list[str]) -> tuple[dict[str, bool], list[str]]:
    """Returns the facts as they will be stored, each with whether it is new, and the given ones that are skipped."""
    held, leaving = set(entity.observations), set(replaced)
    known = {plain(text): text for text in reversed(entity.observations) if text not in leaving}
    stored: dict[str, bool] = {}
    skipped = []
    for fact in facts:
        text = fact if fact in held else known.get(plain(fact), fact.strip())
        if text in held or text in stored:
            skipped.append(fact)
        stored.setdefault(text, text not in held)
        known.setdefault(plain(text), text)
    return stored, skipped


def _type_of(entity: Entity, request: Remembering) -> tuple[str, str]:
    """Returns the entity's next type and a note. A known type changes only if the call gives nothing else."""
    given = (request.entity_type or "").strip()
    only_type = not (request.facts or request.replaces or request.links)
    if not given or only_type or entity.type in ("", DEFAULT_TYPE):
        return given or entity.type or DEFAULT_TYPE, ""
    if given.casefold() == entity.type.casefold():
        return entity.type, ""
    return entity.type, f"Its type stays {quoted(entity.type)}; to change it, give the type with no facts."


def _edited(entity: Entity, facts: list[str], replaced: list[str], pin: bool | None) -> Entity:
    now = dates.now()
    entity = entity.adding(facts, now)
    old = {fact.text: fact for fact in entity.facts()}
    details = entity.details()
    for text in replaced:
        successors = _successors(text, facts)
        details.append(Retired(text, date=old[text].date, retired=now, replaced_by=successors))
        details += map(Pinned, successors if old[text].pinned else ())
    if pin is not None:
        pins = [Pinned(text) for text in facts]
        unpinned = set(pins)
        details = [*details, *pins] if pin else [detail for detail in details if detail not in unpinned]
    leaving = set(replaced)
    return entity.holding((text for text in entity.observations if text not in leaving), details)


def _successors(old: str, facts: Sequence[str]) -> tuple[str, ...]:
    """Returns those of the new facts that have most in common with the old one: all, if none has anything."""
    shares = {text: overlap(old, text) for text in facts[: 5 * _MOST_COMPARED]}
    best = max(shares.values(), default=0)
    return tuple(text for text, share in shares.items() if share == best)[:_MOST_SIMILAR]


def _linked(graph: Graph, name: str, links: list[Link], others: Graph) -> tuple[Graph, list[Triple]]:
    def end(given: str | None) -> str:
        return name if given is None else given if given in graph.entities else given.strip()

    triples = [(end(link.source), end(link.target), link.relation_type.strip()) for link in links]
    new: dict[Triple, Extra] = {triple: () for triple in triples if triple not in graph.relations}
    if not new:
        return graph, []
    missing = [each for triple in new for each in triple[:2] if each not in graph.entities]
    graph = borrowing(graph, others, missing).edited(relations={**graph.relations, **new})
    require(graph, missing, creator="remember")
    return graph, list(new)


def _maybe_outdated(name: str, entity: Entity, added: Iterable[str], given: set[str]) -> list[answers.DatedFact]:
    timeline = FactSequence(name, entity)
    facts = timeline.facts
    strengths: dict[int, float] = {}
    for text in list(added)[:_MOST_COMPARED]:
        guesses = [
            each
            for each in timeline.overtaken_by(entity.observations.index(text))
            if facts[each.place].text not in given
        ]
        # Weak guesses are shown only if there is no likely one.
        for strength, place in [each for each in guesses if each.strength >= LIKELY] or guesses[:3]:
            strengths[place] = max(strength, strengths.get(place, 0))
    best = sorted(strengths, key=lambda place: (strengths[place], place), reverse=True)[:_MOST_SIMILAR]
    return [answers.dated_fact(facts[place].text, facts[place].date) for place in best]
