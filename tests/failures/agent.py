"""One agent, which reports by the route in its first argument, and behaves as the JSON in its second says."""

import json
import os
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

ROUTE, PLAN = sys.argv[1], json.loads(sys.argv[2])
MODEL, IS_CLAUDE = PLAN["model"], PLAN["model"].startswith("claude")


class OverLimitError(Exception):
    pass


def get_order(order):
    return {"order": order, "total": 900}


def issue_refund(order):
    if not PLAN["error"]:
        return "Refunded."
    error = {"ValueError": ValueError, "KeyError": KeyError, "OverLimitError": OverLimitError}[PLAN["class"]](
        PLAN["error"]
    )
    if PLAN["noted"]:
        error.add_note("While serving a customer")
    raise error


@contextmanager
def unrecorded(kind, name, input):
    yield lambda output: None


@contextmanager
def by_python_api(kind, name, input):
    import graphmind

    with graphmind.run(name) if kind == "agent" else graphmind.span(name, kind, input=input) as span:
        yield span.set_output


@contextmanager
def by_otlp(kind, name, input):
    if kind == "tool" and ROUTE == "otlp without tools":
        yield lambda output: None
        return
    attributes = {"openinference.span.kind": kind.upper(), "input.value": json.dumps(input)}
    with tracer.start_as_current_span(name, attributes=attributes) as span:
        yield lambda output: span.set_attribute("output.value", json.dumps(output))


def ask(messages):
    url = (
        os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
        if IS_CLAUDE
        else os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    )
    request = {"model": MODEL, "messages": list(messages)}
    with (
        recorded("llm", MODEL, request) as set_output,
        urllib.request.urlopen(url, json.dumps(request).encode()) as reply,
    ):
        set_output(response := json.load(reply))
    if IS_CLAUDE:
        calls = [(each["id"], each["name"], each["input"]) for each in response["content"] if "input" in each]
        return {"role": "assistant", "content": response["content"]}, calls
    message = response["choices"][0]["message"]
    calls = [(each["id"], *each["function"].values()) for each in message.get("tool_calls", [])]
    return message, [(id, name, json.loads(arguments)) for id, name, arguments in calls]


def call_tool(id, name, arguments):
    try:
        with recorded("tool", name, arguments) as set_output:
            set_output(result := globals()[name](**arguments))
        text, failed = json.dumps(result), False
    except Exception as error:
        if not PLAN["wording"]:
            raise
        text, failed = PLAN["wording"].format(error=error, name=type(error).__name__), True
    if IS_CLAUDE:
        result = {"type": "tool_result", "tool_use_id": id, "content": text, "is_error": failed}
        return {"role": "user", "content": [result]}
    return {"role": "tool", "tool_call_id": id, "content": text}


recorded = {"proxy": unrecorded, "python": by_python_api}.get(ROUTE, by_otlp)
if recorded is by_otlp:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("shop")

try:
    with recorded("agent", "support", "Refund ORD-1"):
        history, wanted = [{"role": "user", "content": "Refund ORD-1"}], True
        while wanted:
            answer, wanted = ask(history)
            history += [answer, *(call_tool(*call) for call in wanted)]
finally:
    if PLAN["says_goodbye"]:
        import atexit

        atexit.register(print, "Closing the shop", file=sys.stderr)
