"""Lessons: failures that recur with the same fix, and corrections that the user keeps giving."""

import json
import shlex
import subprocess
import time
from pathlib import Path
from uuid import uuid4

import pytest
from click.testing import CliRunner

from graphmind import Memory
from graphmind.cli import main
from graphmind.graph_location import private_graph
from tests import forking
from tests.hooks.conftest import PATIENT
from tests.transcripts.history import ClaudeChat

DAY, FIRST_MOMENT = 86_400, 1_772_323_200
RETIRED = "GraphQL: Boards are being retired"
REFUSED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def chat(days_ago=1, folder=None):
    return ClaudeChat(str(folder or Path.cwd()), int(time.time()) - FIRST_MOMENT - days_ago * DAY).user("Go on")


def editing(number, fix="gh api repos/o/r/pulls/{} -X PATCH -f title='Change number {}'", **when):
    failed = chat(**when).bash(f"gh pr edit {number} --title 'Change number {number}'", RETIRED, fails=True)
    return failed.bash(fix.format(number, number))


def refusing(command, reason, **when):
    id = uuid4().hex
    return chat(**when).call("Bash", {"command": command}, id).result(id, REFUSED + reason, True)


@pytest.fixture
def add(history):
    return lambda *chats: history.add(*(each.model("Done").write(Path("chats")) for each in chats))


def cli(*arguments, code=0):
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def lessons(*options):
    return json.loads(cli("lessons", "--json", *options).stdout)["lessons"]


def run(command):
    return cli(*shlex.split(command)[1:])


def test_a_failure_with_the_same_fix_in_three_chats_is_a_lesson(history_on_each_engine):
    def add(*chats):
        history_on_each_engine.add(*(each.write(Path("chats")) for each in chats))

    add(editing(11, days_ago=3), editing(12, days_ago=2), refusing("npm i", "Use pnpm"), refusing("npm t", "Use pnpm"))
    assert [each["kind"] for each in lessons()] == ["correction"]
    add(editing(13))
    lesson, _ = lessons()
    assert lesson["text"] == (
        f"`gh pr edit 13 --title 'Change number 13'` failed ({RETIRED}), "
        "and `gh api repos/o/r/pulls/13 -X PATCH -f title='Change number 13'` succeeded."
    )
    assert lesson["chats"] == len({each["link"] for each in lesson["evidence"]}) == 3
    printed = cli("lessons").stdout
    assert all(each in printed for each in (lesson["text"], lesson["keep"], lesson["evidence"][0]["link"]))
    assert not Path("graphmind.json").exists()


def test_a_new_chat_is_told_of_a_lesson_until_it_is_dismissed(add, tmp_path):
    def start(folder):
        event = {"hook_event_name": "SessionStart", "session_id": uuid4().hex, "cwd": str(folder)}
        command = [*forking.python(), "-c", PATIENT, "claude-code"]
        return subprocess.check_output(command, input=json.dumps(event), encoding="utf-8")

    add(*map(editing, (11, 12, 13)))
    (lesson,) = lessons()
    told = start(Path.cwd())
    assert told.index("recorded data") < told.index(f"- {lesson['text']} (3 chats)")
    assert lesson["text"] in cli("brief").stdout
    (other := tmp_path / "other").mkdir()
    assert "gh api" not in start(other)
    run(lesson["dismiss"])
    assert "gh api" not in cli("brief").stdout


def test_repeats_in_one_chat_other_fixes_and_other_projects_make_none(add, tmp_path):
    def building(fix, **when):
        return chat(**when).bash("make", "No compiler", fails=True).bash(fix)

    once = editing(11)
    for number in 12, 13:
        once.user("Again").lines += [line | {"sessionId": once.id} for line in editing(number, days_ago=0).lines[1:]]
    add(once, *map(building, ["CC=gcc make"] * 3 + ["make -j1", "make -B", "./setup && make"]))
    add(*(editing(number, folder=tmp_path.parent / "other") for number in (21, 22, 23)))
    assert lessons("--all") == []


@pytest.mark.parametrize(
    ("tool", "failed", "error", "worked"),
    [
        ("Read", {"file_path": "big.py"}, "Too long. Use offset and limit.", {"file_path": "big.py", "limit": 90}),
        ("Read", {"file_path": "a.yml"}, "File does not exist. Did you mean a.yaml?", {"file_path": "a.yaml"}),
        ("Grep", {"path": "src/x", "pattern": "a"}, "Path does not exist: src/x", {"path": "src", "pattern": "a"}),
    ],
)
def test_what_the_error_makes_obvious_is_told_beforehand_but_not_after(add, history, tool, failed, error, worked):
    for one, other in ((uuid4().hex, uuid4().hex) for _ in range(3)):
        add(chat().call(tool, failed, one).result(one, error, True).call(tool, worked, other).result(other, "Text"))
    assert [each.worked_last_time for each in history.runs.find_errors().errors] == [None] * 3
    (lesson,) = lessons()
    assert lesson["text"].endswith(f"`{json.dumps(worked)}` succeeded.")


def test_a_fix_that_skips_a_check_is_no_lesson(add):
    add(*(chat().bash("git commit", "Key found", fails=True).bash("git commit --no-verify") for _ in range(3)))
    assert lessons("--all") == []


