"""The shop's systems and its agent. Only the model is scripted: what it says follows from what the tools return."""

import json
import time
from collections.abc import Callable
from typing import Any

from graphmind.record.api import Span, run, span
from graphmind.record.decorator import tool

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

APP = "support-agent"
FAILING_TOOL = "issueRefund"
MODEL = "gpt-4o-mini"

_ORDER = "ORD-1042"
_TICKET = {
    "from": "customer311@example.com",
    "text": f"My pour-over set ({_ORDER}) arrived with the carafe in pieces. Could I have my money back?",
}
_ROLE = "You handle support tickets for a coffee shop. Look the order up and check the policy before you refund."

Message = dict[str, Any]
# Gives the answer, given the step, the prompt, and the script's line for it.
Model = Callable[[str, list[Message], Message], Message]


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


def ticket_run() -> Span:
    return run(f"Refund for {_ORDER}", input=_TICKET)


def handle_ticket(shop: Shop, model: Model) -> str:
    question = {"role": "user", "content": _TICKET["text"]}
    messages: list[Message] = [{"role": "system", "content": _ROLE}, question]

    with span("investigate", "chain", input={"ticket": _TICKET["text"]}) as step:
        lookups = {"getCustomer": {"email": _TICKET["from"]}, "searchOrders": {"query": _ORDER}}
        messages.append(model("plan", messages, _line("I will look up the customer and the order.", lookups)))
        customer = shop.get_customer(**lookups["getCustomer"])
        found = shop.search_orders(**lookups["searchOrders"])
        messages += [_result("getCustomer", customer), _result("searchOrders", found)]
        step.set_output(order := found["orders"][0])

    with span("checkPolicy", "chain", input=order) as step:
        passages = shop.search_policies("refund for goods damaged on arrival")
        handbook = "\n\n".join(f"## {passage['title']}\n{passage['text']}" for passage in passages)
        asked = [
            {"role": "system", "content": f"Decide by this handbook whether a refund is due.\n\n{handbook}"},
            {"role": "user", "content": f"{_TICKET['text']}\n\nThe order: {json.dumps(order)}"},
        ]
        verdict = model("reviewPolicy", asked, _line(f"It arrived damaged, so the full ${order['total']:,.2f} is due."))
        messages.append(verdict)
        step.set_output({"eligible": True, "amount": order["total"]})

    with span("resolve", "chain", input={"order": _ORDER, "amount": order["total"]}) as step:
        refund = {"order": _ORDER, "amount": order["total"]}
        messages.append(model("plan", messages, _line("I will refund the order in full.", {FAILING_TOOL: refund})))
        messages.append(_result(FAILING_TOOL, receipt := shop.issue_refund(**refund)))
        step.set_output(receipt)

    reply = (
        f"Hello, I am sorry that your carafe arrived broken. I have refunded {_ORDER} to your card, where it "
        "should show within five days. There is no need to send anything back."
    )
    model("writeReply", messages, _line(reply))
    shop.send_email(customer["email"], reply)
    return reply


def scripted_model(step: str, messages: list[Message], line: Message) -> Message:
    with span(step, "llm", input=messages, model=MODEL) as call:
        time.sleep(0.04 + _tokens(messages) / 25_000)
        for word in line["content"].split():
            call.add_output(f"{word} ")
            time.sleep(0.003)
        call.set_output([line])
        call.set_usage(_tokens(messages), _tokens([line]))
    return line


def _line(says: str, calls: dict[str, Any] | None = None) -> Message:
    line: Message = {"role": "assistant", "content": says}
    if calls:
        line["tool_calls"] = [
            {"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for name, arguments in calls.items()
        ]
    return line


def _result(tool: str, value: object) -> Message:
    return {"role": "tool", "tool_call_id": f"call_{tool}", "content": json.dumps(value)}


def _tokens(messages: list[Message]) -> int:
    return len(json.dumps(messages)) // 4
