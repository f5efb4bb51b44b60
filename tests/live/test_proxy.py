import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

from tests.support import GRAPHMIND, cli, eventually, node_package

PROXY = [*GRAPHMIND, "mcp-proxy", "--"]
SCRIPTED = [sys.executable, str(Path(__file__).with_name("scripted_server.py"))]
ECHO = [sys.executable, "-c", "import shutil, sys; shutil.copyfileobj(sys.stdin.buffer, sys.stdout.buffer)"]


def everything():
    return ["node", str(node_package("@modelcontextprotocol/server-everything") / "dist" / "index.js")]


def client(command, mode="legacy", **options):
    return Client(
        StdioServerParameters(command=command[0], args=command[1:], env=dict(os.environ)), mode=mode, **options
    )


def tapped(command, name):
    """Copies what goes in and out of the command to two files."""
    return ["sh", "-c", f'tee {name}.in | "$@" | tee {name}.out', "sh", *command]


def call(tool, id=1):
    return json.dumps({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool}}) + "\n"


@contextmanager
def proxied(command):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*PROXY, *command], **pipes, text=True, bufsize=1) as proxy:
        try:
            yield proxy
            proxy.stdin.close()
            proxy.wait(30)
        finally:
            proxy.kill()


async def sample(_context, _params):
    return types.CreateMessageResult(role="assistant", model="tiny", content=types.TextContent(text="Hi"))


def assert_same_bytes():
    for way in "in", "out":
        assert Path(f"client.{way}").read_bytes() == Path(f"server.{way}").read_bytes() != b""


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_real_client_and_server_exchange_the_same_bytes(history, mode):
    command = tapped([*PROXY, *tapped(everything(), "server")], "client")
    async with client(command, mode, sampling_callback=sample) as session:
        assert (await session.call_tool("echo", {"message": "héllo"})).content[0].text == "Echo: héllo"
        assert (await session.call_tool("get-sum", {"a": "one"})).is_error
        await session.call_tool("trigger-sampling-request", {"prompt": "Greet me"})
        await session.get_prompt("simple-prompt")
        await session.read_resource("demo://resource/dynamic/text/1")
    assert_same_bytes()
    eventually(lambda: history.runs(status="ok"))
    parents = history.parents()
    nodes = "tool:echo llm:sampling prompt:simple-prompt resource:demo://resource/dynamic/text/1 custom:initialize"
    assert {parents[node] for node in nodes.split()} == {"server:mcp-servers/everything"}
    assert history.call("tool:echo")["input"] == {"message": "héllo"}
    assert history.call("llm:sampling")["model"] == "tiny"
    assert "Starting" in history.call("server:mcp-servers/everything")["output"]["stderr"]
    assert ("tool:get-sum", "ToolError") in [error[:2] for error in history.errors()]


@pytest.mark.anyio
@pytest.mark.parametrize(("mode", "greeting"), [("legacy", "initialize"), ("auto", "server/discover")])
async def test_our_own_server_is_recorded_on_both_eras(history, mode, greeting):
    async with client(tapped([*PROXY, *tapped([*GRAPHMIND, "mcp"], "server")], "client"), mode) as session:
        await session.call_tool("search_nodes", {"query": "coffee"})
    assert_same_bytes()
    eventually(lambda: history.runs(status="ok"))
    assert history.parents()[f"custom:{greeting}"] == "server:graphmind"
    assert history.call("tool:search_nodes")["output"]["structuredContent"]["entities"] == []


def test_any_bytes_pass_whatever_becomes_of_the_recording(history, tmp_path):
    odd = (
        b'\xff\xfe\r\n\n{"jsonrpc":"2.0",  "method":"log","params":{"half":"\\ud83d"}}\r\n[[[\n'
        + b"[" * 9999
        + b"\nend"
    )
    for db in tmp_path / "runs.db", tmp_path, "mysql://here":
        done = subprocess.run([*PROXY[:-1], "--db", db, *ECHO], input=odd, capture_output=True)
        assert done.returncode == 0
        assert done.stdout == odd
    assert [each["input"] for each in history.calls("custom:log")] == [{"half": "\ufffd"}] * 2