def test_a_lesson_ends_when_the_failure_has_stopped_and_returns_with_it(add):
    add(*(editing(number, days_ago=30) for number in (11, 12, 13)))
    assert lessons() == []
    assert [each["state"] for each in lessons("--all")] == ["stopped"]
    assert "gh api" not in cli("brief").stdout
    add(editing(14, fix="ls"))
    assert len(lessons()) == 1


def test_a_lesson_goes_with_the_turn_that_held_its_fix(add, history):
    failing = (chat().bash("make", "No compiler", fails=True).model("Stuck") for _ in range(3))
    add(*(each.user("Try gcc").bash("CC=gcc make") for each in failing))
    assert len(lessons()) == 1
    for turn in history.turns():
        if turn.question == "Try gcc":
            history.runs.store.delete(turn.id)
    with history.runs.store.reading() as reader:
        assert reader.session.execute("select lesson from fixes") == []


def test_a_dismissal_is_private_and_lasts(add):
    add(*map(editing, (11, 12, 13)))
    run(lessons()[0]["dismiss"])
    add(editing(14))
    assert lessons() == []
    assert "--all shows 1 more" in cli("lessons").stderr
    assert not Path("graphmind.json").exists()


def test_a_lesson_becomes_a_pinned_fact_only_when_asked(add):
    add(*map(editing, (11, 12, 13)), refusing("npm i", "Use pnpm"), refusing("npm t", "we use pnpm here"))
    failure, correction = lessons()
    run(failure["keep"])
    run(correction["keep"] + " --as 'Install with pnpm'")
    brief = Memory().brief()["text"]
    assert failure["text"] in brief
    assert "Install with pnpm" in brief
    assert lessons() == []
    assert "no lesson 'nope'" in cli("lessons", "--keep", "nope", code=1).stderr


@pytest.mark.parametrize("options", ["", " --as ' Use gh api '", " --scope personal"])
def test_dismissing_a_kept_lesson_retires_its_fact_and_no_other(add, monkeypatch, tmp_path, options):
    monkeypatch.setenv("GRAPHMIND_PERSONAL_FILE", str(tmp_path / "personal.json"))
    add(*map(editing, (11, 12, 13)))
    Memory().remember("Lessons", ["Deploy on Tuesdays"], pin=True)
    (lesson,) = lessons()
    run(lesson["keep"] + " --as 'First wording'")
    run(lesson["keep"] + options)
    brief = cli("brief").stdout
    assert ["gh api" in brief, "First wording" in brief] == [True, False]
    run(lesson["dismiss"])
    brief = cli("brief").stdout
    assert ["gh api" in brief, "Deploy on Tuesdays" in brief] == [False, True]


def test_dismissing_retires_a_fact_that_was_kept_in_the_private_memory(add):
    add(*map(editing, (11, 12, 13)))
    (private := private_graph(Path.cwd())).parent.mkdir(parents=True)
    Memory(private).remember("Lessons", ["Deploy on Tuesdays"], pin=True)
    (lesson,) = lessons()
    run(lesson["keep"])
    Memory("graphmind.json").remember("Shop", ["A teammate's commit brought this file"])
    assert "gh api" in cli("brief").stdout
    run(lesson["dismiss"])
    brief = cli("brief").stdout
    assert ["gh api" in brief, "Deploy on Tuesdays" in brief] == [False, True]


def test_dismissing_leaves_a_teammates_fact_and_says_so(add):
    add(*map(editing, (11, 12, 13)))
    (lesson,) = lessons()
    Memory().remember("Lessons", [lesson["text"]], pin=True)
    assert "stays in the brief" in cli("lessons", "--dismiss", lesson["id"]).stderr
    assert lesson["text"] in cli("brief").stdout


def test_corrections_are_grouped_by_their_words(add):
    add(
        refusing("npm install", "Use pnpm, not npm", days_ago=3),
        refusing("npm test", "please use pnpm instead of npm", days_ago=2),
        chat().model("Yes").user("Don't use npm, we have pnpm"),
        refusing("git commit -m a", "I did not ask for a commit"),
        refusing("git commit -m b", "no commits yet, I will review"),
        refusing("make", "What does the second target build?"),
        *(refusing("ls", "wait, what?") for _ in range(2)),
        *(chat().model("Yes").user("Run the linter") for _ in range(2)),
    )
    pnpm, commits = lessons()
    assert (pnpm["chats"], commits["chats"]) == (3, 2)
    assert "Use pnpm, not npm" in [each["words"] for each in pnpm["evidence"]]


def test_a_lesson_is_masked_and_stays_text_in_a_terminal(add):
    token = "ghp_" + "a1B2c3D4e5" * 3 + "a1B2c3"
    add(*(chat().bash("make", "No \x07token", fails=True).bash(f"TOKEN={token} make") for _ in range(3)))
    add(*(refusing("make", f"Never print \x1b[2J{token} in logs") for _ in range(2)))
    printed = cli("lessons").stdout
    assert printed.count("Dismiss it") == 2
    assert not any(each in printed for each in (token, "\x1b", "\x07"))
    run(lessons()[0]["keep"])
    assert "TOKEN=" in Path("graphmind.json").read_text("utf-8")
    assert token not in Path("graphmind.json").read_text("utf-8")


def test_without_runs_there_are_none_and_no_database_is_made():
    assert "no failure that keeps coming back" in cli("lessons").stderr
    assert not Path("runs.db").exists()
