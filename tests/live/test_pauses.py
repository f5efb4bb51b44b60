"""A pause ends by a person's decision, which does what it says; or it is on record that nobody decided."""

import json
import signal
import sqlite3
import time
from contextlib import closing

import pytest

from graphmind.debugger.model import with_originals
from graphmind.errors import InputError
from tests.live.conftest import Debugger, time_left_out
from tests.live.frames import frame
from tests.live.test_breakpoints import FLAKY
from tests.live.test_websocket import dialled, send
from tests.support import cli, eventually

# Longer than it takes a call to go on once its server has gone.
LONG_ENOUGH = 3
MASK = "[redacted]"


def refusal(debugger, pause, output):
    reply = debugger.post("/api/debug/resume", {"pauseId": pause["id"], "action": "inject", "output": output})
    return reply.status, json.loads(reply.body).get("error")


def test_a_pause_outlasts_a_server_that_gets_no_time(db, agents):
    with Debugger() as debugger:
        debugger.steer("break", app="shop")
        agent = agents.start(FLAKY, "plain")
        debugger.pause()
        debugger.send_signal(signal.SIGSTOP)
        time.sleep(LONG_ENOUGH)
        debugger.send_signal(signal.SIGCONT)
        debugger.resume("inject", output="fixed")
        assert agents.finish(agent)[0] == "fixed 0"


def test_pauses_from_before_and_during_a_locked_database_outlast_it(debugger, agents, tmp_path):
    debugger.steer("break")
    before = agents.start(FLAKY, "plain")
    debugger.pause()
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as connection:
        connection.execute("begin exclusive")
        during = agents.start(FLAKY, "coroutine")
        time.sleep(2 * LONG_ENOUGH)
        assert len(debugger.state()["pauses"]) == 1
    for _ in before, during:
        debugger.resume("inject", output="fixed")
    assert agents.finish(before, quiet=False)[0] == "fixed 0"
    assert agents.finish(during, quiet=False)[0] == "fixed 0"


def test_a_pause_ends_with_its_server_even_while_the_database_is_locked(debugger, agents, tmp_path):
    debugger.steer("break")
    agent = agents.start(FLAKY, "plain")
    debugger.pause()
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as connection:
        connection.execute("begin exclusive")
        debugger.kill()
        assert agent.stdout.readline() == "ValueError 1\n"


def test_a_pause_outlasts_a_restart_of_postgresql(postgres, monkeypatch, agents):
    monkeypatch.setenv("GRAPHMIND_DB", postgres.new_database())
    with Debugger() as debugger:
        debugger.steer("break", app="shop")
        agent = agents.start(FLAKY, "plain")
        debugger.pause()
        postgres.stop()
        time.sleep(LONG_ENOUGH)
        postgres.start()
        debugger.resume("inject", output="fixed")
        assert agents.finish(agent, quiet=False)[0] == "fixed 0"


def test_a_call_that_is_paused_in_a_daemon_thread_does_not_run_at_exit(debugger, agents):
    debugger.steer("break")
    agent = agents.start("""
        import threading, graphmind
        threading.Thread(target=graphmind.tool(print), args=["ran"], daemon=True).start()
        input()
    """)
    debugger.pause()
    print(file=agent.stdin)
    assert agents.finish(agent)[0] == ""


def test_a_decision_for_a_dead_program_fails(db, agents):
    with Debugger() as debugger:
        debugger.steer("break", app="shop")
        agent = agents.start(FLAKY, "plain")
        pause = debugger.pause()
        agent.kill()
        agent.wait()
        status, message = refusal(debugger, pause, "fixed")
        assert status == 404
        assert "Its program has ended" in message
        assert debugger.state()["pauses"] == []


