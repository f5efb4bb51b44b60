"""A chat has a title, a branch and the files that it changed."""

import json
import os
import subprocess
from datetime import datetime

import pytest

from graphmind.assistants.edits import changed_files
from graphmind.checkout import branch_of, file_name_in
from graphmind.runs.filters import parse_filter
from tests.support import cli
from tests.transcripts.history import ClaudeChat, moment, write_lines

PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n@@\n+*** Add File: no\n"
PATCH += "*** Add File: c d.md\n*** End Patch"


def edit(chat, path, fails=False):
    id = f"toolu_{chat.id}_{len(chat.lines)}"
    return chat.call("Edit", {"file_path": path}, id).result(id, "String not found" if fails else "Done", fails)


def chats(history, **arguments):
    return history.runs.list_chats(parse_filter(**arguments)).chats


def titles(history, **arguments):
    return [chat.title for chat in chats(history, **arguments)]


def git(folder, *arguments, at=0):
    variables = {"GIT_COMMITTER_DATE": moment(at), "PATH": os.environ["PATH"], "HOME": str(folder)}
    command = ["git", "-c", "user.name=Dev", "-c", "user.email=dev@example.com", *arguments]
    subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)


@pytest.fixture
def shop(tmp_path):
    """A repository that was on `main` until second 100, and on `refunds` after that."""
    (folder := tmp_path.resolve() / "shop").mkdir()
    git(folder, "init", "-b", "main")
    git(folder, "commit", "--allow-empty", "-m", "First")
    git(folder, "switch", "-c", "refunds", at=100)
    return folder


def test_chats_are_listed_with_what_they_did(history_on_each_engine, tmp_path):
    history = history_on_each_engine
    first = ClaudeChat().user("Fix   the\nrefunds", gitBranch="main")
    edit(edit(first, "/home/dev/shop/src/refund.py"), "/home/dev/shop/untouched.py", fails=True)
    first.model("Fixed", gitBranch="main").user("Document it")
    edit(first, "/home/dev/shop/README.md").model("Done", gitBranch="docs")
    second = edit(ClaudeChat(start=100).user("Round the refunds"), "/home/dev/shop/src/refund.py").model("Done")
    third = edit(ClaudeChat(start=200).user("Write a guide"), "/home/dev/shop/docs/README.md").model("Done")
    history.add(*(each.write(tmp_path) for each in (first, second, third)))

    assert titles(history) == ["Write a guide", "Round the refunds", "Fix the refunds"]
    chat = chats(history)[-1]
    assert (chat.conversation_id, chat.turns, chat.branch, chat.assistant) == (first.id, 2, "docs", "claude-code")
    assert (chat.files, chat.cost_usd) == (["README.md", "src/refund.py"], pytest.approx(5 * 0.0033))
    assert history.runs.list_chats(sort="cost", limit=1).chats == [chat]
    assert history.runs.list_chats(offset=5).total == 3

    for path in "src/refund.py", "./src/refund.py", "refund.py", "/home/dev/shop/src/refund.py", "src\\refund.py":
        assert titles(history, where=[f"file={path}"]) == ["Round the refunds", "Fix the refunds"]
    assert chats(history, where=["file=README.md"]) == [chat]
    assert titles(history, where=["file=untouched.py"]) == titles(history, where=["file=fund.py"]) == []

    rows = history.runs.run_stats("file").rows
    assert [(row.key, row.runs, [each.title for each in row.chats]) for row in rows] == [
        ("src/refund.py", 2, ["Round the refunds", "Fix the refunds"]),
        ("README.md", 1, ["Fix the refunds"]),
        ("docs/README.md", 1, ["Write a guide"]),
    ]
    costliest = history.runs.run_stats("conversation").rows[0]
    assert (costliest.key, costliest.title, costliest.branch) == (first.id, "Fix the refunds", "docs")


