import json
import os
import subprocess
import sys
import textwrap
from datetime import datetime
from itertools import count

import pytest

from graphmind import tools
from graphmind.workspace import Workspace
from tests.serving import Served
from tests.support import eventually


def time_left_out(run):
    """The milliseconds between a run's start and its end that its duration does not count."""
    passed = datetime.fromisoformat(run["finishedAt"]) - datetime.fromisoformat(run["startedAt"])
    return passed.total_seconds() * 1000 - run["durationMs"]


class History:
    """The recorded runs, as the tools give them."""

    def __init__(self):
        self._workspaces = {}

    def __call__(self, tool, /, **arguments):
        db = os.environ["GRAPHMIND_DB"]
        workspace = self._workspaces.setdefault(db, Workspace(db=db))
        return tools.offered()[tool].call(workspace, arguments)

    def runs(self, **filters):
        return self("list_runs", limit=100, **filters)["runs"]

    def run(self, **filters):
        (run,) = self.runs(**filters)
        return run

    def nodes(self, run=None):
        return {node["nodeId"]: node for node in self("get_run", runId=(run or self.run())["id"])["nodes"]}

    def parents(self, run=None):
        return {id: node["parentId"] for id, node in self.nodes(run).items()}

    def calls(self, node, run=None):
        return self("get_node", runId=(run or self.run())["id"], nodeId=node)["instances"]

    def call(self, node, run=None):
        (call,) = self.calls(node, run)
        return call

    def errors(self):
        return [(each["nodeId"], each["errorName"], each["message"]) for each in self("find_errors")["errors"]]

    def close(self):
        for workspace in self._workspaces.values():
            workspace.runs.store.close()


class Agents:
    """Python scripts, each in a process of its own."""

    def __init__(self, folder):
        self._paths = (folder / f"agent{number}.py" for number in count())
        self.started = []

    def start(self, source, *arguments, python=sys.executable, env=None):
        path = next(self._paths)
        path.write_text(textwrap.dedent(source), "utf-8")
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [python, "-u", path, *map(str, arguments)]
        self.started.append(subprocess.Popen(command, **pipes, text=True, env=os.environ | (env or {})))
        return self.started[-1]

    def finish(self, agent, code=0, quiet=True):
        """What it printed, and what it complained of."""
        printed, complaints = agent.communicate(timeout=90)
        assert agent.returncode == code, complaints
        assert not (quiet and complaints), complaints
        return printed.strip(), complaints

    def run(self, source, *arguments, **options):
        return self.finish(self.start(source, *arguments, **options))[0]


class Debugger(Served):
    def state(self):
        return json.loads(self.request("GET", "/api/debug").body)

    def steer(self, command, **body):
        reply = self.post(f"/api/debug/{command}", body)
        assert reply.status == 200, reply.body

    def pause(self):
        return eventually(lambda: self.state()["pauses"])[0]

    def resume(self, action="continue", **body):
        """Waits for a held call, releases it, and returns its pause."""
        pause = self.pause()
        self.steer("resume", pauseId=pause["id"], action=action, **body)
        return pause


@pytest.fixture
def history():
    opened = History()
    yield opened
    opened.close()


@pytest.fixture
def agents(tmp_path):
    made = Agents(tmp_path)
    yield made
    for agent in made.started:
        with agent:
            agent.kill()


@pytest.fixture
def debugger():
    with Debugger() as served:
        yield served
