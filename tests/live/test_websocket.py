import json
from contextlib import contextmanager

import pytest
from websockets import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.live.conftest import Debugger
from tests.live.frames import assert_story, frame, story
from tests.support import ROOT, eventually

PUBLISHED = """
    import sys, graphmind
    sdk = graphmind.configure(app="shop", retry_interval=0.1, connect_timeout=20, handshake_timeout=20)
    assert sdk.ready(20)
    tries = []

    @graphmind.tool
    def refund(order):
        tries.append(order)
        if len(tries) == 1:
            raise ValueError("declined")
        return "refunded"
"""


@pytest.fixture
def published(agents):
    """Starts a script under the published SDK."""
    python = ROOT / ".venv-peer" / "bin" / "python"
    if not python.exists():
        pytest.skip("needs graphmind-ai in .venv-peer: run scripts/check.py")
    return lambda served, source: agents.start(
        PUBLISHED + source, python=python, env={"GRAPHMIND_URL": address(served), "GRAPHMIND": "1"}
    )


def address(served):
    return f"ws://127.0.0.1:{served.port}/ingest"


@contextmanager
def dialled(served, query="", **hello):
    with connect(address(served) + query, proxy=None) as socket:
        send(socket, frame(0, "hello", "*", app="shop", **hello))
        yield socket, receive(socket, "hello.ack")


def send(socket, *frames):
    for each in frames:
        socket.send(json.dumps(each))


def receive(socket, type):
    received = json.loads(socket.recv(20))
    assert received["gm"] == 1
    assert received["type"] == type
    return received["payload"]


def test_the_published_sdk_obeys_all_four_actions(db, published, history):
    with Debugger() as debugger:
        debugger.steer("break", app="shop", name="refund", point="error")
        agent = published(
            debugger,
            """
    for action in "continue", "retry", "inject", "abort":
        tries.clear()
        try:
            with graphmind.run(action):
                print(refund("ORD-1"))
        except Exception as error:
            print(type(error).__name__)
    input()""",
        )
        pause = debugger.resume()
        assert pause["input"] == {"order": "ORD-1"}
        assert pause["error"]["message"] == "declined"
        debugger.resume("retry")
        debugger.resume("inject", output="fixed")
        debugger.resume("abort")
        printed = [agent.stdout.readline().strip() for _ in range(4)]
        assert printed == ["ValueError", "refunded", "fixed", "GraphMindAbortError"]
        eventually(lambda: history.runs(status="aborted"))
    runs = {run["name"]: run for run in history.runs()}
    assert {name: (run["status"], run["errorCount"]) for name, run in runs.items()} == {
        "continue": ("error", 1),
        "retry": ("ok", 1),
        "inject": ("ok", 1),
        "abort": ("aborted", 1),
    }
    injected = history.call("tool:refund", runs["inject"])
    assert injected["injected"] is True
    assert injected["output"] == "fixed"
    assert injected["heldMs"] > 0


def test_the_published_sdk_outlives_its_server_without_duplicates(published, history):
    with Debugger("--pause-on-error") as first:
        agent = published(
            first,
            """
    with graphmind.run("long"):
        try:
            refund(0)
        except ValueError:
            print("released")
        refund(1)
        input()
        assert sdk.ready(20)
        # The SDK holds a call that repeats, and nobody is there to release it.
        for _ in range(6):
            refund(2)
    input()""",
        )
        first.pause()
        first.kill()
        assert agent.stdout.readline() == "released\n"
    with Debugger(port=first.port):
        print(file=agent.stdin, flush=True)
        eventually(lambda: history.runs(status="ok"))
    assert [call["input"]["order"] for call in history.calls("tool:refund")] == [0, 1, *[2] * 6]
    assert [call.get("releasedUndecided", False) for call in history.calls("tool:refund")] == [True, *[False] * 7]
    assert history.parents() == {"agent:long": None, "tool:refund": "agent:long"}


def test_a_replay_after_a_reconnect_changes_nothing(debugger, history):
    frames = story()
    with dialled(debugger) as (socket, ack):
        assert ack["versions"]["protocol"] == 1
        assert ack["breakpoints"] == []
        assert ack["mode"] == "run"
        send(socket, *frames[:4], frames[3])
        eventually(lambda: history.runs() and "llm:step" in history.nodes() and history.call("llm:step")["output"])
        assert history.run()["status"] == "running"
        assert history.call("llm:step")["output"] == "Hel"
    with dialled(debugger, resumeToken=ack["sessionToken"]) as (socket, _):
        send(socket, *frames[2:], *frames)
    eventually(lambda: history.runs(status="error"))
    assert_story(history, "live")


