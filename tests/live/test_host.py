"""Whatever happens to the process or the database, the host goes on as it would have."""

import signal
import sqlite3
from contextlib import closing

import pytest

from tests.support import eventually

WAITING = """
    import signal, time, graphmind

    # Tests that a shell starts in the background inherit an ignored Ctrl-C.
    signal.signal(signal.SIGINT, signal.default_int_handler)

    @graphmind.tool
    def wait():
        print("waiting")
        time.sleep(60)

    with graphmind.run():
        wait()
"""
ADDING = """
    import sys, graphmind
    add = graphmind.tool(lambda a, b: a + b, name="add")
    with graphmind.run():
        print(sum(add(number, 1) for number in range(int(sys.argv[1]))))
"""


def test_ctrl_c_ends_the_run_as_aborted(agents, history):
    agent = agents.start(WAITING)
    agent.stdout.readline()
    agent.send_signal(signal.SIGINT)
    assert agents.finish(agent, code=-signal.SIGINT, quiet=False)[1].endswith("KeyboardInterrupt\n")
    assert history.run()["status"] == "aborted"
    assert history.call("tool:wait")["status"] == "aborted"
    assert history.errors() == []


def test_the_writing_thread_imports_nothing_since_that_would_change_the_exit_code_of_ctrl_c(agents, db):
    source = """
        import sys, threading, graphmind

        def watch(event, arguments):
            if event in ("import", "compile") and threading.current_thread().name == "graphmind":
                print(event, arguments[0])

        sys.addaudithook(watch)
        with graphmind.run(input={"password": "p", "text": "José 東京 " * 1000}):
            with graphmind.span("plan", kind="llm", input=[{"role": "user", "content": "Hi"}], model="gpt-4o") as call:
                call.set_usage(10, 5)
            try:
                graphmind.tool(lambda: 1 / 0, name="divide")()
            except ZeroDivisionError:
                pass
        assert graphmind.flush()

        # Last, because the SDK loads many modules.
        from opentelemetry import trace

        graphmind.configure(tracing=True)
        trace.get_tracer("t").start_span("chat", attributes={"gen_ai.operation.name": "chat"}).end()
        print(graphmind.flush())
    """
    assert agents.run(source) == "True"


def test_cancellation_ends_the_run_as_aborted(agents, history):
    agents.run("""
        import asyncio, graphmind

        async def handle():
            with graphmind.run():
                await graphmind.tool(asyncio.sleep)(60)

        try:
            asyncio.run(asyncio.wait_for(handle(), 0.01))
        except TimeoutError:
            pass
    """)
    assert history.run()["status"] == "aborted"
    assert history.call("tool:sleep")["status"] == "aborted"


def test_a_killed_process_s_run_reads_as_aborted_while_a_quiet_one_s_goes_on(agents, history):
    killed, _quiet = (agents.start(WAITING, env={"OTEL_SERVICE_NAME": app}) for app in ("killed", "quiet"))
    eventually(lambda: len(history.runs(status="running")) == 2)
    killed.kill()
    eventually(lambda: history.runs(status="aborted"))
    assert {run["app"]: run["status"] for run in history.runs()} == {"killed": "aborted", "quiet": "running"}


def test_eight_processes_share_one_new_database(db, agents, history):
    started = [agents.start(ADDING, 300) for _ in range(8)]
    assert [agents.finish(agent)[0] for agent in started] == ["45150"] * 8
    assert [(run["status"], run["eventCount"]) for run in history.runs()] == [("ok", 602)] * 8


def test_forked_children_record_into_the_run_and_leave_its_end_to_the_parent(db, agents, history):
    agents.run("""
        import os, sys, warnings, graphmind
        warnings.simplefilter("ignore", DeprecationWarning)
        work = graphmind.tool(lambda who: who, name="work")
        with graphmind.run():
            work("before")
            for leave in os._exit, sys.exit:
                if not (child := os.fork()):
                    work(leave.__name__)
                    leave(3)
                assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 3
            work("after")
    """)
    assert history.run()["status"] == "ok"
    assert [call["output"] for call in history.calls("tool:work")] == ["before", "_exit", "exit", "after"]


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_nothing_is_lost_in_worker_processes(agents, history, method):
    source = """
        import multiprocessing, sys, warnings, graphmind
        from concurrent.futures import ProcessPoolExecutor
        warnings.simplefilter("ignore", DeprecationWarning)

        @graphmind.tool
        def double(number):
            return 2 * number

        if __name__ == "__main__":
            context = multiprocessing.get_context(sys.argv[1])
            double(0)
            with context.Pool(2) as pool:
                print(sum(pool.map(double, range(10))))
            with ProcessPoolExecutor(2, context) as pool:
                print(sum(pool.map(double, range(10))))
    """
    assert agents.run(source, method).split() == ["90", "90"]
    assert [(run["status"], run["app"]) for run in history.runs()] == [("ok", "agent0")] * 21


