"""The model, usage and finish reason in a model's response, whole or streamed.

It reads JSON values: the body that the provider sent, or the fields of a client's or a framework's response object.
"""

from functools import reduce
from operator import or_
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from graphmind.providers.apis import DIALECTS, having, words
from graphmind.providers.messages import Json
from graphmind.providers.usage import NO_USAGE, Usage, UsageKeys, flattened, fuller, inclusive
from graphmind.text.patterns import deferred

_ID = ("id", *words("response_ids"))
_MODEL = ("model", *words("models"))
_USAGE = words("usages", "usage")
_FINISH_REASON = words("finish_reasons")
_TERMS = dict.fromkeys(words("service_tiers"), "service_tier") | {"speed": "speed"}
# Vertex AI writes `ON_DEMAND_FLEX`.
_TERM = deferred(r"(?:\w{1,30}_)?([a-z]{1,20})")
_USUAL_TERMS = frozenset("auto default demand normal only standard unspecified".split())
_COMMON_COUNTS = UsageKeys(input="input_tokens", output="output_tokens", total="total_tokens")
_COUNTS = reduce(or_, (dialect.counts for dialect in DIALECTS), _COMMON_COUNTS)


class ResponseMetadata(Struct):
    """What a response says about itself. Give `read` the whole response, or each event of a stream in order."""

    model: str = ""
    id: str = ""
    usage: Usage | None = None
    finish_reason: str = ""
    provider: str = ""
    """Set only if the response shows that it is not from the maker of its API."""
    terms: dict[str, str] = {}
    """The service tier and the speed that it was served with, as `terms_in` gives them."""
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
        usage = None
        for part in reversed(parts):
            if isinstance(part, dict):
                self.id = _text(part, _ID) or self.id
                self.model = _text(part, _MODEL) or self.model
                self.finish_reason = _text(part, _FINISH_REASON) or self.finish_reason
                reported = next(filter(None, map(part.get, _USAGE)), None)
                usage = fuller(provider_usage(reported), usage)
                self.terms |= terms_in(part) | terms_in(reported)
                if part.get("system_fingerprint") == "fp_ollama":
                    self.provider = "ollama"
        usage = usage or self.usage
        if usage and isinstance(parts[0], dict):
            for dialect in having("billed_tools"):
                usage = usage.billed(**dialect.billed_tools(parts[0]) or {})
        self.usage = with_terms(usage, self.terms)


def terms_in(fields: object) -> dict[str, str]:
    """Returns the service tier and the speed that a request, a response, its headers or its usage names."""
    if not isinstance(fields, dict):
        return {}
    terms = {}
    for key, field in _TERMS.items():
        match fields.get(key):
            # Bedrock writes `{"type": "flex"}`.
            case str(text) | {"type": str(text)} if term := _TERM.fullmatch(text.lower()):
                # The usual one still counts as said: a provider that is busy may not give the tier that was asked for.
                terms[field] = "" if term[1] in _USUAL_TERMS else term[1]
    return terms


def with_terms(usage: Usage | None, terms: dict[str, str]) -> Usage | None:
    return usage.billed(**terms) if usage and any(terms.values()) else usage


def provider_usage(reported: Any) -> Usage | None:
    """Returns the counts in a usage object of any dialect."""
    if not isinstance(reported, dict):
        return None
    counts = _COUNTS.take_counts(flattened(reported))
    own = (dialect.read_usage(reported, counts) for dialect in having("read_usage"))
    usage = next(filter(None, own), None) or inclusive(counts)
    if usage and 0 in usage.parts:
        # Providers write 0 for a part that the call did not have.
        parts: list[Any] = [part or None for part in usage.parts]
        usage = replace(Usage(usage.input_tokens, usage.output_tokens, *parts), billing=usage.billing)
    for dialect in having("stated_cost"):
        if (cost := dialect.stated_cost(reported)) is not None:
            usage = (usage or NO_USAGE).billed(cost_usd=cost)
    return with_terms(usage, terms_in(reported))


def _text(part: dict[str, Any], keys: tuple[str, ...]) -> str:
    return next((value for key in keys if (value := part.get(key)) and isinstance(value, str)), "")
