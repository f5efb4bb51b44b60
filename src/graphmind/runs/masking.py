"""Finding credentials in text and payloads, and putting a mark in their place."""

import re
from typing import Any

from graphmind.runs import jsontext

MASK = "[redacted]"

# A key is a secret's by its last words: `x-api-key` and `dbPassword` are, `max_tokens` and `next_page_token` are not.
_SECRET_NAME = (
    r"authorization|cookie|passw(?:or)?d|passphrase|secret|credentials"
    r"|(?:api|secret|private|access|subscription)[-_ ]?key"
    r"|(?:access|refresh|auth|api|id|bearer|session|security|secret|private|bot"
    r"|github|gitlab|slack|hf|graphmind)[-_ ]?token"
)
_SECRET_KEY = re.compile(rf"(?:^|[^a-z])(?:{_SECRET_NAME})$|(?:^|\.)token$", re.I)
_CAMEL_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])")
# The look at the first letter only saves time.
_NAME = rf"(?=[a-z])(?:(?<![a-z])|(?-i:(?=[A-Z])))(?:{_SECRET_NAME}|(?<![\w-])token)"
# Each pattern's first group stays and the rest of the match goes. The lower-case clues spare most text the search.
_NAME_CLUES = ("authorization", "cookie", "passw", "passphrase", "secret", "credentials", "key", "token")
_RULES = [
    (_NAME_CLUES, rf"""(?i)({_NAME}(?:\\*["'])?[ \t]{{0,9}}(?:=>|[:=])\s{{0,9}}(\\*["']))(?:(?!\2)(?:\\.|[^\n]))++"""),
    (_NAME_CLUES, rf"""(?i)({_NAME}=)(?![=\[])[^\s&;,"'\\)}}]++"""),
    (("authorization", "cookie"), r"""(?i)((?:authorization|cookie): {0,9}+)(?!\[redacted)[^\r\n"'\\]{8,}+"""),
    (_NAME_CLUES, rf"""(?i)({_NAME}: {{0,9}}+)(?!\[redacted)(?=[^\s"'\\]{{0,99}}[\d_!@#$%^*-])[^\s,"'\\]{{4,}}+"""),
    (("bearer ",), r"(?i)(\bbearer {1,9})(?![a-z]{1,19}(?![\w~+/=-]|\.\w))[\w.~+/=-]{6,}+"),
    (("://",), r"""(://[^\s/:@"']{0,200}+:)[^\s/@"']{1,500}+(?=@)"""),
    (("private key-----",), r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)(?:[\w+/=\s\\:,]|-(?!----))++"),
    (("eyj",), r"()(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+"),
    (("akia", "asia"), r"()\bA[KS]IA[A-Z0-9]{16}\b"),
    (("aiza",), r"()\bAIza[\w-]{30,}+"),
]
_PREFIXES = (
    "sk- sk_live_ sk_test_ rk_live_ whsec_ gsk_ xai- pplx- tvly- hf_ r8_ lsv2_ npm_ glpat- github_pat_ "
    "ghp_ gho_ ghu_ ghs_ ghr_ xoxb- xoxp- xoxa- xapp- ya29."
).split()
# What follows a prefix must look random, so that `sk-learn-compatible-model` stays.
_RANDOM_TAIL = r"(?=[\w-]{0,60}?[A-Za-z0-9]{16}|[\w-]{0,60}?\d)[\w-]{16,}+"
_RULES += [((prefix,), rf"()(?:(?<![A-Za-z0-9])|(?<=\\n)){re.escape(prefix)}{_RANDOM_TAIL}") for prefix in _PREFIXES]
_PATTERNS = [(clues, re.compile(pattern)) for clues, pattern in _RULES]
_CLUES = sorted({clue for clues, _ in _RULES for clue in clues} - {"key", "token", "://"})
# These three are common in harmless text, so it takes what follows them to raise suspicion.
_COMMON_CLUES = [
    re.compile(r"""key(?:[\\"':=]| +[:=])"""),
    re.compile(r"""token(?:[\\"':=]| +[:=])"""),
    re.compile(r"://[^/ ]{0,700}?@"),
]
_WORD_CLUES = [clue for clue in _CLUES if clue[-1] not in "-_"]
_PREFIX_CLUES = {mark: [clue for clue in _CLUES if clue[-1] == mark] for mark in "-_"}


def may_hold_secret(text: str) -> bool:
    """A quick test, on plain text or a payload's JSON, that spares most of them the full search."""
    lower = text.lower()
    if any(map(lower.__contains__, _WORD_CLUES)):
        return True
    for mark, clues in _PREFIX_CLUES.items():
        if mark in lower and any(map(lower.__contains__, clues)):
            return True
    return any(clue.search(lower) for clue in _COMMON_CLUES)


def mask_text(text: str) -> str:
    if len(text) < 8 or not may_hold_secret(text):
        return text
    lower = text.lower()
    for clues, pattern in _PATTERNS:
        if any(map(lower.__contains__, clues)):
            text = pattern.sub(rf"\1{MASK}", text)
    return text


def mask(value: Any) -> Any:
    """A copy of a JSON value without credentials."""
    if isinstance(value, dict):
        named = value.get("name", value.get("key"))
        return {
            mask_text(key): MASK if _is_secret(named if key == "value" else key, item) else mask(item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        # Headers often come as pairs.
        if (
            len(value) == 2
            and isinstance(value[1], str)
            and _is_secret(value[0], value[1])
            and not _is_secret(value[1], value[0])
        ):
            return [value[0], MASK]
        return [mask(item) for item in value]
    if isinstance(value, str):
        structure = jsontext.parsed(value)
        if structure is value or not may_hold_secret(value):
            return mask_text(value)
        masked = mask(structure)
        return value if masked == structure else jsontext.text(masked)
    return value


def _is_secret(key: object, value: object) -> bool:
    if not isinstance(key, str) or value is None or value == "" or isinstance(value, bool):
        return False
    # A tool's schema describes its `password` parameter and holds none.
    if isinstance(value, dict) and value.get("type") == "string" and "value" not in value and "default" not in value:
        return False
    return _SECRET_KEY.search(_CAMEL_HUMP.sub("_", key[-60:])) is not None
