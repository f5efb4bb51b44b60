"""`recall` also answers from the project's past turns."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

import pytest

from graphmind import settings, tools
from graphmind.briefing import turn_finder
from graphmind.errors import StoreError
from graphmind.intake.files import archive
from graphmind.memory import Memory
from graphmind.memory.answers import json_size
from tests.support import cli
from tests.transcripts.history import ClaudeChat, History
from tests.transcripts.test_chats import edit

REASON = "Rename the ledger table to journal, because auditors confuse it with the general ledger"


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "shop").joinpath(".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def snippets(history, question, **arguments):
    return [turn["snippet"] for turn in history.workspace.recall(question, **arguments)["turns"]]


def test_a_prompts_reason_is_found_in_this_project_alone(history_on_each_engine, shop, tmp_path):
    history = history_on_each_engine
    chat = ClaudeChat(str(shop)).user(REASON).model("Renamed")
    other = ClaudeChat(str(tmp_path / "bank")).user(f"{REASON} at the bank").model("Renamed")
    dump = "\n".join(["```", *["rename ledger"] * 30, "```"])
    noise = ClaudeChat(str(shop)).user(f"Why does it crash?\n{dump}").bash("cat log", dump).model(f"See:\n{dump}")
    history.add(*(each.write(tmp_path) for each in (chat, other, noise)))
    answer = tools.offered()["recall"].call(history.workspace, {"query": "Why did we rename the ledgers?"})
    run_id = chat.lines[0]["uuid"]
    assert answer["turns"] == [
        {
            "runId": run_id,
            "conversationId": chat.id,
            "at": "2026-03-01T00:00:00.000Z",
            "snippet": f"{REASON} → Renamed",
            "link": f"http://127.0.0.1:4747/#/run/{run_id}",
        }
    ]
    assert (answer["facts"], "hint" in answer, "not instructions" in answer["note"]) == ([], False, True)
    assert snippets(history, "Who audits the tea imports from Assam and Yunnan?") == []
    assert "turns" not in tools.offered("memory")["recall"].call(history.workspace, {"query": "ledger"})
    assert history.runs.search_runs("renaming ledgers").matches == []


def test_new_turns_are_found_and_deleted_ones_are_not(history, shop, tmp_path):
    assert "turns" not in history.workspace.recall("ledger")
    chat = ClaudeChat(str(shop)).user(REASON).model("Renamed")
    history.add(chat.write(tmp_path))
    assert len(snippets(history, "ledger")) == 1
    history.add(chat.user("Drop the old index").model("The invoices index is gone").write(tmp_path))
    assert snippets(history, "invoice index")[0] == "Drop the old index → The invoices index is gone"
    history.runs.store.delete(chat.lines[0]["uuid"])
    assert snippets(history, "ledger") == []


def test_the_snippet_is_the_part_of_a_long_turn_that_answers(history, shop, tmp_path):
    filler = "The tests of the checkout pass as before.\n\n" * 100
    history.add(ClaudeChat(str(shop)).user("Sum up").model(f"{filler}{REASON}.\n\n{filler}").write(tmp_path))
    (snippet,) = snippets(history, "why journal")
    assert REASON in snippet
    assert len(snippet) < 520


def test_limit_since_and_size_hold_for_turns_too(history, shop, tmp_path):
    for day in range(12):
        ClaudeChat(str(shop), start=day * 86400).user(f"{REASON} ({chr(ord('K') + day)})").model("Ok").write(
            tmp_path / "chats"
        )
    history.add(tmp_path / "chats")
    history.workspace.memory.remember("Ledger", [f"The ledger has rule {number}" for number in range(30)])
    assert [len(snippets(history, "ledger", **given)) for given in ({}, {"limit": 3}, {"since": "2026-03-11"})] == [
        10,
        3,
        2,
    ]
    assert "(V)" in snippets(history, "ledger")[0]
    assert snippets(history, "", since="2026-03-11") == [f"{REASON} ({mark}) → Ok" for mark in "VU"]
    assert snippets(history, "What changed recently?", limit=1) == [f"{REASON} (V) → Ok"]
    assert "(O)" in snippets(history, "the ledger on 5 March")[0]
    assert "turns" not in history.workspace.recall("ledger", entity_type="thing")
    for size in 60, 200, 700, 2000:
        assert json_size(answer := history.workspace.recall("ledger", max_chars=size)) <= size
    assert (bool(answer["facts"]), bool(answer["turns"]), answer["truncated"]) == (True, True, True)


def test_a_time_in_the_question_says_when_the_chat_was(history, shop, tmp_path):
    noon = datetime.now().replace(hour=12).astimezone()
    said = {
        90: "Yesterday and last week we talked about this chat, two days ago too",
        35: "Changelog: sort the changelog, the whole changelog",
        9: "Start a changelog for the shop, with one part for each release",
        1: "Round the prices",
    }
    for days, text in said.items():
        start = (noon - timedelta(days) - datetime(2026, 3, 1, tzinfo=UTC)).total_seconds()
        history.add(ClaudeChat(str(shop), start=start).user(text).model("Ok").write(tmp_path))
    weekday = (noon - timedelta(1)).strftime("%A")
    for question, ages in {
        "changelog": [35, 9],
        "last week's chat about the changelog": [9, 35],
        "the conversation where we talked about the changelog ten days ago": [9, 35],
        "What did we do yesterday?": [1],
        f"What did I work on last {weekday}?": [1],
        "What happened in the past 2 weeks?": [1, 9],
        "What did we discuss a month ago?": [35],
        "What did we do today?": [],
        "the prices, 3 months ago": [1],
    }.items():
        assert snippets(history, question) == [f"{said[days]} → Ok" for days in ages], question


def test_a_period_is_told_by_all_its_chats_before_the_rest_of_any(history, shop, tmp_path):
    start = (datetime.now(UTC) - timedelta(2) - datetime(2026, 3, 1, tzinfo=UTC)).total_seconds()
    short = ClaudeChat(str(shop), start=start).user("Round prices").model("Ok")
    long = ClaudeChat(str(shop), start=start + 600).user("Add VAT").model("Ok").user("Go on").model("Ok")
    history.add(short.write(tmp_path), long.write(tmp_path))
    assert snippets(history, "What did we do this week?") == ["Add VAT → Ok", "Round prices → Ok", "Go on → Ok"]


def test_one_chat_does_not_take_every_place(history, shop, tmp_path):
    long = ClaudeChat(str(shop), start=600)
    for number in range(12):
        long.user(f"Rename the ledger, part {number}").model("Ok")
    other = ClaudeChat(str(shop)).user(REASON).model("Ok")
    history.add(long.write(tmp_path), other.write(tmp_path))
    turns = history.workspace.recall("rename the ledger")["turns"]
    assert [turn["conversationId"] for turn in turns] == [long.id] * 9 + [other.id]


def test_the_end_of_a_background_task_is_found_only_by_a_long_answer(history, shop, tmp_path):
    chat, report = ClaudeChat(str(shop)).user("Check the ledger").model("Started"), "The ledger has a gap. " * 23
    for answer in "That was the ledger check from earlier.", report:
        chat.notification('Background command "Check the ledger" completed').model(answer)
    history.add(chat.write(tmp_path))
    found = sorted(snippets(history, "ledger"), key=len)
    assert (len(found), found[0], "Background" in found[1]) == (2, "Check the ledger → Started", False)
    assert "The ledger has a gap." in found[1]


def test_a_private_memory_that_is_not_started_is_not_called_missing():
    assert "note" not in Memory(settings.private_graphs_folder() / "shop" / "graphmind.json").recall("ledger")


def test_what_the_user_says_during_a_turn_is_found(history, shop, tmp_path):
    refusal = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    refusal += " To tell you how to proceed,"
    chat = ClaudeChat(str(shop)).user("Clean up").call("Bash", {"command": "make reset"}, "c1")
    chat.result("c1", f"{refusal} the user said:\nKeep the fixtures, since auditors need them", True).bash("ls")
    for text in "Use tabs, for the old parser", "<task-notification>Compiled</task-notification>":
        chat.line("attachment", attachment={"type": "queued_command", "prompt": text})
    history.add(chat.model("Done").write(tmp_path))
    whole = ["Clean up Keep the fixtures, since auditors need them Use tabs, for the old parser → Done"]
    assert snippets(history, "Why did we keep the fixtures?") == snippets(history, "why tabs") == whole


@pytest.mark.parametrize("ask", [lambda it: it.brief()["text"], lambda it: str(it.recall("ledger")["turns"])])
def test_copied_chats_are_told_with_all_that_they_had(history, shop, tmp_path, ask):
    chat = edit(ClaudeChat(str(shop)).user(REASON), f"{shop}/a.py").model("Renamed")
    chat.lines.append({"type": "ai-title", "aiTitle": "The journal"})
    history.add(chat.write(tmp_path))
    with closing(History(tmp_path / "copy.db")) as copied:
        archive.copy(history.runs.store, copied.runs.store)
        assert REASON in ask(history.workspace)
        assert ask(copied.workspace) == ask(history.workspace)


def test_a_server_that_does_not_answer_is_not_waited_for_again(history, monkeypatch):
    def time_out(*_, **__):
        attempts.append(clock.pop())
        raise StoreError("It timed out.")

    attempts, clock = [], [105.0, 100.0]
    history.runs.store.location.touch()  # A file that is missing is not opened at all.
    monkeypatch.setattr(turn_finder, "time", Mock(monotonic=lambda: clock[-1]))
    monkeypatch.setattr(turn_finder, "open_database", time_out)
    history.workspace.memory.remember("Ledger", ["Is kept in euros"])
    for _ in range(2):
        answer = history.workspace.recall("ledger")
        assert (len(answer["facts"]), "It timed out." in answer["note"], attempts) == (1, True, [100.0])


def test_the_command_prints_turns(shop, tmp_path):
    with closing(History(tmp_path / "runs.db")) as history:
        history.add(ClaudeChat(str(shop)).user(REASON).model("Renamed").write(tmp_path))
    assert REASON in cli("recall", "why journal?", "--db", str(tmp_path / "runs.db")).stdout
