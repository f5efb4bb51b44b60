"""Writers on PostgreSQL do not wait for each other, and what they leave is what one writer would have left."""

import itertools
import os
import random
import signal
import subprocess
import sys
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import pytest

from graphmind.intake import otlp
from graphmind.runs.analysis import arrival
from graphmind.runs.filters import RunFilter
from graphmind.runs.model import Batch, Execution, Score, batches
from graphmind.runs.queries.refresh import refresh
from graphmind.runs.store.claims import Claims
from graphmind.runs.store.database import ConflictError
from graphmind.runs.store.engines.postgres import PostgresSession
from graphmind.runs.store.writing import removal
from graphmind.runs.store.writing.writer import write
from tests.analysis.test_duplicates import CASES, counts
from tests.analysis.test_joining import assert_is_one_run, command, trace
from tests.runs.desk import Desk
from tests.runs.history import chat, listed, rows
from tests.runs.test_database import TABLES, prose
from tests.runs.test_upgrade import sql
from tests.serving import Served
from tests.spans import agent, llm, request, run_id, tool
from tests.support import eventually

LONG = prose("shared", 6000)


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def desk(url):
    with Desk(url) as opened:
        opened.store.write(Batch())
        yield opened


def spans(*given, scope="tests"):
    (batch,) = batches(otlp.from_protobuf("traces", request(*given, scope=scope)), "live")
    return batch


@contextmanager
def uncommitted(desk, batch):
    """Commits at the end. That fails if another writer has had to wait, since this one is then ended as frozen."""
    with desk.store.database.writing() as session:
        write(session, desk.store.prepare(batch))
        yield


def failing(name):
    return spans(agent("root", trace=name), llm("call", trace=name, input=LONG), tool("t", trace=name, error="boom"))


def stored_input(desk, name):
    return next(each.input for each in desk.workspace.runs.instances(run_id(name)) if each.input)


def assert_is_empty(url):
    for table in [*TABLES, "words", "run_count_parts", "failure_count_parts"]:
        assert sql(url, f"select count(*) from {table}") == [(0,)], table


def test_runs_with_the_same_app_failure_and_text_are_written_side_by_side(desk, url):
    revisions = [desk.workspace.runs.revision()]
    with uncommitted(desk, failing("first")):
        desk.store.write(failing("second"))
        assert desk.ask("run_stats")["total"]["runs"] == 1
        revisions.append(desk.workspace.runs.revision())
    # The write that began first is committed last, and the viewer still learns of it.
    assert desk.workspace.runs.revision() not in revisions and len(set(revisions)) == 2
    assert desk.ask("list_runs")["total"] == 2
    assert [each["occurrences"] for each in desk.ask("find_errors")["errors"]] == [2, 2]
    assert len(desk.ask("search_runs", query=LONG[:13])["matches"]) == 2
    desk.store.delete(run_id("second"))
    assert LONG in str(stored_input(desk, "first"))
    desk.store.delete(run_id("first"))
    assert_is_empty(url)


def test_adding_up_folds_the_counts_and_is_no_news(desk, url):
    for name in "abc":
        desk.store.write(failing(name))
    revision = desk.workspace.runs.revision()
    refresh(desk.store)
    for table in "run_count_parts", "failure_count_parts", "change_count_parts":
        assert sql(url, f"select count from {table}") == [(3,)]
    assert desk.workspace.runs.revision() == revision


@pytest.mark.parametrize("commits", [True, False])
def test_a_deletion_neither_waits_for_nor_loses_text_that_a_writer_is_using_again(desk, url, commits):
    desk.store.write(failing("old"))
    with suppress(KeyboardInterrupt), uncommitted(desk, failing("new")):
        desk.store.delete(run_id("old"))
        if not commits:
            raise KeyboardInterrupt
    if commits:
        refresh(desk.store)
        assert LONG in str(stored_input(desk, "new"))
        assert len(desk.ask("search_runs", query=LONG[:13])["matches"]) == 1
    else:
        desk.send(agent("root"))
    desk.store.prune(keep=0)
    assert_is_empty(url)


