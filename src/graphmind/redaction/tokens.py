"""Credentials that are known by their own shape, whatever they are called."""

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
    "sntrys_ sntryu_ phx_ xkeysib- AGE-SECRET-KEY-"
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


RULES = [
    *map(_prefix_rule, "-_."),
    Rule("bearer ", _bearer),
    Rule("eyj", _shaped(rf"(?<![_-]){_START}(eyJ[\w-]{{8,2000}}+\.[\w-]{{8,}}+\.[\w-]{{8,}}+)")),
    *(Rule(clue, _shaped(rf"{_START}(A[KS]IA[A-Z0-9]{{16}})\b"), followed_by=r"\w{16}") for clue in ("akia", "asia")),
    Rule("aiza", _shaped(rf"{_START}(AIza[\w-]{{30,}}+)")),
    Rule("dapi", _shaped(rf"{_START}(dapi[0-9a-f]{{32}})"), followed_by="[0-9a-f]{32}"),
    Rule("atatt3", _shaped(rf"{_START}(ATATT3[\w=-]{{30,}}+)")),
    # Telegram's bot tokens.
    Rule(":aa", _shaped(r"(?<=\d{8}):(AA[\w-]{30,}+)")),
]
