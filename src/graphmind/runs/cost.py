"""What model calls cost, by the prices that ship with `genai-prices`."""

from functools import lru_cache

from graphmind.runs.answers import moment
from graphmind.runs.model import SECOND, Usage

# Prices change at most by the quarter hour, where a provider has off-peak rates.
_PERIOD = 900 * SECOND


def cost(model: str, provider: str, usage: Usage, started: int) -> float | None:
    """US dollars, or None for a model whose price is not known."""
    known_as = _priced_provider(model, provider) if model else None
    return _price(model, known_as, usage, started - started % _PERIOD) if known_as else None


@lru_cache(maxsize=256)
def _priced_provider(model: str, provider: str) -> str | None:
    import genai_prices

    # Libraries write `openai.chat` or their own name here, so the model alone is the last resort.
    for name in (provider.lower(), provider.lower().partition(".")[0], ""):
        try:
            return str(genai_prices.calc_price(genai_prices.Usage(), model, provider_id=name or None).provider.id)
        except LookupError:
            continue
    return None


@lru_cache(maxsize=50_000)
def _price(model: str, provider: str, usage: Usage, time: int) -> float | None:
    import genai_prices

    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    counts = genai_prices.Usage(
        # Some libraries pass on a provider's input count that leaves the cache out.
        input_tokens=usage.input_tokens + (read + written if read + written > usage.input_tokens else 0),
        output_tokens=usage.output_tokens,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
    try:
        price = genai_prices.calc_price(counts, model, provider_id=provider, genai_request_timestamp=moment(time))
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
