"""The cause of a recorded program's failure, from what it prints and what it tells the model."""

import os
import pty
import subprocess
import termios

import pytest

from graphmind.failures import tracebacks
from tests.replay.driving import KEY, SHOP, agent, exported, exported_calls, finish, record, replay, start
from tests.support import GRAPHMIND, eventually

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
NODE_WRAPPED = """\
Error: A step failed
in two lines
    at main (file:///agent.mjs:9:11)
    ... 2 lines matching cause stack trace ...
    at async run (node:internal/modules/run_main:117:5) {
  [cause]: RangeError: too much
      at Object.refund (file:///agent.mjs:2:9)
}
"""
NODE_GATHERED = """\
AggregateError
    at main (file:///agent.mjs:9:11) {
  [errors]: [
    RangeError: too much
        at refund (file:///agent.mjs:2:9)
  ]
}
"""
OWN_TOOLS = "import graphmind; work({name: graphmind.tool(tool) for name, tool in TOOLS.items()})"


@pytest.mark.parametrize(("output", "name"), [(PYTHON, "Refused"), (NODE, "RangeError")], ids=["Python", "Node.js"])
def test_the_last_exception_is_read(output, name):
    exception = tracebacks.exception_in(f"Starting\n{output}")
    assert exception.name == name
    assert exception.message == "too much"
    assert tracebacks.raised_in(exception, "refund") == exception
    assert tracebacks.raised_in(exception, "fund") is None


def test_a_cause_counts_but_an_exception_that_was_only_logged_does_not():
    assert tracebacks.raised_in(tracebacks.exception_in(PYTHON), "find").name == "KeyError"
    logged = PYTHON.replace("The above exception was the direct cause of the following exception:", "Trying again")
    assert tracebacks.raised_in(tracebacks.exception_in(logged), "find") is None


@pytest.mark.parametrize(
    ("output", "name", "message"),
    [(NODE_WRAPPED, "Error", "A step failed\nin two lines"), (NODE_GATHERED, "AggregateError", "")],
    ids=["cause", "errors"],
)
def test_an_error_inside_one_of_nodes_is_found(output, name, message):
    exception = tracebacks.exception_in(f"Error: only logged\n{output}" + "  field: 1,\n" * 30 + "\nNode.js v22.1.0\n")
    assert exception.name == name
    assert exception.message == message
    assert tracebacks.raised_in(exception, "refund").message == "too much"


def test_an_exception_that_the_program_long_outlived_is_not_the_cause():
    assert tracebacks.exception_in(PYTHON + "Working\n" * 30) is None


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


@pytest.mark.parametrize("link", ["from error", ""])
@pytest.mark.parametrize("message", ["f'A tool failed: {error}'", "'A tool failed'"])
def test_an_exception_that_a_framework_wraps_is_the_tools(history, link, message):
    source = f"""
        try:
            work(TOOLS)
        except ValueError as error:
            raise RuntimeError({message}) {link}
    """
    record(source, env={"BROKEN": "1"}, code=1)
    assert ("tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500") in history.errors()
    assert "The original failure came again" in replay(history.run(), source, env={"BROKEN": "1"}, code=1).stderr


@pytest.mark.parametrize(
    "wording",
    [
        "Failed to invoke Tool `search_orders` with parameters {'to': 'NAME'}. Error: too much",
        "Error invoking tool 'search_orders' with kwargs {'to': 'NAME'} with error:\n too much",
    ],
    ids=["Haystack", "LangGraph"],
)
def test_arguments_in_a_frameworks_words_do_not_make_a_new_failure(history, wording):
    record(f"""
        for result in {[wording.replace("NAME", name) for name in ("alice", "bob")]!r}:
            message = ask("Hi", tools=list(TOOLS))
            ask([message, {{"role": "tool", "tool_call_id": message["tool_calls"][0]["id"], "content": result}}])
    """)
    assert history.errors() == [("tool:search_orders", "ToolError", "too much")] * 2
    assert "bob" in history.calls("tool:search_orders")[1]["output"]


