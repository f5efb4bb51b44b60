"""Masking the credentials in a JSON value."""

from typing import Any

from graphmind.redaction import MASK, mask_text, may_hold_secret
from graphmind.redaction.values import NameKind, is_ordinary, kind_of, looks_random
from graphmind.text import jsontext

__all__ = ["MASK", "mask", "mask_text", "may_hold_secret"]

# A name is known by its last words.
_NAME_LENGTH = 60


def mask(value: Any) -> Any:
    """Returns a copy of a JSON value without credentials."""
    if isinstance(value, dict):
        return _masked_object(value)
    if isinstance(value, list):
        return [MASK if index and _follows_its_name(value, index) else mask(item) for index, item in enumerate(value)]
    if isinstance(value, str):
        structure = jsontext.parsed(value)
        if structure is value or not may_hold_secret(value):
            return mask_text(value)
        masked = mask(structure)
        return value if masked == structure else jsontext.text(masked)
    return value


def _masked_object(fields: dict[str, Any]) -> dict[str, Any]:
    # Headers, environment variables and parameters come as `{"name": ..., "value": ...}`.
    name = next((fields[key] for key in ("name", "key", "Name", "Key", "ParameterKey") if key in fields), None)
    masked = {
        mask_text(key): MASK
        if _is_secret(name if key in ("value", "Value", "ParameterValue") else key, item)
        else mask(item)
        for key, item in fields.items()
    }
    if fields.get("kind") == "Secret":
        masked |= {
            key: dict.fromkeys(masked[key], MASK) for key in ("data", "stringData") if isinstance(masked.get(key), dict)
        }
    return masked


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(name, str) or value is None or value == "" or isinstance(value, bool):
        return False
    kind = kind_of(name[-_NAME_LENGTH:])
    if kind is NameKind.AMBIGUOUS:
        return isinstance(value, str) and looks_random(value)
    items = value if isinstance(value, list) else [value]
    if (
        kind
        and items
        and all(is_ordinary(kind, each) if isinstance(each, str) else _is_count(kind, each) for each in items)
    ):
        return False
    # A tool's schema describes its `password` parameter and holds none.
    is_schema = isinstance(value, dict) and value.get("type") == "string" and not value.keys() & {"value", "default"}
    return kind is not None and not is_schema


def _is_count(kind: NameKind, value: object) -> bool:
    return kind is NameKind.COOKIE and isinstance(value, int) and value < 10_000


def _follows_its_name(items: list[Any], index: int) -> bool:
    """Says whether an item is the secret value of a command's option, or of a header given as a pair."""
    name, value = items[index - 1], items[index]
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    in_pair = len(items) == 2 and (" " in value or "=" in value or looks_random(value))
    return (name.startswith("-") or in_pair) and _is_secret(name.lstrip("-"), value)
