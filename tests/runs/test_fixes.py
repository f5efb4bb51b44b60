"""What worked last time, in recorded runs."""

from contextlib import closing

import pytest

from graphmind.runs.fixes import describe
from graphmind.runs.model import SECOND, Batch, Execution, Failure
from graphmind.runs.queries.refresh import refresh
from graphmind.workspace import Workspace
from tests.support import call as call_tool
from tests.support import mcp_client

START = 1_772_323_200 * SECOND


@pytest.fixture
def workspace(db):
    opened = Workspace()
    with closing(opened.runs.store):
        yield opened


def record(workspace, run_id, start, *calls, app="shop", conversation=""):
    """Each call is a tool's name, its input and its error's message, if any."""
    common = {"run_id": run_id, "app": app, "conversation": conversation}
    start = START + start * SECOND
    end = start + (len(calls) + 1) * SECOND
    executions = [
        Execution(id="root", kind="agent", name="support", started=start, finished=end, status="ok", **common)
    ]
    for number, (name, input, *message) in enumerate(calls, 1):
        error = Failure("ValueError", *message) if message else None
        at = start + number * SECOND
        fields = {"started": at, "finished": at + 1, "status": "error" if error else "ok", "error": error}
        executions.append(
            Execution(id=str(number), parent_id="root", kind="tool", name=name, input=input, **fields, **common)
        )
    workspace.runs.store.write(Batch(executions))


FAILS, WORKS = ("refund", {"orderId": 7, "amount": 900}, "Over the limit"), ("refund", {"orderId": 7, "amount": 500})


def latest_fix(workspace):
    return workspace.runs.find_errors().errors[0].worked_last_time


def test_a_failure_shows_what_worked_when_it_happened_before(workspace):
    record(workspace, "old", 0, FAILS, ("get_order", {"orderId": 7}), ("approve", "refunds"), WORKS)
    record(workspace, "new", 100, FAILS)
    fix = latest_fix(workspace)
    assert describe(fix).splitlines() == [
        'What worked last time (2026-03-01): `{"amount": 900, "orderId": 7}` failed, '
        'and `{"amount": 500, "orderId": 7}` succeeded after approve `refunds`.',
        "http://127.0.0.1:4747/#/run/old/node/tool%3Arefund?execution=4",
    ]
    assert fix["at"] == "2026-03-01T00:00:04.000Z"
    assert workspace.runs.get_node("new", "tool:refund").failures[0].worked_last_time == fix


def test_the_success_may_be_in_a_later_run_of_the_conversation(workspace):
    record(workspace, "one", 0, FAILS, conversation="chat")
    record(workspace, "two", 100, WORKS, conversation="chat")
    assert latest_fix(workspace)["runId"] == "two"


def test_a_success_before_the_failure_or_elsewhere_is_not_offered(workspace):
    record(workspace, "other app", 0, FAILS, WORKS, app="farm")
    record(workspace, "one", 100, WORKS, FAILS, conversation="chat")
    record(workspace, "other chat", 200, WORKS, conversation="another")
    assert latest_fix(workspace) is None


def test_a_fix_outlasts_many_unfixed_repeats(workspace):
    record(workspace, "old", 0, FAILS, WORKS)
    for number in range(1, 40):
        record(workspace, f"run {number}", 100 * number, FAILS, FAILS)
    assert latest_fix(workspace)["runId"] == "old"


def test_a_fix_is_found_in_a_run_that_was_added_up_before_it_came(workspace):
    record(workspace, "old", 0, FAILS)
    record(workspace, "new", 100, FAILS)
    refresh(workspace.runs.store)
    assert latest_fix(workspace) is None
    record(workspace, "old", 0, FAILS, WORKS)
    assert latest_fix(workspace)["runId"] == "old"
    refresh(workspace.runs.store)
    assert latest_fix(workspace)["runId"] == "old"


@pytest.mark.parametrize("first", ["one", "two"])
def test_a_fix_in_the_next_turn_is_found_whichever_turn_was_added_up_first(workspace, first):
    turns = {"one": (0, FAILS), "two": (100, WORKS)}
    record(workspace, first, *turns.pop(first), conversation="chat")
    refresh(workspace.runs.store)
    ((second, turn),) = turns.items()
    record(workspace, second, *turn, conversation="chat")
    assert latest_fix(workspace)["runId"] == "two"
    refresh(workspace.runs.store)
    assert latest_fix(workspace)["runId"] == "two"