def test_a_writer_does_not_wait_for_a_deletion_of_the_same_text(desk):
    desk.store.write(failing("old"))
    with desk.store.reading() as reader:
        number = reader.run(run_id("old")).number
    with desk.store.database.writing() as session:
        assert removal._remove_some([number], session) == []
        desk.store.write(failing("new"))
    assert LONG in str(stored_input(desk, "new"))


def test_text_that_two_writers_let_go_of_at_once_is_removed(desk, url):
    def call(name, **fields):
        return Batch([Execution(run_id=name, id="1", kind="tool", name="search", started=1, **fields)])

    for name in "ab":
        desk.store.write(call(name, status="running", input=LONG))
    with uncommitted(desk, call("a", status="ok")):
        desk.store.write(call("b", status="ok"))
    refresh(desk.store)
    assert sql(url, "select count(*) from pieces") == [(0,)]


def framework(name="trace", start=0):
    call = llm("call", "root", start + 10, start + 800, trace=name)
    return spans(call, agent("root", None, start, start + 900, trace=name), scope="framework")


def client(name="own", start=0):
    return spans(llm("sent", None, start + 11, start + 799, trace=name), scope="client")


@pytest.mark.parametrize("order", [1, -1])
def test_a_duplicate_that_is_written_at_the_same_time_counts_once(desk, order):
    first, second = [framework(), client()][::order]
    with uncommitted(desk, first):
        desk.store.write(second)
        refresh(desk.store)
    assert listed(desk) == [run_id()]
    assert desk.ask("run_stats")["total"]["tokens"]["inputTokens"] == 100


def side_by_side(desk, reports):
    """Writes each trace in a transaction of its own, none of which sees another."""
    traces = defaultdict(bytes)
    for made, options in reports:
        traces[made.trace_id] += request(made, **options)
    with ExitStack() as writers:
        for body in traces.values():
            writers.enter_context(uncommitted(desk, *batches(otlp.from_protobuf("traces", body), "live")))


def test_every_kind_of_duplicate_is_found_among_traces_that_are_written_side_by_side(desk, url):
    for case, (reports, expected) in CASES.items():
        if len({made.trace_id for made, _ in reports}) > 1:
            side_by_side(desk, [*reports, (agent("root"), {"scope": "framework"})])
            assert counts(desk) == expected, case
            sql(url, "truncate runs, executions, run_count_parts")


@pytest.mark.parametrize("order", [1, -1])
def test_a_trace_that_is_written_at_the_same_time_as_its_command_joins_it(desk, order):
    early, late = command()
    first, second = [spans(*trace()), Batch(early.executions + late.executions, late.runs)][::order]
    with uncommitted(desk, first):
        desk.store.write(second)
        refresh(desk.store)
    assert_is_one_run(desk)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("names", [{"run_id": run_id()}, {"run_id": "", "response_id": "r1"}], ids=["run", "response"])
def test_a_score_that_is_written_at_the_same_time_as_its_run_reaches_it(desk, order, names):
    score = Batch(scores=[Score(name="helpful", value=1, at=1, **names)])
    first, second = [score, spans(agent("root"), llm("call", response="r1"))][::order]
    with uncommitted(desk, first):
        desk.store.write(second)
        refresh(desk.store)
    assert desk.ask("run_stats")["total"]["scores"] == {"helpful": 1}


def test_many_runs_take_no_more_round_trips_than_a_few(desk, monkeypatch):
    execute, statements = PostgresSession.execute, []
    monkeypatch.setattr(PostgresSession, "execute", lambda *given: statements.append(given[1]) or execute(*given))

    def selects(count):
        """Each run gets its root, then its model call, and then a duplicate of that."""
        statements.clear()
        starts = {f"{count} {number}": 100_000 * count + 1000 * number for number in range(count)}
        desk.send(*(agent("root", None, at, at + 900, trace=name) for name, at in starts.items()))
        desk.send(*(llm("call", "root", at + 10, at + 800, trace=name) for name, at in starts.items()))
        desk.send(*(llm("c", None, at + 11, at + 799, trace=f"c{name}") for name, at in starts.items()), scope="client")
        desk.store.recheck()
        return sum(statement.lstrip().startswith("select") for statement in statements)

    selects(1)
    assert selects(5) == selects(40)
    assert desk.ask("list_runs")["total"] == 46


