"""What a model call used, brought to one meaning, and what else decides its cost."""

import re
from typing import Annotated, Any

from msgspec import Meta, Struct, field
from msgspec.structs import asdict, astuple, replace

_MOST_TOKENS = 10**12
MOST_DOLLARS = 1e9
_DIGITS = re.compile("[0-9]{1,12}")


Count = Annotated[int, Meta(ge=0, le=2**60)]


class Billing(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """What decides one call's cost, beside its model and the counts in `Usage`. A sum of calls has none."""

    cost_usd: Annotated[float, Meta(ge=0, le=MOST_DOLLARS)] | None = None
    """What the provider or the gateway says that it charged."""
    service_tier: str = ""
    """Such as `flex`, `priority` or `batch`. Empty for the usual one."""
    speed: str = ""
    iterations: "tuple[Iteration, ...]" = ()
    """The requests that a provider made for one call. Each has its own price, and the counts are their sum."""
    calls: Count = 0
    """For an agent's sum, how many model calls are known to be in it."""
    # The tokens below are parts of the counts in `Usage`.
    cache_write_1h: Count = field(default=0, name="cacheWrite1h")
    image_input: Count = 0
    image_output: Count = 0
    video_input: Count = 0
    video_output: Count = 0
    cached_audio: Count = 0
    cached_image: Count = 0
    cached_video: Count = 0
    web_searches: Count = 0
    file_searches: Count = 0


class Usage(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Token counts. The input count includes cached and audio tokens, and the output count reasoning and audio."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    audio_input_tokens: int | None = None
    audio_output_tokens: int | None = None
    billing: Billing | None = None

    @property
    def parts(self) -> tuple[int | None, ...]:
        """The counts that are part of the input or the output, in the order of the fields."""
        return astuple(self)[2:-1]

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

    def billed(self, **stated: Any) -> "Usage":
        """Returns the usage with these fields of `Billing`, where it has no value of its own."""
        if not stated:
            return self
        billing = replace(Billing(**stated), **_stated(self.billing))
        return replace(self, billing=None if billing == NO_BILLING else billing)


class Iteration(Struct, frozen=True, omit_defaults=True, rename="camel"):
    usage: Usage
    model: str = ""
    """Empty for the call's own."""
    is_advice: bool = False
    """An advisor works at the usual speed, whatever the call's."""


NO_USAGE, NO_BILLING = Usage(0, 0), Billing()
_BILLED_COUNTS = frozenset(name for name, default in asdict(NO_BILLING).items() if default == 0)


def _stated(billing: Billing | None) -> dict[str, Any]:
    fields = asdict(billing) if billing else {}
    return {name: value for name, value in fields.items() if value != getattr(NO_BILLING, name)}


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


def flattened(reported: dict[str, Any], depth: int = 2) -> dict[str, Any]:
    """Returns a usage object with each field that is inside another also under the key `outer.inner`."""
    return reported | {
        f"{key}.{name}": count
        for key, details in reported.items()
        if depth and isinstance(details, dict)
        for name, count in flattened(details, depth - 1).items()
    }


def token_count(value: object) -> int | None:
    """Returns None for anything but a plausible count, which an attribute may give as text."""
    if isinstance(value, str):
        return int(value) if _DIGITS.fullmatch(value) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < _MOST_TOKENS else None


def fuller(reported: Usage | None, raw: Usage | None) -> Usage | None:
    """Returns a library's counts, with what it left out of the provider's own. If they disagree, the library's hold."""
    # Libraries report only one of a call's iterations.
    if not (reported and reported.total and raw) or (raw.billing and raw.billing.iterations):
        return raw or reported
    uncached = raw.input_tokens - (raw.cache_read_tokens or 0) - (raw.cache_write_tokens or 0)
    visible = raw.output_tokens - (raw.reasoning_tokens or 0)
    if reported.input_tokens in (raw.input_tokens, uncached) and reported.output_tokens in (raw.output_tokens, visible):
        parts: list[Any] = [
            max(pair, key=lambda count: count or 0) for pair in zip(reported.parts, raw.parts, strict=True)
        ]
        reported = replace(Usage(raw.input_tokens, raw.output_tokens, *parts), billing=reported.billing)
    return with_billing_of(reported, raw)


def with_billing_of(usage: Usage, other: Usage | None) -> Usage:
    """Returns the usage with what another report of the same call adds to its billing."""
    return usage.billed(**_stated(other.billing)) if other and other.billing else usage


def inclusive(counts: dict[str, int], cache_apart: bool = False) -> Usage | None:
    counts = dict(counts)
    if "input" not in counts and "output" not in counts:
        # Embeddings may give the total alone.
        return Usage(counts["total"], 0) if "total" in counts else None
    input, output = counts.pop("input", 0), counts.pop("output", 0)
    if not counts:
        return Usage(input, output)
    billed = {name: counts[name] for name in _BILLED_COUNTS.intersection(counts)}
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
    ).billed(**billed)
