"""Recorded changes as callers see them, and their reversal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from graphmind.errors import InputError, NotFoundError
from graphmind.memory import answers
from graphmind.memory.answers import entity_data, relation_data
from graphmind.memory.closest import name_key
from graphmind.memory.facts.entity import Contradiction, Pinned
from graphmind.memory.graph import Graph, Triple, V
from graphmind.memory.limits import quoted
from graphmind.memory.storage.delta import Delta, Part, inserted
from graphmind.memory.storage.history import Purpose, RecordedChange, RecordedRename
from graphmind.text.wording import listed

# One import or mass deletion must not flood the reader.
_SHOWN_ITEMS = 50

Subject = str | tuple[str, str] | Triple  # An entity, one of its observations, or a relation.


def purpose_of(answer: Mapping[str, Any], joint: str | None) -> Purpose:
    """Returns what the history keeps of a write's answer."""
    renamed = answer.get("renamed")
    rename = RecordedRename(renamed["from"], renamed["to"], renamed["merged"]) if renamed else None
    return Purpose(answer.get("undone"), rename, joint)


def with_undone(changes: Iterable[RecordedChange]) -> Iterator[tuple[RecordedChange, bool]]:
    """Yields each change, newest first, with whether a later one has undone it."""
    undone = set()
    for change in changes:
        if change.id not in undone:
            undone.add(change.undoes)
        yield change, change.id in undone


def describe(changes: Iterable[RecordedChange], name: str | None, limit: int) -> list[answers.ChangeData]:
    wanted = ((change, None) for change in changes) if name is None else _of_entity(changes, name)
    return [_change_data(change, name_then) for change, name_then in islice(wanted, min(limit, 10**9))]


def _of_entity(changes: Iterable[RecordedChange], name: str) -> Iterator[tuple[RecordedChange, str]]:
    """Yields the changes to an entity and to those that became it, each with the name that it had then."""
    names = {name}
    for change, is_undone in with_undone(changes):
        if touched := names & (change.delta.added.names() | change.delta.removed.names()):
            yield change, min(touched)
        # A rename and its undo cancel out.
        rename = change.renamed
        if rename and rename.new in names and not is_undone and change.undoes is None:
            names.add(rename.old)
            if not rename.merged:
                names.remove(rename.new)
        elif change.tool == "check" and not is_undone:
            keys = set(map(name_key, touched))
            names.update(merged for _, merged, _ in change.delta.removed.entities if name_key(merged) in keys)


def _change_data(change: RecordedChange, name: str | None) -> answers.ChangeData:
    data: answers.ChangeData = {
        "id": change.id,
        "time": change.time,
        "tool": change.tool,
        "client": change.client,
        "added": part_data(change.delta.added, name),
        "removed": part_data(change.delta.removed, name),
    }
    if change.undoes is not None:
        data["undoes"] = change.undoes
    if renamed := change.renamed:
        data["renamed"] = {"from": renamed.old, "to": renamed.new, "merged": renamed.merged}
    if change.undoes is None and _contradicted(change.delta.removed) - _contradicted(change.delta.added):
        data["settled"] = True
    if change.joint:
        data["joint"] = change.joint
    if change.run:
        data["runId"] = change.run
    return data


def _contradicted(part: Part) -> set[str]:
    return {name for _, name, detail in part.details if isinstance(detail, Contradiction)}


def part_data(part: Part, first: str | None = None) -> answers.PartData:
    """Returns a part for showing. Where it is cut, what concerns the entity `first` is kept."""
    entities = sorted(part.entities, key=lambda item: item[1] != first)[:_SHOWN_ITEMS]
    observations = sorted(part.observations, key=lambda item: item[1] != first)[:_SHOWN_ITEMS]
    relations = sorted(part.relations, key=lambda item: first not in item[1][:2])[:_SHOWN_ITEMS]
    data: answers.PartData = {}
    if entities:
        data["entities"] = [
            entity_data(name, entity.holding(entity.observations[:_SHOWN_ITEMS])) for _, name, entity in entities
        ]
    if observations:
        data["observations"] = _grouped(observations)
    if relations:
        data["relations"] = relation_data(triple for _, triple, _ in relations)
    pins = [(at, name, detail.observation) for at, name, detail in part.details if isinstance(detail, Pinned)]
    if pins:
        data["pins"] = _grouped(sorted(pins, key=lambda item: item[1] != first)[:_SHOWN_ITEMS])
    sizes = [len(part.entities), len(part.observations), len(part.relations), len(pins)]
    sizes += [len(entity.observations) for _, _, entity in entities]
    if omitted := sum(max(size - _SHOWN_ITEMS, 0) for size in sizes):
        data["omitted"] = omitted
    return data


def _grouped(observations: Iterable[tuple[int, str, str]]) -> list[answers.Observations]:
    return [
        {"entityName": name, "observations": [text for _, text in placed]}
        for name, placed in _by_entity(observations).items()
    ]


def _by_entity(items: Iterable[tuple[int, str, V]]) -> dict[str, list[tuple[int, V]]]:
    grouped = defaultdict(list)
    for place, name, item in items:
        grouped[name].append((place, item))
    return grouped


def find(changes: Iterable[RecordedChange], number: int) -> tuple[RecordedChange, list[RecordedChange]]:
    """Returns the change with this id, and those after it."""
    later: list[RecordedChange] = []
    for change in changes:
        if change.id == number:
            return change, later
        later.append(change)
    held = f"holds {later[-1].id} to {later[0].id}" if later else "is empty"
    raise NotFoundError(f"There is no change {number}. The history {held}.")


