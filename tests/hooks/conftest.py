import json
import subprocess

import pytest

from graphmind import Memory
from tests import forking

# The hook, with time enough for a busy machine.
PATIENT = "from graphmind.hooks import process; import sys; process.SECONDS = 60; process.run(sys.argv[1:])"


class Shop:
    """A repository with a memory, in which an assistant calls the hook."""

    def __init__(self, folder):
        self.folder = folder
        (folder / ".git").mkdir(parents=True)
        (folder / "src").mkdir()
        self.memory = Memory(folder / "graphmind.json")

    def event(self, name, **fields):
        return json.dumps({"hook_event_name": name, "session_id": "one", "cwd": str(self.folder / "src"), **fields})

    def reply(self, name, client="claude-code", **fields):
        command = [*forking.python(), "-c", PATIENT, client]
        done = subprocess.run(command, input=self.event(name, **fields), capture_output=True, encoding="utf-8")
        assert done.returncode == 0
        self.complaint = done.stderr
        return done.stdout

    def context(self, name, client="claude-code", **fields):
        """What the model is given."""
        reply = self.reply(name, client, **fields)
        return reply and json.loads(reply)["hookSpecificOutput"]["additionalContext"]


@pytest.fixture
def shop(scratch_home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return Shop(tmp_path / "shop")
