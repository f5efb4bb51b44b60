"""What Graphmind does only on Windows, checked on any system by making one module believe that it is there."""

import json
import ntpath
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from graphmind import Memory, settings
from graphmind.assistants.cursor import CursorEvent
from graphmind.cli import main
from graphmind.errors import InputError
from graphmind.hooks import pending
from graphmind.proxy import programs
from graphmind.text import shell
from tests.support import DATA, cli

CONTROL_C_EXIT, ACCESS_VIOLATION = 0xC000013A, 0xC0000005
NO_WINDOW = 0x08000000


@pytest.fixture
def on_windows(monkeypatch):
    def convince(module):
        monkeypatch.setattr(f"graphmind.{module}.sys", SimpleNamespace(platform="win32", exit=sys.exit))

    return convince


def run_here(monkeypatch, *arguments):
    """Returns the exit code of a command whose arguments click reads as it does on Windows."""
    monkeypatch.setattr("click.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.setattr("sys.argv", ["graphmind", *arguments])
    with pytest.raises(SystemExit) as ended:
        main(prog_name="graphmind")
    return ended.value.code


@pytest.mark.parametrize("fact", ["*", "Logs go to $PATH", "~/notes is hers"])
def test_a_fact_is_stored_as_it_was_typed(monkeypatch, fact):
    Path("other.txt").touch()
    assert run_here(monkeypatch, "remember", "Zoë", fact) == 0
    assert Memory("graphmind.json").observations_of(["Zoë"]) == [fact]


@pytest.mark.parametrize("pattern", ["~/logs", "logs/*.jsonl", "logs/chat[1].jsonl"])
def test_import_expands_what_the_shell_does_not(monkeypatch, on_windows, tmp_path, capsys, pattern):
    on_windows("cli.imports")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Path("logs").mkdir()
    shutil.copy(min((DATA / "transcripts" / "refund" / "codex").rglob("*.jsonl")), "logs/chat[1].jsonl")
    assert run_here(monkeypatch, "import", pattern) == 0
    assert "from 1 transcript" in capsys.readouterr().err


def test_a_variable_in_a_path_is_expanded_or_refused(monkeypatch, on_windows, tmp_path):
    on_windows("settings")
    monkeypatch.setattr("os.path.expandvars", ntpath.expandvars)
    monkeypatch.setenv("APPDATA", str(tmp_path))
    assert settings.graph_path("%APPDATA%/a$$b.json") == tmp_path / "a$$b.json"
    with pytest.raises(InputError, match="%NOT_SET%"):
        settings.graph_path("%NOT_SET%/graph.json")


def test_errors_are_utf8_in_a_legacy_code_page(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    Path("Zoë 日本.json").write_text(json.dumps("no graph"))
    assert "Zoë 日本.json" in cli("read", "--file", "Zoë 日本.json", code=1).stderr


@pytest.mark.parametrize(
    ("argument", "written"),
    [
        ("--port=1", "--port=1"),
        ("https://db/?a=1&b=2", '"https://db/?a=1&b=2"'),
        ("left|right", '"left|right"'),
        ("pkg@^2", '"pkg@^2"'),
        ('say "a&b"', '"say ""a&b"""'),
        ("C:\\My Files\\", '"C:\\My Files\\\\"'),
        ("", '""'),
    ],
)
def test_an_argument_of_a_batch_file_stays_one_argument(monkeypatch, on_windows, argument, written):
    on_windows("proxy.programs")
    monkeypatch.setattr("shutil.which", {"npx": r"C:\Program Files\nodejs\npx.CMD"}.get)
    assert programs.runnable(["npx", argument]) == rf'"C:\Program Files\nodejs\npx.CMD" {written}'


def test_other_programs_are_left_to_subprocess(monkeypatch, on_windows):
    on_windows("proxy.programs")
    monkeypatch.setattr("shutil.which", {"node": r"C:\node.exe"}.get)
    assert programs.runnable(["node", "a&b"]) == [r"C:\node.exe", "a&b"]


def test_a_program_that_ctrl_c_ended_was_stopped_and_did_not_fail():
    assert programs.was_stopped(CONTROL_C_EXIT, {signal.SIGINT})
    assert not programs.was_stopped(CONTROL_C_EXIT, set())
    assert not programs.was_stopped(ACCESS_VIOLATION, {signal.SIGINT})


def test_a_crashed_programs_exit_code_is_passed_on():
    with pytest.raises(SystemExit) as ended:
        programs.exit_as(ACCESS_VIOLATION)
    assert ended.value.code.to_bytes(4, signed=True) == ACCESS_VIOLATION.to_bytes(4)


@pytest.mark.parametrize("place", [{"workspace_roots": ["/c:/Zoë/shop"]}, {"cwd": "/c:/Zoë/shop"}])
def test_cursors_project_is_found(monkeypatch, on_windows, place):
    on_windows("assistants.assistant")
    monkeypatch.delenv("CURSOR_PROJECT_DIR", raising=False)
    event = CursorEvent({}, json.dumps(place, ensure_ascii=False).encode("utf-8-sig"))
    assert event.project_folder() == "c:/Zoë/shop"


def test_a_turn_is_recorded_without_a_window(monkeypatch, scratch_home):
    started = {}
    monkeypatch.setattr("subprocess.CREATE_NO_WINDOW", NO_WINDOW, raising=False)
    monkeypatch.setattr("subprocess.Popen", lambda _command, **options: started.update(options))
    pending.note_event("codex", "end", "chat.jsonl", Path("runs.db"))
    assert started["creationflags"] == NO_WINDOW


@pytest.mark.parametrize(
    ("file", "written"),
    [
        ("notes/mémoire.json", "notes/mémoire.json"),
        ("our notes.json", '"our notes.json"'),
        ("R&D/(old).json", '"R&D/(old).json"'),
        ("Zoë's.json", '"Zoë\'s.json"'),
        ("$HOME.json", "'$HOME.json'"),
    ],
)
def test_a_hooks_command_is_the_same_on_every_system(on_windows, file, written):
    line = shell.portable_line(["echo", file])
    on_windows("text.shell")
    assert shell.portable_line(["echo", file]) == line == f"echo {written}"
    assert subprocess.check_output(line, shell=True, encoding="utf-8") == f"{file}\n"


def test_a_command_to_paste_has_quotes_where_a_shell_needs_them(on_windows):
    on_windows("text.shell")
    assert shell.shell_line([r"C:\gm.exe", "C:\\R&D\\", r"C:\a b"]) == r'C:\gm.exe "C:\R&D\\" "C:\a b"'


@pytest.mark.parametrize(
    ("word", "written"),
    [("shop/tool:Bash#1d", '"shop/tool:Bash#1d"'), (r"C:\a b.db", r'"C:\a b.db"'), ("$(date)", "'$(date)'")],
)
def test_a_suggested_command_has_the_quotes_that_cmd_knows(on_windows, word, written):
    on_windows("text.shell")
    assert shell.quoted(word) == written


def test_a_python_agent_that_would_write_in_a_code_page_has_its_crash_read():
    # In this locale, as on Windows, Python writes to a pipe in an encoding that lacks most characters.
    script = """if True:
        import sys, types
        from graphmind.proxy.child import process as child
        child.sys = types.SimpleNamespace(platform="win32")
        legacy = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
        agent = child.Child([sys.executable, "-c", "{}[%a]" % "café ☕"], legacy, wanted=["café ☕"])
        agent.run(on_signal=print)
        print(agent.printed_wanted, agent.last_errors.splitlines()[-1])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8", check=True)
    assert done.stdout == "True KeyError: 'café ☕'\n"
