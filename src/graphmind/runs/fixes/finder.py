"""Finding the fixes in recorded runs, and choosing the one to offer for a failure.

Runs are searched when they are summarized, and the table `fixes` keeps what was found. A question reads that table, and
searches only the runs that have changed since.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import cache, cached_property, lru_cache, partial
from itertools import islice

from graphmind.failures.identity import digest, signature
from graphmind.runs.fixes import Between, Fix, as_lesson
from graphmind.runs.fixes.calls import ParsedCall
from graphmind.runs.fixes.search import WINDOW, FoundFix, changed_keys, fix_among, may_have_fix, targets_of
from graphmind.runs.links import Links
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.attempts import LATEST, Attempt, FixRow
from graphmind.runs.store.reading.origins import Peers
from graphmind.text.times import iso

_OCCURRENCES_A_RUN, _FAILURES_A_RUN = 10, 200
# Of the runs that are not summarized, a question searches so many for one failure.
_MOST_RUNS = 20
_READ_AT_ONCE = 10
# Calls of others, such as sub-agents, may come among those that follow a failure.
_MOST_PASSED = 1000
# A command that has nothing in common with the failed one is believed once it has come next in so many chats.
_CHATS_FOR_A_GUESS = 2


class FixFinder:
    """Serves one answer, and keeps what it has read for that."""

    def __init__(self, session: Session, links: Links) -> None:
        self._session = session
        self._links = links
        self._searched: dict[tuple[int, str], list[FixRow]] = {}
        self._has_fix = cache(partial(attempts.has_fix, session))
        self._fix_search = lru_cache(maxsize=4)(partial(_FixSearch, session))
        self._of_peers: dict[tuple[Peers, str, frozenset[str]], list[FixRow]] = {}

    def for_execution(self, peers: Peers, node: str, signature: str, id: int, run: int) -> Fix | None:
        """Does what `find` does for a stored failure, whose input is read only if there may be a fix."""
        is_unsearched = self._changed is None or any(each == signature for _, each in self._changed)
        if not (may_have_fix(node) and (is_unsearched or self._has_fix(signature))):
            return None
        return self.find(peers, signature, ParsedCall(node, attempts.contents(self._session, [id])[id].input), run)

    def find(self, peers: Peers, signature: str, call: ParsedCall, run: int | None = None) -> Fix | None:
        """Returns what worked after a call's failure: in the run with that number, or else most often among peers."""
        if call.input is None or not may_have_fix(call.node):
            return None
        targets = frozenset(map(digest, targets_of(call)))
        own = [each for each in self._in_run(run, signature) if not each.is_guess] if run is not None else []
        if (peers, signature, targets) not in self._of_peers:
            rows = attempts.stored_fixes(self._session, peers, signature, targets) + self._unstored(peers, signature)
            self._of_peers[peers, signature, targets] = _ranked([each for each in rows if each.target in targets])
        for row in [each for each in own if each.target in targets] + self._of_peers[peers, signature, targets]:
            fix = self._fix_of(row)
            # What has just failed is no fix, though it once was.
            if fix and (fix["input"] != call.in_short() or fix["input"] == fix["failedInput"]):
                return fix
        return None

    def _fix_of(self, row: FixRow) -> Fix | None:
        """Returns None if a part of the fix has been removed with its run."""
        ids = [row.failed, row.worked, *map(int, row.steps.split())]
        found, contents = attempts.by_id(self._session, ids), attempts.contents(self._session, ids)
        if len(found) < len(ids):
            return None
        return _fix(self._links, *((found[id], ParsedCall(found[id].node, *contents[id])) for id in ids))

    def _in_run(self, run: int, signature: str) -> list[FixRow]:
        if self._changed is None or (run, signature) in self._changed:
            return self._search(run, signature)
        return attempts.stored_in(self._session, run, signature)

    def _unstored(self, peers: Peers, signature: str) -> list[FixRow]:
        if self._changed is None:
            runs = attempts.latest_fixable(self._session, peers, signature)
        else:
            runs = [run for run, each in self._changed if each == signature]
        conversations = attempts.conversations_among(self._session, runs, peers)
        found: list[FixRow] = []
        for run in islice(filter(conversations.__contains__, runs), _MOST_RUNS):
            found += (each._replace(conversation=conversations[run]) for each in self._search(run, signature))
        return found

    @cached_property
    def _changed(self) -> dict[tuple[int, str], None] | None:
        """The failures that may have a fix in a run which is not summarized. None if there are too many such runs."""
        changed = attempts.unsummarized(self._session, LATEST + 1)
        return None if len(changed) > LATEST else dict.fromkeys(attempts.fixable_by(self._session, changed))

    def _search(self, run: int, signature: str) -> list[FixRow]:
        if (run, signature) not in self._searched:
            self._searched[run, signature] = list(self._fix_search(run).fixes({signature}))
        return self._searched[run, signature]


