"""From a word to a chat on the command line, and what can be done with the id that is listed."""

import pytest
from click.testing import CliRunner

from graphmind import tools
from graphmind.cli import main
from tests.transcripts.history import ClaudeChat


def runs(*arguments, code=0):
    result = CliRunner().invoke(main, ["runs", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


@pytest.fixture
def chats(history_on_each_engine, tmp_path):
    refunds = ClaudeChat().user("Add refunds").model("Added").user("Round them").model("Rounded")
    tidying = ClaudeChat(start=100).user("Tidy up").bash("ls", "refunds.py invoices.py").model("Tidied")
    history_on_each_engine.add(refunds.write(tmp_path), tidying.write(tmp_path))
    return refunds.id, tidying.id


def test_a_chat_is_found_by_what_was_said_and_else_by_its_tool_calls(chats):
    assert [id in runs("chats", "refunds") for id in chats] == [True, False]
    assert [id in runs("chats", "invoices") for id in chats] == [False, True]


def test_a_chats_id_shows_its_turns_and_reads_it(chats, history_on_each_engine):
    for printed in runs("show", chats[0]), runs("transcript", chats[0]):
        assert [text in printed for text in ("Add refunds", "Round them", "Tidy up")] == [True, True, False]
    read = tools.offered()["get_transcript"].call(history_on_each_engine.workspace, {"runId": chats[0]})
    assert len(read["runs"]) == 2


def test_a_chat_is_deleted_by_its_whole_id_alone(chats, history_on_each_engine):
    for name in "", chats[0][:8]:
        assert "no run" in runs("delete", name, code=1)
    assert runs("delete", chats[0]) == "Removed 2 runs.\n"
    assert [run.question for run in history_on_each_engine.turns()] == ["Tidy up"]


def test_a_whole_history_gets_one_link(tmp_path):
    chat = ClaudeChat()
    for number in range(21):
        chat.user(f"Step {number}").model("Done")
    result = CliRunner().invoke(main, ["import", str(chat.write(tmp_path))])
    assert result.stdout == "http://127.0.0.1:4747/#/chats\n"
    assert result.stderr.startswith("Stored 21 turns from 1 transcript.")
