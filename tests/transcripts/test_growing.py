"""A chat that is recorded as it grows is stored as a whole import stores it, and only its new lines are read."""

import os
import random
from contextlib import closing

import pytest

from graphmind.intake.transcripts import records
from graphmind.intake.transcripts.importer import import_chat
from tests.transcripts.history import ASSISTANTS, ClaudeChat, History
from tests.transcripts.random_chats import RANDOM_CHATS

SEEDS = int(os.getenv("GRAPHMIND_TEST_SEEDS", "3"))


@pytest.fixture
def record(history, tmp_path, monkeypatch):
    """Records a chat as the hooks do, and returns the number of lines that were parsed past the first few."""
    monkeypatch.setattr(records, "_HEAD", 1500)
    read, parsed = records.RecordFile.__iter__, []
    monkeypatch.setattr(records.RecordFile, "__iter__", lambda file: (parsed.append(1) or each for each in read(file)))

    def record(path, store=history.runs.store):
        parsed.clear()
        import_chat(store, path, checkpoint_of=lambda _: tmp_path / "checkpoint")
        return len(parsed)

    return record


def assert_same_as_whole_import(history, path, tmp_path):
    with closing(History(tmp_path / "whole.db")) as whole:
        whole.add(path)
        assert history.executions() == whole.executions()
        assert history.turns() == whole.turns()
        assert history.runs.run_stats("tool") == whole.runs.run_stats("tool")


def rewrite(chance, path, record):
    text = path.read_bytes()
    match chance.choice(["replaced", "respelled", "cut short"]):
        case "replaced":
            path.with_suffix(".new").write_bytes(text)
            path.with_suffix(".new").replace(path)
        case "respelled":
            path.write_bytes(text.replace(b'", "', b'","', 5))
        case "cut short":
            # As a reader finds it while it is being written anew.
            path.write_bytes(text[: chance.randrange(len(text))])
            record(path)
            path.write_bytes(text)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("assistant", ASSISTANTS)
def test_it_equals_a_whole_import_wherever_it_was_recorded(history, record, tmp_path, assistant, seed):
    chance = random.Random(seed)
    chat = RANDOM_CHATS[assistant](chance, tmp_path / "chats").with_turns(10)
    for path, line in chat.writes:
        path.parent.mkdir(parents=True, exist_ok=True)
        cut = chance.choice([0, chance.randrange(len(line)), len(line) - 1])
        with path.open("ab") as file:
            file.write(line[:cut])
            file.flush()
            if chance.random() < 0.15:
                record(chat.path) if chance.random() < 0.9 else history.add(chat.path)
            file.write(line[cut:])
        if chance.random() < 0.02:
            rewrite(chance, chat.path, record)
    record(chat.path)
    assert len(history.turns()) >= 8
    assert_same_as_whole_import(history, chat.path, tmp_path)


@pytest.mark.parametrize("assistant", ASSISTANTS)
def test_only_the_new_lines_are_read(record, tmp_path, assistant):
    chat = RANDOM_CHATS[assistant](random.Random(1), tmp_path / "chats")
    for turns in 8, 1, 1:
        chat.with_turns(turns)
        for path, line in chat.writes:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(line)
        assert record(chat.path) == len(chat.writes)
        chat.writes.clear()


@pytest.fixture
def chat():
    return ClaudeChat().user("One").bash("ls").bash("ls").model("Done").user("Two").bash("ls").model("Done")


def test_a_chat_that_is_written_over_with_one_as_long_is_read_from_its_start(history, record, chat, tmp_path):
    record(path := chat.write(tmp_path))
    other = ClaudeChat(start=100).user("Eno").bash("ls").bash("ls").model("Done").user("Owt").bash("ls").model("Done")
    other.id = chat.id
    record(other.user("Three").model("Done").write(path.parent))
    assert [run.question for run in history.turns()] == ["One", "Two", "Eno", "Owt", "Three"]


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda data: data[:-1], lambda data: b"\xff" * 8 + data[8:]])
def test_a_damaged_checkpoint_costs_only_time(history, record, chat, tmp_path, spoil):
    record(chat.write(tmp_path))
    (tmp_path / "checkpoint").write_bytes(spoil((tmp_path / "checkpoint").read_bytes()))
    path = chat.user("Three").model("Done").write(tmp_path)
    assert record(path) == len(chat.lines)
    assert_same_as_whole_import(history, path, tmp_path)


def test_a_database_that_is_behind_the_checkpoint_misses_nothing(history, record, chat, tmp_path):
    record(chat.write(tmp_path))
    with closing(History(tmp_path / "other.db")) as other:
        record(chat.user("Three").model("Done").write(tmp_path), other.runs.store)
    record(path := chat.user("Four").model("Done").write(tmp_path))
    assert_same_as_whole_import(history, path, tmp_path)


def test_a_checkpoint_shows_no_text(record, chat, tmp_path):
    record(chat.user("My password is hunter2").model("Noted").write(tmp_path))
    assert b"hunter2" not in (tmp_path / "checkpoint").read_bytes()


def test_what_stays_open_is_not_stored_again_at_each_turn(history, record, chat, tmp_path):
    chat.call("Task", {"prompt": "Look"}, "t").user("Look", isSidechain=True).model("Found", isSidechain=True)
    record(chat.result("t", "Found").model("Done").user("Three").model("Done").write(tmp_path))
    path = chat.user("Four").model("Done").write(tmp_path)
    touched = import_chat(history.runs.store, path, checkpoint_of=lambda _: tmp_path / "checkpoint")
    assert touched == [history.turn("Three").id, history.turn("Four").id]
