"""Times each command and tool on real chats: python -m benchmarks.real_history CHATS [FOLDER]

CHATS is a folder of Claude Code's transcripts. They are imported as chats of one project, and what is asked of one run
is asked of the largest. A FOLDER keeps the database for the next time. Figures are processor time: for a command that
of one process, and for a tool the median of three calls after the first.
"""

import json
import os
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from benchmarks.report import Report
from graphmind import tools
from graphmind.project import RunScope
from graphmind.workspace import Workspace

_FOLDER = re.compile(rb'"cwd":"[^"]*"')
_QUESTION = "Why did we rename the checkpoint branch?"
_LARGEST = "select runs.id, conversation from executions join runs on run = number group by run order by count(*) desc"
# In the end they change a copy of the database.
COMMANDS = f"""
brief
lessons
recall '{_QUESTION}'
runs list
runs list --where file=go.mod --sort cost
runs chats
runs chats --sort cost
runs chats checkpoint
runs errors
runs errors --limit 100
runs stats
runs stats --by conversation
runs stats --by file
runs stats --by failure
runs search 'file not found'
runs show {{run}}
runs show {{run}} tool:Bash
runs transcript {{run}}
runs transcript --conversation {{chat}}
runs compare {{run}} {{second}}
runs export {{run}}
runs export {{chat}}
runs export {{run}} --html
runs score {{run}} helpful 1
runs copy copy.db another.db
runs delete {{run}}
runs prune --keep 1000 --yes
"""
TOOLS = [
    ("brief", {}),
    ("recall", {"query": _QUESTION}),
    ("list_runs", {}),
    ("list_runs", {"sort": "cost", "limit": 100}),
    ("get_run", {"runId": "{run}"}),
    ("get_node", {"runId": "{run}", "nodeId": "tool:Bash"}),
    ("get_transcript", {"runId": "{run}"}),
    ("get_transcript", {"conversationId": "{chat}"}),
    ("find_errors", {}),
    ("find_errors", {"limit": 100}),
    ("compare_runs", {"runA": "{run}", "runB": "{second}"}),
    ("search_runs", {"query": '"file not found"'}),
    *(("run_stats", {"by": by}) for by in ("app", "tool", "day", "failure", "conversation", "file", "branch")),
]


def import_as_one_project(chats: Path, home: Path) -> None:
    (home / "shop/.git").mkdir(parents=True)
    (home / "chats").mkdir()
    folder = b'"cwd":' + json.dumps(str(home / "shop")).encode()
    for path in chats.rglob("*.jsonl"):
        if found := _FOLDER.search(data := path.read_bytes()):
            data = data.replace(found[0][7:-1], folder[7:-1])
        (home / "chats" / path.name).write_bytes(_FOLDER.sub(lambda _: folder, data))
    milliseconds_of(["-m", "graphmind", "import", str(home / "chats"), "--db", str(home / "runs.db")], home)
    shutil.rmtree(home / "chats")


def milliseconds_of(arguments: list[str], home: Path) -> float:
    environment = {"HOME": str(home), "GRAPHMIND_DB": str(home / "shop/copy.db"), "GRAPHMIND_SEMANTIC": "0"}
    with tempfile.TemporaryFile("w+") as said:
        process = subprocess.Popen(
            [sys.executable, *arguments], cwd=home / "shop", env=environment, stdout=subprocess.DEVNULL, stderr=said
        )
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            said.seek(0)
            sys.exit(f"{arguments}: {said.read()}")
    return 1000 * (usage.ru_utime + usage.ru_stime)


def measure(home: Path) -> None:
    report = Report()
    for path in home.glob("shop/*.db*"):
        path.unlink()
    shutil.copyfile(home / "runs.db", home / "shop/copy.db")
    with closing(sqlite3.connect(home / "shop/copy.db")) as database:
        (run, chat), (second, _) = database.execute(_LARGEST).fetchmany(2)
    ids = {"run": run, "chat": chat, "second": second}
    os.chdir(home / "shop")
    os.environ |= {"HOME": str(home), "GRAPHMIND_SEMANTIC": "0"}
    workspace = Workspace(db="copy.db", scope=RunScope(str(home / "shop")))
    for name, given in TOOLS:
        arguments = {key: value.format(**ids) if isinstance(value, str) else value for key, value in given.items()}
        taken = []
        for _ in range(4):
            began = time.process_time()
            tools.offered()[name].call(workspace, arguments)
            taken.append(1000 * (time.process_time() - began))
        report.figure(f"{name} {json.dumps(given)}", f"{median(taken[1:]):,.0f} ms, at first {taken[0]:,.0f} ms")
    workspace.runs.store.close()
    report.figure("python -c pass", f"{milliseconds_of(['-c', 'pass'], home):.0f} ms")
    for command in COMMANDS.strip().splitlines():
        arguments = ["-m", "graphmind", *shlex.split(command.format(**ids))]
        report.figure(command, f"{milliseconds_of(arguments, home):,.0f} ms")


def main(chats: str, kept: str = "") -> None:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(kept or folder).resolve()
        if not (home / "runs.db").exists():
            import_as_one_project(Path(chats), home)
        measure(home)


if __name__ == "__main__":
    main(*sys.argv[1:])