def test_a_title_that_comes_later_names_the_chat_and_the_users_own_stands(history_on_each_engine, tmp_path):
    history, chat = history_on_each_engine, ClaudeChat().user("Hi").model("Hello")
    leaf = chat.lines[-1]["uuid"]
    for line, title in [
        ({"type": "summary", "summary": "Another chat's", "leafUuid": "elsewhere"}, "Hi"),
        ({"type": "summary", "summary": "Greetings", "leafUuid": leaf}, "Greetings"),
        ({"type": "ai-title", "aiTitle": "Saying hello"}, "Saying hello"),
        ({"type": "custom-title", "customTitle": "100% mine"}, "100% mine"),
        ({"type": "ai-title", "aiTitle": "Saying more"}, "100% mine"),
    ]:
        chat.lines.append(line)
        history.add(chat.write(tmp_path))
        assert titles(history) == [title]
    assert [history.runs.list_chats(query=words).total for words in ("0% MINE", "1% mine")] == [1, 0]
    (found,) = history.runs.list_chats(query="hello").chats
    assert (found.match_run_id, "Hello" in found.match.snippet) == (chat.lines[0]["uuid"], True)


@pytest.mark.parametrize("mark", ["forkedFrom", "requestSessionId"])
def test_a_forks_title_does_not_rename_the_original(history, tmp_path, mark):
    original, fork = ClaudeChat().user("Hi").model("Hello"), ClaudeChat()
    for line in original.lines:
        source = {"sessionId": original.id, "messageUuid": line["uuid"]} if mark == "forkedFrom" else original.id
        fork.lines.append(line | {"sessionId": fork.id, mark: source})
    fork.line("custom-title", customTitle="Another way", uuid="")
    history.add(original.write(tmp_path), fork.write(tmp_path))
    assert titles(history) == ["Hi"]
    history.add(fork.user("Again").model("Hello again").write(tmp_path))
    assert titles(history) == ["Another way", "Hi"]


def test_a_plan_names_its_chat(history, tmp_path):
    history.add(
        ClaudeChat().user("Implement the following plan:\n\n# Plan: Add VAT\n\nWhy").model("Ok").write(tmp_path)
    )
    assert titles(history) == ["Add VAT"]


@pytest.mark.parametrize("hidden", ["", "GRAPHMIND_HIDE_INPUTS", "GRAPHMIND_HIDE_OUTPUTS"])
def test_a_title_is_as_private_as_the_chat(request, tmp_path, monkeypatch, hidden):
    if hidden:
        monkeypatch.setenv(hidden, "1")
    history, token = request.getfixturevalue("history"), "ghp_" + "aB3dE6gH9" * 4
    chat = edit(ClaudeChat().user("Hi"), "/home/dev/shop/a.py").model("Hello")
    chat.lines.append({"type": "ai-title", "aiTitle": f"Rotate {token}"})
    history.add(chat.write(tmp_path))
    (found,) = chats(history)
    assert token not in found.title
    assert found.title.startswith("Rotate") == (not hidden)
    assert found.files == ([] if "INPUTS" in hidden else ["a.py"])


def test_codex_has_its_threads_name_its_patches_and_the_branch_that_it_moved_to(history, tmp_path, shop):
    def line(at, kind, **payload):
        return {"timestamp": moment(at), "type": kind, "payload": payload}

    (shop / "src").mkdir()
    records = [
        line(10, "session_meta", id="thread-1", cwd=str(shop / "src"), git={"branch": "main"}),
        line(11, "response_item", type="message", role="user", content="Move it"),
        line(12, "response_item", type="custom_tool_call", name="apply_patch", call_id="c1", input=PATCH),
        line(13, "response_item", type="custom_tool_call_output", call_id="c1", output="Success."),
        line(14, "response_item", type="custom_tool_call", name="exec", call_id="c2", input="patch()"),
        *(
            line(15, "event_msg", type="item_completed", item={"type": "FileChange", **fields})
            for fields in (
                {"status": "completed", "changes": {f"{shop}/e.py": {"type": "add"}}},
                {"status": "failed", "changes": {f"{shop}/f.py": {"type": "add"}}},
            )
        ),
        line(16, "response_item", type="custom_tool_call_output", call_id="c2", output="Script completed"),
        line(150, "response_item", type="message", role="assistant", content="Moved"),
    ]
    names = [("thread-1", "Old name"), ("thread-1", "Moving a.py"), ("thread-2", "Another")]
    write_lines(tmp_path / "session_index.jsonl", [{"id": id, "thread_name": name} for id, name in names])
    history.add(write_lines(tmp_path / "sessions/2026/03/01/rollout-1.jsonl", records))
    (chat,) = chats(history)
    assert (chat.title, chat.branch) == ("Moving a.py", "refunds")
    assert chat.files == ["src/a.py", "src/b.py", "src/c d.md", "e.py"]


