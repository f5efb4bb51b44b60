"""A database that is moved, locked or frozen under a running process, and long jobs that are interrupted."""

import io
import os
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from unittest.mock import Mock

import psycopg
import pytest

from graphmind import StoreError, deadline
from graphmind.intake.files.importer import import_file
from graphmind.runs import model
from graphmind.runs.store import Store, database
from graphmind.runs.store.writing import prepared, removal
from tests.runs.desk import Desk, everything
from tests.runs.test_database import TABLES
from tests.serving import Served
from tests.spans import agent, llm, request, run_id, tool
from tests.support import cli, cli_json, eventually

DEADLINE = 3
SHORT_DEADLINE = {"graphmind.deadline.SECONDS": DEADLINE}
NO_SILENCE_LIMIT = {"graphmind.runs.store.engines.postgres._SILENT_SECONDS": 999}


def runs(name, count):
    return [agent("root", trace=f"{name}{number}") for number in range(count)]


def count_runs(path):
    with closing(sqlite3.connect(path)) as raw:
        assert raw.execute("pragma integrity_check").fetchall() == [("ok",)]
    with Desk(path) as desk:
        return desk.ask("list_runs")["total"]


@pytest.fixture
def backup():
    with Desk("backup.db") as desk:
        desk.send(*runs("backup", 300))
    return Path("backup.db")


def test_a_backup_moved_in_under_a_server_keeps_its_runs_and_takes_the_next(backup):
    with Served() as server:
        assert server.send(request(*runs("live", 20))).status == 200
        backup.replace("runs.db")
        assert server.send(request(*runs("next", 1))).status == 200
        assert server.tool("list_runs")["total"] == 301
    assert count_runs("runs.db") == 301


def test_a_database_moved_away_under_a_server_takes_its_runs_along():
    with Served() as server:
        assert server.send(request(*runs("live", 20))).status == 200
        Path("runs.db").rename("old.db")
        assert server.send(request(*runs("next", 1))).status == 200
        server.kill()
    assert count_runs("old.db") == 20
    assert count_runs("runs.db") == 1


def test_an_idle_servers_file_is_whole_without_its_log():
    with Served() as server:
        assert server.send(request(*runs("live", 20))).status == 200
        eventually(lambda: not Path("runs.db-wal").stat().st_size)
        shutil.copy("runs.db", "copy.db")
    assert count_runs("copy.db") == 20


def test_another_process_that_opens_the_backup_first_does_not_apply_the_old_log(sqlite_desk, backup):
    sqlite_desk.send(*runs("live", 20))
    Path("runs.db").rename("old.db")
    backup.rename("runs.db")
    assert cli_json("runs", "list", "--json")["total"] == 300
    sqlite_desk.send(*runs("next", 1))
    sqlite_desk.store.close()
    assert not list(Path().glob("runs.db-wal-*"))
    assert count_runs("old.db") == 20
    assert count_runs("runs.db") == 301


def test_a_database_that_was_moved_is_made_whole_on_closing(sqlite_desk):
    sqlite_desk.send(*runs("live", 20))
    Path("runs.db").rename("old.db")
    sqlite_desk.store.close()
    assert count_runs("old.db") == 20


def test_a_write_during_which_the_database_is_replaced_is_not_acknowledged(sqlite_desk, backup):
    with pytest.raises(StoreError, match="replaced during a write"), sqlite_desk.store.database.writing() as session:
        session.new_numbers(1)
        backup.replace("runs.db")
    assert count_runs("runs.db") == 300


@pytest.fixture
def crashed():
    """A database whose 20 runs are only in its log."""
    with Served(constants={"graphmind.web.app._IDLE_SECONDS": 999}) as server:
        assert server.send(request(*runs("live", 20))).status == 200
        server.kill()


def test_after_a_crash_the_log_of_a_replaced_database_is_kept_apart(crashed, backup):
    Path("runs.db").rename("old.db")
    backup.rename("runs.db")
    warning = cli("runs", "list").stderr
    assert count_runs("runs.db") == 300
    (aside,) = Path().glob("runs.db-wal-*")
    assert aside.name in warning
    aside.rename("old.db-wal")
    assert count_runs("old.db") == 20


def test_after_a_crash_a_copy_of_all_the_files_keeps_its_log(crashed):
    Path("copy").mkdir()
    for file in Path().glob("runs.db*"):
        shutil.copy(file, "copy")
    assert cli_json("runs", "list", "--json", "--db", "copy/runs.db")["total"] == 20


def timed(action, *arguments):
    began = time.monotonic()
    return action(*arguments), time.monotonic() - began


