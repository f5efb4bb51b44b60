"""`graphmind config`, and the paths that clients pass on."""

import json
import os
import shlex
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from graphmind import InputError, Memory, settings
from graphmind.assistants import ASSISTANTS
from graphmind.cli import main
from tests.support import cli

pytestmark = pytest.mark.usefixtures("no_model")

each_client = pytest.mark.parametrize("client", ASSISTANTS)


def config(*arguments):
    done = CliRunner().invoke(main, ["config", *arguments])
    assert done.exit_code == 0, done.output
    return done


def server_in(client, text):
    """The server as the client would read it."""
    if client == "codex":
        return tomllib.loads(text)["mcp_servers"]["graphmind"]
    if client != "claude-code":
        return json.loads(text)["servers" if client == "vscode" else "mcpServers"]["graphmind"]
    words = shlex.split(text)
    if words[2] == "add-json":
        return json.loads(words[4])
    end = words.index("--")
    env = dict(pair.split("=", 1) for pair in words[5:end:2])
    return {"command": words[end + 1], "args": words[end + 2 :], "env": env}


@each_client
@pytest.mark.parametrize(
    "name", ["my 'graph' 😀.json", 'a"b\\c', "tab\tand\nline", "del\x7f esc\x1b \u202e", "$5 `x` &"]
)
def test_the_set_up_gives_absolute_paths_exactly(tmp_path, client, name):
    server = server_in(client, config(client, "--file", name, "--read-only").stdout)
    stores = ["--file", str(tmp_path / name), "--db", str(tmp_path / "runs.db")]
    assert Path(server["command"]).is_absolute()
    assert Path(server["command"]).exists()
    assert server["args"][-6:] == ["mcp", *stores, "--read-only"]


def test_the_viewer_is_offered_on_the_same_stores(tmp_path):
    line = config("cursor", "--file", "my graph.json").stderr.splitlines()[-1]
    stores = ["--file", str(tmp_path / "my graph.json"), "--db", str(tmp_path / "runs.db")]
    assert shlex.split(line)[-5:] == ["serve", *stores]


def test_a_path_that_is_not_text_is_refused():
    assert "is not UTF-8" in cli("config", "codex", "--file", os.fsdecode(b"caf\xe9.json"), code=2).stderr


@each_client
def test_the_settings_in_force_are_carried_but_not_the_token(monkeypatch, tmp_path, client):
    (tmp_path / "model").mkdir()
    given = {"SEMANTIC": "1", "SEMANTIC_MODEL": "model", "PERSONAL_FILE": "me.json", "REDACT": "", "TOKEN": "hunter2"}
    for name, value in given.items():
        monkeypatch.setenv(f"GRAPHMIND_{name}", value)
    assert server_in(client, config(client).stdout)["env"] == {
        "GRAPHMIND_SEMANTIC": "1",
        "GRAPHMIND_SEMANTIC_MODEL": str(tmp_path / "model"),
        "GRAPHMIND_PERSONAL_FILE": str(tmp_path / "me.json"),
    }


def test_the_place_of_a_downloaded_model_is_carried(by_meaning):
    assert server_in("cursor", config("cursor").stdout)["env"]["HF_HUB_CACHE"] == os.environ["HF_HUB_CACHE"]


def test_a_models_name_is_not_taken_for_a_path(monkeypatch):
    monkeypatch.setenv("GRAPHMIND_SEMANTIC_MODEL", "maker/model")
    assert server_in("codex", config("codex").stdout)["env"] == {"GRAPHMIND_SEMANTIC_MODEL": "maker/model"}


@pytest.mark.parametrize("client", ["cursor", "vscode"])
def test_the_clients_that_require_a_type_get_one(client):
    assert server_in(client, config(client).stdout)["type"] == "stdio"


@pytest.mark.parametrize(
    ("typed", "client"), [("Claude Desktop", "claude-desktop"), ("VS Code", "vscode"), ("gemini", "gemini-cli")]
)
def test_a_client_is_known_by_its_everyday_name(typed, client):
    assert config(typed).output == config(client).output


@pytest.mark.parametrize(
    "url", ["postgresql://me:hunter2@db/runs", "postgres://db/runs?password=hunter2", "postgres://me:a@/hunter2@db"]
)
def test_a_password_is_never_printed(url):
    done = config("cursor", "--db", url)
    assert "hunter2" not in done.output
    assert "Replace ***" in done.stderr


@pytest.mark.parametrize("locate", [settings.graph_path, settings.database])
@pytest.mark.parametrize(
    "path", ["$HOME/g", "${HOME}/g", "a/${env:X}", "%APPDATA%/g", "$env:USERPROFILE/g", "$(pwd)/g", "of-$USER.json"]
)
def test_a_variable_that_nothing_expanded_is_refused(locate, path):
    with pytest.raises(InputError, match="which nothing expanded"):
        locate(path)


@pytest.mark.parametrize("path", ["price$list.json", "$5.json", "C$/g", "100%.json", "caf%C3%A9.json"])
def test_other_signs_in_a_path_are_part_of_the_name(tmp_path, path):
    assert settings.graph_path(path) == tmp_path / path


def test_a_graph_in_a_folder_that_is_named_like_a_variable_still_opens(tmp_path):
    (tmp_path / "$HOME").mkdir()
    (tmp_path / "$HOME/g.json").write_text('{"entities": [{"name": "A", "entityType": "t", "observations": ["x"]}]}')
    assert Memory("$HOME/g.json").observations_of(["A"]) == ["x"]
