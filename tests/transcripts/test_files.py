"""Importing again, and files that are not as they should be."""

import gzip
import json
import os
import random
import subprocess
import sys

import pytest

from graphmind.intake.transcripts.importer import import_chat
from graphmind.intake.transcripts.records import zstd
from graphmind.project import project_of
from tests.support import cli
from tests.transcripts.history import ASSISTANTS, TROUBLES, ClaudeChat, moment, write_lines


@pytest.fixture
def chat():
    return ClaudeChat().user("One").bash("ls", "naïve.txt").model("Done").user("Two").model("Done")


def test_only_the_last_turn_and_what_follows_it_is_stored_again(history_on_each_engine, chat, tmp_path):
    history = history_on_each_engine
    history.add(chat.write(tmp_path))
    touched = import_chat(history.runs.store, chat.user("Three").model("Done").write(tmp_path))
    assert touched == [history.turn("Two").id, history.turn("Three").id]


def test_a_file_that_has_not_changed_is_not_read(history, chat, tmp_path):
    history.add(path := chat.write(tmp_path))
    stat = path.stat()
    path.write_bytes(b"?" * stat.st_size)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert history.add(path).files == {str(path)}


def test_a_file_that_was_replaced_is_stored_from_its_start(history, chat, tmp_path):
    history.add(path := chat.write(tmp_path))
    other = ClaudeChat(start=100).user("Other").bash("a").bash("b").model("Done").user("Last").model("Done")
    history.add(write_lines(path, other.lines))
    assert [run.question for run in history.turns()] == ["One", "Two", "Other", "Last"]


def test_a_deleted_run_comes_back_on_import_but_not_at_the_end_of_a_turn(history, chat, tmp_path):
    history.add(chat.write(tmp_path))
    history.runs.store.delete(history.turn("One").id)
    import_chat(history.runs.store, path := chat.user("Three").model("Done").write(tmp_path))
    assert [run.question for run in history.turns()] == ["Two", "Three"]
    history.add(path)
    assert [run.question for run in history.turns()] == ["One", "Two", "Three"]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").replace(": 1000", ': "1000"').encode(),
        lambda text: text.encode("utf-16"),
        lambda text: gzip.compress(text.encode()),
        lambda text: zstd.compress(text.encode()),
        lambda text: ("\n" + text.replace("\n", "\n\n").rstrip()).encode(),
    ],
    ids=["Windows", "CR and numbers as text", "UTF-16", "gzip", "zstd", "blank lines"],
)
def test_a_file_saved_another_way_reads_the_same(history, chat, tmp_path, saved):
    path = tmp_path / "chat.jsonl"
    path.write_bytes(saved("".join(json.dumps(line, ensure_ascii=False) + "\n" for line in chat.lines)))
    assert history.add(path).damaged == {}
    assert history.executions("tool")[0].output == "naïve.txt"
    assert [run.tokens.input_tokens for run in history.turns()] == [2000, 1000]


def test_a_damaged_line_is_named_and_the_rest_is_stored(chat, tmp_path):
    lines = (path := chat.write(tmp_path)).read_text().splitlines()
    path.write_text("\n".join([*lines[:4], '{"type": "us', *lines[4:]]))
    assert cli("import", path).stderr.splitlines() == [
        f"Passed over line 5 of {path}: not valid JSON.",
        "Stored 2 turns from 1 transcript.",
    ]


def test_a_line_that_is_too_long_is_told_from_one_that_is_no_json(history, chat, tmp_path, monkeypatch):
    monkeypatch.setattr("graphmind.intake.transcripts.records.MAX_LINE", 5000)
    lines = (path := chat.write(tmp_path)).read_text().splitlines()
    path.write_text("\n".join([*lines[:4], json.dumps({"text": "x" * 9000}), "too long", *lines[4:]]))
    assert history.add(path).damaged == {path: {"over 64 MB": [5], "not valid JSON": [6]}}


def test_credentials_are_masked(history, tmp_path):
    key = "ghp_" + "a1B2c3" * 6
    history.add(
        ClaudeChat().user(f"Use {key}").bash(f"push {key}", f"fatal: bad token {key}", fails=True).write(tmp_path)
    )
    assert "fatal: bad token" in history.errors()[0]
    assert key not in repr(history.executions())


