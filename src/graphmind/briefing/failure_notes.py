"""From a question that quotes an error to the entities with the notes on that failure.

Such an entity is named by a hash, and a note need not repeat the error, so neither words nor meaning would find it.
"""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from pathlib import Path

from graphmind.errors import StoreError
from graphmind.failures.former import former_id
from graphmind.failures.identity import MAX_MESSAGE, codes_in, failure_id, signature, without_numbers
from graphmind.failures.output import cause_in
from graphmind.failures.tracebacks import Cause, ErrorLike, read_error
from graphmind.memory.text.likeness import COMPARED_CHARS, terms
from graphmind.runs.store.engines.choice import open_database
from graphmind.runs.store.tables import EXECUTIONS

_LOCK_SECONDS = 0.5
# The app, if there is one, and then the failure's id: its node and its signature.
_ENTITY = re.compile(r"(?:[^:/]*/)?(?P<id>(?P<node>.+)#(?P<signature>[0-9a-f]{16}))")
# What people say around an error that they ask about.
_ASKING = terms("error fail failure fix get happen know mean note see solve")


class FailureNotes:
    def __init__(self, database: Path | str, *, untouched: bool) -> None:
        self._database, self._untouched = database, untouched
        self._errors: dict[str, ErrorLike] = {}  # By signature.

    def entities_for(self, question: str, names: Iterable[str]) -> list[str]:
        """Returns those of the names that stand for a failure whose error the question quotes, whole or in part."""
        noted = [found for name in names if "#" in name and (found := _ENTITY.fullmatch(name))]
        if not noted or not question.strip():
            return []
        # The id needs no recorded run, so it also finds a teammate's note.
        errors = {read_error(question), read_error(cause := cause_in(question) or question)}
        ids = {id for node in {each["node"] for each in noted} for error in errors for id in _ids(node, error)}
        if exact := [each[0] for each in noted if each["id"] in ids]:
            return exact
        self._read({each["signature"] for each in noted}.difference(self._errors))
        tests = [_test_for(text[:COMPARED_CHARS]) for text in {question, cause}]
        recorded = ((each[0], self._errors.get(each["signature"])) for each in noted)
        return [name for name, error in recorded if error and any(is_quoted(error) for is_quoted in tests)]

    def _read(self, signatures: set[str]) -> None:
        if not signatures or (isinstance(self._database, Path) and not os.path.lexists(self._database)):
            return
        one = "signature <> '' and signature = ? limit 1"
        with (
            suppress(StoreError),  # The search of past turns says why.
            closing(open_database(self._database, _LOCK_SECONDS, untouched=self._untouched)) as opened,
            opened.reading() as session,
        ):
            rows = (row for each in signatures for row in EXECUTIONS.select(session, one, each))
            self._errors |= {row.signature: row.meta.error for row in rows if row.meta.error}


def _ids(node: str, error: Cause) -> list[str]:
    """Returns the failure's id, and each that release 1.1 may have given it."""
    names = error.name, "ToolError", "CommandError", ""
    messages = error.message, f"{error.name}: {error.message}"
    former = [former_id(node, name, message) for name in names for message in messages]
    return [failure_id(node, signature(node, error.name, error.message[:MAX_MESSAGE])), *former]


def _test_for(question: str) -> Callable[[ErrorLike], bool]:
    """Returns a test of whether the question has all the words of an error, or only words of it."""
    asked, asked_codes = _words(question), set(codes_in(question))
    # One word is enough only if it is a code, such as ECONNREFUSED.
    is_specific = len(asked) > 1 or bool(asked & terms(" ".join(re.findall(r"\b[A-Z]{5,}\b", question))))

    def is_quoted(error: ErrorLike) -> bool:
        whole, message = f"{error.name}: {error.message}", _words(error.message)
        if not ((len(message) > 1 and message <= asked) or (is_specific and asked <= terms(whole))):
            return False
        codes = codes_in(whole)
        return not (asked_codes and codes and asked_codes.isdisjoint(codes))

    return is_quoted


def _words(text: str) -> frozenset[str]:
    return terms(without_numbers(text[:COMPARED_CHARS])) - _ASKING
