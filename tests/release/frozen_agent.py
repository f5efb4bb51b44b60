"""The agent whose calls each release's test recording holds. It must go on asking exactly what it asks now."""

import json
import os
from urllib.request import ProxyHandler, Request, build_opener

import graphmind

RESULTS = {"search_orders": {"total": 900}, "issue_refund": "refunded"}


def refund():
    """Returns the model's last answer."""
    messages = [{"role": "system", "content": "You refund orders."}]
    messages.append({"role": "user", "content": "Refund José’s order."})
    tools = [{"type": "function", "function": {"name": name}} for name in RESULTS]
    while True:
        messages.append(message := _ask({"model": "gpt-4o-mini", "messages": messages, "tools": tools}))
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            result = json.dumps(RESULTS[call["function"]["name"]])
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})


@graphmind.tool
def save_order(order):
    return os.environ["ORDER_TABLE"]


def notify():
    """Asks the model, and returns what a tool and a mail service then answered."""
    _ask({"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "Tell Ana."}]})
    with build_opener().open("http://mail.example/send?to=ana", "José’s refund".encode(), timeout=60) as reply:
        return save_order("ORD-1"), json.load(reply)


def through(server):
    """The variables under which this server stands in for the model and every other machine."""
    proxies = {"http_proxy": server.url, "no_proxy": "127.0.0.1"}
    proxies |= {name.upper(): value for name, value in proxies.items()}
    return server.variables | proxies | {"ORDER_TABLE": "recorded"}


def _ask(body):
    url = f"{os.environ['OPENAI_BASE_URL']}/chat/completions"
    request = Request(url, json.dumps(body).encode(), {"content-type": "application/json"})
    with build_opener(ProxyHandler({})).open(request, timeout=60) as reply:
        return json.load(reply)["choices"][0]["message"]
