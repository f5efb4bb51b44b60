import json
import subprocess
from pathlib import Path

import anyio
import pytest
from mcp import Client
from mcp.shared.exceptions import MCPError

from graphmind import Memory
from graphmind.mcp import build_server
from graphmind.tools import offered
from graphmind.workspace import Workspace
from tests.memory.graphs import entity, relation, save
from tests.support import GRAPHMIND, call, cli, mcp_client, node_package, refusal

pytestmark = pytest.mark.anyio

URI = "memory://knowledge-graph"
FACT = {"entityName": "Alice", "contents": ["Plays oboe"]}
# Every memory tool, in an order in which each succeeds.
SESSION = [
    ("create_entities", {"entities": [entity("Alice", "Lives in Zürich"), entity("Bob")]}),
    ("create_relations", {"relations": [relation("Alice", "Bob")]}),
    ("add_observations", {"observations": [FACT]}),
    ("update_observation", {"entityName": "Alice", "old": "Plays oboe", "new": "Plays flute"}),
    ("rename_entity", {"name": "Bob", "newName": "Rob"}),
    ("search_nodes", {"query": "ZÜRICH"}),
    ("open_nodes", {"names": ["Rob"], "depth": 1}),
    ("recall", {"query": "What does Alice play?"}),
    ("delete_observations", {"deletions": [{"entityName": "Alice", "observations": ["Plays flute"]}]}),
    ("delete_relations", {"relations": [relation("Alice", "Rob")]}),
    ("undo_change", {}),
    ("delete_entities", {"entityNames": ["Nobody"]}),
    ("remember", {"entityName": "Alice", "facts": ["Lives in Zürich"], "pin": True}),
    ("brief", {}),
    ("memory_history", {"entityName": "Rob"}),
    ("read_graph", {}),
]
OUTCOME = {"entities": [entity("Alice", "Lives in Zürich"), entity("Rob")], "relations": [relation("Alice", "Rob")]}


def in_process(group="all", read_only=False):
    return Client(build_server(Workspace(), offered(group, read_only)), mode="legacy")


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_the_python_client_drives_every_tool_on_both_protocol_eras(mode):
    async with mcp_client("--tools", "memory", mode=mode) as client:
        assert (client.protocol_version >= "2026-07-28") == (mode == "auto")
        assert str(Memory().path) in client.instructions
        assert {tool.name for tool in (await client.list_tools()).tools} == dict(SESSION).keys()
        answers = [await call(client, tool, **arguments) for tool, arguments in SESSION]
        assert answers[-1] == json.loads((await client.read_resource(URI)).contents[0].text) == OUTCOME

        traceparent = f"00-{'ab' * 16}-{'cd' * 8}-01"
        await client.call_tool("add_observations", {"observations": [FACT]}, meta={"traceparent": traceparent})
        traced, plain = (await call(client, "memory_history", limit=2))["changes"]
        assert traced["client"] == "mcp"
        assert traced["link"] == f"http://127.0.0.1:4747/#/run/run_{'ab' * 16}"
        assert "link" not in plain


