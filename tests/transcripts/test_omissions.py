"""What the user keeps out of a chat's record does not come back through a later turn."""

from contextlib import closing
from unittest.mock import Mock

import pytest

from graphmind.intake.files.importer import Import
from graphmind.intake.transcripts import importer
from graphmind.intake.transcripts.importer import import_chat
from graphmind.intake.transcripts.omissions import Withheld
from graphmind.intake.transcripts.starts import turn_starts
from graphmind.runs.queries.refresh import refresh
from tests.transcripts.history import ClaudeChat, History, moment, write_lines


def private_chat(padding=0):
    chat = ClaudeChat().user("Plan the layoffs").bash("cat a.txt", "line\n" * padding).model("The layoffs are planned")
    chat.line("ai-title", aiTitle="Planning layoffs", uuid="")
    return chat


def go_on(chat):
    chat.user("Fix the typo").bash("ls").user("Summary: the layoffs are planned", isCompactSummary=True)
    return chat.model("Fixed")


def codex(at, kind="response_item", **payload):
    return {"timestamp": moment(at), "type": kind, "payload": payload}


def retold(history):
    """Returns the titles, recaps, prompts and answers that a new chat could be told."""
    with history.runs.store.database.reading() as session:
        return str(session.execute("select title, recap, prompt, answer from turns"))


def stored(history):
    with history.runs.store.reading() as reader:
        return f"{reader.runs_named(reader.run_ids())} {history.executions()} {retold(history)}"


def test_a_whole_chat_is_retold(history, tmp_path):
    import_chat(history.runs.store, go_on(private_chat()).write(tmp_path))
    assert "'Planning layoffs', 'Summary: the layoffs are planned'" in retold(history)


@pytest.mark.parametrize("in_two_processes", [False, True])
def test_no_title_or_summary_tells_of_a_withheld_turn(history, tmp_path, monkeypatch, in_two_processes):
    if in_two_processes:
        monkeypatch.setattr(importer, "_WORTH_A_PROCESS", 0)
    chat = go_on(private_chat())
    job = Import(history.runs.store, [chat.write(tmp_path)])
    job.transcripts.reading.omissions.withheld = Withheld({chat.lines[0]["uuid"]})
    job.run(Mock(reading=lambda _, stream: stream))
    refresh(history.runs.store)
    assert [each.title for each in history.runs.list_chats().chats] == ["Fix the typo"]
    assert "layoffs" not in stored(history)


def test_nor_does_one_of_codex_or_gemini_cli(history, tmp_path):
    def gemini(at, type, content):
        return {"id": f"m{at}", "timestamp": moment(at), "type": type, "content": content, "model": "gemini-2.5-pro"}

    codex_lines = [
        codex(1, "session_meta", id="thread-1", cwd="/home/dev/shop"),
        codex(2, type="message", role="user", content="Plan the layoffs"),
        codex(3, type="message", role="assistant", content="Done"),
        codex(4, "event_msg", type="thread_name_updated", thread_name="Planning layoffs"),
        codex(5, type="message", role="user", content="Fix the typo"),
        codex(6, type="message", role="assistant", content="Fixed"),
        codex(7, "compacted", message="The layoffs are planned"),
    ]
    gemini_lines = [
        {"sessionId": "s1", "projectHash": "0", "startTime": moment(1)},
        gemini(2, "user", "Plan the layoffs"),
        gemini(3, "gemini", "Done"),
        gemini(4, "user", "Fix the typo"),
        gemini(5, "gemini", "Looking"),
        gemini(6, "user", "<state_snapshot><task_state>The layoffs are planned</task_state></state_snapshot>"),
        gemini(7, "gemini", "Fixed"),
        {"$set": {"summary": "Planning layoffs"}},
    ]
    for name, lines in (("rollout-1.jsonl", codex_lines), ("session-1.jsonl", gemini_lines)):
        path = write_lines(tmp_path / name, lines)
        import_chat(history.runs.store, path, withheld=Withheld(list(turn_starts(path))[:1]))
    assert [turn.question for turn in history.turns()] == ["Fix the typo"] * 2
    assert "layoffs" not in stored(history)