def interrupt_once(monkeypatch, action):
    """Does the action when the next write has read all that it needs, and has not yet saved anything."""
    find_duplicates = arrival.find_duplicates

    def interrupted(*arguments):
        monkeypatch.setattr(arrival, "find_duplicates", find_duplicates)
        find_duplicates(*arguments)
        action()

    monkeypatch.setattr(arrival, "find_duplicates", interrupted)


def test_a_run_is_not_hidden_behind_one_that_was_deleted_meanwhile(desk, monkeypatch):
    desk.store.write(framework())
    interrupt_once(monkeypatch, lambda: desk.store.delete(run_id()))
    desk.store.write(client())
    assert listed(desk) == [run_id("own")]


def test_a_duplicate_does_not_undo_what_was_written_to_the_other_run_meanwhile(desk, monkeypatch):
    desk.store.write(client())
    interrupt_once(monkeypatch, lambda: desk.send(tool("late", "sent", trace="own", error="boom")))
    desk.store.write(framework())
    assert desk.run("own")["errorCount"] == 1
    assert desk.ask("run_stats")["total"]["tokens"]["inputTokens"] == 100


def test_two_writers_that_begin_one_run_make_one_run(desk, monkeypatch):
    interrupt_once(monkeypatch, lambda: desk.send(llm("one")))
    desk.send(agent("root"), llm("two", start=5))
    assert desk.run()["tokens"]["inputTokens"] == 200


def write_interleaved(desk, monkeypatch, batch, other, before):
    """Writes the batch, and does `other` before its n-th statement unless that must wait. Returns if it got so far."""
    execute, left = PostgresSession.execute, [before]

    def interleaved(session, *statement):
        if not left[0]:
            monkeypatch.setattr(PostgresSession, "execute", execute)
            with suppress(ConflictError):
                desk.store.database.transact(other, wait=0)
        left[0] -= 1
        return execute(session, *statement)

    monkeypatch.setattr(PostgresSession, "execute", interleaved)
    desk.store.write(batch)
    monkeypatch.setattr(PostgresSession, "execute", execute)
    return left[0] < 0


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other_trace", ["", " own"], ids=["one trace", "two traces"])
def test_a_duplicate_may_be_committed_at_any_moment_of_a_write(desk, monkeypatch, order, other_trace):
    for moment in itertools.count():
        name, start = f"run {moment}", 10_000 * moment
        first, second = [framework(name, start), client(name + other_trace, start)][::order]
        other = partial(write, batch=desk.store.prepare(second))
        got_so_far = write_interleaved(desk, monkeypatch, first, other, moment)
        desk.store.write(second)
        if not got_so_far:
            break
    total = desk.ask("run_stats")["total"]
    assert moment > 5 and (total["runs"], total["tokens"]["inputTokens"]) == (moment + 1, 100 * (moment + 1))


def test_of_two_clients_that_begin_one_run_only_the_first_gets_it(desk, monkeypatch):
    root, call, _ = chat("a")
    interrupt_once(monkeypatch, lambda: Claims(desk.store, "first").write(Batch([root]), {"a": 1}))
    Claims(desk.store, "second").write(Batch([call]), {"a": 7})
    assert Claims(desk.store, "first").progress("a").ids == [("agent:support", "root")]


def test_adding_up_does_not_leave_out_a_run_that_is_being_written(desk, url):
    desk.send(llm("one"))
    with ThreadPoolExecutor() as pool:
        with desk.store.database.writing() as session:
            session.execute("select 1 from runs for update")
            stats = pool.submit(desk.ask, "run_stats")
            eventually(lambda: sql(url, "select 1 from pg_locks where not granted"))
        assert stats.result()["total"]["runs"] == 1


STOPS_IN_A_COPY = """
import os, signal, psycopg
from graphmind.cli import main
write_row = psycopg.Copy.write_row
def stopping(copy, row):
    write_row(copy, row)
    if copy.cursor._query.query.startswith(b"copy words"):
        psycopg.Copy.write_row = write_row
        os.kill(os.getpid(), signal.SIGSTOP)
psycopg.Copy.write_row = stopping
main()
"""


