import copy
import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphmind import GraphmindError, Memory
from graphmind.memory.merge import merge_files
from tests.memory.graphs import CALLS, DATING_CALLS, GRAPHS, NAMES, TEXTS, attempt, entity, relation, save
from tests.properties import examples

quick = examples(120)


def fresh(name="graph.json"):
    return Path(tempfile.mkdtemp(dir=".")) / name


def tidy(graph):
    """A memory on the graph, in a file as Graphmind writes it."""
    path = save(fresh(), **graph)
    path.write_bytes(Memory(path).export().encode())
    return Memory(path)


def unique(items):
    return list(dict.fromkeys(items))


class Model:
    """The rules, said as simply as they can be. A call that must fail raises KeyError."""

    def __init__(self):
        self.entities, self.relations = {}, []

    def part(self, names):
        return {
            "entities": [
                entity(name, *texts, kind=kind) for name, (kind, texts) in self.entities.items() if name in names
            ],
            "relations": [relation(*r) for r in self.relations if r[0] in names and r[1] in names],
        }

    def leading_out(self, names):
        found = self.entities.keys() & names
        return sorted(r for r in self.relations if (r[0] in found) != (r[1] in found))

    def create_entities(self, items):
        before = set(self.entities)
        for item in items:
            self.entities.setdefault(item["name"], (item["entityType"], unique(item["observations"])))
        return {"entities": self.part(set(self.entities) - before)["entities"]}

    def create_relations(self, items):
        triples = [tuple(item.values()) for item in items]
        [(self.entities[source], self.entities[target]) for source, target, _ in triples]
        new = [triple for triple in unique(triples) if triple not in self.relations]
        self.relations += new
        return {"relations": [relation(*triple) for triple in new]}

    def add_observations(self, items):
        results = []
        for item in items:
            texts = self.entities[item["entityName"]][1]
            new = [text for text in unique(item["contents"]) if text not in texts]
            texts += new
            results.append({"entityName": item["entityName"], "addedObservations": new})
        return {"results": results}

    def delete_entities(self, names):
        self.relations = [r for r in self.relations if r[0] not in names and r[1] not in names]
        return {"deleted": sum(self.entities.pop(name, None) is not None for name in names)}

    def delete_observations(self, items):
        deleted = 0
        for item in items:
            texts = self.entities.get(item["entityName"], ("", []))[1]
            deleted += len(set(texts) & set(item["observations"]))
            texts[:] = [text for text in texts if text not in item["observations"]]
        return {"deleted": deleted}

    def delete_relations(self, items):
        before = len(self.relations)
        self.relations = [r for r in self.relations if relation(*r) not in items]
        return {"deleted": before - len(self.relations)}

    def update_observation(self, name, old, new):
        if not new:
            raise KeyError(new)
        texts = self.entities[name][1]
        place = {text: place for place, text in enumerate(texts)}[old]
        texts[place : place + 1] = [] if new in texts and new != old else [new]
        return {}

    def rename_entity(self, name, new_name, merge):
        texts = self.entities[name][1]
        if new_name in self.entities and new_name != name:
            if not merge:
                raise KeyError(new_name)
            self.entities[new_name][1][:] = unique(self.entities[new_name][1] + texts)
            del self.entities[name]
        self.entities = {new_name if key == name else key: value for key, value in self.entities.items()}
        moved = [(*(new_name if end == name else end for end in r[:2]), r[2]) for r in self.relations]
        self.relations = unique(
            n
            for n, o in zip(moved, self.relations, strict=True)
            if (n == o or n not in self.relations) and (n[0] != n[1] or o[0] == o[1])
        )
        return {}


