"""Real clients and assistants as they come, recorded at the providers' names and replayed with none there."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import pytest

from tests.assistants.harness import PROGRAMS, shell
from tests.frameworks.setups import Setup, install
from tests.replay.scripted_model import ANSWER
from tests.support import ROOT, cli

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

AGENTS = Path(__file__).parent / "agents"
PYTHON = (
    "openai==3.76.1 anthropic==2.25.0 google-genai==3.12.0 groq==1.7.0 mistralai==3.14.0 litellm==1.115.1 "
    "langchain==1.7.1 langchain-openai==1.8.11 boto3==1.45.11 ollama==0.6.5 python-dotenv==1.2.5 "
    "strands-agents==1.72.0 fastapi==0.170.9 uvicorn==0.58.0 pytest==9.2.0"
)
NAMES = "OPENAI_API_KEY ANTHROPIC_API_KEY GEMINI_API_KEY GROQ_API_KEY MISTRAL_API_KEY AWS_ACCESS_KEY_ID"
KEYS = {name: f"made-up-{name.lower()}" for name in [*NAMES.split(), "AWS_SECRET_ACCESS_KEY"]}
HOSTS = {
    "openai": {"api.openai.com"},
    "anthropic": {"api.anthropic.com"},
    "google": {"generativelanguage.googleapis.com"},
    "groq": {"api.groq.com"},
    "mistral": {"api.mistral.ai"},
    "litellm": {"api.anthropic.com", "api.openai.com"},
    "langchain": {"api.openai.com"},
    "boto3": {"bedrock-runtime.us-east-1.amazonaws.com"},
    "ollama": {"127.0.0.1"},
}


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("python")
    yield install(Setup("", "", f"{PYTHON} {ROOT / 'slim'}"), folder)
    shutil.rmtree(folder)


def hosts(world):
    return {url.partition("/")[0] for url in world.urls()}


@pytest.mark.parametrize("client", HOSTS)
def test_a_python_client(client, python, world, history):
    command = [python, AGENTS / "with_any_client.py", client]
    recorded = world.record(*command, env=KEYS)
    assert recorded.stdout == f"{ANSWER}\n" * 2
    assert "Recorded 2 model calls as" in recorded.stderr
    assert hosts(world) == HOSTS[client]
    assert history.errors() == []
    if client == "langchain":
        assert json.loads(world.seen[-1]["body"])["stream_options"] == {"include_usage": True}
    if client == "ollama":
        assert not history.run().get("costUsd")

    replayed = world.replay("latest", *command, servers=False)
    assert replayed.stdout == recorded.stdout
    assert "Replayed 2 of 2 model calls, at no cost." in replayed.stderr


@pytest.mark.parametrize("streams", [[], ["stream"]], ids=["whole", "streamed"])
@pytest.mark.parametrize("api", ["bedrock", "ollama", "interactions"])
def test_an_agent_on_another_api(api, streams, python, world, history):
    command = [python, AGENTS / "with_other_apis.py", api]
    assert world.record(*command, *streams, env=KEYS).stdout == f"{ANSWER}\n"
    run = history.run()
    assert (run["tokens"]["inputTokens"], run["tokens"]["outputTokens"]) == (3000, 60)
    assert bool(run.get("costUsd")) == (api != "ollama")
    assert [call["output"] for call in history.calls("tool:search_orders")] == ["ORD-1 cost 900", "ORD-2 cost 900"]
    transcript = cli("runs", "transcript", run["id"]).stdout
    assert [transcript.count(text) for text in ("Please refund my order.", "ORD-2 cost 900", ANSWER)] == [1, 1, 1]

    # As another reporter's, the run has its answers built anew.
    traced = cli("runs", "export", run["id"]).stdout.replace('"graphmind.proxy"', '"tracer"')
    (world.folder / "traced.jsonl").write_text(traced, "utf-8")
    for recording, how in (run["id"], streams), ("traced.jsonl", []), ("traced.jsonl", ["stream"]):
        replayed = world.replay(recording, *command, *how, env=KEYS, servers=False)
        assert replayed.stdout == f"{ANSWER}\n"
        assert "Replayed 3 of 3" in replayed.stderr


def test_a_background_response_gets_its_tokens_from_the_poll(python, world, history):
    command = [python, AGENTS / "with_other_apis.py", "background"]
    assert "Recorded 1 model call and 2 other requests" in world.record(*command, env=KEYS).stderr
    assert history.run()["tokens"]["inputTokens"] == 1000
    assert world.replay("latest", *command, servers=False).stdout == f"{ANSWER}\n"


DESK_TEST = """
    import graphmind
    from fastapi.testclient import TestClient
    from support_desk import app, tickets

    def test_an_order_with_a_hash():
        with graphmind.replay("failed.jsonl", ignore=IGNORE):
            TestClient(app).post("/ask", params={"user": "u4", "question": "Where is order #4"})
        assert list(tickets.values()) == [["Where is order #4", 4]]