def test_a_fix_that_was_added_up_outlasts_any_number_of_unfixed_repeats(workspace):
    record(workspace, "old", 0, FAILS, WORKS)
    refresh(workspace.runs.store)
    for number in range(1, 103):
        record(workspace, f"run {number}", 100 * number, FAILS, ("refund", {"orderId": 8, "amount": 5}))
    refresh(workspace.runs.store)
    assert latest_fix(workspace)["runId"] == "old"


def test_a_fix_is_found_among_many_runs_that_are_not_added_up(workspace):
    for number in range(102):
        record(workspace, f"run {number}", 100 * number, FAILS, *[WORKS] * (number in (0, 50)))
    assert latest_fix(workspace)["runId"] == "run 50"
    assert workspace.runs.get_node("run 0", "tool:refund").failures[0].worked_last_time["runId"] == "run 0"


def test_each_of_many_failures_in_one_run_keeps_its_fix(workspace):
    tools = [f"tool_{letter}" for letter in "abcdefghijklm"]
    record(
        workspace,
        "run",
        0,
        *((tool, {"a": 1}, "Needs size") for tool in tools),
        *((tool, {"a": 1, "size": 2}) for tool in tools),
    )
    refresh(workspace.runs.store)
    errors = workspace.runs.find_errors().errors
    assert sorted(error.worked_last_time["nodeId"] for error in errors) == [f"tool:{tool}" for tool in tools]


def test_a_fix_goes_with_the_run_that_holds_it(workspace):
    record(workspace, "one", 0, FAILS, conversation="chat")
    record(workspace, "two", 100, WORKS, conversation="chat")
    refresh(workspace.runs.store)
    workspace.runs.store.delete("two")
    assert latest_fix(workspace) is None


def test_a_fix_is_offered_only_for_the_same_target(workspace):
    record(workspace, "old", 0, FAILS, WORKS)
    record(workspace, "new", 100, ("refund", {"orderId": 8, "amount": 900}, "Over the limit"))
    assert latest_fix(workspace) is None


def shell(command, *message):
    return "Bash", {"command": command}, *message


def test_an_unrelated_command_is_offered_once_it_has_come_next_in_two_conversations(workspace):
    wrong = shell("npm run types", 'Missing script: "types"')
    for start, conversation in (0, "a"), (100, "a"), (200, "b"):
        assert start == 0 or latest_fix(workspace) is None
        record(workspace, f"run {start}", start, wrong, shell("npx tsc"), conversation=conversation)
    assert latest_fix(workspace)["input"] == "npx tsc"


@pytest.mark.parametrize("added_up", [False, True])
def test_the_fix_that_worked_most_often_is_offered(workspace, added_up):
    for start, fix in enumerate(["CC=gcc make", "CC=gcc make", "make -j1", "ls"]):
        record(workspace, f"run {start}", 100 * start, shell("make", "No compiler"), shell(fix))
    if added_up:
        refresh(workspace.runs.store)
    assert latest_fix(workspace)["runId"] == "run 1"


def test_a_call_that_has_just_failed_is_not_offered(workspace):
    record(workspace, "old", 0, shell("make", "No compiler"), shell("CC=gcc make"))
    record(workspace, "new", 100, shell("CC=gcc make", "No compiler"))
    assert latest_fix(workspace) is None


@pytest.mark.anyio
async def test_a_note_can_belong_to_one_failure(workspace):
    record(workspace, "run", 0, ("refund", {}, "No connection"), FAILS, WORKS)
    async with mcp_client() as client:
        entity = (await call_tool(client, "find_errors"))["errors"][0]["noteEntity"]
        notes = {entity: "Split it in two", "shop/tool:refund": "Amounts are in cents"}
        entities = [{"name": name, "entityType": "lesson", "observations": [note]} for name, note in notes.items()]
        await call_tool(client, "create_entities", entities=entities)
        errors = (await call_tool(client, "find_errors"))["errors"]
        node = await call_tool(client, "get_node", runId="run", nodeId="tool:refund")
    assert [error["notes"] for error in errors] == [
        ["Amounts are in cents", "Split it in two"],
        ["Amounts are in cents"],
    ]
    assert errors[0]["workedLastTime"]["instanceId"] == "3"
    assert node["notes"] == ["Amounts are in cents"]
    assert [failure.get("notes") for failure in node["failures"]] == [None, ["Split it in two"]]
