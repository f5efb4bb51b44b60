"""`graphmind init`, in a scratch repository and home."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphmind.assistants import ASSISTANTS
from graphmind.cli import main
from graphmind.text import jsonc
from tests.support import call, cli, mcp_client

OTHER_HOOK = '{"hooks": [{"type": "command", "command": "notify"}]}'
SERVERS = (
    '\ufeff{\r\n\t// Ours\r\n\t"%s": {\r\n\t\t"docs": { "url": "https://example.com" }, // the wiki\r\n\t},\r\n}\r\n'
)
HOOKS = f"""{{
    "model": "x",
    "hooks": {{
        "SessionStart": [
            {OTHER_HOOK}
        ]
    }}
}}"""
THEIR_FILES = {
    ".mcp.json": SERVERS % "mcpServers",
    ".claude/settings.json": HOOKS,
    ".cursor/mcp.json": SERVERS % "mcpServers",
    ".cursor/hooks.json": '{"version": 1, "hooks": {"sessionStart": [{"command": "notify"}]}}',
    ".vscode/mcp.json": SERVERS % "servers",
    ".gemini/settings.json": HOOKS,
    ".codex/config.toml": '\ufeff# Ours\r\nmodel = "x"\r\n\r\n[mcp_servers.docs]\r\nurl = "u" # wiki\r\n',
    ".codex/hooks.json": HOOKS,
    ".gitattributes": "*.png binary\r\n",
    "../home/.codex/config.toml": 'model = "x"\n\n[hooks.state."theirs:stop:0:0"]\ntrusted_hash = "sha256:1"\n',
}


@pytest.fixture(autouse=True)
def shop(scratch_home, tmp_path, monkeypatch):
    for name in ("CODEX_HOME", "XDG_CONFIG_HOME", "GIT_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    (tmp_path / "shop/src").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "shop")
    git("init")
    return tmp_path / "shop"


def git(*arguments):
    command = ["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def init(*arguments, code=0):
    result = CliRunner().invoke(main, ["init", *arguments], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def read(name):
    text = Path(name).read_bytes().decode()
    return tomllib.loads(text.lstrip("\ufeff")) if str(name).endswith(".toml") else jsonc.loads(text)


def everything():
    return {path: path.read_bytes() for path in Path.cwd().parent.rglob("*") if path.is_file()}


@pytest.fixture(params=["new", "used"])
def before(request, shop):
    for name, text in THEIR_FILES.items() if request.param == "used" else ():
        write(name, text)
    return everything()


@pytest.mark.parametrize("client", ASSISTANTS)
def test_the_second_time_changes_nothing(client, before):
    init(client)
    once = everything()
    assert once != before
    assert "Nothing changed" in init(client)
    assert everything() == once


@pytest.mark.parametrize("client", ASSISTANTS)
def test_remove_gives_every_file_back_and_keeps_the_personal_memory(client, before, tmp_path):
    init(client)
    init(client, "--remove")
    after = everything()
    assert after.pop(tmp_path / "data/graphmind/personal.json")
    assert after == before


@pytest.mark.parametrize("client", ASSISTANTS)
def test_a_dry_run_names_the_files_and_writes_none(client, before):
    assert ".gitattributes" in init(client, "--dry-run")
    assert everything() == before


@pytest.mark.parametrize("on_path", [True, False])
def test_no_committed_file_names_this_machine(on_path, tmp_path, monkeypatch):
    if not on_path:
        monkeypatch.setattr("shutil.which", lambda _: None)
    for client in ASSISTANTS:
        init(client)
    committed = "".join(Path(name).read_text() for name in git("ls-files", "--others").split())
    assert "graphmind hook codex" in committed
    assert str(tmp_path) not in committed
    assert sys.prefix not in committed


def test_without_graphmind_on_the_path_git_starts_this_copy(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda _: None)
    assert "not on your PATH" in init("claude-code")
    server = read(".mcp.json")["mcpServers"]["graphmind"]
    assert [server["command"], *server["args"][:2]] == ["git", "graphmind", "mcp"]
    assert git("graphmind", "--version").startswith("graphmind 1")


def test_other_servers_and_hooks_stay():
    for name, text in THEIR_FILES.items():
        write(name, text)
    init("claude-code")
    assert list(read(".mcp.json")["mcpServers"]) == ["docs", "graphmind"]
    theirs, ours = read(".claude/settings.json")["hooks"]["SessionStart"]
    assert theirs == json.loads(OTHER_HOOK)
    assert ours["hooks"][0]["command"].startswith("graphmind hook claude-code")


def test_it_says_that_turns_are_recorded_and_where(tmp_path):
    assert f"Each turn is recorded in {tmp_path / 'runs.db'}" in init("gemini-cli")


def test_no_record_takes_the_recording_hooks_out():
    init("claude-code")
    assert "not recorded" in init("claude-code", "--no-record")
    hooks = read(".claude/settings.json")["hooks"]
    assert list(hooks) == ["SessionStart", "UserPromptSubmit", "PostToolUseFailure", "PostToolUse"]
    assert hooks["PostToolUse"][0]["matcher"] == "Bash|PowerShell"


@pytest.mark.parametrize(
    ("client", "name", "content", "reason"),
    [
        ("claude-code", ".mcp.json", '{\n"mcpServers": {', "line 2"),
        ("claude-code", ".mcp.json", "[]", "JSON object"),
        ("claude-code", ".mcp.json", '{"mcpServers": []}', '"mcpServers" is not'),
        ("claude-code", ".claude/settings.json", '{"hooks": {"Stop": "x"}}', '"Stop" is not a list'),
        ("gemini-cli", ".gemini/settings.json", '{"hooks": []}', '"hooks" is not'),
        ("gemini-cli", ".gemini/settings.json", '{"mcpServers": []}', '"mcpServers" is not'),
        ("vscode", ".vscode/mcp.json", "{}".encode("utf-16"), "not UTF-8"),
        ("codex", ".codex/config.toml", "[a\n", "not valid TOML"),
        ("codex", ".codex/config.toml", "a = 1\na = 2\n", "not valid TOML"),
    ],
)
def test_a_file_that_cannot_be_understood_is_left_alone_and_the_rest_is_done(client, name, content, reason):
    write(name, content)
    saved = Path(name).read_bytes()
    output = init(client, code=1)
    assert f"{name} was left alone" in output
    assert reason in output
    assert Path(name).read_bytes() == saved
    assert Path(".gitattributes").exists()


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { docs = { url = "u" } }\n',
        'mcp_servers.docs.url = "u"\nmodel = "x"\n',
        '[mcp_servers.docs]\nurl = "u"',
    ],
)
def test_every_way_to_write_a_toml_table_takes_the_server(text):
    write(".codex/config.toml", text)
    before = read(".codex/config.toml")
    init("codex")
    after = read(".codex/config.toml")
    assert after["mcp_servers"].pop("graphmind")["command"] == "graphmind"
    assert after == before


@pytest.mark.parametrize("ending", ["", "\n", "\n\n"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".codex/config.toml", 'model = "x"'),
        (".codex/config.toml", '[mcp_servers.docs]\nurl = "u" # wiki'),
        ("../home/.codex/config.toml", 'model = "x"'),
        (".gitattributes", "*.png binary"),
    ],
)
def test_a_file_ends_as_it_did_once_the_set_up_is_removed(name, text, ending):
    write(name, text + ending)
    init("codex")
    assert Path(name).read_text() != text + ending
    init("codex", "--remove")
    assert Path(name).read_text() == text + ending


def test_a_link_stays_a_link_and_its_file_keeps_its_mode(tmp_path):
    write(target := tmp_path / "dotfiles/mcp.json", "{}")
    target.chmod(0o600)
    Path(".mcp.json").symlink_to(target)
    init("claude-code")
    assert Path(".mcp.json").is_symlink()
    assert "graphmind" in read(target)["mcpServers"]
    assert target.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("option", [[], ["--remove"]])
def test_a_server_that_the_user_set_up_is_theirs(option):
    write(".mcp.json", text := '{"mcpServers": {"graphmind": {"url": "https://example.com/mcp"}}}')
    init("claude-code", *option)
    assert Path(".mcp.json").read_text() == text


def test_options_that_the_user_added_stay():
    init("gemini-cli")
    path = Path(".gemini/settings.json")
    edited = (
        path.read_text().replace('"."', '".", "--read-only"').replace("hook gemini-cli", "hook gemini-cli --port 5")
    )
    path.write_text(edited)
    init("gemini-cli")
    assert path.read_text() == edited


def test_codex_gets_approval_only_for_the_hooks_that_init_wrote(shop):
    write(".codex/hooks.json", HOOKS)
    init("codex")
    path = Path(".codex/hooks.json")
    approved = read("../home/.codex/config.toml")["hooks"]["state"]
    assert [key for key in approved if "session_start" in key] == [f"{shop / path}:session_start:1:0"]
    path.write_text(path.read_text().replace("; exit 0", "; other"))
    assert "Review them" in init("codex")
    assert read("../home/.codex/config.toml")["hooks"]["state"] == approved


@pytest.mark.parametrize("edit", ["; exit 0", "; other"])
def test_removing_from_codex_withdraws_the_approvals_whatever_the_hooks_options(edit):
    settings = "../home/.codex/config.toml"
    write(settings, THEIR_FILES[settings])
    init("codex", "--file", "notes/memory.json")
    path = Path(".codex/hooks.json")
    path.write_text(path.read_text().replace("; exit 0", edit))
    init("codex", "--remove")
    assert Path(settings).read_text() == THEIR_FILES[settings]


def test_a_codex_hook_that_was_added_after_graphminds_keeps_its_approval(shop):
    init("codex")
    path, settings = Path(".codex/hooks.json"), Path("../home/.codex/config.toml")
    found = read(path)
    found["hooks"]["SessionStart"] += [json.loads(OTHER_HOOK), json.loads(OTHER_HOOK)]
    path.write_text(json.dumps(found))
    key = f"{shop / path}:session_start:%d:0"
    first, second = 'trusted_hash = "sha256:1"', 'trusted_hash = "sha256:2"\nenabled = false'
    write(settings, f'{settings.read_text()}[hooks.state."{key % 1}"]\n{first}\n[hooks.state."{key % 2}"]\n{second}\n')
    init("codex", "--remove")
    assert read(settings)["hooks"]["state"] == {key % 0: tomllib.loads(first), key % 1: tomllib.loads(second)}


def test_claude_desktop_gets_full_paths_and_another_repository_does_not_remove_them(shop, monkeypatch):
    init("claude-desktop")
    monkeypatch.chdir("src")
    git("init")
    init("claude-desktop", "--remove")
    server = read(ASSISTANTS["claude-desktop"].servers_file())["mcpServers"]["graphmind"]
    assert Path(server["command"]).is_absolute()
    assert server["args"][-2:] == ["--project", str(shop)]


@pytest.mark.parametrize("name", ["graphmind.json", "memory.jsonl"])
def test_the_commands_use_the_file_that_claude_desktop_was_given(name, shop, monkeypatch):
    init("claude-desktop", "--file", name)
    monkeypatch.chdir("src")
    cli("remember", "Shop", "Sells anvils")
    assert "Sells anvils" in (shop / name).read_text()


def test_the_merge_driver_stays_while_another_client_is_set_up():
    init("codex")
    init("cursor")
    init("codex", "--remove")
    assert "memory merge" in git("config", "merge.graphmind.driver")


@pytest.mark.parametrize("file", ["graphmind.json", "src/our notes [1].json"])
def test_two_branches_facts_are_merged(file):
    init("claude-code", "--file", file)
    git("add", ".")
    git("commit", "-m", "Start")
    for branch in ("one", "two"):
        git("checkout", "-b", branch, *(["one~1"] if branch == "two" else []))
        CliRunner().invoke(main, ["remember", branch, "Is a branch", "--file", file])
        git("add", ".")
        git("commit", "-m", branch)
    git("merge", "one")
    assert {entity["name"] for entity in read(file)["entities"]} == {"one", "two"}


@pytest.mark.anyio
async def test_the_server_started_in_a_subfolder_uses_the_projects_file_and_the_personal_one(shop, monkeypatch):
    monkeypatch.chdir("src")
    init("claude-code")
    async with mcp_client(*read(shop / ".mcp.json")["mcpServers"]["graphmind"]["args"][1:]) as client:
        await call(client, "remember", entityName="Shop", facts=["Sells tea"])
        await call(client, "remember", entityName="Me", facts=["Likes coffee"], scope="personal")
    assert "coffee" not in (shop / "graphmind.json").read_text()
    assert "Me: Likes coffee" in cli("brief", cwd=shop).stdout


def test_a_graph_that_a_variable_names_in_the_repository_is_the_one_set_up(monkeypatch):
    monkeypatch.setenv("MEMORY_FILE_PATH", "src/memory.jsonl")
    init("vscode")
    assert read(".vscode/mcp.json")["servers"]["graphmind"]["args"][-2:] == ["--file", "src/memory.jsonl"]
    assert Path(".gitattributes").read_text() == "src/memory.jsonl merge=graphmind\n"


def test_it_says_that_a_store_named_by_a_variable_is_not_written_down():
    assert "cannot hold GRAPHMIND_DB" in init("codex")


def test_outside_a_repository_it_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "git init" in init("codex", code=2)


def test_a_graph_outside_the_repository_is_refused():
    assert "outside the repository" in init("codex", "--file", "../notes.json", code=2)


@pytest.mark.parametrize("client", ASSISTANTS)
def test_remove_leaves_no_empty_folder_in_the_repository(client, shop):
    init(client)
    init(client, "--remove")
    assert sorted(path.name for path in shop.iterdir()) == [".git", "src"]


@pytest.mark.parametrize("client", [name for name in ASSISTANTS if ASSISTANTS[name].hooks])
@pytest.mark.parametrize("program", [None, "#!/bin/sh\nexit 2"], ids=["no Graphmind", "1.0, which has no hook"])
def test_a_committed_hook_does_not_block_a_teammate(client, program, tmp_path):
    init(client)
    if program:
        write(old := tmp_path / "bin/graphmind", program)
        old.chmod(0o755)
    (hook,) = next(iter(read(ASSISTANTS[client].hooks.file)["hooks"].values()))
    command = hook.get("hooks", [hook])[0]["command"]
    assert subprocess.run(command, shell=True, env={"PATH": str(tmp_path / "bin")}).returncode == 0


@pytest.mark.parametrize("client", ["cursor", "vscode"])
def test_a_hooks_file_has_the_version_that_its_client_requires(client):
    init(client)
    assert read(ASSISTANTS[client].hooks.file)["version"] == 1


@pytest.mark.parametrize("file", ["graphmind.json", "notes/our memory é.json"])
@pytest.mark.parametrize("folder", [".", "src"])
def test_commands_use_the_memory_that_was_set_up_from_any_folder(shop, file, folder):
    init("claude-code", "--file", file)
    cli("remember", "Shop", "Sells tea", cwd=shop / folder)
    assert [path for path in shop.rglob("*.json") if "Sells tea" in path.read_text("utf-8")] == [shop / file]
    assert "Sells tea" in cli("recall", "tea", cwd=shop / "src").stdout


def test_a_subfolders_own_memory_and_a_variable_come_before_the_one_set_up(shop, monkeypatch):
    init("claude-code")
    write("src/graphmind.json", "{}")
    cli("remember", "Shop", "Sells tea", cwd=shop / "src")
    monkeypatch.setenv("GRAPHMIND_FILE", "other.json")
    cli("remember", "Shop", "Sells tea", cwd=shop)
    assert "Sells tea" in Path("src/graphmind.json").read_text()
    assert "Sells tea" in Path("other.json").read_text()
    assert not Path("graphmind.json").exists()


def test_a_worktree_has_its_own_copy_of_a_tracked_memory(shop, tmp_path):
    init("claude-code", "--file", "notes/memory.json")
    write("notes/memory.json", "{}")
    git("add", ".")
    git("commit", "-m", "Start")
    git("worktree", "add", str(tmp_path / "other"))
    cli("remember", "Shop", "Sells tea", cwd=tmp_path / "other")
    assert "Sells tea" in (tmp_path / "other/notes/memory.json").read_text()
    assert (shop / "notes/memory.json").read_text() == "{}"


@pytest.mark.anyio
async def test_the_server_of_another_project_does_not_take_this_ones_memory(shop, tmp_path):
    init("claude-code", "--file", "notes/memory.json")
    (tmp_path / "blog").mkdir()
    async with mcp_client("--project", str(tmp_path / "blog")) as client:
        await call(client, "remember", entityName="Blog", facts=["Is weekly"])
    assert "Is weekly" in (tmp_path / "blog/graphmind.json").read_text()


@pytest.mark.parametrize("client", ["claude-code", "codex"])
def test_a_teammates_init_keeps_the_file_that_the_settings_name(shop, tmp_path, monkeypatch, client):
    init("claude-code", "--file", "notes/memory.json")
    git("add", ".")
    git("commit", "-m", "Start")
    git("clone", ".", str(tmp_path / "clone"))
    monkeypatch.chdir(tmp_path / "clone")
    assert "with the memory in notes/memory.json" in init(client)
    assert Path(".gitattributes").read_text() == "notes/memory.json merge=graphmind\n"
    assert "notes/memory.json" in Path(ASSISTANTS[client].servers_file).read_text()
    assert "notes/memory.json" in Path(ASSISTANTS[client].hooks.file).read_text()


def test_the_commands_memory_follows_the_branch(shop):
    for file in ("graphmind.json", "notes/memory.json"):
        init("claude-code", "--file", file)
        git("add", ".")
        git("commit", "-m", file)
    git("checkout", "HEAD~1")
    cli("remember", "Shop", "Sells tea", cwd=shop / "src")
    assert "Sells tea" in Path("graphmind.json").read_text()


@pytest.mark.anyio
async def test_another_clients_file_does_not_move_a_server_and_is_remarked_on(shop):
    init("cursor")
    assert "Cursor still uses graphmind.json" in init("claude-code", "--file", "other.json")
    async with mcp_client("--project", ".") as client:
        await call(client, "remember", entityName="Shop", facts=["Sells tea"])
    assert "Sells tea" in Path("graphmind.json").read_text()


@pytest.mark.parametrize("file", ["../outside.json", "/outside.json", "a\0b/c.json", 7])
def test_settings_cannot_send_a_command_out_of_the_repository(shop, file):
    write(".mcp.json", json.dumps({"mcpServers": {"graphmind": {"args": ["mcp", "--project", ".", "--file", file]}}}))
    cli("remember", "Shop", "Sells tea", cwd=shop)
    assert "Sells tea" in Path("graphmind.json").read_text()


def test_codex_is_told_to_pass_on_a_variable_that_an_earlier_release_did_not_have():
    cli("init", "codex")
    path = Path(".codex/config.toml")
    path.write_text(path.read_text().replace("GRAPHMIND_ALL_PROJECTS", "MY_OWN"))
    cli("init", "codex")
    assert {"MY_OWN", "GRAPHMIND_ALL_PROJECTS"} <= {
        *tomllib.loads(path.read_text())["mcp_servers"]["graphmind"]["env_vars"]
    }
