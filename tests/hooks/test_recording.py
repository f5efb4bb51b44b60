"""Which turns the hooks store: all that they should, and never one that was deleted or made with recording off."""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from unittest.mock import Mock

import pytest

from graphmind.hooks import pending, recorder, state, witness
from graphmind.hooks.respond import Hook
from graphmind.record import outer_run
from tests.release.freeze import RELEASED
from tests.support import cli, cli_json, eventually
from tests.transcripts.history import REFUND, ClaudeChat, History, moment, write_lines

DISABLED = {"GRAPHMIND_DISABLED": "1"}
ALL_EVENTS = "SessionStart", "UserPromptSubmit", "Stop", "SessionEnd"


class Assistant:
    """Claude Code in a repository that is set up. Its hooks and their recorders run in this process, to their end."""

    def __init__(self, shop, monkeypatch):
        self.shop, self._monkeypatch = shop, monkeypatch
        self.folder = Path.home() / ".claude/projects/-shop"

    def new_chat(self):
        return ClaudeChat(cwd=str(self.shop.folder))

    def fire(self, name, path, env=None, client="claude-code"):
        with self._monkeypatch.context() as patched:
            patched.setattr(pending, "_start", lambda arguments, _: recorder.main(list(map(str, arguments))))
            patched.setattr(recorder, "_SETTLE_SECONDS", 0)
            for variable, value in (env or {}).items():
                patched.setenv(variable, value)
            Hook([client], self.shop.event(name, transcript_path=str(path)).encode(), deadline=0).note()

    def turn(self, chat, prompt, env=None, heard=ALL_EVENTS):
        """Starts or resumes a chat for one turn. Only the `heard` events reach the hook."""
        path = self.folder / f"{chat.id}.jsonl"
        for name in ALL_EVENTS:
            if name == "Stop":
                chat.user(prompt).bash("ls").model("Done").write(self.folder)
            if name in heard:
                self.fire(name, path, env)
        return path

    def stored(self):
        history = History(os.environ["GRAPHMIND_DB"])
        try:
            return sorted(run.question or "" for run in history.turns())
        finally:
            history.close()


@pytest.fixture
def repository(shop, monkeypatch):
    monkeypatch.chdir(shop.folder)
    subprocess.run(["git", "init", "-q"], check=True)
    return Assistant(shop, monkeypatch)


@pytest.fixture
def claude(repository):
    cli("init", "claude-code")
    time.sleep(0.02)
    return repository


def delete(question):
    (id,) = (run["id"] for run in cli_json("runs", "list", "--json")["runs"] if run["question"] == question)
    cli("runs", "delete", id)


def fork_of(chat):
    fork = ClaudeChat(cwd=chat.cwd)
    fork.lines = [line | {"sessionId": fork.id} for line in chat.lines]
    return fork


def test_a_deleted_turn_comes_back_only_by_an_import(db, claude):
    chat = claude.new_chat()
    claude.turn(chat, "One")
    path = claude.turn(chat, "Two")
    delete("Two")
    claude.fire("SessionEnd", chat.line("system").write(claude.folder))
    assert claude.stored() == ["One"]
    claude.turn(chat, "Three")
    claude.turn(fork_of(chat), "Four")
    chat.lines[0]["rewritten"] = True
    claude.turn(chat, "Five")
    assert claude.stored() == ["Five", "Four", "One", "Three"]
    assert "Left out 1 turn that you removed" in cli("import", claude.folder).stderr
    assert "Two" not in claude.stored()
    assert "Brought back 1 turn" in cli("import", path).stderr
    assert "Two" in claude.stored()


def test_a_turn_that_was_deleted_before_the_upgrade_stays_deleted(claude):
    chat = claude.new_chat()
    claude.turn(chat, "One")
    claude.turn(chat, "Two")
    with closing(sqlite3.connect(os.environ["GRAPHMIND_DB"])) as today:
        bookmarks = today.execute("select * from bookmarks").fetchall()
    # To release 1.1, bookmarks whose runs are not there.
    shutil.copyfile(RELEASED / "runs-1.1/runs.db", os.environ["GRAPHMIND_DB"])
    with closing(sqlite3.connect(os.environ["GRAPHMIND_DB"])) as old, old:
        old.executemany("insert into bookmarks values (?, ?)", bookmarks)
    claude.turn(chat, "Three")
    assert {"One", "Two", "Three"}.intersection(claude.stored()) == {"Three"}


def test_the_next_chat_does_not_fill_a_new_database_with_old_chats(claude):
    claude.turn(claude.new_chat(), "Old")
    Path(os.environ["GRAPHMIND_DB"]).unlink()
    claude.turn(claude.new_chat(), "New")
    assert claude.stored() == ["New"]


def test_graphmind_disabled_records_nothing(claude):
    claude.turn(claude.new_chat(), "Secret", DISABLED)
    assert not Path(os.environ["GRAPHMIND_DB"]).exists()
    assert [path for path in state.folder().iterdir() if b"Secret" in path.read_bytes()] == []


