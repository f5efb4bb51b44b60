"""Opening a database of an older format, and meeting a newer one."""

import gzip
import json
import os
import pty
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psycopg
import pytest

from graphmind import StoreError, settings
from graphmind.errors import NotFoundError
from graphmind.intake.files import archive
from graphmind.runs.store import Store, migrations, payloads
from graphmind.runs.store.engines.sqlite import APPLICATION_ID
from tests import first_release
from tests.release.freeze import RELEASED
from tests.runs.desk import Desk, capture
from tests.runs.history import chat, listed, rate, record, rows
from tests.support import DATA, GRAPHMIND, cli, cli_json

RELEASE = RELEASED / "runs-1.0"
LISTED = json.loads((RELEASE / "answers.json").read_text())["list"]["runs"]
MISJUDGED = "langchain-openinference-hitl", "langchain-langsmith", "planted-openai"


def sql(db, statement, *parameters):
    """Runs a statement behind Graphmind's back."""
    if db.startswith("postgresql://"):
        with psycopg.connect(db, options="-c search_path=graphmind") as raw:
            cursor = raw.execute(statement.replace("?", "%s"), parameters or None)
            return cursor.fetchall() if cursor.description else []
    with closing(sqlite3.connect(db)) as raw, raw:
        return raw.execute(statement, parameters).fetchall()


def version(db):
    return sql(db, "select version from graphmind_format" if "://" in db else "pragma user_version")[0][0]


def contents(db):
    """Returns the names of all tables, indexes, views and sequences, and the rows of each table."""
    of_postgres = "select relname, relkind = 'r' from pg_class where relnamespace = 'graphmind'::regnamespace"
    names = sql(db, of_postgres if "://" in db else "select name, rootpage and type = 'table' from sqlite_master")
    return {name: is_table and sorted(sql(db, f"select * from {name}"), key=repr) for name, is_table in names}


@pytest.fixture
def old(db):
    """The location of a database that 1.0 wrote."""
    if db.startswith("postgresql://"):
        with psycopg.connect(db) as raw:
            raw.execute((RELEASE / "postgres.sql").read_text("utf-8"))
    else:
        shutil.copyfile(RELEASE / "runs.db", db)
    return db


@pytest.fixture
def misjudged(old):
    """A database into which 1.0 imported the captures `MISJUDGED` and `small/conversation-json.json`."""
    source = "source.db" if "://" in old else old
    Path(source).write_bytes(gzip.decompress((DATA / "first-release" / "hard-traces.db.gz").read_bytes()))
    if source != old:
        with psycopg.connect(old, options="-c search_path=graphmind") as raw:
            for table in "counters runs run_totals executions failure_totals payloads pieces piece_uses".split():
                raw.execute(f"delete from {table}")
                with raw.cursor().copy(f"copy {table} from stdin") as copy:
                    for row in sql(source, f"select * from {table}"):
                        copy.write_row(row)
    return old


def test_old_runs_get_the_costs_findings_and_labels_of_new_ones(misjudged, tmp_path):
    with Desk(misjudged) as upgraded, Desk(tmp_path / "fresh.db") as fresh:
        fresh.load(*(file for name in MISJUDGED for file in capture(name)))
        fresh.load(DATA / "hard-traces" / "small" / "conversation-json.json")
        old_runs, new_runs = (desk.ask("list_runs", limit=100)["runs"] for desk in (upgraded, fresh))
        for key in "id", "tokens", "costUsd", "findings", "conversationId", "userId", "labels":
            assert [run.get(key) for run in old_runs] == [run.get(key) for run in new_runs]
        assert len(listed(upgraded, finding="cut_off")) == 1
        assert rows(upgraded, "app")["langchain-openinference-hitl"]["costUsd"] == pytest.approx(0.0573)


def test_an_old_run_that_turns_out_to_be_a_duplicate_leads_to_the_one_that_is_shown(misjudged):
    before = {id for (id,) in sql(misjudged, "select id from runs")}
    with Desk(misjudged) as desk:
        shown = listed(desk, limit=100)
        with pytest.raises(NotFoundError, match=f"model call of run ({'|'.join(shown)}) again"):
            desk.ask("get_run", runId=min(before - set(shown)))


def test_runs_stored_by_the_first_release_show_in_the_totals(old):
    with Desk(old) as desk:
        total = desk.ask("run_stats", source="all")["total"]
        costs = [node.get("costUsd", 0) for run in LISTED for node in desk.ask("get_run", runId=run["id"])["nodes"]]
        by_model = rows(desk, "model", source="all").values()
    assert total["runs"] == len(LISTED)
    assert total["errors"] == sum(run["errorCount"] for run in LISTED)
    assert total["tokens"]["inputTokens"] == sum(run["tokens"]["inputTokens"] for run in LISTED)
    assert total["costUsd"] == pytest.approx(sum(costs))
    assert sum(row["costUsd"] or 0 for row in by_model) == pytest.approx(sum(costs))


def test_an_old_demo_run_counts_apart(old):
    made_up = [run for run in LISTED if run["source"] == "demo"]
    with Desk(old) as desk:
        assert listed(desk, source="demo") == [run["id"] for run in made_up]
        assert desk.ask("run_stats")["total"]["runs"] == len(LISTED) - len(made_up) < len(LISTED)


def test_an_old_run_gets_its_conversation_user_and_labels(old):
    attributes = {"user.id": "ana", "tag.tags": '["eu"]', "metadata": '{"release": "v41"}'}
    ((root, number, facts),) = sql(
        old,
        "select executions.id, number, runs.facts from executions join runs on number = run where parent = '' limit 1",
    )
    sql(
        old,
        "update payloads set attributes = ? where id = ?",
        payloads.pack(json.dumps(attributes).encode(), False).blob,
        root,
    )
    with_conversation = json.dumps(json.loads(facts) | {"conversation": "chat-7"}).encode()
    sql(old, "update runs set facts = ? where number = ?", with_conversation, number)
    with Desk(old) as desk:
        (run,) = desk.ask("list_runs", userId="ana", conversationId="chat-7", where=["release=v41"])["runs"]
    assert run["labels"] == {"release": "v41", "tags": ["eu"]}


