"""What arrives apart from its execution: messages and exceptions in log records, and a library's internal spans.

A carrier holds each of them. It is stored like an execution, so that masking, search and export treat it alike, and is
never shown itself. Its kind says what it adds: `custom` for messages, and `tool` for a whole input and attributes. A
carrier with the status `error` makes its execution fail; any other carrier's error only explains a failure.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from graphmind.failures.identity import may_explain
from graphmind.runs.model import Execution, Failure
from graphmind.text import jsontext

Side = Literal["input", "output"]
Timed = list[tuple[int, Any]]
NO_ERROR = Failure()


def carrier(run_id: str, execution_id: str, inputs: Timed, outputs: Timed) -> Execution:
    """Returns a carrier of messages."""
    first = min(time for time, _ in inputs + outputs)
    return Execution(
        run_id=run_id,
        id=f"{execution_id}/{_digest([inputs, outputs])}",
        logged_for=execution_id,
        kind="custom",
        name="",
        started=first,
        finished=first,
        status="ok",
        input=[message for _, message in inputs] or None,
        output=[message for _, message in outputs] or None,
        # Apart from the messages, so that a resent history stays the same bytes and is stored once.
        attributes={"input": [time - first for time, _ in inputs], "output": [time - first for time, _ in outputs]},
    )


def exception_carrier(run_id: str, execution_id: str, *, time: int, error: Failure) -> Execution:
    made = _empty(run_id, f"{execution_id}/{_digest([time, error])}", execution_id, time)
    made.error = error
    return made


def input_carrier(run_id: str, execution_id: str, *, time: int, input: Any) -> Execution:
    made = _empty(run_id, f"{execution_id}/input", execution_id, time)
    made.input = input
    return made


def alias(execution: Execution, other_id: str) -> Execution:
    """Returns a carrier that passes on to the execution whatever is logged for `other_id`."""
    return _empty(execution.run_id, other_id, execution.id, execution.started)


def _empty(run_id: str, id: str, logged_for: str, time: int) -> Execution:
    return Execution(
        run_id=run_id, id=id, logged_for=logged_for, kind="tool", name="", started=time, finished=time, status="ok"
    )


def _digest(content: object) -> str:
    return hashlib.blake2b(jsontext.encode(content), digest_size=8).hexdigest()


def explained(own: Failure, logged: list[Failure]) -> Failure:
    """Returns an execution's error, completed by the latest logged one that can be the same error."""
    if own.message and own.stack:
        return own
    for other in reversed(logged):
        if may_explain(other, own):
            return Failure(other.name or own.name, other.message or own.message, other.stack or own.stack)
    return own


def complete(execution: Execution, carriers: list[Execution]) -> None:
    """Adds to an execution what its carriers hold."""
    parts = [each for each in carriers if each.kind == "tool"]
    messages = [each for each in carriers if each.kind != "tool"]
    for side in ("input", "output"):
        if getattr(execution, side) is None:
            setattr(execution, side, _joined(messages, side))
    for part in parts:
        # The span may give only a few of a tool's arguments.
        execution.input = execution.input if part.input is None else part.input
        execution.attributes = part.attributes | execution.attributes
    if execution.status == "error":
        in_order = sorted(parts, key=lambda part: (part.finished, part.id))
        errors = [part.error for part in in_order if part.error and (part.logged_for == execution.id or not part.name)]
        execution.error = explained(execution.error or NO_ERROR, errors)


def _joined(carriers: Iterable[Execution], side: Side) -> list[Any] | None:
    """Returns the messages in the order of their logging, each once however the records were split or repeated."""
    found: dict[tuple[int, bytes, int], Any] = {}
    for part in carriers:
        messages = getattr(part, side) or []
        if not isinstance(messages, list):
            messages = [messages]  # Cut for its size.
        times = part.attributes.get(side)
        if not (isinstance(times, list) and all(isinstance(time, int) for time in times)):
            times = list(range(len(messages)))  # Hidden along with other attributes.
        seen: Counter[tuple[int, bytes]] = Counter()
        for offset, message in zip(times, messages, strict=False):
            identity = part.started + offset, jsontext.encode(message)
            seen[identity] += 1
            found[*identity, seen[identity]] = message
    return [found[key] for key in sorted(found, key=lambda key: key[0])] or None