def test_a_message_with_nan_is_recorded_as_intake_would(history):
    line = b'{"jsonrpc": "2.0", "method": "log", "params": {"mean": NaN, "most": Infinity, "count": 0}}\n'
    assert subprocess.run([*PROXY, *ECHO], input=line, capture_output=True).stdout == line
    assert [each["input"] for each in history.calls("custom:log")] == [{"mean": None, "most": None, "count": 0}] * 2


def test_a_line_over_the_limit_passes_unrecorded(history):
    long = call("x" * 65 * 1024 * 1024).encode() + call("short").encode()
    assert subprocess.run([*PROXY, *ECHO], input=long, capture_output=True).stdout == long
    assert history.run()["incomplete"] is True
    assert history.errors() == []


def test_each_kind_of_failure_is_recorded(db, history):
    requests = "".join(call(tool, id) for id, tool in enumerate(["fine", "refuse", "fail", "chatter", "crash"]))
    done = cli("mcp-proxy", "--", *SCRIPTED, "--api-key", "hunter2", input=requests, code=1)
    assert len(done.stdout.splitlines()) == 5
    assert done.stderr == "out of coffee\n"
    assert sorted(history.errors()) == [
        ("custom:stdout", "NotJsonRpc", "A line on stdout is not JSON-RPC: Listening..."),
        (
            "tool:crash",
            "Unanswered",
            "The request got no answer. The server exited with code 1. Its last words: out of coffee",
        ),
        ("tool:fail", "ToolError", "declined 3"),
        ("tool:refuse", "InvalidParams", "no such order"),
    ]
    assert history.run()["status"] == "error"
    assert history.run()["app"] == "scripted_server"
    assert history.call("server:scripted_server")["input"]["command"][-2:] == ["--api-key", "[redacted]"]


def test_a_server_that_dies_at_start_is_recorded_with_its_words(history):
    greeting = '{"jsonrpc": "2.0", "id": 0, "method": "initialize"}\n'
    cli("mcp-proxy", "--name", "notes", sys.executable, "-m", "missing_module", input=greeting, code=1)
    ((node, name, message),) = history.errors()
    assert node == "server:notes"
    assert name == "ServerExited"
    assert message.endswith("No module named missing_module")


def test_a_command_that_does_not_exist_exits_127(history):
    assert "Cannot run 'no-such-server'" in cli("mcp-proxy", "--", "no-such-server", input="", code=127).stderr
    assert [error[:2] for error in history.errors()] == [("server:no-such-server", "CommandNotFound")]


def test_a_signal_reaches_the_server_and_ends_the_proxy_as_it_ends_the_server(history):
    with proxied(SCRIPTED) as proxy:
        proxy.stdin.write(call("fine"))
        proxy.stdout.readline()
        proxy.terminate()
        assert proxy.wait(30) == -signal.SIGTERM
    assert history.run()["status"] == "aborted"
    assert history.errors() == []


def test_the_proxy_ends_with_the_server_though_the_client_and_a_grandchild_stay(history):
    with proxied(["sh", "-c", "exec 3<&0; cat <&3 & echo last words >&2; exit 3"]) as proxy:
        assert proxy.wait(30) == 3
        assert proxy.stderr.read() == "last words\n"
    assert [error[1] for error in history.errors()] == ["ServerExited"]


