"""Tools with state: ids that they make anew, and those that a replay answers without running them."""

import json
import sys
import textwrap
from pathlib import Path

import pytest

from graphmind.proxy.mcp.recorded import RecordedCalls
from graphmind.record.recorded_tools import ToolLink, ToolMessage
from tests.replay.driving import PRELUDE, agent, calls_tool, exported, finish, record, replay, start
from tests.replay.scripted_model import ANSWER
from tests.support import GRAPHMIND

TICKETS = """
    import random, uuid
    made = []
    def create_ticket(title):
        made.append(eval(os.environ["ID"]))
        return {os.getenv("KEY", "ticket_id"): made[-1], "state": os.getenv("STATE", "open")}
    def add_note(ticket_id, amount):
        assert (ticket_id, amount) == (made[-1], 42)
        return f"Noted on #{ticket_id}"
    tools = {"create_ticket": create_ticket, "find_ticket": create_ticket, "add_note": add_note}
    print(work(tools) == f"See #{made[-1]}.")
"""


def script_tickets(model, tool="create_ticket"):
    def last_answer(handler):
        noted = json.loads(json.loads(handler.body)["messages"][-1]["content"])
        handler.reply(200, {"choices": [{"message": {"content": f"See {noted.split()[-1]}."}}]})

    note = calls_tool("add_note", ticket_id=lambda result: next(iter(result.values())), amount=42)
    model.script += [calls_tool(tool, title="Broken"), note, last_answer]


@pytest.mark.parametrize(
    ("key", "first", "second"),
    [
        ("ticket_id", "str(uuid.uuid4())", None),
        ("task_id", "str(uuid.uuid4())", None),
        ("ticket", "'T-' + uuid.uuid4().hex[:8].upper()", None),
        ("ticket", "'TICKET-9'", "'TICKET-10'"),
        ("id", "42", "43"),
    ],
)
def test_a_new_id_is_carried_into_the_later_answers(key, first, second, model, history):
    script_tickets(model)
    record(TICKETS, env={"ID": first, "KEY": key})
    done = replay(history.run(), TICKETS, env={"ID": second or first, "KEY": key})
    assert done.stdout == "True\n"
    assert "Tools made new ids, which were carried into the later answers" in done.stderr


@pytest.mark.parametrize(
    ("tool", "then", "now", "path"),
    [
        ("create_ticket", {"ID": "str(uuid.uuid4())"}, {"STATE": "closed"}, "state"),
        ("create_ticket", {"ID": "str(uuid.uuid4())"}, {"ID": "'none'"}, "ticket_id"),
        ("create_ticket", {"ID": "7", "KEY": "total"}, {"ID": "8"}, "total"),
        ("create_ticket", {"ID": "uuid.uuid4().hex", "KEY": "checksum"}, {}, "checksum"),
        ("find_ticket", {"ID": "'TICKET-9'"}, {"ID": "'TICKET-8'"}, "ticket_id"),
    ],
)
def test_a_real_change_is_still_a_difference(tool, then, now, path, model, history):
    script_tickets(model, tool)
    record(TICKETS, env=then)
    said = replay(history.run(), TICKETS, env=then | now, code=1).stderr
    assert f"Call 2 differs from the recording:\n  at $.messages[2].content.{path}\n" in said
    assert said.count("  at $") == 1


WRITES = """
    import asyncio, dataclasses, graphmind
    class Refused(Exception):
        def __init__(self, amount, limit):
            super().__init__(f"{amount} is over {limit}")
    @dataclasses.dataclass
    class Order:
        total: int
    @graphmind.tool(name="search_orders")
    async def find(order_id) -> Order:
        open("ran", "a").write("search ")
        return Order(ask(order_id) and 900)
    @graphmind.tool
    def issue_refund(order_id, amount):
        open("ran", "a").write("refund ")
        raise Refused(amount, 500)
    def refund(order_id, amount):
        try:
            return issue_refund(order_id, amount + int(os.getenv("MORE", 0)))
        except Refused as error:
            return str(error)
    def main():
        print(work({"search_orders": lambda order_id: asyncio.run(find(order_id)).total, "issue_refund": refund}))
"""
BOTH = "--recorded", "search_orders", "--recorded", "issue_refund"


