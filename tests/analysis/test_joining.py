"""A trace and the recorded command, or the chat's turn, that report the same model calls are one run."""

import io
import random
from itertools import permutations
from pathlib import Path

import pytest
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from graphmind.intake.files import archive
from graphmind.intake.files.importer import import_file
from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, PROXY_REPORTER, Batch, Execution, Failure, RunUpdate
from tests.runs.desk import Desk, capture
from tests.runs.history import listed, rate, rows
from tests.spans import START, agent, llm, request, run_id, span_id, tool
from tests.support import DATA, cli

REFUSED = "refund limit exceeded"
CHAT = DATA / "transcripts" / "refund" / "claude-code"


def command(ids=("r1", "r2"), run="command"):
    """Returns what `record` stores of a script that calls the model twice and then crashes, a batch at a time."""

    def report(key, kind, name, start, end, **fields):
        times = {"started": START + start * MILLISECOND, "finished": end and START + end * MILLISECOND}
        return Execution(run_id=run, id=key, kind=kind, name=name, app="agent.py", **times, **fields)

    def call(key, start, tokens, response):
        fields = {"model": "gpt-4o-mini", "usage": Usage(tokens, 10), "response_id": response, "status": "ok"}
        made = report(key, "llm", "gpt-4o-mini", start, start + 80, parent_id="main", reporter=PROXY_REPORTER, **fields)
        made.input = [{"role": "user", "content": f"as it was sent {key}"}]
        return made

    ended = report("main", "agent", "agent.py", -50, 1100, status="error", error=Failure("ValueError", REFUSED))
    return [
        Batch(
            [report("main", "agent", "agent.py", -50, None), call("one", 110, 100, ids[0])],
            [RunUpdate(id=run, last_seen=START)],
        ),
        Batch([call("two", 410, 200, ids[1]), ended], [RunUpdate(id=run, last_seen=START + 1)]),
    ]


def trace(ids=("r1", "r2"), tokens=(100, 200), name="trace"):
    asked = [{"role": "user", "parts": [{"type": "text", "content": "Refund me."}]}]
    root = agent("root", error=REFUSED, trace=name)
    root.attributes.add(key="session.id").value.string_value = "chat-7"
    return [
        llm("a", start=100, end=200, tokens=(tokens[0], 10), response=ids[0], input=asked, trace=name),
        tool("search", start=210, end=300, trace=name),
        llm("b", start=400, end=500, tokens=(tokens[1], 10), response=ids[1], input=asked, trace=name),
        tool("refund", start=510, end=990, name="refund", error=REFUSED, trace=name),
        root,
    ]


def deliver(desk, parts):
    for part in parts:
        desk.store.write(part) if isinstance(part, Batch) else desk.send(part)


def assert_is_one_run(desk):
    (run,) = desk.ask("list_runs")["runs"]
    assert (run["id"], run["app"], run["status"], run["conversationId"]) == ("command", "agent.py", "error", "chat-7")
    assert run["tokens"] == {"inputTokens": 300, "outputTokens": 20}
    nodes = desk.ask("get_run", runId="command")["nodes"]
    assert {node["nodeId"]: (node["parentId"], node["executions"]) for node in nodes} == {
        "agent:agent.py": (None, 1),
        "agent:support": ("agent:agent.py", 1),
        "llm:gpt-4o-mini": ("agent:support", 2),
        "tool:search": ("agent:support", 1),
        "tool:refund": ("agent:support", 1),
    }
    (error,) = desk.ask("find_errors")["errors"]
    assert (error["nodeId"], error["occurrences"], error["endedRun"]) == ("tool:refund", 1, True)
    calls = desk.ask("get_node", runId="command", nodeId="llm:gpt-4o-mini")["instances"]
    assert [call["instanceId"] for call in calls] == ["one", "two"]
    total = desk.ask("run_stats")["total"]
    assert (total["runs"], total["errors"], total["tokens"]["inputTokens"]) == (1, 1, 300)


@pytest.mark.parametrize("ids", [("r1", "r2"), (None, None)])
def test_a_traced_command_is_one_run_in_whatever_order_it_arrives(tmp_path, ids):
    chance = random.Random(1)
    for number in range(25):
        parts = trace(ids)
        chance.shuffle(parts)
        for place, batch in zip(sorted(chance.choices(range(6), k=2), reverse=True), command()[::-1], strict=True):
            parts.insert(place, batch)
        with Desk(tmp_path / f"{number}.db") as desk:
            deliver(desk, parts)
            assert_is_one_run(desk)


@pytest.mark.parametrize("trace_first", [True, False])
def test_the_trace_s_id_leads_to_the_run_and_its_scores_go_there(desk, trace_first):
    rate(desk, run_id(), "helpful", 0, execution_id=span_id("search"))
    deliver(desk, [*trace(), *command()] if trace_first else [*command(), *trace()])
    deliver(desk, trace())
    rate(desk, run_id(), "polite", 1)
    assert_is_one_run(desk)
    found = desk.ask("get_run", runId=run_id())
    assert found["run"]["id"] == "command"
    scores = {score["name"]: score.get("instanceId") for score in found["scores"]}
    assert scores == {"helpful": span_id("search"), "polite": None}
    assert {match["runId"] for match in desk.ask("search_runs", query="limit exceeded")["matches"]} == {"command"}


