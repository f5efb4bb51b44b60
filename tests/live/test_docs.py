import re
import shlex
from pathlib import Path

from tests.support import ROOT, blocks, cli


def test_the_python_in_the_manual_records_runs(agents, history):
    examples = blocks("recording.md", "python")
    for example in examples:
        agents.run(example)
    assert [(run["app"], run["status"]) for run in history.runs()] == [("support-agent", "ok")] * len(examples)


def test_the_examples_record_what_they_say(agents, history):
    for example in ROOT.glob("examples/record_*.py"):
        agents.run(example.read_text("utf-8"), env={"PYDANTIC_AI_NO_BANNER": "1"})
    assert [error[:2] for error in history.errors()] == [("tool:issue_refund", "ValueError")]
    assert history.parents(history.run(app="forecaster"))["tool:get_forecast"] == "agent:weather"


def test_the_commands_in_the_manual_inject_a_result(debugger, agents):
    session = "".join(blocks("debugging.md", "console"))
    (shown_pause,) = re.findall(r"debug resume (\w+)", session)
    set_breakpoint, *others = re.findall(r"^\$ (.*)", session, re.M)
    cli(*shlex.split(set_breakpoint)[1:])
    agent = agents.start("import graphmind; print(graphmind.tool(lambda: 1 / 0, name='issue_refund')())")
    pause = debugger.pause()
    for command in others:
        cli(*shlex.split(command.replace(shown_pause, pause["id"]))[1:])
    assert agents.finish(agent)[0] == "{'status': 'refunded'}"
    assert debugger.state()["breakpoints"] == []


def test_the_frames_in_the_manual_import(history):
    Path("frames.jsonl").write_text(blocks("reference/websocket.md", "jsonl")[0])
    cli("import", "frames.jsonl")
    assert history.run()["status"] == "ok"
    assert history.call("tool:findOrder")["durationMs"] == 20
