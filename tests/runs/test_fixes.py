"""What worked last time."""

from contextlib import closing

import pytest

from graphmind.runs.fixes import describe
from graphmind.runs.fixes.similar import is_retry
from graphmind.runs.model import SECOND, Batch, Execution, Failure
from graphmind.runs.queries.refresh import refresh
from graphmind.workspace import Workspace
from tests.support import call as call_tool
from tests.support import mcp_client

MISSING, PLAIN = "No such file or directory", "KeyError: 'LIMIT'"
START = 1_772_323_200 * SECOND


@pytest.mark.parametrize(
    ("failed", "later", "message"),
    [
        ("python3 refund.py", "LIMIT=500 python3 refund.py", PLAIN),
        ("python3 refund.py", "export LIMIT=500; cd /shop && .venv/bin/python refund.py 2>&1", PLAIN),
        ("python3 refund.py", "python3 refund.py --limit 500", PLAIN),
        ("python3 refund.py --limit 5", "python3 refund.py --limit 500", PLAIN),
        ("./deploy.sh", "bash deploy.sh", "Permission denied"),
        ("pytest tests/test_a.py", "uv run python -m pytest -q tests/test_a.py", PLAIN),
        ("npm test", "npm install && npm test", PLAIN),
        ("npm install", "sudo npm install --legacy-peer-deps", PLAIN),
        ("git push", "git push -u origin main", PLAIN),
        ("cat confg.yml", "cat config.yml", MISSING),
        ("python3 refund.py", "python3 scripts/refund.py", MISSING),
        ("make | tee log", "CC=gcc make | tee log", PLAIN),
    ],
)
def test_a_command_tried_again(failed, later, message):
    assert is_retry("tool:Bash", {"command": failed, "description": "a"}, {"command": later}, message)


@pytest.mark.parametrize(
    ("failed", "later"),
    [
        ("python3 refund.py", "cat refund.py"),
        ("python3 refund.py", "echo python3 refund.py"),
        ("python3 refund.py", "python3 report.py"),
        ("python3 refund.py", "python3 refund.py --help"),
        ("python3 refund.py", "python3 -m py_compile refund.py"),
        ("python3 refund.py", "python3 refund.py || true"),
        ("python3 refund.py", "python3 refund.py 2>&1 | tail -5"),
        ("python3 refund.py", "python3 refund.py; echo done"),
        ("python3 refund.py", "python3 refund.py &"),
        ("python3 refund.py", "# python3 refund.py"),
        ("python3 -c 'import yaml'", "python3 -c 'import json'"),
        ("python3 - <<E\nimport yaml\nE", "python3 - <<E\nprint(1)\nE"),
        ("bash deploy.sh", "bash -n deploy.sh"),
        ("pytest", "pytest tests/test_b.py"),
        ("pytest", "pip install pytest"),
        ("pytest tests/test_a.py", "pytest tests/test_b.py"),
        ("pytest tests", "pytest tests -k other"),
        ("npm test", "npm install"),
        ("npm run build", "npm run lint"),
        ("cd api && npm test", "cd web && npm test"),
        ("make && ./shop", "make"),
        ("git push origin main", "git pull origin main"),
        ("pip install requests", "pip install pytest"),
        ("curl localhost/api/orders", "curl localhost/api/users"),
    ],
)
@pytest.mark.parametrize("message", [PLAIN, "AssertionError: expected 3, got 4", "No module named 'yaml'"])
def test_another_command(failed, later, message):
    assert not is_retry("tool:Bash", {"command": failed}, {"command": later}, message)


@pytest.mark.parametrize(
    ("failed", "later", "message", "expected"),
    [
        ({"orderId": 7, "amount": 900}, {"orderId": 7, "amount": 500}, "Too much", True),
        ({"orderId": 7, "amount": 900}, {"orderId": 8, "amount": 900}, "Order 7 not found", False),
        ({"order": "A-1001", "amount": 5}, {"order": "A-1002", "amount": 5}, "A-1001 not found", False),
        ({"orderId": 7}, {"orderId": 7, "currency": "EUR"}, "Bad request", True),
        ({"orderId": 7}, {"order_id": 7}, "Unknown argument", True),
        ({"orderId": 7, "currency": "euros"}, {"orderId": 7, "currency": "EUR"}, "Bad currency", True),
        ({"userId": 7, "action": "delete"}, {"userId": 7, "action": "view"}, "Forbidden", False),
        ({"city": "Pariss"}, {"city": "Paris"}, "Unknown city", True),
        ({"city": "Atlantis", "units": "metric"}, {"city": "Paris", "units": "metric"}, "Unknown city", False),
        ({"day": "12/25/2026"}, {"day": "2026-12-25"}, "Invalid date", True),
        ({"query": "refund policy", "limit": 5}, {"query": "opening hours", "limit": 5}, "Timeout", False),
        ({"path": "/a/long/folder/one.py"}, {"path": "/a/long/folder/two.py"}, MISSING, False),
        ({"sql": "select nme from users"}, {"sql": "select name from users"}, "no such column: nme", True),
        ({"sql": "select nme from users"}, {"sql": "select name from orders"}, "no such column: nme", False),
        ('{"amount": 900}', '{"amount": 500}', "The amount is over the limit", True),
        ({"query": "a", "limit": 5}, {"limit": 5}, "Timeout", False),
        ("weather", "weather", "Timeout", True),
        (None, None, "Timeout", False),
    ],
)
def test_the_arguments_of_any_tool(failed, later, message, expected):
    assert is_retry("tool:shop", failed, later, message) is expected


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
    record(workspace, "old", 0, FAILS, ("refund", {"orderId": 8, "amount": 5}), ("policy", "refunds"), WORKS)
    record(workspace, "new", 100, FAILS)
    fix = latest_fix(workspace)
    assert describe(fix).splitlines() == [
        'What worked last time (2026-03-01): `{"orderId": 7, "amount": 900}` failed, '
        'and `{"orderId": 7, "amount": 500}` succeeded.',
        'In between: tool:refund `{"orderId": 8, "amount": 5}`; tool:policy `refunds`.',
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
    record(workspace, "run", 0, *((tool, "x", "Busy") for tool in tools), *((tool, "x") for tool in tools))
    refresh(workspace.runs.store)
    errors = workspace.runs.find_errors().errors
    assert sorted(error.worked_last_time["nodeId"] for error in errors) == [f"tool:{tool}" for tool in tools]


def test_a_fix_goes_with_the_run_that_holds_it(workspace):
    record(workspace, "one", 0, FAILS, conversation="chat")
    record(workspace, "two", 100, WORKS, conversation="chat")
    refresh(workspace.runs.store)
    workspace.runs.store.delete("two")
    assert latest_fix(workspace) is None


def test_of_many_calls_between_those_that_changed_something_are_shown(workspace):
    record(workspace, "run", 0, FAILS, ("Edit", "limits.py"), *[("Read", "a.py")] * 20, WORKS)
    fix = latest_fix(workspace)
    assert fix["between"][0]["nodeId"] == "tool:Edit"
    assert len(fix["between"]) + fix["betweenOmitted"] == 21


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
