"""One filter for lists, totals, failures, search and pruning; sorting; and searching the list of runs."""

import base64
import os
import pty
import random
import re
import subprocess
import time
from zoneinfo import available_timezones

import pytest

from graphmind import InputError
from graphmind.runs.filters import parse_filter
from graphmind.runs.model import SECOND, Batch, Execution, RunUpdate
from graphmind.runs.store.reading import selection
from tests.runs.history import at, chat, listed, rate, record
from tests.support import GRAPHMIND, cli, cli_json


def fill(desk):
    record(
        desk,
        chat("a", "2026-09-20T23:30", user="ana", conversation="c1", labels={"release": "v41"}, tokens=3000, ms=50),
        chat("b", "2026-09-21T00:00", user="ana", labels={"release": "v42", "tags": ["eu", "beta"]}, error="slow down"),
        chat("c", "2026-09-21T22:30", user="bo", app="mail", labels={"release": "v42"}, model="gpt-4o", ms=900),
        chat("d", "2026-09-22T00:00", labels={"model": "mine"}, tokens=10, ms=70, error="slow down"),
    )
    rate(desk, "a", "helpful", 1)
    rate(desk, "b", "helpful", 0)
    rate(desk, "c", "tone", None, label="rude")


SELECTED = [
    ({"since": "2026-09-21"}, "dcb"),
    ({"since": "2026-09-21", "until": "2026-09-22"}, "cb"),
    ({"since": "2026-09-21", "until": "2026-09-22", "timeZone": "Europe/Berlin"}, "ba"),
    ({"since": "2026-09-21", "timeZone": "-08:00"}, "dc"),
    ({"until": "2026-09-21T02:00+02:00", "timeZone": "Asia/Tokyo"}, "a"),
    ({"since": "0001-01-01", "until": "9999-12-31"}, "dcba"),
    ({"app": "shop", "status": "error"}, "db"),
    ({"conversationId": "c1"}, "a"),
    ({"userId": "ana"}, "ba"),
    ({"userId": "ana", "status": "ok", "where": ["release=v41"]}, "a"),
    ({"where": ["release=v42"]}, "cb"),
    ({"where": ["release = v42", "tag=beta"]}, "b"),
    ({"where": ["release!=v42"]}, "da"),
    ({"where": ["release="]}, "d"),
    ({"where": ["release!="]}, "cba"),
    ({"where": ["model=gpt-4o"]}, "c"),
    ({"where": ["label.model=mine"]}, "d"),
    ({"where": ["user="]}, "d"),
    ({"where": ["day=2026-09-21"], "timeZone": "Europe/Berlin"}, "ba"),
    ({"where": ["app=shop"], "app": "mail"}, ""),
    ({"where": ["release=v42' or '1'='1"]}, ""),
    ({"score": "helpful<1"}, "b"),
    ({"score": "helpful >= 0"}, "ba"),
    ({"score": "helpful!=0"}, "a"),
    ({"score": "helpful"}, "ba"),
    ({"score": "tone=rude"}, "c"),
    ({"since": "", "userId": "", "score": ""}, "dcba"),
]


@pytest.mark.parametrize("few", [1000, 1], ids=["sorting the few", "following an index"])
def test_every_question_selects_the_same_runs(desk, monkeypatch, few):
    monkeypatch.setattr(selection, "_FEW", few)
    fill(desk)
    for wanted, ids in SELECTED:
        assert listed(desk, **wanted, offset=0) == list(ids), wanted
        assert sorted(listed(desk, **wanted, sort="cost")) == sorted(ids), wanted
        assert desk.ask("run_stats", **wanted)["total"]["runs"] == len(ids), wanted
        assert {each["runId"] for each in desk.ask("search_runs", query="support", **wanted)["matches"]} == set(ids)
        assert {each["runId"] for each in desk.ask("find_errors", **wanted)["errors"]} == set(ids) & {"b", "d"}


