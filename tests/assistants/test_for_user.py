"""The real assistants after `graphmind init --user`, alone and beside a project's own set-up."""

import json
import re
import sys
from pathlib import Path

import pytest

from tests.assistants.harness import ASSISTANTS, say, tool, write

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

FACT = "Refunds over 500 euros need a manager's approval"
REMEMBER = tool("remember", entityName="Refunds", facts=[FACT])


@pytest.fixture(params=ASSISTANTS)
def assistant(request, tmp_path):
    assistant = ASSISTANTS[request.param](tmp_path, path=[Path(sys.executable).parent])
    assistant.name = request.param
    (assistant.project / "packages/api").mkdir(parents=True)
    return assistant


def questions(assistant):
    runs = json.loads(assistant.run("graphmind", "runs", "list", "--json").stdout)["runs"]
    return [run["question"] for run in reversed(runs)]


def test_with_an_empty_graph_the_second_chat_starts_knowing_what_the_first_did(assistant):
    asked, ending = "Raise the refund limit to 500", "The limit is now 500, but its test is still to be written."
    assistant.run("git", "checkout", "-b", "refund-limit")
    assistant.run("graphmind", "init", assistant.name, "--user")
    first = assistant.chat(asked, write(assistant.project / "limits.py", "LIMIT = 500"), say(ending))
    assert "recorded data" not in json.dumps(first.requests), "with nothing known, nothing is given"

    assistant.working_in = assistant.project / "packages/api"
    opening = json.dumps(assistant.chat("Carry on").requests[0])
    brief = opening.partition("[Graphmind: recorded data")[2].partition("[End of recorded data]")[0]
    for known in asked, ending, "branch refund-limit", "Changed: limits.py", "http://127.0.0.1:4747/#/":
        assert known in brief
    assert "Carry on" not in brief
    assert list(assistant.folder.rglob("graphmind.json")) == []


def test_a_subfolder_and_a_new_worktree_share_a_private_memory_that_no_other_project_gets(assistant, tmp_path):
    assistant.run("graphmind", "init", assistant.name, "--user")
    # As when the desktop starts the assistant.
    path = {"PATH": assistant.env["PATH"].partition(":")[2]}
    assistant.working_in = assistant.project / "packages/api"
    assistant.chat("Note the rule", REMEMBER, env=path)
    assert assistant.run("git", "status", "--porcelain", "--ignored").stdout == ""

    assistant.run("git", "-c", "user.name=A", "-c", "user.email=a@example.com", "commit", "--allow-empty", "-m", "One")
    assistant.run("git", "worktree", "add", tmp_path / "feature")
    assistant.working_in = tmp_path / "feature"
    assert FACT in json.dumps(assistant.chat("Hello", env=path).requests[0])

    assistant.run("git", "init", tmp_path / "blog")
    assistant.working_in = tmp_path / "blog"
    other = json.dumps(assistant.chat("Hi", tool("recall", query="refunds rule"), env=path).requests)
    assert FACT not in other
    assert "Note the rule" not in other
    assert questions(assistant) == ["Note the rule", "Hello", "Hi"]


def test_set_up_both_ways_nothing_is_said_or_recorded_twice(assistant):
    assistant.trust_project()
    assistant.run("graphmind", "init", assistant.name, "--user")
    assistant.run("graphmind", "init", assistant.name)
    assistant.run("graphmind", "remember", "Refunds", FACT)
    for folder in assistant.project, assistant.project / "packages/api":
        assistant.working_in = folder
        request = json.dumps(assistant.chat("Hello", tool("find_errors")).requests[-1])
        assert request.count(FACT) == 1
        assert len(re.findall('graphmind_+undo_change|"name": "undo_change"', request)) == 1
    assert questions(assistant) == ["Hello", "Hello"]


def test_init_in_a_subfolder_gives_a_chat_there_its_hooks_and_tools(assistant):
    assistant.trust_project()
    assistant.working_in = assistant.project / "packages/api"
    assistant.run("graphmind", "init", assistant.name)
    assistant.chat("Note the rule", REMEMBER)
    assert FACT in (assistant.project / "graphmind.json").read_text()
    assert questions(assistant) == ["Note the rule"]