def test_an_export_has_both_parts_and_takes_the_trace_in_again(desk, tmp_path):
    deliver(desk, [*trace(), *command()])
    exported = b"".join(archive.lines(desk.store, "command"))
    with Desk(tmp_path / "other.db") as other:
        import_file(other.store, Path("file"), io.BytesIO(exported))
        assert_is_one_run(other)
        other.send(*trace())
        assert_is_one_run(other)


def test_removing_the_run_leaves_nothing_of_the_trace(desk):
    deliver(desk, [*trace(), *command()])
    desk.store.delete("command")
    with desk.store.reading() as reader:
        for table in "runs", "executions", "payloads", "run_counts", "failure_counts":
            assert reader.session.execute(f"select count(*) from {table}") == [(0,)]


def test_an_agent_that_reports_only_the_sum_of_its_tokens_joins_too(sqlite_desk):
    root = agent("root")
    for key, count in ("input", 300), ("output", 20):
        root.attributes.add(key=f"gen_ai.usage.{key}_tokens").value.int_value = count
    deliver(sqlite_desk, [*command(), root])
    assert listed(sqlite_desk) == ["command"]
    assert rows(sqlite_desk, "app")["agent.py"]["tokens"]["inputTokens"] == 300


@pytest.mark.parametrize(("ids", "tokens"), [(("x1", "x2"), (100, 200)), ((None, None), (101, 201))])
def test_another_program_s_trace_of_the_same_time_stays_apart(sqlite_desk, ids, tokens):
    deliver(sqlite_desk, [*command(), *trace(ids, tokens)])
    assert sorted(listed(sqlite_desk)) == ["command", run_id()]


def test_a_sender_that_calls_itself_the_proxy_takes_in_no_trace(sqlite_desk):
    sqlite_desk.send(*trace(name="other"), scope=PROXY_REPORTER)
    sqlite_desk.send(*trace())
    assert sorted(listed(sqlite_desk)) == sorted([run_id("other"), run_id()])


def exports():
    return [(file.read_bytes(), "logs" if "logs" in file.name else "traces") for file in capture("claude-code")]


def what_is_told(desk):
    runs = desk.ask("list_runs")["runs"]
    nodes = [desk.ask("get_run", runId=run["id"])["nodes"] for run in runs]
    said = desk.ask("get_transcript", conversationId=runs[0]["conversationId"])
    figures = [[run.get(key) for key in ("id", "app", "status", "tokens", "errorCount", "question")] for run in runs]
    return figures, nodes, said, desk.ask("find_errors"), desk.ask("run_stats")["total"]["costUsd"]


@pytest.mark.parametrize("order", list(permutations(["transcript", "traces", "logs"])), ids="-".join)
def test_a_turn_that_comes_by_otlp_and_by_its_transcript_reads_as_its_transcript(desk, db, tmp_path, order):
    cli("import", CHAT, "--db", tmp_path / "alone.db")
    for part in order:
        if part == "transcript":
            cli("import", CHAT, "--db", db)
        for body, signal in exports():
            if signal == part:
                desk.receive(body, signal)
    with Desk(tmp_path / "alone.db") as alone:
        assert len(listed(desk)) == 2
        assert what_is_told(desk) == what_is_told(alone)


@pytest.mark.parametrize("transcript_first", [True, False])
def test_so_does_a_turn_that_comes_by_log_records_alone(desk, db, tmp_path, transcript_first):
    for target in (tmp_path / "alone.db", *([db] if transcript_first else [])):
        cli("import", CHAT, "--db", target)
    for logs in (ExportLogsServiceRequest.FromString(body) for body, signal in exports() if signal == "logs"):
        for scope in (scope for resource in logs.resource_logs for scope in resource.scope_logs):
            for record in scope.log_records:
                record.trace_id = record.span_id = b""
        desk.receive(logs.SerializeToString(), "logs")
    assert len(listed(desk)) == 2
    cli("import", CHAT, "--db", db)
    with Desk(tmp_path / "alone.db") as alone:
        assert what_is_told(desk) == what_is_told(alone)


def test_a_side_call_counts_in_its_turn_but_a_sender_adds_no_tool_call_there(desk, db):
    cli("import", CHAT, "--db", db)
    with desk.store.reading() as reader:
        turn = reader.run("latest")
        (call,) = (row for row in reader.rows(turn) if row.meta.kind == "llm")
    start, end = ((time - START) / MILLISECOND for time in (call.started, call.finished))
    tokens = call.meta.usage.input_tokens, call.meta.usage.output_tokens
    same = llm("same", start=start, end=end, model=call.meta.model, tokens=tokens, response=call.response)
    desk.receive(request(same, tool("early", start=start, name="Bash", error="planted")))
    desk.send(llm("title", start=start, end=end, model="claude-haiku-4-5"), tool("late", start=start, name="Bash"))
    found = desk.ask("get_run", runId=turn.id)
    assert [node["kind"] for node in found["nodes"]].count("llm") == 2
    assert "tool:Bash" not in [node["nodeId"] for node in found["nodes"]]
    assert found["run"]["tokens"]["inputTokens"] == tokens[0] + 100
    assert len(listed(desk)) == 2
    assert "planted" not in [message for _, message in desk.failures()]
