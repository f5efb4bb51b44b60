import json
import sqlite3
from contextlib import closing

import pytest

from tests.live.conftest import Debugger, time_left_out
from tests.support import cli, cli_json, eventually

FLAKY = """
    import asyncio, sys, graphmind
    graphmind.configure(app="shop")
    tries = []

    def attempt(order, password):
        tries.append(order)
        if len(tries) == 1:
            raise ValueError("declined")
        return "refunded"

    async def coroutine(order, password):
        return attempt(order, password)

    def generator(order, password):
        yield attempt(order, password)

    async def async_generator(order, password):
        yield attempt(order, password)

    async def collect(items):
        return [item async for item in items][0]

    sorts = {
        "plain": (attempt, lambda result: result),
        "coroutine": (coroutine, asyncio.run),
        "generator": (generator, lambda items: list(items)[0]),
        "async_generator": (async_generator, lambda items: asyncio.run(collect(items))),
    }
    for sort in sys.argv[1:]:
        function, outcome = sorts[sort]
        tries.clear()
        try:
            with graphmind.run(sort):
                print(outcome(graphmind.tool(function, name="refund")("ORD-1", "hunter2")), len(tries))
        except (ValueError, graphmind.Aborted) as error:
            print(type(error).__name__, len(tries))
"""
SORTS = ["plain", "coroutine", "generator", "async_generator"]


@pytest.mark.parametrize(
    ("point", "action", "printed", "status"),
    [
        ("error", "continue", "ValueError 1", "error"),
        ("error", "retry", "refunded 2", "ok"),
        ("error", "inject", "fixed 1", "ok"),
        ("error", "abort", "Aborted 1", "aborted"),
        ("before", "inject", "fixed 0", "ok"),
    ],
)
def test_every_sort_of_function_obeys_each_action(debugger, agents, history, point, action, printed, status):
    debugger.steer("break", kind="tool", name="refund", point=point)
    agent = agents.start(FLAKY, *SORTS)
    for _ in SORTS:
        debugger.resume(action, **({"output": "fixed"} if action == "inject" else {}))
    assert agents.finish(agent)[0].splitlines() == [printed] * 4
    for run in history.runs():
        call = history.calls("tool:refund", run)[-1]
        assert run["status"] == status
        assert call["status"] == status
        assert call.get("injected", False) == (action == "inject")
        assert call["output"] == (printed.split()[0] if status == "ok" else None)
        assert run.get("abortReason") == ("user" if action == "abort" else None)
        assert "releasedUndecided" not in call


def test_the_commands_show_and_release_a_paused_call_whose_wait_is_not_its_duration(db, agents, history):
    with Debugger() as debugger:
        id = cli("debug", "break", "--name", "tool:refund", "--point", "error", "--app", "shop").stdout.strip()
        agent = agents.start(FLAKY, "plain")
        pause = debugger.pause()
        assert cli_json("debug", "pauses", "--json") == {
            "breakpoints": [{"id": id, "app": "shop", "kind": "tool", "name": "refund", "point": "error"}],
            "step": False,
            "pauses": [pause],
        }
        assert pause["input"] == {"order": "ORD-1", "password": "[redacted]"}
        assert pause["runId"] == history.run(status="running")["id"]
        assert pause["error"]["message"] == "declined"
        assert pause["instanceId"] == history.call(pause["nodeId"])["instanceId"]
        assert "ValueError: declined" in cli("debug", "pauses").stdout
        cli("debug", "resume", pause["id"], "inject", "--output", '{"api_key": "as typed"}')
        assert "released already" in cli("debug", "resume", pause["id"], "abort", code=1).stderr
        assert agents.finish(agent)[0] == "{'api_key': 'as typed'} 1"
        cli("debug", "clear", id)
        assert debugger.state() == {"breakpoints": [], "step": False, "pauses": []}
    call = history.call("tool:refund")
    assert call["durationMs"] < history.run()["durationMs"]
    assert call["heldMs"] > 0
    assert time_left_out(history.run()) == pytest.approx(call["heldMs"], abs=1.5)


def test_step_mode_pauses_each_call_and_only_matching_breakpoints_do(debugger, agents):
    for matcher in {"app": "other"}, {"kind": "llm"}, {"name": "other"}, {"point": "error"}:
        debugger.steer("break", **matcher)
    debugger.steer("break", name="b", point="after")
    agent = agents.start("""
        import graphmind
        print([graphmind.tool(str.upper, name=name)(name) for name in "abcde"])
    """)
    assert debugger.pause()["output"] == "B"
    cli("debug", "step", "on")
    held = [debugger.resume("inject", output=None)["nodeId"], debugger.resume()["nodeId"], debugger.pause()["nodeId"]]
    debugger.steer("step", on=False)
    debugger.resume()
    assert held == ["tool:b", "tool:c", "tool:d"]
    assert agents.finish(agent)[0] == "['A', None, 'C', 'D', 'E']"