def test_requests_behind_a_lock_do_not_add_up_their_waits(desk):
    with Served(constants=SHORT_DEADLINE | NO_SILENCE_LIMIT) as server, ThreadPoolExecutor(12) as pool:
        with desk.store.database.writing_alone():
            outcomes = list(pool.map(lambda n: timed(server.send, request(*runs(n, 1))), range(12)))
        assert {reply.status for reply, _ in outcomes} == {503}
        # One after another, or two at a time, the last would take at least six deadlines.
        assert max(seconds for _, seconds in outcomes) < 4 * DEADLINE
        assert server.send(request(*runs("later", 1))).status == 200


@contextmanager
def frozen_connections(url):
    """Stops the server's processes for all of Graphmind's connections to one test database."""
    sql = "select pid from pg_stat_activity where datname = current_database() and application_name = 'graphmind'"
    with psycopg.connect(url) as raw:
        pids = [pid for (pid,) in raw.execute(sql)]
    assert pids
    try:
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def test_a_request_on_a_frozen_connection_is_answered(postgres):
    url = postgres.new_database()
    with Served("--db", url, constants=SHORT_DEADLINE) as server:
        assert server.send(request(*runs("before", 1))).status == 200
        with frozen_connections(url):
            reply, seconds = timed(server.send, request(*runs("during", 1)))
        # It is stored over a new connection, unless a frozen one has the lock.
        assert reply.status in (200, 503)
        assert seconds < 5 * DEADLINE
        assert server.send(request(*runs("after", 1))).status == 200


def test_a_connection_that_freezes_inside_a_transaction_gives_an_error(postgres, monkeypatch):
    monkeypatch.setattr(deadline, "SECONDS", 0)
    url = postgres.new_database()
    with Desk(url) as desk, ExitStack() as thaw:
        desk.send(*runs("before", 1))
        with pytest.raises(StoreError, match="does not answer"), desk.store.reading() as reader:
            thaw.enter_context(frozen_connections(url))
            with deadline.limited():
                reader.run_ids()


STORY = request(*(call for n in range(30) for call in (llm(f"m{n}"), tool(f"t{n}", error="no"))), agent("root"))


def test_an_interrupted_import_is_finished_by_running_it_again(desk, tmp_path, monkeypatch):
    monkeypatch.setattr(model, "_BATCH_REPORTS", 5)
    monkeypatch.setattr(prepared, "_IN_MEMORY", 2)

    def interrupt_halfway(share):
        if share > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        import_file(desk.store, Path("file"), io.BytesIO(STORY), interrupt_halfway)
    assert 0 < desk.run()["errorCount"] < 30
    desk.load(STORY)
    with Desk(tmp_path / "clean.db") as clean:
        clean.load(STORY)
        assert everything(desk.ask) == everything(clean.ask)


def test_an_import_leaves_the_lock_free_between_its_batches(desk, monkeypatch):
    monkeypatch.setattr(model, "_BATCH_REPORTS", 20)
    turns_taken = []
    with closing(Store(desk.store.location)) as other:

        def take_a_turn(share):
            with other.database.writing(wait=0):
                turns_taken.append(share)

        import_file(desk.store, Path("file"), io.BytesIO(STORY), take_a_turn)
    assert turns_taken == [0.25, 0.5, 0.75, 1]


def test_large_payloads_make_smaller_batches():
    call = model.Execution(run_id="r", id="1", kind="tool", name="t", started=0, output="x" * 400_000)
    assert [len(batch.executions) for batch in model.batches([call] * 5, "import")] == [2, 2, 1]


def test_a_long_run_is_out_of_sight_at_once_and_an_interrupted_removal_is_finished_by_the_next(desk, monkeypatch):
    desk.load(STORY)
    desk.send(agent("root", trace="kept"))
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(database, "_STRETCH_SECONDS", -1)
        patched.setattr(removal, "_STEP", 2)
        patched.setattr(database.Pacer, "give_way_if_due", Mock(side_effect=[None, None, KeyboardInterrupt]))
        desk.store.delete(run_id())
    with desk.store.reading() as reader:
        assert len(reader.session.execute("select id from executions")) > 50
    assert [run["id"] for run in desk.ask("list_runs")["runs"]] == [run_id("kept")]
    assert desk.ask("find_errors")["errors"] == []
    assert desk.ask("search_runs", query="no")["matches"] == []
    desk.load(STORY)
    assert desk.run()["errorCount"] == 30
    assert desk.store.prune(keep=0) == 2
    with desk.store.reading() as reader:
        for table in TABLES:
            assert reader.session.execute(f"select * from {table}") == [], table
