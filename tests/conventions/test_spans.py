"""The kind, name, payloads and ending of each convention's spans, and what they say of their run."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphmind.intake import conventions, otlp
from graphmind.intake.span import LogRecord, OtelSpan, SpanEvent
from graphmind.runs.model import Batch, Failure, Score
from graphmind.runs.payloads.privacy import Privacy
from graphmind.runs.store.writing.prepared import prepare
from tests.conventions.reading import log_record, logs, read, reports
from tests.spans import run_id, set_attributes, span, span_id


@pytest.mark.parametrize(
    ("name", "attributes", "node"),
    [
        ("tools/call add", {"mcp.method.name": "tools/call", "gen_ai.tool.name": "add"}, "tool:add"),
        ("MCP send tools/call add", {"mcp.method.name": "tools/call"}, "tool:add"),
        ("resources/read", {"mcp.method.name": "resources/read", "mcp.resource.uri": "db://a"}, "resource:db://a"),
        ("prompts/get hi", {"mcp.method.name": "prompts/get", "gen_ai.prompt.name": "hi"}, "prompt:hi"),
        ("sampling/createMessage", {"mcp.method.name": "sampling/createMessage"}, "llm:sampling"),
        ("MCP send tools/list", {"mcp.method.name": "tools/list"}, "custom:tools/list"),
        ("Template", {"langsmith.span.kind": "prompt", "gen_ai.operation.name": "chat"}, "prompt:Template"),
        ("Index", {"langsmith.span.kind": "retriever", "gen_ai.operation.name": "embeddings"}, "retriever:Index"),
        ("plan", {"mlflow.spanType": '"AGENT"'}, "agent:plan"),
        ("rank", {"mlflow.spanType": '"RERANKER"'}, "retriever:rank"),
        ("own", {"mlflow.spanType": '"ROUTER"'}, "custom:own"),
        ("embed", {"langfuse.observation.type": "embedding"}, "llm:embed"),
        ("ask", {"langfuse.observation.model.name": "gpt-4o"}, "llm:ask"),
        ("check", {"langfuse.observation.type": "guardrail"}, "custom:check"),
        (
            "OpenAI._prepare_chat_with_tools",
            {"openinference.span.kind": "LLM"},
            "chain:OpenAI._prepare_chat_with_tools",
        ),
        ("Step 3", {"openinference.span.kind": "CHAIN"}, "chain:Step"),
    ],
)
def test_a_span_gets_its_kind_and_name(name, attributes, node):
    execution = read(attributes, name=name)
    assert f"{execution.kind}:{execution.name}" == node


def test_a_name_with_a_fresh_id_is_kept_and_its_node_is_the_same_in_every_run():
    execution = read({}, name="run.6f8d2449-1c1e-4b0a-9d55-0e1f2a3b4c5d")
    assert execution.name == "run.6f8d2449-1c1e-4b0a-9d55-0e1f2a3b4c5d"
    assert execution.node_id == "custom:run.{id}"


def test_mlflow_payloads_lose_their_quotes():
    assert read({"mlflow.spanType": '"TOOL"', "mlflow.spanOutputs": '"refunded"'}).output == "refunded"


def test_embedded_texts_keep_their_order():
    texts = {f"embedding.embeddings.{place}.embedding.text": f"text {place}" for place in (10, 2, 0)}
    assert read({"openinference.span.kind": "EMBEDDING"} | texts).input == ["text 0", "text 2", "text 10"]


@pytest.mark.parametrize(("arguments", "input"), [({"id": 1}, {"id": 1}), ({}, None)])
def test_adks_older_attributes_give_a_tools_input_unless_capture_is_off(arguments, input):
    older = {"gcp.vertex.agent.llm_request": {}, "gcp.vertex.agent.tool_call_args": arguments}
    assert read({"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"} | older).input == input


STACK = "Traceback (most recent call last):\n  File x"


@pytest.mark.parametrize(
    ("message", "status", "error"),
    [
        (f"KeyError('id'){STACK}", "error", Failure("KeyError", "id", STACK)),
        (f"OutOfStock('none left')\n\n{STACK}", "error", Failure("OutOfStock", "none left", STACK)),
        (f"Exception('no'){STACK}", "error", Failure("Exception", "no", STACK)),
        ("just words", "error", Failure("Exception", "just words")),
        (f"GraphInterrupt((Interrupt(value='ok?'),)){STACK}", "ok", None),
        (f"KeyboardInterrupt(){STACK}", "aborted", None),
    ],
)
def test_langsmith_gives_the_real_exception_inside_a_bare_one(message, status, error):
    made = span("s", attributes={"langsmith.span.kind": "chain"}, error=("Exception", message))
    made.status.code = 1
    (execution,) = reports(made)
    assert execution.status == status
    assert execution.error == error


def test_a_langfuse_warning_is_no_failure():
    assert read({"langfuse.observation.type": "tool", "langfuse.observation.level": "WARNING"}).status == "ok"


def test_an_mcp_tools_error_is_in_its_result():
    result = {"content": [{"type": "text", "text": "no such order"}], "isError": True}
    call = read({"mcp.method.name": "tools/call", "error.type": "tool_error", "gen_ai.tool.call.result": result})
    assert call.error.message == "no such order"


@pytest.mark.parametrize(
    "attributes",
    [
        {"gen_ai.conversation.id": '"c-1"', "user.id": '"ann"'},
        {"session.id": "c-1", "enduser.id": "ann"},
        {"metadata": {"thread_id": "c-1", "user_id": "ann"}},
        {"langsmith.metadata.session_id": "c-1", "langsmith.metadata.user_id": "ann"},
        {"langfuse.session.id": "c-1", "langfuse.user.id": "ann"},
        {"traceloop.association.properties.chat_id": "c-1", "traceloop.association.properties.user_id": "ann"},
        {"ai.telemetry.metadata.sessionId": "c-1", "ai.telemetry.metadata.userId": "ann"},
        {"mastra.metadata.threadId": "c-1", "mastra.metadata.resourceId": "ann"},
    ],
)
def test_the_conversation_and_the_user_are_read(attributes):
    execution = read(attributes)
    assert execution.conversation == "c-1"
    assert execution.user == "ann"


@pytest.mark.parametrize(
    ("attributes", "labels"),
    [
        ({"langfuse.release": "v42", "langfuse.environment": "prod"}, {"release": "v42", "environment": "prod"}),
        ({"metadata": {"tenant_id": 7}}, {"tenant": "7"}),
        ({"tag.tags": ["eu", "beta"]}, {"tags": ["beta", "eu"]}),
        ({"langsmith.span.tags": "graph:step:1, beta"}, {"tags": ["beta"]}),
        ({"langsmith.span.tags": "seq:step:1"}, {}),
        ({"mlflow.traceTag.environment": '"prod"'}, {"environment": "prod"}),
        ({"mlflow.traceTag.plan": '"gold"'}, {"plan": "gold"}),
        ({"langfuse.trace.metadata.plan": "gold"}, {"plan": "gold"}),
    ],
)
def test_labels_are_read(attributes, labels):
    assert read(attributes).labels == labels


def test_the_resource_gives_the_labels_that_the_span_lacks():
    resource = {"service.version": "1.2", "deployment.environment.name": "staging", "tenant.id": "acme"}
    labels = read({"langfuse.environment": "prod"}, resource=resource).labels
    assert labels == {"release": "1.2", "environment": "prod", "tenant": "acme"}


VERDICT = {
    "gen_ai.evaluation.name": "helpful",
    "gen_ai.evaluation.score.value": 1,
    "gen_ai.evaluation.explanation": "Yes",
}


def test_an_evaluation_event_of_a_span_is_a_score():
    made = span("s")
    set_attributes(made.events.add(name="gen_ai.evaluation.result", time_unix_nano=5), VERDICT)
    expected = Score(run_id=run_id(), name="helpful", value=1, at=5, comment="Yes", execution_id=span_id("s"))
    assert reports(made)[1:] == [expected]


def test_an_evaluation_record_may_name_only_the_response():
    body = logs(log_record("gen_ai.evaluation.result", VERDICT | {"gen_ai.response.id": "r"}))
    (score,) = otlp.from_protobuf("logs", body)
    assert score.run_id == ""
    assert score.response_id == "r"


MARKS = [
    {"openinference.span.kind": "LLM"},
    {"openinference.span.kind": "AGENT"},
    {"langsmith.span.kind": "llm"},
    {"mlflow.spanType": '"LLM"'},
    {"langfuse.observation.type": "generation"},
    {"litellm.call_id": "1", "gen_ai.request.model": "m"},
    {"mcp.method.name": "tools/call"},
    {"mastra.span.type": "model_inference", "gen_ai.operation.name": "chat"},
    {"ai.operationId": "ai.x.doGenerate"},
    {"prompt.id": "1"},
]
KEYS = """output.value metadata tag.tags user.id
    gen_ai.completion gen_ai.output.messages gen_ai.completion.0.function_call
    gen_ai.response.finish_reasons gen_ai.usage.cost gen_ai.usage.input_tokens langsmith.metadata.usage_metadata
    mlflow.spanOutputs mlflow.chat.tokenUsage mlflow.llm.cost mlflow.llm.model langfuse.observation.usage_details
    langfuse.observation.cost_details langfuse.observation.completion_start_time metadata.usage_object hidden_params
    llm.openai.usage llm.openai.model gen_ai.tool.call.result success error ttft_ms duration_ms tool_name tool_use_id
    tool_parameters response exception.type gen_ai.evaluation.name gen_ai.evaluation.score.value""".split()
INNER = st.sampled_from(
    "input output total usage choices generations message kwargs id content parts input_tokens".split()
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "{", "[1]", '"', "0001-01-01", "x"]),
    lambda values: st.lists(values, max_size=2) | st.dictionaries(INNER, values, max_size=3),
    max_leaves=6,
)
NAMES = ["step", "raw_gen_ai_request", "claude_code.tool", "claude_code.llm_request"]
EVENTS = ["claude_code.api_request", "claude_code.tool_result", "claude_code.assistant_response"]


@settings(max_examples=400)
@given(
    st.sampled_from(MARKS),
    st.dictionaries(st.sampled_from(KEYS), VALUES, min_size=4, max_size=8),
    st.sampled_from(NAMES),
    st.sampled_from(EVENTS),
)
def test_attributes_of_any_type_give_an_execution_that_can_be_stored(mark, attributes, name, event):
    events = [SpanEvent(name, dict(attributes)) for name in ("exception", "tool.output", "gen_ai.evaluation.result")]
    found = conventions.reports(OtelSpan("a" * 32, "b" * 16, "", name, 1, 2, attributes | mark, events=events))
    found += conventions.log_reports([LogRecord("", "", "", 1, event, attributes | mark)])[0]
    batch = Batch()
    for report in found:
        batch.add(report)
    assert prepare(batch, Privacy()).executions[f"run_{'a' * 32}"]


def overwritten(*exceptions, last_failed):
    """A caller's span after one LiteLLM call that succeeded, and then these exceptions."""
    attributes = {
        "litellm.call_id": "1",
        "gen_ai.request.model": "fallback" if last_failed else "gpt-4o",
        "gen_ai.response.model": "gpt-4o",
        "gen_ai.usage.input_tokens": 100,
        "metadata.usage_object": "{}" if last_failed else None,
    }
    made = span("ticket", attributes=attributes)
    made.status.code = 1
    for name, stack in exceptions:
        fields = {"exception.type": name, "exception.message": "Overloaded", "exception.stacktrace": stack}
        set_attributes(made.events.add(name="exception"), fields)
    return {execution.name: execution for execution in reports(made, scope="app")}


FAILED = ("litellm.exceptions.InternalServerError", "in litellm")


@pytest.mark.parametrize(
    ("exceptions", "status"),
    [([FAILED], "ok"), ([FAILED, FAILED], "ok"), ([FAILED, (FAILED[0], "in the caller")], "error")],
    ids=["caught", "tried twice", "not caught"],
)
def test_litellms_last_failure_and_the_answer_before_it_are_two_calls(exceptions, status):
    executions = overwritten(*exceptions, last_failed=True)
    assert executions["ticket"].status == status
    assert executions["fallback"].status == "error"
    assert executions["fallback"].usage is None
    assert executions["gpt-4o"].usage.input_tokens == 100


@pytest.mark.parametrize("printed", ["[...]", "[{'a': {...}}]", "[{(1, 2): 3}]", "[1j]"])
def test_what_litellm_printed_stays_text_if_json_cannot_hold_it(printed):
    assert read({"llm.openai.messages": printed}, name="raw_gen_ai_request").input == {"messages": printed}


def test_a_caller_that_crashes_after_litellm_marked_it_ok_has_failed():
    assert overwritten(("KeyError", "in the caller"), last_failed=False)["ticket"].status == "error"
