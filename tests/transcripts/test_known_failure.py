"""Knowing a failure again."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from graphmind import settings
from graphmind.failures.identity import notes_entity, signature
from graphmind.failures.results import of_result
from graphmind.hooks.failures import failure_history
from graphmind.project import project_of
from graphmind.runs.links import Links
from tests.transcripts.history import ASSISTANTS, REFUND, ClaudeChat

TRACEBACK = (
    'Traceback (most recent call last):\n  File "/home/dev/shop/refund.py", line 9, in <module>\n'
    "    LIMIT = int(os.environ[\"REFUND_LIMIT\"])\nKeyError: 'REFUND_LIMIT'"
)
FROM_HOOKS = {
    "claude-code": ("Bash", f"Exit code 1\n{TRACEBACK}"),
    "codex": ("Bash", f"{TRACEBACK}\n"),
    "cursor": ("Shell", TRACEBACK),
    "gemini-cli": (
        "run_shell_command",
        f"<untrusted_context>\nOutput: {TRACEBACK}\nExit Code: 1\nProcess Group PGID: 9\n</untrusted_context>",
    ),
}


def tool_error(tool, input, text):
    return of_result(tool, input, text, is_error=True).cause


def known(tool, text, cwd="/home/dev/shop", command="python3 refund.py"):
    links = Links("http://viewer")
    call = {"tool": tool, "input": {"command": command}}
    outcome = of_result(**call, result=text, is_error=True)
    call |= {"output": outcome.output, "error": outcome.cause}
    return failure_history(settings.database(), project=project_of(str(cwd)), links=links, **call)


@pytest.mark.parametrize("recorded_by", ASSISTANTS)
def test_a_failure_in_one_assistant_is_known_in_each(history_on_each_engine, recorded_by):
    copy = shutil.copytree(REFUND / recorded_by, Path("transcripts"))
    if recorded_by == "gemini-cli":
        # The capture lacks this file, without which it could be any project of that name.
        (copy / "shop/.project_root").write_text("/home/dev/shop")
    history_on_each_engine.add(copy)
    entity = history_on_each_engine.runs.find_errors().errors[0].note_entity
    for tool, text in FROM_HOOKS.values():
        found = known(tool, text)
        assert found.fix["input"] == "REFUND_LIMIT=500 python3 refund.py"
        assert entity in [notes_entity("shop", failure) for failure in found.failures]


def test_another_failure_of_the_command_gets_no_fix(history):
    history.add(REFUND / "claude-code")
    assert known("Bash", "Exit code 1\n" + TRACEBACK.replace("REFUND_LIMIT", "SHOP_URL")).fix is None


def test_the_same_failure_of_another_command_gets_no_fix(history):
    history.add(REFUND / "claude-code")
    assert known("Bash", f"Exit code 1\n{TRACEBACK}", command="python3 report.py").fix is None


def test_another_project_gets_no_fix_even_if_it_has_the_same_name(history, tmp_path):
    for owner in "work", "hobby":
        (tmp_path / owner / "shop").mkdir(parents=True)
    chat = ClaudeChat(f"{tmp_path}/work/shop").user("Hi").bash("make", "cc: not found", fails=True).bash("make CC=gcc")
    history.add(chat.write(tmp_path))
    assert known("Bash", "cc: not found", tmp_path / "work/shop", "make").fix["input"] == "make CC=gcc"
    assert known("Bash", "cc: not found", tmp_path / "hobby/shop", "make").fix is None
    assert known("Bash", "cc: not found", tmp_path / "farm", "make").fix is None


def test_a_message_with_a_credential_is_known_again(history, tmp_path):
    message = "fatal: cannot reach https://dev:correcthorse@example.com/shop.git"
    history.add(ClaudeChat().user("Hi").bash("git push", message, fails=True).bash("git push -4").write(tmp_path))
    assert known("Bash", f"Exit code 1\n{message}", command="git push").fix["input"] == "git push -4"


def test_without_a_database_nothing_is_known_and_none_is_made():
    assert known("Bash", "Exit code 1").fix is None
    assert not settings.database().exists()


def test_the_lookup_loads_nothing_slow(history):
    history.add(REFUND / "claude-code")
    program = f"""if True:
        import sys
        from graphmind import settings
        from graphmind.hooks.failures import failure_history, project_of
        from graphmind.failures.results import of_result
        from graphmind.runs.links import Links
        project = project_of("/home/dev/shop")
        error = of_result("Bash", {{}}, {TRACEBACK!r}, is_error=True).cause
        call = dict(tool="Bash", input={{"command": "python3 refund.py"}}, output={TRACEBACK!r}, error=error)
        assert failure_history(settings.database(), project=project, links=Links(""), **call).fix
        print(*sys.modules)
    """
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert {"msgspec", "graphmind.redaction", "graphmind.memory", "inspect"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (
            f"{TRACEBACK}\n\nDuring handling...\n{TRACEBACK[:35]}\nshop.ConfigError: no limit",
            "shop.ConfigError: no limit",
        ),
        (
            f"{TRACEBACK[:35]}\n    assert total == paid\n    ^^^^\nAssertionError",
            "AssertionError\nassert total == paid",
        ),
        (
            "..F\nE   assert 3 == 4\nFAILED tests/test_a.py::test_sum - assert 3 == 4\n1 failed, 2 passed in 0.1s",
            "FAILED tests/test_a.py::test_sum - assert 3 == 4\nE   assert 3 == 4",
        ),
        (
            "throw err;\nError: Cannot find module 'a'\n    at load (x.js:1)\nNode.js v22",
            "Error: Cannot find module 'a'",
        ),
        ("cc -o error.o error.c\na.c:3: error: no main\nmake: *** [all] Error 1", "a.c:3: error: no main"),
        ("Compiling a\n\x1b[31merror[E0425]\x1b[0m: cannot find value `x`", "error[E0425]: cannot find value `x`"),
        ("bash: line 1: pytest: command not found", "bash: line 1: pytest: command not found"),
        ("Starting\nSet the limit first.", "Set the limit first."),
        ("1 failed, 2 passed in 0.1s", "`check` failed: 1 failed, 2 passed in 0.1s"),
        ("Waiting\nCommand timed out after 2m 0s", "`check` failed: Command timed out after 2m 0s"),
        ("-----BEGIN\n" + "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC" * 2, "-----BEGIN"),
    ],
)
def test_the_message_is_the_part_of_the_output_that_tells(output, message):
    assert tool_error("Bash", {"command": "check"}, f"Exit code 1\n{output}").message == message


def test_silent_failures_of_different_commands_differ():
    signatures = {
        signature("tool:Bash", *tool_error("Bash", {"command": each}, "Exit code 1")[:2]) for each in ("a", "b")
    }
    assert len(signatures) == 2