@pytest.mark.parametrize("assistant", ASSISTANTS)
def test_a_field_of_another_type_stops_nothing(history, tmp_path, assistant):
    chance = random.Random(1)

    def spoiled(value):
        if chance.random() < 0.03:
            return chance.choice([None, 7, -1.5, 10**30, "", "\ud83d\0", [], [None, [1]], {}, {"a": {}}, True])
        if isinstance(value, dict):
            return {key: spoiled(item) for key, item in value.items()}
        return list(map(spoiled, value)) if isinstance(value, list) else value

    for number in range(8):
        for path in (TROUBLES / assistant).rglob("*.jsonl"):
            first, *rest = map(json.loads, path.read_text().splitlines())
            write_lines(tmp_path / "all" / str(number) / path.relative_to(TROUBLES), [first, *map(spoiled, rest)])
    history.add(tmp_path / "all")
    assert "Fix it" in [run.question for run in history.turns()]


def test_the_project_is_the_repository_also_from_a_folder_in_it_or_a_worktree(tmp_path):
    (tmp_path / "shop/.git").mkdir(parents=True)
    (tmp_path / "hotfix").mkdir()
    (tmp_path / "hotfix/.git").write_text(f"gitdir: {tmp_path}/shop/.git/worktrees/hotfix\n")
    assert project_of(f"{tmp_path}/shop/src/gone") == ("shop", f"{tmp_path}/shop")
    assert project_of(f"{tmp_path}/hotfix") == ("shop", f"{tmp_path}/shop")


def test_a_home_in_git_is_no_project(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".git").mkdir()
    assert project_of(f"{tmp_path}/notes").name == "notes"


def test_a_text_over_8_mb_keeps_its_ends_and_with_them_its_error(history, tmp_path):
    key = "ghp_" + "a1B2c3" * 6
    # The key lies across the cut.
    output = f"{'.' * 499_960} {key} {'.' * 2**23}\nValueError: no café"
    history.add(ClaudeChat().user("Hi").bash("make", output, fails=True).write(tmp_path))
    stored = history.executions("tool")[0].output
    assert history.errors() == ["CommandError: ValueError: no café"]
    assert f"it had {len(output) + 12:,} characters" in stored
    assert "ghp_a1" not in stored


@pytest.mark.parametrize("id", ["x" * 5000, "a\0b"], ids=["long", "null"])
def test_an_id_that_cannot_be_a_file_name_stops_nothing(history, tmp_path, id):
    chat = ClaudeChat().user("Chat").call("Task", {}, "t").result("t", "Done", toolUseResult={"agentId": id})
    chat.write(tmp_path / "all")
    ClaudeChat(start=10).user("Sub-agent", isSidechain=True, sessionId=id).model("Done").write(tmp_path / "all")
    prompt = {"id": "1", "type": "user", "content": "Gemini", "timestamp": moment(20)}
    answer = {"id": "2", "type": "gemini", "model": "m", "content": "Done"}
    write_lines(tmp_path / "all/chats/session.jsonl", [{"sessionId": id, "projectHash": "h"}, prompt, answer])
    history.add(tmp_path / "all")
    assert [run.question for run in history.turns()] == ["Chat", "Sub-agent", "Gemini"]


def test_tags_that_are_never_closed_are_read_in_one_pass(history, tmp_path):
    """A search from each tag to the end would take hours."""
    chat = ClaudeChat().user("Hi").call("Bash", {}, "a").result("a", "", toolUseResult={"backgroundTaskId": "b"})
    chat.call("TaskOutput", {"task_id": "b"}, "c").result("c", "<stdout>" * 100_000)
    wrapped = "MCP tool 'a' reported tool error for function call: " + " with response: [x" * 50_000
    history.add(chat.call("mcp_a", {}, "d").result("d", wrapped, is_error=True).write(tmp_path))
    assert len(history.executions("tool")) == 3


def test_an_answer_of_many_blocks_is_the_turns_output_in_order(history, tmp_path):
    chat, texts = ClaudeChat().user("Hi"), [f"Part {number}" for number in range(1000)]
    for text in texts:
        chat.model(text, id="msg_1")
    history.add(chat.write(tmp_path))
    assert history.executions("agent")[0].output.splitlines() == texts


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_line_too_big_for_the_memory_there_is_gives_an_error_that_says_so(chat, tmp_path):
    with (path := chat.write(tmp_path)).open("a") as file:
        file.write("[" + "{}," * 6_000_000 + "{}]\n")
    code = "import resource, graphmind.__main__ as m; resource.setrlimit(resource.RLIMIT_DATA, (2**28,) * 2); m.main()"
    said = subprocess.run([sys.executable, "-c", code, "import", path], capture_output=True, text=True).stderr
    assert f"Cannot import {path}. There is too little memory" in said
    assert "Nothing is new" not in said
