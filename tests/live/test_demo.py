import socket

from tests.live.conftest import Debugger
from tests.support import cli, eventually


def test_the_demo_records_a_failure_whose_cause_lies_steps_before_it(db, history):
    link = cli("demo", "--no-serve").stdout.strip()
    assert [(run["status"], run["source"], run["app"]) for run in history.runs()[:2]] == [
        ("error", "demo", "support-agent"),
        ("ok", "demo", "support-agent"),
    ]
    (error,) = history("find_errors", app="support-agent")["errors"]
    assert error["nodeId"] == "tool:issueRefund"
    assert error["link"] == link
    divergence = history("compare_runs", app="support-agent")["firstDivergence"]
    assert divergence["nodeId"] == "chain:checkPolicy"
    assert divergence["a"] == 84.5
    assert divergence["b"] == 8450
    findings = history("get_run", runId=error["runId"])["findings"]
    assert {finding["type"]: finding["nodeId"] for finding in findings}["tokens"] == "llm:reviewPolicy"


def test_the_demo_ends_with_the_replay_that_proves_its_fix():
    said = cli("demo", "--no-serve").stderr.strip()
    assert "Call 2 differs from the recording" in said
    assert '"total": 84.5}' in said
    assert said.splitlines()[-1].startswith("  The original failure did not come again. It was: tool:issueRefund")


def test_the_demo_serves_a_sample_graph_and_leaves_the_user_s_alone(tmp_path):
    with Debugger(command="demo") as demo:
        assert demo.link.endswith("/node/tool%3AissueRefund")
        assert "unit mistake" in demo.tool("find_errors")["errors"][0]["notes"][0]
        demo.tool("delete_entities", entityNames=["Mailer"])
    assert not list(tmp_path.glob("graphmind.json*"))


def test_a_newcomer_can_inject_a_fix_and_see_the_run_finish(history):
    with Debugger("--pause", command="demo") as demo:
        pause = demo.resume("inject", output={"status": "refunded"})
        assert demo.link.endswith(f"{pause['runId']}/node/tool%3AissueRefund")
        eventually(lambda: len(history.runs(status="ok", app="support-agent")) == 2)
    assert history.call("tool:sendEmail", history.runs()[0])["status"] == "ok"
    assert "ended with its server" in cli("debug", "pauses").stdout


def test_a_busy_port_is_noticed_before_anything_is_recorded(history):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "already in use" in cli("demo", "--no-open", "--port", busy.getsockname()[1], code=1).stderr
    assert history.runs() == []


def test_the_demo_records_its_week_once(history):
    cli("demo", "--no-serve")
    chats = history("list_runs", app="shop-chat")["total"]
    cli("demo", "--no-serve")
    assert chats > 50
    assert history("list_runs", app="shop-chat")["total"] == chats
