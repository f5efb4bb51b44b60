"""The assistant that the page on architecture adds, in a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import graphmind

PAGE = Path(__file__).parents[2] / "docs/architecture.md"


def test_one_module_and_its_name_make_an_assistant(scratch_home, tmp_path):
    section = PAGE.read_text("utf-8").partition("## Adding an assistant")[2]
    transcript, module = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    package = shutil.copytree(Path(graphmind.__file__).parent, tmp_path / "source/graphmind")
    (package / "assistants/parrot.py").write_text(module)
    table = package / "assistants/__init__.py"
    table.write_text(table.read_text().replace("_MODULES = (", '_MODULES = ("parrot", '))
    subprocess.run(["git", "init", "-q", shop := tmp_path / "shop"], check=True)
    (shop / "chat.jsonl").write_text(transcript)
    graphmind.Memory(shop / "graphmind.json").remember("Staging", ["Deploy with make ship"])

    def run(*arguments, input=""):
        program = "import graphmind.hooks.process as p, graphmind.__main__ as m; p.SECONDS = 60; m.main()"
        env = os.environ | {"PYTHONPATH": str(package.parent), "HOME": str(tmp_path / "home")}
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.check_output(command, cwd=shop, env=env, input=input, text=True)

    assert "graphmind" in json.loads(run("config", "parrot"))["mcpServers"]
    run("init", "parrot")
    assert list(json.loads((shop / ".parrot/hooks.json").read_text())["hooks"]) == ["Hello", "Ask", "Done"]
    event = json.dumps({"hook_event_name": "Ask", "prompt": "Deploy to staging"})
    assert "make ship" in json.loads(run("hook", "parrot", input=event))["context"]
    run("import", "chat.jsonl")
    shown = json.loads(run("runs", "show", "p1", "--json"))["run"]
    assert (shown["app"], shown["answer"], shown["errorCount"]) == ("shop", "There are none.", 1)
    assert shown["tokens"] == {"inputTokens": 1850, "outputTokens": 30}


def test_the_assistants_import_nothing_slow():
    loaded = subprocess.check_output([sys.executable, "-c", "import sys, graphmind.assistants; print(*sys.modules)"])
    assert {b"msgspec", b"inspect", b"graphmind.runs", b"graphmind.providers"}.isdisjoint(loaded.split())