def test_an_injected_credential_is_never_readable_in_the_database(debugger, agents, tmp_path):
    debugger.steer("break")
    agent = agents.start("""
        import sys, threading, graphmind

        def note(event, arguments):
            if event in ("import", "compile") and threading.current_thread().name == "graphmind":
                print("The recorder's thread imported", arguments[0], file=sys.stderr)

        sys.addaudithook(note)
        print(graphmind.tool(lambda: None)()["password"])
    """)
    pause = debugger.pause()
    assert "publicKey" not in pause
    # SQLite's log keeps what was written, for as long as a reader may need it.
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as connection:
        connection.execute("begin").execute("select * from pauses").fetchall()
        debugger.resume("inject", output={"password": "typed-at-the-pause"})
        assert agents.finish(agent)[0] == "typed-at-the-pause"
        log = (tmp_path / "runs.db-wal").read_bytes()
    assert pause["id"].encode() in log
    assert b"typed-at-the-pause" not in log


def test_a_second_decision_does_not_reach_the_next_pause(debugger, agents):
    debugger.steer("break")
    agent = agents.start(FLAKY, "plain", "plain")
    first = debugger.resume("abort")
    second = debugger.pause()
    assert debugger.post("/api/debug/resume", {"pauseId": first["id"], "action": "abort"}).status == 404
    assert debugger.resume("inject", output="fixed") == second
    assert agents.finish(agent)[0].splitlines() == ["Aborted 0", "fixed 0"]


def test_an_edited_output_keeps_the_real_values_of_what_was_left_untouched(debugger, agents, history):
    debugger.steer("break", point="after")
    agent = agents.start("""
        import datetime, graphmind
        sign_in = graphmind.tool(lambda: {"password": "hunter2", "until": datetime.date(2030, 1, 2), "level": 1})
        print(sign_in())
    """)
    pause = debugger.pause()
    assert pause["output"] == {"password": MASK, "until": "2030-01-02", "level": 1}
    status, message = refusal(debugger, pause, {"renamed": MASK})
    assert status == 400
    assert "$.renamed holds [redacted]" in message
    debugger.resume("inject", output=pause["output"] | {"level": 9})
    assert agents.finish(agent)[0] == "{'password': 'hunter2', 'until': datetime.date(2030, 1, 2), 'level': 9}"
    assert history.call("tool:<lambda>")["output"] == {"password": MASK, "until": "2030-01-02", "level": 9}


REAL = [{"id": 1, "key": "one"}, {"id": 2, "key": "two"}]
SHOWN = [{"id": 1, "key": MASK}, {"id": 2, "key": MASK}]


@pytest.mark.parametrize(
    ("edited", "restored"),
    [
        (SHOWN[::-1], REAL[::-1]),
        (SHOWN[1:], REAL[1:]),
        ([SHOWN[0], {"id": True, "key": MASK}], [REAL[0], {"id": True, "key": "two"}]),
        ([{"key": MASK, "id": 1.0}, {"id": 2, "key": "typed"}, 3], [REAL[0], {"id": 2, "key": "typed"}, 3]),
    ],
)
def test_items_of_a_list_keep_their_own_secrets(edited, restored):
    assert repr(with_originals(edited, SHOWN, REAL)) == repr(restored)


@pytest.mark.parametrize(
    ("edited", "shown"),
    [
        ([MASK], [MASK, MASK]),
        ([{"id": 7, "key": MASK}], SHOWN),
        (f"Bearer {MASK} edited", f"Bearer {MASK}"),
        ({"token": MASK}, None),
        ({MASK: 2}, {MASK: 1}),
        ({"truncated": True, "preview": [2]}, {"truncated": True, "preview": [1]}),
    ],
)
def test_an_edit_whose_real_value_is_not_certain_is_refused(edited, shown):
    with pytest.raises(InputError):
        with_originals(edited, shown, shown)


def test_null_can_be_injected_for_a_hidden_output():
    assert with_originals(None, None, "hidden") is None


def test_an_output_injected_after_a_generator_is_recorded_as_the_caller_got_it(debugger, agents, history):
    debugger.steer("break", point="after")
    agent = agents.start("""
        import graphmind

        @graphmind.tool
        def count():
            yield from (1, 2)

        print(list(count()))
    """)
    assert debugger.resume("inject", output=[3])["appends"] is True
    assert agents.finish(agent)[0] == "[1, 2, 3]"
    assert history.call("tool:count")["output"] == [1, 2, 3]


