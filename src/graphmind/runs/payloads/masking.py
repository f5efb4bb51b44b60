"""Masking the credentials in a JSON value. A message that is sent again is not searched again."""

import json
import secrets
from typing import Any

from msgspec import Raw
from msgspec.json import Decoder
from xxhash import xxh3_128_digest

from graphmind.redaction import MASK, credentials_in, holds_credential, mask_text, may_hold_secret, values
from graphmind.redaction.values import NameKind, kind_of
from graphmind.runs.payloads.recent import Recent
from graphmind.text import jsontext
from graphmind.text.patterns import deferred

# A name is known by its last words.
_NAME_LENGTH = 60
# Headers, environment variables and parameters come as `{"name": ..., "value": ...}`.
_NAME_KEYS = ("name", "key", "Name", "Key", "ParameterKey")
_VALUE_KEYS = ("value", "Value", "ParameterValue")
_KUBERNETES_KEYS = ("data", "stringData")
# JSON that is longer than this is masked in parts, unless they are as small as the rows of a table.
_LONG, _SMALLEST_USUAL_ITEM = 4096, 100
# Deep enough for the messages of a request that is a text in a span's attributes.
_MOST_LEVELS = 6
_UNCHANGED = b""
# A command may be a list of words, which its rule knows only with spaces between them.
_OPTION_IN_LIST, _BETWEEN_WORDS = deferred(r'", ?\\{0,7}+"--?[A-Za-z]'), deferred(r'\\{0,7}+", ?\\{0,7}+"')
_PROGRAM = deferred(r"[\w/.][\w/.-]{0,200}")

_items = Decoder(list[Raw]).decode
_fields = Decoder(dict[str, Raw]).decode
# With a secret seed, nobody can make a text that passes for another.
_SEED = secrets.randbits(64)
_masked_parts = Recent[bytes](8 * 2**20)


def mask(value: Any) -> Any:
    """Returns a JSON value without credentials, or the very same object if it has none."""
    masked = _masked_json(jsontext.encode(value), _MOST_LEVELS)
    return jsontext.decode(masked) if masked else value


def mask_json(data: bytes) -> bytes:
    # A tool's long result comes again, as a part of the next call's input.
    is_long_text = len(data) > _LONG and data.startswith(b'"')
    return (_masked_part(Raw(data), _MOST_LEVELS) if is_long_text else _masked_json(data, _MOST_LEVELS)) or data


def _masked_json(data: bytes, levels: int) -> bytes:
    """Returns `_UNCHANGED` if there is nothing to mask, as the functions below do."""
    in_parts = _IN_PARTS.get(data[0]) if len(data) > _LONG and levels else None
    masked = in_parts(data, levels - 1) if in_parts else None
    if masked is not None:
        return masked
    if not _may_hold_secret(data.decode()):
        return _UNCHANGED
    return _masked_document(data, jsontext.decode(data))


def _may_hold_secret(json_text: str) -> bool:
    if may_hold_secret(json_text):
        return True
    return _OPTION_IN_LIST.search(json_text) is not None and may_hold_secret(_BETWEEN_WORDS.sub(" ", json_text))


def _masked_document(data: bytes, value: Any) -> bytes:
    """Takes JSON and its value. Writing that anew also drops what a repeated key hides from parsing."""
    masked = _masked_value(value)
    is_clean = masked == value and not (_repeats_a_key(data) and holds_credential(data.decode()))
    return _UNCHANGED if is_clean else jsontext.encode(masked)


def _repeats_a_key(data: bytes) -> bool:
    repeats: list[bool] = []
    json.loads(data, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs)), parse_int=str)
    return any(repeats)


def _masked_part(part: Raw, levels: int) -> bytes:
    key = xxh3_128_digest(part, _SEED)
    if (masked := _masked_parts.get(key)) is None:
        masked = _masked_json(bytes(part), levels)
        _masked_parts.put(key, masked, len(masked))
    return masked


def _item_by_item(data: bytes, levels: int) -> bytes | None:
    items = _items(data)
    # A text in a list may be a secret because of the text before it.
    if len(items) * _SMALLEST_USUAL_ITEM > len(data) or any(memoryview(item)[0] == ord('"') for item in items):
        return None
    masked = [_masked_part(item, levels) for item in items]
    if not any(masked):
        return _UNCHANGED
    return b"[%b]" % b",".join([new or old for new, old in zip(masked, items, strict=True)])


