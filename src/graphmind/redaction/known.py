"""Credentials that are known by their value, whatever they look like: a program's secret variables, and its keys."""

import json
import os
import re
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from graphmind.redaction.values import (
    MASK,
    NameKind,
    holds_a_key,
    is_placeholder,
    is_word,
    kind_of,
    mentions_credential,
)
from graphmind.text import jsontext

# A shorter key may be an ordinary word, since local servers take any key. Only errors are searched for short ones.
_SHORTEST_KEY, _SHORTEST_KEY_IN_ERROR = 16, 6
_SHORTEST_VARIABLE = 6
# Development set-ups have these, and masking them would take the words out of every text.
_USUAL_VALUES = frozenset(
    "postgres postgresql password secret changeme default example testing docker minioadmin rabbitmq mariadb mongodb "
    "elastic ollama lm-studio not-needed placeholder disabled enabled required optional 123456 12345678".split()
)
_FILE = re.compile(r"(?:[~.]*|[A-Za-z]:)[/\\].*\.[a-z0-9]{2,5}")
_PASSWORD_IN_URL = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
# The last part of a webhook's address is its key.
_WEBHOOK = re.compile(r"https?://.*/([\w:-]{16,})/?")


class KnownSecrets:
    """Any thread may add to it while another masks."""

    def __init__(self) -> None:
        # Each text with what stands in its place, the longest first.
        self._everywhere: dict[str, str] = {}
        self._in_errors: dict[str, str] = {}
        self._in_json: list[bytes] = []
        self._lock = threading.Lock()
        self._variables: set[tuple[str, str]] = set()

    def add_variables(self, variables: Mapping[str, str]) -> None:
        # Another thread may change `os.environ` meanwhile.
        pairs = {(name, variables.get(name, "")) for name in list(variables)} - self._variables
        self._variables = self._variables | pairs
        for name, value in pairs:
            for secret in secrets_in(name, value):
                self.add(secret)

    def add_key(self, key: str) -> None:
        """Adds what a request was signed in with."""
        if len(key) >= _SHORTEST_KEY:
            self.add(key)
        elif len(key) >= _SHORTEST_KEY_IN_ERROR:
            self._in_errors = self._in_errors | {key: MASK}

    def add(self, text: str, stand_in: str = MASK) -> None:
        if text in self._everywhere:
            return
        with self._lock:
            # As it is written in a URL, and in JSON that is inside a text.
            in_url = quote(text, safe="", errors="replace"), quote_plus(text, errors="replace")
            forms = text, *in_url, json.dumps(text)[1:-1], _in_json(text).decode()
            known = self._everywhere | dict.fromkeys(forms, stand_in)
            self._everywhere = dict(sorted(known.items(), key=lambda pair: -len(pair[0])))
            self._in_json = list(map(_in_json, known))

    @property
    def forms(self) -> list[bytes]:
        """Each secret as it is, and as it is written in JSON and in a URL."""
        return [text.encode(errors="replace") for text in self._everywhere]

    def is_any_in(self, as_json: bytes) -> bool:
        return any(map(as_json.__contains__, self._in_json))

    def masked(self, value: Any, in_error: bool = False) -> Any:
        """Returns a JSON value without them, or the very same object if it has none."""
        as_json = jsontext.encode(value)
        if not (in_error or self.is_any_in(as_json)):
            return value
        known = self._everywhere | self._in_errors if in_error else self._everywhere
        found = {text: mask for text, mask in known.items() if _in_json(text) in as_json}
        return _replaced(value, found) if found else value

    def masked_text(self, text: str, in_error: bool = False) -> str:
        return str(_replaced(text, self._everywhere | self._in_errors if in_error else self._everywhere))


def secrets_in(name: str, value: str) -> list[str]:
    """Returns the credentials in a variable: its value if the name is a credential's, or the secret part of a URL."""
    value = value.strip()
    found = [form for password in _PASSWORD_IN_URL.findall(value) for form in (password, unquote(password))]
    if "WEBHOOK" in name.upper() and (webhook := _WEBHOOK.fullmatch(value)):
        found.append(webhook[1])
    kind = kind_of(name) or (mentions_credential(name) and holds_a_key(value))
    # `PROJECT_KEY=marketing` is a setting, and `PWD` a folder.
    is_setting = kind is NameKind.AMBIGUOUS and is_word(value) and len(value) < _SHORTEST_KEY
    if kind and not (is_setting or "://" in value or _FILE.fullmatch(value) or _is_path(value) or name == "PWD"):
        found.append(value.removeprefix("Bearer "))
    return [
        secret
        for secret in found
        if len(secret) >= _SHORTEST_VARIABLE and secret.lower() not in _USUAL_VALUES and not is_placeholder(secret)
    ]


def _is_path(value: str) -> bool:
    return value.startswith("/") and "\0" not in value and os.access(value, os.F_OK)


def _in_json(text: str) -> bytes:
    return jsontext.encode(text)[1:-1]


def _replaced(value: Any, masks: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {_replaced(name, masks): _replaced(item, masks) for name, item in value.items()}
    if isinstance(value, list):
        return [_replaced(item, masks) for item in value]
    for text, mask in masks.items() if isinstance(value, str) else ():
        value = value.replace(text, mask)
    return value
