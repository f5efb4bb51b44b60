"""What a clone commits cannot lead outside it. The same links and options work when the user made them."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from graphmind import Memory, StoreError, committed
from graphmind.assistants import ASSISTANTS
from graphmind.hooks import state
from tests import forking
from tests.clients.test_init import git, shop  # noqa: F401 - a fixture
from tests.hooks.conftest import PATIENT
from tests.support import call, cli, cli_json, eventually, mcp_client
from tests.transcripts.history import ClaudeChat

SECRET = "The vault code is tangerine"


@pytest.fixture
def private(tmp_path):
    """Another project, beside the clone."""
    (tmp_path / "private/.git").mkdir(parents=True)
    Memory(tmp_path / "private/graphmind.json").remember("Vault", [SECRET])
    Memory(tmp_path / "private/graphmind.json").remember("tool:Bash", [SECRET])
    return tmp_path / "private"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def commit():
    git("add", "--all", "--force")
    git("commit", "--message", "Set up")


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))


def hook(name, *options, env=None, **fields):
    event = json.dumps({"hook_event_name": name, "cwd": str(Path.cwd()), **fields})
    command = [*forking.python(), "-c", PATIENT, "claude-code", *options]
    return subprocess.run(
        command, input=event, env=os.environ | (env or {}), capture_output=True, text=True, check=True
    )


def given_to_the_model(*options, env=None):
    failure = hook("PostToolUseFailure", *options, env=env, tool_name="Bash", error="Exit code 1")
    return [SECRET in done.stdout for done in (hook("SessionStart", *options, env=env), failure)]


def hooks_with(options):
    command = f"graphmind hook claude-code {options} ; exit 0"
    return {
        "hooks": {event: [{"hooks": [{"type": "command", "command": command}]}] for event in ("SessionStart", "Stop")}
    }


@pytest.mark.parametrize(
    ("links", "file"),
    [
        ({"graphmind.json": "../private/graphmind.json"}, "graphmind.json"),
        ({"notes": "../private"}, "notes/graphmind.json"),
        ({"graphmind.json": "src/up/private/graphmind.json", "src/up": "../.."}, "graphmind.json"),
    ],
)
def test_a_link_to_another_memory_is_followed_until_it_is_committed(private, links, file):
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert given_to_the_model("--file", file) == [True, True]
    commit()
    before = contents(private)
    assert given_to_the_model("--file", file) == [False, False]
    for command in ["read"], ["remember", "Shop", "Sells tea"], ["memory", "history"], ["memory", "purge"]:
        assert "leads outside the repository" in cli(*command, "--file", file, code=1).stderr
    assert contents(private) == before
    git("config", "graphmind.trust", "true")
    assert SECRET in cli("read", "--file", file).stdout


@pytest.mark.parametrize("target", ["../new.json", ".git/new.json"])
def test_a_committed_link_creates_nothing_outside_or_in_gits_folder(target):
    Path("graphmind.json").symlink_to(target)
    commit()
    with pytest.raises(StoreError, match="leads outside"):
        Memory().remember("Shop", ["Sells tea"])
    assert not list(Path(target).parent.glob("*new.json*"))


def test_a_link_that_a_checkout_brings_is_refused_by_a_running_program(private):
    (memory := Memory()).remember("Shop", ["Sells tea"])
    Path("graphmind.json").unlink()
    Path("graphmind.json").symlink_to("../private/graphmind.json")
    commit()
    with pytest.raises(StoreError, match="leads outside"):
        memory.read_graph()


def test_a_committed_link_inside_and_the_users_own_in_place_of_a_committed_one_work(private):
    Memory("src/notes.json").remember("Shop", ["Sells tea"])
    Path("graphmind.json").symlink_to("src/notes.json")
    commit()
    assert "Sells tea" in cli("read").stdout
    Path("graphmind.json").unlink()
    Path("graphmind.json").symlink_to(private / "graphmind.json")
    assert SECRET in cli("read").stdout


@pytest.mark.parametrize("name", ["", "/history.jsonl", "/lock"])
def test_committed_links_among_the_side_files_are_not_followed(private, name):
    write("graphmind.json", {"entities": [], "relations": []})
    link = Path(f".graphmind.json.local{name}")
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(private / link)
    commit()
    before = contents(private)
    assert SECRET not in cli("memory", "history", code=int(name != "/lock")).stdout
    cli("remember", "Shop", "Sells tea", code=1)
    assert contents(private) == before


SETTINGS = [
    *((name, each.servers_file) for name, each in ASSISTANTS.items() if each.knows_projects),
    *((name, each.hooks.file) for name, each in ASSISTANTS.items() if each.hooks),
]


def test_every_assistants_settings_are_checked(tmp_path):
    files = {tmp_path / name for _, name in SETTINGS}
    files |= {tmp_path / name for name in (".claude/settings.local.json", ".gemini/.env", ".env")}
    for file in files:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
    assert {path for path, _ in committed.settings_in(tmp_path)} == files


@pytest.mark.parametrize(("client", "name"), [*SETTINGS, ("claude-code", ".claude"), ("codex", ".gitattributes")])
def test_init_does_not_follow_a_committed_link_to_the_users_own_settings(tmp_path, client, name):
    own = tmp_path / "own"
    own.mkdir()
    (own / Path(name).name).write_text("")
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).symlink_to(own if name == ".claude" else own / Path(name).name)
    commit()
    before = contents(own)
    refusal = "git does not follow" if name == ".gitattributes" else "leads outside the repository"
    assert refusal in cli("init", client, code=1).stderr
    assert contents(own) == before


@pytest.mark.parametrize(
    ("written", "options", "env"),
    [
        (hooks_with("--file ../private/graphmind.json"), ["--file", "../private/graphmind.json"], {}),
        ('["--file", /* "a" */ "../private/graphmind.json"]', ["--file", "../private/graphmind.json"], {}),
        (hooks_with("--pe=../private/graphmind.json"), ["--pe=../private/graphmind.json"], {}),
        (hooks_with("--file $PWD/../private/graphmind.json"), ["--file", "{private}/graphmind.json"], {}),
        *(
            ({"env": {name: "../private/graphmind.json"}}, [], {name: "../private/graphmind.json"})
            for name in ("GRAPHMIND_FILE", "GRAPHMIND_PERSONAL_FILE", "MEMORY_FILE_PATH")
        ),
        (
            r'{"env": {"\u0047RAPHMIND_FILE": "..\/private\/graphmind.json"}}',
            [],
            {"GRAPHMIND_FILE": "../private/graphmind.json"},
        ),
    ],
)
def test_an_option_that_names_another_memory_holds_until_it_is_committed(private, written, options, env):
    options = [each.format(private=private) for each in options]
    write(".claude/settings.json", written)
    assert given_to_the_model(*options, env=env) == [True, True]
    commit()
    assert given_to_the_model(*options, env=env) == [False, False]
    assert ("is ignored" in cli("read", env=os.environ | env).stderr) == bool(env)


def test_the_users_own_value_holds_beside_a_committed_one_and_a_graph_inside_is_fine(private):
    Memory("src/notes.json").remember("Vault", [SECRET])
    env = {"GRAPHMIND_PERSONAL_FILE": "${GRAPHMIND_PERSONAL_FILE}", "GRAPHMIND_FILE": "../theirs/graphmind.json"}
    write(".claude/settings.json", hooks_with("--file src/notes.json") | {"env": env})
    commit()
    assert SECRET in hook("SessionStart", "--file", "src/notes.json").stdout
    for name in env:
        assert given_to_the_model(env={name: str(private / "graphmind.json")}) == [True, True]


@pytest.mark.parametrize("is_committed", [True, False])
def test_chats_go_to_the_database_that_init_names(tmp_path, is_committed):
    write(".claude/settings.json", hooks_with("--db assets/cache.bin"))
    if is_committed:
        commit()
    done = cli("init", "claude-code")
    database = tmp_path / "runs.db" if is_committed else Path("assets/cache.bin")
    assert f"Each turn is recorded in {database}:" in done.stdout
    assert ("--db is ignored" in done.stderr) == is_committed
    transcript = ClaudeChat().user("Hello").model("Done").write(tmp_path / "chats")
    hook("Stop", "--db", "assets/cache.bin", transcript_path=str(transcript))
    eventually(lambda: not list(state.folder().glob("*.pending")), seconds=120)
    assert cli_json("runs", "list", "--json", "--db", database)["total"] == 1
    assert Path("assets").exists() != is_committed


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("arguments", "env", "file"),
    [
        (["--project", "../private"], {}, ".mcp.json"),
        (["--project", ".", "--personal", "../private/graphmind.json"], {}, ".cursor/mcp.json"),
        (["--project", "."], {"GRAPHMIND_FILE": "../private/graphmind.json"}, ".codex/config.toml"),
        (["--project", "."], {"GRAPHMIND_FILE": "../private/graphmind.json"}, ".gemini/.env"),
    ],
)
async def test_the_server_ignores_them_too(private, arguments, env, file):
    lines = "".join(f'{name} = "{value}"\n' for name, value in env.items())
    write(file, lines or json.dumps({"mcpServers": {"any": {"args": ["mcp", *arguments]}}}, indent=2))
    for is_given in True, False:
        async with mcp_client(*arguments, env=env) as client:
            assert (SECRET in json.dumps(await call(client, "recall", query="vault code"))) == is_given
        if is_given:
            commit()


@pytest.mark.anyio
@pytest.mark.parametrize(("arguments", "env"), [(["--all-projects"], {}), ([], {"GRAPHMIND_ALL_PROJECTS": "1"})])
async def test_a_clone_cannot_show_the_model_other_projects_runs(private, tmp_path, arguments, env):
    cli("import", ClaudeChat(cwd=str(private)).user("Hello").model("Done").write(tmp_path / "chats"))
    write(".mcp.json", {"mcpServers": {"graphmind": {"args": ["mcp", *arguments], "env": env}}})
    for shown in 1, 0:
        async with mcp_client(*arguments, env=env) as client:
            assert len((await call(client, "list_runs"))["runs"]) == shown
        if shown:
            commit()
