"""The database as a file or a server: creating, refusing, sharing and shrinking it."""

import os
import random
import resource
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from graphmind import StoreError
from graphmind.runs.model import LEASE, SECOND, Batch, Execution, RunUpdate
from graphmind.runs.store import migrations
from graphmind.runs.store.engines import sqlite
from tests.postgres import PASSWORD, free_port
from tests.runs.desk import Desk, everything
from tests.runs.history import listed, rows
from tests.spans import agent, llm, request, run_id, tool
from tests.support import GRAPHMIND, cli

TABLES = (
    "runs executions payloads pieces piece_uses run_counts failure_counts scores facets run_totals period_totals fixes"
).split()


def prose(seed, words=120):
    rng = random.Random(seed)
    return " ".join(rng.randbytes(3).hex() for _ in range(words))


def disk():
    return sum(file.stat().st_size for file in Path().glob("runs.db*"))


def test_reading_creates_nothing_and_sees_the_database_when_it_appears(desk, db):
    assert "graphmind demo" in desk.ask("list_runs")["note"]
    assert desk.ask("find_errors")["errors"] == desk.ask("search_runs", query="x")["matches"] == []
    assert list(Path().iterdir()) == []
    with Desk(db) as other:
        other.send(agent("root"))
    assert desk.ask("list_runs")["total"] == 1


def test_the_file_is_private_marked_and_in_wal_mode(tmp_path):
    with Desk(tmp_path / "new/folder/runs.db") as desk:
        desk.send(agent("root"))
        assert {file.stat().st_mode & 0o777 for file in Path("new/folder").iterdir()} == {0o600}
    with closing(sqlite3.connect("new/folder/runs.db")) as raw:
        pragmas = [
            raw.execute(f"pragma {name}").fetchone()[0]
            for name in ("journal_mode", "auto_vacuum", "user_version", "application_id")
        ]
    assert pragmas == ["wal", 2, migrations.VERSION, 0x47724D64]


def test_a_deleted_database_is_followed_by_a_new_one(sqlite_desk):
    sqlite_desk.send(agent("root"))
    assert sqlite_desk.ask("list_runs")["total"] == 1
    for file in Path().glob("runs.db*"):
        file.unlink()
    assert sqlite_desk.ask("list_runs")["total"] == 0
    sqlite_desk.send(agent("root", trace="new"))
    with Desk("runs.db") as other:
        assert [run["id"] for run in other.ask("list_runs")["runs"]] == [run_id("new")]


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("create table notes (text)", "another program's"),
        ("pragma journal_mode = wal; create table runs (id)", "another program's"),
        ("pragma application_id = 7", "another program's"),
        ("pragma application_id = 0x47724D64; pragma user_version = 99", "newer Graphmind"),
        (None, "not a SQLite database"),
    ],
)
def test_a_database_that_is_not_ours_is_refused_untouched(script, cause):
    if script:
        with closing(sqlite3.connect("runs.db")) as raw:
            raw.executescript(script)
    else:
        Path("runs.db").write_text("Dear diary. " * 99)
    content, mode = Path("runs.db").read_bytes(), Path("runs.db").stat().st_mode
    Path("trace.pb").write_bytes(request(agent("root")))
    for command in ["import", "trace.pb"], ["runs", "list"], ["serve", "--no-open", "--port", "0"]:
        assert cause in cli(*command, code=1).stderr
    assert Path("runs.db").read_bytes() == content
    assert Path("runs.db").stat().st_mode == mode


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("create table graphmind.notes ()", "another program's"),
        ("create table graphmind.graphmind_format as select 99 as version", "newer"),
    ],
)
def test_a_postgres_schema_that_is_not_ours_is_refused(postgres, script, cause):
    url = postgres.new_database()
    with psycopg.connect(url) as raw:
        raw.execute(f"create schema graphmind; {script}")
    with Desk(url) as desk:
        for attempt in (lambda: desk.send(agent("root")), lambda: desk.ask("list_runs")):
            with pytest.raises(StoreError, match=cause):
                attempt()


