"""Ways to drive the product as its users do."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

from tests import forking

ROOT = Path(__file__).parent.parent
DATA = ROOT / "tests" / "data"
# A new interpreter. `forking.graphmind()` starts much sooner.
GRAPHMIND = [sys.executable, "-m", "graphmind"]


def cli(*arguments, code=0, **options):
    program = GRAPHMIND if "preexec_fn" in options else forking.graphmind()
    done = subprocess.run([*program, *map(str, arguments)], capture_output=True, encoding="utf-8", **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


def cli_json(*arguments, **options):
    return json.loads(cli(*arguments, **options).stdout)


@asynccontextmanager
async def mcp_client(*arguments, mode="legacy", env=None, **options):
    """The SDK's client on `graphmind mcp`. `mode` is "legacy" (a handshake) or "auto" (the stateless revision)."""
    from mcp import Client, StdioServerParameters

    program, *rest = *forking.graphmind(), "mcp", *map(str, arguments)
    server = StdioServerParameters(command=program, args=rest, env=os.environ | (env or {}))
    async with Client(server, mode=mode, **options) as client:
        yield client


async def call(client, tool, /, **arguments):
    """A tool's answer, which must be the same as structured content and as text."""
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, result.content[0].text
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refusal(client, tool, /, **arguments):
    """The message of a call that must fail."""
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result.content[0].text
    assert "fault in Graphmind" not in result.content[0].text
    return result.content[0].text


def blocks(page, language):
    """The examples on a page of the manual."""
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    assert found
    return found


def check_examples(*console_blocks, code=0):
    """Runs the blocks' commands in a shell, and checks that they print what is shown. `code` is the first one's."""
    env = os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}
    for place, example in enumerate(re.split(r"^\$ ", "".join(console_blocks), flags=re.M)[1:]):
        command, _, shown = example.partition("\n")
        done = subprocess.run(command, shell=True, env=env, capture_output=True, encoding="utf-8")
        assert done.returncode == (0 if place else code), done.stderr
        assert _stable_words(shown) - _stable_words(done.stdout + done.stderr) == set(), command


def _stable_words(text):
    """Those that are the same in every run: no ids or times, and none that a page has shortened."""
    return {word for word in text.split() if not re.search(r"[\d…]", word)} - {"ms", "ms,", "s", "s,"}


def eventually(check, seconds=20):
    """The first true value that `check` gives."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.02)
    return value


def node_package(name):
    """The folder of an installed npm package; skips the test without it."""
    folder = ROOT / "node_modules" / name
    if not shutil.which("node") or not folder.exists():
        pytest.skip(f"needs Node.js and {name}: install Node.js, then run scripts/check.py")
    return folder