@pytest.mark.parametrize("then", [signal.SIGCONT, signal.SIGKILL], ids=["resumed", "killed"])
def test_an_import_that_is_frozen_in_a_copy_stops_no_server(desk, url, then):
    calls = [llm(str(n), start=2 * n, input=LONG if n == 0 else "short") for n in range(80)]
    Path("file.pb").write_bytes(request(*calls, tool("t", error="boom")))
    desk.send(agent("root"))
    refresh(desk.store)
    importing = subprocess.Popen([sys.executable, "-c", STOPS_IN_A_COPY, "import", "file.pb", "--db", url])
    copying = "select 1 from pg_stat_activity where query like 'copy words%' and wait_event = 'ClientRead'"
    with ExitStack() as stack:
        stack.callback(importing.wait)
        stack.callback(importing.kill)
        assert os.WIFSTOPPED(os.waitpid(importing.pid, os.WUNTRACED)[1])
        eventually(lambda: sql(url, copying))
        server = stack.enter_context(
            Served("--db", url, constants={"graphmind.runs.store.engines.postgres._SILENT_SECONDS": 1})
        )
        same_text = llm("call", trace="other", input=LONG), tool("t", trace="other", error="boom")
        assert server.send(request(*same_text)).status == 200
        assert server.tool("run_stats")["total"]["runs"] == 2
        desk.store.delete(run_id("other"))
        assert sql(url, copying)
        if then == signal.SIGKILL:
            importing.kill()
        # Even the import's own run can be written.
        assert server.send(request(llm("late", start=500))).status == 200
        importing.send_signal(then)
        assert importing.wait() == (0 if then == signal.SIGCONT else -signal.SIGKILL)
    assert desk.run()["tokens"]["inputTokens"] == (8100 if then == signal.SIGCONT else 100)


def test_totals_are_a_plain_sum_when_a_runs_spans_and_duplicates_go_to_different_servers_during_a_prune(desk, url):
    chance, runs, calls, sent_all = random.Random(1), 24, 3, threading.Event()
    bodies = []
    for run in range(runs):
        name, of_run = f"new {run}", []
        for call in range(calls):
            start, tokens = 10_000 * run + 1000 * call, (1000 + calls * run + call, 10)
            asked = llm(f"call {call}", "root", start + 1, start + 800, trace=name, tokens=tokens, input=LONG)
            sent = llm("sent", None, start + 2, start + 799, trace=f"{name} {call}", tokens=tokens)
            failed = tool(f"tool {call}", "root", start + 900, trace=name, error="boom")
            of_run += request(asked, scope="framework"), request(sent, scope="client"), request(failed)
        of_run.append(request(agent("root", None, 10_000 * run, 10_000 * run + 9000, trace=name)))
        # Exporters also send a request again.
        of_run += chance.sample(of_run, 2)
        bodies += chance.sample(of_run, len(of_run))

    def prune():
        """Keeps removing runs that have the same text and failure."""
        while not sent_all.is_set():
            desk.send(*(tool("t", None, trace=f"old {n}", error="boom", input=LONG) for n in range(30)), app="old")
            assert desk.store.prune(among=RunFilter(app="old")) == 30

    with ExitStack() as stack:
        servers = [stack.enter_context(Served("--db", url)) for _ in range(3)]
        with ThreadPoolExecutor(7) as pool:
            pruning = pool.submit(prune)
            replies = pool.map(lambda pair: servers[pair[0] % 3].send(pair[1]).status, enumerate(bodies))
            try:
                assert set(replies) == {200}
            finally:
                sent_all.set()
            pruning.result()
        total = servers[0].tool("run_stats")["total"]
    assert (total["runs"], total["errors"]) == (runs, runs * calls)
    assert total["tokens"]["inputTokens"] == sum(range(1000, 1000 + runs * calls))
    assert rows(desk, "model")["gpt-4o-mini"]["calls"] == runs * calls
    assert desk.ask("list_runs")["total"] == runs
    assert desk.ask("find_errors")["errors"][0]["occurrences"] == runs * calls
    assert all(LONG in str(stored_input(desk, f"new {run}")) for run in range(runs))
    desk.store.prune(keep=0)
    assert_is_empty(url)