def _long_fields_apart(data: bytes, levels: int) -> bytes | None:
    fields = _fields(data)
    # With other punctuation than that of compact JSON or of Python's, a key may be repeated.
    if len(data) - sum(len(key) + len(raw) for key, raw in fields.items()) not in (
        4 * len(fields) + 1,
        6 * len(fields),
    ):
        return None
    apart = {
        key: _masked_part(raw, levels) for key, raw in fields.items() if len(raw) > _LONG and _can_be_masked_apart(key)
    }
    if not apart:
        return None
    rest = _masked_json(jsontext.encode(fields | dict.fromkeys(apart)), levels=0)
    if not (rest or any(apart.values())):
        return _UNCHANGED
    long = {key: Raw(masked) if masked else fields[key] for key, masked in apart.items()}
    return jsontext.encode((_fields(rest) if rest else fields) | long)


def _can_be_masked_apart(key: str) -> bool:
    """Says whether a field is masked the same way on its own as in its object."""
    name = key[-_NAME_LENGTH:]
    has_meaning = key in (*_NAME_KEYS, *_VALUE_KEYS, *_KUBERNETES_KEYS)
    return not (has_meaning or kind_of(name) or values.mentions_credential(name)) and mask_text(key) == key


def _json_in_text(data: bytes, levels: int) -> bytes | None:
    if data[1] not in b"{[":
        return None
    try:
        inner = jsontext.decode(data).encode()
        masked = _IN_PARTS[inner[0]](inner, levels)
        return masked and jsontext.encode(jsontext.text(jsontext.decode(masked)))
    except (ValueError, RecursionError):
        return None


_IN_PARTS = {ord("["): _item_by_item, ord("{"): _long_fields_apart, ord('"'): _json_in_text}


def _masked_value(value: Any) -> Any:
    if isinstance(value, dict):
        return _masked_object(value)
    if isinstance(value, list):
        items = [MASK if at and _follows_its_name(value, at) else _masked_value(item) for at, item in enumerate(value)]
        return _masked_command(items) if _is_command(items) else items
    if isinstance(value, str):
        structure = jsontext.parsed(value)
        if structure is value or not _may_hold_secret(value):
            return mask_text(value)
        return _masked_document(value.encode(), structure).decode() or value
    return value


def _is_command(items: list[Any]) -> bool:
    are_words = all(isinstance(item, str) for item in items)
    return are_words and any(item.startswith("-") for item in items) and _PROGRAM.fullmatch(items[0]) is not None


def _masked_command(words: list[str]) -> list[str]:
    found = set(credentials_in(" ".join(words)))
    return [_masked_argument(word, found) for word in words] if found else words


def _masked_argument(word: str, found: set[str]) -> str:
    """A password is a word of its own, or follows `-p` or a user's name."""
    secret = next((each for each in (word, word[2:], word.partition(":")[2]) if each in found), None)
    return word.removesuffix(secret) + MASK if secret else word


def _masked_object(fields: dict[str, Any]) -> dict[str, Any]:
    masked = {}
    for key, item in fields.items():
        is_secret = (
            any(_is_secret(fields.get(each), item) for each in _NAME_KEYS)
            if key in _VALUE_KEYS
            else _is_secret(key, item)
        )
        masked[mask_text(key)] = MASK if is_secret else _masked_value(item)
    if fields.get("kind") == "Secret":
        masked |= {
            key: dict.fromkeys(masked[key], MASK) for key in _KUBERNETES_KEYS if isinstance(masked.get(key), dict)
        }
    return masked


def _is_secret(name: object, value: object) -> bool:
    if not isinstance(name, str) or value is None or value == "" or isinstance(value, bool):
        return False
    name = name[-_NAME_LENGTH:]
    if not (kind := kind_of(name)):
        return (
            isinstance(value, str) and values.mentions_credential(name) and values.holds_a_key(value[: values.SAMPLE])
        )
    # Many programs give each header a list of values.
    items = value if isinstance(value, list) else [value]
    if kind is NameKind.AMBIGUOUS:
        return any(isinstance(each, str) and values.looks_random(values.without_scheme(each)) for each in items)
    if items and all(
        values.is_ordinary(kind, each) if isinstance(each, str) else _is_count(kind, each) for each in items
    ):
        return False
    # A tool's schema describes its `password` parameter and holds none.
    is_schema = isinstance(value, dict) and value.get("type") == "string" and not value.keys() & {"value", "default"}
    return not is_schema


def _is_count(kind: NameKind, value: object) -> bool:
    return kind is NameKind.COOKIE and isinstance(value, int) and value < 10_000


def _follows_its_name(items: list[Any], index: int) -> bool:
    """Says whether an item is the secret value of a command's option, or of a header that is listed after its name."""
    name, value = items[index - 1], items[index]
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    in_pair = len(items) == 2 and (" " in value or "=" in value or values.looks_random(value))
    # In a longer list, such as Node's `rawHeaders`, it could also be the next column's name.
    in_row = index % 2 == 1 and (values.without_scheme(value) != value or values.holds_a_key(value[: values.SAMPLE]))
    return (name.startswith("-") or in_pair or in_row) and _is_secret(name.lstrip("-"), value)