def test_a_later_schema_step_is_applied_once_and_keeps_the_runs(db, monkeypatch):
    with Desk(db) as old:
        old.send(agent("root"), tool("t", error="x"))
        expected = everything(old.ask)
    monkeypatch.setattr(
        migrations, "STEPS", [*migrations.STEPS, lambda session: session.execute("create table added (n integer)")]
    )
    monkeypatch.setattr(migrations, "VERSION", migrations.VERSION + 1)
    for _ in range(2):
        with Desk(db) as new, new.store.reading() as reader:
            assert everything(new.ask) == expected
            assert reader.session.execute("select * from added") == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ana:{password}@127.0.0.1:{closed}/runs",
        "postgresql://graphmind:{password}x@127.0.0.1:{port}/runs",
        "postgres://127.0.0.1:{closed}/runs?user=ana&password={password}",
        "postgresql://ana:{password}%zz@127.0.0.1:{closed}/runs",
        "postgresql://ana:{password}@127.0.0.1:{closed}/runs?nonsense",
    ],
)
def test_a_password_is_never_printed(postgres, url):
    done = cli("runs", "list", "--db", url.format(password=PASSWORD, port=postgres.port, closed=free_port()), code=1)
    assert PASSWORD not in done.stdout + done.stderr
    assert "***" in done.stderr


