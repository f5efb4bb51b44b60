"""Totals across runs: changes, days, failures and prices. `test_totals_property.py` holds the sums themselves."""

import json
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from graphmind import InputError
from graphmind.runs.model import SECOND, Batch, Execution, RunUpdate
from graphmind.runs.queries import refresh
from tests.runs.desk import Desk
from tests.runs.history import chat, listed, rate, record, rows
from tests.serving import Served
from tests.spans import agent, llm, request
from tests.support import cli, cli_json, eventually


def test_a_row_gives_its_change_from_the_period_before(desk):
    record(
        desk,
        chat("too early", "2026-09-06T23:59"),
        chat("before", "2026-09-07T00:00", ms=100),
        chat("a", "2026-09-14T00:00", ms=300, error="no"),
        chat("b", "2026-09-20T23:59", ms=300),
        chat("c", "2026-09-20T23:59", app="mail"),
    )
    rate(desk, "before", "helpful", 1)
    rate(desk, "a", "helpful", 0.25)
    found = rows(desk, "app", since="2026-09-14", until="2026-09-21")
    assert found["shop"]["change"] == {
        "calls": 1,
        "errors": 1,
        "tokens": 1010,
        "costUsd": found["mail"]["costUsd"],
        "p50Ms": 200,
        "p95Ms": 200,
        "scores": {"helpful": -0.75},
    }
    assert found["mail"]["change"] == {"calls": 1, "errors": 0, "tokens": 1010, "costUsd": found["mail"]["costUsd"]}
    assert "change" not in rows(desk, "app")["shop"]


def test_a_day_is_compared_with_the_day_before_and_older_days_can_be_read_on(desk):
    record(desk, chat("a", "2025-01-01T12:00"), *(chat(f"{n}", f"2026-09-2{n // 2}T12:00") for n in (1, 2, 3)))
    latest = desk.ask("run_stats", by="day", limit=2)
    assert [row["key"] for row in latest["rows"]] == ["2026-09-20", "2026-09-21"]
    assert [row["change"]["calls"] for row in latest["rows"]] == [1, 1]
    assert latest["note"] == "Read on with until=2026-09-20."
    assert list(rows(desk, "day", until="2026-09-20")) == ["2025-01-01"]


def test_the_hour_that_comes_twice_when_the_clocks_go_back_has_two_rows(desk):
    record(desk, chat("a", "2026-10-25T00:30"), chat("b", "2026-10-25T01:30"))
    assert list(rows(desk, "hour", timeZone="Europe/Berlin")) == ["2026-10-25T02:00+02:00", "2026-10-25T02:00+01:00"]


def test_rows_beyond_the_limit_are_counted_and_in_the_total(desk):
    record(desk, *(chat(str(n), user=f"user {n}", tokens=1000 * n) for n in range(1, 6)))
    stats = desk.ask("run_stats", by="user", limit=2, offset=1)
    assert [row["key"] for row in stats["rows"]] == ["user 4", "user 3"]
    assert stats["rowsOmitted"] == 3
    assert stats["note"] == "Read on with offset=3."
    assert stats["total"]["runs"] == 5


def test_every_row_leads_to_its_runs(desk):
    record(desk, chat("a", user="ana", labels={"release": "v1"}, error="no"), chat("b", "2026-09-22", model="gpt-4o"))
    for by in "app", "model", "tool", "day", "hour", "user", "conversation", "failure", "status", "release":
        for key, row in rows(desk, by).items():
            assert len(listed(desk, where=[f"{by}={key or ''}"])) == row["runs"], (by, key)


def test_failures_are_distinct_and_say_which_are_new_since_a_release(desk):
    record(
        desk,
        chat("a", "2026-09-20T12:00", error="over by 5", labels={"release": "v41"}),
        chat("b", "2026-09-21T12:00", error="over by 6", labels={"release": "v42"}),
        chat("c", "2026-09-21T13:00", error="over by 7", labels={"release": "v42"}),
        chat("d", "2026-09-21T14:00", error="no such order", labels={"release": "v42"}),
    )
    desk.ask(
        "create_entities", entities=[{"name": "shop/tool:search", "entityType": "node", "observations": ["Wait."]}]
    )
    for wanted in {"where": ["release=v42"]}, {"since": "2026-09-21"}:
        old, new = rows(desk, "failure", **wanted).values()
        assert old["count"] == 2
        assert old["message"] == "over by 7"
        assert old["firstSeen"] == "2026-09-20T12:00:00.035Z"
        assert old["lastSeen"] == "2026-09-21T13:00:00.035Z"
        assert old["example"]["runId"] == "c"
        assert old["notes"] == ["Wait."]
        assert "new" not in old
        assert new["new"]


