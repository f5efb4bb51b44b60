"""The rules of each write: a graph and the arguments in, the next graph and the answer out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from graphmind.errors import InputError, NotFoundError
from graphmind.memory import answers
from graphmind.memory.answers import entity_data, relation_data
from graphmind.memory.closest import closest, require, suggestions
from graphmind.memory.facts import dates
from graphmind.memory.facts.entity import Dated, Entity, Extra, following, united_extra
from graphmind.memory.graph import Graph, Triple
from graphmind.memory.inputs import Addition, Deletion, NewEntity, Relation, refuse_blank
from graphmind.memory.limits import quoted
from graphmind.text.wording import counted, listed


def create_entities(graph: Graph, items: list[NewEntity]) -> tuple[Graph, answers.CreatedEntities]:
    entities = dict(graph.entities)
    date = date_for(graph)
    created = []
    skipped: dict[str, set[str]] = defaultdict(set)
    for item in items:
        refuse_blank("An entity's name", item.name)
        if item.name in entities:
            skipped[item.name].update(item.observations or ())
        else:
            entities[item.name] = Entity(item.entity_type).adding(item.observations or (), date)
            created.append(entity_data(item.name, entities[item.name]))
    answer: answers.CreatedEntities = {"entities": created, "skipped": list(skipped)}
    if lacking := [quoted(name) for name, texts in skipped.items() if texts.difference(entities[name].observations)]:
        answer["message"] = (
            f"Already there, so the new observations were not stored: {listed(lacking)}. Use add_observations for them."
        )
    return graph.edited(entities), answer


def create_relations(graph: Graph, items: list[Relation]) -> tuple[Graph, answers.CreatedRelations]:
    require(graph, (name for item in items for name in (item.source, item.target)))
    created: dict[Triple, Extra] = {item.triple: () for item in items if item.triple not in graph.relations}
    return graph.edited(relations={**graph.relations, **created}), {"relations": relation_data(created)}


def add_observations(graph: Graph, items: list[Addition]) -> tuple[Graph, answers.AddedObservations]:
    require(graph, (item.entity_name for item in items))
    held = _observations(graph, [item.entity_name for item in items])
    results: list[answers.Added] = []
    for item in items:
        added = dict.fromkeys(text for text in item.contents if text not in held[item.entity_name])
        held[item.entity_name].update(added)
        results.append({"entityName": item.entity_name, "addedObservations": list(added)})
    date = date_for(graph)
    changed = {name: graph.entities[name].adding(texts, date) for name, texts in held.items()}
    return graph.edited({**graph.entities, **changed}), {"results": results}


def delete_entities(graph: Graph, names: list[str]) -> tuple[Graph, answers.Deleted]:
    doomed = dict.fromkeys(names)
    entities = {name: entity for name, entity in graph.entities.items() if name not in doomed}
    relations = {t: extra for t, extra in graph.relations.items() if t[0] not in doomed and t[1] not in doomed}
    missing = [name for name in doomed if name not in graph.entities]
    cascade = f" and {counted(len(graph.relations) - len(relations), 'relation')}"
    answer = _deleted(len(doomed) - len(missing), "entity", len(missing), cascade)
    return graph.edited(entities, relations), {**answer, "notFound": missing, **suggestions(graph, missing)}


def delete_observations(graph: Graph, items: list[Deletion]) -> tuple[Graph, answers.Deleted]:
    doomed: dict[str, dict[str, None]] = defaultdict(dict)
    for item in items:
        doomed[item.entity_name].update(dict.fromkeys(item.observations))
    held = _observations(graph, [name for name in doomed if name in graph.entities])
    missing: list[answers.Observations] = [
        {"entityName": name, "observations": absent}
        for name, texts in doomed.items()
        if (absent := [text for text in texts if text not in held.get(name, ())]) or name not in held
    ]
    kept = {name: {text: None for text in texts if text not in doomed[name]} for name, texts in held.items()}
    deleted = sum(map(len, held.values())) - sum(map(len, kept.values()))
    answer = _deleted(deleted, "observation", sum(map(len, doomed.values())) - deleted)
    changed = {name: graph.entities[name].holding(texts) for name, texts in kept.items()}
    return graph.edited({**graph.entities, **changed}), {**answer, "notFound": missing, **suggestions(graph, doomed)}


def delete_relations(graph: Graph, items: list[Relation]) -> tuple[Graph, answers.Deleted]:
    doomed = dict.fromkeys(item.triple for item in items)
    relations = {triple: extra for triple, extra in graph.relations.items() if triple not in doomed}
    missing = [triple for triple in doomed if triple not in graph.relations]
    answer = _deleted(len(doomed) - len(missing), "relation", len(missing))
    close = suggestions(graph, (name for triple in missing for name in triple[:2]))
    return graph.edited(relations=relations), {**answer, "notFound": relation_data(missing), **close}


def update_observation(graph: Graph, name: str, old: str, new: str) -> tuple[Graph, answers.Done]:
    refuse_blank("A corrected fact", new, advice=" To remove the fact, delete it.")
    require(graph, [name])
    entity = graph.entities[name]
    if old not in entity.observations:
        close = ", ".join(quoted(text, 500) for text in closest(old, entity.observations, cutoff=0))
        advice = f"Closest: {close}. Give `old` exactly." if close else "It has none; use add_observations."
        raise NotFoundError(f"{quoted(name)} has no observation {quoted(old)}. {advice}")
    if new == old:
        return graph, {"success": True, "message": "The observation already says that."}
    details = [following(detail, {old: new}) for detail in entity.details()]
    if new in entity.observations:
        texts = [text for text in entity.observations if text != old]
        message = f"{quoted(name)} already had the new observation, so the old one was removed."
    else:
        texts = [new if text == old else text for text in entity.observations]
        details += [Dated(new, date)] if (date := date_for(graph)) else []
        message = f"Updated the observation of {quoted(name)}."
    return graph.edited({**graph.entities, name: entity.holding(texts, details)}), {"success": True, "message": message}


def rename_entity(graph: Graph, name: str, new_name: str, merge: bool) -> tuple[Graph, answers.Renamed]:
    refuse_blank("An entity's name", new_name)
    require(graph, [name])
    if new_name == name:
        return graph, {"success": True, "message": f"It is already named {quoted(name)}."}
    taken = new_name in graph.entities
    if taken and not merge:
        raise InputError(f"{quoted(new_name)} already exists. Choose another name, or set merge to unite the two.")
    moved = counted(sum({*triple[:2]} != {name, new_name} for triple in graph.links.touching([name])), "relation")
    message = f"{'Merged' if taken else 'Renamed'} {quoted(name)} {'into' if taken else 'to'} {quoted(new_name)}"
    return renamed(graph, {name: new_name}), {
        "success": True,
        "message": f"{message}, with {moved}.",
        "renamed": {"from": name, "to": new_name, "merged": taken},
    }


def renamed(graph: Graph, names: Mapping[str, str]) -> Graph:
    """Returns the graph with new names. Each record keeps its place, unless it joins one that is already there.

    A relation between two entities that become one is dropped.
    """
    entities = {
        names.get(name, name): entity
        for name, entity in graph.entities.items()
        if name not in names or names[name] not in graph.entities
    }
    joining = defaultdict(list)
    for name, new_name in names.items():
        if name in graph.entities and new_name in graph.entities:
            joining[new_name].append(graph.entities[name])
    for name, others in joining.items():
        entities[name] = entities[name].united(*others)

    moves = {t: (names.get(t[0], t[0]), names.get(t[1], t[1]), t[2]) for t in graph.links.touching(names)}
    loops = {old for old, new in moves.items() if new[0] == new[1] and old[0] != old[1]}
    relations = {
        moves.get(triple, triple): extra
        for triple, extra in graph.relations.items()
        if moves.get(triple) not in graph.relations and triple not in loops
    }
    for old, new in moves.items():
        if old not in loops:
            relations[new] = united_extra(relations[new], graph.relations[old])
    return graph.edited(entities, relations)


def borrowing(graph: Graph, other: Graph, names: Iterable[str]) -> Graph:
    """Returns the graph with those of these entities that only the other has, without their facts."""
    lacking = [name for name in names if name not in graph.entities and name in other.entities]
    return graph.edited({**graph.entities, **{name: Entity(other.entities[name].type) for name in lacking}})


def _observations(graph: Graph, names: list[str]) -> dict[str, dict[str, None]]:
    return {name: dict.fromkeys(graph.entities[name].observations) for name in dict.fromkeys(names)}


def date_for(graph: Graph) -> str | None:
    """Returns the date for new facts: none in a file without dates, which so keeps the official server's shape."""
    return dates.now() if graph.dated else None


def _deleted(count: int, noun: str, missing: int, more: str = "") -> answers.Deleted:
    what = counted(count, noun, "entities" if noun == "entity" else "")
    message = f"Deleted {what}{more}." + (f" {missing} not found." if missing else "")
    return {"success": True, "message": message, "deleted": count, "notFound": []}
