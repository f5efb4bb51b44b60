"""From a word to a chat on the command line, and what can be done with the id that is listed."""

import pytest
from click.testing import CliRunner

from graphmind import tools
from graphmind.cli import main
from graphmind.failures.identity import failure_id, signature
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


def test_the_start_of_a_chats_id_is_enough_to_read_it(chats):
    filtered = (f"{name} --conversation" for name in ("transcript", "stats", "list", "chats", "search refunds"))
    for command in "show", "transcript", "export", *filtered:
        whole = runs(*command.split(), chats[0])
        assert [runs(*command.split(), chats[0][:size]) for size in (8, 13)] == [whole, whole]


def test_a_start_that_fits_several_ids_is_refused_and_a_chosen_id_is_never_completed(history_on_each_engine, tmp_path):
    for id in "0199aaaa-1111-7000-8000-000000000000", "0199aaaa-2222-7000-8000-000000000000", "123456789":
        (chat := ClaudeChat()).id = id
        chat.user("Hello").model("Hi")
        if "2222" in id:
            chat.lines[0]["uuid"] = chat.lines[1]["parentUuid"] = "0199aaaa-2222-7000-9999-000000000000"
        history_on_each_engine.add(chat.write(tmp_path))
    assert "Several conversations begin with" in runs("show", "0199aaaa", code=1)
    assert "Both the conversation" in runs("show", "0199aaaa-2222", code=1)
    assert "Hello" in runs("show", "0199aaaa-1")
    assert "no run" in runs("show", "12345678", code=1)


def test_hints_name_options_and_commands_but_a_tools_name_arguments(chats, history_on_each_engine):
    assert runs("chats", "--limit", "1").endswith("To read on, add: --offset 1\n")
    assert "--time-zone takes a name" in runs("list", "--time-zone", "Mars", code=2)
    assert "`graphmind runs list` shows" in runs("show", "nothing", code=1)
    read = tools.offered()["run_stats"].call(history_on_each_engine.workspace, {"by": "conversation", "limit": 1})
    assert read["note"] == "Read on with offset=1."


def test_a_note_on_a_shell_holds_under_every_assistants_name_for_it(history, tmp_path):
    history.add(ClaudeChat().user("Build").bash("make", "No compiler", fails=True).model("Sorry").write(tmp_path))
    (error,) = history.runs.find_errors().errors
    in_codex = failure_id("tool:shell", signature("tool:shell", error.error_name, error.message))
    history.workspace.memory.remember("shop/tool:shell", ["Use bash"])
    history.workspace.memory.remember(f"shop/{in_codex}", ["Install gcc"])
    assert history.runs.find_errors().errors[0].notes == ["Use bash", "Install gcc"]


def test_a_chat_is_deleted_by_its_whole_id_alone(chats, history_on_each_engine):
    assert "no run" in runs("delete", "", code=1)
    for command in ["delete"], ["prune", "--conversation"]:
        assert f"give its whole id: {chats[0]}" in runs(*command, chats[0][:8], code=1)
    assert runs("delete", chats[0]) == "Removed 2 runs.\n"
    assert [run.question for run in history_on_each_engine.turns()] == ["Tidy up"]


def test_a_whole_history_gets_one_link(tmp_path):
    chat = ClaudeChat()
    for number in range(21):
        chat.user(f"Step {number}").model("Done")
    result = CliRunner().invoke(main, ["import", str(chat.write(tmp_path))])
    assert result.stdout == "http://127.0.0.1:4747/#/chats\n"
    assert result.stderr.startswith("Stored 21 turns from 1 transcript.")
