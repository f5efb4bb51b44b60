"""Token counts, brought to one meaning: the input includes the cache, and the output includes the reasoning."""

import re
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

_MOST_TOKENS = 10**12
_DIGITS = re.compile("[0-9]{1,12}")


class Usage(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Token counts. The input count includes cached and audio tokens, and the output count reasoning and audio."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    audio_input_tokens: int | None = None
    audio_output_tokens: int | None = None

    @property
    def total(self) -> int:
        return self.input_tokens + self.output_tokens

    def plus(self, other: "Usage | None", sign: int = 1) -> "Usage":
        if other is None:
            return self
        return Usage(
            self.input_tokens + sign * other.input_tokens,
            self.output_tokens + sign * other.output_tokens,
            (self.cache_read_tokens or 0) + sign * (other.cache_read_tokens or 0) or None,
            (self.cache_write_tokens or 0) + sign * (other.cache_write_tokens or 0) or None,
            (self.reasoning_tokens or 0) + sign * (other.reasoning_tokens or 0) or None,
            (self.audio_input_tokens or 0) + sign * (other.audio_input_tokens or 0) or None,
            (self.audio_output_tokens or 0) + sign * (other.audio_output_tokens or 0) or None,
        )


NO_USAGE = Usage(0, 0)


class UsageKeys:
    """The attributes that may hold each count, the preferred one first. Each argument lists names, with spaces."""

    def __init__(self, prefix: str = "", **names: str) -> None:
        self._counts = {prefix + name: count for count, listed in names.items() for name in listed.split()}

    def __or__(self, other: "UsageKeys") -> "UsageKeys":
        both = UsageKeys()
        both._counts = self._counts | other._counts
        return both

    def take_counts(self, attributes: dict[str, Any]) -> dict[str, int]:
        counts: dict[str, int] = {}
        for key, name in self._counts.items():
            if key in attributes and (count := token_count(attributes[key])) is not None:
                del attributes[key]
                counts.setdefault(name, count)
        return counts

    def take(self, attributes: dict[str, Any], *, cache_apart: bool = False, model: str = "") -> Usage | None:
        """Removes the counts and returns them. `cache_apart` says that the input is known to leave the cache out."""
        counts = self.take_counts(attributes)
        # Many libraries give Gemini's thinking only as a part of the total.
        if "gemini" in model and "output" in counts and not counts.get("reasoning"):
            thinking = counts.get("total", 0) - counts.get("input", 0) - counts["output"]
            if thinking > 0 and thinking != counts.get("cache_read"):
                counts["reasoning"] = thinking
        return inclusive(counts, cache_apart) if counts else None


def token_count(value: object) -> int | None:
    """Returns None for anything but a plausible count, which an attribute may give as text."""
    if isinstance(value, str):
        return int(value) if _DIGITS.fullmatch(value) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < _MOST_TOKENS else None


def fuller(reported: Usage | None, raw: Usage | None) -> Usage | None:
    """Returns a library's counts, with what it left out of the provider's own. If they disagree, the library's hold."""
    if not (reported and reported.total and raw):
        return raw or reported
    uncached = raw.input_tokens - (raw.cache_read_tokens or 0) - (raw.cache_write_tokens or 0)
    visible = raw.output_tokens - (raw.reasoning_tokens or 0)
    if reported.input_tokens not in (raw.input_tokens, uncached):
        return reported
    if reported.output_tokens not in (raw.output_tokens, visible):
        return reported
    parts = (
        max(pair, key=lambda count: count or 0) for pair in zip(astuple(reported)[2:], astuple(raw)[2:], strict=True)
    )
    return Usage(raw.input_tokens, raw.output_tokens, *parts)


def inclusive(counts: dict[str, int], cache_apart: bool = False) -> Usage | None:
    counts = dict(counts)
    if "input" not in counts and "output" not in counts:
        # Embeddings may give the total alone.
        return Usage(counts["total"], 0) if "total" in counts else None
    input, output = counts.pop("input", 0), counts.pop("output", 0)
    if not counts:
        return Usage(input, output)
    cached, reasoning = counts.get("cache_read", 0) + counts.get("cache_write", 0), counts.get("reasoning", 0)
    # A part was left out if it is larger than its whole, or if the total has room for exactly that part.
    missing, both = counts.get("total", 0) - input - output, cached + reasoning
    return Usage(
        input_tokens=input + cached if cache_apart or cached > input or missing in (cached, both) else input,
        output_tokens=output + reasoning if reasoning > output or missing in (reasoning, both) else output,
        cache_read_tokens=counts.get("cache_read"),
        cache_write_tokens=counts.get("cache_write"),
        reasoning_tokens=counts.get("reasoning"),
        audio_input_tokens=counts.get("audio_input") or None,
        audio_output_tokens=counts.get("audio_output") or None,
    )