@pytest.mark.anyio
async def test_sampling_inside_a_result_is_recorded_on_the_stateless_revision(history):
    server = """
import anyio
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

async def call_tool(_, params):
    if params.input_responses:
        return types.CallToolResult(content=[params.input_responses["joke"].content])
    asked = types.CreateMessageRequestParams(messages=[], max_tokens=9)
    return types.InputRequiredResult(input_requests={"joke": types.CreateMessageRequest(params=asked)})

async def list_tools(*_):
    return types.ListToolsResult(tools=[])

async def main():
    server = Server("jester", on_call_tool=call_tool, on_list_tools=list_tools)
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())

anyio.run(main)
"""
    async with client([*PROXY, sys.executable, "-c", server], "auto", sampling_callback=sample) as session:
        assert (await session.call_tool("amuse", {})).content[0].text == "Hi"
    eventually(lambda: history.runs(status="ok"))
    sampled = history.call("llm:sampling")
    assert sampled["input"]["maxTokens"] == 9
    assert sampled["output"]["content"]["text"] == "Hi"
    assert sampled["model"] == "tiny"


def test_a_cancelled_request_is_no_failure(history):
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    cli("mcp-proxy", *SCRIPTED, input=call("ignore") + json.dumps(cancel) + "\n")
    assert history.run()["status"] == "ok"
    assert history.call("tool:ignore")["status"] == "aborted"


def test_the_proxy_does_not_import_the_mcp_sdk():
    command = [sys.executable, "-X", "importtime", *PROXY[1:], *SCRIPTED]
    imports = subprocess.run(command, input=call("fine"), capture_output=True, text=True).stderr
    loaded = {line.split()[-1].partition(".")[0] for line in imports.splitlines()}
    assert "msgspec" in loaded
    assert not loaded & {"mcp", "mcp_types", "pydantic", "starlette"}


def test_a_paused_request_obeys_each_action_while_others_pass(debugger, history):
    debugger.steer("break", name="fail", point="error")
    debugger.steer("break", name="slow")
    with proxied(SCRIPTED) as proxy:

        def reply():
            return json.loads(proxy.stdout.readline())

        proxy.stdin.write(call("slow", 1) + call("fine", 2))
        assert reply()["id"] == 2
        debugger.resume()
        assert reply()["result"]["content"][0]["text"] == "call 2"
        proxy.stdin.write(call("fail", 3))
        assert debugger.resume("retry")["error"]["message"] == "declined 3"
        debugger.resume()
        assert reply()["result"]["content"][0]["text"] == "declined 4"
        proxy.stdin.write(call("fail", 4))
        debugger.resume("inject", output="fixed")
        assert reply()["result"]["content"] == [{"type": "text", "text": "fixed"}]
        proxy.stdin.write(call("slow", 5))
        debugger.resume("abort")
        assert "Aborted" in reply()["error"]["message"]
    outcomes = [
        (each["status"], "injected" in each) for node in ("fail", "slow") for each in history.calls(f"tool:{node}")
    ]
    assert outcomes == [("error", False), ("error", False), ("ok", True), ("ok", False), ("aborted", False)]


@pytest.mark.anyio
@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_a_real_client_accepts_a_bare_injected_value(debugger, mode):
    for kind in "tool", "resource", "prompt":
        debugger.steer("break", kind=kind)
    graph = {"entities": [], "relations": []}

    def inject():
        for output in graph, "text", "question":
            debugger.resume("inject", output=output)

    async with client([*PROXY, *GRAPHMIND, "mcp"], mode) as session, anyio.create_task_group() as group:
        group.start_soon(anyio.to_thread.run_sync, inject)
        assert (await session.call_tool("open_nodes", {"names": []})).structured_content == graph
        assert (await session.read_resource("memory://any")).contents[0].text == "text"
        assert (await session.get_prompt("any")).messages[0].content.text == "question"


def test_a_full_disk_leaves_the_conversation_alone_and_is_told():
    # Under the limit, Python would leave its cached modules cut short.
    command = ["sh", "-c", 'ulimit -f 8; PYTHONDONTWRITEBYTECODE=1 exec "$@"', "sh", *PROXY, *ECHO]
    done = subprocess.run(command, input=call("search"), capture_output=True, text=True)
    assert done.stdout == call("search")
    assert done.returncode == 0
    assert "could not record 3 of this process's calls" in done.stderr
    assert "The disk may be full" in done.stderr
    assert "passed on unchanged, but is not fully recorded" in done.stderr
