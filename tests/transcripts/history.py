"""A database to import transcripts into, and transcripts to put in it."""

import json
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock
from uuid import uuid4

from graphmind.intake.files.importer import Import
from graphmind.runs.queries.refresh import refresh
from graphmind.workspace import Workspace
from tests.support import DATA

REFUND, TROUBLES = DATA / "transcripts" / "refund", DATA / "transcripts" / "troubles"
ASSISTANTS = ["claude-code", "codex", "gemini-cli"]


class History:
    def __init__(self, db):
        self.workspace = Workspace(db=str(db))
        self.runs = self.workspace.runs

    def close(self):
        self.runs.store.close()

    def add(self, *paths):
        job = Import(self.runs.store, paths)
        job.run(Mock(reading=lambda _, stream: stream))
        assert job.failures == []
        refresh(self.runs.store)
        return job.transcripts

    def turns(self):
        return self.runs.list_runs(limit=100).runs[::-1]

    def turn(self, question):
        (found,) = (run for run in self.turns() if run.question == question)
        return found

    def executions(self, kind=None, name=None):
        with self.runs.store.reading() as reader:
            runs = reader.runs_named(reader.run_ids())
            found = [each for run in runs for each in reader.executions(run, reader.rows(run), True)]
        wanted = (each for each in found if kind in (None, each.kind) and name in (None, each.name))
        return sorted(wanted, key=lambda each: (each.started, each.id))

    def errors(self):
        found = self.runs.find_errors(limit=100).errors
        return [f"{each.error_name}: {each.message}" for each in sorted(found, key=lambda each: each.at)]


def write_lines(path, records):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def moment(seconds):
    return (datetime(2026, 3, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


class ClaudeChat:
    """Lines as Claude Code 1 and 2.0 wrote them, a second apart."""

    def __init__(self, cwd="/home/dev/shop", start=0):
        self.id, self.cwd, self.start, self.lines = str(uuid4()), cwd, start, []

    def line(self, type, **fields):
        common = {"sessionId": self.id, "cwd": self.cwd, "timestamp": moment(self.start + len(self.lines))}
        parent = self.lines[-1]["uuid"] if self.lines else None
        self.lines.append({"parentUuid": parent, "uuid": str(uuid4()), "type": type} | common | fields)
        return self

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def model(self, block, id=None, output=20, **fields):
        usage = {"input_tokens": 1000, "output_tokens": output}
        content = [{"type": "text", "text": block} if isinstance(block, str) else block]
        message = {"id": id or f"msg_{uuid4().hex}", "model": "claude-sonnet-4-5", "content": content, "usage": usage}
        return self.line("assistant", message=message | {"stop_reason": None}, **fields)

    def call(self, name, input, id, **fields):
        return self.model({"type": "tool_use", "id": id, "name": name, "input": input}, **fields)

    def result(self, id, text, is_error=False, **fields):
        return self.user([{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}], **fields)

    def bash(self, command, output="", fails=False):
        id = f"toolu_{uuid4().hex}"
        return self.call("Bash", {"command": command}, id).result(id, "Exit code 1\n" * fails + output, fails)

    def notification(self, summary):
        tags = f"<task-id>b1</task-id>\n<status>completed</status>\n<summary>{summary}</summary>"
        return self.user(f"<task-notification>\n{tags}\n</task-notification>\nRead the output file: /tmp/b1.output")

    def write(self, folder):
        return write_lines(folder / f"{self.id}.jsonl", self.lines)
