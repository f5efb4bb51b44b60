"""Writes down what a release promises: python -m tests.release.freeze VERSION"""

import inspect
import json
import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from unittest import mock

import click

import graphmind
from graphmind import tools
from graphmind.cli import main
from graphmind.intake.files import archive
from graphmind.record.process import process
from tests.memory import released
from tests.postgres import Postgres, programs
from tests.release import frozen_agent
from tests.replay.scripted_model import ScriptedModel
from tests.runs.desk import Desk, everything
from tests.runs.history import chat, rate, record
from tests.runs.test_database import conversation
from tests.runs.test_import import fill
from tests.serving import routes
from tests.spans import agent
from tests.support import DATA, ROOT
from tests.transcripts.history import REFUND, History

RELEASED = DATA / "released"
QUERIES = ["ORD-1042", "refund limit", "jose 退款"]
FILTERS = {"by user": {"userId": "ana"}, "by label": {"where": ["release=v42"]}, "by score": {"score": "helpful<1"}}
GROUPINGS = ["app", "model", "tool", "day", "user", "conversation", "failure"]


def commands(command=main, words=()):
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    found = [commands(command.get_command(None, name), (*words, name)) for name in command.list_commands(None)]
    return {name: each for group in found for name, each in group.items()}


def settings():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    return sorted(set(re.findall(r'"((?:GRAPHMIND|MEMORY|OTEL)_[A-Z_]+)"', source)))


def documented(offered):
    """An interface without what only the viewer uses, which the user docs do not show."""
    private = re.compile(r"/api/(?!stats$|scores$).*|/viewer\.\w+|/static|Memory\.browser")
    return {kind: {name: each[name] for name in each if not private.fullmatch(name)} for kind, each in offered.items()}


def interface():
    """Nested so that a later release must hold all of it. Every input stands under a key `takes`."""
    python = {}
    for name in graphmind.__all__:
        value = getattr(graphmind, name)
        if not inspect.isclass(value):
            python[name] = _parameters(value)
        elif issubclass(value, BaseException):
            python[name] = {"bases": {base.__name__: True for base in value.__mro__}}
        else:
            own = {key: member for key, member in vars(value).items() if key == "__init__" or key[0] != "_"}
            if name == "Span":
                own.pop("__init__", None)  # Only the recorder makes one.
            python |= {f"{name}.{key}": _parameters(member) if callable(member) else {} for key, member in own.items()}
    return {
        "tools": {name: _schema(tool.input_schema) | {"writes": tool.writes} for name, tool in tools.offered().items()},
        "commands": {name: _options(command) for name, command in commands().items()},
        "python": python,
        "routes": {
            route.path: dict.fromkeys(sorted(getattr(route, "methods", None) or ()), True) for route in routes()
        },
        "settings": dict.fromkeys(settings(), True),
    }


def _schema(schema):
    shape = {key: schema[key] for key in ("type", "default", "minimum", "maximum") if key in schema}
    if "enum" in schema:
        shape["enum"] = dict.fromkeys(schema["enum"], True)
    if "items" in schema:
        shape["items"] = _schema(schema["items"])
    if "properties" in schema:
        required = schema.get("required", ())
        shape["takes"] = {
            name: _schema(each) | {"optional": name not in required} for name, each in schema["properties"].items()
        }
    return shape


def _options(command):
    places = (f"argument {n}" for n in range(1, 9))
    return {
        "takes": {
            next(places) if isinstance(each, click.Argument) else each.opts[0]: {
                "optional": not each.required,
                "flag": getattr(each, "is_flag", False),
                "enum": dict.fromkeys(getattr(each.type, "choices", ()), True),
            }
            for each in command.params
        }
    }


def _parameters(function):
    takes = {}
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        takes[each.name] = {"optional": each.default is not each.empty}
        takes[each.name] |= {} if each.kind is each.KEYWORD_ONLY else {"place": place}
        takes[each.name] |= {} if each.default is each.empty else {"default": repr(each.default)}
    return {"takes": takes}


def answers(desk):
    """What must read the same in later releases. Prices and findings may be corrected, and silence takes time."""

    def ask(tool, **arguments):
        """Earlier releases counted demo runs and replays with the others."""
        return desk.ask(tool, **arguments, **({"source": "all"} if tool in ("find_errors", "run_stats") else {}))

    told = everything(ask) | {query: desk.ask("search_runs", query=query) for query in QUERIES}
    told |= {name: desk.ask("list_runs", **wanted) for name, wanted in FILTERS.items()}
    for by in GROUPINGS:
        # By key, since their order follows the prices.
        told["totals", by] = {str(row["key"]): row for row in ask("run_stats", by=by, limit=100)["rows"]}
    for run in told["list"]["runs"]:
        told["transcript", run["id"]] = desk.ask("get_transcript", runId=run["id"])
    changing = ("costUsd", "unpricedCalls", "findings", "note", "hint")
    text = json.dumps({key if isinstance(key, str) else " ".join(key): value for key, value in told.items()})
    return json.loads(text, object_hook=lambda found: {key: found[key] for key in found if key not in changing})


def record_model_calls(recording):
    """Writes a test recording, and returns the export of the run that made it."""
    graphmind.configure(app="shop", db="recorded.db")
    with ScriptedModel() as model, mock.patch.dict(os.environ, model.variables):
        os.environ.pop("CI", None)
        with graphmind.replay(recording, record=True) as block:
            frozen_agent.refund()
    assert graphmind.flush()
    process.close()
    with Desk("recorded.db") as desk:
        return b"".join(archive.lines(desk.store, block.run_id))


def _record(desk, model_calls):
    fill(desk, captures=["langgraph-openinference", "openllmetry-anthropic", "otel-openai-v2-logs"])
    desk.send(
        agent("root", start=-5, output="José 申请退款"), *(call for call, _ in conversation(3, trace_per_turn=True))
    )
    desk.load(model_calls)
    labelled = {"conversation": "chat-7", "user": "ana", "labels": {"release": "v42", "tags": ["beta", "eu"]}}
    record(desk, chat("rated", **labelled, error="slow down"), chat("judged", "2026-09-22T09:00", **labelled))
    rate(desk, "rated", "helpful", 0, comment="Too slow")
    rate(desk, "judged", "tone", None, label="polite", execution_id="model")
    rate(desk, "yet to come", "helpful", 1)
    with closing(History(desk.store.location)) as history:
        history.add(REFUND / "codex")
    desk.ask("run_stats")


def freeze_runs(folder, postgres_url):
    """Writes a database of each engine, its answers, its export and a test recording."""
    folder.mkdir()
    model_calls = record_model_calls(folder / "recording.jsonl")
    with Desk(folder / "runs.db") as desk:
        _record(desk, model_calls)
        (folder / "answers.json").write_text(json.dumps(answers(desk)) + "\n")
        run_ids = [run["id"] for run in desk.ask("list_runs", limit=100)["runs"]]
        (folder / "export.jsonl").write_bytes(
            b"".join(line for id in run_ids for line in archive.lines(desk.store, id))
        )
    with Desk(postgres_url) as desk:
        _record(desk, model_calls)
    dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", postgres_url], encoding="utf-8")
    (folder / "postgres.sql").write_text(re.sub(r"^(\\|--).*\n|^\n", "", dump, flags=re.M), "utf-8")


def freeze(version):
    with Postgres() as postgres:
        freeze_runs(RELEASED / f"runs-{version}", postgres.new_database())
    released.freeze(RELEASED / f"memory-{version}")
    (RELEASED / f"interface-{version}.json").write_text(json.dumps(documented(interface()), indent=1) + "\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze(sys.argv[1])
