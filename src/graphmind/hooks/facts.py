"""What the memory gives a chat unasked: the facts that bear on a prompt."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from graphmind.briefing.excerpts import masked_excerpt
from graphmind.errors import StoreError
from graphmind.hooks import start_detached, warn
from graphmind.hooks.context import HookContext
from graphmind.hooks.state import SentTexts
from graphmind.memory import Memory, answers
from graphmind.memory.scopes import mark_of
from graphmind.text.wording import one_line

T = TypeVar("T")

_LONGEST_FACT = 400
_UNREADABLE = "The project's memory cannot be read; `graphmind memory check` says why."


def add_for_prompt(context: HookContext, graphs: list[Path], sent: SentTexts, prompt: str) -> None:
    for fact in ask(graphs, context, lambda memory: _bearing_on(prompt, memory)):
        line = _line(fact["entityName"], fact["observation"])
        if line not in sent and context.add(_with_marks(fact)):
            sent.add([line, *(_line(fact["entityName"], later["observation"]) for later in fact.get("later", [])[:1])])


def _bearing_on(prompt: str, memory: Memory) -> list[answers.Fact]:
    answer = memory.recall(prompt, strict=True)
    if "note" in answer:
        # Many vectors are missing, and a hook ends too soon to make them.
        personal = [f"--personal={memory.personal.path}"] if memory.personal else []
        start_detached(["graphmind", "memory", "prepare", f"--file={memory.path}", *personal])
    return answer["facts"]


def ask(
    graphs: list[Path], context: HookContext, question: Callable[[Memory], list[T]], *, always_says: bool = False
) -> list[T]:
    """Returns the answer from both graphs or, if the project's is broken, from the personal one alone."""
    try:
        return question(Memory(*graphs))
    except StoreError as error:
        warn(error)
    remark = f"{_UNREADABLE} Any facts below are personal." if graphs[1:] else _UNREADABLE
    if always_says:
        context.add(remark)
    else:
        context.add_heading(remark)
    try:
        return question(Memory(graphs[1], personal=False)) if graphs[1:] else []
    except StoreError as error:
        warn(error)
        return []


def _line(name: str, text: str | None) -> str:
    """Returns a fact as the brief writes it."""
    return one_line(f"- {name}: {text}")


def _with_marks(fact: answers.Fact) -> str:
    marks = ", ".join(filter(None, [fact.get("date", "")[:10], mark_of(fact.get("scope"))]))
    lines = [f"- {masked_excerpt(fact['entityName'], 100)}: {masked_excerpt(fact['observation'] or '', _LONGEST_FACT)}"]
    lines[0] += f" ({marks})" if marks else ""
    for label, others in (("noted later", fact.get("later")), ("contradicted by", fact.get("contradictedBy"))):
        if others:
            lines.append(f"  {label}: {masked_excerpt(others[0]['observation'], _LONGEST_FACT)}")
    return "\n".join(lines)
