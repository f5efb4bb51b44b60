"""The provider that the page on architecture adds, in a copy of the package."""

import json
import re
import shutil
from pathlib import Path

import graphmind
from tests.replay.driving import exported, record, replay
from tests.support import ROOT, cli

SING = """
    request = {"model": "finch-1", "verses": [{"role": "singer", "lyric": "Hello"}]}
    print(post("/sing", request | {"stream": bool(os.getenv("STREAM"))}).read().decode())
"""


def test_one_module_and_its_line_make_a_provider(model, history, tmp_path, monkeypatch):
    section = (ROOT / "docs/architecture.md").read_text("utf-8").partition("## Adding a provider's API")[2]
    exchange, module = re.findall(r"```\w+\n(.*?)```", section, re.S)[:2]
    apis = shutil.copytree(Path(graphmind.__file__).parent, tmp_path / "source/graphmind") / "providers/apis"
    (apis / "finch.py").write_text(module)
    table = (apis / "__init__.py").read_text().replace("    CHAT,\n", "    CHAT,\n    Finch(),\n")
    (apis / "__init__.py").write_text(f"from graphmind.providers.apis.finch import Finch\n{table}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "source"))

    model.script.append(lambda handler: handler.reply(200, json.loads(exchange.splitlines()[1])))
    record(SING)
    run = history.run()
    assert run["tokens"] == {"inputTokens": 900, "outputTokens": 20}
    assert re.search("(?is)user.*Hello.*assistant.*Tweet", cli("runs", "transcript", run["id"]).stdout)
    Path("traced.jsonl").write_text(exported(run).replace('"graphmind.proxy"', '"tracer"'), "utf-8")
    assert replay("traced.jsonl", SING, env={"STREAM": "1"}).stdout.startswith('data: {"note":"Tweet"}')
