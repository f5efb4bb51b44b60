"""Token counts, brought to one meaning: the input includes the cache, and the output includes the reasoning."""

import re
from typing import Any

from msgspec.structs import astuple

from graphmind.runs.model import Usage

_MOST_TOKENS = 10**12
_DIGITS = re.compile("[0-9]{1,12}")
_BY_LIFETIME = [f"input_token_details.ephemeral_{lifetime}_input_tokens" for lifetime in ("5m", "1h")]
# The same counts as Gemini's `generateContent` names them, and as its Interactions API does.
_GEMINI = [f"{name}tokencount" for name in "prompt candidates cachedcontent thoughts tooluseprompt total".split()]
_GEMINI_INTERACTION = [f"total{name}tokens" for name in ("input", "output", "cached", "thought", "tooluse", "")]
_ANTHROPIC_CACHE = frozenset(["cache_read_input_tokens", "cache_creation_input_tokens"])


class UsageKeys:
    """The attributes that may hold each count, the preferred one first. Each argument lists names, with spaces."""

    def __init__(self, prefix: str = "", **names: str) -> None:
        self._counts = {prefix + name: count for count, listed in names.items() for name in listed.split()}

    def take(self, attributes: dict[str, Any], *, cache_apart: bool = False, model: str = "") -> Usage | None:
        """Removes the counts and returns them. `cache_apart` says that the input is known to leave the cache out."""
        counts: dict[str, int] = {}
        for key, name in self._counts.items():
            if key in attributes and (count := token_count(attributes[key])) is not None:
                del attributes[key]
                counts.setdefault(name, count)
        # Many libraries give Gemini's thinking only as a part of the total.
        if "gemini" in model and "output" in counts and not counts.get("reasoning"):
            thinking = counts.get("total", 0) - counts.get("input", 0) - counts["output"]
            if thinking > 0 and thinking != counts.get("cache_read"):
                counts["reasoning"] = thinking
        return _inclusive(counts, cache_apart) if counts else None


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


def _inclusive(counts: dict[str, int], cache_apart: bool) -> Usage | None:
    if "input" not in counts and "output" not in counts:
        # Embeddings may give the total alone.
        return Usage(counts["total"], 0) if "total" in counts else None
    input, output = counts.pop("input", 0), counts.pop("output", 0)
    if not counts:
        return Usage(input, output)
    cached, reasoning = counts.get("cache_read", 0) + counts.get("cache_write", 0), counts.get("reasoning", 0)
    # A part was left out if it is larger than its whole, or if the total has room for exactly that part.
    missing = counts.get("total", 0) - input - output
    return Usage(
        input_tokens=input + cached * (cache_apart or cached > input or missing in (cached, cached + reasoning)),
        output_tokens=output + reasoning * (reasoning > output or missing in (reasoning, cached + reasoning)),
        cache_read_tokens=counts.get("cache_read"),
        cache_write_tokens=counts.get("cache_write"),
        reasoning_tokens=counts.get("reasoning"),
        audio_input_tokens=counts.get("audio_input") or None,
        audio_output_tokens=counts.get("audio_output") or None,
    )


_PROVIDERS = UsageKeys(
    input="input_tokens prompt_tokens inputTokens promptTokens prompt_eval_count",
    output="output_tokens completion_tokens outputTokens completionTokens eval_count",
    total="total_tokens totalTokens",
    cache_read="""input_token_details.cache_read prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens
        input_token_details.cached_tokens cache_read_input_tokens cacheReadInputTokens prompt_cache_hit_tokens""",
    cache_write="""input_token_details.cache_creation prompt_tokens_details.cache_creation_tokens
        prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens cache_creation_input_tokens
        cacheWriteInputTokens""",
    reasoning="""output_token_details.reasoning completion_tokens_details.reasoning_tokens
        output_tokens_details.reasoning_tokens output_tokens_details.thinking_tokens""",
    audio_input="""input_token_details.audio input_token_details.audio_tokens prompt_tokens_details.audio_tokens
        input_tokens_details.audio_tokens""",
    audio_output="output_token_details.audio output_token_details.audio_tokens completion_tokens_details.audio_tokens",
)


def provider_usage(reported: Any) -> Usage | None:
    """Returns the counts in a usage object of OpenAI, Anthropic, Gemini, Bedrock, Ollama or LangChain."""
    if not isinstance(reported, dict):
        return None
    if usage := _gemini_usage(reported):
        return usage
    flat = reported | {
        f"{key}.{name}": count
        for key, details in reported.items()
        if isinstance(details, dict)
        for name, count in details.items()
    }
    # LangChain counts what Anthropic wrote to its cache by lifetime, and then gives no sum.
    if written := sum(token_count(flat.get(key)) or 0 for key in _BY_LIFETIME):
        flat["input_token_details.cache_creation"] = written
    # Anthropic alone gives no total, and leaves the cache out of the input.
    from_anthropic = "input_tokens" in flat and "total_tokens" not in flat and not _ANTHROPIC_CACHE.isdisjoint(flat)
    # Providers write 0 for a part that the call did not have.
    if not (usage := _PROVIDERS.take(flat, cache_apart=from_anthropic)):
        return None
    usage = Usage(usage.input_tokens, usage.output_tokens, *(part or None for part in astuple(usage)[2:]))
    # Anthropic bills the summary that it makes of a long conversation, and leaves it out of the call's counts.
    for step in steps if isinstance(steps := reported.get("iterations"), list) else ():
        if isinstance(step, dict) and step.get("type") == "compaction":
            usage = usage.plus(provider_usage(step | {"iterations": None}))
    return usage


def _gemini_usage(reported: dict[str, Any]) -> Usage | None:
    # Its API writes camelCase, and its Python client snake_case.
    fields = {name.replace("_", "").lower(): value for name, value in reported.items()}
    input, output, cached, thoughts, from_tools, total = (
        token_count(fields.get(name)) or 0
        for name in (_GEMINI_INTERACTION if "totalinputtokens" in fields else _GEMINI)
    )
    if not (input or output or total):
        return None
    # These two are counted beside the input and the output, unless the total says otherwise.
    are_apart = total != input + output
    return Usage(
        input_tokens=input + from_tools * are_apart if input or output else total,
        output_tokens=output + thoughts * are_apart,
        cache_read_tokens=cached or None,
        reasoning_tokens=thoughts or None,
        audio_input_tokens=_audio_count(fields.get("prompttokensdetails")),
        audio_output_tokens=_audio_count(fields.get("candidatestokensdetails")),
    )


def _audio_count(by_modality: object) -> int | None:
    for part in by_modality if isinstance(by_modality, list) else ():
        if isinstance(part, dict) and part.get("modality") == "AUDIO":
            return token_count(part.get("tokenCount", part.get("token_count")))
    return None
