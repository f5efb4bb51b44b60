"""Short ways to write graphs, and random calls on them."""

import json
from contextlib import suppress

from hypothesis import strategies as st

from graphmind import InputError, NotFoundError


def entity(name, *observations, kind="thing"):
    return {"name": name, "entityType": kind, "observations": list(observations)}


def relation(source, target, kind="knows"):
    return {"from": source, "to": target, "relationType": kind}


def add(memory, name, *contents):
    return memory.add_observations([{"entityName": name, "contents": list(contents)}])


def names_in(answer):
    return [item["name"] for item in answer["entities"]]


def record(memory, name):
    """The entity as its file holds it."""
    return next(item for item in json.loads(memory.path.read_bytes())["entities"] if item["name"] == name)


def details(record, kind):
    """The values of a record's keys of one kind, such as "date", by their facts."""
    return {key.partition(": ")[2]: value for key, value in record.items() if key.startswith(kind) and ": " in key}


def save(path, entities=(), relations=(), **more):
    path.write_text(json.dumps({**more, "entities": list(entities), "relations": list(relations)}), "utf-8")
    return path


NAMES = st.sampled_from(["a", "A", "b", "Straße", "名"])
TEXTS = st.sampled_from(["x", "X", "y", "STRASSE", 'q"\\\n', ""])
KINDS = st.sampled_from(["t", "u"])


def _some(strategy):
    return st.lists(strategy, max_size=4)


ENTITIES = _some(st.fixed_dictionaries({"name": NAMES, "entityType": KINDS, "observations": _some(TEXTS)}))
RELATIONS = _some(st.builds(relation, NAMES, NAMES, KINDS))
_ARGUMENTS = {
    "create_entities": [ENTITIES],
    "create_relations": [RELATIONS],
    "add_observations": [_some(st.fixed_dictionaries({"entityName": NAMES, "contents": _some(TEXTS)}))],
    "delete_entities": [st.lists(NAMES, max_size=2)],
    "delete_observations": [_some(st.fixed_dictionaries({"entityName": NAMES, "observations": _some(TEXTS)}))],
    "delete_relations": [RELATIONS],
    "update_observation": [NAMES, TEXTS, TEXTS],
    "rename_entity": [NAMES, NAMES, st.booleans()],
}
CALLS = st.one_of(st.tuples(st.just(tool), st.tuples(*arguments)) for tool, arguments in _ARGUMENTS.items())
_REMEMBER = st.tuples(
    NAMES, _some(TEXTS), st.none() | KINDS, st.none(), st.lists(TEXTS, max_size=1), st.none() | st.booleans()
)
DATING_CALLS = (
    CALLS | st.tuples(st.just("remember"), _REMEMBER) | st.tuples(st.just("remember"), st.tuples(NAMES, _some(TEXTS)))
)


def _annotated(items):
    notes = st.dictionaries(st.sampled_from(["by", "at"]), st.integers(0, 1))
    return st.tuples(items, notes).map(lambda pair: [item | pair[1] for item in pair[0]])


# Untidy as files are: with repeats, dangling relations and the keys of other programs.
GRAPHS = st.fixed_dictionaries(
    {
        "entities": st.tuples(_annotated(ENTITIES), _annotated(ENTITIES)).map(lambda pair: pair[0] + pair[1]),
        "relations": st.tuples(_annotated(RELATIONS), RELATIONS).map(lambda pair: pair[0] + pair[1]),
    }
)


def attempt(memory, call):
    tool, arguments = call
    with suppress(InputError, NotFoundError):
        getattr(memory, tool)(*arguments)