@pytest.mark.parametrize("options", [[], ["--live"]])
def test_a_tool_that_now_fails_in_another_way_has_not_got_past_the_failure(history, options):
    source = """
        def caught(**arguments):
            try:
                return issue_refund(**arguments) + {}["currency"]
            except Exception as error:
                return {"error": repr(error)}
        work(TOOLS | {"issue_refund": caught})
    """
    record(source, env={"BROKEN": "1"})
    said = replay(history.run(), source, *options, code=0 if options else 1).stderr
    assert "but there is another: KeyError: " in said
    assert "currency" in said.partition("there is another")[2]


def test_a_crash_among_several_calls_of_one_tool_keeps_their_inputs(history):
    source = """
        ask("Hi", tools=list(TOOLS))
        def search_orders():
            raise KeyError(7)
        search_orders()
    """
    record(source, code=1)
    calls = exported_calls(history.run())
    (failed,) = (call for call in calls if call.get("kind") == "tool" and call["status"] == "error")
    assert failed.get("input") is None
    assert failed["attributes"]["possibleInputs"] == [{"order_id": "ORD-1"}, {"order_id": "ORD-2"}]


def test_a_missing_key_in_a_fixed_tools_result_is_not_the_failure(history):
    source = """
        def issue_refund(**arguments):
            return print(arguments) or str(arguments) if os.getenv("FIXED") else {}["amount"]
        work(TOOLS | {"issue_refund": issue_refund})
    """
    record(source, code=1)
    assert "did not come again. It was" in replay(history.run(), source, "--live", env={"FIXED": "1"}).stderr


def test_a_failure_that_the_original_had_too_is_not_another(history):
    source = """
        def search_orders(order_id):
            if order_id == "ORD-2" and os.getenv("BROKEN"):
                raise KeyError("total")
            return {"error": "no such order"} if order_id == "ORD-1" else "found"
        first, second = (message := ask("Hi", tools=list(TOOLS)))["tool_calls"]
        for call in first, second:
            result = search_orders(**json.loads(call["function"]["arguments"]))
            ask([message, {"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}])
    """
    record(source, env={"BROKEN": "1"}, code=1)
    assert "did not come again. It was: tool:search_orders: KeyError" in replay(history.run(), source, "--live").stderr


def test_a_tool_that_was_never_seen_to_succeed_is_not_called_fixed(history):
    record(SHOP, env={"BROKEN": "1"}, code=1)
    silent = "import contextlib\nwith contextlib.suppress(ValueError): work(TOOLS)"
    assert "no call of tool:issue_refund was seen to succeed" in replay("latest", silent, env={"BROKEN": "1"}).stderr


@pytest.mark.parametrize("where", ["fail()", "work(TOOLS | {'issue_refund': fail})"], ids=["agent", "tool"])
def test_a_crash_is_compared_by_its_whole_message(where, history):
    source = f"""
        def fail(**_):
            raise ValueError(f"1 validation error for Refund\\n{{os.environ['FIELD']}}\\n  Field required")
        ask("First")
        {where}
    """
    record(source, env={"FIELD": "amount"}, code=1)
    run = history.run()
    assert "The original failure came again" in replay(run, source, env={"FIELD": "amount"}, code=1).stderr
    other = replay(run, source, env={"FIELD": "currency"}, code=1).stderr
    assert "there is another: ValueError: 1 validation error for Refund currency Field required" in other


@pytest.mark.parametrize("original", ["'A tool failed'", "str(error)"])
def test_a_failure_whose_cause_is_hidden_is_not_called_the_same_or_another(original, history):
    source = """
        try:
            work(TOOLS)
        except ValueError as error:
            raise RuntimeError(%s) from None
    """
    record(source % original, env={"BROKEN": "1"}, code=1)
    assert "cannot tell" in replay(history.run(), source % "'A tool failed'", env={"BROKEN": "1"}, code=1).stderr


