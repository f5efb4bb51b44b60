"""What model calls cost, by the user's own prices or those that ship with `genai-prices`."""

import hashlib
from collections.abc import Mapping

from msgspec.structs import replace

from graphmind.providers.usage import NO_BILLING, Billing, Usage
from graphmind.runs.pricing import price_list
from graphmind.runs.pricing.own_prices import Price, own_price, own_prices
from graphmind.runs.pricing.price_list import Offer, listings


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
    offer = Offer(model, provider.lower(), billing.service_tier, billing.speed)
    if not (listing := listings.find(offer, started)).is_listed:
        return None
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    if read + written > usage.input_tokens:
        # Runs stored by 1.0 may have an input count that leaves the cache out.
        usage = replace(usage, input_tokens=usage.input_tokens + read + written)
    # A long request has higher rates. An agent's calls are taken to be all of one size, and short if they are unknown.
    size = usage.input_tokens if not is_sum else usage.input_tokens // billing.calls if billing.calls else 0
    if _is_text(usage, billing) and (price := listing.of_text(size)):
        return price.of(usage)
    import genai_prices

    try:
        rates = price_list.rates(offer, started, size)
        return float(rates.calc_price(genai_prices.Usage(**_units(usage, billing)))["total_price"]) if rates else None
    except ValueError:
        return None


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
    return hashlib.blake2b(f"{price_list.version()} {own_prices()}".encode(), digest_size=8).hexdigest()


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