@pytest.mark.parametrize("padding", [0, 60_000], ids=["short", "with a checkpoint"])
def test_a_deleted_turn_is_not_retold_when_its_chat_goes_on(history, tmp_path, padding):
    store, chat, checkpoint = history.runs.store, private_chat(padding), tmp_path / "checkpoint"
    (first,) = import_chat(store, chat.write(tmp_path), checkpoint_of=lambda _: checkpoint)
    assert checkpoint.exists() == bool(padding)
    store.delete(first)
    import_chat(store, go_on(chat).write(tmp_path), checkpoint_of=lambda _: checkpoint)
    assert [turn.question for turn in history.turns()] == ["Fix the typo"]
    assert "layoffs" not in stored(history)


def test_deleting_a_turn_takes_the_later_titles_and_recaps_along(history_on_each_engine, tmp_path):
    history, chat, other = (
        history_on_each_engine,
        go_on(private_chat()),
        ClaudeChat(start=100).user("Hi").model("Hello"),
    )
    paths = chat.write(tmp_path), other.line("ai-title", aiTitle="Greetings", uuid="").write(tmp_path)
    history.add(*paths)
    history.runs.store.delete(chat.lines[0]["uuid"])
    assert "layoffs" not in retold(history)
    assert [each.title for each in history.runs.list_chats().chats] == ["Greetings", "Fix the typo"]
    assert "layoffs" not in stored(history)
    assert history.runs.search_runs("layoffs").matches == []
    assert len(history.runs.search_runs("Fixed").matches) > 0
    history.add(*paths)
    assert [each.title for each in history.runs.list_chats().chats] == ["Greetings", "Planning layoffs"]


def test_and_those_of_a_fork(history, tmp_path):
    chat, fork = private_chat(), ClaudeChat()
    fork.lines = [line | {"sessionId": fork.id} for line in chat.lines]
    history.add(chat.write(tmp_path), go_on(fork).write(tmp_path))
    assert "Summary: the layoffs" in retold(history)
    history.runs.store.delete(chat.lines[0]["uuid"])
    assert [turn.question for turn in history.turns()] == ["Fix the typo"]
    assert "layoffs" not in stored(history)


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_and_those_of_a_fork_in_codex(history, tmp_path, is_deleted_first):
    thread, first, fork, second = (f"0190000{number}-0000-7000-8000-000000000000" for number in range(4))

    def turn(at, id, prompt):
        said = [
            codex(at, type="message", role=role, content=text) for role, text in (("user", prompt), ("assistant", "Ok"))
        ]
        return [codex(at, "event_msg", type="task_started", turn_id=id), *said]

    original = [codex(1, "session_meta", id=thread, cwd="/home/dev/shop"), *turn(2, first, "Plan the layoffs")]
    forked = [
        codex(10, "session_meta", id=fork, cwd="/home/dev/shop", forked_from_id=thread),
        *turn(10, first, "Plan the layoffs"),
        *turn(20, second, "Fix the typo"),
        codex(21, "compacted", message="The layoffs are planned"),
    ]
    history.add(write_lines(tmp_path / "rollout-1.jsonl", original))
    path = write_lines(tmp_path / "rollout-2.jsonl", forked)
    if not is_deleted_first:
        history.add(path)
        assert "The layoffs are planned" in retold(history)
    history.runs.store.delete(first)
    import_chat(history.runs.store, path)
    assert [turn.question for turn in history.turns()] == ["Fix the typo"]
    assert "layoffs" not in stored(history)