def test_a_paused_call_blocks_no_other_and_a_cancelled_one_leaves_no_pause(debugger, agents):
    debugger.steer("break", name="held")
    agent = agents.start("""
        import asyncio, graphmind

        async def main():
            held = asyncio.create_task(graphmind.tool(asyncio.sleep, name="held")(0))
            print(await graphmind.tool(asyncio.sleep, name="free")(0.01, "free"))
            await asyncio.to_thread(input)
            held.cancel()
            await asyncio.to_thread(input)

        asyncio.run(main())
    """)
    debugger.pause()
    assert agent.stdout.readline() == "free\n"
    print(file=agent.stdin, flush=True)
    eventually(lambda: not debugger.state()["pauses"])
    assert agent.poll() is None


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_paused_calls_go_on_and_breakpoints_end_with_the_server(db, agents, history, end):
    with Debugger() as debugger:
        debugger.steer("break", app="shop", point="error")
        agent = agents.start(FLAKY, "plain", "coroutine")
        debugger.pause()
        getattr(debugger, end)()
        assert agents.finish(agent)[0].splitlines() == ["ValueError 1"] * 2
    first = history.runs()[-1]
    assert history.call("tool:refund", first)["releasedUndecided"] is True
    assert "without a decision" in cli("runs", "show", first["id"]).stdout
    with Debugger() as later:
        assert later.state()["breakpoints"] == []
        assert later.state()["pauses"] == []


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_restart_says_which_breakpoints_it_dropped_but_not_those_of_an_option(end, tmp_path):
    with Debugger("--pause-on-error") as debugger:
        debugger.steer("break", name="refund")
        debugger.steer("step", on=True, app="shop")
        getattr(debugger, end)()
    with Debugger() as later:
        dropped = later.state()["dropped"]
        assert [(each["name"], each.get("step")) for each in dropped] == [("refund", None), (None, True)]
        assert "Breakpoints that ended when their server stopped: 2." in later.stderr
        assert "ended with its server" in cli("debug", "pauses").stdout
        later.steer("break", name="refund")
        assert len(later.state()["dropped"]) == 1
        later.steer("dismiss")
        assert "dropped" not in later.state()
        assert len(later.state()["breakpoints"]) == 1
    assert not list(tmp_path.glob("*-live-*"))


def test_step_mode_says_which_apps_it_covers(debugger):
    debugger.steer("step", on=True, app="shop")
    assert debugger.state()["stepApps"] == ["shop"]
    debugger.steer("step", on=True)
    assert debugger.state()["stepApps"] == ["shop", None]
    assert "on for shop, every app" in cli("debug", "pauses").stdout


def test_a_breakpoint_on_calls_that_are_only_observed_is_marked(debugger, agents, history):
    agents.run("""
        import graphmind
        from opentelemetry import trace
        graphmind.configure(app="shop", tracing=True)
        with graphmind.run(), graphmind.span("plan", "llm"):
            for name in "search", "refund":
                attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
                with trace.get_tracer("framework").start_as_current_span(name, attributes=attributes):
                    if name == "refund":
                        graphmind.tool(lambda: 1, name="refund")()
    """)
    for name in "plan", "search", "refund", "never-seen":
        debugger.steer("break", app="shop", name=name)
    debugger.steer("break", kind="tool")
    assert [each["name"] for each in debugger.state()["breakpoints"] if each.get("unpausable")] == ["plan", "search"]
    timeline = json.loads(debugger.request("GET", f"/api/timeline?runId={history.run()['id']}").body)
    assert timeline["unpausable"] == ["agent:shop", "llm:plan", "tool:search"]
    assert "cannot be paused" in cli("debug", "break", "--name", "tool:search").stderr


def test_without_a_server_no_breakpoint_can_be_set(tmp_path):
    assert "No `graphmind serve` is running" in cli("debug", "break", code=1).stderr
    assert "No call is paused" in cli("debug", "resume", "abc", code=1).stderr
    assert "is not JSON" in cli("debug", "resume", "abc", "inject", "--output", "done", code=2).stderr
    assert not (tmp_path / "runs.db").exists()


def test_steering_needs_the_owner_and_a_valid_request(debugger):
    for command, body, status, says in [
        ("break", {"kind": "tools"}, 400, "$.kind"),
        ("break", {"nmae": "refund"}, 400, "nmae"),
        ("break", {"name": "\0"}, 400, "name must be text"),
        ("clear", {"id": "abc"}, 404, "no breakpoint"),
        ("resume", {"pauseId": "abc", "action": "inject"}, 400, "needs an output"),
        ("resume", {"pauseId": "abc", "action": "retry", "output": 1}, 400, "only with `inject`"),
        ("resume", {"pauseId": "abc", "action": "inject", "output": "x" * 9_000_000}, 400, "8 MB"),
    ]:
        reply = debugger.post(f"/api/debug/{command}", body)
        assert reply.status == status, reply.body
        assert says in json.loads(reply.body)["error"]
    debugger.credentials = {}
    assert {debugger.post(f"/api/debug/{name}", {}).status for name in ("break", "clear", "step", "resume")} == {401}


def test_on_postgresql_a_breakpoint_names_an_app_and_outlives_a_restart(postgres, monkeypatch, agents):
    monkeypatch.setenv("GRAPHMIND_DB", postgres.new_database())
    assert "must name an app" in cli("serve", "--pause-on-error", "--no-open", "--port", 0, code=2).stderr
    with Debugger() as debugger:
        assert {
            debugger.post("/api/debug/break", {}).status,
            debugger.post("/api/debug/step", {"on": True}).status,
        } == {400}
        debugger.steer("break", app="shop")
        postgres.stop()
        eventually(lambda: "cannot pause calls for now" in debugger.stderr)
        postgres.start()
        eventually(lambda: debugger.state()["breakpoints"])
        agent = agents.start(FLAKY, "plain")
        debugger.resume("inject", output="fixed")
        assert agents.finish(agent)[0] == "fixed 0"


def test_a_server_that_cannot_write_still_shows_runs(agents, tmp_path):
    agents.run(FLAKY, "plain")
    with closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as connection:
        connection.execute("begin immediate")
        with Debugger() as debugger:
            assert debugger.tool("list_runs")["total"] == 1
            connection.execute("rollback")