def test_postgres_without_its_extra_gives_the_install_command():
    script = "import sys; sys.modules['psycopg'] = None; from graphmind.cli import main; main()"
    command = [sys.executable, "-c", script, "runs", "list", "--db", "postgresql://127.0.0.1/none"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert 'pip install "graphmind-mcp[postgres]' in done.stderr
    assert "Traceback" not in done.stderr


def test_a_full_disk_is_named_and_changes_nothing(sqlite_desk):
    sqlite_desk.send(agent("root"))
    before = everything(sqlite_desk.ask)
    Path("big.pb").write_bytes(request(*(tool(str(n), input=prose(n)) for n in range(3000))))
    done = cli(
        "import", "big.pb", code=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
    )
    assert "disk may be full" in done.stderr
    assert everything(sqlite_desk.ask) == before


def test_many_processes_create_and_fill_one_database_at_once(desk):
    for number in range(6):
        Path(f"{number}.pb").write_bytes(request(agent("root"), *(llm(f"{number}-{n}") for n in range(50))))
    processes = [subprocess.Popen([*GRAPHMIND, "import", f"{n}.pb"], stdout=subprocess.DEVNULL) for n in range(6)]
    assert [process.wait() for process in processes] == [0] * 6
    assert desk.ask("list_runs")["total"] == 1
    assert desk.run()["tokens"]["inputTokens"] == 30_000


def conversation(turns, trace_per_turn, window=None):
    history = []
    for turn in range(turns):
        history.append({"role": "user", "content": prose(f"q{turn}")})
        answer = [{"role": "assistant", "content": prose(f"a{turn}")}]
        asked = [{"role": "system", "content": f"This is turn {turn}."}, *history[-(window or len(history)) :]]
        yield (
            llm(str(turn), None, turn, trace=str(turn) if trace_per_turn else "trace", input=asked, output=answer),
            asked,
        )
        history += answer


@pytest.mark.parametrize(("trace_per_turn", "window"), [(False, None), (True, None), (True, 101)])
def test_a_resent_conversation_takes_room_for_its_new_content_alone(sqlite_desk, trace_per_turn, window):
    for call, _ in (calls := list(conversation(200, trace_per_turn, window))):
        sqlite_desk.send(call)
    assert sqlite_desk.workspace.runs.instances(run_id("199" if trace_per_turn else "trace"))[-1].input == calls[-1][1]
    sqlite_desk.store.close()
    new_content = 400 * len(prose(""))
    # Random words are the worst case for compression and for the index. Stored whole, it would be over 60 times.
    assert disk() < 8 * new_content


def test_removing_runs_leaves_the_others_whole_and_at_last_nothing(desk):
    calls = list(conversation(12, trace_per_turn=True))
    desk.send(*(call for call, _ in calls), tool("t", "0", trace="0", error="boom", attributes={"long": prose(1, 900)}))
    assert desk.store.prune(keep=1) == 11
    assert desk.workspace.runs.instances(run_id("11"))[0].input == calls[-1][1]
    assert len(desk.ask("search_runs", query=prose("q0")[:13])["matches"]) == 1
    desk.store.delete(run_id("11"))
    with desk.store.reading() as reader:
        assert [reader.session.execute(f"select * from {table}") for table in TABLES] == [[]] * len(TABLES)
        assert [len(reader.session.find_words([word], 2**62, 1)) for word in ("role", "boom", prose("q0")[:6])] == [
            0,
            0,
            0,
        ]


def test_pruning_by_age_spares_recent_runs_and_those_still_recording(desk):
    now = time.time_ns()
    for name, age, status in ("old", 40, "ok"), ("recent", 20, "ok"), ("recording", 40, "running"):
        started = now - age * 86400 * SECOND
        desk.store.write(
            Batch([Execution(run_id=name, id="1", kind="agent", name="a", started=started, status=status)])
        )
    assert "Removed 1 run." in cli("runs", "prune", "--older-than", "30d").stderr
    assert [run["id"] for run in desk.ask("list_runs")["runs"]] == ["recent", "recording"]


def test_pruning_during_intake_loses_nothing_new_and_shrinks_the_file(desk, db):
    desk.send(*(agent("root", trace=f"old{n}", output=prose(n, 300)) for n in range(1500)))
    desk.store.close()
    before = disk()
    sent = 0
    with ThreadPoolExecutor() as pool:
        pruning = pool.submit(cli, "runs", "prune", "--older-than", "1d")
        while not pruning.done():
            desk.store.write(
                Batch(
                    [
                        Execution(
                            run_id=str(sent), id="1", kind="agent", name="fresh", started=time.time_ns(), status="ok"
                        )
                    ]
                )
            )
            sent += 1
            time.sleep(0.02)
    assert "1,500 runs" in pruning.result().stderr
    assert desk.ask("list_runs")["total"] == sent
    if os.path.isabs(db):  # noqa: PTH117 - it may be a URL
        assert disk() < before / 4


# The log's index is locked byte by byte. Byte 121 is held by the process whose checkpoint is under way.
CHECKPOINTING = "import fcntl; index = open('runs.db-shm', 'r+b'); fcntl.lockf(index, fcntl.LOCK_EX, 1, 121)"
READING = "import sqlite3; db = sqlite3.connect('runs.db'); db.execute('begin'); db.execute('select 1 from runs')"


@pytest.mark.parametrize("other_work", [CHECKPOINTING, READING], ids=["checkpointing", "reading"])
def test_pruning_gives_the_space_back_once_another_process_lets_it(sqlite_desk, other_work):
    sqlite_desk.send(*(agent("root", trace=f"old{n}", output=prose(n, 3000)) for n in range(40)))
    before = disk()
    script = f"{other_work}; print(flush=True); import time; time.sleep(2)"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as other:
        assert other.stdout.readline() == b"\n"
        assert sqlite_desk.store.prune(keep=0) == 40
    assert disk() < before / 4


def test_a_reader_that_stays_delays_only_the_space_and_the_user_is_told(sqlite_desk, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "_SHRINK_SECONDS", 0.1)
    sqlite_desk.send(*(agent("root", trace=f"old{n}", output=prose(n, 3000)) for n in range(40)))
    before = disk()
    with closing(sqlite3.connect("runs.db")) as reader:
        reader.execute("begin")
        reader.execute("select 1 from runs").fetchall()
        assert sqlite_desk.store.prune(keep=0) == 40
        assert sqlite_desk.ask("list_runs")["total"] == 0
    assert "has not shrunk yet" in caplog.text
    sqlite_desk.store.close()
    assert disk() < before / 4


@pytest.mark.parametrize(("recorder_ahead", "reader_ahead"), [(-3600, 0), (0, 3600), (3600, -3600), (-20, 20)])
def test_a_run_is_alive_or_not_whatever_the_machines_clocks_say(postgres, monkeypatch, recorder_ahead, reader_ahead):
    true_time = time.time_ns

    def set_clock(seconds_ahead):
        monkeypatch.setattr(time, "time_ns", lambda: true_time() + seconds_ahead * SECOND)
        monkeypatch.setattr(time, "time", lambda: time.time_ns() / SECOND)

    with Desk(postgres.new_database()) as desk:
        set_clock(recorder_ahead)
        now = time.time_ns()
        leases = {"alive": now + 2 * LEASE, "silent": now - LEASE}
        runs = [RunUpdate(id=id, status="running", started=now, alive_until=end) for id, end in leases.items()]
        desk.store.write(Batch(runs=runs))
        set_clock(reader_ahead)
        statuses = {run["id"]: run["status"] for run in desk.ask("list_runs")["runs"]}
        assert statuses == {"alive": "running", "silent": "aborted"}
        assert (listed(desk, status="running"), listed(desk, status="aborted")) == (["alive"], ["silent"])
        assert sorted(rows(desk, "status")) == ["aborted", "running"]
        desk.store.prune(keep=0)
        assert listed(desk) == ["alive"]