@pytest.mark.parametrize("heard", [ALL_EVENTS, *([name] for name in ALL_EVENTS)])
def test_a_turn_made_with_recording_off_is_never_stored(claude, heard):
    chat = claude.new_chat()
    claude.turn(chat, "Before")
    claude.turn(chat, "Secret", DISABLED, heard)
    claude.turn(claude.new_chat(), "Other")
    claude.turn(fork_of(chat), "Fork")
    claude.turn(chat, "Resumed")
    assert claude.stored() == ["Before", "Fork", "Other", "Resumed"]
    assert "Left out 1 turn that was made under" in cli("import", claude.folder, "--db", "new.db").stderr
    assert cli_json("runs", "list", "--json", "--db", "new.db")["total"] == 4


@pytest.mark.parametrize("heard", [ALL_EVENTS, ["SessionStart"]])
@pytest.mark.parametrize("then", ["resumed", "forked", "imported"])
def test_a_hidden_turn_whose_recorder_was_killed_is_stored_hidden(claude, monkeypatch, heard, then):
    chat = claude.new_chat()
    claude.turn(chat, "Before")
    with monkeypatch.context() as killed:
        killed.setattr(recorder, "main", lambda _: None)
        claude.turn(chat, "Secret", {"GRAPHMIND_HIDE_INPUTS": "1"}, heard)
        claude.turn(chat, "Asked", {"GRAPHMIND_HIDE_OUTPUTS": "1"}, heard)
    if then == "imported":
        cli("import", claude.folder)
    else:
        claude.turn(chat if then == "resumed" else fork_of(chat), "After")
    with closing(History(os.environ["GRAPHMIND_DB"])) as history:
        said = {(each.input, each.output) for each in history.executions("agent")} - {("After", "Done")}
        assert said == {("Before", "Done"), (None, "Done"), ("Asked", None)}
        assert "Secret" not in str(history.executions())
    assert then == "imported" or "After" in claude.stored()


def chat_of_now(claude, seconds=0):
    chat = claude.new_chat()
    chat.start = time.time() + seconds - datetime.fromisoformat(moment(0)).timestamp()
    return chat


def test_its_server_keeps_such_a_turn_out_when_every_hook_is_killed(claude, tmp_path):
    chat, earlier = chat_of_now(claude, -10), chat_of_now(claude, -600)
    elsewhere = ClaudeChat(cwd=str(tmp_path), start=chat.start)
    claude.turn(chat, "Before")
    server = [sys.executable, "-m", "graphmind", "mcp", "--project", "."]
    subprocess.run(server, cwd="src", env=os.environ | DISABLED, stdin=subprocess.DEVNULL, check=True)
    claude.turn(chat, "Secret", heard=[])
    claude.turn(chat_of_now(claude), "Secret chat", heard=[])
    claude.turn(earlier, "Missed earlier", heard=[])
    claude.turn(elsewhere, "Another project", heard=[])
    for name in "UserPromptSubmit", "Stop":
        claude.turn(chat_of_now(claude), f"Meanwhile {name}", heard=[name])
    claude.turn(fork_of(chat), "Fork")
    claude.turn(chat, "Resumed", heard=["Stop"])
    wanted = ["Before", "Fork", "Meanwhile Stop", "Meanwhile UserPromptSubmit", "Missed earlier", "Resumed"]
    assert claude.stored() == wanted
    assert "Left out 2 turns that were made under" in cli("import", claude.folder, "--db", "new.db").stderr
    assert cli_json("runs", "list", "--json", "--db", "new.db")["total"] == len([*wanted, "Another project"])


def test_its_server_keeps_a_turn_hidden_when_every_hook_is_killed(claude):
    server, hidden = [sys.executable, "-m", "graphmind", "mcp", "--project", "."], {"GRAPHMIND_HIDE_INPUTS": "1"}
    subprocess.run(server, env=os.environ | hidden, stdin=subprocess.DEVNULL, check=True)
    ((_, _, start, end),) = witness.periods()
    claude.turn(chat_of_now(claude, (start + end) / 2 - time.time()), "Secret", heard=[])
    claude.turn(chat_of_now(claude), "Meanwhile")
    assert claude.stored() == ["", "Meanwhile"]


def test_such_a_turn_stays_out_after_a_month_and_from_a_moved_transcript(claude):
    chat = claude.new_chat()
    path = claude.turn(chat, "Secret", DISABLED)
    (checkpoint := state.of_chat(path, state.CHECKPOINT)).touch()
    for each in state.folder().iterdir():
        os.utime(each, (0, 0))
    state.remove_old()
    assert not checkpoint.exists()
    path.unlink()
    claude.folder = claude.folder.with_name("-moved")
    claude.turn(chat, "Resumed", heard=["Stop"])
    assert claude.stored() == ["Resumed"]


def test_such_a_turn_stays_out_of_a_chat_that_is_one_json_object(claude, tmp_path):
    path, messages = tmp_path / "session.json", []
    for prompt, env in ("Before", None), ("Secret", DISABLED), ("Resumed", None):
        claude.fire("SessionStart", path, env, "gemini-cli")
        messages.append({"id": f"asked-{prompt}", "type": "user", "content": prompt})
        messages.append({"id": f"answered-{prompt}", "type": "gemini", "content": "Done", "model": "gemini-2.5-flash"})
        path.write_text(json.dumps({"sessionId": "one", "projectHash": "a", "messages": messages}, indent=2))
        claude.fire("AfterAgent", path, env, "gemini-cli")
    assert claude.stored() == ["Before", "Resumed"]


