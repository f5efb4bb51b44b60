"""When two errors are one failure."""

import hashlib
import re

from graphmind.runs.model import Failure

_MAX_MESSAGE = 2000
_NUMBER_OR_ID = re.compile(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|(?<![\w.,-])[\w.,-]*\d[\w.,-]*", re.I)
_EMPTY_WORDS = frozenset(
    "a agent an are call chain child details during error errored exception execution fail failed failure graph in "
    "internal node occurred redacted run running span step task the tool unknown while workflow".split()
)


def brief(error: Failure) -> Failure:
    """The part that lists show and that `repeats` needs. A stack's unindented lines name the errors behind this one."""
    causes = "\n".join(line[:300] for line in error.stack.splitlines() if not line.startswith((" ", "\t", "Traceback")))
    return Failure(error.name[:200], error.message[:_MAX_MESSAGE], causes[:_MAX_MESSAGE])


def repeats(outer: Failure, inner: Failure, inner_name: str) -> bool:
    """Whether an ancestor's error is only the error of its descendant, passed on or wrapped."""
    if not (inner.name or inner.message):
        return True
    if _EMPTY_WORDS.issuperset(re.findall(r"\w+", outer.message.lower())) and outer.name in ("", "Error", inner.name):
        return True
    told = f"{outer.name}: {outer.message}\n{outer.stack}"
    if not inner.message:
        return inner.name in told
    first_line = inner.message.strip().partition("\n")[0][:200]
    return (
        first_line in told
        or (outer.message != "" and outer.message in f"{inner.name}: {inner.message}")
        or re.search(rf"(?:[Tt]ool|[Nn]ode|[Ss]tep|[Aa]gent) \W?{re.escape(inner_name)}\b", outer.message) is not None
    )


def signature(node_id: str, error: Failure) -> str:
    """The same for every occurrence of a failure, whatever numbers and ids its message holds."""
    shape = f"{node_id}\n{error.name}\n{_NUMBER_OR_ID.sub('#', error.message)}"
    return hashlib.blake2b(shape.encode(), digest_size=8).hexdigest()
