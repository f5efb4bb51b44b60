"""Where OpenLIT departs from the GenAI conventions."""

from graphmind.intake.conventions.fields import SpanFields, take, take_text
from graphmind.intake.conventions.readers import genai
from graphmind.intake.span import Span

# For these it passes on the provider's own input count, which leaves the cache out.
_CACHE_APART = ("openlit.instrumentation.anthropic", "openlit.instrumentation.bedrock")


def read(span: Span) -> SpanFields | None:
    attributes = span.attributes
    if not span.scope.startswith("openlit"):
        return None
    # It writes 0 for a model that its price list lacks.
    if attributes.get("gen_ai.usage.cost") == 0:
        del attributes["gen_ai.usage.cost"]
    if "function.kwargs" in attributes:
        # A function with `@openlit.trace`. Its arguments are written as Python prints them.
        texts = {name: take_text(attributes, f"function.{name}") for name in ("args", "kwargs")}
        input = {name: text for name, text in texts.items() if text not in ("", "()", "{}")}
        return SpanFields("custom", span.name, input, take(attributes, "gen_ai.output.messages"))
    operation, _, model = span.name.partition(" ")
    if operation == "chat" and span.status == "error":
        # A failed call may have no attributes at all.
        attributes.setdefault("gen_ai.request.model", model)
    fields = genai.read(span)
    if fields and fields.kind == "llm" and span.scope.startswith(_CACHE_APART):
        fields.usage = genai.USAGE.take(attributes, cache_apart=True)
    return fields
