"""Agents that speak plain HTTP, and so start quickly."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import msgspec

from graphmind.intake.files.recordings import RecordingReader
from graphmind.runs.model import Execution
from tests import forking
from tests.replay import scripted_model
from tests.support import GRAPHMIND, cli

KEY = "plain-words-that-no-pattern-knows"
PRELUDE = f"""
import http.client, json, os, sys, time, urllib.parse

def connect(variable="OPENAI_BASE_URL", timeout=60):
    base = urllib.parse.urlsplit(os.environ[variable])
    connection = http.client.HTTPConnection(base.netloc, timeout=timeout)
    connection.base = base.path
    return connection

def post(path, body, headers={{}}, over=None):
    over = over or connect()
    body = json.dumps(body) if isinstance(body, dict) else body
    over.request("POST", over.base + path, body, {{"authorization": "Bearer {KEY}"}} | headers)
    return over.getresponse()

def chat(text, over=None, **more):
    messages = [{{"role": "user", "content": text}}] if isinstance(text, str) else text
    return post("/chat/completions", {{"model": "gpt-4o-mini", "messages": messages, **more}}, over=over)

def ask(text, **more):
    reply = chat(text, **more)
    body = json.load(reply)
    if reply.status != 200:
        sys.exit(f"{{reply.status}} retry={{reply.getheader('x-should-retry')}} {{body['error']['message']}}")
    return body["choices"][0]["message"]

def work(tools):
    messages = [{{"role": "user", "content": "Please refund my order."}}]
    while True:
        messages.append(message := ask(messages, tools=list(tools)))
        for call in message.get("tool_calls", []):
            result = tools[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({{"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)}})
        if not message.get("tool_calls"):
            return message["content"]

def search_orders(order_id):
    return {{"order": order_id, "total": int(os.getenv("TOTAL", 900))}}

def issue_refund(order_id, amount):
    if os.getenv("BROKEN"):
        raise ValueError(f"refund limit exceeded: {{amount}} > 500")
    return "refunded"

TOOLS = {{"search_orders": search_orders, "issue_refund": issue_refund}}
"""
SHOP = "print(work(TOOLS))"


def agent(source):
    """Returns the command that runs this code after the prelude."""
    path = Path("agent.py")
    path.write_text(PRELUDE + textwrap.dedent(source), "utf-8")
    return [sys.executable, "-u", str(path)]


def start(*arguments, program=None, env=None, **options):
    # `options` such as a new session would apply to a fork's stand-in alone.
    program = program or (GRAPHMIND if options else forking.graphmind())
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*program, *arguments], **pipes, encoding="utf-8", env=os.environ | (env or {}), **options)


def finish(process, code=0, input=None):
    stdout, stderr = process.communicate(input, timeout=200)
    assert process.returncode == code, stderr
    assert "graphmind/proxy" not in stderr, stderr
    return subprocess.CompletedProcess(process.args, code, stdout, stderr)


def record(source, *options, code=0, **more):
    return finish(start("record", *options, "--", *agent(source), **more), code)


def replay(run, source, *options, code=0, **more):
    arguments = "replay", run if isinstance(run, str) else run["id"], *options, "--", *agent(source)
    return finish(start(*arguments, **more), code)


def functions():
    """Returns the prelude's functions, for a test that calls the model from its own process."""
    exec(PRELUDE, found := {})
    return found


def exported(run):
    return cli("runs", "export", run["id"]).stdout


def exported_calls(run):
    reader = RecordingReader()
    reports = (report for line in exported(run).splitlines() for report in reader.read(json.loads(line)))
    return [msgspec.to_builtins(report) for report in reports if isinstance(report, Execution)]


def calls_tool(name, **arguments):
    """A step for the scripted model. An argument that is a function is given the last tool result."""

    def answer(handler):
        request = json.loads(handler.body)
        last = request["messages"][-1]["content"]
        given = {key: value(json.loads(last)) if callable(value) else value for key, value in arguments.items()}
        handler.reply(200, scripted_model.chat("", [(name, given)], request)[0])

    return answer


def says(text):
    return lambda handler: handler.answer(text)


def fails(status, message="Slow down.", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.reply(status, {"error": {"message": message}}, named)


def prompts(model):
    return [json.loads(seen.body)["messages"][-1]["content"] for seen in model.seen]
