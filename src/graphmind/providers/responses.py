"""The model, usage and finish reason in a model's response, whole or streamed.

It reads JSON values: the body that the provider sent, or the fields of a client's or a framework's response object.
"""

from functools import reduce
from operator import or_
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from graphmind.providers.apis import DIALECTS, having, words
from graphmind.providers.messages import Json
from graphmind.providers.usage import Usage, UsageKeys, inclusive

_ID = ("id", *words("response_ids"))
_MODEL = ("model", *words("models"))
_USAGE = words("usages", "usage")
_FINISH_REASON = words("finish_reasons")
_COMMON_COUNTS = UsageKeys(input="input_tokens", output="output_tokens", total="total_tokens")
_COUNTS = reduce(or_, (dialect.counts for dialect in DIALECTS), _COMMON_COUNTS)


class ResponseMetadata(Struct):
    """What a response says about itself. Give `read` the whole response, or each event of a stream in order."""

    model: str = ""
    id: str = ""
    usage: Usage | None = None
    finish_reason: str = ""
    _counts_so_far: Json = {}

    def read(self, value: object, *, from_model: bool = False) -> None:
        """Takes what a response or an event tells, and passes over anything else.

        `from_model` says that the value is known to be a model call's output, so that looser shapes are read too.
        """
        if not (isinstance(value, dict) and (from_model or any(each.is_sure(value) for each in having("is_sure")))):
            return None
        for dialect in having("response_parts"):
            if (parts := dialect.response_parts(value)) is not None:
                if dialect.adds_up_usage and isinstance(counts := parts[0].get("usage"), dict):
                    self._counts_so_far |= {name: count for name, count in counts.items() if count is not None}
                    parts.insert(0, {"usage": self._counts_so_far})
                return self._take(parts)
        # Anything else may be the model's structured answer, whose `id` or `model` is the user's data.
        is_typed = isinstance(value.get("role"), str) or isinstance(value.get("object"), str)
        if is_typed or any(isinstance(value.get(key), dict) for key in _USAGE):
            self._take([value])
        return None

    def _take(self, parts: list[Any]) -> None:
        """Takes each field from the first part that has it."""
        for part in reversed(parts):
            if isinstance(part, dict):
                self.id = _text(part, _ID) or self.id
                self.model = _text(part, _MODEL) or self.model
                self.finish_reason = _text(part, _FINISH_REASON) or self.finish_reason
                self.usage = provider_usage(next(filter(None, map(part.get, _USAGE)), None)) or self.usage


def provider_usage(reported: Any) -> Usage | None:
    """Returns the counts in a usage object of any dialect."""
    if not isinstance(reported, dict):
        return None
    inner = {
        f"{key}.{name}": count
        for key, details in reported.items()
        if isinstance(details, dict)
        for name, count in details.items()
    }
    counts = _COUNTS.take_counts(reported | inner)
    own = (dialect.read_usage(reported, counts) for dialect in having("read_usage"))
    usage = next(filter(None, own), None) or inclusive(counts)
    # Providers write 0 for a part that the call did not have.
    return usage and Usage(usage.input_tokens, usage.output_tokens, *(part or None for part in astuple(usage)[2:]))


def _text(part: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((value for key in keys if (value := part.get(key)) and isinstance(value, str)), "")
