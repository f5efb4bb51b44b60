"""Which names belong to credentials, and telling a credential from what stands in its place in code and prose."""

import re
from enum import Enum, auto
from functools import lru_cache

from graphmind.text.names import words_of
from graphmind.text.patterns import deferred

MASK = "[redacted]"
# A value is judged by this many of its first characters.
SAMPLE = 300

# As shells and templates spell one.
_VARIABLE = (
    r"\$\{[^{}]*+\}|\$?\{\{[^{}]*+\}\}|[#%]?\{[\w.\[\]'\"()]*+\}|\$\(.*+"
    r"|\$[A-Z_][A-Z0-9_]*+|\$[a-z_]++|%\w++%|%(?:\(\w++\))?s"
)
_PLACEHOLDER = deferred(
    # After a scheme such as `Bearer`, or a cookie's name.
    r"(?:\w++ |[\w-]++=)?(?:"
    rf"(?:{_VARIABLE})(?:[:;/= ]*+(?:{_VARIABLE}))*+(?:@.*)?|\$?\{{\{{.*|\$\{{[^}}]*|<[^<>]*>|<%.*"
    r"|(?i:\[redacted.*|redacted|(?:[a-z]{2,4}[-_])?(?:(?:your|insert|enter)[-_ ][a-z_ -]+|xxx))"
    r"|\.\.\..*|[\w.-]{0,12}(?:\.\.\.|…|\*{3,}|[xX]{4,})|[\W_]{0,3})"
)
_RANDOM = deferred(r"(?![/~]|\.+/|\w+://)(?:[a-z_]{1,30}=(?!=|$))?+([\w.+/=:~!@#$%^&*|-]{8,300}+)", re.ASCII)
# Such as `sha256_digest`, `aws.s3.key` and `Ed25519PrivateKey`.
_NAME_WITH_A_NUMBER = deferred(r"(?:[a-z]++\d*+[_./-])+[a-z]++|[A-Za-z]++\d++(?:[A-Z][a-z]{2,}+){2,}")
# The numbers in these are part of a word that programmers know, as in `Uint8Array` and `encodeBase64`.
_TERM = deferred(
    r"(?i)(?:u?int|float|bytes|utf|base|sha|aes|rsa|pkcs|hs|rs|es)-?(?:8|16|32|58|64|128|256|384|512|2048|4096)(?!\d)"
    r"|(?:ed|x|curve)25519|secp256[kr]1|sha1|md5|oauth2|pbkdf2|argon2|web3|e2e"
)
_SCHEME = deferred(r"(?i)(?:basic|bearer|token|digest|negotiate|ntlm|api-?key|bot|oauth) ")
_LONG_RUN = deferred(r"[A-Za-z0-9]{20,}+")
_WORDS = deferred(r"[^\W\d]+(?:[-.'][^\W\d]+)*[.:!?]?")
_NAME = r"[A-Za-z_$][\w$]*+"
_DOT = r"(?:[?!]?\.|::|->)"
_CALL = deferred(rf"[*&!(\[]*+(?:{_NAME}{_DOT}(?![(\[]))*+(?P<name>{_NAME})(?:\?\.|(?<=vec)!)?[(\[<]")
_MEMBER = deferred(rf"[*&!(\[]*+@?{_NAME}(?:{_DOT}(?P<name>{_NAME}))++(?:[!?,;:)`]*$|[,|=>}}]\S)")
_MINIFIED = deferred(r"(?:[A-Za-z_$]\w?|![01]|null)(?:,\w+[:.]|[})]|;(?:let|var|const|$)|,$)")
_VARIABLE_NAME = deferred(
    r"_\w+|[A-Z_]+|[a-z]\w*(?i:password|passwd|pass|pwd|secret|key|token|credentials?|value|input|str|string|hash)"
    r"|[A-Z]\w*(?:Str|String|Bytes|Types?|Key|Credentials?|Token|Field|Provider|Value|Ref)"
)
_CODE_WORDS = frozenset(
    "none null nil undefined true false yes no on off str string bytes bytearray int number float bool boolean any "
    "object dict list text varchar unknown never optional required await new lambda function async not typeof "
    "self this value default empty unset missing include omit".split()
)
# Values of options, as in `credentials: "include"`.
_KEYWORDS = ("include", "omit", "same-origin", "string", "true", "false")
PROSE_WORDS = frozenset(
    "a an and are as be by for from if in is it must not of or please that the to use with you".split()
)


