"""Keeping a suite of replays green: the modes of GRAPHMIND_RECORD, what a difference says, and pytest's marker."""

import difflib
import os
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest

import graphmind
from graphmind.record.process import process
from tests.replay.driving import PRELUDE, calls_tool, exported, functions, prompts, record, replay
from tests.replay.scripted_model import ANSWER

SHOP = functions()
FILE = Path("test.jsonl")


@pytest.fixture(autouse=True)
def own_recorder():
    graphmind.configure(db=os.environ["GRAPHMIND_DB"])
    yield
    process.close()


def chat(system="Be brief.", questions="abc", **options):
    """Each request has a clock reading and a generated id, which are new each time."""
    with graphmind.replay(FILE, **options) as block:
        messages = [{"role": "system", "content": system}]
        for question in questions:
            messages.append({"role": "user", "content": f"{question} at {time.time()} run_id={uuid.uuid4()}"})
            messages.append(SHOP["ask"](messages))
    return block


def changed_lines(before):
    lines = difflib.ndiff(before.splitlines(), FILE.read_text("utf-8").splitlines())
    return [line for line in lines if line.startswith(("- ", "+ "))]


@pytest.fixture
def before(model):
    chat(record="changed")
    assert len(model.seen) == 3, "a missing file is recorded"
    model.seen.clear()
    return FILE.read_text("utf-8")


def test_a_difference_is_short_and_names_the_ignore_that_passes_it(before):
    system = "\n".join(f"Rule {number}: be kind." for number in range(200))
    with pytest.raises(graphmind.ReplayError) as failed:
        chat(system)
    assert str(failed.value).count("\n") < 20
    assert failed.value.__suppress_context__
    assert 'add ignore=["$.messages[0].content"]' in str(failed.value)
    chat(system, ignore=["$.messages[0].content"])


def test_accept_changes_one_line_and_calls_no_model(before, model):
    chat("Be very brief.", record="accept")
    line = '{"input": {"messages": [{"role": "system", "content": "Be %sbrief."}]}}'
    assert changed_lines(before) == ["- " + line % "", "+ " + line % "very "]
    assert model.seen == []
    chat("Be very brief.")


def test_accept_changes_one_line_of_an_export_too(history):
    source = "ask('Hi'); work(TOOLS | {'issue_refund': lambda **_: os.getcwd()})"
    record(source)
    FILE.write_text(before := exported(history.run()), "utf-8")
    source = source.replace("'Hi'", "'Hello'")
    for mode in "accept", False:
        with graphmind.replay(FILE, record=mode):
            exec(source, SHOP)
        line = '{"input": {"messages": [{"role": "user", "content": "%s"}]}}'
        assert changed_lines(before) == ["- " + line % "Hi", "+ " + line % "Hello"]


@pytest.mark.parametrize("questions", ["abcd", "ab"])
def test_accept_cannot_make_up_or_drop_an_answer(before, questions):
    with pytest.raises(graphmind.ReplayError, match=r"goes beyond|left over"):
        chat(questions=questions, record="accept")
    assert changed_lines(before) == []


