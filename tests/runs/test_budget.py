"""No run tool's answer is larger than clients take."""

import pytest
from msgspec import Struct

from graphmind import GraphmindError, tools
from graphmind.text import jsontext
from graphmind.tools.budget import MAX_ANSWER_BYTES, within_budget
from tests.runs.history import chat, rate, record
from tests.spans import agent, run_id, tool

LONG = "語" * 290


@pytest.fixture
def desk(sqlite_desk):
    """Two runs with nothing in common, and many more, in which every name is long and takes three bytes a letter."""
    for trace in "a", "b":
        calls = (tool(str(n), start=n, name=f"{trace}{n}{LONG}", error=LONG * 9, trace=trace) for n in range(300))
        sqlite_desk.send(agent("root", trace=trace), *calls, app=LONG)
    labels = {f"{n}{LONG}": [f"{value}{LONG}" for value in range(50)] for n in range(50)}
    record(sqlite_desk, chat("labelled", labels=labels), *(chat(f"{n}{LONG}", user=f"{n}{LONG}") for n in range(100)))
    for n in range(30):
        rate(sqlite_desk, "labelled", f"{n}{LONG}", 1, comment=LONG * 30)
    return sqlite_desk


CALLS = {
    "list_runs": [{"limit": 100}, {"score": f"0{LONG}"}],
    "get_run": [{"runId": run_id("a")}, {"runId": "labelled"}],
    "get_node": [{"runId": run_id("a"), "nodeId": f"tool:a1{LONG}"}],
    "get_transcript": [{"runId": run_id("a")}],
    "find_errors": [{"limit": 100}],
    "compare_runs": [{"runA": run_id("a"), "runB": run_id("b")}],
    "search_runs": [{"query": "語", "limit": 100}],
    "run_stats": [{"by": by, "limit": 100} for by in ("user", "tool", "failure", "day")],
}


def test_every_run_tool_stays_within_the_budget(desk):
    for each in tools.GROUPS["runs"]:
        for arguments in CALLS[each.name]:
            assert 300 < len(jsontext.encode(desk.ask(each.name, **arguments))) <= MAX_ANSWER_BYTES, each.name


def test_an_error_stays_within_it_too(desk):
    with pytest.raises(GraphmindError) as raised:
        desk.ask("get_node", runId=run_id("a"), nodeId="none")
    assert len(str(raised.value).encode()) <= MAX_ANSWER_BYTES


def test_rows_that_did_not_fit_can_be_read_on(desk):
    keys, offset = [], 0
    while offset is not None:
        page = desk.ask("run_stats", by="user", limit=100, offset=offset)
        keys += [row["key"] for row in page["rows"]]
        offset = int(page["note"].rstrip(".").partition("=")[2]) if "note" in page else None
    assert len(set(keys)) == len(keys) == 101


class Anything(Struct):
    value: object


@pytest.mark.parametrize(
    "value",
    [LONG * 999, [[LONG] * 99] * 99, {f"{n}{LONG}": {str(m): LONG for m in range(99)} for n in range(99)}],
    ids=range(3),
)
def test_a_tool_that_cannot_shrink_its_answer_has_it_cut_and_says_so(value):
    answer = within_budget(lambda: Anything(value))()
    assert len(jsontext.encode(answer)) <= MAX_ANSWER_BYTES
    assert "were cut" in answer["note"]
