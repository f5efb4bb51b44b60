"""Finding what worked after a failure.

Runs are searched for fixes when they are summarized, and the table `fixed_failures` names the runs that have one. A
question looks again in just those runs, and in the runs that have changed since.
"""

import json
import time
from collections import Counter
from collections.abc import Collection
from functools import cached_property

from graphmind.failures.identity import tells_of
from graphmind.failures.tracebacks import Cause
from graphmind.runs.fixes import Between, Fix
from graphmind.runs.fixes.similar import in_short, is_retry, only_reads
from graphmind.runs.links import Links
from graphmind.runs.store.database import Session
from graphmind.runs.store.reading import attempts
from graphmind.runs.store.reading.attempts import LATEST_RUNS, Attempt, Content, RunFailure
from graphmind.runs.store.reading.origins import Peers

_MOST_RUNS = 20
_MOST_BETWEEN, _BETWEEN_READ = 8, 40
_OCCURRENCES_A_RUN = 10
_FAILURES_A_RUN = 10
# The successes after one occurrence that are compared with it, and after all of a failure's together.
_MOST_SUCCESSES, _MOST_COMPARED = 60, 240
_READ_AT_ONCE = 10
_TELLING = 12


class RetrySearch:
    """The search for one failure's retry. It gives up after so many comparisons, in however many runs."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._contents: dict[int, Content] = {}
        self._compared = 0

    @property
    def has_given_up(self) -> bool:
        return self._compared >= _MOST_COMPARED

    def first(self, run: int, signature: str, among: list[int]) -> tuple[Attempt, Attempt] | None:
        """Returns the failure's latest occurrence in the run that has a retry `among` those runs, and that retry."""
        compared: set[tuple[str, int]] = set()
        for failed in attempts.occurrences(self._session, run, signature, _OCCURRENCES_A_RUN):
            successes = attempts.successes_after(self._session, failed, among, _MOST_SUCCESSES)
            if not successes:
                continue
            (failure,) = self.read([failed])
            # A loop repeats one input, which need not be compared with the same successes again.
            input = repr(failure.input)
            successes = [each for each in successes if (input, each.id) not in compared]
            compared.update((input, each.id) for each in successes)
            for start in range(0, len(successes), _READ_AT_ONCE):
                if self.has_given_up:
                    return None
                some = successes[start : start + _READ_AT_ONCE]
                self._compared += len(some)
                for worked, success in zip(some, self.read(some), strict=True):
                    is_same_call = is_retry(failed.node, failure.input, success.input, failure.message)
                    if is_same_call and not _still_fails(failure, success):
                        return failed, worked
        return None

    def read(self, calls: list[Attempt]) -> list[Content]:
        self._contents |= attempts.contents(self._session, [each.id for each in calls if each.id not in self._contents])
        return [self._contents[each.id] for each in calls]