@pytest.mark.parametrize(("sort", "ids"), [("cost", "cabd"), ("duration", "cbda"), ("tokens", "acbd")])
def test_runs_are_sorted_largest_first_across_pages(desk, sort, ids):
    fill(desk)
    assert listed(desk, sort=sort, limit=3) + listed(desk, sort=sort, offset=3) == list(ids)


def test_an_age_counts_back_from_now(sqlite_desk):
    now = time.time_ns()
    record(sqlite_desk, chat("old", now - 8 * 86400 * SECOND), chat("new", now - 3600 * SECOND))
    assert listed(sqlite_desk, since="7d") == ["new"]
    assert listed(sqlite_desk, until="2 days ago") == ["old"]


def test_a_run_is_found_by_its_finding(desk):
    same = {"kind": "tool", "name": "search", "parent_id": "root", "status": "ok", "input": {"page": 1}, "output": []}
    repeats = [Execution(run_id="b", id=str(n), started=at("2026-09-21T12:00") + n, **same) for n in range(3)]
    record(desk, chat("a"), chat("b"), repeats)
    (run,) = desk.ask("list_runs", finding="loop")["runs"]
    assert run["id"] == "b"
    assert "loop" in run["findings"]


@pytest.mark.parametrize("wanted", [{"where": ["release=v1"]}, {"userId": "ana"}, {"userId": "ana", "app": "shop"}])
def test_a_count_that_stopped_says_so_and_paging_goes_past_it(sqlite_desk, monkeypatch, wanted):
    monkeypatch.setattr(selection, "_FEW", 3)
    monkeypatch.setattr(selection, "_MANY", 3)
    record(sqlite_desk, *(chat(str(n), n + 1, user="ana", labels={"release": "v1"}) for n in range(6)))
    first, last, beyond = (sqlite_desk.ask("list_runs", **wanted, offset=offset, limit=2) for offset in (0, 4, 10**30))
    assert first["total"] == 3
    assert first["totalAtLeast"]
    assert len(first["runs"]) == 2
    assert last["total"] == 6
    assert "totalAtLeast" not in last
    assert [run["id"] for run in last["runs"]] == ["1", "0"]
    assert beyond["runs"] == []


def test_the_count_of_a_period_is_exact_however_large(desk, monkeypatch):
    monkeypatch.setattr(selection, "_FEW", 1)
    fill(desk)
    for _ in "before the runs are added up", "and after":
        page = desk.ask("list_runs", since="2026-09-20T23:31", limit=1)
        assert page["total"] == 3
        assert "totalAtLeast" not in page


@pytest.mark.parametrize(
    ("wanted", "example"),
    [
        ({"since": "soon"}, "7d"),
        ({"since": "7"}, "7d"),
        ({"since": 7}, "7d"),
        ({"where": {"release": "v42"}}, "release=v42"),
        ({"score": 1}, "helpful<1"),
        ({"until": "2026-13-01"}, "2026-09-21"),
        ({"since": "1d", "until": "2d"}, "since=14d"),
        ({"timeZone": "Mars/Olympus"}, "Europe/Berlin"),
        ({"timeZone": "../../etc/passwd"}, "Europe/Berlin"),
        ({"timeZone": "Europe"}, "Europe/Berlin"),
        ({"where": ["release"]}, "release=v42"),
        ({"where": ["=v42"]}, "release=v42"),
        ({"where": ["status=failed"]}, "error"),
        ({"finding": "loops"}, "loop"),
        ({"score": "helpful<high"}, "helpful<1"),
        ({"score": "<1"}, "helpful<1"),
        ({"score": "helpful<nan"}, "helpful<1"),
    ],
)
def test_a_bad_filter_names_the_argument_and_gives_an_example(sqlite_desk, wanted, example):
    for tool in "list_runs", "run_stats", "find_errors":
        with pytest.raises(InputError, match=re.escape(example)) as raised:
            sqlite_desk.ask(tool, **wanted)
        assert f"`{next(iter(wanted))}`" in str(raised.value)


