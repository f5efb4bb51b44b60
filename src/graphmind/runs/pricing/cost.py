"""What model calls cost, by the user's own prices or those that ship with `genai-prices`."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from graphmind.providers.usage import NO_BILLING, Billing, Usage
from graphmind.runs.model import SECOND
from graphmind.runs.pricing.own_prices import Price, own_price, own_prices
from graphmind.runs.pricing.sellers import is_local
from graphmind.text.times import moment

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice

# Prices change at most by the quarter hour, where a provider has off-peak rates.
_PERIOD = 900 * SECOND
# The price list cannot tell an embedding model's maker from its name.
_EMBEDDING_MAKERS = ("openai", "google", "cohere", "mistral")
_TEXT_RATES = "input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok"


class _ListedPrice(NamedTuple):
    rates: "ModelPrice"
    # The input sizes above which a request costs more.
    tier_starts: set[int]
    # All that a text below those sizes costs, unless there are fees. genai-prices takes 0.16 ms for each call.
    of_text: Price | None


def cost(
    model: str,
    provider: str,
    usage: Usage,
    started: int,
    own: Mapping[str, Price] | None = None,
    *,
    is_sum: bool = False,
) -> float | None:
    """Returns US dollars, or None for a model whose price is not known. `own` spares reading `own_prices` again."""
    billing, own = usage.billing or NO_BILLING, own_prices() if own is None else own
    if billing.cost_usd is not None:
        return billing.cost_usd
    if min(usage.input_tokens, usage.output_tokens) < 0:
        return None
    if billing.iterations:
        costs = [cost(name or model, provider, part, started, own) for name, part in _iterations(billing)]
        return None if None in costs else sum(filter(None, costs))
    if own and model and (price := own_price(own, model, provider)):
        return price.of(usage)
    time = started - started % _PERIOD
    if not (listed := _listed_price(model, provider.lower(), time, billing.service_tier, billing.speed)):
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    if read + written > usage.input_tokens:
        # Runs stored by 1.0 may have an input count that leaves the cache out.
        usage = replace(usage, input_tokens=usage.input_tokens + read + written)
    # A long request has higher rates. An agent's calls are taken to be all of one size, and short if they are unknown.
    size = usage.input_tokens if not is_sum else usage.input_tokens // billing.calls if billing.calls else 0
    if listed.of_text and _is_text(usage, billing) and all(size <= start for start in listed.tier_starts):
        return listed.of_text.of(usage)
    return _by_the_list(listed.rates, usage, billing, size)


def _iterations(billing: Billing) -> list[tuple[str, Usage]]:
    """Returns the model and the usage of each request. The first one has the fees of the whole call."""
    requests: list[tuple[str, Usage]] = []
    for each in billing.iterations:
        usage = each.usage.billed(service_tier=billing.service_tier, speed="" if each.is_advice else billing.speed)
        requests.append((each.model, usage if requests else usage.billed(web_searches=billing.web_searches)))
    return requests


def _is_text(usage: Usage, billing: Billing) -> bool:
    media = billing.image_input or billing.image_output or billing.video_input or billing.video_output
    tools = billing.web_searches or billing.file_searches
    return not (usage.audio_input_tokens or usage.audio_output_tokens or media or tools)


def prices_version() -> str:
    """Returns a text that changes whenever a price may have."""
    return hashlib.blake2b(f"{_list_version()} {own_prices()}".encode(), digest_size=8).hexdigest()


@cache
def _list_version() -> str:
    from importlib.metadata import version

    return version("genai-prices")


@lru_cache(maxsize=1024)
def _listed_price(model: str, provider: str, time: int, service_tier: str, speed: str) -> _ListedPrice | None:
    if not (priced := _priced_as(model, provider)):
        return None
    import genai_prices
    from genai_prices.types import TieredPrices

    terms = {"processing" if service_tier == "batch" else "service_tier": service_tier, "speed": speed}
    rates = genai_prices.calc_price(
        genai_prices.Usage(),
        priced[0],
        provider_id=priced[1],
        genai_request_timestamp=moment(time),
        price_context={name: term for name, term in terms.items() if term},
    ).model_price
    tiered = [rate for rate in vars(rates).values() if isinstance(rate, TieredPrices)]
    base = _for_size(rates, 0)
    input, output, read, written, for_an_hour = (
        None if rate is None else float(rate) for rate in (getattr(base, key) for key in _TEXT_RATES)
    )
    has_fees = rates.requests_kcount or rates.output_reasoning_mtok
    of_text = None if has_fees else Price(input or 0, output or 0, read, written, for_an_hour)
    return _ListedPrice(rates, {tier.start for rate in tiered for tier in rate.tiers}, of_text)


@lru_cache(maxsize=256)
def _priced_as(model: str, provider: str) -> tuple[str, str] | None:
    """Returns the model's and its provider's names in the price list."""
    route, _, bare = model.rpartition("/")
    if not model or is_local(model, provider):
        return None
    import genai_prices

    # Libraries write `openai.chat` or their own name as the provider, and gateways put it before the model.
    tries = [(model, provider), (model, provider.partition(".")[0]), (bare, route.partition("/")[0]), (bare, "")]
    # LangChain and pydantic-ai write `openai:gpt-4o`.
    if named := re.fullmatch(r"([a-z_-]+):([a-z].+)", model):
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


def _for_size(rates: "ModelPrice", input_tokens: int) -> "ModelPrice":
    """Returns the rates of a request of this size."""
    from genai_prices.types import ModelPrice, TieredPrices

    chosen = dict(vars(rates))
    for key, rate in chosen.items():
        if isinstance(rate, TieredPrices):
            chosen[key] = [rate.base, *(tier.price for tier in rate.tiers if input_tokens > tier.start)][-1]
    return ModelPrice(**chosen)


def _by_the_list(rates: "ModelPrice", usage: Usage, billing: Billing, size: int) -> float | None:
    import genai_prices

    try:
        return float(_for_size(rates, size).calc_price(genai_prices.Usage(**_units(usage, billing)))["total_price"])
    except ValueError:
        return None


def _units(usage: Usage, billing: Billing) -> dict[str, int]:
    """Returns the counts under the price list's names. It refuses parts that add up to more than their whole."""
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    units = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": min(billing.cache_write_1h, written),
        "web_searches": billing.web_searches,
        "storage_searches": billing.file_searches,
    }
    fresh, output = usage.input_tokens - read - written, usage.output_tokens
    for modality, given, cached, made in (
        ("audio", usage.audio_input_tokens or 0, billing.cached_audio, usage.audio_output_tokens or 0),
        ("image", billing.image_input, billing.cached_image, billing.image_output),
        ("video", billing.video_input, billing.cached_video, billing.video_output),
    ):
        # Few sources say how much of the cache was of this kind, so take the least that the counts allow.
        cached = min(max(cached, given - fresh), given, read)
        new, made = min(given - cached, fresh), min(made, output)
        fresh, read, output = fresh - new, read - cached, output - made
        if new or cached or made:
            units |= {f"input_{modality}_tokens": new + cached, f"cache_{modality}_read_tokens": cached}
            units |= {f"output_{modality}_tokens": made, f"cache_{modality}_write_tokens": 0}
    return units | {"output_reasoning_tokens": min(usage.reasoning_tokens or 0, output)}
