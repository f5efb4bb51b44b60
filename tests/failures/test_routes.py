"""The same agent gets the same tokens, cost, status and failure through the proxy, OTLP and the Python API."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import pytest

from tests import forking
from tests.live.conftest import history  # noqa: F401
from tests.replay.conftest import model  # noqa: F401
from tests.serving import Served

AGENT = Path(__file__).with_name("agent.py")
ROUTES = ["proxy", "otlp", "otlp without tools", "python"]
MESSAGES = ["refund limit exceeded: 900 > 500", "2 problems\namount\n  too high\n\nSee the policy.", "currency"]
# How the agent tells the model of an exception. With none, it crashes.
WORDINGS = [
    "{name}: {error}",
    "Error: {error}",
    "Error: {name} - {error}",
    "Error: {error!r}\n Please fix your mistakes.",
    "An error occurred while running the tool. Please try again. Error: {error}",
]


def plan_of(seed):
    chance, ending = random.Random(seed), ["crash", "caught", "crash", "caught", "ok"][seed % 5]
    return {
        "model": chance.choice(["gpt-4o-mini", "gpt-4.1", "claude-sonnet-4-5"]),
        "error": "" if ending == "ok" else MESSAGES[seed % len(MESSAGES)],
        "class": chance.choice(["ValueError", "KeyError", "OverLimitError"]),
        "noted": chance.random() < 0.5,
        "says_goodbye": chance.random() < 0.5,
        "wording": chance.choice(WORDINGS) if ending == "caught" else "",
        # Each answer's tool, and its fresh, cached and output tokens.
        "answers": [
            [tool, *(chance.randrange(1, 5000) for _ in range(3))]
            for tool in [*["get_order"] * chance.randrange(3), "issue_refund", ""]
        ],
    }


def response(name, id, tool, fresh, cached, output):
    if name.startswith("claude"):
        call = {"type": "tool_use", "id": f"toolu_{id}", "name": tool, "input": {"order": "ORD-1"}}
        return {
            "id": f"msg_{id}",
            "type": "message",
            "role": "assistant",
            "model": name,
            "content": [call if tool else {"type": "text", "text": "Done."}],
            "stop_reason": "tool_use" if tool else "end_turn",
            "usage": {"input_tokens": fresh, "cache_read_input_tokens": cached, "output_tokens": output},
        }
    call = {"id": f"call_{id}", "type": "function", "function": {"name": tool, "arguments": '{"order": "ORD-1"}'}}
    message = {"role": "assistant", "tool_calls": [call]} if tool else {"role": "assistant", "content": "Done."}
    usage = {"prompt_tokens": fresh + cached, "completion_tokens": output}
    return {
        "id": f"chatcmpl-{id}",
        "object": "chat.completion",
        "model": name,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": cached}},
    }


@pytest.mark.parametrize("seed", range(10))
def test_every_route_gives_the_same_run(seed, model, history):  # noqa: F811
    plan = plan_of(seed)
    crashes = bool(plan["error"] and not plan["wording"])
    with Served() as server:
        for place, route in enumerate(ROUTES):
            replies = [response(plan["model"], f"{place}x{n}", *answer) for n, answer in enumerate(plan["answers"])]
            model.script.clear()
            model.script.extend(lambda handler, reply=reply: handler.reply(200, reply) for reply in replies)
            command = [*([*forking.graphmind(), "record", "--"] if route == "proxy" else []), sys.executable, AGENT]
            env = os.environ | ({"OTEL_EXPORTER_OTLP_ENDPOINT": server.url} if "otlp" in route else {})
            done = subprocess.run([*command, route, json.dumps(plan)], env=env, capture_output=True, check=False)
            assert done.returncode == crashes, done.stderr

    answers = plan["answers"][: -1 if crashes else None]
    runs, errors = history.runs(), history("find_errors")["errors"]
    tokens = {
        "inputTokens": sum(fresh + cached for _, fresh, cached, _ in answers),
        "cacheReadTokens": sum(cached for _, _, cached, _ in answers),
        "outputTokens": sum(output for *_, output in answers),
    }
    expected = "error" if crashes else "ok", tokens, bool(plan["error"])
    assert [(run["status"], run["tokens"], run["errorCount"]) for run in runs] == [expected] * len(ROUTES)
    assert [run["costUsd"] for run in runs] == pytest.approx([runs[0]["costUsd"]] * len(ROUTES))
    assert runs[0]["costUsd"] > 0
    message = repr(plan["error"]) if plan["class"] == "KeyError" else plan["error"]
    for error in errors:
        assert (error["nodeId"], error["occurrences"]) == ("tool:issue_refund", len(ROUTES))
        assert error["message"] == message or error["message"] == message.strip("'")
        assert error["errorName"] == plan["class"] or not crashes