class NameKind(Enum):
    # Any word may be a password.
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
    NameKind.PASSWORD: deferred(r"(?:passw(?:or)?ds?|\bpassphrase|^(?:require|store|key)pass|^masterauth|\bpsk)$"),
    NameKind.SECRET: deferred(
        r"(?:\b(?:secrets?|credentials?|secret key base)|(?:client|app|api)secret"
        r"|\b(?:api|secret|private|access|subscription) ?keys?"
        r"|\b(?:access|refresh|o?auth|api|id|bearer|session|security|secret|private) ?token)$"
    ),
    NameKind.AUTHORIZATION: deferred(_HEADER.replace("{}", "authorization")),
    NameKind.COOKIE: deferred(_HEADER.replace("{}", "cookies?")),
    NameKind.AMBIGUOUS: deferred(
        r"(?:(?<!page )(?<!next )(?<!continuation )(?<!sync )(?<!cancel )(?<!progress )\btoken"
        r"|apikey|\bpwd|\bpass|\bauth"
        r"|\b(?:session|auth) cookie|\b(?:amz|goog) signature"
        r"|\b(?:account|admin|aes|app|application|auth|client|consumer|crypto|decryption|deploy|encrypt|encryption"
        r"|fernet|functions|hmac|jwt|license|master|role|server|service|session|shared|sign|signing|ssh|storage"
        r"|tls|webhook|write|open ?ai|anthropic|azure|gemini|groq|mistral|stripe) ?key)$"
    ),
}
# `STRIPE_KEY` is a setting, where `sort_key` is more often code.
_SETTING_KEY = deferred(r"[A-Z0-9]_KEY$")
_HARMLESS_KEY = deferred(r"\b(?:public|pub|publishable|cache|sort|partition|primary|foreign|idempotency|gpg) key$")
_MENTION = deferred(r"(?:\b|_)(?:(?:TOKEN|SECRET|PASSWORD|(?:API|ACCESS|PRIVATE)_KEY)_|(?<=_)PAT$)")
_ABOUT_A_CREDENTIAL = deferred(
    r"(?:\b|_)(?:PUBLIC|IDS?|NAME|ARN|HASH|SHA\d*|VERSION|ADDRESS|CONTRACT|MINT|PATH|FILE|DIR|UR[IL]|ENDPOINT|CHARS)(?:_|$)"
)
_SETTING_PASSWORD = deferred(r"(?:\b(?:db|database|smtp|mail|admin|root|user|mysql|redis|ftp|ssh) ?(?:pass|pwd))$")


@lru_cache(maxsize=4096)
def kind_of(name: str) -> NameKind | None:
    """Returns the kind of credential that a name stands for, if any."""
    words = " ".join(words_of(name)).lower()
    if kind := _kind_of_words(words) or _kind_of_words(name.rpartition(".")[2].lower()):
        return kind
    if _SETTING_KEY.search(name) and not _HARMLESS_KEY.search(words):
        return NameKind.AMBIGUOUS
    return _kind_of_words(_QUALIFIED.sub("", words)) and NameKind.AMBIGUOUS


def _kind_of_words(words: str) -> NameKind | None:
    if _SETTING_PASSWORD.search(words):
        return NameKind.PASSWORD
    return next((kind for kind, pattern in _NAMES.items() if pattern.search(words)), None)


def mentions_credential(name: str) -> bool:
    """Says whether a setting is named like `API_KEY_SEARCH`. So is `TOKEN_TTL`, so its value must also hold a key."""
    return _MENTION.search(name) is not None and not _ABOUT_A_CREDENTIAL.search(name)


def without_scheme(value: str) -> str:
    return value[scheme.end() :] if (scheme := _SCHEME.match(value)) else value


def is_placeholder(value: str) -> bool:
    """Says whether a value only stands for a credential, as `${DB_PASSWORD}`, `<your key>` and `Bearer {token}` do."""
    return _PLACEHOLDER.fullmatch(value) is not None and not holds_a_key(value)


