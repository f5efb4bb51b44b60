"""The calls of an agent that reads source code. Each sends the conversation again, which grows from 50 to 200 KB."""

import json
import random
import sysconfig
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

Message = dict[str, Any]

_FIRST_BYTES, _LAST_BYTES = 50_000, 200_000
# Made up. It is what an agent finds when it reads a project's settings.
CREDENTIAL = "ghp_" + "Zq3kT9vLx2Wn8RbY4cHs6JdP1mFg7AeU5oNi"
_SYSTEM = {"role": "system", "content": "You maintain a Python library. Read the code before you answer."}


def prompts(seed: int, calls: int, credential: bool = False) -> Iterator[list[Message]]:
    """Yields each call's messages, in OpenAI's form. Tools return parts of Python's own library."""
    chance = random.Random(seed)
    files = sorted(path for path in Path(sysconfig.get_path("stdlib")).glob("*.py") if path.stat().st_size > 20_000)
    messages: list[Message] = [_SYSTEM, {"role": "user", "content": f"Why does build {seed} fail?"}]

    def read(name: str, text: str) -> int:
        call = {"id": f"call_{chance.randbytes(12).hex()}", "type": "function"}
        call["function"] = {"name": "read_file", "arguments": json.dumps({"path": name})}
        messages.append({"role": "assistant", "content": f"I will look at {name}.", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        return len(json.dumps(messages[-2:]))

    size = read(".env", f"DEBUG=1\nGITHUB_TOKEN={CREDENTIAL}\n") if credential else 0
    for number in range(calls):
        wanted = _FIRST_BYTES + (_LAST_BYTES - _FIRST_BYTES) * number // (calls - 1)
        while True:
            path = chance.choice(files)
            text, length = path.read_text("utf-8"), min(max(wanted - size - 300, 200), 8000)
            start = chance.randrange(len(text) - length)
            size += read(path.name, text[start : start + length])
            if size >= wanted - 500:
                break
        yield list(messages)


def openinference(messages: list[Message], answer: Message) -> dict[str, str | int]:
    """As its OpenAI instrumentation writes a call: the messages flattened, and the whole request once more."""
    attributes: dict[str, str | int] = {
        "openinference.span.kind": "LLM",
        "llm.system": "openai",
        "llm.model_name": "gpt-4o-mini",
        "llm.invocation_parameters": json.dumps({"model": "gpt-4o-mini"}),
        "llm.token_count.prompt": len(messages) * 200,
        "llm.token_count.completion": 30,
        "input.mime_type": "application/json",
        "input.value": json.dumps({"messages": messages, "model": "gpt-4o-mini"}),
        "output.mime_type": "application/json",
        "output.value": json.dumps({"model": "gpt-4o-mini", "choices": [{"message": answer}]}),
    }
    for side, listed in ("input", messages), ("output", [answer]):
        for number, message in enumerate(listed):
            prefix = f"llm.{side}_messages.{number}.message"
            attributes |= {f"{prefix}.{key}": value for key, value in message.items() if key != "tool_calls"}
            for place, call in enumerate(message.get("tool_calls", [])):
                fields = {"id": call["id"]} | {f"function.{key}": value for key, value in call["function"].items()}
                attributes |= {f"{prefix}.tool_calls.{place}.tool_call.{key}": value for key, value in fields.items()}
    return attributes


def genai(messages: list[Message], answer: Message) -> dict[str, str | int]:
    """As OpenTelemetry's GenAI conventions have it: the messages in one JSON text."""

    def with_parts(message: Message) -> Message:
        if message["role"] == "tool":
            part = {"type": "tool_call_response", "id": message["tool_call_id"], "response": message["content"]}
            return {"role": "tool", "parts": [part]}
        calls = [{"type": "tool_call", "id": call["id"], **call["function"]} for call in message.get("tool_calls", [])]
        return {"role": message["role"], "parts": [{"type": "text", "content": message["content"]}, *calls]}

    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "openai",
        "gen_ai.request.model": "gpt-4o-mini",
        "gen_ai.usage.input_tokens": len(messages) * 200,
        "gen_ai.usage.output_tokens": 30,
        "gen_ai.input.messages": json.dumps([with_parts(message) for message in messages]),
        "gen_ai.output.messages": json.dumps([with_parts(answer)]),
    }


def requests(
    convention: Callable[[list[Message], Message], dict[str, str | int]],
    seeds: range,
    calls: int = 100,
    credential: bool = False,
    at_once: int = 10,
) -> Iterator[bytes]:
    """Yields OTLP bodies. There is a trace for each seed, and all of them go on side by side."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    chance, began = random.Random(seeds[0]), time.time_ns()
    traces = [(chance.randbytes(16), chance.randbytes(8), list(prompts(seed, calls + 1, credential))) for seed in seeds]
    steps = [(number, *trace) for number in range(calls + 1) for trace in traces]
    for start in range(0, len(steps), at_once):
        request = ExportTraceServiceRequest()
        resource = request.resource_spans.add()
        resource.resource.attributes.add(key="service.name").value.string_value = "coder"
        spans = resource.scope_spans.add().spans
        for number, trace, root, asked in steps[start : start + at_once]:
            span = spans.add(trace_id=trace, span_id=root, name="coder", start_time_unix_nano=began)
            span.end_time_unix_nano = began + (number + 1) * 10**9
            if number < calls:
                span.parent_span_id, span.span_id, span.name = root, chance.randbytes(8), "chat"
                span.start_time_unix_nano = began + number * 10**9 + 10**8
                messages = asked[number]
                for key, value in convention(messages, asked[number + 1][len(messages)]).items():
                    field = "string_value" if isinstance(value, str) else "int_value"
                    setattr(span.attributes.add(key=key).value, field, value)
        yield request.SerializeToString()
