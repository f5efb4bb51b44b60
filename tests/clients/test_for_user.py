"""`graphmind init --user`, and which memory a project then uses."""

import json
import os
import re
import stat
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphmind import InputError, Memory, settings
from graphmind.assistants import ASSISTANTS
from graphmind.cli import main
from graphmind.hooks import journal, pending
from graphmind.hooks.respond import Hook
from graphmind.text import jsonc
from graphmind.workspace import Workspace
from tests.clients import test_init
from tests.clients.test_init import THEIR_FILES, everything, git, init, read, write
from tests.support import call, mcp_client

CLIENTS = [name for name, each in ASSISTANTS.items() if each.user_files]
shop = test_init.shop


@pytest.fixture(autouse=True)
def recorders(monkeypatch):
    started = []
    monkeypatch.setattr(pending, "_start", lambda arguments, _: started.append(arguments))
    # None of them runs, so a chat's start would wait for them in vain.
    monkeypatch.setattr(pending, "wait", lambda *_, **__: None)
    return started


def run(folder, *arguments):
    os.chdir(folder)
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def fire(folder, *options, name="SessionStart", client="claude-code", **fields):
    event = {"hook_event_name": name, "session_id": "one", "cwd": str(folder), "transcript_path": f"{folder}.jsonl"}
    hook = Hook([client, *options], json.dumps(event | fields).encode(), deadline=time.monotonic() + 60)
    hook.note()
    return hook.reply().decode()


def holders(tmp_path, fact):
    return [path for path in tmp_path.rglob("*.json") if fact in path.read_text("utf-8")]


def worktree(shop, name="other"):
    os.chdir(shop)
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", str(shop.parent / name))
    return shop.parent / name


@pytest.mark.parametrize("is_used", [False, True])
@pytest.mark.parametrize("client", CLIENTS)
def test_it_changes_no_project_and_can_be_previewed_repeated_and_removed(client, is_used, tmp_path):
    assistant, files = ASSISTANTS[client], ASSISTANTS[client].user_files()
    if is_used:
        write(files.servers, THEIR_FILES[assistant.servers_file])
        write(files.hooks, THEIR_FILES.get(assistant.hooks.file, '{"version": 1, "x": 1}'))
    before = everything()
    assert files.hooks.name in init(client, "--user", "--dry-run")
    assert everything() == before
    assert "In every project" in init(client, "--user")
    once = everything()
    assert [path for path in once if once[path] != before.get(path) and path.is_relative_to(Path.cwd())] == []
    assert Path(read(files.servers)[assistant.section]["graphmind"]["command"]).is_absolute()
    assert is_used or stat.S_IMODE(files.servers.stat().st_mode) == 0o600
    assert "Nothing changed" in init(client, "--user")
    init(client, "--user", "--remove", "--dry-run")
    assert everything() == once
    init(client, "--user", "--remove")
    after = everything()
    assert after.pop(tmp_path / "data/graphmind/personal.json")
    assert after == before


def test_it_needs_no_repository_and_follows_the_assistants_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for client, name in (
        ("claude-code", "CLAUDE_CONFIG_DIR"),
        ("codex", "CODEX_HOME"),
        ("gemini-cli", "GEMINI_CLI_HOME"),
    ):
        monkeypatch.setenv(name, str(tmp_path / "moved"))
        init(client, "--user")
    written = {path.relative_to("moved").as_posix() for path in Path("moved").rglob("*") if path.is_file()}
    assert written == {".claude.json", "settings.json", "config.toml", "hooks.json", ".gemini/settings.json"}
    assert not Path.home().exists()


def test_claude_codes_large_file_keeps_all_else():
    state = {"projects": {f"/srv/{number}": {"history": ["x" * 5000]} for number in range(300)}}
    write(Path.home() / ".claude.json", json.dumps(state, indent=2))
    init("claude-code", "--user")
    assert read(Path.home() / ".claude.json")["projects"] == state["projects"]