def _ranked(rows: list[FixRow]) -> list[FixRow]:
    """Returns the latest example of each remedy, those that worked in the most chats first."""
    chats: defaultdict[str, dict[object, FixRow]] = defaultdict(dict)
    for row in sorted(rows, key=lambda row: -row.finished):
        chats[row.remedy].setdefault(row.conversation or row.run, row)
    remedies = sorted((list(each.values()) for each in chats.values()), key=len, reverse=True)
    return [each[0] for each in remedies if len(each) >= _CHATS_FOR_A_GUESS or not all(row.is_guess for row in each)]


def _fix(links: Links, *parts: tuple[Attempt, ParsedCall]) -> Fix:
    """Takes the failure, the success and the steps."""
    (failed, failure), (worked, success), *steps = parts
    keys = changed_keys(failure, success)
    return Fix(
        runId=worked.run_id,
        nodeId=worked.node,
        instanceId=worked.key,
        input=success.in_short(keys),
        at=iso(worked.finished),
        link=links.execution(worked.run_id, worked.node, worked.key),
        failedInput=failure.in_short(keys),
        failedAt=iso(failed.finished),
        between=[
            Between(runId=step.run_id, nodeId=step.node, instanceId=step.key, input=call.in_short(), status="ok")
            for step, call in steps
        ],
    )


def fixes_in(session: Session, runs: Collection[int]) -> dict[int, list[FixRow]]:
    """Returns all the fixes of these runs, and of the earlier runs whose failures these may have fixed."""
    signatures: defaultdict[int, set[str]] = defaultdict(set)
    for run, each in attempts.fixable_by(session, runs):
        signatures[run].add(each)
    found = {run: list(_FixSearch(session, run).fixes(wanted)) for run, wanted in signatures.items()}
    return {run: [] for run in runs} | found


class _FixSearch:
    def __init__(self, session: Session, run: int) -> None:
        self._session, self._run = session, run
        self._attempts = attempts.calls_from(session, run)
        self._calls: dict[int, ParsedCall] = {}

    def fixes(self, signatures: Collection[str]) -> Iterator[FixRow]:
        """Yields the fixes of the run's failures with these signatures, the latest first."""
        for failed in islice(self._failures(signatures), _FAILURES_A_RUN):
            later = self._after(failed)
            if not any(each.node == failed.node and each.status == "ok" for each in later):
                continue
            calls = self._read([failed, *later])
            if found := fix_among(next(calls), calls):
                yield self._row(found, failed, later[found.worked], [later[place] for place in found.steps])

    def _row(self, found: FoundFix, failed: Attempt, worked: Attempt, steps: list[Attempt]) -> FixRow:
        change, failure = found.change, self._calls[failed.id]
        row = FixRow(
            run=self._run,
            failed=failed.id,
            worked=worked.id,
            steps=" ".join(str(step.id) for step in steps),
            signature=failed.signature,
            # No call has the target of an obvious fix, so it counts only toward lessons.
            target=digest(change.target, "obvious") if change.is_obvious else digest(change.target),
            remedy=digest(change.remedy),
            is_guess=int(change.proof == "guess"),
            finished=worked.finished,
        )
        if failed.chat != "transcript":
            return row
        problem = digest(signature("command" if failure.line else failed.node, "", failure.reason), change.target)
        fix = _fix(Links(""), *((each, self._calls[each.id]) for each in (failed, worked, *steps)))
        # A lesson is deleted with the run of the failure or of the success, so it must not quote any other run.
        is_told = {step.run for step in steps} <= {failed.run, worked.run}
        lesson = as_lesson(fix, failure.reason, failed.project).replace("\0", "") if is_told else ""
        return row._replace(problem=problem, lesson=lesson, worked_run=worked.run)

    def _failures(self, signatures: Collection[str]) -> Iterator[Attempt]:
        seen: Counter[str] = Counter()
        for each in reversed(self._attempts):
            if each.run == self._run and each.signature in signatures and may_have_fix(each.node):
                seen[each.signature] += 1
                if seen[each.signature] <= _OCCURRENCES_A_RUN:
                    yield each

    def _after(self, failed: Attempt) -> list[Attempt]:
        start = bisect_left(self._attempts, failed.finished, key=lambda each: each.started)
        later = (
            each
            for each in self._attempts[start : start + _MOST_PASSED]
            if each.id != failed.id and (each.node == failed.node or each.node.startswith("tool:"))
            # A sub-agent does not know what another has tried.
            if each.parent == failed.parent or failed.chat != "transcript"
        )
        return list(islice(later, WINDOW))

    def _read(self, wanted: list[Attempt]) -> Iterator[ParsedCall]:
        """Reads a few at a time, since most searches end early."""
        for start in range(0, len(wanted), _READ_AT_ONCE):
            some = wanted[start : start + _READ_AT_ONCE]
            contents = attempts.contents(self._session, [each.id for each in some if each.id not in self._calls])
            for each in some:
                if each.id in contents:
                    self._calls[each.id] = ParsedCall(each.node, *contents[each.id], status=each.status)
                yield self._calls[each.id]
