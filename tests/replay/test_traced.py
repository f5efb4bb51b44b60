"""An agent that sends its own trace while it is recorded. Its spans know the model calls, but not the tools."""

import pytest

from tests.replay.driving import record
from tests.serving import Served

TRACED = """
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor

    provider = TracerProvider(resource=Resource({"service.name": "named-in-code"}))
    provider.add_span_processor(globals()[os.environ["PROCESSOR"]](OTLPSpanExporter()))
    tracer = provider.get_tracer("by-hand")

    def ask(messages, **more):
        with tracer.start_as_current_span("chat") as span:
            body = json.load(chat(messages, **more))
            span.set_attributes({
                "openinference.span.kind": "LLM",
                "llm.model_name": body["model"],
                "llm.token_count.prompt": body["usage"]["prompt_tokens"],
                "llm.token_count.completion": body["usage"]["completion_tokens"],
                "input.value": json.dumps({"messages": messages}),
                "output.value": json.dumps(body),
            })
        return body["choices"][0]["message"]

    if os.environ["AROUND_TOOL"]:
        TOOLS["issue_refund"] = tracer.start_as_current_span("billing")(issue_refund)
    with tracer.start_as_current_span("support", attributes={"openinference.span.kind": "AGENT"}):
        work(TOOLS)
"""


@pytest.mark.parametrize(("processor", "around_tool"), [("BatchSpanProcessor", ""), ("SimpleSpanProcessor", "1")])
@pytest.mark.parametrize("broken", [False, True])
def test_it_is_one_run_with_each_tool_and_failure_once(history, model, processor, around_tool, broken):
    with Served() as server:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url, "PROCESSOR": processor, "BROKEN": "1" if broken else ""}
        record(TRACED, env=env | {"AROUND_TOOL": around_tool}, code=int(broken))
    (run,) = history.runs()
    nodes = history.nodes(run)
    assert nodes["tool:issue_refund"]["parentId"] == nodes["llm:gpt-4o-mini"]["parentId"] == "agent:support"
    executions = {id: node["executions"] for id, node in nodes.items() if node["name"] != "billing"}
    assert executions == {
        "agent:agent": 1,
        "agent:support": 1,
        "llm:gpt-4o-mini": len(model.seen),
        "tool:search_orders": 2,
        "tool:issue_refund": 1,
    }
    crash = "tool:issue_refund", "ValueError", "refund limit exceeded: 900 > 500"
    assert history.errors() == ([crash] if broken else [])
    assert [error.get("endedRun") for error in history("find_errors")["errors"]] == ([True] if broken else [])
