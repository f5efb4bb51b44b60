"""What single libraries do in their own way, in spans built after the ones that they send."""

import json

import pytest

from graphmind.providers.usage import Usage
from tests.conventions.reading import log_record, logs, read, reports
from tests.spans import agent, llm, run_id, span, tool

CHAT = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "claude-sonnet-4-5"}
TOKENS = {
    "gen_ai.usage.input_tokens": 137,
    "gen_ai.usage.output_tokens": 21,
    "gen_ai.usage.cache_read.input_tokens": 64,
}
NEW_AGENT = {"gen_ai.operation.name": "create_agent", "gen_ai.agent.name": "support"}


def read_from(scope, attributes, **options):
    return reports(span("s", "root", attributes=attributes, **options), scope=scope)[0]


@pytest.mark.parametrize(("client", "input"), [("anthropic", 201), ("bedrock", 201), ("openai", 137)])
def test_openlits_input_gets_the_cache_where_the_provider_leaves_it_out(client, input):
    call = read_from(f"openlit.instrumentation.{client}", CHAT | TOKENS)
    assert call.usage == Usage(input, 21, cache_read_tokens=64)


def test_openlits_cost_of_zero_is_unknown():
    assert read_from("openlit.instrumentation.openai", CHAT | TOKENS | {"gen_ai.usage.cost": 0}).cost_usd is None


def test_a_function_that_openlit_traces_has_its_arguments_and_result():
    call = read_from("openlit", {"function.args": "()", "function.kwargs": "{'n': 1}", "gen_ai.output.messages": "ok"})
    assert call.input == {"kwargs": "{'n': 1}"}
    assert call.output == "ok"


def test_instructions_that_are_also_the_first_message_are_there_once():
    parts = [{"type": "text", "content": "Be brief."}]
    messages = [{"role": "system", "parts": parts}]
    assert read(CHAT | {"gen_ai.system_instructions": parts, "gen_ai.input.messages": messages}).input == messages


def test_a_function_that_logfire_traces_has_its_arguments_and_result():
    schema = {"type": "object", "properties": {"order_id": {}, "return": {}}}
    call = read_from("logfire", {"logfire.json_schema": schema, "order_id": "A-1", "return": "ok", "code.lineno": 3})
    assert call.input == {"order_id": "A-1"}
    assert call.output == "ok"


def test_an_error_that_logfire_logs_has_its_message():
    call = read_from("logfire", {"logfire.span_type": "log", "logfire.msg": "No stock"}, status="")
    assert call.error.message == "No stock"


def test_semantic_kernels_log_records_hold_messages_as_json_text(sqlite_desk):
    asked, answered = {"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Here."}
    records = [
        log_record("gen_ai.user.message", {}, of="m", body=json.dumps(asked)),
        log_record("gen_ai.choice", {}, of="m", body=json.dumps({"message": answered, "finish_reason": "stop"})),
    ]
    sqlite_desk.send(agent("root"), llm("m"))
    sqlite_desk.receive(logs(*records), "logs")
    entries = sqlite_desk.ask("get_transcript", runId=run_id())["entries"]
    assert [(entry["type"], entry["text"]) for entry in entries] == [("user", "Where?"), ("assistant", "Here.")]


def test_autogens_note_of_a_new_agent_is_no_run(sqlite_desk):
    sqlite_desk.send(agent("root"), span("new", trace="new", attributes=NEW_AGENT | {"gen_ai.system": "autogen"}))
    assert [run["id"] for run in sqlite_desk.ask("list_runs")["runs"]] == [run_id()]


def test_setting_an_agent_up_is_not_a_call_of_it():
    assert read(NEW_AGENT, name="create_agent support").kind == "custom"


def test_a_dspy_tool_has_its_own_name_arguments_and_result():
    attributes = {"openinference.span.kind": "TOOL", "input.value": {"kwargs": {"n": 1}}, "output.value": '"Found"'}
    call = read_from("openinference.instrumentation.dspy", attributes, name="search.__call__")
    assert call.name == "search"
    assert call.input == {"n": 1}
    assert call.output == "Found"


def test_a_tool_that_is_reported_with_its_class_is_the_one_that_the_model_asked_for(sqlite_desk):
    asked = [
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "c1", "name": "search", "arguments": {"n": 1}}]}
    ]
    sqlite_desk.send(agent("root"), llm("m", output=asked), tool("t", start=5, name="Shop.search", output="Found"))
    (entry,) = sqlite_desk.ask("get_transcript", runId=run_id())["entries"]
    assert entry["result"] == "Found"


def test_a_failed_call_that_openlit_gives_only_a_name_is_a_model_call():
    call = read_from("openlit.instrumentation.anthropic", {}, name="chat claude-sonnet-4-5", error="bad key")
    assert call.kind == "llm"
    assert call.model == "claude-sonnet-4-5"
