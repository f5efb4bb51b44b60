"""A made-up week of two more apps, so that the demo has totals, conversations and scores to show."""

import json
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

from graphmind.providers.usage import Usage
from graphmind.runs.model import MILLISECOND, SECOND, Execution, Failure, Kind, Report, RunUpdate, Score

CHAT_APP, STOCK_APP = APPS = "shop-chat", "stock-check"

_DAY = 86400 * SECOND
# This seed gives a few of each failure, and a loop.
_SEED = 13
# From today backward: a stock check, and chats.
_STARTS_A_DAY = (9, 7, 10, 5, 4, 8, 7)
_SYSTEM = "You answer customers of a coffee shop. Use the tools, and keep it short."
_TIMEOUT = Failure("TimeoutError", "The carrier did not answer within 3 s.")
# It comes with the later release, so that "what is new since the release?" has an answer.
_REGRESSION = Failure("ValidationError", "The address has no postcode, which is now required.")
_RATE_LIMIT = Failure("RateLimitError", "429: too many requests for this model.")

Message = dict[str, Any]


class _MadeUpTurn(NamedTuple):
    question: str
    tool: str
    arguments: dict[str, Any]
    result: dict[str, Any]
    answer: str
    usual_ms: int


_CHATS = (
    (
        _MadeUpTurn(
            "Where is my order ORD-2210?",
            "trackParcel",
            {"order": "ORD-2210"},
            {"status": "in transit", "daysLeft": 2},
            "It is on its way, and should reach you in two days.",
            700,
        ),
        _MadeUpTurn(
            "Can it go to my office instead?",
            "changeAddress",
            {"order": "ORD-2210", "address": "work"},
            {"changed": True},
            "Done. It now goes to the work address in your account.",
            260,
        ),
    ),
    (
        _MadeUpTurn(
            "Which beans suit a moka pot?",
            "searchProducts",
            {"query": "moka pot beans"},
            {"products": [{"name": "House Dark", "price": 12.5}]},
            "House Dark suits it well, at $12.50 for 250 g.",
            140,
        ),
        _MadeUpTurn(
            "Do you have it ground?",
            "checkStock",
            {"product": "House Dark", "grind": "moka"},
            {"bags": 14},
            "Yes, 14 bags are ground for a moka pot.",
            45,
        ),
        _MadeUpTurn(
            "Add two bags to my basket.",
            "addToBasket",
            {"product": "House Dark", "bags": 2},
            {"total": 25.0},
            "Two bags are in your basket, for $25.00.",
            80,
        ),
    ),
    (
        _MadeUpTurn(
            "Has my grinder been sent yet?",
            "trackParcel",
            {"order": "ORD-2377"},
            {"status": "packed"},
            "It is packed, and leaves us this afternoon.",
            700,
        ),
    ),
)


def week(now: int, after: int) -> Iterator[Report]:
    """Yields the runs of the seven days before `now` that start an hour or more after `after`."""
    for days_ago, count in enumerate(_STARTS_A_DAY):
        for number in range(count):
            chance = random.Random(f"{_SEED} {days_ago} {number}")
            start = now - int((days_ago + chance.uniform(0.02, 0.98)) * _DAY)
            if start > after + _DAY // 24:
                story = _chat if number else _stock_check
                yield from story(f"{start // SECOND:x}", start, "v42" if days_ago < 2 else "v41", chance)


