"""Runs the real Claude Code, Codex and Gemini CLI against a scripted model.

An assistant gets an empty environment, a new home, a made-up key and a network namespace that holds only the model.
So it can read no real configuration and reach nothing else.

    assistant = ASSISTANTS["codex"](tmp_path)
    assistant.add_server(assistant.run(graphmind, "config", "codex").stdout)
    chat = assistant.chat("Why did it fail?", shell("python3 refund.py"), tool("find_errors"))
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.assistants import scripted_model

PROGRAMS = Path(__file__).with_name("node_modules") / ".bin"
MODEL_URL = f"http://127.0.0.1:{scripted_model.PORT}"
MADE_UP_KEY = "made-up-key"


def tool(name, /, **arguments):
    """A step in which the model calls one of Graphmind's tools."""
    return {"tool": name, "arguments": arguments}


def shell(command):
    """A step in which the model runs a command with the assistant's own shell tool."""
    return {"shell": command}


def write(path, line):
    """A step in which the model creates a file with the assistant's own tool."""
    return {"file": {"file_path": str(path), "content": line}}


def say(text):
    """A step that ends the turn. After its last step the model says "Done." """
    return {"text": text}


class Chat(NamedTuple):
    output: str
    # The body of each request that reached the model, and the text that it got back from each of its calls.
    requests: list[dict]
    results: list[str]


class Assistant:
    """One user's `home` and `project` folders, which last from chat to chat."""

    def __init__(self, folder, path=()):
        """`path` holds folders of further programs, such as the one with `graphmind`."""
        tools = [shutil.which(name) for name in ("node", "ip", "unshare")]
        if not PROGRAMS.exists() or not all(tools):
            pytest.skip("needs Linux, Node.js, iproute2 and: npm install --prefix tests/assistants")
        self.folder, self.home, self.project = folder, folder / "home", folder / "shop"
        self.home.mkdir()
        self.working_in = self.project
        self.project.mkdir()
        folders = [*path, PROGRAMS, *(Path(each).parent for each in tools), os.defpath]
        self.env = {"HOME": str(self.home), "PATH": os.pathsep.join(map(str, folders)), "LANG": "C.UTF-8"}
        self.env["HF_HUB_OFFLINE"] = "1"  # So that `graphmind init` does not try to download its model.
        self.run("git", "init")
        self._point_at_model()

    def run(self, *command, env=None, code=0):
        """Runs a command as this user, in the folder `working_in`, with no network."""
        namespaces = ["--net", "--pid", "--mount-proc", "--kill-child", *(["--map-root-user"] if os.geteuid() else [])]
        done = subprocess.run(
            ["unshare", *namespaces, *map(str, command)],
            cwd=self.working_in,
            env=self.env | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=240,
        )
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def trust_project(self):
        """Says yes to the question that the assistant asks in a new folder. The others are run so as not to ask."""

    def chat(self, prompt, *steps, options=(), env=None, resumed=False):
        """Runs one turn of a new or the latest chat, in which the model takes these steps. No process outlives it."""
        script, log = self.folder / "script.json", self.folder / "requests.jsonl"
        script.write_text(json.dumps(steps))
        command = self._resuming(self._command(prompt)) if resumed else self._command(prompt)
        done = self.run(sys.executable, scripted_model.__file__, script, log, *command, *options, env=env)
        requests = [json.loads(line) for line in log.read_text().splitlines()]
        assert requests, done.stdout + done.stderr
        return Chat(done.stdout, requests, [_text(result) for result in self._results(requests[-1])])


class ClaudeCode(Assistant):
    def add_server(self, set_up):
        self.run("sh", "-c", set_up)

    def _point_at_model(self):
        self.env |= {
            "ANTHROPIC_BASE_URL": MODEL_URL,
            "ANTHROPIC_API_KEY": MADE_UP_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def _command(self, prompt):
        return ["claude", "-p", prompt, "--allowedTools", "Bash,Write,mcp__graphmind"]

    def _resuming(self, command):
        return [*command, "--continue"]

    def _results(self, request):
        blocks = (
            block for each in request["messages"] if isinstance(each["content"], list) for block in each["content"]
        )
        return [block["content"] for block in blocks if block["type"] == "tool_result"]


class Codex(Assistant):
    def add_server(self, set_up):
        with (self.home / ".codex/config.toml").open("a", encoding="utf-8") as settings:
            settings.write(set_up)

    def trust_project(self):
        self.add_server(f'[projects.{json.dumps(str(self.project))}]\ntrust_level = "trusted"\n')

    def _point_at_model(self):
        self.env["SCRIPTED_KEY"] = MADE_UP_KEY
        (self.home / ".codex").mkdir()
        (self.home / ".codex/config.toml").write_text(
            'model = "scripted"\nmodel_provider = "scripted"\n'
            "[analytics]\nenabled = false\n"
            "[model_providers.scripted]\n"
            f'name = "scripted"\nbase_url = "{MODEL_URL}/v1"\nenv_key = "SCRIPTED_KEY"\nwire_api = "responses"\n'
        )

    def _command(self, prompt):
        # Codex refuses to start with an option for a server that no settings name.
        has_server = any(
            "mcp_servers.graphmind" in path.read_text() for path in self.folder.glob("*/.codex/config.toml")
        )
        approve = ["-c", 'mcp_servers.graphmind.default_tools_approval_mode="approve"'] if has_server else []
        return ["codex", "exec", "-s", "danger-full-access", *approve, prompt]

    def _resuming(self, command):
        return [*command[:-1], "resume", "--last", command[-1]]

    def _results(self, request):
        return [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]


class GeminiCli(Assistant):
    def add_server(self, set_up):
        (self.project / ".gemini").mkdir()
        (self.project / ".gemini/settings.json").write_text(set_up, encoding="utf-8")

    def _point_at_model(self):
        self.env |= {
            "GOOGLE_GEMINI_BASE_URL": MODEL_URL,
            "GEMINI_API_KEY": MADE_UP_KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        (self.home / ".gemini").mkdir()
        (self.home / ".gemini/settings.json").write_text(json.dumps(settings))

    def _command(self, prompt):
        return ["gemini", "-m", "gemini-2.5-flash", "--yolo", "-p", prompt]

    def _resuming(self, command):
        return [*command, "--resume", "latest"]

    def _results(self, request):
        parts = (part for each in request["contents"] for part in each["parts"])
        answers = (part["functionResponse"]["response"] for part in parts if "functionResponse" in part)
        return [answer.get("output") or answer["error"] for answer in answers]


def _text(result):
    return result if isinstance(result, str) else "".join(block.get("text", "") for block in result)


ASSISTANTS = {"claude-code": ClaudeCode, "codex": Codex, "gemini-cli": GeminiCli}