@pytest.mark.parametrize("heard", [[], ["SessionStart"], ["UserPromptSubmit"]])
def test_the_next_chat_finds_the_turns_whose_hooks_did_not_get_through(claude, heard):
    recorded = claude.new_chat()
    claude.turn(recorded, "Recorded")
    claude.turn(recorded, "Its last turn", heard=[])
    for number in range(3):
        claude.turn(claude.new_chat(), f"Lost {number}", heard=heard)
    claude.fire("SessionStart", claude.folder / "next.jsonl")
    assert claude.stored() == ["Its last turn", "Lost 0", "Lost 1", "Lost 2", "Recorded"]


@pytest.mark.parametrize(("client", "kept_in"), [("codex", ".codex/sessions"), ("gemini-cli", ".gemini/tmp")])
def test_the_other_assistants_next_chats_find_them_too(repository, client, kept_in):
    cli("init", client)
    time.sleep(0.02)
    folder = shutil.copytree(REFUND / client, Path.home() / kept_in)
    (path,) = folder.rglob("*.jsonl")
    path.write_text(path.read_text("utf-8").replace("/home/dev/shop", str(repository.shop.folder)), "utf-8")
    (folder / "shop/chats").mkdir(parents=True, exist_ok=True)
    (folder / "shop/.project_root").write_text(str(repository.shop.folder))
    next_chat = (
        folder / {"codex": "2027/01/01/rollout-next.jsonl", "gemini-cli": "shop/chats/session-next.jsonl"}[client]
    )
    repository.fire("SessionStart", next_chat, client=client)
    assert repository.stored()


def test_the_next_chat_leaves_alone_what_was_not_meant_to_be_recorded(repository, tmp_path):
    claude = repository
    claude.turn(claude.new_chat(), "Before init", heard=[])
    cli("init", "claude-code")
    claude.turn(ClaudeChat(cwd=str(tmp_path)), "Another folder", heard=[])
    claude.turn(ClaudeChat(cwd=str(claude.shop.folder / "src")), "A folder with no hooks", heard=[])
    claude.turn(claude.new_chat(), "Recorded")
    outer = outer_run.variables(Mock(trace="a" * 32, id="b" * 16, app="claude"), False)
    claude.turn(claude.new_chat(), "Inside graphmind record", outer)
    claude.turn(claude.new_chat(), "To be stored without inputs", {"GRAPHMIND_HIDE_INPUTS": "1"}, ["SessionStart"])
    claude.turn(claude.new_chat(), "For another database", {"GRAPHMIND_DB": "other.db"}, ["SessionStart"])
    claude.turn(claude.new_chat(), "Secret and unheard", DISABLED, heard=[])
    time.sleep(0.02)
    claude.turn(claude.new_chat(), "Secret", DISABLED)
    claude.fire("SessionStart", claude.folder / "next.jsonl")
    assert claude.stored() == ["Recorded"]


def test_after_init_user_the_next_chat_finds_those_of_subfolders_and_before_any_hook_ran(repository, tmp_path):
    claude = repository
    claude.turn(claude.new_chat(), "Before init", heard=[])
    cli("init", "claude-code", "--user")
    time.sleep(0.02)
    claude.turn(ClaudeChat(cwd=str(claude.shop.folder / "src")), "Below", heard=[])
    claude.turn(ClaudeChat(cwd=str(tmp_path)), "Another folder", heard=[])
    claude.fire("SessionStart", claude.folder / "next.jsonl")
    assert claude.stored() == ["Below"]


def test_no_record_holds_at_the_start_of_a_chat_also_when_a_teammate_chose_it(claude):
    settings = Path(".claude/settings.json")
    recording = settings.read_text()
    hooks = json.loads(recording)["hooks"]
    others = {"Stop": [{"hooks": [{"type": "command", "command": "notify"}]}]}
    kept = {name: each for name, each in hooks.items() if not re.match("Stop|SessionEnd", name)}
    write_lines(settings, [{"hooks": kept | others}])
    for prompt in "One", "Two":
        claude.turn(claude.new_chat(), prompt, heard=ALL_EVENTS[:2])
    settings.write_text(recording)
    claude.turn(claude.new_chat(), "Three")
    assert claude.stored() == ["Three"]


def test_a_hook_whose_time_is_up_still_has_its_turn_recorded(claude):
    path = claude.turn(claude.new_chat(), "Late", heard=[])
    late = "from graphmind.hooks import process; process.SECONDS = 0.01; process.run(['claude-code'])"
    Path("event").write_text(claude.shop.event("Stop", transcript_path=str(path)))
    with Path("event").open() as event:
        subprocess.run([sys.executable, "-c", late], stdin=event, check=True)
    assert eventually(claude.stored, seconds=120) == ["Late"]