class _MadeUpRun:
    """Executions one after another, below one agent."""

    def __init__(self, id: str, app: str, start: int, chance: random.Random) -> None:
        self.id, self._app, self._start, self._now, self._chance = id, app, start, start, chance
        self._executions: list[Execution] = []

    def call(self, kind: Kind, name: str, usual_ms: float, **fields: Any) -> None:
        started, self._now = self._now, self._now + int(usual_ms * self._chance.uniform(0.6, 1.6) * MILLISECOND)
        self._add(str(len(self._executions)), kind, name, started, parent_id="agent", **fields)

    def ask(self, model: str, messages: list[Message], reply: Message, context_tokens: int) -> None:
        usage = Usage(context_tokens + len(json.dumps(messages)) // 4, len(json.dumps(reply)) // 4)
        self.call("llm", "respond", 900, model=model, input=list(messages), output=reply, usage=usage)
        messages.append(reply)

    def end(self, name: str, update: RunUpdate, **fields: Any) -> list[Report]:
        self._add("agent", "agent", name, self._start, **fields)
        return [*self._executions, update]

    def _add(self, id: str, kind: Kind, name: str, started: int, **fields: Any) -> None:
        status = "error" if fields.get("error") else "ok"
        fields |= {"run_id": self.id, "app": self._app, "started": started, "finished": self._now, "status": status}
        self._executions.append(Execution(id=id, kind=kind, name=name, **fields))


def _chat(name: str, start: int, release: str, chance: random.Random) -> Iterator[Report]:
    user = f"customer-{chance.randint(301, 312)}"
    model = chance.choice(("gpt-4o-mini", "gpt-4o-mini", "gpt-4o"))
    messages: list[Message] = [{"role": "system", "content": _SYSTEM}]
    for place, turn in enumerate(chance.choice(_CHATS)):
        began = start + place * 45 * SECOND
        run = _MadeUpRun(f"demo-chat-{name}-{place}", CHAT_APP, began, chance)
        error = _answer(run, turn, messages, model=model, broken=release == "v42", chance=chance)
        update = RunUpdate(
            id=run.id,
            app=CHAT_APP,
            name="Chat reply",
            conversation=f"chat-{name}",
            user=user,
            labels={"release": release},
        )
        yield from run.end("assistant", update, input=turn.question, output=None if error else turn.answer, error=error)
        if error or chance.random() < 0.5:
            helpful = not error and chance.random() < 0.85
            comment = "" if helpful else "That did not answer my question."
            yield Score(run_id=run.id, name="helpful", value=float(helpful), at=began + 20 * SECOND, comment=comment)
        if error:
            return


def _answer(
    run: _MadeUpRun, turn: _MadeUpTurn, messages: list[Message], *, model: str, broken: bool, chance: random.Random
) -> Failure | None:
    """Records one turn of a chat, and returns the failure that ended it, if any."""
    messages.append({"role": "user", "content": turn.question})
    if chance.random() < 0.02:
        run.call("llm", "respond", 120, model=model, input=list(messages), error=_RATE_LIMIT)
        return _RATE_LIMIT
    call = {
        "id": f"call_{turn.tool}",
        "type": "function",
        "function": {"name": turn.tool, "arguments": json.dumps(turn.arguments)},
    }
    run.ask(model, messages, {"role": "assistant", "tool_calls": [call]}, context_tokens=2400)
    if broken and turn.tool == "changeAddress":
        run.call("tool", turn.tool, 30, input=turn.arguments, error=_REGRESSION)
        return _REGRESSION
    if turn.tool == "trackParcel" and chance.random() < 0.15:
        run.call("tool", turn.tool, 3000, input=turn.arguments, error=_TIMEOUT)
    run.call("tool", turn.tool, turn.usual_ms, input=turn.arguments, output=turn.result)
    messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(turn.result)})
    run.ask(model, messages, {"role": "assistant", "content": turn.answer}, context_tokens=2400)
    return None


def _stock_check(name: str, start: int, release: str, chance: random.Random) -> list[Report]:
    run = _MadeUpRun(f"demo-stock-{name}", STOCK_APP, start, chance)
    question, answer = "What should we reorder?", "Reorder House Dark: 14 bags will last four days."
    # Now and then it asks the same thing over and over, which is a finding.
    for _ in range(chance.choice((1, 1, 4))):
        run.call("tool", "readInventory", 380, input={"warehouse": "main"}, output={"House Dark": 14, "Decaf": 60})
    messages: list[Message] = [{"role": "user", "content": question}]
    run.ask("claude-sonnet-4-5", messages, {"role": "assistant", "content": answer}, chance.randint(9000, 16000))
    update = RunUpdate(id=run.id, app=STOCK_APP, name="Daily stock check", labels={"release": release})
    return run.end("planner", update, input=question, output=answer)
