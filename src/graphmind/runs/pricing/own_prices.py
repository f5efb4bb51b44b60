"""The user's own model prices, from the file that GRAPHMIND_PRICES names."""

import json
import os
from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Struct

from graphmind.errors import InputError
from graphmind.providers.usage import Usage
from graphmind.text.patterns import deferred

_MOST_BYTES = 1_000_000
_EXAMPLE = '{"acme-7b": {"input": 0.5, "output": 1.5}}'
_RELEASE = deferred(r"[-@](?:\d{4}-\d\d-\d\d|\d{8})$")

Rate = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Price(Struct, frozen=True, forbid_unknown_fields=True, rename="camel"):
    """US dollars for a million tokens. Cached and audio tokens with no rate of their own cost as much as others."""

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None
    cache_write_1h: Rate | None = msgspec.field(default=None, name="cacheWrite1h")
    audio_input: Rate | None = None
    audio_output: Rate | None = None

    def of(self, usage: Usage) -> float:
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        heard = max(0, min(usage.audio_input_tokens or 0, usage.input_tokens - read - written))
        for_an_hour = (
            min(usage.billing.cache_write_1h, written) if usage.billing and self.cache_write_1h is not None else 0
        )
        asked = [(read, self.cache_read), (written - for_an_hour, self.cache_write), (for_an_hour, self.cache_write_1h)]
        asked.append((heard, self.audio_input))
        answered = [(usage.audio_output_tokens or 0, self.audio_output)]
        return (_sum(usage.input_tokens, self.input, asked) + _sum(usage.output_tokens, self.output, answered)) / 1e6


def own_prices() -> dict[str, Price]:
    """Returns the prices by model name or pattern, as the file has them now. Raises InputError if it is unusable."""
    if not (named := os.getenv("GRAPHMIND_PRICES")):
        return {}
    try:
        path = Path(named).expanduser()
        status = path.stat()
        if status.st_size > _MOST_BYTES:
            raise ValueError("it is larger than 1 MB")
        return _read(path, (status.st_mtime_ns, status.st_size, status.st_ino))
    except OSError as error:
        raise InputError(f"GRAPHMIND_PRICES names {named}, which cannot be read: {error.strerror}.") from None
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"The prices in {named} (GRAPHMIND_PRICES) cannot be used: {error}. "
            f"Give US dollars for a million tokens, as in {_EXAMPLE}."
        ) from None


def own_price(prices: Mapping[str, Price], model: str, provider: str) -> Price | None:
    """Returns the user's price for a model. An exact name outranks a pattern, and a long pattern a short one."""
    given = [name.lower() for name in (f"{provider}/{model}", model, model.rpartition("/")[2])]
    # The answer names the model's release, which the price need not.
    names = given + [_RELEASE.sub("", name) for name in given]
    if exact := next((prices[name] for name in names if name in prices), None):
        return exact
    matching = (key for key in prices if "*" in key and any(fnmatchcase(name, key) for name in names))
    return prices.get(max(matching, key=len, default="*"))


@lru_cache(maxsize=1)
def _read(path: Path, version: tuple[int, ...]) -> dict[str, Price]:
    listed = json.loads(path.read_bytes())
    if not isinstance(listed, dict):
        raise ValueError("it is not a JSON object")
    prices = {}
    for model, price in listed.items():
        try:
            prices[model.strip().lower()] = msgspec.convert(price, Price, strict=False)
        except msgspec.ValidationError as error:
            raise ValueError(f"for {model}: {error}") from None
    return prices


def _sum(tokens: int, rate: float, parts: list[tuple[int, float | None]]) -> float:
    apart = [(count, own) for count, own in parts if own is not None]
    return max(0, tokens - sum(count for count, _ in apart)) * rate + sum(count * own for count, own in apart)