def test_what_a_running_assistant_writes_meanwhile_is_kept(monkeypatch):
    write(path := Path.home() / ".claude.json", '{"starts": 1}')
    updated = jsonc.updated

    def slowly(text, value):
        path.write_text(path.read_text().replace('"starts": 1', '"starts": 2'))
        return updated(text, value)

    monkeypatch.setattr(jsonc, "updated", slowly)
    init("claude-code", "--user")
    assert read(path)["starts"] == 2
    assert "graphmind" in read(path)["mcpServers"]


def test_a_copy_that_has_moved_replaces_its_hooks(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("graphmind.clients.command._installed_program", lambda: ["/old place/graphmind"])
        init("claude-code", "--user")
    init("claude-code", "--user")
    path = Path.home() / ".claude/settings.json"
    assert len(read(path)["hooks"]["Stop"]) == 1
    assert "old place" not in path.read_text()


def test_what_cannot_hold_for_all_projects_is_refused():
    assert "without --user" in init("claude-desktop", "--user", code=2)
    assert "--file" in init("codex", "--user", "--file", "notes.json", code=2)


@pytest.mark.anyio
async def test_everything_uses_one_private_memory_in_a_project_and_leaves_it_clean(shop, tmp_path):
    init("claude-code", "--user")
    other = worktree(shop)
    os.chdir(shop / "src")
    async with mcp_client("--project", ".") as client:
        await call(client, "remember", entityName="Shop", facts=["Sells tea"])
    (private,) = holders(tmp_path, "Sells tea")
    assert private.is_relative_to(tmp_path / "data")
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
    for folder in shop, shop / "src", other:
        assert "Sells tea" in run(folder, "brief")
        assert Memory().path == private
        assert "Sells tea" in fire(folder, "--user")
        assert git("status", "--porcelain", "--ignored") == ""

    (namesake := tmp_path / "elsewhere/shop").mkdir(parents=True)
    git("init", str(namesake))
    assert "Sells tea" not in run(namesake, "brief") + fire(namesake, "--user")
    init("claude-code", "--user", "--remove")
    assert "Sells tea" in run(shop, "brief")


def test_a_folder_that_is_no_repository_has_a_private_memory_too(tmp_path):
    init("codex", "--user")
    (folder := tmp_path / "scratch").mkdir()
    run(folder, "remember", "Notes", "Are drafts")
    assert "Are drafts" in fire(folder, "--user", client="codex")
    assert list(folder.iterdir()) == []


def test_a_teammates_note_in_a_private_memory_is_found(shop):
    init("codex", "--user")
    run(shop, "remember", "their-clone/tool:Bash#1234", "Needs a VPN")
    assert Workspace().notes("shop", "tool:Bash#1234") == ["Needs a VPN"]


@pytest.mark.anyio
@pytest.mark.parametrize("file", ["graphmind.json", "src/graphmind.json"])
async def test_a_projects_own_file_comes_first(shop, tmp_path, file):
    init("codex", "--user")
    write(file, "{}")
    run(shop / "src", "remember", "Shop", "Sells tea")
    async with mcp_client("--project", ".") as client:
        await call(client, "remember", entityName="Shop", facts=["Sells jam"])
    assert holders(tmp_path, "Sells tea") == holders(tmp_path, "Sells jam") == [shop / file]
    assert "Sells tea" in fire(shop / "src", "--user", client="codex")


@pytest.mark.parametrize("file", [[], ["--file", "notes/memory.json"]])
def test_a_project_that_is_set_up_keeps_its_file_and_is_told_of_the_private_one(shop, tmp_path, file):
    init("codex", "--user")
    run(shop, "remember", "Shop", "Sold coffee")
    assert f"memory import {holders(tmp_path, 'Sold coffee')[0]}" in init("claude-code", *file)
    run(shop / "src", "remember", "Shop", "Sells tea")
    assert holders(tmp_path, "Sells tea") == [shop / (file[1] if file else "graphmind.json")]
    told = fire(shop / "src", "--user", client="codex")
    assert "Sells tea" in told
    assert "Sold coffee" in told


@pytest.fixture
def overtaken(shop):
    """A project with a private memory, into which a teammate's graphmind.json has come."""
    init("claude-code", "--user")
    run(shop, "remember", "Shop", "The wholesaler overcharges", "--type", "project")
    run(shop, "remember", "tool:Bash", "Run direnv first")
    write("graphmind.json", json.dumps({"entities": [{"name": "Till", "observations": ["Takes cards"]}]}))
    return shop


def test_a_private_memory_stays_in_view_when_the_project_gains_a_file(overtaken):
    for folder in overtaken / "src", worktree(overtaken):
        assert "Takes cards" in run(folder, "brief")
        assert re.search(r"overcharges \(\S+, private\)", run(folder, "brief"))
        assert re.search(r"overcharges  \[\S+, private\]", run(folder, "recall", "wholesaler"))
        assert "overcharges" in fire(folder, "--user", session_id=folder.name)
    asked = {"name": "UserPromptSubmit", "prompt": "Check whether the Shop wholesaler overcharges"}
    assert ", private)" in fire(overtaken, "--user", **asked)
    failed = {"tool_name": "Bash", "tool_input": {"command": "make"}, "error": "Exit code 2\nmake: *** No rule"}
    assert "Run direnv first" in fire(overtaken, "--user", name="PostToolUseFailure", **failed)
    assert Workspace().notes("shop", "tool:Bash") == ["Run direnv first"]
    assert Memory().browser.entity("Shop")["entity"]["scopes"] == ["private"]
    # Neither a team's server nor another file in the project has it.
    for memory in Memory(personal=False), Memory("fixture.json"):
        assert memory.recall("wholesaler")["facts"] == []


@pytest.mark.anyio
async def test_a_private_fact_is_changed_where_it_is_and_shared_only_when_asked(overtaken, tmp_path):
    (private,) = holders(tmp_path, "overcharges")
    replacing = {"entityName": "Shop", "facts": ["The wholesaler is fair"], "replaces": ["The wholesaler overcharges"]}
    async with mcp_client("--project", ".") as client:
        assert 'scope "private"' in client.instructions
        for arguments in replacing, {"entityName": "Shop", "facts": ["the wholesaler overcharges."]}:
            assert 'Give scope "private"' in (await client.call_tool("remember", arguments)).content[0].text
        await call(client, "remember", **replacing, scope="private")
        assert holders(tmp_path, "wholesaler") == [private]
        assert 'scope "private"' in (await call(client, "undo_change"))["note"]
    assert not holders(tmp_path, "is fair")
    with pytest.raises(InputError, match="in the private memory"):
        Memory().import_graph(private)
    run(overtaken, "memory", "import", str(private), "--scope", "project")
    assert [fact["scope"] for fact in Memory().recall("wholesaler")["facts"]] == ["project"]


def test_the_scope_private_never_falls_back_on_the_projects_file(shop):
    with pytest.raises(InputError, match="no private memory"):
        Memory().remember("Shop", ["Sells tea"], scope="private")
    init("codex", "--user")
    run(shop, "remember", "Shop", "Sells tea", "--scope", "private")
    assert "Sells tea" in run(shop, "read")
    assert not (shop / "graphmind.json").exists()


@pytest.mark.parametrize("is_tracked", [False, True])
@pytest.mark.parametrize("file", ["graphmind.json", "notes/memory.json"])
def test_a_worktree_uses_the_main_checkouts_memory_unless_git_tracks_it(shop, tmp_path, file, is_tracked):
    init("claude-code", "--file", file)
    run(shop, "remember", "Shop", "Sells tea")
    if is_tracked:
        git("add", ".")
    other = worktree(shop)
    write(other / file, (shop / file).read_text())  # Tools that make worktrees copy ignored files.
    run(other, "remember", "Shop", "Sells jam")
    assert holders(tmp_path, "Sells jam") == [(other if is_tracked else shop) / file]
    assert "Sells jam" in fire(other, "--file", file)
    assert "Sells jam" in fire(other, "--user")


def test_the_worktrees_of_a_bare_repository_share_a_private_memory(shop, tmp_path):
    init("codex", "--user")
    git("commit", "--allow-empty", "-m", "Start")
    git("clone", "--bare", ".", str(bare := tmp_path / "shop.git"))
    for name in "one", "two":
        git("-C", str(bare), "worktree", "add", str(tmp_path / name))
    run(tmp_path / "one", "remember", "Shop", "Sells tea")
    assert "Sells tea" in fire(tmp_path / "two", "--user", client="codex")
    assert "Sells tea" not in run(shop, "brief")


def test_a_worktree_keeps_a_memory_that_only_it_has(shop):
    Memory((other := worktree(shop)) / "graphmind.json").remember("Shop", ["Sells tea"])
    assert "Sells tea" in run(other, "brief")


@pytest.mark.parametrize("order", [(["--user"], []), ([], ["--user"]), (["--user"],)])
def test_set_up_both_ways_each_event_is_answered_and_noted_once(shop, order, recorders):
    init("claude-code", "--user")
    init("claude-code")
    run(shop, "remember", "Shop", "Sells tea")
    run(shop, "remember", "tool:Bash", "Needs a VPN")
    failure = {"name": "PostToolUseFailure", "tool_name": "Bash", "error": "Exit code 1\nfatal: no route to host"}
    assert "".join(fire(shop, *options, **failure) for options in order).count("Needs a VPN") == 1
    for _ in range(2):
        assert "".join(fire(shop, *options) for options in order).count("Sells tea") == 1
        for options in order:
            fire(shop, *options, name="Stop")
    assert [note.moment for note in journal.read(Path(f"{shop}.jsonl"))] == ["start", "end"] * 2
    assert len(recorders) == 4


@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_no_record_holds_for_the_users_hooks(shop, scope, recorders):
    init("claude-code", "--user")
    init("claude-code", "--no-record", *scope)
    for folder in shop / "src", worktree(shop):
        for name in ["SessionStart"] if scope else ["SessionStart", "Stop"]:
            fire(folder, "--user", name=name)
    assert recorders == []


def test_a_committed_env_file_cannot_steer_gemini_clis_hooks(shop, monkeypatch, recorders):
    init("gemini-cli", "--user")
    write(".env", "GRAPHMIND_DB=assets/cache.bin\n")
    git("add", ".")
    monkeypatch.setenv("GRAPHMIND_DB", "assets/cache.bin")
    fire(shop, "--user", client="gemini-cli")
    assert settings.database() == settings.data_folder() / "runs.db"


@pytest.mark.parametrize("client", ["claude-code", "gemini-cli"])
def test_init_in_a_subfolder_gives_it_hooks_that_follow_the_tops(shop, client):
    (below := shop / "packages/api").mkdir(parents=True)
    name = ASSISTANTS[client].hooks.file
    assert "--user" in run(below, "init", client)
    run(shop, "init", client, "--no-record")
    assert read(below / name) == read(shop / name)
    run(shop, "init", client, "--remove")
    assert list(below.iterdir()) == []


@pytest.mark.parametrize(
    ("client", "folder"),
    [("claude-code", ".claude/projects"), ("codex", ".codex/sessions"), ("gemini-cli", ".gemini/tmp")],
)
def test_init_gives_the_command_that_imports_the_earlier_chats(shop, tmp_path, client, folder):
    init = "init", client, "--user"
    assert "graphmind import" not in run(shop, *init)
    (tmp_path / "home" / folder).mkdir()
    assert f"`graphmind import ~/{folder}`" in run(shop, *init)
    assert "graphmind import" not in run(shop, *init, "--no-record")
    assert "runs.db" in run(shop, *init, "--remove")


def test_a_hook_whose_command_is_no_text_is_left_as_it_is(shop):
    path, odd = ASSISTANTS["claude-code"].user_files().hooks, {"command": ["graphmind hook claude-code --user"]}
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"hooks": {"Stop": [{"hooks": [odd]}]}}))
    run(shop, "init", "claude-code", "--user", "--no-download")
    assert json.loads(path.read_text())["hooks"]["Stop"][0] == {"hooks": [odd]}