SERVICE = """
    import logging
    def handle(work):
        try:
            work()
        except Exception:
            logging.exception("The request failed")
        print("Waiting for the next", file=sys.stderr)
"""
LIMIT = "tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500"


def test_a_traceback_that_a_service_logs_is_stored_while_it_lives_on(history):
    source = SERVICE + "\n    handle(lambda: work(TOOLS)); handle(lambda: work(TOOLS)); handle(lambda: {}[7]); input()"
    service = start("record", "--", *agent(source), env={"BROKEN": "1"})
    eventually(lambda: len(history.errors()) == 3, seconds=60)
    finish(service, input="\n")
    assert sorted(history.errors()) == [("custom:logged exception", "KeyError", "7"), LIMIT, LIMIT]
    assert history.run()["status"] == "ok"


@pytest.mark.parametrize("result", ["'Sorry, that did not work.'", "f'Error: {error}'"])
def test_a_tools_exception_that_is_logged_and_answered_counts_once(history, result):
    source = f"""
        import traceback
        def caught(**arguments):
            try:
                return issue_refund(**arguments)
            except ValueError as error:
                traceback.print_exc()
                time.sleep(0.5)
                return {result}
        work(TOOLS | {{"issue_refund": caught}})
    """
    record(source, env={"BROKEN": "1"})
    assert history.errors() == [LIMIT]


def test_a_logged_exception_that_the_agent_records_itself_counts_once(history):
    source = """
    import graphmind
    handle(graphmind.tool(lambda: 1 / 0, name="divide"))
    graphmind.flush()
    """
    record(SERVICE + source)
    assert history.errors() == [("tool:divide", "ZeroDivisionError", "division by zero")]


def test_a_long_message_is_whole_and_has_nothing_that_was_printed_after_it(history):
    message = "\n".join(f"problem {number}" for number in range(30))
    record(f"import atexit; atexit.register(print, 'Bye', file=sys.stderr); raise ValueError({message!r})", code=1)
    assert history.errors() == [("agent:agent", "ValueError", message)]


def test_of_a_log_only_the_failures_are_read():
    stopped = PYTHON.partition("KeyError")[0] + "KeyboardInterrupt\n"
    log = (
        f"{PYTHON}  in two lines\nServing\n{stopped}Exception ignored in: <x>\n{PYTHON.partition('The above')[0]}{NODE}"
    )
    assert [each.cause[:2] for each in tracebacks.logged_in(log)] == [
        ("Refused", "too much\n  in two lines"),
        ("RangeError", "too much"),
    ]


def test_a_refusal_is_counted_apart_as_in_a_transcript(history):
    results = ["The user doesn't want to proceed. To tell you how to proceed, the user said:\nNo.", "Error: too much"]
    record(f"""
        for result in {results!r}:
            message = ask("Hi", tools=list(TOOLS))
            block = {{"type": "tool_result", "tool_use_id": message["tool_calls"][0]["id"], "content": result}}
            ask([message, {{"role": "user", "content": [block | {{"is_error": True}}]}}])
    """)
    assert history.run()["refusedCalls"] == 1
    assert history.errors() == [("tool:search_orders", "ToolError", "too much")]


def test_a_logged_exception_is_not_put_down_to_another_requests_call_that_succeeds(history):
    source = """
    import threading
    asked, logged = threading.Barrier(2), threading.Event()
    def serve(fails):
        def issue_refund(**arguments):
            asked.wait()
            return {}["total"] if fails else logged.wait() and "refunded"
        handle(lambda: work(TOOLS | {"issue_refund": issue_refund}))
        time.sleep(0.5), logged.set()
    threads = [threading.Thread(target=serve, args=[fails]) for fails in (True, False)]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    """
    record(SERVICE + source)
    calls = history.calls("tool:issue_refund")
    assert {(call["status"], call["output"]) for call in calls} == {("ok", '"refunded"'), ("error", None)}