def test_nothing_is_lost_in_the_event_loops_of_workers(agents, history):
    source = """
        import asyncio, multiprocessing, graphmind

        @graphmind.tool
        async def double(number):
            return 2 * number

        async def both(number):
            return await double(number) + await double(number), len(asyncio.all_tasks())

        def work(number):
            return asyncio.run(both(number))

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                print(*map(sum, zip(*pool.map(work, range(5)))))
    """
    assert agents.run(source).split() == ["40", "5"]
    assert [run["status"] for run in history.runs()] == ["ok"] * 10


def test_a_computing_host_is_recorded_and_keeps_its_switch_interval(agents, history):
    source = """
        import sys, time, graphmind
        seen, end = set(), time.monotonic() + 1
        with graphmind.run():
            while time.monotonic() < end:
                seen.add(sys.getswitchinterval())
        print(*seen)
    """
    assert agents.run(source) == "0.005"
    assert [run["status"] for run in history.runs()] == ["ok"]


def locked(path):
    connection = sqlite3.connect(path, isolation_level=None)
    connection.execute("begin exclusive")
    return closing(connection)


def test_calls_go_on_while_the_database_is_locked_and_are_stored_afterwards(agents, history, tmp_path):
    agents.run(ADDING, 1)
    with locked(tmp_path / "runs.db"):
        agent = agents.start(ADDING + "    input()", 100)
        assert agent.stdout.readline() == "5050\n"
    print(file=agent.stdin)
    agents.finish(agent, quiet=False)
    assert history.runs()[0]["eventCount"] == 202


def test_a_database_that_stays_locked_costs_a_warning_and_not_the_exit(agents, tmp_path):
    with locked(tmp_path / "runs.db"):
        printed, complaints = agents.finish(agents.start(ADDING, 100), quiet=False)
    assert printed == "5050"
    assert "another process keeps it locked" in complaints


def test_a_full_queue_drops_calls_warns_once_and_marks_the_run(agents, history, tmp_path):
    source = """
        import graphmind
        keep = graphmind.tool(lambda text: None, name="keep")
        with graphmind.run():
            for _ in range(100):
                keep("word " * 200_000)
        print("done")
        input()
    """
    with locked(tmp_path / "runs.db"):
        agent = agents.start(source)
        assert agent.stdout.readline() == "done\n"
    print(file=agent.stdin)
    assert agents.finish(agent, quiet=False)[1].count("had to drop calls") == 1
    assert history.run()["status"] == "ok"
    assert history.run()["incomplete"] is True
    assert 60 < history.nodes()["tool:keep"]["executions"] < 70


@pytest.mark.parametrize(
    ("location", "cause"),
    [
        ("file/runs.db", "Cannot write the runs database"),
        ("file", "not a SQLite database"),
        ("mysql://here", "not a mysql:// URL"),
    ],
)
def test_a_database_that_cannot_be_written_costs_one_warning(agents, tmp_path, location, cause):
    (tmp_path / "file").write_text("some other file " * 100)
    printed, complaints = agents.finish(agents.start(ADDING, 100, env={"GRAPHMIND_DB": location}), quiet=False)
    assert printed == "5050"
    assert cause in complaints
    assert len(complaints.splitlines()) == 1


def test_a_full_disk_costs_a_warning(agents):
    source = """
        import os, resource, graphmind
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))
        noise = graphmind.tool(lambda: os.urandom(100_000).hex(), name="noise")
        print(sum(len(noise()) for _ in range(10)))
    """
    printed, complaints = agents.finish(agents.start(source), quiet=False)
    assert printed == "2000000"
    assert "The disk may be full" in complaints