def test_gemini_cli_has_its_summary_its_edits_and_the_branch_of_that_time(history, tmp_path, shop):
    call = {"id": "c1", "name": "write_file", "args": {"file_path": "a.py"}, "status": "success"}
    records = [
        {"sessionId": "s1", "projectHash": "0", "startTime": moment(10)},
        {"id": "u1", "timestamp": moment(11), "type": "user", "content": "Write it"},
        {"id": "g1", "timestamp": moment(12), "type": "gemini", "model": "gemini-2.5-flash", "toolCalls": [call]},
        {"$set": {"summary": "Writing a.py"}},
    ]
    path = write_lines(tmp_path / "tmp/shop/chats/session-1.jsonl", records)
    (tmp_path / "tmp/shop/.project_root").write_text(str(shop))
    history.add(path)
    (chat,) = chats(history)
    assert (chat.title, chat.branch, chat.files) == ("Writing a.py", "main", ["a.py"])


def test_the_branch_is_unknown_before_the_repository_began(shop):
    start = datetime.fromisoformat(moment(0)).timestamp()
    assert [branch_of(str(shop), start + at) for at in (-5, 50, 150)] == ["", "main", "refunds"]


def test_a_file_has_one_name_in_all_worktrees(history, tmp_path, shop):
    git(shop, "worktree", "add", worktree := str(shop / ".worktrees/vat"))
    history.add(edit(ClaudeChat(worktree).user("Add VAT"), f"{worktree}/src/tax.py").model("Done").write(tmp_path))
    assert (chats(history)[0].files, branch_of(worktree)) == (["src/tax.py"], "vat")
    for folder in shop, worktree:
        assert titles(history, where=[f"file={folder}/src/tax.py"]) == ["Add VAT"]


@pytest.mark.parametrize(
    ("project", "path", "cwd", "name"),
    [
        ("/gone/shop", "/gone/shop/.claude/worktrees/w/a/b.py", "/gone/shop", "a/b.py"),
        ("/gone/shop", "../shop-old/a.py", "/gone/shop", "/gone/shop-old/a.py"),
        ("C:\\dev\\shop", "C:\\dev\\shop\\src\\a.py", "C:\\dev\\shop", "src/a.py"),
    ],
)
def test_the_name_of_a_file_on_another_machine(project, path, cwd, name):
    assert file_name_in(project, path, cwd=cwd) == name


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("sed -i '' 's/a/b/g' a.py b.py && make", ["a.py", "b.py"]),
        ("sed -n 1,5p a.py; cat b.py 2>/dev/null", []),
        ("cd web && git mv a.js b.js", ["web/a.js", "web/b.js"]),
        ("make && cd web && rm a.js /tmp/b", ["/tmp/b"]),
        ("rm -rf build; rm *.log; echo hi > $OUT; echo 'a > b'; echo x > /dev/null", []),
        ("cat > a.sh <<'EOF'\necho hi > b.txt\nrm c.txt\nEOF", ["a.sh"]),
        ("printf 'x\\n' >> \"notes.md\"", ["notes.md"]),
        (f"apply_patch <<'EOF'\n{PATCH}\nEOF", ["a.py", "b.py", "c d.md"]),
    ],
)
def test_the_files_that_a_command_plainly_changes(command, files):
    assert changed_files("Bash", {"command": command}) == files


def test_the_commands_list_chats_and_files(history, tmp_path):
    chat = edit(ClaudeChat().user("Fix refunds"), "/home/dev/shop/a.py").model("Done", gitBranch="vat")
    history.add(chat.write(tmp_path))
    db = "--db", str(tmp_path / "runs.db")
    listed = cli("runs", "chats", "--where", "file=a.py", *db).stdout.splitlines()[1]
    assert listed.split() == ["Fix", "refunds", "2026-03-01", "vat", "$0.0066", "1", "shop", chat.id]
    assert "Fix refunds (2026-03-01)" in cli("runs", "stats", "--by", "file", *db).stdout
    assert json.loads(cli("runs", "chats", "--json", *db).stdout)["chats"][0]["files"] == ["a.py"]