def test_an_unknown_price_is_not_a_cost_of_zero(sqlite_desk):
    record(sqlite_desk, chat("a", model="home-made"))
    (row,) = rows(sqlite_desk, "model").values()
    assert row["costUsd"] is None
    assert row["unpricedCalls"] == 1


def test_a_users_own_price_reaches_stored_runs_and_leaves_them_again(desk, monkeypatch):
    record(desk, chat("a", model="home-made", tokens=1_000_000), chat("b"))
    assert listed(desk, sort="cost") == ["b", "a"]
    Path("prices.json").write_text(json.dumps({"home-made": {"input": 2, "output": 0}}))
    with monkeypatch.context() as priced:
        priced.setenv("GRAPHMIND_PRICES", "prices.json")
        assert desk.ask("get_run", runId="a")["run"]["costUsd"] == 2
        assert rows(desk, "model")["home-made"]["costUsd"] == 2
        assert listed(desk, sort="cost") == ["a", "b"]
    assert rows(desk, "model")["home-made"]["costUsd"] is None


def test_a_run_that_falls_silent_moves_from_running_to_aborted(desk, monkeypatch):
    desk.send(llm("m"))
    assert rows(desk, "status")["running"]["p50Ms"] is None
    later = time.time_ns() + 601 * SECOND
    monkeypatch.setattr(time, "time_ns", lambda: later)
    assert list(rows(desk, "status")) == ["aborted"]


def test_a_late_sign_of_life_lengthens_a_killed_run_in_the_totals(desk):
    record(desk, [Execution(run_id="a", id="root", kind="agent", name="support", started=SECOND)])
    for seconds in 3, 12:
        desk.store.write(Batch(runs=[RunUpdate(id="a", last_seen=seconds * SECOND)]))
        assert rows(desk, "status")["aborted"]["p50Ms"] == 1000 * (seconds - 1)


def test_totals_stay_whole_while_others_write_add_up_and_delete(desk, db):
    def write_piecemeal():
        with Desk(db) as own:
            for execution in (each for n in range(30) for each in chat(str(n))):
                record(own, [execution])
                if execution.id == "tool" and int(execution.run_id) % 10 == 0:
                    own.store.delete(execution.run_id)

    def add_up():
        with Desk(db) as own:
            while not writing.done():
                refresh.refresh(own.store)
                time.sleep(0.005)

    record(desk, chat("first"))
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write_piecemeal)
        for job in [pool.submit(add_up), pool.submit(add_up), writing]:
            job.result()
    assert [rows(desk, by).popitem()[1]["calls"] for by in ("app", "model", "tool")] == [28] * 3


def test_a_summary_of_a_run_that_changed_meanwhile_is_not_kept(desk):
    root, *calls = chat("a")
    record(desk, [root])
    with desk.store.reading() as reader:
        early = refresh.fill_summaries(reader, [reader.run("a")])
    record(desk, calls)
    refresh.keep_if_free(desk.store, early)
    assert list(rows(desk, "model")) == ["gpt-4o-mini"]


def test_with_the_database_locked_a_list_is_whole_and_totals_say_what_they_lack(sqlite_desk, monkeypatch):
    monkeypatch.setattr(refresh, "_WAIT_SECONDS", 0.05)
    record(sqlite_desk, chat("a"))
    with closing(sqlite3.connect("runs.db")) as other:
        other.execute("begin immediate")
        assert sqlite_desk.ask("list_runs")["runs"][0]["costUsd"] > 0
        assert "1 of the runs are not counted yet" in sqlite_desk.ask("run_stats")["note"]
    assert sqlite_desk.ask("run_stats")["total"]["runs"] == 1


