"""The prices that ship with `genai-prices`. It takes a fifth of a second to load, and 0.16 ms to price each call."""

import re
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from xxhash import xxh3_64_hexdigest

from graphmind import __version__
from graphmind.runs.model import SECOND
from graphmind.runs.pricing.own_prices import Price
from graphmind.runs.pricing.sellers import is_local
from graphmind.text.times import LAST_TIME, moment, nanoseconds

if TYPE_CHECKING:
    from genai_prices.types import ModelPrice, PriceCalculation

# Prices change at most by the quarter hour, where a provider has off-peak rates.
_PERIOD = 900 * SECOND
# The price list cannot tell an embedding model's maker from its name.
_EMBEDDING_MAKERS = ("openai", "google", "cohere", "mistral")
_TEXT_RATES = "input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok", "cache_write_1h_mtok"
# These have rates of their own, which differ from model to model.
_BEDROCK_TIERS = ("flex", "priority", "reserved")
_MOST_OFFERS, _MOST_PERIODS = 1024, 8


class Offer(Struct, frozen=True, array_like=True):
    """What a price is looked up by."""

    model: str
    provider: str
    service_tier: str
    speed: str


class Listing(Struct, frozen=True):
    """What the list says of an offer, for as long as that holds."""

    offer: Offer
    since: int = 0
    until: int = LAST_TIME + 1
    is_listed: bool = False
    # All that a text costs, by the input size above which each price holds. There are none if the model has fees.
    tiers: tuple[tuple[int, Price], ...] = ()

    def of_text(self, input_tokens: int) -> Price | None:
        return next((price for start, price in reversed(self.tiers) if input_tokens > start), None)


class _Listings:
    """The listings that have been looked up. A short-lived process keeps them in a file, and seldom loads the list."""

    def __init__(self) -> None:
        self._known: dict[Offer, list[Listing]] = {}
        self._file: Path | None = None

    def keep_in(self, file: Path) -> None:
        self._file = file
        with suppress(OSError, ValueError):
            made_by, known = msgspec.json.decode(file.read_bytes(), type=tuple[str, list[list[Listing]]])
            if made_by == f"{__version__} {version()}":
                self._known = {each[0].offer: each for each in known if each}

    def find(self, offer: Offer, time: int) -> Listing:
        for each in (earlier := self._known.get(offer, [])):
            if each.since <= time < each.until:
                return each
        found = _listing(offer, time)
        # Replaced whole, since other threads may be reading it.
        self._known = (self._known if len(self._known) < _MOST_OFFERS else {}) | {
            offer: [found, *earlier[:_MOST_PERIODS]]
        }
        if self._file:
            with suppress(OSError):  # One that is missing or cut short costs only time.
                self._file.write_bytes(msgspec.json.encode((f"{__version__} {version()}", list(self._known.values()))))
        return found


listings = _Listings()


@cache
def version() -> str:
    """Returns a digest of the package. Asking for its version would take ten times as long."""
    spec = find_spec("genai_prices")
    assert spec
    files = sorted(Path(spec.origin or "").parent.glob("*.py"))
    return xxh3_64_hexdigest(b"".join(map(Path.read_bytes, files)))


def rates(offer: Offer, time: int, input_tokens: int) -> "ModelPrice | None":
    """Returns all the rates of a request of this size."""
    found = _looked_up(offer, time - time % _PERIOD)
    return _for_size(found.model_price, input_tokens) if found else None


def _listing(offer: Offer, time: int) -> Listing:
    start = time - time % _PERIOD
    if not (found := _looked_up(offer, start)):
        return Listing(offer)
    from genai_prices.types import ModelPrice, StartDateConstraint, TieredPrices

    model, listed = found.model, found.model_price
    conditional = [*(() if isinstance(model.prices, ModelPrice) else model.prices), *(model.price_variants or ())]
    changes = [0, LAST_TIME + 1]
    for constraint in filter(None, (each.constraint for each in conditional)):
        if isinstance(constraint, StartDateConstraint):
            changes.append(nanoseconds(datetime.fromordinal(constraint.start_date.toordinal())))
        else:
            changes += start, start + _PERIOD
    sizes = {tier.start for rate in vars(listed).values() if isinstance(rate, TieredPrices) for tier in rate.tiers}
    has_fees = listed.requests_kcount or listed.output_reasoning_mtok
    return Listing(
        offer,
        since=max((each for each in changes if each <= time), default=time),
        until=min((each for each in changes if each > time), default=time + 1),
        is_listed=True,
        tiers=() if has_fees else tuple((size, _of_text(_for_size(listed, size + 1))) for size in (-1, *sorted(sizes))),
    )


def _of_text(rates: "ModelPrice") -> Price:
    input, output, read, written, for_an_hour = (
        None if rate is None else float(rate) for rate in (getattr(rates, key) for key in _TEXT_RATES)
    )
    return Price(input or 0, output or 0, read, written, for_an_hour)


@lru_cache(maxsize=1024)
def _looked_up(offer: Offer, time: int) -> "PriceCalculation | None":
    if not (priced := _priced_as(offer.model, offer.provider)):
        return None
    import genai_prices

    tier = offer.service_tier
    terms = {"processing" if tier == "batch" else "service_tier": tier, "speed": offer.speed}
    found = genai_prices.calc_price(
        genai_prices.Usage(),
        priced[0],
        provider_id=priced[1],
        genai_request_timestamp=moment(time),
        price_context={name: term for name, term in terms.items() if term},
    )
    return found if _applies(found, tier) else None


def _applies(found: "PriceCalculation", tier: str) -> bool:
    """The list gives the standard rates for a tier that it lacks, and zero for a unit that it is not told of."""
    tiers = [each.when.get("service_tier") for each in found.model.price_variants or ()]
    if found.provider.id == "aws" and tier in _BEDROCK_TIERS and tier not in tiers:
        return False
    # Speech may be billed by the hour or the character, and documents by the page. A free model has no rates.
    units = [unit for unit, rate in vars(found.model_price).items() if rate]
    return not units or any(unit.endswith("_mtok") or unit == "requests_kcount" for unit in units)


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
    from genai_prices.types import ModelPrice, TieredPrices

    chosen = dict(vars(rates))
    for key, rate in chosen.items():
        if isinstance(rate, TieredPrices):
            chosen[key] = [rate.base, *(tier.price for tier in rate.tiers if input_tokens > tier.start)][-1]
    return ModelPrice(**chosen)