def looks_random(value: str) -> bool:
    """Says whether a value starts with eight or more characters that are not a path, a number or a few words."""
    match = _RANDOM.match(value)
    if not match:
        return False
    word = match[1]
    if _is_technical_name(word):
        return False
    pieces = words_of(word)
    numbers = sum(piece.isdigit() for piece in pieces)
    if numbers == len(pieces):
        return word.isdigit() and len(word) >= 16
    if numbers:
        return numbers > 2 or not _NAME_WITH_A_NUMBER.fullmatch(word)
    letters = sum(map(len, pieces))
    return (len(pieces) == 1 and letters >= 20) or (letters >= 12 and letters / len(pieces) < 2.8)


def _is_technical_name(value: str) -> bool:
    plain, terms = _TERM.subn("_", value[:SAMPLE].rstrip(",;:)`"))
    if not (terms and re.fullmatch(r"[A-Za-z_]+", plain)):
        return False
    return all(len(word) > 2 or word.lower() in ("to", "of", "is", "id") for word in words_of(plain))


def holds_a_key(value: str) -> bool:
    """Says whether a value has a stretch so jumbled that it can be no name, whatever stands around it."""
    return any(len(words_of(run)) * 2.5 > len(run) for run in _LONG_RUN.findall(value))


def is_word(value: str) -> bool:
    return _WORDS.fullmatch(value) is not None


def is_code(value: str) -> bool:
    """Says whether an unquoted value is an expression, a type or a keyword."""
    if holds_a_key(value):
        return False
    if value.lower().rstrip(".,;:)`") in _CODE_WORDS or _MINIFIED.match(value) or value.startswith("&["):
        return True
    if _is_technical_name(value.lstrip("!&*")):
        return True
    if call := _CALL.match(value):
        return not looks_random(call["name"]) or "." in call[0] or "()" in value or value.endswith("(")
    if member := _MEMBER.match(value):
        return not (looks_random(member["name"]) or re.match(r"[a-z]\d[a-z]", value) or value[-1].isdigit())
    return value[0] in "([{<" and not looks_random(value[1:])


def is_variable(value: str) -> bool:
    """Says whether a value is named as a credential's variable or type is: `new_password`, `SecretStr`, `API_KEY`."""
    return len(words_of(value)) > 1 and _VARIABLE_NAME.fullmatch(value) is not None


def _names_a_credential(value: str) -> bool:
    """Says whether a value is the name of a setting or header, as in `KEY_HEADER = "X-Api-Key"`."""
    return (
        is_word(value)
        and len(words_of(value)) > 1
        and (value.isupper() or value.lower().startswith(("x-", "api", "access", "client", "refresh", "private")))
        and kind_of(value) is not None
    )


def is_prose(value: str) -> bool:
    """Says whether several words read as a label or a description, and not as a passphrase."""
    words = value.lower().split()
    if len(words) < 2 or any(map(looks_random, value.split())):
        return False
    is_sentence = not PROSE_WORDS.isdisjoint(words) and (value[0].isupper() or any(clue in value for clue in CLUES))
    return is_sentence or any(clue in words[-1] for clue in CLUES) or value.endswith((": ", "."))


def is_ordinary(kind: NameKind, value: str) -> bool:
    """Says whether a header's name has its everyday meaning, as in `"cookie": "chocolate chip"`."""
    words = value.split()
    if not all(is_word(word.rstrip(",")) and not looks_random(word) for word in words) or _SCHEME.match(value):
        return False
    return kind is NameKind.COOKIE or (kind is NameKind.AUTHORIZATION and len(words) > 2)


def is_credential(kind: NameKind, literal: str) -> bool:
    """Says whether a string, quoted or otherwise set apart from code, is a credential under a name of this kind."""
    literal = literal[:SAMPLE]
    if is_placeholder(literal) or _names_a_credential(literal) or is_ordinary(kind, literal):
        return False
    if kind is NameKind.AMBIGUOUS:
        return looks_random(without_scheme(literal))
    return not is_prose(literal) and literal.lower() not in _KEYWORDS