@pytest.mark.parametrize("answers", [0, 1], ids=["not sent yet", "just sent"])
def test_a_checkpoint_does_not_bring_a_summary_back(history, tmp_path, answers):
    store, chat, checkpoint = history.runs.store, go_on(private_chat(60_000)), tmp_path / "checkpoint"
    del chat.lines[len(chat.lines) - 1 + answers :]
    first, _ = import_chat(store, chat.write(tmp_path), checkpoint_of=lambda _: checkpoint)
    store.delete(first)
    import_chat(store, chat.user("Go on").model("Done").write(tmp_path), checkpoint_of=lambda _: checkpoint)
    assert "layoffs" not in stored(history)


def test_an_import_that_hides_outputs_stores_no_summary_of_them(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_HIDE_OUTPUTS", "1")
    with closing(History(tmp_path / "runs.db")) as history:
        history.add(go_on(private_chat()).write(tmp_path))
        assert ("Plan the layoffs" in stored(history), "are planned" in stored(history)) == (True, False)


@pytest.mark.parametrize("in_two_processes", [False, True])
def test_a_deleted_turn_comes_back_only_if_its_transcript_is_named(history, tmp_path, monkeypatch, in_two_processes):
    if in_two_processes:
        monkeypatch.setattr(importer, "_WORTH_A_PROCESS", 0)
    folder, chat = tmp_path / "chats", private_chat()
    chat.write(folder)
    (first,) = history.add(folder).run_ids
    history.runs.store.delete(first)
    assert (history.add(folder).removed, history.turns()) == ({first}, [])
    # It goes on, and a copy of it is met for the first time.
    write_lines(folder / "copy.jsonl", go_on(chat).lines)
    path = chat.write(folder)
    assert history.add(folder).removed == {first}
    assert [turn.question for turn in history.turns()] == ["Fix the typo"]
    assert "layoffs" not in stored(history)
    assert history.add(path).removed == set()
    assert [turn.question for turn in history.turns()] == ["Plan the layoffs", "Fix the typo"]


@pytest.mark.parametrize("hidden", [["INPUTS"], ["OUTPUTS"], ["INPUTS", "OUTPUTS"]], ids=" and ".join)
def test_a_turn_stays_hidden_when_its_chat_goes_on_without_the_variable(history, tmp_path, monkeypatch, hidden):
    chat = private_chat()
    with monkeypatch.context() as patched:
        for side in hidden:
            patched.setenv(f"GRAPHMIND_HIDE_{side}", "1")
        with closing(History(tmp_path / "runs.db")) as hiding:
            import_chat(hiding.runs.store, chat.write(tmp_path))
    before = [(each.input, each.output) for each in history.executions()]
    (*_, second) = import_chat(history.runs.store, path := go_on(chat).write(tmp_path))
    # To bring this one back, an import reads the whole chat again.
    history.runs.store.delete(second)
    history.add(path)
    assert [(each.input, each.output) for each in history.executions()][: len(before)] == before
    assert [turn.question for turn in history.turns()][1] == "Fix the typo"
    assert "Planning layoffs" not in stored(history)
    assert "Summary:" not in stored(history)


@pytest.mark.parametrize("value", ["plum orchard lantern", 'plum "orchard" läntern'])
def test_a_variables_value_stays_masked_when_the_chat_goes_on_without_it(history, tmp_path, monkeypatch, value):
    chat = ClaudeChat().user(f"Sign in with {value}").bash("cat notes.txt", value).model(f"I used {value}")
    with monkeypatch.context() as patched:
        patched.setenv("SHOP_PASSWORD", value)
        with closing(History(tmp_path / "runs.db")) as knowing:
            import_chat(knowing.runs.store, chat.write(tmp_path))
    assert "I used [redacted]" in stored(history)
    for prompt in "Fix the typo", f"Is it still {value}?":
        with closing(History(tmp_path / "runs.db")) as later:
            import_chat(later.runs.store, chat.user(prompt).model("Yes").write(tmp_path))
    assert "Is it still [redacted]?" in stored(history) and "orchard" not in stored(history)
