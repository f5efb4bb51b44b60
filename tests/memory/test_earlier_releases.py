"""What the real releases 1.0 and 1.1 wrote is read and undone by this version."""

import json
import shutil
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from graphmind import Memory
from tests import first_release
from tests.memory.graphs import entity, relation, save
from tests.support import call, cli


class Server:
    """`graphmind mcp` on a file. Each tool is a method."""

    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def __getattr__(self, tool):
        return lambda **arguments: self._portal.call(partial(call, self._client, tool, **arguments))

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


WRITES = """
memory.remember("Bob", ["Bills"], pin=True)
memory.remember("Shop", ["Ships abroad"])
memory.remember("Shop", ["Sells glue"], replaces=["Sells anvils"])
memory.remember("Shop", ["Sells glue"], pin=True)
memory.remember("Shop", ["Never push to main"], pin=False)
memory.remember("Db", [], replaces=["Port is 7000"])
memory.update_observation("Shop", "Switched to uv", "Switched to pip")
memory.delete_observations([{"entityName": "shop", "observations": ["Opens at ten"]}])
memory.rename_entity("shop", "Shop", merge=True)
memory.delete_entities(["Shop"])
memory.undo_change()
""".strip().splitlines()


@pytest.mark.parametrize("purged", [False, True], ids=["as written", "after a purge has rewritten the history"])
def test_what_1_1_wrote_is_shown_and_undone_here_with_every_detail(dated, tmp_path, purged):
    shutil.rmtree(dated.path.with_name(".graph.json.local"))
    steps = "".join(f"befores.append(memory.export()); {write}\n" for write in WRITES)
    program = f"import json, graphmind; memory, befores = graphmind.Memory({str(dated.path)!r}), []\n{steps}"
    program += "print(json.dumps([befores, memory.memory_history()]))"
    environment = first_release.unpack(tmp_path / "1.1", "7da6c87")
    befores, history = json.loads(subprocess.check_output([sys.executable, "-c", program], env=environment))
    history["changes"][-6]["settled"] = True  # 1.1 did not say that the change to Db ends a contradiction.
    assert dated.memory_history() == history
    if purged:
        dated.create_entities([entity("Passing")])
        dated.undo_change()
        assert dated.purge_matching("Passing")["changes"] == 2
    for number in range(len(WRITES), 0, -1):
        dated.undo_change(number)
        assert dated.export() == befores[number - 1]