class TestRecordedTools:
    @pytest.mark.parametrize("from_file", [False, True])
    def test_are_not_run_and_give_their_result_or_exception(self, from_file, history):
        recorded = record(source := f"{WRITES}\n    main()")
        Path("ran").unlink()
        Path("run.jsonl").write_text(exported(run := history.run()), "utf-8")
        done = replay("run.jsonl" if from_file else run, source, *BOTH)
        assert done.stdout == recorded.stdout
        assert "Replayed 3 of 3 model calls" in done.stderr
        assert "not run, but answered from the recording: search_orders, issue_refund." in done.stderr
        assert "The original failure came again: tool:issue_refund: Refused: 900 is over 500" in done.stderr
        assert not Path("ran").exists()

    def test_stop_the_replay_if_their_arguments_differ_or_their_name_is_unknown(self, history):
        record(source := f"{WRITES}\n    main()")
        Path("ran").unlink()
        said = replay(run := history.run(), source, *BOTH, env={"MORE": "1"}, code=1).stderr
        assert "issue_refund has no recorded answer. Its arguments differ from the recording:\n  at $.amount" in said
        assert "It has calls of issue_refund, search_orders." in replay(run, source, "--recorded=refund", code=2).stderr
        assert not Path("ran").exists()

    @pytest.mark.parametrize("disabled", ["", "1"])
    def test_in_a_block(self, disabled, agents):
        source = f"""{WRITES}
    with graphmind.replay("test.jsonl", recorded="issue_refund"):
        main()
        """
        outputs = []
        for mode in "1", "":
            Path("ran").unlink(missing_ok=True)
            env = {"GRAPHMIND_RECORD": mode, "GRAPHMIND_DISABLED": disabled}
            outputs.append(agents.run(PRELUDE + textwrap.dedent(source), env=env))
        assert outputs == [ANSWER] * 2
        assert Path("ran").read_text() == "search search "

    @pytest.mark.parametrize("in_block", [False, True])
    def test_behind_mcp_proxy(self, in_block, history):
        Path("server.py").write_text(
            "from mcp.server import MCPServer\n"
            "server = MCPServer('shop')\n"
            "server.tool('issue_refund')(lambda amount: open('ran', 'a').write('x') / int(amount))\n"
            "server.run()"
        )
        source = f"""
            import anyio, mcp, graphmind
            async def main():
                command = {[*GRAPHMIND, "mcp-proxy", "--", sys.executable, "server.py"]}
                async with mcp.Client(mcp.StdioServerParameters(command=command[0], args=command[1:])) as client:
                    for amount in "2", "0":
                        result = await client.call_tool("issue_refund", {{"amount": amount}})
                        print(result.is_error, result.content[0].text)
                ask("Done?")
            with {'graphmind.replay("test.jsonl", recorded="issue_refund")' if in_block else "open(os.devnull)"}:
                anyio.run(main)
        """

        def block(mode):
            return finish(start(program=agent(source), env={"GRAPHMIND_RECORD": mode})).stdout

        recorded = block("1") if in_block else record(source).stdout
        assert recorded.startswith("False 0.5\nTrue ")
        Path("ran").unlink()
        assert recorded == (block("") if in_block else replay(history.run(), source, "--recorded=issue_refund").stdout)
        assert not Path("ran").exists()


def test_a_batch_with_a_recorded_tool_is_refused_request_by_request(monkeypatch):
    monkeypatch.setattr(ToolLink, "ask", lambda *_: ToolMessage(output="saved"))
    replies = []
    calls = RecordedCalls(
        ToolLink(tools=["save"]), lambda request, line: replies.append((request.id, json.loads(line)))
    )
    batch = [
        {"id": 1, "method": "tools/call", "params": {"name": "save"}},
        {"method": "notifications/progress"},
        {"id": 2, "method": "ping"},
    ]
    assert not calls.passes(json.dumps([{"jsonrpc": "2.0", **each} for each in batch]).encode(), from_client=True)
    refused = "It is in a batch."
    assert [(id, reply["id"], reply["error"]["message"]) for id, reply in replies] == [(1, 1, refused), (2, 2, refused)]