def undo(graph: Graph, changes: Iterable[RecordedChange], number: int) -> tuple[Graph, answers.Undone]:
    change, later = find(changes, number)
    if not change.delta:
        raise InputError(f"Cannot undo change {change.id}: the history keeps nothing of it. Nothing was changed.")
    was_there = change.renamed is not None and change.renamed.old in graph.entities
    conflicts = dict(_conflicts(graph, change.delta))
    if not conflicts:
        graph = without(graph, change.delta)
        conflicts = dict(_loose_ends(graph, change.delta))
    if conflicts:
        raise InputError(f"Cannot undo change {change.id}: {_explained(conflicts, later)}. Nothing was changed.")
    answer: answers.Undone = {
        "success": True,
        "message": f"Undid change {change.id} ({change.tool}).",
        "undone": change.id,
        "added": part_data(change.delta.removed),
        "removed": part_data(change.delta.added),
    }
    if renamed := change.renamed:
        # Undoing the undo of a merge merges again.
        answer["renamed"] = {"from": renamed.new, "to": renamed.old, "merged": was_there}
    return graph, answer


def _conflicts(graph: Graph, delta: Delta) -> Iterator[tuple[Subject, str]]:
    """Yields whatever is no longer as the change left it."""
    added = _subjects(delta.added)
    for _, name, entity in delta.added.entities:
        if graph.entities.get(name) != entity:
            yield name, f"{quoted(name)} {'was edited' if name in graph.entities else 'is gone'}"
    for _, name, _ in delta.removed.entities:
        if name in graph.entities and name not in added:
            yield name, f"{quoted(name)} exists again"
    for _, triple, _ in delta.added.relations:
        if triple not in graph.relations:
            yield triple, f"{_relation(triple)} is gone"
    for _, triple, _ in delta.removed.relations:
        if triple in graph.relations and triple not in added:
            yield triple, f"{_relation(triple)} exists again"
    for part, expected in ((delta.added, True), (delta.removed, False)):
        yield from ((name, f"{quoted(name)} is gone") for _, name, _ in part.details if name not in graph.entities)
        for name, placed in _by_entity(part.observations).items():
            if name not in graph.entities:
                yield name, f"{quoted(name)} is gone"
                continue
            held = set(graph.entities[name].observations)
            for _, text in placed:
                if (text in held) != expected:
                    yield (name, text), f"{quoted(text)} of {quoted(name)} {'is gone' if expected else 'exists again'}"


def _loose_ends(reverted: Graph, delta: Delta) -> Iterator[tuple[Subject, str]]:
    """Yields the relations that the undo would leave without an end."""
    allowed = set(delta.dangling)
    for triple in reverted.links.touching(name for _, name, _ in delta.added.entities if name not in reverted.entities):
        if triple not in allowed:
            yield triple, f"{_relation(triple)} depends on it"
    for _, triple, _ in delta.removed.relations:
        for name in triple[:2]:
            if name not in reverted.entities and triple not in allowed:
                yield name, f"{quoted(name)} is gone"


def without(graph: Graph, delta: Delta) -> Graph:
    """Returns the graph without the change."""
    added = _subjects(delta.added)
    kept_entities = [item for item in graph.entities.items() if item[0] not in added]
    entities = dict(
        inserted(kept_entities, [(place, (name, entity)) for place, name, entity in delta.removed.entities])
    )
    texts, details = _by_entity(delta.removed.observations), _by_entity(delta.removed.details)
    added_details = {(name, detail) for _, name, detail in delta.added.details}
    for name in entities.keys() & {*texts, *details, *_by_entity(delta.added.observations), *dict(added_details)}:
        entity = entities[name]
        kept_texts = [text for text in entity.observations if (name, text) not in added]
        kept_details = [detail for detail in entity.details() if (name, detail) not in added_details]
        observations, own = inserted(kept_texts, texts.get(name, [])), inserted(kept_details, details.get(name, []))
        entities[name] = entity.holding(observations, own)
    kept_relations = [item for item in graph.relations.items() if item[0] not in added]
    relations = inserted(kept_relations, [(place, (triple, extra)) for place, triple, extra in delta.removed.relations])
    return graph.edited(entities, dict(relations))


def _subjects(part: Part) -> set[Subject]:
    return {
        *(name for _, name, _ in part.entities),
        *((name, text) for _, name, text in part.observations),
        *(triple for _, triple, _ in part.relations),
    }


def _explained(conflicts: dict[Subject, str], later: list[RecordedChange]) -> str:
    """Returns the conflicts as text, each with the later change that caused it."""
    causes: dict[Subject, RecordedChange] = {}
    for change in reversed(later):
        for part in (change.delta.added, change.delta.removed):
            inside = ((name, text) for _, name, entity in part.entities for text in entity.observations)
            causes |= dict.fromkeys([*_subjects(part), *inside, *(name for _, name, _ in part.observations)], change)
    reasons = [
        f"{reason} (change {cause.id}, {cause.tool})"
        if (cause := causes.get(subject))
        else f"{reason} (an edit by hand, or by another program)"
        for subject, reason in conflicts.items()
    ]
    return listed(reasons, separator="; ")


def _relation(triple: Triple) -> str:
    return f"the relation {quoted(triple[0])} {quoted(triple[2])} {quoted(triple[1])}"
