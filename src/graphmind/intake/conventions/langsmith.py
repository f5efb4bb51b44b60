"""The LangSmith SDK's OpenTelemetry export. Inputs and outputs are in `gen_ai.prompt` and `gen_ai.completion`."""

from typing import Any

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, amount, take, take_text
from graphmind.intake.conventions.genai import model_name
from graphmind.intake.span import OtelSpan
from graphmind.providers.responses import provider_usage
from graphmind.runs.model import Kind
from graphmind.text.jsontext import parsed

_KINDS: dict[str, Kind] = {
    "chain": "chain",
    "embedding": "llm",
    "llm": "llm",
    "parser": "chain",
    "prompt": "prompt",
    "retriever": "retriever",
    "tool": "tool",
}


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    # Its `gen_ai.operation.name` misleads: `chat` for a prompt template, and `embeddings` for a retriever.
    if not (declared := take_text(attributes, "langsmith.span.kind")):
        return None
    attributes.pop("gen_ai.operation.name", None)
    _correct_status(span)
    name = take_text(attributes, "gen_ai.tool.name", "langsmith.trace.name") or span.name
    fields = SpanFields(_KINDS.get(declared.lower(), "custom"), name, input=take(attributes, "gen_ai.prompt"))
    output = take(attributes, "gen_ai.completion")
    # A call that raised is given an empty result.
    fields.output = None if output == {} and span.status == "error" else _unwrapped(output)
    if fields.kind == "llm":
        _read_model_call(span, fields)
    return fields


def _correct_status(span: OtelSpan) -> None:
    # A span is marked OK when its run begins, and OpenTelemetry then ignores the error status.
    if any(event.name == "exception" for event in span.events):
        span.status = "error"
    elif span.attributes.get("langsmith.metadata.ls_run_status") == "cancelled":
        span.status, span.status_message = "error", "CancelledError"


def _read_model_call(span: OtelSpan, fields: SpanFields) -> None:
    attributes = span.attributes
    fields.name = model_name(span)
    # Its `gen_ai.system` is only a guess from the model's name.
    fields.provider = take_text(attributes, "langsmith.metadata.ls_provider")
    # These have the cached tokens, which its `gen_ai.usage` attributes lack.
    usage = parsed(attributes.get("langsmith.metadata.usage_metadata"))
    fields.usage = provider_usage(usage)
    if isinstance(usage, dict):
        fields.cost_usd = amount(usage.get("total_cost"))
    fields.add_response(fields.output)


def _unwrapped(output: Any) -> Any:
    """Returns a result without the object that LangSmith puts around one that is not an object itself."""
    return output["output"] if isinstance(output, dict) and output.keys() == {"output"} else output


CONVENTION = Convention("langsmith", Rank.PLATFORM, read)
