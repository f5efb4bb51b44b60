"""Messages that arrive as log records, apart from their span and usually before it.

They are stored like an execution, so that masking, search and export treat them alike, and joined when read.
"""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from graphmind.runs import jsontext
from graphmind.runs.model import Execution

Side = Literal["input", "output"]
Timed = list[tuple[int, Any]]


def carrier(run_id: str, execution_id: str, inputs: Timed, outputs: Timed) -> Execution:
    content = hashlib.blake2b(jsontext.encode([inputs, outputs]), digest_size=8).hexdigest()
    first = min(time for time, _ in inputs + outputs)
    return Execution(
        run_id=run_id,
        id=f"{execution_id}/{content}",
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


def joined(carriers: Iterable[Execution], side: Side) -> list[Any] | None:
    """The messages in the order of their logging, each once however the records were split or repeated."""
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
