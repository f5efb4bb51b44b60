"""Recorded changes as callers see them, and their reversal."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from graphmind.errors import InputError, NotFoundError
from graphmind.memory import answers
from graphmind.memory.answers import entity_data, relation_data
from graphmind.memory.delta import Delta, Part, inserted
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.history import Change
from graphmind.memory.limits import listed, quoted

# One import or mass deletion must not flood the reader.
_SHOWN_ITEMS = 50

Subject = str | tuple[str, str] | Triple  # An entity, one of its observations, or a relation.


def describe(changes: Iterable[Change], name: str | None, limit: int) -> list[answers.ChangeData]:
    wanted = (c for c in changes if name is None or name in c.delta.added.names() or name in c.delta.removed.names())
    return [_change_data(change, name) for change in islice(wanted, min(limit, 10**9))]


def _change_data(change: Change, name: str | None) -> answers.ChangeData:
    data: answers.ChangeData = {
        "id": change.id,
        "time": change.time,
        "tool": change.tool,
        "client": change.client,
        "added": _part_data(change.delta.added, name),
        "removed": _part_data(change.delta.removed, name),
    }
    if change.undoes is not None:
        data["undoes"] = change.undoes
    if change.run:
        data["runId"] = change.run
    return data


def _part_data(part: Part, first: str | None = None) -> answers.PartData:
    """What concerns the entity `first` is never what is left out."""
    entities = sorted(part.entities, key=lambda item: item[1] != first)[:_SHOWN_ITEMS]
    observations = sorted(part.observations, key=lambda item: item[1] != first)[:_SHOWN_ITEMS]
    relations = sorted(part.relations, key=lambda item: first not in item[1][:2])[:_SHOWN_ITEMS]
    data: answers.PartData = {}
    if entities:
        data["entities"] = [
            entity_data(name, entity.holding(entity.observations[:_SHOWN_ITEMS])) for _, name, entity in entities
        ]
    if observations:
        data["observations"] = [
            {"entityName": name, "observations": [text for _, text in placed]}
            for name, placed in _by_entity(observations).items()
        ]
    if relations:
        data["relations"] = relation_data(triple for _, triple, _ in relations)
    sizes = [len(part.entities), len(part.observations), len(part.relations)]
    sizes += [len(entity.observations) for _, _, entity in entities]
    if omitted := sum(max(size - _SHOWN_ITEMS, 0) for size in sizes):
        data["omitted"] = omitted
    return data


def _by_entity(observations: Iterable[tuple[int, str, str]]) -> dict[str, list[tuple[int, str]]]:
    grouped = defaultdict(list)
    for place, name, text in observations:
        grouped[name].append((place, text))
    return grouped


def undo(graph: Graph, changes: Iterable[Change], number: int | None) -> tuple[Graph, answers.Undone]:
    later: list[Change] = []
    for change in changes:
        if number in (None, change.id):
            break
        later.append(change)
    else:
        if not later:
            raise NotFoundError("There is no change to undo: the history is empty.")
        raise NotFoundError(f"There is no change {number}. The history holds {later[-1].id} to {later[0].id}.")
    conflicts = dict(_conflicts(graph, change.delta))
    if not conflicts:
        graph = _reversed(graph, change.delta)
        conflicts = dict(_loose_ends(graph, change.delta))
    if conflicts:
        raise InputError(f"Cannot undo change {change.id}: {_blamed(conflicts, later)}. Nothing was changed.")
    return graph, {
        "success": True,
        "message": f"Undid change {change.id} ({change.tool}).",
        "undone": change.id,
        "added": _part_data(change.delta.removed),
        "removed": _part_data(change.delta.added),
    }


def _conflicts(graph: Graph, delta: Delta) -> Iterator[tuple[Subject, str]]:
    """Whatever is no longer as the change left it."""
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
        for name, placed in _by_entity(part.observations).items():
            if name not in graph.entities:
                yield name, f"{quoted(name)} is gone"
                continue
            held = set(graph.entities[name].observations)
            for _, text in placed:
                if (text in held) != expected:
                    yield (name, text), f"{quoted(text)} of {quoted(name)} {'is gone' if expected else 'exists again'}"


def _loose_ends(reverted: Graph, delta: Delta) -> Iterator[tuple[Subject, str]]:
    """Relations that the undo would leave without an end."""
    allowed = set(delta.dangling)
    for triple in reverted.links.touching(name for _, name, _ in delta.added.entities if name not in reverted.entities):
        if triple not in allowed:
            yield triple, f"{_relation(triple)} depends on it"
    for _, triple, _ in delta.removed.relations:
        for name in triple[:2]:
            if name not in reverted.entities and triple not in allowed:
                yield name, f"{quoted(name)} is gone"


def _reversed(graph: Graph, delta: Delta) -> Graph:
    added = _subjects(delta.added)
    kept_entities = [item for item in graph.entities.items() if item[0] not in added]
    entities = dict(
        inserted(kept_entities, [(place, (name, entity)) for place, name, entity in delta.removed.entities])
    )
    restored = _by_entity(delta.removed.observations)
    for name in entities.keys() & {*restored, *_by_entity(delta.added.observations)}:
        kept_texts = [text for text in entities[name].observations if (name, text) not in added]
        entities[name] = entities[name].holding(inserted(kept_texts, restored.get(name, [])))
    kept_relations = [item for item in graph.relations.items() if item[0] not in added]
    relations = inserted(kept_relations, [(place, (triple, extra)) for place, triple, extra in delta.removed.relations])
    return graph.edited(entities, dict(relations))


def _subjects(part: Part) -> set[Subject]:
    return {
        *(name for _, name, _ in part.entities),
        *((name, text) for _, name, text in part.observations),
        *(triple for _, triple, _ in part.relations),
    }


def _blamed(conflicts: dict[Subject, str], later: list[Change]) -> str:
    culprits: dict[Subject, Change] = {}
    for change in reversed(later):
        for part in (change.delta.added, change.delta.removed):
            inside = ((name, text) for _, name, entity in part.entities for text in entity.observations)
            culprits |= dict.fromkeys([*_subjects(part), *inside, *(name for _, name, _ in part.observations)], change)
    reasons = [
        f"{reason} (change {culprit.id}, {culprit.tool})"
        if (culprit := culprits.get(subject))
        else f"{reason} (an edit by hand, or by another program)"
        for subject, reason in conflicts.items()
    ]
    return listed(reasons, separator="; ")


def _relation(triple: Triple) -> str:
    return f"the relation {quoted(triple[0])} {quoted(triple[2])} {quoted(triple[1])}"
