"""The product as users install it: outside the checkout, with no development dependencies."""

import json
import os
import re
import shutil
import sys
import venv
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from graphmind import tools
from tests.release import installing
from tests.release.installing import commit_all, run
from tests.replay.driving import PRELUDE, SHOP
from tests.replay.world import World
from tests.support import ROOT, blocks, call

DOCKERFILE = (ROOT / "Dockerfile").read_text()


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.M)


async def serves_everything(command, volume):
    """Run as the image runs it: its variables, its default arguments, and a folder in place of the volume."""
    volume.mkdir()
    env = {"PATH": os.defpath, "HOME": str(volume.parent)} | dict(pair.split("=") for pair in instruction("ENV"))
    assert "/#/run/" in run(command, "demo", "--no-serve", cwd=volume, env=env).stdout
    server = StdioServerParameters(command=str(command), args=json.loads(instruction("CMD")[0]), env=env, cwd=volume)
    async with Client(server) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == list(tools.offered())
        await call(client, "create_entities", entities=[{"name": "Ana", "entityType": "person"}])
        assert (await call(client, "recall", query="Ana"))["facts"]
        (failure,) = (await call(client, "find_errors", app="support-agent"))["errors"]
        assert (await call(client, "get_run", runId=failure["runId"]))["run"]["costUsd"] > 0
        assert (await call(client, "compare_runs"))["firstDivergence"]
    assert "issueRefund" in run(command, "runs", "export", failure["runId"], "--html", cwd=volume, env=env).stdout
    assert {"graphmind.json", "runs.db"} <= {file.name for file in volume.iterdir()}


def goes_round_the_readmes_loop(programs, folder):
    """With an agent that names the provider's own address, in a client that ignores proxies."""
    folder.mkdir()
    world = World(folder)
    world.env |= {"PATH": f"{programs}:{world.env['PATH']}", "GRAPHMIND_DB": str(folder / "runs.db")}
    direct = "def connect(*_): (over := http.client.HTTPSConnection('api.openai.com')).base = '/v1'; return over"
    world.script(f"{PRELUDE}\n{direct}\n{SHOP}")
    failing, *after_the_fix = (re.findall(r"^\$ (.*)", block, re.M) for block in blocks("../README.md", "console"))
    assert "refund limit" in world.run("sh", "-c", "\n".join(failing), env={"BROKEN": "1"}).stdout
    done = world.run("sh", "-ec", "\n".join(line for block in after_the_fix for line in block))
    assert "Replayed 3 of 3 model calls, at no cost." in done.stderr
    assert "Note on tool:issue_refund" in done.stdout
    assert world.urls() == ["api.openai.com/v1/chat/completions"]


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.timeout(900)
async def test_it_works_from_a_wheel_and_from_git_with_only_the_files_that_the_image_copies(tmp_path):
    source = tmp_path / "source"
    source.mkdir()
    for name in [name for line in instruction("COPY") for name in line.split()[:-1]]:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    venv.create("clean", with_pip=True, symlinks=True)
    pip = ["clean/bin/pip", "install", "--no-compile", "--constraint", source / "constraints.txt"]
    command = tmp_path / "clean/bin" / json.loads(instruction("ENTRYPOINT")[0])[0]

    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", source)
    (wheel,) = Path("dist").iterdir()
    run(*pip, f"{wheel}[postgres]")
    await serves_everything(command, tmp_path / "from-wheel")
    goes_round_the_readmes_loop(command.parent, tmp_path / "loop")

    commit_all(source)
    run("clean/bin/pip", "uninstall", "--yes", "graphmind-mcp")
    run(*pip, f"git+{source.as_uri()}")
    await serves_everything(command, tmp_path / "from-git")


@pytest.mark.slow
@pytest.mark.anyio
@pytest.mark.timeout(900)
@pytest.mark.parametrize("runner", ["uvx", "pipx"])
async def test_a_set_up_printed_through_a_runner_outlives_the_runners_cache(tmp_path, monkeypatch, runner):
    source = f"git+{installing.repository(tmp_path).as_uri()}"
    cache = tmp_path / "cache"
    if runner == "uvx":
        monkeypatch.setenv("UV_CACHE_DIR", str(cache))
        command = [installing.UV, "tool", "run", "--from", source]
    else:
        programs = installing.environment(tmp_path, "pipx")
        monkeypatch.setenv("PATH", str(programs), prepend=os.pathsep)
        monkeypatch.setenv("PIPX_HOME", str(cache))
        command = ["pipx", "run", "--spec", source]
    printed = run(*command, "graphmind", "config", "cursor").stdout
    shutil.rmtree(cache)
    server = json.loads(printed)["mcpServers"]["graphmind"]
    async with Client(
        StdioServerParameters(command=server["command"], args=server["args"], env=dict(os.environ))
    ) as client:
        assert (await call(client, "read_graph"))["entities"] == []
