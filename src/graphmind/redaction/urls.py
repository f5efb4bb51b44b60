"""Credentials inside addresses."""

import re
from collections.abc import Iterator

from graphmind.redaction import values
from graphmind.redaction.rule import Range, Rule
from graphmind.text.patterns import deferred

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


def _url(text: str, position: int) -> Iterator[Range]:
    match = _URL.match(text, position)
    if match and match.lastindex and (match[1] or values.looks_random(match[match.lastindex])):
        yield from _unless_placeholder(match)


def _unless_placeholder(match: re.Match[str] | None) -> Iterator[Range]:
    if match and match.lastindex and not values.is_placeholder(match[match.lastindex][: values.SAMPLE]):
        yield match.span(match.lastindex)


RULES = [
    Rule("key=", lambda text, position: _unless_placeholder(_KEY.match(text, position)), followed_by=r"[\w-]{30}"),
    Rule("://", _url, followed_by=_IN_URL),
    Rule("sig=", lambda text, position: _unless_placeholder(_SIGNATURE.match(text, position))),
    Rule("@tcp(", lambda text, position: _unless_placeholder(_GO_MYSQL.search(text, max(0, position - 202), position))),
    Rule(":thin:", lambda text, position: _unless_placeholder(_ORACLE.match(text, position))),
]
