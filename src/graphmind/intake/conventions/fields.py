"""What a convention is, what it makes of a span, and the means of taking attributes from a span."""

from collections.abc import Callable
from datetime import UTC, datetime
from enum import IntEnum
from functools import cache, lru_cache
from math import isfinite
from typing import Any

from msgspec import Struct

from graphmind.intake.span import Attributes, LogRecord, OtelSpan
from graphmind.providers.responses import ResponseMetadata
from graphmind.providers.usage import Usage, fuller
from graphmind.runs.model import SECOND, Execution, Kind
from graphmind.text.jsontext import decode, parsed

_MOST_PARTS = 20


class SpanFields(Struct, gc=False):
    """The fields of an execution that each convention keeps in attributes of its own."""

    kind: Kind
    name: str
    input: Any = None
    output: Any = None
    model: str = ""
    provider: str = ""
    response_id: str = ""
    # On an agent or a chain, these two are the sum of all that ran inside it.
    usage: Usage | None = None
    cost_usd: float | None = None
    # The service tier and the speed that its response names.
    terms: dict[str, str] | None = None
    finish_reason: str = ""
    time_to_first_token: int | None = None
    ends_early: bool = False
    is_guardrail: bool = False
    # The user or their rules did not let the call run.
    is_refused: bool = False
    hint: str = ""
    # The span is a library's internal step. It is not shown, and only adds to its parent.
    internal: bool = False

    def add_response(self, response: Any) -> None:
        """Fills in the id, model, finish reason and tokens from a model's raw response, where they are missing."""
        if not isinstance(response, dict):
            return
        metadata = ResponseMetadata()
        metadata.read(response, from_model=True)
        self.response_id = self.response_id or metadata.id
        self.model = self.model or metadata.model
        self.finish_reason = self.finish_reason or metadata.finish_reason
        self.usage = fuller(self.usage, metadata.usage)
        self.provider, self.terms = metadata.provider or self.provider, metadata.terms or self.terms


class Rank(IntEnum):
    """What a convention knows its spans by. One span may follow several conventions, and the highest rank reads it."""

    TRACER = 1
    """Only the name of the tracer, through which any library may report."""
    STANDARD = 2
    """OpenTelemetry's GenAI attributes, which most libraries write beside their own."""
    EXTENSION = 3
    """Its additions to those attributes."""
    PLATFORM = 4
    """Attributes that a tracing platform or a gateway also adds to spans that others made."""
    INSTRUMENTATION = 5
    """Attributes that only the maker of a span writes."""


class Convention(Struct, frozen=True):
    """All that a library's module can provide."""

    name: str
    rank: Rank
    read: Callable[[OtelSpan], SpanFields | None]
    """Takes the fields out of a span. Returns None, and takes nothing, if the span is of another convention."""
    read_log: Callable[[LogRecord], Execution | None] | None = None
    """Returns what a log record says of a run, or None if the record is another library's or says nothing."""
    carriers: Callable[[Execution], list[Execution]] | None = None
    """Returns what a span that it has read adds to other executions: see `runs/logged.py`."""
    take_calls: Callable[[OtelSpan], list[OtelSpan]] | None = None
    """Removes the calls that the library wrote over any other span, and returns them as spans."""
    overwritten_hint: str = ""
    """What a span that was written over lacks, and how to record it."""


def take(attributes: Attributes, *keys: str) -> Any:
    """Removes and returns the first of the attributes that is there, opened if it holds a JSON object or array."""
    for key in keys:
        if key in attributes:
            return parsed(attributes.pop(key))
    return None


def take_text(attributes: Attributes, *keys: str) -> str:
    """Removes and returns the first of the attributes that holds a text or an integer."""
    for key in keys:
        if key in attributes and isinstance(attributes[key], (str, int)) and (text := str(attributes.pop(key))):
            return text
    return ""


def take_amount(attributes: Attributes, *keys: str) -> float | None:
    """Removes and returns the first of the attributes that holds a number which is not negative."""
    for key in keys:
        if key in attributes and (found := amount(attributes[key])) is not None:
            del attributes[key]
            return found
    return None


def amount(value: object) -> float | None:
    """Returns a cost or a duration, which may be written as text, or None for anything that cannot be one."""
    found = number(value)
    return found if found is not None and 0 <= found < 1e9 else None


def number(value: object) -> float | None:
    try:
        found = float(value) if isinstance(value, str | int | float) else None
    except (ValueError, OverflowError):
        return None
    return found if found is not None and isfinite(found) else None


def time_until(written: Any, *, since: int) -> int | None:
    """Returns the nanoseconds until an ISO 8601 time, or None if it is not one within the following day."""
    try:
        moment = datetime.fromisoformat(str(unquoted(written)))
    except ValueError:
        return None
    waited = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000 - since
    return waited if 0 <= waited < 86_400 * SECOND else None


def unquoted(value: Any) -> Any:
    """Returns the text, number or constant that a string holds as JSON, and anything else as it is."""
    try:
        return decode(value) if isinstance(value, str) and not value.lstrip().startswith(("{", "[")) else value
    except ValueError:
        return value


def either(first: Any, second: Any) -> Any:
    """Returns the first unless it is None. An empty payload is still a payload."""
    return second if first is None else first


def take_list(attributes: Attributes, prefix: str, wrappers: frozenset[str] = frozenset()) -> list[Any] | None:
    """Removes and rebuilds a list that was flattened to `prefix.0.role`, leaving out levels that only wrap."""
    prefix += "."
    if prefix not in " ".join(attributes):
        return None
    places = _places(prefix, wrappers)
    # Each level by its path, after the level that holds it. A level with only numbers for keys becomes a list.
    levels: dict[str, dict[str, Any]] = {"": {}}
    for key in [key for key in attributes if key.startswith(prefix)]:
        if place := places(key):
            path, last = place
            level = levels.get(path) or _new_level(levels, path)
            if level is not None and last not in level:
                level[last] = attributes.pop(key)
    for path, level in reversed(levels.items()):
        if path and next(iter(level)).isdecimal() and all(map(str.isdecimal, level)):
            outer, _, name = path.rpartition(".")
            levels[outer][name] = _as_list(level)
    return _as_list(levels[""]) or None


@cache
def _places(prefix: str, wrappers: frozenset[str]) -> Callable[[str], tuple[str, str] | None]:
    # Cached, since each call of a conversation has the keys of the one before.
    @lru_cache(maxsize=8192)
    def place(key: str) -> tuple[str, str] | None:
        """Returns the path of a key's level and its name there, or None if it is no item's."""
        parts = [part for part in key.removeprefix(prefix).split(".", _MOST_PARTS) if part not in wrappers]
        return (".".join(parts[:-1]), parts[-1]) if parts and parts[0].isdecimal() else None

    return place


def _new_level(levels: dict[str, dict[str, Any]], path: str) -> dict[str, Any] | None:
    """Returns None if a value has its place."""
    if not path:
        return levels[path]
    outer_path, _, name = path.rpartition(".")
    outer = levels.get(outer_path) or _new_level(levels, outer_path)
    if outer is None or name in outer:
        return None
    outer[name] = levels[path] = {}
    return levels[path]


def _as_list(items: dict[str, Any]) -> list[Any]:
    return [items[key] for key in sorted(sorted(items), key=len)]