def test_changed_calls_the_model_from_the_first_difference_on(before, model, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_RECORD", "changed")
    chat()
    assert (model.seen, changed_lines(before)) == ([], [])
    chat(questions="abXd")
    assert [prompt[0] for prompt in prompts(model)] == ["X", "d"]
    assert FILE.read_text("utf-8").startswith(before[: before.rindex('{"repeat"')])
    chat(questions="ab")
    monkeypatch.delenv("GRAPHMIND_RECORD")
    assert "Replayed 2 of 2" in chat(questions="ab").summary
    assert len(model.seen) == 2


@pytest.mark.parametrize("mode", ["changed", "accept"])
def test_nothing_is_updated_in_ci(mode, before, model, monkeypatch):
    monkeypatch.setenv("CI", "true")
    with pytest.raises(graphmind.ReplayError):
        chat("Other.", record=mode)
    assert (model.seen, changed_lines(before)) == ([], [])


def test_a_misspelt_mode_records_nothing(monkeypatch):
    monkeypatch.setenv("GRAPHMIND_RECORD", "acept")
    with pytest.raises(graphmind.InputError, match="changed or accept"):
        chat()


def test_an_update_keeps_the_ids_that_tools_first_made(model):
    def tickets(system, **options):
        tools = {"create": lambda: {"id": str(uuid.uuid4())}, "note": lambda id: id}
        with graphmind.replay(FILE, **options):
            SHOP["work"](tools), SHOP["ask"](system)

    model.script += [calls_tool("create"), calls_tool("note", id=lambda made: made["id"]), says_path("the end")]
    tickets("one", record=True)
    before = FILE.read_text("utf-8")
    tickets("two", record="accept")
    assert len(changed_lines(before)) == 2
    tickets("two")


@pytest.mark.parametrize(
    "printed", ["{'total': 9, 'seen': %s}", "Order(total=9, lines=[Line(seen=%s)])", "total=9 note='a b=c' seen=%s"]
)
def test_ignore_reaches_into_a_printed_result_and_says_when_it_matches_nothing(printed, history):
    source = f"work(TOOLS | {{'search_orders': lambda **_: {printed!r} % os.environ['SEEN']}})"
    source = f"json.dumps = lambda value, dumps=json.dumps: value if type(value) is str else dumps(value)\n{source}"
    record(source, env={"SEEN": "1"})
    said = replay(run := history.run(), source, env={"SEEN": "2"}, code=1).stderr
    assert "seen\n    recorded: 1\n    now:      2" in said
    said = replay(run, source, "--ignore=seen", "--ignore=$.sede", env={"SEEN": "2"}).stderr
    assert "Ignoring $.sede did nothing" in said
    assert "Ignoring seen" not in said
    assert "did nothing" not in replay(run, source, "--ignore=seen", env={"SEEN": "1"}).stderr


class TestAnotherFolder:
    SOURCE = "print(work({'read': lambda path: open(path).read() + os.getcwd()}))"

    @pytest.fixture(autouse=True)
    def folders(self, model, tmp_path, monkeypatch):
        for name in "laptop ü", "ci é":
            (tmp_path / name).mkdir()
            (tmp_path / name / "notes").write_text("In ")
        monkeypatch.chdir("laptop ü")
        model.script += [calls_tool("read", path=str(tmp_path / "laptop ü/notes")), says_path(Path.cwd())]

    def move(self, monkeypatch):
        Path("notes").unlink()
        monkeypatch.chdir("../ci é")

    def test_for_a_run(self, history, monkeypatch):
        record(self.SOURCE)
        self.move(monkeypatch)
        assert replay(history.run(), self.SOURCE).stdout == f"It is in {Path.cwd()}.\n"

    def test_for_a_test(self, tmp_path, monkeypatch, capsys):
        with graphmind.replay(tmp_path / FILE, record=True):
            exec(self.SOURCE, SHOP)
        assert "laptop" not in (tmp_path / FILE).read_text("utf-8")
        self.move(monkeypatch)
        with graphmind.replay(tmp_path / FILE):
            exec(self.SOURCE, SHOP)
        assert capsys.readouterr().out.endswith(f"It is in {Path.cwd()}.\n")


def says_path(folder):
    return lambda handler: handler.reply(200, {"choices": [{"message": {"content": f"It is in {folder}."}}]})


SUITE = f"""{PRELUDE}
import pytest

@pytest.fixture
def greeting(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "set-by-a-fixture")
    return ask("From a fixture")

@pytest.mark.replay
@pytest.mark.parametrize("word", ["a/b", "a:b", "plain"])
def test_word(word, greeting):
    assert ask(word + os.getenv("MORE", ""))["content"] == {ANSWER!r}

@pytest.mark.replay(ignore="seed")
class TestShop:
    def test_seed(self):
        ask("Hi", seed=time.time_ns())

def test_unmarked():
    assert "OPENAI_API_KEY" not in os.environ
"""


def run_suite(*options, code=0, **env):
    unneeded = [f"-pno:{plugin}" for plugin in ("cacheprovider", "anyio", "huggingface_hub", "hypothesispytest")]
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers", *unneeded, *options]
    done = subprocess.run(command, env=os.environ | env, capture_output=True, encoding="utf-8")
    assert done.returncode == code, done.stdout + done.stderr
    return done.stdout


def test_the_marker_names_a_file_after_each_test(model):
    Path("test_shop.py").write_text(SUITE, "utf-8")
    assert "There is no recording at" in run_suite(code=1)
    assert model.seen == []
    run_suite("--replay-record=changed", "-n2")
    names = sorted(path.name for path in Path("recordings/test_shop").iterdir())
    assert (len(names), names[0], names[-1]) == (4, "TestShop.test_seed.jsonl", "test_word[plain].jsonl")
    model.seen.clear()
    assert "5 passed" in run_suite()
    failed = run_suite(code=1, MORE="!")
    assert "3 failed, 2 passed" in failed
    assert failed.count("\n") < 3 * 25
    run_suite("--replay-record=accept", MORE="!")
    run_suite(MORE="!")
    assert model.seen == []


def test_a_suite_without_the_marker_loads_nothing_more():
    loaded = "[name for name in __import__('sys').modules if name.startswith('graphmind.')]"
    Path("test_other.py").write_text(
        f"def test(): assert sorted({loaded}) == ['graphmind.errors', 'graphmind.pytest_plugin']"
    )
    run_suite()