@quick
@given(
    st.sampled_from(["graph.json", "graph.jsonl"]),
    st.lists(CALLS, min_size=8, max_size=25),
    NAMES | TEXTS,
    st.lists(NAMES),
)
def test_random_calls_follow_the_model_of_the_rules(file, calls, query, names):
    model, memory = Model(), Memory(fresh(file))
    for tool, arguments in [("create_entities", ([entity("a", "x", "y"), entity("b")],)), *calls]:
        changed = copy.deepcopy(model)
        try:
            expected = getattr(changed, tool)(*arguments)
        except KeyError:
            with pytest.raises(GraphmindError):
                getattr(memory, tool)(*arguments)
        else:
            model = changed
            assert expected.items() <= getattr(memory, tool)(*arguments).items()
        assert memory.read_graph() == Memory(memory.path).read_graph() == model.part(model.entities)
        matching = [
            name
            for name, (kind, texts) in model.entities.items()
            if any(query.casefold() in text.casefold() for text in (name, kind, *texts))
        ]
        found = memory.search_nodes(query, suggest=False)
        assert sorted(tuple(each.values()) for each in found.pop("otherRelations", ())) == model.leading_out(matching)
        assert found.pop("otherRelationsTotal", 0) == len(model.leading_out(matching))
        assert found == model.part(matching)
        assert model.part(names).items() <= memory.open_nodes(names).items()
    assert memory.recall(query) == Memory(memory.path).recall(query)


@quick
@given(
    GRAPHS,
    st.lists(DATING_CALLS | st.sampled_from([("check", (True,)), ("undo_change", ())]), min_size=4, max_size=10),
    GRAPHS,
)
def test_undoing_each_change_restores_the_file_byte_for_byte(graph, calls, imported):
    memory = tidy(graph)
    befores = []
    for call in [*calls, ("import_graph", (save(fresh(), **imported),))]:
        before = memory.path.read_bytes()
        attempt(memory, call)
        if memory.path.read_bytes() != before:
            befores.append(before)
    assert Memory(memory.path).export() == memory.export()
    assert len(memory.memory_history(limit=100)["changes"]) == len(befores)
    for number in range(len(befores), 0, -1):
        memory.undo_change(number)
        assert memory.path.read_bytes() == befores[number - 1]


@quick
@given(GRAPHS, GRAPHS, st.lists(DATING_CALLS, max_size=5))
def test_a_merge_with_an_unchanged_side_gives_the_other_side(graph, unrelated, calls):
    base, edited = tidy(graph), tidy(graph)
    for call in calls:
        attempt(edited, call)
    for other in (edited.path, tidy(unrelated).path):
        expected = other.read_bytes()
        ours = tidy(graph).path
        assert merge_files(base.path, ours, other) == merge_files(base.path, other, base.path) == []
        assert ours.read_bytes() == other.read_bytes() == expected


@quick
@given(GRAPHS, st.lists(CALLS, max_size=6), st.lists(CALLS, max_size=6))
def test_a_merge_keeps_whatever_either_side_added(graph, our_calls, their_calls):
    def facts(memory):
        whole = memory.read_graph()
        texts = {(item["name"], text) for item in whole["entities"] for text in [None, *item["observations"]]}
        return texts | {tuple(item.values()) for item in whole["relations"]}

    base, ours, theirs = tidy(graph), tidy(graph), tidy(graph)
    for memory, calls in ((ours, our_calls), (theirs, their_calls)):
        for call in calls:
            attempt(memory, call)
    either = facts(ours) | facts(theirs)
    merge_files(base.path, ours.path, theirs.path)
    assert either - facts(base) <= facts(ours) <= either


@quick
@given(GRAPHS, st.integers(1, 4))
def test_paging_gives_each_entity_and_relation_once(graph, limit):
    memory = tidy(graph)
    pages = [memory.read_graph(limit)]
    while "nextCursor" in pages[-1]:
        pages.append(memory.read_graph(limit, pages[-1]["nextCursor"]))
    whole = memory.read_graph()
    assert all(len(page["entities"]) <= limit for page in pages)
    assert [item for page in pages for item in page["entities"]] == whole["entities"]
    assert sorted(json.dumps(item) for page in pages for item in page["relations"]) == sorted(
        map(json.dumps, whole["relations"])
    )
