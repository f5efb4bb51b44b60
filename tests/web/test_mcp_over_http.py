"""Many assistants sharing one server."""

import http.client
import json
import subprocess
import threading
from contextlib import asynccontextmanager, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import anyio
import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.serving import Served
from tests.support import call, node_package

WITH_TOKEN = {"GRAPHMIND_TOKEN": "a-long-team-token"}
# The other scenarios call tools, prompts and resources that only the suite's own example server has.
SCENARIOS = [
    "server-initialize",
    "ping",
    "tools-list",
    "resources-list",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
]


@asynccontextmanager
async def connected(server, mode="legacy"):
    async with (
        httpx2.AsyncClient(headers=server.credentials, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


@pytest.mark.anyio
async def test_twenty_clients_write_to_one_graph_and_nothing_is_lost():
    async def write(number):
        async with connected(server, ["legacy", "auto"][number % 2]) as client:
            await call(client, "create_entities", entities=[{"name": "Team", "entityType": "team"}])
            for fact in range(5):
                await call(
                    client, "add_observations", observations=[{"entityName": "Team", "contents": [f"{number}.{fact}"]}]
                )

    with Served(env=WITH_TOKEN) as server:
        async with anyio.create_task_group() as clients:
            for number in range(20):
                clients.start_soon(write, number)
    (team,) = json.loads(Path("graphmind.json").read_text())["entities"]
    assert sorted(team["observations"]) == sorted(f"{number}.{fact}" for number in range(20) for fact in range(5))


@pytest.mark.anyio
@pytest.mark.parametrize(("flags", "has_memory"), [(["--tools", "runs"], False), (["--read-only"], True)])
async def test_the_flags_choose_the_tools_as_they_do_for_stdio(flags, has_memory):
    with Served(*flags, env=WITH_TOKEN) as server:
        async with connected(server) as client:
            offered = (await client.list_tools()).tools
            assert (await call(client, "list_runs"))["total"] == 0
    assert all(tool.annotations.read_only_hint for tool in offered)
    assert ("read_graph" in [tool.name for tool in offered]) == has_memory


@contextmanager
def relay(server):
    """The suite cannot send a token, so this adds it to requests that are addressed to the relay itself."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            own = self.headers["host"] == f"127.0.0.1:{self.server.server_port}"
            upstream = http.client.HTTPConnection("127.0.0.1", server.port)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            upstream.request(self.command, self.path, body, dict(self.headers) | (server.credentials if own else {}))
            reply = upstream.getresponse()
            self.send_response_only(reply.status)
            for name, value in reply.getheaders():
                if name.lower() not in ("transfer-encoding", "connection"):
                    self.send_header(name, value)
            self.end_headers()
            with suppress(OSError, http.client.HTTPException):
                while chunk := reply.read1():
                    self.wfile.write(chunk)
            upstream.close()

        do_GET = do_DELETE = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{listener.server_port}/mcp"
        listener.shutdown()


@pytest.mark.slow
def test_the_applicable_conformance_scenarios_pass():
    suite = node_package("@modelcontextprotocol/conformance") / "dist/index.js"
    with Served(env=WITH_TOKEN) as server, relay(server) as url:
        for scenario in SCENARIOS:
            done = subprocess.run(
                [
                    "node",
                    "--import",
                    Path(__file__).with_name("node20.mjs"),
                    suite,
                    "server",
                    "--url",
                    url,
                    "--scenario",
                    scenario,
                ],
                capture_output=True,
                text=True,
            )
            assert done.returncode == 0, done.stdout + done.stderr
            assert "SUCCESS" in done.stdout, done.stdout + done.stderr
