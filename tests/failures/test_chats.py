"""Failures in an assistant's chat, and the calls that are none."""

from tests.support import cli, cli_json
from tests.transcripts.history import ClaudeChat

REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\nUse make."
CANCELLED = "<tool_use_error>Sibling tool call errored</tool_use_error>"


def test_refused_and_cancelled_calls_are_kept_and_counted_apart(db, tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHMIND_DB", db)
    chat = ClaudeChat().user("Hi").call("Bash", {"command": "cc a.c"}, "a").result("a", REFUSAL, is_error=True)
    chat.bash("make", "a.c:1:1: error: no main", fails=True)
    chat.call("Read", {"file_path": "a.c"}, "b").result("b", CANCELLED, is_error=True).model("Done.")
    cli("import", chat.write(tmp_path))

    (run,) = cli_json("runs", "list", "--json")["runs"]
    assert (run["errorCount"], run["refusedCalls"], run["cancelledCalls"]) == (1, 1, 1)
    (refused,) = cli_json("runs", "show", run["id"], "tool:Bash", "--instance", "a", "--json")["instances"]
    assert (refused["status"], refused["declined"]) == ("aborted", "refused")
    assert refused["attributes"] == {"reason": "Use make."}
    rows = {row["key"]: row for row in cli_json("runs", "stats", "--by", "tool", "--json")["rows"]}
    assert (rows["Bash"]["errors"], rows["Bash"]["refusedCalls"], rows["Read"]["cancelledCalls"]) == (1, 1, 1)
    assert "Not counted as failures: 1 refused call, 1 cancelled call." in cli("runs", "stats").stdout
    assert cli("runs", "transcript", run["id"]).stdout.count("failed:") == 1


def test_failures_are_told_apart_by_their_cause_and_found_behind_a_pipe(tmp_path):
    chat = ClaudeChat().user("Hi")
    for finding in "a.go:1:1: f is unused", "b.go:9:2: index out of range":
        chat.bash("mise run lint", f"{finding}\n[lint] ERROR task failed", fails=True)
    chat.bash("mise run lint 2>&1 | tail", "a.go:4:1: f is unused\n[lint] ERROR task failed")
    cli("import", chat.write(tmp_path))
    rows = cli_json("runs", "stats", "--by", "failure", "--json")["rows"]
    assert {row["message"]: row["count"] for row in rows} == {
        "a.go:4:1: f is unused": 2,
        "b.go:9:2: index out of range": 1,
    }


def test_skipping_the_check_that_failed_is_no_fix(tmp_path):
    chat = ClaudeChat().user("Hi").bash("git commit -m a", "private key detected", fails=True)
    cli("import", chat.bash("git commit --no-verify -m a", "1 file changed").write(tmp_path))
    (error,) = cli_json("runs", "errors", "--json")["errors"]
    assert "workedLastTime" not in error