"""


def test_the_request_that_failed_in_a_service_becomes_a_test(python, world, history):
    world.record(python, shutil.copy(AGENTS / "support_desk.py", world.folder), env=KEYS)
    runs = {run["userId"]: run for run in history.runs()}
    assert {user: run["tokens"]["inputTokens"] for user, run in runs.items()} == {f"u{n}": 4000 for n in range(6)}
    assert all(history.call("custom:POST mail.example", run) for run in runs.values())
    (error,) = history("find_errors")["errors"]
    assert (error["runId"], error["nodeId"]) == (runs["u4"]["id"], "tool:add_note")
    assert "invalid literal for int()" in error["message"]

    (world.folder / "failed.jsonl").write_text(cli("runs", "export", error["runId"]).stdout, "utf-8")
    # The model is told of the failure in its third request, and that is what the fix is to change.
    world.script(DESK_TEST.replace("IGNORE", "'$.messages[4].content[0].toolResult'"), "test_desk.py")
    command = [python, "-m", "pytest", "test_desk.py"]
    failed = world.run(*command, env={"CI": "true"}, servers=False, code=1)
    assert "AssertionError" in failed.stdout and "ReplayError" not in failed.stdout
    assert "1 passed" in world.run(*command, env={"CI": "true", "FIXED": "1"}, servers=False).stdout


def test_every_client_in_a_block_of_the_slim_package(python, world):
    source = f"""
        import sys, graphmind
        sys.path.append({str(AGENTS)!r})
        from with_any_client import main
        with graphmind.replay("all.jsonl") as block:
            main(*{list(HOSTS)})
        print(block.summary, file=sys.stderr)
    """
    command = [python, world.script(source)[1]]
    recorded = world.run(*command, env=KEYS | {"GRAPHMIND_RECORD": "1"})
    assert recorded.stdout == f"{ANSWER}\n" * 2 * len(HOSTS)
    assert "made-up" not in (world.folder / "all.jsonl").read_text()
    replayed = world.run(*command, env={"CI": "true"}, servers=False)
    assert replayed.stdout == recorded.stdout
    assert "Replayed 18 of 18 model calls, at no cost." in replayed.stderr


def test_a_gateway_from_a_dotenv_file(python, world):
    (world.folder / ".env").write_text("OPENAI_BASE_URL=https://gateway.example/v1\nOPENAI_API_KEY=key-of-the-gateway")
    command = [python, shutil.copy(AGENTS / "with_any_client.py", world.folder), "dotenv"]
    world.record(*command)
    assert world.urls() == ["gateway.example/v1/chat/completions"] * 2
    assert "Replayed 2 of 2" in world.replay("latest", *command, servers=False).stderr


@pytest.fixture(scope="module")
def node_agent(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    install(Setup("", ".mjs", "openai@6.49.0"), folder)
    return shutil.copy(AGENTS / "with_openai.mjs", folder)


@pytest.mark.parametrize("node", ["node", ROOT / ".venv-node24/bin/node"], ids=["the system's", "24"])
@pytest.mark.parametrize("env", [{}, {"NODE_USE_ENV_PROXY": "1"}], ids=["", "reading the proxy's variables"])
def test_the_openai_client_in_node(node, env, node_agent, world):
    if not shutil.which(node):
        pytest.skip("needs Node.js 24 in .venv-node24, as .ci/run installs it")
    recorded = world.record(node, node_agent, env=KEYS | env)
    assert hosts(world) == {"api.openai.com"}
    replayed = world.replay("latest", node, node_agent, env=env, servers=False)
    assert replayed.stdout == recorded.stdout
    assert "Replayed 7 of 7 model calls, at no cost." in replayed.stderr


@pytest.fixture
def assistants_world(world):
    if not PROGRAMS.exists():
        pytest.skip("needs: npm install --prefix tests/assistants")
    world.env["PATH"] += f"{os.pathsep}{PROGRAMS}"
    (world.folder / "steps.json").write_text(json.dumps([shell("echo refunded")]))
    (world.folder / "shop").mkdir()
    world.run("git", "init", "shop")
    return world


def in_shop(*command):
    return ["env", "-C", "shop", *command]


@pytest.mark.parametrize("address", ["", "https://gateway.example", "http://127.0.0.1:11434"])
def test_claude_code(address, assistants_world, history):
    world, command = assistants_world, ["claude", "-p", "Refund it", "--allowedTools", "Bash"]
    (world.folder / ".claude").mkdir()
    settings = {"env": {"ANTHROPIC_BASE_URL": address} if address else {}}
    (world.folder / ".claude/settings.json").write_text(json.dumps(settings))
    key = {"ANTHROPIC_API_KEY": KEYS["ANTHROPIC_API_KEY"]}
    recorded = world.run(*in_shop("graphmind", "record", "--", *command), env=key)
    assert history.call("tool:Bash")["output"] == "refunded"
    replayed = world.run(*in_shop("graphmind", "replay", "latest", "--", *command), servers=False)
    assert replayed.stdout == recorded.stdout == "Done.\n"
    assert "Replayed 2 of 2 model calls, at no cost." in replayed.stderr


@pytest.mark.parametrize("options", [[], ["--pass", "api.anthropic.com"]], ids=["by the proxy", "by the hooks"])
def test_a_turn_of_claude_code_with_hooks_is_recorded_once(options, assistants_world, history):
    world, key = assistants_world, {"ANTHROPIC_API_KEY": KEYS["ANTHROPIC_API_KEY"]}
    world.run(*in_shop("graphmind", "init", "claude-code", "--no-download"))
    # The namespace must outlast the hooks' recorder.
    wait = "while grep -qs 'hooks.recorde[r]' /proc/[0-9]*/cmdline; do sleep 0.1; done"
    record = f"graphmind record {' '.join(options)} -- claude -p 'Refund it' --allowedTools Bash"
    world.run(*in_shop("sh", "-c", f"{record}; {wait}"), env=key)
    assert len([run for run in history.runs() if run["tokens"]["inputTokens"]]) == 1


@pytest.mark.parametrize(("options", "tool"), [([], "tool:exec"), (["-m", "another"], "tool:exec_command")])
def test_codex(options, tool, assistants_world, history):
    world, command = assistants_world, ["codex", "exec", "-s", "danger-full-access", *options, "Refund it"]
    recorded = world.run(*in_shop("graphmind", "record", "--", *command), env={"CODEX_API_KEY": "made-up-codex-key"})
    assert "api.openai.com/v1/responses" in world.urls()
    assert "refunded" in json.dumps(history.call(tool)["output"])
    replayed = world.run(*in_shop("graphmind", "replay", "latest", "--", *command), servers=False)
    assert replayed.stdout == recorded.stdout == "Done.\n"
    assert "Replayed 2 of 2 model calls, at no cost." in replayed.stderr


def test_git_clone_and_pip_install(world, history):
    www = world.folder / "www"
    (www / "simple/tiny").mkdir(parents=True)
    wheel = "tiny-1-py3-none-any.whl"
    with zipfile.ZipFile(www / wheel, "w", zipfile.ZIP_DEFLATED) as files:
        files.writestr("tiny.py", "SIZE = 1")
        files.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        files.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        files.writestr("tiny-1.dist-info/RECORD", "")
    (www / "simple/tiny/index.html").write_text(f'<!DOCTYPE html><a href="/{wheel}">{wheel}</a>')
    prepare = """
        git init -q source && cd source && echo hello > README && git add . &&
        git -c user.name=test -c user.email=test@example.com commit -qm first &&
        git clone -q --bare . ../www/shop.git && git -C ../www/shop.git update-server-info
    """
    world.run("sh", "-c", prepare)
    script = """
        git clone -q https://files.example/shop.git clone && cat clone/README &&
        python -m pip install -q --isolated --no-cache-dir --disable-pip-version-check --root-user-action=ignore \
            --index-url https://files.example/simple --target site tiny && cat site/tiny.py
    """
    assert world.record("sh", "-c", script).stdout == "hello\nSIZE = 1"
    assert history.nodes()["custom:GET files.example"]["executions"] == len(world.seen)


def test_a_browser_keeps_its_network(world):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    (world.folder / "www/index.html").write_text("<p>Open for orders")
    options = "--headless --no-sandbox --disable-gpu --disable-background-networking --ignore-certificate-errors"
    command = [chromium, *options.split(), "--dump-dom"]
    for scheme in "https", "http":
        assert "Open for orders" in world.record(*command, f"{scheme}://files.example/").stdout
