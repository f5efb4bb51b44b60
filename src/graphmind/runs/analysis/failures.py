"""When an error only repeats another."""

import re

from graphmind.runs.model import MILLISECOND, Failure
from graphmind.runs.signatures import MAX_MESSAGE

_TELLING = 7
_AT_ONCE = 100 * MILLISECOND
_EMPTY_WORDS = frozenset(
    "a agent an are call chain child details during ended error errored exception execution fail failed failure "
    "finished graph has in internal node occurred redacted run running span state status step task team the tool "
    "unknown unsuccessful was while with workflow".split()
)


def brief(error: Failure) -> Failure:
    """Returns the part that lists show and that `repeats` needs. A stack's unindented lines name its causes."""
    causes = "\n".join(line[:300] for line in error.stack.splitlines() if not line.startswith((" ", "\t", "Traceback")))
    return Failure(error.name[:200], error.message[:MAX_MESSAGE], causes[:MAX_MESSAGE])


def repeats(outer: Failure, inner: Failure, inner_name: str, gap: int) -> bool:
    """Returns whether an ancestor's error, `gap` nanoseconds later, is only its descendant's, passed on or wrapped."""
    if _EMPTY_WORDS.issuperset(re.findall(r"\w+", outer.message.lower())) and outer.name in ("", "Error", inner.name):
        return True
    if not (inner.name or inner.message):
        return gap < _AT_ONCE
    told = f"{outer.name}: {outer.message}\n{outer.stack}"
    if not inner.message:
        return inner.name in told
    line = inner.message.strip().partition("\n")[0][:200]
    # A short message, such as a KeyError's, turns up in other text by chance.
    quoted = re.escape(line) if len(line) >= _TELLING else rf"(?:: |[\"'(]){re.escape(line)}(?:[\"')]|$)"
    named = rf"(?:[Tt]ool|[Nn]ode|[Ss]tep|[Aa]gent) \W?{re.escape(inner_name)}\b"
    within = len(outer.message) >= _TELLING and outer.message in f"{inner.name}: {inner.message}"
    return within or any((re.search(quoted, told, re.M), re.search(named, outer.message)))
