"""How much a search reads, what it shows, and what it says when it stops early."""

import random

from graphmind.runs.filters import ALL_RUNS
from graphmind.runs.queries import search
from graphmind.runs.store import blobs
from graphmind.runs.store.reading import text_search
from tests.spans import run_id, tool


def send(desk, trace, texts):
    desk.send(*(tool(f"t{place}", trace=trace, input=text) for place, text in enumerate(texts)))


def test_a_run_that_is_found_is_read_no_further(desk, monkeypatch):
    for trace in "abc":
        send(desk, trace, [f"test error {trace}{number}" for number in range(40)])
    read, text_of = [], blobs.text_of
    monkeypatch.setattr(blobs, "text_of", lambda blob: read.append(blob) or text_of(blob))
    with desk.store.reading() as reader:
        assert len(search.matching_runs(reader, "test error", ALL_RUNS).matches) == 3
    assert len(read) == 3


def test_runs_that_share_pieces_are_found_as_by_reading_each_whole(desk):
    choose = random.Random(1)
    words = ["test", "tests", "TestCase", "error", "errors", "file", "found"]
    parts = [
        f"{' '.join(choose.sample(words, 2))} {' '.join(str(choose.random()) for _ in range(70))}. " for _ in range(40)
    ]
    runs = {str(trace): ["".join(choose.sample(parts, 2)) for _ in range(2)] for trace in range(40)}
    for trace, texts in runs.items():
        send(desk, trace, texts)
    for query in "test", "error test", "errors file found", "tests found":
        wanted = {
            run_id(trace)
            for trace, texts in runs.items()
            if any(set(query.split()) <= set(text.replace("TestCase", "test").split()) for text in texts)
        }
        assert 0 < len(wanted) < len(runs)
        assert {run.id for run in desk.workspace.runs.list_runs(query=query, limit=100).runs} == wanted


def test_a_search_that_stops_early_does_not_say_that_nothing_matches(desk, monkeypatch):
    send(desk, "old", ["file not found"])
    send(desk, "new", [f"found a file, not {number}" for number in range(250)])
    runs, query = desk.workspace.runs, '"file not found"'
    assert (runs.list_runs(query=query).total, runs.search_runs(query).note) == (1, "")
    monkeypatch.setattr(text_search, "_MOST_READ", 200)
    lists = runs.list_runs(query=query), runs.list_chats(query=query)
    assert [(listed.total, listed.total_at_least) for listed in lists] == [(0, True)] * 2
    for answer in *lists, runs.search_runs(query):
        assert "stopped at its limit" in answer.note


def test_a_list_that_is_cut_at_so_many_runs_says_so(desk, monkeypatch):
    monkeypatch.setattr(search, "_MOST_RUNS", 2)
    for trace, is_cut in ("a", False), ("b", False), ("c", True):
        send(desk, trace, ["refund", "refund"])
        listed = desk.workspace.runs.list_runs(query="refund")
        assert (listed.total_at_least, "more may match" in listed.note) == (is_cut, is_cut)


def test_a_snippet_shows_the_word_that_matched_and_not_a_longer_one(desk):
    send(desk, "a", [f"testing {'and so on ' * 40} the test fails"])
    assert "the test fails" in desk.workspace.runs.search_runs("test").matches[0].snippet
