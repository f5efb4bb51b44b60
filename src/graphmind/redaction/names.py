"""Which names belong to credentials. The last words decide: `x-api-key` and `dbPassword` do, `max_tokens` does not."""

from enum import Enum, auto
from functools import lru_cache

from graphmind.text.names import words_of
from graphmind.text.patterns import deferred


class Name(Enum):
    # Any word may be one.
    PASSWORD = auto()
    SECRET = auto()
    # A header, whose value runs to the end of its line.
    AUTHORIZATION = auto()
    COOKIE = auto()
    # Harmless things have such names too, so the value must look random.
    AMBIGUOUS = auto()


# Each name below holds one of these.
CLUES = ("pass", "pwd", "secret", "credential", "key", "token", "auth", "cookie", "signature", "psk")
# Words that may follow without changing what is named, as in `API_KEY_PROD`.
QUALIFIERS = (
    "base header value string str data b64 base64 hex raw plain pem confirm confirmation "
    "prod production dev staging live test old new primary secondary"
).split()

_HEADER = r"^(?:(?:proxy|http|set|x) ?)?{}(?: ?header)?$|\bheaders? (?:set )?{}$"
_QUALIFIED = deferred(rf"(?: (?:{'|'.join(QUALIFIERS)}|\d+))+$")
_NAMES = {
    Name.PASSWORD: deferred(r"(?:passw(?:or)?ds?|\bpassphrase|^(?:require|store|key)pass|^masterauth|\bpsk)$"),
    Name.SECRET: deferred(
        r"(?:\b(?:secrets?|credentials?|secret key base)|(?:client|app|api)secret"
        r"|\b(?:api|secret|private|access|subscription) ?keys?"
        r"|\b(?:access|refresh|o?auth|api|id|bearer|session|security|secret|private) ?token)$"
    ),
    Name.AUTHORIZATION: deferred(_HEADER.replace("{}", "authorization")),
    Name.COOKIE: deferred(_HEADER.replace("{}", "cookies?")),
    Name.AMBIGUOUS: deferred(
        r"(?:(?<!page )(?<!next )(?<!continuation )(?<!sync )(?<!cancel )(?<!progress )\btoken"
        r"|apikey|\bpwd|\bpass|\bauth"
        r"|\b(?:session|auth) cookie|\b(?:amz|goog) signature"
        r"|\b(?:account|admin|aes|app|application|auth|client|consumer|crypto|decryption|deploy|encrypt|encryption"
        r"|fernet|functions|hmac|jwt|license|master|role|server|service|session|shared|sign|signing|ssh|storage"
        r"|tls|webhook|write) ?key)$"
    ),
}
# `STRIPE_KEY` is a setting, where `sort_key` is more often code.
_SETTING_KEY = deferred(r"[A-Z0-9]_KEY$")
_HARMLESS_KEY = deferred(r"\b(?:public|pub|publishable|cache|sort|partition|primary|foreign|idempotency|gpg) key$")
_SETTING_PASSWORD = deferred(r"(?:\b(?:db|database|smtp|mail|admin|root|user|mysql|redis|ftp|ssh) ?(?:pass|pwd))$")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> Name | None:
    """Returns the kind of credential that a name stands for, if any."""
    words = " ".join(words_of(name)).lower()
    if kind := _kind_of_words(words) or _kind_of_words(name.rpartition(".")[2].lower()):
        return kind
    if _SETTING_KEY.search(name) and not _HARMLESS_KEY.search(words):
        return Name.AMBIGUOUS
    return _kind_of_words(_QUALIFIED.sub("", words)) and Name.AMBIGUOUS


def _kind_of_words(words: str) -> Name | None:
    if _SETTING_PASSWORD.search(words):
        return Name.PASSWORD
    return next((kind for kind, pattern in _NAMES.items() if pattern.search(words)), None)