def test_a_server_adds_up_what_it_receives_unasked(sqlite_desk):
    def added_up():
        with sqlite_desk.store.reading() as reader:
            return reader.has_facet("model")

    with Served() as server:
        server.send(request(agent("root"), llm("m")))
        assert eventually(added_up, 60)


def test_token_counts_beyond_64_bits_are_added_up(desk):
    record(desk, chat("a", model="home-made", tokens=2**70))
    assert rows(desk, "app")["shop"]["tokens"]["inputTokens"] == 2**70


def test_totals_of_no_database_create_none(sqlite_desk):
    assert "graphmind demo" in sqlite_desk.ask("run_stats", by="release", since="7d")["note"]
    assert sqlite_desk.ask("run_stats", by="day")["rows"] == []
    assert list(Path().iterdir()) == []


def test_an_unknown_grouping_lists_the_known_ones(sqlite_desk):
    record(sqlite_desk, chat("a", labels={"release": "v1"}))
    with pytest.raises(InputError, match=r"`by` takes app, model.*The labels are: release"):
        sqlite_desk.ask("run_stats", by="models")


def test_the_command_prints_a_table_or_what_the_tool_returns(sqlite_desk):
    record(sqlite_desk, chat("before", "2026-09-20"), chat("a", error="slow down"), chat("b"))
    period = ["--since", "2026-09-21", "--until", "2026-09-22"]
    _, row, _, total = cli("runs", "stats", "--by", "model", *period).stdout.splitlines()
    assert row.split() == "gpt-4o-mini 2 0 2,020 $0.00031 20 ms 20 ms cost +100%".split()
    assert total == "In all: 2 runs, 1 failed, 2,020 tokens, $0.00031. Against the period before: cost +100%."
    assert "RateLimitError: slow down" in cli("runs", "stats", "--by", "failure").stdout
    assert cli_json("runs", "stats", "--json") == sqlite_desk.ask("run_stats")


def test_replayed_calls_are_counted_apart_and_leave_a_models_time_alone(sqlite_desk):
    replays = [chat(f"replay {number}") for number in range(3)]
    for _, call, _ in replays:
        call.replayed, call.finished = True, call.started
    record(sqlite_desk, chat("real"), *replays)
    model = rows(sqlite_desk, "model")["gpt-4o-mini"]
    assert model["replayedCalls"] == 3
    assert model["p50Ms"] == 20
    assert "Replayed model calls, whose tokens count but cost nothing: 3." in cli("runs", "stats").stdout


def test_totals_say_when_some_of_their_calls_reported_no_tokens(desk):
    record(desk, chat("a", "2026-09-14T00:00", app="mail"))
    desk.send(llm("m", tokens=None))
    assert "reported no tokens" in desk.ask("run_stats")["note"]
    assert "note" not in desk.ask("run_stats", app="mail")


def test_weeks_begin_on_monday_and_months_on_the_first_in_the_zone(desk):
    # In Berlin, the clocks go back on Sunday 25 October, and 31 December at 23:30 UTC is in the next year.
    starts = "2026-10-18T22:30", "2026-10-25T22:30", "2026-10-25T23:30", "2026-11-30T12:00", "2026-12-31T23:30"
    record(desk, *(chat(start, start) for start in starts))
    weeks, months = (rows(desk, by, timeZone="Europe/Berlin") for by in ("week", "month"))
    assert {key: row["runs"] for key, row in weeks.items()} == {
        "2026-10-19": 2,
        "2026-10-26": 1,
        "2026-11-30": 1,
        "2026-12-28": 1,
    }
    assert {key: row["runs"] for key, row in months.items()} == {"2026-10": 3, "2026-11": 1, "2027-01": 1}
    assert (weeks["2026-10-26"]["change"]["calls"], months["2026-11"]["change"]["calls"]) == (-1, -2)
    for by, found in ("week", weeks), ("month", months):
        for key, row in found.items():
            assert len(listed(desk, where=[f"{by}={key}"], timeZone="Europe/Berlin")) == row["runs"]
    assert desk.ask("run_stats", by="month", limit=1)["note"] == "Read on with until=2026-12."
    assert list(rows(desk, "month", until="2026-12")) == ["2026-10", "2026-11"]
