"""A Strands agent whose tool fails."""

from strands import Agent, tool
from strands.models.openai import OpenAIModel


@tool
def search_orders(order_id: str) -> str:
    """Finds an order."""
    return "Found."


@tool
def issue_refund(order_id: str, amount: int) -> str:
    """Refunds an order."""
    raise RuntimeError(f"refund limit exceeded: {amount} > 500")


Agent(model=OpenAIModel(model_id="gpt-4o-mini"), tools=[search_orders, issue_refund])("Refund my order.")