class FixFinder:
    """Serves one answer, and keeps what it has read for that."""

    def __init__(self, session: Session, links: Links) -> None:
        self._session = session
        self._links = links
        self._candidates: dict[tuple[Peers, str], list[int]] = {}
        self._in_peers: dict[tuple[Peers, str], Fix | None] = {}
        self._in_run: dict[tuple[int, str], Fix | None] = {}

    def find(self, peers: Peers, signature: str, run: int | None = None) -> Fix | None:
        """Returns what worked after this failure in the run with that number, or else in the latest of its peers."""
        candidates = self._runs_to_search(peers, signature) if peers.origins else []
        # A chat of no known project has no peers, not even itself.
        are_all = bool(peers.origins) and len(candidates) < LATEST_RUNS and self._unsearched is not None
        if are_all and not candidates:
            return None
        search = RetrySearch(self._session)
        if run is not None and (run in candidates or not are_all) and (own := self._after_run(search, run, signature)):
            return own
        if (peers, signature) not in self._in_peers:
            fixes = (self._after_run(search, each, signature) for each in candidates[:_MOST_RUNS])
            self._in_peers[peers, signature] = next(filter(None, fixes), None)
        return self._in_peers[peers, signature]

    def _runs_to_search(self, peers: Peers, signature: str) -> list[int]:
        """Returns the runs that may have a fix for the failure, the latest first."""
        if (peers, signature) not in self._candidates:
            found = attempts.noted_as_fixed(self._session, peers, signature)
            if self._unsearched is None:
                found += attempts.latest_fixable(self._session, peers, signature)
            else:
                found += [
                    each
                    for each in self._unsearched
                    if each.signature == signature
                    and each.app in peers.apps
                    and (each.project, each.chat) in peers.origins
                ]
            self._candidates[peers, signature] = list(dict.fromkeys(each.run for each in sorted(found, reverse=True)))
        return self._candidates[peers, signature]

    @cached_property
    def _unsearched(self) -> list[RunFailure] | None:
        """The failures that may have a fix in a run which is not summarized. None if there are too many such runs."""
        changed = attempts.unsummarized(self._session, LATEST_RUNS + 1)
        return None if len(changed) > LATEST_RUNS else attempts.fixable_by(self._session, changed)

    def _after_run(self, search: RetrySearch, run: int, signature: str) -> Fix | None:
        if (run, signature) not in self._in_run and not search.has_given_up:
            runs = attempts.with_sequels(self._session, run)
            pair = search.first(run, signature, runs)
            self._in_run[run, signature] = self._fix(search, *pair, runs) if pair else None
        return self._in_run.get((run, signature))

    def _fix(self, search: RetrySearch, failed: Attempt, worked: Attempt, runs: list[int]) -> Fix:
        failure, success = search.read([failed, worked])
        between = attempts.between(self._session, failed, worked, runs)
        latest = between[-_BETWEEN_READ:]
        steps = list(zip(latest, search.read(latest), strict=True))
        # Where there is no room for all, those that changed something are the ones that explain the success.
        ranked = sorted(steps, key=lambda step: (only_reads(step[0].node, step[1].input), -step[0].started))
        shown = {each.id for each, _ in ranked[:_MOST_BETWEEN]}
        fix = Fix(
            runId=worked.run_id,
            nodeId=worked.node,
            instanceId=worked.key,
            input=in_short(success.input),
            at=_iso(worked.finished),
            link=self._links.execution(worked.run_id, worked.node, worked.key),
            failedInput=in_short(failure.input),
            failedAt=_iso(failed.finished),
            between=[_between(each, content) for each, content in steps if each.id in shown],
        )
        if len(between) > len(shown):
            fix["betweenOmitted"] = len(between) - len(shown)
        return fix


def _between(attempt: Attempt, content: Content) -> Between:
    return Between(
        runId=attempt.run_id,
        nodeId=attempt.node,
        instanceId=attempt.key,
        input="" if content.input is None else in_short(content.input),
        status=attempt.status,
    )


def _iso(nanoseconds: int) -> str:
    """Returns what `times.iso` does, whose module is too slow to import here."""
    seconds, milliseconds = divmod(nanoseconds // 1_000_000, 1000)
    return f"{time.strftime('%Y-%m-%dT%H:%M:%S', time.gmtime(seconds))}.{milliseconds:03}Z"


def fixed_failures(session: Session, runs: Collection[int]) -> list[RunFailure]:
    """Returns the failures that have a fix in these runs, to be stored with the runs' summaries.

    Only a run's latest ten failures are searched. The others are all returned, and searched when they are asked about.
    """
    fixed, summarized = [], set(runs)
    searched: Counter[int] = Counter()
    for failure in sorted(attempts.fixable_by(session, runs), reverse=True):
        searched[failure.run] += 1
        if searched[failure.run] <= _FAILURES_A_RUN:
            later = attempts.with_sequels(session, failure.run)
            # An earlier run's other sequels are searched when they are summarized themselves.
            among = later if failure.run in summarized else [run for run in later if run in summarized]
            if not (among and RetrySearch(session).first(failure.run, failure.signature, among)):
                continue
        fixed.append(failure)
    return fixed


def _still_fails(failure: Content, success: Content) -> bool:
    """Returns whether a call that counts as a success printed the failure's message all the same."""
    line = failure.message.partition(": ")[2].partition("\n")[0]
    return len(line) >= _TELLING and tells_of(json.dumps(success.output, ensure_ascii=False), Cause("", line))