def test_a_label_that_no_run_has_is_pointed_out(desk):
    fill(desk)
    assert "model, release, tags" in desk.ask("list_runs", where=["relaese=v42"])["note"]
    assert "note" not in desk.ask("list_runs", where=["release=v99"])


def test_the_root_decides_the_user_and_each_label_and_tags_add_up(desk):
    root, model, tool = chat("a", user="ana", labels={"release": "v42", "tags": ["eu"]})
    model.user, model.labels = "service", {"release": "v1", "tenant": "acme", "tags": ["beta"]}
    tool.labels = {"tenant": "later"}
    for order in (root, model, tool), (tool, model, root):
        for execution in order:
            record(desk, [execution])
        (run,) = desk.ask("list_runs")["runs"]
        assert run["userId"] == "ana"
        assert run["labels"] == {"release": "v42", "tenant": "acme", "tags": ["beta", "eu"]}
        desk.store.delete("a")


def test_a_label_that_changes_no_longer_finds_its_run(desk):
    record(desk, chat("a", labels={"release": "v1"}))
    assert listed(desk, where=["release=v1"]) == ["a"]
    desk.store.write(Batch(runs=[RunUpdate(id="a", labels={"release": "v2"})]))
    assert listed(desk, where=["release=v1"]) == []
    assert listed(desk, where=["release=v2"]) == ["a"]


def test_labels_are_masked_and_bounded(desk):
    labels = {"api_key": "hunter2hunter2hunter2", "long": "語" * 5000, "nul": "a\0b"} | {
        f"z{n}": "x" for n in range(99)
    }
    record(desk, chat("a", labels=labels))
    (run,) = desk.ask("list_runs", where=["nul=a\0b", f"long={labels['long']}"])["runs"]
    assert "hunter2" not in run["labels"]["api_key"]
    assert len(run["labels"]) == 50


def test_a_row_has_the_question_and_the_answer_of_the_root_or_else_of_the_model(desk):
    plain = chat("plain", input="Where is\n my order?", output={"answer": "On its way. " * 99})
    silent = chat("silent", "2026-09-21T13:00")
    silent[1].input = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": "Refund it"}]
    silent[1].output = [{"role": "assistant", "content": "Done."}]
    record(desk, plain, silent)
    by_model, by_root = desk.ask("list_runs")["runs"]
    assert by_root["question"] == "Where is my order?"
    assert by_root["answer"] == ("On its way. " * 99)[:159] + "…"
    assert by_model["question"] == "Refund it"
    assert by_model["answer"] == "Done."


def test_prune_removes_what_list_shows_for_the_same_options(desk):
    fill(desk)
    options = ["--where", "release=v42", "--user", "ana", "--since", "2026-09-21", "--score", "helpful<1"]
    assert [run["id"] for run in cli_json("runs", "list", "--json", *options)["runs"]] == ["b"]
    assert "Removed 1 run." in cli("runs", "prune", *options).stderr
    assert listed(desk) == list("dca")


def test_prune_keeps_the_latest_of_the_filters_runs_and_all_others(desk):
    fill(desk)
    desk.store.prune(keep=1, among=parse_filter(app="shop"))
    assert listed(desk) == list("dc")


@pytest.mark.parametrize("options", [["--time-zone", "UTC"], ["--keep", "0", "--user", ""]])
def test_prune_refuses_a_filter_that_says_nothing(sqlite_desk, options):
    fill(sqlite_desk)
    cli("runs", "prune", *options, code=2)
    assert len(listed(sqlite_desk)) == 4


@pytest.mark.parametrize("condition", ["relase!=v42", "relase="])
def test_prune_refuses_a_misspelt_label_that_would_remove_every_run(sqlite_desk, condition):
    fill(sqlite_desk)
    assert "No run has a label 'relase'" in cli("runs", "prune", "--where", condition, code=2).stderr
    assert len(listed(sqlite_desk)) == 4