def test_a_call_with_a_field_nested_too_deeply_finishes_after_a_reconnect(debugger, history):
    with dialled(debugger) as (socket, ack):
        send(socket, frame(1, "node.started", nodeId="tool:deep", extra=json.loads("[" * 150 + "]" * 150)))
    eventually(history.runs)
    with dialled(debugger, resumeToken=ack["sessionToken"]) as (socket, _):
        send(socket, frame(2, "node.finished", nodeId="tool:deep", output="done"))
    eventually(lambda: history.call("tool:deep")["output"] == "done")


def test_only_the_holder_of_the_token_writes_to_a_run(debugger, history):
    with dialled(debugger) as (owner, _), dialled(debugger, resumeToken="a guess") as (other, _):
        send(owner, *story()[:2])
        eventually(history.runs)
        send(other, frame(50, "run.finished", status="ok"), frame(51, "run.started", "run_b", app="other"))
        eventually(lambda: history.runs(app="other"))
        assert history.run(app="shop")["status"] == "running"


def test_breakpoints_and_step_mode_reach_a_connected_client(debugger):
    debugger.steer("break", app="another")
    with dialled(debugger) as (socket, ack):
        assert ack["breakpoints"] == []
        debugger.steer("break", app="shop", kind="tool")
        matcher = {"matcher": {"kind": "tool", "point": "before"}}
        assert receive(socket, "breakpoint.set") == matcher
        send(socket, frame(1, "exec.paused", pauseId="p", nodeId="tool:poll", point="before", reason="loop"))
        debugger.resume("inject", output=None)
        assert receive(socket, "exec.resume") == {"pauseId": "p", "action": "inject", "output": None}
        debugger.steer("step", on=True)
        assert receive(socket, "mode.set") == {"mode": "step"}
        send(socket, frame(2, "exec.paused", pauseId="q", nodeId="tool:poll", point="before"))
        debugger.pause()
        debugger.steer("clear")
        assert receive(socket, "breakpoint.clear") == matcher
        assert receive(socket, "mode.set") == {"mode": "run"}
    eventually(lambda: not debugger.state()["pauses"])


@pytest.mark.parametrize("breakpoint", [None, {"name": "another", "point": "after"}])
def test_a_pause_that_no_breakpoint_asked_for_is_continued(debugger, breakpoint):
    if breakpoint:
        debugger.steer("break", **breakpoint)
    own_reasons = [
        {"reason": "breakpoint", "smart": {"rule": "error-result"}},
        {"reason": "loop"},
        {"reason": "new"},
        {},
    ]
    with dialled(debugger) as (socket, _):
        send(socket, frame(1, "node.started", nodeId="tool:refund"))
        for seq, why in enumerate(own_reasons, 2):
            send(socket, frame(seq, "exec.paused", pauseId=str(seq), nodeId="tool:refund", point="after", **why))
            assert receive(socket, "exec.resume") == {"pauseId": str(seq), "action": "continue"}


def test_a_breakpoint_still_pauses_a_call_whose_start_was_lost(debugger):
    debugger.steer("break", name="refund")
    with dialled(debugger) as (socket, _):
        send(socket, frame(1, "exec.paused", pauseId="p", nodeId="node-7", point="before", reason="breakpoint"))
        assert debugger.pause()["nodeId"] == "node-7"


def test_bad_frames_are_passed_over_and_another_protocol_is_refused(debugger, history):
    with dialled(debugger) as (socket, _):
        for text in "not json", "[]", "[" * 9999, '{"gm": 1}', b"\xff":
            socket.send(text)
        odd = frame(
            1, "node.finished", nodeId="tool:half\ud83d", kind=[], usage={"inputTokens": "\ud83d"}, durationMs="x"
        )
        send(socket, odd, frame(2, "run.finished", status="ok") | {"gm": 2})
        with pytest.raises(ConnectionClosed, match="speaks protocol 1"):
            socket.recv(20)
    eventually(history.runs)
    assert list(history.nodes()) == ["tool:half\ufffd"]
    assert history.run()["status"] == "ok"
    with connect(address(debugger), proxy=None) as socket, pytest.raises(ConnectionClosed, match="must be `hello`"):
        send(socket, *story()[:1])
        socket.recv(20)


def test_with_a_token_set_the_address_must_carry_it():
    with Debugger(env={"GRAPHMIND_TOKEN": "open-sesame"}) as served:
        with pytest.raises(InvalidStatus, match="403"), dialled(served):
            pass
        with dialled(served, "?token=open-sesame") as (_, ack):
            assert ack["sessionToken"]
        assert "open-sesame" not in served.stderr
