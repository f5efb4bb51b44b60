"""Writes down what a release promises: python -m tests.release.freeze VERSION [FOLDER]"""

import inspect
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, closing, contextmanager
from pathlib import Path
from unittest import mock

import click

import graphmind
from graphmind import pytest_plugin, tools
from graphmind.cli import main
from graphmind.intake.files import archive
from graphmind.proxy.replay.block import Replay
from graphmind.record.process import process
from tests.memory import released
from tests.postgres import Postgres, programs
from tests.release import data_folder, frozen_agent
from tests.replay.scripted_model import Handler, ScriptedModel
from tests.runs.desk import Desk, everything
from tests.runs.history import chat, rate, record
from tests.runs.test_database import conversation
from tests.runs.test_import import fill
from tests.serving import routes
from tests.spans import agent
from tests.support import DATA, ROOT
from tests.transcripts.history import REFUND, History, write_lines

RELEASED = DATA / "released"
QUERIES = ["ORD-1042", "refund limit", "jose 退款"]
FILTERS = {"by user": {"userId": "ana"}, "by label": {"where": ["release=v42"]}, "by score": {"score": "helpful<1"}}
_PERSONAL = "GRAPHMIND_|OTEL_|MEMORY_FILE_PATH|XDG_|CLAUDE_|CODEX_|GEMINI_CLI_"
GROUPINGS = ["app", "model", "tool", "day", "user", "conversation", "file", "failure"]


def commands(command=main, words=()):
    if not isinstance(command, click.Group):
        return {" ".join(words): command}
    found = [commands(command.get_command(None, name), (*words, name)) for name in command.list_commands(None)]
    return {name: each for group in found for name, each in group.items()}


def settings():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "src").rglob("*.py"))
    return sorted(set(re.findall(r'"((?:GRAPHMIND|MEMORY|OTEL)_[A-Z_]+|graphmind\.trust)"', source)))


def documented(offered):
    """An interface without what only Graphmind's own parts use, which the user docs do not offer."""
    private = re.compile(
        r"/api/(?!stats$|scores$).*|/viewer\.\w+|/static|/sign-in|GRAPHMIND_(PROXY.*|RECORDED)"
        r"|Memory\.(browser|submit|graphs|find|own)"
    )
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
    python |= {f"replay().{name}": {} for name in ("run_id", "summary") if hasattr(Replay, name)}
    return {
        "tools": {name: _schema(tool.input_schema) | {"writes": tool.writes} for name, tool in tools.offered().items()},
        "commands": {name: _options(command) for name, command in commands().items()},
        "python": python,
        "routes": {
            route.path: dict.fromkeys(sorted(getattr(route, "methods", None) or ()), True) for route in routes()
        },
        "settings": dict.fromkeys(settings(), True),
        "pytest": _pytest_plugin(),
    }


def _pytest_plugin():
    pytest_plugin.pytest_addoption(parser := mock.Mock())
    pytest_plugin.pytest_configure(config := mock.Mock())
    options = parser.getgroup.return_value.addoption.call_args_list
    markers = (each.args[1].partition("(")[0] for each in config.addinivalue_line.call_args_list)
    found = {each.args[0]: {"enum": dict.fromkeys(each.kwargs.get("choices", ()), True)} for each in options}
    return found | {f"mark.{name}": {} for name in markers}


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
                "names": {name: True for name in (*each.opts, *each.secondary_opts) if name[0] == "-"},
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
    told["chats"] = {chat.conversation_id: _chat(chat) for chat in desk.workspace.runs.list_chats(limit=100).chats}
    changing = ("costUsd", "unpricedCalls", "findings", "note", "hint")
    text = json.dumps({key if isinstance(key, str) else " ".join(key): value for key, value in told.items()})
    return json.loads(text, object_hook=lambda found: {key: found[key] for key in found if key not in changing})


def _chat(chat):
    return {key: getattr(chat, key) for key in ("title", "branch", "turns", "files", "assistant")}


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


def record_requests(recording):
    """Writes a test recording with a request to another machine, and a tool that a replay need not run."""
    with ScriptedModel() as model, mock.patch.dict(os.environ, frozen_agent.through(model)):
        os.environ.pop("CI", None)
        model.script += [Handler.answer, lambda handler: handler.reply(200, {"sent": True})]
        with graphmind.replay(recording, record=True, recorded="save_order"):
            frozen_agent.notify()
    assert graphmind.flush()
    process.close()


def _record(desk, model_calls, chats):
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
        history.add(REFUND / "codex", *chats)
    desk.store.delete(json.loads(chats[-1].read_text().partition("\n")[0])["uuid"])
    desk.ask("run_stats")


def freeze_runs(folder, postgres_url):
    """Writes a database of each engine, its answers, its export and tests' recordings."""
    folder.mkdir()
    model_calls = record_model_calls(folder / "recording.jsonl")
    record_requests(folder / "requests.jsonl")
    chats = [write_lines(Path(f"{id}.jsonl"), lines) for id, lines in data_folder.chats_with_lessons()]
    shutil.copyfile(chats[-1], folder / "removed-chat.jsonl")
    with Desk(folder / "runs.db") as desk:
        _record(desk, model_calls, chats)
        (folder / "answers.json").write_text(json.dumps(answers(desk)) + "\n")
        run_ids = [run["id"] for run in desk.ask("list_runs", limit=100)["runs"]]
        (folder / "export.jsonl").write_bytes(
            b"".join(line for id in run_ids for line in archive.lines(desk.store, id))
        )
    with Desk(postgres_url) as desk:
        _record(desk, model_calls, chats)
    dump = subprocess.check_output([programs() / "pg_dump", "--inserts", "--no-owner", postgres_url], encoding="utf-8")
    (folder / "postgres.sql").write_text(re.sub(r"^(\\|--).*\n|^\n", "", dump, flags=re.M), "utf-8")


@contextmanager
def own_home():
    """Keeps the developer's settings out of a sample, and the sample out of their stores."""
    kept = {name: value for name, value in os.environ.items() if not re.match(_PERSONAL, name)}
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        own = {"HOME": f"{scratch}/home", "GRAPHMIND_DB": f"{scratch}/runs.db", "GRAPHMIND_SEMANTIC": "0"}
        with mock.patch.dict(os.environ, kept | own, clear=True):
            yield


def freeze(version, folder):
    with own_home(), Postgres() as postgres:
        freeze_runs(folder / f"runs-{version}", postgres.new_database())
    with own_home():
        data_folder.freeze(folder / f"user-{version}")
    with own_home():
        released.freeze(folder / f"memory-{version}")
        (folder / f"interface-{version}.json").write_text(json.dumps(documented(interface()), indent=1) + "\n")


if __name__ == "__main__":
    freeze(sys.argv[1], Path(sys.argv[2]).resolve() if sys.argv[2:] else RELEASED)
