"""What the SQLite files hold after a removal, a checkpoint, an acknowledged request and a mere look."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from graphmind.runs.filters import RunFilter
from graphmind.runs.store.engines import rewriting, sqlite
from graphmind.runs.store.engines.sqlite_session import SQLiteSession
from graphmind.web import receivers
from tests.release.freeze import RELEASED
from tests.runs.desk import Desk
from tests.runs.history import chat, listed, record
from tests.runs.test_database import prose
from tests.spans import agent, request
from tests.support import cli, cli_json


def files(pattern):
    return {file.name: file.read_bytes() for file in Path().glob(pattern)}


def stored_bytes():
    """Read by another process, since closing a file here would drop this one's locks on it."""
    return subprocess.run("cat runs.db*", shell=True, capture_output=True, check=True).stdout


@pytest.fixture
def careless_build(monkeypatch):
    """SQLite as its authors ship it. Debian's has `secure_delete` on by default."""
    connect = sqlite3.connect

    def careless(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("pragma secure_delete = off")
        return connection

    monkeypatch.setattr(sqlite3, "connect", careless)


def record_secrets(desk, count):
    """Returns the end of a word that only its run holds, for each run. The index may leave out a word's start."""
    rng = random.Random(3)
    words = {f"run{n}": rng.randbytes(10).hex() for n in range(count)}
    for place, (id, word) in enumerate(words.items()):
        prompt = f"{word} {prose(place, rng.randrange(40))}"
        record(desk, chat(id, input=prompt, error=f"No {word}", labels={"word": word}, user=f"user{place % 2}"))
        if rng.random() < 0.1:
            desk.ask("run_stats")
    desk.ask("run_stats")
    return {id: word[4:].encode() for id, word in words.items()}


@pytest.mark.parametrize("is_rewritten", [True, False], ids=["at once", "later"])
def test_a_deleted_runs_text_leaves_the_pages_the_log_and_the_index(careless_build, monkeypatch, is_rewritten):
    if not is_rewritten:
        monkeypatch.setattr(rewriting.Rewrite, "run", lambda *_: False)
    with Desk("runs.db") as desk:
        words = record_secrets(desk, 21)
        for id in list(words)[1:]:
            assert words[id] in stored_bytes()
            desk.store.delete(id)
        stored = stored_bytes()
    assert [id for id, word in words.items() if word in stored] == ["run0"]


def leave_copies():
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as older:
        older.execute("pragma secure_delete = off")
        for name in "x" * 300, "support":
            older.execute("update runs set name = ?", [name])


def test_a_prune_also_erases_the_copies_that_an_older_release_left():
    with Desk("runs.db") as desk:
        words = record_secrets(desk, 200)
        leave_copies()
        cli("runs", "prune", "--user", "user1")
        stored = stored_bytes()
        assert [id for id, word in words.items() if word in stored] == list(words)[::2]
        assert len(desk.ask("search_runs", query="run0")["matches"]) == 1


@pytest.mark.parametrize("finisher", ["idle server", "next removal"])
def test_a_long_rewrite_gives_way_to_a_writer_and_is_finished_later(monkeypatch, caplog, finisher):
    with Desk("runs.db") as desk, Desk("runs.db") as other, ThreadPoolExecutor() as pool:
        words = record_secrets(desk, 200)
        leave_copies()
        writes, mark = [], Path("runs.db-rewrite").resolve()

        def stat(path, stat=Path.stat, **options):
            if path == mark and not stat(path).st_mtime and not writes:
                writes.append(pool.submit(record, other, chat("meanwhile")))
                while not stat(path).st_mtime:
                    time.sleep(0.001)
            return stat(path, **options)

        with monkeypatch.context() as patch:
            patch.setattr(rewriting, "_MOST_KEPT_WAITING", 0)
            patch.setattr(rewriting, "_STEPS_BETWEEN_CHECKS", 100)
            patch.setattr(Path, "stat", stat)
            desk.store.prune(among=RunFilter(user="user1"))
        writes[0].result()
        assert "Another program needed to write" in caplog.text
        assert any(word in stored_bytes() for word in list(words.values())[1::2])
        if finisher == "idle server":
            for _ in range(2):
                other.store.database.checkpoint_if_idle()
            other.store.database.erase_scraps_if_idle()
        else:
            cli("runs", "prune", "--keep", "1000")
        stored = stored_bytes()
        assert [id for id, word in words.items() if word in stored] == list(words)[::2]
        assert desk.ask("get_run", runId="meanwhile") and not mark.exists()


# The log's index is locked byte by byte: 120 by the writer, and from 123 on by readers.
LOCKS = """if True:
    import fcntl
    index = open("runs.db-shm", "r+b")
    for name, start, length in ("writer", 120, 1), ("reader", 123, 5):
        try:
            fcntl.lockf(index, fcntl.LOCK_EX | fcntl.LOCK_NB, length, start)
        except OSError:
            print(name)
"""


def test_no_checkpoint_runs_while_another_connection_could_restart_the_log(sqlite_desk, monkeypatch):
    execute, held = SQLiteSession.execute, set()

    def watched(session, sql, *parameters):
        if "wal_checkpoint(" in sql:
            locks = subprocess.run([sys.executable, "-c", LOCKS], capture_output=True, text=True, check=True)
            held.add((sql.removeprefix("pragma wal_checkpoint"), locks.stdout.split()[0]))
        return execute(session, sql, *parameters)

    monkeypatch.setattr(SQLiteSession, "execute", watched)
    record(sqlite_desk, chat("a"), chat("b"))
    with sqlite_desk.store.database.writing() as session:
        assert session.execute("pragma wal_autocheckpoint") == [(0,)]
    sqlite_desk.store.delete("a")
    sqlite_desk.store.close()
    assert held == {("(passive)", "writer"), ("(truncate)", "reader")}


def test_a_writer_that_slips_in_before_the_log_is_cut_has_nothing_moved_under_it(sqlite_desk, monkeypatch):
    record(sqlite_desk, chat("a"))
    execute, sizes = SQLiteSession.execute, []
    with closing(sqlite3.connect("runs.db", isolation_level=None)) as other:

        def overtaken(session, sql, *parameters):
            if "(truncate)" not in sql:
                return execute(session, sql, *parameters)
            other.execute("create table late as select zeroblob(100000)")
            other.execute("begin immediate")
            sizes.append(Path("runs.db").stat().st_size)
            rows = execute(session, sql)
            sizes.append(Path("runs.db").stat().st_size)
            other.execute("rollback")
            return rows

        monkeypatch.setattr(SQLiteSession, "execute", overtaken)
        sqlite_desk.store.close()
        assert sizes[0] == sizes[1]
        assert other.execute("select count(*) from late").fetchall() == [(1,)]


def test_the_log_stays_small_under_steady_writing(sqlite_desk, monkeypatch):
    monkeypatch.setattr(sqlite, "_LOG_BYTES", 200_000)
    for number in range(100):
        record(sqlite_desk, chat(str(number), input=prose(number)))
        assert Path("runs.db-wal").stat().st_size < 600_000


def test_a_request_is_acknowledged_after_a_flush_that_those_who_wait_share(sqlite_desk, monkeypatch):
    flushes, flushed, fsync = [], set(), os.fsync
    all_stored = threading.Event()

    def slow_disk(descriptor):
        assert os.path.samestat(os.fstat(descriptor), Path("runs.db-wal").stat())
        with sqlite_desk.store.reading() as reader:
            covered = reader.apps()
        all_stored.wait(30)
        fsync(descriptor)
        flushes.append(descriptor)
        flushed.update(covered)

    def send(app):
        body = request(agent("root", trace=app), app=app)
        assert client.post("/v1/traces", content=body, headers={"content-type": "application/x-protobuf"}).is_success
        return app in flushed

    monkeypatch.setattr(os, "fsync", slow_disk)
    with TestClient(Starlette(routes=receivers.routes(sqlite_desk.store))) as client, ThreadPoolExecutor(20) as pool:
        replies = [pool.submit(send, f"app{n}") for n in range(20)]
        while len(listed(sqlite_desk)) < 20 and not any(reply.done() for reply in replies):
            time.sleep(0.02)
        all_stored.set()
        assert [reply.result() for reply in replies] == [True] * 20
    assert len(flushes) <= 4


READING_COMMANDS = [
    "runs list",
    "runs list --where model!=none",
    "runs stats",
    "runs errors",
    "runs show latest",
    "runs search the",
    "runs transcript latest",
    "runs export latest",
    "runs compare latest latest",
    "runs prune --keep 0 --dry-run",
    "debug pauses",
]


@pytest.mark.parametrize("made_by", ["runs-1.0", "runs-1.1", "today"])
def test_a_named_file_is_read_like_the_usual_database_and_stays_as_it_is(made_by):
    if made_by == "today":
        with Desk("backup.db") as desk:
            record(desk, chat("a", input="the first"), chat("b", error="Slow down"))
    else:
        shutil.copyfile(RELEASED / made_by / "runs.db", "backup.db")
    shutil.copyfile("backup.db", "runs.db")
    before = files("backup*")
    for command in READING_COMMANDS:
        assert cli(*command.split(), "--db", "backup.db").stdout == cli(*command.split()).stdout, command
        assert files("backup*") == before, command
    cli("runs", "copy", "backup.db", "copy.db")
    assert "runs copy" in cli("import", "backup.db", code=1).stderr
    assert files("backup*") == before
    assert (
        cli_json("runs", "stats", "--json", "--db", "copy.db")["total"] == cli_json("runs", "stats", "--json")["total"]
    )


def test_a_backup_of_the_usual_database_does_not_upgrade_it():
    shutil.copyfile(RELEASED / "runs-1.0" / "runs.db", "runs.db")
    before = files("runs.db*")
    cli("runs", "copy", "runs.db", "backup.db")
    assert files("runs.db*") == before


def test_a_named_file_that_is_in_use_is_read_with_its_log():
    with Desk("other.db") as desk:
        record(desk, chat("a"))
        assert cli_json("runs", "stats", "--json", "--db", "other.db")["total"]["runs"] == 1


def test_counts_stay_few_rows_though_nobody_adds_up(sqlite_desk, monkeypatch):
    monkeypatch.setattr("graphmind.runs.store.counts._MOST_PARTS", 4)
    revisions = set()
    for number in range(20):
        sqlite_desk.send(agent("root", trace=str(number), error="boom"))
        revisions.add(sqlite_desk.workspace.runs.revision())
    with sqlite_desk.store.reading() as reader:
        for table in "run_count_parts", "failure_count_parts", "change_count_parts":
            ((parts, total),) = reader.session.execute(f"select count(*), sum(count) from {table}")
            assert parts <= 4 and total == len(revisions) == 20
