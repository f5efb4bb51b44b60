"""Writes down what a release promises: python -m tests.release.freeze VERSION"""

import inspect
import json
import os
import re
import subprocess
import sys
import tempfile

import click

import graphmind
from graphmind import tools
from graphmind.cli import main
from graphmind.intake.files import archive
from tests.memory import released
from tests.postgres import Postgres, programs
from tests.runs.desk import Desk, everything
from tests.runs.test_database import conversation
from tests.runs.test_import import fill
from tests.serving import routes
from tests.spans import agent
from tests.support import DATA, ROOT

RELEASED = DATA / "released"
QUERIES = ["ORD-1042", "refund limit", "jose 退款"]


def commands(command=main, words=()):
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    found = [commands(command.get_command(None, name), (*words, name)) for name in command.list_commands(None)]
    return {name: each for group in found for name, each in group.items()}


def settings():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    return sorted(set(re.findall(r'"((?:GRAPHMIND|MEMORY|OTEL)_[A-Z_]+)"', source)))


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
    told = everything(desk.ask) | {query: desk.ask("search_runs", query=query) for query in QUERIES}
    changing = ("costUsd", "unpricedCalls", "findings", "note", "hint")
    text = json.dumps({key if isinstance(key, str) else " ".join(key): value for key, value in told.items()})
    return json.loads(text, object_hook=lambda found: {key: found[key] for key in found if key not in changing})


def _record(desk):
    fill(desk, captures=["langgraph-openinference", "openllmetry-anthropic", "otel-openai-v2-logs"])
    desk.send(
        agent("root", start=-5, output="José 申请退款"), *(call for call, _ in conversation(3, trace_per_turn=True))
    )


def freeze(version):
    folder = RELEASED / f"runs-{version}"
    folder.mkdir()
    released.freeze(RELEASED / f"memory-{version}")
    (RELEASED / f"interface-{version}.json").write_text(json.dumps(interface(), indent=1) + "\n")
    with Desk(folder / "runs.db") as desk:
        _record(desk)
        (folder / "answers.json").write_text(json.dumps(answers(desk)) + "\n")
        run_ids = [run["id"] for run in desk.ask("list_runs")["runs"]]
        (folder / "export.jsonl").write_bytes(
            b"".join(line for id in run_ids for line in archive.lines(desk.store, id))
        )
    with Postgres() as postgres, Desk(url := postgres.new_database()) as desk:
        _record(desk)
        dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", url], text=True)
        (folder / "postgres.sql").write_text(re.sub(r"^(\\|--).*\n|^\n", "", dump, flags=re.M))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        freeze(sys.argv[1])