@pytest.mark.parametrize("condition", ["release!=v24", "model!=gtp-4o-mini", "tool!=serach", "finding!=lop"])
def test_prune_refuses_a_misspelt_value_that_would_remove_every_run(desk, condition):
    fill(desk)
    refusal = cli("runs", "prune", "--where", condition, code=2).stderr
    assert f"No run has '{condition.replace('!', '')}'" in refusal
    assert ("v42" in refusal) == condition.startswith("release")
    assert len(listed(desk)) == 4


def test_a_dry_run_of_prune_gives_the_count_of_the_real_one(desk):
    fill(desk)
    others = listed(desk, where=["release!=v42"])
    assert f"Would remove {len(others)} run" in cli("runs", "prune", "--where", "release!=v42", "--dry-run").stderr
    assert len(listed(desk)) == 4
    assert f"Removed {len(others)} run" in cli("runs", "prune", "--where", "release!=v42").stderr
    assert listed(desk) == listed(desk, where=["release=v42"]) != []


@pytest.mark.parametrize(
    ("options", "typed", "left"), [([], "y\n", 1), ([], "n\n", 4), ([], "\n", 4), (["--yes"], "", 1)]
)
def test_on_a_terminal_prune_shows_the_count_and_asks(sqlite_desk, options, typed, left):
    fill(sqlite_desk)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    command = [*GRAPHMIND, "runs", "prune", "--keep", "1", *options]
    done = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, timeout=60)
    shown = os.read(keyboard, 10_000)
    os.close(keyboard)
    os.close(terminal)
    assert (b"Remove 3 runs from " in shown) == bool(typed)
    assert (done.returncode, len(listed(sqlite_desk))) == (int(left == 4), left)


def found(desk, query, limit=20, offset=0, **wanted):
    return desk.workspace.runs.list_runs(parse_filter(**wanted), query=query, limit=limit, offset=offset)


def test_the_list_is_searched_by_name_id_conversation_user_and_content(desk):
    record(
        desk, chat("run_4bf92f35", conversation="Thread_7", user="ana@example.com"), chat("other", error="100% full")
    )
    desk.store.write(Batch(runs=[RunUpdate(id="run_4bf92f35", name="Nightly import")]))
    for query in "nightly", "4bf9", "thread_7", "ana@":
        assert [run.id for run in found(desk, query).runs] == ["run_4bf92f35"], query
    for query in "%", "run.4bf", "Thread_7_":
        assert found(desk, query).runs == [], query
    (run,) = found(desk, "full").runs
    assert "100% full" in run.match.snippet


def test_a_searched_list_keeps_its_filter_and_pages(desk):
    record(desk, *(chat(str(n), n + 1, input="refund", error="no" if n % 2 else None) for n in range(130)))
    page = found(desk, "refund", status="error", limit=3, offset=60)
    assert page.total == 65
    assert [run.id for run in page.runs] == ["9", "7", "5"]


@pytest.mark.parametrize(
    ("query", "is_found"),
    [("RateLimit", True), ("ratelimit slow", True), ("rate", True), ("RateLim", False), ("slo", False), ("HTTP", True)],
)
def test_a_name_is_found_by_its_first_parts(desk, query, is_found):
    record(desk, chat("a", error="slow down, said HTTPServer"))
    assert bool(found(desk, query).runs) == is_found
    assert bool(desk.ask("search_runs", query=query)["matches"]) == is_found


def test_the_search_tool_finds_a_run_by_its_conversation_user_or_id(desk):
    record(desk, chat("run_4bf92f35", conversation="session-7", user="ana"), chat("other"))
    for query in "session-7", "ana", "run_4bf92f35", "4bf92f35":
        (match,) = desk.ask("search_runs", query=query)["matches"]
        assert match["nodeId"] == "agent:support"
        assert match["runId"] == "run_4bf92f35"


@pytest.mark.parametrize("sort", ["started", "tokens"])
def test_runs_that_begin_meanwhile_do_not_shift_the_next_page(desk, sort):
    fill(desk)
    whole = listed(desk, sort=sort)
    first = desk.ask("list_runs", sort=sort, limit=2)
    record(desk, chat("new", "2026-09-23T00:00", tokens=9000))
    second = desk.ask("list_runs", sort=sort, limit=2, **first["nextPage"])
    assert [run["id"] for run in first["runs"] + second["runs"]] == whole
    assert "nextPage" not in second