def test_old_failures_at_nodes_with_fresh_ids_recur(old):
    failures = sql(old, "select id, facts from executions where signature <> '' order by id limit 2")
    for place, (id, _) in enumerate(failures):
        node = f"tool:run.6f8d2449-0000-4000-8000-00000000000{place}"
        sql(old, "update executions set node = ?, facts = ? where id = ?", node, failures[0][1], id)
    with Desk(old) as desk:
        found = [each for each in desk.ask("find_errors", limit=100)["errors"] if "6f8d2449" in each["nodeId"]]
    assert [each["occurrences"] for each in found] == [2, 2]


@pytest.mark.parametrize("dies_after", ["format_2_data.fill_runs", "format_2.upgrade", "format_3.upgrade"])
def test_an_upgrade_that_is_killed_leaves_the_old_format_whole(old, dies_after):
    before = contents(old)
    program = f"""if True:
        import os, signal
        from graphmind.runs.store import migrations
        from graphmind.workspace import Workspace
        from graphmind.runs.store.migrations import format_2_data
        step = migrations.{dies_after}
        def dying(*arguments):
            step(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)
        migrations.{dies_after} = dying
        migrations.STEPS[1:] = migrations.format_2.upgrade, migrations.format_3.upgrade
        Workspace().runs.revision()
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert version(old) == 1
    assert contents(old) == before
    with Desk(old) as desk:
        assert desk.ask("run_stats", source="all")["total"]["runs"] == len(LISTED)


def test_corrections_that_are_killed_are_made_the_next_time(misjudged):
    program = """if True:
        import os
        from graphmind.runs.store.writing import corrections
        from graphmind.workspace import Workspace
        corrections.judge_duplicates = lambda *_: os.kill(os.getpid(), 9)
        Workspace().runs.revision()
    """
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    assert version(misjudged) == migrations.VERSION
    with Desk(misjudged) as desk:
        assert len(listed(desk, finding="cut_off")) == 1
        assert rows(desk, "app")["langchain-openinference-hitl"]["costUsd"] == pytest.approx(0.0573)


def test_several_processes_may_meet_the_old_format_at_once(old):
    command = [*GRAPHMIND, "runs", "stats", "--source", "all", "--json"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(3)]
    assert [json.loads(each.communicate()[0])["total"]["runs"] for each in processes] == [len(LISTED)] * 3


def test_a_reader_that_waits_in_vain_for_another_upgrade_is_told_so(old):
    with closing(psycopg.connect(old) if "://" in old else sqlite3.connect(old)) as other:
        other.execute(f"select pg_advisory_lock({APPLICATION_ID})" if "://" in old else "begin immediate")
        store = Store(settings.database(old), lock_seconds=0.05)
        with closing(store), pytest.raises(StoreError, match="probably upgrading it"), store.reading():
            pass


def test_an_old_database_that_cannot_be_written_says_why_it_cannot_be_read(postgres):
    url = postgres.new_database()
    with psycopg.connect(url) as raw:
        raw.execute((RELEASE / "postgres.sql").read_text("utf-8"))
    read_only = Desk(f"{url}?options=-cdefault_transaction_read_only%3Don")
    with read_only, pytest.raises(StoreError, match=r"read-only.*must be upgraded before it can be read"):
        read_only.ask("list_runs")
    assert version(url) == 1


def test_the_first_release_refuses_an_upgraded_database_and_its_exports(tmp_path):
    env = first_release.unpack(tmp_path / "first")
    shutil.copyfile(RELEASE / "runs.db", "runs.db")
    with Desk("runs.db") as desk:
        record(desk, chat("new", user="ana", labels={"release": "v42"}))
        rate(desk, "new", "helpful", 1)
        ids = listed(desk)
        Path("all.jsonl").write_bytes(b"".join(line for id in ids for line in archive.lines(desk.store, id)))
        refused = cli("runs", "prune", "--keep", 0, "--db", "runs.db", env=env, code=1)
        assert "from a newer Graphmind" in refused.stderr
        assert listed(desk) == ids
    cli("import", "all.jsonl", env=env, code=1)
    assert cli_json("runs", "list", "--json", env=env)["runs"] == []


@pytest.mark.parametrize("on_terminal", [True, False])
def test_the_upgrade_shows_its_progress_only_on_a_terminal(on_terminal):
    shutil.copyfile(RELEASE / "runs.db", "runs.db")
    reading, writing = pty.openpty() if on_terminal else os.pipe()
    subprocess.run([*GRAPHMIND, "runs", "list"], stdout=subprocess.DEVNULL, stderr=writing, check=True)
    os.write(writing, b".")
    shown = os.read(reading, 10_000)
    os.close(reading)
    os.close(writing)
    assert (b"Upgrading the runs database" in shown) == on_terminal


def test_a_running_process_that_meets_a_newer_format_stops(desk, db):
    record(desk, chat("a"))
    assert desk.ask("list_runs")["total"] == 1
    newer = migrations.VERSION + 1
    sql(db, f"update graphmind_format set version = {newer}" if "://" in db else f"pragma user_version = {newer}")
    for attempt in (lambda: record(desk, chat("b")), lambda: desk.ask("list_runs")):
        with pytest.raises(StoreError, match="newer Graphmind"):
            attempt()
    assert sql(db, "select id from runs") == [("a",)]
