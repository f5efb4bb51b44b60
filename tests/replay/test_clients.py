"""Real clients and frameworks, recorded against the scripted model and replayed without it."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from graphmind import settings
from graphmind.intake.files import archive
from graphmind.runs.store import Store
from tests.frameworks.setups import Setup, install
from tests.replay.driving import fails
from tests.replay.scripted_model import ANSWER, INPUT_TOKENS
from tests.serving import Served
from tests.support import GRAPHMIND, cli

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

AGENTS = Path(__file__).parent / "agents"
PYTHON = (
    "openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 pydantic-ai-slim[openai,anthropic,google]==2.82.0 "
    "langchain==1.7.1 langgraph==1.3.6 langchain-openai==1.8.11 langchain-anthropic==1.9.3 "
    "openinference-instrumentation-langchain==0.1.90"
)
KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "a-key-for-the-scripted-model")
PYDANTIC_AI = [
    "openai-chat:gpt-4o-mini",
    "openai-responses:gpt-4o-mini",
    "anthropic:claude-sonnet-4-5",
    "google:gemini-2.5-flash",
]
LANGGRAPH = ["openai:gpt-4o-mini", "anthropic:claude-sonnet-4-5"]


def both_ways(models):
    return [model + stream for model in models for stream in ("", "+stream")]


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    yield install(Setup("", "", PYTHON), folder)
    shutil.rmtree(folder)


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    install(Setup("", ".mjs", "openai@6.49.0"), folder)
    return ["node", shutil.copy(AGENTS / "with_openai.mjs", folder)]


def assert_replays_alike(command, model, history):
    recorded = cli("record", "--", *command, env=os.environ | KEYS)
    model.stop()
    original = history.run()
    replayed = cli("replay", original["id"], "--", *command)

    assert ANSWER in recorded.stdout
    assert replayed.stdout == recorded.stdout
    assert f"Replayed {len(model.seen)} of {len(model.seen)} model calls" in replayed.stderr
    assert original["tokens"]["inputTokens"] // INPUT_TOKENS == sum("embed" not in each.path for each in model.seen)
    assert original["costUsd"] > 0
    nodes = history.nodes(original)
    assert nodes["tool:search_orders"]["executions"] == 2 * nodes["tool:issue_refund"]["executions"]
    assert history.runs()[0]["costUsd"] == 0


def test_the_providers_clients(python, model, history):
    model.gzip = True
    assert_replays_alike([python, AGENTS / "with_clients.py"], model, history)


@pytest.mark.parametrize("gzip", [False, True])
def test_the_openai_client_in_node(node, gzip, model, history):
    model.gzip = gzip
    assert_replays_alike(node, model, history)


@pytest.mark.parametrize(("agent", "models"), [("with_pydantic_ai.py", PYDANTIC_AI), ("with_langgraph.py", LANGGRAPH)])
def test_a_framework(python, agent, models, model, history):
    assert_replays_alike([python, AGENTS / agent, *both_ways(models)], model, history)


@pytest.mark.parametrize(("agent", "models"), [("with_pydantic_ai.py", PYDANTIC_AI), ("with_langgraph.py", LANGGRAPH)])
def test_a_failure_received_over_otlp_comes_again_until_the_tool_is_fixed(python, agent, models, model, history):
    command = [python, AGENTS / agent]
    with Served() as server:
        exporting = os.environ | KEYS | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
        assert (
            subprocess.run([*command, models[0]], env=exporting | {"BROKEN": "1"}, capture_output=True).returncode == 1
        )
        failed = history.run()["id"]
        model.seen.clear()

        broken = cli_may_crash("replay", failed, "--", *command, models[0], env=os.environ | {"BROKEN": "1"})
        assert "The original failure came again: tool:issue_refund: ValueError: refund limit" in broken.stderr
        assert "got past it" in cli_may_crash("replay", failed, "--", *command, models[0]).stderr
        assert model.seen == []

        fixed = cli("replay", failed, "--live", "--", *command, models[0], env=os.environ | KEYS)
        assert fixed.stdout == f"{ANSWER}\n"
        assert "The original failure did not come again." in fixed.stderr
        assert len(model.seen) == 1

        # One process reports a run for each API and mode, and then gets its answers through the next of them.
        subprocess.run([*command, *both_ways(models)], env=exporting, check=True, capture_output=True)
    # Anthropic's client reports its calls once more, which must make no runs of their own.
    assert all("question" in run for run in history.runs())
    runs = [run["id"] for run in history.runs()][: 2 * len(models)]
    model.stop()
    Path("all.jsonl").write_text(exported_together(runs))
    rebuilt = cli("replay", "all.jsonl", "--", *command, *reversed(both_ways(models)))
    assert rebuilt.stdout == f"{ANSWER}\n" * len(runs)


def cli_may_crash(*arguments, **options):
    done = subprocess.run([*GRAPHMIND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 1, done.stderr
    return done


def exported_together(run_ids):
    with closing(Store(settings.database())) as store:
        return b"".join(archive.lines(store, *run_ids)).decode()


@pytest.mark.parametrize(("agent", "models"), [("with_pydantic_ai.py", PYDANTIC_AI), ("with_langgraph.py", LANGGRAPH)])
def test_a_traced_agent_under_record_is_one_run(python, agent, models, model, history):
    command = [python, AGENTS / agent]
    with Served() as server:
        exporting = os.environ | KEYS | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_SERVICE_NAME": "shop"}
        cli("record", "--app", "recorded", "--", *command, *both_ways(models), env=exporting)
        (run,) = history.runs()
        nodes = history.nodes(run)
        assert run["tokens"]["inputTokens"] // INPUT_TOKENS == len(model.seen)
        assert sum(node["executions"] for node in nodes.values() if node["kind"] == "llm") == len(model.seen)
        assert nodes["tool:issue_refund"]["executions"] == len(both_ways(models))
        assert any(node["name"] == "support" for node in nodes.values())

        cli_may_crash("record", "--", *command, models[0], env=exporting | {"BROKEN": "1"})
        failed, _ = history.runs()
        assert history.errors() == [("tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500")]

        calls = len(model.seen)
        again = cli_may_crash("replay", failed["id"], "--", *command, models[0], env=exporting | {"BROKEN": "1"})
        assert "The original failure came again: tool:issue_refund" in again.stderr
        assert cli("replay", run["id"], "--", *command, *both_ways(models), env=exporting).stdout.count(ANSWER)
        assert (len(history.runs()), len(model.seen)) == (4, calls)


@pytest.mark.parametrize(("agent", "models"), [("with_pydantic_ai.py", PYDANTIC_AI), ("with_langgraph.py", LANGGRAPH)])
def test_a_traced_agent_whose_first_call_is_refused_is_one_run(python, agent, models, model, history):
    model.script.append(fails(401, "Incorrect API key."))
    with Served() as server:
        exporting = os.environ | KEYS | {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "OTEL_SERVICE_NAME": "shop"}
        cli_may_crash("record", "--app", "recorded", "--", python, AGENTS / agent, models[0], env=exporting)
    assert [run["status"] for run in history.runs()] == ["error"]
    assert [(node, "Incorrect API key." in message) for node, _, message in history.errors()] == [
        ("llm:gpt-4o-mini", True)
    ]
