"""MLflow Tracing, which writes every attribute as JSON."""

from typing import Any

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, amount, take, unquoted
from graphmind.intake.span import Attributes, OtelSpan
from graphmind.providers.responses import provider_usage
from graphmind.runs.model import Kind

_KINDS: dict[str, Kind] = {
    "AGENT": "agent",
    "CHAIN": "chain",
    "CHAT_MODEL": "llm",
    "EMBEDDING": "llm",
    "LLM": "llm",
    "PARSER": "chain",
    "RERANKER": "retriever",
    "RETRIEVER": "retriever",
    "TASK": "chain",
    "TOOL": "tool",
    "WORKFLOW": "chain",
}


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    if "mlflow.spanType" not in attributes and "mlflow.traceRequestId" not in attributes:
        return None
    attributes.pop("mlflow.traceRequestId", None)  # The trace id again.
    kind = _KINDS.get(_take_text(attributes, "mlflow.spanType").upper(), "custom")
    fields = SpanFields(
        kind, span.name, input=_take(attributes, "mlflow.spanInputs"), output=_take(attributes, "mlflow.spanOutputs")
    )
    if kind == "llm":
        _read_usage(attributes, fields)
        fields.name = fields.model or _requested_model(fields.input) or span.name
        fields.add_response(fields.output)
        fields.model = fields.model or _requested_model(fields.input)
        if fields.output is not None:
            # Each streamed chunk is an event that repeats a piece of the output. The first one's time is of use.
            chunks = [event for event in span.events if event.name == "new_token"]
            span.events = [event for event in span.events if event.name != "new_token"] + chunks[:1]
    elif kind in ("agent", "chain") and "mlflow.chat.tokenUsage" in attributes:
        _read_usage(dict(attributes), fields)
    return fields


def _read_usage(attributes: Attributes, fields: SpanFields) -> None:
    fields.model = _take_text(attributes, "mlflow.llm.model")
    fields.provider = _take_text(attributes, "mlflow.llm.provider")
    fields.usage = provider_usage(take(attributes, "mlflow.chat.tokenUsage"))
    if isinstance(cost := take(attributes, "mlflow.llm.cost"), dict):
        fields.cost_usd = amount(cost.get("total_cost"))


def _requested_model(request: Any) -> str:
    match request:
        case {"model": str(model)}:
            return model
    return ""


def _take(attributes: Attributes, key: str) -> Any:
    return unquoted(take(attributes, key))


def _take_text(attributes: Attributes, key: str) -> str:
    return str(_take(attributes, key) or "")


CONVENTION = Convention("mlflow", Rank.PLATFORM, read)
