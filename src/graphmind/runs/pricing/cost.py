"""What model calls cost, by the user's own prices or those that ship with `genai-prices`."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from math import isclose
from operator import mul

from graphmind.providers.usage import Usage
from graphmind.runs.model import SECOND
from graphmind.runs.pricing.own_prices import Price, own_price, own_prices
from graphmind.text.times import moment

# Prices change at most by the quarter hour, where a provider has off-peak rates.
_PERIOD = 900 * SECOND
# Below the input sizes at which providers start to charge more.
_ORDINARY_INPUT = 120_000
# The price list cannot tell an embedding model's maker from its name.
_EMBEDDING_MAKERS = ("openai", "google", "cohere", "mistral")
_LOCAL = frozenset(["ollama", "ollama_chat", "vllm", "lmstudio", "llamacpp"])


def cost(model: str, provider: str, usage: Usage, started: int, own: Mapping[str, Price] | None = None) -> float | None:
    """Returns US dollars, or None for a model whose price is not known. `own` spares reading `own_prices` again."""
    own = own_prices() if own is None else own
    if own and model and (price := own_price(own, model, provider)):
        return price.of(usage)
    if not (priced := _priced_as(model, provider.lower())):
        return None
    model, known_as = priced
    time, read, written = started - started % _PERIOD, usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    text_only = not (usage.audio_input_tokens or usage.audio_output_tokens)
    if (
        text_only
        and read + written <= usage.input_tokens <= _ORDINARY_INPUT
        and (rates := _rates(model, known_as, time))
    ):
        counts = usage.input_tokens - read - written, usage.output_tokens, read, written
        return float(sum(map(mul, counts, rates)))
    return _price(model, known_as, usage, time)


def prices_version() -> str:
    """Returns a text that changes whenever a price may have."""
    return hashlib.blake2b(f"{_list_version()} {own_prices()}".encode(), digest_size=8).hexdigest()


@cache
def _list_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


@lru_cache(maxsize=1024)
def _rates(model: str, provider: str, time: int) -> list[float] | None:
    """Returns the price of one token of each sort, if there are no tiers or fees. It saves 0.25 ms a call."""
    singles = Usage(1, 0), Usage(0, 1), Usage(1, 0, 1), Usage(1, 0, 0, 1)
    rates = [_price(model, provider, single, time) or 0 for single in singles]
    many = _ORDINARY_INPUT // 3
    whole = _price(model, provider, Usage(3 * many, many, many, many), time)
    return rates if whole is not None and isclose(whole, many * sum(rates)) else None


@lru_cache(maxsize=256)
def _priced_as(model: str, provider: str) -> tuple[str, str] | None:
    """Returns the model's and its provider's names in the price list."""
    route, _, bare = model.rpartition("/")
    if not model or _LOCAL.intersection((provider, route)):
        return None
    import genai_prices

    # Libraries write `openai.chat` or their own name as the provider, and gateways put it before the model.
    tries = [(model, provider), (model, provider.partition(".")[0]), (bare, route.partition("/")[0]), (bare, "")]
    # LangChain and pydantic-ai write `openai:gpt-4o`.
    if (named := re.fullmatch(r"([a-z_-]+):([a-z].+)", model)) and named[1] not in _LOCAL:
        tries.append((named[2], named[1]))
    if re.match(r"[a-z]+\.[a-z]", bare):
        tries.append((bare, "aws"))
    if "embed" in bare:
        tries += [(bare, maker) for maker in _EMBEDDING_MAKERS]
    for name, seller in tries:
        with suppress(LookupError):
            found = genai_prices.calc_price(genai_prices.Usage(), name, provider_id=seller or None)
            return bare if seller == "litellm" else name, found.provider.id
    return None


@lru_cache(maxsize=50_000)
def _price(model: str, provider: str, usage: Usage, time: int) -> float | None:
    import genai_prices

    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    # Runs stored by 1.0 may have an input count that leaves the cache out.
    input = usage.input_tokens + (read + written if read + written > usage.input_tokens else 0)
    heard = min(usage.audio_input_tokens or 0, input - written)
    try:
        counts = genai_prices.Usage(
            input_tokens=input,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            input_audio_tokens=heard,
            output_audio_tokens=min(usage.audio_output_tokens or 0, usage.output_tokens),
            # No convention says how much of the cache was audio, so take the least that the counts allow.
            cache_audio_read_tokens=max(0, heard + read + written - input),
            cache_audio_write_tokens=0,
        )
        price = genai_prices.calc_price(counts, model, provider_id=provider, genai_request_timestamp=moment(time))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
