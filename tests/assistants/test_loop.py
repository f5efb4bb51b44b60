"""After `graphmind init` alone, a real assistant's second chat is told what its first one found out."""

import json
import sys
from pathlib import Path

import pytest

from graphmind.assistants import codex
from tests.assistants.harness import ASSISTANTS, say, shell, tool

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

PROGRAMS = Path(sys.executable).parent
FACT = "Refunds over 500 euros need a manager's approval"
FIX = "REFUND_LIMIT=500 python3 refund.py"


@pytest.mark.parametrize("client", ASSISTANTS)
def test_the_second_chat_gets_the_brief_and_the_earlier_fix(client, tmp_path):
    assistant = ASSISTANTS[client](tmp_path, path=[PROGRAMS])
    (assistant.project / "refund.py").write_text('import os\nos.environ["REFUND_LIMIT"]\nprint("3 passed")\n')
    assistant.trust_project()
    assistant.run("graphmind", "init", client)

    remember = tool("remember", entityName="Refunds", facts=[FACT])
    first = assistant.chat("Make the script pass", shell("python3 refund.py"), shell(FIX), remember)
    assert "recorded data" not in json.dumps(first.requests), "with nothing known, nothing is given"

    before_failure, after_failure = map(json.dumps, assistant.chat("Run it", shell("python3 refund.py")).requests)
    assert FACT in before_failure
    assert FIX not in before_failure
    assert FIX in after_failure

    runs = json.loads(assistant.run("graphmind", "runs", "list", "--json").stdout)["runs"]
    assert [run["question"] for run in runs] == ["Run it", "Make the script pass"]


@pytest.mark.parametrize("hooks", ["heard", "killed"])
@pytest.mark.parametrize("client", ASSISTANTS)
def test_a_resumed_chat_is_stored_without_its_turn_under_graphmind_disabled(client, hooks, tmp_path):
    assistant = ASSISTANTS[client](tmp_path, path=[PROGRAMS])
    killing = tmp_path / "killing/graphmind"
    killing.parent.mkdir()
    killing.write_text(f'#!/bin/sh\n[ "$1" = hook ] && kill -9 $$\nexec {PROGRAMS}/graphmind "$@"\n')
    killing.chmod(0o700)
    path = {"PATH": f"{killing.parent}:{assistant.env['PATH']}"} if hooks == "killed" else {}
    assistant.trust_project()
    assistant.run("graphmind", "init", client)
    assistant.chat("Before")
    assistant.chat("Secret", env={"GRAPHMIND_DISABLED": "1"} | path, resumed=True)
    assert "Secret" in json.dumps(assistant.chat("Resumed", resumed=True).requests)

    # No process outlives a chat here, so the next one has to stay until the recorder is done.
    assistant.chat(
        "Next", shell("for n in 1 2 3 4 5; do graphmind runs list | grep -q Resumed && break; sleep 1; done")
    )
    runs = json.loads(assistant.run("graphmind", "runs", "list", "--json").stdout)["runs"]
    assert {run.get("question") for run in runs} - {"Next"} == {"Before", "Resumed"}


@pytest.mark.parametrize("client", ASSISTANTS)
def test_a_teammate_without_graphmind_can_still_chat(client, tmp_path):
    assistant = ASSISTANTS[client](tmp_path)
    assistant.trust_project()
    assistant.run(PROGRAMS / "graphmind", "init", client, env={"PATH": f"{PROGRAMS}:{assistant.env['PATH']}"})
    assert "Hello to you" in assistant.chat("Hello", say("Hello to you")).output


def test_codex_still_runs_a_users_own_hook_after_graphmind_is_removed(tmp_path):
    assistant = ASSISTANTS["codex"](tmp_path, path=[PROGRAMS])
    assistant.trust_project()
    assistant.run("graphmind", "init", "codex")
    path, hook = assistant.project / ".codex/hooks.json", {"type": "command", "command": "touch ran", "timeout": 10}
    hooks = json.loads(path.read_text())
    hooks["hooks"]["SessionStart"].append({"hooks": [hook]})
    path.write_text(json.dumps(hooks))
    approvals = codex.ASSISTANT.hooks.approvals
    key, digest = approvals.key(path, "SessionStart", 1, 0), approvals.fields("SessionStart", hook)["trusted_hash"]
    assistant.add_server(f'[hooks.state.{json.dumps(key)}]\ntrusted_hash = "{digest}"\n')

    assistant.run("graphmind", "init", "codex", "--remove")
    assistant.chat("Hello")
    assert (assistant.project / "ran").exists()