def test_each_retry_is_an_execution_with_its_own_error(debugger, agents, history):
    debugger.steer("break", point="error")
    agent = agents.start("""
        import graphmind
        errors = [KeyError("first"), ValueError("second")]

        @graphmind.tool
        def refund(order):
            with graphmind.span("inside"):
                pass
            if errors:
                raise errors.pop(0)
            return "refunded"

        print(refund("ORD-1"))
    """)
    debugger.resume("retry")
    assert debugger.pause()["attempt"] == 2
    assert history.run()["status"] == "running"
    debugger.resume("retry")
    agents.finish(agent)
    calls = history.calls("tool:refund")
    assert [call["attempt"] for call in calls] == [1, 2, 3]
    assert [call.get("error", {}).get("name") for call in calls] == ["KeyError", "ValueError", None]
    assert [call["input"] for call in calls] == [{"order": "ORD-1"}] * 3
    run = history.run()
    assert run["status"] == "ok"
    assert all(call["heldMs"] > 0 for call in calls[:2])
    assert time_left_out(run) == pytest.approx(sum(call["heldMs"] for call in calls[:2]), abs=1.5)
    assert "attempt 2" in cli("runs", "show", run["id"], "tool:refund").stdout.lower()


def test_a_plain_wrapper_around_a_coroutine_is_paused_and_answered_as_a_coroutine(debugger, agents):
    debugger.steer("break", name="refund")
    agent = agents.start("""
        import asyncio, functools, graphmind

        async def refund():
            return "refunded"

        async def main():
            paused = graphmind.tool(functools.wraps(refund)(lambda: refund()))()
            print("the loop goes on")
            print(await paused)

        asyncio.run(main())
    """)
    assert agent.stdout.readline() == "the loop goes on\n"
    debugger.resume("inject", output="fixed")
    assert agents.finish(agent)[0] == "fixed"


def test_a_killed_run_lasted_at_least_until_its_last_sign_of_life(debugger, agents, history):
    agent = agents.start("""
        import time, graphmind
        with graphmind.run():
            graphmind.tool(time.sleep)(60)
    """)
    eventually(history.runs)
    time.sleep(LONG_ENOUGH)
    agent.kill()
    (run,) = eventually(lambda: history.runs(status="aborted"))
    assert run["abortReason"] == "silent"
    for answer in run, history.nodes()["tool:sleep"], history.call("tool:sleep"):
        assert answer["durationMs"] > 1000
        assert answer["durationAtLeast"] is True
    *_, step = json.loads(debugger.request("GET", f"/api/timeline?runId={run['id']}").body)["steps"]
    assert step[4] > 1000
    assert step[10] is True
    assert "≥" in cli("runs", "list").stdout
    assert cli("runs", "show", run["id"]).stdout.count("≥") == 3


def test_a_websocket_client_that_leaves_a_pause_by_itself_is_on_record(debugger, history):
    debugger.steer("break", name="refund")
    with dialled(debugger) as (socket, _):
        node = {"nodeId": "tool:refund"}
        send(socket, frame(1, "node.started", **node), frame(2, "exec.paused", pauseId="p", point="before", **node))
        debugger.pause()
        send(socket, frame(3, "exec.resumed", pauseId="p", action="continue"), frame(4, "node.finished", **node))
    eventually(lambda: history.call("tool:refund")["status"] == "ok")
    assert history.call("tool:refund")["releasedUndecided"] is True


def test_a_websocket_call_that_a_lost_connection_releases_is_on_record(debugger, history):
    debugger.steer("break", name="refund")
    with dialled(debugger) as (socket, _):
        node = {"nodeId": "tool:refund"}
        send(socket, frame(1, "node.started", **node), frame(2, "exec.paused", pauseId="p", point="before", **node))
        debugger.pause()
    eventually(lambda: history.call("tool:refund").get("releasedUndecided"))
