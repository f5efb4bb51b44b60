"""The time that a tool call waits for the user is not the tool's."""

import pytest

from tests.transcripts.history import ClaudeChat


def medians(history):
    return {row.key: row.p50_ms for row in history.runs.run_stats("tool", sort="median").rows}


@pytest.mark.parametrize("is_read_meanwhile", [False, True])
@pytest.mark.parametrize(
    ("progress", "details", "milliseconds"),
    [
        ({"type": "bash_progress", "elapsedTimeSeconds": 3}, {}, 5000),
        ({"type": "mcp_progress", "status": "completed", "elapsedTimeMs": 1499}, {}, 2500),
        ({"type": "hook_progress"}, {"durationMs": 699}, 700),
        ({"type": "hook_progress"}, {"durationSeconds": 6.4}, 7000),
        ({"type": "hook_progress"}, {"durationMs": 10**9}, 602_000),
        ({"type": "hook_progress"}, {}, 602_000),
    ],
)
def test_a_call_begins_when_it_is_approved(history, tmp_path, is_read_meanwhile, progress, details, milliseconds):
    chat = ClaudeChat().user("Hi").call("Fetch", {}, "toolu_1")
    if is_read_meanwhile:
        history.add(chat.write(tmp_path))
    chat.start += 600
    chat.line("progress", data=progress, parentToolUseID="toolu_1")
    history.add(chat.result("toolu_1", "Done", toolUseResult=details).model("Done").write(tmp_path))
    assert medians(history) == {"Fetch": milliseconds}


def test_a_question_to_the_user_is_not_a_slow_tool(history, tmp_path):
    chat = ClaudeChat().user("Hi").call("AskUserQuestion", {"questions": []}, "toolu_1")
    chat.start += 600
    history.add(chat.result("toolu_1", "Blue").bash("make").model("Done").write(tmp_path))
    assert list(medians(history).items()) == [("Bash", 1000), ("AskUserQuestion", None)]
