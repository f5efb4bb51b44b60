"""Credentials that are known by their own shape: tokens, passwords in addresses, and private keys."""

import re
from collections.abc import Callable, Iterator

from graphmind.redaction import values
from graphmind.redaction.rule import Range, Rule
from graphmind.text.patterns import deferred

_PREFIXES = (
    "sk- sk_live_ sk_test_ rk_live_ rk_test_ whsec_ gsk_ xai- pplx- tvly- hf_ r8_ lsv2_ csk- nvapi- pcsk_ fw_ "
    "npm_ pypi- glpat- glrt- gldt- glptt- github_pat_ ghp_ gho_ ghu_ ghs_ ghr_ dckr_pat_ "
    "xoxb- xoxp- xoxa- xoxe- xoxr- xoxs- xapp- ya29. GOCSPX- SG. hvs. hvb. dp.st. dp.pt. dop_v1_ doo_v1_ "
    "shpat_ shpss_ shpca_ sq0atp- sq0csp- lin_api_ ntn_ figd_ PMAK- NRAK- sbp_ sb_secret_ tskey- glsa_ glc_ "
    "sntrys_ sntryu_ phx_ xkeysib- AGE-SECRET-KEY- jina_ tgp_v1_ apify_api_ wandb_v1_ e2b_ vck_"
).split()
# A token starts a word, or follows an escape or a terminal's colour code.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[23][0-9A-Fa-f])|(?<=[\[;\d]\dm)|(?<=\[m))"
_PREFIX = deferred(rf"{_START}(?:{'|'.join(map(re.escape, _PREFIXES))})\Z")
# `sk-learn-compatible-model`, `npm_config_user_agent` and `ghp_xxxxxxxxxxxxxxxx` stay.
_RANDOM_TAIL = deferred(
    r"(?!(?:[a-z]{1,9}\d{0,2}-){0,2}+(?i:x{8}))"
    r"(?:[A-Za-z0-9]{0,15}+[-_]){0,6}?(?:[A-Za-z0-9]{16}|[A-Za-z0-9]{0,15}?(?:\d[A-Za-z]{1,9}+\d|\d{4}|[a-z][A-Z]{1,9}+\d))"
)
_BEARER = deferred(r"(?i)\bbearer {1,9}([\w.~+/=-]{6,}+)")
_TAIL = deferred(r"[\w-]++(?:\.[\w-]{16,}+)*+", re.ASCII)
_LONGEST_PREFIX = max(map(len, _PREFIXES))

# Up to the last `@`, since people do not escape their passwords.
_PASSWORD = r"""[^\s/:@"']{0,200}+:(?!\d{1,5}(?:[/?#,]|\\))([^\s"']{1,300})@"""
_TOKEN_AS_USER = r"([\w-]{20,200}+)@"
_WEBHOOK = r"(?:hooks\.slack\.com/(?:services|workflows|triggers)|discord(?:app)?\.com/api/webhooks)/([\w/-]{20,300}+)"
_IN_URL = f"(?:{_PASSWORD}|{_TOKEN_AS_USER}|{_WEBHOOK})"
_URL = deferred(f"://{_IN_URL}")
_SIGNATURE = deferred(r"(?<=[?&;])sig=([\w%+/=-]{20,}+)")
_KEY = deferred(r"(?<=[?&])key=([\w-]{30,}+)(?![/.%])")
# Go's MySQL driver and Oracle's JDBC driver have addresses of their own.
_GO_MYSQL = deferred(r"""[\w.-]:([^\s"':]{1,200})$""")
_ORACLE = deferred(r"""(?i):thin:\w{1,100}/([^\s"']{1,200})@""")

