"""A service under `record`: each of its requests is a run, which can be replayed alone."""

import json
import sys
from pathlib import Path

import pytest

from tests.replay.driving import agent, exported, finish, record, replay, start
from tests.serving import Served
from tests.support import cli, eventually

REQUESTS = """
    import asyncio, graphmind, httpx2, threading
    def handle(user):
        with graphmind.run("Refund", user=user, conversation=user[0]):
            ask(f"I am {user}")
            work(TOOLS | ({"issue_refund": issue_refund} if user != "bo" else {"issue_refund": broken}))
    def broken(**arguments):
        def issue_refund():
            raise ValueError("no such order")
        issue_refund()
    async def handle_async(user):
        with graphmind.run("Refund", user=user):
            async with httpx2.AsyncClient() as client:
                body = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": f"I am {user}"}]}
                await client.post(os.environ["OPENAI_BASE_URL"] + "/chat/completions", json=body)
    async def tasks():
        await asyncio.gather(handle_async("cy"), handle_async("di"))
"""
ALL = f"""{REQUESTS}
    threads = [threading.Thread(target=handle, args=[user]) for user in ("al", "an", "bo")]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    asyncio.run(tasks())
"""


@pytest.fixture
def by_user(history):
    assert "Recorded 13 model calls as 5 runs: graphmind runs list --where command_run=" in record(ALL).stderr
    return {run["userId"]: run for run in history.runs()}


def test_each_block_is_a_run_with_its_own_calls_across_threads_and_tasks(db, by_user, model, history):
    tokens = {user: run["tokens"]["inputTokens"] for user, run in by_user.items()}
    assert tokens == {"al": 4000, "an": 4000, "bo": 3000, "cy": 1000, "di": 1000}
    assert {user for user, run in by_user.items() if run["status"] != "ok"} == {"bo"}
    assert history.errors() == [("tool:issue_refund", "ValueError", "no such order")]
    for user, run in by_user.items():
        assert history.calls("llm:gpt-4o-mini", run)[0]["input"]["messages"][0]["content"] == f"I am {user}"
    assert not any("graphmind-caller" in seen.headers for seen in model.seen)


def test_one_request_or_conversation_or_the_whole_command_is_replayed(by_user):
    Path("bo.jsonl").write_text(exported(by_user["bo"]), "utf-8")
    said = replay("bo.jsonl", f"{REQUESTS}\n    handle('bo')", code=1).stderr
    assert "Replayed 3 of 3" in said
    assert "The original failure came again: tool:issue_refund: ValueError: no such order" in said
    Path("a.jsonl").write_text(cli("runs", "export", "a").stdout, "utf-8")
    assert "Replayed 8 of 8" in replay("a.jsonl", f"{REQUESTS}\n    handle('an'), handle('al')").stderr
    assert "Replayed 13 of 13" in replay(by_user["al"]["labels"]["command_run"], ALL).stderr


def test_a_replayed_request_differs_from_its_original_only_in_what_changed(history):
    request = f"{REQUESTS}\n    handle('al')"
    record(request)
    (original,) = history.runs()
    replay(original, request)
    assert "The runs made the same calls" in cli("runs", "compare", original["id"], "latest").stderr
    replay(original, request, "--live", env={"TOTAL": "90"})
    compared = json.loads(cli("runs", "compare", "--json", original["id"], "latest").stdout)
    assert compared["firstDivergence"]["path"] == "$.messages[2].content.total"
    assert (compared["earlierOutput"]["nodeId"], compared["added"]) == ("tool:search_orders", [])


def test_the_failures_of_all_requests_are_told_once_each_with_their_notes():
    cli("remember", "tool:look_up", "Orders are in the archive.")
    said = record("""
        import contextlib, graphmind
        @graphmind.tool
        def look_up(): raise KeyError("order")
        @graphmind.tool
        def pay(): raise ValueError("declined")
        for tool in look_up, pay, pay:
            with contextlib.suppress(Exception), graphmind.run():
                tool()
    """).stderr
    assert [said.count(text) for text in ("look_up failed", "pay failed", "in the archive")] == [1, 1, 1]


CATCHES = """
    import graphmind
    def refund(**arguments):
        return "ValueError: too much" if os.getenv("BROKEN") else "refunded"
    try:
        with graphmind.run():
            with graphmind.span("answer"):
                try:
                    work(TOOLS | {"issue_refund": refund})
                except SystemExit as refusal:
                    raise RuntimeError(refusal.code)
    except RuntimeError:
        pass
"""


def test_a_replay_tells_a_failure_once_and_does_not_offer_to_ignore_its_fix():
    record(CATCHES, env={"BROKEN": "1"})
    assert replay("latest", CATCHES, env={"BROKEN": "1"}).stderr.count("too much") == 1
    said = replay("latest", CATCHES, code=1).stderr
    assert "the agent got past it" in said
    assert "add --live" in said
    assert "--ignore" not in said
    assert " failed: " not in said


def test_a_program_that_crashes_at_its_start_is_not_said_to_go_around_the_proxy():
    record("ask('Hello')")
    for done in replay("latest", "import nothing_such", code=1), record("import nothing_such", code=1):
        assert "failed before any model call" in done.stderr
        assert "HTTPS_PROXY" not in done.stderr


@pytest.mark.skipif(sys.platform == "win32", reason="It sends a POSIX signal.")
@pytest.mark.parametrize("listens", [True, False])
def test_a_service_without_blocks_is_told_how_to_get_a_run_for_each_request(listens):
    program = f"""
        import signal, socket
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        server = {listens} and socket.create_server(("127.0.0.1", 0))
        ask("I am al"), ask("I am bo"), print("ready"), time.sleep(60)
    """
    process = start("record", "--", *agent(program))
    assert process.stdout.readline() == "ready\n"
    process.terminate()
    assert ("with graphmind.run(" in finish(process).stderr) == listens


def test_latest_is_all_that_its_command_made(by_user):
    assert "Replayed 13 of 13" in replay("latest", ALL).stderr


def test_what_happens_outside_the_blocks_is_the_commands_run(history):
    record(f"{REQUESTS}\n    handle('al'); 1 / 0", code=1)
    assert [run["status"] for run in history.runs()] == ["ok", "error"]


TRACED = """
    import http.server, threading, urllib.request
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    trace.set_tracer_provider(provider := TracerProvider())
    if os.getenv("OTEL_EXPORTER_OTLP_ENDPOINT"):
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    elif os.getenv("OWN"):
        import graphmind; graphmind.configure()
    class Service(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with trace.get_tracer("shop").start_as_current_span("GET", attributes={"user.id": self.path[1:]}):
                work(TOOLS)
            self.send_response(204), self.end_headers()
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    for user in "abc":
        urllib.request.urlopen(f"http://127.0.0.1:{server.server_port}/{user}")
"""


@pytest.mark.parametrize("spans_go", ["to the server", "to the database", "elsewhere"])
def test_each_trace_of_a_service_is_a_run(spans_go, history):
    with Served() as server:
        env = {"to the server": {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}, "to the database": {"OWN": "1"}}
        record(TRACED, env=env.get(spans_go))
    runs = eventually(history.runs)
    assert [(run["status"], run["tokens"]["inputTokens"]) for run in runs] == [("ok", 3000)] * 3
    assert [run.get("userId") for run in runs] == ([None] * 3 if spans_go == "elsewhere" else list("cba"))
    assert "Replayed 3 of 3" in replay(runs[1], "work(TOOLS)").stderr
