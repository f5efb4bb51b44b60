"""This version and the real release 1.0 on one graph."""

import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from graphmind import Memory
from tests import first_release
from tests.memory.graphs import add, details, entity, record, relation, save
from tests.support import call, cli, refusal


class Server:
    """`graphmind mcp` on a file. Each tool is a method."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def __getattr__(self, tool):
        return lambda **arguments: self._portal.call(partial(call, self._client, tool, **arguments))

    def refusal(self, tool, **arguments):
        return self._portal.call(partial(refusal, self._client, tool, **arguments))

    def tool_names(self):
        return [tool.name for tool in self._portal.call(self._client.list_tools).tools]


@contextmanager
def serving(path, environment):
    arguments = ["-m", "graphmind", "mcp", "--file", str(path)]
    client = Client(StdioServerParameters(command=sys.executable, args=arguments, env=environment), mode="legacy")
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Server(portal, client)


@pytest.fixture(scope="module")
def old_environment(tmp_path_factory):
    return first_release.unpack(tmp_path_factory.mktemp("release"))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("shared") / "graph.json"


@pytest.fixture(scope="module")
def old(path, old_environment):
    with serving(path, old_environment) as server:
        assert "remember" not in server.tool_names()
        yield server


@pytest.fixture
def old_cli(path, old_environment):
    return partial(cli, env=old_environment | {"GRAPHMIND_FILE": str(path)})


@pytest.fixture
def memory(path):
    shutil.rmtree(path.with_name(".graph.json.local"), ignore_errors=True)
    return Memory(save(path))


@pytest.fixture
def dated(memory, clock):
    """Every kind of detail, and a different date on each fact."""
    save(memory.path, [entity("Db", "Port is 6432", "Port is 7000") | {"contradicted: Port is 6432": ["Port is 7000"]}])
    for name, fact, more in [
        ("Shop", "Uses Poetry", {}),
        ("Shop", "Never push to main", {"pin": True}),
        ("Shop", "Switched to uv", {"replaces": ["Uses Poetry"]}),
        ("Shop", "Sells anvils", {"relations": [{"to": "Db", "relationType": "uses"}]}),
        ("shop", "Opens at nine", {}),
        ("shop", "Opens at ten", {"replaces": ["Opens at nine"], "pin": True}),
    ]:
        clock.advance(days=1)
        memory.remember(name, [fact], **more)
    return memory


def all_details(path):
    """Each detail that this version reads in the file, whichever entity has it."""
    entities = json.loads(Memory(path).export())["entities"]
    return {key: value for each in entities for key, value in each.items() if ": " in key}


def without(found, text):
    return {key: value for key, value in found.items() if not key.endswith(f": {text}")}


def test_what_1_0_wrote_through_each_of_its_writes_is_read_and_undone_here(memory, old, old_cli, tmp_path):
    beginning = [entity("Zoë", "Lives in 東京") | {"by": "hand"}, entity("zoe", "Sings")]
    save(memory.path, beginning, [relation("Zoë", "Nobody")])
    memory.path.write_bytes(memory.export().encode())
    writes = [
        lambda: old_cli("memory", "check", "--fix"),
        lambda: old.create_entities(entities=[entity("Acme", "Anvils", "Rockets"), entity("Bob", "Bills")]),
        lambda: old.create_relations(relations=[relation("Zoë", "Acme"), relation("Bob", "Acme")]),
        lambda: old.add_observations(observations=[{"entityName": "Bob", "contents": ["Runs"]}]),
        lambda: old.update_observation(entityName="Bob", old="Bills", new="Pays"),
        lambda: old.delete_observations(deletions=[{"entityName": "Acme", "observations": ["Anvils"]}]),
        lambda: old.rename_entity(name="Bob", newName="Rob"),
        lambda: old.rename_entity(name="Rob", newName="Zoë", merge=True),
        lambda: old.delete_relations(relations=[relation("Zoë", "Acme")]),
        lambda: old_cli("memory", "import", save(tmp_path / "more.json", [entity("Acme", "Glue"), entity("Cy")])),
        lambda: old.delete_entities(entityNames=["Acme"]),
        lambda: old.undo_change(),
    ]
    befores = []
    for write in writes:
        befores.append(memory.path.read_bytes())
        write()
        assert memory.read_graph() == old.read_graph()
    assert memory.memory_history() == old.memory_history()
    for number in range(len(writes), 0, -1):
        memory.undo_change(number)
        assert memory.path.read_bytes() == befores[number - 1]


def test_1_0_reads_the_graph_and_the_history(dated, old):
    assert old.read_graph() == dated.read_graph()
    assert [change["tool"] for change in old.memory_history()["changes"]] == ["remember"] * 6


OLD_WRITES = {
    "create": ("create_entities", {"entities": [entity("Bob", "Bills")]}),
    "add": ("add_observations", {"observations": [{"entityName": "Shop", "contents": ["Ships abroad"]}]}),
    "link": ("create_relations", {"relations": [relation("Db", "Shop")]}),
    "unlink": ("delete_relations", {"relations": [relation("Shop", "Db", "uses")]}),
    "rename": ("rename_entity", {"name": "Shop", "newName": "Store"}),
    "unite": ("rename_entity", {"name": "shop", "newName": "Shop", "merge": True}),
}
OLD_REMOVALS = {
    "delete": ("delete_observations", {"deletions": [{"entityName": "Shop", "observations": ["Never push to main"]}]}),
    "correct": ("update_observation", {"entityName": "Shop", "old": "Never push to main", "new": "Ask for a review"}),
}
OTHER_OLD_WRITES = {
    "reword": ("update_observation", {"entityName": "Shop", "old": "Never push to main", "new": "Never push to main!"}),
    "delete a successor": (
        "delete_observations",
        {"deletions": [{"entityName": "shop", "observations": ["Opens at ten"]}]},
    ),
    "correct a successor": ("update_observation", {"entityName": "shop", "old": "Opens at ten", "new": "Opens at 11"}),
    "delete a rival": ("delete_observations", {"deletions": [{"entityName": "Db", "observations": ["Port is 7000"]}]}),
    "delete an entity": ("delete_entities", {"entityNames": ["Shop"]}),
}
EVERY_OLD_WRITE = OLD_WRITES | OLD_REMOVALS | OTHER_OLD_WRITES


@pytest.mark.parametrize(("tool", "arguments"), OLD_WRITES.values(), ids=OLD_WRITES)
def test_a_write_by_1_0_keeps_every_detail(dated, old, tool, arguments):
    before = all_details(dated.path)
    getattr(old, tool)(**arguments)
    assert all_details(dated.path) == before


@pytest.mark.parametrize(("tool", "arguments"), OLD_REMOVALS.values(), ids=OLD_REMOVALS)
def test_a_fact_that_1_0_removes_takes_only_its_own_details(dated, old, tool, arguments):
    before = all_details(dated.path)
    getattr(old, tool)(**arguments)
    assert all_details(dated.path) == without(before, "Never push to main")


@pytest.mark.parametrize("undoer", ["1.0", "this version", "this version, after another write"])
@pytest.mark.parametrize(("tool", "arguments"), EVERY_OLD_WRITE.values(), ids=EVERY_OLD_WRITE)
def test_an_undo_of_a_write_by_1_0_brings_every_detail_back(dated, old, tool, arguments, undoer):
    before = dated.export()
    getattr(old, tool)(**arguments)
    if undoer == "this version, after another write":
        dated.create_entities([entity("Passing")])
        dated.undo_change()
    old.undo_change(changeId=7) if undoer == "1.0" else dated.undo_change(7)
    assert dated.export() == before


NEW_WRITES = {
    "create": lambda memory: memory.remember("Bob", ["Bills"], pin=True),
    "add": lambda memory: memory.remember("Shop", ["Ships abroad"]),
    "replace": lambda memory: memory.remember("Shop", ["Sells glue"], replaces=["Sells anvils"]),
    "pin": lambda memory: memory.remember("Shop", ["Sells anvils"], pin=True),
    "unpin": lambda memory: memory.remember("Shop", ["Never push to main"], pin=False),
    "settle": lambda memory: memory.remember("Db", [], replaces=["Port is 7000"]),
    "correct": lambda memory: memory.update_observation("Shop", "Switched to uv", "Switched to pip"),
    "delete": lambda memory: memory.delete_observations([{"entityName": "shop", "observations": ["Opens at ten"]}]),
    "delete an entity": lambda memory: memory.delete_entities(["Shop"]),
    "unite": lambda memory: memory.rename_entity("shop", "Shop", merge=True),
    "undo": lambda memory: memory.undo_change(),
}


@pytest.mark.parametrize("write", NEW_WRITES.values(), ids=NEW_WRITES)
def test_1_0_undoes_and_redoes_a_change_made_here_with_every_detail(dated, old, write):
    before = dated.export()
    write(dated)
    after = dated.export()
    old.undo_change()
    assert dated.export() == before
    old.undo_change()
    assert dated.export() == after


def test_1_0_refuses_to_undo_a_replacement_once_the_entity_has_changed_again(dated, old):
    assert '"Shop" was edited' in old.refusal("undo_change", changeId=3)
    dated.undo_change(3)
    assert "Uses Poetry" in details(record(dated, "Shop"), "date")


def test_check_fix_of_1_0_unites_two_spellings_with_every_detail(dated, old_cli):
    before = all_details(dated.path)
    assert 'Merged "shop" into "Shop"' in old_cli("memory", "check", "--fix").stdout
    assert all_details(dated.path) == before


def branch(memory, tmp_path, name):
    return Memory(shutil.copyfile(memory.path, tmp_path / f"{name}.json"))


def test_an_import_by_1_0_keeps_the_details_of_both_graphs(dated, old_cli, tmp_path):
    other = Memory(tmp_path / "other.json")
    other.remember("Shop", ["Ships by sea"])
    other.remember("Shop", ["Ships by air"], replaces=["Ships by sea"], pin=True)
    expected = all_details(dated.path) | all_details(other.path)
    old_cli("memory", "import", other.path)
    assert all_details(dated.path) == expected


def test_the_merge_driver_of_1_0_keeps_the_details_of_both_branches(dated, old_cli, clock, tmp_path):
    ours, theirs = branch(dated, tmp_path, "ours"), branch(dated, tmp_path, "theirs")
    for side, new in ((ours, "Sells glue"), (theirs, "Sells rope")):
        clock.advance(days=1)
        side.remember("Shop", [new], replaces=["Sells anvils"], pin=True)
    expected = all_details(ours.path) | all_details(theirs.path)
    old_cli("memory", "merge", dated.path, ours.path, theirs.path)
    assert all_details(ours.path) == expected


def test_1_0_keeps_the_details_in_json_lines(dated, old_cli, tmp_path):
    (lines := tmp_path / "graph.jsonl").write_bytes(dated.export("jsonl").encode())
    old_cli("memory", "check", "--fix", "--file", lines)
    assert all_details(lines) == all_details(dated.path)


def test_both_versions_servers_write_to_one_file_at_once(dated, old, old_environment):
    def write_old(number):
        old.add_observations(observations=[{"entityName": "Shop", "contents": [f"Old {number}"]}])

    before, numbers = all_details(dated.path), range(25)
    with serving(dated.path, old_environment | {"PYTHONPATH": ""}) as new, ThreadPoolExecutor(2) as pool:
        writes = [
            pool.submit(write, number)
            for number in numbers
            for write in (write_old, lambda number: new.remember(entityName="Shop", facts=[f"New {number}"]))
        ]
        for write in writes:
            write.result()
    add(dated, "Db", "Done")
    after = all_details(dated.path)
    assert {f"{age} {number}" for age in ("Old", "New") for number in numbers} <= {*dated.observations_of(["Shop"])}
    assert before.items() <= after.items()
    assert after.keys() - before.keys() == {"date: Done", *(f"date: New {number}" for number in numbers)}
    assert [change["id"] for change in dated.memory_history(limit=100)["changes"]] == list(range(57, 0, -1))
