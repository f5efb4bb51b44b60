"""The shop's systems, as the agent's tools."""

import time
from typing import Any

from graphmind.record.decorator.wrappers import tool

REFUND_LIMIT = 500

_POLICIES = {
    "Damaged goods": "An item that arrives damaged is refunded in full, shipping included, if reported within 30 days.",
    "Refund limit": f"An agent may refund up to ${REFUND_LIMIT} an order. A larger refund goes to the finance team.",
    "Payment method": "A refund goes back to the card or account that paid. Store credit is offered only on request.",
    "Returns": "Broken glass and ceramics need not be sent back. Ask for a photo only when the order is over $200.",
    "Tone": "Apologise once, say what was done and when the money arrives, and do not quote policy at the customer.",
    "Escalation": "A third claim within a year, a chargeback or a legal threat goes to a person at once.",
}
_DAMAGE = ("a cracked carafe", "a chipped mug", "a dented kettle", "a torn bag of beans", "a bent filter")


class RefundLimitError(Exception):
    pass


class Shop:
    """Version 2 of the orders service gives totals in cents, and nobody has told the agent. The fix converts them."""

    def __init__(self, orders_version: int, converts_cents: bool = False) -> None:
        self._in_cents = orders_version == 2
        self._converts_cents = converts_cents

    @tool(name="getCustomer")
    def get_customer(self, email: str) -> dict[str, Any]:
        time.sleep(0.02)
        return {"id": 311, "email": email, "tier": "gold", "claimsThisYear": 0}

    @tool(name="searchOrders")
    def search_orders(self, query: str) -> dict[str, Any]:
        time.sleep(0.05)
        order = {"order": query, "status": "delivered", "item": "Pour-over coffee set", "currency": "USD"}
        total = 8450 if self._in_cents else 84.5
        return {"orders": [order | {"total": total / 100 if self._converts_cents else total}]}

    @tool(name="searchPolicies", kind="retriever")
    def search_policies(self, query: str) -> list[dict[str, str]]:
        time.sleep(0.035)
        cases = {
            f"Past case {number}": f"The customer reported {_DAMAGE[number % len(_DAMAGE)]} {number % 9 + 1} days "
            "after delivery. The agent confirmed the order, refunded it in full to the original payment method, "
            "asked for no return, and reported the parcel to the carrier. The customer rated the help as good."
            for number in range(1, 41)
        }
        return [{"title": title, "text": text} for title, text in (_POLICIES | cases).items()]

    @tool(name="issueRefund")
    def issue_refund(self, order: str, amount: float) -> dict[str, Any]:
        time.sleep(0.06)
        if amount > REFUND_LIMIT:
            raise RefundLimitError(f"A refund of ${amount:,.2f} for {order} exceeds the limit of ${REFUND_LIMIT}.")
        return {"status": "refunded", "order": order, "amount": amount}

    @tool(name="sendEmail")
    def send_email(self, to: str, body: str) -> dict[str, Any]:
        time.sleep(0.025)
        return {"status": "queued", "to": to, "characters": len(body)}