def test_the_list_command_says_how_to_get_its_next_page(sqlite_desk):
    fill(sqlite_desk)
    options = cli("runs", "list", "--limit", 3).stderr.partition("add: ")[2].split()
    assert [run["id"] for run in cli_json("runs", "list", *options, "--json")["runs"]] == ["a"]


@pytest.mark.parametrize("text", ["1790010112345", " 1790010112345.5", "1790000000"])
def test_a_count_of_seconds_or_milliseconds_is_not_taken_for_a_date(text):
    with pytest.raises(InputError, match="`since` takes an age"):
        parse_filter(since=text)


@pytest.mark.parametrize("name", ["a/" * 2000 + "b", "a." * 2000 + "a/b", "__init__/b"], ids=lambda name: name[:10])
def test_a_time_zone_that_reads_as_a_path_of_packages_is_refused(name):
    with pytest.raises(InputError, match="`timeZone` takes a name"):
        parse_filter(time_zone=name)


def test_every_time_zone_is_known_by_its_name():
    assert [name for name in available_timezones() if str(parse_filter(time_zone=name).zone) != name] == []


def test_a_very_long_number_in_a_score_is_refused_without_backtracking():
    with pytest.raises(InputError, match="`score` takes"):
        parse_filter(score=f"helpful<{'1' * 500_000}x")


def test_a_label_among_hundreds_is_not_said_to_be_unknown(sqlite_desk):
    record(sqlite_desk, *(chat(f"run {n}", labels={f"k{n}_{m}": "v" for m in range(50)}) for n in range(5)))
    assert "note" not in sqlite_desk.ask("list_runs", where=["k4_9=other"])
    assert sqlite_desk.ask("list_runs", where=["k9=v"])["note"].endswith(" and more.")


@pytest.mark.parametrize(
    ("asked", "matching", "others"),
    [
        ("gpt-4o", ["gpt-4o", "gpt-4o-2024-08-06", "openai/gpt-4o-2024-11-20"], ["gpt-4o-mini-2024-07-18", "gpt-4"]),
        ("gpt-4o-2024-08-06", ["gpt-4o-2024-08-06", "azure/gpt-4o-2024-08-06"], ["gpt-4o", "gpt-4o-2024-11-20"]),
        ("gpt-4", ["gpt-4-0613"], ["gpt-4.1-2025-04-14", "gpt-4-turbo"]),
        (
            "claude-sonnet-4",
            ["claude-sonnet-4-20250514", "claude-sonnet-4@20250514", "us.anthropic.claude-sonnet-4-20250514-v1:0"],
            ["claude-sonnet-4-5", "claude-sonnet-4-5-20250929"],
        ),
        ("command-r", ["command-r-08-2024"], ["command-r-plus-08-2024"]),
        ("gemini-2.0-flash", ["models/gemini-2.0-flash-001"], ["gemini-2.0-flash-lite"]),
    ],
)
def test_a_model_s_name_matches_its_dated_names(desk, asked, matching, others):
    record(desk, *(chat(model, model=model) for model in matching + others))
    assert sorted(listed(desk, where=[f"model={asked}"])) == sorted(matching)
    assert sorted(listed(desk, where=[f"model!={asked}"])) == sorted(others)
    assert desk.ask("run_stats", where=[f"model={asked}"])["total"]["runs"] == len(matching)


def test_a_searched_list_passes_over_a_word_that_is_only_in_base64(desk):
    image = base64.b64encode(random.Random(1).randbytes(600)).decode()
    record(desk, *(chat(f"image{n}", input=f"{image[:400]}/refund/{image[400:]}") for n in range(25)))
    record(desk, chat("text", input="A refund, please"))
    assert [run.id for run in desk.workspace.runs.list_runs(query="refund").runs] == ["text"]
