"""OpenLLMetry's workflows, agents, tasks and tools. Its model calls follow the GenAI conventions."""

from typing import Any

from graphmind.intake.conventions.fields import Convention, Rank, SpanFields, take, take_text, unquoted
from graphmind.intake.span import OtelSpan
from graphmind.runs.model import Kind

_KINDS: dict[str, Kind] = {"workflow": "chain", "task": "chain", "agent": "agent", "tool": "tool"}


def read(span: OtelSpan) -> SpanFields | None:
    attributes = span.attributes
    declared = attributes.get("traceloop.span.kind")
    if not isinstance(declared, str) or declared not in _KINDS:
        return None
    del attributes["traceloop.span.kind"]
    name = take_text(attributes, "traceloop.entity.name") or span.name.removesuffix(f".{declared}")
    input, output = take(attributes, "traceloop.entity.input"), take(attributes, "traceloop.entity.output")
    # A result is always JSON here, so a text comes in quotes.
    return SpanFields(_KINDS[declared], name, _arguments(input), unquoted(output))


def _arguments(input: Any) -> Any:
    match input:
        case {"args": [], "kwargs": dict(named), **rest} if not rest:
            return named
    return input


CONVENTION = Convention("openllmetry", Rank.INSTRUMENTATION, read)