def typescript(command, calls):
    node_package("@modelcontextprotocol/sdk")
    script = Path(__file__).with_name("client.mjs")
    done = subprocess.run(["node", script, json.dumps([command, calls])], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def test_the_typescript_client_accepts_every_result_and_the_server_is_quiet():
    session, noise = typescript([*GRAPHMIND, "mcp"], SESSION)
    assert session["tools"] == list(offered())
    assert session["answers"][-1] == session["resource"] == OUTCOME
    assert noise == ""


def test_the_official_server_and_this_one_take_turns_on_one_file(monkeypatch, tmp_path):
    official = ["node", str(node_package("@modelcontextprotocol/server-memory") / "dist" / "index.js")]
    monkeypatch.setenv("MEMORY_FILE_PATH", str(tmp_path / "memory.json"))
    typescript(official, SESSION[:2])
    Memory().rename_entity("Bob", "Rob")
    assert typescript(official, SESSION[-1:])[0]["answers"] == [OUTCOME]


def test_requests_from_a_pipe_that_closes_are_all_answered():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "pipe", "version": "1"}}
    messages = [
        {"id": 0, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        *(
            {"id": n, "method": "tools/call", "params": {"name": t, "arguments": a}}
            for n, (t, a) in enumerate(SESSION[:5], 1)
        ),
    ]
    done = cli("mcp", input="".join(json.dumps({"jsonrpc": "2.0", **message}) + "\n" for message in messages))
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [answer["id"] for answer in answers if not answer["result"].get("isError")] == list(range(6))
    assert done.stderr == ""


async def test_four_servers_with_ten_calls_in_flight_each_lose_nothing():
    memory = Memory(save(Memory().path, [entity("Alice")]))

    async def serve(server):
        async def write(lane):
            for number in range(3):
                await call(
                    client, "add_observations", observations=[FACT | {"contents": [f"{server} {lane} {number}"]}]
                )

        async with mcp_client() as client, anyio.create_task_group() as lanes:
            for lane in range(10):
                lanes.start_soon(write, lane)

    async with anyio.create_task_group() as servers:
        for server in range(4):
            servers.start_soon(serve, server)
    assert len(memory.observations_of(["Alice"])) == 120
    assert [change["id"] for change in memory.memory_history(limit=200)["changes"]] == list(range(120, 0, -1))


async def test_writes_in_flight_are_made_in_the_order_sent():
    save(Memory().path, [entity("Alice")])
    async with in_process() as client, anyio.create_task_group() as calls:
        for number in range(40):
            calls.start_soon(
                client.call_tool, "add_observations", {"observations": [FACT | {"contents": [str(number)]}]}
            )
    assert Memory().observations_of(["Alice"]) == [str(number) for number in range(40)]


async def test_schemas_are_plain_and_small_and_annotations_true():
    def check(schema):
        assert not {"$schema", "$ref", "$defs", "anyOf"} & schema.keys()
        assert schema["type"] in ("object", "array", "string", "integer", "number", "boolean")
        parts = {"object": lambda: schema["properties"].values(), "array": lambda: [schema["items"]]}
        for part in parts.get(schema["type"], list)():
            check(part)

    async with in_process() as client:
        tools = (await client.list_tools()).tools
    for tool in tools:
        check(tool.input_schema)
        assert tool.annotations.open_world_hint is False
        writes = tool.name.startswith(("create", "add", "delete", "update", "rename", "undo", "remember"))
        assert tool.annotations.read_only_hint is not writes
    assert (
        len(json.dumps([{"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tools]))
        < 13_000
    )


async def test_arguments_are_understood_as_real_clients_send_them():
    async with in_process() as client:
        item = {"type": "entity", "name": "A", "entityType": "t", "observations": '["x"]'}
        await call(client, "create_entities", entities=json.dumps([item, entity("B") | {"observations": None}]))
        assert len((await call(client, "read_graph", limit="1", cursor=None))["entities"]) == 1
        graph = (await client.call_tool("read_graph")).structured_content
    assert graph["entities"] == [entity("A", "x", kind="t"), entity("B")]


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("create_entities", {}, "missing required argument `entities`"),
        ("create_entities", {"entities": [{"name": "A", "entityType": "t", "observation": ["x"]}]}, "`observation`"),
        (
            "open_nodes",
            {"names": 7},
            "It takes {names: [string], depth?: integer, scope?: personal | private | project}",
        ),
        ("recall", {"query": "a", "limt": 3}, "unknown argument `limt`"),
        ("recall", {"query": "a", "limit": 0}, "`limit`"),
        ("add_observations", {"observations": [FACT]}, 'No entity is named "Alice"'),
    ],
)
async def test_a_bad_argument_is_named_and_changes_nothing(tmp_path, tool, arguments, cause):
    async with in_process() as client:
        assert cause in await refusal(client, tool, **arguments)
    assert list(tmp_path.iterdir()) == []


async def test_the_server_starts_on_a_broken_file_and_recovers():
    Memory().path.write_text('{"entities": [\n,')
    async with in_process() as client:
        assert "line 2" in await refusal(client, "read_graph")
        with pytest.raises(MCPError, match="line 2"):
            await client.read_resource(URI)
        save(Memory().path, **OUTCOME)
        assert await call(client, "read_graph") == OUTCOME


async def test_read_only_offers_no_write_and_its_tools_touch_nothing(tmp_path):
    before = save(Memory().path, **OUTCOME).read_bytes()
    async with mcp_client("--read-only") as client:
        tools = (await client.list_tools()).tools
        assert all(tool.annotations.read_only_hint for tool in tools)
        for tool in tools:
            await client.call_tool(tool.name, dict(SESSION).get(tool.name))
        with pytest.raises(MCPError, match="Unknown tool 'create_entities'"):
            await client.call_tool(*SESSION[0])
        assert "create_entities" not in client.instructions
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


async def test_the_run_tools_alone_show_nothing_of_the_graph():
    async with in_process("runs") as client:
        assert client.server_capabilities.resources is None
        assert "graphmind.json" not in client.instructions


@pytest.mark.filterwarnings("ignore::mcp.shared.exceptions.MCPDeprecationWarning")
async def test_each_connection_has_its_own_subscription():
    server = build_server(Workspace(), offered())
    heard = {name: anyio.Semaphore(0) for name in ("stays", "leaves")}

    def listener(name):
        async def handle(message):
            assert message.params.uri == URI
            heard[name].release()

        return Client(server, mode="legacy", message_handler=handle)

    async with listener("stays") as stays, listener("leaves") as leaves:
        await leaves.subscribe_resource(URI)
        await stays.subscribe_resource(URI)
        await leaves.unsubscribe_resource(URI)
        with anyio.fail_after(20):
            await call(leaves, "create_entities", entities=[entity("A")])
            await heard["stays"].acquire()
            save(Memory().path, **OUTCOME)
            await heard["stays"].acquire()
        assert heard["leaves"].value == 0
        with pytest.raises(MCPError, match="Unknown resource"):
            await stays.subscribe_resource("memory://other")


async def test_a_listener_on_the_stateless_revision_hears_of_another_process_writing():
    async with mcp_client(mode="auto") as client, client.listen(resource_subscriptions=[URI]) as events:
        Memory().create_entities([entity("A")])
        with anyio.fail_after(20):
            assert (await anext(events)).uri == URI
