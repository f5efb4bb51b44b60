"""A pydantic-ai agent that records through the stock OTLP exporter, and knows nothing of Graphmind.

    pip install pydantic-ai-slim opentelemetry-sdk opentelemetry-exporter-otlp-proto-http
    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4747 python examples/otlp_agent.py

The model is scripted, so no key is needed. It asks for a refund over the limit, and the run fails.
"""

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

provider = TracerProvider(resource=Resource.create({"service.name": "refund-agent"}))
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
Agent.instrument_all()


def scripted(messages: list[ModelMessage], _: AgentInfo) -> ModelResponse:
    turns = [
        ToolCallPart("search_orders", {"email": "customer@example.com"}),
        ToolCallPart("issue_refund", {"order": "ORD-1042", "amount": 900}),
        TextPart("Your refund is on its way."),
    ]
    return ModelResponse([turns[len(messages) // 2]])


agent = Agent(FunctionModel(scripted, model_name="scripted"), name="support", instructions="Look up, then refund.")


@agent.tool_plain
def search_orders(email: str) -> list[dict[str, object]]:
    return [{"id": "ORD-1042", "item": "espresso machine", "total": 900, "customer": email}]


@agent.tool_plain
def issue_refund(order: str, amount: int) -> str:
    if amount > 500:
        raise ValueError(f"refund limit exceeded for {order}: {amount} > 500")
    return "refunded"


try:
    print(agent.run_sync("Please refund my espresso machine.").output)
except ValueError as error:
    print(f"The run failed: {error}")