_HEADER = deferred(r"PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_FOOTER = deferred(r"-{4,5} ?END [A-Z0-9 ]{0,30}PRIVATE KEY")
_BASE64 = deferred(r"(?<!\\)[A-Za-z0-9+/]{16,}+={0,2}")
_LAST_LINE = deferred(r"(?:\s|\\+[rn]){1,9}[A-Za-z0-9+/]{1,15}={0,2}(?![^\r\n\\])")
# Between two lines of a key there may be a line number, quotes, a file's name or headers about its encryption.
_GAP = 200


def _prefixed(text: str, position: int) -> Iterator[Range]:
    """Yields the token whose prefix ends at this position."""
    if not _RANDOM_TAIL.match(text, position + 1):
        return
    prefix = _PREFIX.search(text, max(0, position + 1 - _LONGEST_PREFIX), position + 1)
    if prefix and (tail := _TAIL.match(text, prefix.end())):
        yield prefix.start(), tail.end()


def _shaped(pattern: str) -> Callable[[str, int], Iterator[Range]]:
    """Returns a reader that yields the pattern's group where the pattern matches."""
    compiled = deferred(pattern, re.ASCII)

    def read(text: str, position: int) -> Iterator[Range]:
        if match := compiled.match(text, position):
            yield match.span(1)

    return read


def _bearer(text: str, position: int) -> Iterator[Range]:
    if token := _BEARER.match(text, position):
        sample = token[1][: values.SAMPLE]
        if values.looks_random(sample) or not (values.is_word(sample) or values.is_placeholder(sample)):
            yield token.span(1)


def _prefix_rule(separator: str) -> Rule:
    ends = "|".join(f"(?<={re.escape(prefix.lower())})" for prefix in _PREFIXES if prefix.endswith(separator))
    return Rule(separator, _prefixed, followed_by=rf"(?=[\w-]{{16}})(?:{ends})")


TOKEN_RULES = [
    *map(_prefix_rule, "-_."),
    Rule("bearer ", _bearer),
    Rule("eyj", _shaped(rf"(?<![_-]){_START}(eyJ[\w-]{{8,2000}}+\.[\w-]{{8,}}+\.[\w-]{{8,}}+)")),
    *(Rule(clue, _shaped(rf"{_START}(A[KS]IA[A-Z0-9]{{16}})\b"), followed_by=r"\w{16}") for clue in ("akia", "asia")),
    Rule("aiza", _shaped(rf"{_START}(AIza[\w-]{{30,}}+)")),
    Rule("dapi", _shaped(rf"{_START}(dapi[0-9a-f]{{32}})"), followed_by="[0-9a-f]{32}"),
    Rule("atatt3", _shaped(rf"{_START}(ATATT3[\w=-]{{30,}}+)")),
    # Bedrock's long-term and short-term keys.
    Rule("abskqmvk", _shaped(r"(ABSKQmVkcm9ja0FQSUtleS[\w+/=]{20,}+)")),
    Rule("bedrock-api-key-", _shaped(r"(bedrock-api-key-[A-Za-z0-9+/=]{40,}+)")),
    # Telegram's bot tokens.
    Rule(":aa", _shaped(r"(?<=\d{8}):(AA[\w-]{30,}+)")),
]


def _url(text: str, position: int) -> Iterator[Range]:
    match = _URL.match(text, position)
    if match and match.lastindex and (match[1] or values.looks_random(match[match.lastindex])):
        yield from _unless_placeholder(match)


def _unless_placeholder(match: re.Match[str] | None) -> Iterator[Range]:
    if match and match.lastindex and not values.is_placeholder(match[match.lastindex][: values.SAMPLE]):
        yield match.span(match.lastindex)


URL_RULES = [
    Rule("key=", lambda text, position: _unless_placeholder(_KEY.match(text, position)), followed_by=r"[\w-]{30}"),
    Rule("://", _url, followed_by=_IN_URL),
    Rule("sig=", lambda text, position: _unless_placeholder(_SIGNATURE.match(text, position))),
    Rule("@tcp(", lambda text, position: _unless_placeholder(_GO_MYSQL.search(text, max(0, position - 202), position))),
    Rule(":thin:", lambda text, position: _unless_placeholder(_ORACLE.match(text, position))),
]


def _private_key(text: str, position: int) -> Iterator[Range]:
    marker = _HEADER.match(text, position)
    label = text[max(0, position - 40) : position].rpartition("--")[2]
    if marker and "BEGIN " in label:
        yield from _after(text, marker.end())
    elif marker and "END " in label:
        yield from _before(text, position - len(label))


def _after(text: str, position: int) -> Iterator[Range]:
    """Yields the key that follows a header, up to its footer or to where it was cut off."""
    start = end = 0
    while line := _next_line(text, end or position):
        if _FOOTER.search(text, end or position, line.start() + 40):
            break
        start, end = start or line.start(), line.end()
    if start:
        footer = _FOOTER.search(text, end, end + _GAP)
        last = _LAST_LINE.match(text, end)
        yield start, footer.start() if footer else last.end() if last else end


def _next_line(text: str, position: int) -> re.Match[str] | None:
    for candidate in _BASE64.finditer(text, position, position + _GAP):
        if _is_encoded(candidate[0]):
            return _BASE64.match(text, candidate.start())
    return None


def _before(text: str, position: int) -> Iterator[Range]:
    """Yields the end of a key whose start was cut off."""
    lines = text[max(0, position - 4000) : position].rpartition("PRIVATE KEY")[2]
    offset, start = position - len(lines), len(lines)
    for line in reversed(list(_BASE64.finditer(lines))):
        if start - line.end() > _GAP:
            break
        if _is_encoded(line[0]) and len(line[0]) >= 40:
            start = line.start()
    if start < len(lines):
        yield offset + start, offset + len(lines.rstrip("- "))


def _is_encoded(run: str) -> bool:
    """Says whether a run of letters is base64, and not a long name or a path."""
    return len(run) >= 60 or len(run) / 5 <= sum(map(str.isupper, run)) < len(run)


def _putty(text: str, position: int) -> Iterator[Range]:
    return _after(text, position + len("private-lines:"))


PRIVATE_KEY_RULES = [Rule("private key", _private_key, followed_by="(?: block)? ?----"), Rule("private-lines:", _putty)]
