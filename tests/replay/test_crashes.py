"""The cause of a recorded program's failure, from what it prints and what it tells the model."""

import os
import pty
import subprocess
import termios

import pytest

from graphmind.proxy import crashes
from tests.replay.driving import KEY, SHOP, agent, exported, record, replay
from tests.support import GRAPHMIND

PYTHON = """\
Traceback (most recent call last):
  File "agent.py", line 3, in find
    return orders[id]
           ~~~~~~^^^^
KeyError: 7

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "agent.py", line 9, in refund
    raise Refused("too much") from error
shop.Refused: too much
"""
NODE = """\
file:///agent.mjs:2
  throw new RangeError("too much");
        ^

RangeError: too much
    at Object.refund (file:///agent.mjs:2:9)
    at async main (file:///agent.mjs:7:3)

Node.js v22.1.0
"""
OWN_TOOLS = "import graphmind; work({name: graphmind.tool(tool) for name, tool in TOOLS.items()})"


@pytest.mark.parametrize(("output", "name"), [(PYTHON, "Refused"), (NODE, "RangeError")], ids=["Python", "Node.js"])
def test_the_last_exception_is_read(output, name):
    exception = crashes.exception_in(f"Starting\n{output}")
    assert exception.name == name
    assert exception.message == "too much"
    assert crashes.passes_through(exception, "refund")
    assert not crashes.passes_through(exception, "fund")


def test_an_exception_that_the_program_long_outlived_is_not_the_cause():
    assert crashes.exception_in(PYTHON + "Working\n" * 30) is None


@pytest.mark.parametrize("source", [SHOP, OWN_TOOLS], ids=["plain", "own tools"])
def test_an_uncaught_exception_is_the_failure_of_the_tool_that_raised_it(source, history):
    assert "Traceback" in record(source, env={"BROKEN": "1"}, code=1).stderr
    assert history.errors() == [("tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500")]


def test_an_exception_elsewhere_is_not_put_down_to_the_waiting_tool(history):
    record("ask('Hi', tools=list(TOOLS)); 1 / 0", code=1)
    assert history.errors() == [("agent:agent", "ZeroDivisionError", "division by zero")]


def test_other_last_words_are_kept_without_the_key(history):
    record(f"ask('Hi'); sys.exit('No credit for {KEY}')", env={"GRAPHMIND_REDACT": "0"}, code=1)
    assert history.errors()[0][2] == "The command exited with code 1. Its last words: No credit for [redacted]"
    assert KEY not in exported(history.run())


def test_a_terminal_keeps_its_size_and_its_bytes_and_the_crash_is_still_read(history):
    outer, inner = pty.openpty()
    termios.tcsetwinsize(inner, (30, 91))
    source = "print(os.get_terminal_size(2).columns, file=sys.stderr); raise KeyError(7)"
    assert subprocess.call([*GRAPHMIND, "record", *agent(source)], stdout=inner, stderr=inner) == 1
    assert os.read(outer, 10_000).startswith(b"91\r\nTraceback")
    os.close(outer), os.close(inner)
    assert history.errors()[0][1] == "KeyError"


def test_two_outputs_that_go_to_one_place_stay_in_order():
    source = "for number in range(2000): os.write(1 + number % 2, b'%d ' % number)"
    output = subprocess.check_output([*GRAPHMIND, "record", *agent(source)], stderr=subprocess.STDOUT, text=True)
    assert output.split()[:2000] == list(map(str, range(2000)))


def test_a_failure_in_a_frameworks_words_is_a_failure(history):
    failed = [
        "Failed to invoke Tool `issue_refund` with parameters {}. Error: too much",
        "An error occurred while running the tool. Please try again. Error: too much",
        "Error: too much\n Please fix your mistakes.",
        "ValueError: too much",
        '{"error": "too much"}',
    ]
    fine = ["Errors found: 0", '{"error": null}', '{"error": "none", "total": 9}']
    record(f"""
        for result in {failed + fine!r}:
            message = ask("Hi", tools=list(TOOLS))
            ask([message, {{"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result}}])
    """)
    statuses = [call["status"] for call in history.calls("tool:search_orders")]
    assert statuses == ["error"] * len(failed) + ["ok"] * len(fine)


def test_a_fix_that_changes_the_failed_result_has_got_past_the_failure(history):
    source = """
        def caught(**arguments):
            try:
                return issue_refund(**arguments)
            except ValueError as error:
                return {"error": str(error)}
        work(TOOLS | {"issue_refund": caught})
    """
    record(source, env={"BROKEN": "1"})
    said = replay(history.run(), source, code=1).stderr
    assert "The original failure did not come again, and the agent got past it." in said
    assert said.endswith("add --live.\n")


def test_an_exception_in_a_task_is_read_from_its_group(history):
    source = """
        import asyncio
        async def main():
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(asyncio.to_thread(work, TOOLS))
        asyncio.run(main())
    """
    record(source, env={"BROKEN": "1"}, code=1)
    assert history.errors() == [("tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500")]
