"""The wire: the opening answers, which come before the SDK has loaded, and lines that are not messages."""

import io
import json
import subprocess
import sys

import anyio
import pytest
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS, KNOWN_PROTOCOL_VERSIONS, MODERN_PROTOCOL_VERSIONS

from graphmind import Memory
from graphmind.mcp.declarations import instructions
from graphmind.mcp.launch import Opening
from graphmind.mcp.server import build_server
from graphmind.tools import GROUPS, offered
from graphmind.workspace import Workspace
from tests.support import DATA, GRAPHMIND, cli

CLIENT = {"name": "pipe", "version": "1"}
INITIALIZED = {"jsonrpc": "2.0", "method": "notifications/initialized"}
REVISION = "io.modelcontextprotocol/protocolVersion"


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def initialize(revision="2025-06-18", **changes):
    return request("initialize", **{"protocolVersion": revision, "capabilities": {}, "clientInfo": CLIENT} | changes)


def envelope(revision):
    if revision in HANDSHAKE_PROTOCOL_VERSIONS:
        return {"progressToken": 0}
    prefix = "io.modelcontextprotocol/"
    return {REVISION: revision, f"{prefix}clientCapabilities": {}, f"{prefix}clientInfo": CLIENT}


def greeting(revision):
    if revision in HANDSHAKE_PROTOCOL_VERSIONS:
        return [initialize(revision), INITIALIZED]
    return [request("server/discover", _meta=envelope(revision))]


def lines(messages):
    return "".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in messages)


def answers_of_opening(tools, messages):
    output = io.BytesIO()
    Opening(tools, instructions(Workspace(), tools)).serve(io.BytesIO(lines(messages).encode()), output)
    return [json.loads(line) for line in output.getvalue().splitlines()]


async def answers_of_sdk(tools, messages):
    server = build_server(Workspace(), tools)
    send, incoming = anyio.create_memory_object_stream()
    outgoing, receive = anyio.create_memory_object_stream()
    answers = []
    async with anyio.create_task_group() as tasks, send:
        tasks.start_soon(server.run, incoming, outgoing, server.create_initialization_options())
        for message in messages:
            await send.send(SessionMessage(jsonrpc_message_adapter.validate_python(message)))
            if "id" in message:
                answer = (await receive.receive()).message
                answers.append(answer.model_dump(mode="json", by_alias=True, exclude_unset=True))
    return answers


def answers_of_command(messages):
    return [json.loads(line) for line in cli("mcp", input=lines(messages)).stdout.splitlines()]


@pytest.mark.anyio
@pytest.mark.parametrize("revision", KNOWN_PROTOCOL_VERSIONS)
@pytest.mark.parametrize(("group", "read_only"), [*((group, False) for group in GROUPS), ("all", True)])
async def test_the_opening_answers_equal_the_sdks(revision, group, read_only):
    tools = offered(group, read_only)
    lists = ["tools/list"] if group == "runs" else ["tools/list", "resources/list", "resources/templates/list"]
    messages = [*greeting(revision), *(request(method, id=method, _meta=envelope(revision)) for method in lists)]
    assert answers_of_opening(tools, messages) == await answers_of_sdk(tools, messages)


@pytest.mark.parametrize(
    ("before", "last"),
    [
        ([], initialize("2099-01-01")),
        ([], initialize(clientInfo={"name": "no version"})),
        ([], initialize(capabilities=None)),
        ([], initialize() | {"id": None}),
        ([], request("tools/list")),
        ([], request("server/discover", _meta=envelope("2099-01-01"))),
        ([], request("server/discover", _meta={REVISION: "2026-07-28"})),
        ([initialize()], initialize()),
        ([initialize()], request("tools/list", cursor="x")),
        ([initialize()], request("tools/list", _meta=envelope("2026-07-28"))),
        (greeting("2026-07-28"), initialize()),
        (greeting("2026-07-28"), request("tools/list")),
    ],
)
def test_what_is_unusual_is_left_to_the_sdk(before, last):
    assert len(answers_of_opening(offered(), [*before, last])) == len(before)


@pytest.mark.anyio
@pytest.mark.parametrize("client", ["claude-code", "codex", "gemini-cli"])
async def test_all_that_a_real_assistant_asks_before_its_first_call_is_answered_at_once(client):
    messages = [json.loads(line) for line in (DATA / "openings" / f"{client}.jsonl").read_text().splitlines()]
    assert answers_of_opening(offered(), messages) == await answers_of_sdk(offered(), messages)


def test_the_tool_list_waits_for_nothing_that_is_slow_to_import():
    program = "import sys, graphmind.cli.mcp, graphmind.mcp.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    slow = {"mcp", "mcp_types", "pydantic", "anyio", "numpy", "starlette", "rich", "genai_prices"}
    assert slow.union(["graphmind.redaction", "graphmind.runs.store"]).intersection(loaded) == set()


@pytest.mark.parametrize("revision", [HANDSHAKE_PROTOCOL_VERSIONS[-1], MODERN_PROTOCOL_VERSIONS[-1]])
def test_the_sdk_takes_over_knowing_the_client_and_answers_nothing_twice(revision):
    arguments = {"entities": [{"name": "A", "entityType": "t"}]}
    write = request("tools/call", name="create_entities", arguments=arguments, _meta=envelope(revision))
    answers = answers_of_command([*greeting(revision), write])
    assert len(answers) == 2
    assert answers[1]["result"]["structuredContent"]["entities"][0]["name"] == "A"
    assert Memory().memory_history()["changes"][0]["client"] == "pipe"


def test_each_malformed_line_gets_its_error_and_the_server_goes_on():
    malformed = {
        '{"jsonrpc": "2.0", "id": 3, "method": "tools/li': (None, -32700),
        "hello": (None, -32700),
        "[" * 100_000: (None, -32700),
        "[]": (None, -32600),
        json.dumps([request("ping")]): (None, -32600),
        "42": (None, -32600),
        '{"jsonrpc": "2.0", "id": 4}': (4, -32600),
        '{"jsonrpc": "2.0", "id": "\\ud800"}': (None, -32600),
        '{"jsonrpc": "2.0", "method": 1}': (None, -32600),
        '{"id": 5, "method": "ping"}': (5, -32600),
        '{"jsonrpc": "2.0", "id": 6, "method": "ping", "params": 1}': (6, -32600),
    }
    *errors, greeted = answers_of_command([*malformed, "", " \r", "\ufeff" + json.dumps(initialize())])
    assert [(each["id"], each["error"]["code"]) for each in errors] == list(malformed.values())
    assert greeted["result"]["serverInfo"]["name"] == "graphmind"


def test_bytes_that_are_not_text_get_a_parse_error():
    done = subprocess.run([*GRAPHMIND, "mcp"], input=b"\xff\xfe\x00\n", capture_output=True, check=True)
    assert json.loads(done.stdout)["error"]["code"] == -32700
